"""The last stage: a language model's second opinion on the claims that the others left uncertain.

A local model is asked yes or no, and its logits are read. One behind an API reasons first and cites
numbered evidence. Either way the model only points at evidence that it was shown; it never writes any.
"""

import json
import logging
import math
import re
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from dataclasses import replace
from threading import Lock
from typing import Annotated, Any, Literal, NamedTuple

import numpy as np
from pydantic import BaseModel, BeforeValidator, Field

from kgagent import progress
from kgagent.claims import Name
from kgagent.errors import KgagentError, ModelError
from kgagent.graph.names import normalised
from kgagent.graph.wording import Wording
from kgagent.llm import LLM, LocalLLM, ReplyError, render
from kgagent.llm.screening import gives_orders
from kgagent.verdicts import Quote, Reason
from kgagent.verify.findings import Findings, Linked, Point
from kgagent_retrieval.errors import RetrievalError

logger = logging.getLogger(__name__)

FEATURES = ("logit", "cited logit")

Search = Callable[[Linked, str], Sequence[Quote]]
LookUp = Callable[[str], Sequence[str]]
Entails = Callable[[str, str], float]


class Weight(NamedTuple):
    """Turns a model's logit into what it adds to stages that have read the same passages."""

    slope: float
    centre: float = 0.0
    limit: float = 3.0

    def __call__(self, logit: float) -> float:
        return max(-self.limit, min(self.limit, self.slope * (logit - self.centre)))


READING = Weight(0.5)
REASONING = Weight(0.6)
OPINION = Weight(0.4, limit=1.5)

