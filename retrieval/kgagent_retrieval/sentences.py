"""Where sentences begin and end, in prose, Markdown and the text of PDFs."""

import re
from collections.abc import Iterator
from itertools import pairwise

from kgagent_retrieval.words import UNSPACED

Span = tuple[int, int]

LONGEST = 1000
CELL_BREAK = " · "  # Separates the blocks inside one cell, since a row must stay on one line.
HTML_ROW = re.compile(r"<tr[\s>][^<]*+(?:<(?!/?tr[\s>]|/table)[^<]*+)*+(?:</tr>)?", re.I)
TABLE_RULE = re.compile(r"(?=[^|\n]*+\|)(?=[^-\n]*+-)[ \t|:-]++\r?$", re.M)
HEADING = re.compile(r"#{1,6}[ \t]++")

_LINE = re.compile(r"\S(?:[^\n\r\f]*\S)?")
_MARKER = re.compile(r"(?:[-*+•◦▪‣·–]|(?P<number>\d{1,3}|[a-z])[.)]|\(\w{1,3}\))[ \t]+(?=\S)")
_DECORATION = re.compile(r"[-=*_~|: \t]+|```\w*|(?:</?(?:table|thead|tbody|tfoot)\b[^<>]*>\s*)+", re.I)
_FIELD = re.compile(r"\**[A-Z][\w ]{0,24}\**:\** ")
_UNFINISHED = re.compile(r"(?:[,(&-]|\b(?:a|an|and|as|at|by|for|from|in|is|of|on|or|the|to|was|with))\Z")
_UNSPACED = re.compile(f"[{UNSPACED}，、]")
_PROSE = re.compile(r"[.!?](?!\w)|[。！？]")
_END = re.compile(
    r"[.!?…。！？｡।॥؟۔።։](?:"
    r"(?<=[.!?…])(?<![.!?…]{2})[.!?…]*+[\"'”’»)\]*_]*+(?:\[[\w ]{1,20}\])*+"
    r"(?:(?=\s)|(?<=[a-z]{2}\.)(?=(?:The|He|She|It|In|They) )|(?<=[!?])(?=[\u3041-\u9fff]))"
    r"|(?<![.!?…])[。！？]*+[」』”’）)]*+(?:\[\w{1,4}\])*+(?!(?<=[」』])[とっ]))"
)
_NEXT = re.compile(r"\s*+[\"'“‘«(\[*_¿¡]*+(\w*+)(\.?)")
_LAST = re.compile(r"[\w.]*\Z")
_DOTTED = re.compile(r"(?:[^\W\d]{1,2}\.)+[^\W\d]{1,2}")


def _set(listed: str) -> frozenset[str]:
    return frozenset(listed.split())


_BEFORE_NAMES = _set(
    "Mr Mrs Ms Messrs Mme Mlle Dr Prof Rev Fr Hon Pres Gov Sen Rep Gen Col Maj Capt Cmdr Lt Sgt Adm Brig "
    "Mt Ft Ste Sta Sra Dra vs v cf e.g i.e viz approx z.B bzw feat"
)
_BEFORE_NUMBERS = _set(
    "no nos nr vol vols p pp fig figs eq sec ch art op ca c b d r fl est tab ref rs "
    "jan feb mar apr jun jul aug sep sept oct nov dec"
)
# These end a sentence as often as not, so the next word decides.
_EITHER = _set(
    "inc ltd co corp bros plc llc pty pvt jr sr esq st ave blvd rd dept univ assn etc al ed eds lit "
    "calif fla conn mich minn tenn ariz colo okla wis"
)
_OPENERS = _set(
    "A After All Also Although An And As At Before Both But By Despite During For From He Her His "
    "However I If In It Its Later Many Most On One Our She Since So Some That The Their Then There These "
    "They This Those Today Under We What When While With You"
)
_MONTHS = _set(
    "Januar Februar März April Mai Juni Juli August September Oktober November Dezember Jahrhundert"
)


def sentences(text: str) -> list[Span]:
    """Return the (start, end) of each sentence, in order, without surrounding space.

    A heading, a table row and a list item each stand alone, less any `#` or bullet. A sentence
    runs on over hard-wrapped lines. None is longer than `LONGEST` characters.
    """
    spans: list[Span] = []
    for start, end, whole in _blocks(text):
        if not whole:
            for stop in _END.finditer(text, start, end):
                following = _NEXT.match(text, stop.end(), end)
                if following and stop.end() < end and _ends_sentence(text, start, stop, following):
                    _append(spans, text, start, stop.end())
                    start = stop.end()
        _append(spans, text, start, end)
    return spans


