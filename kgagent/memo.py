"""Caching a method's results for as long as its object lives."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any, TypeVar, cast
from weakref import proxy

Method = TypeVar("Method", bound=Callable[..., Any])


def memo(method: Method, size: int | None = None) -> Method:
    """Cache the last `size` results of a bound method, for its object to keep. It works while that lives.

    A plain `lru_cache` would make a cycle, and each old version's models would stay in memory until
    the collector's next full pass, which may be thousands of versions away.
    """
    bound: Any = method
    return cast(Method, lru_cache(size)(bound.__func__.__get__(proxy(bound.__self__))))
