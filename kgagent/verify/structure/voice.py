"""Stored facts in words."""

from functools import lru_cache

from kgagent.claims import Triple
from kgagent.graph.index import Graph
from kgagent.graph.names import relation_words
from kgagent.graph.wording import Wording

_LONGEST = 80


class Voice:
    """Names and clauses by number, each made once."""

    def __init__(self, graph: Graph, wording: Wording) -> None:
        self.graph, self.wording = graph, wording
        self.entity = lru_cache(maxsize=1 << 17)(self._entity)
        self.relation = lru_cache(maxsize=None)(self._relation)
        self.pieces = lru_cache(maxsize=1 << 16)(self._pieces)

    def fact(self, head: int, relation: int, tail: int) -> tuple[str, Triple]:
        """Return a stored row as a clause, and as evidence."""
        return self.entity(head).join(self.pieces(relation, tail)), self.graph.fact(head, relation, tail)

    def _entity(self, number: int) -> str:
        return shortened(self.graph.entity(number).name)

    def _relation(self, number: int) -> str:
        return f"“{relation_words(self.graph.relation(number).name)}”"

    def _pieces(self, relation: int, tail: int) -> list[str]:
        """The words on either side of the head."""
        return self.wording.sentence("\0", self.graph.relation(relation), self.entity(tail)).split("\0")


def shortened(name: str) -> str:
    return name if len(name) <= _LONGEST else f"{name[: _LONGEST - 1]}…"


def sentence(text: str) -> str:
    """Add a stop, and a capital unless the text starts with a name, whose spelling is the user's."""
    return f"T{text[1:]}." if text.startswith("the ") else f"{text}."


def share(part: int, whole: int) -> str:
    """Return `all 12`, `none of the 12` or `5 of the 12`."""
    return (
        f"all {whole:,}"
        if part == whole
        else f"{part:,} of the {whole:,}"
        if part
        else f"none of the {whole:,}"
    )
