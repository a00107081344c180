"""Single checks that arrive together, answered as one batch."""

import asyncio
from collections import defaultdict
from dataclasses import replace
from typing import Any, NamedTuple

from kgagent.agent import Agent
from kgagent.verdicts import Verdict


class _Lane(NamedTuple):
    """Checks that may share a batch. Those with a text to read are slow, and must not hold up the others."""

    as_of: str | None
    sourced: bool


class Checks:
    """Nobody waits for company: a batch is whatever came while the one before it ran."""

    def __init__(self, agent: Agent) -> None:
        self._agent = agent
        self._waiting: dict[_Lane, list[tuple[dict[str, Any], asyncio.Future[Verdict]]]] = defaultdict(list)
        self._running: dict[_Lane, asyncio.Task[None]] = {}

    async def check(self, claim: dict[str, Any], as_of: str | None) -> Verdict:
        """Return exactly what `Agent.check` would."""
        # In a batch, claims compete for the LLM's budget, and providers are weighed against each other.
        if self._agent.settings.llm == "none" and "provider" not in claim:
            lane = _Lane(as_of, "text" in claim or "source" in claim)
            answer: asyncio.Future[Verdict] = asyncio.get_running_loop().create_future()
            self._waiting[lane].append((claim, answer))
            if lane not in self._running:
                self._running[lane] = asyncio.create_task(self._drain(lane))
            verdict = await answer
            if verdict.verdict != "error":  # An error names the claim's place in the batch.
                return replace(verdict, rivals=()) if verdict.rivals else verdict
        return await asyncio.to_thread(self._agent.check, **claim, as_of=as_of)

    async def _drain(self, lane: _Lane) -> None:
        try:
            while batch := self._waiting.pop(lane, None):
                results = await asyncio.to_thread(self._verify, [claim for claim, _ in batch], lane.as_of)
                for (_, answer), result in zip(batch, results, strict=True):
                    if answer.cancelled():
                        continue
                    if isinstance(result, Exception):
                        answer.set_exception(result)
                    else:
                        answer.set_result(result)
        finally:
            del self._running[lane]

    def _verify(self, claims: list[dict[str, Any]], as_of: str | None) -> list[Verdict | Exception]:
        try:
            return [*self._agent.verify(claims, as_of=as_of)]
        except Exception as error:  # It belongs to whoever sent the claim that caused it.
            return [error] if len(claims) == 1 else [self._verify([claim], as_of)[0] for claim in claims]
