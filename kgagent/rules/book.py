"""The rules and constraints that people and LLMs suggested, and what was decided about each."""

from collections.abc import Callable, Iterable, Mapping
from typing import Literal, NamedTuple

import numpy as np

from kgagent.claims import Declaration, Triple
from kgagent.errors import InputError
from kgagent.graph.arrays import Arrays, Patch
from kgagent.graph.index import Graph
from kgagent.rules.constants import body_holders
from kgagent.rules.grounding import as_row, body_facts, cases
from kgagent.rules.model import Rules, packed, unpacked
from kgagent.rules.notation import Parser, written
from kgagent.rules.rule import NONE, Rule
from kgagent.rules.trial import Trial

Origin = Literal["mined", "llm", "user", "imported"]
Status = Literal["kept", "pending", "approved", "disabled"]
IN_FORCE = "kept", "approved"

# People's word, in cases. An approval says 0.9 until the data outweighs it. A reviewed consequence
# counts for more than a stored one, as it is the kind of claim that the rule will be asked about.
APPROVAL = 18, 20
REVIEW = 5


class Entry(NamedTuple):
    """A rule or constraint, written with ids so that it outlives a rebuild.

    Attributes:
        reviews: Claims that the rule speaks on, each with whether a person found it true.
    """

    text: str
    origin: Origin
    status: Status
    reviews: tuple[tuple[Triple, bool], ...] = ()


class Outcome(NamedTuple):
    """What became of a suggestion. `rule` is as it was read, or as it was given if it could not be."""

    rule: str
    result: Literal["kept", "pending", "known", "dropped", "unreadable"]
    why: str


def entries_of(rules: Rules) -> list[Entry]:
    return [
        Entry(text, origin, status, tuple((tuple(triple), holds) for triple, holds in reviews))
        for text, origin, status, reviews in unpacked(rules.arrays()["book.entries"])
    ]


