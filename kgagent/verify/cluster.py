"""Tasks on a Ray cluster, through Ray Data."""

import logging
import os
import shutil
import sqlite3
import tempfile
import warnings
import zlib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple
from unittest.mock import patch

from kgagent.cores import collect_seldom
from kgagent.errors import InputError, KgagentError
from kgagent.store.workspace import DATABASE, Workspace
from kgagent.verify.tasks import Checker

PRIVATE = "local"

_QUIET = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_DATA_USAGE_DISABLED": "1",
    # On every system, this keeps Ray on loopback. Else it learns its address by routing to a public one.
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    # Else each run logs as an error that Ray Data passes its own workers their arguments by reference.
    "RAY_BACKEND_LOG_LEVEL": "fatal",
}
_PIECE = 1 << 26
_OBJECT_STORE = 500_000_000
_RESTARTS = 3


def check_address(address: str, *, fetches: bool = False) -> None:
    """Refuse what cannot work, before any work."""
    if not find_spec("ray"):
        raise InputError("--ray needs Ray. Install it with: pip install 'ray[data]~=2.61.0'")
    host, _, port = address.rpartition(":")
    if address not in (PRIVATE, "auto") and ("://" in host or not host or not port.isdecimal()):
        raise InputError(
            f"--ray {address}: give HOST:PORT of the cluster's head, or auto, on a machine of the cluster. "
            "With no address, a private cluster is started."
        )
    if address != PRIVATE and fetches:
        raise InputError(
            "Pages that other machines fetch would not be stored in the workspace. "
            "Leave out --fetch and --wikipedia, or the address after --ray."
        )


def results(address: str, folder: Path, job: bytes, tasks: Iterable[bytes]) -> Iterator[bytes]:
    """Yield the result of each task, in any order. A killed worker is restarted, and its tasks run again.

    Args:
        folder: The workspace. The workers of a private cluster read it in place; others get a copy.
    """
    with connected(address), ExitStack() as stack:
        import ray.data

        stack.enter_context(_silenced())
        # Ray spills these to disk, so the claims need not fit in memory.
        stored = [ray.put(zlib.compress(task, 1)) for task in tasks]
        place = folder if address == PRIVATE else stack.enter_context(_shipped(folder))
        workers = max(1, min(int(ray.cluster_resources().get("CPU", 1)), len(stored)))
        rows = ray.data.from_items(list(range(len(stored))), override_num_blocks=len(stored)).map(
            _Worker,
            fn_constructor_args=(version("kgagent"), place, [ray.put(job), *stored]),
            compute=ray.data.ActorPoolStrategy(size=workers),
            num_cpus=1,
            # Ray's default is to try forever, even at a task that kills every worker.
            max_restarts=_RESTARTS,
            max_task_retries=_RESTARTS,
        )
        try:
            for batch in rows.iter_batches(batch_size=None, batch_format="pyarrow", prefetch_batches=0):
                for row in batch.to_pylist():
                    if row["error"]:
                        raise KgagentError(f"On a Ray worker: {row['error']}")
                    yield zlib.decompress(row["result"])
        except ray.exceptions.RayError as error:
            cause = str(error).strip().splitlines()[-1].rstrip(".")
            raise KgagentError(
                f"Ray failed: {cause}. Check that each machine has kgagent and free memory, and run again."
            ) from error


@contextmanager
def connected(address: str) -> Iterator[None]:
    """Join a cluster, or start a private one that speaks to nothing but itself. Ray is put back as it was."""
    with patch.dict(os.environ, _QUIET):
        import ray

        if ray.is_initialized():
            if address not in ("auto", ray.get_runtime_context().gcs_address):
                raise InputError("This process is on a Ray cluster already. Pass ray='auto' to use that one.")
            yield
            return
        from ray._private import accelerators, node, ray_constants

        options: dict[str, Any] = {}
        if address == PRIVATE:
            # A count of 0 stops the search for an accelerator, which for TPUs asks a cloud's metadata server.
            absent = dict.fromkeys(accelerators.get_all_accelerator_resource_names() - {"GPU"}, 0)
            options = {"num_gpus": 0, "resources": absent, "object_store_memory": _OBJECT_STORE}
        # With the dashboard and usage reports off, Ray still starts their server, which asks three clouds'
        # metadata addresses where it is. No option stops that. Should either name go, `patch` fails first.
        with (
            patch.object(node.Node, "start_api_server"),
            patch.object(ray_constants, "ENABLE_RAY_CLUSTER", False),
        ):
            try:
                ray.init(
                    address, include_dashboard=False, log_to_driver=False, logging_level="ERROR", **options
                )
            except ConnectionError as error:
                raise InputError(
                    f"--ray {address}: found no cluster. Run this on one of its machines, after `ray start`."
                ) from error
            except ray.exceptions.AuthenticationError as error:
                raise InputError(
                    f"--ray {address}: the cluster wants its token. Set RAY_AUTH_TOKEN."
                ) from error
            except Exception as error:  # Ray raises a bare Exception when its processes are slow to start.
                cause = " ".join(str(error).split()).rstrip(".")
                raise KgagentError(f"Ray did not start: {cause}. Run again, or leave out --ray.") from error
            try:
                yield
            finally:
                ray.shutdown(wait_for_processes=True)


