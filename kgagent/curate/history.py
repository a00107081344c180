"""What a graph held at each version, how versions differ, and their export."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import starmap
from typing import Literal, NamedTuple

import orjson

from kgagent import formats
from kgagent.claims import Claim, Triple
from kgagent.formats.files import RDF_KINDS, PathLike, kind_of
from kgagent.store import snapshot
from kgagent.store.records import Event, Fact, Version
from kgagent.store.snapshot import Snapshot
from kgagent.store.workspace import Workspace


class Edit(NamedTuple):
    """A change as a person would name it. `old` and `new` are entity ids, or names for a new name."""

    kind: Literal["value replaced", "dates changed", "entity new", "entity renamed", "entity merged"]
    old: str | None
    new: str
    head: str | None = None
    relation: str | None = None


@dataclass(frozen=True)
class Diff:
    added: list[Fact]
    removed: list[Fact]
    edits: list[Edit]


class Moment(NamedTuple):
    """A fact came or went in a version."""

    version: Version
    fact: Fact
    added: bool


def facts_at(workspace: Workspace, version: int) -> Iterator[Fact]:
    """Yield a version's facts, oldest first."""
    return (event.fact for _, event in _standing(workspace, version))


def _standing(workspace: Workspace, version: int) -> Iterator[tuple[int, Event]]:
    """Yield the events that added a version's facts, each with its own version."""
    lineage = workspace.lineage(version)
    gone = {event.fact: number for number, event in workspace.events(lineage[1:], "NOT added")}
    return (one for one in workspace.events(lineage, "added") if gone.get(one[1].fact, 0) < one[0])


def export(workspace: Workspace, version: int, path: PathLike) -> None:
    """Write a version's facts, with who added each, when, why and on what evidence."""
    lineage, versions = workspace.lineage(version), {one.number: one for one in workspace.versions()}
    # In RDF that takes eight more triples a fact, which would bury the graph that the user brought.
    unmarked = 1 if kind_of(path) in RDF_KINDS else None

    def claim(number: int, event: Event) -> Claim:
        if number == unmarked:
            return event.fact.claim
        added, verdict = versions[number], orjson.loads(event.verdict or "{}")
        extra = {"version": number, "who": added.who, "when": added.when, "why": added.why or None}
        return replace(
            event.fact.claim, extra=extra | {key: verdict.get(key) for key in ("probability", "evidence")}
        )

    declared = [one for one, holds in workspace.declarations(lineage).items() if holds]
    formats.write_facts(
        path, starmap(claim, _standing(workspace, version)), workspace.names(lineage), declared
    )


def history(workspace: Workspace, about: str | Triple) -> list[Moment]:
    """Return each time that a triple, or a fact about an entity, came or went, rollbacks included."""
    versions = workspace.versions()
    where = (
        ("? IN (head, tail)", about)
        if isinstance(about, str)
        else ("(head, relation, tail) = (?, ?, ?)", *about)
    )
    events = defaultdict(list)
    for number, event in workspace.events([version.number for version in versions], *where):
        events[number].append(event)
    states: list[dict[Fact, None]] = [{}]
    moments = []
    for version in versions:
        state, before = states[version.parent or 0], states[-1]
        if version.number in events:
            present = dict.fromkeys(state, True) | {
                event.fact: event.added for event in events[version.number]
            }
            state = {fact: None for fact, added in present.items() if added}
        if state is not before:
            moments += [Moment(version, fact, False) for fact in before if fact not in state]
            moments += [Moment(version, fact, True) for fact in state if fact not in before]
        states.append(state)
    return moments


def changes(workspace: Workspace, old: int, new: int) -> tuple[list[Fact], list[Fact]]:
    """Return the facts added and removed. Only the versions that the two do not share are read."""
    before, after = workspace.lineage(old), workspace.lineage(new)
    gains: dict[Fact, int] = defaultdict(int)
    for sign, own, other in (-1, before, set(after)), (1, after, set(before)):
        for _, event in workspace.events([number for number in own if number not in other]):
            gains[event.fact] += sign if event.added else -sign
    return [f for f, gain in gains.items() if gain > 0], [f for f, gain in gains.items() if gain < 0]


def diff(workspace: Workspace, old: int, new: int) -> Diff:
    added, removed = changes(workspace, old, new)
    before, after = snapshot.load(workspace, old), snapshot.load(workspace, new)
    heirs = _heirs(added, removed, workspace, after)
    edits = [
        Edit("entity merged" if _mentions(before, heir) else "entity renamed", gone, heir)
        for gone, heir in heirs.items()
    ]
    for id in workspace.names(sorted(before.lineage ^ after.lineage)):
        was, now = before.graph.names.get(id), after.graph.names.get(id)
        if was and now and was.name != now.name:
            edits.append(Edit("entity renamed", was.name, now.name, id))
    taken = set(heirs.values())
    edits += [
        Edit("entity new", None, id)
        for id in _entities(added)
        if not _mentions(before, id) and id not in taken
    ]
    lost = defaultdict(list)
    for fact in removed:
        if fact.head not in heirs and fact.tail not in heirs:
            lost[fact.head, fact.relation].append(fact.tail)
    for fact in added:
        if tails := lost.get((fact.head, fact.relation)):
            tail = tails.pop(tails.index(fact.tail) if fact.tail in tails else 0)
            kind: Literal["dates changed", "value replaced"] = (
                "dates changed" if tail == fact.tail else "value replaced"
            )
            edits.append(Edit(kind, tail, fact.tail, fact.head, fact.relation))
    return Diff(added, removed, edits)


def _entities(facts: Iterable[Fact]) -> dict[str, None]:
    return {id: None for fact in facts for id in (fact.head, fact.tail)}


def _mentions(state: Snapshot, id: str) -> bool:
    number, offsets = state.graph.entities.get(id), state.graph.edges.offsets
    return number is not None and bool(offsets[number] < offsets[number + 1])


def _heirs(added: list[Fact], removed: list[Fact], workspace: Workspace, after: Snapshot) -> dict[str, str]:
    """Find the entities that vanished while one other took over all their facts, two or more."""

    def stands(fact: Fact) -> bool:
        return fact in workspace.facts_about(after.lineage, *fact.triple)

    gaps: dict[str, list[Fact]] = defaultdict(list)
    for fact in removed:
        for id in {fact.head, fact.tail}:
            if not _mentions(after, id):
                gaps[id].append(fact)
    fillers = defaultdict(list)
    for fact in added:
        for id in (fact.head, fact.tail):
            fillers[_swapped(fact, id, "")].append(id)
    heirs = {}
    for gone, facts in gaps.items():
        candidates = dict.fromkeys(id for fact in facts for id in fillers.get(_swapped(fact, gone, ""), ()))
        full = [id for id in candidates if all(stands(_swapped(fact, gone, id)) for fact in facts)]
        if len(facts) > 1 and len(full) == 1:
            heirs[gone] = full[0]
    return heirs


def _swapped(fact: Fact, old: str, new: str) -> Fact:
    return fact._replace(
        head=new if fact.head == old else fact.head, tail=new if fact.tail == old else fact.tail
    )
