"""Rules for other tools: AnyBURL's text, SWRL, and constraints as SHACL."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import Literal
from urllib.parse import unquote

from kgagent import literals
from kgagent.claims import Constraint, Declaration
from kgagent.errors import InputError
from kgagent.formats import Layout, ontology
from kgagent.formats.export import is_value, rdf_literal, rdf_node
from kgagent.formats.files import File, PathLike, replacing
from kgagent.graph.constraints import BACKING, Constraints
from kgagent.graph.index import Graph
from kgagent.graph.names import normalised
from kgagent.rules.book import IN_FORCE, Book, Outcome
from kgagent.rules.listing import every_rule
from kgagent.rules.notation import Atom, atoms
from kgagent.rules.rule import NONE, Measures, Rule

Format = Literal["anyburl", "swrl", "shacl"]

_Counted = Sequence[tuple[Rule, Measures]]
_RESERVED = re.compile(r'[\s(),%"∧&←→<>=]|^[A-Z?¬]$|^\?')
_PREFIXES = {
    "rdf": ontology.RDF,
    "rdfs": ontology.RDFS,
    "owl": ontology.OWL,
    "sh": "http://www.w3.org/ns/shacl#",
    "swrl": "http://www.w3.org/2003/11/swrl#",
    "var": "urn:kgagent:variable/",
}


def export_rules(book: Book, path: PathLike, format: Format, limit: int | None = None) -> int:
    """Write the surest `limit` rules in force, or for SHACL the constraints, and return how many.

    Neither rule format has negation, and AnyBURL's has no types. SWRL has no confidence either, so it gets
    only the rules that a person approved or that hold in nine cases of ten.
    """
    if format == "shacl":
        items = list(_shapes(book.graph, [*book.graph.declarations, *book.declarations()]))
    elif format in ("anyburl", "swrl"):
        rules = list(islice(_in_force(book, format), limit))
        items = list(_anyburl(book.graph, rules) if format == "anyburl" else _swrl(book, rules))
    else:
        raise InputError(f"{format!r} is not a format for rules. Use anyburl, swrl or shacl.")
    opening = [f"@prefix {name}: <{iri}> ." for name, iri in _PREFIXES.items() if format != "anyburl"]
    if format == "swrl":
        opening += [f"var:{name} a swrl:Variable ." for name in "XYAB"]
    with replacing(path) as stream:
        stream.writelines(f"{item}\n".encode() for item in (*opening, *items))
    return len(items)


def import_rules(book: Book, path: PathLike, layout: Layout | None = None) -> list[Outcome]:
    """Test a file's rules, one a line, on the graph. The counts that AnyBURL puts first are ignored."""
    file = File.at(path, layout or Layout())
    file.check()
    with file.text() as stream:
        lines = [line.strip().rpartition("\t")[2] for line in stream if line.strip() and line[0] != "#"]
    return book.screen(lines, "imported", unquote)


def _in_force(book: Book, format: Format) -> Iterator[tuple[Rule, Measures]]:
    for rule, measures, _ in every_rule(book):
        status = book.entries[rule].status if rule in book.entries else "kept"
        if isinstance(rule, Rule) and not rule.negative and status in IN_FORCE:
            sure = status == "approved" or measures.support >= max(0.9 * measures.cases, 10)
            if sure if format == "swrl" else rule.type == NONE:
                yield rule, measures


def _anyburl(graph: Graph, rules: _Counted) -> Iterator[str]:
    def escaped(id: str) -> str:
        return _RESERVED.sub(lambda found: "".join(f"%{byte:02X}" for byte in found[0].encode()), id)

    for rule, measures in rules:
        # There the variable of a head is X on the left and Y on the right.
        names = {"X": "Y"} if rule.label & 1 else {}
        head, *body = (
            f"{escaped(graph.relation_ids[relation])}("
            + ",".join(names.get(t, t) if isinstance(t, str) else escaped(graph.entity_ids[t]) for t in terms)
            + ")"
            for relation, *terms in atoms(rule)
        )
        yield f"{measures.cases}\t{measures.support}\t{measures.confidence:.6f}\t{head} <= {', '.join(body)}"


def _swrl(book: Book, rules: _Counted) -> Iterator[str]:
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
            classes = _classes(graph, name)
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


