"""Rules as text."""

from collections.abc import Sequence
from typing import NamedTuple

from kgagent.graph.index import Graph
from kgagent.rules.rule import NONE, Rule


class Atom(NamedTuple):
    """A relation between two terms, in the graph's direction. A term is a variable or an entity's number."""

    relation: int
    head: str | int
    tail: str | int


def atoms(rule: Rule) -> list[Atom]:
    """Return a rule's head, then its body. A type is no atom."""

    def atom(label: int, one: str | int, other: str | int) -> Atom:
        return Atom(label >> 1, other, one) if label & 1 else Atom(label >> 1, one, other)

    if rule.constant != NONE:
        body = [atom(label, "X", "A" if rule.end == NONE else rule.end) for label in rule.path]
        return [atom(rule.label, "X", rule.constant), *body]
    way = "XAB"[: len(rule.path)] + "Y"
    return [atom(rule.label, "X", "Y"), *map(atom, rule.path, way, way[1:])]


def written(graph: Graph, rule: Rule, types: Sequence[str]) -> str:
    def term(value: str | int) -> str:
        return value if isinstance(value, str) else graph.entity(value).name

    head, *body = (f"{graph.relation(r).name}({term(one)}, {term(other)})" for r, one, other in atoms(rule))
    if rule.type != NONE:
        body.append(f"type(X, {types[rule.type]})")
    return f"{'not ' * rule.negative}{head} ← {', '.join(body)}"
