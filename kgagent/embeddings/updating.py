"""Learning and unlearning facts without retraining.

An update works on copies of just the rows that it reads, so its cost follows the change, not the graph.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from kgagent.embeddings.learning import Learner, Table
from kgagent.embeddings.models import MODELS
from kgagent.embeddings.panels import SIZE, draw_panels
from kgagent.embeddings.plans import Plan
from kgagent.embeddings.processors import CPU, Index
from kgagent.embeddings.sampling import Candidates, Queries, Sampler, spread
from kgagent.graph.index import Arrays, Graph, Ids, Patch
from kgagent.progress import task

X = {
    "passes": 6,
    "pace": 1.0,
    "replay": 8,
    "anchor": 200,
    "unl": 1.0,
    "ep": 0.16,
    "over": 1,
    "bpace": 1.0,
    "forget": 1.0,
    "large": 0.02,
    "init": 1.0,
}


class Links(NamedTuple):
    """Directed edges in any order."""

    entities: Index
    labels: Index
    answers: Index

    @classmethod
    def of(cls, rows: Ids) -> "Links":
        heads, relations, tails = rows.T
        return cls(heads, 2 * relations, tails).both_ways()

    def both_ways(self) -> "Links":
        back = self.answers, self.labels ^ 1, self.entities
        return Links(*(np.concatenate(pair) for pair in zip(self, back, strict=True)))

    def queries(self) -> Queries:
        order = np.lexsort((self.labels, self.entities))
        return Queries.group(self.entities[order], self.labels[order], self.answers[order])


def update(arrays: Arrays, graph: Graph, added: Ids, removed: Ids) -> Patch:
    """Return the patch that takes an embedding's arrays to `graph`, which has `added` and lacks `removed`."""
    added, removed = np.unique(added, axis=0), np.unique(removed, axis=0)
    changed = np.concatenate([added, removed])
    rng = np.random.default_rng([len(graph), *changed[:8].ravel().tolist()])
    large = len(added) > X["large"] * len(graph)
    patch = _counts(arrays, graph, changed)
    if len(graph) and len(changed):
        patch |= _relearn(arrays, graph, Links.of(added), Links.of(removed), large, rng)

    # A panel is drawn anew while its relation is small, and then whenever that has grown by a tenth.
    relations, after = patch["sizes"]
    before = _rows(arrays["sizes"], relations)
    stale = large | (after <= SIZE) | (np.log1p(before) // 0.1 != np.log1p(after) // 0.1)
    labels = (2 * relations[stale, None] + np.arange(2)).ravel()
    patch |= {name: (labels, rows) for name, rows in draw_panels(graph, labels, rng).items()}
    return {name: (rows.astype(np.int64), new) for name, (rows, new) in patch.items() if len(rows)}


def _counts(arrays: Arrays, graph: Graph, changed: Ids) -> Patch:
    """Return how many facts the changed entities and relations now have, and blank rows for new ones."""
    fresh = np.arange(len(arrays["degrees"]), len(graph.entities))
    fresh_labels = np.arange(len(arrays["labels"]), 2 * len(graph.relations))
    entities, relations = np.union1d(changed[:, ::2], fresh), np.union1d(changed[:, 1], fresh_labels // 2)
    sizes = np.bincount(graph.edges.labels, minlength=2 * len(graph.relations))[2 * relations]
    blanks = {
        "entities": fresh,
        "entity_inertia": fresh,
        "labels": fresh_labels,
        "label_inertia": fresh_labels,
    }
    return {name: (rows, _rows(arrays[name], rows)) for name, rows in blanks.items()} | {
        "degrees": (entities, _degrees(graph, entities).astype(np.int32)),
        "sizes": (relations, sizes.astype(np.int32)),
    }


def _relearn(
    arrays: Arrays, graph: Graph, added: Links, removed: Links, large: bool, rng: np.random.Generator
) -> Patch:
    plan = Plan.of(arrays)
    focus, changes = np.unique(np.concatenate([added.entities, removed.entities]), return_counts=True)
    fresh = np.arange(len(arrays["degrees"]), len(graph.entities))
    if large:
        replay, pool = (
            Queries.of(graph),
            Candidates(np.arange(len(graph.entities)), np.zeros(len(graph.entities), np.float32)),
        )
        rows = pool.entities
    else:
        replay = _around(graph, focus, X["replay"] * changes, rng).queries()
        pool = Sampler(np.diff(graph.edges.offsets) ** 0.75, plan.candidates + 4 * len(focus), rng).draw()
        rows = np.unique(np.concatenate([focus, fresh, replay.entities, pool.entities]))
    entities = Table(_rows(arrays["entities"], rows), _rows(arrays["entity_inertia"], rows))
    every = np.arange(2 * len(graph.relations))
    labels = Table(_rows(arrays["labels"], every), _rows(arrays["label_inertia"], every))
    model = MODELS[plan.model]
    unused = np.repeat(_rows(arrays["sizes"], every[::2] // 2) == 0, 2)
    labels.vectors[unused], labels.inertia[unused] = model.labels(int(unused.sum()), plan.width, rng), 0
    learner = Learner(model, entities, labels, plan.loss, rng)

    def local(queries: Queries) -> Queries:
        return queries._replace(
            entities=rows.searchsorted(queries.entities), answers=rows.searchsorted(queries.answers)
        )

    inside = Links(rows.searchsorted(added.entities), added.labels, rows.searchsorted(added.answers))
    _place(learner, inside, _rows(arrays["degrees"], rows) > 0, ~unused)
    sampler = Sampler(_degrees(graph, pool.entities) ** 0.75 * np.exp(pool.log_weights), plan.candidates, rng)
    if large:
        queries = Queries.join([replay] + [added.queries()] * X["over"])
        steps = int(
            np.ceil(
                max(1, plan.epochs * X["ep"] * min(1, 5 * len(added.labels) / len(graph.edges.labels)))
                * replay.size
                / plan.batch
            )
        )
        batches = queries.batches(plan.batch, rng)
        entities.inertia[:] *= X["forget"]
        labels.inertia[:] *= X["forget"]
        with task("Updating embeddings", steps) as advance:
            for step in range(steps):
                learner.step(next(batches), sampler.draw(), X["bpace"] * min(1, 2 * (1 - step / steps)))
                advance(1)
        moved, moved_labels = np.ones(len(rows), bool), np.ones(len(every), bool)
    else:
        moved = np.isin(rows, fresh)
        moved[rows.searchsorted(focus)] = True
        label_changes = np.bincount(np.concatenate([added.labels, removed.labels]), minlength=len(every))
        moved_labels = (every >= len(arrays["labels"])) | (
            label_changes * X["anchor"] > np.repeat(_rows(arrays["sizes"], every[::2] // 2), 2)
        )
        entities.inertia[~moved], labels.inertia[~moved_labels] = np.inf, np.inf
        parts = [added.queries(), removed.queries(), replay]
        queries, signs = (
            local(Queries.join(parts)),
            np.repeat(np.float32([1, -X["unl"], 0]), [p.size for p in parts]),
        )
        teacher = entities.vectors.copy(), labels.vectors.copy()
        learner.loss = plan.loss._replace(relation_weight=0, dropout=0)
        for turn in range(X["passes"]):
            for chosen in np.array_split(rng.permutation(queries.size), -(-queries.size // plan.batch)):
                drawn, log_weights = sampler.draw()
                candidates = Candidates(
                    rows.searchsorted(pool.entities[drawn]), log_weights + pool.log_weights[drawn]
                )
                learner.step(
                    queries.take(chosen),
                    candidates,
                    X["pace"] * (1 - turn / X["passes"]),
                    teacher=teacher,
                    signs=signs[chosen],
                )
    return {
        "entities": (rows[moved], entities.vectors[moved]),
        "entity_inertia": (rows[moved], entities.inertia[moved]),
        "labels": (every[moved_labels], labels.vectors[moved_labels]),
        "label_inertia": (every[moved_labels], labels.inertia[moved_labels]),
    }


def _place(learner: Learner, added: Links, placed: NDArray[np.bool_], usable: NDArray[np.bool_]) -> None:
    """Start each new entity where its placed neighbours expect it, in waves outward from the known graph."""
    vectors, inertia = learner.entities
    new = np.unique(added.answers[~placed[added.answers]])
    if not len(new):
        return
    length = np.median(np.linalg.norm(vectors[placed], axis=1)) if placed.any() else 1
    vectors[new], inertia[new] = 0.05 * learner.rng.standard_normal((len(new), vectors.shape[1])), 0
    while (wave := placed[added.entities] & ~placed[added.answers] & usable[added.labels]).any():
        reached, slots = np.unique(added.answers[wave], return_inverse=True)
        ideals = learner.model(
            np, vectors[added.entities[wave]], learner.labels.vectors[added.labels[wave]]
        ).ideals()
        total = np.zeros((len(reached), vectors.shape[1]), np.float32)
        CPU.add(total, slots, ideals, np.arange(len(slots)), np.ones(len(slots), np.float32))
        vectors[reached] = X["init"] * length * total / (np.linalg.norm(total, axis=1, keepdims=True) + 1e-12)
        placed[reached] = True


def _around(graph: Graph, entities: Index, wanted: Index, rng: np.random.Generator) -> Links:
    """Return up to `wanted` facts of each entity, evenly spaced among its edges, in both directions."""
    offsets, labels, neighbours = graph.edges
    degrees = _degrees(graph, entities)
    taken = np.minimum(degrees, wanted)
    owner, place = spread(taken)
    edges = offsets[entities[owner]] + (place * degrees[owner] + rng.integers(degrees[owner])) // taken[owner]
    return Links(entities[owner], labels[edges], neighbours[edges]).both_ways()


def _degrees(graph: Graph, entities: Index) -> Index:
    return graph.edges.offsets[entities + 1] - graph.edges.offsets[entities]


def _rows(table: NDArray[Any], rows: Index) -> NDArray[Any]:
    """Return a copy of these rows, with zeros for those beyond the table."""
    found = np.zeros((len(rows), *table.shape[1:]), table.dtype)
    inside = rows < len(table)
    found[inside] = table[rows[inside]]
    return found
