"""For each edge label, a fixed sample of entities that a claim's score is compared with.

It makes scores comparable across queries without scoring every entity. Most of a panel is drawn from the
label's known answers; the rest stands for all other entities.
"""

import numpy as np

from kgagent.embeddings.processors import Index
from kgagent.embeddings.sampling import Sampler
from kgagent.graph.arrays import Arrays
from kgagent.graph.index import Graph

SIZE = 128
_INSIDERS = 112


def draw_panels(graph: Graph, labels: Index, rng: np.random.Generator) -> Arrays:
    """Return a row for each of `labels`.

    `panel` holds entities. `panel_weights` says how many entities each stands for, 0 in unused places,
    and `panel_shares` for what share of the label's facts.
    """
    panel = np.zeros((len(labels), SIZE), np.int32)
    weights, shares = np.zeros((2, len(labels), SIZE), np.float32)
    present = np.flatnonzero(np.diff(graph.edges.offsets))
    for row, (answers, counts) in enumerate(ranges(graph, labels)):
        if not len(answers):
            continue
        chosen, log_weights = Sampler(counts**0.75, _INSIDERS, rng).draw()
        others = rng.choice(present, min(len(present), 4 * SIZE), replace=False)
        others = others[~np.isin(others, answers)][: SIZE - len(chosen)]
        inside, used = len(chosen), len(chosen) + len(others)
        panel[row, :used] = np.concatenate([answers[chosen], others])
        weights[row, :inside] = np.exp(log_weights)
        weights[row, inside:used] = (len(present) - len(answers)) / max(len(others), 1)
        facts = weights[row, :inside] * counts[chosen]
        shares[row, :inside] = facts / facts.sum()
    return {"panel": panel, "panel_weights": weights, "panel_shares": shares}


def ranges(graph: Graph, labels: Index) -> list[tuple[Index, Index]]:
    """Return each label's distinct answers, and how many facts each has."""
    if not len(labels):
        return []
    wanted = np.zeros(2 * len(graph.relations), bool)
    wanted[labels] = True
    among, size = wanted[graph.edges.labels], len(graph.entities)
    keys = graph.edges.labels[among].astype(np.int64) * size + graph.edges.neighbours[among]
    keys, counts = np.unique(keys, return_counts=True)
    bounds = np.searchsorted(keys, np.stack([labels, labels + 1], 1).astype(np.int64) * size)
    return [(keys[low:high] % size, counts[low:high]) for low, high in bounds]
