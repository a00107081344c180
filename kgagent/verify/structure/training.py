"""Building the graph stage's models, and teaching their fusion with no labels.

Facts are held out in rounds. In each, rules and an embedding that never saw them measure them and
their corruptions, just as they will measure claims. Trees learn to tell the two apart.
"""

import logging
import os
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from kgagent.embeddings import Embedding, train
from kgagent.graph.constraints import Constraints
from kgagent.graph.index import Arrays, Graph, Ids, patched
from kgagent.progress import task
from kgagent.rules import Rules, mine
from kgagent.rules.walks import Floats
from kgagent.settings import Effort
from kgagent.verify import logistic, trees
from kgagent.verify.logistic import Terms
from kgagent.verify.prediction import fit_blend, held_out
from kgagent.verify.sections import prefixed
from kgagent.verify.structure import drift, examples
from kgagent.verify.structure.folds import FOLDS, lots
from kgagent.verify.structure.peers import Words, index_words
from kgagent.verify.structure.signals import COLUMN, measure

log = logging.getLogger(__name__)

_FACTS_A_ROUND = {"fast": 3_000, "normal": 10_000, "best": 30_000}
_SMALL = 40_000  # Below this many facts, each of them is needed as an example.


class Lesson(NamedTuple):
    """Measured claims. `errors` is each one's place in `examples.ERRORS`, or -1 for a fact."""

    rows: Ids
    features: Floats
    errors: Ids


def build(graph: Graph, effort: Effort = "normal") -> Arrays:
    """Return every model of a graph that has at least one fact."""
    arrays, lesson = study(graph, effort)
    fusion = fit_fusion(lesson) if lesson else {}
    if not fusion:
        log.warning(
            "The graph has too few connected facts to calibrate on (it takes about %d), so only its "
            "constraints can decide a claim.",
            drift.ENOUGH,
        )
    return arrays | prefixed("fusion", fusion) | prefixed("drift", drift.start(graph))


def study(graph: Graph, effort: Effort) -> tuple[Arrays, Lesson | None]:
    """Return the models that measure claims and, unless the graph is too small, claims to fuse them on."""
    arrays = prefixed("words", word_arrays := index_words(graph))
    words, held = Words(**word_arrays), held_out(graph)
    if len(graph) < drift.ENOUGH:
        embedding, rules = train(graph, effort), mine(graph, effort)
        return arrays | prefixed("embedding", embedding.arrays()) | prefixed("rules", rules.arrays()), None

    less = graph.changed(removed=held)
    with threadpool_limits(1), ThreadPoolExecutor(max((os.cpu_count() or 1) - 1, 1)) as pool:
        # The folds are trained on other threads meanwhile: threads gain little inside one training.
        folds = pool.map(lambda fold: _fold(graph, words, fold, effort), range(FOLDS))
        embedding = train(less, effort)
        rules = mine(less, effort)
        lessons = [_lesson(graph, less, held, embedding, rules, words, effort, crossed=False)]
        arrays |= prefixed("blend", fit_blend(less, held, embedding, rules, effort))
        whole = embedding.arrays()
        patched(whole, embedding.update(graph, held))
        arrays |= prefixed("embedding", whole) | prefixed("rules", mine(graph, effort).arrays())
        with task("Cross-fitting", FOLDS) as advance:
            for fold, (small, more) in enumerate(folds):
                advance(1)
                arrays |= prefixed(f"fold{fold}", small.arrays())
                lessons += more
    return arrays, Lesson(*map(np.concatenate, zip(*lessons, strict=True)))


def _fold(graph: Graph, words: Words, fold: int, effort: Effort) -> tuple[Embedding, list[Lesson]]:
    """Train one fold's embedding. Half a fold is held out at a time, so the graph stays much as it is."""
    drawn = lots(graph.triples)
    embedding = train(graph.changed(removed=graph.triples[drawn % FOLDS == fold]), "fast", seed=fold)
    lessons = []
    for half in range(2 if len(graph) < _SMALL else 1):
        held = graph.triples[drawn % (2 * FOLDS) == fold + half * FOLDS]
        less = graph.changed(removed=held)
        rules = mine(less, "normal" if effort == "best" else effort)
        lessons.append(_lesson(graph, less, held, embedding, rules, words, effort, crossed=True))
    return embedding, lessons


def _lesson(
    graph: Graph,
    less: Graph,
    held: Ids,
    embedding: Embedding,
    rules: Rules,
    words: Words,
    effort: Effort,
    crossed: bool,
) -> Lesson:
    rng = np.random.default_rng(int(lots(held).sum()))
    facts = examples.thinned(held[examples.connected(less, held)], _FACTS_A_ROUND[effort], rng)
    # A small graph has few facts to learn from, but no lack of errors.
    wrong, kinds = examples.errors(
        graph, less, np.tile(facts, (2 if len(graph) < _SMALL else 1, 1)), embedding, rng
    )
    rows = np.concatenate([facts, wrong])
    measured = measure(
        less, Constraints(less), rules, words, rows, embedding.features(rows), np.full(len(rows), crossed)
    )
    return Lesson(rows, measured.features, np.concatenate([np.full(len(facts), -1, np.int32), kinds]))


def fit_fusion(lesson: Lesson) -> Arrays:
    """Return trees and their calibration, for an even prior in each relation; nothing if examples are few."""
    labels = lesson.errors < 0
    weights = examples.evened(lesson.rows[:, 1], labels)
    if weights.sum() < drift.ENOUGH:
        return {}
    parts = 8 if len(labels) > 50_000 else 4
    folds = lots(lesson.rows) // (2 * FOLDS) % parts
    if len(labels) > 50_000:
        folds[folds > 0] = -1
    with task("Calibrating"):
        grown = trees.fit(lesson.features, labels, folds, weights=weights)
    held = folds >= 0
    log_odds = trees.out_of_fold(grown, lesson.features, folds)[held]
    terms = {"line": Terms(line(log_odds, lesson.features[held]), 0.3)}
    return grown | logistic.fit(terms, labels[held], log_odds, weights[held])[0]


def line(log_odds: NDArray[np.float64], features: Floats) -> NDArray[np.float64]:
    """Return the inputs of the last correction: a slope and a level, and two more for the main embedding."""
    main = 1 - features[:, COLUMN["cross-fitted"]]
    return np.column_stack([log_odds, np.ones(len(main)), main * log_odds, main])
