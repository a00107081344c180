"""The tables of documents and their files, and how a user's name for a document is matched."""

import difflib
import os
import re
import sqlite3
import unicodedata
from collections.abc import Iterable
from itertools import takewhile
from pathlib import Path
from urllib.parse import unquote

from kgagent_retrieval import keywords
from kgagent_retrieval.documents import Document
from kgagent_retrieval.errors import SourceError
from kgagent_retrieval.links import is_web
from kgagent_retrieval.readers import stem
from kgagent_retrieval.words import name_key

# A document's number is never reused, and changes whenever its text does.
SCHEMA = f"""
CREATE TABLE IF NOT EXISTS files (
    id TEXT PRIMARY KEY, absolute TEXT NOT NULL, relative TEXT NOT NULL, encoding TEXT NOT NULL, stamp BLOB
);
CREATE INDEX IF NOT EXISTS files_by_absolute ON files (absolute);
CREATE INDEX IF NOT EXISTS files_by_relative ON files (relative);
CREATE TABLE IF NOT EXISTS documents (
    number INTEGER PRIMARY KEY AUTOINCREMENT, id TEXT NOT NULL UNIQUE, title TEXT, url TEXT,
    kind TEXT NOT NULL, file TEXT, line INTEGER, digest BLOB NOT NULL
);
CREATE TABLE IF NOT EXISTS texts (number INTEGER PRIMARY KEY, text TEXT NOT NULL);
CREATE TABLE IF NOT EXISTS keys (
    kind TEXT, key TEXT, number INTEGER, PRIMARY KEY (kind, key, number)
) WITHOUT ROWID;
CREATE INDEX IF NOT EXISTS keys_by_number ON keys (number);
{keywords.SCHEMA}"""


