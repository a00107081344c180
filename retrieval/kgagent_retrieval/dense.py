"""The two steps of dense search that load an OpenMP runtime. `Isolated` gives each its own process."""

from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray


def encode(folder: NDArray[np.str_], role: NDArray[np.str_], texts: NDArray[np.str_]) -> dict[str, Any]:
    encoder = _encoder(folder.item())
    run = encoder.encode_query if role == "query" else encoder.encode_document
    # One at a time: a batch's padding moves the last digits, so that a result would
    # depend on which of its texts happened to be cached.
    return {"vectors": run(texts.tolist(), batch_size=1, normalize_embeddings=True, show_progress_bar=False)}


def search(query: NDArray[np.float32], vectors: NDArray[np.float32]) -> dict[str, Any]:
    import faiss

    index = faiss.IndexFlatIP(vectors.shape[1])
    index.add(vectors)
    scores, order = index.search(query, len(vectors))
    return {"scores": scores[0], "order": order[0]}


@cache
def _encoder(folder: str) -> Any:
    from sentence_transformers import SentenceTransformer

    return SentenceTransformer(folder, local_files_only=True)
