"""The texts that claims are read against, and the reader, each opened on first use."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from threading import RLock
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from kgagent import progress
from kgagent.claims import Claim
from kgagent.errors import InputError, KgagentError, ModelError
from kgagent.graph.wording import Wording
from kgagent.settings import Settings
from kgagent.verdicts import Quote
from kgagent.verify.findings import Findings, Linked
from kgagent_retrieval import Added, Library, RetrievalError, link

if TYPE_CHECKING:
    from kgagent.verify.text import Reading


class Sources:
    """A workspace's documents, and those that the settings allow to be fetched."""

    def __init__(self, folder: Path, settings: Settings) -> None:
        self.library = Library(folder, encoder=settings.encoder, task=progress.task)
        self._settings = settings
        self._lock = RLock()
        self._reading: Reading | None = None

    @property
    def searchable(self) -> bool:
        """Whether a claim with no text of its own has anything to be read against."""
        return bool(self._settings.wikipedia) or (self.library.folder.exists() and len(self.library) > 0)

    def add(self, paths: Any, encoding: str) -> Added:
        with _as(InputError):
            return self.library.add(paths, encoding=encoding)

    def revision(self) -> object:
        return len(self.library)

    def prepare(self, claim: Claim) -> None:
        """Make sure that a claim's source is stored. Its own `text` is read instead, if it has any."""
        if claim.source and not claim.text:
            with _as(InputError):
                self.library.find(claim.source)

    def read(self, claims: Sequence[Linked], wanted: NDArray[np.bool_], wording: Wording) -> Findings:
        from kgagent.verify.text import Reading

        with self._lock, _as(ModelError):
            self._reading = Reading(self._settings, wording, self.library)
            return self._reading.read(claims, wanted)

    def search(self, claim: Linked, query: str) -> list[Quote]:
        """Return more passages for a claim. One that names its source gets them from there alone."""
        if claim.claim.text:
            return []
        within = [self.library.find(claim.claim.source).id] if claim.claim.source else None
        return [
            Quote(
                one.document.id,
                one.start,
                one.end,
                one.text,
                link(one.document, one.start, one.end),
                "neutral",
            )
            for one in self.library.search(query, within=within, limit=4)
        ]

    def entails(self, premise: str, sentence: str) -> float:
        raise NotImplementedError

    def close(self) -> None:
        self.library.close()


@contextmanager
def _as(kind: type[KgagentError]) -> Iterator[None]:
    try:
        yield
    except RetrievalError as error:
        raise kind(str(error)) from error
