"""Stated types that an entity's facts do not bear out."""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from kgagent.graph.index import Graph

_HOLDERS = 3  # A type with fewer other holders has no profile to compare with.
_CHUNK = 1024


class TypeFit(NamedTuple):
    """How alike an entity's facts are to those of the others with its `type`, and with the `best` type.

    Likenesses are cosines. `usual` is the mean over the type's holders.
    """

    entity: int
    type: str
    likeness: float
    usual: float
    best: str
    best_likeness: float

    @property
    def suspicion(self) -> float:
        """From 0, where it is like its fellows, to 1, where it is nothing like them but like another type."""
        return max(self.best_likeness - self.likeness, 0) * max(1 - self.likeness / (self.usual + 1e-9), 0.05)


def type_fits(graph: Graph) -> list[TypeFit]:
    """Judge each stated type with the entity left out of that type's profile, most suspect first."""
    numbers: dict[str, int] = {}
    pairs = [
        (entity, numbers.setdefault(type, len(numbers)))
        for entity, id in enumerate(graph.entity_ids)
        for type in dict.fromkeys(graph.name(id).types)
    ]
    if not pairs:
        return []
    entities, types = np.array(pairs).T
    names, vectors = list(numbers), _vectors(graph)
    holds = sparse.csr_array((np.ones(len(pairs)), (entities, types)), (len(graph.entities), len(names)))
    profiles, holders = holds.T @ vectors, np.bincount(types)
    squares, own = (matrix.multiply(matrix).sum(axis=1) for matrix in (profiles, vectors))
    likeness, best, best_likeness = np.zeros(len(pairs)), np.zeros(len(pairs), int), np.zeros(len(pairs))
    for start in range(0, len(pairs), _CHUNK):
        part = slice(start, start + _CHUNK)
        dots, member = (vectors[entities[part]] @ profiles.T).toarray(), holds[entities[part]].toarray()
        itself = member * own[entities[part], None]
        cosines = (dots - itself) / np.sqrt(np.maximum(squares - 2 * dots * member + itself, 1e-6))
        likeness[part] = cosines[np.arange(len(dots)), types[part]]
        cosines *= holders - member >= _HOLDERS
        best[part], best_likeness[part] = cosines.argmax(axis=1), cosines.max(axis=1)
    usual = np.bincount(types, likeness) / holders
    fits = [
        TypeFit(
            int(entities[at]),
            names[types[at]],
            likeness[at],
            usual[types[at]],
            names[best[at]],
            best_likeness[at],
        )
        for at in np.flatnonzero((holders[types] > _HOLDERS) & (own[entities] > 0))
    ]
    return sorted(fits, key=lambda fit: -fit.suspicion)


def _vectors(graph: Graph) -> Any:
    """Describe each entity by its roles and, at half the weight, its edges; rare ones count more."""
    size, (_, labels, neighbours) = len(graph.entities), graph.edges
    blocks = []
    for keys, weight in (labels, 1.0), (labels.astype(np.int64) * size + neighbours, 0.5):
        distinct, columns = np.unique(keys, return_inverse=True)
        has = sparse.csr_array((np.ones(len(keys)), (graph.owners, columns)), (size, len(distinct))).sign()
        counts = has.sum(axis=0)
        block = has.multiply(np.log(1 + size / counts) * (counts > 1))
        blocks.append(weight * _unit(block))
    return _unit(sparse.hstack(blocks))


def _unit(rows: Any) -> Any:
    return rows.multiply(1 / np.sqrt(rows.multiply(rows).sum(axis=1) + 1e-12)[:, None]).tocsr()
