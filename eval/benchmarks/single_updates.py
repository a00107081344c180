"""What a thousand one-fact updates cost an embedding, and how well they learn and unlearn."""

import time
from pathlib import Path
from typing import Annotated, Literal

import numpy as np
import typer

from eval.metrics import report
from eval.ranking import Splits, ranking_scores
from kgagent.embeddings import Embedding, train
from kgagent.graph.arrays import patched
from kgagent.graph.index import Ids

_COUNT = 1000


def main(
    data: Annotated[Path, typer.Option()], name: str = "codex-m", split: Literal["valid", "test"] = "valid"
) -> None:
    """Train on all but 1,000 facts and add those one by one. Then remove 1,000 others at once."""
    whole, valid, test, known = Splits.read(data / name)
    new, doomed, old = np.random.default_rng(0).permutation(whole.triples)[: 3 * _COUNT].reshape(3, -1, 3)
    graph = whole.changed(removed=new)
    arrays = train(graph).arrays()

    def show(title: str) -> None:
        embedding = Embedding(arrays)
        groups = {
            "held out": valid if split == "valid" else test,
            "old": old,
            "added": new,
            "removed": doomed,
        }
        report(title, {group: mrr(embedding, rows) for group, rows in groups.items()})

    def mrr(embedding: Embedding, rows: Ids) -> float:
        return ranking_scores(embedding.scores, rows, known)["mrr"]

    show("MRR before")
    seconds, size = [], 0
    for row in new[:, None]:
        graph, began = graph.changed(added=row), time.process_time()
        patch = Embedding(arrays).update(graph, row)
        seconds.append(time.process_time() - began)
        size += sum(rows.nbytes + values.nbytes for rows, values in patch.values())
        patched(arrays, patch)
    report("1,000 single additions", {"median CPU ms": 1000 * float(np.median(seconds)), "MB": size / 1e6})
    show("MRR after them")

    graph, began = graph.changed(removed=doomed), time.process_time()
    patched(arrays, Embedding(arrays).update(graph, removed=doomed))
    report("1,000 removals at once", {"CPU s": time.process_time() - began})
    show("MRR after them")
