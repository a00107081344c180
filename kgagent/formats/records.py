"""JSON and Python values: plain claims, and the bundles of them that extractors write."""

import json
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import lru_cache
from itertools import islice
from typing import Any, NamedTuple

import orjson

from kgagent.claims import Claim, Name
from kgagent.errors import InputError
from kgagent.formats.columns import Columns, bad_row, iso_date, text_of
from kgagent.formats.delimited import TOO_LONG
from kgagent.formats.files import MAX_ROW, File
from kgagent.formats.layout import Layout

_EDGE_KEYS = (
    *("relationships", "relations", "triples", "triplets", "claims", "facts"),
    *("edges", "links", "data", "records", "rows", "items", "results"),
)
_TRIPLE = ("head", "relation", "tail")


class Record(NamedTuple):
    """One JSON value of a file. `raw` is its line, in JSON Lines."""

    place: str
    value: Any
    raw: str = ""
    problem: str | None = None


def is_lines(file: File) -> bool:
    """Whether a JSON file holds one value a line. Extensions are often wrong about that."""
    with file.text() as stream:
        lines = list(islice(filter(str.strip, iter(lambda: stream.readline(MAX_ROW), "")), 2))
    if file.kind == "jsonl":
        return not lines or lines[0].strip() not in ("[", "{")
    return len(lines) > 1 and any(_record("", line).problem is None for line in lines[:1])


def json_records(file: File) -> Iterator[Record]:
    try:
        lines = is_lines(file)
    except UnicodeError:
        lines = True  # The check below words the error.
    file.check(loaded=not lines)
    with file.text() as stream:
        if lines:
            for number, line in enumerate(stream, 1):
                if not line.isspace():
                    yield _record(f"{file.name}:{number}", line)
        elif (text := stream.read()).strip():
            try:
                yield Record(file.name, _loads(text))
            except json.JSONDecodeError as error:
                raise InputError(f"{file.name}:{error.lineno}: not JSON: {error.msg}. Mend it.") from None


def _record(place: str, line: str) -> Record:
    if len(line) > MAX_ROW:
        return Record(place, None, line, TOO_LONG)
    try:
        return Record(place, _loads(line), line)
    except json.JSONDecodeError as error:
        return Record(place, None, line, f"not JSON: {error.msg}. Write one whole object a line.")


def _loads(text: str) -> Any:
    try:
        return orjson.loads(text)
    except orjson.JSONDecodeError as error:
        # Python's own `json` writes NaN and Infinity, which the standard lacks.
        if not text.startswith(("NaN", "Infinity", "-Infinity"), error.pos):
            raise
        try:
            return orjson.loads(orjson.dumps(json.loads(text)))
        except (orjson.JSONEncodeError, ValueError, RecursionError):
            raise error from None


class _Bundle(NamedTuple):
    """Several edges in one value.

    Attributes:
        edges: Each as a plain record; None for one that is bookkeeping and no claim.
        rebuild: Gives the value in its own shape, with only the edges at these positions.
    """

    edges: list[Any]
    rebuild: Callable[[list[int], list[Any]], Any]
    names: list[Name]
    shared: Mapping[str, str] = {}


