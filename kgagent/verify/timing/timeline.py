"""A graph's dated facts as arrays."""

from functools import cached_property
from itertools import chain

import numpy as np
from numpy.typing import NDArray

from kgagent import literals
from kgagent.graph.index import Graph, Row
from kgagent.spans import ALWAYS, Span

Floats = NDArray[np.float64]
Numbers = NDArray[np.int64]

_EVENTS = 0.8  # The share of a relation's closed spans that begin and end at once, if it records events.
_ENDED = 0.25  # The share of a relation's spans that are seen to end, if it records passing states.


class Facts:
    """The spans of one relation, sorted. A fact with several spans is there once for each.

    Attributes:
        ends: (n, 2) the head and tail of each.
        spans: (n, 4) in the order of `Span`'s fields.
        literal: Its facts have no spans, but dates for tails, which stand in for them.
    """

    def __init__(self, relation: int, ends: Numbers, spans: Floats, *, literal: bool = False) -> None:
        order = np.lexsort((*spans.T, ends[:, 0] << 32 | ends[:, 1]))
        ends, spans = ends[order], spans[order]
        usable = spans[:, 0] <= spans[:, 1]  # A span that runs backwards is an error, and teaches nothing.
        usable[1:] &= (ends[1:] != ends[:-1]).any(axis=1) | (spans[1:] != spans[:-1]).any(axis=1)
        self.relation, self.ends, self.spans, self.literal = relation, ends[usable], spans[usable], literal

    def __len__(self) -> int:
        return len(self.ends)

    def fact(self, place: int) -> tuple[Row, Span]:
        head, tail = self.ends[place].tolist()
        return (head, self.relation, tail), Span(*self.spans[place].tolist())

    def places(self, head: int, tail: int) -> range:
        """Return where one triple's spans are."""
        key = head << 32 | tail
        return range(*self._pairs.searchsorted((key, key + 1)).tolist())

    @cached_property
    def years(self) -> Floats:
        return years(self.spans)

    @cached_property
    def events(self) -> bool:
        """Whether its facts happen on a date, like births, and stay true ever after."""
        return bool(self._instants and self._instants >= _EVENTS * self._closed)

    @cached_property
    def passing(self) -> bool:
        """Whether its facts are states that come to an end, like marriages."""
        return not self.events and self._closed - self._instants >= _ENDED * len(self)

    @cached_property
    def returns(self) -> int:
        """How many of its spans share their triple with another."""
        counts = np.unique(self._pairs, return_counts=True)[1]
        return int(counts[counts > 1].sum())

    @cached_property
    def _pairs(self) -> Numbers:
        return self.ends[:, 0] << 32 | self.ends[:, 1]

    @cached_property
    def _closed(self) -> int:
        return int(np.isfinite(self.spans).all(axis=1).sum())

    @cached_property
    def _instants(self) -> int:
        return int((self.spans[:, 0] == self.spans[:, 3]).sum())


class Timeline:
    """Hands out each relation's dated facts, made on first use."""

    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self._rows = np.fromiter(chain.from_iterable(graph.spans), np.int64).reshape(-1, 3)
        self._spans = list(graph.spans.values())
        self._facts: dict[int, Facts] = {}

    def __getitem__(self, relation: int) -> Facts:
        if relation not in self._facts:
            places = np.flatnonzero(self._rows[:, 1] == relation)
            self._facts[relation] = self._gathered(relation, places) if len(places) else self._dates(relation)
        return self._facts[relation]

    def labels(self, entities: Numbers) -> tuple[Numbers, Numbers]:
        """Return the labels of these entities' edges, and how many of the entities have each."""
        offsets, labels, _ = self.graph.edges
        distinct, repeats = np.unique(entities, return_counts=True)
        degrees = offsets[distinct + 1] - offsets[distinct]
        owners = np.repeat(np.arange(len(distinct)), degrees)
        found = labels[np.arange(len(owners)) + (offsets[distinct] - degrees.cumsum() + degrees)[owners]]
        first = (np.diff(owners, prepend=-1) != 0) | (np.diff(found, prepend=-1) != 0)
        counts = np.bincount(found[first], repeats[owners[first]]).astype(np.int64)
        return np.flatnonzero(counts), counts[counts > 0]

    def _gathered(self, relation: int, places: Numbers) -> Facts:
        spans = [self._spans[place] for place in places.tolist()]
        ends = np.repeat(self._rows[places, ::2], [len(some) for some in spans], axis=0)
        numbers = np.fromiter(chain.from_iterable(chain.from_iterable(spans)), np.float64)
        return Facts(relation, ends, numbers.reshape(-1, 4))

    def _dates(self, relation: int) -> Facts:
        """Read a relation such as `date of birth`, whose tails are dates."""
        graph, ids = self.graph, self.graph.entity_ids
        ends = graph.facts_of(relation)[:, ::2].astype(np.int64)
        if not any(literals.date(ids[tail]) for tail in ends[:: len(ends) // 5 + 1, 1].tolist()):
            ends = ends[:0]
        days = [literals.date(ids[tail]) for tail in ends[:, 1].tolist()]
        spans = np.array([Span.parse(day, day) if day else ALWAYS for day in days]).reshape(-1, 4)
        known = np.isfinite(spans[:, 0])
        return Facts(relation, ends[known], spans[known], literal=True)


def years(spans: Floats) -> Floats:
    """Return (n, 2) years of start and end; NaN where a date is unknown, or vaguer than a year."""
    first, last = np.floor(spans[:, [0, 3]]), np.floor(spans[:, [2, 1]])
    return np.where((first == last) & np.isfinite(first), first, np.nan)
