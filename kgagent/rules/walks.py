"""Compiled walks over a graph's edges, which the rest of the miner is built from."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from kgagent.compiled import compiled
from kgagent.graph.index import Edges, Ids
from kgagent.graph.search import span

Floats = NDArray[np.float32]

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
