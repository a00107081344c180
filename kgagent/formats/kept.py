"""The rows that passed, in the shape that they came in."""

import codecs
from collections.abc import Iterator, Sequence
from itertools import chain, compress
from pathlib import Path
from typing import IO, Any
from xml.etree import ElementTree

import orjson
import pyoxigraph as ox

from kgagent.errors import InputError
from kgagent.formats import rdf
from kgagent.formats.export import FACT_KINDS, write_facts
from kgagent.formats.files import RDF_KINDS, File, PathLike, kind_of, output_kind, replacing
from kgagent.formats.graphrag import parse_graphml
from kgagent.formats.layout import Layout
from kgagent.formats.reading import is_path, read_claims, read_source_names
from kgagent.formats.records import Unpacker, json_records
from kgagent.formats.tables import open_table
from kgagent.formats.writing import dumps, write_sheet


def check_kept_path(source: Any, path: PathLike) -> None:
    """Refuse a path that `write_kept` could not write, before the work that leads up to it."""
    if is_path(source) and Path(path).exists() and Path(source).exists() and Path(path).samefile(source):
        raise InputError(f"{path} is the input. Keep the rows under another name.")
    if path != "-" and not _same_shape(source, path):
        output_kind(path, FACT_KINDS)
    elif kind := kind_of(path):
        output_kind(path, (kind,))


def write_kept(source: Any, layout: Layout, keep: Sequence[int], path: PathLike) -> None:
    """Write the claims whose flag is set: as they were if `path` has the input's extension, else converted.

    Args:
        source: What `read_claims` was given. It is read again, so it cannot be a spent iterator.
        keep: One flag for each claim that `read_claims` gave.
    """
    check_kept_path(source, path)
    count = sum(1 for _ in read_claims(source, layout))
    if count != len(keep):
        raise InputError(f"{path}: not written, as the input changed while it was checked. Run again.")
    file = File.at(source, layout) if _same_shape(source, path) else None
    # In RDF that we exported, a fact's dates and provenance are further statements, which must go with it.
    annotated = (claim.extra or claim.valid_from or claim.valid_to for claim in read_claims(source, layout))
    if file is None or (file.kind in RDF_KINDS and any(annotated)):
        write_facts(path, compress(read_claims(source, layout), keep), read_source_names(source, layout))
        return
    with replacing(path) as stream:
        if file.kind in RDF_KINDS:
            _keep_rdf(file, map(bool, keep), stream)
        elif file.kind == "xlsx":
            table = open_table(file)
            rows = (row.cells for row in compress(table.rows, keep))
            write_sheet(stream, path, table.top.cells if table.top else [], rows)
        elif file.kind == "parquet":
            _keep_parquet(file, keep, stream)
        elif file.kind == "graphml":
            _keep_graphml(file, keep, stream)
        elif file.kind in ("json", "jsonl"):
            stream.writelines(_kept_json(file, map(bool, keep)))
        else:
            _keep_delimited(file, keep, stream)


def _same_shape(source: Any, path: PathLike) -> bool:
    if not is_path(source):
        return False
    if "-" in (source, path):
        return path == "-"
    kind = kind_of(source)
    return kind == kind_of(path) and (kind is not None or Path(source).suffix == Path(path).suffix)


def _keep_delimited(file: File, keep: Sequence[int], stream: IO[bytes]) -> None:
    table = open_table(file)
    with file.binary() as original:
        marked = original.read(3) == codecs.BOM_UTF8
    encoding = "utf-8" if file.layout.encoding == "utf-8-sig" and not marked else file.layout.encoding
    rows = chain([table.top] if table.top else [], compress(table.rows, keep))
    lines = (row.raw if row.raw.endswith(("\n", "\r")) else row.raw + "\n" for row in rows)
    stream.writelines(codecs.iterencode(lines, encoding))


def _kept_json(file: File, keep: Iterator[bool]) -> Iterator[bytes]:
    unpacker = Unpacker(file.layout)
    for record in json_records(file):
        value = unpacker.pruned(record.value, keep)
        if record.raw and value is not None and value == record.value:
            yield record.raw.rstrip("\r\n").encode() + b"\n"
        elif value is not None:
            yield dumps(value, 0 if record.raw else orjson.OPT_INDENT_2) + b"\n"


def _keep_parquet(file: File, keep: Sequence[int], stream: IO[bytes]) -> None:
    import pyarrow.parquet

    with file.binary() as original:
        parquet, done = pyarrow.parquet.ParquetFile(original), 0
        with pyarrow.parquet.ParquetWriter(stream, parquet.schema_arrow) as writer:
            for batch in parquet.iter_batches():
                writer.write_batch(batch.filter([*map(bool, keep[done : done + len(batch)])]))
                done += len(batch)


def _keep_graphml(file: File, keep: Sequence[int], stream: IO[bytes]) -> None:
    root = parse_graphml(file)
    dropped = {edge for edge, kept in zip(root.iterfind(".//{*}edge"), keep, strict=True) if not kept}
    for graph in root.findall(".//{*}graph"):
        graph[:] = [child for child in graph if child not in dropped]
    ElementTree.register_namespace("", "http://graphml.graphdrawing.org/xmlns")
    ElementTree.ElementTree(root).write(stream, "utf-8", xml_declaration=True)


def _keep_rdf(file: File, keep: Iterator[bool], stream: IO[bytes]) -> None:
    """Labels and the schema are no claims, and all stay."""
    blanks: dict[ox.BlankNode, ox.BlankNode] = {}

    def steady(term: Any) -> Any:
        # The parser names anonymous nodes at random.
        if isinstance(term, ox.BlankNode):
            return blanks.setdefault(term, ox.BlankNode(f"b{len(blanks) + 1}"))
        return term

    def kept() -> Iterator[ox.Quad]:
        for quad, claims in rdf.rdf_claims(file):
            flags = [next(keep) for _ in claims]
            if quad and (any(flags) or not flags):
                yield ox.Quad(*map(steady, quad))

    ox.serialize(kept(), stream, rdf.syntax(file.kind))
