"""Whether the defaults carry over to graphs unlike CoDEx, with no labels."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Annotated, Literal

import numpy as np
import typer

from eval.metrics import report, scores
from eval.ranking import triples
from kgagent import Agent
from kgagent.claims import Triple


def main(
    data: Annotated[Path, typer.Option()],
    name: Annotated[list[str], typer.Option()] = ["umls", "family", "nell"],  # noqa: B006
    split: Literal["valid", "test"] = "valid",
) -> None:
    """Verify held-out facts, each beside a copy with one end taken from another fact of its relation."""
    for one in name:
        if (data / one / "graph.tsv.gz").exists():
            facts = triples(data / one, "graph")
            parts = {
                "valid": facts[::20],
                "test": facts[1::20],
                "train": [f for n, f in enumerate(facts) if n % 20 > 1],
            }
        else:
            parts = {part: triples(data / one, part) for part in ("train", "valid", "test")}
        known = [fact for part in parts.values() for fact in part]
        claims = [claim for pair in corrupted(parts[split], known) for claim in pair]
        with Agent(graph=parts["train"], llm=None) as agent:
            probabilities = [verdict.probability or 0 for verdict in agent.verify(claims)]
        report(f"{one} {split} ({len(claims):,})", scores(probabilities, np.arange(len(claims)) % 2 == 0))


def corrupted(facts: Sequence[Triple], known: Sequence[Triple]) -> Iterator[tuple[Triple, Triple]]:
    """Pair facts with type-correct wrong ones. A fact for which ten draws find none is left out."""
    rng, taken = np.random.default_rng(0), set(known)
    by_relation: dict[str, list[Triple]] = {}
    for fact in known:
        by_relation.setdefault(fact[1], []).append(fact)
    for head, relation, tail in facts:
        others = by_relation[relation]
        for place in rng.integers(len(others), size=10):
            wrong = (
                (head, relation, others[place][2])
                if rng.random() < 0.5
                else (others[place][0], relation, tail)
            )
            if wrong not in taken and wrong[0] != wrong[2]:
                taken.add(wrong)
                yield (head, relation, tail), wrong
                break
