"""Models as named arrays. Several share one set, told apart by a prefix to their names."""

from collections.abc import Mapping
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

Arrays = dict[str, NDArray[Any]]
"""A model as it is stored: numeric arrays by name."""

Patch = dict[str, tuple[NDArray[np.int64], NDArray[Any]]]
"""A change to `Arrays`: for each name, row numbers and their new rows. A row past the end grows it."""

Value = TypeVar("Value")


def prefixed(prefix: str, arrays: Mapping[str, Value]) -> dict[str, Value]:
    return {f"{prefix}.{name}": array for name, array in arrays.items()}


def section(arrays: Mapping[str, Value], prefix: str) -> dict[str, Value]:
    """Undo `prefixed`, leaving out the other models."""
    return {name[len(prefix) + 1 :]: array for name, array in arrays.items() if name.startswith(f"{prefix}.")}


def patched(arrays: Arrays, *patches: Patch) -> None:
    """Apply patches in order. Arrays that change are replaced by copies, as readers may hold the old ones."""
    lengths: dict[str, int] = {}
    for patch in patches:
        for name, (rows, _) in patch.items():
            lengths[name] = max(lengths.get(name, len(arrays[name])), int(rows.max(initial=-1)) + 1)
    for name, length in lengths.items():
        old = arrays[name]
        arrays[name] = np.concatenate([old, np.zeros((length - len(old), *old.shape[1:]), old.dtype)])
    for patch in patches:
        for name, (rows, values) in patch.items():
            arrays[name][rows] = values
