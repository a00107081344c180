"""Numbers and dates, however they are spelled."""

import calendar
import math
import re
from decimal import Decimal
from functools import lru_cache

_LONGEST = 120
_DIGIT = re.compile(r"\d")
_ASCII = str.maketrans("０１２３４５６７８９．，−", "0123456789.,-")
_TYPED = re.compile(r'"([^"]*)"\^\^\S+')

_WHOLE = r"(?:0|[1-9]\d*)"
# Each spelling, with its decimal mark. The first that fits wins: `1,200` and `1.200` read as in English.
_NUMBERS = [
    (re.compile(pattern, re.ASCII), mark)
    for pattern, mark in [
        (rf"{_WHOLE}(?:\.\d+)?|\.\d+", "."),
        (r"\d\.\d+[eE][+-]?\d{1,3}|\d[eE][+-]\d{1,3}", "."),
        (r"[1-9]\d{0,2}([, '’])\d{3}(?:\1\d{3})*(?:\.\d+)?", "."),
        (r"[1-9]\d?(?:,\d\d)+,\d{3}(?:\.\d+)?", "."),
        (rf"{_WHOLE},\d+", ","),
        (r"[1-9]\d{0,2}([. '’])\d{3}(?:\1\d{3})*(?:,\d+)?", ","),
    ]
]
_POINT_OR_GROUP = re.compile(r"[1-9]\d{0,2}\.\d{3}")
_SCALES = {"thousand": 3, "million": 6, "billion": 9, "trillion": 12}

_MONTH_NAMES = "january february march april may june july august september october november december"
_MONTHS = {name[:size]: n for n, name in enumerate(_MONTH_NAMES.split(), 1) for size in (3, 9)} | {"sept": 9}
_DAY, _MONTH, _YEAR = r"(?P<d>\d\d?)(?:st|nd|rd|th)?", r"(?P<m>[a-z]{3,9})\.?", r"(?P<y>\d{3,4})"
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? )?"
_DATES = [
    re.compile(pattern, re.ASCII)
    for pattern in [
        r"\+?(?P<y>-?\d{4})-(?P<m>\d\d)",
        r"\+?(?P<y>-?\d{4})([-/.])(?P<m>\d\d?)\2(?P<d>\d\d?)(?:z|[+-]\d\d:\d\d)?",
        r"(?P<y>\d{4})年(?P<m>\d\d?)月(?:(?P<d>\d\d?)日)?",
        r"(?P<d>\d\d?)\. ?(?P<m>\d\d?)\. ?(?P<y>\d{4})",
        r"(?P<a>\d\d?)([-/])(?P<b>\d\d?)\2(?P<y>\d{4})",
        rf"{_WEEKDAY}{_DAY}(?: of |\.? |[-/]){_MONTH}(?:,? |[-/]){_YEAR}",
        rf"{_WEEKDAY}{_MONTH} {_DAY}(?: ?, ?| ){_YEAR}",
        rf"{_MONTH}(?:,? |-)(?P<y>\d{{4}})",
    ]
]
_TIME = re.compile(r"(?:t|,? )(\d\d?:\d\d(?::\d\d(?:\.\d+)?)?(?: ?[ap]m)?) ?(?:z|utc|[+-]\d\d:?\d\d)?$")
_MIDNIGHT = re.compile(r"[0:.]+|12:[0:.]+ ?am")


def number(text: str) -> float | None:
    """Read `1200000`, `1,200,000`, `1.200.000`, `1.2 million`, `2,5` or `1.2e+6`.

    Codes that only look like numbers (`007`, `1e5`, `nan`) give None.
    """
    value = _decimal(_plain(text))
    return float(value) if value is not None and math.isfinite(value) else None


def date(text: str, *, day_first: bool | None = None) -> str | None:
    """Return `1903-05-03` for `3 May 1903` and `1903-05` for `May 1903`, less any time of day.

    `03/05/1903` needs `day_first`, and gives None without it. A bare year is a number, not a date.
    """
    plain = _TIME.sub("", _plain(text))
    match = next(filter(None, (pattern.fullmatch(plain) for pattern in _DATES)), None)
    if not match:
        return None
    parts = match.groupdict()
    if "a" not in parts:
        return _iso(parts["y"], parts["m"], parts.get("d"))
    orders = {True: ["ba"], False: ["ab"], None: ["ab", "ba"]}[day_first]
    readings = {_iso(parts["y"], parts[month], parts[day]) for month, day in map(tuple, orders)} - {None}
    return readings.pop() if len(readings) == 1 else None


def canonical(text: str) -> str:
    """Return one spelling for all that mean the same number or day, and any other text as it is."""
    return _canonical(text) if len(text) <= _LONGEST and _DIGIT.search(text) else text


def readings(text: str) -> frozenset[str]:
    """Return each canonical value that a spelling may stand for: two for `03/05/1903` or `1.200`, else one.

    Two values surely differ only if they share no reading.
    """
    value = canonical(text)
    if _POINT_OR_GROUP.fullmatch(value):
        return frozenset((value.rstrip("0").rstrip("."), value.replace(".", "")))
    if value == text and _DIGIT.search(text) and not date(text):
        return frozenset(date(text, day_first=first) or text for first in (True, False))
    return frozenset((value,))


@lru_cache(maxsize=1 << 16)
def _canonical(text: str) -> str:
    plain = _plain(text)
    value = _decimal(plain)
    if value is not None:
        digits = f"{value:f}" if value else "0"
        # `1.200` may be twelve hundred, so it is not made equal to `1.2`.
        exact = "." not in digits or _POINT_OR_GROUP.fullmatch(plain.lstrip("+-"))
        return digits if exact else digits.rstrip("0").rstrip(".")
    time = _TIME.search(plain)
    return text if time and not _MIDNIGHT.fullmatch(time[1]) else date(text) or text


def _plain(text: str) -> str:
    """Drop an RDF datatype, and fold case, spaces, wide digits and minus signs."""
    if len(text) > _LONGEST:
        return ""
    if typed := _TYPED.fullmatch(text):
        text = typed[1]
    return " ".join(text.lower().translate(_ASCII).split())


def _decimal(plain: str) -> Decimal | None:
    digits, _, word = plain.rpartition(" ")
    digits, scale = (digits, _SCALES[word]) if word in _SCALES else (plain, 0)
    sign, digits = (digits[0], digits[1:]) if digits.startswith(("+", "-")) else ("", digits)
    for pattern, mark in _NUMBERS:
        if pattern.fullmatch(digits):
            value = Decimal(sign + re.sub(rf"[^\de{mark}+-]", "", digits).replace(",", "."))
            return value.scaleb(scale) if scale else value
    return None


def _iso(year: str, month: str, day: str | None) -> str | None:
    y, m = int(year), int(month) if month.isdigit() else _MONTHS.get(month, 0)
    if not 1 <= m <= 12 or (day and not 1 <= int(day) <= calendar.monthrange(y % 400 + 2000, m)[1]):
        return None
    return f"{'-' * (y < 0)}{abs(y):04}-{m:02}" + (f"-{int(day):02}" if day else "")
