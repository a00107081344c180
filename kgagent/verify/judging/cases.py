"""What a model is asked about one claim, and the rulings that can come of it."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from kgagent.graph.wording import Wording
from kgagent.llm.screening import gives_orders
from kgagent.verdicts import Quote, Reason
from kgagent.verify.findings import Linked, Point
from kgagent.verify.judging.citations import Exhibit, evidence, screened


class Case(NamedTuple):
    """One claim, and what the other stages made of it.

    Attributes:
        passages: What was read, best first.
        points: What was found, in the graph or the passages.
        examples: Similar labelled claims as sentences, with their labels.
    """

    linked: Linked
    passages: Sequence[Quote] = ()
    points: Sequence[Point] = ()
    log_odds: float = 0.0
    examples: Sequence[tuple[str, bool]] = ()


class Ruling(NamedTuple):
    """The model's own log-odds, and what that adds to the other stages'. NaN if it gave none."""

    logit: float = math.nan
    added: float = math.nan
    points: Sequence[Point] = ()


class Weight(NamedTuple):
    """Turns a model's logit into what it adds to stages that have read the same passages.

    Attributes:
        yes: The slope for a positive logit, and `no` that for a negative one.
    """

    yes: float
    no: float
    limit: float

    def ruling(self, logit: float, point: Point) -> Ruling:
        added = logit * (self.yes if logit > 0 else self.no)
        return Ruling(logit, max(-self.limit, min(self.limit, added)), [point])


_OPINION = Weight(0.3, 0.3, limit=1.2)  # An opinion must stay short of the thresholds.


def eligible(linked: Linked, passages: Sequence[Quote], wording: Wording, named: bool) -> bool:
    """Whether a model could say anything about a claim. Only one that the user `named` needs no passages."""
    if gives_orders(readings(linked, wording)[0]):
        return False
    return bool(screened(passages)) or (named and not linked.claim.sourced)


def readings(linked: Linked, wording: Wording) -> list[str]:
    """Return the claim as a sentence, and its reverse if the relation's name leaves the direction open."""
    head, tail, phrase = linked.head.name, linked.tail.name, wording.phrase(linked.relation)
    loose = phrase.loose and not linked.claim.sourced
    ends = [(head, tail), (tail, head)] if loose else [(head, tail)]
    return [wording.sentence(one, linked.relation, other) for one, other in ends]


def shown_by(side: int, claim: str, cited: Sequence[Exhibit]) -> Point:
    quoted = any(isinstance(item, Quote) for item in cited)
    source = "the quoted text" if quoted else "the graph's facts"
    sentence = f"The language model reads {source} as {'showing' if side > 0 else 'ruling out'} that {claim}."
    reason: Reason = "contradicted" if side < 0 else "quoted" if quoted else "inferred"
    return Point(side, reason, sentence, evidence(cited, side))


def unstated(linked: Linked, claim: str, read: Sequence[Exhibit]) -> Point:
    """Absence is evidence only in a claim's own source."""
    if linked.claim.sourced:
        sentence = f"The language model does not find in the source that {claim}."
        return Point(-1, "not in source", sentence, evidence(read[:2], 0))
    sentence = f"In the language model's opinion, the passages found do not show that {claim}."
    return Point(0, "no evidence", sentence)


def opinion(logit: float, claim: str) -> Ruling:
    verb = "believes" if logit > 0 else "doubts"
    sentence = f"The language model {verb} that {claim}, which is only its opinion."
    return _OPINION.ruling(logit, Point(1 if logit > 0 else -1, "no evidence", sentence))
