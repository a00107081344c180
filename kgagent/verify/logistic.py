"""Logistic regression whose groups of weights each have a Gaussian prior."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

_ROUNDS = 25
_TRUST = 1.0  # How many well-measured weights a stated deviation counts for, when it is learned.


class Terms(NamedTuple):
    """(n, k) inputs, and the prior deviation of their weights, which the data may revise if `learned`."""

    inputs: NDArray[Any]
    deviation: float
    learned: bool = False


def sigmoid(log_odds: Floats) -> Floats:
    return np.asarray(0.5 + 0.5 * np.tanh(log_odds / 2))


def fit(
    terms: Mapping[str, Terms], truth: NDArray[np.bool_], offsets: Floats, weights: Floats
) -> tuple[dict[str, Floats], Floats, Floats]:
    """Return each group's weights, the fitted log-odds, and their leave-one-out estimates.

    Deviations are learned by the evidence framework (MacKay 1992), which needs no held-out labels.
    """
    inputs = np.hstack([term.inputs for term in terms.values()], dtype=np.float64)
    groups = np.repeat(np.arange(len(terms)), [term.inputs.shape[1] for term in terms.values()])
    stated = np.array([term.deviation for term in terms.values()]) ** 2
    learned = np.array([term.learned for term in terms.values()])
    variances, fitted = stated, np.zeros(len(groups))

    def loss(candidate: Floats) -> float:
        margins = (offsets + inputs @ candidate) * np.where(truth, 1, -1)
        return float(weights @ np.logaddexp(0, -margins) + (candidate**2 / variances[groups]).sum() / 2)

    for _ in range(_ROUNDS):
        chance = sigmoid(offsets + inputs @ fitted)
        curvature = weights * chance * (1 - chance)
        scaled = inputs * np.sqrt(curvature)[:, None]
        covariance = np.linalg.inv(scaled.T @ scaled + np.diag(1 / variances[groups]))
        step = covariance @ (inputs.T @ (weights * (truth - chance)) - fitted / variances[groups])
        current = loss(fitted)
        while loss(fitted + step) > current + 1e-9:
            step /= 2
        fitted = fitted + step
        if np.abs(step).max() < 3e-3:
            break
        measured = np.bincount(groups, 1 - covariance.diagonal() / variances[groups], len(terms))
        revised = (np.bincount(groups, fitted**2, len(terms)) + _TRUST * stated) / (measured + _TRUST)
        variances = np.where(learned, revised, stated)

    log_odds = offsets + inputs @ fitted
    leverage = ((inputs @ covariance) * inputs).sum(axis=1)
    pull = weights * (truth - sigmoid(log_odds)) * leverage / np.maximum(1 - leverage * curvature, 0.05)
    return {name: fitted[groups == group] for group, name in enumerate(terms)}, log_odds, log_odds - pull