def _ends_sentence(text: str, start: int, stop: re.Match[str], following: re.Match[str]) -> bool:
    mark, word = stop[0], following[1]
    if mark[0] not in ".!?…":
        return True
    before = text[max(start, stop.start() - 12) : stop.start()]
    if word.islower() and not (mark == "." and text[start : stop.start()].islower()):
        return False
    if not word and text[following.end(1) : following.end(1) + 1] in ".,;:)&":
        return False
    opens = word in _OPENERS and not (following[2] and len(word) == 1)
    if mark[0] != "." or mark.startswith(".."):
        return not word[:1].isdigit() and word.lower() not in _EITHER
    last = _LAST.search(before.rpartition(" ")[2])[0]  # type: ignore[index]
    if last in _BEFORE_NAMES or (last.lower() in _BEFORE_NUMBERS and word[:1].isdigit()):
        return False
    if last.isdigit():
        return len(last) > 2 or word not in _MONTHS
    if len(last) == 1 or last.lower() in _EITHER or ("." in last and _DOTTED.fullmatch(last)):
        return opens or "[" in mark
    return True


def _append(spans: list[Span], text: str, start: int, end: int) -> None:
    while True:
        while start < end and text[start].isspace():
            start += 1
        if end - start <= LONGEST:
            break
        window = (start + LONGEST // 2, start + LONGEST)
        cuts = (text.rfind(gap, *window) + 1 for gap in ("; ", "\n", ", ", "，", " "))
        cut = next(filter(None, cuts), window[1])
        spans.append((start, start + len(text[start:cut].rstrip())))
        start = cut
    if start < end:
        spans.append((start, end))


def _blocks(text: str) -> Iterator[tuple[int, int, bool]]:
    """Yield the stretches that no sentence crosses, and whether each is to be kept whole."""
    position = 0
    for row in HTML_ROW.finditer(text):
        yield from _plain_blocks(text, position, row.start())
        yield row.start(), row.start() + len(row[0].rstrip()), True
        position = row.end()
    yield from _plain_blocks(text, position, len(text))


def _plain_blocks(text: str, start: int, end: int) -> Iterator[tuple[int, int, bool]]:
    paragraph: list[re.Match[str]] = []
    for line in _LINE.finditer(text, start, end):
        if paragraph and text.count("\n", paragraph[-1].end(), line.start()) > 1:
            yield from _paragraph_blocks(text, paragraph)
            paragraph = []
        paragraph.append(line)
    if paragraph:
        yield from _paragraph_blocks(text, paragraph)


def _paragraph_blocks(text: str, lines: list[re.Match[str]]) -> Iterator[tuple[int, int, bool]]:
    lengths = sorted(len(line[0]) for line in lines)
    width = lengths[len(lengths) * 9 // 10]
    prose = bool(_PROSE.search(text, lines[0].start(), lines[-1].end()))
    table = any(TABLE_RULE.match(line[0]) for line in lines[1:])
    start: int | None = None
    for line, following in pairwise([*lines, None]):
        assert line
        if start is None:
            if _DECORATION.fullmatch(line[0]):
                continue
            if heading := HEADING.match(line[0]):
                yield line.start() + heading.end(), line.end(), True
                continue
            if _is_row(line[0], table):
                yield line.start(), line.end(), True
                continue
            marker = _MARKER.match(line[0])
            start = line.start() + (marker.end() if marker else 0)
        if not following or _is_row(following[0], table) or not _wraps(line[0], following, width, prose):
            yield start, line.end(), False
            start = None


def _is_row(line: str, table: bool) -> bool:
    return line[0] == "|" or (table and "|" in line)


def _wraps(line: str, below: re.Match[str], width: int, prose: bool) -> bool:
    """Whether the break between two lines is only where the page ended."""
    following, indented = below[0], below.string[below.start() - 1] == " "
    if HEADING.match(following) or _DECORATION.fullmatch(following):
        return False
    unfinished = bool(_UNFINISHED.search(line[-6:]))
    if marker := _MARKER.match(following):
        # "... at the age of\n66. She ..." starts no list.
        return bool(marker["number"]) and unfinished and not _MARKER.match(line)
    if unfinished or (following[0].islower() and (prose or indented or len(line) >= 40)):
        return True
    if not prose or _FIELD.match(following):
        return False
    if _UNSPACED.match(line[-1]):
        return len(line) >= max(12, 0.8 * width)
    next_word = following.partition(" ")[0]
    return 30 <= width <= 160 and len(line) + 1 + len(next_word) > 0.8 * width
