"""What an inquiry shows, in sentences that are true to their quotes."""

from typing import Literal

from kgagent.claims import Triple
from kgagent.verdicts import Quote, Reason
from kgagent.verify.findings import Point
from kgagent.verify.text.excerpts import Excerpt
from kgagent.verify.text.inquiry import CONVINCED, Inquiry
from kgagent.verify.text.mentions import PARTIAL
from kgagent_retrieval import Document, link

Stance = Literal["supports", "refutes", "neutral"]

_SHOWN = 600
_PASSAGES = 4


def points(inquiry: Inquiry, log_odds: float) -> list[Point]:
    """Return what speaks for and against the claim, or a note that nothing does."""
    question, found = inquiry.question, []
    claim = question.linked.claim
    best = inquiry.reads[0].excerpt if inquiry.reads else None
    if best and inquiry.stated:
        plain = min(best.head, best.tail) > PARTIAL and inquiry.reads[0].judgement.stated >= CONVINCED
        found.append(
            _point(1, "quoted", best, "says" if plain and not (best.gap and best.stray) else "suggests it")
        )
    elif best and inquiry.reversed:
        swap = claim.tail, claim.relation, claim.head
        if question.phrase.loose:
            how = f"says that {question.swapped_clause}, which is the claim if “{question.linked.relation.name}” runs that way"
            found.append(
                _point(1 if log_odds > 0 else -1, "quoted" if log_odds > 0 else "reversed", best, how, swap)
            )
        else:
            found.append(
                _point(
                    -1, "reversed", best, f"has it the other way round, that {question.swapped_clause}", swap
                )
            )
    elif best and inquiry.negated:
        found.append(_point(-1, "contradicted", best, "denies it"))
    if (rival := inquiry.rival) and (question.exclusive or not found):
        excerpt, suggestion = rival.read.excerpt, (claim.head, claim.relation, rival.tail)
        if question.exclusive:
            found.append(_point(-1, "contradicted", excerpt, f"gives {rival.tail} instead", suggestion))
        else:
            how = f"does not say that {question.clause}, but gives {rival.tail}"
            found.append(_point(-1, "not in source", excerpt, how, suggestion))
    if claim.sourced and log_odds < 0 and not any(point.side < 0 for point in found):
        found.append(_absent(inquiry))
    if found:
        return found
    if best and best.together:
        if log_odds > 0:
            return [_point(1, "weak evidence", best, "does not state it, but links the two")]
        return [_point(0, "no evidence", best, "has both, but does not state it")]
    if claim.sourced:
        return [_absent(inquiry)]
    if any(survey.head.mentions or survey.head.subject for survey in inquiry.surveys):
        return [Point(0, "no evidence", f"No passage found says that {question.clause}.")]
    return [Point(0, "no evidence", f"No document was found that names {question.linked.head.name}.")]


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
        return Point(-1, "not in source", f"{source} is empty.")
    how = "does not clearly say" if inquiry.stated else "does not say"
    what = f"“{_short(question.statement)}”" if question.statement else f"that {question.clause}"
    return _point(-1, "not in source", inquiry.reads[0].excerpt, f"{how} {what}; the closest it comes is")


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


def _point(side: int, reason: Reason, excerpt: Excerpt, how: str, suggestion: Triple | None = None) -> Point:
    stance: Stance = "neutral"
    if reason in ("quoted", "contradicted", "reversed"):
        stance = "supports" if side > 0 else "refutes"
    quotes = _quotes(excerpt, stance)
    words = " … ".join(" ".join(quote.text.split()) for quote in quotes).removesuffix(".").strip()
    sentence = f"{_name(excerpt.survey.page.document)} {how}: “{_short(words, _SHOWN)}”."
    return Point(side, reason, sentence, quotes, suggestion if side < 0 else None)


def _name(document: Document) -> str:
    return f"“{_short(document.title or document.id)}”" if document.id else "Its text"


def _short(text: str, most: int = 100) -> str:
    return text if len(text) <= most else f"{text[: most - 1]}…"
