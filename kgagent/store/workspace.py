"""A workspace's database: one writer and many readers, across threads and processes."""

import getpass
import shutil
import sqlite3
import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext, suppress
from datetime import UTC, datetime
from itertools import chain
from pathlib import Path
from typing import Any

import orjson

from kgagent.claims import Declaration, Name
from kgagent.errors import InputError, WorkspaceError
from kgagent.graph.arrays import Arrays, Patch
from kgagent.settings import Effort
from kgagent.store import tensors
from kgagent.store.records import Change, Event, Fact, Label, Version
from kgagent.store.schema import MIGRATIONS, migrate

DATABASE = "workspace.sqlite"
UNFINISHED = ".unfinished"
WAIT_SECONDS = 30

_AMONG = "version IN (SELECT value FROM json_each(?))"
_FACT = "head, relation, tail, valid_from, valid_to"
_WORDS = {0: False, 1: True, None: None}
_VERSION = "SELECT number, parent, kind, who, at, why, added, removed, labels FROM versions"


class Workspace:
    """Rows never change once committed, so a reader that knows its versions needs no transaction."""

    def __init__(self, folder: Path, *, new: bool = False) -> None:
        self.folder = folder
        self.documents = folder / "documents"
        self._threads = threading.local()
        if not new and not (folder / DATABASE).is_file():
            raise WorkspaceError(f"{folder} is not a workspace. Make one with `kgagent init {folder}`.")
        with self._failures():
            if new:
                self._database.execute("PRAGMA journal_mode = WAL")
            elif not self._rows("PRAGMA user_version")[0][0] and not (folder / UNFINISHED).exists():
                raise sqlite3.DatabaseError("it has none of kgagent's tables")
            migrate(self._database, folder)
        if not new and not self.latest():
            raise WorkspaceError(f"{folder} was never finished. Run `kgagent init` on it again.")

    @classmethod
    @contextmanager
    def creating(cls, folder: Path) -> Iterator["Workspace"]:
        """Yield an empty workspace, locked for its first version. It counts only once that is committed.

        Nothing is deleted but in a folder that this marked as unfinished while it was empty.
        """
        existed, marker = folder.exists(), folder / UNFINISHED
        taken = WorkspaceError(
            f"{folder} is a workspace already. Add to it with `accept`, or choose another name."
        )
        if existed and not marker.exists() and (folder.is_file() or any(folder.iterdir())):
            if (folder / DATABASE).exists():
                raise taken
            raise WorkspaceError(f"{folder} exists and is not an empty folder. Choose another name.")
        folder.mkdir(parents=True, exist_ok=True)
        marker.touch()
        workspace, ours = cls(folder, new=True), False
        try:
            with workspace.writing():
                if workspace.latest():
                    raise taken
                ours = True
                shutil.rmtree(workspace.documents, ignore_errors=True)  # From an init that was killed.
                yield workspace
            ours = False
            marker.unlink(missing_ok=True)
        finally:
            workspace.close()
            if ours:
                shutil.rmtree(workspace.documents, ignore_errors=True)
                shutil.rmtree(folder / "models", ignore_errors=True)
                (folder / DATABASE).unlink()
                marker.unlink()
                if not existed:
                    with suppress(OSError):
                        folder.rmdir()

    def close(self) -> None:
        """Close every thread's connection; the next use opens another."""
        if database := vars(self._threads).pop("database", None):
            database.close()
        self._threads = threading.local()  # The others close as they are dropped.

    @contextmanager
    def writing(self) -> Iterator[None]:
        """Hold the one write lock. What `append` adds inside is durable at the end, or absent."""
        with self._failures(), self._database as database:
            database.execute("BEGIN IMMEDIATE")
            yield

    def append(self, change: Change, parent: int | None, who: str | None = None) -> Version:
        """Add a version, inside `writing`."""
        number = self.latest() + 1
        self._database.execute(f"PRAGMA user_version = {len(MIGRATIONS)}")
        with self._unindexed() if number == 1 else nullcontext():
            self._insert("events", ((number, n, *e.fact, *e[1:]) for n, e in enumerate(change.events)))
        events, added = self._rows("SELECT count(*), total(added) FROM events WHERE version = ?", number)[0]
        when = datetime.now(UTC).isoformat(timespec="seconds")
        counts = int(added), events - int(added), len(change.labels)
        version = Version(number, parent, change.kind, who or _user(), when, change.why, *counts)
        file = change.checkpoint and tensors.save_checkpoint(
            self.folder / "models", number, change.checkpoint
        )
        first = self._rows("SELECT coalesce(max(number), 0) + 1 FROM labels")[0][0]
        labels = list(enumerate(change.labels, first))
        self._insert("versions", [(*version, file, change.effort, change.forgets)])
        self._insert("names", ((number, *n[:3], _json(n.aliases), _json(n.types)) for n in change.names))
        self._insert("declarations", [(number, *one, holds) for one, holds in change.declarations.items()])
        self._insert("labels", [(n, number, *label.fact, *label[1:]) for n, (label, _) in labels])
        self._insert("findings", [(n, found) for n, (_, found) in labels if found])
        if change.patch:
            self._insert("patches", [(number, tensors.packed_patch(change.patch))])
        if change.fusion is not None:
            self._insert("fusions", [(number, tensors.packed(change.fusion))])
        if change.book:
            self._insert("books", [(number, change.book)])
        return version

    def latest(self) -> int:
        return int(self._rows("SELECT coalesce(max(number), 0) FROM versions")[0][0])

    def versions(self) -> list[Version]:
        return [Version(*row) for row in self._rows(f"{_VERSION} ORDER BY number")]

    def lineage(self, version: int) -> list[int]:
        """Return the versions that make up this one, oldest first."""
        parents = self._parents()
        if version not in parents:
            raise InputError(f"{self.folder} has versions 1 to {len(parents)}, not {version}.")
        return _lineage(parents, version)

    def events(self, versions: Sequence[int], where: str = "1", *values: str) -> Iterator[tuple[int, Event]]:
        """Yield the events of these versions, in order, each with its version."""
        query = f"SELECT version, {_FACT}, added, verdict FROM events WHERE {_AMONG} AND ({where})"
        with self._failures():
            for row in self._database.execute(f"{query} ORDER BY version, place", (_json(versions), *values)):
                yield row[0], Event(Fact(*row[1:6]), bool(row[6]), row[7])

    def facts_about(self, lineage: frozenset[int], *start: str) -> list[Fact]:
        """Return the facts of a lineage that begin with this head, relation and, if given, tail."""
        where = " AND ".join(f"{column} = ?" for column in Fact._fields[: len(start)])
        query = f"SELECT version, added, {_FACT} FROM events INDEXED BY events_by_head WHERE {where}"
        rows = self._rows(f"{query} ORDER BY version, place", *start)
        present = {Fact(*fact): added for version, added, *fact in rows if version in lineage}
        return [fact for fact, added in present.items() if added]

    def verdict_behind(self, lineage: frozenset[int], fact: Fact) -> str | None:
        """Return the JSON of the verdict on which a fact was last added in a lineage."""
        query = f"SELECT version, verdict FROM events INDEXED BY events_by_head WHERE ({_FACT}) = (?,?,?,?,?)"
        rows = self._rows(f"{query} ORDER BY version DESC", *fact)
        return next((verdict for version, verdict in rows if version in lineage), None)

    def names(self, versions: Sequence[int]) -> dict[str, Name]:
        query = f"SELECT id, name, description, aliases, types FROM names WHERE {_AMONG} ORDER BY rowid"
        return {
            id: Name.of(id, name, description, orjson.loads(aliases), orjson.loads(types))
            for id, name, description, aliases, types in self._rows(query, _json(versions))
        }

    def declarations(self, versions: Sequence[int]) -> dict[Declaration, bool]:
        """Return each constraint that these versions speak of, with whether it holds after them."""
        query = f"SELECT relation, kind, value, holds FROM declarations WHERE {_AMONG} ORDER BY rowid"
        return {Declaration(*row[:3]): bool(row[3]) for row in self._rows(query, _json(versions))}

    def book(self, versions: Sequence[int]) -> bytes | None:
        rows = self._rows(
            f"SELECT entries FROM books WHERE {_AMONG} ORDER BY version DESC LIMIT 1", _json(versions)
        )
        return bytes(rows[0][0]) if rows else None

    def labels(self, versions: Sequence[int]) -> dict[int, Label]:
        """Return by number the labels of these versions, with the rejections that their rollbacks kept."""
        labels = {number: label for number, _, label in self._labels(_AMONG, _json(versions))}
        if rollbacks := self._rollbacks().intersection(versions):
            for kept in self.rejections([version - 1 for version in rollbacks]):
                labels |= kept
        return labels

    def rejections(self, versions: Sequence[int]) -> list[dict[int, Label]]:
        """Return by number the rejections that stand in each version: those not accepted since."""
        triple = "head, relation, tail"
        rejected = f"({triple}) IN (SELECT {triple} FROM labels WHERE holds = 0 AND NOT taught)"
        decisions = self._labels(f"holds NOT NULL AND NOT taught AND {rejected}")
        parents, rollbacks = self._parents(), self._rollbacks()
        standing: dict[int, dict[int, Label]] = {}
        for version in sorted({*versions, *(one - 1 for one in rollbacks if one <= max(versions))}):
            lineage = set(_lineage(parents, version))
            kept = {number for rollback in rollbacks & lineage for number in standing[rollback - 1]}
            last = {
                (label.fact, label.text, label.source): (number, label)
                for number, made, label in decisions
                if made in lineage or number in kept
            }
            standing[version] = {number: label for number, label in last.values() if not label.holds}
        return [standing[version] for version in versions]

    def findings(self, labels: Sequence[int]) -> dict[int, bytes]:
        query = "SELECT label, stages FROM findings WHERE label IN (SELECT value FROM json_each(?))"
        return dict(self._rows(query, _json(labels)))

    def checkpoint(self, versions: Sequence[int]) -> tuple[int, Path] | None:
        """Return the last of these versions that has a checkpoint, and its file."""
        query = f"SELECT number AS version, checkpoint FROM versions WHERE {_AMONG} AND checkpoint NOT NULL"
        rows = self._rows(f"{query} ORDER BY number DESC LIMIT 1", _json(versions))
        return (rows[0][0], self.folder / "models" / rows[0][1]) if rows else None

    def effort(self, versions: Sequence[int]) -> Effort:
        """Return the effort of the last build among these versions."""
        query = f"SELECT number AS version, effort FROM versions WHERE {_AMONG} AND effort NOT NULL"
        effort: Effort = self._rows(f"{query} ORDER BY number DESC LIMIT 1", _json(versions))[0][1]
        return effort

    def lessons(self, versions: Sequence[int]) -> tuple[int, int]:
        """Return how many labels the last fusion was fitted on, and how many came since."""
        last = self._rows(f"SELECT coalesce(max(version), 0) FROM fusions WHERE {_AMONG}", _json(versions))[
            0
        ][0]
        query = "SELECT total(version <= ?1), total(version > ?1) FROM findings JOIN labels ON number = label"
        seen, since = self._rows(query, last)[0]
        return int(seen), int(since)

    def patches(self, versions: Sequence[int]) -> list[Patch]:
        rows = self._rows(f"SELECT arrays FROM patches WHERE {_AMONG} ORDER BY version", _json(versions))
        return [tensors.unpacked_patch(data) for (data,) in rows]

    def fusion(self, versions: Sequence[int]) -> Arrays | None:
        query = f"SELECT arrays FROM fusions WHERE {_AMONG} ORDER BY version DESC LIMIT 1"
        rows = self._rows(query, _json(versions))
        return tensors.unpacked(rows[0][0]) if rows else None

    def _parents(self) -> dict[int, int | None]:
        return dict(self._rows("SELECT number, parent FROM versions"))

    def _rollbacks(self) -> set[int]:
        """Return the versions that kept the rejections of the version before them."""
        return {
            number
            for (number,) in self._rows("SELECT number FROM versions WHERE kind = 'rollback' AND NOT forgets")
        }

    def _labels(self, where: str, *values: object) -> list[tuple[int, int, Label]]:
        """Return labels in order, each after its number and version."""
        query = f"SELECT number, version, {_FACT}, holds, taught, text, source, picked FROM labels"
        rows = self._rows(f"{query} WHERE {where} ORDER BY number", *values)
        return [
            (number, made, Label(Fact(*fact), _WORDS[holds], bool(taught), text, source, bool(picked)))
            for number, made, *fact, holds, taught, text, source, picked in rows
        ]

    @property
    def _database(self) -> sqlite3.Connection:
        if not hasattr(self._threads, "database"):
            self._threads.database = sqlite3.connect(
                self.folder / DATABASE, WAIT_SECONDS, isolation_level=None
            )
            self._threads.database.execute("PRAGMA synchronous = FULL")
        database: sqlite3.Connection = self._threads.database
        return database

    def _rows(self, query: str, *values: object) -> list[Any]:
        with self._failures():
            return self._database.execute(query, values).fetchall()

    def _insert(self, table: str, rows: Iterable[tuple[object, ...]]) -> None:
        rows = iter(rows)
        if first := next(rows, None):
            marks = ", ".join("?" * len(first))
            self._database.executemany(f"INSERT INTO {table} VALUES ({marks})", chain([first], rows))

    @contextmanager
    def _unindexed(self) -> Iterator[None]:
        """Index the events afterwards: one sort is far quicker than millions of scattered writes."""
        [(statement,)] = self._rows("SELECT sql FROM sqlite_master WHERE name = 'events_by_head'")
        self._database.execute("DROP INDEX events_by_head")
        yield
        self._database.execute(statement)

    @contextmanager
    def _failures(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.DatabaseError as error:
            if getattr(error, "sqlite_errorname", "").startswith("SQLITE_BUSY"):
                problem = "is being changed by another writer. Try again when it has finished"
            elif isinstance(error, sqlite3.OperationalError):
                problem = f"cannot be used ({error}), and is unchanged. Check free disk space and permissions"
            else:
                problem = f"has a damaged {DATABASE} ({error}). Restore it from a copy, or `init` another"
            raise WorkspaceError(f"{self.folder} {problem}.") from error


def _lineage(parents: Mapping[int, int | None], version: int) -> list[int]:
    lineage = [version]
    while parent := parents[lineage[-1]]:
        lineage.append(parent)
    return lineage[::-1]


def _json(values: Sequence[object]) -> str:
    return orjson.dumps(values).decode()


def _user() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # A container may run as a user without a name.
        return "unknown"
