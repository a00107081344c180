"""What an inquiry shows, in sentences that are true to their quotes."""

from typing import Literal

from kgagent.verdicts import Quote
from kgagent.verify.findings import Point
from kgagent.verify.text.excerpts import Excerpt
from kgagent.verify.text.inquiry import Inquiry
from kgagent.verify.text.mentions import PARTIAL
from kgagent_retrieval import link

Stance = Literal["supports", "refutes", "neutral"]

_SHOWN = 400
_PASSAGES = 4


def points(inquiry: Inquiry, log_odds: float) -> list[Point]:
    question = inquiry.question
    claim = question.linked.claim
    if inquiry.reads and inquiry.reads[0].judgement.stated > 0 and log_odds > 0:
        best = inquiry.reads[0].excerpt
        return [Point(1, "quoted", f"{_says(best)}.", _quotes(best, "supports"))]
    if rival := inquiry.rival:
        excerpt = rival.read.excerpt
        suggestion = claim.head, claim.relation, rival.tail
        return [Point(-1, "contradicted", f"{_says(excerpt)}.", _quotes(excerpt, "refutes"), suggestion)]
    if claim.sourced:
        return [Point(-1, "not in source", f"Its source does not say that {question.clause}.")]
    return [Point(0, "no evidence", f"No document says that {question.clause}.")]


def passages(inquiry: Inquiry) -> list[Quote]:
    """Return the best few passages, for a judge to read."""
    sourced = inquiry.question.linked.claim.sourced
    excerpts = [read.excerpt for read in inquiry.reads]
    excerpts += [one for one in inquiry.excerpts[:_PASSAGES] if sourced or one.head >= PARTIAL]
    return list(dict.fromkeys(quote for one in excerpts for quote in _quotes(one, "neutral")))[:_PASSAGES]


def _quotes(excerpt: Excerpt, stance: Stance) -> tuple[Quote, ...]:
    """Return an excerpt's sentences, with neighbours as one quote."""
    document = excerpt.survey.page.document
    spans: list[tuple[int, int]] = []
    for start, end in excerpt.spans:
        if spans and not document.text[spans[-1][1] : start].strip():
            start = spans.pop()[0]
        spans.append((start, end))
    return tuple(
        Quote(document.id or None, start, end, document.text[start:end], link(document, start, end), stance)
        for start, end in spans
    )


def _says(excerpt: Excerpt) -> str:
    document = excerpt.survey.page.document
    name = f"“{document.title or document.id}”" if document.id else "Its text"
    words = " … ".join(" ".join(quote.text.split()) for quote in _quotes(excerpt, "neutral"))
    return f"{name} says: “{words.rstrip('.')}”"
