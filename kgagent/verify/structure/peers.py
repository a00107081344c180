"""The vote of an entity's peers: those that share the most facts, types and words with it.

A rule sees one trait at a time, while peers are alike in many at once. They are found in the graph
when asked for, so the vote is always current, and a stored fact is easily left out of it.
"""

import re
import threading
from collections import Counter
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from kgagent.compiled import compiled
from kgagent.graph.arrays import Arrays
from kgagent.graph.index import Edges, Graph, Ids
from kgagent.graph.search import Longs, bisect, holds, span, wide
from kgagent.rules.walks import Floats

_VOTES = ("share", "best other", "rank", "open share", "having")
FEATURES = (*_VOTES, *(f"close {name}" for name in _VOTES), "voters", "likeness")
NAME_FEATURES = ("tail named by head", "head named by tail")

PEERS = 128
SHOWN = 20  # The nearest voters, whose plain count is what a sentence gives.
_COMMON = 500  # A trait with more holders says little about who is alike, and is slow to follow.
_TRAITS = 64
_SLOTS = 1 << 15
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


class _Memory(NamedTuple):
    """The peers found lately, in the slot of the entity's number modulo the size. `owners` count from 1."""

    owners: Ids
    sizes: Ids
    peers: Ids
    likeness: Floats


class Peers:
    def __init__(self, graph: Graph, words: Words) -> None:
        self.words, self._graph, self._lock = words, graph, threading.Lock()

    def vote(self, rows: Ids, side: int, wanted: NDArray[np.bool_]) -> Votes:
        """Ask the peers of each wanted row's head (side 0) or tail (1) about its other end."""
        size = len(rows)
        features = np.full((size, len(FEATURES)), np.nan, np.float32)
        votes = Votes(features, np.zeros((size, 3), np.int32), np.full((size, 3), -1, np.int32))
        queries = np.column_stack([rows[:, 2 * side], 2 * rows[:, 1] + side, rows[:, 2 - 2 * side]])
        places = np.flatnonzero(wanted)
        if len(places):
            order = places[np.argsort(queries[places, 1], kind="stable")]
            with self._lock:
                _vote(self._graph.edges, self.words, self._memory, queries.astype(np.int64), order, votes)
        return votes

    @cached_property
    def _memory(self) -> _Memory:
        slots = min(len(self._graph.entities), _SLOTS) + 1
        owners, sizes = np.zeros((2, slots), np.int32)
        return _Memory(
            owners, sizes, np.empty((slots, PEERS), np.int32), np.empty((slots, PEERS), np.float32)
        )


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
                    if holds(stems, offsets[2 * one], offsets[2 * one + 1], wide(word)):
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
    size, taken = wide(0), min(degree, _TRAITS)
    for step in range(taken):
        edge = start + step * degree // taken
        edge += 0 <= gap <= edge
        low, high = span(offsets, labels, wide(neighbours[edge]), wide(labels[edge] ^ 1))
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
        keys[count] = -(wide(bits[place]) << 32) + met[place]
        count += cut <= bits[place] >> 20 < 1100
    best = np.sort(keys[:count])[:PEERS]
    return (best & 0xFFFFFFFF).astype(np.int32), (-(best >> 32)).astype(np.uint32).view(np.float32)


@compiled
def _vote(edges: Edges, words: Words, memory: _Memory, queries: Longs, order: Longs, votes: Votes) -> None:
    offsets, labels, neighbours = edges
    owners, sizes, peers, alike = memory
    features, counts, entities = votes
    likeness, met = np.zeros(len(offsets), np.float32), np.zeros(len(offsets) + 1, np.int32)
    # Each value that gets a vote is given a line of `tally`: two weighted votes, the plain count, a voter.
    lines, tally = np.zeros(len(offsets), np.uint16), np.zeros((PEERS * _TRAITS + 2, 4))
    starts, ends = np.zeros(PEERS, np.int64), np.zeros(PEERS, np.int64)
    for place in order:
        entity, label, value = queries[place, 0], queries[place, 1], queries[place, 2]
        first, last = span(offsets, labels, entity, label)
        gap = bisect(neighbours, first, last, value) if holds(neighbours, first, last, value) else -1
        slot = entity % (len(owners) - 1) if gap < 0 else len(owners) - 1
        if gap >= 0 or owners[slot] != entity + 1:
            found, scores = nearest(edges, words, entity, gap, likeness, met)
            owners[slot], sizes[slot] = entity + 1, len(found)
            for rank in range(len(found)):
                peers[slot, rank], alike[slot, rank] = found[rank], scores[rank]
        for rank in range(sizes[slot]):
            starts[rank], ends[rank] = span(offsets, labels, wide(peers[slot, rank]), label)

        lines[value], met[1], size, voters = 1, value, 2, 0
        broad = close = all_broad = all_close = 0.0
        for rank in range(sizes[slot]):
            relative = np.float64(alike[slot, rank]) / alike[slot, 0]
            mild = relative * relative
            sharp = mild * mild * relative
            all_broad += mild
            all_close += sharp
            low, high = starts[rank], ends[rank]
            if low == high:
                continue
            if not voters:
                features[place, 11] = alike[slot, rank]
            voters += 1
            broad += mild
            close += sharp
            # Of a hub's many values, only the claimed one is worth looking for.
            if high - low > _TRAITS:
                there = holds(neighbours, low, high, value)
                low = bisect(neighbours, low, high, value)
                high = low + there
            for edge in range(low, high):
                other = np.uint32(neighbours[np.uint64(edge)])
                if not lines[other]:
                    lines[other], met[size] = size, other
                    size += 1
                line = lines[other]
                tally[line, 0] += mild
                tally[line, 1] += sharp
                if voters <= SHOWN:
                    if not tally[line, 2]:
                        tally[line, 3] = peers[slot, rank]
                    tally[line, 2] += 1

        for edge in range(first, last):
            if edge != gap:
                known = lines[neighbours[edge]]
                tally[known, 0] = tally[known, 1] = tally[known, 2] = 0
        for column in range(2 if voters else 0):
            own, total = tally[1, column], close if column else broad
            best, above, rest = 0.0, 0, own + 1e-12
            for other_line in range(2, size):
                above += tally[other_line, column] > own
                rest += tally[other_line, column]
                best = max(best, tally[other_line, column])
            at = 5 * column
            features[place, at], features[place, at + 1] = own / total, best / total
            features[place, at + 2], features[place, at + 3] = above, own / rest
            features[place, at + 4] = total / (all_close if column else all_broad)
        features[place, 10], counts[place, 0], counts[place, 1] = voters, min(voters, SHOWN), tally[1, 2]
        if tally[1, 2]:
            entities[place, 1] = tally[1, 3]
        for used in range(1, size):
            if used > 1 and tally[used, 2] > counts[place, 2]:
                counts[place, 2], entities[place, 0], entities[place, 2] = (
                    tally[used, 2],
                    met[used],
                    tally[used, 3],
                )
            lines[met[used]] = 0
            tally[used, 0] = tally[used, 1] = tally[used, 2] = 0
