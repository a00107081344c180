"""Running the real command line, as a user would."""

import compileall
import os
import subprocess
import sys
import time
from functools import cache
from pathlib import Path
from typing import IO, NamedTuple


class Cost(NamedTuple):
    """What a process took: wall-clock and CPU seconds, and its peak resident megabytes."""

    seconds: float
    cpu: float
    megabytes: float

    def figures(self) -> dict[str, float]:
        return {"seconds": self.seconds, "CPU s": self.cpu, "peak MB": self.megabytes}


def kgagent(*arguments: object) -> float:
    """Run a command, with its output on stderr, and return its seconds."""
    return cost("-m", "kgagent", *arguments).seconds


def cost(*arguments: object, output: IO[str] | int = sys.stderr) -> Cost:
    """Run Python with these arguments."""
    _compile_as_pip_would()
    started = time.perf_counter()
    process = subprocess.Popen([sys.executable, *map(str, arguments)], stdout=output, stderr=output)
    return awaited(process, started)


def awaited(process: "subprocess.Popen[bytes]", started: float) -> Cost:
    _, status, usage = os.wait4(process.pid, 0)
    seconds, process.returncode = time.perf_counter() - started, os.waitstatus_to_exitcode(status)
    if process.returncode > 0:
        raise subprocess.CalledProcessError(process.returncode, process.args)
    megabytes = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6
    return Cost(seconds, usage.ru_utime + usage.ru_stime, megabytes)


@cache
def _compile_as_pip_would() -> None:
    """A checkout may have no bytecode, which an installed package always has."""
    for package in "kgagent", "retrieval":
        compileall.compile_dir(Path(__file__).parents[1] / package, quiet=1)
