"""How a model behind an API judges: it reasons, may ask for more once, and cites numbered evidence."""

import json
import logging
import math
from collections.abc import Mapping, Sequence
from threading import Lock
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, Field

from kgagent.errors import KgagentError, ModelError
from kgagent.graph.wording import Wording
from kgagent.llm import LLM, render
from kgagent.llm.screening import gives_orders
from kgagent.verdicts import Quote
from kgagent.verify.findings import Linked
from kgagent.verify.judging.cases import Case, Ruling, Weight, opinion, readings, shown_by, unstated
from kgagent.verify.judging.citations import (
    Entails,
    Exhibit,
    LookUp,
    Search,
    borne_out,
    checked,
    clip,
    screened,
    text_of,
)

logger = logging.getLogger(__name__)

# `python -m eval judge` finds one verdict of a 7-9B model worth about 1, which this gives to a stated
# confidence of 0.9.
_WEIGHT = Weight(0.5, 0.5, limit=2.5)
_BUDGET = 200
_PASSAGES, _FINDINGS, _EXAMPLES, _FACTS = 8, 6, 6, 30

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


class Reasoning:
    def __init__(
        self,
        llm: LLM,
        wording: Wording,
        search: Search | None,
        look_up: LookUp | None,
        entails: Entails | None,
    ) -> None:
        self._llm = llm
        self._wording = wording
        self._search = search
        self._look_up = look_up
        self._entails = entails
        self._tools = Lock()

    def budget(self) -> int:
        return _BUDGET

    def prompts(self, case: Case) -> list[str]:
        """Return the text of the first call."""
        return [_instructions(case) + self._prompt(case, _exhibits(case))]

    def rule(self, case: Case) -> Ruling:
        linked = case.linked
        reply, exhibits = self._reply(case)
        side = {"true": 1, "false": -1, "unknown": 0}[reply.verdict]
        confidence = min(max(reply.confidence, 0.5), 0.99)
        logit, claim = side * math.log(confidence / (1 - confidence)), readings(linked, self._wording)[0]
        if not logit:
            return Ruling(0.0, 0.0)
        numbered = dict(enumerate(exhibits, 1))
        cited = checked(linked, [numbered[n] for n in dict.fromkeys(reply.citations) if n in numbered], side)
        if cited:
            point = shown_by(side, claim, cited)
            written = self._written(reply, {n: item for n, item in numbered.items() if item in cited})
            return _WEIGHT.ruling(logit, point._replace(sentence=written or point.sentence))
        if not linked.claim.sourced:
            return opinion(logit, claim)
        if side > 0:  # Being plausible cannot stand in for the source.
            return Ruling(logit, 0.0)
        return _WEIGHT.ruling(logit, unstated(linked, claim, exhibits))

    def _reply(self, case: Case) -> tuple[Judgement, list[Exhibit]]:
        """Return the model's last word, and all that it could cite."""
        exhibits, system = _exhibits(case), _instructions(case)
        tools = {"search": self._search, "look_up": None if case.linked.claim.sourced else self._look_up}
        may_ask = [name for name, tool in tools.items() if tool]
        reply = self._llm.ask(self._prompt(case, exhibits, may_ask=may_ask), Judgement, system=system)
        found, facts = self._follow_up(case.linked, reply)
        found = [passage for passage in found if text_of(passage) not in map(text_of, exhibits)]
        if found or facts:
            exhibits += found
            reply = self._llm.ask(self._prompt(case, exhibits, looked_up=facts), Judgement, system=system)
        return reply, exhibits

    def _follow_up(self, linked: Linked, reply: Judgement) -> tuple[list[Quote], list[str]]:
        """Return the passages or the facts that the model asked for."""
        with self._tools:
            try:
                if self._search and reply.search.strip():
                    return screened(self._search(linked, clip(reply.search, 200)))[: _PASSAGES // 2], []
                if self._look_up and reply.look_up.strip() and not linked.claim.sourced:
                    own = readings(linked, self._wording)[0]  # A stored fact must not support itself.
                    facts = self._look_up(clip(reply.look_up, 200))
                    return [], [f for f in facts if f.rstrip(".") != own and not gives_orders(f)][:_FACTS]
            except KgagentError as error:
                logger.warning("The LLM's search failed: %s", error)
        return [], []

    def _written(self, reply: Judgement, cited: Mapping[int, Exhibit]) -> str | None:
        """Return the model's own explanation, if the reader finds that its citations bear it out."""
        with self._tools:
            try:
                return borne_out(reply.explanation, cited, self._entails) if self._entails else None
            except ModelError as error:  # The verdict is paid for, and stands without these words.
                logger.warning("The LLM's own explanations are left out. %s", error)
                self._entails = None
                return None

    def _prompt(self, case: Case, exhibits: Sequence[Exhibit], **more: Sequence[str]) -> str:
        """Write the case as JSON, so that no text in it can pass for another part of the prompt."""
        linked = case.linked
        claim, *reverse = readings(linked, self._wording)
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
                for text, label in case.examples[:_EXAMPLES]
                if not gives_orders(text)
            ],
        }
        return json.dumps({name: part for name, part in (parts | more).items() if part}, ensure_ascii=False)


def _instructions(case: Case) -> str:
    return render("judge", scope=render("judge_sourced" if case.linked.claim.sourced else "judge_open"))


def _exhibits(case: Case) -> list[Exhibit]:
    """Return what may be cited: passages, and findings that rest on the graph."""
    findings = [
        point
        for point in case.points
        if any(item.kind != "quote" for item in point.evidence) and not gives_orders(point.sentence)
    ]
    return [
        *screened(case.passages)[:_PASSAGES],
        *([] if case.linked.claim.sourced else findings[:_FINDINGS]),
    ]
