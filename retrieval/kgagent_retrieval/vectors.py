"""Sentence embeddings, made on demand and cached."""

import threading
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kgagent_retrieval.database import Database
from kgagent_retrieval.documents import digest
from kgagent_retrieval.errors import RetrievalError
from kgagent_retrieval.models import model_folder

_SCHEMA = "CREATE TABLE IF NOT EXISTS vectors (key BLOB PRIMARY KEY, vector BLOB NOT NULL)"


class Vectors:
    """Compares texts by meaning. The encoder loads only when a text is not in the cache."""

    def __init__(self, path: Path, encoder: str) -> None:
        self.cache = Database(path, _SCHEMA, "It is only a cache: delete it.")
        self._name = encoder
        self._lock = threading.Lock()

    def similarities(self, query: str, texts: Sequence[str]) -> NDArray[np.float32]:
        """Return the cosine of each text with the query, shape (n,)."""
        cosines = np.zeros(len(texts), np.float32)
        if texts:
            import faiss

            vectors = self._embed(texts, "document")
            index = faiss.IndexFlatIP(vectors.shape[1])
            index.add(vectors)
            scores, order = index.search(self._embed([query], "query"), len(texts))
            cosines[order[0]] = scores[0]
        return cosines

    def _embed(self, texts: Sequence[str], role: str) -> NDArray[np.float32]:
        keys = [digest(f"{self._name}\n{role}\n{text}".encode(errors="replace")) for text in texts]
        with self.cache.transaction() as db:
            rows = (db.execute("SELECT key, vector FROM vectors WHERE key = ?", (key,)) for key in keys)
            known = dict(row for found in rows for row in found)
        if missing := {key: text for key, text in zip(keys, texts, strict=True) if key not in known}:
            made = dict(zip(missing, self._encode(list(missing.values()), role), strict=True))
            known |= made
            if self.cache.writable:
                with self.cache.transaction(write=True) as db:
                    db.executemany("INSERT OR IGNORE INTO vectors VALUES (?, ?)", made.items())
        return np.array([np.frombuffer(known[key], "<f2") for key in keys], np.float32)

    def _encode(self, texts: list[str], role: str) -> list[bytes]:
        with self._lock:
            encode = self._encoder.encode_query if role == "query" else self._encoder.encode_document
            # One at a time: a batch's padding moves the last digits, so that a result would
            # depend on which of its texts happened to be cached.
            vectors = encode(texts, batch_size=1, normalize_embeddings=True, show_progress_bar=False)
        return [vector.astype("<f2").tobytes() for vector in vectors]

    @cached_property
    def _encoder(self) -> Any:
        folder = model_folder(self._name)
        from sentence_transformers import SentenceTransformer

        try:
            return SentenceTransformer(str(folder), local_files_only=True)
        except Exception as error:  # Each of its loaders raises errors of its own.
            raise RetrievalError(
                f"Encoder {self._name} cannot be loaded ({type(error).__name__}). "
                f"Name a sentence-transformers model, or delete {folder} if it is damaged."
            ) from error
