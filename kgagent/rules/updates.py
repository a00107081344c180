"""Keeping counts current as facts come and go, with work that follows the size of the change."""

from collections.abc import Iterable, Sequence

import numpy as np

from kgagent.graph.arrays import Patch
from kgagent.graph.index import Graph, Ids
from kgagent.rules import paths, traits
from kgagent.rules.walks import Trail

TYPES_EACH = 6


def recounted(table: paths.Paths, before: Graph, after: Graph, changed: Ids) -> Patch:
    """Return the path counts that `changed` rows moved."""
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


def retallied(old: traits.Traits, names: Sequence[str], before: Graph, after: Graph, entities: Ids) -> Patch:
    """Return the cells and types that moved with these entities. `names` are those of the types."""
    width = len(old.labels)
    types = type_rows(after, entities.tolist(), names)
    room = traits.room_for(np.concatenate([np.diff(g.edges.offsets) for g in (before, after)]))
    cells, signs, retyped = [np.zeros(0, np.int64)], [np.zeros(0)], []
    for index, entity in enumerate(entities.tolist()):
        had, has = (traits.common_of(graph.edges, old, entity, room) for graph in (before, after))
        kinds = {type - 1 for type in types[index].tolist() if type}
        has = {place for place in has if place >= len(names)} | kinds
        if kinds != {place for place in had if place < len(names)}:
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
        found = (
            sorted({numbers[type] for type in graph.entity(entity).types if type in numbers}) if types else []
        )
        rows.append(([0] * TYPES_EACH + found)[-TYPES_EACH:])
    return np.array(rows, np.int32).reshape(-1, TYPES_EACH)
