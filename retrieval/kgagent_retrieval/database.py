"""A SQLite file shared by threads and processes: one writer, and readers that never wait for it."""

import os
import sqlite3
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from kgagent_retrieval.errors import RetrievalError, SourceError

FORMAT = 1
PATIENCE = 30.0


class Database:
    """Opens, and if need be creates, the file when first used."""

    def __init__(self, path: Path, schema: str, remedy: str) -> None:
        self._path = path
        self._schema = schema
        self._remedy = remedy
        self._idle: list[sqlite3.Connection] = []

    @property
    def writable(self) -> bool:
        return os.access(self._path.parent, os.W_OK) or not self._path.parent.exists()

    @contextmanager
    def transaction(self, *, write: bool = False) -> Iterator[sqlite3.Connection]:
        """Lend a connection that sees one state throughout, and keeps all of its changes or none."""
        try:
            if write and not self.writable:
                raise RetrievalError(f"{self._path.parent} is read-only. Work on a copy.")
            connection = self._borrow()
            try:
                connection.execute("BEGIN IMMEDIATE" if write else "BEGIN")
                yield connection
                connection.commit()
            finally:
                connection.rollback()
                self._idle.append(connection)
        except sqlite3.DatabaseError as error:
            raise self._explained(error) from error
        except UnicodeEncodeError as error:
            raise SourceError(f"{error.object[:200]!a} is not valid Unicode. Check its encoding.") from error

    def close(self) -> None:
        while self._idle:
            self._idle.pop().close()

    def _borrow(self) -> sqlite3.Connection:
        try:
            return self._idle.pop()
        except IndexError:
            return self._connect()

    def _connect(self) -> sqlite3.Connection:
        address = self._path.as_uri()
        if not self.writable:
            address = f"{address}?immutable=1" if self._path.exists() else "file::memory:"
        try:
            self._path.parent.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise RetrievalError(f"{self._path.parent}: {error.strerror}. Choose another folder.") from error
        connection = sqlite3.connect(
            address, PATIENCE, isolation_level=None, check_same_thread=False, uri=True
        )
        try:
            (version,) = connection.execute("PRAGMA user_version").fetchone()
            if version > FORMAT:
                raise RetrievalError(
                    f"{self._path} has format {version}, newer than {FORMAT}. Upgrade kgagent."
                )
            if not version:
                self._create(connection)
            connection.executescript("PRAGMA synchronous = NORMAL; PRAGMA cache_size = -64000")
        except BaseException:
            connection.close()
            raise
        return connection

    def _create(self, connection: sqlite3.Connection) -> None:
        deadline = time.monotonic() + PATIENCE
        while True:
            try:
                connection.execute("PRAGMA journal_mode = WAL")
                break
            except sqlite3.OperationalError as error:
                # SQLite does not wait when two connections both change the journal mode.
                if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                    raise
                time.sleep(0.01)
        connection.executescript(f"BEGIN IMMEDIATE; {self._schema}; PRAGMA user_version = {FORMAT}; COMMIT")

    def _explained(self, error: sqlite3.DatabaseError) -> RetrievalError:
        code = getattr(error, "sqlite_errorcode", 0) & 0xFF
        if code == sqlite3.SQLITE_BUSY:
            return RetrievalError(
                f"{self._path} is being changed by another command. Try again when it ends."
            )
        if code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
            return RetrievalError(f"{self._path} is damaged. {self._remedy}")
        return RetrievalError(f"{self._path}: {error}.")
