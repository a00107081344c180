"""What a step of learning sees: a batch of queries, and a sample of entities to rank their answers among."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from kgagent.embeddings.processors import Index, Vector
from kgagent.graph.index import Graph


class Queries(NamedTuple):
    """Edges grouped by where they start, so that one softmax serves several facts.

    Query q leaves `entities[q]` by `labels[q]`, and its answers are `answers[starts[q]:][:counts[q]]`.
    """

    entities: Index
    labels: Index
    starts: Index
    counts: Index
    answers: Index

    @classmethod
    def group(cls, entities: Index, labels: Index, answers: Index, most: int = 16) -> "Queries":
        """Group edges that are sorted by entity and label. A hub's are split into queries of `most`."""
        first = np.ones(len(answers), bool)
        first[1:] = (entities[1:] != entities[:-1]) | (labels[1:] != labels[:-1])
        starts = np.flatnonzero(first)
        counts = np.diff(starts, append=len(answers))
        hubs = counts > most
        hub, part = spread((counts[hubs] - 1) // most)
        first[starts[hubs][hub] + (part + 1) * most] = True
        starts = np.flatnonzero(first).astype(np.int32)
        counts = np.diff(starts, append=np.int32(len(answers)))
        return cls(entities[starts], labels[starts], starts, counts, answers)

    @classmethod
    def of(cls, graph: Graph, most: int = 16) -> "Queries":
        return cls.group(graph.owners, graph.edges.labels, graph.edges.neighbours, most)

    @classmethod
    def join(cls, parts: Sequence["Queries"]) -> "Queries":
        shifts = np.cumsum([0, *(len(part.answers) for part in parts)])
        shifted = (part._replace(starts=part.starts + shifts[at]) for at, part in enumerate(parts))
        return cls(*(np.concatenate(columns) for columns in zip(*shifted, strict=True)))

    @property
    def size(self) -> int:
        return len(self.starts)

    def take(self, chosen: Index) -> "Queries":
        return Queries._make([*(column[chosen] for column in self[:4]), self.answers])

    def batches(self, size: int, rng: np.random.Generator) -> Iterator["Queries"]:
        """Yield shuffled batches, epoch after epoch without end."""
        while True:
            for chosen in np.array_split(rng.permutation(self.size), -(-self.size // size)):
                yield self.take(chosen)

    def edges(self) -> tuple[Index, Index]:
        """Return each edge's query and answer."""
        asked, place = spread(self.counts)
        return asked, self.answers[self.starts[asked] + place]


class Candidates(NamedTuple):
    """Distinct entities in ascending order, each standing for `exp(log_weights)` of all entities."""

    entities: Index
    log_weights: Vector


class Sampler:
    """Draws `count` distinct entities, with chances in proportion to `weights` but at most 1.

    Sampling is systematic, so each entity's chance, and with it the log-Q correction, is exact.
    """

    def __init__(self, weights: NDArray[np.floating], count: int, rng: np.random.Generator) -> None:
        self._count, self._rng = min(count, int(np.count_nonzero(weights))), rng
        self._chances = _chances(weights.astype(np.float64), self._count)
        self._left = 0

    def draw(self) -> Candidates:
        if self._left == 0:
            self._order = self._rng.permutation(len(self._chances))
            self._ends = self._chances[self._order].cumsum()
            self._left = 1 + len(self._order) // self._count
        self._left -= 1
        points = np.arange(self._count) + self._rng.uniform(1e-6, 1 - 1e-6)
        entities = np.sort(self._order[np.searchsorted(self._ends, points)])
        return Candidates(entities, -np.log(self._chances[entities]).astype(np.float32))


def popularity(degrees: Index) -> NDArray[np.float64]:
    """Return sampling weights for entities with this many facts."""
    return np.asarray(degrees**0.5)


def spread(counts: Index) -> tuple[Index, Index]:
    """Number the members of groups of these sizes: return each one's group, and its place there."""
    groups = np.repeat(np.arange(len(counts)), counts)
    return groups, np.arange(len(groups)) - (counts.cumsum() - counts)[groups]


def _chances(weights: NDArray[np.float64], count: int) -> NDArray[np.float64]:
    """Scale weights to sum to `count` once capped at 1."""
    ordered = np.sort(weights)
    scales = (count - np.arange(count)) / ordered.cumsum()[::-1][:count]
    first_uncapped = np.argmax(scales * ordered[::-1][:count] <= 1 + 1e-12)
    return np.asarray(np.minimum(weights * scales[first_uncapped], 1))
