"""Vectors from names, descriptions and types: a hashed bag of words, and a ridge map to learned vectors."""

import re
from zlib import crc32

import numpy as np
from numpy.typing import NDArray

from kgagent.claims import Name
from kgagent.embeddings.processors import CPU, Index, Vector
from kgagent.graph.index import Graph

_WORD = re.compile(r"[^\W\d_]{2,}|\b\d{4}\b")
_BUCKETS = 2048
_EXAMPLES = 20_000
_RIDGE = 10
_RARE = 16


def fit_words(graph: Graph, vectors: NDArray[np.float32], rng: np.random.Generator) -> NDArray[np.float32]:
    """Return a vector for each bucket of words, or no rows if text says too little about these entities."""
    nothing = vectors[:0].copy()
    known = np.flatnonzero(np.diff(graph.edges.offsets))
    if len(known) < 200:
        return nothing
    examples = rng.permutation(known)[:_EXAMPLES]
    owners, buckets, weights = _bags(graph, examples)
    if not len(owners):
        return nothing
    from scipy.linalg import solve
    from scipy.sparse import csr_array

    bags, targets = csr_array((weights, (owners, buckets)), (len(examples), _BUCKETS)), vectors[examples]
    spare = len(examples) // 10
    gram = (bags[spare:].T @ bags[spare:]).toarray() + _RIDGE * np.eye(_BUCKETS, dtype=np.float32)
    words = np.ascontiguousarray(solve(gram, bags[spare:].T @ targets[spare:], assume_a="pos"), np.float32)
    # Text is informative if it tells held-out entities apart: the correlation is 0 for meaningless names.
    guessed, actual = bags[:spare] @ words, targets[:spare]
    guessed, actual = guessed - guessed.mean(0), actual - actual.mean(0)
    informative = (guessed * actual).sum() > 0.1 * np.linalg.norm(guessed) * np.linalg.norm(actual)
    return words if informative else nothing


def described(graph: Graph, entities: Index, words: NDArray[np.float32]) -> NDArray[np.float32]:
    """Return the vectors that the entities' text suggests; zeros if there are no `words`."""
    vectors = np.zeros((len(entities), words.shape[1]), np.float32)
    if len(words):
        owners, buckets, weights = _bags(graph, entities)
        CPU.add(vectors, owners, words, buckets, weights)
    return vectors


def lean_on_text(graph: Graph, vectors: NDArray[np.float32], words: NDArray[np.float32]) -> None:
    """Add to the vectors of entities with few facts or none what their text suggests."""
    if len(words):
        degrees = np.diff(graph.edges.offsets)
        rare = np.flatnonzero(degrees <= _RARE)
        vectors[rare] += described(graph, rare, words) / (1 + degrees[rare, None])


def _bags(graph: Graph, entities: Index) -> tuple[Index, Index, Vector]:
    """Return sparse rows of length 1: each word's entity, bucket and weight."""
    bags = [_buckets(graph.entity(entity)) for entity in entities.tolist()]
    sizes = np.array([len(bag) for bag in bags], np.int64)
    owners = np.repeat(np.arange(len(bags)), sizes)
    buckets = np.array([bucket for bag in bags for bucket in bag], np.int64)
    return owners, buckets, (sizes[owners] ** -0.5).astype(np.float32)


def _buckets(name: Name) -> list[int]:
    words = _WORD.findall(f"{name.name} {name.description[:200]}".casefold())
    terms = [*words, *(f"is {kind}" for kind in name.types)]
    return sorted({crc32(term.encode(errors="replace")) % _BUCKETS for term in terms})
