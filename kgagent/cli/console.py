"""What the command line shows. Results go to stdout; progress and summaries to stderr."""

import json
import logging
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache
from typing import TYPE_CHECKING

import typer

from kgagent import progress
from kgagent.display import plain

if TYPE_CHECKING:
    from rich.progress import Progress

    from kgagent.curate.editing import Receipt
    from kgagent.verify.batch import Summary

_SECONDS_BETWEEN_LINES = 10
_SHOWN_PROBLEMS = 10


def listen() -> None:
    """Show the library's messages and progress."""
    for package in ("kgagent", "kgagent_retrieval"):
        logging.getLogger(package).setLevel(logging.INFO)
        logging.getLogger(package).addHandler(_Notes())
        logging.getLogger(package).propagate = False
    progress.listener.set(_bar if sys.stderr.isatty() else _lines)


def note(text: str) -> None:
    print(plain(text), file=sys.stderr, flush=True)


def row(*cells: object) -> None:
    typer.echo("\t".join(plain(str(cell)) for cell in cells))


def dump(record: object) -> None:
    typer.echo(json.dumps(record, ensure_ascii=False, default=str))


def summarise(summary: "Summary", seconds: float) -> None:
    note(f"{count(summary.verdicts.total(), 'claim')} in {seconds:.1f} s: {counts(summary.verdicts)}.")
    note(f"Reasons: {counts(summary.reasons)}.")
    note(f"Stages used: {counts(summary.stages) or 'none'}.")
    if summary.llm_calls or summary.llm_cached:
        calls = f"{count(summary.llm_calls, 'call')}, {summary.llm_cached:,} from the cache"
        note(f"LLM: {summary.llm}, {calls}, {summary.tokens_in:,} tokens in, {summary.tokens_out:,} out.")
    else:
        note("LLM: no calls.")
    if summary.left_out:
        note(f"The budget left out {count(summary.left_out, 'uncertain claim')}; see --llm-budget.")
    if summary.rivals:
        note(f"{count(summary.rivals, 'claim')} clash with each other; see their `rivals`.")
    if summary.resumed:
        note(f"Resumed: {count(summary.resumed, 'claim')} had been checked by an earlier run.")
    for failure in summary.failures:
        note(f"error: {failure}")


def acknowledge(receipt: "Receipt", *, aside: bool = False) -> None:
    """Say what a write did, and exit with 1 if some rows failed; or, `aside`, only note it on stderr."""
    if receipt.changed:
        done = {"added": receipt.added, "removed": receipt.removed}
        parts = [f"{count(number, 'fact')} {verb}" for verb, number in done.items() if number]
        parts += [f"{count(receipt.labels, 'label')} kept"] if receipt.labels else []
        typer.echo(f"Version {receipt.version}: {', '.join(parts) or 'done'}.", err=aside)
    else:
        typer.echo(f"Nothing changed; still version {receipt.version}.", err=aside)
    if held := receipt.held_back:
        note(f"Held back {len(held):,} that conflict or were rejected, such as {' | '.join(held[0])}.")
    if receipt.advice:
        note(receipt.advice)
    if not aside:
        complain(receipt.problems)


def complain(problems: Sequence[str], more: int = 0) -> None:
    """List the rows that failed, if any, and exit with 1. `more` counts others that were not held."""
    for problem in problems[:_SHOWN_PROBLEMS]:
        note(f"error: {problem}")
    if unshown := len(problems[_SHOWN_PROBLEMS:]) + more:
        note(f"error: and {unshown:,} more.")
    if problems:
        raise typer.Exit(1)


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def counts(tally: Mapping[str, int]) -> str:
    return ", ".join(
        f"{number:,} {name}" for name, number in sorted(tally.items(), key=lambda item: -item[1])
    )


class _Notes(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        note(record.getMessage())


@cache
def _bars() -> "Progress":
    from rich import progress as rich
    from rich.console import Console

    title = rich.TextColumn("{task.description}", markup=False)
    columns = title, rich.BarColumn(), rich.TaskProgressColumn(), rich.TimeRemainingColumn()
    return rich.Progress(
        *columns, console=Console(stderr=True), transient=True, redirect_stdout=sys.stdout.isatty()
    )


@contextmanager
def _bar(title: str, total: int | None) -> Iterator[progress.Advance]:
    bars = _bars()
    bars.start()
    task = bars.add_task(title, total=total)
    try:
        yield lambda steps: bars.advance(task, steps)
    finally:
        bars.remove_task(task)
        if not bars.tasks:
            bars.stop()


@contextmanager
def _lines(title: str, total: int | None) -> Iterator[progress.Advance]:
    """Progress for a log file: a line now and then, and none for quick work."""
    last, done = time.monotonic(), 0
    first: tuple[float, int] | None = None  # The pace counts from the first step, which may load a model.

    def advance(steps: int) -> None:
        nonlocal done, last, first
        done, now = done + steps, time.monotonic()
        if done and not first:
            first = now, done
        if first and done > first[1] and now - last >= _SECONDS_BETWEEN_LINES:
            last, pace = now, (now - first[0]) / (done - first[1])
            left = f" of {total:,}, about {pace * max(total - done, 0):,.0f} s left" if total else ""
            note(f"{title}: {done:,}{left}")

    yield advance
