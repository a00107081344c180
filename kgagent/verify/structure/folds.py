"""Small embeddings that each miss a part of the facts, so that a stored fact has one that never saw it.

They are never updated, which keeps every fact that is added later unseen too.
"""

from collections.abc import Sequence

import numpy as np

from kgagent.embeddings import Embedding
from kgagent.graph.index import Ids
from kgagent.graph.search import Longs
from kgagent.rules.walks import Floats

FOLDS = 5


def lots(rows: Ids) -> Longs:
    """Give each row a fixed number that looks random. Its fold is that modulo `FOLDS`."""
    mixed = (
        rows.astype(np.uint64)
        * np.array([0x9E3779B97F4A7C15, 0xC2B2AE3D27D4EB4F, 0x165667B19E3779F9], np.uint64)
    ).sum(axis=1)
    mixed = (mixed ^ mixed >> np.uint64(31)) * np.uint64(0xBF58476D1CE4E5B9)
    return np.asarray(mixed >> np.uint64(33), np.int64)


def crossed_features(embeddings: Sequence[Embedding], rows: Ids) -> Floats:
    """Return each row's features by the embedding of its fold."""
    features = np.empty((len(rows), len(Embedding.FEATURES)), np.float32)
    folds = lots(rows) % FOLDS
    for fold in np.unique(folds).tolist():
        features[folds == fold] = embeddings[fold].features(rows[folds == fold])
    return features
