"""A claim as the reader is asked it."""

import re
from functools import cached_property, lru_cache

from kgagent.claims import Name
from kgagent.graph import english
from kgagent.graph.names import relation_words
from kgagent.graph.wording import Phrase, Wording
from kgagent.verify.findings import Linked
from kgagent.verify.text import countries
from kgagent.verify.text.mentions import entity, stems

_PROSE = re.compile(r"(?:\b[a-z]+,? ){4}")
_SUMMARIES = ("abstract", "comment", "definition", "description", "summary")
_ADDRESS = re.compile(r"\b(?:url|link|home ?page|web ?site)\b")


class Question:
    """One claim's entities and wording.

    Attributes:
        statement: The claim's own sentence, if it has that in place of a relation or prose for a tail.
        cues: Stems of the words that a sentence about this relation is likely to use.
    """

    def __init__(self, linked: Linked, wording: Wording) -> None:
        self.linked = linked
        self.head, self.tail = entity(linked.head), entity(_tail(linked))
        self.statement = None if linked.claim.relation else linked.claim.statement
        if _PROSE.search(self.tail.name) and len(self.tail.name.split()) > 9:
            self.statement = wording.sentence(self.head.name, linked.relation, linked.tail.name)
            if wording.phrase(linked.relation).kind in _SUMMARIES:
                self.statement = f"{self.head.name}: {linked.tail.name}"
        self.phrase = Phrase("", mutual=True) if self.statement else wording.phrase(linked.relation)
        if self.statement:
            named = self.head.stems + self.tail.stems
            self.cues = [stem for stem in dict.fromkeys(stems(self.statement)) if stem not in named]
        else:
            self.cues = _cues(f"{relation_words(linked.relation.name)} {self.phrase.say('', '')}")

    @property
    def reversible(self) -> bool:
        """Whether head and tail swapped would be another claim that makes sense."""
        return not self.phrase.mutual and self.tail.value is None

    @property
    def exclusive(self) -> bool:
        """Whether another tail would rule this one out."""
        measured = self.tail.value is not None and self.phrase.template.startswith("the ")
        return self.phrase.once or measured

    @cached_property
    def clause(self) -> str:
        """The claim as explanations say it."""
        return self.statement or self.phrase.say(self.linked.head.name, _tail(self.linked).name)

    @property
    def swapped_clause(self) -> str:
        return self.phrase.say(self.linked.tail.name, self.linked.head.name)

    def sentence(self, head: str, tail: str, *, reworded: bool = False) -> str:
        """Return what the reader is asked, with the entities named as given."""
        if self.statement:
            return self.statement
        if countries.is_adjective(tail) and re.search(r" (in|from|of) \{tail\}$", self.phrase.template):
            tail = countries.country(tail) or tail
        clause = Phrase((reworded and self.phrase.reworded) or self.phrase.template).say(head, tail)
        return f"{clause[:1].upper()}{clause[1:]}".rstrip(".") + "."


def _tail(linked: Linked) -> Name:
    """A URL is usually an entity's id, to be read by its last part. As a value it is read whole."""
    address = linked.tail.id
    is_value = address.startswith(("http://", "https://")) and _ADDRESS.search(
        relation_words(linked.relation.name)
    )
    return Name(address, address.partition("//")[2].rstrip("/")) if is_value else linked.tail


@lru_cache(maxsize=1024)
def _cues(words: str) -> list[str]:
    own = [stem for stem in stems(words) if stem not in stems("place location date name member main held")]
    groups = [group for group in english.RELATED if not set(stems(group)).isdisjoint(own)]
    related = [word for group in groups for word in group.split()]
    # Whole words are the better cue: `founded` does not find `Foundation`, as its stem would.
    return list(dict.fromkeys(related + [stem for stem in own if stem not in stems(" ".join(related))]))
