"""What providers wrote about one thing, read as values, and how a relation's values compete."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Literal

from kgagent import literals
from kgagent.claims import Claim
from kgagent.verify import members

Kind = Literal["label", "single", "set", "number"]
Meanings = dict[str, tuple[str, ...]]
"""The values that each cell stands for."""

_MOST_LABELS = 10
_NO_ANSWER = {"not available", "n/a", "unknown", "none", "-", "?"}


@dataclass(slots=True)
class Question:
    """One head, relation and time, with all that was said about it.

    Attributes:
        claim: The first claim about it.
        said: Each provider and cell, in order.
        backers: For each value, the providers that give it.
        beliefs: The probability of each of those values.
        estimate: For a quantity: its value, the chance that this is within the margin, and the margin.
    """

    claim: Claim
    said: list[tuple[str, str]]
    kind: Kind = "single"
    meanings: Meanings = field(default_factory=dict)
    backers: dict[str, list[str]] = field(default_factory=dict)
    beliefs: dict[str, float] = field(default_factory=dict)
    estimate: tuple[float, float, float] | None = None

    @property
    def providers(self) -> set[str]:
        """Those who answer it."""
        return set().union(*self.backers.values())

    def count(self, meanings: Meanings, kind: Kind) -> None:
        """Find each value's backers. Where only one value can hold, a provider counts with its last."""
        self.meanings, self.kind = meanings, kind
        backers: dict[str, list[str]] = {}
        if kind == "set":
            for provider, value in dict.fromkeys((p, v) for p, cell in self.said for v in meanings[cell]):
                backers.setdefault(value, []).append(provider)
            backers = {v: by for v, by in backers.items() if v.lower() not in _NO_ANSWER} or backers
        else:
            for provider, cell in dict(self.said).items():
                backers.setdefault(meanings[cell][-1], []).append(provider)
        if kind == "number":
            backers = {v: by for v, by in backers.items() if literals.number(v) is not None}
        self.backers = backers


def read(questions: list[Question], kind: Kind | None) -> Kind:
    """Count the answers to one relation's questions, and return how they compete.

    Args:
        kind: What the user says. Values that are not labels or numbers are read as `single` all the same.
    """
    everything = Counter([cell for question in questions for _, cell in question.said])
    shared = _as_labels(everything, len(questions))
    cells = [] if shared else [Counter([cell for _, cell in dict.fromkeys(q.said)]) for q in questions]
    meanings = [shared] * len(questions) if shared else list(map(members.splitter(cells), cells))
    if kind == "set" or (kind is None and _lists_several(questions, meanings, split=not shared)):
        return _count(questions, meanings, "set")
    if shared and kind in (None, "label"):
        return _count(questions, meanings, "label")
    if not shared:
        meanings = list(map(_undivided, meanings, cells))
    _count(questions, meanings, "single")
    numeric = all(any(literals.number(value) is not None for value in q.backers) for q in questions)
    if numeric and (kind == "number" or (kind is None and _measured(questions, everything))):
        return _count(questions, meanings, "number")
    return "single"


def _count(questions: list[Question], meanings: list[Meanings], kind: Kind) -> Kind:
    for question, meaning in zip(questions, meanings, strict=True):
        question.count(meaning, kind)
    return kind


def _as_labels(cells: members.Cells, questions: int) -> Meanings | None:
    """Where the same few answers recur, spell them once for all questions."""
    shared = members.whole(cells)
    distinct = len(set(shared.values()))
    recur = 1 < distinct <= min(_MOST_LABELS, questions // 10)
    return shared if recur and not any(mark in cell for cell in cells for mark in ",;|") else None


def _lists_several(questions: list[Question], meanings: list[Meanings], *, split: bool) -> bool:
    """Whether a tenth of the answers, from at least two providers, have several values."""
    answers, several = 0, []
    for question, meaning in zip(questions, meanings, strict=True):
        providers = len(dict(question.said))
        answers += providers
        if split or providers < len(question.said):
            given = {(provider, value) for provider, cell in question.said for value in meaning[cell]}
            several += [p for p, count in Counter([p for p, _ in given]).items() if count > 1]
    return len(set(several)) > 1 and len(several) >= 0.1 * answers


def _undivided(meanings: Meanings, cells: members.Cells) -> Meanings:
    """In a single value, a semicolon is text."""
    if all(len(values) == 1 for values in meanings.values()):
        return meanings
    whole = members.whole(cells)
    return {cell: values if len(values) == 1 else whole[cell] for cell, values in meanings.items()}


def _measured(questions: list[Question], cells: members.Cells) -> bool:
    """Whether most values are numbers, on which providers seldom agree exactly, as with measurements."""
    numbers = sum(count for cell, count in cells.items() if literals.number(cell) is not None)
    support = [[len(by) for by in question.backers.values()] for question in questions]
    agreed = [2 * max(counts) > sum(counts) for counts in support if sum(counts) > 1]
    return numbers >= 0.8 * sum(cells.values()) and len(agreed) >= 5 and 4 * sum(agreed) < len(agreed)
