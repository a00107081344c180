from pathlib import Path

import pytest

from kgagent_retrieval import Document, link

URL = "https://example.org/a"


def link_to(quote, text, *, url=None, kind="record", path=None, line=None):
    start = text.rindex(quote)
    return link(Document("a", None, url, text, kind, path and Path(path), line), start, start + len(quote))


@pytest.mark.parametrize(
    ("quote", "text", "fragment"),
    [
        ("Jean-Paul, R&D", "Ask Jean-Paul, R&D.", "Jean%2DPaul%2C%20R%26D"),
        ("orn in Wars", "She was born in Warsaw.", "born%20in%20Warsaw"),
        ("born in\nWarsaw", "born in\nWarsaw", "born%20in%20Warsaw"),
        ("华沙", "生于华沙。", "%E5%8D%8E%E6%B2%99"),
        ("| Curie | 1867 | Warsaw |", "| Curie | 1867 | Warsaw |", "Curie,Warsaw"),
        ("| Born | 1867 | Warsaw |", "She was born.\n\n| Born | 1867 | Warsaw |", "1867,Warsaw"),
        ("Life\n\n- Born", "# Life\n\n- Born", "Life,Born"),
        (
            "a b c d e f g h i j k l m n o p",
            "a b c d e f g h i j k l m n o p",
            "a%20b%20c%20d%20e,l%20m%20n%20o%20p",
        ),
        (
            "a b c d e f g h i j k l m n o p",
            "A b c d e x. a b c d e f g h i j k l m n o p",
            "a%20b%20c%20d%20e%20f,l%20m%20n%20o%20p",
        ),
    ],
)
def test_a_page_opens_at_a_text_fragment(quote, text, fragment):
    assert link_to(quote, text, url=URL + "#old") == f"{URL}#:~:text={fragment}"


def test_files_open_at_a_page_or_line():
    assert link_to("c", "a\fb\fc", kind="pdf", path="/x/a #1.pdf") == "file:///x/a%20%231.pdf#page=3"
    assert link_to("c", "a\fb\fc", kind="pdf", url=URL) == f"{URL}#page=3"
    assert link_to("b\nc", "a\nb\nc\n", kind="text", path="/a.md") == "file:///a.md#L2-L3"
    assert link_to("b", "a\nb", path="/a.jsonl", line=9) == "file:///a.jsonl#L9"
    assert link_to("b", "a b", kind="html", path="/a.html", url=URL) == "file:///a.html#:~:text=b"


def test_there_is_no_link_without_something_to_open():
    assert link_to("a", "a") is None
    assert link_to("a", "a", url="javascript:alert(1)") is None
    assert link_to("a", "a", path="/a.jsonl.gz", line=1) is None
