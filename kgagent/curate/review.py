"""The review queue."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from kgagent.claims import Claim, Name
from kgagent.curate import lessons
from kgagent.curate.desk import Desk
from kgagent.curate.editing import Receipt
from kgagent.curate.history import facts_at
from kgagent.curate.picking import most_telling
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
        problems, found = [], {}
        for _, chunk in lessons.examined(first, claims):
            problems += lessons.problems_of(chunk)
            for at, (linked, label) in enumerate(zip(chunk.linked, chunk.labels, strict=True)):
                if not first.knowledge.ambiguous(linked):
                    found[_key(linked.claim)] = linked, lessons.findings_of(chunk, at), bool(label)
        self.problems = list(dict.fromkeys(problems))
        self._places = {key: place for place, key in enumerate(found)}
        self._claims = [linked.claim for linked, _, _ in found.values()]
        self._relations = [linked.relation.id for linked, _, _ in found.values()]
        self._findings = lessons.stacked([rows for _, rows, _ in found.values()])
        self._labelled = np.array([labelled for _, _, labelled in found.values()], bool)
        self._open = ~self._labelled

    def __len__(self) -> int:
        return int(self._open.sum())

    def upcoming(self, limit: int = 1) -> list[Verdict]:
        """Return the current verdicts of the next claims. They stay queued until decided or skipped."""
        if not len(self):
            return []
        cascade = self._desk.cascade(self._names)
        knowledge = cascade.knowledge
        log_odds, _ = knowledge.fusion.fuse(self._findings, self._relations, cascade.settings.prior)
        places = most_telling(self._findings, self._relations, log_odds, self._labelled, self._open, limit)
        return cascade.verdicts([self._claims[place] for place in places])

    def decide(self, claim: Claim, holds: bool) -> Receipt:
        """Accept or reject a claim, and save that at once."""
        return self._decide([replace(claim, label=holds)])

    def edit(self, claim: Claim, right: Claim) -> Receipt:
        """Reject a claim and accept the right one, as one version."""
        return self._decide([replace(claim, label=False), replace(right, label=None)])

    def skip(self, claim: Claim) -> None:
        if (place := self._places.get(_key(claim))) is not None:
            self._open[place] = False

    def _decide(self, claims: Sequence[Claim]) -> Receipt:
        if (place := self._places.get(_key(claims[0]))) is not None:
            self._open[place], self._labelled[place] = False, True
        return self._desk.edit(
            "accept", lambda editor: editor.decide(claims, picked=True), "review", self._who, self._names
        )


def _key(claim: Claim) -> tuple[str | None, ...]:
    return *claim.triple, claim.text, claim.source, claim.valid_from, claim.valid_to
