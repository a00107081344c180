"""One probability from all stages, improved by whatever labels there are.

Untaught, the stages' log-odds are summed. Teaching fits a correction for each step of that sum:
for the first stage alone, then for the second given the first, and so on. Each correction starts
at zero and leaves it only as far as the labels warrant, so few labels do little harm, and any
subset of stages has a model of its own.
"""

import json
from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from kgagent.graph.arrays import Arrays, prefixed, section
from kgagent.verify import logistic, trees
from kgagent.verify.findings import Findings
from kgagent.verify.logistic import Terms

Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]

_FAIR, _PICKED, _CORRECTED = range(3)
_FEW = 10  # Labels that a step needs, of which _EACH in each class.
_EACH = 2
_FOR_FEATURES = 60
_FOR_TREES = 200
_FOR_REDOING = 2000
_VARIED = 5  # Lessons that hold across this many relations are applied to others too.
_RELATIONS = 200  # The most that get terms of their own.
_STAGES = 4
_UNDECIDED = 2.0  # A base rate alone never gives a verdict.


class _Batch(NamedTuple):
    """What one step sees of n claims.

    Attributes:
        before: Log-odds from the earlier stages.
        own: The stage's untaught log-odds.
        features: The stage's own.
        earlier: The earlier stages' features.
        relations: Numbers among the taught relations; -1 for others.
    """

    before: Floats
    own: Floats
    features: NDArray[np.float32]
    earlier: NDArray[np.float32]
    relations: NDArray[np.int64]

    @classmethod
    def of(
        cls, stages: Sequence[Findings], before: Floats, relations: NDArray[np.int64], rows: Mask
    ) -> "_Batch":
        *earlier, own = (stage.features[rows] for stage in stages)
        stacked = np.hstack([own[:, :0], *earlier])
        return cls(before[rows], stages[-1].log_odds[rows], own, stacked, relations[rows])

    def for_trees(self, step: Arrays) -> NDArray[np.float32]:
        known = self.before, self.own, step["by_relation"][self.relations, 0]
        return np.column_stack([*known, self.features, self.earlier]).astype(np.float32)


def fit(
    findings: Mapping[str, Findings],
    relations: Sequence[str],
    labels: ArrayLike,
    representative: Mask,
    picked: Mask | None = None,
) -> Arrays:
    """Learn from labelled claims. Labels of one class only teach nothing.

    Args:
        representative: Which labels are a fair sample of the claims to come. Only those set base
            rates; the others only help to weigh the evidence.
        picked: Which of the others were chosen by a model, blind to their truth. They count in full,
            while corrections, which people make where the stages erred, count little.
    """
    truth, fair = np.asarray(labels, bool), np.asarray(representative, bool)
    kinds = np.where(fair, _FAIR, _CORRECTED if picked is None else np.where(picked, _PICKED, _CORRECTED))
    usable = _usable(truth, kinds, np.ones(len(truth), bool))
    if not usable.any():
        return {}
    fair = fair & usable
    counts = Counter(relation for relation, use in zip(relations, usable, strict=True) if use)
    taught = [relation for relation, _ in counts.most_common(_RELATIONS)]
    numbers = _numbered(relations, taught)
    spoke = {name: _spoke(stage) & usable for name, stage in findings.items()}
    order = sorted((name for name in spoke if spoke[name].any()), key=lambda name: -spoke[name].sum())[
        :_STAGES
    ]

    arrays = {"base_rates": _base_rates(numbers[fair], truth[fair], len(taught))}
    held_out: dict[tuple[str, ...], Floats] = {(): np.zeros(len(truth))}
    for chain in (chain for size in range(len(order)) for chain in combinations(order, size + 1)):
        rows = _usable(truth, kinds, np.logical_and.reduce([spoke[name] for name in chain]))
        if chain[:-1] in held_out and rows.any():
            batch = _Batch.of([findings[name] for name in chain], held_out[chain[:-1]], numbers, rows)
            step, log_odds = _fit_step(batch, truth[rows], kinds[rows], len(taught), first=len(chain) == 1)
            arrays |= prefixed(f"step{len(held_out) - 1}", step)
            held_out[chain] = np.zeros(len(truth))
            held_out[chain][rows] = log_odds
    widths = {name: findings[name].features.shape[1] for name in order}
    layout = {"stages": widths, "relations": taught, "chains": list(held_out)[1:]}
    return arrays | {"layout": np.frombuffer(json.dumps(layout).encode(), np.uint8)}


