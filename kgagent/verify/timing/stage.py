"""The time stage: what the graph's dates say of a claim's, as log-odds and in words."""

import math
from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from kgagent.claims import Triple
from kgagent.graph.index import Graph
from kgagent.graph.wording import Wording
from kgagent.spans import ALWAYS, Span, during, on
from kgagent.verdicts import Conflict, RulePath
from kgagent.verify.findings import Findings, Linked, Point
from kgagent.verify.structure.voice import Voice, share
from kgagent.verify.timing.fit import Fit
from kgagent.verify.timing.gaps import Queries
from kgagent.verify.timing.orders import Bounds, Breach, Moment, Orders
from kgagent.verify.timing.timeline import Floats, Timeline, years

FEATURES = ("fit", "order", "other time")

_UNDECIDED = 2.0  # Log-odds that give no verdict by themselves.
_SURE_TRIPLE = math.log(4)  # The odds of right dates, given a true triple: one false claim in four has that.
_RULED_OUT = -6.0
_TELLING = 1.0  # A fit is put into words from here on.
_OPEN = Point(0, "no evidence", "The graph's other dates neither confirm nor rule out its own.")
_UNKNOWN: Bounds = -math.inf, math.inf


class _Standing(NamedTuple):
    """How a claim relates to the stored spans of its own triple.

    Attributes:
        exact: Its dates say when it started and ended, rather than that it held then.
        own: The place of the stored span that it repeats; else -1.
        others: The places of the stored spans, if it lies in none of them.
    """

    exact: bool
    own: int = -1
    others: Sequence[int] = ()


