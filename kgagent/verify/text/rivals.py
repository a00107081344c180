"""The names or values in an excerpt that could take the place of a claim's tail."""

import re
from collections.abc import Iterator

from kgagent.graph.english import STOP_WORDS, TITLES
from kgagent.verify.text import countries
from kgagent.verify.text.excerpts import Excerpt
from kgagent.verify.text.mentions import Entity, folded, values

Option = tuple[int, int, int]
"""A rank, 0 for the likeliest, and a span of the premise."""

_WORD = r"[^\W\d_a-z][\w'’-]*"
_NAME = re.compile(rf"(?:(\w+) )?(?:the )?\b({_WORD}(?:(?: (?:of|de|la|upon|von|van|for))? {_WORD})*)")
_CALENDAR = re.compile(
    r"(January|February|March|April|May|June|July|August|September|October|November|December|\w+day)\b"
)
_CURRENCY = re.compile("[$€£¥]")
_UNIT = re.compile(r"(?<![a-z])(?!\w+illion|thousand)([%a-z°]+)$")


def other_tails(excerpt: Excerpt) -> Iterator[tuple[int, str]]:
    """Yield each with its rank: 0 if it stands just where the tail would."""
    question, premise = excerpt.survey.question, excerpt.premise
    plain, tail = folded(premise), question.tail
    taken = [mention for entity in (question.head, tail) for mention in entity.find(premise, plain)]
    cue = min((at for stem in question.cues if (at := plain.find(stem)) >= 0), default=0)
    joint = re.search(r"(\w+) \{tail\}$", question.phrase.template)
    options = (
        _names(premise, joint[1] if joint else None, cue) if tail.value is None else _values(plain, tail, cue)
    )
    for rank, start, end in options:
        name = re.sub(r"['’]s$", "", premise[start:end])
        # A town does not rule out a country, nor a country a town.
        comparable = not question.exclusive or bool(countries.country(name)) == bool(
            countries.country(tail.name)
        )
        if comparable and not any(start < mention.end and mention.start < end for mention in taken):
            yield rank, name


def _names(premise: str, joint: str | None, cue: int) -> Iterator[Option]:
    for match in _NAME.finditer(premise):
        if (
            match[2][0].isupper()
            and not _CALENDAR.match(match[2])
            and folded(match[2]) not in STOP_WORDS | TITLES
        ):
            unlike = not joint or match[1] not in (joint, "at")
            yield 2 * unlike + (not 0 <= match.start(2) - cue < 60), *match.span(2)


def _values(plain: str, tail: Entity, cue: int) -> Iterator[Option]:
    """Yield only what can be compared: `1867` does not deny `1867-11-07`, nor `1,083 ft` deny `330 m`."""
    wanted = tail.value
    unit = _UNIT.search(folded(tail.name)) if tail.has_unit else None
    currency = _CURRENCY.search(tail.name)
    for start, end, value in values(plain):
        if isinstance(wanted, str):
            when = f"{value:04.0f}" if isinstance(value, float) else value
            if wanted.startswith(when) or not (isinstance(value, str) or _is_year(value)):
                continue
        elif isinstance(value, str) or (
            _is_year(value) != _is_year(wanted) and "," not in plain[start:end] and not unit
        ):
            continue
        start -= bool(start and _CURRENCY.match(plain, start - 1))
        if currency and plain[start] != currency[0]:
            continue
        if unit:
            if not (written := re.match(rf" ?{re.escape(unit[1][:4])}\w*", plain[end : end + 20])):
                continue
            end += written.end()
        yield 2 * (type(value) is not type(wanted)) + (abs(start - cue) > 40), start, end


def _is_year(value: float | str | None) -> bool:
    return isinstance(value, float) and value.is_integer() and 1000 <= value <= 2100
