"""JSON and Python values: plain claims, and the bundles of them that extractors write."""

import io
import json
import re
import reprlib
from collections.abc import Callable, Iterator, Mapping
from dataclasses import fields, is_dataclass, replace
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
_POSITIONS = {3: _TRIPLE, 4: (*_TRIPLE, "label"), 5: (*_TRIPLE, "valid_from", "valid_to")}
_INHERITED = ("text", "source", "provider")
_LONG_INTEGER = re.compile(r"[0-9]{19}")
_DEEPEST = 8
_SKIP = object()


class Record(NamedTuple):
    """One JSON value of a file. `raw` is its line, in JSON Lines."""

    place: str
    value: Any
    raw: str = ""
    problem: str | None = None


def json_records(file: File) -> Iterator[Record]:
    """Yield each line of JSON Lines, or the one value of a JSON file."""
    lines = _is_lines(file)
    file.check(loaded=not lines)
    with file.text() as stream:
        if lines:
            for number, line in enumerate(stream, 1):
                if _is_content(line):
                    yield _record(f"{file.name}:{number}", line)
        elif (text := re.sub(r"(?m)^```\w*", "", stream.read())).strip():
            try:
                yield Record(file.name, _loads(text))
            except json.JSONDecodeError as error:
                raise InputError(f"{file.name}:{error.lineno}: not JSON: {error.msg}. Mend it.") from None


def _is_content(line: str) -> bool:
    return not line.isspace() and not line.startswith(("```", "#", "//"))


def _is_lines(file: File) -> bool:
    """Whether a JSON file holds one value a line. Extensions are often wrong about that."""
    with file.binary() as stream:
        opening = stream.read(MAX_ROW).decode(file.layout.encoding, "replace")
    lines = list(islice(filter(_is_content, io.StringIO(opening, None)), 2))
    if file.kind == "jsonl":
        return not lines or lines[0].strip() not in ("[", "{")
    return len(lines) > 1 and not _record("", lines[0]).problem


def _record(place: str, line: str) -> Record:
    if len(line) > MAX_ROW:
        return Record(place, None, line, TOO_LONG)
    try:
        return Record(place, _loads(line), line)
    except json.JSONDecodeError as error:
        return Record(place, None, line, f"not JSON: {error.msg}. Write one whole object a line.")


def _loads(text: str) -> Any:
    try:
        value = orjson.loads(text)
        # orjson rounds integers past 64 bits, and those are ids.
        if _LONG_INTEGER.search(text):
            return json.loads(text, parse_int=lambda digits: digits if len(digits) > 18 else int(digits))
        return value
    except RecursionError:
        return value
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
        edges: Each as a plain record; `_SKIP` for one that is bookkeeping and no claim.
        rebuild: Gives the value in its own shape, with only the edges at these positions.
        shared: What the value says of all its edges, such as their text.
    """

    edges: list[Any]
    rebuild: Callable[[list[int], list[Any]], Any]
    names: list[Name]
    shared: Mapping[str, Any] = {}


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

    def items(self, value: Any, place: str, depth: int = 0) -> Iterator[Claim | Name]:
        if isinstance(value, dict) and not isinstance(columns := self._columns(tuple(value)), str):
            yield columns.claim([*value.values()], place)
        elif bundle := _bundle(value, depth):
            yield from bundle.names
            for number, edge in enumerate(bundle.edges, 1):
                if edge is not _SKIP:
                    for item in self.items(edge, f"{place}, item {number}", depth + 1):
                        yield _inherit(item, bundle.shared) if isinstance(item, Claim) else item
        else:
            yield self._single(value, place)

    def pruned(self, value: Any, keep: Iterator[bool], depth: int = 0) -> Any:
        """Return the value with only the claims to keep, taking one flag for each; None for a dropped one."""
        plain = isinstance(value, dict) and not isinstance(self._columns(tuple(value)), str)
        if plain or not (bundle := _bundle(value, depth)):
            return value if next(keep) else None
        edges = [edge if edge is _SKIP else self.pruned(edge, keep, depth + 1) for edge in bundle.edges]
        return bundle.rebuild([at for at, edge in enumerate(edges) if edge is not None], edges)

    def _single(self, value: Any, place: str) -> Claim:
        if isinstance(value, Claim):
            return _checked(value, place, self._layout)
        if record := _as_record(value):
            columns = self._columns(tuple(record))
            if not isinstance(columns, str):
                return columns.claim([*record.values()], place)
            if not isinstance(value, tuple):
                head, relation, tail, id = (text_of(record.get(key)) for key in (*_TRIPLE, "id"))
                return Claim(head, relation, tail, id or None, problem=f"{place}: {columns}")
        value = value.tolist() if hasattr(value, "tolist") else value
        if isinstance(value, (list, tuple)) and len(value) in _POSITIONS:
            return _positional(len(value), self._layout.day_first).claim(value, place)
        return bad_row(place, f"{reprlib.repr(value)} is not a claim. Give head, relation and tail.")


def _as_record(value: Any) -> Mapping[str, Any] | None:
    """Return the fields of a mapping, named tuple, data class or pydantic model."""
    if isinstance(value, Mapping):
        return value
    if hasattr(value, "_asdict"):
        return dict(value._asdict())
    if hasattr(value, "model_dump"):
        return dict(value)
    return {f.name: getattr(value, f.name) for f in fields(value)} if is_dataclass(value) else None


@lru_cache
def _positional(width: int, day_first: bool | None) -> Columns:
    return Columns(_POSITIONS[width], Layout(day_first=day_first))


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


def _inherit(claim: Claim, shared: Mapping[str, Any]) -> Claim:
    """Give a claim what its bundle says of all its edges, unless it says otherwise."""
    if not shared:
        return claim
    own: dict[str, Any] = {key: getattr(claim, key) or text_of(shared.get(key)) or None for key in _INHERITED}
    extra = {key: value for key, value in shared.items() if key not in own}
    return replace(claim, **own, extra=extra | dict(claim.extra))


def _bundle(value: Any, depth: int) -> _Bundle | None:
    if depth > _DEEPEST:
        return None
    if isinstance(value, list):
        # `["a", "likes", ["b", "c"]]` is one bad claim, not a list of three.
        nested = any(isinstance(edge, (list, dict)) for edge in value)
        if not value or (nested and not (len(value) in _POSITIONS and isinstance(value[0], str))):
            return _Bundle(value, lambda kept, edges: [edges[at] for at in kept], [])
    if hasattr(value, "relationships") and hasattr(value, "nodes"):
        return _bundle(_graph_document(value), depth)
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
    shared = {name: item for name, item in value.items() if isinstance(item, (str, int, float))}
    texts = [shared.pop(name, None) for name in ("text", "sentence", "sent")]
    if text := _mapping(value.get("source")).get("page_content") or next(filter(None, texts), None):
        shared["text"] = text
    return _Bundle(
        value[key], lambda kept, edges: value | {key: [edges[at] for at in kept]}, _node_names(value), shared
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
