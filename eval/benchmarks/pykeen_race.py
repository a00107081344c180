"""How soon kgagent's embedding reaches the MRR that PyKEEN reaches in a given time, each on one thread."""

import time
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
import typer
from threadpoolctl import threadpool_limits

from eval.metrics import report
from eval.ranking import Scorer, Splits, ranking_scores
from kgagent.embeddings import train
from kgagent.embeddings.plans import Plan
from kgagent.embeddings.training import follow
from kgagent.graph.index import Graph


def main(
    data: Annotated[Path, typer.Option()],
    name: str = "codex-m",
    split: Literal["valid", "test"] = "valid",
    seconds: Annotated[float, typer.Option(help="PyKEEN's CPU time. It finishes its last epoch.")] = 600,
) -> None:
    """Train PyKEEN, then kgagent by the normal plan with more and more epochs. Times are CPU time."""
    import torch

    graph, valid, test, known = Splits.read(data / name)
    rows = valid if split == "valid" else test
    torch.set_num_threads(1)
    with threadpool_limits(1):
        scorer, spent, epochs = _pykeen(graph, seconds)
        goal = ranking_scores(scorer, rows, known)["mrr"]
        report("PyKEEN", {"mrr": goal, "CPU s": spent, "epochs": epochs, "s an epoch": spent / epochs})

        train(Graph.build([("compiles", "the", "loops")]))
        for length in 2, 3, 4, 6, 8, 12, 16, 24:
            began = time.process_time()
            embedding = follow(Plan.choose(graph, "normal")._replace(epochs=length), graph)
            taken = time.process_time() - began
            mrr = ranking_scores(embedding.scores, rows, known)["mrr"]
            report(f"kgagent, {length} epochs", {"mrr": mrr, "CPU s": taken, "times less": spent / taken})
            if mrr >= goal:
                return
    print("kgagent did not reach PyKEEN's MRR.")


def _pykeen(graph: Graph, seconds: float) -> tuple[Scorer, float, int]:
    """Train ComplEx with a full softmax, inverse relations, an L3 penalty and Adagrad."""
    import torch
    from pykeen.models import ComplEx
    from pykeen.training import LCWATrainingLoop
    from pykeen.triples import CoreTriplesFactory

    def small(weights: Any) -> Any:
        return torch.nn.init.normal_(weights, std=0.01)

    edges = np.stack([graph.owners, graph.edges.labels, graph.edges.neighbours], axis=1)
    facts = CoreTriplesFactory.create(
        torch.tensor(edges).long(), num_entities=len(graph.entities), num_relations=2 * len(graph.relations)
    )
    model = ComplEx(
        triples_factory=facts,
        embedding_dim=128,
        loss="crossentropy",
        entity_initializer=small,
        relation_initializer=small,
        regularizer="lp",
        regularizer_kwargs={"weight": 0.05, "p": 3.0, "normalize": False},
        random_seed=0,
    )
    loop = LCWATrainingLoop(
        model=model,
        triples_factory=facts,
        optimizer="adagrad",
        optimizer_kwargs={"lr": 0.2},
        automatic_memory_optimization=False,
    )
    began, epochs = time.process_time(), 0
    while (spent := time.process_time() - began) < seconds:
        epochs += 1
        loop.train(
            facts, epochs, batch_size=512, continue_training=epochs > 1, use_tqdm=False, pin_memory=False
        )
    model.eval()

    def scorer(entities: Any, labels: Any) -> Any:
        with torch.no_grad():
            return model.score_t(torch.tensor(np.stack([entities, labels], axis=1)).long()).numpy()

    return scorer, spent, epochs
