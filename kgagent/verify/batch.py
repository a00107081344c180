"""A whole run: the cheap stages on every claim, then the LLM on the most uncertain, in input order."""

import hashlib
import logging
from collections import Counter, deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain, islice, zip_longest
from pathlib import Path
from typing import TYPE_CHECKING

from kgagent import progress
from kgagent.claims import Claim
from kgagent.cores import cores
from kgagent.errors import InputError
from kgagent.formats.verdict_files import verdict_line, verdict_of, with_rivals
from kgagent.verdicts import Verdict
from kgagent.verify.cascade import Cascade, merged
from kgagent.verify.journal import Journal
from kgagent.verify.rivals import Rivals
from kgagent.verify.tasks import Checker, Result, Tally, hear_providers, packed, tallied

if TYPE_CHECKING:
    from kgagent.verify.processes import Processes
    from kgagent.verify.referee import Referee

logger = logging.getLogger(__name__)

# The graph is quickest in large chunks. Reading is slow, and a killed run loses the chunk it was on.
GRAPH_CHUNK = 2048
READING_CHUNK = 128
# Worker processes pay for their start from this many claims on. Each holds the models, so they are few.
PARALLEL_FROM = 20_000
_MOST_PROCESSES = 4
_WARM_UP = 64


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
        self.add(tallied(verdicts), sum([bool(verdict.rivals) for verdict in verdicts]))

    def add(self, tally: Tally, rivals: int) -> None:
        for counter, counts in zip((self.verdicts, self.reasons, self.stages), tally, strict=True):
            counter.update(counts)
        self.rivals += rivals

    def fail(self, failure: str | None) -> None:
        if failure and failure not in self.failures:
            self.failures.append(failure)


def chunks(cascade: Cascade, claims: Iterable[Claim]) -> Iterator[tuple[int, list[Claim]]]:
    """Yield the claims in chunks of a size that suits their stages, each with the row of its first."""
    rest, start = iter(claims), 0
    while block := list(islice(rest, GRAPH_CHUNK)):
        size = READING_CHUNK if _reads(cascade, block) else GRAPH_CHUNK
        for at in range(0, len(block), size):
            yield start + at, block[at : at + size]
        start += len(block)


def _reads(cascade: Cascade, claims: Iterable[Claim]) -> bool:
    return bool(cascade.sources and (any(claim.sourced for claim in claims) or cascade.sources.searchable))


