"""MRR of `predict`, with the embedding alone and the rules alone beside it."""

import time
from pathlib import Path
from typing import Annotated, Literal

import typer
from safetensors.numpy import load_file, save_file

from eval.benchmarks.rules import by_rules, threaded
from eval.metrics import report
from eval.ranking import Scorer, Splits, ranking_scores
from kgagent.embeddings import Embedding, train
from kgagent.graph.arrays import patched
from kgagent.rules import mine
from kgagent.settings import Effort
from kgagent.verify.prediction import Predictor, fit_blend, held_out


def main(
    data: Annotated[Path, typer.Option()],
    name: str = "codex-s",
    split: Literal["valid", "test"] = "valid",
    effort: Effort = "best",
    fit: Annotated[
        Literal["train", "valid"], typer.Option(help="Whose facts the blend is fitted on.")
    ] = "train",
    keep: Annotated[Path | None, typer.Option(help="A folder in which trained vectors are kept.")] = None,
    train_only: Annotated[bool, typer.Option(help="Stop once the vectors are kept.")] = False,
) -> None:
    """Build as `init` does, from the training facts alone, and rank the heads and tails of a split."""
    if fit == split:
        raise typer.BadParameter("A blend that is fitted on valid must be measured with --split test.")
    graph, valid, test, known = Splits.read(data / name)
    held = held_out(graph)
    less = graph.changed(removed=held)
    began = time.perf_counter()
    kept = keep / f"{name}-{effort}.safetensors" if keep else None
    embedding = Embedding(load_file(kept)) if kept and kept.exists() else train(less, effort)
    if kept and not kept.exists():
        kept.parent.mkdir(parents=True, exist_ok=True)
        save_file({key: array.copy() for key, array in embedding.arrays().items()}, kept)
    trained = time.perf_counter()
    report(f"{name}, vectors trained or loaded", {"s": trained - began})
    if train_only:
        return

    if fit == "train":
        blend = fit_blend(less, held, embedding, mine(less, effort), effort)
    arrays = embedding.arrays()
    patched(arrays, embedding.update(graph, held, None))
    embedding, rules = Embedding(arrays), mine(graph, effort)
    if fit == "valid":
        blend = fit_blend(graph, valid, embedding, rules, effort)
    report(f"{name}, rules and blend", {"s": time.perf_counter() - trained})
    scorers: dict[str, Scorer] = {
        "predict": threaded(Predictor(graph, embedding, rules, blend).probabilities)
    }
    if fit == "train":
        scorers |= {"embedding alone": embedding.scores, "rules alone": by_rules(graph, rules)}
    for title, scorer in scorers.items():
        report(f"{name} {split}, {title}", ranking_scores(scorer, valid if split == "valid" else test, known))
