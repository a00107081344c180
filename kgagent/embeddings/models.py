"""ComplEx and RotatH, with gradients derived by hand.

A model is made for a batch of queries, each an entity's vector and an edge label's, and scores `Targets`.
Vectors are complex numbers stored as (real, imaginary) pairs. Scores are defined up to a constant a query.
"""

from typing import Any, ClassVar, Literal, Protocol

import numpy as np

from kgagent.embeddings.processors import Index, Matrix, Processor

ModelName = Literal["complex", "rotath"]


class Targets(Protocol):
    """The answers that a batch of queries is scored against. `gradient` is the loss's, by their vectors."""

    def dots(self, queries: Matrix) -> Any: ...

    def squares(self) -> Any: ...

    def back_dots(self, queries: Matrix, slopes: Any, gradient: Matrix) -> Matrix:
        """Add to `gradient`, and return the gradient by `queries`."""

    def back_squares(self, slopes: Any, gradient: Matrix) -> None: ...


class Grid:
    """Every query against every vector: scores (n, K)."""

    def __init__(self, vectors: Matrix) -> None:
        self._vectors = vectors

    def dots(self, queries: Matrix) -> Any:
        return queries @ self._vectors.T

    def squares(self) -> Any:
        return (self._vectors * self._vectors).sum(1)

    def back_dots(self, queries: Matrix, slopes: Any, gradient: Matrix) -> Matrix:
        gradient += slopes.T @ queries
        return slopes @ self._vectors

    def back_squares(self, slopes: Any, gradient: Matrix) -> None:
        gradient += 2 * slopes.sum(0)[:, None] * self._vectors


class Pairs:
    """Query `asked[k]` against `table[answers[k]]`, whose gradient is row `slots[k]`."""

    def __init__(self, on: Processor, table: Matrix, asked: Index, answers: Index, slots: Index) -> None:
        self._on, self._table, self._asked, self._answers, self._slots = on, table, asked, answers, slots

    def dots(self, queries: Matrix) -> Any:
        return self._on.dots(queries, self._asked, self._table, self._answers)

    def squares(self) -> Any:
        return self._on.dots(self._table, self._answers, self._table, self._answers)

    def back_dots(self, queries: Matrix, slopes: Any, gradient: Matrix) -> Matrix:
        self._on.add(gradient, self._slots, queries, self._asked, slopes)
        by_queries = self._on.xp.zeros_like(queries)
        self._on.add(by_queries, self._asked, self._table, self._answers, slopes)
        return by_queries

    def back_squares(self, slopes: Any, gradient: Matrix) -> None:
        self._on.add(gradient, self._slots, self._table, self._answers, 2 * slopes)


class Model(Protocol):
    bilinear: ClassVar[bool]
    """Whether scores are linear in the label's vector, which relation prediction and its penalty need."""

    def __init__(self, xp: Any, entities: Matrix, labels: Matrix) -> None: ...

    @staticmethod
    def labels(count: int, width: int, rng: np.random.Generator) -> Matrix:
        """Return starting vectors for edge labels, given the width of an entity's."""

    def ideals(self) -> Matrix:
        """Return the direction in which each query's best answer lies."""

    def score(self, targets: Targets) -> Any: ...

    def back(self, targets: Targets, slopes: Any, gradient: Matrix) -> None:
        """Take in the loss's slopes by the scores of `targets`, and add to their `gradient`."""

    def gradients(self) -> tuple[Matrix, Matrix]:
        """Return the gradients by `entities` and `labels` of all that `back` took in."""


