"""The one or two sentences of a page that are put to the reader."""

import re
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

from kgagent.verify.text.mentions import EXACT, PARTIAL, SHORTENED, Mention, folded
from kgagent.verify.text.pages import Presence
from kgagent.verify.text.pronouns import named, speaker

if TYPE_CHECKING:
    from kgagent.verify.text.survey import Survey

_LONGEST = 330
"""Characters of one sentence that are read; the rest, far from any mention, is left out."""

_LOOSE_PUNCTUATION = re.compile(r" (?=[,.;:)?!](?: |$)|'s\b|n't\b)|(?<=\() ")
_ASIDE = re.compile(r" ?\((?:[^()]|\([^()]*\))*\)")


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
        page, question, implied = self.survey.page, self.survey.question, self._implied
        if self.context is not None:
            return not page.carries(*sorted((self.anchor, self.context)))
        sentence = page.sentence(self.anchor)
        subjectless = self.tabled or folded(sentence[:30]).startswith(tuple(question.cues))
        if not implied or subjectless or page.leans(self.anchor):
            return False
        # A source need not repeat its subject, in a sentence that names no third party first.
        understood = speaker(sentence) or (self._other and page.leads(self._other))
        return not (understood and implied.subject and question.linked.claim.sourced)

    @property
    def oblique(self) -> bool:
        """Whether the earlier of two sentences names its entity only after another, which a "he" may mean."""
        first = self.numbers[0]
        mentions = [side.best[first] for side in (self.survey.head, self.survey.tail) if first in side.best]
        return bool(self.gap and mentions and not self.survey.page.leads(mentions[0]))

    @cached_property
    def numbers(self) -> list[int]:
        """Every sentence that is read, in order."""
        numbers = {self.anchor}
        if self.context is not None:
            first, last = sorted((self.anchor, self.context))
            # Without the sentence before it, a "he" would seem to be whoever the first one names.
            numbers |= {first, last - (self.stray and self.survey.page.leans(last)), last}
        return sorted(self.survey.covering(numbers) if self.survey.question.statement else numbers)

    @cached_property
    def spans(self) -> list[tuple[int, int]]:
        return [self._trimmed(number) for number in self.numbers]

    @cached_property
    def premise(self) -> str:
        """The sentences as the reader gets them: table rows with headers, and "we" or "she" named."""
        outline = self.survey.page.document.outline
        parts = [self._tidied(outline.read(*span)) for span in self.spans]
        if implied := self._implied:
            place = self.numbers.index(self.anchor)
            other = self._other
            opens = bool(other and other.start == self.survey.page.sentences[self.anchor][0])
            parts[place] = named(parts[place], implied.entity.name, opens)
        return " ".join(part if part[-1:] in '.!?。"”' else f"{part}." for part in parts)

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
        if entity.has_unit and entity.name[0] in "$€£¥" and text[start - 1 : start] == entity.name[0]:
            return (
                text[start - 1 : end]
                if entity.name.endswith("illion") == text[start:end].endswith("illion")
                else entity.name
            )
        if qualified or entity.has_unit or not (surname or strength >= SHORTENED):
            return entity.name
        return _LOOSE_PUNCTUATION.sub("", " ".join(text[start:end].split()))

    @cached_property
    def _implied(self) -> Presence | None:
        sides = self.survey.head, self.survey.tail
        unnamed = (side for side in sides if self.anchor not in side.best and self.context is None)
        return next((side for side in unnamed if self.survey.implies(side, self.anchor)), None)

    @property
    def _other(self) -> Mention | None:
        """Where the sentence names the entity that is not implied."""
        side = self.survey.tail if self._implied is self.survey.head else self.survey.head
        return side.best.get(self.anchor)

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
