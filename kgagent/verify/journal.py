"""Finished chunks on disk, so that memory stays flat and a killed run resumes."""

import hashlib
import logging
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from kgagent.errors import InputError

logger = logging.getLogger(__name__)

_FORMAT = 2


class Journal:
    """A result is filed under a digest of its task and of all else that decides its verdicts.

    So a changed input, graph or setting finds nothing, and is worked out anew. Each result is one
    transaction: a kill leaves it whole or absent.

    Args:
        folder: Where it lasts. Without one, or while another run is using it, it is temporary.

    Attributes:
        file: Where it lasts, if it does.
        earlier: How many results an interrupted run left.
    """

    def __init__(self, folder: Path | None, context: object) -> None:
        self._context = repr((_FORMAT, context)).encode(errors="backslashreplace")
        self.file = folder and folder / "journal.sqlite"
        if folder:
            folder.mkdir(parents=True, exist_ok=True)
        with self._failures():
            try:
                self._database = _opened(self.file or "")
            except sqlite3.OperationalError as error:
                if error.sqlite_errorcode != sqlite3.SQLITE_BUSY:
                    raise
                logger.warning("Another run is using %s, so this one cannot be resumed.", folder)
                self.file, self._database = None, _opened("")
            self.earlier: int = self._database.execute("SELECT count(*) FROM results").fetchone()[0]

    def key(self, task: bytes) -> bytes:
        return hashlib.blake2b(self._context + task, digest_size=16).digest()

    def __contains__(self, key: bytes) -> bool:
        with self._failures():
            return bool(self._database.execute("SELECT 1 FROM results WHERE key = ?", (key,)).fetchone())

    def __getitem__(self, key: bytes) -> bytes:
        with self._failures():
            return bytes(
                self._database.execute("SELECT data FROM results WHERE key = ?", (key,)).fetchone()[0]
            )

    def put(self, key: bytes, result: bytes, *, whole: bool) -> None:
        """Keep a result. One that is not `whole`, as a stage was out, is kept for this run only."""
        with self._failures():
            self._database.execute("INSERT OR IGNORE INTO results VALUES (?, ?, ?)", (key, whole, result))

    def close(self) -> None:
        self._database.close()

    @contextmanager
    def _failures(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.DatabaseError as error:
            remedy = "Check the disk" if isinstance(error, sqlite3.OperationalError) else "Delete it"
            raise InputError(
                f"{self.file or 'A temporary file'}: {error}. {remedy}, and run again."
            ) from error


def _opened(file: Path | str) -> sqlite3.Connection:
    database = sqlite3.connect(file, timeout=0, isolation_level=None, check_same_thread=False)
    try:
        database.executescript(
            "PRAGMA page_size = 65536; PRAGMA locking_mode = EXCLUSIVE; PRAGMA synchronous = NORMAL;"
            "BEGIN EXCLUSIVE;"
            "CREATE TABLE IF NOT EXISTS results (key BLOB PRIMARY KEY, whole INTEGER, data BLOB);"
            "DELETE FROM results WHERE NOT whole; COMMIT"
        )
    except sqlite3.Error:
        database.close()
        raise
    return database
