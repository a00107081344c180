"""Orders in an entity's life that the graph's dates show, such as born before married."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from kgagent.graph.constraints import USUAL
from kgagent.graph.index import Row
from kgagent.memo import memo
from kgagent.verify.structure.checks import backed, odds
from kgagent.verify.timing.timeline import Floats, Numbers, Timeline

_FEW = 10  # Fewer cases than this show no order.

Bounds = tuple[float, float]
"""The first and last day on which something may have happened."""


class Moment(NamedTuple):
    """The start (`end` 0) or end (1) of an entity's facts with one edge label."""

    label: int
    end: int


class Breach(NamedTuple):
    """An order that a claim breaks: its own moment should come first if `ours_first`, else last.

    Attributes:
        place: Where the stored fact that it clashes with is among its relation's facts.
        cases: The other entities that have both moments; in `exceptions` of them the order fails.
    """

    ours: Moment
    theirs: Moment
    ours_first: bool
    place: int
    cases: int
    exceptions: int

    @property
    def firm(self) -> bool:
        return backed(self.exceptions, self.cases)

    @property
    def weight(self) -> float:
        return odds(self.exceptions, self.cases)


class _Date(NamedTuple):
    first: float
    last: float
    place: int


class _Extremes(NamedTuple):
    """For each entity that has a moment, the places among `dates` of its earliest and its latest."""

    entities: Numbers
    earliest: Numbers
    latest: Numbers
    dates: Floats

    def date(self, place: int) -> _Date:
        first, last = self.dates[place].tolist()
        return _Date(first, last, int(place))


class _Order(NamedTuple):
    """The entities that have two moments, those where they are the wrong way round, and how many are not."""

    cases: set[int]
    exceptions: set[int]
    strict: int


class Orders:
    """Counts each order over the whole graph, but only once a claim would break it."""

    def __init__(self, timeline: Timeline) -> None:
        self._timeline = timeline
        self._extremes = memo(self._find_extremes)
        self._order = memo(self._count)
        self._life = memo(self._find_life, 1 << 16)

    def breaches(self, row: Row, start: Bounds, end: Bounds) -> Iterator[Breach]:
        """Yield the orders that a claim breaks on any reading of the dates."""
        head, relation, tail = row
        if head == tail:
            return
        bounds = (start,) if self._timeline[relation].events else (start, end)
        for side, entity in enumerate((head, tail)):
            label = 2 * relation + side
            for theirs, earliest, latest in self._life(entity) if entity >= 0 else ():
                for which, (first, last) in enumerate(bounds) if theirs.label != label else ():
                    ours = Moment(label, which)
                    if first > earliest.last and (counts := self._backing(ours, theirs, entity, row)):
                        yield Breach(ours, theirs, True, earliest.place, *counts)
                    if last < latest.first and (counts := self._backing(theirs, ours, entity, row)):
                        yield Breach(ours, theirs, False, latest.place, *counts)

    def _backing(self, before: Moment, after: Moment, entity: int, row: Row) -> tuple[int, int] | None:
        """Return cases and exceptions, less those that the claim may be part of, if they show an order."""
        order = self._order(before, after)
        own = {row[0], row[2]} if before.label == after.label ^ 1 else {entity}
        cases, exceptions = len(order.cases) - len(order.cases & own), len(order.exceptions - own)
        shown = cases >= _FEW and exceptions <= (1 - USUAL) * cases and 2 * order.strict >= cases
        return (cases, exceptions) if shown else None

    def _count(self, before: Moment, after: Moment) -> _Order:
        early, late = self._extremes(before), self._extremes(after)
        cases, ours, theirs = np.intersect1d(early.entities, late.entities, True, return_indices=True)
        one, other = early.dates[early.latest[ours]], late.dates[late.earliest[theirs]]
        exceptions, strict = cases[one[:, 0] > other[:, 1]], int((one[:, 1] < other[:, 0]).sum())
        return _Order(set(cases.tolist()), set(exceptions.tolist()), strict)

    def _find_life(self, entity: int) -> list[tuple[Moment, _Date, _Date]]:
        """Return an entity's moments, each with its earliest and latest date."""
        life = []
        for label in self._timeline.graph.labels_of(entity):
            for end in range(2 - self._timeline[label >> 1].events):
                found = self._extremes(moment := Moment(label, end))
                at = found.entities.searchsorted(entity)
                if at < len(found.entities) and found.entities[at] == entity:
                    life.append((moment, found.date(found.earliest[at]), found.date(found.latest[at])))
        return life

    def _find_extremes(self, moment: Moment) -> _Extremes:
        facts = self._timeline[moment.label >> 1]
        dates, entities = facts.spans[:, (3, 1) if moment.end else (0, 2)], facts.ends[:, moment.label & 1]
        known = np.flatnonzero(np.isfinite(dates[:, 0]))

        def least(values: Floats) -> Numbers:
            places = known[np.lexsort((values[known], entities[known]))]
            return np.compress(np.diff(entities[places], prepend=-1) != 0, places)

        earliest = least(dates[:, 1])
        return _Extremes(entities[earliest], earliest, least(-dates[:, 0]), dates)
