"""Counting path rules, keeping the counts current, and finding the facts that make one apply.

A path is a row (head, first, second, third) of labels, padded with -1. Rows 2i and 2i + 1 of a table
are one rule, read from each end. Its counts (support, cases, known) are exact over a sample of start
entities: those whose `lot` is below the row's cut. A fixed sample is what lets a change be counted
by revisiting only the starts that it touches.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from kgagent.compiled import compiled
from kgagent.graph.arrays import Arrays
from kgagent.graph.index import Edges, Ids
from kgagent.graph.search import Longs, bisect, holds, span, wide
from kgagent.rules.walks import LOOKUP, Floats, Trail, reach

EVERYONE = 1 << 32
DOUBT = 5  # Unseen counter-examples, so that 2 of 2 ranks below 90 of 100.
PROBES = 200  # The most look-ups spent on one rule for one claim.

FEATURES = (
    "path best",
    "path second",
    "path noisy-or",
    "path count",
    "path best from head",
    "path best from tail",
    "path sum from head",
    "path sum from tail",
    "path best of length 1",
    "path best of length 2",
    "path best of length 3",
    "path best failing",
    "path negative",
)
BEST, SECOND, NOISY_OR, COUNT, BEST_FROM, _, SUM_FROM, _, BY_LENGTH, _, _, FAILING, AGAINST = range(
    len(FEATURES)
)


class Paths(NamedTuple):
    """A table of path rules, sorted by relation. The last three fields have one entry for each pair of rows.

    Attributes:
        word: What people said of the rule, as extra support and extra cases.
    """

    rows: Ids
    counts: Longs
    cuts: Longs
    negative: NDArray[np.bool_]
    enabled: NDArray[np.bool_]
    word: Floats

    def pick(self, rules: Longs) -> "Paths":
        both = (2 * rules[:, None] + (0, 1)).ravel()
        directed = self.rows[both], self.counts[both], self.cuts[both]
        return Paths(*directed, self.negative[rules], self.enabled[rules], self.word[rules])

    def joined(self, other: "Paths") -> "Paths":
        return Paths._make(
            np.concatenate([getattr(self, name), getattr(other, name)]) for name in self._fields
        )

    def arrays(self) -> Arrays:
        return {f"paths.{name}": array for name, array in self._asdict().items()}


def by_body(rows: Ids) -> Longs:
    """Return the order that puts rules with one body together, so that it is walked once for all."""
    return np.lexsort(rows.T[[0, 3, 2, 1]])


@compiled
def lot(entity: int) -> int:
    """Spread entities evenly below `EVERYONE`, no two alike."""
    return ((entity + 1) * 2654435761) & (EVERYONE - 1)


@compiled
def _tally(edges: Edges, start: int, rows: Ids, counts: Longs, sign: int, trail: Trail) -> int:
    """Add one start's cases to the counts of rules that share a body, and return the work done."""
    offsets, labels, neighbours = edges
    if start >= len(offsets) - 1:
        return 0
    size, work = reach(edges, start, rows[0], trail)
    if size:
        nodes, mass, _ = trail
        for rule in range(len(rows)):
            low, high = span(offsets, labels, start, rows[rule, 0])
            hits = 0
            for edge in range(low, high):
                hits += mass[3, np.uint32(neighbours[edge])] > 0
            counts[rule, 0] += sign * hits
            counts[rule, 1] += sign * size
            counts[rule, 2] += sign * size * (high > low)
        for place in range(size):
            mass[3, np.uint32(nodes[3, place])] = 0
    return work + LOOKUP


@compiled
def _body_end(rows: Ids, first: int) -> int:
    last = first + 1
    while last < len(rows) and (
        (rows[last, 1], rows[last, 2], rows[last, 3]) == (rows[first, 1], rows[first, 2], rows[first, 3])
    ):
        last += 1
    return last


@compiled
def count(
    edges: Edges, rows: Ids, starts: Ids, bounds: Longs, budget: int, trail: Trail, counts: Longs, cuts: Longs
) -> None:
    """Fill in the counts and cuts of rows sorted by body, spending about `budget` work on each body.

    `starts[bounds[label]:bounds[label + 1]]` are the entities that have a label, sorted by lot.
    """
    first = 0
    while first < len(rows):
        last = _body_end(rows, first)
        label, work, cut = rows[first, 1], 0, EVERYONE
        for place in range(bounds[label], bounds[label + 1]):
            start = wide(starts[place])
            # A few starts are too few to judge by, so they may overspend.
            if work > budget * (1 if place - bounds[label] >= 24 else 4):
                cut = lot(start)
                break
            work += _tally(edges, start, rows[first:last], counts[first:last], wide(1), trail)
        for rule in range(first, last):
            cuts[rule] = cut
        first = last


