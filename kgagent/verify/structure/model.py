"""The graph's models, put to work on claims."""

from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from kgagent.embeddings import Embedding
from kgagent.graph.arrays import Arrays, Patch, patched, prefixed, section
from kgagent.graph.index import Graph, Ids
from kgagent.graph.wording import Wording
from kgagent.rules import Rules
from kgagent.rules.walks import Floats
from kgagent.verify import trees
from kgagent.verify.findings import Findings, Linked, Point
from kgagent.verify.structure import drift, scoring
from kgagent.verify.structure.checks import Check, Checker
from kgagent.verify.structure.counts import Counts
from kgagent.verify.structure.folds import FOLDS, crossed_features
from kgagent.verify.structure.peers import Words
from kgagent.verify.structure.reasons import MOSTLY_ONE, Narrator, single_share
from kgagent.verify.structure.signals import COLUMN, Gauge, Measured
from kgagent.verify.structure.values import Values
from kgagent.verify.structure.voice import Voice

if TYPE_CHECKING:
    from kgagent.verify.prediction import Predictor

LogOdds = NDArray[np.float64]

_UNDECIDED = 2.0  # Log-odds that the default thresholds leave uncertain.
_FIRM = -4.6
_SPARSE = 2  # So few facts about an entity are no ground, by themselves, for deciding one more.
_UNCALIBRATED = Point(
    0, "no evidence", "The graph is too small to calibrate, so only its constraints can decide."
)
_RESTATED = Point(
    0, "in graph", "Another fact between the two counts for little, as both may be copies of one statement."
)


