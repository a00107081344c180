"""Running the real command line, as a user would."""

import subprocess
import sys
import time


def kgagent(*arguments: object) -> float:
    """Run a command, with its output on stderr, and return its seconds."""
    started = time.perf_counter()
    subprocess.run([sys.executable, "-m", "kgagent", *map(str, arguments)], stdout=sys.stderr, check=True)
    return time.perf_counter() - started
