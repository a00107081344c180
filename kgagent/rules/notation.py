"""Rules and constraints as text, written and read."""

import json
import re
from collections.abc import Callable, Sequence
from typing import NamedTuple, cast, get_args

from kgagent.claims import Constraint, Declaration
from kgagent.errors import InputError
from kgagent.graph.index import Graph
from kgagent.graph.linking import Linker, Match
from kgagent.graph.names import normalised
from kgagent.rules.rule import NONE, Rule

KINDS: tuple[str, ...] = get_args(Constraint)

_QUOTED = r'"(?:[^"\\]|\\.)*"'
_TERM = rf'\s*({_QUOTED}|[^\s(),"][^(),"]*)\s*'
_ATOM = re.compile(rf'\s*({_QUOTED}|[^\s()",∧&][^()"]*)\({_TERM}(?:,{_TERM})?\)\s*(?:[,∧&]|and\b|AND\b|$)')
_ARROW = re.compile(rf"{_QUOTED}|(←|<--?|<=|:-\s)|(→|--?>|=>)")
_VARIABLE = re.compile(r"[A-Z]|\?\w+")
_NOT = re.compile(r"\s*(?:not\s|¬)", re.IGNORECASE)
_SPECIAL = re.compile(r'[(),"∧&←→\x00-\x1f]|<[-=]|[-=]>|:-|^[A-Z]?$|^[?¬\s]|^(?i:not\s|type$)|\s$')
_SHAPES = "Write a chain of up to three atoms from X to Y, or one atom on X when the head has a constant."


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


def written(graph: Graph, rule: Rule | Declaration, types: Sequence[str], *, ids: bool = False) -> str:
    """Return text that `Parser` reads back. Names may be ambiguous; `ids` never are."""

    def called(id: str) -> str:
        return _quoted(id if ids else graph.name(id).name)

    def term(value: str | int) -> str:
        return value if isinstance(value, str) else called(graph.entity_ids[value])

    if isinstance(rule, Declaration):
        return f"{rule.kind}({called(rule.relation)}{f', {_quoted(rule.value)}' if rule.value else ''})"
    head, *body = (f"{called(graph.relation_ids[r])}({term(a)}, {term(b)})" for r, a, b in atoms(rule))
    if rule.type != NONE:
        body.append(f"type(X, {_quoted(types[rule.type])})")
    return f"{'not ' * rule.negative}{head} ← {', '.join(body)}"


