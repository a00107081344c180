"""How well a span fits the other dated facts of its entities.

Each relation gets an additive model (Hastie & Tibshirani 1986) that tells its stored spans from
copies moved by 1 to 100 years. Its terms are curves over the gaps to neighbouring facts.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from kgagent.verify.logistic import sigmoid
from kgagent.verify.timing.gaps import BINS, HEAD, PAIR, TAIL, Circle, Dates, Measure, Queries
from kgagent.verify.timing.timeline import Facts, Floats, Numbers, Timeline

_FOLDS = 4
_FEW = 10  # Fewer examples than this teach nothing.
_EXAMPLES = 2000
_COPIES = 4
_CIRCLES = 12
_ROUNDS = 5
_STEP = 0.5
_RIDGE = 0.5
_SMOOTH = 6.0
_LONGEST_SHIFT = 100


class Term(NamedTuple):
    """Which measurement a curve is over: one of `Dates.measures`, or with no circle the era."""

    circle: Circle | None
    ours: int
    theirs: int = 0
    number: int = 0


class Fitted(NamedTuple):
    """What the model says of n claims.

    Attributes:
        log_odds: (n,) NaN where it has nothing to go on.
        late: (n,) whether a claim starts after everything that the model learned from.
        against: (n, 2) relation and place of the stored fact that speaks most against each; or -1.
        towards: Likewise, for it.
    """

    log_odds: Floats
    late: NDArray[np.bool_]
    against: Numbers
    towards: Numbers


class _Model(NamedTuple):
    circles: list[Circle]
    eras: Floats
    horizon: float
    curves: dict[Term, Floats]


class Fit:
    """Learns each relation's model on first use."""

    def __init__(self, timeline: Timeline) -> None:
        self._timeline = timeline
        self._models: dict[tuple[int, int], _Model] = {}
        self._dates: dict[tuple[Circle, int, int], Dates] = {}

    def judge(self, queries: Queries) -> Fitted:
        """Score claims at one time each. A stored one gets a model that never saw it."""
        count = len(queries.ends)
        fitted = Fitted(np.full(count, np.nan), np.zeros(count, bool), *np.full((2, count, 2), -1))
        folds = np.where(queries.own < 0, -1, _folds(queries.ends))
        for fold in np.unique(folds).tolist():
            key, at = (queries.relation, fold), folds == fold
            if key not in self._models:
                self._models[key] = self._learn(*key)
            some = Queries(queries.relation, queries.ends[at], queries.years[:, at], queries.own[at])
            for whole, part in zip(fitted, self._apply(self._models[key], some), strict=True):
                whole[at] = part
        return fitted

    def _apply(self, model: _Model, queries: Queries) -> Fitted:
        count = len(queries.ends)
        total, measured = np.zeros(count), np.zeros(count, bool)
        strongest, anchors = np.zeros((2, count)), np.full((2, count, 2), -1)
        for term, (claims, bins, places) in self._measures(model, queries, -1):
            if term not in model.curves or not len(claims):
                continue
            effects = model.curves[term][bins[0]]
            total[claims] += effects
            measured[claims] = True
            if term.circle is None:
                continue
            for side, strengths in enumerate((-effects, effects)):
                better = strengths > strongest[side, claims]
                strongest[side, claims[better]] = strengths[better]
                anchors[side, claims[better], 0] = term.circle.label >> 1
                anchors[side, claims[better], 1] = places[0, better]
        late = np.fmin(*queries.years[0].T) > model.horizon
        return Fitted(np.where(measured, total, np.nan), late, *anchors)

    def _learn(self, relation: int, fold: int) -> _Model:
        facts = self._timeline[relation]
        usable = ~np.isnan(facts.years).all(axis=1) & (_folds(facts.ends) != fold)
        places = np.flatnonzero(usable)
        if len(places) < _FEW or facts.literal:
            return _Model([], np.zeros(0), np.inf, {})
        # Chosen and moved by their own hashes, so that one new fact changes one example at most.
        places = np.sort(places[_hashes(facts.ends[places], 1).argsort(kind="stable")[:_EXAMPLES]])
        ends, years = facts.ends[places], facts.years[places]
        last = np.fmax(*years.T)
        horizon = float(np.quantile(last, 0.995, method="higher"))
        eras = np.quantile(np.fmin(*years.T), np.linspace(0, 1, BINS - 1) ** 2, method="lower")
        model = _Model(self._circles(facts, ends), eras, horizon, {})
        moved = years + _shifts(ends, last, horizon)[:, :, None]
        measures = self._measures(model, Queries(relation, ends, moved, places), fold)
        common = {term: measure for term, measure in measures if len(measure.claims) >= _FEW}
        return model._replace(curves=_backfit(common, len(places)))

    def _circles(self, facts: Facts, ends: Numbers) -> list[Circle]:
        """Return the circles in which most of the examples have a dated fact."""
        found: list[tuple[int, Circle]] = []
        for side in HEAD, TAIL:
            labels, counts = self._timeline.labels(ends[:, side])
            for label in labels[counts >= _FEW].tolist():
                others = self._timeline[label >> 1]
                for circle in (Circle(side, label), Circle(PAIR, label))[: 2 - side] if len(others) else ():
                    stored = np.sort(circle.keys(others.ends, stored=True))
                    keys = circle.keys(ends, stored=False)
                    met = stored.searchsorted(keys, "right") - stored.searchsorted(keys)
                    found.append((int((met > (label == 2 * facts.relation + side)).sum()), circle))
        return [circle for count, circle in sorted(found, reverse=True)[:_CIRCLES] if count >= _FEW]

    def _measures(self, model: _Model, queries: Queries, fold: int) -> Iterator[tuple[Term, Measure]]:
        """Measure claims against the stored facts, less one fold of their own relation's."""
        first = np.fmin(queries.years[:, :, 0], queries.years[:, :, 1])
        claims = np.flatnonzero(first[0] <= model.horizon)
        bins = model.eras.searchsorted(first[:, claims], "right")
        yield Term(None, 0), Measure(claims, bins, bins)
        events = self._timeline[queries.relation].events
        for circle in model.circles:
            facts = self._timeline[circle.label >> 1]
            hidden = fold if facts.relation == queries.relation else -1
            for theirs in range(2 - facts.events):
                if (key := (circle, theirs, hidden)) not in self._dates:
                    mask = _folds(facts.ends) == hidden if hidden >= 0 else None
                    self._dates[key] = Dates(facts, circle, theirs, mask)
                for ours in range(2 - events):
                    for number, measure in enumerate(self._dates[key].measures(queries, ours)):
                        yield Term(circle, ours, theirs, number), measure


