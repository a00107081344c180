"""What a report says, whatever its format, gathered in one pass over the verdicts."""

import heapq
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from kgagent.report.estimate import Evidence
from kgagent.report.records import Names, named_triple
from kgagent.verdicts import Outcome, Verdict

OUTCOMES: tuple[Outcome, ...] = ("refuted", "uncertain", "supported", "error")
_BARS = 8


@dataclass(frozen=True, slots=True)
class Section:
    """A titled table, for an audit's other findings or the changes between two versions."""

    title: str
    columns: Sequence[str]
    rows: Sequence[Sequence[object]]
    note: str = ""


class Bar(NamedTuple):
    name: str
    counts: Counter[str]


class Chart(NamedTuple):
    """The groups of claims with the most refuted; `hidden` counts the other groups."""

    field: str
    bars: list[Bar]
    hidden: int

    @property
    def largest(self) -> int:
        return max(bar.counts.total() for bar in self.bars)


class Bin(NamedTuple):
    """Labelled claims of like probability: the mean of that, and the share that are true."""

    probability: float
    true: float
    claims: int


class Contents:
    """Counts cover every verdict. Of more than `most`, only the least probable are kept to be listed."""

    def __init__(self, verdicts: Iterable[Verdict], names: Names, most: int) -> None:
        self.counts: Counter[str] = Counter()
        self._groups: dict[str, dict[str, Counter[str]]] = {
            field: defaultdict(Counter) for field in ("relation", "source", "provider", "reason")
        }
        self._labelled: Counter[tuple[float, bool]] = Counter()
        evidence = Evidence()

        def counted() -> Iterable[tuple[float, int, Verdict]]:
            for row, verdict in enumerate(verdicts, 1):
                self._count(verdict, names)
                evidence.add(verdict)
                yield -1 if verdict.probability is None else verdict.probability, row, verdict

        self.listed = [(row, verdict) for _, row, verdict in heapq.nsmallest(most, counted())]
        self.wrong = evidence.wrong()

    @cached_property
    def charts(self) -> list[Chart]:
        charts = []
        for field, groups in self._groups.items():
            bars = [Bar(*group) for group in groups.items()]
            bars.sort(key=lambda bar: (-bar.counts["refuted"], -bar.counts.total(), bar.name))
            if len(bars) > 1:
                charts.append(Chart(field, bars[:_BARS], len(bars[_BARS:])))
        return charts

    @cached_property
    def reliability(self) -> list[Bin]:
        """Ten bins of equal width, less the empty ones."""
        sums = [[0.0, 0.0, 0.0] for _ in range(10)]
        for (probability, label), claims in self._labelled.items():
            totals = sums[min(int(probability * 10), 9)]
            totals[:] = totals[0] + probability * claims, totals[1] + label * claims, totals[2] + claims
        return [Bin(chance / claims, true / claims, int(claims)) for chance, true, claims in sums if claims]

    @property
    def against_labels(self) -> str:
        total = self._labelled.total()
        right = sum(count for (chance, label), count in self._labelled.items() if (chance > 0.5) == label)
        false = sum(count for (_, label), count in self._labelled.items() if not label)
        gap = sum(abs(one.probability - one.true) * one.claims for one in self.reliability) / total
        return (
            f"Of {plural(total, 'labelled claim')}, {percent(false / total)} are false. "
            f"Accuracy is {percent(right / total)}, and calibration error {gap:.3f}."
        )

    def _count(self, verdict: Verdict, names: Names) -> None:
        claim = verdict.claim
        self.counts[verdict.verdict] += 1
        values = named_triple(verdict, names)[1], claim.source, claim.provider, verdict.reason
        for groups, value in zip(self._groups.values(), values, strict=True):
            if value:
                groups[value][verdict.verdict] += 1
        if claim.label is not None and verdict.probability is not None:
            self._labelled[verdict.probability, claim.label] += 1


def percent(share: float) -> str:
    """Keep a decimal near the ends, where 0% or 100% would say too much."""
    if share in (0, 1) or 0.1 <= share <= 0.99:
        return f"{share:.0%}"
    return f"{min(max(share, 0.001), 0.999):.1%}"


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
