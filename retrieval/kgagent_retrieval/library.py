"""A folder of stored documents that can be searched."""

import os
import shutil
import tempfile
import threading
import weakref
from collections import OrderedDict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray

from kgagent_retrieval import keywords
from kgagent_retrieval.catalogue import SCHEMA, Catalogue
from kgagent_retrieval.database import Database
from kgagent_retrieval.documents import Document, Passage, Task, silent
from kgagent_retrieval.errors import SourceError
from kgagent_retrieval.intake import Added, Intake, check_encoding, list_files
from kgagent_retrieval.vectors import Vectors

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
        self._recent = _Recent()
        self._discard = weakref.finalize(self, shutil.rmtree, self.folder, True) if folder is None else None

    def add(self, paths: PathLike | Iterable[PathLike], *, encoding: str = "utf-8-sig") -> Added:
        """Store and index files and folders. What is unchanged is not indexed again.

        A file or line that cannot be read is reported in the result.

        Raises:
            RetrievalError: A path does not exist, or the encoding is unknown. Nothing was added.
        """
        check_encoding(encoding)
        files = list_files([paths] if isinstance(paths, str | os.PathLike) else paths, self.folder)
        with self._catalogue(write=True) as catalogue, self._task("Indexing documents", None) as advance:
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
        """Remove the document that `find` gives, and return it."""
        with self._catalogue(write=True) as catalogue:
            number = self._find(catalogue, source)
            document = catalogue.document(number, catalogue.text(number))
            catalogue.delete(number)
        return document

    def __len__(self) -> int:
        with self._catalogue() as catalogue:
            return int(catalogue.db.execute("SELECT count(*) FROM documents").fetchone()[0])

    def __iter__(self) -> Iterator[Document]:
        """Yield every document, by id."""
        with self._catalogue() as catalogue:
            for (number,) in catalogue.db.execute("SELECT number FROM documents ORDER BY id").fetchall():
                yield catalogue.document(number, catalogue.text(number))

    def get(self, id: str) -> Document | None:
        with self._catalogue() as catalogue:
            number = catalogue.number(id)
            return None if number is None else self._recent.load(catalogue, number)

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
            within: Ids of the only documents to search.
            dense: Also compare meanings, which loads the encoder and embeds the candidates. Among
                `SMALL` passages or fewer, this finds a paraphrase that shares no word.
        """
        with self._catalogue() as catalogue:
            scope = None if within is None else list(filter(None, map(catalogue.number, within)))
            if scope == []:
                return []
            hits = keywords.distinct(keywords.search(catalogue.db, query, entities, scope), query, entities)
            found = list(islice(hits, limit * _CANDIDATES_PER_RESULT if dense else limit))
            if dense and (rest := keywords.every(catalogue.db, scope, SMALL)):
                rowids = {hit.rowid for hit in found}
                rest = [hit for hit in rest if hit.rowid not in rowids]
                found = list(keywords.distinct(found + rest, query, entities))
            passages = []
            for hit in found:
                document = self._recent.load(catalogue, hit.document)
                passages.append(
                    Passage(document, hit.start, hit.end, document.text[hit.start : hit.end], hit.score)
                )
        return self._rerank(query, passages)[:limit] if dense else passages

    def similarities(self, query: str, texts: Sequence[str]) -> NDArray[np.float32]:
        """Return the encoder's cosine between the query and each text, shape (n,). Vectors are cached."""
        return self._vectors.similarities(query, texts)

    def close(self) -> None:
        """Release the files, and delete a temporary library."""
        self._database.close()
        self._vectors.close()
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
        # Naming every entity still comes first: a cosine hardly tells one name from another.
        scores = self.similarities(query, texts) + [_keyword_bonus(passage.score) for passage in passages]
        return [
            Passage(
                passages[at].document,
                passages[at].start,
                passages[at].end,
                passages[at].text,
                float(scores[at]),
            )
            for at in np.argsort(-scores, kind="stable")
        ]

    @contextmanager
    def _catalogue(self, *, write: bool = False) -> Iterator[Catalogue]:
        with self._database.transaction(write=write) as db:
            yield Catalogue(db, self.folder)

    @staticmethod
    def _find(catalogue: Catalogue, source: str) -> int:
        if (number := catalogue.find(source.strip())) is None:
            raise SourceError(f"Source {source[:200]!r} matches no document. Add it, or correct the name.")
        return number


def _keyword_bonus(score: float) -> float:
    return 0.2 * score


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