@compiled
def _step_back(edges: Edges, nodes: Ids, size: int, label: int, into: Ids, seen: Longs, stamp: int) -> int:
    offsets, labels, neighbours = edges
    found = 0
    for place in range(size):
        if nodes[place] < len(offsets) - 1:
            low, high = span(offsets, labels, nodes[place], label ^ 1)
            for edge in range(low, high):
                behind = np.uint32(neighbours[np.uint64(edge)])
                into[np.uint64(found)] = behind
                found += seen[behind] != stamp
                seen[behind] = stamp
    return found


@compiled
def recount(
    before: Edges,
    after: Edges,
    rows: Ids,
    cuts: Longs,
    sources: Ids,
    bounds: Longs,
    trail: Trail,
    change: Longs,
) -> None:
    """Fill in how the counts of rows sorted by body differ between two graphs.

    `sources[bounds[label]:bounds[label + 1]]` are the entities that gained or lost an edge with a label.
    A way that meets a changed edge runs over unchanged ones up to the first, so one graph finds its start.
    """
    size = len(after.offsets)
    seen, done = np.zeros(size, np.int64), np.zeros(size, np.int64)
    near, far = np.empty(size, np.int32), np.empty(size, np.int32)
    first = stamp = 0
    while first < len(rows):
        last = _body_end(rows, first)
        for place in range(3 + last - first):
            label = rows[first, place + 1] if place < 3 else rows[first + place - 3, 0]
            if label < 0 or bounds[label] == bounds[label + 1]:
                continue
            found = bounds[label + 1] - bounds[label]
            for index in range(found):
                near[index] = sources[bounds[label] + index]
            for hop in range(place if place < 3 else 0, 0, -1):
                stamp += 1
                found = _step_back(after, near, found, rows[first, hop], far, seen, stamp)
                near, far = far, near
            for index in range(found):
                start = wide(near[index])
                if lot(start) < cuts[first] and done[start] != last:
                    done[start] = last
                    _tally(before, start, rows[first:last], change[first:last], wide(-1), trail)
                    _tally(after, start, rows[first:last], change[first:last], wide(1), trail)
        first = last


@compiled
def _common(
    values: Ids, low: int, high: int, other: int, end: int, x: int, y: int, z: int
) -> tuple[int, int]:
    """Return a value of two sorted runs that is not x, y or z (else -1), and the look-ups made."""
    if high - low > end - other:
        low, high, other, end = other, end, low, high
    for place in range(low, min(high, low + PROBES)):
        value = values[place]
        other = bisect(values, other, end, value)
        if other == end:
            return -1, place - low + 1
        if values[other] == value and value != x and value != y and value != z:
            return wide(value), place - low + 1
    return -1, high - low


@compiled
def _bridge(
    edges: Edges, head: int, tail: int, near: tuple[int, int], label: int, far: tuple[int, int]
) -> tuple[int, int]:
    """Return two entities from two runs of neighbours that `label` links, or -1 twice."""
    offsets, labels, neighbours = edges
    work = 0
    for edge in range(near[0], near[1]):
        one = wide(neighbours[edge])
        if one != head and one != tail:
            low, high = span(offsets, labels, one, label)
            other, probes = _common(neighbours, low, high, far[0], far[1], head, tail, one)
            if other >= 0:
                return one, other
            work += 1 + probes
            if work > PROBES:
                break
    return -1, -1


@compiled
def set_fact(fact: Ids, entity: int, label: int, neighbour: int) -> None:
    """Write an edge as the stored row that it stands for."""
    fact[0], fact[2] = (neighbour, entity) if label & 1 else (entity, neighbour)
    fact[1] = label >> 1