class Timing:
    """Judges dates. It stores nothing: all is learned from `graph.spans`, when a claim first needs it."""

    def __init__(self, graph: Graph, wording: Wording) -> None:
        self._graph, self._voice = graph, Voice(graph, wording)

    def assess(self, claims: Sequence[Linked]) -> Findings:
        """Return log-odds of right against wrong dates; NaN for claims that have none."""
        log_odds = np.array([math.nan if claim.span == ALWAYS else 0.0 for claim in claims])
        features = np.full((len(claims), len(FEATURES)), np.nan, np.float32)
        points: list[list[Point]] = [[] for _ in claims]
        by_relation = defaultdict(list)
        for place, claim in enumerate(claims):
            if claim.span.backwards:
                log_odds[place], points[place] = _RULED_OUT, [_backwards(claim.span)]
            elif claim.span != ALWAYS and claim.row[1] >= 0 and self._graph.spans:
                by_relation[claim.row[1]].append(place)
        for relation, places in by_relation.items():
            some = [claims[place] for place in places]
            for place, (weights, found) in zip(places, self._relation(relation, some), strict=True):
                fit, order, other_time = (0.0 if math.isnan(weight) else weight for weight in weights)
                # The fit has seen the dates that a broken order rests on, so the two do not add up.
                total = (min(fit, order) if order else fit) + other_time
                log_odds[place], features[place], points[place] = total, weights, found
        return Findings(log_odds, features, points)

    @cached_property
    def _timeline(self) -> Timeline:
        return Timeline(self._graph)

    @cached_property
    def _orders(self) -> Orders:
        return Orders(self._timeline)

    @cached_property
    def _fit(self) -> Fit:
        return Fit(self._timeline)

    def _relation(self, relation: int, claims: list[Linked]) -> list[tuple[list[float], list[Point]]]:
        """Return the features and points of one relation's claims."""
        standings = [self._standing(claim) for claim in claims]
        fits = self._fits(relation, claims, standings)
        results = []
        for place, (claim, standing) in enumerate(zip(claims, standings, strict=True)):
            order, breach = self._order(claim, standing.exact)
            other_time, elsewhen = self._other_time(claim, standing.others)
            fit, remark = fits.get(place, (math.nan, None))
            found = (breach, elsewhen, None if breach or (elsewhen and remark == _OPEN) else remark)
            results.append(([fit, order, other_time], [point for point in found if point]))
        return results

    def _standing(self, claim: Linked) -> _Standing:
        (head, relation, tail), span = claim.row, claim.span
        facts = self._timeline[relation]
        stated = _stated(claim)
        places = facts.places(head, tail) if min(head, tail) >= 0 and not facts.literal else ()
        stored = [(place, facts.fact(place)[1]) for place in places]
        if stated:
            same = [(other != span, place) for place, other in stored if _agree(span, other)]
            if same:
                return _Standing(True, min(same)[1])
        elif facts.events:
            stored = [(place, other._replace(end=math.inf)) for place, other in stored]
        closed = math.isfinite(span.start) and math.isfinite(span.end)
        if closed and any(other.covers(span) for _, other in stored):
            return _Standing(False)
        return _Standing(stated, -1, places)

    def _fits(
        self, relation: int, claims: list[Linked], standings: list[_Standing]
    ) -> dict[int, tuple[float, Point | None]]:
        places = [place for place, standing in enumerate(standings) if standing.exact]
        if not places:
            return {}
        ends = np.array([claims[place].row[::2] for place in places], np.int64)
        times = years(np.array([claims[place].span for place in places]))[None]
        own = np.array([standings[place].own for place in places])
        raw, late, against, towards = self._fit.judge(Queries(relation, ends, times, own))
        # Dates that fit do not make a fact, and the graph cannot know what is usual after its own time.
        mild = (raw > 0) | late | (against[:, 0] < 0)
        weights = np.where(mild, _UNDECIDED * raw / (_UNDECIDED**4 + raw**4) ** 0.25, raw)
        anchors = np.where((raw > 0)[:, None], towards, against).tolist()
        return {
            place: (weight, self._remark(claims[place], weight, *anchor))
            for place, weight, anchor in zip(places, weights.tolist(), anchors, strict=True)
            if not math.isnan(weight)
        }

    def _remark(self, claim: Linked, weight: float, relation: int, place: int) -> Point:
        if abs(weight) < _TELLING or (weight > 0 and relation < 0):
            return _OPEN
        name, dates = self._voice.relation(claim.row[1]), during(claim.span)
        if relation < 0:
            words = f"Few {name} facts in the graph have dates like its own, {dates}."
            return Point(-1, "implausible", words)
        clause, fact = self._fact(relation, place)
        if weight > 0:
            # It informs and takes no side, as the triple itself may still be false.
            confidence, support = round(1 / (1 + math.exp(-weight)), 3), len(self._timeline[claim.row[1]])
            path = RulePath(f"the usual timing of {name}", confidence, support, (fact,))
            return Point(0, "no evidence", f"Its dates would fit the fact that {clause}.", (path,))
        words = f"The graph says that {clause}; next to that, {name} {dates} is unusual timing."
        return Point(-1, "implausible", words, (Conflict(f"the usual timing of {name}", (fact,)),))

    def _order(self, claim: Linked, exact: bool) -> tuple[float, Point | None]:
        span = claim.span
        if exact:
            start = span.start, span.sure_start if math.isfinite(span.start) else span.end
            end = span.sure_end if math.isfinite(span.end) else span.start, span.end
        else:
            # It had started by then; and had not ended, if facts of its kind ever do.
            start = -math.inf, span.sure_start if _stated(claim) else span.end
            passing = self._timeline[claim.row[1]].passing
            end = (span.sure_end if _stated(claim) else span.start, math.inf) if passing else _UNKNOWN
        breaches = self._orders.breaches(claim.row, start, end)
        worst = min(breaches, key=lambda one: (not one.firm, one.weight), default=None)
        return (worst.weight, self._breach(claim, worst)) if worst else (math.nan, None)

    def _breach(self, claim: Linked, breach: Breach) -> Point:
        clause, fact = self._fact(breach.theirs.label >> 1, breach.place)
        before, after = (breach.ours, breach.theirs)[:: 1 if breach.ours_first else -1]
        order = f"{self._moment(before)} comes no later than {self._moment(after)}"
        held = share(breach.cases - breach.exceptions, breach.cases)
        words = f"The graph says that {clause}, but the claim would hold {during(claim.span)}"
        words += f"; in {held} other cases, {order}."
        return Point(-1, "contradicted", words, (Conflict(order, (fact,)),), None, breach.firm)

    def _other_time(self, claim: Linked, places: Sequence[int]) -> tuple[float, Point | None]:
        """Weigh that the triple is stored, but not for this time.

        A true claim is such a return as often as the stored triples show one. Of the wrongly dated,
        perhaps one in three has its right dates in the graph.
        """
        if not places:
            return math.nan, None
        facts = self._timeline[claim.row[1]]
        chance = (facts.returns + 1) / (len(facts) + 4)
        stored = [facts.fact(place) for place in places]
        overlaps = any(span.may_overlap(claim.span) for _, span in stored)
        weight = max(math.log(chance / (chance + (1 - chance) / 3)), -_UNDECIDED if overlaps else _RULED_OUT)
        (clause, fact), name = self._voice.fact(*stored[0][0]), self._voice.relation(claim.row[1])
        times = " and ".join(during(span) for _, span in sorted(stored, key=lambda one: one[1])[-3:])
        more = f" (and {len(stored) - 3} earlier)" if len(stored) > 3 else ""
        words = f"The graph says that {clause} {times}{more}, not {during(claim.span)}"
        if len(facts) > len(stored):
            counted = share(facts.returns, len(facts))
            words += f"; {counted} dated {name} facts hold{'s' * (not facts.returns)} at another time too"
        evidence = Conflict(f"the stored times of {name}", (fact,))
        return weight, Point(-1, "contradicted", f"{words}.", (evidence,))

    def _fact(self, relation: int, place: int) -> tuple[str, Triple]:
        facts = self._timeline[relation]
        row, span = facts.fact(place)
        clause, fact = self._voice.fact(*row)
        return clause if facts.literal else f"{clause} {during(span)}", fact

    def _moment(self, moment: Moment) -> str:
        name = self._voice.relation(moment.label >> 1)
        if self._timeline[moment.label >> 1].events:
            return name
        return f"the {'end' if moment.end else 'start'} of {name}"


def ceilings(found: Findings, others: Floats) -> Floats:
    """Return the most log-odds that each claim may have, given those from all `others` but time.

    A claim holds only if its triple and its dates both do, so neither can make up for the other.
    Where the graph knows nothing of the dates, the verdict is that of the triple.
    """
    measured = np.isfinite(found.features).any(axis=1)
    highest = np.minimum(found.log_odds + _SURE_TRIPLE, np.maximum(others, _UNDECIDED))
    return np.where(measured, highest, math.inf)


def _stated(claim: Linked) -> bool:
    return bool(claim.claim.valid_from or claim.claim.valid_to)


def _agree(span: Span, other: Span) -> bool:
    """Whether they can be one span: no start or end that both know differs."""
    starts = (span.start, span.sure_start), (other.start, other.sure_start)
    ends = (span.sure_end, span.end), (other.sure_end, other.end)
    shared = [(a, b) for a, b in (starts, ends) if math.isfinite(a[0]) and math.isfinite(b[0])]
    return all(a[0] <= b[1] and b[0] <= a[1] for a, b in shared) and (bool(shared) or span.may_overlap(other))


def _backwards(span: Span) -> Point:
    words = f"It ends {on(span.sure_end, span.end)}, before it starts {on(span.start, span.sure_start)}."
    return Point(
        -1, "contradicted", words, (Conflict("a span ends no earlier than it starts", ()),), None, True
    )
