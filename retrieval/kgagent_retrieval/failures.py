"""Recent failures of the network, so that a thousand claims that need one dead address wait for it once."""

import time
from collections.abc import Callable
from typing import TypeVar

from kgagent_retrieval.errors import RetrievalError

T = TypeVar("T")


class Failures:
    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._recent: dict[str, tuple[float, type[RetrievalError], str]] = {}

    def attempt(self, key: str, work: Callable[[], T]) -> T:
        """Do the work, unless it failed under this key a moment ago: then raise as it did."""
        until, kind, message = self._recent.get(key, (0, RetrievalError, ""))
        if time.monotonic() < until:
            raise kind(message)
        try:
            return work()
        except RetrievalError as error:
            self._recent[key] = time.monotonic() + self._seconds, type(error), str(error)
            raise
