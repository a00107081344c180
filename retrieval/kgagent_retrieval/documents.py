"""Stored snapshots of documents, and the passages that a search returns."""

import hashlib
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Literal

from kgagent_retrieval.outline import Outline

Kind = Literal["text", "html", "pdf", "record"]
Task = Callable[[str, int | None], AbstractContextManager[Callable[[int], None]]]


@contextmanager
def silent(title: str, total: int | None) -> Iterator[Callable[[int], None]]:
    """The `Task` that reports progress to nobody."""
    yield lambda steps: None


@dataclass(frozen=True)
class Document:
    """A snapshot. Offsets everywhere count code points of `text`.

    Attributes:
        kind: What `text` was made from. A page's headings and tables are written as Markdown, and
            a PDF's pages are separated by form feeds. A record is a line of JSON Lines.
        path: The file that it was read from.
        line: A record's line in that file.
    """

    id: str
    title: str | None
    url: str | None
    text: str = field(repr=False)
    kind: Kind = "record"
    path: Path | None = None
    line: int | None = None

    @cached_property
    def outline(self) -> Outline:
        return Outline(self.text)

    @cached_property
    def digest(self) -> bytes:
        return digest(self.text.encode())


@dataclass(frozen=True, slots=True)
class Passage:
    """A few whole sentences: `text == document.text[start:end]`.

    Scores order the results of one search, and mean nothing across searches.
    """

    document: Document
    start: int
    end: int
    text: str
    score: float

    @property
    def title(self) -> str | None:
        return self.document.title


def digest(data: bytes) -> bytes:
    return hashlib.sha256(data).digest()[:16]
