"""What several providers say about the same things: the likely truth, and agreement as a signal."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Literal

import numpy as np

from kgagent import literals
from kgagent.claims import Claim
from kgagent.graph.names import identity, relation_words
from kgagent.verify import members, voting
from kgagent.verify.findings import Findings, Point

Kind = Literal["label", "single", "set", "number"]
Prior = Callable[[Sequence[Claim]], Sequence[float]]

_MOST_LABELS = 10
_WRONG_VALUES = 20
_PRIOR_LIMIT = 3.0
# Agreement has no quote or fact to show, so by itself it stays short of a verdict.
_SIGNAL_LIMIT = 2.0
_NO_ANSWER = {"not available", "n/a", "unknown", "none", "-", "?"}


@dataclass(slots=True)
class Question:
    """One head, relation and time, with all that was said about it.

    Attributes:
        claim: The first claim about it.
        said: Each provider and cell, in order.
        values: The values that each cell stands for.
        answers: The values that each provider gives.
        beliefs: The probability of each value that was given.
        estimate: For a quantity: its value, the chance that this is within the margin, and the margin.
    """

    claim: Claim
    said: dict[tuple[str, str], None] = field(default_factory=dict)
    kind: Kind = "single"
    values: dict[str, tuple[str, ...]] = field(default_factory=dict)
    answers: dict[str, tuple[str, ...]] = field(default_factory=dict)
    beliefs: dict[str, float] = field(default_factory=dict)
    estimate: tuple[float, float, float] | None = None

    def backers(self, value: str) -> list[str]:
        return [provider for provider, values in self.answers.items() if value in values]


class Poll:
    """Infers the beliefs of every question from the claims that name a provider.

    Args:
        prior: Gives the probability of claims from other evidence; 0.5 where there is none.
        kinds: For a relation, how its values compete, if that is not to be told from the data.

    Attributes:
        copies: For each provider, those whose errors it shares.
    """

    def __init__(
        self, claims: Iterable[Claim], prior: Prior | None = None, kinds: Mapping[str, Kind] | None = None
    ) -> None:
        self._head, self._relation = cache(identity), cache(lambda r: identity(relation_words(r)))
        self._prior = prior
        self.questions: dict[tuple[str | None, ...], Question] = {}
        self.copies: dict[str, set[str]] = defaultdict(set)
        for claim in claims:
            if claim.provider and claim.relation and not claim.problem:
                key = self.key(claim)
                question = self.questions.get(key) or self.questions.setdefault(key, Question(claim))
                question.said[claim.provider, claim.tail] = None
        self._providers = sorted({provider for q in self.questions.values() for provider, _ in q.said})
        self._numbers = {provider: number for number, provider in enumerate(self._providers)}

        relations = defaultdict(list)
        for key, question in self.questions.items():
            relations[key[1]].append(question)
        chosen = {self._relation(relation): kind for relation, kind in (kinds or {}).items()}
        singles, sets = [], []
        for relation, questions in relations.items():
            kind = _read(questions, chosen.get(relation or ""))
            if kind == "label":
                self._labels(questions)
            elif kind == "number":
                self._quantities(questions)
            elif kind == "set":
                sets += questions
            else:
                wrong = _wrong_values(questions)
                singles += [(question, wrong) for question in questions]
        # These are pooled, so that a provider's record on one relation counts on the others.
        if singles:
            self._singles(singles)
        if sets:
            self._sets(sets)

    def key(self, claim: Claim) -> tuple[str | None, ...]:
        return self._head(claim.head), self._relation(claim.relation), claim.valid_from, claim.valid_to

    def _labels(self, questions: list[Question]) -> None:
        options = _options(questions)
        labels = sorted({value for _, value in options})
        place = {label: number for number, label in enumerate(labels)}
        votes = self._votes(questions, lambda number, value: place[value])
        at = tuple(np.array([(place[value], number) for number, value in options]).T)
        prior = np.zeros((len(labels), len(questions)))
        prior[at] = self._log_odds(questions, options)
        belief, copies = voting.among_labels(votes, prior, np.zeros(len(questions), np.intp))
        self._record(questions, options, belief[at], copies)

    def _singles(self, singles: list[tuple[Question, float]]) -> None:
        questions = [question for question, _ in singles]
        options = _options(questions)
        votes = self._votes(questions, lambda number, value: options[number, value])
        asked = np.array([number for number, _ in options])
        wrong = np.array([count for _, count in singles], float)
        belief, copies = voting.among_values(votes, self._log_odds(questions, options), asked, wrong)
        self._record(questions, options, belief, copies)

    def _sets(self, questions: list[Question]) -> None:
        """Ask of each member whether it belongs. To leave it out is to say no."""
        options = _options(questions)
        rows = [
            (option, self._numbers[provider], value in values)
            for (number, value), option in options.items()
            for provider, values in questions[number].answers.items()
        ]
        votes = voting.Votes(*np.array(rows, np.intp).T.copy())
        # Some providers give only the best-known member, and their silence on the rest means little.
        asked, support = (
            np.array([number for number, _ in options]),
            np.bincount(votes.question, votes.answer),
        )
        most = np.zeros(len(questions))
        np.maximum.at(most, asked, support)
        lesser = (support < most[asked]).astype(np.intp)
        prior = np.stack([np.zeros(len(options)), self._log_odds(questions, options)])
        belief, copies = voting.among_labels(votes, prior, lesser)
        self._record(questions, options, belief[1], copies)

    def _quantities(self, questions: list[Question]) -> None:
        options = _options(questions)
        numbers = np.array([literals.number(value) for _, value in options], float)
        votes = self._votes(questions, lambda number, value: options[number, value])
        value, error, margin, copies = voting.among_numbers(votes, numbers)

        def near(number: int, claimed: float) -> float:
            gap, width = claimed - value[number], error[number] * math.sqrt(2)
            return (
                float(math.erf((gap + margin[number]) / width) - math.erf((gap - margin[number]) / width)) / 2
            )

        margin = 2 * margin
        for number, question in enumerate(questions):
            question.estimate = float(value[number]), near(number, value[number]), float(margin[number])
        beliefs = [near(number, claimed) for (number, _), claimed in zip(options, numbers, strict=True)]
        self._record(questions, options, np.array(beliefs), copies)

    def _votes(self, questions: list[Question], answer: Callable[[int, str], int]) -> voting.Votes:
        """Count a provider that contradicts itself by its last word."""
        flat: list[int] = []
        for number, question in enumerate(questions):
            for provider, values in question.answers.items():
                flat += (number, self._numbers[provider], answer(number, values[-1]))
        return voting.Votes(*np.array(flat, np.intp).reshape(-1, 3).T.copy())

    def _log_odds(self, questions: list[Question], options: Mapping[tuple[int, str], int]) -> voting.Floats:
        if not self._prior:
            return np.zeros(len(options))
        asked = (questions[number].claim for number, _ in options)
        claims = [
            Claim(claim.head, claim.relation, value, valid_from=claim.valid_from, valid_to=claim.valid_to)
            for claim, (_, value) in zip(asked, options, strict=True)
        ]
        chance = np.clip(np.nan_to_num(np.array(self._prior(claims), float), nan=0.5), 1e-6, 1 - 1e-6)
        return np.asarray(np.clip(np.log(chance / (1 - chance)), -_PRIOR_LIMIT, _PRIOR_LIMIT))

    def _record(
        self,
        questions: list[Question],
        options: Iterable[tuple[int, str]],
        beliefs: voting.Floats,
        copies: list[tuple[int, int]],
    ) -> None:
        for (number, value), belief in zip(options, beliefs.tolist(), strict=True):
            questions[number].beliefs[value] = belief
        for first, second in copies:
            self.copies[self._providers[first]].add(self._providers[second])
            self.copies[self._providers[second]].add(self._providers[first])


def _options(questions: list[Question]) -> dict[tuple[int, str], int]:
    """Number each question's values."""
    options: dict[tuple[int, str], int] = {}
    for number, question in enumerate(questions):
        for values in question.answers.values():
            for value in values:
                options.setdefault((number, value), len(options))
    return options


