"""Which providers copy one another, told from the errors that they share."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Ints = NDArray[np.intp]
Floats = NDArray[np.float64]

_RATES = np.array([0.5, 0.8, 0.9, 0.97, 0.999], np.float32)
# Log-likelihood that a link between two providers must earn: once, and for each question that they share.
_LINK_COST, _LINK_MARGIN = 6.0, 0.05
_NEIGHBOURS = 40


class Votes(NamedTuple):
    """Parallel arrays, with at most one vote for a provider on a question. All are numbered from 0."""

    question: Ints
    provider: Ints
    answer: Ints


class Copying(NamedTuple):
    """A vote that its provider would cast unaided with chance p is cast with chance `echo + unaided * p`."""

    echo: Floats
    unaided: Floats
    links: list[tuple[int, int]]

    def cast(self, chance: Floats) -> Floats:
        return self.echo + self.unaided * chance if self.links else chance


class Pairs:
    """Pairs of votes on one question. On a crowded one, each meets only those of like coverage."""

    def __init__(self, votes: Votes) -> None:
        question, provider, answer = votes
        rank = np.bincount(provider).argsort(kind="stable").argsort()
        self._providers = len(rank)
        order = np.argsort(question * len(rank) + rank[provider])
        asked, firsts, seconds = question[order], [], []
        for gap in range(1, _NEIGHBOURS + 1):
            at = np.flatnonzero(asked[gap:] == asked[:-gap])
            firsts.append(order[at])
            seconds.append(order[at + gap])
            if not len(at):
                break
        self._first, self._second = np.concatenate(firsts), np.concatenate(seconds)
        keys = provider[self._first] * len(rank) + provider[self._second]
        keys, self._pair, self._shared = np.unique(keys, return_inverse=True, return_counts=True)
        self._ends = np.stack(np.divmod(keys, len(rank)))
        self._same = answer[self._first] == answer[self._second]
        self._agreeing = [column[self._same] for column in (self._first, self._second, self._pair)]

    def copying(self, expected: Floats) -> Copying:
        """Link providers that agree where independent ones would not, as on errors.

        Args:
            expected: The chance of each vote, had it been unaided.
        """
        first, second, agreeing = self._agreeing
        surprise = (1 / np.maximum(expected[first], expected[second]) - 1).astype(np.float32)
        differences = self._shared - np.bincount(agreeing, minlength=len(self._shared))
        gains = np.log(1 - _RATES)[:, None] * differences
        for row, rate in zip(gains, _RATES, strict=True):
            row += np.bincount(agreeing, np.log(1 + rate * surprise), len(row))
        gain = np.maximum(gains.max(0) - _LINK_COST - _LINK_MARGIN * self._shared, 0)
        # The provider with the most and closest links is taken for the original.
        standing = np.bincount(self._ends.ravel(), np.tile(gain, 2), self._providers)
        linked = np.flatnonzero((gain > 0)[self._pair])
        linked = linked[np.argsort(-(gain / self._shared)[self._pair[linked]], kind="stable")]
        first_copies = (standing[self._ends[0]] <= standing[self._ends[1]])[self._pair[linked]]
        # Each vote has one original: that of its closest link on the question.
        copier, closest = np.unique(
            np.where(first_copies, self._first[linked], self._second[linked]), return_index=True
        )
        chosen = linked[closest]
        rates = _RATES[gains.argmax(0)[self._pair[chosen]]]
        echo, unaided = np.zeros(len(expected)), np.ones(len(expected))
        echo[copier], unaided[copier] = rates * self._same[chosen], 1 - rates
        return Copying(echo, unaided, [(a, b) for a, b in self._ends.T[gain > 0].tolist()])
