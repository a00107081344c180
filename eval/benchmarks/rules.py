"""Rules alone: ranking, and the time to mine, rank, check a claim and follow a change."""

import time
from pathlib import Path
from typing import Annotated, Literal

import numpy as np
import typer
from numpy.typing import NDArray

from eval.metrics import report
from eval.ranking import Scorer, Splits, ranking_scores
from kgagent.cores import in_threads
from kgagent.graph.index import Graph, Ids
from kgagent.rules import Rules, mine
from kgagent.settings import Effort


def threaded(scorer: Scorer) -> Scorer:
    """Share each batch of questions among the cores."""

    def score(entities: Ids, labels: Ids) -> NDArray[np.floating]:
        parts = np.array_split(np.arange(len(entities)), min(4, len(entities)))
        return np.concatenate(list(in_threads(lambda part: scorer(entities[part], labels[part]), parts)))

    return score


def by_rules(graph: Graph, rules: Rules) -> Scorer:
    def score(entities: Ids, labels: Ids) -> NDArray[np.floating]:
        scores = np.zeros((len(entities), len(graph.entities)), np.float32)
        for label in np.unique(labels).tolist():
            poll = rules.poll(graph, label)
            for at in np.flatnonzero(labels == label):
                scores[at] = poll.scores(poll.votes(int(entities[at])))
        return scores

    return threaded(score)


def main(
    data: Annotated[Path, typer.Option()],
    name: str = "codex-m",
    split: Literal["valid", "test"] = "valid",
    effort: Effort = "normal",
) -> None:
    """Mine one data set's training facts, and rank its heads and tails."""
    graph, valid, test, known = Splits.read(data / name)
    rows = valid if split == "valid" else test
    _load_compiled_loops(graph)
    began = time.perf_counter()
    rules = mine(graph, effort)
    mined = time.perf_counter()
    figures = ranking_scores(by_rules(graph, rules), rows, known)
    seconds = {"mining s": mined - began, "ranking s": time.perf_counter() - mined}
    report(f"{name} {split}, rules alone", figures | seconds | {"path rules": len(rules.paths.negative)})

    began = time.perf_counter()
    rules.apply(graph, rows)
    report("checking", {"µs a claim": (time.perf_counter() - began) / len(rows) * 1e6})

    def cost(added: Ids) -> tuple[float, float]:
        after = graph.changed(added=added)
        began = time.perf_counter()
        patch = rules.update(graph, after, added, None)
        return (time.perf_counter() - began) * 1e3, sum(a.nbytes + b.nbytes for a, b in patch.values()) / 1e3

    shuffled = np.random.default_rng(0).permutation(rows)
    single = np.median([cost(row[None]) for row in shuffled[:100]], axis=0)
    for title, figure in (
        ("update, median for 1 fact", single),
        ("update, 1,000 facts", cost(shuffled[:1000])),
    ):
        report(title, dict(zip(("ms", "kB"), figure, strict=True)))


def _load_compiled_loops(graph: Graph) -> None:
    small = Graph.build(graph.fact(*row) for row in graph.triples[:500])
    rules, row = mine(small), small.triples[:1]
    rules.apply(small, row)
    rules.rank(small, 0, 0)
    rules.update(small, small.changed(removed=row), None, row)
