"""The vote of an entity's peers: those that share the most facts, types and words with it.

A rule sees one trait at a time, while peers are alike in many at once. They are found in the graph
when asked for, so the vote is always current, and a stored fact is easily left out of it.
"""

import re
from collections import Counter
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from kgagent.compiled import compiled
from kgagent.graph.index import Arrays, Edges, Graph, Ids
from kgagent.rules.walks import Floats, Longs, bisect, holds, span

_VOTES = ("share", "best other", "rank", "open share", "having")
FEATURES = (*_VOTES, *(f"close {name}" for name in _VOTES), "voters", "likeness")
NAME_FEATURES = ("tail named by head", "head named by tail")

PEERS = 128
SHOWN = 20  # The nearest voters, whose plain count is what a sentence gives.
_COMMON = 500  # A trait with more holders says little about who is alike, and is slow to follow.
_TRAITS = 64
_WORD = re.compile(r"\b[^\W\d_]{2,}\b")
_STEM = 5


class Words(NamedTuple):
    """Types and word stems, as sparse rows.

    Row 2e has all of entity e's, and row 2e + 1 those of its name. `holders` has a row for each word.
    """

    offsets: Longs
    words: Ids
    holder_offsets: Longs
    holders: Ids


class Votes(NamedTuple):
    """What peers say of n claims.

    Attributes:
        features: (n, len(FEATURES)); NaN where no peer has a value.
        counts: (n, 3) the nearest voters, those with the claimed value, and those with the best other.
        entities: (n, 3) the best other value, a voter with the claimed value and one with that; or -1.
    """

    features: Floats
    counts: Ids
    entities: Ids


def index_words(graph: Graph) -> Arrays:
    rows: list[set[str]] = []
    for name in map(graph.name, graph.entity_ids):
        own = _stems(name.name)
        rows += own | _stems(name.description) | {f" {type}" for type in name.types}, own
    counts = Counter(word for row in rows[::2] for word in row)
    numbers = {
        word: number for number, word in enumerate(sorted(w for w, count in counts.items() if count > 1))
    }
    kept = [sorted(numbers[word] for word in row if word in numbers) for row in rows]
    lengths = np.array([len(row) for row in kept], np.int64)
    words = np.array([word for row in kept for word in row], np.int32)
    places = np.repeat(np.arange(len(kept), dtype=np.int32), lengths)
    whole = places % 2 == 0
    holder_offsets = np.append(0, np.bincount(words[whole], minlength=len(numbers)).cumsum())
    holders = places[whole][np.argsort(words[whole], kind="stable")] // 2
    return Words(np.append(0, lengths.cumsum()), words, holder_offsets, holders)._asdict()


def vote(graph: Graph, words: Words, rows: Ids, side: int, wanted: NDArray[np.bool_]) -> Votes:
    """Ask the peers of each wanted row's head (side 0) or tail (1) about its other end."""
    size = len(rows)
    votes = Votes(
        np.full((size, len(FEATURES)), np.nan, np.float32),
        np.zeros((size, 3), np.int32),
        np.full((size, 3), -1, np.int32),
    )
    queries = np.column_stack([rows[:, 2 * side], 2 * rows[:, 1] + side, rows[:, 2 - 2 * side]]).astype(
        np.int64
    )
    places = np.flatnonzero(wanted)
    _vote(graph.edges, words, queries, places[np.argsort(queries[places, 0], kind="stable")], votes)
    return votes


def _stems(text: str) -> set[str]:
    return {word[:_STEM] for word in _WORD.findall(text.lower())}


@compiled
def named(words: Words, rows: Ids) -> Floats:
    """Return (n, 2): the weight of the words in one end's name that the other's name or description has."""
    offsets, stems, holder_offsets, _ = words
    found = np.full((len(rows), 2), np.nan, np.float32)
    entities = len(offsets) // 2
    for place in range(len(rows)):
        for side in range(2):
            one, other = rows[place, 2 * side], rows[place, 2 - 2 * side]
            if 0 <= one < entities and 0 <= other < entities:
                weight = 0.0
                for word in stems[offsets[2 * other + 1] : offsets[2 * other + 2]]:
                    if holds(stems, offsets[2 * one], offsets[2 * one + 1], np.int64(word)):
                        weight += np.log(entities / (holder_offsets[word + 1] - holder_offsets[word]))
                found[place, side] = weight
    return found


@compiled
def _meet(holders: Ids, likeness: Floats, met: Ids, size: int, entities: int) -> int:
    """Credit the holders of one trait, the more the rarer it is. Return how many have been `met`."""
    if 1 < len(holders) <= _COMMON:
        weight = np.float32(np.log(1 + entities / len(holders)) ** 2)
        for other in holders:
            met[np.uint64(size)] = other
            size += likeness[np.uint32(other)] == 0
            likeness[np.uint32(other)] += weight
    return size


