"""A graph as sorted arrays, which NumPy and compiled loops both read."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from kgagent.claims import Claim, Declaration, Name, Triple
from kgagent.graph.names import implied_types, readable
from kgagent.spans import Span

Ids = NDArray[np.int32]
Row = tuple[int, int, int]

Arrays = dict[str, NDArray[Any]]
"""A model as it is stored: numeric arrays by name."""

Patch = dict[str, tuple[NDArray[np.int64], NDArray[Any]]]
"""A change to `Arrays`: for each name, row numbers and their new rows. A row past the end grows it."""


class Edges(NamedTuple):
    """Every fact twice: from its head with label `2 * relation`, from its tail with that plus 1.

    Entity e's edges are `offsets[e]:offsets[e + 1]`, sorted by label, then neighbour.
    """

    offsets: NDArray[np.int64]
    labels: Ids
    neighbours: Ids


@dataclass(frozen=True, eq=False)
class Graph:
    """An immutable set of facts. Numbers are stable: a changed graph only appends to the vocabulary.

    Attributes:
        entities: Each entity's number by its id, in the order of the numbers. Literals are entities.
        relations: Likewise.
        names: What is known of entities and relations, by id; see `name`.
        spans: The times of those facts that have any.
    """

    entities: Mapping[str, int]
    relations: Mapping[str, int]
    edges: Edges
    names: Mapping[str, Name] = field(default_factory=dict)
    declarations: tuple[Declaration, ...] = ()
    spans: Mapping[Row, tuple[Span, ...]] = field(default_factory=dict)

    @classmethod
    def build(
        cls,
        facts: Iterable[Triple | Claim] = (),
        names: Iterable[Name] = (),
        declarations: Iterable[Declaration] = (),
    ) -> "Graph":
        """Number things in order of appearance. Repeated facts count once."""
        entities: dict[str, int] = {}
        relations: dict[str, int] = {}
        spans: dict[Row, tuple[Span, ...]] = {}
        numbers: list[int] = []
        for fact in facts:
            row = _number(fact.triple if isinstance(fact, Claim) else fact, entities, relations)
            numbers += row
            if isinstance(fact, Claim) and (fact.valid_from or fact.valid_to):
                spans[row] = (*spans.get(row, ()), Span.parse(fact.valid_from, fact.valid_to))
        none = np.zeros(0, np.int32)
        edges = Edges(np.zeros(len(entities) + 1, np.int64), none, none)
        empty = cls(entities, relations, edges, {n.id: n for n in names}, tuple(declarations), spans)
        return empty.changed(added=np.array(numbers, np.int32).reshape(-1, 3))

    def extended(self, facts: Sequence[Triple]) -> tuple["Graph", Ids]:
        """Return a graph that has a number for every id in `facts`, and their (n, 3) rows."""
        entities, relations = dict(self.entities), dict(self.relations)
        rows = np.array([_number(fact, entities, relations) for fact in facts], np.int32).reshape(-1, 3)
        offsets = np.pad(self.edges.offsets, (0, len(entities) - len(self.entities)), "edge")
        edges = self.edges._replace(offsets=offsets)
        return replace(self, entities=entities, relations=relations, edges=edges), rows

    def changed(self, added: Ids | None = None, removed: Ids | None = None) -> "Graph":
        """Return this graph less the `removed` rows, plus the `added` ones."""
        offsets, labels, neighbours = self.edges
        keys, degrees = self._keys, np.diff(offsets)
        size, kinds = len(self.entities), 2 * len(self.relations)
        if removed is not None and len(removed):
            gone = self._both_ways(removed[self.contains(removed)])
            places = np.searchsorted(keys, gone)
            keys = np.delete(keys, places)
            labels, neighbours = np.delete(labels, places), np.delete(neighbours, places)
            degrees -= np.bincount(gone // size // kinds, minlength=size)
        if added is not None and len(added):
            new = self._both_ways(added)
            new = new[~_among(new, keys)]
            places = np.searchsorted(keys, new)
            labels = np.insert(labels, places, new // size % kinds)
            neighbours = np.insert(neighbours, places, new % size)
            degrees += np.bincount(new // size // kinds, minlength=size)
        return replace(self, edges=Edges(np.concatenate([[0], degrees.cumsum()]), labels, neighbours))

    def __len__(self) -> int:
        return len(self.edges.labels) // 2

    @cached_property
    def triples(self) -> Ids:
        """Every fact as (n, 3) numbers, sorted."""
        forward = self.edges.labels & 1 == 0
        columns = self.owners[forward], self.edges.labels[forward] >> 1, self.edges.neighbours[forward]
        return np.stack(columns, axis=1)

    @cached_property
    def owners(self) -> Ids:
        """The entity that each edge leaves."""
        return np.repeat(np.arange(len(self.entities), dtype=np.int32), np.diff(self.edges.offsets))

    @cached_property
    def entity_ids(self) -> list[str]:
        return list(self.entities)

    @cached_property
    def relation_ids(self) -> list[str]:
        return list(self.relations)

    def contains(self, rows: Ids) -> NDArray[np.bool_]:
        """Return which (n, 3) rows are facts. A row with a -1 is not."""
        keys = self._key(rows[:, 0], 2 * rows[:, 1], rows[:, 2])
        return np.logical_and(_among(keys, self._keys), (rows >= 0).all(axis=1))

    def neighbours(self, entity: int, label: int) -> Ids:
        offsets, labels, neighbours = self.edges
        start = offsets[entity]
        low, high = start + labels[start : offsets[entity + 1]].searchsorted((label, label + 1))
        return neighbours[low:high]

    def fact(self, head: int, relation: int, tail: int) -> Triple:
        """Return a row in the graph's own ids."""
        return self.entity_ids[head], self.relation_ids[relation], self.entity_ids[tail]

    def name(self, id: str) -> Name:
        """Return what an entity or relation is called, made from its id if nobody said."""
        return self.names.get(id) or Name(id, readable(id), "", (), implied_types(id))

    def entity(self, number: int) -> Name:
        return self.name(self.entity_ids[number])

    def relation(self, number: int) -> Name:
        return self.name(self.relation_ids[number])

    @cached_property
    def _keys(self) -> NDArray[np.int64]:
        return self._key(self.owners, self.edges.labels, self.edges.neighbours)

    def _key(self, entities: Ids, labels: Ids, neighbours: Ids) -> NDArray[np.int64]:
        pairs = entities.astype(np.int64) * 2 * len(self.relations) + labels
        return np.asarray(pairs * len(self.entities) + neighbours, np.int64)

    def _both_ways(self, rows: Ids) -> NDArray[np.int64]:
        heads, relations, tails = rows.T
        keys = self._key(heads, 2 * relations, tails), self._key(tails, 2 * relations + 1, heads)
        ordered = np.sort(np.concatenate(keys))
        return np.compress(np.diff(ordered, prepend=-1) != 0, ordered)


def patched(arrays: Arrays, *patches: Patch) -> None:
    """Apply patches in order. Arrays that change are replaced by copies, as readers may hold the old ones."""
    lengths: dict[str, int] = {}
    for patch in patches:
        for name, (rows, _) in patch.items():
            lengths[name] = max(lengths.get(name, len(arrays[name])), int(rows.max(initial=-1)) + 1)
    for name, length in lengths.items():
        old = arrays[name]
        arrays[name] = np.concatenate([old, np.zeros((length - len(old), *old.shape[1:]), old.dtype)])
    for patch in patches:
        for name, (rows, values) in patch.items():
            arrays[name][rows] = values


def _number(fact: Triple, entities: dict[str, int], relations: dict[str, int]) -> Row:
    head, relation, tail = fact
    return (
        entities.setdefault(head, len(entities)),
        relations.setdefault(relation, len(relations)),
        entities.setdefault(tail, len(entities)),
    )


def _among(values: NDArray[np.int64], ordered: NDArray[np.int64]) -> NDArray[np.bool_]:
    return np.not_equal(np.searchsorted(ordered, values), np.searchsorted(ordered, values, "right"))
