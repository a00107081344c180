"""Where a text names an entity or states a value, however it spells them."""

import math
import re
import unicodedata
from collections.abc import Iterator
from functools import cached_property, lru_cache
from typing import NamedTuple

from kgagent import literals
from kgagent.claims import Name
from kgagent.verify.text import countries

EXACT, SHORTENED, LOOSE, DERIVED, PARTIAL = 1.0, 0.9, 0.85, 0.8, 0.6
"""How surely a mention is of the entity: `Paris, France`, `Paris`, `M. Curie`, `Polish`, `Curie`."""

UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
"""Scripts in which a name may touch the next word."""

STOP_WORDS = frozenset(
    re.findall(
        r"\w+",
        """a an and are as at be by de der for from had has have he her his in is it its la of on or s she that
        the their they this to van von was were with""",
    )
)

_LETTER = re.compile(rf"[^\W_{UNSPACED}]")
_WORD = re.compile(rf"[{UNSPACED}]+|[^\W_{UNSPACED}]+[+#]*")
_QUALIFIER = re.compile(r"\s+\([^()]*\)$")
_LEGAL_FORM = re.compile(
    r",?\s+(inc|incorporated|corp|corporation|co|company|ltd|limited|llc|plc|gmbh|ag|s\.?a|n\.?v|jr|sr)\.?$",
    re.I,
)
_GAP = r"[\W_]{0,4}"
_ENDING = re.compile(r"(?<=.{4})(ation|ical|ing|ics|ism|ist|ian|ies|ity|er|or|ed|es|al|ic|[aeosy])$")
_TITLES = frozenset(
    re.findall(
        r"\w+",
        """after although as before but chairman coach dame director dr general governor however in king lady
        lord madame minister mme mr mrs ms president prof professor queen senator since sir the when while""",
    )
)
_WORD_BEFORE = re.compile(r"(\w+) $")
_WORD_AFTER = re.compile(r" (\w+)")
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}\.?"
_DAY = r"\d\d?(?:st|nd|rd|th)?"
_DATE = re.compile(
    rf"\b(?:{_DAY}\.?\s(?:of\s)?{_MONTH},?\s\d{{3,4}}|{_MONTH}\s{_DAY}\s?,?\s\d{{3,4}}|{_MONTH},?\s\d{{4}}"
    r"|\d{4}[-/]\d\d?[-/]\d\d?|\d\d?[./]\d\d?[./]\d{4})(?!\d)|\d{4}年\d\d?月(?:\d\d?日)?"
)
_NUMBER = re.compile(
    r"(?<![a-z\d.,])(?:(?<![\w)] )(?<![\w)])[-−])?\d+(?:[.,]\d+)*(?:\s(?:thousand|million|billion|trillion)\b)?"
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
        amount = _UNIT.fullmatch(plain)
        self.value = literals.date(plain) or literals.number(amount[1] if amount else plain)
        self.has_unit = bool(amount) and literals.number(plain) is None and not literals.date(plain)
        self.stems = stems(_LEGAL_FORM.sub("", self.name))

    @cached_property
    def names(self) -> list[str]:
        """What to search for."""
        short = _LEGAL_FORM.sub("", self.name)
        return list(dict.fromkeys([self.name, short, short.partition(", ")[0], *self._aliases]))

    def find(self, text: str, plain: str) -> list[Mention]:
        """Return its mentions in order, given a text and that text folded."""
        found = list(self._values(plain)) if self.value is not None else []
        if self.value is None or not found:
            taken: set[int] = set()
            for pattern, strength, capital in self._forms if self.value is None else self._forms[:1]:
                for match in pattern.finditer(plain):
                    start, end = match.span()
                    if start in taken or end - 1 in taken or not _stands_alone(plain, start, end):
                        continue
                    if self.value is not None and re.search(
                        r"\d[.,]$|^[.,]\d", plain[:start][-2:] + "\n" + plain[end : end + 2], re.M
                    ):
                        continue
                    written = text[start:end]
                    if (capital and written[0].islower()) or (capital > 1 and not written.isupper()):
                        continue
                    if strength == PARTIAL and self._is_another(text, start, end):
                        continue
                    taken.update(range(start, end))
                    found.append(Mention(start, end, strength))
        return sorted(found)

    def _values(self, plain: str) -> Iterator[Mention]:
        scales = [1.0, *(literals.number(f"1 {word}") or 1.0 for word in set(_SCALE.findall(plain)))]
        for start, end, value in values(plain):
            if isinstance(value, str) and isinstance(self.value, str):
                if value.startswith(self.value):
                    yield Mention(start, end, EXACT)
            elif isinstance(value, float) and isinstance(self.value, float):
                if any(math.isclose(value * scale, self.value, rel_tol=1e-12) for scale in scales):
                    yield Mention(start, end, EXACT)

    def _is_another(self, text: str, start: int, end: int) -> bool:
        """Whether one word of the name is here part of another name, as in `Pierre Curie`."""
        before = _WORD_BEFORE.search(text, max(0, start - 30), start)
        after = _WORD_AFTER.match(text, end)
        beside = [match[1] for match in (before, after) if match and match[1][0].isupper()]
        known = _TITLES.union(_WORD.findall(folded(self.name)))
        return any(folded(word) not in known and not _LEGAL_FORM.match(f" {word}") for word in beside)

    @cached_property
    def _forms(self) -> list[tuple[re.Pattern[str], float, int]]:
        """Patterns, surest first, with their strength and capitals: 1 for the first letter, 2 for all."""
        short = re.sub(r"^[Tt]he ", "", _LEGAL_FORM.sub("", self.name))
        local = short.partition(", ")[0]
        words = _WORD.findall(folded(local))
        proper = not local.islower()
        forms = [(_pattern(name), EXACT, _capitals(name)) for name in (self.name, short, *self._aliases)]
        forms.append((_pattern(local), SHORTENED, int(proper)))
        forms += [
            (_pattern(name), SHORTENED, _capitals(name) or 1)
            for name in countries.same_names(" ".join(words))
        ]
        if proper and (adjectives := countries.adjectives(" ".join(words))):
            forms.append((f"(?:{'|'.join(map(_pattern, adjectives))})s?", DERIVED, 1))
        content = [word for word in words if word not in STOP_WORDS]
        if proper and 2 <= len(words) <= 4 and not any(map(str.isdigit, local)) and len(content) > 1:
            first, last = re.escape(words[0]), re.escape(words[-1])
            if content == words or words[-2] in ("de", "van", "von"):
                forms.append((rf"{first}(?:\W{{1,3}}\w+){{0,2}}?\W{{1,3}}{last}", LOOSE, 1))
                forms.append((rf"{re.escape(words[0][0])}\.(?: ?\w\.)? ?{last}", LOOSE, 1))
        if proper and len(content) > 2:
            forms.append((r"\.?".join(re.escape(word[0]) for word in content), DERIVED, 2))
        if words and words[-1].isalpha() and len(words[-1]) > 3 and (not proper or not words[-1].isascii()):
            stem = re.escape(_ENDING.sub("", words[-1]))
            forms.append((_GAP.join([*map(re.escape, words[:-1]), stem]) + r"\w{0,4}", DERIVED, 0))
        if proper and 2 <= len(words) <= 4 and (content == words or words[-2] in ("de", "van", "von")):
            forms += [
                (re.escape(word), PARTIAL, 1)
                for word in (words[-1], words[0])
                if len(word) > 2 and word.isalpha()
            ]
        unique = {pattern: (strength, capital) for pattern, strength, capital in reversed(forms) if pattern}
        return [
            (re.compile(pattern), *unique[pattern])
            for pattern in dict.fromkeys(f[0] for f in forms)
            if pattern
        ]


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


def _stands_alone(plain: str, start: int, end: int) -> bool:
    def joined(left: int) -> bool:
        return left >= 0 and bool(_LETTER.match(plain, left) and _LETTER.match(plain, left + 1))

    return not joined(start - 1) and not joined(end - 1)
