"""Gradient-boosted trees: fitted by LightGBM, stored as arrays, read by a compiled loop."""

import json
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kgagent.compiled import compiled
from kgagent.errors import ModelError
from kgagent.graph.arrays import Arrays

Floats = NDArray[np.float64]

_UNKNOWN = -1e9  # Stands for NaN, below every measurement, so that a split is one comparison.
_PARAMETERS = {
    "objective": "binary",
    "boost_from_average": False,
    "num_iterations": 300,
    "early_stopping_round": 20,
    "learning_rate": 0.1,
    "max_depth": 6,
    "num_leaves": 31,
    "max_bin": 63,
    "min_data_in_leaf": 30,
    "lambda_l2": 10.0,
    "feature_fraction": 0.4,
    "use_missing": False,
    "deterministic": True,
    "force_col_wise": True,
    "num_threads": 1,  # OpenMP threads spin on a busy machine, and a fit then takes many times longer.
    "seed": 0,
    "verbosity": -1,
}


def fit(
    features: NDArray[np.float32],
    labels: NDArray[np.bool_],
    folds: NDArray[np.integer[Any]],
    *,
    weights: Floats | None = None,
    offsets: Floats | None = None,
    **parameters: Any,
) -> tuple[Arrays, Floats]:
    """Return trees, and each row's log-odds from a model that held its fold out; 0 for fold -1.

    Boosting stops when the folds 0, 1, … stop gaining. With several, the trees are then grown on all rows.

    Args:
        folds: Each row's fold; -1 for a row that every model trains on.
        offsets: Log-odds that the trees add to.
        parameters: LightGBM's.
    """
    from kgagent_retrieval.isolation import Isolated, IsolatedError

    try:
        with Isolated(Path(__file__).with_name("boosting.py"), "boost") as boost:
            trees = boost(
                settings=json.dumps(_PARAMETERS | parameters),
                features=_known(features),
                labels=labels,
                folds=folds,
                weights=np.ones(len(labels)) if weights is None else weights,
                offsets=np.zeros(len(labels)) if offsets is None else offsets,
            )
    except IsolatedError as error:
        raise ModelError(
            f"LightGBM failed: {error}. Reinstall it; on macOS, also `brew install libomp`."
        ) from error
    return trees, trees.pop("held_out")


def predict(trees: Arrays, features: NDArray[np.float32]) -> Floats:
    """Return log-odds, shape (n,)."""
    total = _sum(trees["columns"], trees["thresholds"], trees["values"], _known(features))
    return total / _models(trees)


def contributions(trees: Arrays, features: NDArray[np.float32]) -> Floats:
    """Return (n, k + 1) shares of `predict`: what each feature's splits moved, then the starting value."""
    shares = _shares(trees["columns"], trees["thresholds"], trees["values"], _known(features))
    shares[:, -1] = trees["values"][:, 0].sum(dtype=np.float64)
    return shares / _models(trees)


def _models(trees: Arrays) -> int:
    """Workspaces of format 1 hold a model for each fold, to be averaged."""
    return int(trees["folds"].max(initial=0)) + 1 if "folds" in trees else 1


def _known(features: NDArray[np.float32]) -> NDArray[np.float32]:
    return np.ascontiguousarray(np.fmin(np.fmax(features, _UNKNOWN), -_UNKNOWN), np.float32)


_BLOCK = 64  # Rows that walk a tree together: their steps are independent, so the processor overlaps them.


@compiled
def _sum(
    columns: NDArray[np.uint16],
    thresholds: NDArray[np.float32],
    values: NDArray[np.float32],
    features: NDArray[np.float32],
) -> Floats:
    total = np.zeros(len(features))
    places = np.zeros(_BLOCK, np.uint32)
    depth = int(np.log2(columns.shape[1] + 1))
    for start in range(0, len(features), _BLOCK):
        block, sums = features[start : start + _BLOCK], total[start : start + _BLOCK]
        for tree in range(len(columns)):
            places[:] = 0
            for _ in range(depth):
                for row in range(len(block)):
                    place = places[row]
                    places[row] = 2 * place + 1 + (block[row, columns[tree, place]] > thresholds[tree, place])
            for row in range(len(block)):
                sums[row] += values[tree, places[row]]
    return total


@compiled
def _shares(
    columns: NDArray[np.uint16],
    thresholds: NDArray[np.float32],
    values: NDArray[np.float32],
    features: NDArray[np.float32],
) -> Floats:
    shares = np.zeros((len(features), features.shape[1] + 1))
    places = np.zeros(_BLOCK, np.uint32)
    depth = int(np.log2(columns.shape[1] + 1))
    for start in range(0, len(features), _BLOCK):
        block, sums = features[start : start + _BLOCK], shares[start : start + _BLOCK]
        for tree in range(len(columns)):
            places[:] = 0
            for _ in range(depth):
                for row in range(len(block)):
                    place = places[row]
                    column = columns[tree, place]
                    child = np.uint32(2 * place + 1 + (block[row, column] > thresholds[tree, place]))
                    sums[row, column] += np.float64(values[tree, child]) - values[tree, place]
                    places[row] = child
    return shares
