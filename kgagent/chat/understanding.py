"""From plain English to triples, with no language model: by the graph's names, wording and shape."""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

from kgagent.chat.names import ASKING, PRONOUNS, SMALL_WORDS, Mention, names_of
from kgagent.claims import Name, Triple
from kgagent.graph import english
from kgagent.graph.names import relation_words
from kgagent.verify.knowledge import Knowledge
from kgagent.verify.text.mentions import folded
from kgagent_retrieval import sentences

Choose = Callable[[str, Sequence[str]], int]
"""Asks a question, and returns the place of the chosen option."""

UNKNOWN = "?"
"""Stands for the side that a question asks about."""

_NEGATION = re.compile(r"\b(?:not|never|no longer)\b|n['’]t\b")
_INFLECTION = re.compile(r"(?<=.{3})(?:ie[sd]|y?(?:ers?|ing|e[sd]?|(?<!s)s)|y)$")
_OWNER = re.compile(r"\{(?P<first>\d)\} ['’]s\b|(?P<noun>\w+) of (?:the )?\{(?P<last>\d)\}")
_PLACED = re.compile(r"\{head\} is (?:\w+ )?(?:in|at|on|within) \{tail\}")
_JOINTS = english.PREPOSITIONS | {"a"}
_OPTIONS = 6
_SAME_WORD = english.PRESENT | {
    word: words[0]
    for words in map(
        str.split,
        (
            "born birth birthplace native",
            "died die dies death",
            "wrote write",
            "won win",
            "speak spoke",
            "spouse wife husband",
            "child children son daughter",
            "educated study studied attend attended",
        ),
    )
    for word in words
}


class Reading(NamedTuple):
    """A triple of ids, or of the user's words for what the graph lacks.

    Attributes:
        denied: The sentence said that it does not hold.
        subject: What a later `he` or `it` would mean.
    """

    triple: Triple
    denied: bool = False
    subject: str = ""


class _Relation(NamedTuple):
    name: Name
    number: int
    template: str
    keys: frozenset[str]


class _Fit(NamedTuple):
    """How well a relation suits a sentence, weightiest first.

    Attributes:
        shared: How many telling words they share.
        sides: 1 if the head has other facts of the relation, plus 2 if the tail has.
        apt: Its tail is a date or a place if the sentence's is.
        joined: They use the same prepositions.
    """

    shared: int
    sides: int
    apt: bool
    joined: bool


