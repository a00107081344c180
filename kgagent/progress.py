"""How long work reports itself. The library is silent until an interface listens."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar

Advance = Callable[[int], None]
Listener = Callable[[str, int | None], AbstractContextManager[Advance]]


@contextmanager
def _silent(title: str, total: int | None) -> Iterator[Advance]:
    yield lambda steps: None


listener: ContextVar[Listener] = ContextVar("listener", default=_silent)


def task(title: str, total: int | None = None) -> AbstractContextManager[Advance]:
    """Announce `total` steps of work: `with task("Reading", n) as advance: advance(1)`."""
    return listener.get()(title, total)
