"""A chunk of claims as a task, and its verdicts as a result.

Both are JSON Lines under one line of header, so that any process can do the work and the journal can keep it.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from operator import attrgetter
from pathlib import Path
from typing import Any, NamedTuple

import orjson

from kgagent.claims import Claim, Name
from kgagent.formats.verdict_files import verdict_line
from kgagent.formats.writing import as_line
from kgagent.settings import Settings
from kgagent.store import snapshot
from kgagent.store.workspace import Workspace
from kgagent.verdicts import Verdict
from kgagent.verify.cascade import Cascade, merged
from kgagent.verify.knowledge import Knowledge
from kgagent.verify.sources import Sources

Tally = Sequence[Mapping[str, int]]
"""How many verdicts have each outcome, each reason and each stage."""

_FIELDS = attrgetter(*Claim.__slots__)


class Result(NamedTuple):
    """What every stage but the LLM made of the chunk that begins at row `start`.

    Attributes:
        doubts: The claims that the LLM could help with: how far each is from even odds, and its row.
        outage: Why a stage could not run, with the remedy.
        lines: The verdicts as they are written, but for their rivals.
    """

    start: int
    tally: Tally
    doubts: Sequence[tuple[float, int]]
    outage: str | None
    lines: bytes

    def packed(self) -> bytes:
        return as_line(self[:-1]) + self.lines

    @classmethod
    def of(cls, packed: bytes) -> "Result":
        header, _, lines = packed.partition(b"\n")
        start, tally, doubts, outage = orjson.loads(header)
        return cls(start, tally, doubts, outage, lines)


@dataclass(frozen=True)
class Checker:
    """Turns tasks into packed results.

    Attributes:
        named_llm: Whether the user named the LLM that will judge; None if there is none.
    """

    cascade: Cascade
    named_llm: bool | None

    def __call__(self, task: bytes) -> bytes:
        start, claims = _unpacked(task)
        chunk = self.cascade.examine(list(claims))
        decided = self.cascade.decide(chunk)
        doubtful = []
        if self.named_llm is not None:
            from kgagent.verify.referee import doubts

            doubtful = doubts(chunk, decided, start, self.cascade.knowledge.wording, named=self.named_llm)
        verdicts = merged(chunk, decided)
        lines = b"".join(map(verdict_line, verdicts))
        return Result(start, tallied(verdicts), doubtful, chunk.outage, lines).packed()

    def job(self, provided: Iterable[Claim] = ()) -> bytes:
        """Return all that another process needs to be this checker, besides the workspace.

        Args:
            provided: The claims that the cascade's agreement was made of.
        """
        cascade = self.cascade
        header = {
            "version": cascade.knowledge.snapshot.version,
            "settings": vars(cascade.settings),
            "reads": cascade.sources is not None,
            "as_of": cascade.as_of,
            "names": list(cascade.names.values()),
            "named_llm": self.named_llm,
        }
        return packed(header, provided)

    @classmethod
    def of(cls, job: bytes, folder: Path, loaded: Knowledge | None = None) -> "Checker":
        """`loaded` is the knowledge of the job's version and settings, if it is at hand."""
        header, provided = _unpacked(job)
        workspace, settings = Workspace(folder), Settings(**header["settings"])
        cascade = Cascade(
            loaded or Knowledge(snapshot.load(workspace, header["version"]), settings),
            settings,
            Sources(workspace.documents, settings) if header["reads"] else None,
            header["as_of"],
            {id: Name.of(id, *fields) for id, *fields in header["names"]},
        )
        if claims := list(provided):
            hear_providers(cascade, claims)
        return cls(cascade, header["named_llm"])


def hear_providers(cascade: Cascade, provided: Iterable[Claim]) -> None:
    """Let the cascade weigh what the providers of a whole batch say."""
    from kgagent.verify.providers import Agreement

    shape = cascade.knowledge.shape
    cascade.agreement = Agreement(provided, lambda relation: shape(relation)[0]) or None


def tallied(verdicts: Sequence[Verdict]) -> Tally:
    return (
        Counter([verdict.verdict for verdict in verdicts]),
        Counter([verdict.reason for verdict in verdicts]),
        Counter([name for verdict in verdicts for name in verdict.signals if name not in ("prior", "limit")]),
    )


def packed(header: Any, claims: Iterable[Claim]) -> bytes:
    """With the row of the first claim as its header, this is a task."""
    return as_line(header) + b"".join(map(as_line, map(_FIELDS, claims)))


def _unpacked(data: bytes) -> tuple[Any, Iterator[Claim]]:
    lines = map(orjson.loads, data.splitlines())
    return next(lines), (Claim(*fields) for fields in lines)
