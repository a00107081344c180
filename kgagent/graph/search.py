"""Compiled searches in a graph's sorted edges, which other compiled loops are built from."""

from collections.abc import Callable
from typing import Any, NamedTuple, cast

import numpy as np
from numpy.typing import NDArray

from kgagent.compiled import compiled

Ids = NDArray[np.int32]
Longs = NDArray[np.int64]

# numba compiles a function anew for each width of integer, and for each constant, that it is given.
wide = cast(Callable[[Any], int], np.int64)


class Edges(NamedTuple):
    """Every fact twice: from its head with label `2 * relation`, from its tail with that plus 1.

    Entity e's edges are `offsets[e]:offsets[e + 1]`, sorted by label, then neighbour.
    """

    offsets: Longs
    labels: Ids
    neighbours: Ids


@compiled
def bisect(values: Ids, low: int, high: int, value: int) -> int:
    """Return the first place in sorted `values[low:high]` that is not below `value`."""
    size = high - low
    while size > 1:
        half = size >> 1
        low += half * (values[np.uint64(low + half - 1)] < value)  # No branch to mispredict.
        size -= half
    return low + (size == 1 and values[np.uint64(low)] < value)


@compiled
def holds(values: Ids, low: int, high: int, value: int) -> bool:
    place = bisect(values, low, high, value)
    return place < high and values[place] == value


@compiled
def span(offsets: Longs, labels: Ids, entity: int, label: int) -> tuple[int, int]:
    """Return where an entity's edges with one label start and end."""
    end = offsets[entity + 1]
    low = bisect(labels, offsets[entity], end, label)
    if low == end or labels[low] != label:
        return low, low
    return low, bisect(labels, low, end, label + 1)


@compiled
def locate(edges: Edges, wanted: Ids) -> Longs:
    """Return the place of each (entity, label, neighbour), or `~place` of where a missing one belongs."""
    offsets, labels, neighbours = edges
    places = np.empty(len(wanted), np.int64)
    for at in range(len(wanted)):
        entity, label, neighbour = wide(wanted[at, 0]), wide(wanted[at, 1]), wide(wanted[at, 2])
        low, high = span(offsets, labels, entity, label) if entity >= 0 else (0, 0)
        place = bisect(neighbours, low, high, neighbour)
        places[at] = place if place < high and neighbours[place] == neighbour else ~place
    return places
