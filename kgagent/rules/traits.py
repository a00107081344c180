"""Rules with constants and typed rules: one trait of an entity predicts another.

A trait is a label with one value, a label with any value, or a type. There are far too many such rules
to list, so none is stored. A table counts how often the common traits occur together, and a rare trait's
few holders are read from the graph when it is needed. So every rule is there, even those that fail.
An entity is always judged by counts over the other entities.
"""

from typing import NamedTuple

import numpy as np

from kgagent.compiled import compiled
from kgagent.graph.index import Edges, Ids
from kgagent.rules.paths import DOUBT, set_fact
from kgagent.rules.walks import Floats, Longs, bisect, holds, span

ANY = -1
TYPE = -1  # The label of a trait that is a type.
SAMPLE = 64  # The most holders read of a trait outside the table.
MOST = 96  # The most traits of one entity that speak on a claim.

FEATURES = (
    "base rate",
    "holders",
    "traits",
    "best",
    "second",
    "third",
    "mean",
    "noisy-or",
    "best standard",
    "mean standard",
    "highest lift",
    "lowest lift",
    "mean lift",
    "total lift",
    "share failing",
    "most missed",
    "same relation best",
    "same relation lift",
    "typed best",
    "typed lift",
)


class Traits(NamedTuple):
    """The k common traits, and how many entities have each two: `together[i * k + j]`.

    Attributes:
        labels: (k,) sorted, types first.
        values: (k,) sorted within a label, `ANY` first. A type's value is its place in the table.
        types: (entities, n) each entity's types, plus 1; 0 pads.
        muted: (m, 4) the disabled rules: the head's label and value, then the body's.
    """

    labels: Ids
    values: Ids
    together: Ids
    types: Ids
    muted: Ids


@compiled
def is_muted(muted: Ids, label: int, constant: int, kind: int, value: int) -> bool:
    found = False
    for row in range(len(muted)):
        found |= (muted[row, 0], muted[row, 1], muted[row, 2], muted[row, 3]) == (
            label,
            constant,
            kind,
            value,
        )
    return found


@compiled
def find(values: Ids, low: int, high: int, value: int) -> int:
    place = bisect(values, low, high, value)
    return place if place < high and values[place] == value else -1


@compiled
def run_of(labels: Ids, label: int) -> tuple[int, int]:
    low = bisect(labels, np.int64(0), len(labels), label)
    return low, bisect(labels, low, len(labels), label + 1)


