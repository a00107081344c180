"""How soon a large report opens, and how well its estimate of the wrong share holds."""

import os
import statistics
import subprocess
import tempfile
import time
from dataclasses import replace
from itertools import cycle, islice
from pathlib import Path
from typing import Annotated

import numpy as np
import typer

from eval.metrics import report
from kgagent import Agent, Quote, Verdict
from kgagent.report import write_report
from kgagent.report.estimate import Evidence

_RATES = (0.02, 0.1, 0.3, 0.5)
_BATCHES = 20


def main(data: Annotated[Path, typer.Option()], split: str = "valid", claims: int = 10_000) -> None:
    """Verify CoDEx-S on its graph alone, with no labels. Needs Chromium on the PATH."""
    files = data / "codex-s"
    with tempfile.TemporaryDirectory() as folder:
        graph, names = files / "train.tsv", files / "names.tsv"
        with Agent.create(Path(folder, "ws"), graph=graph, names=names, effort="fast", llm=None) as agent:
            verdicts = list(agent.verify(files / f"{split}_labelled.tsv"))
            estimates(verdicts)
            opening(verdicts, agent, claims, Path(folder, "report.html"))


def estimates(verdicts: list[Verdict]) -> None:
    """Draw batches of 1,000 with a known share of false claims, from the same mix of relations."""
    rng = np.random.default_rng(0)
    pools: dict[tuple[str, bool], list[Verdict]] = {}
    for verdict in verdicts:
        pools.setdefault((verdict.relation, bool(verdict.claim.label)), []).append(verdict)
    sizes = {name: min(len(pools.get((name, label), ())) for label in (False, True)) for name, _ in pools}
    weights = np.array(list(sizes.values())) / sum(sizes.values())
    for rate in _RATES:
        rows = []
        for _ in range(_BATCHES):
            relations = rng.choice(list(sizes), 1000, p=weights)
            chosen = (pools[relation, place >= 1000 * rate] for place, relation in enumerate(relations))
            batch = [pool[rng.integers(len(pool))] for pool in chosen]
            evidence = Evidence()
            for verdict in batch:
                evidence.add(verdict)
            share, low, high = evidence.wrong() or (0.5, 0, 1)
            naive = np.mean([1 - (verdict.probability or 0) for verdict in batch])
            rows.append((share, low, high, low <= rate <= high, naive))
        columns = "estimate", "low", "high", "covered", "mean of 1 - probability"
        report(f"{rate:.0%} wrong", dict(zip(columns, np.array(rows).mean(axis=0).tolist(), strict=True)))


def opening(verdicts: list[Verdict], agent: Agent, claims: int, path: Path) -> None:
    """Repeat the verdicts, each with a quote in context added, and time writing and opening the page."""
    text = "The quoted sentence stands in the middle of a paragraph, as it would in a real source. " * 9
    quote = Quote(
        "source.txt", 348, 521, text[348:521], "https://example.org/#:~:text=The%20quoted", "neutral"
    )
    batch = (replace(one, evidence=(*one.evidence, quote)) for one in islice(cycle(verdicts), claims))
    start = time.perf_counter()
    write_report(path, batch, about={}, names=lambda id: agent.name(id).name, context=lambda quote: text)
    figures = {"MB": path.stat().st_size / 1e6, "write s": time.perf_counter() - start}
    report(f"{claims:,} claims", figures | {"open s": statistics.median(_shoot(path) for _ in range(3))})


def _shoot(page: Path) -> float:
    """Return the seconds from starting a fresh Chromium to its screenshot of the loaded page."""
    flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking"
    flags += " --disable-component-update --disable-sync"
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        flags += " --no-sandbox"
    with tempfile.TemporaryDirectory() as profile:
        outputs = f"--user-data-dir={profile}", f"--screenshot={profile}/page.png"
        start = time.perf_counter()
        subprocess.run(["chromium", *flags.split(), *outputs, page.as_uri()], check=True, capture_output=True)
        return time.perf_counter() - start
