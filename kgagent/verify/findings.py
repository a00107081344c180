"""What passes between the stages of a verdict."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from kgagent.claims import Claim, Name, Triple
from kgagent.graph.index import Row
from kgagent.spans import Span
from kgagent.verdicts import Evidence, Quote, Reason


class Linked(NamedTuple):
    """A claim tied to the graph. What the graph lacks is named as the user wrote it, and numbered -1."""

    claim: Claim
    head: Name
    relation: Name
    tail: Name
    row: Row
    span: Span

    @property
    def ids(self) -> Triple:
        return self.head.id, self.relation.id, self.tail.id


class Point(NamedTuple):
    """One plain sentence of an explanation, and the evidence that bears it out.

    Attributes:
        side: 1 if it speaks for the claim, -1 if against, 0 if it only informs.
        firm: It refutes by itself, whatever the learned scores say.
    """

    side: int
    reason: Reason
    sentence: str
    evidence: tuple[Evidence, ...] = ()
    suggestion: Triple | None = None
    firm: bool = False


@dataclass(frozen=True)
class Findings:
    """What one stage found about a batch of n claims.

    Attributes:
        log_odds: (n,) calibrated for an even prior with no labels; NaN where the stage did not run.
        features: (n, k) measurements that `teach` may learn from; NaN where unknown.
        points: For each claim, the best points of each side, strongest first.
        passages: For each claim, what was read, best first; empty for a stage that reads nothing.
        optional: The features that are measured only at need, whose absence marks no other kind of claim.
    """

    log_odds: NDArray[np.float64]
    features: NDArray[np.float32]
    points: Sequence[Sequence[Point]]
    passages: Sequence[Sequence[Quote]] = ()
    optional: Sequence[int] = ()
