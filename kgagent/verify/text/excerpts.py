"""The one or two sentences of a text that are worth reading for a claim."""

import re
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache

from kgagent.graph.english import LEGAL_FORMS
from kgagent.verify.text.mentions import DERIVED, EXACT, PARTIAL, SHORTENED, UNSPACED, Entity, Mention, folded
from kgagent.verify.text.question import Question
from kgagent_retrieval import Document, sentences

IMPLIED = 0.95
"""How surely a sentence is about the subject of its page, which it does not name."""

_LONGEST = 330
"""Characters of one sentence that are read; the rest, far from any mention, is left out."""

_PERSONAL = re.compile(r"\b(?:[Hh]e|[Ss]he|[Hh]is|Her)\b|^(?:It|Its|They|Their)\b")
_CORPORATE = re.compile(
    r"\b(?:[Ww]e|[Oo]ur|[Tt]he (?:[Cc]ompany|Corporation|Group|Registrant|Firm|Bank))\b(?![\"”])"
)
_LEANING = re.compile(
    r"(?:(?:In|On|At|After|From|Since|By|During|As|Born|Later|When)\b[^,]{0,60}?,? )?"
    r"(?:[Hh]e|[Ss]he|[Hh]is|[Hh]er|[Ii]ts?|[Tt]hey|[Tt]heir|[Ww]e|[Oo]ur|This|The (?:Company|[a-z]+))\b"
)
_DEFINITION = re.compile(r"\([^()]{0,80}[\"“](?:the )?(?:Company|Group|Registrant|[Ww]e)\b")
_LEGAL_NOISE = re.compile(rf"\b(?:{'|'.join(sorted(LEGAL_FORMS))})\b|\ban? \w+ (?=corporation|company)", re.I)
_DATELINE = re.compile(r"\s*(?:[—–(-]|, (?!Inc|Ltd|LLC)[A-Z])")
_POSSESSIVE = ("his", "her", "its", "their", "our")
_LOOSE_PUNCTUATION = re.compile(r" (?=[,.;:)?!](?: |$)|'s\b|n't\b)|(?<=\() ")
_ASIDE = re.compile(r" ?\((?:[^()]|\([^()]*\))*\)")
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
        return bool(_LEANING.match(self.sentence(number)))

    def carries(self, first: int, last: int) -> bool:
        """Whether every sentence after the first, up to the last, points back."""
        return last - first < 8 and all(map(self.leans, range(first + 1, last + 1)))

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

    def __init__(self, page: Page, entity: Entity, mentions: list[Mention], subject: bool) -> None:
        self.entity, self.mentions = entity, mentions
        title = page.document.title or ""
        self.subject = subject or (
            entity.value is None and any(m.strength > PARTIAL for m in entity.find(title, folded(title)))
        )
        self.best: dict[int, Mention] = {}
        for mention in sorted(mentions, key=lambda mention: -mention.strength):
            self.best.setdefault(page.at(mention.start), mention)
        self.strength = max((mention.strength for mention in mentions), default=0.0)
        self.numbers = sorted(self.best)
        first = _NAME.search(page.text, 0, 400) if mentions else None
        self.opens = bool(first and mentions[0].start <= first.start())
        self._page = page

    @cached_property
    def speaks(self) -> bool:
        """Whether the page's "we" and "the Company" are this entity."""
        text = self._page.text
        if definition := _DEFINITION.search(text):
            ends = [mention.end for mention in self.mentions if mention.end <= definition.start()]
            return bool(ends) and not _NAME.search(_LEGAL_NOISE.sub("", text[ends[-1] : definition.start()]))
        opens_prose = self.opens and not _DATELINE.match(text, self.mentions[0].end)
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


