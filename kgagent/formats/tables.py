"""Tables as people save them: finding the delimiter, the sheet and the header."""

import warnings
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import chain, islice
from typing import Any, NamedTuple

from kgagent import literals
from kgagent.errors import InputError
from kgagent.formats.columns import (
    LABELS,
    Columns,
    find_fields,
    find_name_fields,
    folded,
    is_triple,
    iso_date,
    text_of,
)
from kgagent.formats.delimited import Row, split_rows
from kgagent.formats.files import MAX_LOADED, File
from kgagent.formats.layout import CLAIM_FIELDS, Layout

TABLE_KINDS = ("csv", "tsv", "xlsx", "parquet")
_SAMPLE = 200
_TITLE_ROWS = 20
_GIVEAWAYS = ({"head", "subject"}, {"relation", "predicate", "relationship"}, {"tail", "object"})


class Table(NamedTuple):
    """The rows of data, without titles, blank rows or the header.

    Attributes:
        header: A different name for each column; `column1` and so on where the table gives none.
        top: The header as it was written, if there is one.
        sample: The first of `rows`.
    """

    name: str
    header: list[str]
    top: Row | None
    sample: list[Row]
    rows: Iterator[Row]

    @property
    def holds_names(self) -> bool:
        """Whether it is surely a table of nodes, not one of facts under unusual headings."""
        return ":id" in map(folded, self.header) or len(find_name_fields(self.header)) == len(self.header)


def open_table(file: File) -> Table:
    if file.kind == "parquet":
        return _parquet(file)
    if file.kind == "xlsx":
        return _table(file.name, _sheet(file), file.layout)
    file.check()
    return _table(file.name, _text_rows(file, file.layout.delimiter or _delimiter(file)), file.layout)


def frame_table(frame: Any) -> Table:
    """Read a pandas or polars data frame."""
    if hasattr(frame, "iter_rows"):
        values = frame.iter_rows()
    else:
        values = frame.astype(object).where(frame.notna(), None).itertuples(index=False, name=None)
    rows = (Row(number, list(cells)) for number, cells in enumerate(values, 1))
    numbered = all(str(name).removeprefix("column_").isdecimal() for name in frame.columns)
    return _headed("DataFrame", None if numbered else Row(0, list(frame.columns)), rows, len(frame.columns))


def columns_of(table: Table, layout: Layout) -> Columns:
    """Work out where the claims are, or say which option would settle it."""
    fields = find_fields(table.header, layout.columns)
    chosen = any(field in layout.columns for field in CLAIM_FIELDS[:3])
    try:
        if not table.top and not chosen:
            return _by_position(table, layout, fields)
        if layout.header and not chosen and not is_triple(fields):
            free = [at for at in range(len(table.header)) if at not in fields.values()]
            fields |= zip([field for field in CLAIM_FIELDS[:3] if field not in fields], free, strict=False)
        return Columns(table.header, layout, fields, [row.cells for row in table.sample])
    except InputError as error:
        line = (table.top or table.sample[0]).line if table.sample else 0
        raise InputError(f"{table.name}{f':{line}' if line else ''}: {error}") from None


def _by_position(table: Table, layout: Layout, fields: dict[str, int]) -> Columns:
    header = table.header.copy()
    if len(header) < 3:
        raise InputError(
            f"found {len(header)} of the 3 columns: head, relation, tail. Try --delimiter or --encoding."
        )
    rows = [list(map(text_of, row.cells)) for row in table.sample if len(row.cells) >= len(header)]
    further = [[row[at] for row in rows if row[at]] for at in range(3, len(header))]
    if layout.header is None and rows and _might_be_header(rows):
        raise InputError(
            f"is {', '.join(rows[0])[:200]!r} a header? "
            "Pass --header, --no-header, or --column head=NAME --column tail=NAME."
        )
    if len(further) == 2 and _mostly(_is_date, chain(*further)):
        fields = {"valid_from": 3, "valid_to": 4} | fields
    elif len(further) == 1 and {LABELS.get(cell.lower()) for cell in further[0]} == {True, False}:
        fields, header[3] = {"label": 3} | fields, "label"
    elif layout.header is None and not fields and not _mostly(_is_value, chain(*further)):
        raise InputError(
            f"{len(header)} columns, and no header that names head, relation and tail. Name them with "
            "--column head=NAME_OR_NUMBER and so on, or pass --header or --no-header to take the first three."
        )
    return Columns(header, layout, {"head": 0, "relation": 1, "tail": 2} | fields, rows)


