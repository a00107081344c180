"""Which excerpts are put to the reader for one claim, and what it makes of them."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from kgagent.verify.text import countries
from kgagent.verify.text.excerpts import Excerpt, Survey
from kgagent.verify.text.mentions import PARTIAL, folded, values
from kgagent.verify.text.question import Question
from kgagent.verify.text.reader import Judgement, Reader

CONVINCED = 2.5
"""Log-odds from the reader at which no further excerpt is read."""

_MOST_READ = 2
_WRONG_FIGURE = Judgement(-7.0, 3.0)
_WORD = r"[^\W\d_a-z][\w'’-]*"
_RIVAL = re.compile(rf"(?:(\w+) )?(?:the )?({_WORD}(?:(?: (?:of|de|la|upon|von|van|for))? {_WORD})*)")
_CALENDAR = re.compile(
    r"(January|February|March|April|May|June|July|August|September|October|November|December|\w+day)\b"
)


class Read(NamedTuple):
    excerpt: Excerpt
    judgement: Judgement


class Rival(NamedTuple):
    """Another tail, which an excerpt states for the same head and relation."""

    read: Read
    tail: str
    stated: float


@dataclass
class Inquiry:
    """All that was learnt of one claim.

    Attributes:
        excerpts: What could be read, best first, copies once.
        reads: What was read, the most convincing first.
        swapped: The judgement of the first read with head and tail swapped, if that was asked.
    """

    question: Question
    surveys: Sequence[Survey]
    excerpts: list[Excerpt]
    reads: list[Read]
    swapped: Judgement | None = None
    rival: Rival | None = None


def inquire(question: Question, surveys: Sequence[Survey], reader: Reader) -> Inquiry:
    """Read as little as will settle the claim."""
    sourced = question.linked.claim.sourced
    inquiry = Inquiry(question, surveys, _distinct(surveys), [])

    def read(excerpt: Excerpt) -> Read:
        sentence = question.sentence(*_names(excerpt))
        judgement = reader.judge(excerpt.premise, sentence)
        if judgement.stated > _WRONG_FIGURE.stated and not _has_figures(question, excerpt):
            judgement = _WRONG_FIGURE
        done = Read(excerpt, judgement)
        inquiry.reads.append(done)
        return done

    def swap(excerpt: Excerpt) -> Judgement:
        return reader.judge(excerpt.premise, question.sentence(*_names(excerpt)[::-1]))

    readable = [excerpt for excerpt in inquiry.excerpts if sourced or excerpt.head >= PARTIAL]
    for place, excerpt in enumerate(readable[:_MOST_READ]):
        if place and not excerpt.together and (readable[0].together or not sourced):
            break
        if read(excerpt).judgement.stated >= CONVINCED:
            break
        if question.phrase.loose and excerpt.together and swap(excerpt).stated >= CONVINCED:
            inquiry.reads = inquiry.reads[-1:]
            break
    if not inquiry.reads:
        return inquiry

    best, judgement = max(inquiry.reads, key=lambda one: one.judgement.stated)
    if question.exclusive and (judgement.stated < CONVINCED or best.stray):
        telling = next(
            (one for one in readable if one.cue and not one.tail >= PARTIAL and not one.stray), None
        )
        if telling and all(one.excerpt is not telling for one in inquiry.reads):
            read(telling)
    inquiry.reads.sort(key=lambda one: -one.judgement.stated)
    best, judgement = inquiry.reads[0]
    if question.reversible and best.together and (sourced or not best.gap or judgement.stated > 0):
        inquiry.swapped = swap(best)
    reversed_ = inquiry.swapped and inquiry.swapped.stated >= CONVINCED > judgement.stated
    if (
        not question.statement
        and not reversed_
        and (question.exclusive or (sourced and judgement.stated < 0))
    ):
        inquiry.rival = _rival(question, max(inquiry.reads, key=lambda one: one.judgement.denied), reader)
    return inquiry


def _names(excerpt: Excerpt) -> tuple[str, str]:
    return excerpt.name(excerpt.survey.head), excerpt.name(excerpt.survey.tail)


def _has_figures(question: Question, excerpt: Excerpt) -> bool:
    """Whether the excerpt has the claim's numbers and dates. The reader takes 1,520 for 1,250."""
    if question.tail.value is not None and not question.statement:
        return excerpt.tail >= PARTIAL
    present = [found.value for found in values(folded(excerpt.premise))]
    claimed = values(folded(question.statement or question.sentence(*_names(excerpt))))
    return all(
        any(other == value or (isinstance(value, str) and str(other).startswith(value)) for other in present)
        for *_, value in claimed
        if value != 1  # "One of" is no figure.
    )


def _distinct(surveys: Sequence[Survey]) -> list[Excerpt]:
    found: dict[str, Excerpt] = {}
    pool = [excerpt for survey in surveys for excerpt in survey.excerpts[:8]]
    for excerpt in sorted(pool, key=lambda excerpt: -excerpt.score):
        found.setdefault(re.sub(r"\W+", "", excerpt.survey.page.sentence(excerpt.anchor).lower()), excerpt)
    return list(found.values())


def _rival(question: Question, read: Read, reader: Reader) -> Rival | None:
    """Find what the excerpt says instead. A denial counts only if there is such a thing.

    Entailment models call many an unrelated sentence a contradiction.
    """
    excerpt = read.excerpt
    if read.judgement.denied < 2 or excerpt.head < PARTIAL or excerpt.stray:
        return None
    for tail in list(dict.fromkeys(_other_tails(question, excerpt)))[:2]:
        stated = reader.judge(excerpt.premise, question.sentence(_names(excerpt)[0], tail)).stated
        if stated >= CONVINCED:
            return Rival(read, tail, stated)
    return None


def _other_tails(question: Question, excerpt: Excerpt) -> Iterator[str]:
    """Yield the names or values that could take the tail's place, the likeliest first."""
    premise, wanted = excerpt.premise, question.tail.value
    plain = folded(premise)
    taken = [mention for entity in (question.head, question.tail) for mention in entity.find(premise, plain)]
    cue = min((at for stem in question.cues if (at := plain.find(stem)) >= 0), default=0)
    joint = re.search(r"(\w+) \{tail\}$", question.phrase.template)
    ranked = []
    if wanted is not None:
        for start, end, value in values(plain):
            unlike = type(value) is not type(wanted) or _is_year(value) != _is_year(wanted)
            start -= premise[start - 1 : start] in tuple("$€£¥")
            ranked.append((unlike, start < cue, start, end))
    else:
        for match in _RIVAL.finditer(premise):
            if not _CALENDAR.match(match[2]) and match.start(2) > 0:
                unlike = not joint or match[1] != joint[1]
                ranked.append((unlike, match.start(2) < cue, *match.span(2)))
    for *_, start, end in sorted(ranked):
        if not any(start < mention.end and mention.start < end for mention in taken):
            name = re.sub(r"['’]s$", "", premise[start:end])
            if not countries.is_adjective(name) or countries.country(question.tail.name):
                yield name


def _is_year(value: float | str) -> bool:
    return isinstance(value, float) and value.is_integer() and 1000 <= value <= 2100
