"""The likely truth of what several providers say about the same things."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache
from itertools import chain

import numpy as np

from kgagent import literals
from kgagent.claims import Claim
from kgagent.graph.names import identity, relation_words
from kgagent.verify import voting
from kgagent.verify.copying import Floats, Votes
from kgagent.verify.questions import Kind, Question, read

Prior = Callable[[Sequence[Claim]], Sequence[float]]

_WRONG_VALUES = 20
_PRIOR_LIMIT = 3.0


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
        self.questions: dict[tuple[str | None, ...], Question] = {}
        self.copies: dict[str, set[str]] = defaultdict(set)
        relations = defaultdict(list)
        for claim in claims:
            if claim.provider and claim.relation and not claim.problem:
                key = self.key(claim)
                if (question := self.questions.get(key)) is None:
                    question = self.questions[key] = Question(claim, [])
                    relations[key[1]].append(question)
                question.said.append((claim.provider, claim.tail))

        def settle(questions: list[Question], infer: Callable[..., voting.Inferred], *more: object) -> None:
            ballot = _Ballot(questions, prior)
            inferred = infer(ballot, *more)
            for (number, value), belief in zip(ballot.options, inferred.belief.tolist(), strict=True):
                questions[number].beliefs[value] = belief
            for first, second in inferred.copies:
                self.copies[ballot.providers[first]].add(ballot.providers[second])
                self.copies[ballot.providers[second]].add(ballot.providers[first])

        chosen = {self._relation(relation): kind for relation, kind in (kinds or {}).items()}
        # Sets and single values are pooled, so that a provider's record on one relation counts on the others.
        sets, singles, wrong = [], [], []
        for relation, questions in relations.items():
            kind = read(questions, chosen.get(relation or ""))
            if kind == "set":
                sets += questions
            elif kind == "single":
                singles += questions
                wrong += [_wrong_values(questions)] * len(questions)
            else:
                settle(questions, _Ballot.labels if kind == "label" else _Ballot.quantities)
        if singles:
            settle(singles, _Ballot.singles, np.array(wrong, float))
        if sets:
            settle(sets, _Ballot.sets)

    def key(self, claim: Claim) -> tuple[str | None, ...]:
        return self._head(claim.head), self._relation(claim.relation), claim.valid_from, claim.valid_to


class _Ballot:
    """Questions as arrays. Each way to infer returns a belief for each option.

    Attributes:
        options: The number of a question, and a value that it was given.
    """

    def __init__(self, questions: list[Question], prior: Prior | None) -> None:
        self._questions, self._prior = questions, prior
        self.options = [(number, value) for number, one in enumerate(questions) for value in one.backers]
        backers = [by for question in questions for by in question.backers.values()]
        self.providers = sorted(set().union(*backers))
        self._numbers = {provider: number for number, provider in enumerate(self.providers)}
        self._asked = np.array([number for number, _ in self.options])
        self._support = np.fromiter(map(len, backers), np.intp)
        option = np.repeat(np.arange(len(backers)), self._support)
        provider = np.fromiter(map(self._numbers.__getitem__, chain.from_iterable(backers)), np.intp)
        self._votes = Votes(self._asked[option], provider, option)

    def labels(self) -> voting.Inferred:
        values = [value for _, value in self.options]
        places = {value: place for place, value in enumerate(sorted(set(values)))}
        label = np.array([places[value] for value in values])
        prior = np.zeros((max(len(places), 2), len(self._questions)))
        prior[label, self._asked] = self._log_odds()
        belief, copies = voting.among_labels(self._votes._replace(answer=label[self._votes.answer]), prior)
        return voting.Inferred(belief[label, self._asked], copies)

    def singles(self, wrong: Floats) -> voting.Inferred:
        return voting.among_values(self._votes, self._log_odds(), self._asked, wrong)

    def sets(self) -> voting.Inferred:
        """Ask of each member whether it belongs. To leave it out is to say no."""
        asked = [sorted(question.providers) for question in self._questions]
        rows = []
        for option, (number, value) in enumerate(self.options):
            backers = set(self._questions[number].backers[value])
            rows += [(option, self._numbers[provider], provider in backers) for provider in asked[number]]
        # Some providers give only the best-known member, and their silence on the rest means little.
        most = np.zeros(len(asked), np.intp)
        np.maximum.at(most, self._asked, self._support)
        lesser = (self._support < most[self._asked]).astype(np.intp)
        return voting.among_members(Votes(*np.array(rows, np.intp).T.copy()), self._log_odds(), lesser)

    def quantities(self) -> voting.Inferred:
        """Also give each question its estimate."""
        numbers = np.array([literals.number(value) for _, value in self.options], float)
        value, error, usual, copies = voting.among_numbers(self._votes, numbers)
        margin = 2 * usual

        def near(number: int, claimed: float) -> float:
            gap, width = claimed - value[number], error[number] * math.sqrt(2)
            return (math.erf((gap + margin[number]) / width) - math.erf((gap - margin[number]) / width)) / 2

        for number, question in enumerate(self._questions):
            question.estimate = float(value[number]), near(number, value[number]), float(margin[number])
        return voting.Inferred(np.array(list(map(near, self._asked, numbers))), copies)

    def _log_odds(self) -> Floats:
        if not self._prior:
            return np.zeros(len(self.options))
        claims = [
            Claim(claim.head, claim.relation, value, valid_from=claim.valid_from, valid_to=claim.valid_to)
            for claim, value in ((self._questions[number].claim, value) for number, value in self.options)
        ]
        chance = np.clip(np.nan_to_num(np.array(self._prior(claims), float), nan=0.5), 1e-6, 1 - 1e-6)
        return np.asarray(np.clip(np.log(chance / (1 - chance)), -_PRIOR_LIMIT, _PRIOR_LIMIT))


def _wrong_values(questions: list[Question]) -> float:
    """Estimate how many wrong values a question has, from how often outvoted providers coincide."""
    pairs, alike = 5.0, 1.0
    for question in questions:
        outvoted = sorted(map(len, question.backers.values()))[:-1]
        pairs += math.comb(sum(outvoted), 2)
        alike += sum(math.comb(count, 2) for count in outvoted)
    met = max(len(question.backers) for question in questions) - 1
    return min(max(pairs / alike, met), _WRONG_VALUES)
