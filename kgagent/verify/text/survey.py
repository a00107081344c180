"""Which sentences of a page are worth reading for a claim."""

import re
from collections import Counter
from collections.abc import Iterator
from functools import cached_property

from kgagent.verify.text.excerpts import Excerpt
from kgagent.verify.text.mentions import DERIVED, PARTIAL, Mention, folded
from kgagent.verify.text.pages import Page, Presence
from kgagent.verify.text.pronouns import PERSONAL, speaker
from kgagent.verify.text.question import Question

IMPLIED = 0.95
"""How surely a sentence is about the subject of its page, which it does not name."""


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
        sourced = question.linked.claim.sourced
        heads, tails = (entity.find(page.text, page.plain) for entity in (question.head, question.tail))
        self.head = Presence(page, question.head, _apart(heads, tails), about[0], sourced)
        self.tail = Presence(page, question.tail, _apart(tails, heads), about[1], sourced)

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
        if speaker(sentence) and side.speaks:
            return True
        if not side.subject:
            if side is self.head and not side.mentions and self.question.linked.claim.text:
                return page.carries(-1, number)  # A chunk cut from its document has lost its subject.
            headings = " ".join(page.document.outline.headings(page.sentences[number][0]))
            return bool(headings and side.entity.find(headings, folded(headings)))
        if number and PERSONAL.match(sentence) and number - 1 not in side.best:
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
        numbers = {*self.head.best, *self.tail.best, *self.cues, *self.tail_words}
        numbers |= {0} if self.head.subject or not numbers else set()
        whole = self.head.best.keys() & self.tail.best.keys()
        found: dict[frozenset[int | None], Excerpt] = {}
        for excerpt in sorted(self._candidates(sorted(numbers)), key=lambda excerpt: -excerpt.score):
            # A sentence that has both entities is not read again as context, unless for a cue.
            if excerpt.context not in whole or excerpt.cue:
                found.setdefault(frozenset((excerpt.anchor, excerpt.context)), excerpt)
        return list(found.values())

    def covering(self, numbers: set[int]) -> set[int]:
        """Add the few sentences that have most of a statement's words which these lack."""
        places = [set(self.page.shares([stem])) for stem in self.question.cues[:40]]
        for _ in range(3):
            votes = Counter(
                number for found in places if found.isdisjoint(numbers) for number in sorted(found)
            )
            numbers = numbers | {number for number, _ in votes.most_common(1)}
        return numbers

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
            share, question = self.tail_words.get(number, 0.0), self.question
            # `Wind farm developer` is there in "a developer of wind farms", as a proper name would not be.
            rephrased = share > 0.99 and question.tail.name.islower() and question.linked.claim.sourced
            sure[1] = sure[1] or (DERIVED if rephrased and question.tail.value is None else 0.5 * share**2)
            cue = self.cues.get(number, 0.0)
            start, end = self.page.sentences[number]
            score = 2 * sum(sure) + (2 if self.question.statement else 0.7) * cue - cost
            score -= min(end - start, 600) / 1500 + min(number, 20) / 200 + 0.4 * (end - start < 25)
            score += 0.3 * self.head.subject * (1 + 1.5 * (number == 0))
            if missing is None:
                head, tail = self.head.best[number], self.tail.best[number]
                score -= min(max(head.start - tail.end, tail.start - head.end, 0), 200) / 500
            yield Excerpt(self, number, context, sure[0], sure[1], cue, score)


def _apart(mentions: list[Mention], others: list[Mention]) -> list[Mention]:
    """Drop weak mentions that are only part of the other entity's name."""
    taken = {place: other.strength for other in others for place in range(other.start, other.end)}
    return [m for m in mentions if m.strength > DERIVED or taken.get(m.start, 0) < m.strength]
