"""An audit's findings beyond the verdicts, as tables."""

from collections import Counter, defaultdict

import numpy as np

from kgagent.curate.audit_duplicates import duplicates
from kgagent.curate.audit_patterns import Summary, summarise
from kgagent.curate.audit_types import type_fits
from kgagent.progress import task
from kgagent.report import Section
from kgagent.verify.structure import Structure
from kgagent.verify.structure.columns import literal

_ROWS = 100
_PATTERNS = 30
_SUSPECT = 0.4
_USUALLY = 0.8
_MEMBERS = 10


def survey(structure: Structure) -> list[Section]:
    """Return the tables that have any rows: types, duplicates, and what is normal, strange and missing."""
    if not len(structure.graph):
        return []
    with task("Surveying the graph"):
        summary = summarise(structure.graph, _kinds(structure))
        tables = [_types(structure), _duplicates(structure)]
        tables += [table(structure, summary) for table in (_normal, _strange, _missing)]
    return [_shortened(table) for table in tables if table.rows]


def _types(structure: Structure) -> Section:
    rows = [
        (*_named(structure, fit.entity), fit.type, fit.best, round(float(fit.suspicion), 2))
        for fit in type_fits(structure.graph)
        if fit.suspicion >= _SUSPECT
    ]
    note = "Their facts are unlike those of others with the stated type. Suspicion runs from 0 to 1."
    return Section("Doubtful types", ("Entity", "Id", "Stated type", "Looks like", "Suspicion"), rows, note)


def _duplicates(structure: Structure) -> Section:
    rows = [
        (
            *_named(structure, pair.one),
            *_named(structure, pair.other),
            f"{pair.names:.0%}",
            f"{pair.shared} of {pair.facts}",
        )
        for pair in duplicates(structure)
    ]
    columns = "Entity", "Id", "May be", "Its id", "Names alike", "Facts shared"
    return Section("Likely duplicates", columns, rows, "Nothing was merged.")


def _normal(structure: Structure, summary: Summary) -> Section:
    names, rows = summary.names, []
    for pattern in summary.patterns[:_PATTERNS]:
        head, tail = (pattern.other, pattern.kind) if pattern.label & 1 else (pattern.kind, pattern.other)
        relation = structure.graph.relation(pattern.label >> 1).name
        held = f"{pattern.holders:,} of {pattern.members:,} ({names[pattern.kind]})"
        rows.append((names[head], relation, names[tail], pattern.facts, held, round(pattern.bits)))
    explained = 1 - len(summary.unexplained) / len(structure.graph)
    note = f"{len(summary.patterns)} patterns explain {explained:.0%} of the facts. These save the most."
    return Section(
        "What is normal", ("Head", "Relation", "Tail", "Facts", "Held by", "Bits saved"), rows, note
    )


def _strange(structure: Structure, summary: Summary) -> Section:
    """Blame a fact on the end whose kinds no pattern of its relation has there."""
    graph, kinds = structure.graph, summary.kinds.tolist()
    expected = defaultdict(set)
    for pattern in summary.patterns:
        expected[pattern.label].add(pattern.kind)
        expected[pattern.label ^ 1].add(pattern.other)
    sizes = np.bincount(graph.triples[:, 1])
    odd = np.bincount(summary.unexplained[:, 1], minlength=len(sizes))
    bits: defaultdict[int, float] = defaultdict(float)
    broken = defaultdict(list)
    for row in summary.unexplained[
        odd[summary.unexplained[:, 1]] <= (1 - _USUALLY) * sizes[summary.unexplained[:, 1]]
    ].tolist():
        for side in range(2):
            entity = row[2 * side]
            if kinds[entity][0] >= 0 and expected[2 * row[1] + side].isdisjoint(kinds[entity]):
                bits[entity] += np.log2(sizes[row[1]] / odd[row[1]])
                broken[entity].append(row)
    degrees = np.diff(graph.edges.offsets)
    rows = [
        (
            *_named(structure, entity),
            summary.names[kinds[entity][0]],
            f"{len(broken[entity])} of {degrees[entity]}",
            structure.voice.fact(*broken[entity][0])[0],
        )
        for entity in sorted(bits, key=lambda entity: -bits[entity] / (len(broken[entity]) + 1))
    ]
    note = "They take part in a relation that the patterns keep for other kinds of entity."
    return Section(
        "What is strange", ("Entity", "Id", "Kind", "Facts that fit no pattern", "For example"), rows, note
    )


def _missing(structure: Structure, summary: Summary) -> Section:
    degrees = np.diff(structure.graph.edges.offsets)
    found: dict[tuple[int, int], tuple[float, str]] = {}
    roles = {(p.kind, p.label) for p in summary.patterns} | {(p.other, p.label ^ 1) for p in summary.patterns}
    for kind, label in sorted(roles):
        members = np.flatnonzero((summary.kinds == kind).any(axis=1))
        lacking = np.setdiff1d(members, structure.constraints.holders(label))
        share = 1 - len(lacking) / len(members)
        if share >= _USUALLY and len(members) >= _MEMBERS:
            basis = f"{len(members) - len(lacking):,} of {len(members):,} ({summary.names[kind]})"
            for entity in lacking.tolist():
                if not literal(structure.graph, entity):
                    found[entity, label] = max(found.get((entity, label), (0.0, "")), (share, basis))
    # The surest first, but each kind of gap in turn, so that one of them does not fill the table.
    seen: Counter[int] = Counter()
    rows = []
    for (entity, label), (_, basis) in sorted(
        found.items(), key=lambda item: (-item[1][0], -degrees[item[0][0]])
    ):
        seen[label] += 1
        relation = structure.graph.relation(label >> 1).name
        rows.append(
            (seen[label], (*_named(structure, entity), f"{relation}{' (as tail)' * (label & 1)}", basis))
        )
    ordered = [row for _, row in sorted(rows, key=lambda pair: pair[0])]
    note = "`kgagent predict` suggests values."
    return Section("What is missing", ("Entity", "Id", "Lacks", "Held by"), ordered, note)


def _kinds(structure: Structure) -> list[tuple[str, ...]]:
    """Return each entity's types. One with none is known by the commonest of its roles."""
    graph = structure.graph
    offsets, labels, _ = graph.edges
    holders = np.array(
        [len(structure.constraints.holders(label)) for label in range(2 * len(graph.relations))]
    )
    found: list[tuple[str, ...]] = []
    for entity, id in enumerate(graph.entity_ids):
        own, types = labels[offsets[entity] : offsets[entity + 1]], graph.name(id).types
        if not len(own):
            found.append(())
        elif value := literal(graph, entity):
            found.append(("date" if value.is_date else "number",))
        else:
            label = int(own[holders[own].argmax()])
            found.append(
                types or (f"{'tail' if label & 1 else 'head'} of {structure.voice.relation(label >> 1)}",)
            )
    return found


def _named(structure: Structure, entity: int) -> tuple[str, str]:
    return structure.voice.entity(entity), structure.graph.entity_ids[entity]


def _shortened(table: Section) -> Section:
    more = f" The first {_ROWS} of {len(table.rows):,} are shown." * (len(table.rows) > _ROWS)
    return Section(table.title, table.columns, table.rows[:_ROWS], table.note + more)
