"""A graph as sorted arrays, which NumPy and compiled loops both read."""

from array import array
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from kgagent.claims import Claim, Declaration, Name, Triple
from kgagent.graph.arrays import Arrays
from kgagent.graph.lexicon import Catalogue, Lexicon
from kgagent.graph.names import implied_types, readable
from kgagent.graph.search import Edges, Ids, Longs, locate
from kgagent.spans import Span

__all__ = ["Edges", "Graph", "Ids", "Row", "name_catalogue"]

Row = tuple[int, int, int]


def name_catalogue(arrays: Arrays | None = None) -> Catalogue[Name]:
    """Return the names that were packed as their fields after the id."""
    return Catalogue(lambda id, fields: Name.of(id, *fields), arrays)


@dataclass(frozen=True, eq=False)
class Graph:
    """An immutable set of facts. Numbers are stable: a changed graph only appends to the vocabulary.

    Attributes:
        entities: Each entity's number by its id, in the order of the numbers. Literals are entities.
        relations: Likewise.
        names: What is known of entities and relations, by id; see `name`.
        spans: The times of those facts that have any.
        lookup: The linker's index of the packed entities and names.
    """

    entities: Lexicon
    relations: Mapping[str, int]
    edges: Edges
    names: Catalogue[Name] = field(default_factory=name_catalogue)
    declarations: tuple[Declaration, ...] = ()
    spans: Mapping[Row, tuple[Span, ...]] = field(default_factory=dict)
    lookup: Arrays = field(default_factory=dict)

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
        numbers = array("i")
        for fact in facts:
            head, relation, tail = fact.triple if isinstance(fact, Claim) else fact
            row = (
                entities.setdefault(head, len(entities)),
                relations.setdefault(relation, len(relations)),
                entities.setdefault(tail, len(entities)),
            )
            numbers.extend(row)
            if isinstance(fact, Claim) and (fact.valid_from or fact.valid_to):
                spans[row] = (*spans.get(row, ()), Span.parse(fact.valid_from, fact.valid_to))
        none = np.zeros(0, np.int32)
        edges = Edges(np.zeros(len(entities) + 1, np.int64), none, none)
        known = name_catalogue().updated({name.id: name for name in names})
        empty = cls(Lexicon(later=entities), relations, edges, known, tuple(declarations), spans)
        return empty.changed(added=np.array(numbers, np.int32).reshape(-1, 3))

    def extended(self, facts: Sequence[Triple]) -> tuple["Graph", Ids]:
        """Return a graph that has a number for every id in `facts`, and their (n, 3) rows."""
        entities = self.entities.extended(id for fact in facts for id in fact[::2])
        relations = dict(self.relations)
        rows = [(entities[h], relations.setdefault(r, len(relations)), entities[t]) for h, r, t in facts]
        offsets = np.pad(self.edges.offsets, (0, len(entities) - len(self.entities)), "edge")
        graph = replace(
            self, entities=entities, relations=relations, edges=self.edges._replace(offsets=offsets)
        )
        return graph, np.array(rows, np.int32).reshape(-1, 3)

    def changed(self, added: Ids | None = None, removed: Ids | None = None) -> "Graph":
        """Return this graph less the `removed` rows, plus the `added` ones."""
        edges = self.edges
        if removed is not None and len(removed):
            gone = self._both_ways(removed[(removed >= 0).all(axis=1)])
            places = _places(edges, gone)
            gone, places = gone[places >= 0], places[places >= 0]
            offsets = edges.offsets - self._starts(gone)
            edges = Edges(offsets, np.delete(edges.labels, places), np.delete(edges.neighbours, places))
        if added is not None and len(added):
            new = self._both_ways(added)
            places = _places(edges, new)
            new, places = new[places < 0], ~places[places < 0]
            labels = np.insert(edges.labels, places, new[:, 1])
            edges = Edges(
                edges.offsets + self._starts(new), labels, np.insert(edges.neighbours, places, new[:, 2])
            )
        return replace(self, edges=edges)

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
    def entity_ids(self) -> Sequence[str]:
        return self.entities.strings

    @cached_property
    def relation_ids(self) -> list[str]:
        return list(self.relations)

    def contains(self, rows: Ids) -> NDArray[np.bool_]:
        """Return which (n, 3) rows are facts. A row with a -1 is not."""
        return np.asarray(_places(self.edges, rows * np.array([1, 2, 1], np.int32)) >= 0)

    def facts_of(self, relation: int) -> Ids:
        """Return one relation's facts as (n, 3) numbers, sorted."""
        places = np.flatnonzero(self.edges.labels == 2 * relation)
        heads = self.edges.offsets.searchsorted(places, "right") - 1
        return np.column_stack([heads, np.full_like(heads, relation), self.edges.neighbours[places]]).astype(
            np.int32
        )

    def holders(self, label: int) -> Ids:
        """Return the entities that have an edge with this label, sorted."""
        return np.unique(self.facts_of(label >> 1)[:, 2 * (label & 1)])

    def labels_of(self, entity: int) -> list[int]:
        """Return the distinct labels of an entity's edges, sorted."""
        offsets, labels, _ = self.edges
        return list(np.unique(labels[offsets[entity] : offsets[entity + 1]]).tolist())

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

    def _both_ways(self, rows: Ids) -> Ids:
        """Return the distinct edges of these facts as (entity, label, neighbour), sorted."""
        size, kinds = len(self.entities), 2 * len(self.relations)
        heads, relations, tails = rows.T
        keys = np.concatenate([heads, tails]).astype(np.int64) * kinds
        keys += np.concatenate([2 * relations, 2 * relations + 1])
        keys *= size
        keys += np.concatenate([tails, heads])
        keys.sort()
        keys = keys[np.diff(keys, prepend=-1) != 0]
        edges = np.empty((len(keys), 3), np.int32)
        edges[:, 0], edges[:, 1], edges[:, 2] = keys // (size * kinds), keys // size % kinds, keys % size
        return edges

    def _starts(self, edges: Ids) -> Longs:
        return np.append(0, np.bincount(edges[:, 0], minlength=len(self.entities)).cumsum())


def _places(edges: Edges, wanted: Ids) -> Longs:
    """A graph with no facts, as in a check against a text alone, is spared loading compiled code."""
    if not len(edges.labels):
        return np.full(len(wanted), ~0, np.int64)
    return locate(edges, np.ascontiguousarray(wanted, np.int32))
