"""How many claims of a batch are wrong, from its probabilities alone.

Averaging the probabilities would pull the answer toward the prior that they were made with. Instead
the batch's own base rate is inferred from the evidence, as in Saerens, Latinne and Decaestecker (2002).
"""

import math
from collections import Counter
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from kgagent.verdicts import Verdict

_STEPS_PER_UNIT = 20
_DRAWS = 4000
# Rates of wrong claims, finest near 0 and 1. Weighed by their spacing, all are equally likely beforehand.
_RATES = np.sin(np.linspace(0, np.pi / 2, 1002)[1:-1]) ** 2
# Probabilities are never exactly calibrated, and in a large batch that outweighs chance. So the interval
# covers evidence that is really this much stronger or weaker, and off by this much in log-odds.
_MISCALIBRATIONS = [(scale, shift) for scale in (0.8, 1.25) for shift in (-0.4, 0.4)]


class Estimate(NamedTuple):
    share: float
    low: float
    high: float


class Evidence:
    """A histogram of the claims' log-likelihood ratios, so that memory does not grow with the batch."""

    def __init__(self) -> None:
        self._counts: Counter[int] = Counter()

    def add(self, verdict: Verdict) -> None:
        if verdict.probability is not None:
            chance = min(max(verdict.probability, 1e-4), 1 - 1e-4)
            ratio = math.log(chance / (1 - chance)) - verdict.signals.get("prior", 0)
            self._counts[round(ratio * _STEPS_PER_UNIT)] += 1

    def wrong(self) -> Estimate | None:
        """Return the share of these claims that are wrong; None if the evidence says next to nothing."""
        if not self._counts:
            return None
        steps, counts = np.array(sorted(self._counts.items())).T
        ratios = steps / _STEPS_PER_UNIT
        others = [_shares(ratios * scale + shift, counts) for scale, shift in _MISCALIBRATIONS]
        own = _shares(ratios, counts)
        bounds = np.quantile([own, *others], [0.025, 0.975], axis=1)
        if np.ptp(bounds[:, 0]) > 0.9:
            return None
        return Estimate(float(np.median(own)), float(bounds.min()), float(bounds.max()))


def _shares(ratios: NDArray[np.float64], counts: NDArray[np.int64]) -> NDArray[np.float64]:
    """Draw from the posterior: a rate of wrong claims, then which of the claims are."""
    likelihoods = _RATES[:, None] + (1 - _RATES[:, None]) * np.exp(ratios)
    logs = np.log(likelihoods) @ counts
    weights = np.exp(logs - logs.max()) * np.gradient(_RATES)
    rng = np.random.default_rng(0)
    drawn = rng.choice(len(_RATES), _DRAWS, p=weights / weights.sum())
    wrong = rng.binomial(counts, _RATES[drawn, None] / likelihoods[drawn])
    return np.asarray(wrong.sum(axis=1) / counts.sum())
