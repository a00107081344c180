"""GraphRAG's Parquet tables and LightRAG's GraphML, whose edges have a description and no predicate."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from xml.etree import ElementTree

from kgagent.claims import Claim, Name
from kgagent.errors import InputError
from kgagent.formats.columns import text_of
from kgagent.formats.files import File
from kgagent.formats.records import Unpacker, json_records, node_name
from kgagent.formats.tables import open_table

_SEP = "<SEP>"


def with_text_units(file: File, claims: Iterator[Claim]) -> Iterator[Claim | Name]:
    """Give GraphRAG's relationships their text and their entities' names, from the tables beside them."""

    def records(kind: str) -> Iterator[dict[str, object]]:
        for name in (f"{kind}.parquet", f"create_final_{kind}.parquet"):
            if other := file.beside(name):
                table = open_table(other)
                yield from (dict(zip(table.header, row.cells, strict=True)) for row in table.rows)
                return

    for entity in records("entities"):
        if title := text_of(entity.get("title", entity.get("name"))):
            yield node_name(title, entity, entity.get("type"))
    units = {text_of(unit.get("id")): text_of(unit.get("text")) for unit in records("text_units")}
    for claim in claims:
        ids = claim.extra["text_unit_ids"]
        yield replace(claim, text=claim.text or _passage(units, ids if isinstance(ids, list) else [ids]))


def _passage(chunks: Mapping[str, str], ids: list[str]) -> str | None:
    return "\n\n".join(chunks[id] for id in dict.fromkeys(ids) if chunks.get(id)) or None


def parse_graphml(file: File) -> ElementTree.Element:
    file.check(loaded=True)
    with file.text() as stream:
        try:
            return ElementTree.fromstring(stream.read())
        except ElementTree.ParseError as error:
            raise InputError(f"{file.name}: not GraphML: {error}. Mend it, or export it again.") from None


def graphml_items(file: File) -> Iterator[Claim | Name]:
    root = parse_graphml(file)
    # Key ids shift from file to file; their names do not.
    keys = {key.get("id"): key.get("attr.name", "") for key in root.iterfind("{*}key")}

    def attributes(element: ElementTree.Element) -> dict[str, str]:
        found = {keys.get(data.get("key")): data.text or "" for data in element.iterfind("{*}data")}
        if "description" in found:
            parts = dict.fromkeys(part.strip() for part in found["description"].split(_SEP))
            found["description"] = " ".join(map(_unquoted, parts))
        return {key: text for key, text in found.items() if key}

    for node in root.iterfind(".//{*}node"):
        data = attributes(node)
        kind = _unquoted(data.get("entity_type") or data.get("type", ""))
        yield node_name(_unquoted(node.get("id", "")), {"name": data.get("label")} | data, kind)
    chunks = _lightrag_chunks(file)
    unpacker = Unpacker(file.layout)
    for number, edge in enumerate(root.iterfind(".//{*}edge"), 1):
        data = attributes(edge)
        record: dict[str, str | None] = {end: _unquoted(edge.get(end, "")) for end in ("source", "target")}
        record |= {"text": _passage(chunks, data.get("source_id", "").split(_SEP))}
        record |= {key: text for key, text in data.items() if key not in ("source", "target")}
        yield from unpacker.items(record, f"{file.name}, edge {number}")


def _unquoted(text: str) -> str:
    """Older versions of both tools leave the LLM's quotes around each value."""
    return text[1:-1] if text.count('"') == 2 and text[0] == text[-1] == '"' else text


def _lightrag_chunks(file: File) -> dict[str, str]:
    store = file.beside("kv_store_text_chunks.json")
    return {
        id: text_of(chunk.get("content"))
        for record in (json_records(store) if store else ())
        if isinstance(record.value, dict)
        for id, chunk in record.value.items()
        if isinstance(chunk, dict)
    }
