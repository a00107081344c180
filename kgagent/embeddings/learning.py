"""One step of learning, shared by training and by updates.

The loss is ComplEx-N3's (Lacroix et al. 2018): a softmax over answers, with a label of its own for each
inverse relation, and a cubic penalty. The softmax is estimated from a sample (Jean et al. 2015). Predicting
the relation from both entities is a second task (Chen et al. 2021).
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from kgagent.embeddings.models import Grid, Model, Pairs, over, times
from kgagent.embeddings.processors import CPU, Index, Matrix, Processor, Vector
from kgagent.embeddings.sampling import Candidates, Queries, Sampler

_NEVER = -1e30
_SHIFTS = 1 << 16
_MEMORY = 2.5
"""About how much higher a fact's log probability is for having been trained on."""


class Table(NamedTuple):
    """Vectors, and the sums of their squared gradients: the more a number has learned, the less it moves."""

    vectors: Matrix
    inertia: Matrix


class Loss(NamedTuple):
    """The weights of the penalty and of relation prediction, the dropout rate, and Adagrad's step size."""

    penalty: float
    relation_weight: float
    dropout: float
    rate: float


class _Pass:
    """A batch's softmax under given vectors, over its exact `answers` and a sample of all others.

    Attributes:
        exact: The probability of each of `answers`, for the query in `asked`.
        sampled: (queries, candidates) probabilities, likewise. Both are multiplied by the query's count.
    """

    def __init__(
        self,
        on: Processor,
        model: Model,
        table: Matrix,
        counts: Vector,
        edges: tuple[Index, Index, Index],
        candidates: Candidates,
    ) -> None:
        asked, answers, _ = edges
        self.grid, self.pairs = Grid(table[on.put(candidates.entities)]), Pairs(on, table, *edges)
        self.sampled, scores = model.score(self.grid), model.score(self.pairs)
        columns = np.minimum(np.searchsorted(candidates.entities, answers), len(candidates.entities) - 1)
        twice = candidates.entities[columns] == answers
        self.sampled[on.put(asked[twice]), on.put(columns[twice])] = _NEVER
        rest = on.softmax(self.sampled, candidates.log_weights)
        totals = rest.copy()
        np.logaddexp.at(totals, asked, scores)
        self.sampled *= on.put(counts * np.exp(rest - totals))[:, None]
        self.exact = counts[asked] * np.exp(scores - totals[asked])