class Unpacker:
    """Reads values as claims and names."""

    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self._columns = lru_cache(maxsize=256)(self._find_columns)

    def _find_columns(self, keys: tuple[Any, ...]) -> Columns | str:
        # A chosen column that one record lacks is an empty cell, unless it is part of the triple.
        chosen = {f: c for f, c in self._layout.columns.items() if f in _TRIPLE or c in keys or not c}
        try:
            return Columns([str(key) for key in keys], replace(self._layout, columns=chosen))
        except InputError as error:
            return str(error)

    def items(self, value: Any, place: str) -> Iterator[Claim | Name]:
        if isinstance(value, dict) and not isinstance(columns := self._columns(tuple(value)), str):
            yield columns.claim(
                [*map(_node_id, value.values())] if _has_nodes(value) else [*value.values()], place
            )
        elif bundle := _bundle(value):
            yield from bundle.names
            for number, edge in enumerate(bundle.edges, 1):
                for item in self.items(edge, f"{place}, item {number}") if edge is not _SKIP else ():
                    yield _inherit(item, bundle.shared)
        else:
            yield self._single(value, place)

    def pruned(self, value: Any, keep: Iterator[bool]) -> Any:
        """Return the value with only the claims to keep, taking one flag for each; None for a dropped one."""
        plain = isinstance(value, dict) and not isinstance(self._columns(tuple(value)), str)
        if plain or not (bundle := _bundle(value)):
            return value if next(keep) else None
        edges = [edge if edge is _SKIP else self.pruned(edge, keep) for edge in bundle.edges]
        return bundle.rebuild([at for at, edge in enumerate(edges) if edge is not None], edges)

    def _single(self, value: Any, place: str) -> Claim:
        if isinstance(value, Claim):
            return _checked(value, place, self._layout)
        if isinstance(value, dict):
            given = [text_of(value.get(key)) for key in (*_TRIPLE, "id")]
            problem = f"{place}: {self._columns(tuple(value))}"
            return Claim(given[0], given[1], given[2], given[3] or None, problem=problem)
        if isinstance(value, Mapping) or hasattr(value, "_asdict"):
            record = dict(value) if isinstance(value, Mapping) else value._asdict()
            if isinstance(value, Mapping) or not isinstance(self._columns(tuple(record)), str):
                return next((c for c in self.items(record, place) if isinstance(c, Claim)), None) or bad_row(
                    place, "holds no claim. Give head, relation and tail."
                )
        value = value.tolist() if hasattr(value, "tolist") else value
        if isinstance(value, (list, tuple)) and len(value) in (3, 5):
            keys = (*_TRIPLE, "valid_from", "valid_to")[: len(value)]
            return _positional(keys, self._layout.day_first).claim(value, place)
        return bad_row(
            place, f"{value!r:.60} is not a claim. Give head, relation and tail, in order or by name."
        )


@lru_cache
def _positional(keys: tuple[str, ...], day_first: bool | None) -> Columns:
    return Columns(keys, Layout(day_first=day_first))


def _checked(claim: Claim, place: str, layout: Layout) -> Claim:
    """Hold a Claim that a program built to the same terms as a row."""
    if claim.problem:
        return claim
    head, relation, tail = map(text_of, claim.triple)
    if not (head and tail and (relation or claim.statement)):
        return replace(
            claim, problem=f"{place}: {_TRIPLE[(head, relation, tail).index('')]} is empty. Fill it in."
        )
    try:
        start, end = (iso_date(text_of(day), layout.day_first) for day in (claim.valid_from, claim.valid_to))
    except InputError as error:
        return replace(claim, problem=f"{place}: {error}")
    if (head, relation, tail, start, end) == (*claim.triple, claim.valid_from, claim.valid_to):
        return claim
    return replace(claim, head=head, relation=relation, tail=tail, valid_from=start, valid_to=end)


def _inherit(item: Claim | Name, shared: Mapping[str, str]) -> Claim | Name:
    if isinstance(item, Name) or not shared:
        return item
    lacking: dict[str, Any] = {field: text for field, text in shared.items() if not getattr(item, field)}
    return replace(item, **lacking)


def _has_nodes(edge: dict[str, Any]) -> bool:
    return dict in map(type, map(edge.get, ("source", "head", "subject")))


def _node_id(value: Any) -> Any:
    """Return the name of a nested node such as `{"id": "Marie Curie", "type": "Person"}`."""
    if not isinstance(value, dict):
        return value
    return next((value[key] for key in ("name", "id", "text") if key in value), value)


_SKIP = object()


