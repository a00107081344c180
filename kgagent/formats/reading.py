"""Claims, graphs and names, from any source."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import chain
from typing import Any, NamedTuple, TypeGuard

from kgagent.claims import Claim, Declaration, Name
from kgagent.errors import InputError
from kgagent.formats.columns import bad_row, find_name_fields, name_from, text_of
from kgagent.formats.files import RDF_KINDS, File, PathLike
from kgagent.formats.layout import AUTOMATIC, Layout
from kgagent.formats.ontology import Schema
from kgagent.formats.records import Unpacker, json_records
from kgagent.formats.tables import TABLE_KINDS, Table, columns_of, frame_table, open_table

Source = PathLike | Iterable[Any]


class GraphData(NamedTuple):
    """A graph as it was read. `problems` has one line for each row that was left out."""

    facts: list[Claim]
    names: list[Name]
    declarations: list[Declaration]
    problems: list[str]


def read_claims(source: Source, layout: Layout = AUTOMATIC) -> Iterator[Claim]:
    """Stream one claim for each row, in order. A bad row is a claim with a `problem`.

    Args:
        source: A path, `-` for standard input, a data frame, GraphDocuments, or tuples, dicts or Claims.

    Raises:
        InputError: The source as a whole cannot be read, or is a file with no claims. Raised by this call.
    """
    claims: Iterator[Claim] = (item for item in _items(source, layout) if isinstance(item, Claim))
    claims = claims if is_path(source) else map(_storable, claims)
    first = next(claims, None)
    if first is None and is_path(source):
        raise InputError(f"{_name(source)}: holds no claims. Give rows of head, relation and tail.")
    return chain([first] if first else [], claims)


def rereader(path: PathLike, layout: Layout) -> Callable[[], Iterator[Claim]]:
    """Return a function that reads a file's claims anew, and raises InputError once the file has changed."""

    def state() -> tuple[int, int]:
        status = File.at(path, layout).path.stat()
        return status.st_size, status.st_mtime_ns

    def unchanged() -> Iterator[Claim]:
        if state() != first:
            raise InputError(f"{_name(path)}: changed while it was being checked. Run the command again.")
        yield from ()

    read_claims(path, layout)
    first = state()
    return lambda: chain(unchanged(), read_claims(path, layout), unchanged())


def read_graph(source: Source, layout: Layout = AUTOMATIC) -> GraphData:
    """Read facts, with the names and declarations that come with them."""
    return read_graphs([source], layout)


def read_graphs(
    sources: Iterable[Source], layout: Layout = AUTOMATIC, take: Callable[[Claim], None] | None = None
) -> GraphData:
    """Read several sources as one graph, so that an ontology in one applies to the data in another.

    Args:
        take: Is given each fact, in place of `facts`, which a large graph would not fit in.

    Raises:
        InputError: A source cannot be read, or has nothing usable. Only RDF may be empty.
    """
    facts, names, _, problems = GraphData([], [], [], [])
    schema = Schema()
    take = take or facts.append
    for source in sources:
        before, bad = len(names), len(problems)
        refuted = taken = 0
        for item in _items(source, layout, schema):
            if isinstance(item, Name):
                names.append(item)
            elif item.problem:
                problems.append(item.problem)
            elif item.label is False or (holds_verdict(item) and item.extra["verdict"] != "supported"):
                refuted += 1
            else:
                take(item)
                taken += 1
        if refuted:
            problems.append(f"{_name(source)}: left out {refuted:,} rows labelled false or not supported.")
        if not taken and len(names) == before:
            if len(problems) > bad:
                raise InputError(problems[bad])
            if is_path(source) and File.at(source, layout).kind not in RDF_KINDS:
                raise InputError(f"{_name(source)}: holds no facts. Give rows of head, relation and tail.")
    return GraphData(facts, _merged([*names, *schema.names()]), schema.declarations(), problems)


def read_names(path: PathLike, layout: Layout = AUTOMATIC) -> list[Name]:
    """Read a table or JSON file of `id`, `name`, `description`, `aliases` and `types`, or the labels of RDF.

    Raises:
        InputError: The file or one of its rows cannot be read.
    """
    file = File.at(path, Layout(layout.encoding, layout.delimiter))
    if file.kind in TABLE_KINDS:
        names = list(_table_names(open_table(file)))
    elif file.kind in ("json", "jsonl"):
        names = list(_json_names(file))
    else:
        names = read_graph(path, file.layout).names
    if not names:
        raise InputError(f"{file.name}: holds no names. Give the columns id and name.")
    return _merged(names)


def read_source_names(source: Source, layout: Layout = AUTOMATIC) -> dict[str, Name]:
    """Return, by id, the names that come with a source of claims: RDF labels, or an extractor's nodes."""
    if is_path(source) and (file := File.at(source, layout)).kind in TABLE_KINDS:
        table = open_table(file)
        if not table.holds_names and "text_unit_ids" not in table.header:
            return {}
    schema = Schema()
    names = [item for item in _items(source, layout, schema) if isinstance(item, Name)]
    return {name.id: name for name in _merged([*names, *schema.names()])}


