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
from kgagent.graph.search import Longs, bisect, holds, span, wide
from kgagent.rules.paths import DOUBT, set_fact
from kgagent.rules.walks import Floats

ANY = -1
TYPE = -1  # The label of a trait that is a type.
SAMPLE = 64  # The most holders read of a trait outside the table.
MOST = 96  # The most traits of one entity that speak on a claim.
CLEAR = 8.0  # How many times rarer than chance a head must be for a negative rule to be shown.

Edge = tuple[int, int, int]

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
    "role highest lift",
    "role lowest lift",
    "role mean lift",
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
    low = bisect(labels, wide(0), len(labels), label)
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
        label = wide(labels[low])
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
            value = wide(neighbours[edge + (edge >= gap)])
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
def _count(edges: Edges, table: Traits, claim: Edge, anything: int, room: Longs) -> tuple[int, int]:
    """Put support, known and cases, over the other entities, in the last columns of each trait's row.

    Returns:
        How many other entities have the claim's label with its constant, and with any value.
    """
    offsets, labels, neighbours = edges
    kinds, values, together, types, _ = table
    entity, label, constant = claim
    width, target, begin, end = len(kinds), -1, 0, 0
    if constant >= 0:
        target = find(values, anything, run_of(kinds, label)[1], constant)
        begin, end = span(offsets, labels, constant, label ^ 1)
    stored = holds(neighbours, begin, end, entity)
    low, high = span(offsets, labels, entity, label)
    has = high > low
    for trait in range(len(room)):
        kind, value, place = room[trait, 0], room[trait, 1], room[trait, 2]
        low = high = support = known = cases = 0
        if kind != TYPE and value != ANY and (place < 0 or target < 0):
            low, high = span(offsets, labels, value, kind ^ 1)
        if kind != TYPE and value == entity:
            pass  # The claim's other end may hold this trait by the claim's own edge.
        elif place < 0:
            for edge in range(low, high, 1 + (high - low - 1) // SAMPLE):
                if neighbours[edge] != entity:
                    start, stop = span(offsets, labels, neighbours[edge], label)
                    cases += 1
                    known += stop > start
                    support += holds(neighbours, start, stop, constant)
        else:
            cases = together[place * width + place] - 1
            known = together[anything * width + place] - has
            if target >= 0:
                support = together[target * width + place] - stored
            elif known and end > begin:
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
        room[trait, 4], room[trait, 5], room[trait, 6] = support, known, cases
    return end - begin - stored, together[anything * width + anything] - has


@compiled
def _summarise(room: Longs, label: int, base: float, features: Floats) -> None:
    """Fill in the features from `traits` to `typed lift`."""
    best = second = third = total = noisy = best_standard = standards = lifts = missed = 0.0
    best_same = same_lifts = best_typed = typed_lifts = 0.0
    highest, lowest = -np.inf, np.inf
    size = failing = same = typed = 0
    for trait in range(len(room)):
        support, known, cases = room[trait, 4], room[trait, 5], room[trait, 6]
        if not known:
            continue
        confidence, standard = support / (known + DOUBT), support / (cases + DOUBT)
        lift = np.log((support + 0.5) / (known * base + 0.5))
        size, total, standards, lifts = size + 1, total + confidence, standards + standard, lifts + lift
        third, second = max(third, min(second, confidence)), max(second, min(best, confidence))
        best, best_standard = max(best, confidence), max(best_standard, standard)
        noisy += (1 - noisy) * confidence
        highest, lowest = max(highest, lift), min(lowest, lift)
        if not support:
            failing, missed = failing + 1, max(missed, known * base)
        if room[trait, 0] == label:
            same, best_same, same_lifts = same + 1, max(best_same, confidence), same_lifts + lift
        elif room[trait, 0] == TYPE:
            typed, best_typed, typed_lifts = typed + 1, max(best_typed, confidence), typed_lifts + lift
    features[2] = size
    if size:
        confidences = best, second, third, total / size, noisy, best_standard, standards / size
        for column, value in enumerate(
            (*confidences, highest, lowest, lifts / size, lifts, failing / size, missed)
        ):
            features[3 + column] = value
    if same:
        features[16], features[17] = best_same, same_lifts / same
    if typed:
        features[18], features[19] = best_typed, typed_lifts / typed


@compiled
def _fit_role(room: Longs, label: int, share: float, features: Floats) -> None:
    """Fill in the last three features: how far the entity's other traits go with having the label at all."""
    highest, lowest, total, size = -np.inf, np.inf, 0.0, 0
    for trait in range(len(room)):
        if room[trait, 0] != label and room[trait, 6]:
            lift = np.log((room[trait, 5] + 0.5) / (room[trait, 6] * share + 0.5))
            highest, lowest, total, size = max(highest, lift), min(lowest, lift), total + lift, size + 1
    if size:
        features[-3], features[-2], features[-1] = highest, lowest, total / size


@compiled
def apply(
    edges: Edges, table: Traits, claims: Ids, features: Floats, rules: Ids, counts: Ids, facts: Ids
) -> None:
    """Fill in `features` (n, 2, k) for head and tail, and slots 1 (for) and 3 (against) of the rest."""
    space, muted = np.empty((MOST, 7), np.int64), table.muted
    for claim in range(len(claims)):
        best, worst = 0.0, CLEAR
        for side in range(2):
            entity, constant = wide(claims[claim, 2 * side]), wide(claims[claim, 2 - 2 * side])
            label = 2 * claims[claim, 1] + side
            anything, last = run_of(table.labels, label)
            if entity < 0 or label < 0 or anything == last:
                continue
            room = space[: traits_of(edges, table, entity, (label, constant), wide(4), space)]
            holders, everyone = _count(edges, table, (entity, label, constant), anything, room)
            for trait in range(len(room) if len(muted) else 0):
                if is_muted(muted, label, constant, room[trait, 0], room[trait, 1]):
                    room[trait, 5] = room[trait, 6] = 0
            base = holders / max(everyone, 1)
            features[claim, side, 0], features[claim, side, 1] = base, holders
            _fit_role(room, label, everyone / (len(edges.offsets) - 1), features[claim, side])
            if not holders:
                continue
            _summarise(room, label, base, features[claim, side])
            for trait in range(len(room)):
                support, known, cases = room[trait, 4], room[trait, 5], room[trait, 6]
                confidence, shortfall = support / (cases + DOUBT), (known * base + 1) / (support + 0.5)
                if room[trait, 1] == ANY:
                    confidence *= 0.8  # A named value explains better than "has some value".
                # A rule that does no better than the base rate explains nothing.
                if known and support >= 2 and support > 1.2 * known * base and confidence > best:
                    slot, best = 1, confidence
                elif support < 0.02 * known and shortfall > worst:
                    slot, worst = 3, shortfall
                    support, cases = known - support, known
                else:
                    continue
                kind, value = room[trait, 0], room[trait, 1]
                counts[claim, slot, 0], counts[claim, slot, 1] = support, cases
                rules[claim, slot, 0], rules[claim, slot, 1], rules[claim, slot, 4] = label, kind, constant
                rules[claim, slot, 5], rules[claim, slot, 6] = (-1, value) if kind == TYPE else (value, -1)
                facts[claim, slot, 0, 0] = facts[claim, slot, 0, 1] = facts[claim, slot, 0, 2] = -1
                if kind != TYPE:
                    set_fact(facts[claim, slot, 0], entity, kind, room[trait, 3])
