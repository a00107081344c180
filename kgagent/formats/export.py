"""Facts, written for other tools: tables, RDF and Cypher."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import lru_cache
from itertools import chain
from typing import Any
from urllib.parse import quote

import pyoxigraph as ox

from kgagent import literals
from kgagent.claims import Claim, Declaration, Name
from kgagent.formats import ontology
from kgagent.formats.files import RDF_KINDS, PathLike, output_kind, replacing
from kgagent.formats.rdf import syntax
from kgagent.formats.writing import (
    RECORD_KINDS,
    as_text,
    dumps,
    name_columns,
    record_writer,
    with_claim_columns,
)

FACT_KINDS = (*RECORD_KINDS, *RDF_KINDS, "cypher")
_PREFIXES = {
    "rdf": ontology.RDF,
    "rdfs": ontology.RDFS,
    "owl": ontology.OWL,
    "skos": ontology.SKOS,
    "xsd": ontology.XSD,
    "id": ontology.MINTED_ID,
    "statement": ontology.MINTED_STATEMENT,
    "field": ontology.MINTED_FIELD,
}
_DATATYPES = {
    "integer": r"[+-]?\d+",
    "decimal": r"[+-]?\d*\.\d+",
    "double": r"[+-]?[\d.]+[eE][+-]?\d+",
    "date": r"-?\d{4}-\d\d-\d\d",
    "gYearMonth": r"-?\d{4}-\d\d",
    "dateTime": r"-?\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]\d\d:\d\d)?",
}
# An edge that has a description and no predicate still needs one in these formats.
_RELATED = "RELATED_TO"


def write_facts(
    path: PathLike,
    facts: Iterable[Claim],
    names: Mapping[str, Name],
    declarations: Iterable[Declaration] = (),
) -> None:
    """Write facts with their dates, and the provenance in their `extra`, in the format of the extension.

    Tables have a column for each; RDF has an `rdf:Statement`; Cypher has properties on the relationship.
    RDF also has the declarations that OWL and RDFS have a term for.
    """
    kind = "jsonl" if path == "-" else output_kind(path, FACT_KINDS)
    if kind in RECORD_KINDS:
        with record_writer(path, ("head", "relation", "tail")) as write:
            write(_record(fact, names) for fact in facts)
        return
    with replacing(path) as stream:
        if kind == "cypher":
            stream.writelines(f"{line};\n".encode() for line in _cypher(facts, names))
        else:
            facts = list(facts)
            triples = chain(_declared(declarations, facts, names), _triples(facts, names))
            ox.serialize(triples, stream, syntax(kind), prefixes=_PREFIXES)


def _record(fact: Claim, names: Mapping[str, Name]) -> dict[str, Any]:
    record = dict(zip(("head", "relation", "tail"), fact.triple, strict=True)) | name_columns(fact, names)
    return with_claim_columns(record | ({"id": fact.id} if fact.id else {}), fact)


def _details(fact: Claim) -> dict[str, Any]:
    """Return all that is known about a fact besides its triple."""
    known = list(_record(fact, {}).items())[3:]
    return {key: value for key, value in known if value is not None and as_text(value)}


@lru_cache(maxsize=1 << 16)
def rdf_node(id: str) -> ox.NamedNode:
    """Return an id as it is if it is an IRI, else an IRI from which it can be read back."""
    if not id.startswith((ontology.MINTED_ID, ontology.MINTED_STATEMENT)):
        with suppress(ValueError):
            return ox.NamedNode(id)
    return ox.NamedNode(ontology.MINTED_ID + quote(id, safe=""))


def is_value(text: str) -> bool:
    return literals.number(text) is not None or literals.date(text) is not None


def rdf_literal(text: str) -> ox.Literal:
    """Type a number or date whose spelling is already that of XML Schema. The spelling never changes."""
    for datatype, pattern in _DATATYPES.items():
        if re.fullmatch(pattern, text) and is_value(text):
            return ox.Literal(text, datatype=ox.NamedNode(ontology.XSD + datatype))
    return ox.Literal(text)


def _declared(
    declarations: Iterable[Declaration], facts: Sequence[Claim], names: Mapping[str, Name]
) -> Iterator[ox.Triple]:
    terms = {kind: term for term, kind in (ontology.TRAITS | ontology.BOUNDS).items()}
    # A declaration knows its type by name.
    classes = {
        names[fact.tail].name if fact.tail in names else ontology.local_name(fact.tail): fact.tail
        for fact in facts
        if fact.relation == ontology.TYPE
    }
    for relation, kind, value in declarations:
        if kind in terms:
            property, term = (
                (terms[kind], classes.get(value, value)) if value else (ontology.TYPE, terms[kind])
            )
            yield ox.Triple(rdf_node(relation), ox.NamedNode(property), rdf_node(term))


def _triples(facts: Sequence[Claim], names: Mapping[str, Name]) -> Iterator[ox.Triple]:
    entities = {fact.head for fact in facts}
    mentioned: dict[str, None] = {}
    for number, fact in enumerate(facts, 1):
        head, relation = rdf_node(fact.head), rdf_node(fact.relation or _RELATED)
        tail: ox.NamedNode | ox.Literal = rdf_node(fact.tail)
        if tail.value != fact.tail and fact.tail not in entities and not fact.tail.startswith("_:"):
            # Where ids are IRIs, as in a graph that came as RDF, whatever else is a tail is a value.
            from_rdf = relation.value == fact.relation and ":/" in fact.relation
            named = fact.tail in names and names[fact.tail].name != fact.tail
            if not named and (from_rdf or is_value(fact.tail) or len(fact.tail) > 200):
                tail = rdf_literal(fact.tail)
        mentioned |= dict.fromkeys(fact.triple[: 3 if isinstance(tail, ox.NamedNode) else 2])
        yield ox.Triple(head, relation, tail)
        if (details := _details(fact)) or ontology.is_schema(fact.triple):
            statement = ox.NamedNode(f"{ontology.MINTED_STATEMENT}{number}")
            yield ox.Triple(statement, ox.NamedNode(ontology.TYPE), ox.NamedNode(ontology.RDF + "Statement"))
            for part, term in (("subject", head), ("predicate", relation), ("object", tail)):
                yield ox.Triple(statement, ox.NamedNode(ontology.RDF + part), term)
            for key, value in details.items():
                field = ox.NamedNode(ontology.MINTED_FIELD + quote(str(key), safe=""))
                yield ox.Triple(statement, field, rdf_literal(as_text(value)))
    typed = {fact.head for fact in facts if fact.relation == ontology.TYPE}
    for id in mentioned:
        if name := names.get(id):
            said = {
                ontology.RDFS + "label": [name.name],
                ontology.RDFS + "comment": [name.description],
                ontology.SKOS + "altLabel": name.aliases,
                ontology.TYPE_NAME: () if id in typed else name.types,
            }
            for property, texts in said.items():
                for text in filter(None, texts):
                    yield ox.Triple(rdf_node(id), ox.NamedNode(property), ox.Literal(text))


def _cypher(facts: Iterable[Claim], names: Mapping[str, Name]) -> Iterator[str]:
    """Yield statements that can be run twice without doubling anything."""
    yield "CREATE CONSTRAINT entity_id IF NOT EXISTS FOR (n:Entity) REQUIRE n.id IS UNIQUE"
    written = set()
    for fact in facts:
        for id in (fact.head, fact.tail):
            if id not in written:
                written.add(id)
                name = names.get(id, Name(id, id))
                labels = "".join(f", n:{_symbol(kind)}" for kind in name.types)
                properties = _map({"name": name.name, "description": name.description})
                yield f"MERGE (n:Entity {_map({'id': id})}) SET n += {properties}{labels}"
        relation = names[fact.relation].name if fact.relation in names else fact.relation
        details = _details(fact)
        identity = {key: details.pop(key, None) for key in ("valid_from", "valid_to", "statement")}
        edge = f"{_symbol(relation or _RELATED)} {_map({'relation': fact.relation} | identity)}"
        yield (
            f"MATCH (h:Entity {_map({'id': fact.head})}) MATCH (t:Entity {_map({'id': fact.tail})}) "
            f"MERGE (h)-[r:{edge}]->(t)" + (f" SET r += {_map(details)}" if details else "")
        )


def _symbol(name: str) -> str:
    # Cypher reads \u0060 as a backtick even inside backticks, so only word characters are let in.
    local = re.split(r"[/#]", name.rstrip("/#"))[-1] if "://" in name else name
    return "`" + (re.sub(r"\W+", "_", local).strip("_") or "_") + "`"


def _map(properties: Mapping[str, Any]) -> str:
    def value(item: Any) -> str:
        plain = isinstance(item, (bool, float)) or (isinstance(item, int) and abs(item) < 2**63)
        return dumps(item if plain else as_text(item)).decode()

    filled = (f"{_symbol(str(key))}: {value(item)}" for key, item in properties.items() if as_text(item))
    return "{" + ", ".join(filled) + "}"