class Fusion:
    """Applies what `fit` learned. `Fusion({})` is the plain sum of the stages' log-odds."""

    def __init__(self, arrays: Arrays) -> None:
        layout = json.loads(arrays["layout"].tobytes()) if arrays else {}
        self._widths: dict[str, int] = layout.get("stages", {})
        self._relations: list[str] = layout.get("relations", [])
        self._base_rates = arrays.get("base_rates", np.zeros(1))
        self._steps = {
            tuple(chain): section(arrays, f"step{number}")
            for number, chain in enumerate(layout.get("chains", ()))
        }

    def fuse(
        self, findings: Mapping[str, Findings], relations: Sequence[str], prior: float | None = None
    ) -> tuple[Floats, dict[str, Floats]]:
        """Return log-odds (n,), and how far each stage and the "prior" moved them.

        A stage that did not run moves them by 0. A given `prior` replaces the taught base rates.
        """
        numbers = _numbered(relations, self._relations)
        covered = (numbers >= 0) | (len(self._relations) >= _VARIED)
        moved = {name: np.nan_to_num(stage.log_odds) for name, stage in findings.items()}
        total = np.zeros(len(numbers))
        reached: dict[tuple[str, ...], Mask] = {(): covered}
        base = np.zeros(len(numbers))
        for name, width in self._widths.items():
            if name not in findings or findings[name].features.shape[1] != width:
                continue
            spoke = _spoke(findings[name])
            for chain, at in list(reached.items()):
                longer = (*chain, name)
                if longer not in self._steps:
                    continue
                step = self._steps[longer]
                rows = at & spoke & _familiar(step, findings[name])
                reached[chain], reached[longer] = at & ~rows, rows
                after = _apply(step, _Batch.of([findings[stage] for stage in longer], total, numbers, rows))
                if not chain and step["fair"][0]:
                    base[rows] = self._base_rates[numbers[rows]]
                moved[name][rows] = after - (total if chain else base)[rows]
                total[rows] = after
        silent = covered & ~np.any([np.zeros_like(covered), *map(_spoke, findings.values())], axis=0)
        base[silent] = np.clip(self._base_rates[-1], -_UNDECIDED, _UNDECIDED)
        moved["prior"] = base if prior is None else np.full(len(numbers), np.log(prior / (1 - prior)))
        return np.sum(list(moved.values()), axis=0), moved


def _fit_step(
    batch: _Batch, truth: Mask, kinds: NDArray[np.int64], relations: int, first: bool
) -> tuple[Arrays, Floats]:
    """Return one step's arrays, and each claim's log-odds from a fit that did not see its label."""
    fair, blind = kinds == _FAIR, kinds != _CORRECTED
    step = _profile(batch.features) | {"fair": np.array([fair.any()])}
    standard = _standard(step, batch.features)
    member = batch.relations[:, None] == np.arange(relations)
    biased = np.column_stack(
        [kinds == _PICKED, ~blind, member[:, member[~blind].any(axis=0)] & ~blind[:, None]]
    )
    terms = {
        "slopes": Terms(np.column_stack([batch.before, batch.own]), 0.15, learned=True),
        "level": Terms(fair[:, None], 0.25, learned=True),
        "levels": Terms(member & blind[:, None], 0.8 if first else 0.15, learned=True),
        "relation_slopes": Terms(member * (batch.own * blind)[:, None], 0.1, learned=True),
        "weights": Terms(standard * (blind.sum() >= _FOR_FEATURES), 0.03, learned=True),
        # Free levels for the biased labels, which soak up their base rates and are then dropped.
        "bias": Terms(biased, 3.0),
    }
    # People correct what the stages got wrong, so corrections must not outweigh the stages.
    weights = np.where(blind, 1.0, min(0.5, (_FEW + blind.sum() / 4) / max((~blind).sum(), 1)))
    fitted, _, held_out = logistic.fit(terms, truth, batch.before + batch.own, weights)
    by_relation = np.column_stack([fitted["levels"], fitted["relation_slopes"]])
    step |= {
        "slopes": np.maximum(fitted["slopes"], -1.0 if blind.any() else -0.5),
        "level": fitted["level"],
        "by_relation": np.vstack([by_relation, np.zeros(2)]),
        "weights": fitted["weights"],
        "scale": np.ones(1),
    }
    if blind.sum() >= _FOR_TREES:
        # Trees do best when they may redo part of the linear fit, but that takes a large fair sample.
        share = 0.5 if fair.sum() >= _FOR_REDOING else 0.0
        redone = share * (held_out - biased @ fitted["bias"])
        grown, gained = _boosted(batch.for_trees(step), truth, weights, held_out - redone)
        # Where the features hold nothing more, the trees learn noise, and are heeded less.
        change = gained - redone
        doubt = logistic.fit({"trees": Terms(change[:, None], 0.2)}, truth, held_out + change, weights)[0]
        heed = np.clip(1 + doubt["trees"], 0, 1)
        held_out += heed * change
        step |= prefixed("trees", grown) | {"heed": heed, "redone": np.array([share])}
    if blind.sum() >= _FOR_FEATURES:
        stretch = {"scale": Terms(held_out[blind, None], 0.1)}
        step["scale"] += logistic.fit(stretch, truth[blind], held_out[blind], weights[blind])[0]["scale"]
    return step, (held_out - biased @ fitted["bias"]) * step["scale"]