class Structure:
    """One version of the graph with the arrays of `build`. All else is derived on first use."""

    def __init__(self, graph: Graph, arrays: Arrays, wording: Wording) -> None:
        self.graph, self._arrays, self._wording = graph, arrays, wording
        self.embedding = Embedding(section(arrays, "embedding"))
        self.rules = Rules(section(arrays, "rules"))
        self.words = Words(**section(arrays, "words"))
        self._gauge = Gauge(graph, self.rules, self.words)
        self.constraints = self._gauge.constraints
        self.voice = Voice(graph, wording)
        self.values = Values(self.constraints, self.words, self.voice)
        self._fusion = section(arrays, "fusion")
        self._stored = section(arrays, "stored") or self._fusion
        self._checker, self._narrator = (
            Checker(self.constraints, self.voice),
            Narrator(self.rules, self.voice),
        )
        self._counts = Counts(self.constraints, self._narrator, self.voice)

    @property
    def calibrated(self) -> bool:
        return bool(self._fusion)

    @cached_property
    def predictor(self) -> "Predictor":
        from kgagent.verify.prediction import Predictor

        return Predictor(self.graph, self.embedding, self.rules, section(self._arrays, "blend"))

    def assess(self, claims: Sequence[Linked]) -> Findings:
        """Judge claims, each stored one as if it were absent.

        The features are NaN, and only constraints move the log-odds, unless the graph has other facts
        about the head, the relation and the tail.
        """
        rows = np.array([claim.row for claim in claims], np.int32).reshape(-1, 3)
        measured = self._measure(rows)
        learned = self._learned(measured)
        known = ~np.isnan(learned)
        checks = self._checker.checks(claims, rows, measured.setting, measured.shape)
        for place, check in self.values.checks(claims, rows):
            checks.setdefault(place, []).append(check)
        self._compare(claims, checks, measured, learned)

        log_odds, checked = np.nan_to_num(learned), np.zeros(len(rows), bool)
        checked[list(checks)] = True
        points = self._narrator.points(rows, measured, learned, checked)
        self._explain_the_rest(measured, log_odds, points, known & ~checked)
        self._suggest(measured, points, (log_odds < -1) & ~checked)
        for place, found in checks.items():
            log_odds[place] = self._checked(log_odds[place], found, known[place])
            found.sort(
                key=lambda check: (not check.point.firm, check.point.reason != "reversed", check.weight)
            )
            points[place][:0] = [check.point for check in found]
        self._obey(measured, log_odds)
        for place in np.flatnonzero(scoring.restated(measured) & (log_odds > 0) & self.calibrated).tolist():
            points[place].append(_RESTATED)
        if not self.calibrated:
            for place in np.flatnonzero(known).tolist():
                points[place].append(_UNCALIBRATED)
        measured.features[~known] = np.nan
        return Findings(log_odds, measured.features, points)

    def update(self, graph: Graph, added: Ids, removed: Ids) -> Patch:
        """Return the change that fits the arrays to `graph`, which is this one after the change."""
        if not len(added) and not len(removed):
            return {}
        state = section(self._arrays, "drift")
        patch = prefixed("embedding", self.embedding.update(graph, added, removed))
        patch |= prefixed("rules", self.rules.update(self.graph, graph, added, removed))
        patch |= prefixed("drift", drift.noted(state, added))
        if self.calibrated and drift.due(state, added):
            arrays = dict(self._arrays)
            patched(arrays, patch)
            after = Structure(graph, arrays, self._wording)
            patch |= prefixed("drift", drift.measured(section(arrays, "drift"), graph, after._crossed))
        return patch

    def drift(self) -> str | None:
        """Return one line of advice if `kgagent refresh` would pay."""
        return drift.advice(section(self._arrays, "drift"), self.graph, self.calibrated)

    @cached_property
    def _folds(self) -> list[Embedding]:
        return [Embedding(section(self._arrays, f"fold{fold}")) for fold in range(FOLDS)]

    def _measure(self, rows: Ids, crossed: NDArray[np.bool_] | None = None) -> Measured:
        crossed = self.graph.contains(rows) if crossed is None else crossed

        def embed(rows: Ids) -> Floats:
            embedded = np.full((len(rows), len(Embedding.FEATURES)), np.nan, np.float32)
            if self.calibrated:
                embedded[~crossed] = self.embedding.features(rows[~crossed])
                embedded[crossed] = crossed_features(self._folds, rows[crossed])
            return embedded

        return self._gauge.measure(rows, embed, crossed)

    def _crossed(self, rows: Ids) -> LogOdds:
        return self._learned(self._measure(rows, np.ones(len(rows), bool)))

    def _models(self, features: Floats) -> list[tuple[Arrays, NDArray[np.bool_]]]:
        """Return the trees for new claims and those for stored facts, each with its rows."""
        crossed = features[:, COLUMN["cross-fitted"]] > 0
        return [(self._fusion, ~crossed), (self._stored, crossed)]

    def _learned(self, measured: Measured) -> LogOdds:
        """Return the log-odds of the learned signals; NaN where the graph has nothing to go on."""
        setting, features = measured.setting, measured.features
        if self.calibrated:
            log_odds = np.zeros(len(features))
            for model, own in self._models(features):
                log_odds[own] = scoring.score(model, measured.rows[own, 1], features[own])
            log_odds = scoring.tempered(log_odds, measured)
        else:
            support, cases = np.moveaxis(measured.applied.counts, -1, 0)
            sure = support / (cases + 3)
            log_odds = _UNDECIDED * (sure[:, :2].max(axis=1) - sure[:, 2:].max(axis=1))
        known = (setting.head_degree > 0) & (setting.tail_degree > 0) & (measured.shape.facts > 0)
        known &= ~self.values.measurements(measured.rows[:, 1]) | (measured.applied.confidence[:, 0] > 0.5)
        return np.where(known, log_odds, np.nan)

    def _compare(
        self, claims: Sequence[Linked], checks: dict[int, list[Check]], measured: Measured, learned: LogOdds
    ) -> None:
        """Revise the checks that turn on how likely another triple is."""
        stored = {
            place: measured.setting.stored[place]
            and any(
                span.may_overlap(claims[place].span) for span in self.constraints.times(claims[place].row)
            )
            for place in checks
        }
        open_checks = [
            (place, at, other)
            for place, found in checks.items()
            for at, check in enumerate(found)
            if (other := check.swapped or (stored[place] and check.rival))
        ]
        if not open_checks:
            return
        others = self._learned(self._measure(np.array([other for *_, other in open_checks], np.int32)))
        for (place, at, _), other in zip(open_checks, others.tolist(), strict=True):
            check = checks[place][at]
            if check.swapped and other < -1:
                checks[place][at] = check._replace(
                    point=check.point._replace(reason="implausible", suggestion=None)
                )
            elif check.rival and not (self.calibrated and other > learned[place] + 0.5):
                # Of two stored facts that clash one is likely right, so only the clear loser is refuted.
                point = check.point._replace(firm=False, suggestion=None)
                checks[place][at] = check._replace(point=point, floor=-_UNDECIDED)

    def _checked(self, log_odds: float, checks: Sequence[Check], known: bool) -> float:
        if any(check.point.firm for check in checks):
            return min(log_odds, _FIRM)
        if known and self.calibrated:
            moved = log_odds + sum(check.weight for check in checks if check.unseen)
            log_odds = max(moved, min(log_odds, -_UNDECIDED))
        else:
            log_odds = min(max(log_odds + sum(check.weight for check in checks), -_UNDECIDED), _UNDECIDED)
        log_odds = max(log_odds, *(check.floor for check in checks))
        return min(log_odds, *(check.ceiling for check in checks))

    def _explain_the_rest(
        self, measured: Measured, log_odds: LogOdds, points: list[list[Point]], among: NDArray[np.bool_]
    ) -> None:
        """Name what moved the claims that lean to a side with no point, and temper those with least basis."""
        if not self.calibrated:
            return
        sides = np.sign(log_odds).astype(int).tolist()
        leaning = np.flatnonzero(among & (np.abs(log_odds) > 0.5)).tolist()
        # Points for a claim come before those against it.
        places = [p for p in leaning if not points[p] or points[p][min(sides[p], 0)].side != sides[p]]
        features = measured.features[places]
        shares = np.zeros((len(places), features.shape[1] + 1))
        for model, own in self._models(features):
            shares[own] = trees.contributions(model, features[own])
        by_embedding = shares[:, : len(Embedding.FEATURES)].sum(axis=1) / shares.sum(axis=1) > 0.5
        degrees = np.minimum(measured.setting.head_degree, measured.setting.tail_degree)
        for place, embedding in zip(places, by_embedding.tolist(), strict=True):
            points[place].append(point := self._counts.point(measured, place, sides[place]))
            if degrees[place] <= _SPARSE or (sides[place] > 0 and not embedding):
                log_odds[place] = min(max(log_odds[place], -1), 1)
            elif not point.evidence:
                log_odds[place] = min(max(log_odds[place], -_UNDECIDED), _UNDECIDED)

    def _suggest(self, measured: Measured, points: list[list[Point]], among: NDArray[np.bool_]) -> None:
        """Where one value is usual, suggest the stored one, or else the peers' if that would be supported."""
        rows, others, favourite = (
            measured.rows,
            measured.setting.other_tails,
            measured.votes[0].entities[:, 0],
        )
        among = among & (single_share(measured) >= MOSTLY_ONE)
        right = {
            p: self._narrator.other_fact(*rows[p].tolist())
            for p in np.flatnonzero(among & (others == 1)).tolist()
        }
        if len(places := np.flatnonzero(among & (others == 0) & (favourite >= 0))):
            tried = np.column_stack([rows[places, :2], favourite[places]])
            good = self._learned(self._measure(tried)) > _UNDECIDED
            right |= zip(places[good].tolist(), tried[good].tolist(), strict=True)
        for place, row in right.items():
            if points[place] and points[place][-1].side < 0:
                points[place][-1] = Point(*points[place][-1][:4], self.graph.fact(*row))

    def _obey(self, measured: Measured, log_odds: LogOdds) -> None:
        """Let a rule that a person vouched for bound the log-odds, though never above a firm constraint."""
        applied = measured.applied
        for place, slot in np.argwhere(applied.vouched & (applied.confidence > 0.5)).tolist():
            confidence = min(float(applied.confidence[place, slot]), 0.99)
            bound = np.log(confidence / (1 - confidence))
            if slot >= 2:
                log_odds[place] = min(log_odds[place], -bound)
            elif log_odds[place] > _FIRM:
                log_odds[place] = max(log_odds[place], bound)
