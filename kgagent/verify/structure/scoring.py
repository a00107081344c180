"""From a claim's measurements to log-odds, for an even prior within its relation."""

import numpy as np
from numpy.typing import NDArray

from kgagent.graph.arrays import Arrays
from kgagent.graph.index import Ids
from kgagent.rules.walks import Floats
from kgagent.verify import logistic, trees
from kgagent.verify.logistic import Terms
from kgagent.verify.structure import drift, examples
from kgagent.verify.structure.folds import FOLDS, lots
from kgagent.verify.structure.signals import COLUMN, Measured

LogOdds = NDArray[np.float64]

_PLENTY = 50_000  # With this many examples one model will do, stopped and calibrated on a sixth of them.
_SUSPECT = -2.0
_CHAINS = [COLUMN[f"path best of length {length}"] for length in (2, 3)]


def fit(rows: Ids, features: Floats, labels: NDArray[np.bool_], *, sifted: bool = False) -> Arrays:
    """Return trees and two corrections of them, shared and by relation; nothing if examples are few.

    Args:
        sifted: Keep the facts that look wrong from the trees. If one fact in fifty is wrong, trees that
            take them all for true learn that nothing is much less likely than that, and cannot rank
            the most suspect. The corrections see every fact, so the odds stay calibrated.
    """
    weights = examples.evened(rows[:, 1], labels)
    if weights.sum() < drift.ENOUGH:
        return {}
    drawn = lots(rows) // (2 * FOLDS)
    folds = np.where(drawn % 6, -1, 0) if len(rows) > _PLENTY else drawn % 4
    trusted = np.ones(len(rows), bool)
    if sifted:
        one = np.where(folds, -1, 0)
        rough, _ = trees.fit(features, labels, one, weights=weights, num_iterations=50, learning_rate=0.25)
        trusted = ~labels | (trees.predict(rough, features) > _SUSPECT)
    arrays, log_odds = trees.fit(features, labels, folds, weights=weights * trusted)
    held = folds >= 0
    relations, features, labels, weights = rows[held, 1], features[held], labels[held], weights[held]
    log_odds = log_odds[held]
    shared, log_odds, _ = logistic.fit(
        {"shared": Terms(_line(log_odds, features), 0.05, learned=True)}, labels, log_odds, weights
    )
    by_relation = np.zeros((rows[:, 1].max() + 2, 2))
    for relation in np.unique(relations).tolist():
        own = relations == relation
        terms = {"own": Terms(_line(log_odds[own], features[own])[:, :2], 0.15)}
        by_relation[relation] = logistic.fit(terms, labels[own], log_odds[own], weights[own])[0]["own"]
    return arrays | shared | {"by_relation": by_relation}


def score(arrays: Arrays, relations: Ids, features: Floats) -> LogOdds:
    log_odds = trees.predict(arrays, features)
    log_odds += (_line(log_odds, features) * arrays["shared"]).sum(axis=1)
    # The last row, of zeros, serves the relations that came later.
    slopes, levels = arrays["by_relation"][np.minimum(relations, len(arrays["by_relation"]) - 1)].T
    return np.asarray(log_odds * (1 + slopes) + levels)


def restated(measured: Measured) -> NDArray[np.bool_]:
    """Return which claims are stored facts that another fact between the same two entities implies."""
    implied = measured.features[:, COLUMN["path best of length 1"]] > 0.1
    return np.asarray(implied & (measured.setting.stored > 0))


def tempered(log_odds: LogOdds, measured: Measured) -> LogOdds:
    """Hold each `restated` fact to what chains through other entities show.

    A fact and its inverse are often copies of one statement, right or wrong. Every signal but the chains
    sees the copy, and takes it for proof.
    """
    ceiling = 0.5 + 4 * np.nan_to_num(measured.features[:, _CHAINS]).max(axis=1)
    return np.asarray(log_odds - restated(measured) * 0.95 * np.maximum(log_odds - ceiling, 0))


def _line(log_odds: LogOdds, features: Floats) -> LogOdds:
    """Return the inputs of a correction: a slope and a level, and two more for the main embedding."""
    main = 1 - features[:, COLUMN["cross-fitted"]]
    return np.column_stack([log_odds, np.ones(len(main)), main * log_odds, main])
