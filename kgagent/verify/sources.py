"""The texts that claims are read against: a workspace's documents, and what may be fetched."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from kgagent import progress
from kgagent.errors import InputError, KgagentError, ModelError, WorkspaceError
from kgagent.graph.index import Graph
from kgagent.graph.wording import Wording
from kgagent.settings import Settings
from kgagent.verdicts import Quote, Verdict
from kgagent.verify.findings import Findings, Linked

if TYPE_CHECKING:
    from kgagent.verify.text import Reading
    from kgagent_retrieval import Added, Check, Document, Library
    from kgagent_retrieval.fetching import Fetcher
    from kgagent_retrieval.wikipedia import Wikipedia

_ARTICLES = 2
_MORE_PASSAGES = 4


class Sources:
    """Nothing is imported, opened, loaded or fetched before a claim needs it."""

    def __init__(self, folder: Path, settings: Settings) -> None:
        self._folder = folder
        self._settings = settings

    @cached_property
    def library(self) -> "Library":
        from kgagent_retrieval import Library

        return Library(self._folder, encoder=self._settings.encoder, task=progress.task)

    @property
    def searchable(self) -> bool:
        """Whether a claim with no text of its own has anything to be read against."""
        if self._settings.wikipedia or not self._folder.exists():
            return bool(self._settings.wikipedia)
        with _as(WorkspaceError):
            return len(self.library) > 0

    def add(self, paths: Any, encoding: str) -> "Added":
        with _as(InputError):
            return self.library.add(paths, encoding=encoding)

    def document(self, source: str) -> "Document":
        """Return the document that a claim names, or raise InputError."""
        from kgagent_retrieval import SourceError, is_web

        with _as(InputError):
            try:
                return self.library.find(source)
            except SourceError:
                if not is_web(source):
                    raise
                if not self._settings.fetch:
                    raise SourceError(
                        f"Source {source[:200]!r} is not stored. Add it, or pass --fetch."
                    ) from None
                return self.library.fetch(source, self._fetcher)

    def read(self, claims: Sequence[Linked], wanted: NDArray[np.bool_], wording: Wording) -> Findings:
        """Run the text stage, or raise ModelError if the reader or Wikipedia cannot be had."""
        with _as(ModelError):
            given = [self._given(one) if want else [] for one, want in zip(claims, wanted, strict=True)]
            return self._reading(wording).read(claims, wanted, given)

    def search(self, claim: Linked, query: str) -> list[Quote]:
        """Return more passages for a claim. One that names its source gets them from there alone."""
        from kgagent_retrieval import link

        if claim.claim.text:
            return []
        with _as(ModelError):
            own = claim.claim.source or not len(self.library)
            within = [document.id for document in self._given(claim)] if own else None
            found = self.library.search(query, within=within, limit=_MORE_PASSAGES, dense=True)
        return [
            Quote(p.document.id, p.start, p.end, p.text, link(p.document, p.start, p.end), "neutral")
            for p in found
        ]

    def entails(self, premise: str, sentence: str) -> float:
        with _as(ModelError):
            return self._reading(Wording(Graph.build(), {})).entails(premise, sentence)

    def cite(self, verdicts: Iterable[Verdict]) -> None:
        """Remember what was quoted, for `recheck`."""
        quotes = (item for verdict in verdicts for item in verdict.evidence if isinstance(item, Quote))
        with _as(WorkspaceError):
            self.library.cite((quote.document, quote.text) for quote in quotes if quote.document)

    def recheck(self) -> "list[Check]":
        with _as(WorkspaceError):
            return self.library.recheck(self._fetcher)

    def close(self) -> None:
        if "library" in vars(self):
            self.library.close()

    def _given(self, linked: Linked) -> "list[Document]":
        claim = linked.claim
        if claim.sourced:
            return [self.document(claim.source)] if claim.source and not claim.text else []
        if not self._settings.wikipedia:
            return []
        queries = linked.head.name, f"{linked.head.name} {linked.tail.name}"
        found = [
            one for query in queries for one in self.library.look_up(query, self._wikipedia, limit=_ARTICLES)
        ]
        return list({document.id: document for document in found}.values())

    def _reading(self, wording: Wording) -> "Reading":
        from kgagent.verify.text import Reading

        return Reading(self._settings, wording, self.library)

    @cached_property
    def _fetcher(self) -> "Fetcher":
        from kgagent_retrieval.fetching import Fetcher

        return Fetcher(self._settings.allow_hosts, contact=self._settings.contact)

    @cached_property
    def _wikipedia(self) -> "Wikipedia":
        from kgagent_retrieval.wikipedia import Wikipedia

        return Wikipedia(self._settings.wikipedia or "", self._fetcher)


@contextmanager
def _as(kind: type[KgagentError]) -> Iterator[None]:
    from kgagent_retrieval import RetrievalError

    try:
        yield
    except RetrievalError as error:
        raise kind(str(error)) from error
