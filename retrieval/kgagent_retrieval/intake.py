"""Adding files and folders to a library."""

import os
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

from kgagent_retrieval import readers
from kgagent_retrieval.catalogue import Catalogue
from kgagent_retrieval.documents import Document
from kgagent_retrieval.errors import RetrievalError, SourceError


@dataclass(frozen=True, slots=True)
class Added:
    """How many documents an `add` met. Each of `skipped` is one line: the place, the reason, the remedy."""

    added: int = 0
    updated: int = 0
    unchanged: int = 0
    skipped: tuple[str, ...] = ()
    removed: int = 0

    def __str__(self) -> str:
        removed = f"{self.removed:,} removed, " if self.removed else ""
        return (
            f"{self.added:,} added, {self.updated:,} updated, {self.unchanged:,} unchanged, "
            f"{removed}{len(self.skipped):,} skipped"
        )


def list_files(paths: Iterable[str | os.PathLike[str]], library: Path) -> dict[Path, Path]:
    """Map each file to the folder that its id is relative to, leaving out the library's own."""
    files: dict[Path, Path] = {}
    for given in paths:
        path = Path(given).expanduser()
        if path.is_dir():
            root = path.resolve()
            files |= {file: root for file in readers.files_under(root) if not _is_own(file, library)}
        elif path.exists():
            # The file keeps its own name even if it is a link, as it would inside a folder.
            root = path.parent.resolve()
            files.setdefault(root / path.name, root)
        else:
            raise RetrievalError(f"{given}: no such file or folder. Check the path.")
    return files


def _is_own(file: Path, library: Path) -> bool:
    """Whether a file is the library's, or a database or model of the workspace around it."""
    stored = file.name.endswith((".sqlite", ".sqlite-wal", ".sqlite-shm", ".safetensors", ".toml"))
    return library in file.parents or (stored and library.parent in file.parents)


def check_encoding(encoding: str) -> None:
    try:
        "".encode(encoding)
    except LookupError as error:
        raise RetrievalError(f"Unknown encoding {encoding!r}. Try utf-8, utf-16 or cp1252.") from error


class Intake:
    """One `add`: stores what can be read, and notes what cannot."""

    def __init__(self, catalogue: Catalogue, advance: Callable[[int], None]) -> None:
        self._catalogue = catalogue
        self._advance = advance
        self._counts: Counter[str] = Counter()
        self._skipped: list[str] = []
        self._digests: dict[str, bytes] = {}

    def report(self) -> Added:
        return Added(**self._counts, skipped=tuple(self._skipped))

    def take_file(self, path: Path, root: Path, encoding: str) -> None:
        try:
            if not path.is_file():
                raise SourceError(f"{path}: not a plain file.")
            if os.fsencode(path).decode(errors="replace") != str(path):
                raise SourceError(f"{str(path)!a}: the name is not valid Unicode. Rename it.")
            kind = readers.kind_of(path)
            stamp = readers.stamp(path)
            file = self._catalogue.file_id(path, root, stamp)
            if kind == "record":
                self._take_records(path, file, encoding, stamp)
                return
            if self._catalogue.has_read(file, encoding, stamp):
                self._count("unchanged")
            else:
                self.take(readers.read_file(path, file, encoding), file)
            self._catalogue.note_file(file, path, encoding, stamp)
        except SourceError as error:
            self._skip(error)

    def take(self, document: Document, file: str | None = None) -> None:
        twice = self._digests.setdefault(document.id, document.digest) != document.digest
        if twice or (file and self._catalogue.is_anothers(document, file)):
            place = f"{document.path}:{document.line}: " if document.line else ""
            self._skip(
                SourceError(f"{place}id {document.id!r} is already another text's. Give each its own.")
            )
        else:
            self._count(self._catalogue.store(document, file))

    def _take_records(self, path: Path, file: str, encoding: str, stamp: bytes) -> None:
        catalogue = self._catalogue
        vanished = catalogue.documents_of(file) if catalogue.is_new_edition(file, path, stamp) else {}
        catalogue.note_file(file, path, encoding, stamp)
        record = None
        for record in readers.read_records(path, file, encoding):
            if isinstance(record, Document):
                self.take(record, file)
                vanished.pop(record.id, None)
            else:
                self._skip(record)
                vanished.clear()  # Any of them may be the line that could not be read.
        if record is None:
            raise SourceError(f"{path}: has no text.")
        for number in vanished.values():
            catalogue.delete(number)
        self._counts["removed"] += len(vanished)

    def _count(self, outcome: str) -> None:
        self._counts[outcome] += 1
        self._advance(1)

    def _skip(self, error: SourceError) -> None:
        self._skipped.append(str(error))
        self._advance(1)
