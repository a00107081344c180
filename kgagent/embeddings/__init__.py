"""Knowledge graph embeddings that train in seconds and learn single facts in milliseconds."""

from kgagent.embeddings.embedding import Embedding
from kgagent.embeddings.training import train

__all__ = ["Embedding", "train"]
