"""Which answers are true and which providers are reliable, inferred together from votes.

Each vote is weighed by its provider's record on the *other* questions (collapsed variational Bayes), so
a provider with few claims counts as an average one and cannot vouch for itself.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Ints = NDArray[np.intp]
Floats = NDArray[np.float64]

ACCURACY = 0.75
"""What is assumed of providers before any evidence."""
_STRENGTH = 4.0  # How many claims of its own it takes for a provider to outweigh the average.
_BEST = 0.97  # Nobody is flawless, though a copy may be.
_ANCHOR = 0.02
_STEPS, _SETTLED = 40, 3e-4
_COPY_RATES = np.array([0.5, 0.8, 0.9, 0.97, 0.999])
# Log-likelihood that a link between two providers must earn: once, and for each question that they share.
_LINK_COST, _LINK_MARGIN = 6.0, 0.05
_NEIGHBOURS = 40


class Votes(NamedTuple):
    """Parallel arrays, with at most one vote for a provider on a question. All are numbered from 0."""

    question: Ints
    provider: Ints
    answer: Ints


class Inferred(NamedTuple):
    """`belief` is each answer's probability. `copies` lists pairs of providers that are not independent."""

    belief: Floats
    copies: list[tuple[int, int]]


class _Copying(NamedTuple):
    """A vote that its provider would cast unaided with chance p is cast with chance `echo + unaided * p`."""

    echo: Floats
    unaided: Floats
    links: list[tuple[int, int]]


class _Fit(NamedTuple):
    """Beliefs, the chance of each vote had it been unaided, and the log-likelihood of all votes."""

    belief: Floats
    expected: Floats
    likelihood: float


