"""How much of the machine to use."""

import os


def cores() -> int:
    """Return how many threads or processes to use. `OMP_NUM_THREADS` limits them, as it does elsewhere."""
    present = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    limit = os.environ.get("OMP_NUM_THREADS", "")
    return max(1, min(present, int(limit) if limit.isdecimal() else 16))
