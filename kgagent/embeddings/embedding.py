"""A trained embedding: scores, features for the fusion and plausible errors."""

from typing import ClassVar

import numpy as np
from numpy.typing import NDArray

from kgagent.embeddings.models import MODELS, Grid, Model, Pairs
from kgagent.embeddings.panels import ranges
from kgagent.embeddings.plans import model_name
from kgagent.embeddings.processors import CPU, Index
from kgagent.embeddings.sampling import Sampler
from kgagent.embeddings.updating import update
from kgagent.graph.arrays import Arrays, Patch
from kgagent.graph.index import Graph, Ids

Scores = NDArray[np.float32]

_MEASURES = ("score", "log probability", "log rank", "margin", "quantile", "deviation")
_CHUNK = 512


class Embedding:
    """Vectors for entities and edge labels. It never changes its arrays, so threads may share it.

    An entity or relation is *known* when it has a fact. A number of -1, or beyond the arrays, is not.
    """

    FEATURES: ClassVar[tuple[str, ...]] = tuple(f"{side} {m}" for side in ("tail", "head") for m in _MEASURES)

    def __init__(self, arrays: Arrays) -> None:
        self._arrays = dict(arrays)
        self._model = MODELS[model_name(arrays)]
        self._entities, self._labels = arrays["entities"], arrays["labels"]

    def arrays(self) -> Arrays:
        return dict(self._arrays)

    def score(self, rows: Ids) -> Scores:
        """Return uncalibrated scores (n,) of (n, 3) rows, the mean of both directions; NaN if not known."""
        found = np.full(len(rows), np.nan, np.float32)
        known = self._known(rows)
        heads, relations, tails = rows[known].T
        forward = self._against(heads, 2 * relations, tails[:, None])
        found[known] = (forward + self._against(tails, 2 * relations + 1, heads[:, None]))[:, 0] / 2
        return found

    def scores(self, entities: Index, labels: Index, among: Index | None = None) -> Scores:
        """Score every entity, or those `among`, as the answer to n queries.

        The softmax of a row is the distribution of that query's answers. A query whose entity or label
        has no vector gets NaN.
        """
        targets = self._entities if among is None else self._entities[among]
        usable = _within(entities, self._entities) & _within(labels, self._labels)
        found: Scores = self._ask(entities[usable], labels[usable]).score(Grid(targets))
        if usable.all():
            return found
        padded = np.full((len(entities), len(targets)), np.nan, np.float32)
        padded[usable] = found
        return padded

    def features(self, rows: Ids) -> Scores:
        """Return `FEATURES` (n, k) of (n, 3) rows, NaN if not known. Each depends on its own row alone.

        For the tail and then the head, as the answer to the rest of the row: its score; its log probability
        and log rank among all entities; its margin over the best other answer; the share of the relation's
        facts whose answers score lower; and its distance above those in standard deviations. All but the
        score are estimated from the label's panel.
        """
        found = np.full((len(rows), 2, len(_MEASURES)), np.nan, np.float32)
        known = np.flatnonzero(self._known(rows))
        # In order of relation, a panel's vectors stay in the processor's cache.
        known = known[np.argsort(rows[known, 1], kind="stable")]
        for start in range(0, len(known), _CHUNK):
            chunk = known[start : start + _CHUNK]
            heads, relations, tails = rows[chunk].T
            found[chunk, 0] = self._compare(heads, 2 * relations, tails)
            found[chunk, 1] = self._compare(tails, 2 * relations + 1, heads)
        return found.reshape(len(rows), len(self.FEATURES))

    def corrupt(
        self, graph: Graph, rows: Ids, side: int, temperature: float, rng: np.random.Generator
    ) -> Ids:
        """Return `rows` with a plausible but wrong head (`side` 0) or tail (2); -1 where there is none.

        It is drawn by the softmax of score / temperature, from the entities that have that place in a fact
        of the relation. It makes no fact of `graph`, and is neither of the row's own entities.
        """
        wrong = rows.copy()
        wrong[:, side] = -1
        known = np.flatnonzero(self._known(rows))
        labels = 2 * rows[known, 1] + (side == 0)
        distinct = np.unique(labels)
        for label, (answers, counts) in zip(distinct, ranges(graph, distinct), strict=True):
            usable = answers < len(self._entities)
            if not usable.any():
                continue
            members, sampler = known[labels == label], Sampler(usable * counts**0.5, 256, rng)
            for chunk in np.array_split(members, -(-len(members) // 128)):
                chosen, log_weights = sampler.draw()
                options = answers[chosen]
                keys = self.scores(rows[chunk, 2 - side], np.full(len(chunk), label), options) / temperature
                keys += log_weights - np.log(rng.standard_exponential(keys.shape, np.float32) + 1e-30)
                keys[(options == rows[chunk, :1]) | (options == rows[chunk, 2:])] = -np.inf
                wrong[chunk, side] = _best_absent(graph, rows[chunk], side, options, keys)
        return wrong

    def update(self, graph: Graph, added: Ids | None = None, removed: Ids | None = None) -> Patch:
        """Return the change that learns `added` and unlearns `removed`. `graph` is the graph after both."""
        none = np.zeros((0, 3), np.int32)
        return update(
            self._arrays, graph, none if added is None else added, none if removed is None else removed
        )

    def _known(self, rows: Ids) -> NDArray[np.bool_]:
        known = np.ones(len(rows), bool)
        for numbers, name in (rows[:, 0], "degrees"), (rows[:, 1], "sizes"), (rows[:, 2], "degrees"):
            known &= _within(numbers, self._arrays[name])
            known[known] = self._arrays[name][numbers[known]] > 0
        return known

    def _ask(self, entities: Index, labels: Index) -> Model:
        return self._model(np, self._entities[entities], self._labels[labels])

    def _against(self, entities: Index, labels: Index, answers: Index) -> Scores:
        """Score (n, k) answers pair by pair: a matrix product's rounding would depend on the batch."""
        asked, flat = np.repeat(np.arange(len(answers)), answers.shape[1]), answers.ravel()
        found: Scores = self._ask(entities, labels).score(Pairs(CPU, self._entities, asked, flat, flat))
        return found.reshape(answers.shape)

    def _compare(self, entities: Index, labels: Index, answers: Index) -> Scores:
        panel, shares = self._arrays["panel"][labels], self._arrays["panel_shares"][labels]
        weights = self._arrays["panel_weights"][labels] * (panel != answers[:, None])
        scores = self._against(entities, labels, np.column_stack([answers, panel]))
        gaps = scores[:, 1:] - scores[:, :1]
        mean = (shares * gaps).sum(1)
        measures = (
            scores[:, 0],
            -np.log1p((weights * np.exp(gaps.clip(-30, 30))).sum(1)),
            np.log1p((weights * (gaps > 0)).sum(1)),
            -np.where(weights > 0, gaps, -30).max(1),
            0.5 - (shares * np.sign(gaps)).sum(1) / 2,
            -mean / np.sqrt((shares * (gaps - mean[:, None]) ** 2).sum(1) + 0.01),
        )
        return np.stack(measures, axis=1)


def _within(numbers: Index, table: NDArray[np.generic]) -> NDArray[np.bool_]:
    return (numbers >= 0) & (numbers < len(table))


def _best_absent(graph: Graph, rows: Ids, side: int, options: Index, keys: Scores) -> Ids:
    """Return for each row the option with the highest key that makes no fact, or -1."""
    best = np.full(len(rows), -1, np.int32)
    left = np.arange(len(rows))
    while len(left := left[keys[left].max(1) > -np.inf]):
        columns, tried = keys[left].argmax(1), rows[left]
        tried[:, side] = options[columns]
        stored = graph.contains(tried)
        best[left[~stored]] = tried[~stored, side]
        keys[left, columns] = -np.inf
        left = left[stored]
    return best
