"""A folder of stored documents that can be searched."""

import hashlib
import os
import shutil
import sqlite3
import tempfile
import threading
import weakref
from collections import OrderedDict, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Self

import numpy as np
from numpy.typing import NDArray

from kgagent_retrieval import keywords
from kgagent_retrieval.catalogue import SCHEMA, Catalogue
from kgagent_retrieval.citations import Check, Citations, Cited, Inspection
from kgagent_retrieval.database import Database
from kgagent_retrieval.documents import Document, Passage, Task, silent
from kgagent_retrieval.errors import SourceError
from kgagent_retrieval.intake import Added, Intake, check_encoding, list_files
from kgagent_retrieval.links import is_web
from kgagent_retrieval.readers import UTF8, holds_records
from kgagent_retrieval.snapshots import Snapshots
from kgagent_retrieval.vectors import Vectors

if TYPE_CHECKING:
    from kgagent_retrieval.fetching import Fetcher
    from kgagent_retrieval.wikipedia import Wikipedia

PathLike = str | os.PathLike[str]

# A dense search compares every passage when there are this few, and else only keyword candidates.
SMALL = 500
_CANDIDATES_PER_RESULT = 3
_RECENT_CHARACTERS = 50_000_000


class Library:
    """Documents in a self-contained folder. Safe across threads and processes; a change is all or nothing.

    Args:
        folder: Made when first needed. With None, the library is temporary.
        encoder: The sentence-transformers model for dense search, which alone loads it.
        task: Told of long work: `with task(title, total) as advance: advance(steps)`.
    """

    def __init__(self, folder: PathLike | None = None, *, encoder: str, task: Task = silent) -> None:
        self.folder = Path(tempfile.mkdtemp(prefix="kgagent-") if folder is None else folder).resolve()
        self._task = task
        remedy = "Restore it from a copy, or delete it and add the documents again."
        self._database = Database(self.folder / "documents.sqlite", SCHEMA, remedy)
        self._vectors = Vectors(self.folder / "vectors.sqlite", encoder)
        self._snapshots = Snapshots(self.folder / "snapshots.sqlite")
        self._citations = Citations(self.folder / "citations.sqlite")
        self._recent = _Recent()
        self._discard = weakref.finalize(self, shutil.rmtree, self.folder, True) if folder is None else None

    def add(self, paths: PathLike | Iterable[PathLike], *, encoding: str = UTF8) -> Added:
        """Store and index files and folders. What is unchanged is not indexed again.

        Records that a JSON Lines file no longer has are removed, if all of it could be read.
        A file or line that cannot be read is reported in the result.

        Raises:
            RetrievalError: A path does not exist, or the encoding is unknown. Nothing was added.
        """
        check_encoding(encoding)
        files = list_files([paths] if isinstance(paths, str | os.PathLike) else paths, self.folder)
        total = None if any(map(holds_records, files)) else len(files)
        with self._catalogue(write=True) as catalogue, self._task("Indexing documents", total) as advance:
            intake = Intake(catalogue, advance)
            for path, root in files.items():
                intake.take_file(path, root, encoding)
        return intake.report()

    def put(self, documents: Iterable[Document]) -> Added:
        """Store and index documents that come from no file, replacing those with the same ids."""
        with self._catalogue(write=True) as catalogue:
            intake = Intake(catalogue, lambda steps: None)
            for document in documents:
                intake.take(document)
        return intake.report()

    def remove(self, source: str) -> Document:
        """Remove a snapshot, the document with this id, or else the one that `find` gives, and return it."""
        if is_web(source) and (snapshot := self._snapshots.get(source)):
            self._snapshots.remove(source)
            return snapshot
        with self._catalogue(write=True) as catalogue:
            number = catalogue.number(source) or self._find(catalogue, source)
            document = catalogue.document(number, catalogue.text(number))
            catalogue.delete(number)
        return document

    def __len__(self) -> int:
        with self._catalogue() as catalogue:
            return int(catalogue.db.execute("SELECT count(*) FROM documents").fetchone()[0])

    def revision(self) -> str:
        """Return a digest that is the same for the same documents, and changes when any of them does."""
        total = hashlib.sha256()
        if self.folder.exists():
            with self._catalogue() as catalogue:
                for row in catalogue.db.execute("SELECT id, title, url, digest FROM documents ORDER BY id"):
                    total.update(ascii(row).encode())
        return total.hexdigest()[:16]

    def __iter__(self) -> Iterator[Document]:
        """Yield every document, by id."""
        with self._catalogue() as catalogue:
            for (number,) in catalogue.db.execute("SELECT number FROM documents ORDER BY id").fetchall():
                yield catalogue.document(number, catalogue.text(number))

    def get(self, id: str) -> Document | None:
        with self._catalogue() as catalogue:
            number = catalogue.number(id)
            if number is not None:
                return self._recent.load(catalogue, number)
        return self._snapshots.get(id) if is_web(id) else None

    def find(self, source: str) -> Document:
        """Return the document with this id, URL, path or file name.

        Raises:
            SourceError: None matches, or several do.
        """
        with self._catalogue() as catalogue:
            return self._recent.load(catalogue, self._find(catalogue, source))

    def about(self, names: Iterable[str]) -> list[Document]:
        """Return the documents whose id, title or file name is one of an entity's ids or names."""
        with self._catalogue() as catalogue:
            return [self._recent.load(catalogue, number) for number in catalogue.about(names)]

    def search(
        self,
        query: str,
        *,
        entities: Sequence[Sequence[str]] = (),
        within: Iterable[str] | None = None,
        limit: int = 10,
        dense: bool = False,
    ) -> list[Passage]:
        """Return the best passages, with copies of one passage counted once.

        Args:
            query: Plain words; no character is an operator.
            entities: The names of each entity sought. Passages that name them all come first, then
                those whose documents do.
            within: Ids of the only documents or snapshots to search.
            dense: Also compare meanings, which loads the encoder and embeds the candidates. Among
                `SMALL` passages or fewer, this finds a paraphrase that shares no word.
        """
        most = limit * _CANDIDATES_PER_RESULT if dense else limit

        def passages(
            db: sqlite3.Connection, scope: list[int] | None, load: Callable[[int], Document]
        ) -> list[Passage]:
            hits = keywords.candidates(db, query, entities, scope, most, all_up_to=SMALL * dense)
            documents = {number: load(number) for number in {hit.document for hit in hits}}
            return [_passage(documents[hit.document], hit) for hit in hits]

        with self._catalogue() as catalogue:
            numbers = {id: catalogue.number(id) for id in within or ()}
            scope = None if within is None else list(filter(None, numbers.values()))
            if not all(numbers.values()):
                chosen = list(filter(None, map(self.get, numbers)))
                with closing(keywords.scratch(chosen)) as db:
                    found = passages(db, None, chosen.__getitem__)
            elif scope == []:
                found = []
            else:
                found = passages(catalogue.db, scope, partial(self._recent.load, catalogue))
        return self._rerank(query, found)[:limit] if dense else found

    def similarities(self, query: str, texts: Sequence[str]) -> NDArray[np.float32]:
        """Return the encoder's cosine between the query and each text, shape (n,). Vectors are cached."""
        return self._vectors.similarities(query, texts)

    def fetch(self, url: str, fetcher: "Fetcher") -> Document:
        """Return the snapshot of an address, fetching it the first time. Its id is the address.

        A snapshot is not one of the user's documents: only `get`, `remove`, `cite` and a search
        `within` its id see it.

        Raises:
            SourceError: The address is refused, cannot be reached, or holds no text.
        """
        return self._snapshots.fetch(url, fetcher.document)

    def look_up(self, query: str, wikipedia: "Wikipedia", *, limit: int = 3) -> list[Document]:
        """Return snapshots of the best articles. The same query gives the same ones, with no request."""
        return self._snapshots.look_up(query, wikipedia, limit)

    def snapshots(self) -> list[Document]:
        return self._snapshots.all()

    def cite(self, quotes: Iterable[tuple[str, str]]) -> None:
        """Record (document id, quoted text) pairs, for `recheck`. A read-only library records nothing."""
        grouped = defaultdict(list)
        for id, quote in quotes:
            grouped[id].append(quote)
        documents = filter(None, map(self.get, grouped))
        cited = [Cited(document.id, document.digest, grouped[document.id]) for document in documents]
        if cited and self._citations.database.writable:
            self._citations.record(cited)

    def recheck(self, fetcher: "Fetcher | None" = None) -> list[Check]:
        """Compare each cited source with what was quoted from it. The web is used only with a fetcher."""
        sources = self._citations.all()
        inspection = Inspection((cited.document for cited in sources), fetcher)
        checks = []
        with self._task("Rechecking sources", len(sources)) as advance:
            for cited in sources:
                with self._catalogue() as catalogue:
                    file = catalogue.file_of(cited.document)
                checks.append(inspection.check(cited, self.get(cited.document), file))
                advance(1)
        return checks

    def close(self) -> None:
        """Release the files, and delete a temporary library."""
        for part in (self._database, self._snapshots.database, self._citations.database, self._vectors):
            part.close()
        if self._discard:
            self._discard()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _rerank(self, query: str, passages: list[Passage]) -> list[Passage]:
        texts = [
            f"{passage.title}: {passage.text}" if passage.title else passage.text for passage in passages
        ]
        rescored = []
        for passage, cosine in zip(passages, self.similarities(query, texts).tolist(), strict=True):
            # Meaning orders each tier, but no more: a cosine hardly tells one name from another.
            tier, keyword = divmod(passage.score, 1)
            rescored.append(replace(passage, score=tier + 0.15 * keyword + 0.4 * (1 + cosine)))
        return sorted(rescored, key=lambda passage: -passage.score)

    @contextmanager
    def _catalogue(self, *, write: bool = False) -> Iterator[Catalogue]:
        with self._database.transaction(write=write) as db:
            yield Catalogue(db, self.folder)

    @staticmethod
    def _find(catalogue: Catalogue, source: str) -> int:
        if (number := catalogue.find(source.strip())) is None:
            near = catalogue.near(source[:200].strip())
            remedy = f"Did you mean {near!r}?" if near else "Add it, or correct the name."
            raise SourceError(f"Source {source[:200]!r} matches no document. {remedy}")
        return number


def _passage(document: Document, hit: keywords.Hit) -> Passage:
    return Passage(document, hit.start, hit.end, document.text[hit.start : hit.end], hit.score)


class _Recent:
    """The documents read last, so that a long one is not loaded and outlined again for each claim."""

    def __init__(self) -> None:
        self._documents: OrderedDict[int, Document] = OrderedDict()
        self._characters = 0
        self._lock = threading.Lock()

    def load(self, catalogue: Catalogue, number: int) -> Document:
        with self._lock:
            old = self._documents.pop(number, None)
            # The text under a number never changes, but its file may have moved.
            document = catalogue.document(number, old.text if old else catalogue.text(number))
            self._documents[number] = document = old if old and old == document else document
            self._characters += 0 if old else len(document.text)
            while self._characters > _RECENT_CHARACTERS:
                self._characters -= len(self._documents.popitem(last=False)[1].text)
            return document
