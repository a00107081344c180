"""Whether the models still suit the graph.

The rules, the fusion and the cross-fitted embeddings were chosen before the latest facts came, so
those facts are held out from them. Now and then they are scored beside older facts of the same
relations, each against a corruption. If the new ones are told apart less well, a rebuild would pay.
"""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from kgagent.graph.arrays import Arrays, Patch
from kgagent.graph.index import Graph, Ids
from kgagent.verify.structure import examples

ENOUGH = 500
"""The facts that it takes to calibrate."""

_KEPT = 1000
_FEW = 100
_GAP = 0.05


def start(graph: Graph) -> Arrays:
    """`counts` are the facts at the build, those added since, and how many had been when last measured."""
    return {
        "recent": np.full((_KEPT, 3), -1, np.int32),
        "counts": np.array([len(graph), 0, 0], np.int64),
        "measured": np.zeros(3),
    }


def noted(state: Arrays, added: Ids) -> Patch:
    """Remember the latest facts."""
    total = int(state["counts"][1]) + len(added)
    latest = added[-_KEPT:]
    places = np.arange(total - len(latest), total) % _KEPT
    return {"recent": (places, latest), "counts": (np.array([1]), np.array([total]))}


def due(state: Arrays, added: Ids) -> bool:
    built, since, then = state["counts"].tolist()
    return bool(since + len(added) - then >= max(_FEW, built // 50))


def measured(state: Arrays, graph: Graph, score: Callable[[Ids], NDArray[np.float64]]) -> Patch:
    """Measure anew. `score` gives log-odds with each row left out, and NaN where it has no basis."""
    rng, total = np.random.default_rng(0), state["counts"][1]
    new = state["recent"][graph.contains(state["recent"])]
    older = graph.changed(removed=new).triples
    patch: Patch = {"counts": (np.array([1, 2]), np.array([total, total]))}
    if len(new) < _FEW or len(older) < _FEW:
        return patch
    wins = []
    for facts in new, examples.alike(older, new[:, 1], rng):
        wrong = np.column_stack([facts[:, :2], examples.alike(graph.triples, facts[:, 1], rng)[:, 2]])
        false = ~graph.contains(wrong)
        gaps = score(facts[false]) - score(wrong[false])
        wins.append((1 + np.sign(gaps[~np.isnan(gaps)])) / 2)
    if min(map(len, wins)) < _FEW // 2:
        return patch
    error = np.sqrt(sum(won.var() / len(won) for won in wins))
    return patch | {"measured": (np.arange(3), np.array([wins[0].mean(), wins[1].mean(), error]))}


def advice(state: Arrays, graph: Graph, calibrated: bool) -> str | None:
    new, old, error = state["measured"].tolist()
    if not calibrated and len(graph) >= max(ENOUGH, 1.5 * state["counts"][0]):
        return f"With {len(graph):,} facts the graph may now be enough to calibrate: run `kgagent refresh`."
    if old - new > max(_GAP, 3 * error):
        return (
            f"The models rank {new:.0%} of recent facts above a wrong version, against {old:.0%} of older "
            "ones: `kgagent refresh` would pay."
        )
    return None
