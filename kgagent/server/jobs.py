"""Uploaded files of claims, checked one after another in the background."""

import logging
import re
import secrets
import shutil
import tempfile
from collections.abc import Iterator
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from threading import Lock

from fastapi import HTTPException

from kgagent import formats, progress
from kgagent.agent import Agent
from kgagent.errors import InputError
from kgagent.formats.files import File
from kgagent.server import operations, schemas
from kgagent.verdicts import Verdict
from kgagent.verify.batch import Summary

logger = logging.getLogger(__name__)

_KEPT = 20
_UNPACKED = 20  # How many times the largest upload a compressed one may grow to.


class Job:
    """One upload, alone in a folder, since some formats read the files beside them."""

    def __init__(self, home: Path, name: str, layout: formats.Layout, as_of: str | None) -> None:
        name = re.sub(r"[^\w.-]+", "_", re.split(r"[/\\]", name)[-1])[-60:].strip(".") or "claims"
        self.status = schemas.Job(id=secrets.token_hex(8), name=name)
        self.folder = home / self.status.id
        self.upload, self._results = self.folder / "upload" / name, self.folder / "verdicts.jsonl"
        self.upload.parent.mkdir(parents=True)
        self.layout, self.as_of = layout, as_of
        self.summary: Summary | None = None
        self.cancelled = False

    @property
    def finished(self) -> bool:
        return self.status.state in ("done", "failed")

    def ended_well(self) -> "Job":
        if self.status.state != "done":
            raise HTTPException(409, f"The job has no verdicts, as its state is {self.status.state}.")
        return self

    def verdicts(self) -> Iterator[Verdict]:
        return formats.read_verdicts(self.ended_well()._results)

    def run(self, agent: Agent, max_bytes: int) -> None:
        status = self.status
        status.state = "running"
        progress.listener.set(self._step)
        try:
            self._limit(max_bytes * _UNPACKED)
            run = agent.stream(self.upload, as_of=self.as_of, layout=self.layout)
            with formats.verdict_writer(self._results) as write:
                for verdicts in run:
                    write(replace(one, explanation=self.plain(one.explanation)) for one in verdicts)
            summary = self.summary = run.summary
            status.version, status.verdicts = summary.version, dict(summary.verdicts)
            status.failures, status.state = summary.failures, "done"
        except Exception as error:  # A job must end, whatever went wrong.
            if not isinstance(error, (*operations.MENDABLE, OSError, CancelledError)):
                logger.exception("Checking %s failed.", status.name)
            status.failures, status.state = [self.plain(str(error))], "failed"

    def plain(self, message: str) -> str:
        """Call the upload what its sender does."""
        return message.replace(str(self.upload), self.status.name)

    def _limit(self, most: int) -> None:
        self._advance(0)
        with File.at(self.upload, self.layout).binary() as stream:
            size = 0
            while block := stream.read(1 << 20):
                if (size := size + len(block)) > most:
                    raise InputError(f"{self.status.name}: unpacks to over {most / 1e6:g} MB. Split it.")

    @contextmanager
    def _step(self, title: str, total: int | None) -> Iterator[progress.Advance]:
        status = self.status
        if status.step and status.total and status.done < status.total:  # A step within a step.
            yield lambda steps: self._advance(0)
        else:
            status.step, status.done, status.total = title, 0, total
            yield self._advance

    def _advance(self, steps: int) -> None:
        if self.cancelled:
            raise CancelledError
        self.status.done += steps


class Jobs:
    """The latest jobs. They last as long as the server."""

    def __init__(self, agent: Agent, max_bytes: int) -> None:
        self._agent, self._max_bytes = agent, max_bytes
        self._home = tempfile.TemporaryDirectory(prefix="kgagent-jobs-", ignore_cleanup_errors=True)
        self._worker = ThreadPoolExecutor(1)
        self._jobs: dict[str, Job] = {}
        self._lock = Lock()

    def __iter__(self) -> Iterator[Job]:
        """Yield the newest first."""
        return reversed(list(self._jobs.values()))

    def __getitem__(self, id: str) -> Job:
        if not (job := self._jobs.get(id)):
            raise HTTPException(
                404, f"There is no such job. The last {_KEPT} are kept; upload the file again."
            )
        return job

    @contextmanager
    def starting(self, name: str, layout: formats.Layout, as_of: str | None) -> Iterator[Job]:
        """Yield a job whose `upload` is to be written. It is queued if the block ends well."""
        with self._lock:
            if len(self._jobs) >= _KEPT:
                if not (oldest := next((job for job in self._jobs.values() if job.finished), None)):
                    raise HTTPException(429, f"{_KEPT} jobs are waiting. Try again when one is done.")
                self.delete(oldest)
            job = Job(Path(self._home.name), name, layout, as_of)
            self._jobs[job.status.id] = job
        try:
            yield job
        except BaseException:
            self.delete(job)
            raise
        self._worker.submit(job.run, self._agent, self._max_bytes)

    def delete(self, job: Job) -> None:
        job.cancelled = True
        self._jobs.pop(job.status.id, None)
        if job.status.state == "running":
            self._worker.submit(shutil.rmtree, job.folder, True)
        else:
            shutil.rmtree(job.folder, True)

    def close(self) -> None:
        for job in self:
            job.cancelled = True
        self._worker.shutdown()
        self._home.cleanup()
