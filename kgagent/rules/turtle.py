"""What the Turtle of SWRL and of SHACL have in common."""

from kgagent.formats import ontology
from kgagent.formats.export import rdf_node
from kgagent.graph.index import Graph
from kgagent.graph.names import normalised

_PREFIXES = {
    "rdf": ontology.RDF,
    "rdfs": ontology.RDFS,
    "owl": ontology.OWL,
    "sh": "http://www.w3.org/ns/shacl#",
    "swrl": "http://www.w3.org/2003/11/swrl#",
    "var": "urn:kgagent:variable/",
}
PREAMBLE = [f"@prefix {name}: <{iri}> ." for name, iri in _PREFIXES.items()]


def classes_named(graph: Graph, name: str) -> list[object]:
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
