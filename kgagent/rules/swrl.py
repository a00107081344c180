"""Rules as SWRL, in its RDF syntax."""

from collections.abc import Iterator, Sequence

from kgagent.formats import ontology
from kgagent.formats.export import is_value, rdf_literal, rdf_node
from kgagent.rules import turtle
from kgagent.rules.book import Book
from kgagent.rules.notation import Atom, atoms
from kgagent.rules.rule import NONE, Measures, Rule
from kgagent.rules.turtle import classes_named

PREAMBLE = [*turtle.PREAMBLE, *(f"var:{name} a swrl:Variable ." for name in "XYAB")]


def implications(book: Book, rules: Sequence[tuple[Rule, Measures]]) -> Iterator[str]:
    """Yield each rule as Turtle, to follow `PREAMBLE`."""
    graph = book.graph
    heads = set(graph.triples[:, 0].tolist())

    def is_literal(relation: int, entity: int) -> bool:
        id, predicate = graph.entity_ids[entity], graph.relation_ids[relation]
        if entity in heads or rdf_node(id).value == id or id.startswith("_:"):
            return False
        named = id in graph.names and graph.names[id].name != id
        return not named and (is_value(id) or (":/" in predicate and rdf_node(predicate).value == predicate))

    def written(atom: Atom) -> str:
        tails = graph.holders(2 * atom.relation + 1)[:1].tolist()
        data = any(
            is_literal(atom.relation, t) for t in (tails if isinstance(atom.tail, str) else [atom.tail])
        )
        head, tail = (
            f"var:{term}" if isinstance(term, str) else make(graph.entity_ids[term])
            for term, make in ((atom.head, rdf_node), (atom.tail, rdf_literal if data else rdf_node))
        )
        return _property_atom(rdf_node(graph.relation_ids[atom.relation]), head, tail, data)

    for rule, measures in rules:
        head, *body = map(written, atoms(rule))
        if rule.type != NONE:
            name = book.rules.types[rule.type]
            classes = classes_named(graph, name)
            body.append(
                f"[ a swrl:ClassAtom ; swrl:classPredicate {classes[0]} ; swrl:argument1 var:X ]"
                if classes
                else _property_atom(rdf_node(ontology.TYPE_NAME), "var:X", rdf_literal(name), True)
            )
        note = rdf_literal(f"Holds in {measures.support} of {measures.cases} cases.")
        yield (
            f"[] a swrl:Imp ; rdfs:label {rdf_literal(book.text(rule))} ; rdfs:comment {note} ;\n"
            f"  swrl:body {_atom_list(body)} ;\n  swrl:head {_atom_list([head])} ."
        )


def _property_atom(predicate: object, one: object, other: object, data: bool) -> str:
    kind = "DatavaluedPropertyAtom" if data else "IndividualPropertyAtom"
    arguments = f"swrl:argument1 {one} ; swrl:argument2 {other}"
    return f"[ a swrl:{kind} ; swrl:propertyPredicate {predicate} ; {arguments} ]"


def _atom_list(parts: Sequence[str]) -> str:
    return (
        f"[ a swrl:AtomList ; rdf:first {parts[0]} ; rdf:rest {_atom_list(parts[1:])} ]"
        if parts
        else "rdf:nil"
    )