def _might_be_header(rows: list[list[str]]) -> bool:
    """Whether the first row alone has one of a header's words in its usual place, or two anywhere.

    So may an edge list that lacks a column, such as `source, target, weight`.
    """
    odd = {
        at: folded(cell) for at, cell in enumerate(rows[0][:3]) if sum(row[at] == cell for row in rows) == 1
    }
    anywhere = sum(word in words for word in odd.values() for words in _GIVEAWAYS)
    edges = {*odd.values()} & {":startid", ":endid"} or {"head", "tail"} <= find_fields(
        [*odd.values()], {}
    ).keys()
    return bool(edges) or anywhere > 1 or any(word in _GIVEAWAYS[at] for at, word in odd.items())


def _mostly(test: Callable[[str], bool], cells: Iterable[str]) -> bool:
    results = list(map(test, cells))
    return sum(results) >= len(results) * 2 / 3


def _is_date(cell: str) -> bool:
    try:
        iso_date(cell)
    except InputError:
        return literals.date(cell, day_first=True) is not None
    return not cell.isdecimal() or len(cell) > 2


def _is_value(cell: str) -> bool:
    return cell.lower() in LABELS or literals.number(cell) is not None or _is_date(cell)


def _table(name: str, rows: Iterator[Row], layout: Layout) -> Table:
    sample = list(islice(rows, _SAMPLE))
    at = None if layout.header is False else _header_at(sample, layout)
    width = _width(sample)
    if at is None and layout.header and sample:
        at = next((at for at, row in enumerate(sample) if _filled(row) >= width), 0)
    if at is None:

        def is_data(row: Row) -> bool:
            return not row.raw.startswith("#") or _filled(row) >= width

        sample, rows = [*filter(is_data, sample)], filter(is_data, rows)
        first = next((at for at, row in enumerate(sample) if _filled(row) > 1), 0)
        # With no header to mark its end, a title is told from a short row by the blank line after it.
        if first and sample[first].line > sample[first - 1].line + 1:
            sample = sample[first:]
        return _headed(name, None, chain(sample, rows), width)
    top = sample[at]
    # A full row above the header is data, as in a sorted file. The header may recur, as in joined files.
    above = [row for row in sample[:at] if _filled(row) >= _filled(top) and not row.raw.startswith("#")]
    body = (row for row in chain(above, sample[at + 1 :], rows) if row.cells != top.cells)
    return _headed(name, top, body, width)


def _headed(name: str, top: Row | None, rows: Iterator[Row], width: int) -> Table:
    sample = list(islice(rows, _SAMPLE))
    given = [text_of(cell) for cell in top.cells] if top else [""] * width
    while top and len(given) > width and not given[-1]:
        given.pop()
    header: list[str] = []
    for number, column in enumerate(given, 1):
        column = column or f"column{number}"
        while column in header:
            column += "_"
        header.append(column)
    return Table(name, header, top, sample, chain(sample, rows))


def _filled(row: Row) -> int:
    return sum(bool(text_of(cell)) for cell in row.cells)


def _width(rows: Sequence[Row]) -> int:
    """Return the usual number of columns, less those on the right that are always empty."""
    counts = Counter(len(row.cells) for row in rows)
    usual = max(counts, key=lambda width: (width >= 3, counts[width], -width), default=0)
    while usual > 3 and not any(text_of(row.cells[usual - 1]) for row in rows if len(row.cells) >= usual):
        usual -= 1
    return usual