class Book:
    """Gathers decisions about rules; `patch` then gives the change to the `Rules`, which stay as they were.

    Methods that take a rule's text raise `InputError` if it cannot be read.
    """

    def __init__(self, graph: Graph, rules: Rules, earlier: Rules | None = None) -> None:
        """After a rebuild, pass the rules from before it as `earlier`, to carry their entries over."""
        self.graph, self.rules = graph, rules
        self.trial = Trial(graph, rules)
        self.entries: dict[Rule | Declaration, Entry] = {}
        self._parser = Parser(graph, rules.types)
        self._idle: list[Entry] = []  # These name something that the graph no longer has.
        for entry in entries_of(earlier or rules):
            try:
                self.entries[self._parser.parse(entry.text)] = entry
            except InputError:
                self._idle.append(entry)
        for item in graph.declarations:  # To declare a constraint lifts an earlier ban on it.
            if item in self.entries and self.entries[item].status == "disabled":
                self.entries[item] = self.entries[item]._replace(status="approved")
        self._mined = {rule: place for place, rule in enumerate(rules.path_rules())}

    def text(self, item: Rule | Declaration, *, ids: bool = False) -> str:
        return written(self.graph, item, self.rules.types, ids=ids)

    def decide(self, text: str, status: Literal["approved", "disabled", "kept"]) -> str:
        """Approve or disable a rule or constraint, new or not, and return it as read.

        `kept` takes either back, and leaves the rule to the data.
        """
        item = self._parser.parse(text)
        opposite = item.opposite if isinstance(item, Declaration) and status == "approved" else None
        if opposite and opposite in self.graph.declarations:
            raise InputError(f"{self.text(opposite)} is declared already. Disable it first.")
        chosen: Status = status
        if status == "kept" and isinstance(item, Declaration):
            chosen = "kept" if self.trial.results([item])[0].standing == "kept" else "pending"
        self.entries[item] = self._entry(item)._replace(status=chosen)
        return self.text(item)

    def consequences(self, text: str, limit: int = 10) -> list[Triple]:
        """Return claims to review: ones that the rule speaks on, and that are neither stored nor reviewed."""
        rule = self._rule(text)
        seen = dict(self._entry(rule).reviews)
        found: list[Triple] = []
        # In random order: those whose X has a value already are the likeliest to be wrong.
        for start, end in cases(self.graph, self.rules.traits, rule, stored=False, telling=False):
            if len(found) >= limit:
                break
            if (triple := self.graph.fact(*as_row(start, rule.label, end))) not in seen:
                found.append(triple)
        return found

    def review(self, text: str, verdicts: Mapping[Triple, bool]) -> None:
        """Record which claims, in the graph's ids, are true. The rule must speak on each."""
        rule, graph = self._rule(text), self.graph
        for head, relation, tail in verdicts:
            row = (
                graph.entities.get(head, NONE),
                graph.relations.get(relation, NONE),
                graph.entities.get(tail, NONE),
            )
            start, end = row[:: -2 if rule.label & 1 else 2]
            fits = min(row) >= 0 and row[1] == rule.label >> 1 and rule.constant in (NONE, end)
            if fits and rule.constant != NONE:
                fits = start in body_holders(graph, self.rules.traits, rule)
            if not fits or body_facts(graph, rule, start, end) is None:
                raise InputError(
                    f"The rule says nothing of ({head}, {relation}, {tail}). Leave that claim out."
                )
        entry = self._entry(rule)
        status = "kept" if entry.status == "pending" and verdicts else entry.status
        reviews = dict(entry.reviews) | dict(verdicts)
        self.entries[rule] = entry._replace(status=status, reviews=tuple(reviews.items()))

    def screen(
        self, texts: Iterable[str], origin: Origin, decode: Callable[[str], str] = str
    ) -> list[Outcome]:
        """Test suggestions on the graph, once each, and enter those that hold or cannot be tested."""
        parser = Parser(self.graph, self.rules.types, decode)
        outcomes = []
        items: dict[Rule | Declaration, None] = {}
        for text in dict.fromkeys(texts):
            try:
                items[parser.parse(text)] = None
            except InputError as error:
                outcomes.append(Outcome(text, "unreadable", str(error)))
        new = []
        for item in items:
            if entry := self.entries.get(item):
                outcomes.append(Outcome(self.text(item), "known", f"already {entry.status}"))
            elif item in self._mined:
                outcomes.append(Outcome(self.text(item), "known", "already mined"))
            elif item in self.graph.declarations:
                outcomes.append(Outcome(self.text(item), "known", "already declared"))
            elif origin == "imported" and isinstance(item, Rule) and item.constant != NONE:
                outcomes.append(Outcome(self.text(item), "known", "every rule of this shape is counted"))
            else:
                new.append(item)
        for item, (standing, why) in zip(new, self.trial.results(new), strict=True):
            outcomes.append(Outcome(self.text(item), standing, why))
            if standing != "dropped":
                self.entries[item] = Entry(self.text(item, ids=True), origin, standing)
        return outcomes

    def declarations(self) -> list[Declaration]:
        """Return the constraints in force."""
        active = (item for item, entry in self.entries.items() if entry.status in IN_FORCE)
        return [item for item in active if isinstance(item, Declaration)]

    def patch(self) -> Patch:
        rules = {item: entry for item, entry in self.entries.items() if isinstance(item, Rule)}
        constant = {rule: entry for rule, entry in rules.items() if rule.constant != NONE}
        muted = [
            (rule.label, rule.constant, rule.first, rule.end if rule.type == NONE else rule.type)
            for rule, entry in constant.items()
            if entry.status == "disabled"
        ]
        arrays = self._paths({rule: entry for rule, entry in rules.items() if rule not in constant})
        arrays |= {
            "book.entries": packed([*self.entries.values(), *self._idle]),
            "book.rules": np.array(list(constant), np.int32).reshape(-1, 8),
            "book.word": np.array([word(*pair) for pair in constant.items()], np.float32).reshape(-1, 2),
            "traits.muted": np.array(muted, np.int32).reshape(-1, 4),
        }
        patch: Patch = {}
        for name, new in arrays.items():
            old = self.rules.arrays()[name]
            # A patch cannot shorten an array: text is padded with spaces, tables with -2.
            filler = np.full_like(old[len(new) :], ord(" ") if name == "book.entries" else -2)
            new = np.concatenate([new, filler])
            same = (new[: len(old)] == old).all(axis=tuple(range(1, old.ndim)))
            if len(rows := np.flatnonzero(~np.pad(same, (0, len(new) - len(old))))):
                patch[name] = rows, new[rows]
        return patch

    def _paths(self, entries: Mapping[Rule, Entry]) -> Arrays:
        active = (rule for rule, entry in entries.items() if entry.status in IN_FORCE)
        new = [rule for rule in active if rule not in self._mined]
        table = self.rules.paths.joined(self.trial.counted(new))
        for place, rule in enumerate([*self._mined, *new]):
            if entry := entries.get(rule):
                table.enabled[place], table.word[place] = entry.status != "disabled", word(rule, entry)
        return table.pick(np.argsort(table.rows[::2, 0], kind="stable")).arrays()

    def _entry(self, item: Rule | Declaration) -> Entry:
        origin: Origin = "mined" if item in self._mined else "user"
        return self.entries.get(item) or Entry(self.text(item, ids=True), origin, "kept")

    def _rule(self, text: str) -> Rule:
        item = self._parser.parse(text)
        if isinstance(item, Declaration):
            raise InputError(f"{text} is a constraint, and has no consequences. Approve or disable it.")
        return item


def word(rule: Rule, entry: Entry) -> tuple[float, float]:
    """Return the support and the cases that people add to a rule's own."""
    if entry.status == "disabled":
        return 0, 0
    right = sum(holds != rule.negative for _, holds in entry.reviews)
    support, weight = APPROVAL if entry.status == "approved" else (1, 4) if entry.reviews else (0, 0)
    return support + REVIEW * right, weight + REVIEW * len(entry.reviews)