def _boosted(
    inputs: NDArray[np.float32], truth: Mask, weights: Floats, offsets: Floats
) -> tuple[Arrays, Floats]:
    """Grow trees on random thresholds, which overfit few labels far less than the best thresholds do.

    They are not stopped early. The offsets were fitted on all folds, so what is left to learn in one
    fold looks wrong in the others, and boosting would stop long before it stops paying.
    """
    return trees.fit(
        inputs,
        truth,
        np.random.default_rng(0).permutation(len(truth)) % 3,
        weights=weights,
        offsets=offsets,
        extra_trees=True,
        min_data_in_leaf=5,
        num_leaves=int(np.clip(len(truth) // 250, 12, 31)),
        feature_fraction=0.3,
        learning_rate=0.06,
        num_iterations=round(12 * len(truth) ** 0.42),
        early_stopping_round=0,
    )


def _apply(step: Arrays, batch: _Batch) -> Floats:
    levels, slopes = step["by_relation"][batch.relations].T
    before, own = 1 + step["slopes"]
    log_odds = before * batch.before + (own + slopes) * batch.own + step["level"] + levels
    # Features mean different things in different relations, so only taught ones get their lessons.
    learned = (_standard(step, batch.features) * step["weights"]).sum(axis=1)
    if grown := section(step, "trees"):
        redone = step.get("redone", 0) * (log_odds + learned)
        learned += step.get("heed", 1) * (trees.predict(grown, batch.for_trees(step)) - redone)
    return np.asarray((log_odds + learned * (batch.relations >= 0)) * step["scale"])


def _profile(features: NDArray[np.float32]) -> Arrays:
    """Describe each feature over the labelled claims."""
    values = np.ma.masked_invalid(_squashed(features))
    return {
        "mean": values.mean(axis=0).filled(0),
        "deviation": values.std(axis=0).filled(0),
        "constant": np.ma.masked_where(values.ptp(axis=0) > 0, values.max(axis=0)).filled(np.nan),
        "known": np.asarray(values.count(axis=0) / len(values)),
    }


def _familiar(step: Arrays, stage: Findings) -> Mask:
    """Return which claims are of a taught kind: nothing that all labelled ones share is different."""
    features, missing = stage.features, ~np.isfinite(stage.features)
    telling = np.ones(features.shape[1], bool)
    telling[list(stage.optional)] = False
    always, never = (telling & (step["known"] == share) for share in (1, 0))
    new = missing[:, always].any(axis=1) | ~missing[:, never].all(axis=1)
    fixed = telling & np.isfinite(step["constant"])
    differs = (_squashed(features[:, fixed]) != step["constant"][fixed]) & ~missing[:, fixed]
    return np.asarray(~new & ~differs.any(axis=1))


def _squashed(features: NDArray[np.float32]) -> NDArray[np.float32]:
    return np.asarray(np.arcsinh(features), np.float32)


def _standard(step: Arrays, features: NDArray[np.float32]) -> NDArray[np.float32]:
    scores = (_squashed(features) - step["mean"].astype(np.float32)) / np.float32(step["deviation"] + 1e-3)
    scores[np.isnan(scores)] = 0
    return np.asarray(np.clip(scores, -3, 3))


def _base_rates(relations: NDArray[np.int64], truth: Mask, count: int) -> Floats:
    """Return the log-odds of a true label in each relation, shrunk towards the last: those of all."""
    if not len(truth):
        return np.zeros(count + 1)
    overall = (truth.sum() + 2) / (len(truth) + 4)
    true, seen = (np.bincount(relations + 1, weights, count + 1)[1:] for weights in (truth, None))
    rates = np.append((true + 4 * overall) / (seen + 4), overall)
    return np.asarray(np.log(rates / (1 - rates)))


def _spoke(stage: Findings) -> Mask:
    """A stage that ran but measured nothing, as for a new entity, is as good as absent."""
    measured = np.isfinite(stage.features).any(axis=1) | (stage.log_odds != 0)
    return np.asarray(np.isfinite(stage.log_odds) & measured)


def _usable(truth: Mask, kinds: NDArray[np.int64], among: Mask) -> Mask:
    """Keep the kinds of label that have enough true and false ones `among` these."""
    true, false = (np.bincount(kinds[among & side], minlength=3) for side in (truth, ~truth))
    return np.asarray(among & ((true + false >= _FEW) & (np.minimum(true, false) >= _EACH))[kinds])


def _numbered(relations: Sequence[str], taught: Sequence[str]) -> NDArray[np.int64]:
    numbers = {relation: number for number, relation in enumerate(taught)}
    return np.array([numbers.get(relation, -1) for relation in relations], np.int64)
