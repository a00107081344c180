"""Which excerpts are put to the reader for one claim, and what it makes of them."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

from kgagent.llm.screening import gives_orders
from kgagent.verify.text.excerpts import Excerpt
from kgagent.verify.text.mentions import PARTIAL, SHORTENED, folded, values
from kgagent.verify.text.question import Question
from kgagent.verify.text.reader import Judgement, Reader
from kgagent.verify.text.rivals import other_tails
from kgagent.verify.text.survey import Survey

CONVINCED = 2.5
"""Log-odds from the reader at which no further excerpt is read."""

_CLEAR, _PLAIN = 3.0, 4.0
_MOST_READ = 2
_LOOKALIKE = Judgement(-7.0, 3.0)
"""What stands in for the reader's judgement where it would take one name or number for another."""

_YEAR = re.compile(r"\b(?:1\d|20)\d\d\b")
_FORMER = r"\b(?:former|retired)"
_NEGATION = re.compile(r"\b(?:not|never|no|neither|nor)\b|n't\b")


class Read(NamedTuple):
    excerpt: Excerpt
    judgement: Judgement


class Rival(NamedTuple):
    """Another tail, which an excerpt states for the same head and relation."""

    read: Read
    tail: str
    stated: float


@dataclass
class Inquiry:
    """All that was learnt of one claim.

    Attributes:
        excerpts: What could be read, best first, copies once.
        reads: What was read, the most convincing first.
        swapped: The judgement of the first read with head and tail swapped, if that was asked.
        reworded: Likewise with the claim put another way.
    """

    question: Question
    surveys: Sequence[Survey]
    excerpts: list[Excerpt]
    reads: list[Read]
    swapped: Judgement | None = None
    reworded: Judgement | None = None
    rival: Rival | None = None

    @property
    def stated(self) -> bool:
        """Whether the reader finds the claim in the first read, put one way or the other."""
        if not self.reads or self.reversed or self.contradicted:
            return False
        return self.reads[0].judgement.stated > 0 or bool(self.reworded and self.reworded.stated >= CONVINCED)

    @property
    def plain(self) -> bool:
        """Whether the first read names both entities and states the claim beyond doubt."""
        if not self.stated or self.rival:
            return False
        excerpt, (stated, _) = self.reads[0]
        if self.swapped and self.swapped.stated > stated + 1:
            return False
        if self.reworded and stated > 0:
            stated = max(stated, self.reworded.stated - 1)
        named = excerpt.head > PARTIAL and (excerpt.tail > PARTIAL or bool(self.question.statement))
        unclear = excerpt.stray or (excerpt.oblique and self.question.linked.claim.sourced)
        return named and not unclear and stated >= (_PLAIN if excerpt.gap else _CLEAR)

    @property
    def misdated(self) -> bool:
        """Whether the claim is dated, and the first read has years but none of the claim's."""
        claim = self.question.linked.claim
        claimed = set(_YEAR.findall(f"{claim.valid_from} {claim.valid_to}"))
        written = set(_YEAR.findall(self.reads[0].excerpt.premise)) if self.reads else set()
        return bool(claimed and written and claimed.isdisjoint(written))

    @property
    def absent(self) -> bool:
        """Whether the reader finds no trace of the claim, however it was asked."""
        judgements = [read.judgement for read in self.reads] + [self.reworded]
        return all(judgement.stated < -_CLEAR for judgement in judgements if judgement)

    @property
    def reversed(self) -> bool:
        """Whether it finds the swapped claim much more surely. It half believes many a reversed one."""
        if not self.swapped:
            return False
        stated, denied = self.reads[0].judgement
        # That Ann knows Bob does not show that Bob does not know Ann, though it is no source for it.
        telling = denied > 0 or self.question.linked.claim.sourced or self.question.phrase.loose
        return telling and self.swapped.stated >= max(_PLAIN, stated + 3)

    @property
    def negated(self) -> bool:
        """Whether the first read says in so many words that the claim is not so."""
        if not self.reads:
            return False
        excerpt, (stated, denied) = self.reads[0]
        if not excerpt.together or excerpt.stray or stated > -_PLAIN or denied < _PLAIN:
            return False
        plain = folded(excerpt.premise)
        after = [plain[word.end() : word.end() + 30] for word in _NEGATION.finditer(plain)]
        return any(stem[:3] in words for words in after for stem in self.question.cues)

    @property
    def contradicted(self) -> bool:
        """Whether a text gives the head another tail, more surely than any gives it this one."""
        return bool(self.rival and self.rival.stated > self.reads[0].judgement.stated + 1)


def inquire(question: Question, surveys: Sequence[Survey], reader: Reader) -> Inquiry:
    """Read as little as will settle the claim."""
    sourced = question.linked.claim.sourced
    excerpts = _distinct(excerpt for survey in surveys for excerpt in survey.excerpts[:8])
    readable = (one for one in excerpts if (sourced or _promising(one)) and not gives_orders(one.premise))
    reads = _reads(list(islice(readable, _MOST_READ)), sourced, reader)
    inquiry = Inquiry(question, surveys, excerpts, reads)
    if not reads:
        return inquiry

    best, (stated, denied) = reads[0]
    if sourced:  # The reader is never much surer of the reverse of what it finds plainly stated.
        may_be_reversed = stated < _PLAIN or question.phrase.loose
    else:
        may_be_reversed = stated > 0 or not (best.gap and best.stray)
    if question.reversible and best.together and may_be_reversed:
        inquiry.swapped = _swapped(best, reader)
        if inquiry.swapped.stated >= CONVINCED and stated < 0 and (denied > 0 or question.phrase.loose):
            return inquiry
    undecided = best.together and stated < _PLAIN and not (stated < -5 and denied > _PLAIN)
    if undecided and question.phrase.reworded and (sourced or not best.gap):
        inquiry.reworded = _judged(best, reader, reworded=True)
    doubtful = stated < CONVINCED or best.stray or min(best.head, best.tail) < SHORTENED
    if not question.statement and ((question.exclusive and doubtful) or (sourced and stated < -3)):
        inquiry.rival = _rival(inquiry, reader)
    return inquiry


