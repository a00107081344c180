"""Single checks that arrive together, answered as one batch."""

import asyncio
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

from kgagent.agent import Agent
from kgagent.formats import as_dict
from kgagent.server import operations
from kgagent.verdicts import Verdict

_Waiting = tuple[dict[str, Any], asyncio.Future[Verdict | None]]


class _Lane(NamedTuple):
    """Checks that may share a batch. Those with a text to read are slow, and must not hold up the others."""

    as_of: str | None
    sourced: bool


class Checks:
    """Nobody waits for company: a batch is whatever came while the one before it ran."""

    def __init__(self, agent: Agent) -> None:
        self._agent = agent
        self._loaded = 0
        self._waiting: dict[_Lane, list[_Waiting]] = defaultdict(list)
        self._running: dict[_Lane, asyncio.Task[None]] = {}

    async def check(self, claim: dict[str, Any], as_of: str | None) -> dict[str, Any]:
        """Return exactly what `operations.check` would."""
        # In a batch, claims compete for the LLM's budget, and providers are weighed against each other.
        if self._agent.settings.llm == "none" and "provider" not in claim:
            lane = _Lane(as_of, "text" in claim or "source" in claim)
            answer: asyncio.Future[Verdict | None] = asyncio.get_running_loop().create_future()
            self._waiting[lane].append((claim, answer))
            if lane not in self._running:
                self._running[lane] = asyncio.create_task(self._drain(lane))
            verdict = await answer
            if verdict and verdict.verdict != "error":  # An error names the claim's place in the batch.
                return as_dict(replace(verdict, rivals=()) if verdict.rivals else verdict)
        return await asyncio.to_thread(operations.check, self._agent, claim, as_of)

    async def _drain(self, lane: _Lane) -> None:
        await asyncio.sleep(0)  # Requests that have already been read get to join.
        while batch := self._waiting.pop(lane, None):
            await self._answer(batch, lane)
        del self._running[lane]

    async def _answer(self, batch: list[_Waiting], lane: _Lane) -> None:
        agent, claims = self._agent, [claim for claim, _ in batch]
        verdicts: Sequence[Verdict | None] = [None] * len(batch)
        # A claim left without a verdict is tried again alone, so an error reaches whoever caused it.
        with suppress(Exception):
            reads = lane.sourced or agent.settings.wikipedia or operations.documents(agent)
            if reads or agent.version != self._loaded:
                found = await asyncio.to_thread(agent.verify, claims, as_of=lane.as_of)
            else:  # A loaded graph takes milliseconds, which a thread would spend waiting for the GIL.
                found = agent.verify(claims, as_of=lane.as_of)
            self._loaded = found.summary.version
            verdicts = verdicts if found.summary.failures else found
        for (_, answer), verdict in zip(batch, verdicts, strict=True):
            if not answer.cancelled():
                answer.set_result(verdict)
