"""RDF in every syntax, read as facts, names and declarations."""

import hashlib
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from typing import Any
from urllib.parse import quote, unquote
from xml.parsers import expat

import pyoxigraph as ox

from kgagent.claims import Claim, Triple
from kgagent.errors import InputError
from kgagent.formats.columns import bad_row
from kgagent.formats.files import File
from kgagent.formats.ontology import MINTED_FIELD, MINTED_ID, MINTED_STATEMENT, RDF, Schema, is_schema
from kgagent.formats.records import Unpacker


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
