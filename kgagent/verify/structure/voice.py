"""Stored facts in words."""

import re

from kgagent.claims import Triple
from kgagent.graph.index import Graph
from kgagent.graph.names import quoted, shortened
from kgagent.graph.wording import Wording, plural
from kgagent.memo import memo

_POSSESSED = re.compile(r"the (.+) of \0 is (.+)")
_ONE = re.compile(r"\0 is an? ([^\0]+)")
_PLURALS = {"is": "are", "was": "were", "has": "have"}
_ENDING = re.compile(r"(?:(?<=ch|sh|ss)es|(?<=[xo])es|(?<!s)s)$")


class Voice:
    """Names and clauses by number, each made once."""

    def __init__(self, graph: Graph, wording: Wording) -> None:
        self.graph, self.wording = graph, wording
        self.entity = memo(self._entity, 1 << 17)
        self.relation = memo(self._relation)
        self.pieces = memo(self._pieces, 1 << 16)
        self.predicate = memo(self._predicate, 1 << 16)

    def fact(self, head: int, relation: int, tail: int) -> tuple[str, Triple]:
        """Return a stored row as a clause, and as evidence."""
        return self.entity(head).join(self.pieces(relation, tail)), self.graph.fact(head, relation, tail)

    def _predicate(self, label: int, value: int, several: bool = True) -> str:
        """Say what entities with an edge do: `play piano`. A value of -1 is any."""
        relation, have, are = self.relation(label >> 1), *(("have", "are") if several else ("has", "is"))
        if value < 0:
            return f"{are} a value of {relation}" if label & 1 else f"{have} a value for {relation}"
        name = self.entity(value)
        head, tail = (name, "\0") if label & 1 else ("\0", name)
        clause = self.wording.sentence(head, self.graph.relation(label >> 1), tail)
        if several and (one := _ONE.fullmatch(clause)):
            return f"are {plural(one[1])}"
        if clause.startswith("\0 ") and clause.count("\0") == 1:
            verb, _, rest = clause[2:].partition(" ")
            many = _PLURALS.get(verb) or _ENDING.sub("", re.sub("(?<=..)ies$", "y", verb))
            return f"{many if several else verb} {rest}"
        if possessed := _POSSESSED.fullmatch(clause):
            return f"{have} the {possessed[1]} {possessed[2]}"
        return f"{are} the {relation} of {name}" if label & 1 else f"{have} {relation} {name}"

    def _entity(self, number: int) -> str:
        return shortened(self.graph.entity(number).name)

    def _relation(self, number: int) -> str:
        return quoted(self.graph.relation(number))

    def _pieces(self, relation: int, tail: int) -> list[str]:
        """The words on either side of the head."""
        return self.wording.sentence("\0", self.graph.relation(relation), self.entity(tail)).split("\0")


def sentence(text: str) -> str:
    """Add a stop, and a capital unless the text starts with a name, whose spelling is the user's."""
    return f"T{text[1:]}." if text.startswith("the ") else f"{text}."


def share(part: int, whole: int) -> str:
    """Return `all 12`, `none of the 12` or `5 of the 12`."""
    if part == whole:
        return f"all {whole:,}"
    return f"{part:,} of the {whole:,}" if part else f"none of the {whole:,}"
