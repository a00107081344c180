"""Which answers are true and which providers are reliable, inferred together from votes.

Each vote is weighed by its provider's record on the *other* questions (collapsed variational Bayes), so
a provider with few claims counts as an average one and cannot vouch for itself.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from kgagent.verify.copying import Copying, Floats, Ints, Pairs, Votes

ACCURACY = 0.75
"""What is assumed of providers before any evidence."""
_STRENGTH = 4.0  # How many claims of its own it takes for a provider to outweigh the average.
_BEST = 0.97  # Nobody is flawless, though a copy may be.
_ANCHOR = 0.02
_STEPS, _SETTLED = 40, 3e-4
_WORTHS = np.linspace(1, 0.3, 8)
_SAMPLE = 20_000


class Inferred(NamedTuple):
    """`belief` is each answer's probability. `copies` lists pairs of providers that are not independent."""

    belief: Floats
    copies: list[tuple[int, int]]


class _Fit(NamedTuple):
    """Beliefs, the chance of each vote had it been unaided, and the log-likelihood of all votes."""

    belief: Floats
    expected: Floats
    likelihood: float


def among_labels(votes: Votes, prior: Floats) -> Inferred:
    """Infer answers from a closed list.

    Confusion matrices take errors to be independent. Where some questions are hard for everyone, they
    mistake that for providers' bias, and are too sure. So the less independent the votes prove, the less
    they count, and the more each is weighed by its provider's plain accuracy instead.

    Args:
        prior: (labels, questions) log-odds from other evidence. Beliefs have the same shape.
    """
    question, provider, answer = votes
    model = _Confusion(votes, prior, np.zeros(prior.shape[1], np.intp))
    belief, copying = _infer(votes, model.tally, model.step, model.of_votes)
    base, likely = model.chances(belief)
    cast = copying.cast(likely)
    evidence = model.evidence(cast)
    worth = _worth(question, prior + base, evidence, cast)

    accuracy = _accuracy(provider, model.of_votes(belief))
    weight = np.log(copying.cast(accuracy) / copying.cast((1 - accuracy) / (len(prior) - 1)))
    plain = np.bincount(answer * prior.shape[1] + question, weight, prior.size).reshape(prior.shape)
    share = max(2 * worth - 1, 0)
    scores = prior + worth * (share * (base + evidence) + (1 - share) * plain)
    return Inferred(_normalised(scores)[0], copying.links)


def among_members(votes: Votes, prior: Floats, group: Ints) -> Inferred:
    """Infer whether each member belongs to its set, from answers of 0 and 1.

    Args:
        prior: For each member, log-odds from other evidence.
        group: For each member, its group. A provider may behave differently in each.
    """
    model = _Confusion(votes, np.stack([np.zeros(len(prior)), prior]), group)
    belief, copying = _infer(votes, model.tally, model.step, model.of_votes)
    return Inferred(belief[1], copying.links)


class _Confusion:
    """A confusion matrix for each provider and group of questions (Dawid & Skene 1979)."""

    def __init__(self, votes: Votes, prior: Floats, group: Ints) -> None:
        self._votes, self._prior, self._group = votes, prior, group
        self._shape = providers, groups, labels = votes.provider.max() + 1, group.max() + 1, len(prior)
        self._voter = votes.provider * groups + group[votes.question]
        self._cell = self._voter * labels + votes.answer
        # The prior grows with the data, or a rare label would drift into meaning "the providers disagree".
        claims = np.bincount(self._voter, minlength=providers * groups).reshape(-1, groups, 1)
        self._strength = _STRENGTH + _ANCHOR * claims
        self._assumed = np.where(np.eye(labels), ACCURACY, (1 - ACCURACY) / (labels - 1))
        self._others = np.bincount(group)[group] - 1

    def chances(self, belief: Floats) -> tuple[Floats, Floats]:
        """Return, under each label, every question's log base rate and every vote's chance if unaided."""
        base, likely = np.empty_like(belief), np.empty((len(belief), len(self._cell)))
        for label, (chance, assumed) in enumerate(zip(belief, self._assumed, strict=True)):
            own = chance[self._votes.question]
            counts = np.bincount(self._cell, own, np.prod(self._shape)).reshape(self._shape)
            pooled = counts.sum(0) + self._strength.sum(0) * assumed
            counts += self._strength * (pooled / pooled.sum(1, keepdims=True) + assumed) / 2
            likely[label] = (counts.ravel()[self._cell] - own) / (counts.sum(2).ravel()[self._voter] - own)
            base[label] = np.bincount(self._group, chance)[self._group] - chance
        return np.log((base + 5) / (self._others + 5 * len(belief))), likely

    def evidence(self, cast: Floats) -> Floats:
        """Return the log-likelihood of each question's votes under each label."""
        return np.stack([np.bincount(self._votes.question, np.log(row)) for row in cast])

    def step(self, belief: Floats, copying: Copying) -> _Fit:
        base, likely = self.chances(belief)
        revised, totals = _normalised(self._prior + base + self.evidence(copying.cast(likely)))
        expected = np.einsum("lv,lv->v", belief.take(self._votes.question, 1), likely)
        return _Fit(revised, expected, float(totals.sum()))

    def tally(self, weight: Floats) -> Floats:
        places = self._votes.answer * len(self._group) + self._votes.question
        counts = np.bincount(places, weight, self._prior.size).reshape(self._prior.shape)
        return np.asarray(counts / counts.sum(0))

    def of_votes(self, belief: Floats) -> Floats:
        return belief[self._votes.answer, self._votes.question]


