import textwrap

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kgagent_retrieval import Outline, sentences
from kgagent_retrieval.sentences import LONGEST


def split(text):
    return [text[start:end] for start, end in sentences(text)]


def read(text):
    outline = Outline(text)
    return [outline.read(*span) for span in sentences(text)]


@pytest.mark.parametrize(
    "expected",
    [
        ["Dr. Curie met Prof. Becquerel in St. Louis.", "They talked."],
        ["J. R. R. Tolkien wrote it.", "George W. Bush read it."],
        ["A. A. Milne met W.E.B. Du Bois.", "Both wrote."],
        ["It bought Evant, Inc. in 2005.", "Then it bought Acme Corp.", "The price was $3.5 million."],
        ["Apple Inc. CEO Tim Cook joined the U.S. Army.", "He left the U.S.", "He came back."],
        ["Walter M. Miller Jr. wrote it, e.g. Part One.", "See No. 5 and Fig. 2."],
        ["He was born on Jan. 5, 1900 (c. 1901 by some).", "The answer was no.", "Nobody agreed."],
        ["He served in World War I.", "After it he taught."],
        ['"Who?" she asked.', '"Nobody."', "He left!", "Why?"],
        ["Yahoo! bought it.", "Yahoo! Inc. grew."],
        ["Warner Bros. Pictures made Roe v. Wade.", "It flopped."],
        ["She was born in Warsaw.[1][2]", "She died in 1934.[note 3]", "Her fame grew."],
        ["E. coli lives at example.com in version 2.1.", "eBay sells it."],
        ["Curie was born in Warsaw .", "She died in 1934 ."],
        ["curie was born in warsaw.", "she died in passy."],
        ["Sie wurde am 7. November 1867 geboren.", "Sie starb 1934."],
        ["Она родилась в Варшаве.", "А. С. Пушкин писал стихи."],
        ["वह वारसॉ में पैदा हुई।", "वह पेरिस गई।"],
    ],
)
def test_prose_is_split_only_where_sentences_end(expected):
    assert split(" ".join(expected)) == expected


@pytest.mark.parametrize(
    "expected",
    [
        ["居里夫人生于华沙。", "她去了巴黎吗？", "是的！"],
        ["彼は「東京に行く。」と言った。", "「はい。」", "そうです。"],
        ["She was born in Warsaw.", "She died in Passy."],
    ],
)
def test_sentences_need_no_space_between_them(expected):
    assert split("".join(expected)) == expected


@pytest.mark.parametrize("width", range(40, 100, 7))
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_hard_wrapping_changes_nothing(width, newline):
    expected = [
        "Marie Salomea Sklodowska Curie was born in Warsaw, Congress Poland, on 7 November 1867.",
        "In 1895 she married Pierre Curie, whom Professor Jozef Wierusz-Kowalski introduced.",
        "She died at the age of 66.",
        "The Curie Institute in Paris and the Curie Institute in Warsaw remain.",
    ]
    text = newline.join(textwrap.wrap(" ".join(expected), width, break_on_hyphens=False))
    assert read(text) == expected


def test_headings_items_and_fields_stand_alone():
    text = (
        "# Marie Curie\nShe had two daughters\n- Irène, a chemist\n- Ève, a writer\n  and pianist\n\n"
        "1. Polonium\n2. Radium\n\nLater life\n----------\nBorn: Warsaw\nDied: Passy\n"
    )
    assert read(text) == [
        *("Marie Curie", "She had two daughters", "Irène, a chemist", "Ève, a writer and pianist"),
        *("Polonium", "Radium", "Later life", "Born: Warsaw", "Died: Passy"),
    ]


def test_a_span_knows_its_section():
    text = "Before.\n\n# Curie\n\n## Life\nBorn.\n\n```\n# code\n```\nDied.\n\n# Bohr\nDane."
    outline = Outline(text)
    assert outline.heading(0) is None
    assert outline.headings(text.index("Died")) == ("Curie", "Life")
    assert outline.headings(text.index("Dane")) == ("Bohr",)


@pytest.mark.parametrize(
    "table",
    [
        "| Name | Born |\n|---|:-:|\n| Dr. Curie | Warsaw. Poland |\n| Bohr | |",
        "Name | Born\r\n--- | ---\r\n**Dr. Curie** | [Warsaw](http://w.example/a_(b)). Poland\r\nBohr |",
        "<table><tr><th>Name</th><th>Born</th></tr>\n<tr><td>Dr. Curie</td><td>Warsaw. Poland</td></tr>"
        "<tr><td>Bohr</td><td></td></tr></table>",
    ],
)
def test_a_row_is_one_span_and_is_read_with_its_headers(table):
    assert read(f"People.\n\n{table}\n\nThe end.")[-3:] == [
        "Name: Dr. Curie; Born: Warsaw. Poland",
        "Name: Bohr",
        "The end.",
    ]


def test_a_bar_in_prose_makes_no_table():
    assert read("Home | About. We sell tea.") == ["Home | About.", "We sell tea."]


PIECES = [
    "Dr.",
    "a",
    "The",
    ". ",
    "\n",
    "\r\n",
    "\f",
    " ",
    "|",
    "-",
    "#",
    "。",
    "字",
    "<tr>",
    "</tr>",
    "<td>",
]


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.lists(st.sampled_from([*PIECES, "[1]", '"', "1.", "\u2028"]) | st.text(max_size=3)).map("".join))
def test_spans_are_ordered_trimmed_and_readable(text):
    position = 0
    for start, end in sentences(text):
        assert position <= start < end <= len(text)
        assert text[start:end] == text[start:end].strip()
        position = end
    assert len(read(text)) == len(sentences(text))


@pytest.mark.parametrize("text", ["word " * 5000, "x" * 25_000, "字" * 25_000, "a, " * 5000])
def test_endless_text_is_cut_and_loses_nothing(text):
    pieces = split(text)
    assert max(map(len, pieces)) <= LONGEST
    assert "".join(pieces).replace(" ", "") == text.replace(" ", "")
