"""Updating an embedding as the graph grows, against retraining and plain fine-tuning, on lkge-entity."""

import time
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Literal

import numpy as np
import typer

from eval.metrics import report
from eval.ranking import ranks, triples
from kgagent.embeddings import Embedding, train
from kgagent.embeddings.learning import Learner, Table
from kgagent.embeddings.models import MODELS
from kgagent.embeddings.plans import Plan
from kgagent.embeddings.sampling import Sampler, popularity
from kgagent.embeddings.updating import Links
from kgagent.graph.arrays import patched
from kgagent.graph.index import Graph, Ids
from kgagent.settings import Effort


def main(
    data: Annotated[Path, typer.Option()],
    split: Literal["valid", "test"] = "valid",
    effort: Effort = "normal",
) -> None:
    """Start from one model of snapshot 0. After each later one, rank the held-out facts of all so far."""
    methods: dict[str, Callable[[Embedding, Graph, Ids], Embedding]] = {
        "retraining": lambda _, graph, __: train(graph, effort),
        "update": updated,
        "fine-tuning": fine_tuned,
    }
    figures: dict[str, list[tuple[float, float]]] = {method: [] for method in methods}
    graph, facts, asked = Graph.build(), np.zeros((0, 3), np.int32), list[Ids]()
    for snapshot in range(5):
        parts = {}
        for part in "train", "valid", "test":
            graph, parts[part] = graph.extended(triples(data / "lkge-entity" / str(snapshot), part))
        graph, facts = graph.changed(added=parts["train"]), np.concatenate([facts, *parts.values()])
        asked.append(parts[split])
        if snapshot == 0:
            models = dict.fromkeys(methods, train(graph, effort))
            continue
        known = graph.changed(added=facts)
        for method, learn in methods.items():
            began = time.process_time()
            models[method] = learn(models[method], graph, parts["train"])
            seconds = time.process_time() - began
            reciprocal = 1 / ranks(models[method].scores, np.concatenate(asked), known)
            figures[method].append((reciprocal.mean(), seconds))
            first, newest = reciprocal[:, : len(asked[0])].mean(), reciprocal[:, -len(asked[-1]) :].mean()
            shown = {"mrr": reciprocal.mean(), "snapshot 0": first, "newest": newest, "CPU s": seconds}
            report(f"Snapshot {snapshot}, {method}", shown)
    full_mrr, full_seconds = np.mean(figures["retraining"], axis=0)
    for method, found in figures.items():
        mrr, seconds = np.mean(found, axis=0)
        shares = {"of retraining's mrr": mrr / full_mrr, "of its time": seconds / full_seconds}
        report(f"Mean, {method}", {"mrr": mrr, "CPU s": seconds} | shares)


def updated(embedding: Embedding, graph: Graph, added: Ids) -> Embedding:
    arrays = embedding.arrays()
    patched(arrays, embedding.update(graph, added))
    return Embedding(arrays)


def fine_tuned(embedding: Embedding, graph: Graph, added: Ids) -> Embedding:
    """Train on the new facts alone, from the old vectors and a fresh optimiser."""
    arrays, rng = embedding.arrays(), np.random.default_rng(0)
    plan = Plan.resumed(arrays, graph)
    tables = {}
    for name, count in ("entities", len(graph.entities)), ("labels", 2 * len(graph.relations)):
        vectors = 0.01 * rng.standard_normal((count, plan.width), np.float32)
        vectors[: len(arrays[name])] = arrays[name]
        arrays[name], tables[name] = vectors, Table(vectors, np.zeros_like(vectors))
    learner = Learner(MODELS[plan.model], tables["entities"], tables["labels"], plan.loss, rng)
    queries = Links.of(added).queries()
    sampler = Sampler(popularity(np.diff(graph.edges.offsets)), plan.candidates, rng)
    paces = np.linspace(0.3, 0, plan.steps(queries.size, 0.3), endpoint=False)
    for _ in learner.run(queries, sampler, plan.batch, paces):
        pass
    return Embedding(arrays)
