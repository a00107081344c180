"""Finding the graph's entities in what a person types, by whole name or part of one."""

import re
from bisect import bisect_left
from functools import cached_property, lru_cache
from typing import NamedTuple

from kgagent.graph import english
from kgagent.verify.knowledge import Knowledge
from kgagent.verify.text.mentions import folded

ASKING = frozenset({"who", "whom", "where", "when", "what", "which"})
PRONOUNS = frozenset({"he", "she", "they", "it", "his", "her", "their", "its", "him"})
SMALL_WORDS = (
    english.STOP_WORDS
    | ASKING
    | PRONOUNS
    | english.AUXILIARIES
    | english.PREPOSITIONS
    | english.NEGATIONS
    | {"also", "ever", "really", "true", "been", "check", "whether", "if", "please", "tell", "me", "i", "but"}
)

_WORD = re.compile(r"\"[^\"]+\"|“[^”]+”|['’]s\b|\w(?:[\w&+#-]|[.,:/]+(?=\w)|['’](?!s\b)(?=\w))*[+#]*")
_COPULA = re.compile(r"(?:is|was) ", re.IGNORECASE)
_LONGEST_NAME = 10
_NAME_JOINTS = frozenset({"de", "van", "von", "der", "da", "la"})


class Mention(NamedTuple):
    """Words of a sentence that name a thing, and the ids that they may mean; none for a new thing."""

    start: int
    end: int
    text: str
    ids: tuple[str, ...] = ()


class Names:
    """The entities of one version of the graph."""

    def __init__(self, knowledge: Knowledge) -> None:
        self.knowledge = knowledge

    def meaning(self, text: str) -> tuple[str, ...]:
        """Return the entities called `text`, or else those whose names end or start with it."""
        return self.knowledge.linker.entity(text).candidates or self._partly(text)

    def mentions(self, sentence: str, relation_words: frozenset[str] = frozenset()) -> list[Mention]:
        """Return the longest known names from left to right, and quoted or capitalised new ones."""
        words = list(_WORD.finditer(sentence))
        found: list[Mention] = []
        at = 0
        while at < len(words):
            mention = self._mention_at(sentence, words[at : at + _LONGEST_NAME], relation_words)
            found += [mention] if mention else []
            at += sum(word.start() < mention.end for word in words[at:]) if mention else 1
        return found

    def completions(self, line: str, limit: int) -> tuple[str, list[str]]:
        """Return the longest ending of a line, up to four words, that some names have, and those names."""
        index, graph = self._suffixes, self.knowledge.graph
        for word in list(re.finditer(r"\w\S*", line))[-4:]:
            key = folded(typed := line[word.start() :])
            start = bisect_left(index, (key,))
            if found := [
                graph.name(id).name for words, id in index[start : start + limit] if words.startswith(key)
            ]:
                return typed, list(dict.fromkeys(found))
        return "", []

    def _mention_at(self, sentence: str, words: list[re.Match[str]], taken: frozenset[str]) -> Mention | None:
        first, start = words[0][0], words[0].start()
        if first[0] in '"“':
            return Mention(start, words[0].end(), first[1:-1], self.meaning(first[1:-1]))
        proper = _capitalised(words, sentence)
        if proper > 1 and words[proper - 1].end() == len(sentence) and _COPULA.fullmatch(sentence[:start]):
            proper -= 1  # "Was Chopin Polish?"
        for count in range(len(words), max(proper - 1, 0), -1):
            end = words[count - 1].end()
            text = sentence[start:end]
            plain = set(folded(text).split())
            if plain <= SMALL_WORDS and not (text.isupper() and len(text) > 1):
                continue
            if text in english.VERBS and not sentence[:start].endswith((" a ", " an ", " the ")):
                continue
            # `capital` in "the capital of France" is the relation, even where it is an entity too.
            if plain <= taken | SMALL_WORDS and sentence[end:].startswith((" of ", " is ", " was ", " in ")):
                continue
            for closed in (text + sentence[end : end + 1], text):  # `Seven (film)`, `Acme Inc.`
                if closed[len(text) :] in ("", ")") and (
                    ids := self.knowledge.linker.entity(closed).candidates
                ):
                    return Mention(start, start + len(closed), closed, ids)
        if proper:
            text = sentence[start : words[proper - 1].end()]
            return Mention(start, start + len(text), text, self._partly(text))
        if first not in SMALL_WORDS and first not in taken and (ids := self._partly(first, proper=True)):
            return Mention(start, words[0].end(), first, ids)
        return None

    def _partly(self, text: str, *, proper: bool = False) -> tuple[str, ...]:
        """With `proper`, for a word typed in lower case: only surnames count."""
        key, index, graph = folded(text), self._suffixes, self.knowledge.graph
        ending = [id for _, id in index[bisect_left(index, (key,)) : bisect_left(index, (key + "\0",))]]
        if proper:
            return tuple(id for id in ending if graph.name(id).name.istitle() and key not in english.VERBS)
        whole = [id for id in ending if folded(graph.name(id).name) == key]
        # `Paris` is not short for `University of Paris`.
        short = [
            id for id in ending if SMALL_WORDS.isdisjoint(set(graph.name(id).name.split()) - _NAME_JOINTS)
        ]
        return tuple(whole or short)

    @cached_property
    def _suffixes(self) -> list[tuple[str, str]]:
        """Each name from each of its words on, with its id, in order."""
        graph = self.knowledge.graph
        split = ((folded(graph.name(id).name).split(), id) for id in graph.entities)
        return sorted(
            (" ".join(words[at:]), id)
            for words, id in split
            if len(words) <= _LONGEST_NAME
            for at in range(len(words))
        )


@lru_cache(maxsize=1)
def names_of(knowledge: Knowledge) -> Names:
    """Return one index for all the conversations about a version, as it is slow to build."""
    return Names(knowledge)


def _capitalised(words: list[re.Match[str]], sentence: str) -> int:
    """Count the leading words that look like one proper name or number."""
    count = 0
    for at, word in enumerate(words):
        gap = sentence[words[at - 1].end() : word.start()] if at else " "
        if gap != " " and not (gap == ". " and len(words[at - 1][0]) == 1):
            break
        small = word[0].lower().removesuffix("n't") in SMALL_WORDS
        if (word[0][0].isupper() or word[0][0].isdigit()) and not (small and not at):
            count = at + 1
        elif not count or word[0] not in _NAME_JOINTS:
            break
    return count
