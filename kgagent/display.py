"""Verdicts in a terminal, for the command line and for chat."""

import shutil
import textwrap
from typing import TYPE_CHECKING

import typer

from kgagent.verdicts import Quote, Verdict

if TYPE_CHECKING:
    from kgagent.agent import Agent

_COLOURS = {"supported": "green", "refuted": "red", "uncertain": "yellow", "error": "magenta"}
_CONTROLS = dict.fromkeys([*range(32), *range(127, 160)], " ")


def plain(text: str) -> str:
    """Keep users' text from steering the terminal."""
    return text.translate(_CONTROLS)


def say(text: str = "", indent: int = 0, *, dim: bool = False) -> None:
    width = min(shutil.get_terminal_size().columns, 110)
    margin = " " * indent
    lines = textwrap.wrap(plain(text), width - indent, break_long_words=False, break_on_hyphens=False)
    typer.secho("\n".join(margin + line for line in lines), dim=dim)


def show(verdict: Verdict, agent: "Agent") -> None:
    """Print a verdict for a person."""
    names = [
        agent.name(id).name if id else text
        for id, text in zip(verdict.linked, verdict.claim.triple, strict=True)
    ]
    chance = "    " if verdict.probability is None else f"{min(max(verdict.probability, 0.01), 0.99):.2f}"
    outcome = typer.style(f"{verdict.verdict:<9} {chance}", fg=_COLOURS[verdict.verdict], bold=True)
    typer.echo(f"{outcome}  {plain(' | '.join(names))}  ({verdict.reason})")
    say(verdict.explanation, 4)
    if verdict.suggestion:
        say(f"More likely: {agent.sentence(verdict.suggestion)}.", 4)
    for rival in verdict.rivals:
        say(f"Clashes with another claim of this batch: {' | '.join(rival)}", 4)
    for place in dict.fromkeys(
        item.link or item.document for item in verdict.evidence if isinstance(item, Quote)
    ):
        if place:
            say(place, 4, dim=True)
