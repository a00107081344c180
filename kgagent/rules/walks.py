"""Compiled steps over a graph's edges, which the rest of the miner is built from."""

import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

from kgagent.compiled import compiled
from kgagent.graph.index import Edges, Ids

Floats = NDArray[np.float32]
Longs = NDArray[np.int64]
Job = TypeVar("Job")
Result = TypeVar("Result")

# numba compiles a function anew for each width of integer, and for each constant, that it is given.
wide = cast(Callable[[Any], int], np.int64)

LOOKUP = 12  # What finding an entity's edges costs, in edges followed.


class Trail(NamedTuple):
    """Room for `reach`, with a row for each of three hops. `mass` is zero between walks."""

    nodes: Ids
    mass: Floats
    via: Ids

    @classmethod
    def over(cls, edges: Edges) -> "Trail":
        shape = 4, len(edges.offsets)
        return cls(np.zeros(shape, np.int32), np.zeros(shape, np.float32), np.zeros(shape, np.int32))


def in_threads(work: Callable[[Job], Result], jobs: Iterable[Job]) -> Iterator[Result]:
    """Yield results in order. Few threads, since each holds arrays as long as the vocabulary."""
    with ThreadPoolExecutor(min(os.cpu_count() or 1, 8)) as pool:
        yield from pool.map(work, jobs)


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
def reach(edges: Edges, start: int, path: Ids, trail: Trail) -> tuple[int, int]:
    """Find the entities that the body of `path` (head, first, second, third) links `start` to.

    No entity occurs twice on one way. The ends are left in `trail.nodes[3]`, and a random walk's
    chance of reaching each in `trail.mass[3]`, which the caller must set back to zero.

    Returns:
        The number of ends, and the work done.
    """
    offsets, labels, neighbours = edges
    nodes, mass, via = trail
    skipped = int(path[2] < 0) + int(path[3] < 0)
    nodes[skipped, 0], mass[skipped, start], via[skipped, start] = start, 1, -1
    size, work = 1, 0
    for hop in range(skipped, 3):
        found = 0
        for place in range(size):
            node = nodes[hop, place]
            low, high = span(offsets, labels, node, path[hop - skipped + 1])
            share = mass[hop, node] / np.float32(max(high - low, 1))
            mass[hop, node] = 0
            work += LOOKUP + high - low
            # A node with two ways in has `via` -1: one of them avoids any given entity.
            behind = via[hop, node]
            for edge in range(low, high):
                ahead = neighbours[np.uint64(edge)]
                if (ahead != start) & (ahead != node) & (ahead != behind):
                    at = np.uint32(ahead)
                    new = mass[hop + 1, at] == 0
                    nodes[hop + 1, np.uint64(found)] = ahead
                    found += new
                    via[hop + 1, at] = node if new else -1
                    mass[hop + 1, at] += share
        size = found
    return size, work
