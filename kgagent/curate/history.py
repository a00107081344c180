"""What a graph held at each version, and how versions differ."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

import orjson

from kgagent.claims import Claim, Name, Triple
from kgagent.store.records import Event, Fact, Version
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


def facts_at(workspace: Workspace, version: int) -> dict[Fact, tuple[int, Event]]:
    """Return a version's facts, oldest first, each with the version and event that added it."""
    facts: dict[Fact, tuple[int, Event]] = {}
    for number, event in workspace.events(workspace.lineage(version)):
        if event.added:
            facts[event.fact] = number, event
        else:
            del facts[event.fact]
    return facts


def with_provenance(workspace: Workspace, version: int) -> Iterator[Claim]:
    """Return a version's facts, with who added each, when, why and on what evidence."""
    versions = {one.number: one for one in workspace.versions()}

    def claim(number: int, event: Event) -> Claim:
        added, verdict = versions[number], orjson.loads(event.verdict or "{}")
        extra = {"version": number, "who": added.who, "when": added.when, "why": added.why or None}
        return replace(
            event.fact.claim, extra=extra | {key: verdict.get(key) for key in ("probability", "evidence")}
        )

    return (claim(*origin) for origin in facts_at(workspace, version).values())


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


def diff(workspace: Workspace, old: int, new: int) -> Diff:
    before, after = facts_at(workspace, old), facts_at(workspace, new)
    added = [fact for fact in after if fact not in before]
    removed = [fact for fact in before if fact not in after]
    had, has = _entities(before), _entities(after)
    heirs = _heirs(added, removed, after, has)
    edits = [
        Edit("entity merged" if heir in had else "entity renamed", gone, heir) for gone, heir in heirs.items()
    ]
    named = [workspace.names(workspace.lineage(version)) for version in (old, new)]
    edits += _renamed(*named)
    edits += [
        Edit("entity new", None, id) for id in _entities(added) if id not in had and id not in heirs.values()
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


def _heirs(
    added: list[Fact], removed: list[Fact], after: Mapping[Fact, object], has: Mapping[str, None]
) -> dict[str, str]:
    """Find the entities that vanished while one other took over all their facts, two or more."""
    gaps: dict[str, list[Fact]] = defaultdict(list)
    for fact in removed:
        for id in {fact.head, fact.tail}:
            if id not in has:
                gaps[id].append(fact)
    fillers = defaultdict(list)
    for fact in added:
        for id in (fact.head, fact.tail):
            fillers[_swapped(fact, id, "")].append(id)
    heirs = {}
    for gone, facts in gaps.items():
        candidates = dict.fromkeys(id for fact in facts for id in fillers.get(_swapped(fact, gone, ""), ()))
        full = [id for id in candidates if all(_swapped(fact, gone, id) in after for fact in facts)]
        if len(facts) > 1 and len(full) == 1:
            heirs[gone] = full[0]
    return heirs


def _swapped(fact: Fact, old: str, new: str) -> Fact:
    return fact._replace(
        head=new if fact.head == old else fact.head, tail=new if fact.tail == old else fact.tail
    )


def _renamed(before: Mapping[str, Name], after: Mapping[str, Name]) -> list[Edit]:
    changed = (id for id, name in after.items() if id in before and before[id].name != name.name)
    return [Edit("entity renamed", before[id].name, after[id].name, id) for id in changed]
