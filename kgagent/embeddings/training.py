"""Training an embedding from nothing."""

import numpy as np

from kgagent.embeddings.embedding import Embedding
from kgagent.embeddings.learning import Learner, Table
from kgagent.embeddings.models import MODELS, ModelName
from kgagent.embeddings.panels import draw_panels
from kgagent.embeddings.plans import Plan
from kgagent.embeddings.sampling import Queries, Sampler
from kgagent.graph.index import Graph
from kgagent.progress import task
from kgagent.settings import Effort


def train(
    graph: Graph, effort: Effort = "normal", *, model: ModelName = "complex", seed: int = 0
) -> Embedding:
    """Learn vectors for the graph's entities and relations. The same input gives the same vectors."""
    return follow(Plan.choose(graph, effort, model), graph, seed)


def follow(plan: Plan, graph: Graph, seed: int = 0) -> Embedding:
    """Train by a given plan."""
    rng, model = np.random.default_rng(seed), MODELS[plan.model]
    degrees, count = np.diff(graph.edges.offsets).astype(np.int32), 2 * len(graph.relations)
    vectors = rng.standard_normal((len(degrees), plan.width), np.float32)
    vectors *= np.float32(0.05) * (degrees > 0)[:, None]
    entities = Table(vectors, np.zeros(len(degrees), np.float32))
    labels = Table(model.labels(count, plan.width, rng), np.zeros(count, np.float32))
    if len(graph):
        learner, queries = Learner(model, entities, labels, plan.loss, rng), Queries.of(graph)
        sampler, batches = Sampler(degrees**0.75, plan.candidates, rng), queries.batches(plan.batch, rng)
        steps = int(np.ceil(plan.epochs * queries.size / plan.batch))
        with task("Training embeddings", steps) as advance:
            for step in range(steps):
                learner.step(next(batches), sampler.draw(), min(1, 2 * (1 - step / steps)))
                advance(1)
    arrays = {
        "entities": entities.vectors,
        "entity_inertia": entities.inertia,
        "degrees": degrees,
        "labels": labels.vectors,
        "label_inertia": labels.inertia,
        "sizes": np.bincount(graph.edges.labels, minlength=count)[::2].astype(np.int32),
    }
    return Embedding(arrays | plan.arrays() | draw_panels(graph, np.arange(count), rng))