@compiled
def apply(
    edges: Edges,
    table: Paths,
    bounds: Longs,
    claims: Ids,
    features: Floats,
    chosen: Longs,
    counts: Ids,
    facts: Ids,
) -> None:
    """Try each claim's rules, which are the pairs of rows `bounds[relation]:bounds[relation + 1]`.

    Fills in `features`, and for slots 0 (for) and 2 (against) the `chosen` pair, its counts and its facts.
    """
    offsets, labels, neighbours = edges
    rows, totals, cuts, negative, enabled, word = table
    runs = np.full((2, 2 * len(bounds), 3), -1)  # Each end's edges by label, and the claim they are for.
    shown = np.zeros(3)
    for claim in range(len(claims)):
        shown[0] = shown[2] = 0
        head, relation, tail = wide(claims[claim, 0]), claims[claim, 1], wide(claims[claim, 2])
        if min(head, relation, tail) < 0 or relation >= len(bounds) - 1:
            continue
        for column in range(features.shape[1]):
            features[claim, column] = 0
        if head == tail:
            continue
        low, high = span(offsets, labels, head, 2 * relation)
        stored = holds(neighbours, low, high, tail)
        for rule in range(bounds[relation], bounds[relation + 1]):
            for side in range(2):
                label = rows[2 * rule + side, 1]
                if runs[side, label, 2] != claim:
                    runs[side, label, 0], runs[side, label, 1] = span(
                        offsets, labels, tail if side else head, label
                    )
                    runs[side, label, 2] = claim
            first, second, last = rows[2 * rule, 1], rows[2 * rule, 2], rows[2 * rule + 1, 1]
            near, far = (runs[0, first, 0], runs[0, first, 1]), (runs[1, last, 0], runs[1, last, 1])
            if near[0] == near[1] or far[0] == far[1] or not enabled[rule]:
                continue
            # Only a body of one atom can use the claim's own edge, and no rule has its head as its body.
            length = 1 + (second >= 0) + (rows[2 * rule, 3] >= 0)
            if length == 1:
                one = other = tail if holds(neighbours, near[0], near[1], tail) else -1
            elif length == 2:
                one, other = _common(neighbours, near[0], near[1], far[0], far[1], head, tail, tail)[0], tail
            elif near[1] - near[0] <= far[1] - far[0]:
                one, other = _bridge(edges, head, tail, near, wide(second), far)
            else:
                other, one = _bridge(edges, head, tail, far, wide(second ^ 1), near)

            own = stored and one >= 0
            ahead = totals[2 * rule, 0] - (own and lot(head) < cuts[2 * rule])
            back = totals[2 * rule + 1, 0] - (own and lot(tail) < cuts[2 * rule + 1])
            surer = 2 * rule + (cuts[2 * rule + 1] > cuts[2 * rule])
            support = back if surer & 1 else ahead
            # What the graph merely lacks does not count against a person's word.
            extra, weight = word[rule, 0], word[rule, 1]
            cases = totals[surer, 2 if negative[rule] or weight else 1]
            support = cases - support if negative[rule] else support
            doubt = weight if weight else 10 * DOUBT if negative[rule] else DOUBT
            confidence = (support + extra) / (cases + doubt)
            if one < 0:
                features[claim, FAILING] = max(features[claim, FAILING], 0 if negative[rule] else confidence)
                continue
            if negative[rule]:
                features[claim, AGAINST] = max(features[claim, AGAINST], confidence)
            else:
                features[claim, SECOND] = max(features[claim, SECOND], min(features[claim, BEST], confidence))
                features[claim, BEST] = max(features[claim, BEST], confidence)
                features[claim, NOISY_OR] += (1 - features[claim, NOISY_OR]) * confidence
                features[claim, COUNT] += 1
                for side in range(2):
                    partial = ((back if side else ahead) + extra) / (totals[2 * rule + side, 2] + doubt)
                    features[claim, BEST_FROM + side] = max(features[claim, BEST_FROM + side], partial)
                    features[claim, SUM_FROM + side] += partial
                features[claim, BY_LENGTH + length - 1] = max(
                    features[claim, BY_LENGTH + length - 1], confidence
                )
            # Of two rules that are about as sure, the shorter explains better.
            slot, worth = 2 * wide(negative[rule]), confidence * (1 - 0.04 * length)
            if worth > shown[slot]:
                shown[slot] = worth
                chosen[claim, slot] = rule
                counts[claim, slot, 0], counts[claim, slot, 1] = support, cases
                way = head, one, other, tail
                for hop in range(3):
                    facts[claim, slot, hop, 0] = facts[claim, slot, hop, 1] = facts[claim, slot, hop, 2] = -1
                    if hop < length:
                        set_fact(facts[claim, slot, hop], way[hop], rows[2 * rule, hop + 1], way[hop + 1])
