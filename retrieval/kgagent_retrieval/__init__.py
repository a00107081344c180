"""Documents, passages, and links that open at a quote. Knows nothing of graphs."""

from kgagent_retrieval.documents import Document, Passage
from kgagent_retrieval.errors import RetrievalError, SourceError
from kgagent_retrieval.intake import Added
from kgagent_retrieval.library import Library
from kgagent_retrieval.links import link
from kgagent_retrieval.outline import Outline
from kgagent_retrieval.sentences import sentences

__all__ = [
    "Added",
    "Document",
    "Library",
    "Outline",
    "Passage",
    "RetrievalError",
    "SourceError",
    "link",
    "sentences",
]
