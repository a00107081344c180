"""What an inquiry shows, in sentences that are true to their quotes."""

from typing import Literal

from kgagent.claims import Triple
from kgagent.graph.names import shortened
from kgagent.verdicts import Quote, Reason
from kgagent.verify.findings import Point
from kgagent.verify.text.excerpts import Excerpt
from kgagent.verify.text.inquiry import CONVINCED, Inquiry
from kgagent.verify.text.mentions import PARTIAL
from kgagent.verify.text.question import Question
from kgagent_retrieval import Document, link

Stance = Literal["supports", "refutes", "neutral"]

_SHOWN = 600
_PASSAGES = 4


def points(inquiry: Inquiry, log_odds: float) -> list[Point]:
    """Return what speaks for and against the claim, or a note that nothing does."""
    question = inquiry.question
    sourced = question.linked.claim.sourced
    found = [point] if (point := _first_read(inquiry, log_odds)) else []
    if (rival := inquiry.rival) and (question.exclusive or not found):
        excerpt, claim = rival.read.excerpt, question.linked.claim
        suggestion = claim.head, claim.relation, rival.tail
        if question.exclusive:
            found.append(_point(-1, "contradicted", excerpt, f"gives {rival.tail} instead", suggestion))
        else:
            how = f"does not say that {question.clause}, but gives {rival.tail}"
            found.append(_point(-1, "not in source", excerpt, how, suggestion))
    if found:
        return found
    best = inquiry.reads[0].excerpt if inquiry.reads else None
    if best and log_odds > 0 and (best.together or sourced):
        return [_point(1, "weak evidence", best, "does not state it, but comes close")]
    if sourced:
        return [_absent(inquiry)]
    if best and best.together:
        return [_point(0, "no evidence", best, "has both, but does not state it")]
    head = _short(question.linked.head.name)
    if pages := sum(bool(survey.head.mentions or survey.head.subject) for survey in inquiry.surveys):
        searched = "The one document" if pages == 1 else f"The {pages} documents"
        verb = "does" if pages == 1 else "do"
        return [Point(0, "no evidence", f"{searched} found on {head} {verb} not say {_what(question)}.")]
    return [Point(0, "no evidence", f"No document was found that names {head}.")]


def _first_read(inquiry: Inquiry, log_odds: float) -> Point | None:
    if not inquiry.reads:
        return None
    question, (excerpt, judgement) = inquiry.question, inquiry.reads[0]
    if inquiry.stated and inquiry.misdated:
        return _point(0, "weak evidence", excerpt, "says so, but with other dates")
    if inquiry.stated:
        clear = min(excerpt.head, excerpt.tail) > PARTIAL and judgement.stated >= CONVINCED
        outright = inquiry.plain or (clear and not (excerpt.gap and excerpt.stray))
        return _point(1, "quoted", excerpt, "says" if outright else "suggests it")
    if inquiry.reversed:
        swap = question.linked.claim.triple[::-1]
        how = f"has it the other way round, that {question.swapped_clause}"
        if question.phrase.loose:
            relation = question.linked.relation.name
            how = (
                f"says that {question.swapped_clause}, which is the claim only if “{relation}” runs that way"
            )
            if log_odds > 0:
                return _point(1, "quoted", excerpt, how)
        return _point(-1, "reversed", excerpt, how, swap)
    return _point(-1, "contradicted", excerpt, "denies it") if inquiry.negated else None


def _what(question: Question) -> str:
    return f"“{_short(question.statement.rstrip('.'))}”" if question.statement else f"that {question.clause}"


def _absent(inquiry: Inquiry) -> Point:
    question = inquiry.question
    source = _name(inquiry.surveys[0].page.document)
    unnamed = [
        entity.name
        for entity, sides in (
            (question.head, [survey.head for survey in inquiry.surveys]),
            (question.tail, [survey.tail for survey in inquiry.surveys]),
        )
        if not any(side.mentions or side.subject for side in sides)
    ]
    if unnamed and not question.statement:
        return Point(-1, "not in source", f"{source} does not mention {' or '.join(map(_short, unnamed))}.")
    if not inquiry.reads:
        return Point(-1, "not in source", f"{source} does not state it.")
    how = f"does not say {_what(question)}; the closest it comes is"
    return _point(-1, "not in source", inquiry.reads[0].excerpt, how)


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
        # A heading has no stop, and would run into the sentence after it.
        if (
            spans
            and not document.text[spans[-1][1] : start].strip()
            and not document.text[spans[-1][1] - 1].isalnum()
        ):
            start = spans.pop()[0]
        spans.append((start, end))
    return tuple(
        Quote(document.id or None, start, end, document.text[start:end], link(document, start, end), stance)
        for start, end in spans
    )


def _point(side: int, reason: Reason, excerpt: Excerpt, how: str, suggestion: Triple | None = None) -> Point:
    stance: Stance = "neutral"
    if reason in ("quoted", "contradicted", "reversed"):
        stance = "supports" if side > 0 else "refutes"
    quotes = _quotes(excerpt, stance)
    words = " … ".join(" ".join(quote.text.split()) for quote in quotes).removesuffix(".").strip()
    document, shown = excerpt.survey.page.document, f"“{_short(words, _SHOWN)}”"
    if excerpt.tabled:
        row = document.outline.read(*excerpt.survey.page.sentences[excerpt.anchor])
        shown = f"{_short(row, _SHOWN)} (a table row)"
    sentence = f"{_name(document)} {how}: {shown}."
    return Point(side, reason, sentence, quotes, suggestion if side < 0 else None)


def _name(document: Document) -> str:
    return f"“{_short(document.title or document.id)}”" if document.id else "Its text"


def _short(text: str, most: int = 100) -> str:
    return shortened(text, most)
