"""What `init` and `verify` cost on CoDEx-M, through the command line."""

import tempfile
from pathlib import Path
from typing import Annotated

import numpy as np
import typer

from eval.commands import cost, kgagent
from eval.metrics import report
from eval.ranking import triples
from kgagent.claims import Triple


def main(
    data: Annotated[Path, typer.Option()],
    workspace: Annotated[Path | None, typer.Option(help="Build here, or reuse what is here.")] = None,
    claims: int = 100_000,
) -> None:
    """Time whole commands, start-up included. `pykeen-race` times the epoch to compare `init` with."""
    files = data / "codex-m"
    with tempfile.TemporaryDirectory() as scratch:
        folder, asked = workspace or Path(scratch) / "workspace", Path(scratch) / "claims.tsv"
        if not folder.exists():
            given = "--graph", files / "train.tsv.gz", "--names", files / "names.tsv"
            report("init", cost("-m", "kgagent", "init", folder, *given).figures())
        rows = [("head", "relation", "tail"), *distinct_claims(files, claims)]
        asked.write_text("".join("\t".join(row) + "\n" for row in rows), "utf-8")
        seconds = kgagent("verify", asked, "-w", folder, "-o", asked.with_suffix(".jsonl"), "--llm", "none")
        report(f"verify, {claims:,} claims", {"seconds": seconds, "claims a second": claims / seconds})


def distinct_claims(files: Path, count: int) -> list[Triple]:
    """Return the facts of `valid`, and those with the tails of other facts of their relation, shuffled."""
    rng, facts = np.random.default_rng(0), triples(files, "valid")
    tails: dict[str, list[str]] = {}
    for _, relation, tail in facts:
        tails.setdefault(relation, []).append(tail)
    claims, heads = dict.fromkeys(facts[:count]), triples(files, "train")
    while len(claims) < count:
        head, relation, _ = heads[rng.integers(len(heads))]
        if options := tails.get(relation):
            claims[head, relation, options[rng.integers(len(options))]] = None
    ordered = list(claims)
    return [ordered[place] for place in rng.permutation(count)]
