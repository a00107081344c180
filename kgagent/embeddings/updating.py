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
from kgagent.graph.arrays import Arrays, Patch
from kgagent.graph.index import Graph, Ids
from kgagent.progress import task

_LARGE = 0.1
"""The share of the graph above which a change resumes training."""

_ANCHOR = 100
"""An entity or relation with this many facts for each changed one is an anchor: it stays where it is."""

_FEW = 100
"""In a change of fewer facts, the others' replays restrain little: each gets more, and smaller steps."""

_CANDIDATES = 192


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
    if len(graph):
        revision.adjust(learn=not large)
        if large:
            revision.resume()
    patch = revision.patch()

    # A panel is drawn anew while its relation is small, and then whenever that has changed by a tenth.
    relations, after = patch["sizes"]
    before = _rows(arrays["sizes"], relations)
    stale = large | (after <= SIZE) | (np.log1p(before) // 0.1 != np.log1p(after) // 0.1)
    labels = (2 * relations[stale, None] + np.arange(2)).ravel()
    patch |= {name: (labels, rows) for name, rows in draw_panels(graph, labels, rng).items()}
    return {name: (rows.astype(np.int64), new) for name, (rows, new) in patch.items() if len(rows)}


class _Rows:
    """Working copies of some entities' or labels' vectors.

    Attributes:
        numbers: The rows copied, ascending.
        facts: How many facts each has after the change.
        changes: How many of the changed facts name it.
        new: Whether it is beyond the stored arrays, or has just got its first fact.
        moved: Whether its vector goes into the patch.
    """

    def __init__(
        self, stored: Table, facts_before: Index, numbers: Index, facts: Index, changed: Index
    ) -> None:
        self.numbers, self.facts = numbers, facts
        self.changes = np.bincount(numbers.searchsorted(changed), minlength=len(numbers))
        self.new = (numbers >= len(facts_before)) | ((_rows(facts_before, numbers) == 0) & (facts > 0))
        self.moved = self.new.copy()
        self.vectors = _rows(stored.vectors, numbers)
        # Only each row's mean inertia is stored, which halves the model's size.
        self.inertia = (_rows(stored.inertia, numbers) * ~self.new)[:, None].repeat(self.vectors.shape[1], 1)

    def anchored(self, free: NDArray[np.bool_]) -> Table:
        """Return the vectors as a table in which only the `free` rows can move."""
        self.moved |= free
        return Table(self.vectors, np.where(free[:, None], self.inertia, np.inf))

    def patch(self, vectors: str, inertia: str) -> Patch:
        numbers = self.numbers[self.moved]
        return {
            vectors: (numbers, self.vectors[self.moved]),
            inertia: (numbers, self.inertia[self.moved].mean(1)),
        }


class Revision:
    """The vectors that a change reads, and the ways to revise them.

    A small change copies few entities, so that its cost follows the change and not the graph. Here an
    entity is numbered by its place among the copies.
    """

    def __init__(
        self, arrays: Arrays, graph: Graph, added: Ids, removed: Ids, large: bool, rng: np.random.Generator
    ) -> None:
        self._graph, self._words, self._rng = graph, arrays["words"], rng
        self._plan = Plan.resumed(arrays, graph)
        self._model = MODELS[self._plan.model]
        # Relation prediction would take a third of the time, and adds nothing in so few steps.
        self._loss = self._plan.loss._replace(relation_weight=0)
        changed = Links.of(np.concatenate([added, removed]))
        degrees = np.diff(graph.edges.offsets)
        focus, changes = np.unique(changed.entities, return_counts=True)
        few = len(added) + len(removed) < _FEW
        self._paces, replays = ((0.7, 0.5, 0.35, 0.15), 16) if few else ((1.3, 1.0, 0.65, 0.3), 4)
        replay = _around(graph, focus, changes * (0 if large else replays), rng)
        if large or not len(graph):
            read = np.arange(len(degrees))
            self._pool = Candidates(read, np.zeros(len(read), np.float32))
        else:
            pool = Sampler(popularity(degrees), 4 * (_CANDIDATES + len(focus)), rng).draw()
            beyond = np.arange(len(arrays["degrees"]), len(degrees))
            read = np.unique(np.concatenate([focus, beyond, replay.entities, pool.entities]))
            self._pool = pool._replace(entities=read.searchsorted(pool.entities))
        self._added, self._removed, self._replay = (
            Links(read.searchsorted(links.entities), links.labels, read.searchsorted(links.answers))
            for links in (Links.of(added), Links.of(removed), replay)
        )
        stored = Table(arrays["entities"], arrays["entity_inertia"])
        self._entities = _Rows(stored, arrays["degrees"], read, degrees[read], changed.entities)
        stored = Table(arrays["labels"], arrays["label_inertia"])
        sizes = np.bincount(graph.edges.labels, minlength=2 * len(graph.relations))
        self._labels = _Rows(stored, arrays["sizes"].repeat(2), np.arange(len(sizes)), sizes, changed.labels)

    def place(self) -> None:
        """Start new entities where text and placed neighbours expect them, in waves outward (IncDE)."""
        entities, labels, added, width = self._entities, self._labels, self._added, self._plan.width
        labels.vectors[labels.new] = self._model.labels(int(labels.new.sum()), width, self._rng)
        if not entities.new.any():
            return
        vectors, placed = entities.vectors, ~entities.new & (entities.facts > 0)
        # A guess starts well short of a learned vector, or it would take many steps to correct.
        length = 0.3 * np.quantile(np.linalg.norm(vectors[placed], axis=1), 0.25) if placed.any() else 0
        start = described(self._graph, entities.numbers[entities.new], self._words)
        vectors[entities.new] = start + 0.01 * self._rng.standard_normal(start.shape, np.float32)
        while (wave := placed[added.entities] & ~placed[added.answers] & ~labels.new[added.labels]).any():
            reached, slots = np.unique(added.answers[wave], return_inverse=True)
            ideals = self._model(
                np, vectors[added.entities[wave]], labels.vectors[added.labels[wave]]
            ).ideals()
            total = np.zeros((len(reached), width), np.float32)
            CPU.add(total, slots, ideals, np.arange(len(slots)), np.ones(len(slots), np.float32))
            vectors[reached] += length * total / (np.linalg.norm(total, axis=1, keepdims=True) + 1e-12)
            placed[reached] = True

    def adjust(self, *, learn: bool = True) -> None:
        """Unlearn the removed facts and learn the added ones.

        The old model is distilled on the replayed facts (TIE), and anchors are held still (ABIE).
        """
        entities, labels = self._entities, self._labels
        free, free_labels = (rows.changes * _ANCHOR > rows.facts for rows in (entities, labels))
        for links in self._added, self._removed:
            # Of two anchors, the lesser must give way.
            free[links.entities[entities.facts[links.entities] <= entities.facts[links.answers]]] = True
        tables = entities.anchored(free), labels.anchored(free_labels)
        learner = Learner(self._model, *tables, self._loss._replace(dropout=0), self._rng)
        teacher, sampler = (entities.vectors.copy(), labels.vectors.copy()), self._sampler(_CANDIDATES)
        parts = {-1: self._removed.queries(most=1), 0: self._replay.queries()}
        if learn:
            parts[1] = self._added.queries()
        queries = Queries.join(list(parts.values()))
        roles = np.repeat(np.array(list(parts), np.float32), [part.size for part in parts.values()])
        if not queries.size:
            return
        batches = -(-queries.size // 256)
        with task("Updating embeddings", len(self._paces) * batches) as advance:
            for pace in self._paces:
                for chosen in np.array_split(self._rng.permutation(queries.size), batches):
                    drawn, log_weights = sampler.draw()
                    rivals = Candidates(
                        self._pool.entities[drawn], log_weights + self._pool.log_weights[drawn]
                    )
                    learner.step(queries.take(chosen), rivals, pace, teacher=teacher, roles=roles[chosen])
                    advance(1)
        entities.inertia[free], labels.inertia[free_labels] = (
            tables[0].inertia[free],
            tables[1].inertia[free_labels],
        )

    def resume(self) -> None:
        """Train on the whole graph for 30% of the epochs, or up to all if nearly every fact is new."""
        entities, labels, queries = self._entities, self._labels, Queries.of(self._graph)
        share = float(np.interp(len(self._added.labels) / (2 * len(self._graph)), [0.7, 1], [0.3, 1]))
        steps = max(self._plan.steps(queries.size, share), 60)
        # Vectors that have settled learn badly until they are shrunk (Ash and Adams 2020).
        entities.vectors *= 0.6
        entities.moved[:] = labels.moved[:] = True
        tables = Table(entities.vectors, entities.inertia), Table(labels.vectors, labels.inertia)
        learner = Learner(self._model, *tables, self._loss, self._rng)
        sampler, paces = self._sampler(self._plan.candidates // 2), np.linspace(1, 0, steps, endpoint=False)
        with task("Updating embeddings", steps) as advance:
            for _ in learner.run(queries, sampler, self._plan.batch, paces):
                advance(1)

    def patch(self) -> Patch:
        """Return the rows that moved, and the counts of facts that changed."""
        entities, labels = self._entities, self._labels
        counted, relations = entities.new | (entities.changes > 0), (labels.new | (labels.changes > 0))[::2]
        counts: Patch = {
            "degrees": (entities.numbers[counted], entities.facts[counted].astype(np.int32)),
            "sizes": (np.flatnonzero(relations), labels.facts[::2][relations].astype(np.int32)),
        }
        return entities.patch("entities", "entity_inertia") | labels.patch("labels", "label_inertia") | counts

    def _sampler(self, count: int) -> Sampler:
        """Return a sampler of places in the pool."""
        weights = popularity(self._entities.facts[self._pool.entities]) * np.exp(self._pool.log_weights)
        return Sampler(weights, count, self._rng)


def _around(graph: Graph, entities: Index, wanted: Index, rng: np.random.Generator) -> Links:
    """Return up to `wanted` facts of each entity, evenly spaced among its edges, in both directions."""
    offsets, labels, neighbours = graph.edges
    degrees = offsets[entities + 1] - offsets[entities]
    taken = np.minimum(degrees, wanted)
    owner, place = spread(taken)
    edges = offsets[entities[owner]] + (place * degrees[owner] + rng.integers(degrees[owner])) // taken[owner]
    return Links(entities[owner], labels[edges], neighbours[edges]).both_ways()


def _rows(table: NDArray[Any], rows: Index) -> NDArray[Any]:
    """Return a copy of these rows, with zeros for those beyond the table."""
    found = np.zeros((len(rows), *table.shape[1:]), table.dtype)
    inside = rows < len(table)
    found[inside] = table[rows[inside]]
    return found