class Run:
    """Iterate once, over it or its `lines`, for the verdicts a list at a time; `summary` is then complete.

    However many processes share the other stages, only this one calls the LLM, so its budget and cache hold.

    Args:
        claims: Starts the claims anew at each call.
        referee: Makes the LLM's referee, if there is a model.
        named_llm: The user named that model, so it also sees claims that have no passages.
        resume: A folder in which to keep finished work, if a killed run should resume.
        workspace: The cascade's workspace, if other processes may share the work.
        ray: The address of the Ray cluster that does that work, or `local` for a private one.

    Attributes:
        used: The folder `resume`, once this run has kept its work there. Else it may be another run's.
    """

    def __init__(
        self,
        cascade: Cascade,
        claims: Callable[[], Iterable[Claim]],
        referee: "Callable[[], Referee | None]",
        *,
        named_llm: bool = False,
        resume: Path | None = None,
        workspace: Path | None = None,
        ray: str | None = None,
    ) -> None:
        if ray:
            from kgagent.verify.cluster import check_address

            check_address(ray, fetches=bool(cascade.settings.fetch or cascade.settings.wikipedia))
        self.summary = Summary(cascade.knowledge.snapshot.version)
        self.used: Path | None = None
        self._cascade = cascade
        self._claims = claims
        self._make_referee = referee
        self._named_llm = named_llm
        self._resume = resume
        self._workspace = workspace
        self._ray = ray
        self._processes: Processes | None = None
        self._total = 0
        self._reads = False
        self._provided = b""

    def __iter__(self) -> Iterator[list[Verdict]]:
        with ExitStack() as stack:
            yield from self._verdicts(self._survey(stack), stack)

    def lines(self) -> Generator[list[bytes], None, None]:
        """Yield the verdicts as lines of JSON, which is quicker than making and writing each."""
        with ExitStack() as stack:
            rivals = self._survey(stack)
            if self._reads or self._referee or not self._journalled:
                for verdicts in self._verdicts(rivals, stack):
                    yield [*map(verdict_line, verdicts)]
                return
            for _, result in self._results(self._journal(stack), stack):
                lines = result.lines.splitlines(keepends=True)
                found = rivals.among(result.start, len(lines)) if rivals else {}
                for at, others in found.items():
                    lines[at] = with_rivals(lines[at], others)
                self.summary.add(result.tally, len(found))
                yield lines

    @cached_property
    def _referee(self) -> "Referee | None":
        return self._make_referee() if self._reads or self._named_llm else None

    @property
    def _journalled(self) -> bool:
        long = self._reads or self._total > GRAPH_CHUNK
        return bool(self._ray or self._processes or self._referee or (self._resume and long))

    def _survey(self, stack: ExitStack) -> Rivals | None:
        """Count the claims, and note them for each other's sake. One claim alone has no rivals."""
        cascade, rivals = self._cascade, None
        providers: set[str | None] = set()
        provided = hashlib.blake2b()
        for start, claims in chunks(cascade, self._claims()):
            self._total += len(claims)
            self._reads = self._reads or _reads(cascade, claims)
            if self._total > 1:
                rivals = rivals or stack.enter_context(closing(Rivals(cascade.knowledge)))
                rows = [row for row, claim in enumerate(claims, start) if rivals.concern(claim)]
                rivals.note([cascade.link(claims[row - start]) for row in rows], rows)
            if named := list(_provided(claims)):
                provided.update(packed(start, named))
                providers = set(islice(providers | {claim.provider for claim in named}, 2))
            if start < PARALLEL_FROM <= self._total:
                self._start_processes(stack, packed(start, claims[:_WARM_UP]))
        if len(providers) > 1:
            hear_providers(cascade, _provided(self._claims()))
            self._provided = provided.digest()
        return rivals

    def _start_processes(self, stack: ExitStack, sample: bytes) -> None:
        """The graph stage mostly holds the GIL. Reading does not, and uses every core as it is."""
        if self._workspace and not self._ray and not self._reads and (count := cores()) > 1:
            from kgagent.verify.processes import Processes

            job = Checker(self._cascade, None).job()
            processes = Processes(self._workspace, min(count, _MOST_PROCESSES), job, sample)
            self._processes = stack.enter_context(closing(processes))

    def _verdicts(self, rivals: Rivals | None, stack: ExitStack) -> Iterator[list[Verdict]]:
        sources = self._cascade.sources if self._reads else None
        for start, verdicts in self._through_journal(stack) if self._journalled else self._directly():
            for at, others in rivals.among(start, len(verdicts)).items() if rivals else ():
                verdicts[at] = replace(verdicts[at], rivals=others)
            if sources:
                sources.cite(verdicts)
            self.summary.count(verdicts)
            yield verdicts

    def _directly(self) -> Iterator[tuple[int, list[Verdict]]]:
        with progress.task("Checking claims", self._total) as advance:
            for start, claims in chunks(self._cascade, self._claims()):
                chunk = self._cascade.examine(claims)
                self.summary.fail(chunk.outage)
                yield start, merged(chunk, self._cascade.decide(chunk))
                advance(len(claims))

    def _through_journal(self, stack: ExitStack) -> Iterator[tuple[int, list[Verdict]]]:
        journal, judged = self._journal(stack), {}
        results: Iterable[Result] = (result for _, result in self._results(journal, stack))
        if self._referee:
            keys = [key for key, _ in self._results(journal, stack)]
            doubts = (doubt for key in keys for doubt in Result.of(journal[key]).doubts)
            judged = self._judged(self._referee, doubts)
            results = (Result.of(journal[key]) for key in keys)
        for result, chunk in zip_longest(results, chunks(self._cascade, self._claims())):
            (start, claims), lines = chunk or (0, []), result.lines.splitlines() if result else []
            if len(lines) != len(claims):
                raise InputError("The claims changed while they were being checked. Run the command again.")
            verdicts = map(verdict_of, lines, claims)
            if self._ray and self._reads:
                verdicts = map(self._relinked, verdicts)
            yield start, [judged.get(row, verdict) for row, verdict in enumerate(verdicts, start)]

    def _relinked(self, verdict: Verdict) -> Verdict:
        """Link quotes to the documents' files as they lie here, which other machines cannot see."""
        from kgagent_retrieval import link

        sources, evidence = self._cascade.sources, list(verdict.evidence)
        for at, item in enumerate(evidence):
            if item.kind == "quote" and sources and (document := sources.library.get(item.document or "")):
                evidence[at] = replace(item, link=link(document, item.start, item.end))
        return replace(verdict, evidence=tuple(evidence))

    def _journal(self, stack: ExitStack) -> Journal:
        context = (self._cascade.context(), self._provided, bool(self._referee)) if self._resume else None
        journal = stack.enter_context(closing(Journal(self._resume, context)))
        self.used = journal.file and self._resume
        return journal

    def _results(self, journal: Journal, stack: ExitStack) -> Iterator[tuple[bytes, Result]]:
        """Yield each chunk's key and result in order, working out those that the journal lacks."""
        keys: dict[int, bytes] = {}
        waiting: deque[bytes] = deque()

        def missing() -> Iterator[bytes]:
            found = 0
            for start, claims in chunks(self._cascade, self._claims()):
                task = packed(start, claims)
                waiting.append(key := journal.key(task))
                if key in journal:
                    found += 1
                    self.summary.resumed += len(claims)
                    advance(len(claims))
                else:
                    keys[start] = key
                    yield task
            if found < journal.earlier:
                logger.info("The claims, workspace or settings have changed since the interrupted run.")

        def finished() -> Iterator[tuple[bytes, Result]]:
            while waiting and waiting[0] in journal:
                yield waiting[0], Result.of(journal[waiting.popleft()])

        with progress.task("Checking claims", self._total) as advance:
            for data in stack.enter_context(closing(self._worked(missing()))):
                result = Result.of(data)
                journal.put(keys.pop(result.start), data, whole=not result.outage)
                self.summary.fail(result.outage)
                advance(sum(result.tally[0].values()))
                yield from finished()
            yield from finished()

    def _worked(self, tasks: Iterator[bytes]) -> Generator[bytes, None, None]:
        """Yield the tasks' results in any order. With none left to do, no cluster is started."""
        if (first := next(tasks, None)) is None:
            return
        tasks = chain([first], tasks)
        checker = Checker(self._cascade, self._referee.judge.llm.named if self._referee else None)
        provided = _provided(self._claims()) if self._cascade.agreement else ()
        if self._ray and self._workspace:
            from kgagent.verify import cluster

            yield from cluster.results(self._ray, self._workspace, checker.job(provided), tasks)
        elif self._processes:
            yield from self._processes.results(checker.job(provided), tasks, checker)
        else:
            yield from map(checker, tasks)

    def _judged(self, referee: "Referee", doubts: Iterable[tuple[float, int]]) -> dict[int, Verdict]:
        """Return the verdicts that the LLM had a part in, by their row."""
        summary, judge = self.summary, referee.judge
        rows, summary.left_out = referee.pick(doubts)
        summary.llm = judge.llm.name
        if not rows:
            return {}
        wanted = set(rows)
        claims = {row: claim for row, claim in enumerate(self._claims()) if row in wanted}
        before = judge.llm.usage
        chunk = referee.judged([claims[row] for row in rows])
        after = judge.llm.usage
        summary.llm_calls, summary.llm_cached = after.calls - before.calls, after.cached - before.cached
        summary.tokens_in, summary.tokens_out = (
            after.tokens_in - before.tokens_in,
            after.tokens_out - before.tokens_out,
        )
        summary.fail(chunk.outage)
        summary.fail(judge.stopped)
        return dict(zip(rows, merged(chunk, self._cascade.decide(chunk)), strict=True))


def _provided(claims: Iterable[Claim]) -> Iterator[Claim]:
    """Yield the claims that name a provider, less what takes room and has no bearing on agreement."""
    return (replace(claim, text=None, extra={}) for claim in claims if claim.provider)
