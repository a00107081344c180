"""The LightGBM side of `trees.fit`, which runs it as an `Isolated` script."""

import json
import sys
from typing import Any

import numpy as np
from numpy.typing import NDArray


def boost(settings: NDArray[np.str_], **data: NDArray[Any]) -> dict[str, NDArray[Any]]:
    """Return the arrays of one model, and under "held_out" what the folds' models said of their rows."""
    # LightGBM would spend seconds importing these for wrappers that go unused.
    unused: dict[str, Any] = dict.fromkeys(("sklearn", "pandas", "matplotlib", "dask", "pyarrow", "polars"))
    sys.modules.update(unused)
    import lightgbm

    parameters = json.loads(settings.item())
    everything = lightgbm.Dataset(
        data["features"],
        data["labels"],
        weight=data["weights"],
        init_score=data["offsets"],
        params=parameters,
    )
    folds = data["folds"]
    parts = [
        (np.flatnonzero(folds != fold), np.flatnonzero(folds == fold)) for fold in range(folds.max() + 1)
    ]
    trial: Any = lightgbm.cv(parameters, everything, folds=parts, return_cvbooster=True)
    models, rounds = trial["cvbooster"].boosters, len(trial["valid binary_logloss-mean"])
    held_out = np.zeros(len(folds))
    for model, (_, held) in zip(models, parts, strict=True):
        held_out[held] = model.predict(data["features"][held], raw_score=True, num_iteration=rounds)
    if len(models) > 1:
        model = lightgbm.train(parameters | {"num_iterations": rounds, "early_stopping_round": 0}, everything)
    trees = [tree["tree_structure"] for tree in model.dump_model(num_iteration=rounds)["tree_info"]]
    splits = 2 ** parameters["max_depth"] - 1
    arrays: dict[str, NDArray[Any]] = {
        "columns": np.zeros((len(trees), splits), np.uint16),
        "thresholds": np.full((len(trees), splits), np.inf, np.float32),
        "values": np.zeros((len(trees), 2 * splits + 1), np.float32),
    }
    for number, tree in enumerate(trees):
        _lay_out(tree, 0, *(array[number] for array in arrays.values()))
    return arrays | {"held_out": held_out}


def _lay_out(
    node: dict[str, Any], place: int, columns: NDArray[Any], thresholds: NDArray[Any], values: NDArray[Any]
) -> None:
    """Write a tree as a complete one, in heap order. An early leaf is repeated down to the last level."""
    values[place] = node.get("leaf_value", node.get("internal_value"))
    if place >= len(columns):
        return
    if "threshold" in node:
        # Rounded down, so that a float32 falls on the same side as it does of LightGBM's double.
        near = np.float32(node["threshold"])
        thresholds[place] = near if float(near) <= node["threshold"] else np.nextafter(near, -np.inf)
        columns[place] = node["split_feature"]
    _lay_out(node.get("left_child", node), 2 * place + 1, columns, thresholds, values)
    _lay_out(node.get("right_child", node), 2 * place + 2, columns, thresholds, values)
