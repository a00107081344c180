"""When a fact holds: spans between dates that may be partly known."""

import calendar
import math
import re
from typing import NamedTuple

from kgagent.errors import InputError

_UNKNOWN = "#Xx?"
_DATE = re.compile(r"([+-]?)([\d#Xx?]{1,4})(?:-([\d#Xx?]{1,2})(?:-([\d#Xx?]{1,2})(?:[T ]\d\d:.*)?)?)?")


class Span(NamedTuple):
    """A time, in years since year 0 with days as fractions. An unknown end is infinite.

    A partial date is a range of days, so a span has two readings: the days on which it may
    hold (`start` to `end`) and those on which it surely does (`sure_start` to `sure_end`).
    """

    start: float = -math.inf
    end: float = math.inf
    sure_start: float = -math.inf
    sure_end: float = math.inf

    @classmethod
    def parse(cls, valid_from: str | None, valid_to: str | None) -> "Span":
        """Read dates such as `1903`, `1903-05`, `1903-05-03` or `19##-##-##`."""
        start, sure_start = _days(valid_from) or (-math.inf, -math.inf)
        sure_end, end = _days(valid_to) or (math.inf, math.inf)
        return cls(start, end, sure_start, sure_end)

    @property
    def backwards(self) -> bool:
        return self.start > self.end

    def may_overlap(self, other: "Span") -> bool:
        return self.start <= other.end and other.start <= self.end

    def covers(self, other: "Span") -> bool:
        """Whether the other may lie wholly inside this one."""
        return self.start <= other.sure_start and other.sure_end <= self.end

    def overlaps(self, other: "Span") -> bool:
        """Whether they overlap on any reading. A handover, 2009-2017 then 2017-2021, does not."""
        return self.sure_start < other.sure_end and other.sure_start < self.sure_end


ALWAYS = Span()


def _days(text: str | None) -> tuple[float, float] | None:
    """Return the first and last day that a partial date may mean."""
    if not text or not text.strip(_UNKNOWN + "- "):
        return None
    match = _DATE.fullmatch(text.strip())
    problem = InputError(f"{text!r} is not a date. Write it as 1903, 1903-05 or 1903-05-03.")
    if not match:
        raise problem
    sign, digits, *rest = match.groups()
    years = sorted(int(sign + re.sub(r"\D", fill, digits)) for fill in "09")
    month, day = (int(part) if part and part.isdigit() and int(part) else None for part in rest)
    if month and (month > 12 or (day and day > calendar.monthrange(years[0] % 400 + 2000, month)[1])):
        raise problem
    first = years[0] + ((month or 1) - 1) / 12 + ((day or 1) - 1) / 372
    last = years[1] + ((month or 12) - 1) / 12 + ((day or 31) - 1) / 372
    return first, last


def date(first: float, last: float) -> str:
    """Write a range of days as the partial date that it came from."""
    (year, day), (last_year, last_day) = (divmod(round(end * 372), 372) for end in (first, last))
    if year != last_year:
        return f"between {year} and {last_year}"
    parts = [day // 31 + 1, day % 31 + 1][: (last_day - day < 31) + (last_day == day)]
    return "-".join([str(year), *(f"{part:02}" for part in parts)])


def during(span: Span) -> str:
    """Return `in 1903`, `from 1903 until 1911`, `from 1903` or `until 1911`."""
    ends = ("from", span.start, span.sure_start), ("until", span.sure_end, span.end)
    if ends[0][1:] == ends[1][1:]:
        return on(span.start, span.end)
    return " ".join(f"{word} {date(first, last)}" for word, first, last in ends if math.isfinite(first))


def on(first: float, last: float) -> str:
    """Return `in 1903` or `on 1903-05-03`."""
    words = date(first, last)
    return words if words.startswith("between") else f"{'on' if first == last else 'in'} {words}"