def holds_verdict(claim: Claim) -> bool:
    """Whether a row is one that `verify` wrote, and so no one's word for the claim."""
    return "verdict" in claim.extra and "reason" in claim.extra and "explanation" in claim.extra


def _storable(claim: Claim) -> Claim:
    """Only text from a program or a command line can hold half a character, which no file can."""
    try:
        for text in (*claim.triple, claim.text, claim.source, claim.id, claim.provider):
            (text or "").encode()
    except UnicodeEncodeError:
        head, relation, tail = (text.encode(errors="replace").decode() for text in claim.triple)
        return Claim(head, relation, tail, problem=f"{head}, {relation}, {tail}: not valid Unicode.")
    return claim


def is_path(source: object) -> TypeGuard[PathLike]:
    return isinstance(source, (str, os.PathLike))


def _name(source: Any) -> str:
    return ("<stdin>" if source == "-" else os.fspath(source)) if is_path(source) else "The graph"


def _items(source: Any, layout: Layout, schema: Schema | None = None) -> Iterator[Claim | Name]:
    if is_path(source):
        return _file_items(File.at(source, layout), schema)
    if hasattr(source, "columns") and (hasattr(source, "itertuples") or hasattr(source, "iter_rows")):
        return _table_claims(frame_table(source), layout)
    single = isinstance(source, (Claim, Mapping)) or hasattr(source, "relationships")
    if single or (isinstance(source, tuple) and source and isinstance(source[0], str)):
        source = [source]
    if not isinstance(source, Iterable):
        raise InputError(f"Cannot read claims from {source!r:.60}. Give a path, a data frame or triples.")
    unpack = Unpacker(layout).items
    return chain.from_iterable(unpack(value, f"Item {number}") for number, value in enumerate(source, 1))


def _file_items(file: File, schema: Schema | None) -> Iterator[Claim | Name]:
    from kgagent.formats.graphrag import graphml_items, with_text_units

    if file.kind in TABLE_KINDS:
        table = open_table(file)
        if not table.sample:
            return iter(())
        if schema and table.holds_names and not file.layout.columns:
            return _table_names(table)
        claims = _table_claims(table, file.layout)
        return with_text_units(file, claims) if "text_unit_ids" in table.header else claims
    if file.kind in RDF_KINDS:
        from kgagent.formats.rdf import rdf_claims

        return (claim for _, claims in rdf_claims(file, schema) for claim in claims)
    return graphml_items(file) if file.kind == "graphml" else _json_items(file)


def _table_claims(table: Table, layout: Layout) -> Iterator[Claim]:
    claim, name = columns_of(table, layout).claim, table.name
    return (claim(cells, f"{name}:{line}", problem) for line, cells, _, problem in table.rows)


def _json_items(file: File) -> Iterator[Claim | Name]:
    unpack = Unpacker(file.layout).items
    for place, value, _, problem in json_records(file):
        if problem:
            yield bad_row(place, problem)
        else:
            yield from unpack(value, place)


def _table_names(table: Table) -> Iterator[Name]:
    fields = find_name_fields(table.header)
    if not fields and table.sample and (table.top or len(table.header) not in (2, 3)):
        raise InputError(f"{table.name}: found no columns id and name. Put them in a header.")
    fields = fields or {"id": 0, "name": 1, "description": 2}
    for line, cells, _, problem in table.rows:
        name = name_from(table.header, fields, cells)
        if any(map(text_of, cells[len(table.header) :])):
            problem = f"found {len(cells)} columns. Quote any cell that holds the delimiter."
        if problem or not name.id:
            raise InputError(f"{table.name}:{line}: {problem or 'id is empty. Fill it in.'}")
        yield name


def _json_names(file: File) -> Iterator[Name]:
    for place, value, _, problem in json_records(file):
        if isinstance(value, dict) and not find_name_fields(list(value)):
            value = [{"id": id, **(n if isinstance(n, dict) else {"name": n})} for id, n in value.items()]
        for record in value if isinstance(value, list) else [value]:
            header = list(record) if isinstance(record, dict) else []
            fields = find_name_fields(header)
            if not fields or not (name := name_from(header, fields, list(record.values()))).id:
                raise InputError(f"{place}: {problem or 'found no id and name. Give both.'}")
            yield name


def _merged(names: Iterable[Name]) -> list[Name]:
    """Join what is said about one id. The first name stands, and later ones become aliases."""
    found: dict[str, Name] = {}
    for name in names:
        if (old := found.setdefault(name.id, name)) != name:
            called = dict.fromkeys(n for n in (old.name, name.name) if n != name.id) or {name.id: None}
            first, *aliases = dict.fromkeys((*called, *old.aliases, *name.aliases))
            types = tuple(dict.fromkeys(old.types + name.types))
            found[name.id] = Name(name.id, first, old.description or name.description, tuple(aliases), types)
    return list(found.values())
