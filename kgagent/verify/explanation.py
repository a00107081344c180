"""From fused log-odds and the stages' points to a verdict in words."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from kgagent.settings import Settings
from kgagent.verdicts import Evidence, Outcome, Quote, Reason, Verdict
from kgagent.verify.findings import Linked, Point

SURE = 0.99
"""The probability of what a person decided, or of the opposite of what breaks a firm constraint."""

_NOTHING = Point(0, "no evidence", "Nothing was found for or against it.")
_NOWHERE = Point(0, "no evidence", "There is no graph, document or text to check it against.")
_SIDES = "For it", "Against it"
_LIKE_LABELS = {
    1: Point(1, "inferred", "No one rule or passage shows it, but most labelled claims like it were true."),
    -1: Point(
        -1, "implausible", "No one rule or passage rules it out, but most labelled claims like it were false."
    ),
}


class Weighed(NamedTuple):
    """All that is known of one claim.

    Attributes:
        signals: What each stage adds to the log-odds.
        points: By stage.
        notes: What linking has to tell, such as a name that the graph lacks.
        stored: It is a fact of the graph.
        taught: Labels bear on it, so they may decide it without a point on that side.
        ceiling: The most log-odds that it may have.
    """

    linked: Linked
    signals: dict[str, float]
    points: Mapping[str, Sequence[Point]]
    notes: Sequence[Point]
    stored: bool
    taught: bool
    ceiling: float


def logit(probability: float) -> float:
    return math.log(probability / (1 - probability))


def chance(log_odds: float) -> float:
    """Return a probability as it is shown, so that the thresholds apply to what users see."""
    return min(max(round(1 / (1 + math.exp(min(-log_odds, 50))), 4), 0.0001), 0.9999)


def explained(claim: Weighed, settings: Settings) -> Verdict:
    """Decide a claim. It is decided only where something can be shown for that side."""
    signals = claim.signals
    fused = sum(signals.values())
    probability = chance(min(fused, claim.ceiling))
    pro, con = _points(claim, 1), _points(claim, -1)
    if con and con[0].firm:
        probability = min(probability, round(1 - SURE, 4), settings.refuted)
    side = (probability >= settings.supported) - (probability <= settings.refuted)
    ours, theirs = (pro, con) if side > 0 else (con, pro)
    leans = side * (min(fused, claim.ceiling) - signals.get("prior", 0)) > 0 or (con and con[0].firm)
    if side and not (leans and any(_grounded(point, claim) for point in ours)):
        if claim.taught and settings.prior is None and "llm" not in signals:
            ours.append(_LIKE_LABELS[side])
        else:
            probability = round(settings.supported - 0.01 if side > 0 else settings.refuted + 0.01, 4)
            side = 0
    if probability != chance(fused):
        signals["limit"] = logit(probability) - fused

    outcome: Outcome
    if side:
        outcome = "supported" if side > 0 else "refuted"
        # Users trust a quote most, even where rules weighed more.
        lead = min(
            ours, key=lambda point: (not point.firm, point.reason != "quoted", not _grounded(point, claim))
        )
        reason, own = lead.reason, next((found for found in claim.points.values() if lead in found), ())
        shown = [
            lead,
            *[p for p in ours if p is not lead and (p.firm or (p not in own and _telling(p, claim)))][:1],
        ]
        if doubt := next((point for point in theirs if _telling(point, claim)), None):
            shown.append(_led(f"{_SIDES[side > 0]}: ", doubt))
    else:
        outcome = "uncertain"
        reason, shown = _undecided(pro, con, claim.notes, probability)
        shown = shown or [_NOTHING if claim.points else _NOWHERE]
    if claim.stored:
        reason = reason if side < 0 else "in graph"
        shown = [Point(0, reason, "It is in the graph, and was judged without itself."), *shown[:2]]

    linked = claim.linked
    suggestion = next((point.suggestion for point in con if point.suggestion), None) if side < 0 else None
    evidence: list[Evidence] = []
    for point in shown:
        evidence += [item for item in point.evidence if item not in evidence]
    explanation = " ".join([point.sentence for point in shown])
    signals = {stage: round(moved, 3) + 0.0 for stage, moved in signals.items()}
    return Verdict(
        linked.claim,
        outcome,
        probability,
        reason,
        explanation,
        tuple(evidence),
        signals,
        suggestion,
        links(linked),
    )


def links(linked: Linked) -> tuple[str | None, str | None, str | None]:
    head, relation, tail = linked.row
    return (
        linked.head.id if head >= 0 else None,
        linked.relation.id if relation >= 0 else None,
        linked.tail.id if tail >= 0 else None,
    )


def _points(claim: Weighed, side: int) -> list[Point]:
    """Return one side's points: firm ones, then each stage's best by its weight, then the rest."""
    ranked = [
        (not point.firm, place, -side * claim.signals[stage], stage, point)
        for stage, points in claim.points.items()
        for place, point in enumerate([point for point in points if point.side == side])
    ]
    ranked.sort()
    return [entry[-1] for entry in ranked]


def _grounded(point: Point, claim: Weighed) -> bool:
    """Whether a point can carry a verdict, as the bare opinion of an LLM or of the graph's models cannot."""
    return bool(point.evidence) or not any(point in claim.points.get(stage, ()) for stage in ("llm", "graph"))


def _telling(point: Point, claim: Weighed) -> bool:
    """Whether a point is worth a further sentence: it has evidence, from a stage that leaned its way."""
    return bool(point.evidence) and any(
        point in points and point.side * claim.signals[stage] > 0.5 for stage, points in claim.points.items()
    )


def _undecided(
    pro: list[Point], con: list[Point], notes: Sequence[Point], probability: float
) -> tuple[Reason, list[Point]]:
    if notes and notes[0].reason == "ambiguous entity":
        return "ambiguous entity", list(notes[:3])
    ours, theirs = (pro, con) if probability >= 0.5 else (con, pro)
    for_ours, for_theirs = _SIDES if probability >= 0.5 else _SIDES[::-1]
    if ours and theirs and theirs[0].evidence:
        reason: Reason = "mixed evidence" if ours[0].evidence else "weak evidence"
        return reason, [_led(f"{for_ours}: ", ours[0]), _led(f"{for_theirs}: ", theirs[0])]
    if ours:
        quoted = [point for point in ours[1:2] if any(isinstance(item, Quote) for item in point.evidence)]
        return "weak evidence", [
            _led(f"{for_ours}, but not enough to decide: ", ours[0]),
            *quoted,
            *notes[:1],
        ]
    if theirs:
        lean = (
            "true, but nothing found shows it"
            if probability >= 0.5
            else "false, but nothing found rules it out"
        )
        opening = [Point(0, "weak evidence", f"It is more likely {lean}.")] if probability != 0.5 else []
        return "weak evidence", [*opening, _led(f"{for_theirs}: ", theirs[0]), *notes[:1]]
    return "no evidence", list(notes[:3])


def _led(words: str, point: Point) -> Point:
    return Point(point.side, point.reason, words + point.sentence, point.evidence)
