"""Where a text names an entity or states a value, however it spells them."""

import re
import unicodedata
from collections.abc import Iterator
from functools import cached_property, lru_cache
from typing import NamedTuple

from kgagent import literals
from kgagent.claims import Name
from kgagent.graph.english import LEGAL_FORMS, PLACES, PREFIXES, REGIONS, STOP_WORDS, TITLES, TRADES
from kgagent.verify.text import countries

EXACT, SHORTENED, LOOSE, DERIVED, PARTIAL = 1.0, 0.9, 0.85, 0.8, 0.6
"""How surely a mention is of the entity: `Paris, France`, `Paris`, `M. Curie`, `Polish`, `Curie`."""

UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
"""Scripts in which a name may touch the next word."""

_LETTER = re.compile(rf"[^\W_{UNSPACED}]")
_WORD = re.compile(rf"[{UNSPACED}]+|[^\W_{UNSPACED}]+[+#]*")
_QUALIFIER = re.compile(r"\s+\([^()]*\)$")
_LEGAL_FORM = re.compile(
    rf",?\s+(?:jr|sr|{'|'.join(sorted(LEGAL_FORMS))}|[abns]\. ?[asv])\.?$", re.IGNORECASE
)
_GAP = r"[\W_]{0,4}"
_ENDING = re.compile(r"(?<=.{4})(ation|ical|ing|ics|ism|ist|ian|ies|ity|er|or|ed|es|al|ic|[aeosy])$")
_WORD_BEFORE = re.compile(r"(\w+) $")
_WORD_AFTER = re.compile(r" (\w+)")
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}\.?"
_DAY = r"\d\d?(?:st|nd|rd|th)?"
_DATE = re.compile(
    rf"\b(?:{_DAY}\.?\s(?:of\s)?{_MONTH},?\s\d{{3,4}}|{_MONTH}\s{_DAY}\s?,?\s\d{{3,4}}|{_MONTH},?\s\d{{4}}"
    r"|\d{4}[-/]\d\d?[-/]\d\d?|\d\d?[./]\d\d?[./]\d{4})(?!\d)|\d{4}年\d\d?月(?:\d\d?日)?"
)
_NUMBER = re.compile(
    r"(?<![a-z\d.,])(?:(?<!\d )(?<![\w)])[-−])?\d+(?:[.,]\d+)*"
    r"(?:\s(?:thousand|million|billion|trillion)\b)?"
)
_SMALL = re.findall(r"\w+", "one two three four five six seven eight nine ten eleven twelve")
_SPELLED = re.compile(rf"\b(?:{'|'.join(_SMALL)})\b")
_UNIT = re.compile(
    r"(?:[a-z]{0,3}[$€£¥]|usd|eur|gbp)?\s?([-−+]?\d[\d.,]*(?: [a-z]+illion| thousand)?)(?: ?[%a-z°²/]+)?"
)
_SCALE = re.compile(r"\bin (thousand|million|billion)s\b")


class _Folding(dict[int, str]):
    def __missing__(self, code: int) -> str:
        letter = chr(code)
        plain = letter if "\u2e80" <= letter <= "\ud7af" else unicodedata.normalize("NFKD", letter)[0]
        self[code] = _STROKED.get(plain.lower()[0], plain.lower()[0])
        return self[code]


_STROKED = dict(zip("łøđħı’", "lodhi'", strict=True))
_FOLDING = _Folding()


def folded(text: str) -> str:
    """Drop case and accents, one character for one, so that places carry over."""
    return text.lower() if text.isascii() else text.translate(_FOLDING)


def stems(text: str) -> list[str]:
    """Return the start of each word that carries meaning, which its other forms share."""
    return [_ENDING.sub("", word)[:7] for word in _WORD.findall(folded(text)) if word not in STOP_WORDS]


class Mention(NamedTuple):
    start: int
    end: int
    strength: float


class Value(NamedTuple):
    """A number or an ISO date in a text."""

    start: int
    end: int
    value: float | str


@lru_cache(maxsize=64)
def values(plain: str) -> list[Value]:
    """Return the dates and numbers of a folded text. A date's year is also a number."""
    found = []
    for match in _DATE.finditer(plain):
        readings = {literals.date(match[0], day_first=first) for first in (True, False)}
        found += [Value(*match.span(), day) for day in sorted(filter(None, readings))]
    dated = {place for date in found for place in range(date.start, date.end)}
    for match in _NUMBER.finditer(plain):
        number = literals.number(match[0])
        if number is not None and (match.start() not in dated or number > 31):
            found.append(Value(*match.span(), number))
    return found + [Value(*match.span(), _SMALL.index(match[0]) + 1.0) for match in _SPELLED.finditer(plain)]


