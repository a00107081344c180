"""The last stage: a language model's second opinion on the claims that the others left uncertain.

A local model is asked yes or no, and its logits are read. One behind an API reasons first and cites
numbered evidence. Either way the model only points at evidence that it was shown; it never writes any.
"""

import json
import logging
import math
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from threading import Lock
from typing import Annotated, Any, Literal, NamedTuple

import numpy as np
from pydantic import BaseModel, BeforeValidator, Field

from kgagent import progress
from kgagent.errors import KgagentError, ModelError
from kgagent.graph.wording import Wording
from kgagent.llm import LLM, LocalLLM, NoReplyError, ReplyError, render
from kgagent.llm.screening import gives_orders
from kgagent.verdicts import Quote, Reason
from kgagent.verify.citations import Entails, Exhibit, borne_out, checked, clip, evidence, screened, text_of
from kgagent.verify.findings import Findings, Linked, Point
from kgagent_retrieval.errors import RetrievalError

logger = logging.getLogger(__name__)

FEATURES = ("logit", "cited logit")

Search = Callable[[Linked, str], Sequence[Quote]]
LookUp = Callable[[str], Sequence[str]]


class Weight(NamedTuple):
    """Turns a model's logit into what it adds to stages that have read the same passages.

    Attributes:
        yes: The slope for a positive logit, and `no` that for a negative one.
    """

    yes: float
    no: float
    limit: float

    def __call__(self, logit: float) -> float:
        return max(-self.limit, min(self.limit, logit * (self.yes if logit > 0 else self.no)))


# `python -m eval judge` fits the first. It also finds one verdict of a 7-9B model worth about 1,
# which REASONING gives to a stated confidence of 0.9. An opinion must stay short of the thresholds.
READING = Weight(0.7, 0.25, limit=2.0)
REASONING = Weight(0.5, 0.5, limit=2.5)
OPINION = Weight(0.3, 0.3, limit=1.2)

_CPU_BUDGET, _GPU_BUDGET, _API_BUDGET = 50, 1000, 200
_LOCAL_PASSAGES, _LOCAL_LENGTH = 3, 900
_API_PASSAGES = 8
_FAILURES_IN_A_ROW = 4


class Case(NamedTuple):
    """One claim, and what the other stages made of it.

    Attributes:
        passages: What was read, best first.
        points: What was found, in the graph or the passages.
        examples: Similar labelled claims as sentences, with their labels.
    """

    linked: Linked
    passages: Sequence[Quote] = ()
    points: Sequence[Point] = ()
    log_odds: float = 0.0
    examples: Sequence[tuple[str, bool]] = ()


_Text = Annotated[str, BeforeValidator(lambda value: "" if value is None else value)]


class Judgement(BaseModel):
    """A verdict on one claim."""

    reasoning: _Text = ""
    verdict: Annotated[Literal["true", "false", "unknown"], BeforeValidator(lambda word: str(word).lower())]
    confidence: float = Field(ge=0, le=1)
    citations: list[int] = []
    explanation: _Text = ""
    search: _Text = ""
    look_up: _Text = ""


class _Ruling(NamedTuple):
    logit: float = math.nan
    added: float = math.nan
    points: Sequence[Point] = ()