def _classes(graph: Graph, name: str) -> list[object]:
    """Return the classes in the graph's rdf:type facts whose members all have a type of this name."""
    if ontology.TYPE not in graph.relations:
        return []
    label, key = 2 * graph.relations[ontology.TYPE] + 1, normalised(name)
    found = [
        kind
        for kind in graph.holders(label).tolist()
        if all(key in map(normalised, graph.entity(each).types) for each in graph.neighbours(kind, label))
    ]
    found.sort(key=lambda kind: normalised(graph.entity(kind).name) != key)
    return [rdf_node(graph.entity_ids[kind]) for kind in found]


def _learned(graph: Graph) -> Iterator[Declaration]:
    """Yield the constraints that enough facts back without exception."""
    constraints = Constraints(graph)
    for id, relation in graph.relations.items():
        shape = constraints.shape(relation)
        if shape.heads >= BACKING and not shape.plural_heads:
            yield Declaration(id, "single-valued")
        if shape.tails >= BACKING and not shape.plural_tails:
            yield Declaration(id, "single-headed")
        if shape.facts >= BACKING and not shape.loops:
            yield Declaration(id, "irreflexive")
        if (
            shape.facts >= BACKING
            and shape.both
            and not shape.mirrored + shape.loops
            and constraints.asymmetric(relation)
        ):
            yield Declaration(id, "asymmetric")


def _shapes(graph: Graph, declared: Iterable[Declaration]) -> Iterator[str]:
    grouped: dict[tuple[str, Constraint], list[str]] = defaultdict(list)
    for relation, kind, value in dict.fromkeys([*declared, *_learned(graph)]):
        grouped[relation, kind].append(value)
    dated = {graph.relation_ids[row[1]] for row in graph.spans}
    type_name = rdf_node(ontology.TYPE_NAME)
    untyped = f"[ sh:property [ sh:path {type_name} ; sh:maxCount 0 ], [ sh:path rdf:type ; sh:maxCount 0 ] ]"
    for (relation, kind), values in grouped.items():
        node = rdf_node(relation)
        back = f"sh:path [ sh:inversePath {node} ]"
        if kind.endswith(("domain", "range")):
            options = [
                f"[ sh:property [ sh:path {type_name} ; sh:hasValue {rdf_literal(spelling)} ] ]"
                for name in values
                for spelling in _spellings(graph, name)
            ]
            options += [f"[ sh:class {iri} ]" for name in values for iri in _classes(graph, name)]
            # As in a verdict, an entity of no stated type may be anything.
            either = " ".join(options)
            test = (
                f"sh:not [ sh:or ( {either} ) ]"
                if kind.startswith("not")
                else f"sh:or ( {either} {untyped} )"
            )
        elif kind in ("minimum", "maximum"):
            bound = (max if kind == "minimum" else min)(literals.number(value) or 0 for value in values)
            test = f"sh:{kind[:3]}Inclusive {rdf_literal(repr(bound))}"
        elif kind.startswith("single") and relation in dated:
            continue  # One value at a time is more than SHACL Core can say.
        else:
            test = {
                "single-valued": f"sh:property [ sh:path {node} ; sh:maxCount 1 ]",
                "single-headed": f"sh:property [ {back} ; sh:maxCount 1 ]",
                "symmetric": f"sh:property [ {back} ; sh:equals {node} ; sh:severity sh:Info ]",
                "asymmetric": f"sh:property [ {back} ; sh:disjoint {node} ]",
                "irreflexive": f"sh:disjoint {node}",
            }[kind]
        tails = kind.endswith("range") or kind in ("minimum", "maximum", "single-headed")
        label = rdf_literal(f"{graph.name(relation).name}: {kind} {' or '.join(values)}".strip())
        target = f"sh:target{'Objects' if tails else 'Subjects'}Of {node}"
        yield f"[] a sh:NodeShape ; rdfs:label {label} ;\n  {target} ;\n  {test} ."


def _spellings(graph: Graph, name: str) -> list[str]:
    """Verdicts ignore the case of a type's name, and SHACL does not."""
    used = {type for known in graph.names.values() for type in known.types}
    return sorted({name} | {type for type in used if normalised(type) == normalised(name)})
