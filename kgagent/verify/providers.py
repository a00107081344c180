"""Agreement between providers, as a signal."""

from collections.abc import Callable, Iterable, Sequence
from functools import cache

import numpy as np

from kgagent.claims import Claim
from kgagent.verify.explanation import logit
from kgagent.verify.findings import Findings, Point
from kgagent.verify.poll import Poll
from kgagent.verify.voting import ACCURACY

# Agreement has no quote or fact to show, so by itself it stays short of a verdict.
_LIMIT = 2.0


class Agreement:
    """How far other providers bear a claim out.

    Args:
        claims: The whole batch. Only those that name a provider are held.
        single_valued: Whether a relation, as written, has one value. Only then does another value speak
            against a claim; elsewhere a provider's silence is no denial.
    """

    def __init__(self, claims: Iterable[Claim], single_valued: Callable[[str], bool]) -> None:
        self._poll = Poll(claims)
        self._single_valued = cache(single_valued)

    def __bool__(self) -> bool:
        return any(len(question.providers) > 1 for question in self._poll.questions.values())

    def assess(self, claims: Sequence[Claim]) -> Findings:
        """Return findings for some of the batch; NaN for a claim on which no other provider bears."""
        weighed = [self._weigh(claim) for claim in claims]
        log_odds = np.array([found[0] if found else np.nan for found in weighed])
        points = [[found[1]] if found else [] for found in weighed]
        return Findings(log_odds, log_odds[:, None].astype(np.float32), points)

    def _weigh(self, claim: Claim) -> tuple[float, Point] | None:
        question = self._poll.questions.get(self._poll.key(claim)) if claim.provider else None
        values = question.meanings.get(claim.tail, ()) if question else ()
        if not question or not values or not all(value in question.beliefs for value in values):
            return None
        value = min(values, key=question.beliefs.__getitem__)
        # What its own provider's word is worth is taken off: a claim does not support itself.
        moved = logit(min(max(question.beliefs[value], 1e-6), 1 - 1e-6)) - logit(ACCURACY)
        copies = self._poll.copies.get(claim.provider or "", ())
        backers = [p for p in question.backers[value] if p != claim.provider and p not in copies]
        if moved > 0 and backers:
            sentence = f"It is also given by {_listed(backers)}."
            return min(moved, _LIMIT), Point(1, "weak evidence", sentence)
        best = max(question.beliefs, key=question.beliefs.__getitem__)
        rivals = [provider for provider in question.backers[best] if provider != claim.provider]
        if moved < 0 and value != best and rivals and self._single_valued(claim.relation):
            sentence = f"{best} is given instead by {_listed(rivals)}."
            instead = (claim.head, claim.relation, best)
            return max(moved, -_LIMIT), Point(-1, "contradicted", sentence, suggestion=instead)
        return None


def _listed(providers: list[str]) -> str:
    *first, last = (
        providers if len(providers) < 4 else [*providers[:2], f"{len(providers) - 2} other providers"]
    )
    return f"{', '.join(first)} and {last}" if first else last
