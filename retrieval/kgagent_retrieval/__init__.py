"""Documents, passages, and links that open at a quote. Knows nothing of graphs.

`fetching.Fetcher` and `wikipedia.Wikipedia` are not imported here: nothing else needs an HTTP client.
"""

from kgagent_retrieval.citations import Check
from kgagent_retrieval.documents import Document, Passage
from kgagent_retrieval.errors import RetrievalError, SourceError
from kgagent_retrieval.intake import Added
from kgagent_retrieval.library import Library
from kgagent_retrieval.links import is_web, link
from kgagent_retrieval.outline import Outline
from kgagent_retrieval.sentences import sentences

__all__ = [
    "Added",
    "Check",
    "Document",
    "Library",
    "Outline",
    "Passage",
    "RetrievalError",
    "SourceError",
    "is_web",
    "link",
    "sentences",
]
