"""A document as sentences, and where an entity is in it."""

import re
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property, lru_cache

from kgagent.graph.english import LEGAL_FORMS
from kgagent.verify.text.mentions import (
    DERIVED,
    EXACT,
    PARTIAL,
    SHORTENED,
    UNSPACED,
    Entity,
    Mention,
    folded,
    stems,
)
from kgagent.verify.text.pronouns import LEAD_IN, LEANING, speaker
from kgagent_retrieval import Document, sentences

_DEFINITION = re.compile(r"\([^()]{0,80}[\"“](?:the )?(?:Company|Group|Registrant|[Ww]e)\b")
_LEGAL_NOISE = re.compile(rf"\b(?:{'|'.join(sorted(LEGAL_FORMS))})\b|\ban? \w+ (?=corporation|company)", re.I)
_DATELINE = re.compile(r"\s*(?:[—–(-]|, (?!Inc|Ltd|LLC)[A-Z])")
_LEAD_IN = re.compile(rf"^{LEAD_IN},|^\W*(?:The|An?)\b")
_CAPITALISED = re.compile(r"[A-Z]\w+")
_NAME = re.compile(r"(?<!\w)(?!(?:The|An?|In|On|At|As|For|By|Item|Form|Annual|Report|Part)\b)[A-Z]\w")


class Page:
    """A document, ready to be searched."""

    def __init__(self, document: Document) -> None:
        self.document = document
        self.text = document.text
        self.plain = folded(document.text)

    @cached_property
    def sentences(self) -> list[tuple[int, int]]:
        return sentences(self.text)

    @cached_property
    def _starts(self) -> list[int]:
        return [start for start, _ in self.sentences]

    @cached_property
    def definition(self) -> int | None:
        """Where the page says who "we" or "the Company" is."""
        found = _DEFINITION.search(self.text)
        return found.start() if found else None

    def at(self, offset: int) -> int:
        """Return the number of the sentence that holds an offset."""
        return max(bisect_right(self._starts, offset) - 1, 0)

    def sentence(self, number: int) -> str:
        return self.text[slice(*self.sentences[number])]

    def headers(self, number: int) -> list[str]:
        """Return the column headers of a sentence that is a table's row."""
        return self.document.outline.headers(self.sentences[number][0])

    def leans(self, number: int) -> bool:
        """Whether a sentence's subject is a word that points back, such as "she" or "the film"."""
        return bool(LEANING.match(self.sentence(number)))

    def leads(self, mention: Mention) -> bool:
        """Whether a mention is the first name of its sentence, and so likely what that is about."""
        start = self.sentences[self.at(mention.start)][0]
        before = _LEAD_IN.sub("", self.text[start : mention.start])
        # Any first word has a capital. It is no name if the page also has it without one.
        return not any(
            name.start() or not re.search(rf"\b{name[0].lower()}\b", self.text)
            for name in _CAPITALISED.finditer(before)
        )

    def carries(self, first: int, last: int) -> bool:
        """Whether every sentence after the first, up to the last, points back."""
        numbers = range(first + 1, last + 1)
        # "We" is the author, not whoever was named last; but it may open a chunk.
        return len(numbers) < 8 and all(
            self.leans(n) and not (first >= 0 and speaker(self.sentence(n)[:20])) for n in numbers
        )

    def shares(self, stems: Sequence[str]) -> dict[int, float]:
        """Return, for each sentence that has any, its share of these stems."""
        found: defaultdict[int, float] = defaultdict(float)
        for stem in stems[:40]:
            starts = (match.start() for match in _stem_pattern(stem).finditer(self.plain))
            for number in {self.at(start) for start in starts}:
                found[number] += 1 / len(stems)
        return found


@lru_cache(maxsize=4096)
def _stem_pattern(stem: str) -> re.Pattern[str]:
    whole = r"s?\b" if len(stem) < 4 and stem.isascii() else ""
    return re.compile(rf"{re.escape(stem)}(?<![^\W{UNSPACED}].{{{len(stem)}}}){whole}")


@lru_cache(maxsize=512)
def page(document: Document) -> Page:
    return Page(document)


class Presence:
    """Where one entity is in one page.

    Attributes:
        best: Its surest mention in each sentence that has any.
        subject: The page is about it, so that a sentence may leave it unnamed.
    """

    def __init__(
        self, page: Page, entity: Entity, mentions: list[Mention], subject: bool, sourced: bool
    ) -> None:
        self.entity, self.mentions = entity, mentions
        entitled = entity.value is None and _entitles(entity, page.document.title or "")
        self._defined = _is_defined(page, mentions)
        self.subject = subject or entitled or self._defined or (sourced and _is_topic(page, entity, mentions))
        self.best: dict[int, Mention] = {}
        for mention in sorted(mentions, key=lambda mention: -mention.strength):
            self.best.setdefault(page.at(mention.start), mention)
        self.strength = max((mention.strength for mention in mentions), default=0.0)
        # Whoever extracted `Marie Curie` from a chunk that has only `Curie` had seen the rest.
        surnames = [
            page.plain[start:end] for start, end, _ in mentions[:5] if sourced and self.strength == PARTIAL
        ]
        if any(map(folded(entity.name).endswith, surnames)) and not entity.has_namesake(page.text):
            self.strength = SHORTENED
        self.numbers = sorted(self.best)
        first = _NAME.search(page.text, 0, 400) if mentions else None
        self.opens = bool(first and mentions[0].start <= first.start())
        self._page = page

    @cached_property
    def speaks(self) -> bool:
        """Whether the page's "we" and "the Company" are this entity."""
        if self._page.definition is not None:
            return self._defined
        opens_prose = self.opens and not _DATELINE.match(self._page.text, self.mentions[0].end)
        return self.subject or (opens_prose and not self._page.document.title)

    def sureness(self, number: int) -> float:
        """A surname is nearly as good as the full name, in a page that also has that."""
        if number not in self.best:
            return 0.0
        return max(self.best[number].strength, 0.85 * (EXACT if self.subject else self.strength))

    def nearest(self, number: int) -> int | None:
        """Return the last earlier sentence that mentions it, else the next."""
        place = bisect_left(self.numbers, number)
        return self.numbers[max(place - 1, 0)] if self.numbers else None


def _is_defined(page: Page, mentions: list[Mention]) -> bool:
    """Whether a mention is the last name before a filing's `(the "Company")`."""
    ends = [mention.end for mention in mentions if page.definition and mention.end <= page.definition]
    return bool(ends) and not _NAME.search(_LEGAL_NOISE.sub("", page.text[ends[-1] : page.definition][:200]))


def _is_topic(page: Page, entity: Entity, mentions: list[Mention]) -> bool:
    """Whether a title such as `Aspirin and stroke` opens with it, and the text has far less of the rest."""
    title = page.document.title or ""
    found = entity.find(title, folded(title)) if len(mentions) > 3 and entity.value is None else []
    if not found or found[0].start:
        return False
    return all(2 * len(page.shares([stem])) <= len(mentions) for stem in stems(title[found[0].end :]))


def _entitles(entity: Entity, title: str) -> bool:
    """Whether a title says that its page is about an entity: `Acme 2023`, not `Acme's rivals`."""
    return any(
        strength > DERIVED
        and (start < 5 or 2 * (end - start) > len(title))
        and not re.match(r"['’]s | and ", title[end:])
        for start, end, strength in entity.find(title, folded(title))
    )
