"""Sentence embeddings, made on demand and cached."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from kgagent_retrieval.database import Database
from kgagent_retrieval.documents import digest
from kgagent_retrieval.errors import RetrievalError
from kgagent_retrieval.isolation import Isolated, IsolatedError
from kgagent_retrieval.models import model_folder

_SCHEMA = "CREATE TABLE IF NOT EXISTS vectors (key BLOB PRIMARY KEY, vector BLOB NOT NULL)"
_DENSE = Path(__file__).with_name("dense.py")


class Vectors:
    """Compares texts by meaning. The encoder loads only when a text is not in the cache."""

    def __init__(self, path: Path, encoder: str) -> None:
        self._cache = Database(path, _SCHEMA, "It is only a cache: delete it.")
        self._name = encoder
        self._encoder = Isolated(_DENSE, "encode")
        self._index = Isolated(_DENSE, "search")

    def similarities(self, query: str, texts: Sequence[str]) -> NDArray[np.float32]:
        """Return the cosine of each text with the query, shape (n,)."""
        cosines = np.zeros(len(texts), np.float32)
        if texts:
            vectors = self._embed(texts, "document")
            try:
                found = self._index(query=self._embed([query], "query"), vectors=vectors)
            except IsolatedError as error:
                raise RetrievalError(f"FAISS failed ({error}). Reinstall faiss-cpu.") from error
            cosines[found["order"]] = found["scores"]
        return cosines

    def close(self) -> None:
        for part in (self._cache, self._encoder, self._index):
            part.close()

    def _embed(self, texts: Sequence[str], role: str) -> NDArray[np.float32]:
        keys = [digest(f"{self._name}\n{role}\n{text}".encode(errors="replace")) for text in texts]
        with self._cache.transaction() as db:
            rows = (db.execute("SELECT key, vector FROM vectors WHERE key = ?", (key,)) for key in keys)
            known = dict(row for found in rows for row in found)
        if missing := {key: text for key, text in zip(keys, texts, strict=True) if key not in known}:
            made = dict(zip(missing, self._encode(list(missing.values()), role), strict=True))
            known |= made
            if self._cache.writable:
                with self._cache.transaction(write=True) as db:
                    db.executemany("INSERT OR IGNORE INTO vectors VALUES (?, ?)", made.items())
        return np.array([np.frombuffer(known[key], "<f2") for key in keys], np.float32)

    def _encode(self, texts: list[str], role: str) -> list[bytes]:
        folder = model_folder(self._name)
        try:
            vectors = self._encoder(folder=str(folder), role=role, texts=texts)["vectors"]
        except IsolatedError as error:
            raise RetrievalError(
                f"Encoder {self._name} cannot be loaded ({error}). "
                f"Name a sentence-transformers model, or delete {folder} if it is damaged."
            ) from error
        return [vector.astype("<f2").tobytes() for vector in vectors]