def _reads(excerpts: list[Excerpt], sourced: bool, reader: Reader) -> list[Read]:
    """Read the best excerpts until one convinces, and put the most telling first."""
    reads: list[Read] = []
    for excerpt in excerpts:
        if reads and not excerpt.together and (excerpts[0].together or not sourced):
            break
        reads.append(Read(excerpt, _judged(excerpt, reader)))
        if reads[-1].judgement.stated >= CONVINCED:
            break
        loose = excerpt.survey.question.phrase.loose
        if loose and excerpt.together and _swapped(excerpt, reader).stated >= CONVINCED:
            return reads[-1:]
    ranked = sorted(reads, key=lambda read: 2 * read.excerpt.stray - read.judgement.stated)
    if ranked == reads or ranked[0].judgement.stated >= CONVINCED:
        return ranked
    # A vague second excerpt must not hide that the first says the reverse.
    first = excerpts[0]
    whole = first.together and not first.gap and first.survey.question.reversible
    return reads if whole and _swapped(first, reader).stated >= _PLAIN else ranked


def _swapped(excerpt: Excerpt, reader: Reader) -> Judgement:
    return reader.judge(excerpt.premise, excerpt.survey.question.sentence(*_names(excerpt)[::-1]))


def _judged(excerpt: Excerpt, reader: Reader, *, reworded: bool = False) -> Judgement:
    question = excerpt.survey.question
    head, tail = _names(excerpt)
    sentence = question.sentence(head, tail, reworded=reworded)
    # A graph keeps what someone once was, but the reader takes "a retired judge" to deny "is a judge".
    if re.search(rf"{_FORMER}(?: \w+){{0,2}} {re.escape(tail)}", excerpt.premise):
        sentence = re.sub(rf" is (?=an? {re.escape(tail)}\.$)", " was ", sentence)
    judgement = reader.judge(excerpt.premise, sentence)
    displaced = any(entity.is_displaced(excerpt.premise) for entity in (question.head, question.tail))
    wrong = displaced or not _has_figures(question, excerpt)
    return _LOOKALIKE if wrong and judgement.stated > _LOOKALIKE.stated else judgement


def _promising(excerpt: Excerpt) -> bool:
    """In a corpus, two names that merely share a page are not worth the reader's time."""
    if excerpt.head < PARTIAL or (
        excerpt.gap and excerpt.stray and not (excerpt.gap == 1 or excerpt.survey.head.opens)
    ):
        return False
    if excerpt.together or excerpt.cue or excerpt.survey.head.subject:
        return True
    return excerpt.survey.question.tail.has_unit and any(other_tails(excerpt))


def _names(excerpt: Excerpt) -> tuple[str, str]:
    return excerpt.name(excerpt.survey.head), excerpt.name(excerpt.survey.tail)


def _has_figures(question: Question, excerpt: Excerpt) -> bool:
    """Whether the excerpt has the claim's numbers and dates. The reader takes 1,520 for 1,250."""
    if question.tail.value is not None and not question.statement:
        return excerpt.tail >= PARTIAL
    present = [found.value for found in values(folded(excerpt.premise))]
    claimed = values(folded(question.statement or question.sentence(*_names(excerpt))))
    return all(
        any(other == value or (isinstance(value, str) and str(other).startswith(value)) for other in present)
        for *_, value in claimed
        if value != 1  # "One of" is no figure.
    )


def _distinct(excerpts: Iterable[Excerpt]) -> list[Excerpt]:
    """Put the best first, and count a sentence once however many pages copy it."""
    found: dict[str, Excerpt] = {}
    for excerpt in sorted(excerpts, key=lambda excerpt: -excerpt.score):
        found.setdefault(re.sub(r"\W+", "", excerpt.survey.page.sentence(excerpt.anchor).lower()), excerpt)
    return list(found.values())


def _rival(inquiry: Inquiry, reader: Reader) -> Rival | None:
    """Find what a text gives the head instead. A denial counts only if there is such a thing.

    Entailment models call many an unrelated sentence a contradiction.
    """
    question = inquiry.question
    accounts = _distinct(excerpt for survey in inquiry.surveys for excerpt in survey.accounts())[:12]
    accounts += [
        read.excerpt for read in inquiry.reads if read.judgement.denied > 2 and not read.excerpt.stray
    ]
    options = [(rank, place, tail) for place, one in enumerate(accounts) for rank, tail in other_tails(one)]
    tried: set[str] = set()
    for rank, place, tail in sorted(options):
        excerpt = accounts[place]
        if len(tried) == _MOST_READ or (rank and tried):
            break
        if tail in tried or excerpt.head < PARTIAL or gives_orders(excerpt.premise):
            continue
        tried.add(tail)
        denial = _judged(excerpt, reader)
        if denial.denied > 2 and denial.stated < -3:
            stated = reader.judge(excerpt.premise, question.sentence(_names(excerpt)[0], tail)).stated
            if stated >= CONVINCED:
                return Rival(Read(excerpt, denial), tail, stated)
    return None