def _bundle(value: Any) -> _Bundle | None:
    if isinstance(value, list) and (not value or any(isinstance(edge, (list, dict)) for edge in value[:1])):
        return _Bundle(value, lambda kept, edges: [edges[at] for at in kept], [])
    if hasattr(value, "relationships") and hasattr(value, "nodes"):
        return _bundle(_graph_document(value))
    if not isinstance(value, dict):
        return None
    if isinstance(value.get("relations"), dict) and isinstance(value.get("nodes"), dict):
        return _llama_index(value)
    key = next((key for key in _EDGE_KEYS if isinstance(value.get(key), list)), None)
    key = key or next(
        (key for key in value if str(key).endswith("triples") and type(value[key]) is list), None
    )
    if key is None:
        return None
    source = value.get("source")
    texts = [source.get("page_content")] if isinstance(source, dict) else []
    texts += map(value.get, ("text", "sentence", "sent"))
    shared = {"text": next(filter(None, texts), None), "source": source, "provider": value.get("provider")}
    return _Bundle(
        value[key],
        lambda kept, edges: value | {key: [edges[at] for at in kept]},
        _node_names(value),
        {field: text.strip() for field, text in shared.items() if isinstance(text, str) and text.strip()},
    )


def _graph_document(document: Any) -> dict[str, Any]:
    """Return a LangChain GraphDocument in the shape that its `model_dump` has."""
    return {
        "nodes": [
            {"id": node.id, "type": node.type, "properties": node.properties} for node in document.nodes
        ],
        "relationships": [
            {"source": edge.source.id, "type": edge.type, "target": edge.target.id}
            | ({"properties": edge.properties} if edge.properties else {})
            for edge in document.relationships
        ],
        "text": getattr(getattr(document, "source", None), "page_content", None),
    }


def _node_names(value: dict[str, Any]) -> list[Name]:
    names = []
    for key in ("nodes", "entities"):
        for node in value[key] if isinstance(value.get(key), list) else ():
            if isinstance(node, dict) and (id := text_of(node.get("id", node.get("name")))):
                names.append(node_name(id, _mapping(node.get("properties")) | node, node.get("type")))
    for key in ("entity_clusters", "edge_clusters"):  # kg-gen
        for name, members in _mapping(value.get(key)).items():
            if isinstance(members, list):
                names.append(Name(name, name, aliases=tuple(text_of(m) for m in members if m != name)))
    return names


def node_name(id: str, properties: Mapping[str, Any], kind: object) -> Name:
    """Name an extractor's node. The types that extractors give by default say nothing, and are left out."""
    kind = text_of(kind)
    types = () if kind.lower() in ("", "node", "entity", "unknown") else (kind,)
    return Name(id, text_of(properties.get("name")) or id, text_of(properties.get("description")), (), types)


def _mapping(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def _llama_index(store: dict[str, Any]) -> _Bundle:
    nodes = {id: _mapping(node) for id, node in store["nodes"].items()}
    chunks = {id: node["text"] for id, node in nodes.items() if isinstance(node.get("text"), str)}
    relations = [(key, _mapping(edge)) for key, edge in store["relations"].items()]
    triples = [
        [text_of(edge.get(key)) for key in ("source_id", "label", "target_id")] for _, edge in relations
    ]
    edges: list[Any] = []
    for (_, edge), triple in zip(relations, triples, strict=True):
        chunk = text_of(_mapping(edge.get("properties")).get("triplet_source_id"))
        # Chunks are linked to their neighbours and to what they mention.
        structural = triple[0] in chunks or triple[2] in chunks
        edges.append(_SKIP if structural else dict(zip(_TRIPLE, triple, strict=True), text=chunks.get(chunk)))

    def rebuild(kept: list[int], _: list[Any]) -> dict[str, Any]:
        return store | {
            "relations": dict(relations[at] for at in kept),
            "triplets": [triples[at] for at in kept],
        }

    names = [
        node_name(id, _mapping(node.get("properties")) | node, node.get("label"))
        for id, node in nodes.items()
        if id not in chunks
    ]
    return _Bundle(edges, rebuild, names)
