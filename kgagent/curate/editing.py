"""Working out one change to a graph: the facts that come and go, the labels, and the models' update."""

import zlib
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from typing import get_args

import orjson

from kgagent.claims import Claim, Constraint, Declaration, Name, Triple
from kgagent.curate import building, lessons
from kgagent.curate.history import facts_at
from kgagent.curate.spellings import Spellings
from kgagent.errors import InputError
from kgagent.formats import as_dict
from kgagent.graph.names import normalised
from kgagent.spans import Span
from kgagent.store import tensors
from kgagent.store.records import Change, Event, Fact, Kind, Label
from kgagent.store.snapshot import edited, subject
from kgagent.store.workspace import Workspace
from kgagent.verdicts import Verdict
from kgagent.verify.cascade import Cascade
from kgagent.verify.findings import Linked
from kgagent.verify.rivals import Rivals

_RECORDED = ("verdict", "probability", "reason", "explanation", "evidence", "signals")


@dataclass
class Receipt:
    """What a write did.

    Attributes:
        version: The workspace's version afterwards, which is new only if `changed`.
        labels: How many claims were labelled, confirmed or rejected.
        held_back: Supported claims that were not accepted, since they conflict or a person rejected them.
        problems: One line for each row that could not be used.
        advice: What the user should know or do next, such as a refresh.
    """

    version: int
    changed: bool = False
    added: int = 0
    removed: int = 0
    labels: int = 0
    held_back: list[Triple] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    advice: str | None = None


