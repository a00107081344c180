"""The shape of each relation, as its facts show it and as a schema declares it.

Nothing here is stored. One pass over the edges counts it all, so it is always true of the graph.
"""

from functools import cached_property
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from kgagent.compiled import compiled
from kgagent.graph.index import Edges, Graph, Ids, Row
from kgagent.graph.search import holds, span, wide
from kgagent.spans import ALWAYS, Span

BACKING = 50
"""The facts that must back a learned constraint, without exception, for it to refute by itself."""

USUAL = 0.95
"""The share of cases in which a constraint must hold to be worth a mention."""

_SOME = 10


class Shape(NamedTuple):
    """Counts over one relation's facts, or arrays of them.

    Attributes:
        heads: Distinct heads, of which `plural_heads` have several tails at one time.
        tails: Distinct tails, of which `plural_tails` have several heads at one time.
        loops: Facts that join an entity to itself.
        mirrored: Other facts whose reverse is a fact too.
        both: Entities that are a head and also a tail.
    """

    facts: Any
    heads: Any
    tails: Any
    plural_heads: Any
    plural_tails: Any
    loops: Any
    mirrored: Any
    both: Any


class Setting(NamedTuple):
    """What the graph holds around a claim, other than the claim itself; or arrays of that.

    Attributes:
        reversed: Whether the reverse claim is a fact.
        other_tails: The head's tails by this relation; `other_heads` likewise.
        head_as_tail: This relation's facts that have the claim's head as their tail.
    """

    stored: Any
    reversed: Any
    other_tails: Any
    other_heads: Any
    head_as_tail: Any
    tail_as_head: Any
    head_degree: Any
    tail_degree: Any


class Constraints:
    def __init__(self, graph: Graph) -> None:
        self._graph = graph

    @cached_property
    def declared(self) -> dict[str, dict[str, list[str]]]:
        """By relation id, the kinds of constraint declared, each with its types if it has any."""
        found: dict[str, dict[str, list[str]]] = {}
        for relation, kind, value in self._graph.declarations:
            found.setdefault(relation, {}).setdefault(kind, []).append(value)
        return found

    def shape(self, relation: int) -> Shape:
        return Shape(*self._shapes[relation].tolist())

    def single_valued(self, relation: int) -> bool:
        """Whether a head has one tail at a time, by declaration or nearly always."""
        shape = self.shape(relation)
        usual = shape.heads >= BACKING and shape.plural_heads <= (1 - USUAL) * shape.heads
        return bool(usual) or self._is_declared(relation, "single-valued")

    def asymmetric(self, relation: int) -> bool:
        """Whether a fact rules out its reverse, by declaration or nearly always."""
        shape = self.shape(relation)
        usual = shape.facts >= BACKING and shape.mirrored <= (1 - USUAL) * shape.facts
        learned = usual and not self._is_declared(relation, "symmetric")
        return bool(learned) or self._is_declared(relation, "asymmetric")

    def around(self, rows: Ids) -> tuple[Setting, Shape]:
        """Return the setting of (n, 3) rows, and their relations' shapes as they would be without them."""
        setting = Setting(*_settings(self._graph.edges, np.ascontiguousarray(rows, np.int32)).T)
        stored, loop = setting.stored, rows[:, 0] == rows[:, 2]
        only_tail, only_head = setting.other_tails == 0, setting.other_heads == 0
        sides = only_tail * (setting.head_as_tail > 0) * 1 + only_head * (setting.tail_as_head > 0)
        own = Shape(
            stored,
            only_tail,
            only_head,
            setting.other_tails == 1,
            setting.other_heads == 1,
            loop,
            2 * setting.reversed,
            np.where(loop, only_tail | only_head, sides),
        )
        shapes = self._shapes[rows[:, 1]] - np.column_stack(own) * stored[:, None]
        if self._graph.spans:
            for place in np.flatnonzero(stored).tolist():
                shapes[place, 3:5] = self._plurals_without(tuple(rows[place].tolist()))
        return setting, Shape(*shapes.T)

    def holders(self, label: int) -> Ids:
        """Return the entities that have an edge with this label."""
        starts, entities = self._roles
        return entities[starts[label] : starts[label + 1]]

    def times(self, row: Row) -> tuple[Span, ...]:
        return self._graph.spans.get(row, (ALWAYS,))

    def others(self, row: Row, side: int) -> list[Row]:
        """Return the other facts of a row's relation that share its head (side 0) or its tail (1)."""
        head, relation, tail = row
        found = self._graph.neighbours(row[2 * side], 2 * relation + side).tolist()
        return [
            (other, relation, tail) if side else (head, relation, other)
            for other in found
            if other != row[2 - 2 * side]
        ]

    def _is_declared(self, relation: int, kind: str) -> bool:
        return kind in self.declared.get(self._graph.relation_ids[relation], ())

    @cached_property
    def _roles(self) -> tuple[NDArray[np.int64], Ids]:
        """Where each label's holders start, and the holders."""
        starts = np.append(0, self._shapes[:, 1:3].cumsum())
        return starts, _holders(self._graph.edges, starts)

    @cached_property
    def _shapes(self) -> NDArray[np.int64]:
        """(relations + 1, 8): the last row, of zeros, is for relation -1."""
        shapes = _count(self._graph.edges, len(self._graph.relations))
        for (_, relation, side), clashes in self._dated.items():
            shapes[relation, 3 + side] -= not clashes
        return shapes

    @cached_property
    def _dated(self) -> dict[tuple[int, int, int], list[tuple[Row, Row]]]:
        """For each (entity, relation, side) with several facts, some dated: a few pairs that overlap."""
        graph = self._graph
        rows = np.array(list(graph.spans), np.int32).reshape(-1, 3)
        setting = Setting(*_settings(graph.edges, rows).T)
        groups: dict[tuple[int, int, int], Row] = {}
        for side, others in enumerate((setting.other_tails, setting.other_heads)):
            for head, relation, tail in rows[(others > 0) & (setting.stored > 0)].tolist():
                groups[tail if side else head, relation, side] = head, relation, tail
        clashes: dict[tuple[int, int, int], list[tuple[Row, Row]]] = {}
        for key, row in groups.items():
            facts = [row, *self.others(row, key[2])]
            timed = sorted((time.sure_start, time, fact) for fact in facts for time in self.times(fact))
            found = clashes[key] = []
            for (_, time, fact), (_, later, other) in combinations(timed[: _SOME**2], 2):
                if fact != other and time.overlaps(later):
                    found.append((fact, other))
                    if len(found) == _SOME:
                        break
        return clashes

    def _plurals_without(self, row: Row) -> list[int]:
        counts = self._shapes[row[1], 3:5].tolist()
        for side in range(2):
            clashes = self._dated.get((row[2 * side], row[1], side))
            if clashes is None:
                counts[side] -= len(self._graph.neighbours(row[2 * side], 2 * row[1] + side)) == 2
            else:
                counts[side] -= 0 < len(clashes) < _SOME and all(row in pair for pair in clashes)
        return list(counts)


