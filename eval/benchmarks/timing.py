"""True spans against the same spans moved by whole years."""

import re
import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Literal

import numpy as np
import typer

from eval.metrics import auc, report, scores
from kgagent import Agent, formats
from kgagent.claims import Claim
from kgagent.spans import Span

SHIFTS = {"small": (1, 5), "medium": (6, 20), "large": (21, 100)}
_YEAR = re.compile(r"-?\d+(?=-|$)")


def dated(path: Path) -> list[Claim]:
    """Return the facts whose dates are readable, run forwards, and are known to the year."""
    return [
        claim
        for claim in formats.read_claims(path, formats.Layout())
        if not claim.problem and _years(claim) and not Span.parse(claim.valid_from, claim.valid_to).backwards
    ]


def shifted(
    facts: Sequence[Claim], known: Sequence[Claim], latest: int, size: tuple[int, int]
) -> Iterator[tuple[Claim, Claim]]:
    """Pair each fact with a copy whose dates are moved alike, so that its length gives nothing away.

    The shift is uniform over those of this size, either way, that neither pass the year `latest`
    nor give a known fact.
    """
    rng = np.random.default_rng(size)
    taken = {(claim.triple, *_years(claim)) for claim in known}
    steps = [sign * years for years in range(size[0], size[1] + 1) for sign in (-1, 1)]
    for fact in facts:
        years = _years(fact)
        for step in rng.permutation(steps).tolist():
            moved = [year + step for year in years]
            if max(moved) <= latest and (fact.triple, *moved) not in taken:
                start, end = (_moved(date, step) for date in (fact.valid_from, fact.valid_to))
                yield fact, replace(fact, valid_from=start, valid_to=end)
                break


def pairs(folder: Path, split: str) -> dict[str, list[tuple[Claim, Claim]]]:
    facts = {part: dated(folder / f"{part}.tsv.gz") for part in ("train", "valid", "test")}
    latest = int(np.percentile([year for fact in facts["train"] for year in _years(fact)], 99.9))
    known = [fact for part in facts.values() for fact in part]
    return {name: list(shifted(facts[split], known, latest, size)) for name, size in SHIFTS.items()}


def main(
    data: Annotated[Path, typer.Option()],
    name: str = "yago11k",
    split: Literal["valid", "test"] = "valid",
    workspace: Annotated[Path | None, typer.Option(help="Keep the workspace here, or reuse it.")] = None,
) -> None:
    """Build a workspace from the training facts at effort fast, and verify true and shifted spans."""
    graph = data / name / "train.tsv.gz"
    if workspace is None:
        agent = Agent(graph=graph, effort="fast", llm=None)
    elif workspace.exists():
        agent = Agent.open(workspace, llm=None)
    else:
        agent = Agent.create(workspace, graph=graph, effort="fast", llm=None)
    sets = pairs(data / name, split)
    sets["all"] = [pair for some in sets.values() for pair in some]
    claims = {_key(claim): claim for pair in sets["all"] for claim in pair}
    began = time.process_time()
    verdicts = dict(zip(claims, agent.verify(list(claims.values())), strict=True))
    seconds = time.process_time() - began
    for size, some in sets.items():
        found = [verdicts[_key(claim)] for pair in some for claim in pair]
        truth = np.arange(len(found)) % 2 == 0
        alone = np.array([verdict.signals.get("time", 0.0) for verdict in found])
        refuted = np.array([verdict.verdict == "refuted" for verdict in found])
        figures = {
            "auc": auc([verdict.probability or 0.0 for verdict in found], truth),
            "time auc": auc(alone, truth),
            "time ece": scores(1 / (1 + np.exp(-alone)), truth)["ece"],
            "true refuted": refuted[truth].mean(),
            "shifted refuted": refuted[~truth].mean(),
        }
        report(f"{name} {split}, {size} shifts ({len(some):,})", figures)
    report("verifying", {"claims a core-second": len(claims) / seconds})


def _key(claim: Claim) -> tuple[str | None, ...]:
    return *claim.triple, claim.valid_from, claim.valid_to


def _years(claim: Claim) -> list[int]:
    """Return the years of its known dates; none if one is vaguer than a year."""
    found = [_YEAR.match(date) for date in (claim.valid_from, claim.valid_to) if date]
    return [int(match[0]) for match in found if match] if all(found) else []


def _moved(date: str | None, years: int) -> str | None:
    if date is None:
        return None
    moved = _YEAR.sub(lambda year: f"{int(year[0]) + years:04}", date, count=1)
    return moved.replace("-02-29", "-02-28")
