"""Building the graph stage's models, and teaching their fusion with no labels.

Facts are held out in rounds. In each, rules and an embedding that never saw them measure them and
their corruptions, just as they will measure claims. Trees learn to tell the two apart.
"""

import logging
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from kgagent.cores import cores, in_threads, threads
from kgagent.embeddings import Embedding, train
from kgagent.graph.arrays import Arrays, patched, prefixed
from kgagent.graph.index import Graph, Ids
from kgagent.progress import task
from kgagent.rules import Rules, mine
from kgagent.rules.walks import Floats
from kgagent.settings import Effort
from kgagent.verify.prediction import fit_blend, held_out
from kgagent.verify.structure import drift, examples, scoring
from kgagent.verify.structure.folds import FOLDS, lots
from kgagent.verify.structure.peers import Words, index_words
from kgagent.verify.structure.signals import COLUMN, Gauge

log = logging.getLogger(__name__)

_FACTS_A_ROUND = {"fast": 3_000, "normal": 8_000, "best": 30_000}
_FACTS_AT_ONCE = 10_000_000  # Each helping thread holds a copy of the graph, and its models.
_SMALL = 40_000  # Below this many facts, each of them is needed as an example.
_IN_CLAIMS, _IN_GRAPHS = 1, 2


class Lesson(NamedTuple):
    """Measured claims. Each of `kinds` is 0 for a fact, else the sort of error that it is."""

    rows: Ids
    features: Floats
    kinds: Ids

    def fitted(self, stored: bool) -> Arrays:
        """Return the model that scores stored facts, or else new claims."""
        crossed = self.features[:, COLUMN["cross-fitted"]] > 0
        own = crossed & (self.kinds != _IN_CLAIMS) if stored else self.kinds != _IN_GRAPHS
        return scoring.fit(self.rows[own], self.features[own], self.kinds[own] == 0, sifted=stored)


def build(graph: Graph, effort: Effort = "normal") -> Arrays:
    """Return every model of a graph that has at least one fact."""
    arrays, lesson = study(graph, effort)
    fusion: Arrays = {}
    if lesson:
        with task("Calibrating"):
            fusion, stored = in_threads(lesson.fitted, (False, True))
        arrays |= prefixed("stored", stored)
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
    helpers = max(min(cores() - 1, _FACTS_AT_ONCE // len(graph)), 1)
    with threadpool_limits(1, "blas"), threads(helpers) as pool:
        # All else runs on other threads meanwhile, as threads gain little inside one training.
        rival = pool.submit(train, graph, "fast", model="rotath")
        examiner = _Examiner(graph, words, rival.result, effort)
        folds = [pool.submit(examiner.fold, fold) for fold in range(FOLDS)]
        embedding, rules = train(less, effort), mine(less, effort)
        lessons = [examiner.lesson(less, held, embedding, rules, crossed=False)]
        arrays |= prefixed("blend", fit_blend(less, held, embedding, rules, effort))
        whole = embedding.arrays()
        patched(whole, embedding.update(graph, held))
        arrays |= prefixed("embedding", whole) | prefixed("rules", mine(graph, effort).arrays())
        del less, embedding
        with task("Cross-fitting", FOLDS) as advance:
            done = {}
            # From the last, so that this thread takes over those that no other has started.
            for fold in reversed(range(FOLDS)):
                done[fold] = examiner.fold(fold) if folds[fold].cancel() else folds[fold].result()
                advance(1)
    for fold, (small, more) in sorted(done.items()):
        arrays |= prefixed(f"fold{fold}", small.arrays())
        lessons += more
    return arrays, Lesson(*map(np.concatenate, zip(*lessons, strict=True)))


class _Examiner(NamedTuple):
    graph: Graph
    words: Words
    rival: Callable[[], Embedding]
    effort: Effort

    def fold(self, fold: int) -> tuple[Embedding, list[Lesson]]:
        """Train a fold's embedding. Half a fold is held out at a time, so the graph stays much as it is."""
        graph, drawn = self.graph, lots(self.graph.triples)
        embedding = train(graph.changed(removed=graph.triples[drawn % FOLDS == fold]), "fast", seed=fold)
        lessons = []
        for half in range(2 if len(graph) < _SMALL else 1):
            held = graph.triples[drawn % (2 * FOLDS) == fold + half * FOLDS]
            less = graph.changed(removed=held)
            rules = mine(less, "normal" if self.effort == "best" else self.effort)
            lessons.append(self.lesson(less, held, embedding, rules, crossed=True))
        return embedding, lessons

    def lesson(self, less: Graph, held: Ids, embedding: Embedding, rules: Rules, crossed: bool) -> Lesson:
        rng = np.random.default_rng(int(lots(held).sum()))
        facts = examples.thinned(held[examples.connected(less, held)], _FACTS_A_ROUND[self.effort], rng)
        # A small graph has few facts to learn from, but no lack of errors.
        sources = np.tile(facts, (2 if len(self.graph) < _SMALL / 4 else 1, 1))
        mixes = (examples.IN_CLAIMS, examples.IN_GRAPHS)[: 1 + crossed]
        parts = [
            facts,
            *(examples.errors(self.graph, less, sources, mix, self.rival(), rng) for mix in mixes),
        ]
        rows, kinds = (
            np.concatenate(parts),
            np.repeat(np.arange(len(parts), dtype=np.int32), list(map(len, parts))),
        )
        measured = Gauge(less, rules, self.words).measure(
            rows, embedding.features, np.full(len(rows), crossed)
        )
        return Lesson(rows, measured.features, kinds)