def among_labels(votes: Votes, prior: Floats, group: Ints) -> Inferred:
    """Infer answers from a closed list, with a confusion matrix for each provider (Dawid & Skene 1979).

    Args:
        prior: (labels, questions) log-odds from other evidence. Beliefs have the same shape.
        group: For each question, its group. A provider may behave differently in each.
    """
    question, provider, answer = votes
    (labels, count), groups = prior.shape, int(group.max()) + 1
    voter = provider * groups + group[question]
    cell, cells = voter * labels + answer, (int(provider.max()) + 1) * groups * labels
    assumed = np.where(np.eye(labels), ACCURACY, (1 - ACCURACY) / (labels - 1))
    # The prior grows with the data, or a rare label would drift into meaning "the providers disagree".
    strength = _STRENGTH + _ANCHOR * np.bincount(voter, minlength=cells // labels).reshape(-1, groups, 1)
    others = np.bincount(group)[group] - 1

    def step(belief: Floats, copying: _Copying) -> _Fit:
        scores, expected = prior.copy(), np.zeros(len(question))
        for truth, chance in enumerate(belief):
            own = chance[question]
            counts = np.bincount(cell, own, cells).reshape(-1, groups, labels)
            pooled = counts.sum(0) + strength.sum(0) * assumed[truth]
            counts += strength * (pooled / pooled.sum(1, keepdims=True) + assumed[truth]) / 2
            likely = (counts.ravel()[cell] - own) / (counts.sum(2).ravel()[voter] - own)
            expected += own * likely
            cast = copying.echo + copying.unaided * likely if copying.links else likely
            base = (np.bincount(group, chance)[group] - chance + 5) / (others + 5 * labels)
            scores[truth] += np.log(base) + np.bincount(question, np.log(cast), count)
        total = np.logaddexp.reduce(scores)
        return _Fit(np.exp(scores - total), expected, float(total.sum()))

    def tally(weight: Floats) -> Floats:
        counts = np.bincount(answer * count + question, weight, prior.size).reshape(prior.shape)
        return np.asarray(counts / counts.sum(0))

    return _infer(votes, tally, step, lambda belief: belief[answer, question])


def among_values(votes: Votes, prior: Floats, asked: Ints, wrong: Floats) -> Inferred:
    """Infer answers from an open list, with one accuracy for each provider (Dong et al. 2009).

    Args:
        prior: For each answer, log-odds from other evidence. No two questions share an answer's number.
        asked: For each answer, its question.
        wrong: For each question, about how many wrong answers there are to give.
    """
    question, provider, answer = votes
    others = np.bincount(provider)[provider] - 1
    unclaimed = np.maximum(wrong + 1 - np.bincount(asked), 0.1)

    def step(belief: Floats, copying: _Copying) -> _Fit:
        own = belief[answer]
        typical = (own.mean() + ACCURACY) / 2
        accuracy = (np.bincount(provider, own)[provider] - own + _STRENGTH * typical) / (others + _STRENGTH)
        accuracy = np.minimum(accuracy, _BEST)
        slip = (1 - accuracy) / wrong[question]
        if_true, if_false = (np.log(copying.echo + copying.unaided * p) for p in (accuracy, slip))
        scores = prior + np.bincount(answer, if_true - if_false, len(prior))
        total = np.log(unclaimed)
        np.logaddexp.at(total, asked, scores)
        expected = own * accuracy + (1 - own) * slip
        return _Fit(np.exp(scores - total[asked]), expected, float(total.sum() + if_false.sum()))

    def tally(weight: Floats) -> Floats:
        return np.asarray(np.bincount(answer, weight, len(prior)) / np.bincount(question, weight)[asked])

    return _infer(votes, tally, step, lambda belief: belief[answer])


def _infer(
    votes: Votes,
    tally: Callable[[Floats], Floats],
    step: Callable[[Floats, _Copying], _Fit],
    of_votes: Callable[[Floats], Floats],
) -> Inferred:
    """Alternate between beliefs and who copies whom.

    Args:
        tally: Gives beliefs from a count of weighted votes.
        of_votes: Gives the belief in each vote's answer.
    """
    pairs, ones = _Pairs(votes), np.ones(len(votes.answer))
    independent = _Copying(ones * 0, ones, [])

    def settle(belief: Floats, copying: _Copying) -> _Fit:
        for _ in range(_STEPS):
            fit = step(belief, copying)
            if np.abs(fit.belief - belief).mean() < _SETTLED:
                break
            # Short steps, as all questions move at once and could otherwise swing for ever.
            belief = (belief + 3 * fit.belief) / 4
        return fit

    def with_links(fit: _Fit) -> tuple[_Fit, _Copying]:
        copying = independent
        for _ in range(2):
            found = pairs.copying(fit.expected)
            if found.links != copying.links:
                fit, copying = settle(fit.belief, found), found
        return fit, copying

    first = settle(tally(ones), independent)
    echo = pairs.copying(first.expected).echo
    outvoted = (echo > 0) & (echo < 0.95) & (of_votes(first.belief) < 0.5)
    explanations = [with_links(first)]
    # Copiers that form a majority hide their own errors, and it is the others who seem to share some.
    # So where that is common, try it the other way round, and keep what explains the votes better.
    if len(np.unique(votes.question[outvoted])) > 0.1 * (votes.question.max() + 1):
        belief = tally(np.where(outvoted, 100.0, 1.0))
        explanations.append(with_links(step(belief, independent)._replace(belief=belief)))
    fit, copying = max(explanations, key=lambda pair: pair[0].likelihood)
    return Inferred(fit.belief, copying.links)


class _Pairs:
    """Pairs of votes on one question. On a crowded one, each meets only those of like coverage."""

    def __init__(self, votes: Votes) -> None:
        question, provider, answer = votes
        self._providers = int(provider.max()) + 1
        order = np.lexsort((provider, np.bincount(provider)[provider], question))
        firsts, seconds = [], []
        for gap in range(1, _NEIGHBOURS + 1):
            at = np.flatnonzero(question[order[gap:]] == question[order[:-gap]])
            firsts.append(order[at])
            seconds.append(order[at + gap])
            if not len(at):
                break
        self._first, self._second = np.concatenate(firsts), np.concatenate(seconds)
        keys = provider[self._first] * self._providers + provider[self._second]
        keys, self._pair, self._shared = np.unique(keys, return_inverse=True, return_counts=True)
        self._ends = np.stack(np.divmod(keys, self._providers))
        self._same = answer[self._first] == answer[self._second]

    def copying(self, expected: Floats) -> _Copying:
        """Link providers that agree where independent ones would not, as on errors.

        Args:
            expected: The chance of each vote, had it been unaided.
        """
        chance, agreeing = (
            np.maximum(expected[self._first], expected[self._second])[self._same],
            self._pair[self._same],
        )
        differences = self._shared - np.bincount(agreeing, minlength=len(self._shared))
        gains = np.stack(
            [
                np.bincount(agreeing, np.log(rate / chance + 1 - rate), len(differences))
                + differences * np.log(1 - rate)
                for rate in _COPY_RATES
            ]
        )
        costs = _LINK_COST + _LINK_MARGIN * self._shared
        gain = np.maximum(gains.max(0) - costs, 0)
        # The provider with the most and closest links is taken for the original.
        standing = np.bincount(self._ends.ravel(), np.tile(gain, 2), self._providers)
        linked = np.flatnonzero(gain[self._pair])
        linked = linked[np.argsort(-(gain / self._shared)[self._pair[linked]], kind="stable")]
        first_copies = (standing[self._ends[0]] <= standing[self._ends[1]])[self._pair[linked]]
        # Each vote has one original: that of its closest link on the question.
        copier, closest = np.unique(
            np.where(first_copies, self._first[linked], self._second[linked]), return_index=True
        )
        chosen = linked[closest]
        rate = _COPY_RATES[gains.argmax(0)[self._pair[chosen]]]
        echo, unaided = np.zeros(len(expected)), np.ones(len(expected))
        echo[copier], unaided[copier] = rate * self._same[chosen], 1 - rate
        links = [(a, b) for a, b in self._ends.T[gain > 0].tolist()]
        return _Copying(
            echo,
            unaided,
            links,
        )


class Measured(NamedTuple):
    """For each question: the estimate, its standard error, and how far off a typical provider is."""

    value: Floats
    error: Floats
    margin: Floats
    copies: list[tuple[int, int]]


def among_numbers(votes: Votes, numbers: Floats) -> Measured:
    """Estimate quantities, with a heavy-tailed error for each provider, so that a unit slip does no harm.

    Args:
        numbers: For each answer, its value. The votes are of one relation.
    """
    question, provider, answer = votes
    given, asked = numbers[answer], np.bincount(question)
    # Independent measurements seldom agree to the last digit.
    echo, unaided, copies = _Pairs(votes).copying(np.full(len(answer), 0.5))
    weight = unaided / (2 * echo + unaided)
    order = np.lexsort((given, question))
    running = np.cumsum(weight[order])
    totals = np.bincount(question, weight)
    value = given[order][np.searchsorted(running, np.cumsum(totals) - totals / 2 - 1e-9)]
    unit = _unit(np.abs(given - value[question]), np.abs(value), question)
    variance, met = np.ones(len(given)), asked[question] > 1
    for _ in range(_STEPS):
        squared = ((given - value[question]) / unit[question]) ** 2
        trust = 4 / (3 + squared / variance)  # Student's t, with three degrees of freedom.
        precision = np.bincount(question, weight * trust / variance)
        value = np.bincount(question, weight * trust / variance * given) / precision
        # The estimate's own doubt is added, or whoever it leans on would look ever more exact.
        miss = (trust * squared + np.minimum(1 / precision[question], variance)) * met
        typical = float(np.median(variance))
        variance = (np.bincount(provider, miss)[provider] + typical) / (
            np.bincount(provider, met)[provider] + 1
        )
    return Measured(value, unit / np.sqrt(precision), unit * np.sqrt(np.median(variance)), copies)


def _unit(miss: Floats, size: Floats, question: Ints) -> Floats:
    """Return a usual error for each question: fixed, or in proportion to its size if that fits better."""
    off = miss > 0
    if not off.any():
        return np.maximum(size, 1) * 1e-9
    scale = min(
        (np.ones(len(size)), np.where(size > 0, size, 1)),
        key=lambda scale: float(np.log(miss[off] / scale[question[off]]).var()),
    )
    return np.asarray(scale * np.quantile(miss[off] / scale[question[off]], 0.5, method="lower"))
