"""Runs a function in a process of its own, on one thread.

torch, FAISS, LightGBM and scikit-learn each bring an OpenMP runtime, and on macOS two of those crash a
process in which either starts threads. So torch alone may be imported by the calling process, and the
others only by scripts that run here.
"""

import io
import os
import runpy
import subprocess
import sys
import tempfile
import threading
import weakref
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import IO, Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

Arrays = dict[str, NDArray[Any]]

_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OMP_THREAD_LIMIT", "MKL_NUM_THREADS"), "1")


class IsolatedError(Exception):
    """The function raised, or its process died. The message is one line."""


class Isolated:
    """A script's function, which takes arrays by keyword and returns a dict of them. Threads may share it.

    Its process starts at the first call, and ends with `close` or with this process.
    """

    def __init__(self, script: Path, function: str) -> None:
        self._command = [sys.executable, "-P", __file__, str(script), function]
        self._lock = threading.Lock()
        self._running: tuple[subprocess.Popen[bytes], IO[bytes]] | None = None
        self._resources = ExitStack()
        weakref.finalize(self, self._resources.close)

    def __call__(self, **arrays: ArrayLike) -> Arrays:
        with self._lock:
            if not self._running or self._running[0].poll() is not None:
                self._running = self._start()
            process, errors = self._running
            assert process.stdin and process.stdout
            reply = None
            try:
                with suppress(BrokenPipeError):
                    _send(process.stdin, arrays)
                if (reply := next(_received(process.stdout), None)) is not None:
                    return reply
                status = process.wait()
                errors.seek(0)
                said = errors.read().decode(errors="replace").strip().rpartition("\n")[2]
                raise IsolatedError(said if status == 1 else f"exit status {status}")
            finally:
                if reply is None:  # After an interrupt, the next call would read this one's reply.
                    self.close()

    def close(self) -> None:
        self._running = None
        self._resources.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _start(self) -> tuple[subprocess.Popen[bytes], IO[bytes]]:
        self.close()
        keep, pipe = self._resources.enter_context, subprocess.PIPE
        errors = keep(tempfile.TemporaryFile())  # noqa: SIM115
        keep(suppress(BrokenPipeError))  # Closing its input flushes what a dead process never read.
        process = keep(
            subprocess.Popen(
                self._command, stdin=pipe, stdout=pipe, stderr=errors, env=os.environ | _ONE_THREAD
            )
        )
        self._resources.callback(process.kill)
        return process, errors


def _send(stream: IO[bytes], arrays: Mapping[str, Any]) -> None:
    message = io.BytesIO()
    np.savez(message, **arrays)
    stream.writelines((message.tell().to_bytes(8), message.getbuffer()))
    stream.flush()


def _received(stream: IO[bytes]) -> Iterator[Arrays]:
    while (size := int.from_bytes(stream.read(8))) and len(message := stream.read(size)) == size:
        yield dict(np.load(io.BytesIO(message)))


def _serve(script: str, function: str) -> None:
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # What a library prints must not pass for a reply.
    try:
        work = runpy.run_path(script)[function]
        for arrays in _received(sys.stdin.buffer):
            _send(replies, work(**arrays))
    except Exception as error:
        sys.exit(f"{type(error).__name__}: {error}".splitlines()[0][:200])


if __name__ == "__main__":
    _serve(*sys.argv[1:])
