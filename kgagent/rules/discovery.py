"""Finding the bodies worth counting: the paths that connect a relation's facts, as in AnyBURL."""

import numpy as np

from kgagent.compiled import compiled
from kgagent.graph.index import Edges, Ids
from kgagent.graph.search import Longs, bisect, span, wide
from kgagent.rules.walks import Floats

SLOTS = 1 << 15  # The memory cap: bodies met after three quarters are taken are dropped.
FANOUT = 6, 24  # Edges followed for each label at the first hop and at the second.
WORK = 20_000  # Edges followed for one pair; fewer in a small graph, which would be walked over and over.


@compiled
def _note(found: Longs, mass: Floats, pair: int, body: tuple[int, int, int], chance: float) -> None:
    slot = ((body[0] * 40503 + body[1]) * 40503 + body[2]) * 2654435761 >> 12 & SLOTS - 1
    while found[slot, 3] and (found[slot, 0], found[slot, 1], found[slot, 2]) != body:
        slot = slot + 1 & SLOTS - 1
    if not found[slot, 3]:
        if found[SLOTS, 0] > SLOTS * (0.75 if body[2] < 0 else 0.6):
            return
        found[SLOTS, 0] += 1
        found[slot, 0], found[slot, 1], found[slot, 2] = body
    found[slot, 3] += found[slot, 4] != pair + 1
    found[slot, 4] = pair + 1
    mass[slot] += chance


@compiled
def _connect(edges: Edges, pairs: Ids, longest: int, found: Longs, mass: Floats) -> None:
    offsets, labels, neighbours = edges
    widest, budget = 0, min(WORK, len(labels) // 3)
    for pair in range(len(pairs)):
        widest = max(widest, offsets[pairs[pair, 1] + 1] - offsets[pairs[pair, 1]])
    # For each neighbour of the tail, a chain of the tail's edges to it, counted from 1.
    latest, earlier = np.zeros(len(offsets), np.int32), np.zeros(widest + 1, np.int32)
    for pair in range(len(pairs)):
        head, tail = pairs[pair, 0], pairs[pair, 1]
        base = offsets[tail] - 1
        for link in range(1, offsets[tail + 1] - base):
            earlier[link], latest[neighbours[base + link]] = latest[neighbours[base + link]], link
        link = latest[head]
        while link:
            first = labels[base + link] ^ 1
            low, high = span(offsets, labels, head, first)
            _note(found, mass, pair, (first, -1, -1), 1 / (high - low))
            link = earlier[link]
        low, work = offsets[head], 0
        while low < offsets[head + 1]:
            first = wide(labels[low])
            high = bisect(labels, low, offsets[head + 1], first + 1)
            stride = 1 + (high - low - 1) // FANOUT[0]
            for edge in range(low + pair % stride, high, 1 + (high - low - 1) // (64 * FANOUT[0])):
                one = neighbours[edge]
                link = latest[one] if one != head and one != tail else 0
                while link:
                    second = labels[base + link] ^ 1
                    start, stop = span(offsets, labels, one, second)
                    _note(found, mass, pair, (first, second, -1), 1 / ((high - low) * (stop - start)))
                    link = earlier[link]
            for edge in range(low + pair % stride, high if longest == 3 else 0, stride):
                one = neighbours[edge]
                near = offsets[one]
                while near < offsets[one + 1] and one != head and one != tail and work < budget:
                    second = wide(labels[near])
                    far = bisect(labels, near, offsets[one + 1], second + 1)
                    step = 1 + (far - near - 1) // FANOUT[1]
                    chance = stride * step / ((high - low) * (far - near))
                    for onward in range(near + pair % step, far, step):
                        other = neighbours[onward]
                        link = latest[other] if other != head and other != tail and other != one else 0
                        work += 1
                        while link:
                            third = labels[base + link] ^ 1
                            start, stop = span(offsets, labels, other, third)
                            _note(found, mass, pair, (first, second, third), chance / (stop - start))
                            link = earlier[link]
                            work += 4
                    near = far
            low = high
        for edge in range(offsets[tail], offsets[tail + 1]):
            latest[neighbours[edge]] = 0


def bodies_between(edges: Edges, pairs: Ids, longest: int = 3) -> tuple[Ids, Longs, Floats]:
    """Sample the paths from the first entity of each (n, 2) pair to the second.

    Returns:
        The bodies (m, 3), how many pairs each connects, and the summed chance that a random walk along it
        arrives: a cheap stand-in for support times confidence.
    """
    found, mass = np.zeros((SLOTS + 1, 5), np.int64), np.zeros(SLOTS, np.float32)
    _connect(edges, np.ascontiguousarray(pairs[pairs[:, 0] != pairs[:, 1]]), longest, found, mass)
    used = np.flatnonzero(found[:SLOTS, 3])
    return found[used, :3].astype(np.int32), found[used, 3], mass[used]
