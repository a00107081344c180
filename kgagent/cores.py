"""How much of the machine to use."""

import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

Job = TypeVar("Job")
Result = TypeVar("Result")


def cores() -> int:
    """Return how many threads or processes to use. `OMP_NUM_THREADS` limits them, as it does elsewhere."""
    present = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    limit = os.environ.get("OMP_NUM_THREADS", "")
    return max(1, min(present, int(limit) if limit.isdecimal() else 16))


def in_threads(work: Callable[[Job], Result], jobs: Iterable[Job]) -> Iterator[Result]:
    """Yield results in order. Few threads, since each may hold arrays as long as the vocabulary."""
    with ThreadPoolExecutor(min(cores(), 8)) as pool:
        yield from pool.map(work, jobs)
