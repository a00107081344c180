"""Constraints as SHACL shapes."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from kgagent import literals
from kgagent.claims import Constraint, Declaration
from kgagent.formats import ontology
from kgagent.formats.export import rdf_literal, rdf_node
from kgagent.graph.constraints import BACKING, Constraints
from kgagent.graph.index import Graph
from kgagent.graph.names import normalised
from kgagent.rules.turtle import classes_named


def shapes(graph: Graph, declared: Iterable[Declaration]) -> Iterator[str]:
    """Yield as Turtle the declared constraints, and those that the graph backs without exception."""
    grouped: dict[tuple[str, Constraint], list[str]] = defaultdict(list)
    for relation, kind, value in dict.fromkeys([*declared, *_learned(graph)]):
        grouped[relation, kind].append(value)
    dated = {graph.relation_ids[row[1]] for row in graph.spans}
    type_name = rdf_node(ontology.TYPE_NAME)
    untyped = f"[ sh:property [ sh:path {type_name} ; sh:maxCount 0 ], [ sh:path rdf:type ; sh:maxCount 0 ] ]"
    for (relation, kind), values in grouped.items():
        node = rdf_node(relation)
        back = f"sh:path [ sh:inversePath {node} ]"
        takes = Declaration(relation, kind).takes
        if takes == "type":
            options = [
                f"[ sh:property [ sh:path {type_name} ; sh:hasValue {rdf_literal(spelling)} ] ]"
                for name in values
                for spelling in _spellings(graph, name)
            ]
            options += [f"[ sh:class {iri} ]" for name in values for iri in classes_named(graph, name)]
            # As in a verdict, an entity of no stated type may be anything.
            either = " ".join(options)
            test = (
                f"sh:not [ sh:or ( {either} ) ]"
                if kind.startswith("not")
                else f"sh:or ( {either} {untyped} )"
            )
        elif takes == "number":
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


def _spellings(graph: Graph, name: str) -> list[str]:
    """Verdicts ignore the case of a type's name, and SHACL does not."""
    used = {type for known in graph.names.values() for type in known.types}
    return sorted({name} | {type for type in used if normalised(type) == normalised(name)})
