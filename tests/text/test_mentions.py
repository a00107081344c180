import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kgagent.claims import Claim, Name
from kgagent.graph.index import Graph
from kgagent.graph.wording import Wording
from kgagent.spans import ALWAYS
from kgagent.verify.findings import Linked
from kgagent.verify.text.features import measure
from kgagent.verify.text.inquiry import inquire
from kgagent.verify.text.mentions import Entity, folded
from kgagent.verify.text.points import passages, points
from kgagent.verify.text.question import Question
from kgagent.verify.text.reader import Judgement
from kgagent.verify.text.scoring import weigh
from kgagent.verify.text.search import surveys


def found(name, text, aliases=()):
    mentions = Entity(Name(name, name, aliases=aliases)).find(text, folded(text))
    return [text[start:end] for start, end, _ in mentions]


@pytest.mark.parametrize(
    ("name", "text", "mentions"),
    [
        ("Marie Curie", "Marie S. Curie, or Dr. Curie, married Pierre Curie.", ["Marie S. Curie", "Curie"]),
        ("Lech Walesa", "İİ Lech Wałęsa spoke.", ["Lech Wałęsa"]),
        ("Seven (film)", "Seven was a hit.", ["Seven"]),
        ("Avast Software a.s.", "Avast makes software.", ["Avast"]),
        ("United States", "Tell us about the U.S. and American art.", ["U.S", "American"]),
        ("Poland", "Polish people polish shoes.", ["Polish"]),
        ("Mexico City", "He left Mexico.", []),
        ("York", "New York is not York.", ["York"]),
        ("C", "C++ and C# grew from C.", ["C"]),
        ("Ann", "Annual planning", []),
        ("pianist", "Two pianists played.", ["pianists"]),
        ("Москва", "Он жил в Москве.", ["Москве"]),
        ("华沙", "她出生于华沙市。", ["华沙"]),
        ("1903-05-03", "On May 3, 1903, or 3 May 1903, not 5 March 1903.", ["May 3, 1903", "3 May 1903"]),
        ("1200000", "It cost 1.2 million, not 11,200,000.", ["1.2 million"]),
        ("1966-01-01", "It began in 1966.", ["1966"]),
        ("1966-01-01", "It began on 2 May 1966.", []),
        ("-5", "It fell to -5 from 5.", ["-5"]),
        ("1918", "The war of 1914-1918.", ["1918"]),
        ("310000000", "Figures in millions. Revenue: 310.", ["310"]),
    ],
)
def test_mentions(name, text, mentions):
    assert found(name, text) == mentions


def test_aliases_are_mentions():
    assert found("Mark Twain", "Samuel Clemens wrote it.", ("Samuel Clemens",)) == ["Samuel Clemens"]


class Erratic:
    """Gives every kind of judgement, so that every path is taken."""

    def judge(self, passage, sentence):
        return Judgement(len(passage + sentence) * 7 % 17 - 8, len(sentence) * 5 % 13 - 6)


WORDS = [
    "Ann",
    "Lee",
    "She",
    "We",
    "born",
    "in",
    "not",
    "Oslo.",
    "1990",
    "$5",
    "(",
    ")",
    "|",
    "\n",
    "#",
    "ß",
    "华",
]
PHRASES = st.lists(st.sampled_from(WORDS), min_size=1, max_size=4).map(" ".join) | st.text(
    min_size=1, max_size=9
)


@settings(max_examples=200, deadline=None)
@given(
    PHRASES,
    st.sampled_from(["born in", "author", "size", ""]),
    PHRASES,
    st.lists(PHRASES, min_size=1).map(" ".join),
)
def test_any_claim_and_text_give_a_number_and_exact_quotes(head, relation, tail, text):
    claim = Claim(head, relation, tail, text=text, statement=f"{head} {tail}")
    linked = Linked(claim, *(Name(part, part) for part in claim.triple), (-1, -1, -1), ALWAYS)
    question = Question(linked, Wording(Graph.build(), {}))
    inquiry = inquire(question, surveys(question, None, ()), Erratic())
    log_odds = weigh(inquiry, measure(inquiry))
    quotes = [quote for point in points(inquiry, log_odds) for quote in point.evidence] + passages(inquiry)
    assert abs(log_odds) < 50
    assert all(quote.text and text[quote.start : quote.end] == quote.text for quote in quotes)