@dataclass
class Learner:
    """Changes its tables in place, touching only the rows that a step reads."""

    model: type[Model]
    entities: Table
    labels: Table
    loss: Loss
    rng: np.random.Generator
    on: Processor = CPU
    _masks: Matrix = field(default=(), init=False)

    def step(
        self,
        batch: Queries,
        candidates: Candidates,
        pace: float = 1,
        *,
        teacher: tuple[Matrix, Matrix] | None = None,
        roles: Vector | None = None,
    ) -> None:
        """Learn the batch's answers, at `pace` times the usual rate.

        Args:
            teacher: Earlier vectors of entities and labels; needs `roles`.
            roles: For each query, 1 to learn its answers, -1 to unlearn its one answer, or 0 to keep the
                teacher's probabilities (distillation).
        """
        on, xp = self.on, self.on.xp
        counts = batch.counts.astype(np.float32)
        asked, answers = batch.edges()
        # A query's own entity is its most tempting wrong answer, so it is not left to the sample.
        own = np.flatnonzero(np.bincount(asked, answers == batch.entities[asked]) == 0)
        truth = np.repeat(np.array([1, 0], np.float32), [len(asked), len(own)])
        asked, answers = np.concatenate([asked, own]), np.concatenate([answers, batch.entities[own]])

        read = np.concatenate([batch.entities, answers, candidates.entities])
        rows, slots = np.unique(read, return_inverse=True)
        head_slots, answer_slots, candidate_slots = np.split(slots, [batch.size, batch.size + len(answers)])
        labels, label_slots = np.unique(batch.labels, return_inverse=True)
        starts, ways = on.put(batch.entities), on.put(batch.labels)
        heads, relations = self.entities.vectors[starts], self.labels.vectors[ways]
        gradient, label_gradient = self._zeros(len(rows), heads), self._zeros(len(labels), relations)
        kept = self._dropout(heads)
        heads *= kept

        model, edges = self.model(xp, heads, relations), (asked, answers, answer_slots)
        now = _Pass(on, model, self.entities.vectors, counts, edges, candidates)
        by_exact, by_sampled = now.exact - truth, now.sampled
        if teacher is not None and roles is not None:
            earlier = self.model(xp, teacher[0][starts] * kept, teacher[1][ways])
            then, held = _Pass(on, earlier, teacher[0], counts, edges, candidates), roles == 0
            first = batch.counts.cumsum() - batch.counts
            signs = np.where(roles < 0, _unlearning(now.exact[first], then.exact[first]), roles)
            by_exact = np.where(held[asked], now.exact - then.exact, signs[asked] * by_exact)
            by_sampled = np.where(held[:, None], by_sampled - then.sampled, signs[:, None] * by_sampled)
            counts, truth = counts * (roles > 0), truth * (roles[asked] > 0)
        by_candidates = self._zeros(len(candidate_slots), heads)
        model.back(now.grid, by_sampled, by_candidates)
        model.back(now.pairs, by_exact, gradient)
        by_heads, by_relations = model.gradients()

        if self.loss.relation_weight and self.model.bilinear:
            # One answer stands for all of its query's, and the batch's labels for all labels.
            chosen = batch.counts.cumsum() - 1 - self.rng.integers(batch.counts)
            tails = self.entities.vectors[on.put(answers[chosen])]
            links, options = over(xp, tails, heads), Grid(self.labels.vectors[on.put(labels)])
            slopes = options.dots(links)
            on.softmax(slopes, np.zeros(len(labels), np.float32))
            slopes[on.put(np.arange(batch.size)), on.put(label_slots)] -= 1
            slopes *= on.put(self.loss.relation_weight * counts)[:, None]
            by_links = options.back_dots(links, slopes, label_gradient)
            by_heads += over(xp, tails, by_links)
            self._scatter(gradient, answer_slots[chosen], times(xp, heads, by_links))

        by_heads *= kept
        self._scatter(gradient, candidate_slots, by_candidates)
        self._scatter(gradient, head_slots, by_heads)
        self._scatter(label_gradient, label_slots, by_relations)
        uses = np.bincount(head_slots, counts, len(rows)) + np.bincount(answer_slots, truth, len(rows))
        label_uses = np.bincount(label_slots, counts) * self.model.bilinear
        penalty, rate = self.loss.penalty, pace * self.loss.rate
        on.descend(*self.entities, rows, gradient, (penalty * uses).astype(np.float32), rate)
        on.descend(*self.labels, labels, label_gradient, (penalty * label_uses).astype(np.float32), rate)

    def run(self, queries: Queries, sampler: Sampler, batch: int, paces: Iterable[float]) -> Iterator[int]:
        """Take a step on a random batch at each pace, yielding the number of steps so far."""
        for done, (pace, chosen) in enumerate(zip(paces, queries.batches(batch, self.rng), strict=False), 1):
            self.step(chosen, sampler.draw(), pace)
            yield done

    def _dropout(self, vectors: Matrix) -> Matrix:
        """Return a random mask: a shifted view of a fixed one, which costs nothing to draw."""
        if not self.loss.dropout:
            return 1
        count, width = vectors.shape
        if len(self._masks) < count * width + _SHIFTS:
            drawn = self.rng.random(2 * count * width + _SHIFTS, np.float32) >= self.loss.dropout
            self._masks = self.on.put(drawn / np.float32(1 - self.loss.dropout))
        return self._masks[int(self.rng.integers(_SHIFTS)) :][: count * width].reshape(count, width)

    def _zeros(self, count: int, like: Matrix) -> Matrix:
        return self.on.xp.zeros((count, like.shape[1]), dtype=like.dtype, device=like.device)

    def _scatter(self, gradient: Matrix, slots: Index, terms: Matrix) -> None:
        self.on.add(gradient, slots, terms, np.arange(len(slots)), np.ones(len(slots), np.float32))


def _unlearning(now: Vector, before: Vector) -> Vector:
    """Return the weight of the loss that takes a fact's probability from `now` to `_MEMORY` below `before`.

    A plain negative weight would never stop, and would hardly start on a fact that is known by heart.
    """
    excess = np.log(now + 1e-30) - np.log(before + 1e-30) + _MEMORY
    return np.asarray(-excess.clip(-1, 1) / np.maximum(1 - now, 1e-3), np.float32)
