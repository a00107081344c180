"""A whole run: the cheap stages on every claim, then the LLM on the most uncertain, in input order."""

import zlib
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

from kgagent import progress
from kgagent.claims import Claim
from kgagent.errors import InputError
from kgagent.verdicts import Verdict
from kgagent.verify.cascade import Cascade, merged
from kgagent.verify.journal import Journal
from kgagent.verify.rivals import Rivals

if TYPE_CHECKING:
    from kgagent.verify.referee import Referee

# The graph is quickest in large chunks. Reading is slow, and a killed run loses the chunk it was on.
GRAPH_CHUNK = 4096
READING_CHUNK = 128


@dataclass
class Summary:
    """What a run did.

    Attributes:
        stages: How many claims each stage ran on.
        rivals: How many claims clash with another of the batch.
        left_out: How many uncertain claims the LLM could have seen, but for the budget.
        resumed: How many claims an interrupted run had already finished.
        failures: Why a stage stopped early, with the remedy. The verdicts then rest on the other stages.
    """

    version: int
    verdicts: Counter[str] = field(default_factory=Counter)
    reasons: Counter[str] = field(default_factory=Counter)
    stages: Counter[str] = field(default_factory=Counter)
    rivals: int = 0
    llm: str | None = None
    llm_calls: int = 0
    llm_cached: int = 0
    tokens_in: int = 0
    tokens_out: int = 0
    left_out: int = 0
    resumed: int = 0
    failures: list[str] = field(default_factory=list)

    def count(self, verdicts: Sequence[Verdict], *, anew: bool = False) -> None:
        if anew:
            self.verdicts, self.reasons, self.stages, self.rivals = Counter(), Counter(), Counter(), 0
        self.verdicts.update([verdict.verdict for verdict in verdicts])
        self.reasons.update([verdict.reason for verdict in verdicts])
        self.stages.update(
            [name for verdict in verdicts for name in verdict.signals if name not in ("prior", "limit")]
        )
        self.rivals += sum([bool(verdict.rivals) for verdict in verdicts])


class Run:
    """Iterate once for the verdicts, a list at a time; `summary` is complete at the end.

    Args:
        claims: Starts the claims anew at each call.
        referee: Makes the LLM's referee, if there is a model.
        named_llm: The user named that model, so it also sees claims that have no passages.
        resume: A folder in which to keep finished work, if a killed run should resume.
    """

    def __init__(
        self,
        cascade: Cascade,
        claims: Callable[[], Iterable[Claim]],
        referee: "Callable[[], Referee | None]",
        *,
        named_llm: bool = False,
        resume: Path | None = None,
    ) -> None:
        self.summary = Summary(cascade.knowledge.snapshot.version)
        self._cascade = cascade
        self._claims = claims
        self._referee = referee
        self._named_llm = named_llm
        self._resume = resume
        self._provided = 0

    def __iter__(self) -> Iterator[list[Verdict]]:
        sources = self._cascade.sources
        with closing(Rivals(self._cascade.knowledge)) as rivals:
            total, sourced = self._survey(rivals)
            reads = bool(sources and (sourced or sources.searchable))
            chunks = (
                self._in_two_passes(total, reads) if reads or self._named_llm else self._in_one_pass(total)
            )
            for verdicts in chunks:
                if total > 1:
                    verdicts = [self._flagged(verdict, rivals) for verdict in verdicts]
                if sources and reads:
                    sources.cite(verdicts)
                self.summary.count(verdicts)
                yield verdicts

    def _survey(self, rivals: Rivals) -> tuple[int, bool]:
        """Note the claims for each other's sake. Return their number, and whether any names its source."""
        total, sourced = 0, False
        provided: list[Claim] = []
        for _, claims in self._chunks(GRAPH_CHUNK):
            total += len(claims)
            sourced = sourced or any(claim.sourced for claim in claims)
            if total > 1:
                rivals.note([self._cascade.link(claim) for claim in claims if rivals.concern(claim)])
            provided += [replace(claim, text=None, extra={}) for claim in claims if claim.provider]
        if len({claim.provider for claim in provided}) > 1:
            from kgagent.verify.providers import Agreement

            shape = self._cascade.knowledge.shape
            self._cascade.agreement = Agreement(provided, lambda relation: shape(relation)[0])
            self._provided = zlib.crc32(repr(provided).encode(errors="replace"))
        return total, sourced

    def _in_one_pass(self, total: int) -> Iterator[list[Verdict]]:
        with progress.task("Checking claims", total) as advance:
            for _, claims in self._chunks(GRAPH_CHUNK):
                yield self._cascade.verdicts(claims)
                advance(len(claims))

    def _in_two_passes(self, total: int, reads: bool) -> Iterator[list[Verdict]]:
        cascade, size = self._cascade, READING_CHUNK if reads else GRAPH_CHUNK
        with closing(
            Journal(self._resume, (cascade.context(), self._provided) if self._resume else None)
        ) as journal:
            referee = self._referee()
            with progress.task("Checking claims", total) as advance:
                for start, claims in self._chunks(size):
                    key = journal.key(start, claims)
                    if key in journal:
                        self.summary.resumed += len(claims)
                    else:
                        chunk = cascade.examine(claims)
                        verdicts = cascade.decide(chunk)
                        doubts = referee.doubts(chunk, verdicts, start) if referee else []
                        journal.put(key, merged(chunk, verdicts), doubts, whole=not chunk.outage)
                        if chunk.outage and chunk.outage not in self.summary.failures:
                            self.summary.failures.append(chunk.outage)
                    advance(len(claims))
            judged = self._judged(referee, journal) if referee else {}
            for start, claims in self._chunks(size):
                kept = journal.verdicts(journal.key(start, claims), claims)
                if kept is None:
                    raise InputError(
                        "The claims changed while they were being checked. Run the command again."
                    )
                yield [judged.get(place, verdict) for place, verdict in enumerate(kept, start)]

    def _judged(self, referee: "Referee", journal: Journal) -> dict[int, Verdict]:
        """Return the verdicts that the LLM had a part in, by their place."""
        summary, judge = self.summary, referee.judge
        doubtful = sum(1 for _ in journal.doubts())
        places = referee.pick(journal.doubts()) if doubtful else []
        summary.llm, summary.left_out = judge.llm.name, doubtful - len(places)
        if not places:
            return {}
        wanted = set(places)
        claims = {place: claim for place, claim in enumerate(self._claims()) if place in wanted}
        before = judge.llm.usage
        chunk = referee.judged([claims[place] for place in places])
        after = judge.llm.usage
        summary.llm_calls, summary.llm_cached = after.calls - before.calls, after.cached - before.cached
        summary.tokens_in, summary.tokens_out = (
            after.tokens_in - before.tokens_in,
            after.tokens_out - before.tokens_out,
        )
        if judge.stopped:
            summary.failures.append(judge.stopped)
        return dict(zip(places, merged(chunk, self._cascade.decide(chunk)), strict=True))

    def _flagged(self, verdict: Verdict, rivals: Rivals) -> Verdict:
        if not rivals.concern(verdict.claim) or not (found := rivals.of(self._cascade.link(verdict.claim))):
            return verdict
        return replace(verdict, rivals=found)

    def _chunks(self, size: int) -> Iterator[tuple[int, list[Claim]]]:
        claims, start = iter(self._claims()), 0
        while chunk := list(islice(claims, size)):
            yield start, chunk
            start += len(chunk)
