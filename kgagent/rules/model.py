"""Mined rules as arrays, and what can be asked of them."""

import json
import re
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from kgagent.graph.index import Arrays, Graph, Ids, Patch
from kgagent.rules import paths, traits
from kgagent.rules.notation import written
from kgagent.rules.ranking import Poll
from kgagent.rules.rule import NONE, Rule
from kgagent.rules.walks import Floats, Longs, Trail

FEATURES = (*paths.FEATURES, *(f"{side} {name}" for side in ("head", "tail") for name in traits.FEATURES))
TYPES_EACH = 6
_SWAPPED = [
    FEATURES.index(re.sub("head|tail", lambda end: "tail" if end[0] == "head" else "head", name))
    for name in FEATURES
]


class Applied(NamedTuple):
    """What the rules say of n claims.

    Each claim has four slots: the best path rule for it, the best rule with a constant or type for it,
    and the same two against it. An empty slot has confidence 0.

    Attributes:
        features: (n, len(FEATURES)); NaN where unknown.
        rules: (n, 4, 8) the fields of a `Rule`.
        confidence: (n, 4) support over cases.
        counts: (n, 4, 2) support and cases, without the claim itself; from a sample for the widest rules.
            A negative rule's cases have some value for the relation, and support it by lacking this one.
        facts: (n, 4, 3, 3) the stored rows that make the rule apply, padded with -1. A type is no fact.
    """

    features: Floats
    rules: Ids
    confidence: Floats
    counts: Ids
    facts: Ids


