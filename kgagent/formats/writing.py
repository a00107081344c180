"""Records, written as JSON Lines, JSON or a table."""

import csv
import io
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import islice
from typing import IO, Any

import orjson

from kgagent.claims import Claim, Name
from kgagent.errors import InputError
from kgagent.formats.delimited import guarded
from kgagent.formats.files import PathLike, output_kind, replacing, scratch, to_stdout

RECORD_KINDS = ("jsonl", "json", "csv", "tsv", "parquet", "xlsx")
OPTIONAL_FIELDS = ("text", "source", "provider", "valid_from", "valid_to", "statement")
_SHEET_ROWS, _SHEET_CELL = 1_048_576, 32_767

Write = Callable[[Iterable[Mapping[str, Any]]], None]


def dumps(value: Any, option: int = 0) -> bytes:
    """Return JSON for any value that a user's columns may hold."""
    option |= orjson.OPT_SERIALIZE_NUMPY
    try:
        return orjson.dumps(value, _fallback, option)
    except orjson.JSONEncodeError:
        return orjson.dumps(_tamed(value), _fallback, option)


def _fallback(value: Any) -> Any:
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, tuple):
        return list(value)
    return value.tolist() if hasattr(value, "tolist") else str(value)


def _tamed(value: Any, depth: int = 0) -> Any:
    """Turn into text what JSON has no place for: huge integers, keys of other types, halves of characters."""
    if depth > 100:
        return "..."
    if isinstance(value, Mapping):
        return {_tamed(str(key)): _tamed(item, depth + 1) for key, item in value.items()}
    if isinstance(value, (list, tuple)):
        return [_tamed(item, depth + 1) for item in value]
    if isinstance(value, str) or (isinstance(value, int) and abs(value) >= 2**63):
        return str(value).encode(errors="backslashreplace").decode()
    return value


def name_columns(fact: Claim, names: Mapping[str, Name]) -> dict[str, str]:
    """Return `head_name`, `relation_name` and `tail_name`, for those of a fact's ids that have a name."""
    known = zip(("head_name", "relation_name", "tail_name"), map(names.get, fact.triple), strict=True)
    return {column: name.name for column, name in known if name and name.name != name.id}


def with_claim_columns(record: dict[str, Any], claim: Claim) -> dict[str, Any]:
    """Add a claim's optional fields and other columns. One whose name is taken gets `input_` in front."""
    for field in OPTIONAL_FIELDS:
        if (value := getattr(claim, field)) is not None:
            record[field] = value
    for name, value in claim.extra.items():
        if name == "statement" and value == claim.statement:
            continue
        if name in record or (name in OPTIONAL_FIELDS and name != "statement"):
            while name in record or name in claim.extra:
                name = f"input_{name}"
        record[name] = value
    if claim.label is not None and "label" not in record and "Label" not in record:
        record["label"] = int(claim.label)
    return record


def as_line(value: Any) -> bytes:
    return dumps(value, orjson.OPT_APPEND_NEWLINE)


@contextmanager
def record_writer(path: PathLike | None, header: Sequence[str] = ()) -> Iterator[Write]:
    """Yield a function that writes records; to standard output, as JSON Lines, if `path` is None or `-`.

    The file appears only once the block has ended well. A table has `header` and every other key met.
    """
    with line_writer(path, header) as write:
        yield lambda records: write(map(as_line, records))


@contextmanager
def line_writer(path: PathLike | None, header: Sequence[str]) -> Iterator[Callable[[Iterable[bytes]], None]]:
    """Like `record_writer`, for records that are lines of JSON already."""
    if path is None or path == "-":
        yield lambda lines: to_stdout(b"".join(lines))
        return
    kind = output_kind(path, RECORD_KINDS)
    with replacing(path) as stream:
        if kind == "jsonl":
            yield stream.writelines
            return
        # The columns are known only at the end, so rows wait on disk.
        columns = dict.fromkeys(header)

        def noted(lines: Iterable[bytes]) -> Iterator[bytes]:
            for line in lines:
                columns.update(orjson.loads(line))
                yield line

        with scratch(path) as spool:
            yield lambda lines: spool.writelines(noted(lines))

            def rows() -> Iterator[list[Any]]:
                spool.seek(0)
                return ([*map(orjson.loads(line).get, columns)] for line in spool)

            if kind == "json":
                spool.seek(0)
                stream.write(b"[\n")
                stream.writelines(b"," * (number > 0) + line for number, line in enumerate(spool))
                stream.write(b"]\n")
            elif kind == "parquet":
                _write_parquet(stream, list(columns), rows)
            elif kind == "xlsx":
                write_sheet(stream, path, list(columns), rows())
            else:
                _write_delimited(stream, list(columns), rows(), "," if kind == "csv" else "\t")


def as_text(value: Any) -> str:
    return value if isinstance(value, str) else "" if value is None else dumps(value).decode()


def _write_delimited(stream: IO[bytes], header: list[str], rows: Iterable[list[Any]], delimiter: str) -> None:
    text = io.TextIOWrapper(stream, "utf-8", newline="")
    writer = csv.writer(text, delimiter=delimiter)
    writer.writerow(map(guarded, header))
    writer.writerows([guarded(as_text(cell)) for cell in row] for row in rows)
    text.detach()


def _write_parquet(stream: IO[bytes], header: list[str], rows: Callable[[], Iterator[list[Any]]]) -> None:
    import pyarrow
    import pyarrow.parquet

    met: list[set[type]] = [set() for _ in header]
    for row in rows():
        for types, cell in zip(met, row, strict=True):
            types.add(str if isinstance(cell, int) and abs(cell) > 2**53 else type(cell))
    numeric = {(int,): "int64", (float,): "double", (float, int): "double", (bool,): "bool"}
    kinds = [numeric.get(tuple(sorted(types - {type(None)}, key=str)), "string") for types in met]
    schema = pyarrow.schema(zip(header, kinds, strict=True))
    remaining = rows()
    with pyarrow.parquet.ParquetWriter(stream, schema) as writer:
        while batch := list(islice(remaining, 20_000)):
            columns = [
                [cell if cell is None or kind != "string" else as_text(cell) for cell in column]
                for kind, column in zip(kinds, zip(*batch, strict=True), strict=True)
            ]
            writer.write_table(pyarrow.table(columns, schema=schema))


def write_sheet(stream: IO[bytes], path: PathLike, header: list[Any], rows: Iterable[list[Any]]) -> None:
    import openpyxl
    from openpyxl.cell import WriteOnlyCell

    book = openpyxl.Workbook(write_only=True)
    sheet = book.create_sheet()

    def cell(value: Any) -> Any:
        if not isinstance(value, (str, list, dict)):
            return value
        text = re.sub(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]", "\ufffd", as_text(value))
        if len(text) > _SHEET_CELL:
            raise InputError(f"{path}: a cell is too long for a workbook. Write .csv or .jsonl.")
        made = WriteOnlyCell(sheet, text)
        made.data_type = "s"  # Or text that starts with `=` would be a formula.
        return made

    try:
        if header:
            sheet.append([*map(cell, header)])
        for number, row in enumerate(rows, 2):
            if number > _SHEET_ROWS:
                raise InputError(f"{path}: too many rows for a workbook. Write .csv or .jsonl.")
            sheet.append([*map(cell, row)])
    finally:
        book.save(stream)
