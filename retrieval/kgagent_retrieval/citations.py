"""Which sources verdicts have quoted, and whether those sources still say the same."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, Literal, NamedTuple

from kgagent_retrieval import readers
from kgagent_retrieval.database import Database
from kgagent_retrieval.documents import Document, digest
from kgagent_retrieval.errors import GoneError, SourceError
from kgagent_retrieval.links import is_web
from kgagent_retrieval.outline import plain
from kgagent_retrieval.words import words

if TYPE_CHECKING:
    from kgagent_retrieval.fetching import Fetcher

Status = Literal["intact", "changed", "gone", "unreachable"]

_SCHEMA = """
CREATE TABLE IF NOT EXISTS citations (
    document TEXT, digest BLOB, quote TEXT, PRIMARY KEY (document, digest, quote)
) WITHOUT ROWID"""


@dataclass(frozen=True, slots=True)
class Check:
    """The state of one cited source, with a line of detail."""

    document: str
    status: Status
    detail: str


class Cited(NamedTuple):
    """`digest` is that of the text when it was last quoted."""

    document: str
    digest: bytes
    quotes: list[str]


class Citations:
    def __init__(self, path: Path) -> None:
        self.database = Database(path, _SCHEMA, "Delete it; later verdicts will record their sources anew.")

    def record(self, cited: Iterable[Cited]) -> None:
        """Add quotes, and forget those of a document's earlier text."""
        with self.database.transaction(write=True) as db:
            for document, edition, quotes in cited:
                # As two ranges, the index passes over the quotes that stay.
                db.execute("DELETE FROM citations WHERE document = ? AND digest < ?", (document, edition))
                db.execute("DELETE FROM citations WHERE document = ? AND digest > ?", (document, edition))
                rows = [(document, edition, quote) for quote in quotes]
                db.executemany("INSERT OR IGNORE INTO citations VALUES (?, ?, ?)", rows)

    def all(self) -> list[Cited]:
        with self.database.transaction() as db:
            rows = db.execute("SELECT * FROM citations ORDER BY document").fetchall()
        groups = groupby(rows, lambda row: row[:2])
        return [Cited(id, edition, [row[2] for row in group]) for (id, edition), group in groups]


class Inspection:
    """One recheck. It reads each JSON Lines file once, and keeps only the records that are cited."""

    def __init__(self, cited: Iterable[str], fetcher: "Fetcher | None") -> None:
        self._cited = set(cited)
        self._fetcher = fetcher
        self._records: dict[Path, dict[str, str]] = {}

    def check(self, cited: Cited, document: Document | None, file: tuple[str, str] | None) -> Check:
        """`file` is the id and encoding of the file that the stored document came from."""
        try:
            if not document:
                raise GoneError("Removed from the documents.")
            status, detail = self._compare(cited, document, file)
        except SourceError as error:
            status, detail = "gone" if isinstance(error, GoneError) else "unreachable", str(error)
        return Check(cited.document, status, detail)

    def _compare(self, cited: Cited, document: Document, file: tuple[str, str] | None) -> tuple[Status, str]:
        url = document.url if document.url and is_web(document.url) else None
        if url and document.kind == "record" and self._fetcher:
            # Another tool extracted a record's text from its page, so only the quotes can be compared.
            missing = _missing(cited.quotes, self._fetcher.document(url).text)
            if missing:
                return "changed", f"{url}: {_tally(missing, cited)}"
            if not (document.path and document.path.exists()):
                return "intact", f"{url}: {_tally(missing, cited)}"
        if document.path and file:
            place, text = str(document.path), self._reread(document.id, document.path, *file)
        elif url and self._fetcher:
            place, text = url, self._fetcher.document(document.id).text
        elif url:
            raise SourceError(f"{url}: not fetched, since fetching is off.")
        else:
            place, text = "The stored copy", document.text
        if digest(text.encode()) == cited.digest:
            return "intact", f"{place}: the text is the same."
        return "changed", f"{place}: {_tally(_missing(cited.quotes, text), cited)}"

    def _reread(self, id: str, path: Path, file: str, encoding: str) -> str:
        if not readers.holds_records(path):
            return readers.read_file(path, id, encoding).text
        if path not in self._records:
            self._records[path] = dict(self._cited_records(path, file, encoding))
        if id not in self._records[path]:
            raise GoneError(f"{path}: no longer has this record.")
        return self._records[path][id]

    def _cited_records(self, path: Path, file: str, encoding: str) -> Iterator[tuple[str, str]]:
        wanted = set(self._cited)
        for record in readers.read_records(path, file, encoding):
            if isinstance(record, Document) and record.id in wanted:
                wanted.remove(record.id)
                yield record.id, record.text


def _missing(quotes: list[str], text: str) -> int:
    def spaced(text: str) -> str:
        return f" {' '.join(words(plain(text)))} "

    page = spaced(text)
    return sum(spaced(quote) not in page for quote in quotes)


def _tally(missing: int, cited: Cited) -> str:
    return (
        f"{missing} of {len(cited.quotes)} quoted no longer there."
        if missing
        else "every quote is still there."
    )