class Rules:
    """Rules with their counts. Pass each method the graph that they were mined on or updated to."""

    def __init__(self, arrays: Arrays) -> None:
        self._arrays = arrays
        self.paths = paths.Paths(*(arrays[f"paths.{name}"] for name in paths.Paths._fields))
        self.traits = traits.Traits(*(arrays[f"traits.{name}"] for name in traits.Traits._fields))

    def arrays(self) -> Arrays:
        return self._arrays

    @cached_property
    def types(self) -> list[str]:
        """The names of the types that typed rules number."""
        return list(unpacked(self._arrays["types"]))

    def describe(self, graph: Graph, rule: Rule) -> str:
        """Return a rule with names, such as `speaks(X, Y) ← citizen of(X, A), language(A, Y)`."""
        return written(graph, rule, self.types)

    def apply(self, graph: Graph, rows: Ids) -> Applied:
        """Judge (n, 3) rows, which may hold -1. A stored row is judged without itself."""
        rows = np.ascontiguousarray(rows, np.int32)
        size, table = len(rows), self.paths
        along = np.full((size, len(paths.FEATURES)), np.nan, np.float32)
        sides = np.full((size, 2, len(traits.FEATURES)), np.nan, np.float32)
        rules, facts = np.full((size, 4, 8), NONE, np.int32), np.full((size, 4, 3, 3), NONE, np.int32)
        chosen, counts = np.full((size, 4), NONE, np.int64), np.zeros((size, 4, 2), np.int32)
        paths.apply(graph.edges, table, self._bounds(graph), rows, along, chosen, counts, facts)
        traits.apply(graph.edges, self.traits, rows, sides, rules, counts, facts)
        rules[chosen >= 0, :4] = table.rows[2 * chosen[chosen >= 0]]
        rules[:, :, 7] = 0, 0, 1, 1
        features = np.concatenate([along, sides.reshape(size, 2 * len(traits.FEATURES))], axis=1)
        confidence = (counts[..., 0] / counts[..., 1].clip(1)).astype(np.float32)
        return Applied(features, rules, confidence, counts, facts)

    def evidence(self, graph: Graph, rows: Ids, asking: int) -> Floats:
        """Return the features of `apply`, with head and tail swapped if it is the tail that asks."""
        return self.apply(graph, rows).features[:, _SWAPPED if asking else slice(None)]

    def poll(self, graph: Graph, label: int) -> Poll:
        """Prepare to ask many questions about one label."""
        return Poll(self.paths, self.traits, graph, label)

    def rank(self, graph: Graph, entity: int, label: int) -> Floats:
        """Return a score for every entity as the other end of an edge with this label."""
        poll = self.poll(graph, label)
        return poll.scores(poll.votes(entity))

    def update(self, before: Graph, after: Graph, added: Ids | None, removed: Ids | None) -> Patch:
        """Return the change that makes every count true of `after`. No new rule is looked for."""
        rows = np.concatenate([np.zeros((0, 3), np.int32), *(r for r in (added, removed) if r is not None)])
        patch = self._recounted(before, after, rows) | self._retallied(before, after, np.unique(rows[:, ::2]))
        return {name: change for name, change in patch.items() if len(change[0])}

    def _bounds(self, graph: Graph) -> Longs:
        return np.searchsorted(self.paths.rows[::2, 0], 2 * np.arange(len(graph.relations) + 1))

    def _recounted(self, before: Graph, after: Graph, changed: Ids) -> Patch:
        table = self.paths
        heads, relations, tails = changed.T.astype(np.int64)
        ends = np.unique(np.concatenate([2 * relations << 32 | heads, 2 * relations + 1 << 32 | tails]))
        bounds = np.searchsorted(ends >> 32, np.arange(2 * len(after.relations) + 1))
        touched = np.flatnonzero(np.isin(table.rows >> 1, relations).any(axis=1))
        touched = touched[paths.by_body(table.rows[touched])]
        change = np.zeros((len(touched), 3), np.int64)
        rows, cuts, trail = table.rows[touched], table.cuts[touched], Trail.over(after.edges)
        paths.recount(before.edges, after.edges, rows, cuts, ends.astype(np.int32), bounds, trail, change)
        moved = change.any(axis=1)
        return {"paths.counts": (touched[moved], table.counts[touched[moved]] + change[moved])}

    def _retallied(self, before: Graph, after: Graph, entities: Ids) -> Patch:
        old, width = self.traits, len(self.traits.labels)
        types = type_rows(after, entities.tolist(), self.types)
        room = traits.room_for(np.concatenate([np.diff(g.edges.offsets) for g in (before, after)]))
        cells, signs, retyped = [np.zeros(0, np.int64)], [np.zeros(0)], []
        for index, entity in enumerate(entities.tolist()):
            had, has = (traits.common_of(graph.edges, old, entity, room) for graph in (before, after))
            kinds = {type - 1 for type in types[index].tolist() if type}
            has = {place for place in has if place >= len(self.types)} | kinds
            if kinds != {place for place in had if place < len(self.types)}:
                retyped.append(index)
            for sign, these, those in (1, has, had), (-1, had, has):
                if these - those:
                    moved, stayed, all_ = (
                        np.fromiter(part, np.int64) for part in (these - those, these & those, these)
                    )
                    for one, other in (moved, all_), (stayed, moved):
                        cells.append((one[:, None] * width + other).ravel())
                        signs.append(np.full(len(cells[-1]), sign))
        places, groups = np.unique(np.concatenate(cells), return_inverse=True)
        change = np.bincount(groups, np.concatenate(signs)).astype(np.int32)
        return {
            "traits.together": (places, old.together[places] + change),
            "traits.types": (entities[retyped].astype(np.int64), types[retyped]),
        }


def type_rows(graph: Graph, entities: Iterable[int], types: Sequence[str]) -> Ids:
    """Return each entity's rarest types, numbered from 1 and padded with 0."""
    numbers = {type: number for number, type in enumerate(types, 1)}
    rows = []
    for entity in entities:
        name = graph.names.get(graph.entity_ids[entity]) if types else None
        found = sorted({numbers[type] for type in name.types if type in numbers}) if name else []
        rows.append(([0] * TYPES_EACH + found)[-TYPES_EACH:])
    return np.array(rows, np.int32).reshape(-1, TYPES_EACH)


def packed(value: object) -> NDArray[np.uint8]:
    return np.frombuffer(json.dumps(value).encode(), np.uint8).copy()


def unpacked(array: NDArray[np.uint8]) -> Any:
    return json.loads(array.tobytes())
