"""Tasks in other processes of this machine.

The workers run this module. Unlike those of `multiprocessing`, they neither fork a process that has threads
nor import the user's script, so notebooks and scripts without a main guard may use them on any system.
"""

import logging
import os
import subprocess
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, suppress
from pathlib import Path
from queue import SimpleQueue
from typing import IO

from kgagent.cores import collect_seldom

logger = logging.getLogger(__name__)


class Processes:
    """Workers that end when this is closed, or its process dies.

    They load the models at once, by checking a `sample` task of a `draft` of the job, while the run is
    still reading the claims that settle the job.
    """

    def __init__(self, folder: Path, count: int, draft: bytes, sample: bytes) -> None:
        self._workers: list[subprocess.Popen[bytes]] = []
        # In a frozen application, `sys.executable` would start the application again.
        if sys.executable and not hasattr(sys, "frozen"):
            with suppress(OSError):
                while len(self._workers) < count:
                    self._workers.append(_started(folder))
        for worker in self._workers:
            assert worker.stdin
            with suppress(OSError):
                _send(worker.stdin, draft, sample)

    def results(self, job: bytes, tasks: Iterable[bytes], here: Callable[[bytes], bytes]) -> Iterator[bytes]:
        """Yield the result of each task, in order. What a worker fails at is done `here`."""
        if not self._workers:
            yield from map(here, tasks)
            return
        idle: SimpleQueue[tuple[subprocess.Popen[bytes], list[bytes]]] = SimpleQueue()
        for worker in self._workers:
            idle.put((worker, [job]))

        def ask(task: bytes) -> bytes | None:
            worker, unsent = idle.get()
            assert worker.stdin and worker.stdout
            try:
                _send(worker.stdin, *unsent, task)
                return _received(worker.stdout)
            except (OSError, ValueError):
                return None
            finally:
                idle.put((worker, []))

        def answer(task: bytes, asked: Future[bytes | None]) -> bytes:
            if (result := asked.result()) is None:
                logger.debug("A worker process has ended, so its task is done in the main one.")
            return result or here(task)

        pending: deque[tuple[bytes, Future[bytes | None]]] = deque()
        with ThreadPoolExecutor(len(self._workers)) as threads, ExitStack() as stack:
            stack.callback(self.close)  # First, or an interrupt would wait for the pending tasks.
            for task in tasks:
                pending.append((task, threads.submit(ask, task)))
                if len(pending) > 2 * len(self._workers):
                    yield answer(*pending.popleft())
            while pending:
                yield answer(*pending.popleft())

    def close(self) -> None:
        while self._workers:
            with suppress(OSError), self._workers.pop() as worker:
                worker.kill()


def _started(folder: Path) -> subprocess.Popen[bytes]:
    # -P keeps the working folder off the path, which is to be exactly this process's.
    path = os.pathsep.join(str(Path(entry).absolute()) for entry in sys.path)
    return subprocess.Popen(
        [sys.executable, "-P", "-m", __name__, folder],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        env=os.environ | {"PYTHONPATH": path, "OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"},
    )


def _send(pipe: IO[bytes], *messages: bytes) -> None:
    for message in messages:
        pipe.writelines([len(message).to_bytes(8), message])
    pipe.flush()


def _received(pipe: IO[bytes]) -> bytes | None:
    """Return None if the other end has gone."""
    size = int.from_bytes(pipe.read(8))
    message = pipe.read(size)
    return message if size and len(message) == size else None


def _work(folder: Path) -> None:
    results = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # What a library prints must not pass for a result.
    collect_seldom()
    messages = iter(lambda: _received(sys.stdin.buffer), None)
    draft, sample = next(messages), next(messages)  # Before the imports, which the sender must not wait for.
    from kgagent.verify.tasks import Checker

    check = Checker.of(draft, folder)
    check(sample)
    check = Checker.of(next(messages), folder, check.cascade.knowledge)
    for task in messages:
        _send(results, check(task))


if __name__ == "__main__":
    _work(Path(sys.argv[1]))
