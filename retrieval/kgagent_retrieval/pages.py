"""The visible text of an HTML page, with its headings, lists and tables written as Markdown.

Nothing is dropped for looking like boilerplate: a fact lost here would be reported as not in its source.
"""

import re
from typing import NamedTuple

from lxml import etree, html
from lxml.html import HtmlElement

from kgagent_retrieval.sentences import CELL_BREAK

_UNSEEN = {
    *("title", "script", "style", "noscript", "template", "svg", "canvas", "iframe", "object"),
    *("nav", "select", "button", "textarea", "rt", "rp", "annotation"),
}
_HEADINGS = {f"h{level}": "#" * level + " " for level in range(1, 7)}
_BLOCKS = {
    *("address", "article", "aside", "blockquote", "body", "caption", "center", "dd", "details", "div", "dl"),
    *("dt", "fieldset", "figcaption", "figure", "footer", "form", "header", "hr", "legend", "li", "main"),
    *("ol", "p", "pre", "section", "summary", "table", "td", "th", "tr", "ul", *_HEADINGS),
}
_HIDDEN = re.compile(r"display\s*:\s*none|visibility\s*:\s*hidden", re.I)
_WIDEST = 100
_LONGEST_CELL = 1000


class Page(NamedTuple):
    title: str | None
    url: str | None
    text: str


class Table(NamedTuple):
    """Cells with their spans filled in. The first `header_rows` rows make up `headers`."""

    rows: list[list[str]]
    header_rows: int
    headers: list[str]


def read_page(source: str) -> Page:
    """Extract a page's title, the address that it gives as its own, and its text.

    Raises:
        ValueError: The parser gave up part of the way.
    """
    root = _parse(source, whole=True)
    if root is None:
        return Page(None, None, "")
    title = " ".join(root.findtext("head/title", "").split())
    heading = next((" ".join(_blocks(element)).removeprefix("# ") for element in root.iter("h1")), "")
    # A title such as "Marie Curie - Wikipedia" adds the site to what the first heading says.
    if heading and (not title or title.startswith(heading)):
        title = heading
    url = next(iter(root.xpath("head/link[@rel='canonical']/@href")), "").strip()
    return Page(title or None, url or None, "\n\n".join(_blocks(root)))


def read_rows(rows: list[str]) -> Table:
    """Read the source of a table's `<tr>` elements. Converters often mark no headers: the first row is."""
    parsed = [_parse(f"<table>{row}</table>") for row in rows]
    return _table([next(root.iter("tr"), root) for root in parsed if root is not None])


def _parse(source: str, *, whole: bool = False) -> HtmlElement | None:
    parser = html.HTMLParser(encoding="utf-8", remove_comments=True, remove_pis=True, huge_tree=True)
    # Browsers show what follows </html>; libxml2 drops it.
    source = re.sub(r"</(?:body|html)\s*>", "", source, flags=re.I)
    root: HtmlElement | None = etree.fromstring(source.encode(errors="replace"), parser)
    if whole and parser.error_log.filter_from_fatals():
        raise ValueError("nested too deeply to be read in full")
    return root


def _blocks(root: HtmlElement, *, tables: bool = True) -> list[str]:
    """Return the paragraphs under an element."""
    blocks: list[str] = []
    pieces: list[str] = []
    prefix = ""
    preformatted = 0

    def end_block() -> None:
        nonlocal prefix
        lines = "".join(pieces).split("\n") if preformatted else ["".join(pieces)]
        if block := "\n".join(" ".join(line.split()) for line in lines).strip():
            blocks.append(prefix + block)
            prefix = ""
        pieces.clear()

    walk = etree.iterwalk(root, events=("start", "end"))
    for event, element in walk:
        tag = element.tag
        if tag in _BLOCKS or tag == "br":
            end_block()
        if tag == "pre":
            preformatted += 1 if event == "start" else -1
        if event == "end":
            if tag in _HEADINGS or tag == "li":
                prefix = ""
            if element is not root:
                pieces.append(element.tail or "")
        elif _is_unseen(element):
            walk.skip_subtree()
        elif tag == "table" and tables and (table := _markdown(element)):
            blocks += table
            walk.skip_subtree()
        else:
            prefix = "- " if tag == "li" else _HEADINGS.get(tag, prefix)
            pieces.append(element.text or "")
    end_block()
    return blocks


