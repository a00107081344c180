"""Finished chunks of a slow run, on disk, so that memory stays flat and a killed run resumes."""

import hashlib
import sqlite3
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from kgagent.claims import Claim
from kgagent.verdicts import Verdict

if TYPE_CHECKING:
    from pydantic import TypeAdapter

_NO_CLAIM = Claim("", "", "")
_FORMAT = 1


class Journal:
    """A chunk is filed under a digest of its claims and of all else that decides its verdicts.

    So a changed input, graph or setting finds nothing, and is worked out anew.
    """

    def __init__(self, folder: Path | None, context: object) -> None:
        if folder:
            folder.mkdir(exist_ok=True)
        self._context = repr((_FORMAT, context)).encode()
        self._database = sqlite3.connect(folder / "journal.sqlite" if folder else "", check_same_thread=False)
        self._database.executescript(
            "CREATE TABLE IF NOT EXISTS chunks (key BLOB PRIMARY KEY, verdicts BLOB, whole INTEGER);"
            "CREATE TABLE IF NOT EXISTS doubts (key BLOB, distance REAL, place INTEGER);"
            "DELETE FROM doubts WHERE key IN (SELECT key FROM chunks WHERE NOT whole);"
            "DELETE FROM chunks WHERE NOT whole;"
            "CREATE TEMPORARY TABLE current (key BLOB PRIMARY KEY)"
        )

    def key(self, start: int, claims: Sequence[Claim]) -> bytes:
        content = repr((start, [replace(claim, extra={}, label=None) for claim in claims]))
        key = hashlib.blake2b(self._context + content.encode(errors="replace"), digest_size=16).digest()
        with self._database:
            self._database.execute("INSERT OR IGNORE INTO current VALUES (?)", (key,))
        return key

    def __contains__(self, key: bytes) -> bool:
        return bool(self._database.execute("SELECT 1 FROM chunks WHERE key = ?", (key,)).fetchone())

    def put(
        self, key: bytes, verdicts: Sequence[Verdict], doubts: Sequence[tuple[float, int]], *, whole: bool
    ) -> None:
        """Keep a chunk. One that is not `whole`, as a stage was out, is kept for this run only."""
        data = _codec().dump_json([replace(verdict, claim=_NO_CLAIM) for verdict in verdicts])
        with self._database:
            self._database.execute("INSERT INTO chunks VALUES (?, ?, ?)", (key, data, whole))
            self._database.executemany("INSERT INTO doubts VALUES (?, ?, ?)", [(key, *one) for one in doubts])

    def verdicts(self, key: bytes, claims: Sequence[Claim]) -> list[Verdict] | None:
        row = self._database.execute("SELECT verdicts FROM chunks WHERE key = ?", (key,)).fetchone()
        if not row:
            return None
        kept = _codec().validate_json(row[0])
        return [replace(verdict, claim=claim) for verdict, claim in zip(kept, claims, strict=True)]

    def doubts(self) -> Iterator[tuple[float, int]]:
        """Yield the doubts of every chunk that this run has asked for."""
        return self._database.execute("SELECT distance, place FROM doubts JOIN current USING (key)")

    def close(self) -> None:
        self._database.close()


@cache
def _codec() -> "TypeAdapter[list[Verdict]]":
    from pydantic import TypeAdapter

    return TypeAdapter(list[Verdict])
