"""Which claims a person should label next."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from kgagent.claims import Claim
from kgagent.curate import teaching
from kgagent.curate.editing import Receipt
from kgagent.verdicts import Verdict
from kgagent.verify.cascade import Cascade


class Queue:
    """Claims in the order in which their labels would teach most. Each decision reorders the rest.

    Args:
        cascade: Returns one for the latest version.
        decide: Saves labelled claims.
        reads: Whether the documents are read to order the claims, and not only to show one.
    """

    def __init__(
        self,
        claims: Sequence[Claim],
        cascade: Callable[[], Cascade],
        decide: Callable[[Sequence[Claim]], Receipt],
        *,
        reads: bool,
    ) -> None:
        self._cascade, self._decide = cascade, decide
        first = cascade() if reads else replace(cascade(), sources=None)
        self.problems: list[str] = []
        found = {}
        for _, chunk in teaching.examined(first, claims):
            self.problems += [verdict.explanation for verdict in chunk.failed.values()]
            for at, (linked, label) in enumerate(zip(chunk.linked, chunk.labels, strict=True)):
                if not label and not first.knowledge.ambiguous(linked):
                    found[_key(linked.claim)] = linked, teaching.findings_of(chunk, at)
        self._places = {key: place for place, key in enumerate(found)}
        self._claims = [linked.claim for linked, _ in found.values()]
        self._relations = [linked.relation.id for linked, _ in found.values()]
        self._findings = teaching.stacked([rows for _, rows in found.values()])
        self._open = np.ones(len(found), bool)

    def __len__(self) -> int:
        return int(self._open.sum())

    def upcoming(self, limit: int = 1) -> list[Verdict]:
        """Return the current verdicts of the next claims. They stay queued until decided or skipped."""
        if not len(self):
            return []
        cascade = self._cascade()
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
