"""The text stage: find what bears on each claim, read it, and say what it shows."""

import os
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from numpy.typing import NDArray

from kgagent import progress
from kgagent.claims import Name
from kgagent.graph.wording import Wording
from kgagent.settings import Settings
from kgagent.verdicts import Quote
from kgagent.verify.findings import Findings, Linked, Point
from kgagent.verify.text.excerpts import Survey, page
from kgagent.verify.text.features import Features, measure
from kgagent.verify.text.inquiry import Inquiry, inquire
from kgagent.verify.text.points import passages, points
from kgagent.verify.text.question import Question
from kgagent.verify.text.reader import shared_reader
from kgagent.verify.text.scoring import weigh
from kgagent_retrieval import Document, Library

FEATURES = Features._fields

_PASSAGES = 12
_OWN_PAGES = 3


class Reading:
    """Reads a claim against its own `text` or `source` if it has one, else against the library."""

    def __init__(self, settings: Settings, wording: Wording, library: Library | None) -> None:
        self._wording = wording
        self._library = library
        self._reader = shared_reader(settings.reader)

    def read(self, claims: Sequence[Linked], wanted: NDArray[np.bool_] | None = None) -> Findings:
        """Return findings for the wanted claims. Each `source` must be in the library.

        Raises:
            ModelError: The reader cannot be loaded.
        """
        log_odds = np.full(len(claims), np.nan)
        features = np.full((len(claims), len(FEATURES)), np.nan, np.float32)
        said: list[Sequence[Point]] = [()] * len(claims)
        shown: list[Sequence[Quote]] = [()] * len(claims)
        places = [
            place
            for place, one in enumerate(claims)
            if (wanted is None or wanted[place]) and (one.claim.text or self._library is not None)
        ]
        for place, inquiry in zip(places, self.inquiries([claims[place] for place in places]), strict=True):
            features[place] = measured = measure(inquiry)
            log_odds[place] = weigh(inquiry, measured)
            said[place], shown[place] = points(inquiry, log_odds[place]), passages(inquiry)
        return Findings(log_odds, features, said, shown)

    def inquiries(self, claims: Sequence[Linked]) -> Iterator[Inquiry]:
        """Yield what reading finds for each claim, in order, with one claim to a core."""
        if not claims:
            return
        pool = ThreadPoolExecutor(_cores())
        try:
            with progress.task("Reading", len(claims)) as advance:
                for inquiry in pool.map(self._inquire, claims):
                    advance(1)
                    yield inquiry
        finally:
            pool.shutdown(cancel_futures=True)

    def entails(self, passage: str, sentence: str) -> float:
        """Return the reader's probability that a passage states a sentence."""
        return float(1 / (1 + np.exp(-self._reader.judge(passage, sentence).stated)))

    def _inquire(self, linked: Linked) -> Inquiry:
        question = Question(linked, self._wording)
        return inquire(question, self._surveys(question), self._reader)

    def _surveys(self, question: Question) -> list[Survey]:
        linked, library = question.linked, self._library
        claim = linked.claim
        if claim.text or library is None:
            return [Survey(page(Document("", None, None, claim.text or "")), question)]
        own = [library.about(_titles(name)) for name in (linked.head, linked.tail)]
        if claim.source:
            documents = [library.find(claim.source)]
        else:
            documents = own[0][:_OWN_PAGES] + own[1][:_OWN_PAGES]
            head, tail = question.head.names, question.tail.names
            searches = [(question.clause, [head, tail])]
            if question.exclusive or question.tail.value is not None:
                searches.append((question.phrase.say(question.head.name, ""), [head]))
            for query, entities in searches:
                found = library.search(query, entities=entities, limit=_PASSAGES // (3 - len(entities)))
                documents += [passage.document for passage in found if passage.score >= 1]
        distinct = {document.digest: document for document in reversed(documents)}
        return [
            Survey(page(document), question, (document in own[0], document in own[1]))
            for document in map(
                distinct.__getitem__, dict.fromkeys(document.digest for document in documents)
            )
        ]


def _titles(name: Name) -> list[str]:
    return [name.id, name.name, *name.aliases]


def _cores() -> int:
    """Return how many threads to read with. `OMP_NUM_THREADS` limits them, as it does other libraries."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    limit = os.environ.get("OMP_NUM_THREADS", "")
    return max(1, min(cores, int(limit) if limit.isdecimal() else 16))