def _wrong_values(questions: list[Question]) -> float:
    """Estimate how many wrong values a question has, from how often outvoted providers coincide."""
    pairs, alike = 5.0, 1.0
    for question in questions:
        outvoted = sorted(Counter(question.answers.values()).values())[:-1]
        pairs += math.comb(sum(outvoted), 2)
        alike += sum(math.comb(count, 2) for count in outvoted)
    met = max(len(set(question.answers.values())) for question in questions) - 1
    return min(max(pairs / alike, met), _WRONG_VALUES)


def _read(questions: list[Question], kind: Kind | None) -> Kind:
    """Fill in the values and answers of one relation's questions, and return how they compete."""
    everything = Counter([cell for question in questions for _, cell in question.said])
    # Where the same few answers recur, they are spelled once for all questions.
    shared = members.whole(everything)
    distinct = len(set(shared.values()))
    labels = 1 < distinct <= _MOST_LABELS and len(questions) >= 10 * distinct
    labels = labels and not any(mark in cell for cell in everything for mark in ",;|")
    cells = [] if labels else [Counter([cell for _, cell in question.said]) for question in questions]
    split = members.splitter(cells)
    _answer(questions, [shared] * len(questions) if labels else list(map(split, cells)))

    several = [p for question in questions for p, values in question.answers.items() if len(values) > 1]
    if (
        kind is None
        and len(set(several)) > 1
        and len(several) >= 0.1 * sum(len(q.answers) for q in questions)
    ):
        kind = "set"
    if kind != "set":
        if not labels:
            # In a single value, a semicolon is text.
            _answer(
                questions, [_undivided(q.values, counts) for q, counts in zip(questions, cells, strict=True)]
            )
        for question in questions:
            question.answers = {provider: values[-1:] for provider, values in question.answers.items()}
    if kind in (None, "label") and labels and len({v for q in questions for v in q.answers.values()}) > 1:
        kind = "label"
    elif kind in (None, "number"):
        kind = "number" if _measured(questions, everything, forced=kind is not None) else "single"
    elif kind == "label":
        kind = "single"
    for question in questions:
        question.kind = kind
        if kind in ("set", "number"):
            _drop_abstentions(question)
    return kind


