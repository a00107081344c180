"""How much of the machine to use."""

import gc
import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import contextmanager, nullcontext
from threading import Event
from typing import TypeVar

from kgagent import progress

Job = TypeVar("Job")
Result = TypeVar("Result")


def cores() -> int:
    """Return how many threads or processes to use. `OMP_NUM_THREADS` limits them, as it does elsewhere."""
    present = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    limit = os.environ.get("OMP_NUM_THREADS", "")
    return max(1, min(present, int(limit) if limit.isdecimal() else 16))


def collect_seldom() -> None:
    """Set a process of our own up for batches, which make millions of small objects and hardly any cycles.

    At its default rate, the collector took a fifth of `verify`.
    """
    gc.set_threshold(200_000, 20, 20)


@contextmanager
def threads(count: int) -> Iterator[ThreadPoolExecutor]:
    """Yield a pool whose work stops at its next step of progress once the block is left, as on Ctrl-C."""
    left = Event()

    def advance(steps: int) -> None:
        if left.is_set():
            raise CancelledError

    def listen() -> None:
        progress.listener.set(lambda title, total: nullcontext(advance))

    pool = ThreadPoolExecutor(count, initializer=listen)
    try:
        yield pool
    finally:
        left.set()
        pool.shutdown(cancel_futures=True)


def in_threads(work: Callable[[Job], Result], jobs: Iterable[Job]) -> Iterator[Result]:
    """Yield results in order. Few threads, since each may hold arrays as long as the vocabulary."""
    with threads(min(cores(), 8)) as pool:
        yield from pool.map(work, jobs)
