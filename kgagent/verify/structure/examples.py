"""Labelled claims that a graph makes for itself: held-out facts, and errors that look like them."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from kgagent.embeddings import Embedding
from kgagent.graph.constraints import Constraints
from kgagent.graph.index import Graph, Ids


class Error(NamedTuple):
    """A way to be wrong, and its share of all errors.

    Attributes:
        way: One end is replaced by a "favourite" of another model; by a "plausible" entity, which that
            model draws from those that the relation has there; by one drawn "evenly" from them; by a
            "similar" one, which shares a role with the right one; or by "any". Or the ends are "swapped".
        hidden: The right fact is one that the graph lacks, as with most claims about something new.
    """

    share: float
    way: Literal["favourite", "plausible", "evenly", "similar", "any", "swapped"]
    hidden: bool


IN_CLAIMS = (
    Error(0.53, "favourite", True),
    Error(0.18, "favourite", False),
    Error(0.1, "plausible", True),
    Error(0.06, "plausible", False),
    Error(0.05, "similar", True),
    Error(0.02, "similar", False),
    Error(0.04, "any", True),
    Error(0.01, "swapped", True),
    Error(0.01, "swapped", False),
)

IN_GRAPHS = (
    Error(0.5, "evenly", False),
    Error(0.15, "evenly", True),
    Error(0.05, "plausible", False),
    Error(0.1, "favourite", False),
    Error(0.1, "favourite", True),
    Error(0.04, "similar", True),
    Error(0.04, "any", True),
    Error(0.01, "swapped", True),
    Error(0.01, "swapped", False),
)
"""What gets stored by mistake is more often a mix-up than a good guess."""

_FAVOURITES = 10
_OPTIONS = 1024
_TEMPERATURE = 2


def errors(
    graph: Graph, less: Graph, facts: Ids, mix: Sequence[Error], rival: Embedding, rng: np.random.Generator
) -> Ids:
    """Return about one false claim for each of `facts`, of the same relation.

    Args:
        less: The graph less `facts`.
        rival: A model that takes no part in verdicts. Errors drawn from one that does would teach the
            fusion to distrust it.
    """
    kinds = rng.choice(len(mix), len(facts), p=[error.share for error in mix]).astype(np.int32)
    ways, hidden = (
        np.array([error.way for error in mix])[kinds],
        np.array([e.hidden for e in mix])[kinds],
    )
    wrong = np.where(hidden[:, None], facts, alike(less.triples, facts[:, 1], rng))
    constraints = Constraints(less)
    setting, shape = constraints.around(wrong)
    # Errors are mostly in the value: the tail, unless there are far fewer heads to choose from.
    in_tail = rng.random(len(facts)) < np.clip(
        (3 * shape.heads + 1) / (3 * shape.heads + shape.tails + 2), 0.1, 0.9
    )
    in_tail = np.where(ways == "evenly", np.arange(len(facts)) % 2 == 0, in_tail)
    # A value that is new to the relation gets a wrong one that is new too, or novelty would pass for truth.
    novel = np.where(in_tail, setting.other_heads, setting.other_tails) == 0
    ways[novel & np.isin(ways, ("favourite", "plausible", "evenly"))] = "similar"
    wrong[ways == "swapped"] = wrong[ways == "swapped", ::-1]
    for side in (0, 2):
        favourite, plausible, similar, anything = (
            (ways == way) & (in_tail == bool(side)) for way in ("favourite", "plausible", "similar", "any")
        )
        wrong[favourite, side] = _favourites(graph, constraints, rival, wrong[favourite], side, rng)
        wrong[plausible] = rival.corrupt(graph, wrong[plausible], side, _TEMPERATURE, rng)
        wrong[anything, side] = rng.choice(less.owners, anything.sum())
        evenly = (ways == "evenly") & (in_tail == bool(side))
        wrong[evenly, side] = _holders(constraints, 2 * wrong[evenly, 1] + side // 2, rng)
        right = wrong[:, side].copy()
        for _ in range(5):
            wrong[similar, side] = _similar(less, constraints, right[similar], rng)
            around = constraints.around(wrong[similar])[0]
            again = novel[similar] & ((around.other_heads if side else around.other_tails) > 0)
            similar[similar] = again | graph.contains(wrong[similar])
    usable = connected(less, wrong) & ~graph.contains(wrong)
    return wrong[usable]


def _favourites(
    graph: Graph, constraints: Constraints, rival: Embedding, rows: Ids, side: int, rng: np.random.Generator
) -> Ids:
    """Draw for each row one of the few entities that `rival` ranks first for a side and that make no fact."""
    drawn = np.full(len(rows), -1, np.int32)
    for relation in np.unique(rows[:, 1]).tolist():
        label, members = 2 * relation + (side == 0), np.flatnonzero(rows[:, 1] == relation)
        for chunk in np.array_split(members, -(-len(members) // 256)):
            options = np.sort(rng.permutation(constraints.holders(label ^ 1))[:_OPTIONS])
            scores = rival.scores(rows[chunk, 2 - side], np.full(len(chunk), label), options)
            for place, row in zip(chunk.tolist(), scores, strict=True):
                known = graph.neighbours(rows[place, 2 - side], label)
                spots = options.searchsorted(known).clip(max=len(options) - 1)
                row[spots[options[spots] == known]] = -np.inf
                best = np.argsort(-row)[:_FAVOURITES]
                if len(best := best[row[best] > -np.inf]):
                    drawn[place] = options[best[rng.integers(len(best))]]
    return drawn


def _similar(graph: Graph, constraints: Constraints, entities: Ids, rng: np.random.Generator) -> Ids:
    """Draw for each entity one that has an edge with the label of one of its own."""
    offsets = graph.edges.offsets
    return _holders(
        constraints, graph.edges.labels[rng.integers(offsets[entities], offsets[entities + 1])], rng
    )


def _holders(constraints: Constraints, labels: Ids, rng: np.random.Generator) -> Ids:
    drawn = labels.copy()
    for label in np.unique(labels).tolist():
        drawn[labels == label] = rng.choice(constraints.holders(label), (labels == label).sum())
    return drawn


def alike(facts: Ids, relations: Ids, rng: np.random.Generator) -> Ids:
    """Draw one of `facts` for each relation, or any if it has none."""
    ordered = facts[np.argsort(facts[:, 1], kind="stable")]
    low, high = (np.searchsorted(ordered[:, 1], relations, side) for side in ("left", "right"))
    return ordered[rng.integers(np.where(high > low, low, 0), np.where(high > low, high, len(facts)))]


def connected(graph: Graph, rows: Ids) -> NDArray[np.bool_]:
    """Return which rows have a relation and two ends that the graph has facts about."""
    degrees = np.diff(graph.edges.offsets)
    sizes = np.bincount(graph.edges.labels >> 1, minlength=len(graph.relations))
    known = (degrees[rows[:, 0]] > 0) & (sizes[rows[:, 1]] > 0) & (degrees[rows[:, 2]] > 0)
    return np.asarray(known & (rows >= 0).all(axis=1))


def thinned(facts: Ids, most: int, rng: np.random.Generator) -> Ids:
    """Keep at most `most` facts, taking from the largest relations first."""
    shuffled = rng.permutation(facts)
    shuffled = shuffled[np.argsort(shuffled[:, 1], kind="stable")]
    places = np.arange(len(facts)) - np.searchsorted(shuffled[:, 1], shuffled[:, 1])
    return shuffled[np.argsort(places, kind="stable")[:most]]


def evened(relations: Ids, labels: NDArray[np.bool_]) -> NDArray[np.float64]:
    """Weigh claims so that each relation has as much true as false."""
    true, false = np.bincount(relations, labels)[relations], np.bincount(relations, ~labels)[relations]
    return np.asarray(np.minimum(true, false) / np.where(labels, true, false), np.float64)
