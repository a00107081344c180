"""The text stage: find what bears on each claim, read it, and say what it shows."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import repeat

import numpy as np
from numpy.typing import NDArray

from kgagent import progress
from kgagent.cores import cores
from kgagent.graph.wording import Wording
from kgagent.settings import Settings
from kgagent.verdicts import Quote
from kgagent.verify.findings import Findings, Linked, Point
from kgagent.verify.text.features import FOLLOW_UPS, Features, measure
from kgagent.verify.text.inquiry import Inquiry, inquire
from kgagent.verify.text.points import passages, points
from kgagent.verify.text.question import Question
from kgagent.verify.text.reader import keep_to_one_core, shared_reader
from kgagent.verify.text.scoring import weigh
from kgagent.verify.text.search import surveys
from kgagent_retrieval import Document, Library

FEATURES = Features._fields


class Reading:
    """Reads a claim against its own `text` or `source` if it has one, else against the library."""

    def __init__(self, settings: Settings, wording: Wording, library: Library | None) -> None:
        self._wording = wording
        self._library = library
        self._reader = shared_reader(settings.reader)

    def read(
        self,
        claims: Sequence[Linked],
        wanted: NDArray[np.bool_] | None = None,
        given: Sequence[Sequence[Document]] | None = None,
    ) -> Findings:
        """Return findings for the wanted claims.

        Args:
            given: For each claim, the document that its `source` names, or else pages to read beside
                the library's.

        Raises:
            ModelError: The reader or the encoder cannot be loaded.
        """
        given = given or [()] * len(claims)
        log_odds = np.full(len(claims), np.nan)
        features = np.full((len(claims), len(FEATURES)), np.nan, np.float32)
        said: list[Sequence[Point]] = [()] * len(claims)
        shown: list[Sequence[Quote]] = [()] * len(claims)
        places = [
            place
            for place, one in enumerate(claims)
            if (wanted is None or wanted[place])
            and (one.claim.text or given[place] or self._library is not None)
        ]
        inquiries = self.inquiries([claims[place] for place in places], [given[place] for place in places])
        for place, inquiry in zip(places, inquiries, strict=True):
            features[place] = measured = measure(inquiry)
            log_odds[place] = weigh(inquiry, measured)
            said[place], shown[place] = points(inquiry, log_odds[place]), passages(inquiry)
        return Findings(log_odds, features, said, shown, FOLLOW_UPS)

    def inquiries(
        self, claims: Sequence[Linked], given: Sequence[Sequence[Document]] = ()
    ) -> Iterator[Inquiry]:
        """Yield what reading finds for each claim, in order: one claim to a core, or all cores on one."""
        if len(claims) < 2:
            yield from map(self._inquire, claims, given or repeat(()))
            return
        pool = ThreadPoolExecutor(cores(), initializer=keep_to_one_core)
        try:
            with progress.task("Reading", len(claims)) as advance:
                for inquiry in pool.map(self._inquire, claims, given or repeat(())):
                    advance(1)
                    yield inquiry
        finally:
            pool.shutdown(cancel_futures=True)

    def entails(self, passage: str, sentence: str) -> float:
        """Return the reader's probability that a passage states a sentence."""
        return float(1 / (1 + np.exp(-self._reader.judge(passage, sentence).stated)))

    def _inquire(self, linked: Linked, given: Sequence[Document]) -> Inquiry:
        question = Question(linked, self._wording)
        return inquire(question, surveys(question, self._library, given), self._reader)