class Entity:
    """The ways in which one head or tail may be written.

    Attributes:
        name: Its name, less a qualifier such as `(film)`.
        value: The number or ISO date that it is, if any.
    """

    def __init__(self, name: Name) -> None:
        self.name = _QUALIFIER.sub("", name.name) or name.name
        self._aliases = name.aliases
        plain = folded(self.name)
        # `330 metres` is a value, and `3M` and `7 Samurai` are names.
        amount = None if re.search(r"\d ?[A-Z]\w*$", self.name) else _UNIT.fullmatch(plain)
        number = literals.number(amount[1] if amount else plain)
        self.value: float | str | None = literals.date(plain) or number
        self.has_unit = bool(amount) and literals.number(plain) is None and not literals.date(plain)
        # `1.2 billion` is how anyone would say 1,234,000,000.
        rounded = re.search(r"\.(\d+) (\w+illion)", plain)
        self._rounding = (
            (literals.number(f"1 {rounded[2]}") or 0) / 10 ** len(rounded[1]) / 2 if rounded else 0.0
        )
        self.stems = stems(_LEGAL_FORM.sub("", self.name))

    @cached_property
    def names(self) -> list[str]:
        """What to search for."""
        same = countries.same_names(" ".join(_WORD.findall(folded(self.name))))
        words = self._local.split()
        ends = [f"{words[0]} {words[-1]}"] if len(words) == 3 and self._is_personal else []
        return list(dict.fromkeys([self.name, self._local, self._brand, *ends, *self._aliases, *same]))

    def find(self, text: str, plain: str) -> list[Mention]:
        """Return its mentions in order, given a text and that text folded."""
        if self.value is not None:
            return sorted(self._values(plain))
        found: list[Mention] = []
        taken: set[int] = set()
        for pattern, strength, capitals in self._forms:
            for match in pattern.finditer(plain):
                start, end = match.span()
                if start in taken or end - 1 in taken or not _stands_alone(plain, start, end):
                    continue
                if not _capitalised(text[start:end], capitals):
                    continue
                if not self._is_another(text, start, end, partial=strength == PARTIAL):
                    taken.update(range(start, end))
                    found.append(Mention(start, end, strength))
        return sorted(found)

    def _values(self, plain: str) -> Iterator[Mention]:
        scales = [1.0, *(literals.number(f"1 {word}") or 1.0 for word in set(_SCALE.findall(plain)))]
        found = values(plain)
        # Graphs write a bare year as its 1 January.
        year = self.value[:4] if isinstance(self.value, str) and self.value.endswith("-01-01") else None
        if year and not any(
            isinstance(value, str) and value[:4] == year and value > f"{year}-01-01" for *_, value in found
        ):
            yield from (Mention(start, end, SHORTENED) for start, end, value in found if value == float(year))
        for start, end, value in found:
            if isinstance(value, str) and isinstance(self.value, str):
                if value.startswith(self.value):
                    yield Mention(start, end, EXACT)
            elif isinstance(value, float) and isinstance(self.value, float):
                gap = min(abs(value * scale - self.value) for scale in scales)
                if gap <= max(self._rounding, 1e-12 * abs(self.value)):
                    yield Mention(start, end, EXACT)

    def is_displaced(self, text: str) -> bool:
        """Whether a text has its name only inside another, as `New York` has `York`."""
        plain = folded(text)
        return any(f"{word} {folded(self.name)}" in plain for word in PREFIXES) and not self.find(text, plain)

    def has_namesake(self, text: str) -> bool:
        """Whether its last word is part of another name in a text, or is a common noun there."""
        last = re.escape(self._local.rpartition(" ")[2])
        return any(
            self._is_another(text, *match.span(), partial=True)
            or text[: match.start()][-4:].lower() == "the "
            for match in re.finditer(rf"{last}\b", text, re.IGNORECASE)
        )

    def _is_another(self, text: str, start: int, end: int, *, partial: bool) -> bool:
        """Whether a match is part of another name, as in `New York`, or for one word `Pierre Curie`."""
        before = _WORD_BEFORE.search(text, max(0, start - 30), start)
        if not partial:
            return bool(before and before[1].istitle() and before[1].lower() in PREFIXES)
        after = _WORD_AFTER.match(text, end)
        beside = [match[1] for match in (before, after) if match and match[1][0].isupper()]
        known = TITLES.union(_WORD.findall(folded(self.name)))
        return any(folded(word) not in known and not _LEGAL_FORM.match(f" {word}") for word in beside)

    @cached_property
    def _local(self) -> str:
        """`Paris` for `Paris, Texas`, and `Acme` for `The Acme Corp.`"""
        return re.sub(r"^[Tt]he ", "", _LEGAL_FORM.sub("", self.name)).partition(", ")[0]

    @cached_property
    def _brand(self) -> str:
        """`Avast` for `Avast Software`."""
        words = self._local.split()
        while len(words) > 1 and words[-1].lower() in TRADES and len(words[0]) > 2:
            words.pop()
        return " ".join(words)

    @cached_property
    def _is_personal(self) -> bool:
        """Whether it is shaped like a person's name, and so may lose its first or middle words."""
        words = _WORD.findall(folded(self._local))
        return (
            2 <= len(words) <= 4
            and not self._local.islower()
            and all(map(str.isalpha, words))
            and words[0] not in REGIONS
            and words[-1] not in PLACES | TRADES
            and all(len(word) == 1 or word in ("de", "van", "von") for word in words if word in STOP_WORDS)
        )

    @cached_property
    def _forms(self) -> list[tuple[re.Pattern[str], float, int]]:
        """Patterns with their strength and capitals: 1 on the first letter, 2 on all, 3 on each word."""
        words = _WORD.findall(folded(self._local))
        proper = not self._local.islower()
        short = re.sub(r"^[Tt]he ", "", _LEGAL_FORM.sub("", self.name))
        forms = [(_pattern(name), EXACT, _capitals(name)) for name in (self.name, short, *self._aliases)]
        for name in (self._local, *countries.same_names(" ".join(words))):
            forms.append((_pattern(name), SHORTENED, _capitals(name) or int(proper)))
        forms.append((_pattern(self._brand), LOOSE, int(proper)))
        first, last = (re.escape(words[0]), re.escape(words[-1])) if words else ("", "")
        if self._is_personal:
            forms.append((rf"{first}(?:\W{{1,3}}\w+){{0,{len(words)}}}?\W{{1,3}}{last}", LOOSE, 1))
            forms.append((rf"{first[0]}\.(?: ?\w\.)? ?{last}", LOOSE, 1))
            forms.append((f"{last}, {first}", LOOSE, 1))
        if proper and (adjectives := countries.adjectives(" ".join(words))):
            forms.append((f"(?:{'|'.join(map(_pattern, adjectives))})s?", DERIVED, 1))
        initials = "".join(word[0] for word in words if word not in STOP_WORDS)
        if proper and len(initials) > 2 and initials.isalpha() and not countries.country(initials):
            forms.append((r"\.?".join(initials), SHORTENED, 2))
        if re.fullmatch("[A-Z]{3,6}", self._local):
            spelled_out = r"\w{2,} (?:(?:of|and|for|the) )*".join(words[0]) + r"\w{2,}"
            forms.append((spelled_out, SHORTENED, 3))
        if last.isalpha() and len(last) > 3 and not (proper and last.isascii()) and _LETTER.match(last):
            inflected = [*map(re.escape, words[:-1]), _ENDING.sub("", last) if last.isascii() else last[:-1]]
            forms.append((_GAP.join(inflected) + r"\w{0,4}", DERIVED, 0))
        if self._is_personal:
            forms += [(word, PARTIAL, 1) for word in (last, first) if len(word) > 2]
        distinct: dict[str, tuple[float, int]] = {}
        for pattern, strength, capitals in forms:
            distinct.setdefault(pattern, (strength, capitals))
        return [(re.compile(pattern), *how) for pattern, how in distinct.items() if pattern]


@lru_cache(maxsize=4096)
def entity(name: Name) -> Entity:
    return Entity(name)


def _pattern(name: str) -> str:
    plain = folded(name)
    words = _WORD.findall(plain)
    if _capitals(name) == 2:
        return r"\.?".join(map(re.escape, "".join(words)))
    pieces = ["(?:and|&)" if word == "and" else re.escape(word) for word in words]
    return _GAP.join(pieces) or re.escape(plain.strip())


def _capitals(name: str) -> int:
    """Short initials such as `US` are only themselves in capitals."""
    return 2 * bool(re.fullmatch(r"(?:[A-Z]\.?){2}", name))


def _capitalised(written: str, capitals: int) -> bool:
    if capitals == 3:
        return all(word[0].isupper() or word in STOP_WORDS for word in written.split())
    return written.isupper() if capitals == 2 else not (capitals and written[0].islower())


def _stands_alone(plain: str, start: int, end: int) -> bool:
    def joined(left: int) -> bool:
        return left >= 0 and bool(_LETTER.match(plain, left) and _LETTER.match(plain, left + 1))

    return not joined(start - 1) and not joined(end - 1) and not plain.startswith(("++", "#"), end)