class Catalogue:
    """The stored documents, as one transaction sees them."""

    def __init__(self, db: sqlite3.Connection, folder: Path) -> None:
        self.db = db
        self._folder = folder

    def number(self, id: str) -> int | None:
        row = self.db.execute("SELECT number FROM documents WHERE id = ?", (id,)).fetchone()
        return row[0] if row else None

    def text(self, number: int) -> str:
        return str(self.db.execute("SELECT text FROM texts WHERE number = ?", (number,)).fetchone()[0])

    def document(self, number: int, text: str) -> Document:
        id, title, url, kind, line, absolute, relative = self.db.execute(
            "SELECT documents.id, title, url, kind, line, absolute, relative "
            "FROM documents LEFT JOIN files ON file = files.id WHERE number = ?",
            (number,),
        ).fetchone()
        return Document(id, title, url, text, kind, absolute and self._locate(absolute, relative), line)

    def store(self, document: Document, file: str | None) -> str:
        """Add or replace a document, and say which: "added", "updated" or "unchanged"."""
        old = self.db.execute(
            "SELECT number, title, url, digest FROM documents WHERE id = ?", (document.id,)
        ).fetchone()
        if old and old[1:] == (document.title, document.url, document.digest):
            self.db.execute(
                "UPDATE documents SET file = ?, line = ? WHERE number = ?", (file, document.line, old[0])
            )
            return "unchanged"
        if old:
            self.delete(old[0])
        number = self.db.execute(
            "INSERT INTO documents VALUES (NULL, ?, ?, ?, ?, ?, ?, ?)",
            (document.id, document.title, document.url, document.kind, file, document.line, document.digest),
        ).lastrowid
        assert number
        self.db.execute("INSERT INTO texts VALUES (?, ?)", (number, document.text))
        self.db.executemany("INSERT INTO keys VALUES (?, ?, ?)", [(*key, number) for key in _keys(document)])
        keywords.insert(self.db, number, document)
        return "updated" if old else "added"

    def is_anothers(self, document: Document, file: str) -> bool:
        """Whether its id belongs to a different text, from another file that still exists."""
        row = self.db.execute(
            "SELECT absolute, relative FROM documents JOIN files ON file = files.id "
            "WHERE documents.id = ? AND file != ? AND digest != ?",
            (document.id, file, document.digest),
        ).fetchone()
        return bool(row) and self._locate(*row).exists()

    def delete(self, number: int) -> None:
        for table in ("documents", "texts", "keys"):
            self.db.execute(f"DELETE FROM {table} WHERE number = ?", (number,))
        keywords.delete(self.db, number)

    def file_id(self, path: Path, root: Path, stamp: bytes) -> str:
        """Return the id that a file has, or else its path under `root`, lengthened until it is free."""
        absolute, relative = self._places(path)
        known = self.db.execute(
            "SELECT id FROM files WHERE absolute = ? OR relative = ? ORDER BY absolute != ?",
            (absolute, relative, absolute),
        ).fetchone()
        if known:
            return str(known[0])
        for depth in range(len(path.relative_to(root).parts), len(path.parts)):
            id = unicodedata.normalize("NFC", "/".join(path.parts[-depth:]))
            holder = self.db.execute(
                "SELECT absolute, relative, stamp FROM files WHERE id = ?", (id,)
            ).fetchone()
            if not holder and self.number(id) is None:
                return id
            if holder and holder[2] == stamp and not self._locate(*holder[:2]).exists():
                return id  # The file has moved.
        return absolute

    def has_read(self, file: str, encoding: str, stamp: bytes) -> bool:
        """Whether a file's document is stored, and was made from these very bytes."""
        query = "SELECT 1 FROM files JOIN documents USING (id) WHERE id = ? AND encoding = ? AND stamp = ?"
        return bool(self.db.execute(query, (file, encoding, stamp)).fetchone())

    def file_of(self, id: str) -> tuple[str, str] | None:
        """Return the id and encoding of the file that a document came from."""
        query = "SELECT file, encoding FROM documents JOIN files ON file = files.id WHERE documents.id = ?"
        found: tuple[str, str] | None = self.db.execute(query, (id,)).fetchone()
        return found

    def is_new_edition(self, file: str, path: Path, stamp: bytes) -> bool:
        """Whether this very file was read before, and had other bytes then.

        After the library has moved, another file may lie where that one did, which is still where it was.
        """
        row = self.db.execute(
            "SELECT absolute FROM files WHERE id = ? AND stamp != ?", (file, stamp)
        ).fetchone()
        return bool(row) and (row[0] == str(path) or not Path(row[0]).exists())

    def documents_of(self, file: str) -> dict[str, int]:
        """Return the numbers, by id, of the documents that came from a file."""
        return dict(self.db.execute("SELECT id, number FROM documents WHERE file = ?", (file,)))

    def note_file(self, file: str, path: Path, encoding: str, stamp: bytes) -> None:
        values = (file, *self._places(path), encoding, stamp)
        self.db.execute("INSERT OR REPLACE INTO files VALUES (?, ?, ?, ?, ?)", values)

    def about(self, names: Iterable[str]) -> list[int]:
        return list(dict.fromkeys(number for name in names for number in self._keyed("name", name_key(name))))

    def find(self, source: str) -> int | None:
        """Match an id, else a URL, else the end of a path. Raises `SourceError` if several match."""
        if (number := self.number(source)) is not None:
            found = [number, *self._namesakes(number)]
        else:
            found = self._keyed("url", url_key(source)) or ([] if is_web(source) else self._at_path(source))
        if len(found) > 1:
            documents = [self.document(number, "") for number in found[:3]]
            names = ", ".join(repr(one.id if one.kind == "record" else str(one.path)) for one in documents)
            raise SourceError(
                f"Source {source!r} matches {len(found)} documents, such as {names}. "
                "Give more of its path, or a record's id."
            )
        return found[0] if found else None

    def near(self, source: str) -> str | None:
        """Return the id of a file whose name is much like the one that `source` ends in."""
        name = "".join(_parts(source)[-1:])
        query = "SELECT key, number FROM keys WHERE kind = 'file' AND key {} ? ORDER BY key {} LIMIT 3"
        sides = (self.db.execute(query.format(*side), (name,)) for side in (("<", "DESC"), (">=", "ASC")))
        beside = dict(row for rows in sides for row in rows)
        close = difflib.get_close_matches(name, beside, 1, cutoff=0.65)
        return self.document(beside[close[0]], "").id if close else None

    def _namesakes(self, number: int) -> list[int]:
        """Return the files of other folders whose paths end as this one's id does. It only came first."""
        document = self.document(number, "")
        if document.kind == "record" or not document.path:
            return []
        name = _parts(document.id)
        folder = _parts(str(document.path))[: -len(name)]
        paths = {other: _parts(str(self.document(other, "").path)) for other in self._keyed("file", name[-1])}
        return [
            other
            for other, path in paths.items()
            if path[-len(name) :] == name and path[: len(folder)] != folder
        ]

    def _at_path(self, source: str) -> list[int]:
        given = _parts(unquote(source[7:]) if source.startswith("file://") else source)
        matches: dict[int, list[int]] = {}
        for number in self._keyed("file", given[-1]) if given else ():
            document = self.document(number, "")
            own = _parts(str(document.path or document.id))
            shared = len(list(takewhile(bool, map(str.__eq__, given[::-1], own[::-1]))))
            # A path from another machine differs at its start. It must still agree on a folder.
            if shared == len(given) or shared >= max(2, len(_parts(document.id))):
                matches.setdefault(shared, []).append(number)
        return matches[max(matches)] if matches else []

    def _keyed(self, kind: str, key: str) -> list[int]:
        rows = self.db.execute("SELECT number FROM keys WHERE kind = ? AND key = ?", (kind, key))
        return [number for (number,) in rows]

    def _places(self, path: Path) -> tuple[str, str]:
        same_drive = path.drive == self._folder.drive
        return str(path), os.path.relpath(path, self._folder) if same_drive else str(path)

    def _locate(self, absolute: str, relative: str) -> Path:
        """Find a file again, whether the library was moved alone or together with it."""
        beside = Path(os.path.normpath(self._folder / relative))
        return beside if str(beside) == absolute or beside.exists() else Path(absolute)


def url_key(url: str) -> str:
    """What the usual spellings of one address have in common."""
    bare = re.sub(r"^(?:https?://)?(?:www\.)?", "", url.partition("#")[0], flags=re.I)
    host, slash, rest = bare.partition("/")
    return (host.lower() + slash + unquote(rest)).rstrip("/")


def _parts(path: str) -> list[str]:
    parts = re.split(r"[/\\]", unicodedata.normalize("NFC", path).casefold())
    return [part for part in parts if part not in ("", ".", "..")]


def _keys(document: Document) -> set[tuple[str, str]]:
    keys = {("name", name_key(name)) for name in (document.id, document.title) if name}
    if document.url:
        keys.add(("url", url_key(document.url)))
    if document.path and document.kind != "record":
        keys |= {("name", name_key(stem(document.path))), ("file", _parts(document.path.name)[-1])}
    return keys