@compiled
def _run(edges: Edges, entity: int, label: int) -> tuple[int, int]:
    return span(edges.offsets, edges.labels, entity, label) if entity >= 0 else (0, 0)


@compiled
def _settings(edges: Edges, rows: Ids) -> NDArray[np.int64]:
    found = np.zeros((len(rows), 8), np.int64)
    for place in range(len(rows)):
        head, label, tail = wide(rows[place, 0]), 2 * wide(rows[place, 1]), wide(rows[place, 2])
        runs = (
            _run(edges, head, label),
            _run(edges, tail, label + 1),
            _run(edges, head, label + 1),
            _run(edges, tail, label),
        )
        stored = int(holds(edges.neighbours, runs[0][0], runs[0][1], tail))
        loop = stored * (head == tail)
        found[place, 0] = stored
        found[place, 1] = head != tail and holds(edges.neighbours, runs[2][0], runs[2][1], tail)
        for at, (low, high) in enumerate(runs):
            found[place, 2 + at] = high - low - (stored if at < 2 else loop)
        for column, entity in (6, head), (7, tail):
            if entity >= 0:
                found[place, column] = edges.offsets[entity + 1] - edges.offsets[entity] - stored - loop
    return found


@compiled
def _holders(edges: Edges, starts: NDArray[np.int64]) -> Ids:
    offsets, labels, _ = edges
    holders, free = np.empty(starts[-1], np.int32), starts.copy()
    for entity in range(len(offsets) - 1):
        for edge in range(offsets[entity], offsets[entity + 1]):
            if edge == offsets[entity] or labels[edge] != labels[edge - 1]:
                holders[free[labels[edge]]] = entity
                free[labels[edge]] += 1
    return holders


@compiled
def _count(edges: Edges, relations: int) -> NDArray[np.int64]:
    offsets, labels, neighbours = edges
    shapes = np.zeros((relations + 1, 8), np.int64)
    for entity in range(len(offsets) - 1):
        start = earlier = offsets[entity]
        while start < offsets[entity + 1]:
            label, end = labels[start], start + 1
            while end < offsets[entity + 1] and labels[end] == label:
                end += 1
            relation, side = label >> 1, label & 1
            shapes[relation, 0] += (end - start) * side
            shapes[relation, 1 + side] += 1
            shapes[relation, 3 + side] += end - start > 1
            if side and labels[earlier] == label - 1:
                shapes[relation, 7] += 1
                for other in neighbours[start:end]:
                    if holds(neighbours, earlier, start, wide(other)):
                        shapes[relation, 5 if other == entity else 6] += 1
            earlier, start = start, end
    return shapes
