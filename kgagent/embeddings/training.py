"""Training an embedding from nothing: steps at full pace while they help, then slower ones to settle."""

import logging

import numpy as np

from kgagent.embeddings.embedding import Embedding
from kgagent.embeddings.learning import Learner, Table
from kgagent.embeddings.models import MODELS, Grid, ModelName, Pairs
from kgagent.embeddings.panels import draw_panels
from kgagent.embeddings.plans import Plan
from kgagent.embeddings.processors import CPU, Processor, fastest
from kgagent.embeddings.sampling import Queries, Sampler, popularity
from kgagent.embeddings.text import fit_words, lean_on_text
from kgagent.graph.arrays import Arrays
from kgagent.graph.index import Graph, Ids
from kgagent.progress import Advance, task
from kgagent.settings import Effort

logger = logging.getLogger(__name__)

_CHECKS = 10
_WINDOW = 3


def train(
    graph: Graph, effort: Effort = "normal", *, model: ModelName = "complex", seed: int = 0
) -> Embedding:
    """Learn vectors for the graph's entities and relations. The same input gives the same vectors."""
    plan = Plan.choose(graph, effort, model)
    return follow(plan, graph, seed, fastest() if plan.seconds(len(graph)) > 20 else CPU)


def follow(plan: Plan, graph: Graph, seed: int = 0, on: Processor = CPU) -> Embedding:
    """Train by a given plan."""
    rng, model = np.random.default_rng(seed), MODELS[plan.model]
    degrees, count = np.diff(graph.edges.offsets).astype(np.int32), 2 * len(graph.relations)
    vectors = rng.standard_normal((len(degrees), plan.width), np.float32)
    vectors *= np.float32(0.01) * (degrees > 0)[:, None]
    entities, labels = (
        Table(on.put(start), on.put(np.zeros_like(start)))
        for start in (vectors, model.labels(count, plan.width, rng))
    )
    if len(graph):
        _learn(Learner(model, entities, labels, plan.loss, rng, on), graph, plan)
    arrays: Arrays = {
        "entities": on.get(entities.vectors),
        "entity_inertia": on.get(entities.inertia.mean(1)),
        "degrees": degrees,
        "labels": on.get(labels.vectors),
        "label_inertia": on.get(labels.inertia.mean(1)),
        "sizes": np.bincount(graph.edges.labels, minlength=count)[::2].astype(np.int32),
    }
    arrays["words"] = fit_words(graph, arrays["entities"], rng)
    lean_on_text(graph, arrays["entities"], arrays["words"])
    return Embedding(arrays | plan.arrays() | draw_panels(graph, np.arange(count), rng))


def _learn(learner: Learner, graph: Graph, plan: Plan) -> None:
    queries = Queries.of(graph)
    sampler = Sampler(popularity(np.diff(graph.edges.offsets)), plan.candidates, learner.rng)
    half = plan.steps(queries.size, 0.5)
    with task("Training embeddings", 2 * half) as advance:
        # Short runs have no time to overfit, and small graphs no facts to spare.
        if plan.epochs >= _CHECKS and len(graph) >= 5000:
            taken = _until_no_gain(learner, graph, sampler, plan.batch, half, advance)
            advance(2 * (half - taken))
            paces = np.linspace(1, 0, taken, endpoint=False)
        else:
            paces = np.linspace(2, 0, 2 * half, endpoint=False).clip(max=1)
        for _ in learner.run(queries, sampler, plan.batch, paces):
            advance(1)


def _until_no_gain(
    learner: Learner, graph: Graph, sampler: Sampler, batch: int, steps: int, advance: Advance
) -> int:
    """Learn all but a few facts until their ranks stop rising, and return the number of steps taken."""
    held = graph.triples[learner.rng.choice(len(graph), min(len(graph) // 50, 1000), replace=False)]
    examine, queries = _Exam(graph, held, learner.rng), Queries.of(graph.changed(removed=held))
    marks: list[float] = []
    for done in learner.run(queries, sampler, batch, np.ones(steps)):
        advance(1)
        if done % max(steps // _CHECKS, 1) == 0:
            marks.append(examine(learner))
            logger.debug("Step %d of %d: held-out mark %.4f", done, 2 * steps, marks[-1])
            recent, earlier = marks[-_WINDOW:], marks[-2 * _WINDOW : -_WINDOW]
            if len(earlier) == _WINDOW and sum(recent) <= sum(earlier):
                return done
    return steps


class _Exam:
    """Marks a learner by the filtered ranks of held-out facts, estimated among a fixed sample of entities."""

    def __init__(self, graph: Graph, held: Ids, rng: np.random.Generator) -> None:
        self._entities, self._answers = held[:, ::2].ravel(), held[:, ::-2].ravel()
        self._labels = (2 * held[:, 1:2] + np.arange(2)).ravel()
        self._rivals, log_weights = Sampler(popularity(np.diff(graph.edges.offsets)), 2048, rng).draw()
        true = map(graph.neighbours, self._entities.tolist(), self._labels.tolist())
        self._weights = np.exp(log_weights) * ~np.array([np.isin(self._rivals, answers) for answers in true])

    def __call__(self, learner: Learner) -> float:
        on, table = learner.on, learner.entities.vectors
        model = learner.model(
            on.xp, table[on.put(self._entities)], learner.labels.vectors[on.put(self._labels)]
        )
        right = model.score(Pairs(on, table, np.arange(len(self._answers)), self._answers, self._answers))
        ahead = on.get(model.score(Grid(table[on.put(self._rivals)]))) > right[:, None]
        # The root makes the mean steadier than MRR's.
        return float(np.mean((1 + (self._weights * ahead).sum(1)) ** -0.5))
