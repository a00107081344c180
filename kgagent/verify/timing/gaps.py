"""How far a span lies from the other dated facts of its entities, as binned measurements."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from kgagent.verify.timing.timeline import Facts, Floats, Numbers

HEAD, TAIL, PAIR = range(3)

_STEPS = np.array([1, 2, 3, 4, 6, 9, 13, 19, 27, 38, 54, 76, 110])
BINS = 2 * len(_STEPS) + 1
"""Every measurement is a bin below this. The middle one is a gap of no years."""

_FAR = 200
_BIN = np.arange(-_FAR, _FAR + 1)
_BIN = len(_STEPS) + np.sign(_BIN) * _STEPS.searchsorted(np.abs(_BIN), "right")
_WIDTH = 1 << 15  # More than twice any year that can be written.


class Circle(NamedTuple):
    """Facts that bear on a claim: those with one edge label on its head, on its tail, or between them."""

    around: int
    label: int

    def keys(self, ends: Numbers, *, stored: bool) -> Numbers:
        """Return a key for claims, or for the label's stored facts, that is equal where they meet."""
        near, far = ends.T[::-1] if (self.label & 1 if stored else self.around == TAIL) else ends.T
        keys = near << 24 | far if self.around == PAIR else near
        return np.asarray(keys)


class Queries(NamedTuple):
    """Claims of one relation, each at k times.

    Attributes:
        ends: (n, 2) heads and tails; -1 for a new entity.
        years: (k, n, 2) starts and ends; NaN where unknown, which is alike for all k.
        own: (n,) the claim's place among its relation's facts, which it must not see; else -1.
    """

    relation: int
    ends: Numbers
    years: Floats
    own: Numbers


class Measure(NamedTuple):
    """One measurement, for the m claims that have it.

    Attributes:
        claims: (m,) their places.
        bins: (k, m).
        anchors: (k, m) the place among the circle's facts of the one that it was taken from.
    """

    claims: Numbers
    bins: Numbers
    anchors: Numbers


class Dates:
    """The starts (`end` 0) or ends (1) of a circle's facts, sorted by key and year."""

    def __init__(self, facts: Facts, circle: Circle, end: int, hidden: NDArray[np.bool_] | None) -> None:
        known = ~np.isnan(facts.years[:, end])
        places = np.flatnonzero(known if hidden is None else known & ~hidden)
        values = circle.keys(facts.ends[places], stored=True) * _WIDTH + facts.years[places, end].astype(int)
        order = values.argsort(kind="stable")
        self._circle, self._end, self._relation = circle, end, facts.relation
        self._values, self._places = values[order], places[order]
        self._ranks = np.full(len(facts) + 1, len(values))
        self._ranks[self._places] = np.arange(len(values))

    def measures(self, queries: Queries, end: int) -> Iterator[Measure]:
        """Yield gaps from the claims' start or end: to the nearest of these dates, then, if they are
        starts or ends likewise, to the first, the median and the last.
        """
        values, years = self._values, queries.years[:, :, end]
        base = self._circle.keys(queries.ends, stored=False) * _WIDTH
        low, high = values.searchsorted(base - _WIDTH // 2), values.searchsorted(base + _WIDTH // 2)
        own = self._ranks[queries.own if queries.relation == self._relation else np.full(len(base), -1)]
        # From here on, places count as if the claim's own date were not among the values.
        low, high = low - (low > own), high - (high > own)
        claims = np.flatnonzero((high > low) & ~np.isnan(years[0]))
        low, high, own = low[claims], high[claims], own[claims]
        sought = base[claims] + years[:, claims].astype(int)

        def measure(places: Numbers) -> Measure:
            gaps = np.clip(sought - values[places], -_FAR, _FAR)
            return Measure(claims, _BIN[gaps + _FAR], self._places[places])

        after = values.searchsorted(sought)
        after -= after > own
        before, after = np.maximum(after - 1, low), np.minimum(after, high - 1)
        before, after = before + (before >= own), after + (after >= own)
        yield measure(np.where(sought - values[before] <= values[after] - sought, before, after))
        for place in (low, (low + high - 1) // 2, high - 1) if end == self._end else ():
            yield measure(np.broadcast_to(place + (place >= own), sought.shape))
