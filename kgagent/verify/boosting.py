"""The LightGBM side of `trees.fit`, which runs it as an `Isolated` script."""

import json
import sys
from typing import Any

import numpy as np
from numpy.typing import NDArray


def boost(settings: NDArray[np.str_], **data: NDArray[Any]) -> dict[str, NDArray[Any]]:
    """Fit a model for each fold, on the other rows, until that fold stops gaining."""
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
    trees, folds = [], []
    for fold in range(data["folds"].max() + 1):
        held = data["folds"] == fold
        model = lightgbm.train(
            parameters,
            everything.subset(np.flatnonzero(~held).tolist()),
            valid_sets=[everything.subset(np.flatnonzero(held).tolist())],
        )
        grown = [tree["tree_structure"] for tree in model.dump_model()["tree_info"]]
        trees += grown
        folds += [fold] * len(grown)
    splits = 2 ** parameters["max_depth"] - 1
    arrays: dict[str, NDArray[Any]] = {
        "columns": np.zeros((len(trees), splits), np.uint16),
        "thresholds": np.full((len(trees), splits), np.inf, np.float32),
        "values": np.zeros((len(trees), 2 * splits + 1), np.float32),
    }
    for number, tree in enumerate(trees):
        _lay_out(tree, 0, *(array[number] for array in arrays.values()))
    return arrays | {"folds": np.array(folds, np.int32)}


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
