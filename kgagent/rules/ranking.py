"""Answering "which entity is missing here?": every rule votes for the entities that it concludes."""

from collections.abc import Sequence

import numpy as np

from kgagent.compiled import compiled
from kgagent.graph.index import Edges, Graph, Ids
from kgagent.graph.search import Longs, span, wide
from kgagent.rules import traits
from kgagent.rules.constants import Vouched
from kgagent.rules.paths import DOUBT, Paths
from kgagent.rules.traits import ANY, Traits, is_muted
from kgagent.rules.walks import Floats, Trail, reach

VOTES = (
    "path best",
    "path squares",
    "path shared",
    "path walked",
    "asker's traits best",
    "asker's traits squares",
    "answer's traits best",
    "answer's traits squares",
)
READ = 256  # The most holders read of one trait.
FAINT = 0.002  # A less confident rule does not vote.


class Poll:
    """Asks the rules for the missing ends of one label. Not for sharing between threads.

    Attributes:
        given: For each entity, how many facts have it as the answer already.
        free: For each entity, 1 or less: how open it is to being the answer once more.
    """

    def __init__(
        self, paths: Paths, table: Traits, vouched: Sequence[Vouched], graph: Graph, label: int
    ) -> None:
        self._vouched = [
            each for each in vouched if each.rule.label >> 1 == label >> 1 and not each.rule.negative
        ]
        self._paths, self._table, self._edges, self._label = paths, table, graph.edges, label
        edges = graph.edges
        self.given = np.bincount(edges.neighbours[edges.labels == label], minlength=len(graph.entities))
        self._rows = np.flatnonzero((paths.rows[:, 0] == label) & (paths.enabled & ~paths.negative).repeat(2))
        self._trail = Trail.over(edges)
        self._tally = np.zeros(max(len(edges.labels), len(edges.offsets)), np.int32)
        self._room = np.empty((4 * READ, 4), np.int64)
        facts = max(self.given.sum(), 1)
        repeats = 1 - np.count_nonzero(self.given) / facts
        # Where answers seldom serve twice, as a person does for a birthplace, one in use is unlikely.
        self.free = np.where(self.given > 0, min(1, 0.05 + 2 * repeats), 1).astype(np.float32)
        self._popular = (self.given / facts).astype(np.float32)

    def votes(self, entity: int) -> Floats:
        """Return (entities, len(VOTES)): for each kind of rule, the best confidence, and sums over all."""
        votes = np.zeros((len(self.given), len(VOTES)), np.float32)
        question = self._edges, self._table, entity, self._label, self._tally, self._room, votes
        _along_paths(self._edges, self._paths, self._rows, entity, self._trail, votes)
        _by_own_traits(*question)
        _by_their_traits(*question)
        for vouched in self._vouched:
            rule, holders, confidence = vouched.rule, vouched.holders, vouched.counts()[2]
            if rule.label == self._label and entity in holders:
                votes[rule.constant, 4] = max(votes[rule.constant, 4], confidence)
            elif rule.label != self._label and rule.constant == entity:
                votes[holders, 6] = votes[holders, 6].clip(confidence)
        return votes

    def scores(self, votes: Floats) -> Floats:
        """Return one score for each entity, zero or more. Ties go to the more usual answer.

        Rules of one kind mostly repeat each other, so only the best of each counts. Their odds add up.
        """
        odds = _odds(votes) + np.float32(0.01) * self._popular
        return np.asarray(odds * self.free)


@compiled
def _odds(votes: Floats) -> Floats:
    odds = np.empty(len(votes), np.float32)
    for entity in range(len(votes)):
        path, own, their = votes[entity, 0], votes[entity, 4], votes[entity, 6]
        odds[entity] = path / (1.02 - path) + own / (1.02 - own) + their / (1.02 - their) + votes[entity, 2]
    return odds


@compiled
def _cast(votes: Floats, entity: int, column: int, confidence: float) -> None:
    votes[np.uint32(entity), column] = max(votes[np.uint32(entity), column], np.float32(confidence))
    votes[np.uint32(entity), column + 1] += np.float32(confidence * confidence)