def _header_at(rows: Sequence[Row], layout: Layout) -> int | None:
    named = {folded(column) for column in layout.columns.values() if column and not column.isdecimal()}
    for at, row in enumerate(rows[:_TITLE_ROWS]):
        cells = [text_of(cell) for cell in row.cells]
        fields = find_fields(cells, {})
        if is_triple(fields) or named.intersection(map(folded, cells)):
            return at
        # `x, type, entity` is a fact, not the header of a names file.
        at_id = find_name_fields(cells).get("id")
        of_names = at_id is not None and (at_id == 0 or folded(cells[at_id]) in ("id", ":id"))
        if of_names and all(_filled(above) < _filled(row) for above in rows[:at]):
            return at
    return None


def _text_rows(file: File, delimiter: str) -> Iterator[Row]:
    with file.text() as lines:
        yield from split_rows(lines, delimiter)


def _delimiter(file: File) -> str:
    """Return the delimiter that reveals a header, or else the one that gives most rows the same columns."""
    with file.text() as lines:
        opening = list(islice(lines, _SAMPLE))
    fits = {}
    for delimiter in "\t,;|":
        rows = list(split_rows(opening, delimiter))
        width = _width(rows)
        at = _header_at(rows, file.layout)
        if at is not None and len(rows[at].cells) > 1:
            return delimiter
        full = [row for row in rows if len(row.cells) >= width > 1]
        if len(full) * 2 >= len(rows) > 0:
            fits[delimiter] = (width >= 3, sum(len(row.cells) == len(full[0].cells) for row in full))
    best = [delimiter for delimiter, fit in fits.items() if fit == max(fits.values())]
    if not best or "\t" in best or fits.get("\t", (False,))[0]:
        return "\t" if best or file.kind == "tsv" else ","
    if len(best) > 1:
        raise InputError(f"{file.name}: both {best[0]!r} and {best[1]!r} split its rows. Pass --delimiter.")
    return best[0]


@contextmanager
def _parsing(file: File) -> Iterator[None]:
    # The libraries raise a dozen unrelated types on damaged files.
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except InputError:
        raise
    except Exception as error:
        cause = " ".join(str(error).split()).rstrip(".")
        raise InputError(f"{file.name}: not a whole .{file.kind} file: {cause}. Save it again.") from error


def _sheet(file: File) -> Iterator[Row]:
    import zipfile

    import openpyxl

    with file.binary() as stream, _parsing(file):
        with zipfile.ZipFile(stream) as archive:
            file.limit(sum(member.file_size for member in archive.infolist()), MAX_LOADED)
        sheets = {}
        for sheet in openpyxl.load_workbook(stream, read_only=True, data_only=True).worksheets:
            if sheet.title == file.layout.sheet or (not file.layout.sheet and sheet.sheet_state == "visible"):
                sheet.reset_dimensions()  # Some writers state a wrong size, which would cut rows off.
                rows = [Row(n, list(cells)) for n, cells in enumerate(sheet.iter_rows(values_only=True), 1)]
                if rows := [row for row in rows if _filled(row)]:
                    width = max(len(row.cells) for row in rows)
                    for row in rows:
                        row.cells.extend([None] * (width - len(row.cells)))
                    sheets[sheet.title] = rows
    if file.layout.sheet and not sheets:
        raise InputError(f"{file.name}: no sheet {file.layout.sheet!r} with rows in it. Mend --sheet.")
    titles = [title for title, rows in sheets.items() if _header_at(rows, file.layout) is not None] or [
        *sheets
    ]
    if len(titles) > 1:
        raise InputError(f"{file.name}: has the sheets {', '.join(titles)}. Choose one with --sheet NAME.")
    return iter(sheets[titles[0]] if titles else [])


def _parquet(file: File) -> Table:
    import pyarrow.parquet

    def rows() -> Iterator[Row]:
        with file.binary() as stream:
            with _parsing(file):
                parquet = pyarrow.parquet.ParquetFile(stream)
                batches = parquet.iter_batches(4096)
            yield Row(0, parquet.schema_arrow.names)
            number = 0
            while True:
                with _parsing(file):
                    if (batch := next(batches, None)) is None:
                        return
                    columns = [column.to_pylist() for column in batch.columns]
                for cells in zip(*columns, strict=True):
                    yield Row(number := number + 1, list(cells))

    body = rows()
    top = next(body)
    return _headed(file.name, top, body, len(top.cells))
