"""What `verify` keeps of a run besides its output, in little memory, and where finished work waits."""

import json
import os
import re
import tempfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from itertools import zip_longest
from pathlib import Path
from typing import Any

from typer.core import TyperCommand

from kgagent.claims import Claim
from kgagent.verdicts import Verdict

_ADDRESS = re.compile(r"auto|local|[^-].*:\d+")
_ERRORS = 100


class RayCommand(TyperCommand):
    """Typer has no options whose value may be left out, so a bare `--ray` is given its default here."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        filled = [
            "--ray=local" if word == "--ray" and not _ADDRESS.fullmatch(following) else word
            for word, following in zip(args, [*args[1:], ""], strict=False)
        ]
        return super().parse_args(ctx, filled)


class Aftermath:
    """Notes the lines of a run for `--keep`, `--report`, `--accept` and the list of errors.

    Args:
        read: Starts the claims anew.
        flags: Fill `supported`, with one byte for each claim.
        spool: Keep the lines on disk, for `verdicts`.

    Attributes:
        errors: The explanations of the first rows that failed; `more_errors` counts the others.
    """

    def __init__(self, read: Callable[[], Iterable[Claim]], *, flags: bool, spool: bool) -> None:
        self.supported = bytearray()
        self.errors: list[str] = []
        self.more_errors = 0
        self._read, self._flags = read, flags
        self._spool = tempfile.TemporaryFile() if spool else None  # noqa: SIM115

    def note(self, lines: list[bytes], outages: list[str]) -> None:
        """Rows that failed for one of the `outages` are not listed, as each outage is reported once."""
        from kgagent.formats.verdict_files import outcome_of

        if self._spool:
            self._spool.writelines(lines)
        outcomes = [*map(outcome_of, lines)]
        if self._flags:
            self.supported.extend([outcome == "supported" for outcome in outcomes])
        for line, outcome in zip(lines, outcomes, strict=True):
            if outcome == "error" and (problem := json.loads(line)["explanation"]) not in outages:
                if len(self.errors) < _ERRORS:
                    self.errors.append(problem)
                else:
                    self.more_errors += 1

    def verdicts(self, outcome: str | None = None) -> Iterator[Verdict]:
        """Yield the verdicts, or those with one outcome."""
        from kgagent.formats.verdict_files import outcome_of, verdict_of

        assert self._spool
        self._spool.seek(0)
        # Reading to the end is what notices a changed file.
        for claim, line in zip_longest(self._read(), self._spool):
            if line and outcome in (None, outcome_of(line)):
                yield verdict_of(line, claim)

    def close(self) -> None:
        if self._spool:
            self._spool.close()


def partial_folder(claims: Path, outputs: Iterable[Path | None]) -> Path | None:
    """Return the folder for finished work: beside the first output file, else here under the claims' name."""
    named = next((path for path in outputs if path and str(path) != "-"), None)
    if not named and claims.is_file() and os.access(".", os.W_OK):
        named = Path(f"{claims.name}.{zlib.crc32(os.fsencode(claims.resolve())):08x}")
    return named and named.with_name(f"{named.name}.partial")


def forget(partial: Path | None) -> None:
    """Delete only what a run keeps there, in case the folder is one of the user's."""
    if partial:
        with suppress(OSError):
            for file in (*partial.glob("journal.sqlite*"), *partial.glob("llm.sqlite*")):
                file.unlink()
            partial.rmdir()
