"""Putting many claims to a model: at once where that helps, and no longer once it keeps failing."""

import logging
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from kgagent import progress
from kgagent.errors import ModelError
from kgagent.graph.wording import Wording
from kgagent.llm import LLM, LocalLLM, NoReplyError, ReplyError
from kgagent.verdicts import Quote
from kgagent.verify.findings import Findings, Linked
from kgagent.verify.judging.affirming import Affirming
from kgagent.verify.judging.cases import Case, Ruling, eligible
from kgagent.verify.judging.citations import Entails, LookUp, Search

if TYPE_CHECKING:
    from kgagent.verify.judging.reasoning import Reasoning

logger = logging.getLogger(__name__)

FEATURES = ("logit", "cited logit")

_FAILURES_IN_A_ROW = 4
_CHARACTERS_A_TOKEN = 4


class Judge:
    """Asks an LLM about claims.

    Args:
        search: Finds more passages for a claim, given the model's keywords.
        look_up: Returns an entity's stored facts as sentences, given its name.
        entails: The chance that a premise bears out a sentence. Without it, explanations stay plain.

    Attributes:
        stopped: Why the last `judge` gave up early, with the remedy; None if it did not.
    """

    def __init__(
        self,
        llm: LLM,
        wording: Wording,
        search: Search | None = None,
        look_up: LookUp | None = None,
        entails: Entails | None = None,
    ) -> None:
        self.llm = llm
        self.stopped: str | None = None
        self._wording = wording
        self._tools = search, look_up, entails

    def budget(self, asked: int | None) -> int:
        """Return how many claims of one run may be judged. For a local model, this imports torch."""
        return self._method.budget() if asked is None else asked

    def eligible(self, linked: Linked, passages: Sequence[Quote]) -> bool:
        return eligible(linked, passages, self._wording, self.llm.named)

    def judge(self, cases: Sequence[Case]) -> Findings:
        """Return what the model adds to each case's log-odds; NaN where it was not asked or failed."""
        self.stopped = None
        rulings = self._rule_all(cases) if cases else []
        features = [(r.logit, r.logit * any(point.evidence for point in r.points)) for r in rulings]
        return Findings(
            np.array([ruling.added for ruling in rulings], np.float64),
            np.array(features, np.float32).reshape(-1, len(FEATURES)),
            [ruling.points for ruling in rulings],
        )

    @cached_property
    def _method(self) -> "Affirming | Reasoning":
        if isinstance(self.llm, LocalLLM):
            return Affirming(self.llm, self._wording)
        from kgagent.verify.judging.reasoning import Reasoning

        return Reasoning(self.llm, self._wording, *self._tools)

    def _rule_all(self, cases: Sequence[Case]) -> list[Ruling]:
        method = self._method
        problems: list[ReplyError] = []
        streak = 0

        def attempt(case: Case) -> Ruling:
            nonlocal streak
            if self.stopped or not self.eligible(case.linked, case.passages):
                return Ruling()
            try:
                ruling = method.rule(case)
            except ReplyError as error:
                problems.append(error)
                streak = streak + 1 if isinstance(error, NoReplyError) else 0
                if streak >= _FAILURES_IN_A_ROW:
                    self.stopped = (
                        f"{self.llm.name} failed {_FAILURES_IN_A_ROW} times in a row. {error} "
                        "Check the server, or name another model with --llm."
                    )
                return Ruling()
            except ModelError as error:
                self.stopped = str(error)
                return Ruling()
            streak = 0
            return ruling

        title = f"Asking {self.llm.name}"
        sizes = [len(prompt) for case in cases for prompt in method.prompts(case)]
        cost = f"{_count(len(sizes), 'call')} and {_count(sum(sizes) // _CHARACTERS_A_TOKEN, 'token')}"
        logger.info("%s about %s, in about %s.", title, _count(len(cases), "claim"), cost)
        rulings = []
        pool = ThreadPoolExecutor(self.llm.concurrency)
        try:
            with progress.task(title, len(cases)) as advance:
                for call in [pool.submit(copy_context().run, attempt, case) for case in cases]:
                    rulings.append(call.result())
                    advance(1)
        finally:
            # Calls in flight are paid for, so even an interrupted run waits to cache them.
            pool.shutdown(cancel_futures=True)
        if problems and not self.stopped:
            logger.warning(
                "%s gave no usable reply for %d claims. %s", self.llm.name, len(problems), problems[0]
            )
        return rulings


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"