class Parser:
    """Reads rules and constraints, by names or ids. `types` are those that a typed rule may use."""

    def __init__(self, graph: Graph, types: Sequence[str], decode: Callable[[str], str] = str) -> None:
        """`decode` is tried on a name that the graph does not know as it stands."""
        self._graph, self._linker, self._decode = graph, Linker(graph), decode
        self._types = {normalised(name): number for number, name in enumerate(types)}
        self._types |= {name: number for number, name in enumerate(types)}

    def parse(self, text: str) -> Rule | Declaration:
        """Raises `InputError` with what is wrong and how to write it."""
        text = text.strip().removesuffix(".")
        arrows = [found for found in _ARROW.finditer(text) if found.lastindex]
        if len(arrows) != 1:
            return self._constraint(text)
        head, body = (text[: arrows[0].start()], text[arrows[0].end() :])[:: 1 if arrows[0][1] else -1]
        if negative := _NOT.match(head):
            head = head[negative.end() :]
        rule = self._from_atoms(head, body) if "(" in body else self._from_chain(head, body)
        rule = rule.mirrored() if rule.constant == NONE and rule.label & 1 else rule
        if rule.path == (rule.label,) and rule.end in (NONE, rule.constant):
            raise InputError("The body only repeats the head. Give it another relation or value.")
        return rule._replace(negative=int(bool(negative)))

    def relation(self, text: str) -> int:
        return self._number(self._linker.relation, text, "relation")

    def _number(self, link: Callable[[str], Match], text: str, kind: str) -> int:
        name = _unquoted(text)
        match = link(name) if link(name).candidates else link(self._decode(name))
        if len(match.candidates) > 1:
            raise InputError(f"{name!r} may mean {' or '.join(match.candidates[:3])}. Use its id.")
        if match.number < 0:
            raise InputError(f"The graph has no {kind} {name!r}. Check the name, or accept a fact with it.")
        return match.number

    def _constraint(self, text: str) -> Declaration:
        found = _ATOM.fullmatch(text)
        kind = found[1].strip().lower().replace("_", "-").replace(" ", "-") if found else ""
        if not found or kind not in KINDS:
            raise InputError(
                "Not a rule or a constraint. Write one like `speaks(X, Y) <- lives in(X, A), language(A, Y)` "
                "or `range(capital, city)`."
            )
        declaration = Declaration._make((found[2], kind, _unquoted(found[3] or "")))
        if not declaration.complete:
            raise InputError(f"Write it as {kind}(relation{declaration.takes and ', '}{declaration.takes}).")
        return declaration._replace(relation=self._graph.relation_ids[self.relation(found[2])])

    def _from_chain(self, head: str, body: str) -> Rule:
        """Read `aunt <- sister, inv_child`, in which each step leaves from the end of the last."""

        def label(text: str) -> int:
            inverse = text.startswith("inv_") and text not in self._graph.relations
            return 2 * self.relation(text[4:] if inverse else text) + inverse

        steps = [step.strip() for step in re.findall(rf"\s*{_QUOTED}|[^,]+", body) if step.strip()]
        if not 1 <= len(steps) <= 3:
            raise InputError(f"The body has {len(steps)} steps. {_SHAPES}")
        return Rule(label(head.strip()), *map(label, steps))

    def _from_atoms(self, head_text: str, body_text: str) -> Rule:
        heads, parts = _split(head_text), _split(body_text)
        if len(heads) != 1 or len(parts) > 3:
            raise InputError(f"The rule has too many atoms. {_SHAPES}")
        relation, start, end = self._atom(*heads[0])
        label = 2 * relation
        if isinstance(start, int):
            label, start, end = label + 1, end, start
        if isinstance(start, int) or start == end or (isinstance(end, int) and len(parts) > 1):
            raise InputError(f"This shape of rule is not supported. {_SHAPES}")
        if isinstance(end, int) and parts[0][:2] == ("type", start):
            name = _unquoted(parts[0][2])
            if (number := self._types.get(name, self._types.get(normalised(name)))) is None:
                raise InputError(f"{name!r} is not one of the graph's common types. Check the names file.")
            return Rule(label, constant=end, type=number)
        body, way, path = [self._atom(*part) for part in parts], [start], []
        while next_ := [atom for atom in body if way[-1] in atom[1:]]:
            body.remove(atom := next_[0])
            path.append(2 * atom.relation + (atom.head != way[-1]))
            way.append(cast(str, atom.tail if atom.head == way[-1] else atom.head))
        if not body and len(set(way)) == len(way):
            if isinstance(end, int):
                return Rule(label, path[0], constant=end, end=way[1] if isinstance(way[1], int) else NONE)
            if way[-1] == end and all(isinstance(term, str) for term in way):
                return Rule(label, *path)
        raise InputError(f"The body does not lead from {start} to the head's other end. {_SHAPES}")

    def _atom(self, relation: str, *terms: str) -> Atom:
        head, tail = (
            term if _VARIABLE.fullmatch(term) else self._number(self._linker.entity, term, "entity")
            for term in terms
        )
        return Atom(self.relation(relation), head, tail)


def _split(text: str) -> list[tuple[str, str, str]]:
    parts: list[tuple[str, str, str]] = []
    place, text = 0, text.strip()
    while place < len(text) or not parts:
        found = _ATOM.match(text, place)
        if not found or not found[3]:
            raise InputError(
                f"Cannot read {text[place:][:40].strip()!r} as relation(X, Y). "
                'Put a name that has commas or brackets in "quotes".'
            )
        parts.append((found[1].strip(), found[2].strip(), found[3].strip()))
        place = found.end()
    return parts


def _quoted(name: str) -> str:
    return json.dumps(name, ensure_ascii=False) if _SPECIAL.search(name) else name


def _unquoted(text: str) -> str:
    text = text.strip()
    try:
        return str(json.loads(text)) if text.startswith('"') else text
    except ValueError as error:
        raise InputError(
            f"Cannot read the name {text}. Escape quotes and backslashes as JSON does."
        ) from error