@compiled
def nearest(
    edges: Edges, words: Words, entity: int, gap: int, likeness: Floats, met: Ids
) -> tuple[Ids, Floats]:
    """Return an entity's peers and their likeness, best first, as if the edge at `gap` were absent.

    `likeness`, all zero, and `met` are room for one more than the number of entities.
    """
    offsets, labels, neighbours = edges
    entities, worded = len(offsets) - 1, len(words.offsets) // 2
    start, degree = offsets[entity], offsets[entity + 1] - offsets[entity] - (gap >= 0)
    size, taken = np.int64(0), min(degree, _TRAITS)
    for step in range(taken):
        edge = start + step * degree // taken
        edge += 0 <= gap <= edge
        low, high = span(offsets, labels, np.int64(neighbours[edge]), np.int64(labels[edge] ^ 1))
        size = _meet(neighbours[low:high], likeness, met, size, entities)
    if entity < worded:
        own = words.words[words.offsets[2 * entity] : words.offsets[2 * entity + 1]][:_TRAITS]
        taken += len(own)
        for word in own:
            holders = words.holders[words.holder_offsets[word] : words.holder_offsets[word + 1]]
            size = _meet(holders, likeness, met, size, entities)

    # A histogram of the floats' top bits finds the cut, so that only the best need sorting.
    likeness[entity] = 0
    hidden = neighbours[gap] if gap >= 0 else -1
    scores, levels = np.empty(size, np.float32), np.zeros(2048, np.int32)
    for place in range(size):
        other = np.uint32(met[place])
        traits = offsets[other + 1] - offsets[other] - (other == hidden) + 4
        scores[place] = likeness[other] / np.sqrt(np.float32(traits * (taken + 4)))
        likeness[other] = 0
    bits = scores.view(np.uint32)
    for place in range(size):
        levels[bits[place] >> 20] += 1
    cut, count = 1100, 0
    while cut > 900 and count < PEERS:
        cut -= 1
        count += levels[cut]
    keys, count = np.empty(count + 1, np.int64), 0
    for place in range(size):
        keys[count] = -(np.int64(bits[place]) << 32) + met[place]
        count += cut <= bits[place] >> 20 < 1100
    best = np.sort(keys[:count])[:PEERS]
    return (best & 0xFFFFFFFF).astype(np.int32), (-(best >> 32)).astype(np.uint32).view(np.float32)


@compiled
def _vote(edges: Edges, words: Words, queries: Longs, order: Longs, votes: Votes) -> None:
    offsets, labels, neighbours = edges
    likeness, met = np.zeros(len(offsets), np.float32), np.zeros(len(offsets), np.int32)
    tally = np.zeros((len(offsets), 4))  # Two weighted votes, the plain count, and a voter.
    peers, alike, found = met[:0], likeness[:0], (-1, -1)
    for place in order:
        entity, label, value = queries[place]
        first, last = span(offsets, labels, entity, label)
        gap = bisect(neighbours, first, last, value) if holds(neighbours, first, last, value) else -1
        if found != (entity, gap):
            peers, alike = nearest(edges, words, entity, gap, likeness, met)
            found = entity, gap
        size = voters = 0
        wide = close = all_wide = all_close = 0.0
        for rank in range(len(peers)):
            relative = np.float64(alike[rank]) / alike[0]
            mild, sharp = relative**2, relative**5
            all_wide += mild
            all_close += sharp
            low, high = span(offsets, labels, np.int64(peers[rank]), label)
            if low == high:
                continue
            voters += 1
            wide += mild
            close += sharp
            votes.counts[place, 0] = min(voters, SHOWN)
            if voters == 1:
                votes.features[place, 11] = alike[rank]
            # Of a hub's many values, only the claimed one is worth looking for.
            if high - low > _TRAITS:
                there = holds(neighbours, low, high, value)
                low = bisect(neighbours, low, high, value)
                high = low + there
            for other in neighbours[low:high]:
                if tally[other, 0] == 0:
                    met[size], tally[other, 3] = other, peers[rank]
                    size += 1
                tally[other, 0] += mild
                tally[other, 1] += sharp
                tally[other, 2] += voters <= SHOWN
        for column, total, everyone in (0, wide, all_wide), (1, close, all_close):
            own = tally[value, column]
            best, above, rest = 0.0, 0, own + 1e-12
            for other in met[:size]:
                if other != value and not holds(neighbours, first, last, np.int64(other)):
                    above += tally[other, column] > own
                    rest += tally[other, column]
                    best = max(best, tally[other, column])
                    if tally[other, 2] > votes.counts[place, 2]:
                        votes.counts[place, 2] = tally[other, 2]
                        votes.entities[place, 0], votes.entities[place, 2] = other, tally[other, 3]
            if voters:
                row = votes.features[place, 5 * column :]
                row[0], row[1], row[2], row[3], row[4] = (
                    own / total,
                    best / total,
                    above,
                    own / rest,
                    total / everyone,
                )
        votes.features[place, 10] = voters
        if tally[value, 2]:
            votes.counts[place, 1], votes.entities[place, 1] = tally[value, 2], tally[value, 3]
        for other in met[:size]:
            tally[other, 0] = tally[other, 1] = tally[other, 2] = 0