def _backfit(measures: dict[Term, Measure], count: int) -> dict[Term, Floats]:
    """Fit smooth curves by damped Newton steps, one curve at a time. Time 0 is the true one."""
    truth = (np.arange(_COPIES + 1) == 0)[:, None]
    weights = np.where(truth, 1, 1 / _COPIES)
    slopes = np.diff(np.eye(BINS), axis=0)
    stiffness = np.ones(BINS - 1)
    stiffness[BINS // 2 - 1 : BINS // 2 + 1] = 0.2  # The very same year is often a case apart.
    penalty = _RIDGE * np.eye(BINS) + _SMOOTH * slopes.T @ (stiffness[:, None] * slopes)
    curves = {term: np.zeros(BINS) for term in measures}
    log_odds = np.zeros((_COPIES + 1, count))
    for _ in range(_ROUNDS):
        for term, (claims, bins, _) in measures.items():
            current, flat = log_odds[:, claims], bins.ravel()
            chance = sigmoid(current)
            pull = np.bincount(flat, (weights * (truth - chance)).ravel(), BINS) - penalty @ curves[term]
            curvature = np.bincount(flat, (weights * chance * (1 - chance)).ravel(), BINS)
            step = _STEP * np.linalg.solve(penalty + np.diag(curvature), pull)
            curves[term] += step
            log_odds[:, claims] = current + step[bins]
    return curves


def _shifts(ends: Numbers, last: Floats, horizon: float) -> Floats:
    """Return (1 + copies, n) years: 0, then log-uniform ones of either sign.

    None passes the horizon, or the model would learn that whatever is new is wrong.
    """
    draws = np.stack([_hashes(ends, 2 + copy) for copy in range(_COPIES)])
    sizes = np.floor(_LONGEST_SHIFT ** ((np.arange(_COPIES)[:, None] + (draws >> 1) / 2**31) / _COPIES))
    forwards = (draws & 1 == 1) & (last + sizes <= horizon)
    return np.vstack([np.zeros(len(ends)), np.where(forwards, sizes, -sizes)])


def _folds(ends: Numbers) -> Numbers:
    return _hashes(ends, 0) % _FOLDS


def _hashes(ends: Numbers, seed: int) -> Numbers:
    """Return 32 well-mixed bits for each head and tail, by SplitMix64's finaliser."""
    mixed = (ends[:, 0] << 32 | ends[:, 1]).astype(np.uint64) + np.uint64(
        0x9E3779B97F4A7C15 * (seed + 1) % 2**64
    )
    for shift, factor in (30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB):
        mixed = (mixed ^ mixed >> np.uint64(shift)) * np.uint64(factor)
    return (mixed >> np.uint64(32)).astype(np.int64)
