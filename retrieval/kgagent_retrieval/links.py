"""Links that open a source at a quote."""

import re
from urllib.parse import quote

from kgagent_retrieval.documents import Document
from kgagent_retrieval.outline import cells, plain
from kgagent_retrieval.sentences import CELL_BREAK

_EDGE_WORDS = 5


def link(document: Document, start: int, end: int) -> str | None:
    """Return a link to `document.text[start:end]`, or None if the document has no file or web address.

    A page gets a text fragment, a PDF `#page=3`, and a text file `#L12-L14`.
    """
    on_web = bool(document.url and is_web(document.url))
    if document.url and on_web and (document.kind == "record" or not document.path):
        address = document.url.partition("#")[0]
    elif document.path and document.path.suffix.lower() != ".gz":
        address, on_web = document.path.absolute().as_uri(), False
    else:
        return None
    text = document.text
    if document.kind == "pdf":
        page = text.count("\f", 0, start) + 1
        return f"{address}#page={page}"
    if on_web or document.kind == "html":
        return address + _text_fragment(document, start, end)
    if document.line:
        return f"{address}#L{document.line}"
    first = text.count("\n", 0, start) + 1
    last = first + text.count("\n", start, end - 1)
    return f"{address}#L{first}" + (f"-L{last}" if last > first else "")


def is_web(source: str) -> bool:
    return source.lower().startswith(("http://", "https://"))


def _text_fragment(document: Document, start: int, end: int) -> str:
    """Follow https://wicg.github.io/scroll-to-text-fragment/: terms are whole words within one block."""
    text = document.text
    start = next((at for at in range(start, start - 50, -1) if not _inside_word(text, at)), start)
    end = next((at for at in range(end, end + 50) if not _inside_word(text, at)), end)
    blocks = _blocks(text[start:end], verbatim=document.kind == "html")
    if not blocks:
        return ""
    # A browser stops at the first match, so a link must open with words that come nowhere earlier.
    earlier = " ".join(text[max(0, start - 200_000) : start].lower().split())
    fresh = (at for at, block in enumerate(blocks) if " ".join(block).lower() not in earlier)
    blocks = blocks[next(fresh, 0) :]
    first, last = blocks[0], blocks[-1]
    if len(blocks) == 1 and len(first) <= 3 * _EDGE_WORDS:
        terms = [first]
    else:
        most = len(first) - (_EDGE_WORDS if len(blocks) == 1 else 0)
        sizes = range(_EDGE_WORDS, most)
        size = next((size for size in sizes if " ".join(first[:size]).lower() not in earlier), most)
        terms = [first[:size], last[-_EDGE_WORDS:]]
    return "#:~:text=" + ",".join(quote(" ".join(term), safe="").replace("-", "%2D") for term in terms)


def _inside_word(text: str, at: int) -> bool:
    pair = text[max(at - 1, 0) : at + 1]
    return len(pair) == 2 and pair.isalnum() and max(pair) < "\u0e00"


def _blocks(quoted: str, *, verbatim: bool) -> list[list[str]]:
    """Return the words of each paragraph or cell, less the Markdown that the page does not show."""
    blocks = []
    for line in re.split(r"\n\s*\n|\n(?=[|#-])", quoted):
        if line.startswith("|"):
            blocks += [block for cell in cells(line) for block in cell.split(CELL_BREAK)]
        else:
            blocks.append(re.sub(r"^(?:#{1,6}|-) ", "", line))
    if not verbatim:
        blocks = [plain(block) if "](" in block or "**" in block else block for block in blocks]
    return [block.split() for block in blocks if block.strip("- \n")]
