"""What a span of text needs around it to be understood: its heading, and its table's headers."""

import re
from bisect import bisect_right
from functools import cached_property
from typing import NamedTuple

from kgagent_retrieval.sentences import HTML_ROW, TABLE_RULE

_HEADING = re.compile(
    r"^(?:(?P<fence>```)|(?P<level>#{1,6})[ \t]++(?P<hashed>.+)"
    r"|(?P<underlined>[^\s|#-].{0,200}+)\n(?P<rule>={3,}+|-{3,}+)[ \t\r]*+$)",
    re.M,
)
_PIPED_LINES = re.compile(r"(?:^[^|\n]*+\|.*+\n?)++", re.M)
_CELL_EDGE = re.compile(r"(?<!\\)\|")
_MARKUP = re.compile(
    r"!?\[(?P<label>[^\[\]]*+)\]\((?:[^()\s]|\([^()\s]*+\))*+(?: \"[^\"]*+\")?\)"
    r"|\[(?:\d{1,3}|[a-z]|note \d+|citation needed|edit)\]|\*\*|`"
)


class _Row(NamedTuple):
    start: int
    end: int
    cells: list[str]
    headers: list[str]


class Outline:
    """The headings and tables of one text, found when first asked for."""

    def __init__(self, text: str) -> None:
        self._text = text

    def heading(self, start: int) -> str | None:
        """Return the nearest heading at or above an offset."""
        trail = self.headings(start)
        return trail[-1] if trail else None

    def headings(self, start: int) -> tuple[str, ...]:
        """Return the headings of every section that holds an offset, outermost first."""
        at = bisect_right(self._sections, start, key=lambda section: section[0])
        return self._sections[at - 1][1] if at else ()

    def headers(self, start: int) -> list[str]:
        """Return the column headers of the table row at an offset; none outside a table."""
        row = self._row(start)
        return row.headers if row else []

    def read(self, start: int, end: int) -> str:
        """Return a span as a model should read it. The quote stays `text[start:end]`.

        A table row becomes "Name: Curie; Born: 1867". Prose loses its line breaks, Markdown
        markup and footnote marks.
        """
        row = self._row(start)
        if not row or end > row.end or (start > row.start and end < row.end):
            return plain(self._text[start:end])
        cells = [plain(cell) for cell in row.cells]
        if not any(row.headers) and len(cells) == 2 and all(cells):
            return f"{cells[0].rstrip(':')}: {cells[1]}"
        headers = [*row.headers, *[""] * len(cells)]
        pairs = zip(headers, cells, strict=False)
        return "; ".join(f"{header}: {cell}" if header else cell for header, cell in pairs if cell)

    def _row(self, start: int) -> _Row | None:
        at = bisect_right(self._rows, start, key=lambda row: row.start)
        return self._rows[at - 1] if at and start < self._rows[at - 1].end else None

    @cached_property
    def _sections(self) -> list[tuple[int, tuple[str, ...]]]:
        if not any(mark in self._text for mark in ("#", "\n===", "\n---")):
            return []
        sections = []
        trail: dict[int, str] = {}
        in_code = False
        for found in _HEADING.finditer(self._text, front_matter_end(self._text)):
            in_code ^= bool(found["fence"])
            if found["fence"] or in_code:
                continue
            level = len(found["level"]) if found["level"] else 1 + (found["rule"][0] == "-")
            trail = {above: title for above, title in trail.items() if above < level}
            trail[level] = plain(found["hashed"] or found["underlined"]).rstrip("#").strip()
            sections.append((found.start(), tuple(trail.values())))
        return sections

    @cached_property
    def _rows(self) -> list[_Row]:
        piped = _piped_rows(self._text) if "|" in self._text else []
        return sorted(piped + _html_rows(self._text))


def plain(text: str) -> str:
    """Drop line breaks, Markdown's links and emphasis, and footnote marks."""
    return " ".join(_MARKUP.sub(lambda markup: markup["label"] or "", text).split())


def cells(row: str) -> list[str]:
    """Split one row of a Markdown table."""
    inner = row.strip().removeprefix("|").removesuffix("|")
    return [cell.strip().replace("\\|", "|") for cell in _CELL_EDGE.split(inner)]


def front_matter_end(text: str) -> int:
    """Return the offset after a Markdown file's YAML block, or 0."""
    block = re.match(r"---\r?\n\w+:.{0,5000}?\n---\r?\n", text, re.S)
    return block.end() if block else 0


def _piped_rows(text: str) -> list[_Row]:
    rows: list[_Row] = []
    for table in _PIPED_LINES.finditer(text):
        headers: list[str] = []
        above = ""
        for line in re.finditer(r"\S(?:.*\S)?", table[0]):
            if TABLE_RULE.match(line[0]):
                headers = [plain(cell) for cell in cells(above)]
                if rows and rows[-1].start >= table.start():
                    rows.pop()  # The line above was these headers, not data.
            elif headers or line[0].startswith("|"):
                start, end = table.start() + line.start(), table.start() + line.end()
                rows.append(_Row(start, end, cells(line[0]), headers))
            above = line[0]
    return rows


def _html_rows(text: str) -> list[_Row]:
    """Read tables left as HTML, as converters of PDFs to Markdown leave them."""
    tables: list[list[re.Match[str]]] = []
    for row in HTML_ROW.finditer(text):
        if not tables or "<table" in text[tables[-1][-1].end() : row.start()].lower():
            tables.append([])
        tables[-1].append(row)
    if not tables:
        return []
    from kgagent_retrieval.pages import read_rows

    rows = []
    for found in tables:
        table = read_rows([row[0] for row in found])
        for number, (row, values) in enumerate(zip(found, table.rows, strict=True)):
            rows.append(_Row(*row.span(), values, table.headers if number >= table.header_rows else []))
    return rows
