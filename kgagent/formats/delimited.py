"""CSV and its kin, split into cells. Unlike with `csv`, a stray quote costs only its own row."""

import re
from collections import deque
from collections.abc import Iterable, Iterator
from functools import cache
from itertools import chain
from typing import Any, NamedTuple

from kgagent.formats.files import MAX_ROW

TOO_LONG = f"the row is over the limit of {MAX_ROW:,} characters. Give long passages as documents."
_UNCLOSED = 'a quote is never closed. Close it, or write a quote inside a cell as "".'
_FORMULA = re.compile(r"'*(?:\s*[=+@-]|[\t\r])")
_SIGNED_NUMBER = re.compile(r"[+-][0-9]*\.?[0-9]+(?:[eE][+-]?[0-9]+)?")


class Row(NamedTuple):
    """A row of any table. `raw` is its text, if it has one; `problem` says why it could not be split."""

    line: int
    cells: list[Any]
    raw: str = ""
    problem: str | None = None


def guarded(cell: str) -> str:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    return "'" + cell if _FORMULA.match(cell) and not _SIGNED_NUMBER.fullmatch(cell) else cell


def unguarded(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and guarded(cell[1:]) == cell else cell


def split_rows(lines: Iterable[str], delimiter: str) -> Iterator[Row]:
    """Yield the rows that are neither blank nor a Markdown fence. Lines come with their ends."""
    source = enumerate(lines, 1)
    again: deque[tuple[int, str]] = deque()
    width = searched = 0
    while entry := (again.popleft() if again else next(source, None)):
        number, raw = entry
        problem = None
        if len(raw) > MAX_ROW:
            cells, problem = [], TOO_LONG
        elif '"' not in raw:
            cells = raw.rstrip("\r\n").split(delimiter)
        else:
            cells, closed = _cells(raw, delimiter)
            if not closed:
                taken: list[tuple[int, str]] = []
                following = chain(iter(lambda: again.popleft() if again else None, None), source)
                if number >= searched and (whole := _continued(raw, following, taken, delimiter, width)):
                    raw, cells = whole
                else:
                    # No quote closes in those lines, so none that opens in them need search again.
                    searched = taken[-1][0] if taken else searched
                    again.extendleft(reversed(taken))
                    # Many tab-separated files have no quoting at all: there a quote is just a character.
                    problem = None if delimiter == "\t" else _UNCLOSED
        if "'" in raw:
            cells = [unguarded(cell) for cell in cells]
        if problem or (any(map(str.strip, cells)) and not (len(cells) == 1 and raw.startswith("```"))):
            width = len(cells)
            yield Row(number, cells, raw, problem)


@cache
def _cell_pattern(delimiter: str) -> re.Pattern[str]:
    mark, pad = re.escape(delimiter), "" if delimiter == " " else " *+"
    inside = r'[^"]*+(?:""[^"]*+)*+'
    return re.compile(rf'{pad}"({inside})"{pad}(?={mark}|\Z)|(?=({pad}"{inside}\Z))?[^{mark}]*')


def _cells(raw: str, delimiter: str) -> tuple[list[str], bool]:
    """Split one row, and say whether all its quoted cells are closed.

    A cell such as `"Weird Al" Yankovic` is not a quoted one, and keeps its quotes.
    """
    text, match = raw.rstrip("\r\n"), _cell_pattern(delimiter).match
    cells, closed, at = [], True, 0
    while at <= len(text) and (cell := match(text, at)):
        cells.append(cell[0] if cell[1] is None else cell[1].replace('""', '"'))
        closed &= cell[2] is None
        at = cell.end() + 1
    return cells, closed


def _continued(
    first: str, following: Iterator[tuple[int, str]], taken: list[tuple[int, str]], delimiter: str, width: int
) -> tuple[str, list[str]] | None:
    """Return the text and cells of a row that spans lines, or None if its opening quote is a stray one."""
    size = len(first)
    for entry in following:
        taken.append(entry)
        line = entry[1]
        size += len(line)
        if size > MAX_ROW:
            return None
        if '"' not in line:
            continue
        # Read on from inside the open cell.
        cell = _cell_pattern(delimiter).match('"' + line.rstrip("\r\n"))
        if cell and cell[1] is None and cell[2] is None:
            return None
        if _cells('"' + line, delimiter)[1]:
            lines = [first, *(line for _, line in taken)]
            raw = "".join(lines)
            cells = _cells(raw, delimiter)[0]
            # Two stray quotes can happen to pair up. Then each line is a full row, with no prose between.
            widths = {s.count(delimiter) - s.count(delimiter + " ") + 1 for s in lines if s.strip()}
            stray = len(widths) == 1 and (each := widths.pop()) >= 3 and (each == width or each >= len(cells))
            return None if stray else (raw, cells)
    return None