class ComplEx:
    """Re⟨h, r, conj(t)⟩ (Trouillon et al. 2016)."""

    bilinear: ClassVar[bool] = True

    def __init__(self, xp: Any, entities: Matrix, labels: Matrix) -> None:
        self._xp, self._entities, self._labels = xp, entities, labels
        self._queries = times(xp, entities, labels)
        self._slope: Matrix = 0

    @staticmethod
    def labels(count: int, width: int, rng: np.random.Generator) -> Matrix:
        return 0.01 * rng.standard_normal((count, width), np.float32)

    def ideals(self) -> Matrix:
        return self._queries

    def score(self, targets: Targets) -> Any:
        return targets.dots(self._queries)

    def back(self, targets: Targets, slopes: Any, gradient: Matrix) -> None:
        self._slope += targets.back_dots(self._queries, slopes, gradient)

    def gradients(self) -> tuple[Matrix, Matrix]:
        return over(self._xp, self._slope, self._labels), over(self._xp, self._slope, self._entities)


class RotatH:
    """-‖r ∘ P(h) - P(t)‖², where P projects on the label's hyperplane and r rotates (Le et al. 2021).

    A label's vector is the plane's normal, then the rotation; both are scaled to length 1 here.
    """

    bilinear: ClassVar[bool] = False

    def __init__(self, xp: Any, entities: Matrix, labels: Matrix) -> None:
        count, width = entities.shape
        normals, turns = labels[:, :width], labels[:, width:].reshape(count, width // 2, 2)
        self._xp, self._entities = xp, entities
        self._length = xp.sqrt(_inner(normals, normals) + 1e-12)
        self._moduli = xp.sqrt(turns[..., :1] ** 2 + turns[..., 1:] ** 2 + 1e-12)
        self._normals, self._turns = normals / self._length, (turns / self._moduli).reshape(count, width)
        self._flat = self._project(entities)
        self._turned = times(xp, self._flat, self._turns)
        self._queries = 2 * self._project(self._turned)
        self._by_queries: Matrix = 0
        self._by_normals: Matrix = 0

    @staticmethod
    def labels(count: int, width: int, rng: np.random.Generator) -> Matrix:
        return rng.standard_normal((count, 2 * width), np.float32)

    def ideals(self) -> Matrix:
        return self._queries

    def score(self, targets: Targets) -> Any:
        return targets.dots(self._queries) + targets.dots(self._normals) ** 2 - targets.squares()

    def back(self, targets: Targets, slopes: Any, gradient: Matrix) -> None:
        self._by_queries += targets.back_dots(self._queries, slopes, gradient)
        self._by_normals += targets.back_dots(
            self._normals, 2 * slopes * targets.dots(self._normals), gradient
        )
        targets.back_squares(-slopes, gradient)

    def gradients(self) -> tuple[Matrix, Matrix]:
        xp = self._xp
        by_turned = self._project(2 * self._by_queries)
        by_flat = over(xp, by_turned, self._turns)
        by_normals = self._by_normals
        for vectors, slope in (self._turned, 2 * self._by_queries), (self._entities, by_flat):
            by_normals -= _inner(vectors, self._normals) * slope + _inner(slope, self._normals) * vectors
        shape = (len(by_flat), -1, 2)
        turns, by_turns = self._turns.reshape(shape), over(xp, by_turned, self._flat).reshape(shape)
        along = turns[..., :1] * by_turns[..., :1] + turns[..., 1:] * by_turns[..., 1:]
        by_turns = ((by_turns - along * turns) / self._moduli).reshape(by_flat.shape)
        return self._project(by_flat), xp.hstack([self._project(by_normals) / self._length, by_turns])

    def _project(self, vectors: Matrix) -> Matrix:
        return vectors - _inner(vectors, self._normals) * self._normals


MODELS: dict[ModelName, type[Model]] = {"complex": ComplEx, "rotath": RotatH}


def times(xp: Any, a: Matrix, b: Matrix) -> Matrix:
    """Return a ∘ b."""
    return (a.view(xp.complex64) * b.view(xp.complex64)).view(xp.float32)


def over(xp: Any, a: Matrix, b: Matrix) -> Matrix:
    """Return a ∘ conj(b), which carries a gradient back through `times`."""
    return (a.view(xp.complex64) * b.view(xp.complex64).conj()).view(xp.float32)


def _inner(a: Matrix, b: Matrix) -> Matrix:
    return (a * b).sum(1)[:, None]
