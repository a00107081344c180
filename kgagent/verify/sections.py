"""Several models in one set of arrays, told apart by a prefix to their names."""

from collections.abc import Mapping
from typing import TypeVar

Value = TypeVar("Value")


def prefixed(prefix: str, arrays: Mapping[str, Value]) -> dict[str, Value]:
    return {f"{prefix}.{name}": array for name, array in arrays.items()}


def section(arrays: Mapping[str, Value], prefix: str) -> dict[str, Value]:
    """Undo `prefixed`, leaving out the other models."""
    return {name[len(prefix) + 1 :]: array for name, array in arrays.items() if name.startswith(f"{prefix}.")}