class Understanding:
    """Reads sentences against one version of the graph, asking rather than guessing."""

    def __init__(self, knowledge: Knowledge, choose: Choose) -> None:
        self.knowledge = knowledge
        self.names = names_of(knowledge)
        self._graph = knowledge.graph
        self._choose = choose

    def read(self, text: str, subject: str = "") -> Iterator[tuple[str, list[Reading]]]:
        """Yield each sentence with what it claims or asks. `subject` is whom the last turn was about."""
        chosen: dict[str, str] = {}
        for line in text.splitlines():
            spans = [(0, len(line))] if line.count("|") == 2 else sentences(line)
            for start, end in spans:
                readings = self._sentence(line[start:end], subject, chosen)
                subject = readings[0].subject if readings else subject
                yield line[start:end], readings

    def entity(self, text: str, among: Sequence[str] | None = None) -> str:
        """Return the id that `text` means, asking if there are several; `text` itself if there is none."""
        ids = list(self.names.meaning(text) if among is None else among)
        if len(ids) < 2:
            return ids[0] if ids else text
        ids = sorted(ids, key=lambda id: -self._degree(id))[: 2 * _OPTIONS]
        options = [_described(self._graph.name(id)) for id in ids]
        return ids[self._choose(f"Which “{text}” do you mean?", options)]

    def swapped(self, triple: Triple, text: str, subject: str) -> Triple:
        """Put another entity in a triple, on the side that it fits."""
        head, relation, tail = triple
        new = self.entity(text)
        if UNKNOWN in triple:
            return (head, relation, new) if head == UNKNOWN else (new, relation, tail)
        number = self.knowledge.linker.relation(relation).number
        as_head, as_tail = self._fits(new, 2 * number), self._fits(new, 2 * number + 1)
        if as_head == as_tail:
            as_head, as_tail = self._likeness(new, head), self._likeness(new, tail)
        on_tail = as_tail > as_head or (as_tail == as_head and subject == tail)
        return (head, relation, new) if on_tail else (new, relation, tail)

    def relations_called(self, words: str) -> list[Name]:
        """Return the relations whose names or wording best match the words."""
        keys = _keys(words)
        best = max((len(keys & relation.keys) for relation in self._relations), default=0)
        return [relation.name for relation in self._relations if len(keys & relation.keys) == best > 0]

    def _sentence(self, sentence: str, subject: str, chosen: dict[str, str]) -> list[Reading]:
        def settle(mention: Mention) -> str:
            if mention.text not in chosen:
                chosen[mention.text] = self.entity(mention.text, mention.ids)
            return chosen[mention.text]

        if sentence.count("|") == 2:
            head, relation, tail = (part.strip() for part in sentence.split("|"))
            ids = (self.knowledge.linker.entity(part).candidates for part in (head, tail))
            head, tail = map(self.entity, (head, tail), ids)
            return [Reading((head, relation, tail), subject=head)] if head and relation and tail else []

        sentence = sentence.strip().rstrip(".?!")
        mentions = self._mentions(sentence, subject)
        for word, after in list(pairwise(mentions)):
            # In "a Hungarian composer", the first only describes the second.
            if after.start == word.end + 1 and sentence[: word.start].endswith((" a ", " an ")):
                mentions.remove(word)
                sentence = sentence[: word.start].ljust(word.end) + sentence[word.end :]
        if len(mentions) < 2:
            return []
        first, readings, said = mentions[0], [], ""
        asked = sentence.lower().split()[0]
        for before, other in pairwise(mentions):
            between = sentence[before.end : other.start]
            if before is first:
                said = f"{sentence[: first.start]} {{1}} {between} {{2}}"
            elif _keys(between) or not re.fullmatch(r"[\s,]*(and|or)?\s*", between):
                said = f"{{1}} {between} {{2}}"
            trailing = sentence[other.end :] if other is mentions[-1] else ""
            words = " ".join(folded(said + trailing).split()).replace(" an {", " a {")
            one, two = settle(first), settle(other)
            # Only the main clause is worth a question: in a paragraph, most others state no stored relation.
            if triple := self._triple(one, two, words, asked=asked, insist=before is first):
                readings.append(
                    Reading(triple, bool(_NEGATION.search(words)), two if one == UNKNOWN else one)
                )
        return readings

    def _mentions(self, sentence: str, subject: str) -> list[Mention]:
        """Add pronouns, question words and a final common noun to the names."""
        mentions = self.names.mentions(sentence, self._relation_words)
        for word in re.finditer(r"\w+", sentence):
            if any(mention.start <= word.start() < mention.end for mention in mentions):
                continue
            plain, leads = word[0].lower(), all(m.start > word.start() or m.text == UNKNOWN for m in mentions)
            if plain in ASKING and leads and len(sentence[: word.start()].split()) < 2:
                mentions.append(Mention(*word.span(), UNKNOWN))
            elif plain in PRONOUNS and subject and leads and not sentence[word.end() :].startswith(" true"):
                mentions.append(Mention(*word.span(), subject, (subject,)))
        mentions.sort()
        if mentions and mentions[0].text == UNKNOWN:
            return [mentions[0], mentions[-1]][: len(mentions)]
        if len(mentions) == 1:
            rest = sentence[mentions[0].end :]
            if ending := re.fullmatch(r".*\b(?:an?|the|in|of|for|at|to|by|with) (.+)| \w+ (\w+)", rest):
                text = ending[1] or ending[2]
                mentions.append(Mention(len(sentence) - len(text), len(sentence), text))
        return mentions

    def _triple(self, one: str, two: str, words: str, *, asked: str, insist: bool) -> Triple | None:
        """Return the triple for `words`, in which `{1}` and `{2}` stand for the two things."""
        keys = _keys(re.sub(r"\{\d\}", " ", _NEGATION.sub(" ", words)))
        fitting = sorted(self._fitting(one, two, words, keys, asked), key=lambda pair: pair[0], reverse=True)
        as_written = None if UNKNOWN in (one, two) else _as_written(one, two, words)
        # "Is Lyon in France?" can go by the graph alone. "Chopin hated Paris" and "Is he Polish?" cannot.
        wordless = not keys and (asked == "where" or not _JOINTS.isdisjoint(words.split()))
        if fitting and (fitting[0][0].shared or wordless):
            options = [triple for fit, triple in fitting if fit == fitting[0][0]][:_OPTIONS]
            if len(options) == 1:
                return options[0]
        elif not insist:
            return as_written if keys and re.match(r"\{1\}\W*and\b", words) else None
        elif not fitting:
            return as_written
        else:
            options = [triple for _, triple in fitting[:_OPTIONS]] + ([as_written] if as_written else [])
        labels = [f"{self.knowledge.sentence(one)} ({self._graph.name(one[1]).name})" for one in options]
        return options[self._choose("Which do you mean?", labels)]

    def _fitting(
        self, one: str, two: str, words: str, keys: frozenset[str], asked: str
    ) -> Iterator[tuple[_Fit, Triple]]:
        """Yield the triples that the words may mean: by a shared word, or by what the tail is."""
        joints, question = _JOINTS.intersection(words.split()), UNKNOWN in (one, two)
        for relation in self._relations:
            where = asked == "where" and one == UNKNOWN and not keys and _PLACED.fullmatch(relation.template)
            if where and self._fits(two, 2 * relation.number):
                yield _Fit(0, 1, True, True), (two, relation.name.id, one)
            shared = len(keys & relation.keys)
            same_joints = _JOINTS.intersection(relation.template.split()) == joints
            kind = relation_words(relation.name.name).split()
            apt = english.TIMES.isdisjoint(kind) != (asked == "when" or two[:1].isdigit())
            apt &= asked != "where" or not english.PLACES.isdisjoint(kind)
            for flip in _directions(words, relation, question=question) if shared else (False,):
                head, tail = (two, one) if flip else (one, two)
                sides = self._fits(head, 2 * relation.number) + 2 * self._fits(tail, 2 * relation.number + 1)
                is_a = not keys and same_joints and " a {tail}" in relation.template
                if shared or (not question and sides >= 2 - is_a):
                    fit = _Fit(shared, sides, apt, same_joints)
                    yield fit, (head, relation.name.id, tail)

    def _fits(self, entity: str, label: int) -> int:
        number = self._graph.entities.get(entity, -1)
        return int(number >= 0 and label >= 0 and len(self._graph.neighbours(number, label)) > 0)

    def _labels(self, entity: str) -> list[int]:
        offsets, labels, _ = self._graph.edges
        number = self._graph.entities.get(entity)
        return [] if number is None else list(labels[offsets[number] : offsets[number + 1]].tolist())

    def _degree(self, entity: str) -> int:
        return len(self._labels(entity))

    def _likeness(self, one: str, other: str) -> int:
        types = set(self._graph.name(one).types) & set(self._graph.name(other).types)
        return len(types) + len(set(self._labels(one)) & set(self._labels(other)))

    @cached_property
    def _relations(self) -> list[_Relation]:
        relations = []
        for id, number in self._graph.relations.items():
            name = self._graph.name(id)
            template = self.knowledge.wording.phrase(name).template
            said = [*map(relation_words, (name.name, *name.aliases)), re.sub(r"\{\w+\}", " ", template)]
            relations.append(_Relation(name, number, template, _keys(" ".join(said))))
        return relations

    @cached_property
    def _relation_words(self) -> frozenset[str]:
        said = (f"{relation_words(one.name.name)} {one.template}" for one in self._relations)
        return frozenset(folded(" ".join(said)).split())


