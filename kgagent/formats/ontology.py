"""What RDF says about its terms: their names, types and constraints."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any
from urllib.parse import unquote

from kgagent.claims import Declaration, Name, Triple

RDF = "http://www.w3.org/1999/02/22-rdf-syntax-ns#"
RDFS = "http://www.w3.org/2000/01/rdf-schema#"
OWL = "http://www.w3.org/2002/07/owl#"
SKOS = "http://www.w3.org/2004/02/skos/core#"
XSD = "http://www.w3.org/2001/XMLSchema#"
TYPE = RDF + "type"

# What an export mints: IRIs for ids that are none, and nodes and properties for what is known about a fact.
MINTED_ID = "urn:kgagent:id/"
MINTED_STATEMENT = "urn:kgagent:statement/"
MINTED_FIELD = "urn:kgagent:field/"
TYPE_NAME = "urn:kgagent:typeName"

_SCHEMA_ORG = ("http://schema.org/", "https://schema.org/")
_NAMING = {
    **dict.fromkeys((RDFS + "label", SKOS + "prefLabel"), "label"),
    **dict.fromkeys((RDFS + "comment", SKOS + "definition"), "description"),
    **dict.fromkeys((SKOS + "altLabel", SKOS + "hiddenLabel"), "alias"),
    **{site + "description": "description" for site in _SCHEMA_ORG},
    **{site + "alternateName": "alias" for site in _SCHEMA_ORG},
    TYPE_NAME: "type name",
}
# These are facts that can be wrong, and also name what has no label.
_NAME_FACTS = {"http://xmlns.com/foaf/0.1/name", *(site + "name" for site in _SCHEMA_ORG)}
TRAITS: dict[str, Any] = {
    OWL + "FunctionalProperty": "single-valued",
    OWL + "InverseFunctionalProperty": "single-headed",
    OWL + "SymmetricProperty": "symmetric",
    OWL + "AsymmetricProperty": "asymmetric",
    OWL + "IrreflexiveProperty": "irreflexive",
}
BOUNDS: dict[str, Any] = {RDFS + "domain": "domain", RDFS + "range": "range"}
_VOCABULARY = (RDF, RDFS, OWL, XSD)
# These say something that can be wrong. The rest of OWL builds the schema.
_OWL_FACTS = {OWL + name for name in ("sameAs", "differentFrom", "equivalentClass", "equivalentProperty")}


class Schema:
    """What RDF files say about their terms. It is gathered over all files, as an ontology is often apart."""

    def __init__(self) -> None:
        self._said: dict[str, dict[str, list[tuple[str, str]]]] = defaultdict(lambda: defaultdict(list))
        self._parents: dict[str, list[str]] = defaultdict(list)
        self._declared: list[Declaration] = []

    def note(self, triple: Triple, language: str) -> None:
        head, relation, tail = triple
        if relation in _NAMING or relation in _NAME_FACTS:
            if tail:
                self._said[head][_NAMING.get(relation, "name")].append((language, tail))
        elif relation == TYPE and tail in TRAITS:
            self._declared.append(Declaration(head, TRAITS[tail]))
        elif tail.startswith((*_VOCABULARY, "_:")):
            return  # Everything is an owl:Thing, and a datatype or a union of classes is no entity's type.
        elif relation == TYPE:
            self._said[head]["type"].append(("", tail))
        elif relation in BOUNDS:
            self._declared.append(Declaration(head, BOUNDS[relation], tail))
        elif relation in (RDFS + "subClassOf", OWL + "equivalentClass"):
            self._parents[head].append(tail)
            if relation == OWL + "equivalentClass":
                self._parents[tail].append(head)

    def names(self) -> Iterator[Name]:
        """Yield the names. Types include superclasses, or a declared range would refute true facts."""
        lineages: dict[str, list[str]] = {}
        for id, said in self._said.items():
            types = _texts(said.get("type name", ()))
            for _, kind in said.get("type", ()):
                if kind not in lineages:
                    lineages[kind] = [self._name(ancestor) for ancestor in self._lineage(kind)]
                types += lineages[kind]
            name = self._name(id)
            others = [text for key in ("label", "name", "alias") for text in _texts(said.get(key, ()))]
            description = next(iter(_texts(said.get("description", ()))), "")
            aliases = tuple(dict.fromkeys(text for text in others if text != name))
            yield Name(id, name, description, aliases, tuple(dict.fromkeys(types)))

    def declarations(self) -> list[Declaration]:
        return [d._replace(value=d.value and self._name(d.value)) for d in dict.fromkeys(self._declared)]

    def _lineage(self, kind: str) -> list[str]:
        found = [kind]
        for member in found:
            found += [
                parent for parent in dict.fromkeys(self._parents.get(member, ())) if parent not in found
            ]
        return found

    def _name(self, id: str) -> str:
        said = self._said.get(id, {})
        labels = _texts(said.get("label") or said.get("name", ()))
        return labels[0] if labels else local_name(id)


def local_name(id: str) -> str:
    """Return what a term with no label is called."""
    local = unquote(re.split(r"[/#]", id.rstrip("/#"))[-1]).replace("_", " ") if ":/" in id else id
    return local.strip() or id


def _texts(tagged: Iterable[tuple[str, str]]) -> list[str]:
    """Put English first, then text with no language."""
    return [text for _, text in sorted(tagged, key=lambda t: (t[0].partition("-")[0] != "en", t[0] != ""))]


def is_schema(triple: Triple) -> bool:
    """Whether a statement names or declares something, and so is no fact."""
    _, relation, tail = triple
    if relation.startswith(OWL):
        return relation not in _OWL_FACTS
    return relation in _NAMING or relation in BOUNDS or (relation == TYPE and tail.startswith(_VOCABULARY))