@compiled
def traits_of(
    edges: Edges, table: Traits, entity: int, hidden: tuple[int, int], few: int, into: Longs
) -> int:
    """List an entity's traits as (label, value, place in the table or -1, a value), and return how many.

    The `hidden` edge (label, neighbour) is left out. A label with many values gives `few`, evenly spread.
    """
    offsets, labels, neighbours = edges
    kinds, values, _, types, _ = table
    size = 0
    if entity < len(types):
        for column in range(types.shape[1]):
            if types[entity, column]:
                into[size, 0], into[size, 1] = TYPE, types[entity, column] - 1
                into[size, 2] = into[size, 1]
                size += 1
    low, end = offsets[entity], offsets[entity + 1]
    while low < end:
        label = np.int64(labels[low])
        high = bisect(labels, low, end, label + 1)
        first, last = run_of(kinds, label)
        own = label >> 1 == hidden[0] >> 1
        if not own and first < last and size < len(into):
            into[size, 0], into[size, 1], into[size, 2], into[size, 3] = label, ANY, first, neighbours[low]
            size += 1
        gap = high
        if own and (label == hidden[0] or entity == hidden[1]) and holds(neighbours, low, high, hidden[1]):
            gap = bisect(neighbours, low, high, hidden[1])
        total = high - low - (gap < high)
        taken = min(total if total <= 4 * few else few, len(into) - size)
        for step in range(taken):
            edge = low + (step if taken == total else step * total // taken)
            value = np.int64(neighbours[edge + (edge >= gap)])
            into[size, 0], into[size, 1], into[size, 3] = label, value, value
            into[size, 2] = find(values, first, last, value)
            size += 1
        low = high
    return size


def room_for(degrees: Longs) -> Longs:
    """Return room for every trait of entities with these numbers of edges."""
    return np.empty((2 * degrees.max(initial=0) + MOST, 4), np.int64)


def common_of(edges: Edges, table: Traits, entity: int, room: Longs) -> set[int]:
    """Return the places of all an entity's traits that are in the table."""
    if entity >= len(edges.offsets) - 1:
        return set()
    places = room[: traits_of(edges, table, entity, (-2, -2), len(room), room), 2]
    return set(places[places >= 0].tolist())


@compiled
def tally(edges: Edges, table: Traits, room: Longs) -> None:
    """Count, into an empty table, how often its traits occur together."""
    width = len(table.labels)
    for entity in range(len(edges.offsets) - 1):
        size = 0
        for place in range(traits_of(edges, table, entity, (-2, -2), len(room), room)):
            if room[place, 2] >= 0:
                room[size, 2] = room[place, 2]
                size += 1
        for one in range(size):
            for other in range(size):
                table.together[room[one, 2] * width + room[other, 2]] += 1


@compiled
def apply(
    edges: Edges, table: Traits, claims: Ids, features: Floats, rules: Ids, counts: Ids, facts: Ids
) -> None:
    """Fill in `features` (n, 2, k) for head and tail, and slots 1 (for) and 3 (against) of the rest."""
    offsets, labels, neighbours = edges
    kinds, values, together, types, muted = table
    width = len(kinds)
    room = np.empty((MOST, 4), np.int64)
    sums = np.zeros(features.shape[2])
    for claim in range(len(claims)):
        if min(claims[claim, 0], claims[claim, 1], claims[claim, 2]) < 0:
            continue
        best, worst = 0.0, 4.0
        for side in range(2):
            entity, constant = np.int64(claims[claim, 2 * side]), np.int64(claims[claim, 2 - 2 * side])
            label = 2 * claims[claim, 1] + side
            anything, last = run_of(kinds, label)
            if anything == last:
                continue
            target = find(values, anything, last, constant)
            begin, end = span(offsets, labels, constant, label ^ 1)
            stored = holds(neighbours, begin, end, entity)
            low, high = span(offsets, labels, entity, label)
            has = high > low
            holders = end - begin - stored
            base = holders / max(together[anything * width + anything] - has, 1)
            features[claim, side, 0], features[claim, side, 1] = base, holders
            if not holders:
                continue
            for column in range(len(sums)):
                sums[column] = 0
            same = typed = 0
            for trait in range(traits_of(edges, table, entity, (label, constant), np.int64(4), room)):
                kind, value, place = room[trait, 0], room[trait, 1], room[trait, 2]
                low = high = support = known = cases = 0
                if kind != TYPE and value != ANY and (place < 0 or target < 0):
                    low, high = span(offsets, labels, value, kind ^ 1)
                if place < 0:
                    for edge in range(low, high, 1 + (high - low - 1) // SAMPLE):
                        other = neighbours[edge]
                        if other != entity:
                            start, stop = span(offsets, labels, other, label)
                            cases += 1
                            known += stop > start
                            support += holds(neighbours, start, stop, constant)
                else:
                    cases = together[place * width + place] - 1
                    known = together[anything * width + place] - has
                    if target >= 0:
                        support = together[target * width + place] - stored
                    elif known:
                        stride = 1 + (end - begin - 1) // SAMPLE
                        for edge in range(begin, end, stride):
                            other = neighbours[edge]
                            if other == entity:
                                continue
                            if kind == TYPE:
                                for column in range(types.shape[1] if other < len(types) else 0):
                                    support += types[other, column] == value + 1
                            elif value == ANY:
                                start, stop = span(offsets, labels, other, kind)
                                support += stop > start
                            else:
                                support += holds(neighbours, low, high, other)
                        support = min(support * stride, known)
                if not known or (len(muted) and is_muted(muted, label, constant, kind, value)):
                    continue

                expected = known * base
                confidence, standard = support / (known + DOUBT), support / (cases + DOUBT)
                lift = np.log((support + 0.5) / (expected + 0.5))
                sums[2] += 1
                sums[5] = max(sums[5], min(sums[4], confidence))
                sums[4] = max(sums[4], min(sums[3], confidence))
                sums[3] = max(sums[3], confidence)
                sums[6] += confidence
                sums[7] += (1 - sums[7]) * confidence
                sums[8] = max(sums[8], standard)
                sums[9] += standard
                sums[10] = max(sums[10], lift) if sums[2] > 1 else lift
                sums[11] = min(sums[11], lift) if sums[2] > 1 else lift
                sums[13] += lift
                if not support:
                    sums[14] += 1
                    sums[15] = max(sums[15], expected)
                if kind == label:
                    same += 1
                    sums[16] = max(sums[16], confidence)
                    sums[17] += lift
                elif kind == TYPE:
                    typed += 1
                    sums[18] = max(sums[18], confidence)
                    sums[19] += lift

                # A rule that does no better than the base rate explains nothing.
                if support >= 2 and support > 1.2 * expected and standard > best:
                    slot, best = 1, standard
                elif support < 0.02 * known and (expected + 1) / (support + 0.5) > 2 * worst:
                    slot, worst = 3, (expected + 1) / (support + 0.5) / 2
                    support, cases = known - support, known
                else:
                    continue
                counts[claim, slot, 0], counts[claim, slot, 1] = support, cases
                rules[claim, slot, 0], rules[claim, slot, 1], rules[claim, slot, 4] = label, kind, constant
                rules[claim, slot, 5], rules[claim, slot, 6] = (-1, value) if kind == TYPE else (value, -1)
                facts[claim, slot, 0, 0] = facts[claim, slot, 0, 1] = facts[claim, slot, 0, 2] = -1
                if kind != TYPE:
                    set_fact(facts[claim, slot, 0], entity, kind, room[trait, 3])

            features[claim, side, 2] = sums[2]
            if sums[2]:
                sums[12] = sums[13]
                for column in (6, 9, 12, 14):
                    sums[column] /= sums[2]
                for column in range(3, 16):
                    features[claim, side, column] = sums[column]
                if same:
                    features[claim, side, 16], features[claim, side, 17] = sums[16], sums[17] / same
                if typed:
                    features[claim, side, 18], features[claim, side, 19] = sums[18], sums[19] / typed
