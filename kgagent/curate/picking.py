"""Which claims a person should label next.

The most uncertain claims are much alike, and teach little more than random ones. So this picks the
labels that would most reduce the variance of a logistic model's predictions, over all uncertain
claims: a greedy I-optimal design, on the terms that fusion fits.
"""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from kgagent.verify.findings import Findings

Mask = NDArray[np.bool_]

_CANDIDATES = 5000
_RELATIONS = 100
# How far each kind of weight is expected to be from zero, as in fusion.
_LEVEL, _SLOPE, _FEATURE = 0.8, 0.1, 0.03


def most_telling(
    findings: Mapping[str, Findings],
    relations: Sequence[str],
    log_odds: NDArray[np.float64],
    labelled: Mask,
    among: Mask,
    limit: int,
) -> list[int]:
    """Return the places of up to `limit` claims `among` those open, best first."""
    doubt = 1 / (2 + 2 * np.cosh(np.clip(log_odds, -30, 30)))
    candidates = np.flatnonzero(among)
    candidates = candidates[np.argsort(-doubt[candidates], kind="stable")[:_CANDIDATES]]
    places, size = np.concatenate([candidates, np.flatnonzero(labelled)]), len(candidates)
    terms = _terms(findings, np.asarray(relations)[places], places) * np.sqrt(
        doubt[places, None], dtype=np.float32
    )
    terms, known = terms[:size], terms[size:]
    spread = terms @ np.linalg.inv(np.eye(terms.shape[1], dtype=np.float32) + known.T @ known)
    felt = spread @ (terms.T @ terms)
    picked: list[int] = []
    for _ in range(min(limit, size)):
        variance = 1 + np.einsum("ij,ij->i", spread, terms)
        gain = np.einsum("ij,ij->i", spread, felt) / variance
        gain[picked] = -np.inf
        picked.append(best := int(gain.argmax()))
        shared = spread @ terms[best] / variance[best]
        felt -= np.outer(shared, felt[best])
        spread -= np.outer(shared, spread[best])
    return list(candidates[picked].tolist())


def _terms(
    findings: Mapping[str, Findings], relations: NDArray[np.str_], places: NDArray[np.intp]
) -> NDArray[np.float32]:
    names, counts = np.unique(relations, return_counts=True)
    member = relations[:, None] == names[np.argsort(-counts, kind="stable")[:_RELATIONS]]
    columns = [np.ones((len(places), 1)), member * _LEVEL]
    for found in findings.values():
        own = np.nan_to_num(found.log_odds[places, None]) * _SLOPE
        features = np.ma.masked_invalid(np.arcsinh(found.features[places]))
        standard = ((features - features.mean(axis=0)) / (features.std(axis=0) + 1e-3)).filled(0)
        columns += [own, member * own, np.clip(standard, -3, 3) * _FEATURE]
    return np.hstack(columns, dtype=np.float32)