@dataclass(frozen=True)
class Excerpt:
    """Sentences of one page.

    Attributes:
        anchor: The number of the sentence that was chosen; `context` names what that one does not.
        head: How surely the head is named or meant here, from 0 to 1. Likewise `tail`.
        cue: Whether the sentence has words of the relation, from 0 to 1.
    """

    survey: "Survey"
    anchor: int
    context: int | None
    head: float
    tail: float
    cue: float
    score: float

    @property
    def gap(self) -> int:
        return 0 if self.context is None else abs(self.anchor - self.context)

    @property
    def together(self) -> bool:
        """Whether it has both entities."""
        return min(self.head, self.tail) >= PARTIAL

    @property
    def tabled(self) -> bool:
        return self.survey.page.sentence(self.anchor).startswith(("|", "<tr"))

    @property
    def stray(self) -> bool:
        """Whether the sentence leaves an entity unnamed, and has no word that points back to it."""
        if self.context is None:
            return self._implied is not None and not self.survey.page.leans(self.anchor) and not self.tabled
        return not self.survey.page.carries(*sorted((self.anchor, self.context)))

    @cached_property
    def numbers(self) -> list[int]:
        """Every sentence that is read, in order."""
        if self.context is None:
            return [self.anchor]
        first, last = sorted((self.anchor, self.context))
        # Without the sentence before it, a "he" would seem to be whoever the first one names.
        between = self.stray and self.survey.page.leans(last)
        return sorted({first, last - between, last})

    @cached_property
    def spans(self) -> list[tuple[int, int]]:
        return [self._trimmed(number) for number in self.numbers]

    @cached_property
    def premise(self) -> str:
        """The sentences as the reader gets them: table rows with headers, and "we" or "she" named."""
        outline = self.survey.page.document.outline
        parts = [self._tidied(outline.read(*span)) for span in self.spans]
        if implied := self._implied:
            parts[-1] = _named(parts[-1], implied.entity.name)
        return " ".join(part if part[-1:] in '.!?。"”' else f"{part}." for part in parts)

    def widened(self) -> str:
        """Return the premise with the text's first sentence, and the few between its own."""
        first, last = self.numbers[0], self.numbers[-1]
        numbers = sorted({0, *self.numbers, *(range(first, last) if self.gap < 4 else ())})
        if numbers == self.numbers or self._implied:
            return self.premise
        outline = self.survey.page.document.outline
        return " ".join(self._tidied(outline.read(*self._trimmed(number))) for number in numbers)

    def name(self, presence: Presence) -> str:
        """Return an entity's name as these sentences spell it, where that is surely the same."""
        mentions = [presence.best[number] for number in self.numbers if number in presence.best]
        if not mentions:
            return presence.entity.name
        start, end, strength = max(mentions, key=lambda mention: mention.strength)
        text, entity = self.survey.page.text, presence.entity
        qualified = strength < EXACT and ", " in entity.name and re.match(r" ?, [A-Z]", text[end : end + 4])
        introduced = presence.subject or presence.strength >= SHORTENED
        opens = any(start == self.survey.page.sentences[number][0] for number in self.numbers)
        surname = strength == PARTIAL and introduced and (opens or entity.name.endswith(text[start:end]))
        if qualified or entity.has_unit or not (surname or strength >= SHORTENED):
            return entity.name
        return _LOOSE_PUNCTUATION.sub("", " ".join(text[start:end].split()))

    @cached_property
    def _implied(self) -> Presence | None:
        sides = self.survey.head, self.survey.tail
        unnamed = (side for side in sides if self.anchor not in side.best and self.context is None)
        return next((side for side in unnamed if self.survey.implies(side, self.anchor)), None)

    def _trimmed(self, number: int) -> tuple[int, int]:
        survey = self.survey
        text, (start, end) = survey.page.text, survey.page.sentences[number]
        longest = _LONGEST if self.context is None else _LONGEST * 2 // 3
        if end - start <= longest or survey.page.document.outline.headers(start):
            return start, end
        marks = [side.best[number] for side in (survey.head, survey.tail) if number in side.best]
        first, last = min((m.start for m in marks), default=start), max((m.end for m in marks), default=start)
        spare = max(longest - (last - first), 120)
        low = max(start, min(first - spare * 2 // 3, end - longest))
        high = min(end, max(last + spare // 3, low + longest), low + 3 * _LONGEST)
        if low > start:
            low = text.find(" ", low, first) + 1 or low
        return low, high if high == end else max(text.rfind(" ", last, high), 0) or high

    def _tidied(self, text: str) -> str:
        """Drop long asides, such as pronunciations, that bear on neither entity."""
        question = self.survey.question

        def kept(aside: re.Match[str]) -> str:
            words = folded(aside[0])
            wanted = question.statement or question.tail.value is not None or len(words) < 24
            stems = question.head.stems + question.tail.stems + question.cues
            return aside[0] if wanted or any(stem in words for stem in stems) else ""

        return _LOOSE_PUNCTUATION.sub("", _ASIDE.sub(kept, text))


def _speaker(sentence: str) -> re.Match[str] | None:
    """Find "we" or "the Company", outside quoted speech."""
    word = _CORPORATE.search(sentence)
    return None if not word or re.search('["“]', sentence[: word.start()]) else word


def _named(sentence: str, name: str) -> str:
    """Put the name in place of the first word that stands for it, or else before the sentence."""
    word = _speaker(sentence) or _PERSONAL.search(sentence)
    if not word:
        return f"{name}: {sentence}"
    rest = sentence[word.end() :]
    if word[0].lower() == "we":
        rest = re.sub(r"^ are\b", " is", re.sub(r"^ were\b", " was", re.sub(r"^ have\b", " has", rest)))
    return sentence[: word.start()] + name + "'s" * (word[0].lower() in _POSSESSIVE) + rest


class Survey:
    """What one page has of one claim.

    Args:
        about: Whether it is the head's, and the tail's, own page.
        paraphrase: The number of a sentence that is close to the claim in meaning.
    """

    def __init__(
        self,
        page: Page,
        question: Question,
        about: tuple[bool, bool] = (False, False),
        paraphrase: int | None = None,
    ) -> None:
        self._paraphrase = paraphrase
        self.page, self.question = page, question
        heads, tails = (entity.find(page.text, page.plain) for entity in (question.head, question.tail))
        self.head = Presence(page, question.head, _apart(heads, tails), about[0])
        self.tail = Presence(page, question.tail, _apart(tails, heads), about[1])

    @cached_property
    def cues(self) -> dict[int, float]:
        stems = self.question.cues
        whole = 1 if self.question.statement else len(stems)
        found = {number: min(share * whole, 1.0) for number, share in self.page.shares(stems).items()}
        for number in {*self.head.best, *self.tail.best}:
            if (headers := folded(" ".join(self.page.headers(number)))) and any(
                stem in headers for stem in stems
            ):
                found[number] = 1.0
        return found

    @cached_property
    def tail_words(self) -> dict[int, float]:
        return self.page.shares(self.question.tail.stems)

    def implies(self, side: Presence, number: int) -> bool:
        """Whether a sentence that does not name the entity is to be read as being about it."""
        page = self.page
        sentence = page.sentence(number)
        if _speaker(sentence) and side.speaks:
            return True
        if not side.subject:
            if side is self.head and not side.mentions and self.question.linked.claim.text:
                return page.carries(-1, number)  # A chunk cut from its document has lost its subject.
            headings = " ".join(page.document.outline.headings(page.sentences[number][0]))
            return bool(headings and side.entity.find(headings, folded(headings)))
        if number and _PERSONAL.match(sentence) and number - 1 not in side.best:
            return not re.match(
                r"(His|Her|Their) (\w+ )?(father|mother|brother|sister|son|daughter|wife|husband)",
                page.sentence(number - 1),
            )
        return True

    @cached_property
    def excerpts(self) -> list[Excerpt]:
        """Best first."""
        if not self.page.sentences:
            return []
        if self._paraphrase is not None:
            return [Excerpt(self, self._paraphrase, None, DERIVED, DERIVED, 1.0, 4.0)]
        numbers = {*self.head.best, *self.tail.best, *self.cues, *self.tail_words} or {0}
        whole = self.head.best.keys() & self.tail.best.keys()
        found: dict[frozenset[int | None], Excerpt] = {}
        for excerpt in sorted(self._candidates(sorted(numbers)), key=lambda excerpt: -excerpt.score):
            # A sentence that has both entities is not read again as context, unless for a cue.
            if excerpt.context not in whole or excerpt.cue:
                found.setdefault(frozenset((excerpt.anchor, excerpt.context)), excerpt)
        return list(found.values())

    def _other_rows(self, first: int, second: int) -> bool:
        """Whether two sentences are rows of a table of several things, and so about different ones."""
        return any(len(self.page.headers(number)) > 2 for number in (first, second)) and all(
            self.page.sentence(number).startswith(("|", "<t")) or self.page.headers(number)
            for number in (first, second)
        )

    def accounts(self) -> Iterator[Excerpt]:
        """Yield the sentences that seem to give the head some tail for this relation, whichever it is."""
        for number, cue in sorted(self.cues.items()):
            sure, context, near = self.head.sureness(number), None, self.head.nearest(number)
            if not sure and self.implies(self.head, number):
                sure = IMPLIED
            elif not sure and near is not None and near < number and self.page.carries(near, number):
                sure, context = self.head.sureness(near), near
            if sure > PARTIAL:
                length = len(self.page.sentence(number))
                score = 2 * sure - 0.3 * (number not in self.head.best) - min(length, 600) / 1500
                yield Excerpt(self, number, context, sure, self.tail.sureness(number), cue, score)

    def _candidates(self, numbers: list[int]) -> Iterator[Excerpt]:
        for number in numbers:
            sure = [self.head.sureness(number), self.tail.sureness(number)]
            context, cost = None, 0.0
            missing = 0 if not sure[0] else 1 if not sure[1] else None
            if missing is not None:
                side = (self.head, self.tail)[missing]
                near = side.nearest(number)
                leans = self.page.leans(number)
                if (missing == 0 or sure[0]) and self.implies(side, number):
                    known = side.mentions or side.subject or not self.question.linked.claim.text
                    sure[missing], cost = IMPLIED if known else PARTIAL, 0.3 if leans else 0.5
                elif near is not None and not self._other_rows(number, near):
                    context, sure[missing] = near, side.sureness(near)
                    cost = 0.7 + 0.25 * abs(number - near) ** 0.5 + 0.3 * (near > number) - 0.3 * leans
                    if near < number and self.page.carries(near, number):
                        cost = 0.9
                    cost = min(cost, 1.8) - 0.3 * (side.opens and near == side.numbers[0])
            sure[1] = sure[1] or 0.5 * self.tail_words.get(number, 0.0)
            cue = self.cues.get(number, 0.0)
            start, end = self.page.sentences[number]
            score = 2 * sum(sure) + (2 if self.question.statement else 0.7) * cue - cost
            score -= min(end - start, 600) / 1500 + min(number, 20) / 200 + 0.4 * (end - start < 25)
            if missing is None:
                head, tail = self.head.best[number], self.tail.best[number]
                score -= min(max(head.start - tail.end, tail.start - head.end, 0), 200) / 500
            yield Excerpt(self, number, context, sure[0], sure[1], cue, score)


def _apart(mentions: list[Mention], others: list[Mention]) -> list[Mention]:
    """Drop weak mentions that are only part of the other entity's name."""
    taken = {place: other.strength for other in others for place in range(other.start, other.end)}
    return [m for m in mentions if m.strength > DERIVED or taken.get(m.start, 0) < m.strength]
