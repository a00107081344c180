"""Which claims a person should label next."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from kgagent.claims import Claim, Name
from kgagent.curate import lessons
from kgagent.curate.desk import Desk
from kgagent.curate.editing import Receipt
from kgagent.curate.history import facts_at
from kgagent.formats import Layout, Source
from kgagent.verdicts import Verdict


class Queue:
    """Claims in the order in which their labels would teach most. Each decision reorders the rest.

    With no `source` they are the stored facts, for which documents are read only once they are shown.
    """

    def __init__(self, desk: Desk, source: Source | None, layout: Layout | None, who: str | None) -> None:
        self._desk, self._who = desk, who
        self._names: Mapping[str, Name] = {}
        if source is None:
            first = replace(desk.cascade(), sources=None)
            claims = [fact.claim for fact in facts_at(desk.workspace, first.knowledge.snapshot.version)]
        else:
            read, self._names = desk.reader(source, layout)
            first, claims = desk.cascade(self._names), list(read())
        self.problems: list[str] = []
        found = {}
        for _, chunk in lessons.examined(first, claims):
            self.problems += [verdict.explanation for verdict in chunk.failed.values()]
            for at, (linked, label) in enumerate(zip(chunk.linked, chunk.labels, strict=True)):
                if not label and not first.knowledge.ambiguous(linked):
                    found[_key(linked.claim)] = linked, lessons.findings_of(chunk, at)
        self._places = {key: place for place, key in enumerate(found)}
        self._claims = [linked.claim for linked, _ in found.values()]
        self._relations = [linked.relation.id for linked, _ in found.values()]
        self._findings = lessons.stacked([rows for _, rows in found.values()])
        self._open = np.ones(len(found), bool)

    def __len__(self) -> int:
        return int(self._open.sum())

    def upcoming(self, limit: int = 1) -> list[Verdict]:
        """Return the current verdicts of the next claims. They stay queued until decided or skipped."""
        if not len(self):
            return []
        cascade = self._desk.cascade(self._names)
        knowledge = cascade.knowledge
        log_odds, _ = knowledge.fusion.fuse(self._findings, self._relations, cascade.settings.prior)
        labelled = Counter(labels[-1][1].fact.relation for labels in knowledge.snapshot.labels.values())
        places = most_telling(log_odds, self._relations, labelled, self._open, limit)
        return cascade.verdicts([self._claims[place] for place in places])

    def decide(self, claim: Claim, holds: bool) -> Receipt:
        """Accept or reject a claim, and save that at once."""
        self.skip(claim)
        return self._decide([replace(claim, label=holds)])

    def edit(self, claim: Claim, right: Claim) -> Receipt:
        """Reject a claim and accept the right one, as one version."""
        self.skip(claim)
        return self._decide([replace(claim, label=False), replace(right, label=None)])

    def skip(self, claim: Claim) -> None:
        if (place := self._places.get(_key(claim))) is not None:
            self._open[place] = False

    def _decide(self, claims: Sequence[Claim]) -> Receipt:
        return self._desk.edit(
            "accept", lambda editor: editor.decide(claims, picked=True), "review", self._who, self._names
        )


def most_telling(
    log_odds: NDArray[np.float64],
    relations: Sequence[str],
    labelled: Mapping[str, int],
    among: NDArray[np.bool_],
    limit: int,
) -> list[int]:
    """Pick the most uncertain claims of the relations that have the most doubt for each label so far."""
    names, groups = np.unique(relations, return_inverse=True)
    doubt = 1 / (2 + 2 * np.cosh(np.clip(log_odds, -30, 30))) * among
    mass = np.bincount(groups, doubt)
    labels = np.array([labelled.get(name, 0) for name in names], float)
    places = []
    for _ in range(min(limit, int(among.sum()))):
        place = int(np.argmax(doubt * (mass / (labels + 3) ** 2)[groups]))
        places.append(place)
        doubt[place] = 0
        labels[groups[place]] += 1
    return places


def _key(claim: Claim) -> tuple[str | None, ...]:
    return *claim.triple, claim.text, claim.source, claim.valid_from, claim.valid_to