class Editor:
    """Gathers one change to the cascade's version. Use it while holding the write lock.

    Rows that are left out are noted in the `receipt`.
    """

    def __init__(self, workspace: Workspace, cascade: Cascade, receipt: Receipt) -> None:
        self._workspace = workspace
        self._cascade = cascade
        self._knowledge = cascade.knowledge
        self._snapshot = cascade.knowledge.snapshot
        self._spellings = Spellings(cascade.names)
        self._events: dict[Fact, Event] = {}
        self._facts: dict[tuple[str, str], dict[Fact, None]] = {}
        self._labels: dict[tuple[Fact, str | None, str | None], lessons.Lesson] = {}
        self._names: dict[str, Name] = {}
        self._declarations: dict[Declaration, bool] = {}
        self._receipt = receipt

    def decide(self, claims: Sequence[Claim], *, close: bool = False, picked: bool = False) -> None:
        """Take a person's word: claims labelled false are rejected, and all others accepted."""
        usable = self._usable(claims)
        # Only an explicit label is worth reading for and learning from: a bulk load is no sample.
        sources = self._cascade.sources if any(claim.label is not None for claim in usable) else None
        cascade = replace(self._cascade, sources=sources, ignore_labels=True)
        chunk = cascade.examine(usable)
        if chunk.outage:  # A decision must stick even if its text cannot be read.
            chunk = replace(cascade, sources=None).examine(usable)
        self._receipt.problems += [verdict.explanation for verdict in chunk.failed.values()]
        for at, (linked, verdict) in enumerate(zip(chunk.linked, cascade.decide(chunk), strict=True)):
            claim, fact = linked.claim, self._fact(linked)
            label = Label(fact, claim.label is not False, False, claim.text, claim.source, picked)
            if label.holds:
                self._add(fact, verdict, close=close)
            else:
                self._drop(fact, claim)
                if fact.dated and any(not other.dated for other in self._spans(fact)):
                    self._receipt.advice = (
                        f"{', '.join(claim.triple)}: only its dates were rejected, so it stays."
                    )
            if (earlier := self._knowledge.label(linked)) and earlier[:5] == label[:5]:
                self._labels.pop((fact, claim.text, claim.source), None)
            else:
                found = b"" if claim.label is None else tensors.packed(lessons.findings_of(chunk, at))
                self._labels[fact, claim.text, claim.source] = label, found

    def adopt(self, verdicts: Sequence[Verdict], *, close: bool = False) -> None:
        """Take the supported claims that still clash with nothing. They never become labels."""
        supported = [one for one in verdicts if one.verdict == "supported"]
        labelled = [one.claim for one in verdicts if one.claim.label is not None]
        if labelled:
            self._receipt.advice = "Labels among verdicts are not kept. `kgagent teach` takes the same file."
        denied = {
            subject(self._cascade.link(claim).ids)
            for claim in labelled
            if not claim.label and not claim.problem
        }
        denied |= {subject(label.fact.triple) for label, _ in self._labels.values() if not label.holds}
        by_claim = {id(verdict.claim): verdict for verdict in supported}
        # The graph may have changed since the verdicts were made.
        chunk = replace(self._cascade, sources=None).examine(self._usable([one.claim for one in supported]))
        with closing(Rivals(self._knowledge)) as rivals:
            rivals.note([linked for linked in chunk.linked if rivals.concern(linked.claim)])
            for at, (linked, label) in enumerate(zip(chunk.linked, chunk.labels, strict=True)):
                firm = [
                    point for found in chunk.findings.values() for point in found.points[at] if point.firm
                ]
                closes = (
                    close
                    and linked.claim.valid_from
                    and all(point.reason == "contradicted" for point in firm)
                )
                barred = not label.holds if label else bool(firm) and not closes
                if (
                    barred
                    or subject(linked.ids) in denied
                    or (rivals.concern(linked.claim) and rivals.of(linked))
                ):
                    self._receipt.held_back.append(linked.claim.triple)
                else:
                    self._add(self._fact(linked), by_claim[id(linked.claim)], close=close)

    def remove(self, claims: Sequence[Claim]) -> None:
        """Remove facts without calling them false. An undated claim removes every span of its triple."""
        for claim in self._usable(claims, storing=False):
            linked = self._cascade.link(claim)
            fact = Fact.of(linked.ids, claim)
            if not self._remove(fact) and not any(
                event.fact.triple == fact.triple for event in self._events.values()
            ):
                self._receipt.problems.append(
                    f"{', '.join(claim.triple)}: not in the graph. Check its spelling and dates."
                )
            said = self._snapshot.labels.get(subject(fact.triple))
            if said and said[-1][1].holds and not said[-1][1].taught and not self._spans(fact):
                self._labels[fact, None, None] = Label(fact, None), b""

    def drop(self, rejected: Sequence[Claim]) -> None:
        """Remove the facts that these earlier rejections, in the graph's ids, speak against."""
        for claim in rejected:
            self._drop(Fact.of(claim.triple, claim), claim)

    def name(self, names: Sequence[Name]) -> None:
        known = self._snapshot.graph.names
        latest = building.joined([*(known[name.id] for name in names if name.id in known), *names])
        self._names |= {id: name for id, name in latest.items() if name != known.get(id)}

    def declare(self, declaration: Declaration) -> None:
        relation = self._knowledge.linker.relation(declaration.relation)
        kind, value, takes = declaration.kind, declaration.value, declaration.takes
        if relation.number < 0:
            raise InputError(f"The graph has no relation {declaration.relation!r}. Check its spelling.")
        if kind not in get_args(Constraint):
            raise InputError(f"{kind!r} is no constraint. Choose from {', '.join(get_args(Constraint))}.")
        if not declaration.complete:
            raise InputError(f"The constraint {kind} takes {f'a {takes}' if takes else 'no value'}.")
        declaration, graph = declaration._replace(relation=relation.name.id), self._snapshot.graph
        if (opposite := declaration.opposite) and opposite in graph.declarations:
            raise InputError(
                f"{relation.name.name!r} is declared {opposite.kind} already. See `kgagent rules disable`."
            )
        if takes == "type" and not any(
            normalised(value) in map(normalised, graph.name(id).types) for id in graph.entities
        ):
            self._receipt.advice = f"No entity has the type {value!r}. If it is misspelt, roll this back."
        if declaration not in graph.declarations:
            self._declarations[declaration] = True

    def change(self, kind: Kind, why: str) -> Change | None:
        """Return the change with its models brought up to date, or None if there is nothing to change."""
        snapshot, structure = self._snapshot, self._knowledge.structure
        # Removals go first: a fact's dates may take the place of the undated fact.
        events = sorted(self._events.values(), key=lambda event: event.added)
        labels, names = (
            list(self._labels.values()),
            {name.id: name for name in self._spellings.merged()} | self._names,
        )
        if not (events or labels or self._names or self._declarations):
            return None
        change = Change(kind, why, events, list(names.values()), self._declarations, labels)
        graph, gained, lost = edited(snapshot.graph, events, names, self._declarations)
        if structure:
            change.patch = structure.update(graph, gained, lost)
        elif len(gained):
            facts = [*facts_at(self._workspace, snapshot.version), *(event.fact for event in events)]
            change.effort = self._workspace.effort(sorted(snapshot.lineage))
            models = building.built(facts, graph.names.values(), graph.declarations, change.effort)
            change.checkpoint = tensors.checkpoint(*models)
        learned = sum(bool(found) for _, found in labels)
        if learned and lessons.refit_due(self._workspace, snapshot, learned):
            change.fusion = lessons.fitted(self._workspace, snapshot, labels)
        return change

    def _usable(self, claims: Sequence[Claim], *, storing: bool = True) -> list[Claim]:
        usable = []
        for claim in claims:
            linked = None if claim.problem else self._cascade.link(claim)
            if not linked:
                problem = claim.problem
            elif self._knowledge.ambiguous(linked):
                problem = f"{', '.join(claim.triple)}: a name is ambiguous. Write the id."
            elif storing and claim.label is not False and linked.span.backwards:
                problem = f"{', '.join(claim.triple)}: it ends before it starts. Mend its dates."
            elif not claim.relation:
                problem = f"{claim.head}, {claim.tail}: a fact needs a relation. Give it one."
            else:
                usable.append(claim)
                continue
            self._receipt.problems.append(str(problem))
        return usable

    def _fact(self, linked: Linked) -> Fact:
        """Return a claim in the graph's ids. New things keep the first spelling that this change saw."""
        spelled = self._spellings.triple(linked.ids) if min(linked.row) < 0 else linked.ids
        head, relation, tail = (
            old if n >= 0 else new for old, new, n in zip(linked.ids, spelled, linked.row, strict=True)
        )
        return Fact.of((head, relation, tail), linked.claim)

    def _add(self, fact: Fact, verdict: Verdict, *, close: bool) -> None:
        same, span = self._spans(fact), _span(fact)
        if any(not fact.dated or _span(other) == span for other in same):
            return
        for other in same:
            if not other.dated:
                self._set(Event(other, False))
        if close and fact.valid_from:
            self._close(fact)
        record = as_dict(replace(verdict, claim=replace(verdict.claim, extra={})))
        self._set(
            Event(
                fact,
                True,
                orjson.dumps(
                    {key: record[key] for key in _RECORDED} | {"origin": _origin(verdict.claim)}
                ).decode(),
            )
        )
        new = (self._cascade.names.get(id) for id in fact.triple if id not in self._snapshot.graph.names)
        self._names |= {name.id: name for name in new if name}

    def _close(self, fact: Fact) -> None:
        """End the value that a dated fact replaces. Where several hold at once, there is no telling which."""
        others = (old for old in self._stored(fact) if old.tail != fact.tail and not old.valid_to)
        earlier = [old for old in others if _span(old).sure_start <= _span(fact).start]
        if len(earlier) > 1:
            self._receipt.advice = (
                f"{fact.head} has several open values for {fact.relation}, so none was ended."
            )
        elif earlier:
            self._set(Event(earlier[0], False))
            self._set(Event(earlier[0]._replace(valid_to=fact.valid_from), True))

    def _drop(self, fact: Fact, rejected: Claim) -> None:
        """Remove a rejected fact. That one text does not state it says nothing of a fact from elsewhere."""
        if rejected.sourced:
            pending = self._events.get(fact)
            behind = (
                pending.verdict if pending else self._workspace.verdict_behind(self._snapshot.lineage, fact)
            )
            if orjson.loads(behind or "{}").get("origin") != _origin(rejected):
                return
        self._remove(fact)

    def _remove(self, fact: Fact) -> bool:
        gone = [other for other in self._spans(fact) if not fact.dated or _span(other) == _span(fact)]
        for other in gone:
            self._set(Event(other, False))
        return bool(gone)

    def _spans(self, fact: Fact) -> list[Fact]:
        return [other for other in self._stored(fact) if other.tail == fact.tail]

    def _stored(self, fact: Fact) -> dict[Fact, None]:
        """Return the facts with the same head and relation, as this change has left them so far."""
        key = fact.head, fact.relation
        if key not in self._facts:
            self._facts[key] = dict.fromkeys(self._workspace.facts_about(self._snapshot.lineage, *key))
        return self._facts[key]

    def _set(self, event: Event) -> None:
        stored = self._stored(event.fact)
        if event.added:
            stored[event.fact] = None
        else:
            del stored[event.fact]
        if self._events.pop(event.fact, None) is None:  # Else it undoes an earlier row of this change.
            self._events[event.fact] = event


def _origin(claim: Claim) -> int:
    return zlib.crc32(repr((claim.text, claim.source)).encode())


def _span(fact: Fact) -> Span:
    return Span.parse(fact.valid_from, fact.valid_to)