def _is_unseen(element: HtmlElement) -> bool:
    return (
        element.tag in _UNSEEN
        or element.get("hidden") not in (None, "until-found")
        or element.get("role") == "navigation"
        or (element.tag not in ("html", "body") and bool(_HIDDEN.search(element.get("style", ""))))
    )


def _markdown(element: HtmlElement) -> list[str]:
    """Write a table of data, after its caption. One that only lays out the page gives nothing."""
    if element.get("role") == "presentation" or element.xpath("boolean(.//table|.//h1|.//h2|.//h3)"):
        return []
    table = _table([row for row in element.iter("tr") if not _is_unseen(row)])
    if all(len(row) < 2 for row in table.rows):
        return []
    if any(len(cell) > _LONGEST_CELL for row in table.rows for cell in row):
        return []
    lines = [_line(table.headers), _line(["---"] * len(table.headers))] if table.header_rows else []
    lines += [_line(row) for row in table.rows[table.header_rows :] if any(row)]
    captions = [block for caption in element.iter("caption") for block in _blocks(caption)]
    return [*captions, "\n".join(lines)]


def _line(cells: list[str]) -> str:
    return "| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |"


def _table(rows: list[HtmlElement]) -> Table:
    cells = [[cell for cell in row if cell.tag in ("td", "th") and not _is_unseen(cell)] for row in rows]
    header_rows = 0
    while header_rows < len(rows) - 1 and _is_header(rows[header_rows], cells[header_rows]):
        header_rows += 1
    # A lone banner, as on an infobox, heads no column.
    if all(len(row) < 2 for row in cells[:header_rows]):
        header_rows = 0
    unmarked = not any(cell.tag == "th" for row in cells for cell in row)
    if not header_rows and unmarked and len(rows) > 1 and len(cells[0]) > 2:
        header_rows = 1
    grid = _grid(cells, header_rows)
    width = max(map(len, grid[:header_rows]), default=0)
    columns = ([row[column] for row in grid[:header_rows] if column < len(row)] for column in range(width))
    return Table(grid, header_rows, [" ".join(filter(None, dict.fromkeys(column))) for column in columns])


def _is_header(row: HtmlElement, cells: list[HtmlElement]) -> bool:
    marked = (cell.tag == "th" or not cell.text_content().strip() for cell in cells)
    return bool(row.getparent() is not None and row.getparent().tag == "thead") or all(marked)


def _grid(rows: list[list[HtmlElement]], header_rows: int) -> list[list[str]]:
    """Repeat a cell in each row that it spans, and a header in each column."""
    grid = []
    hanging: dict[int, tuple[str, int]] = {}
    for number, row in enumerate(rows):
        hanging = {column: cell for column, cell in hanging.items() if cell[1] > number}
        values = {column: text for column, (text, _) in hanging.items()}
        column = 0
        for cell in row:
            text = CELL_BREAK.join(block.removeprefix("- ") for block in _blocks(cell, tables=False))
            text = text.replace("\n", " ")
            for repeat in range(_span(cell, "colspan") if len(values) < _WIDEST else 1):
                while column in values:
                    column += 1
                values[column] = text if number < header_rows or not repeat else ""
                if column < _WIDEST:
                    hanging[column] = values[column], number + _span(cell, "rowspan")
        grid.append([values.get(column, "") for column in range(max(values, default=-1) + 1)])
    return grid


def _span(cell: HtmlElement, attribute: str) -> int:
    value = cell.get(attribute, "").strip()
    return min(max(int(value[:4]), 1), _WIDEST) if value.isdecimal() else 1
