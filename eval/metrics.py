"""The measures that every benchmark of verdicts reports."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]


def relation_weights(relations: Sequence[str], labels: ArrayLike) -> Floats:
    """Weigh claims so that each relation has as much true as false."""
    groups = np.unique(np.asarray(relations), return_inverse=True)[1]
    truth = np.asarray(labels, bool)
    true, false = np.bincount(groups, truth)[groups], np.bincount(groups, ~truth)[groups]
    return np.asarray(np.minimum(true, false) / np.where(truth, true, false), np.float64)


def auc(scores: ArrayLike, labels: ArrayLike, weights: Floats | None = None) -> float:
    """Return the chance that a true claim outscores a false one; ties count half."""
    truth = np.asarray(labels, bool)
    weights = np.ones(len(truth)) if weights is None else weights
    level = np.unique(np.asarray(scores), return_inverse=True)[1]
    true, false = np.bincount(level, weights * truth), np.bincount(level, weights * ~truth)
    return float(true @ (false.cumsum() - false / 2) / (true.sum() * false.sum()))


def reliability(probabilities: Floats, truth: NDArray[np.bool_], weights: Floats) -> Floats:
    """Return mean probability, share true and share of the weight, for ten bins less the empty ones."""
    bins = np.minimum((probabilities * 10).astype(int), 9)
    sums = np.stack([np.bincount(bins, weights * x, 10) for x in (probabilities, truth, 1)])
    stated, true, weight = sums[:, sums[2] > 0]
    return np.stack([stated / weight, true / weight, weight / weight.sum()])


def scores(probabilities: ArrayLike, labels: ArrayLike, weights: Floats | None = None) -> dict[str, float]:
    """Return accuracy, balanced accuracy, AUC, ECE, the share decided and its precision."""
    chance, truth = np.asarray(probabilities, np.float64), np.asarray(labels, bool)
    weights = np.ones(len(truth)) if weights is None else weights
    right = (chance > 0.5) == truth
    decided = (chance >= 0.9) | (chance <= 0.1)
    stated, true, weight = reliability(chance, truth, weights)

    def share(of: NDArray[np.bool_], among: NDArray[np.bool_] | bool = True) -> float:
        total = (weights * among).sum()
        return float((weights * among * of).sum() / total) if total else float("nan")

    return {
        "accuracy": share(right),
        "balanced": (share(right, truth) + share(right, ~truth)) / 2,
        "auc": auc(chance, truth, weights),
        "ece": float(np.abs(stated - true) @ weight),
        "decided": share(decided),
        "precision": share(right, decided),
    }


def report(title: str, figures: dict[str, float]) -> None:
    """Print one line of results."""
    shown = (
        f"{name} {value:,.0f}" if value >= 1000 else f"{name} {value:.3f}" for name, value in figures.items()
    )
    print(f"{title:<44}", *shown, sep="  ", flush=True)