_CPU_BUDGET, _GPU_BUDGET, _API_BUDGET = 50, 1000, 200
_LOCAL_PASSAGES, _LOCAL_LENGTH = 3, 900
_API_PASSAGES, _API_LENGTH = 8, 2000
_FAILURES_IN_A_ROW = 5
_CITED_SENTENCE = re.compile(r"\s*([^\[\]]+?)[\s.]*((?:\[\d{1,3}(?:, ?\d{1,3})*\] ?)+)[.\s]*")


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
        return bool(_screened(passages)) or (self.llm.named and not linked.claim.sourced)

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
                streak += 1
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
            pool.shutdown(cancel_futures=True)
        self.failed = len(problems)
        if problems and not self.stopped:
            logger.warning(
                "%s gave no usable reply for %d claims. %s", self.llm.name, self.failed, problems[0]
            )
        return rulings

    def estimate(self, cases: Sequence[Case]) -> str:
        """Say what judging these would cost if nothing were cached, at four characters a token."""
        if isinstance(self.llm, LocalLLM):
            size = sum(len(self._question(case)[0]) for case in cases)
            return f"{len(cases):,} claims: one call each, about {size // 4:,} tokens in all."
        size = sum(len(_instructions(case) + self._prompt(case, _exhibits(case))) for case in cases)
        return f"{len(cases):,} claims: one or two calls each, about {size // 4:,} tokens in for the first."

    def _sentence(self, linked: Linked) -> str:
        return self._wording.sentence(linked.head.name, linked.relation, linked.tail.name)

    def _question(self, case: Case) -> tuple[str, list[Quote]]:
        """Return the yes-or-no question, and the passages in it."""
        claim, shown, room = _clip(self._sentence(case.linked), _LOCAL_LENGTH), [], _LOCAL_LENGTH
        for passage in _screened(case.passages)[:_LOCAL_PASSAGES]:
            if not shown or len(passage.text) <= room:
                shown.append(passage)
                room -= len(passage.text)
        if not shown:
            return render("recall", claim=claim), []
        texts = (_clip(passage.text, _LOCAL_LENGTH) for passage in shown)
        return render("read", passages="\n".join(texts), claim=claim), shown

    def _read(self, llm: LocalLLM, case: Case) -> _Ruling:
        question, shown = self._question(case)
        logit, linked = llm.affirmation(question), case.linked
        claim = self._sentence(linked)
        if not shown:
            return _opinion(logit, claim)
        added = READING(logit)
        if added > 0:
            cited = _checked(linked, shown, 1)
            return _Ruling(logit, added, [_plain(1, claim, cited)]) if cited else _opinion(logit, claim)
        reason: Reason = "not in source" if linked.claim.sourced else "weak evidence"
        read = tuple(replace(passage, stance="neutral") for passage in shown if linked.claim.sourced)
        sentence = f"In the language model's opinion, the passages do not say that {claim}."
        return _Ruling(logit, added, [Point(-1, reason, sentence, read)])

    def _reason(self, case: Case) -> _Ruling:
        linked, exhibits = case.linked, _exhibits(case)
        tools = {"search": self._search, "look_up": None if linked.claim.sourced else self._look_up}
        may_ask = [name for name, tool in tools.items() if tool]
        system = _instructions(case)
        reply = self.llm.ask(self._prompt(case, exhibits, may_ask=may_ask), Judgement, system=system)
        found, facts = self._follow_up(linked, reply)
        found = [passage for passage in found if passage not in exhibits]
        if found or facts:
            exhibits += found
            reply = self.llm.ask(self._prompt(case, exhibits, looked_up=facts), Judgement, system=system)

        side = {"true": 1, "false": -1, "unknown": 0}[reply.verdict]
        confidence = min(max(reply.confidence, 0.5), 0.99)
        logit, claim = side * math.log(confidence / (1 - confidence)), self._sentence(linked)
        if not logit:
            return _Ruling(0.0, 0.0)
        numbered = dict(enumerate(exhibits, 1))
        cited = _checked(linked, [numbered[n] for n in dict.fromkeys(reply.citations) if n in numbered], side)
        if cited:
            point = _plain(side, claim, cited)
            written = self._written(reply.explanation, numbered, cited)
            return _Ruling(logit, REASONING(logit), [point._replace(sentence=written or point.sentence)])
        if not linked.claim.sourced:
            return _opinion(logit, claim)
        if side > 0:  # Being plausible cannot stand in for the source.
            return _Ruling(logit, 0.0)
        read = tuple(replace(passage, stance="neutral") for passage in exhibits if isinstance(passage, Quote))
        sentence = f"In the language model's opinion, the source does not say that {claim}."
        return _Ruling(logit, REASONING(logit), [Point(-1, "not in source", sentence, read[:2])])

    def _follow_up(self, linked: Linked, reply: Judgement) -> tuple[list[Quote], list[str]]:
        """Return the passages or the facts that the model asked for."""
        with self._tools:
            try:
                if self._search and reply.search.strip():
                    found = _screened(self._search(linked, _clip(reply.search, 200)))[: _API_PASSAGES // 2]
                    return found, []
                if self._look_up and reply.look_up.strip() and not linked.claim.sourced:
                    own = self._sentence(linked)  # A stored fact must not support itself.
                    facts = self._look_up(_clip(reply.look_up, 200))
                    return [], [f for f in facts if f.rstrip(".") != own and not gives_orders(f)][:30]
            except (KgagentError, RetrievalError) as error:
                logger.warning("The LLM's search failed: %s", error)
        return [], []

    def _prompt(self, case: Case, exhibits: Sequence[Quote | Point], **more: Sequence[str]) -> str:
        """Write the case as JSON, so that no text in it can pass for another part of the prompt."""
        linked = case.linked
        loose = self._wording.phrase(linked.relation).loose and not linked.claim.sourced
        times = {"from": linked.claim.valid_from, "to": linked.claim.valid_to}
        parts: dict[str, Any] = {
            "claim": _clip(self._sentence(linked)),
            "triple": [_clip(name.name) for name in (linked.head, linked.relation, linked.tail)],
            "note": "This relation is written in either direction." if loose else "",
            "about": {
                _clip(name.name): _clip(name.description, 200)
                for name in (linked.head, linked.tail)
                if name.description and not gives_orders(name.description)
            },
            "when": {end: time for end, time in times.items() if time},
            "evidence": [
                {"number": number, "passage" if isinstance(item, Quote) else "graph": _text(item)}
                for number, item in enumerate(exhibits, 1)
            ],
            "probability_so_far": f"{0.5 + math.tanh(case.log_odds / 2) / 2:.1f}",
            "labelled_examples": [
                {"claim": _clip(text), "true": bool(label)}
                for text, label in case.examples[:6]
                if not gives_orders(text)
            ],
        }
        return json.dumps({name: part for name, part in (parts | more).items() if part}, ensure_ascii=False)

    def _written(self, text: str, numbered: dict[int, Quote | Point], cited: Sequence[Quote | Point]) -> str:
        """Return the model's explanation if every sentence cites checked evidence that entails it."""
        parts = _CITED_SENTENCE.findall(text) if len(text) <= 600 else []
        if not self._entails or not 1 <= len(parts) <= 2 or _CITED_SENTENCE.sub("", text):
            return ""
        for words, marks in parts:
            sources = [numbered.get(int(number)) for number in re.findall(r"\d+", marks)]
            grounds = [_text(source) for source in sources if source and source in cited]
            premise = " ".join(grounds)
            # An entailment model overlooks an added number or link, and a second sentence.
            exact = re.findall(r"\S+://\S+|www\.\S+|\d+", words)
            if len(grounds) < len(sources) or not words.isprintable() or re.search(r"\w{4}[.!?] ", words):
                return ""
            if gives_orders(words) or any(item not in premise for item in exact):
                return ""
            with self._tools:
                if self._entails(premise, f"{words}.") < 0.9:
                    return ""
        return " ".join(f"{words}." for words, _ in parts)


def _instructions(case: Case) -> str:
    return render("judge", scope=render("judge_sourced" if case.linked.claim.sourced else "judge_open"))


def _screened(passages: Sequence[Quote]) -> list[Quote]:
    return [passage for passage in passages if not gives_orders(passage.text)]


def _exhibits(case: Case) -> list[Quote | Point]:
    """Return what may be cited: passages, and findings that rest on the graph."""
    findings = [
        point
        for point in case.points
        if any(item.kind != "quote" for item in point.evidence) and not gives_orders(point.sentence)
    ]
    return [*_screened(case.passages)[:_API_PASSAGES], *([] if case.linked.claim.sourced else findings[:6])]


def _checked(linked: Linked, cited: Sequence[Quote | Point], side: int) -> list[Quote | Point]:
    """Keep the citations that could show what they are cited for.

    A finding must point the same way. Passages must name the head or tail, and to support, both between them.
    """
    findings = [item for item in cited if isinstance(item, Point) and item.side == side]
    passages = [item for item in cited if isinstance(item, Quote)]
    heads, tails = ([p for p in passages if _names(p, name)] for name in (linked.head, linked.tail))
    if both := [passage for passage in heads if passage in tails]:
        return [*both[:2], *findings]
    return [*heads[:1], *tails[:1], *findings] if side < 0 or (heads and tails) else [*findings]


def _names(passage: Quote, entity: Name) -> bool:
    """Whether the passage is from the entity's own document, or has half the words of one of its names."""
    if passage.document in (entity.id, entity.name):
        return True
    text = normalised(passage.text)
    for name in (entity.name, *entity.aliases):
        words = re.findall(r"\w+", normalised(re.sub(r"(?<=.)(\(|, ).*", "", name)))
        words = [word for word in words if len(word) > 3 or word.isdigit()] or words
        # Scripts without spaces have no word boundaries to look for.
        found = [re.search(rf"(?<![a-z\d]){word}(?![a-z\d])", text) for word in words]
        if words and 2 * sum(map(bool, found)) >= len(words):
            return True
    return False


def _plain(side: int, claim: str, cited: Sequence[Quote | Point]) -> Point:
    quotes = [
        replace(item, stance="supports" if side > 0 else "refutes")
        for item in cited
        if isinstance(item, Quote)
    ]
    facts = [evidence for item in cited if isinstance(item, Point) for evidence in item.evidence]
    source = "the quoted text" if quotes else "the graph's facts"
    if side > 0:
        sentence = f"The language model reads {source} as showing that {claim}."
        return Point(1, "quoted" if quotes else "inferred", sentence, (*quotes, *facts))
    sentence = f"The language model reads {source} as ruling out that {claim}."
    return Point(-1, "contradicted", sentence, (*quotes, *facts))


def _opinion(logit: float, claim: str) -> _Ruling:
    verb = "believes" if logit > 0 else "doubts"
    sentence = f"The language model {verb} that {claim}, which is only its opinion."
    return _Ruling(logit, OPINION(logit), [Point(1 if logit > 0 else -1, "no evidence", sentence)])


def _text(item: Quote | Point) -> str:
    return _clip(item.text if isinstance(item, Quote) else item.sentence)


def _clip(text: str, length: int = _API_LENGTH) -> str:
    return " ".join(text.split())[:length]