def _undivided(values: dict[str, tuple[str, ...]], cells: members.Cells) -> dict[str, tuple[str, ...]]:
    if all(len(parts) == 1 for parts in values.values()):
        return values
    return {
        cell: values[cell] if len(values[cell]) == 1 else one for cell, one in members.whole(cells).items()
    }


def _answer(questions: list[Question], values: list[dict[str, tuple[str, ...]]]) -> None:
    for question, meanings in zip(questions, values, strict=True):
        answers: dict[str, tuple[str, ...]] = {}
        for provider, cell in question.said:
            earlier = answers.get(provider)
            answers[provider] = tuple(dict.fromkeys(earlier + meanings[cell])) if earlier else meanings[cell]
        question.values, question.answers = meanings, answers


def _measured(questions: list[Question], cells: members.Cells, *, forced: bool) -> bool:
    """Whether the values are numbers on which providers seldom agree exactly, as with measurements."""
    numbers = {cell for cell in cells if literals.number(cell) is not None}
    if not all(any(cell in numbers for _, cell in question.said) for question in questions):
        return False
    if sum(cells[cell] for cell in numbers) < 0.8 * sum(cells.values()) and not forced:
        return False
    given = [Counter(question.answers.values()) for question in questions if len(question.answers) > 1]
    agreed = sum(max(counts.values()) * 2 > counts.total() for counts in given)
    return forced or (len(given) >= 5 and agreed * 4 < len(given))


def _drop_abstentions(question: Question) -> None:
    def means_something(value: str) -> bool:
        return (
            literals.number(value) is not None
            if question.kind == "number"
            else value.lower() not in _NO_ANSWER
        )

    answers = {
        p: kept for p, values in question.answers.items() if (kept := tuple(filter(means_something, values)))
    }
    question.answers = answers or question.answers


class Agreement:
    """How far other providers bear a claim out.

    Args:
        claims: The whole batch. Only those that name a provider are held.
        single_valued: Whether a relation, as written, has one value. Only then does another value speak
            against a claim; elsewhere a provider's silence is no denial.
    """

    def __init__(self, claims: Iterable[Claim], single_valued: Callable[[str], bool]) -> None:
        self._poll = Poll(claims)
        self._single_valued = cache(single_valued)

    def __bool__(self) -> bool:
        return any(len(question.answers) > 1 for question in self._poll.questions.values())

    def assess(self, claims: Sequence[Claim]) -> Findings:
        """Return findings for some of the batch; NaN for a claim on which no other provider bears."""
        weighed = [self._weigh(claim) for claim in claims]
        log_odds = np.array([found[0] if found else np.nan for found in weighed])
        points = [[found[1]] if found else [] for found in weighed]
        return Findings(log_odds, log_odds[:, None].astype(np.float32), points)

    def _weigh(self, claim: Claim) -> tuple[float, Point] | None:
        question = self._poll.questions.get(self._poll.key(claim)) if claim.provider else None
        values = question.values.get(claim.tail, ()) if question else ()
        if not question or not values or not all(value in question.beliefs for value in values):
            return None
        value = min(values, key=question.beliefs.__getitem__)
        # What its own provider's word is worth is taken off: a claim does not support itself.
        moved = _logit(question.beliefs[value]) - _logit(voting.ACCURACY)
        copies = self._poll.copies.get(claim.provider or "", ())
        backers = [p for p in question.backers(value) if p != claim.provider and p not in copies]
        if moved > 0 and backers:
            sentence = f"It is also given by {_listed(backers)}."
            return min(moved, _SIGNAL_LIMIT), Point(1, "weak evidence", sentence)
        best = max(question.beliefs, key=question.beliefs.__getitem__)
        rivals = [provider for provider in question.backers(best) if provider != claim.provider]
        if moved < 0 and value != best and rivals and self._single_valued(claim.relation):
            sentence = f"{best} is given instead by {_listed(rivals)}."
            instead = (claim.head, claim.relation, best)
            return max(moved, -_SIGNAL_LIMIT), Point(-1, "contradicted", sentence, suggestion=instead)
        return None


def _logit(chance: float) -> float:
    return math.log(max(chance, 1e-6) / max(1 - chance, 1e-6))


def _listed(providers: list[str]) -> str:
    *first, last = (
        providers if len(providers) < 4 else [*providers[:2], f"{len(providers) - 2} other providers"]
    )
    return f"{', '.join(first)} and {last}" if first else last
