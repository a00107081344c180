"""One version of a workspace in memory: a checkpoint, with the later changes replayed on it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from zlib_ng.zlib_ng import crc32

from kgagent.claims import Declaration, Name, Triple
from kgagent.graph.arrays import Arrays, patched
from kgagent.graph.index import Graph, Ids, Row
from kgagent.graph.names import identity, relation_identity
from kgagent.spans import Span
from kgagent.store.records import Event, Label
from kgagent.store.tensors import load_checkpoint
from kgagent.store.workspace import Workspace

Labels = Mapping[Triple, tuple[tuple[int, Label], ...]]
"""Numbered labels, oldest first, by the `subject` that they speak of."""


@dataclass(frozen=True)
class Snapshot:
    """Immutable, so a reader keeps one version for as long as it likes."""

    version: int
    lineage: frozenset[int]
    graph: Graph
    models: Arrays
    fusion: Arrays
    labels: Labels

    @property
    def stamp(self) -> int:
        """A checksum that tells this state from that of another workspace."""
        graph = self.graph
        entities, names = graph.entities, graph.names
        words = self.version, entities.later, names.later, graph.relation_ids, graph.spans, self.labels
        stamp = crc32(repr((words, graph.declarations)).encode())
        for arrays in graph.edges._asdict(), entities.arrays, names.arrays, self.models, self.fusion:
            for array in arrays.values():
                stamp = crc32(np.ascontiguousarray(array).data, stamp)
        return stamp


def subject(triple: Triple) -> Triple:
    """Return what all spellings of a triple share."""
    return identity(triple[0]), relation_identity(triple[1]), identity(triple[2])


def load(workspace: Workspace, version: int, known: Snapshot | None = None) -> Snapshot:
    """Read a version; only what is new in it, if it descends from a `known` one."""
    lineage = workspace.lineage(version)
    if known is None or known.version not in lineage:
        known = Snapshot(0, frozenset(), Graph.build(), {}, {}, {})
    new = replayed = named = [number for number in lineage if number > known.version]
    graph, models = known.graph, dict(known.models)
    if found := workspace.checkpoint(new):
        replayed = [number for number in new if number > found[0]]
        graph, models = load_checkpoint(found[1])
        graph = replace(graph, declarations=known.graph.declarations)
        named = replayed if graph.names.arrays else lineage
    events = [event for _, event in workspace.events(replayed)]
    graph, _, _ = edited(graph, events, workspace.names(named), workspace.declarations(new))
    patched(models, *workspace.patches(replayed))
    fusion = workspace.fusion(new)
    labels = labelled(known.labels, workspace.labels(new))
    return Snapshot(
        version, frozenset(lineage), graph, models, known.fusion if fusion is None else fusion, labels
    )


def labelled(known: Labels, new: Mapping[int, Label]) -> Labels:
    labels = dict(known)
    for number, label in new.items():
        key = subject(label.fact.triple)
        labels[key] = tuple(sorted((dict(labels.get(key, ())) | {number: label}).items()))
    return labels


def edited(
    graph: Graph, events: Sequence[Event], names: Mapping[str, Name], declarations: Mapping[Declaration, bool]
) -> tuple[Graph, Ids, Ids]:
    """Return the graph after these events, and the rows that it gained and lost."""
    if names:
        graph = replace(graph, names=graph.names.updated(names))
    if declarations:
        every = {**dict.fromkeys(graph.declarations, True), **declarations}
        graph = replace(graph, declarations=tuple(one for one, holds in every.items() if holds))
    if not events:
        return graph, np.zeros((0, 3), np.int32), np.zeros((0, 3), np.int32)
    graph, rows = graph.extended([event.fact.triple for event in events])
    spans = dict(graph.spans)
    present: dict[Row, bool] = {}
    for row, (fact, added, _) in zip(map(tuple, rows.tolist()), events, strict=True):
        if fact.dated:
            times, span = list(spans.pop(row, ())), Span.parse(fact.valid_from, fact.valid_to)
            if added:
                times.append(span)
            else:
                times.remove(span)
            if times:
                spans[row] = tuple(times)
        present[row] = added or row in spans
    touched = np.array(list(present), np.int32)
    before, after = graph.contains(touched), np.array(list(present.values()))
    gained, lost = touched[after & ~before], touched[before & ~after]
    return replace(graph.changed(gained, lost), spans=spans), gained, lost
