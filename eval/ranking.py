"""Link prediction: the standard splits, and filtered ranks of heads and tails."""

import gzip
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from kgagent.claims import Triple
from kgagent.graph.index import Graph, Ids

Scorer = Callable[[Ids, Ids], NDArray[np.floating]]
"""Scores (n, E) of every entity as the answer to n queries, given as entities and edge labels."""


class Splits(NamedTuple):
    """A data set. `graph` holds the training facts and numbers every entity; `known` holds all facts."""

    graph: Graph
    valid: Ids
    test: Ids
    known: Graph

    @classmethod
    def read(cls, folder: Path) -> "Splits":
        graph, valid = Graph.build(triples(folder, "train")).extended(triples(folder, "valid"))
        graph, test = graph.extended(triples(folder, "test"))
        return cls(graph, valid, test, graph.changed(added=np.concatenate([valid, test])))


def triples(folder: Path, split: str) -> list[Triple]:
    """Read `split`.tsv or `split`.tsv.gz."""
    path = folder / f"{split}.tsv"
    content = path.read_bytes() if path.exists() else gzip.decompress(Path(f"{path}.gz").read_bytes())
    rows = (line.split("\t") for line in content.decode().splitlines())
    return [(head, relation, tail) for head, relation, tail in rows]


def ranks(scorer: Scorer, rows: Ids, known: Graph) -> NDArray[np.float64]:
    """Return the ranks (2, n) of each row's tail and head among the entities that make no other known fact.

    Ties take the mean rank, and NaN is the lowest score. Each distinct query is scored once, in the order
    of labels.
    """
    heads, relations, tails = rows.T
    asked = np.stack([np.concatenate([2 * relations, 2 * relations + 1]), np.concatenate([heads, tails])], 1)
    answers = np.concatenate([tails, heads])
    queries, which, counts = np.unique(asked, axis=0, return_inverse=True, return_counts=True)
    members = np.split(np.argsort(which, kind="stable"), counts.cumsum()[:-1])
    found = np.zeros(len(answers))
    for start in range(0, len(queries), 256):
        labels, entities = np.ascontiguousarray(queries[start : start + 256].T)
        for at, given in enumerate(scorer(entities, labels)):
            scores = np.fmax(given, -np.inf)
            group = members[start + at]
            targets = scores[answers[group]]
            scores[known.neighbours(entities[at], labels[at])] = np.nan
            scores[answers[group]] = np.nan
            found[group] = [
                1 + np.count_nonzero(scores > s) + np.count_nonzero(scores == s) / 2 for s in targets
            ]
    return found.reshape(2, -1)


def ranking_scores(scorer: Scorer, rows: Ids, known: Graph) -> dict[str, float]:
    """Return filtered MRR and hits, over heads and tails."""
    found = ranks(scorer, rows, known)
    return {"mrr": float((1 / found).mean())} | {f"hits@{k}": float((found <= k).mean()) for k in (1, 10)}
