"""Learning and unlearning facts without retraining.

A small change moves only the vectors that it names, while old facts around them are replayed and held to
their old probabilities. A large one resumes training. Either way a new entity first gets a place from its
neighbours and its text.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from kgagent.embeddings.learning import Learner, Table
from kgagent.embeddings.models import MODELS
from kgagent.embeddings.panels import SIZE, draw_panels
from kgagent.embeddings.plans import Plan
from kgagent.embeddings.processors import CPU, Index
from kgagent.embeddings.sampling import Candidates, Queries, Sampler, popularity, spread
from kgagent.embeddings.text import described
from kgagent.graph.index import Arrays, Graph, Ids, Patch
from kgagent.progress import task

_LARGE = 0.02
"""The share of the graph above which a change resumes training."""

_ANCHOR = 100
"""An entity or relation with this many facts for each changed one is an anchor: it stays where it is."""

_PASSES = 4
_REPLAYS = 4
_PACE = 1.3
_BPACE = 1.0
_FORGET = 1.0
_OVER = 1
_EP = 0.16
_INIT = 1.0
_NEWI = 0.0
_TXT = 1.0
_SHRINK = 1.0


class Links(NamedTuple):
    """Directed edges, in any order."""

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

    def queries(self, most: int = 16) -> Queries:
        order = np.lexsort((self.labels, self.entities))
        return Queries.group(self.entities[order], self.labels[order], self.answers[order], most)


def update(arrays: Arrays, graph: Graph, added: Ids, removed: Ids) -> Patch:
    """Return the patch that takes an embedding's arrays to `graph`, which has `added` and lacks `removed`."""
    added, removed = np.unique(added, axis=0), np.unique(removed, axis=0)
    changed = np.concatenate([added, removed])
    rng = np.random.default_rng([len(graph), *changed[:8].ravel().tolist()])
    large = len(changed) > _LARGE * len(graph)
    revision = Revision(arrays, graph, added, removed, large, rng)
    revision.place()
    if len(graph) and len(changed):
        revision.resume() if large else revision.adjust()
    patch = revision.patch()

    # A panel is drawn anew while its relation is small, and then whenever that has changed by a tenth.
    relations, after = patch["sizes"]
    before = _rows(arrays["sizes"], relations)
    stale = large | (after <= SIZE) | (np.log1p(before) // 0.1 != np.log1p(after) // 0.1)
    labels = (2 * relations[stale, None] + np.arange(2)).ravel()
    patch |= {name: (labels, rows) for name, rows in draw_panels(graph, labels, rng).items()}
    return {name: (rows.astype(np.int64), new) for name, (rows, new) in patch.items() if len(rows)}


class Revision:
    """Copies of the vectors that a change reads, and the ways to revise them.

    A small change copies few entities, so that its cost follows the change and not the graph. Those are
    numbered anew here, by their place in `_read`.
    """

    def __init__(
        self, arrays: Arrays, graph: Graph, added: Ids, removed: Ids, large: bool, rng: np.random.Generator
    ) -> None:
        self._arrays, self._graph, self._plan, self._rng = arrays, graph, Plan.of(arrays), rng
        changed = np.concatenate([added, removed])
        degrees = np.diff(graph.edges.offsets)
        focus, changes = np.unique(changed[:, ::2], return_counts=True)
        replay = _around(graph, focus, changes * (0 if large else _REPLAYS), rng)
        if large or not len(graph):
            self._read = np.arange(len(degrees))
            self._pool = Candidates(self._read, np.zeros(len(degrees), np.float32))
        else:
            pool = Sampler(popularity(degrees), 2 * self._plan.candidates + 4 * len(focus), rng).draw()
            fresh = np.arange(len(arrays["degrees"]), len(degrees))
            self._read = np.unique(np.concatenate([focus, fresh, replay.entities, pool.entities]))
            self._pool = pool._replace(entities=self._read.searchsorted(pool.entities))
        self._added, self._removed, self._replay = map(
            self._local, (Links.of(added), Links.of(removed), replay)
        )
        self._degrees = degrees[self._read]
        self._sizes = np.bincount(graph.edges.labels, minlength=2 * len(graph.relations))
        labels = np.arange(len(self._sizes))
        self._new = (self._read >= len(arrays["degrees"])) | (_rows(arrays["degrees"], self._read) == 0) & (
            self._degrees > 0
        )
        self._new_labels = (labels >= len(arrays["labels"])) | (_rows(arrays["sizes"], labels // 2) == 0) & (
            self._sizes > 0
        )
        self._changes = np.bincount(
            self._read.searchsorted(changed[:, ::2].ravel()), minlength=len(self._read)
        )
        self._label_changes = np.bincount(changed[:, 1], minlength=len(graph.relations)).repeat(2)
        self._moved, self._moved_labels = self._new.copy(), self._new_labels.copy()
        self._entities = _table(arrays["entities"], arrays["entity_inertia"], self._read)
        self._labels = _table(arrays["labels"], arrays["label_inertia"], labels)

    def place(self) -> None:
        """Start new entities where text and placed neighbours expect them, in waves outward (IncDE)."""
        model, (vectors, inertia), added = MODELS[self._plan.model], self._entities, self._added
        self._labels.vectors[self._new_labels] = model.labels(
            self._new_labels.sum(), vectors.shape[1], self._rng
        )
        self._labels.inertia[self._new_labels] = inertia[self._new] = 0
        if not self._new.any():
            return
        placed = ~self._new & (self._degrees > 0)
        length = np.quantile(np.linalg.norm(vectors[placed], axis=1), 0.25) if placed.any() else 1
        if placed.any():
            inertia[self._new] = _NEWI * np.median(inertia[placed, 0] / self._degrees[placed])
        vectors[self._new] = _TXT * described(self._graph, self._read[self._new], self._arrays["words"])
        vectors[self._new] += 0.01 * self._rng.standard_normal(vectors[self._new].shape, np.float32)
        while (
            wave := placed[added.entities] & ~placed[added.answers] & ~self._new_labels[added.labels]
        ).any():
            reached, slots = np.unique(added.answers[wave], return_inverse=True)
            ideals = model(
                np, vectors[added.entities[wave]], self._labels.vectors[added.labels[wave]]
            ).ideals()
            total = np.zeros((len(reached), vectors.shape[1]), np.float32)
            CPU.add(total, slots, ideals, np.arange(len(slots)), np.ones(len(slots), np.float32))
            vectors[reached] += (
                _INIT * length * total / (np.linalg.norm(total, axis=1, keepdims=True) + 1e-12)
            )
            placed[reached] = True

    def adjust(self) -> None:
        """Learn the added facts and unlearn the removed, distilling the old model on replayed ones (TIE)."""
        self._adjust(self._added.queries(), self._removed.queries(most=1), self._replay.queries())

    def resume(self) -> None:
        """Train on the whole graph, for a share of the plan's epochs that grows with the change."""
        removed, queries = self._removed.queries(most=1), Queries.of(self._graph)
        if removed.size:
            self._adjust(self._replay.queries(), removed, self._replay.queries())
        change = min(1, (len(self._added.labels) + len(self._removed.labels)) / (2 * len(self._graph)))
        share = max(float(np.interp(change, [0, 0.08, 0.7, 1], [0, _EP, _EP, 1])), 1 / self._plan.epochs)
        steps = max(self._plan.steps(queries.size, share), 60)
        queries = Queries.join([queries] + [self._added.queries()] * _OVER)
        self._entities.inertia[:] *= _FORGET
        self._labels.inertia[:] *= _FORGET
        self._entities.vectors[:] *= _SHRINK
        learner = Learner(MODELS[self._plan.model], self._entities, self._labels, self._plan.loss, self._rng)
        paces = _BPACE * np.linspace(1, 0, steps, endpoint=False)
        with task("Updating embeddings", steps) as advance:
            for _ in learner.run(queries, self._sampler(), self._plan.batch, paces):
                advance(1)
        self._moved[:] = self._moved_labels[:] = True

    def patch(self) -> Patch:
        """Return the rows that moved, and the counts of facts that changed."""
        moved, labels = self._moved, np.flatnonzero(self._moved_labels)
        counted = self._new | (self._changes > 0)
        relations = np.flatnonzero((self._new_labels | (self._label_changes > 0))[::2])
        return {
            "entities": (self._read[moved], self._entities.vectors[moved]),
            "entity_inertia": (self._read[moved], self._entities.inertia.mean(1)[moved]),
            "degrees": (self._read[counted], self._degrees[counted].astype(np.int32)),
            "labels": (labels, self._labels.vectors[labels]),
            "label_inertia": (labels, self._labels.inertia[labels].mean(1)),
            "sizes": (relations, self._sizes[2 * relations].astype(np.int32)),
        }

    def _adjust(self, *parts: Queries) -> None:
        """Take a few passes over queries to learn, to unlearn and to keep, with anchors held still (ABIE)."""
        free = self._changes * _ANCHOR > self._degrees
        for links in self._added, self._removed:
            # Of two anchors, the lesser must give way.
            free[links.entities[self._degrees[links.entities] <= self._degrees[links.answers]]] = True
        free_labels = self._label_changes * _ANCHOR > self._sizes
        tables = (self._entities, free), (self._labels, free_labels)
        entities, labels = (Table(t.vectors, np.where(f[:, None], t.inertia, np.inf)) for t, f in tables)
        loss = self._plan.loss._replace(relation_weight=0, dropout=0)
        learner, sampler = (
            Learner(MODELS[self._plan.model], entities, labels, loss, self._rng),
            self._sampler(),
        )
        queries, teacher = Queries.join(parts), (entities.vectors.copy(), labels.vectors.copy())
        roles = np.repeat(np.array([1, -1, 0], np.float32), [part.size for part in parts])
        for pace in np.linspace(_PACE, 0, _PASSES, endpoint=False):
            for chosen in np.array_split(self._rng.permutation(queries.size), -(-queries.size // 256)):
                drawn, log_weights = sampler.draw()
                candidates = Candidates(
                    self._pool.entities[drawn], log_weights + self._pool.log_weights[drawn]
                )
                learner.step(queries.take(chosen), candidates, pace, teacher=teacher, roles=roles[chosen])
        self._entities.inertia[free], self._labels.inertia[free_labels] = (
            entities.inertia[free],
            labels.inertia[free_labels],
        )
        self._moved |= free
        self._moved_labels |= free_labels

    def _sampler(self) -> Sampler:
        """Return a sampler of places in the pool."""
        weights = popularity(self._degrees[self._pool.entities]) * np.exp(self._pool.log_weights)
        return Sampler(weights, self._plan.candidates, self._rng)

    def _local(self, links: Links) -> Links:
        return Links(
            self._read.searchsorted(links.entities), links.labels, self._read.searchsorted(links.answers)
        )


def _around(graph: Graph, entities: Index, wanted: Index, rng: np.random.Generator) -> Links:
    """Return up to `wanted` facts of each entity, evenly spaced among its edges, in both directions."""
    offsets, labels, neighbours = graph.edges
    degrees = offsets[entities + 1] - offsets[entities]
    taken = np.minimum(degrees, wanted)
    owner, place = spread(taken)
    edges = offsets[entities[owner]] + (place * degrees[owner] + rng.integers(degrees[owner])) // taken[owner]
    return Links(entities[owner], labels[edges], neighbours[edges]).both_ways()


def _table(vectors: NDArray[np.float32], inertia: NDArray[np.float32], rows: Index) -> Table:
    """Copy these rows. Only each row's mean inertia is stored, which halves the model's size."""
    return Table(_rows(vectors, rows), _rows(inertia, rows)[:, None].repeat(vectors.shape[1], 1))


def _rows(table: NDArray[Any], rows: Index) -> NDArray[Any]:
    """Return a copy of these rows, with zeros for those beyond the table."""
    found = np.zeros((len(rows), *table.shape[1:]), table.dtype)
    inside = rows < len(table)
    found[inside] = table[rows[inside]]
    return found