def _keys(text: str) -> frozenset[str]:
    """Return what the forms of each telling word share."""
    words = (word for word in re.findall(r"\w+", folded(text)) if word not in SMALL_WORDS)
    return frozenset(_INFLECTION.sub("", _SAME_WORD.get(word, word))[:5] for word in words)


def _directions(words: str, relation: _Relation, *, question: bool) -> tuple[bool, ...]:
    """Return whether the second thing is the head. Grammar decides, so a reversed claim stays reversed."""
    template, name = relation.template, relation_words(relation.name.name)
    if owner := _OWNER.search(words):
        # `the capital of` names what is owned; `a citizen of` and `died of` do not.
        noun = owner["noun"]
        if noun in name.split() or noun not in english.BELONGING | {"native", "die", "died"}:
            owns_tail = name.endswith(" of") or "of {tail}" in template
            return (((owner["first"] or owner["last"]) == "2") != owns_tail,)
    elif question and "of {head}" in template:  # "What currency is used in France?"
        return False, True
    tail_first = template.index("{tail}") < template.index("{head}") and "of {head}" not in template
    fronted = bool(re.match(r"\{1\} .*\b(?:is|was|are|were|did|does|do|has) \{2\}.*\w", words))
    passive = ("by" in words.split()) != ("by" in template.split())
    return (tail_first ^ fronted ^ passive,)


def _as_written(one: str, two: str, words: str) -> Triple | None:
    """Return a triple whose relation is the user's own words."""
    if not (parts := re.fullmatch(r"(.*)\{1\}(.*)\{2\}.*", re.sub(r"n['’]t\b|\b(not|never)\b", "", words))):
        return None
    fronted = [word for word in parts[1].split()[-1:] if word in ("is", "was", "are", "were", "has")]
    relation = " ".join([*fronted, *re.findall(r"\w+", re.sub(r"^\W*and\b|\bthe\s*$", "", parts[2]))])
    return (one, relation, two) if relation else None


def _described(name: Name) -> str:
    detail = name.description or ", ".join(name.types[:2])
    return name.name + f", {detail}" * bool(detail) + f" [{name.id}]" * (name.id != name.name)
