"""Which claims go to the LLM, and what it is shown of them."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from heapq import nsmallest
from itertools import chain, count, islice

import numpy as np

from kgagent.claims import Claim
from kgagent.graph.wording import Wording
from kgagent.llm import LLM
from kgagent.store.records import Label
from kgagent.verdicts import Verdict
from kgagent.verify.cascade import Cascade, Chunk
from kgagent.verify.explanation import logit
from kgagent.verify.findings import Linked
from kgagent.verify.judging import Case, Judge, eligible

Doubt = tuple[float, int]
"""How far a claim's log-odds are from even, and its place in the batch."""

_EXAMPLES = 4
_FACTS = 30


def doubts(
    chunk: Chunk, verdicts: Sequence[Verdict], start: int, wording: Wording, *, named: bool
) -> list[Doubt]:
    """Return the claims that an LLM could help with, in a chunk that begins at row `start`."""
    places = (place for place in range(len(verdicts) + len(chunk.failed)) if place not in chunk.failed)
    return [
        (abs(logit(verdict.probability or 0.5)), start + place)
        for at, (place, verdict) in enumerate(zip(places, verdicts, strict=True))
        if verdict.verdict == "uncertain"
        and verdict.reason != "ambiguous entity"
        and eligible(chunk.linked[at], chunk.passages(at), wording, named)
    ]


class Referee:
    """Spends one run's LLM budget on its most uncertain claims."""

    def __init__(self, cascade: Cascade, llm: LLM) -> None:
        self._cascade = cascade
        self._knowledge = knowledge = cascade.knowledge
        sources = cascade.sources
        self.judge = Judge(
            llm,
            knowledge.wording,
            sources.search if sources and sources.searchable else None,
            self._look_up if len(knowledge.graph) else None,
            sources.entails if sources else None,
        )

    def pick(self, doubts: Iterable[Doubt]) -> tuple[list[int], int]:
        """Return the rows of the claims to judge, most uncertain first, and how many the budget left out."""
        rest, numbers = iter(doubts), count()
        if (first := next(rest, None)) is None:
            return [], 0  # Without asking for the budget, which may import torch.
        counted = (doubt for doubt, _ in zip(chain([first], rest), numbers, strict=False))
        budget = self.judge.budget(self._cascade.settings.llm_budget)
        picked = nsmallest(budget + 1, counted)[:budget]  # Asked for none, it would count none.
        return [row for _, row in picked], next(numbers) - len(picked)

    def judged(self, claims: Sequence[Claim]) -> Chunk:
        """Run every stage on these claims, the LLM last."""
        chunk = self._cascade.examine(claims)
        cases = [
            Case(
                linked,
                chunk.passages(at),
                [point for found in chunk.findings.values() for point in found.points[at]],
                logit(verdict.probability or 0.5),
                self._examples(linked),
            )
            for at, (linked, verdict) in enumerate(
                zip(chunk.linked, self._cascade.decide(chunk), strict=True)
            )
        ]
        return chunk._replace(
            findings=chunk.findings | {f"llm:{self.judge.llm.name}": self.judge.judge(cases)}
        )

    def _examples(self, linked: Linked) -> list[tuple[str, bool]]:
        """Return labelled claims of the same relation: those that share an entity, then corrections."""

        def remoteness(label: Label) -> tuple[bool, bool]:
            return label.fact.head != linked.head.id and label.fact.tail != linked.tail.id, label.taught

        others = (
            label for label in self._labels.get(linked.relation.id, ()) if label.fact.triple != linked.ids
        )
        closest = nsmallest(_EXAMPLES, others, key=remoteness)
        return [(self._knowledge.sentence(label.fact.triple), bool(label.holds)) for label in closest]

    @cached_property
    def _labels(self) -> dict[str, list[Label]]:
        by_relation: dict[str, list[Label]] = {}
        for labels in reversed(list(self._knowledge.snapshot.labels.values())):
            # That one text does not state a claim is no example of a false fact.
            if (label := labels[-1][1]).holds or (label.holds is not None and not label.claim.sourced):
                by_relation.setdefault(label.fact.relation, []).append(label)
        return by_relation

    def _look_up(self, name: str) -> list[str]:
        """Return an entity's facts as sentences, taking turns among its relations."""
        graph, entity = self._knowledge.graph, self._knowledge.linker.entity(name).number
        if entity < 0:
            return []
        edges = slice(*graph.edges.offsets[entity : entity + 2])
        labels, neighbours = graph.edges.labels[edges], graph.edges.neighbours[edges]
        turns = np.argsort(np.arange(len(labels)) - labels.searchsorted(labels), kind="stable")
        facts = (
            graph.fact(other, label >> 1, entity) if label & 1 else graph.fact(entity, label >> 1, other)
            for label, other in zip(labels[turns], neighbours[turns], strict=True)
        )
        return [self._knowledge.sentence(fact) for fact in islice(facts, _FACTS)]
