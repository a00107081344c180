"""Building and using a synthetic graph of 10 million facts, and one a tenth the size."""

import json
import subprocess
import tempfile
from itertools import pairwise
from multiprocessing import Pool
from pathlib import Path
from typing import Annotated

import typer

from eval import synthetic
from eval.commands import cost
from eval.metrics import report, scores
from kgagent.claims import Triple


def main(
    facts: Annotated[list[int] | None, typer.Option(help="Sizes. There are ten facts to an entity.")] = None,
    keep: Annotated[Path | None, typer.Option(help="Build here, or reuse what is here.")] = None,
    seed: int = 0,
) -> None:
    """Time whole commands, start-up included."""
    for size in facts or (1_000_000, 10_000_000):
        with tempfile.TemporaryDirectory() as scratch:
            folder = (keep or Path(scratch)) / str(size)
            folder.mkdir(parents=True, exist_ok=True)
            # A child's peak memory starts at its parent's, so the parent must stay small.
            with Pool(1) as pool:
                held = pool.apply(synthetic.write, (folder, size, size // 10, seed))
            measure(folder, held, f"{size:,} facts")


def measure(folder: Path, held: list[Triple], title: str) -> None:
    workspace = folder / "workspace"

    def timed(what: str, *arguments: object, runs: int = 1) -> None:
        command = "-m", "kgagent", *arguments, "-w", workspace
        costs = [cost(*command, output=subprocess.DEVNULL) for _ in range(runs)]
        report(f"{title}: {what}", sorted(costs)[runs // 2].figures())

    if not workspace.exists():
        files = "--graph", folder / "graph.tsv", "--names", folder / "names.tsv"
        built = cost("-m", "kgagent", "init", workspace, *files, "--effort", "fast")
        disk = sum(file.stat().st_size for file in workspace.rglob("*")) / 1e6
        report(f"{title}: init", built.figures() | {"disk MB": disk})
    head, relation, tail = held[0]
    timed("check by name", "check", head, relation, tail, runs=5)
    timed("check of a misspelt name", "check", head + "s", relation, tail, runs=3)
    with (folder / "graph.tsv").open() as file:
        timed("check of a stored fact", "check", *file.readline().split(), runs=3)
    timed("predict", "predict", head, relation)

    by_relation = sorted(held, key=lambda fact: fact[1])
    pairs = pairwise(by_relation)
    wrong = [(*one[:2], other[2]) for one, other in pairs if one[1] == other[1] and one[2] != other[2]]
    claims, verdicts = folder / "claims.tsv", folder / "verdicts.jsonl"
    claims.write_text("".join("\t".join(claim) + "\n" for claim in (*held, *wrong)))
    timed(f"verify {len(held) + len(wrong):,} claims", "verify", claims, "-o", verdicts)
    found = [json.loads(line)["probability"] for line in verdicts.read_text().splitlines()]
    report(
        f"{title}: held-out facts, swapped tails", scores(found, [True] * len(held) + [False] * len(wrong))
    )

    claims.write_text("\t".join(("Someone New", relation, tail)) + "\n")
    timed("accept one fact", "accept", claims)
    timed("check after that", "check", head, relation, tail, runs=3)
    timed("rollback", "rollback", 1)