class Judge:
    """Asks an LLM about claims.

    Args:
        search: Finds more passages for a claim, given the model's keywords.
        look_up: Returns an entity's stored facts as sentences, given its name.
        entails: The chance that a premise bears out a sentence. Without it, explanations stay plain.

    Attributes:
        stopped: Why the last `judge` gave up early, with the remedy; None if it did not.
        failed: How many claims of the last `judge` got no usable reply.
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
        self.failed = 0
        self._wording = wording
        self._search = search
        self._look_up = look_up
        self._entails = entails
        self._tools = Lock()

    def budget(self, asked: int | None) -> int:
        """Return how many claims of one run may be judged. For a local model, this imports torch."""
        if asked is not None:
            return asked
        if isinstance(self.llm, LocalLLM):
            return _CPU_BUDGET if self.llm.device == "cpu" else _GPU_BUDGET
        return _API_BUDGET

    def eligible(self, linked: Linked, passages: Sequence[Quote]) -> bool:
        """Whether the model could say anything about this claim."""
        if gives_orders(self._sentence(linked)):
            return False
        return bool(screened(passages)) or (self.llm.named and not linked.claim.sourced)

    def judge(self, cases: Sequence[Case]) -> Findings:
        """Return what the model adds to each case's log-odds; NaN where it was not asked or failed."""
        self.stopped, self.failed = None, 0
        rulings = self._rule_all(cases) if cases else []
        features = [(r.logit, r.logit * any(point.evidence for point in r.points)) for r in rulings]
        return Findings(
            np.array([ruling.added for ruling in rulings], np.float64),
            np.array(features, np.float32).reshape(-1, len(FEATURES)),
            [ruling.points for ruling in rulings],
        )

    def _rule_all(self, cases: Sequence[Case]) -> list[_Ruling]:
        problems: list[ReplyError] = []
        streak = 0

        def attempt(case: Case) -> _Ruling:
            nonlocal streak
            if self.stopped or not self.eligible(case.linked, case.passages):
                return _Ruling()
            try:
                ruling = self._read(self.llm, case) if isinstance(self.llm, LocalLLM) else self._reason(case)
            except ReplyError as error:
                problems.append(error)
                streak = streak + 1 if isinstance(error, NoReplyError) else 0
                if streak >= _FAILURES_IN_A_ROW:
                    self.stopped = (
                        f"{self.llm.name} failed {_FAILURES_IN_A_ROW} times in a row. {error} "
                        "Check the server, or name another model with --llm."
                    )
                return _Ruling()
            except ModelError as error:
                self.stopped = str(error)
                return _Ruling()
            streak = 0
            return ruling

        title = f"Asking {self.llm.name}"
        logger.info("%s about %s", title, self.estimate(cases))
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
        self.failed = len(problems)
        if problems and not self.stopped:
            logger.warning(
                "%s gave no usable reply for %d claims. %s", self.llm.name, self.failed, problems[0]
            )
        return rulings

    def estimate(self, cases: Sequence[Case]) -> str:
        """Say what judging these would cost if nothing were cached, at four characters a token."""
        claims = f"{len(cases):,} claim{'s' * (len(cases) != 1)}"
        if isinstance(self.llm, LocalLLM):
            questions = [
                _question(claim, _shortlist(case.passages))
                for case in cases
                for claim in self._wordings(case.linked)
            ]
            size = sum(map(len, questions))
            return f"{claims}, in about {size // 4:,} tokens."
        size = sum(len(_instructions(case) + self._prompt(case, _exhibits(case))) for case in cases)
        return f"{claims}: one or two calls each, about {size // 4:,} tokens in for the first."

    def _sentence(self, linked: Linked) -> str:
        return self._wording.sentence(linked.head.name, linked.relation, linked.tail.name)

    def _wordings(self, linked: Linked) -> list[str]:
        """Return the claim, and its reverse if the relation's name leaves the direction open."""
        reverse = linked._replace(head=linked.tail, tail=linked.head)
        loose = self._wording.phrase(linked.relation).loose and not linked.claim.sourced
        return [self._sentence(linked), *[self._sentence(reverse)] * loose]

    def _read(self, llm: LocalLLM, case: Case) -> _Ruling:
        linked, shown = case.linked, _shortlist(case.passages)
        logit, claim = max((llm.affirmation(_question(one, shown)), one) for one in self._wordings(linked))
        if logit <= 0:
            claim = self._sentence(linked)
        if not shown:
            return _opinion(logit, claim)
        if logit <= 0:
            return _Ruling(logit, READING(logit), [_unstated(linked, claim, shown)])
        cited = checked(linked, shown, 1)
        return _Ruling(logit, READING(logit), [_plain(1, claim, cited)]) if cited else _opinion(logit, claim)

    def _reason(self, case: Case) -> _Ruling:
        linked, exhibits = case.linked, _exhibits(case)
        tools = {"search": self._search, "look_up": None if linked.claim.sourced else self._look_up}
        may_ask = [name for name, tool in tools.items() if tool]
        system = _instructions(case)
        reply = self.llm.ask(self._prompt(case, exhibits, may_ask=may_ask), Judgement, system=system)
        found, facts = self._follow_up(linked, reply)
        found = [passage for passage in found if text_of(passage) not in map(text_of, exhibits)]
        if found or facts:
            exhibits += found
            reply = self.llm.ask(self._prompt(case, exhibits, looked_up=facts), Judgement, system=system)

        side = {"true": 1, "false": -1, "unknown": 0}[reply.verdict]
        confidence = min(max(reply.confidence, 0.5), 0.99)
        logit, claim = side * math.log(confidence / (1 - confidence)), self._sentence(linked)
        if not logit:
            return _Ruling(0.0, 0.0)
        numbered = dict(enumerate(exhibits, 1))
        cited = checked(linked, [numbered[n] for n in dict.fromkeys(reply.citations) if n in numbered], side)
        if cited:
            point = _plain(side, claim, cited)
            if self._entails:
                grounds = {number: item for number, item in numbered.items() if item in cited}
                with self._tools:
                    written = borne_out(reply.explanation, grounds, self._entails)
                point = point._replace(sentence=written or point.sentence)
            return _Ruling(logit, REASONING(logit), [point])
        if not linked.claim.sourced:
            return _opinion(logit, claim)
        if side > 0:  # Being plausible cannot stand in for the source.
            return _Ruling(logit, 0.0)
        return _Ruling(logit, REASONING(logit), [_unstated(linked, claim, exhibits)])

    def _follow_up(self, linked: Linked, reply: Judgement) -> tuple[list[Quote], list[str]]:
        """Return the passages or the facts that the model asked for."""
        with self._tools:
            try:
                if self._search and reply.search.strip():
                    found = screened(self._search(linked, clip(reply.search, 200)))[: _API_PASSAGES // 2]
                    return found, []
                if self._look_up and reply.look_up.strip() and not linked.claim.sourced:
                    own = self._sentence(linked)  # A stored fact must not support itself.
                    facts = self._look_up(clip(reply.look_up, 200))
                    return [], [f for f in facts if f.rstrip(".") != own and not gives_orders(f)][:30]
            except (KgagentError, RetrievalError) as error:
                logger.warning("The LLM's search failed: %s", error)
        return [], []

    def _prompt(self, case: Case, exhibits: Sequence[Exhibit], **more: Sequence[str]) -> str:
        """Write the case as JSON, so that no text in it can pass for another part of the prompt."""
        linked = case.linked
        claim, *reverse = self._wordings(linked)
        times = {"from": linked.claim.valid_from, "to": linked.claim.valid_to}
        parts: dict[str, Any] = {
            "claim": clip(claim),
            "or_else": clip("".join(reverse)),
            "triple": [clip(name.name) for name in (linked.head, linked.relation, linked.tail)],
            "about": {
                clip(name.name): clip(name.description, 200)
                for name in (linked.head, linked.tail)
                if name.description and not gives_orders(name.description)
            },
            "when": {end: time for end, time in times.items() if time},
            "evidence": [
                {"number": number, "passage" if isinstance(item, Quote) else "graph": text_of(item)}
                for number, item in enumerate(exhibits, 1)
            ],
            "probability_so_far": f"{0.5 + math.tanh(case.log_odds / 2) / 2:.1f}",
            "labelled_examples": [
                {"claim": clip(text), "true": bool(label)}
                for text, label in case.examples[:6]
                if not gives_orders(text)
            ],
        }
        return json.dumps({name: part for name, part in (parts | more).items() if part}, ensure_ascii=False)


def _shortlist(passages: Sequence[Quote]) -> list[Quote]:
    """Return the passages that a local model has time for."""
    shown: list[Quote] = []
    for passage in screened(passages)[:_LOCAL_PASSAGES]:
        if not shown or sum(len(one.text) for one in (*shown, passage)) <= _LOCAL_LENGTH:
            shown.append(passage)
    return shown


def _question(claim: str, passages: Sequence[Quote]) -> str:
    text = "\n".join(clip(passage.text, _LOCAL_LENGTH) for passage in passages)
    return render("read" if passages else "recall", passages=text, claim=clip(claim, _LOCAL_LENGTH))


def _instructions(case: Case) -> str:
    return render("judge", scope=render("judge_sourced" if case.linked.claim.sourced else "judge_open"))


def _exhibits(case: Case) -> list[Exhibit]:
    """Return what may be cited: passages, and findings that rest on the graph."""
    findings = [
        point
        for point in case.points
        if any(item.kind != "quote" for item in point.evidence) and not gives_orders(point.sentence)
    ]
    return [*screened(case.passages)[:_API_PASSAGES], *([] if case.linked.claim.sourced else findings[:6])]


def _plain(side: int, claim: str, cited: Sequence[Exhibit]) -> Point:
    quoted = any(isinstance(item, Quote) for item in cited)
    source = "the quoted text" if quoted else "the graph's facts"
    sentence = f"The language model reads {source} as {'showing' if side > 0 else 'ruling out'} that {claim}."
    reason: Reason = "contradicted" if side < 0 else "quoted" if quoted else "inferred"
    return Point(side, reason, sentence, evidence(cited, side))


def _unstated(linked: Linked, claim: str, read: Sequence[Exhibit]) -> Point:
    """Absence is evidence only in a claim's own source."""
    if linked.claim.sourced:
        sentence = f"The language model does not find in the source that {claim}."
        return Point(-1, "not in source", sentence, evidence(read[:2], 0))
    sentence = f"In the language model's opinion, the passages found do not show that {claim}."
    return Point(0, "no evidence", sentence)


def _opinion(logit: float, claim: str) -> _Ruling:
    verb = "believes" if logit > 0 else "doubts"
    sentence = f"The language model {verb} that {claim}, which is only its opinion."
    return _Ruling(logit, OPINION(logit), [Point(1 if logit > 0 else -1, "no evidence", sentence)])