@compiled
def _along_paths(edges: Edges, table: Paths, rows: Longs, entity: int, trail: Trail, votes: Floats) -> None:
    nodes, mass, _ = trail
    for row in rows:
        extra, weight = table.word[row >> 1, 0], table.word[row >> 1, 1]
        confidence = (table.counts[row, 0] + extra) / (table.counts[row, 2] + (weight if weight else DOUBT))
        if confidence >= FAINT:
            for place in range(reach(edges, entity, table.rows[row], trail)[0]):
                end = nodes[3, place]
                _cast(votes, end, 0, confidence)
                votes[end, 2] += confidence * mass[3, end]
                votes[end, 3] += mass[3, end]
                mass[3, end] = 0


@compiled
def _by_own_traits(
    edges: Edges, table: Traits, entity: int, label: int, tally: Ids, room: Longs, votes: Floats
) -> None:
    """Vote for the answers that other holders of the entity's traits have."""
    offsets, labels, neighbours = edges
    kinds, values, together, _, muted = table
    anything, last = traits.run_of(kinds, label)
    met = np.empty(len(offsets), np.int32)
    size = traits.traits_of(edges, table, entity, (wide(label), -2), wide(8), room[: traits.MOST])
    for trait in range(size):
        kind, value, place = room[trait, 0], room[trait, 1], room[trait, 2]
        low = high = 0
        if kind != traits.TYPE and value != ANY:
            low, high = span(offsets, labels, value, kind ^ 1)
        if place >= 0 and not 0 < high - low <= READ:
            row = place * len(kinds)
            for target in range(anything + 1, last):
                if together[row + target] >= 2 and not (
                    len(muted) and is_muted(muted, label, values[target], kind, value)
                ):
                    _cast(
                        votes, values[target], 4, together[row + target] / (together[row + anything] + DOUBT)
                    )
            continue
        known = found = 0
        for edge in range(low, high, 1 + (high - low - 1) // READ):
            if neighbours[edge] != entity:
                start, stop = span(offsets, labels, neighbours[edge], label)
                known += stop > start
                for answer in range(start, min(stop, start + READ)):
                    met[found] = neighbours[answer]
                    found += tally[neighbours[answer]] == 0
                    tally[neighbours[answer]] += 1
        for index in range(found):
            if not (len(muted) and is_muted(muted, label, met[index], kind, value)):
                _cast(votes, met[index], 4, (tally[met[index]] - 0.5) / (known + DOUBT))
            tally[met[index]] = 0


@compiled
def _by_their_traits(
    edges: Edges, table: Traits, entity: int, label: int, tally: Ids, room: Longs, votes: Floats
) -> None:
    """Vote for the entities that share traits with the answers that the entity has."""
    offsets, labels, neighbours = edges
    muted = table.muted
    begin, end = span(offsets, labels, entity, label)
    stride = 1 + (end - begin - 1) // (4 * READ) if end > begin else 1
    # A trait is tallied at the first of the edges that lead to its holders.
    met, found = np.empty((min(end - begin, 4 * READ) * traits.MOST, 2), np.int64), 0
    for edge in range(begin, end, stride):
        answer = wide(neighbours[edge])
        size = traits.traits_of(edges, table, answer, (label ^ 1, entity), wide(8), room[: traits.MOST])
        for trait in range(size):
            kind, value = room[trait, 0], room[trait, 1]
            if kind == traits.TYPE or value == ANY:
                continue
            if not (len(muted) and is_muted(muted, label ^ 1, entity, kind, value)):
                low, high = span(offsets, labels, value, kind ^ 1)
                met[found, 0], met[found, 1] = low, high
                found += tally[low] == 0
                tally[low] += 1
    for index in range(found):
        low, high = met[index, 0], met[index, 1]
        confidence = min((tally[low] - 1) * stride + 0.5, high - low) / (high - low + DOUBT)
        tally[low] = 0
        for edge in range(low, high if confidence >= FAINT else low):
            _cast(votes, neighbours[edge], 6, confidence)
