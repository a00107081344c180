"""RDF in every syntax, read as facts, names and declarations."""

import hashlib
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import islice
from typing import Any
from urllib.parse import quote, unquote
from xml.parsers import expat

import pyoxigraph as ox

from kgagent.claims import Claim, Declaration, Name, Triple
from kgagent.errors import InputError
from kgagent.formats.columns import bad_row
from kgagent.formats.files import File
from kgagent.formats.records import Unpacker

RDF_KINDS = ("nt", "ttl", "nq", "trig", "n3", "rdf", "jsonld")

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
_TRAITS: dict[str, Any] = {
    OWL + "FunctionalProperty": "single-valued",
    OWL + "InverseFunctionalProperty": "single-headed",
    OWL + "SymmetricProperty": "symmetric",
    OWL + "AsymmetricProperty": "asymmetric",
    OWL + "IrreflexiveProperty": "irreflexive",
}
_BOUNDS: dict[str, Any] = {RDFS + "domain": "domain", RDFS + "range": "range"}
_VOCABULARY = (RDF, RDFS, OWL, XSD)


def syntax(kind: str) -> ox.RdfFormat:
    found = ox.RdfFormat.from_extension(kind)
    assert found is not None
    return found


def quads(file: File) -> Iterator[ox.Quad | Claim]:
    """Yield each statement. In the syntaxes that have one to a line, a bad line is a Claim with a problem."""
    form = syntax(file.kind)
    with file.text() as stream:
        if file.kind in ("nt", "nq"):
            lines = enumerate(stream, 1)
            while block := list(islice(lines, 1000)):
                yield from _lines(block, form, file.name)
            return
        try:
            # Relative IRIs must not depend on the folder that the file lies in.
            yield from ox.parse(
                stream, form, base_iri=f"file:///{quote(file.path.name) * (file.name != '<stdin>')}"
            )
        except SyntaxError as error:
            line = f":{error.lineno}" if error.lineno else ""
            raise InputError(f"{file.name}{line}: not {form.name}: {_cause(error)}. Mend it.") from None


def _lines(block: list[tuple[int, str]], form: ox.RdfFormat, name: str) -> list[ox.Quad | Claim]:
    try:
        return list(ox.parse("".join(line for _, line in block), form))
    except SyntaxError as error:
        if len(block) == 1:
            return [bad_row(f"{name}:{block[0][0]}", f"not {form.name}: {_cause(error)}. Mend the line.")]
        half = len(block) // 2
        return _lines(block[:half], form, name) + _lines(block[half:], form, name)


def _cause(error: SyntaxError) -> str:
    return " ".join(re.sub(r"^Parser error [^:]*: ", "", error.msg).split())[:200].rstrip(".")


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
        elif relation == TYPE and tail in _TRAITS:
            self._declared.append(Declaration(head, _TRAITS[tail]))
        elif tail.startswith((*_VOCABULARY, "_:")):
            return  # Everything is an owl:Thing, and a datatype or a union of classes is no entity's type.
        elif relation == TYPE:
            self._said[head]["type"].append(("", tail))
        elif relation in _BOUNDS:
            self._declared.append(Declaration(head, _BOUNDS[relation], tail))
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
        local = unquote(re.split(r"[/#]", id.rstrip("/#"))[-1]).replace("_", " ") if ":/" in id else id
        return labels[0] if labels else local.strip() or id


def _texts(tagged: Iterable[tuple[str, str]]) -> list[str]:
    """Put English first, then text with no language."""
    return [text for _, text in sorted(tagged, key=lambda t: (t[0].partition("-")[0] != "en", t[0] != ""))]


def is_schema(triple: Triple) -> bool:
    """Whether a statement names or declares something, and so is no fact."""
    _, relation, tail = triple
    return relation in _NAMING or relation in _BOUNDS or (relation == TYPE and tail.startswith(_VOCABULARY))


def rdf_claims(file: File, schema: Schema | None = None) -> Iterator[tuple[ox.Quad | None, list[Claim]]]:
    """Yield each statement with its claims: none if it names or declares, else one for each time span."""
    file.check(loaded=file.kind in ("rdf", "jsonld"))
    if file.kind == "rdf":
        _check_xml(file)
    # This first pass also finds syntax errors before any work is done.
    notes = _notes(file)
    term = _Terms(file)
    seen = set()
    for quad in quads(file):
        if isinstance(quad, Claim):
            yield None, [quad]
            continue
        if file.kind == "n3" and isinstance(quad.graph_name, ox.BlankNode):
            yield quad, []  # Part of a formula: quoted, not asserted.
            continue
        value = quad.object
        triple = head, relation, tail = term(quad.subject), term(quad.predicate), term(value)
        if schema:
            schema.note(triple, getattr(value, "language", None) or "")
        if triple in notes:
            yield quad, [] if triple in seen else notes[triple]
            seen.add(triple)
        elif head.startswith(MINTED_STATEMENT) or is_schema(triple):
            yield quad, []
        else:
            # An empty string is a legal value, and no tail may be empty.
            yield quad, [Claim(head, relation, tail or '""')]


def _check_xml(file: File) -> None:
    """Let expat read it first: unlike the RDF parser, it refuses entities that expand without bound."""
    with file.text() as stream:
        try:
            expat.ParserCreate().Parse(stream.read(), True)
        except expat.ExpatError as error:
            cause = expat.ErrorString(error.code)
            raise InputError(f"{file.name}:{error.lineno}: not RDF/XML: {cause}. Mend it.") from None


class _Terms:
    """Gives ids. Blank nodes are numbered as they appear, under a digest that keeps files apart."""

    def __init__(self, file: File) -> None:
        self._file = file
        self._digest = ""
        self._blanks: dict[str, int] = {}

    def __call__(self, term: Any) -> str:
        if isinstance(term, ox.NamedNode):
            iri = term.value
            return unquote(iri.removeprefix(MINTED_ID)) if iri.startswith(MINTED_ID) else iri
        if isinstance(term, ox.Literal):
            return term.value.strip()
        if isinstance(term, ox.Triple):
            return f"<< {' '.join(map(self, term))} >>"
        if not self._digest:
            with self._file.binary() as stream:
                self._digest = hashlib.file_digest(stream, "sha256").hexdigest()[:10]  # type: ignore[call-overload]
        return f"_:{self._digest}n{self._blanks.setdefault(term.value, len(self._blanks) + 1)}"


def _notes(file: File) -> dict[Triple, list[Claim]]:
    """Gather the dates and provenance that an export attached to its facts."""
    term = _Terms(file)
    parts = {RDF + "subject": "head", RDF + "predicate": "relation", RDF + "object": "tail"}
    statements: dict[str, dict[str, str]] = defaultdict(dict)
    for quad in quads(file):
        if isinstance(quad, ox.Quad) and (node := getattr(quad.subject, "value", "")).startswith(
            MINTED_STATEMENT
        ):
            property = quad.predicate.value
            if property in parts or property.startswith(MINTED_FIELD):
                key = parts.get(property) or unquote(property.removeprefix(MINTED_FIELD))
                statements[node][key] = term(quad.object)
    notes: dict[Triple, list[Claim]] = defaultdict(list)
    unpacker = Unpacker(replace(file.layout, columns={}))
    for node, record in statements.items():
        for claim in unpacker.items(record, f"{file.name}, <{node}>"):
            if isinstance(claim, Claim):
                notes[claim.triple].append(claim)
    return dict(notes)