@contextmanager
def _silenced() -> Iterator[None]:
    """Progress and failures are reported in our own way."""
    import ray.data

    context = ray.data.DataContext.get_current()
    handlers = [one for one in logging.getLogger("ray.data").handlers if one.name != "console"]
    with (
        patch.multiple(context, enable_progress_bars=False, enable_operator_progress_bars=False),
        patch.object(logging.getLogger("ray.data"), "handlers", handlers),
        warnings.catch_warnings(),
    ):
        warnings.filterwarnings("ignore", "`ray_remote_args` is deprecated")  # Nothing else limits restarts.
        yield


class _Copy(NamedTuple):
    """A workspace in the cluster's object store: each file in pieces, by its path in the workspace."""

    name: str
    files: Mapping[str, list[Any]]

    @property
    def home(self) -> Path:
        return Path(tempfile.gettempdir(), self.name)

    def unpacked(self) -> Path:
        """Return this machine's copy, which the first of its workers writes."""
        import ray
        from filelock import FileLock

        self.home.mkdir(0o700, exist_ok=True)
        folder, draft = self.home / "workspace", self.home / "draft"
        with FileLock(self.home / "lock"):
            if not folder.exists():
                for name, pieces in self.files.items():
                    (draft / name).parent.mkdir(parents=True, exist_ok=True)
                    with (draft / name).open("wb") as file:
                        file.writelines(map(ray.get, pieces))
                draft.rename(folder)
        return folder


@contextmanager
def _shipped(folder: Path) -> Iterator[_Copy]:
    """Send the facts, models and documents of a workspace, and at the end delete each machine's copy."""
    import ray
    from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

    def pieces(path: Path) -> list[Any]:
        with path.open("rb") as file:
            return [ray.put(piece) for piece in iter(lambda: file.read(_PIECE), b"")]

    files = {}
    with closing(Workspace(folder)) as workspace, tempfile.TemporaryDirectory(prefix="kgagent-") as scratch:
        for path in (folder / DATABASE, *workspace.documents.glob("*.sqlite")):
            # Another process may be writing, and the latest rows may be in the log beside the file.
            backup = Path(scratch, path.name)
            with closing(sqlite3.connect(path)) as source, closing(sqlite3.connect(backup)) as target:
                source.backup(target)
            files[path.relative_to(folder).as_posix()] = pieces(backup)
    files |= {f"models/{path.name}": pieces(path) for path in folder.glob("models/*")}
    copy = _Copy(f"kgagent-{os.urandom(12).hex()}", files)
    try:
        yield copy
    finally:
        remove = ray.remote(num_cpus=0)(_remove)
        machines = [
            NodeAffinitySchedulingStrategy(one["NodeID"], False) for one in ray.nodes() if one["Alive"]
        ]
        removals = [
            remove.options(scheduling_strategy=one).remote(copy._replace(files={})) for one in machines
        ]
        ray.wait(removals, num_returns=len(removals), timeout=60)


def _remove(copy: _Copy) -> None:
    shutil.rmtree(copy.home, ignore_errors=True)


class _Worker:
    """Loads the models once, at its first task. `stored` holds the job, and then the tasks."""

    def __init__(self, release: str, place: Path | _Copy, stored: list[Any]) -> None:
        self._release, self._place, self._stored = release, place, stored
        self._check: Checker | None = None
        collect_seldom()

    def __call__(self, row: Mapping[str, int]) -> dict[str, Any]:
        import ray

        try:
            if not self._check:
                if (own := version("kgagent")) != self._release:
                    raise InputError(f"it has kgagent {own}. Install {self._release} on every machine.")
                folder = self._place if isinstance(self._place, Path) else self._place.unpacked()
                self._check = Checker.of(ray.get(self._stored[0]), folder)
            result = self._check(zlib.decompress(ray.get(self._stored[row["item"] + 1])))
        except KgagentError as error:
            return {"result": b"", "error": str(error)}
        return {"result": zlib.compress(result, 1), "error": ""}