def _worth(question: Ints, base: Floats, evidence: Floats, cast: Floats) -> float:
    """Return the weight, 1 if independent, at which a question's other votes best foretell each vote."""
    sample = slice(None, None, len(question) // _SAMPLE + 1)
    asked, own = question[sample], cast[:, sample]
    start, others = base.take(asked, 1), evidence.take(asked, 1) - np.log(own)
    fits = np.array([np.log((_normalised(start + w * others)[0] * own).sum(0)).sum() for w in _WORTHS])
    fits[0] += 2  # A few questions cannot show that votes depend on each other.
    return float(_WORTHS[fits.argmax()])


def _normalised(scores: Floats) -> tuple[Floats, Floats]:
    """Return each column's probabilities, and the log of its total."""
    top = scores.max(0)
    shares = np.exp(scores - top)
    total = shares.sum(0)
    return shares / total, top + np.log(total)


def _accuracy(provider: Ints, right: Floats) -> Floats:
    """Return, for each vote, how often its provider's other votes are right."""
    typical = (right.mean() + ACCURACY) / 2
    hits, others = np.bincount(provider, right)[provider] - right, np.bincount(provider)[provider] - 1
    return np.asarray(np.minimum((hits + _STRENGTH * typical) / (others + _STRENGTH), _BEST))


def among_values(votes: Votes, prior: Floats, asked: Ints, wrong: Floats) -> Inferred:
    """Infer answers from an open list, with one accuracy for each provider (Dong et al. 2009).

    Args:
        prior: For each answer, log-odds from other evidence. No two questions share an answer's number.
        asked: For each answer, its question.
        wrong: For each question, about how many wrong answers there are to give.
    """
    question, provider, answer = votes
    unclaimed = np.maximum(wrong + 1 - np.bincount(asked), 0.1)

    def step(belief: Floats, copying: Copying) -> _Fit:
        own = belief[answer]
        accuracy = _accuracy(provider, own)
        slip = (1 - accuracy) / wrong[question]
        if_true, if_false = np.log(copying.cast(accuracy)), np.log(copying.cast(slip))
        scores = prior + np.bincount(answer, if_true - if_false, len(prior))
        total = np.log(unclaimed)
        np.logaddexp.at(total, asked, scores)
        expected = own * accuracy + (1 - own) * slip
        return _Fit(np.exp(scores - total[asked]), expected, float(total.sum() + if_false.sum()))

    def tally(weight: Floats) -> Floats:
        return np.asarray(np.bincount(answer, weight, len(prior)) / np.bincount(question, weight)[asked])

    belief, copying = _infer(votes, tally, step, lambda belief: belief[answer])
    return Inferred(belief, copying.links)


def _infer(
    votes: Votes,
    tally: Callable[[Floats], Floats],
    step: Callable[[Floats, Copying], _Fit],
    of_votes: Callable[[Floats], Floats],
) -> tuple[Floats, Copying]:
    """Alternate between beliefs and who copies whom.

    Args:
        tally: Gives beliefs from a count of weighted votes.
        of_votes: Gives the belief in each vote's answer.
    """
    pairs, ones = Pairs(votes), np.ones(len(votes.answer))
    independent = Copying(ones * 0, ones, [])

    def settle(belief: Floats, copying: Copying) -> _Fit:
        for _ in range(_STEPS):
            fit = step(belief, copying)
            if np.abs(fit.belief - belief).mean() < _SETTLED:
                break
            # Short steps, as all questions move at once and could otherwise swing for ever.
            belief = (belief + 3 * fit.belief) / 4
        return fit

    def with_links(fit: _Fit, found: Copying) -> tuple[_Fit, Copying]:
        if not found.links:
            return fit, found
        fit = settle(fit.belief, found)
        again = pairs.copying(fit.expected)
        return (fit, found) if again.links == found.links else (settle(fit.belief, again), again)

    first = settle(tally(ones), independent)
    found = pairs.copying(first.expected)
    outvoted = (found.echo > 0) & (found.echo < 0.95) & (of_votes(first.belief) < 0.5)
    explanations = [with_links(first, found)]
    # Copiers that form a majority hide their own errors, and it is the others who seem to share some.
    # So where that is common, try it the other way round, and keep what explains the votes better.
    if len(np.unique(votes.question[outvoted])) > 0.1 * (votes.question.max() + 1):
        belief = tally(np.where(outvoted, 100.0, 1.0))
        turned = step(belief, independent)._replace(belief=belief)
        explanations.append(with_links(turned, pairs.copying(turned.expected)))
    fit, copying = max(explanations, key=lambda pair: pair[0].likelihood)
    return fit.belief, copying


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
    echo, unaided, copies = Pairs(votes).copying(np.full(len(answer), 0.5))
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
