"""Labelled claims that a graph makes for itself: held-out facts, and errors that look like them."""

from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from kgagent.embeddings import Embedding
from kgagent.graph.constraints import Constraints
from kgagent.graph.index import Graph, Ids


class Error(NamedTuple):
    """A way to be wrong, and its share of all errors.

    Attributes:
        way: One end is replaced by a "plausible" entity, which the embedding draws at `temperature` from
            those that the relation has there; by a "similar" one, which shares some role with the right
            one; or by "any" entity. Or the two ends are "swapped".
        hidden: The right fact is one that the graph lacks, as with most claims about something new.
    """

    share: float
    way: Literal["plausible", "similar", "any", "swapped"]
    hidden: bool
    temperature: float = 1


ERRORS = (
    Error(0.12, "plausible", True, 1),
    Error(0.12, "plausible", False, 1),
    Error(0.12, "plausible", True, 2),
    Error(0.12, "plausible", False, 2),
    Error(0.12, "plausible", True, 5),
    Error(0.12, "plausible", False, 5),
    Error(0.1, "similar", True),
    Error(0.1, "similar", False),
    Error(0.04, "any", True),
    Error(0.02, "swapped", True),
    Error(0.02, "swapped", False),
)


def errors(
    graph: Graph, less: Graph, facts: Ids, embedding: Embedding, rng: np.random.Generator
) -> tuple[Ids, Ids]:
    """Return about one false claim for each of `facts`, of the same relation, and its place in `ERRORS`.

    Args:
        less: The graph less `facts`, which the embedding has not seen either.
    """
    kinds = rng.choice(len(ERRORS), len(facts), p=[error.share for error in ERRORS]).astype(np.int32)
    hidden = np.array([error.hidden for error in ERRORS])[kinds]
    wrong = np.where(hidden[:, None], facts, alike(less.triples, facts[:, 1], rng))
    constraints = Constraints(less)
    setting, shape = constraints.around(wrong)
    # Errors are mostly in the value, which is the end with fewer entities to choose from.
    in_tail = rng.random(len(facts)) < np.clip(
        (shape.heads + 1) / (shape.heads + shape.tails + 2), 0.15, 0.85
    )
    # A value that is new to the relation has a wrong one that is new too, or novelty would pass for truth.
    novel = np.where(in_tail, setting.other_heads, setting.other_tails) == 0
    for kind, error in enumerate(ERRORS):
        for side in (0, 2):
            chosen = (kinds == kind) & (in_tail == bool(side))
            if error.way == "swapped":
                wrong[chosen] = wrong[chosen, ::-1]
            elif error.way == "any":
                wrong[chosen, side] = rng.choice(less.owners, chosen.sum())
            else:
                drawn = chosen & ~novel & (error.way == "plausible")
                wrong[drawn] = embedding.corrupt(graph, wrong[drawn], side, error.temperature, rng)
                wrong[chosen & ~drawn, side] = _similar(less, constraints, wrong[chosen & ~drawn, side], rng)
    usable = connected(less, wrong) & ~graph.contains(wrong)
    return wrong[usable], kinds[usable]


def _similar(graph: Graph, constraints: Constraints, entities: Ids, rng: np.random.Generator) -> Ids:
    """Draw for each entity one that has an edge with the label of one of its own."""
    offsets = graph.edges.offsets
    labels = graph.edges.labels[rng.integers(offsets[entities], offsets[entities + 1])]
    drawn = entities.copy()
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
