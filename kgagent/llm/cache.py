"""Replies already paid for. Each is committed as it arrives, so a killed run loses none."""

import hashlib
import json
import logging
import sqlite3
import threading
from contextlib import closing
from pathlib import Path

logger = logging.getLogger(__name__)

FORMAT = 1


class Cache:
    """Maps requests to replies, for any number of threads and processes.

    Only a digest of each request is stored. A file that cannot be used costs a warning, never a run.
    """

    def __init__(self, file: Path | None) -> None:
        self._file = file
        self._memory: dict[str, str] = {}
        self._lock = threading.Lock()

    def get(self, request: object) -> str | None:
        key = _digest(request)
        found = self._execute("SELECT reply FROM replies WHERE request = ?", key)
        return str(json.loads(found[0])) if found else self._memory.get(key)

    def put(self, request: object, reply: str) -> None:
        key = _digest(request)
        # As JSON, since a reply may hold half a surrogate pair, which SQLite refuses.
        self._execute("INSERT OR IGNORE INTO replies VALUES (?, ?)", key, json.dumps(reply))
        if self._file is None:
            self._memory[key] = reply

    def _execute(self, statement: str, *values: str) -> tuple[str] | None:
        with self._lock:
            if self._file is None:
                return None
            try:
                with closing(_connect(self._file)) as database:
                    row: tuple[str] | None = database.execute(statement, values).fetchone()
                    return row
            except (sqlite3.Error, OSError) as error:
                logger.warning(
                    "%s: %s. LLM replies will not be kept; delete it to start anew.", self._file, error
                )
                self._file = None
                return None


def _connect(file: Path) -> sqlite3.Connection:
    file.parent.mkdir(parents=True, exist_ok=True)
    database = sqlite3.connect(file, timeout=30, isolation_level=None)
    try:
        version = database.execute("PRAGMA user_version").fetchone()[0]
        if version > FORMAT:
            raise sqlite3.DatabaseError("written by a newer kgagent")
        if not version:
            database.execute("CREATE TABLE IF NOT EXISTS replies (request TEXT PRIMARY KEY, reply TEXT)")
            database.execute(f"PRAGMA user_version = {FORMAT}")
    except sqlite3.Error:
        database.close()
        raise
    return database


def _digest(request: object) -> str:
    return hashlib.sha256(json.dumps(request, sort_keys=True).encode()).hexdigest()
