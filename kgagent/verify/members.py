"""The values that a cell lists, under one spelling for each."""

import html
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

from rapidfuzz.distance import Levenshtein

from kgagent.graph.names import identity
from kgagent.literals import canonical, number

Cells = Mapping[str, int]
"""What was written in answer to one question, and by how many."""
Splitter = Callable[[Cells], dict[str, tuple[str, ...]]]

_BARS = re.compile(r"[;|]")
_COMMAS = re.compile(r"[;|,]|\s(?:and|&)\s")
_BETWEEN_PEOPLE = re.compile(r"(?i)\([^)]*\)?|[;|/&]|\b(?:and|with|by|et al|editors?|eds?)\b[.:]?")
_TITLES = re.compile(r"(?i),?\s*\b(?:jr|sr|iii?|dr|prof|ph\.?d)\b\.?")
_WORD = re.compile(r"[^\W\d_]+(?:['’-][^\W\d_]+)*")
_PARTICLES = {"van", "von", "de", "der", "den", "del", "di", "da", "du", "la", "le", "ter", "st", "mc"}
_USUAL = 0.2
_SAMPLE = 300


def splitter(questions: Sequence[Cells]) -> Splitter:
    """Choose how to read a relation's cells, from how its providers write the same answer.

    A comma parts a surname from a given name, or the members of a list, only where other providers'
    cells show that it does. Otherwise it is text, as in `Paris, France`.
    """
    disputed = [cells for cells in questions if len(cells) > 1][:_SAMPLE]
    enough = max(1, _USUAL * len(disputed))
    if sum(map(_shows_inverted_name, disputed)) >= enough:
        return _people
    commas = sum(map(_shows_comma_list, disputed)) >= enough
    return lambda cells: _values(cells, _COMMAS if commas else _BARS)


def whole(cells: Cells) -> dict[str, tuple[str, ...]]:
    return _values(cells, None)


@lru_cache(maxsize=1 << 16)
def _key(value: str) -> str:
    return identity(canonical(value))


def _parts(cell: str, separator: re.Pattern[str] | None) -> list[str]:
    if separator is None or "://" in cell or canonical(cell) != cell or not separator.search(cell):
        return [cell]
    return [part.strip() for part in separator.split(html.unescape(cell)) if part.strip()] or [cell]


def _values(cells: Cells, separator: re.Pattern[str] | None) -> dict[str, tuple[str, ...]]:
    spelling: dict[str, str] = {}
    return {
        cell: tuple(
            dict.fromkeys([spelling.setdefault(_key(part), part) for part in _parts(cell, separator)])
        )
        for cell in sorted(cells, key=lambda cell: (-cells[cell], cell.isupper(), cell.islower(), cell))
    }


def _shows_inverted_name(cells: Cells) -> bool:
    parts = {part.casefold() for cell in cells for part in _parts(cell, _BARS)}
    halves = (part.split(",") for part in parts if part.count(",") == 1 and number(part) is None)
    return any(f"{given.strip()} {surname.strip()}" in parts for surname, given in halves)


def _shows_comma_list(cells: Cells) -> bool:
    """Whether what one cell has after a comma comes first in another."""
    lists = {tuple(map(_key, _parts(cell, _COMMAS))) for cell in cells}
    firsts = {parts[0] for parts in lists}
    return any("," in cell for cell in cells) and any(
        firsts.intersection(parts[1:]) - {parts[0]} for parts in lists
    )


class _Person(NamedTuple):
    surname: str
    given: tuple[str, ...]
    spelling: str


@lru_cache(maxsize=1 << 16)
def _folded(word: str) -> str:
    return "".join(filter(str.isalpha, unicodedata.normalize("NFKD", word).casefold()))


def _plainly_named(cell: str) -> list[_Person]:
    """Return the people in the parts of a cell that can be read only one way."""
    people = []
    for segment in _BETWEEN_PEOPLE.split(_TITLES.sub("", cell)):
        parts = [words for part in segment.split(",") if (words := _WORD.findall(part))]
        surnames = [words for words in parts[::2] if _PARTICLES.issuperset(map(_folded, words[:-1]))]
        if len(surnames) * 2 == len(parts) and all(len(words) < 4 for words in parts):
            names = [given + surname for surname, given in zip(surnames, parts[1::2], strict=True)]
        else:
            names = parts if all(1 < len(words) < 5 for words in parts) else []
        for words in names:
            if len(words[-1]) > 1:
                spelling = " ".join(word + "." * (len(word) == 1) for word in words)
                people.append(_Person(_folded(words[-1]), tuple(map(_folded, words[:-1])), spelling))
    return people


def _alike(one: str, other: str) -> bool:
    """Whether two surnames differ by a slip, or one was cut short."""
    return min(len(one), len(other)) > 4 and (other.startswith(one) or Levenshtein.distance(one, other) < 2)


def _may_be(given: Sequence[str], other: Sequence[str]) -> bool:
    """Whether given names may be one person's: `D.`, `Dave` and `W. David`, but not `John` and `Jane`."""
    first, second = given[0][:3], other[0][:3]
    stems = {word[:3] for word in given if len(word) > 2}
    return first.startswith(second) or second.startswith(first) or any(word[:3] in stems for word in other)


def _people(cells: Cells) -> dict[str, tuple[str, ...]]:
    """Learn who is named from the tidy cells, then look for them in all, however run together."""
    texts = {cell: html.unescape(cell) for cell in cells}
    named = {cell: _plainly_named(text) for cell, text in texts.items()}
    counts: Counter[_Person] = Counter()
    as_surname: Counter[str] = Counter()
    as_given: Counter[str] = Counter()
    for cell, people in named.items():
        for person in people:
            counts[person] += cells[cell]
            as_surname[person.surname] += cells[cell]
            as_given[person.given[0]] += cells[cell] * (person.given[0] != person.surname)
    surnames: dict[str, str] = {}
    for word in sorted(as_surname, key=lambda word: (-as_surname[word], word)):
        if as_surname[word] >= as_given[word]:
            surnames[word] = next((known for known in surnames.values() if _alike(word, known)), word)
    families: dict[str, list[_Person]] = defaultdict(list)
    for person in sorted(counts, key=lambda p: (p.spelling.isupper(), len(p.given[0]) < 2, -counts[p], p)):
        if person.surname in surnames:
            family = families[surnames[person.surname]]
            if not any(_may_be(person.given, other.given) for other in family):
                family.append(person)

    def mentioned(cell: str) -> tuple[str, ...]:
        words = list(map(_folded, _WORD.findall(texts[cell])))
        found: dict[str, None] = {}
        for word in words:
            inside = (
                s
                for s in families
                if len(s) > 3 and word not in as_given and (word.endswith(s) or _alike(word, s))
            )
            if surname := surnames.get(word) or next(inside, None):
                family = families[surname]
                plain = [p.given for p in named[cell] if surnames.get(p.surname) == surname]
                meant = [p for p in family if any(_may_be(p.given, given) for given in plain)]
                meant = meant or [p for p in family if p.given[0] in words] or family[:1]
                found |= dict.fromkeys(person.spelling for person in meant)
        return tuple(found)

    plain = whole(cells)
    return {cell: mentioned(cell) or plain[cell] for cell in cells}
