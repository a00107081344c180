"""What has been fetched from the web, kept so that quotes stay exact and a rerun needs no network.

Snapshots stay apart from the user's documents. Otherwise one claim's fetch would change what the next finds.
"""

import json
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from kgagent_retrieval.database import Database
from kgagent_retrieval.documents import Document
from kgagent_retrieval.errors import GoneError
from kgagent_retrieval.failures import Failures

if TYPE_CHECKING:
    from kgagent_retrieval.wikipedia import Wikipedia

_SCHEMA = """
CREATE TABLE IF NOT EXISTS snapshots (id TEXT PRIMARY KEY, title TEXT, url TEXT, text TEXT, kind TEXT);
CREATE TABLE IF NOT EXISTS searches (request TEXT PRIMARY KEY, urls TEXT NOT NULL)"""


class Snapshots:
    def __init__(self, path: Path) -> None:
        self.database = Database(path, _SCHEMA, "Delete it, and pages will be fetched again.")
        self._failures = Failures(seconds=300)

    def get(self, url: str) -> Document | None:
        with self.database.transaction() as db:
            row = db.execute("SELECT * FROM snapshots WHERE id = ?", (url,)).fetchone()
        return Document(*row) if row else None

    def all(self) -> list[Document]:
        with self.database.transaction() as db:
            return [Document(*row) for row in db.execute("SELECT * FROM snapshots ORDER BY id")]

    def remove(self, url: str) -> None:
        with self.database.transaction(write=True) as db:
            db.execute("DELETE FROM snapshots WHERE id = ?", (url,))

    def fetch(self, url: str, download: Callable[[str], Document]) -> Document:
        if not (document := self.get(url)):
            new = self._failures.attempt(url, lambda: download(url))
            with self.database.transaction(write=True) as db:
                # If another thread was quicker, its snapshot may already be quoted.
                values = (url, new.title, new.url, new.text, new.kind)
                db.execute("INSERT OR IGNORE INTO snapshots VALUES (?, ?, ?, ?, ?)", values)
            document = self.get(url) or new
        return document

    def look_up(self, query: str, wikipedia: "Wikipedia", limit: int) -> list[Document]:
        request = json.dumps([wikipedia.endpoint, query, limit])
        with self.database.transaction() as db:
            row = db.execute("SELECT urls FROM searches WHERE request = ?", (request,)).fetchone()
        urls = (
            json.loads(row[0])
            if row
            else self._failures.attempt(wikipedia.endpoint, lambda: wikipedia.search(query, limit))
        )
        documents = {}
        for url in urls:
            try:
                documents[url] = self.fetch(url, wikipedia.document)
            except GoneError:
                continue  # Deleted since the wiki indexed it.
        if not row:
            with self.database.transaction(write=True) as db:
                db.execute(
                    "INSERT OR IGNORE INTO searches VALUES (?, ?)", (request, json.dumps([*documents]))
                )
        return list(documents.values())
