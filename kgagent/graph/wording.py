"""Any relation as a plain sentence, worked out from English grammar and the graph's own facts."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from kgagent.claims import Name
from kgagent.errors import InputError
from kgagent.graph import english
from kgagent.graph.index import Graph
from kgagent.graph.names import relation_words

_SLOT = re.compile(r"(\{head\}|\{tail\})")
_KINDS = english.THINGS | english.GROUPS | english.PLACES
_PERSON = re.compile(r"\b(human|person|people)\b", re.IGNORECASE)
_DAY = re.compile(r"\d{4}-\d\d-\d\d|\d{1,2} \w+ \d{4}|\w+ \d{1,2}, \d{4}")
_KNOWN = frozenset({"has", "is", "was"}).union(
    *(english.PREPOSITIONS, english.PARTICIPLES, english.PAST, english.STATES, english.PLACES, english.TIMES),
    *(english.GROUPS, english.THINGS, english.BELONGING, english.EVENTS, english.ROLES, english.HAVING),
    *(english.OFFICES, english.MANY, english.PARTICLES),
)


class Phrase(NamedTuple):
    """How a relation is said.

    Attributes:
        template: A clause with `{head}` and `{tail}`.
        kind: What the relation's name says that the tail is, such as `country`; empty if nothing.
        mutual: It holds both ways or neither.
        loose: Its name is a bare role, such as `author`, which graphs use in either direction.
        once: A head has one true tail, as with a birthplace.
        reworded: Another template, in case a text puts it differently or `template` took the wrong sense.
    """

    template: str
    kind: str = ""
    mutual: bool = False
    loose: bool = False
    once: bool = False
    reworded: str = ""

    def say(self, head: str, tail: str) -> str:
        template = self.template
        if template.endswith(" a {tail}"):
            template = template.replace(" a {tail}", f" {_article(tail)} {{tail}}")
        elif template.endswith(" in {tail}") and _DAY.fullmatch(tail):
            template = template.replace(" in {tail}", " on {tail}")
        return "".join({"{head}": head, "{tail}": tail}.get(part, part) for part in _SLOT.split(template))


class Wording:
    """Says facts in English. `overrides` are templates with `{head}` and `{tail}`, by relation id or name."""

    def __init__(self, graph: Graph, overrides: Mapping[str, str]) -> None:
        for relation, template in overrides.items():
            if "{head}" not in template or "{tail}" not in template:
                raise InputError(
                    f"The wording of {relation!r} is {template!r}. Put {{head}} and {{tail}} in it."
                )
        self._graph = graph
        self._overrides = {relation_words(name): text for name, text in overrides.items()} | dict(overrides)
        self._phrases: dict[Name, Phrase] = {}

    def sentence(self, head: str, relation: Name, tail: str) -> str:
        """Return a clause with no final stop, from display names."""
        return self.phrase(relation).say(head, tail)

    def phrase(self, relation: Name) -> Phrase:
        if relation not in self._phrases:
            self._phrases[relation] = self._work_out(relation)
        return self._phrases[relation]

    def _work_out(self, relation: Name) -> Phrase:
        *owner, words = _steps(relation.name)
        declared = {d.kind for d in self._graph.declarations if d.relation == relation.id}
        phrase = _through(owner[0], words) if owner else _parse(words)
        # An unknown word in -s may be a verb or a plural. Graphs that write in capitals mostly use verbs.
        if words in ([f"{phrase.kind}s"], [f"{phrase.kind}es"]) and phrase.kind not in _KNOWN:
            verb = _between(words)
            phrase, other = (verb, phrase) if relation.name.isupper() else (phrase, verb)
            phrase = phrase._replace(reworded=other.template)
        phrase = phrase._replace(
            mutual="symmetric" in declared or not english.MUTUAL.isdisjoint(words),
            once="single-valued" in declared or phrase.once,
        )
        phrase = phrase._replace(reworded=phrase.reworded or _reworded(words, phrase))
        for key in (relation.id, relation.name, relation_words(relation.name)):
            if key in self._overrides:
                return phrase._replace(
                    template=self._overrides[key].rstrip(". "), kind="", loose=False, reworded=""
                )
        if phrase.loose and (side := self._role_side(relation, phrase.kind)):
            if side == "head":
                return Phrase(phrase.say("{tail}", "{head}"))
            return phrase._replace(loose=False)
        return phrase

    def _role_side(self, relation: Name, role: str) -> str | None:
        """Return the side whose stored entities are described as people or as `role`, if one clearly is."""
        graph = self._graph
        if relation.id not in graph.relations or not graph.names:
            return None
        rows = graph.facts_of(graph.relations[relation.id])
        rows = rows[:: len(rows) // 50 + 1]

        def fits(entity: int) -> bool:
            name = graph.entity(entity)
            return any(map(_PERSON.search, name.types)) or role in f"{name.description} {name.types}".lower()

        heads, tails = (sum(map(fits, rows[:, column].tolist())) for column in (0, 2))
        return "head" if heads > 3 * tails else "tail" if tails > 3 * heads else None


def _reworded(words: list[str], phrase: Phrase) -> str:
    if not words or words[0] in english.NEGATIONS or not (phrase.kind or words[-1] in english.PARAPHRASES):
        return ""
    if words[-1] in english.PARAPHRASES and (len(words) == 1 or words[-2] in ("of", "has")):
        return english.PARAPHRASES[words[-1]]
    literal = f"the {_spelled(words)} of {{head}} is {{tail}}"
    names_a_thing = words[0] not in english.AUXILIARIES | {"has", "have"} and not _finite(words)
    return (
        literal if names_a_thing and literal != phrase.template else f"{{head}}: {_spelled(words)}: {{tail}}"
    )


def _steps(name: str) -> list[list[str]]:
    """Return a name's words. A Freebase path ends in its property, and two joined by a stop have one each."""
    if not name.startswith("/"):
        return [_split(name)]
    steps = [_split(re.sub(r".*/|[_ ]s$", "", path.rstrip("/"))) for path in name.split("./")[-2:]]
    if len(steps) == 1 or not all(steps):
        return steps[-1:]
    owner, leaf = steps
    if {*map(_singular, leaf)} <= {*map(_singular, owner)} or (len(owner) == 1 and _is_past(owner[0])):
        return [owner]
    return [leaf] if _finite(leaf) or _is_past(leaf[-1]) else steps


def _through(owner: list[str], leaf: list[str]) -> Phrase:
    """Say a property of something that the head has, such as the currency of its revenue."""
    if all(_singular(word) == word for word in owner + leaf):
        return Phrase(f"the {_spelled(leaf)} of {{head}}'s {_spelled(owner)} is {{tail}}")
    noun = _spelled([*leaf[:-1], _singular(leaf[-1])])
    return Phrase(f"{{tail}} is {_article(noun)} {noun} in {{head}}'s {_spelled(owner)}")


def _split(name: str) -> list[str]:
    words = re.sub(r"\(.*?\)", " ", relation_words(name)).split()
    if len(words) == 1:
        words = words[0].split("-") if "-" in words[0].strip("-") else _unglued(words[0]) or words
        # `teamplaysincity` and `teamhomestadium` start with what their head is.
        if len(words) > 1 and words[0] in _KINDS and words[1] not in english.PREPOSITIONS:
            words = words[1:] if len(words) > 2 or _base(words[1]) != words[1] else words
        if words[1:2] == ["of"] and words[-1] in _KINDS and words[0] not in ("type", "kind"):
            words = words[:2]  # `attractionofcity` ends with what its tail is.
    joined = re.sub(r"\bco (?=\w)", "co-", re.sub(r"\bsub (?=\w)", "sub", " ".join(words)))
    return joined.split()


def _unglued(word: str) -> list[str] | None:
    """Split `birthplace` into the fewest known words, or return None."""
    best: dict[int, list[str]] = {0: []}
    for end in range(2, min(len(word), 60) + 1):
        ways = [[*before, word[start:end]] for start, before in best.items() if _is_known(word[start:end])]
        if ways:
            best[end] = min(ways, key=len)
    words = ["is", "a"] if word == "isa" else best.get(len(word))
    if words and (len(words) > 2 or len(word) > 9 or _event(words) or "is" in words):
        return words
    return words if words and words[-1] in english.PREPOSITIONS and _base(words[0]) != words[0] else None


def _is_known(word: str) -> bool:
    return len(word) > 1 and (word in _KNOWN or _base(word) in english.VERBS)


def _parse(words: list[str]) -> Phrase:
    if not words:
        return Phrase("{head} is related to {tail}")
    if not all(word.isascii() for word in words) or re.fullmatch(r"[a-z]{0,3}\d+", words[0]):
        return _between(words)
    first, rest = words[0], words[1:]
    if idiom := english.IDIOMS.get(" ".join(rest if first == "has" else words)):
        return Phrase(idiom, "" if words[-1] in english.PREPOSITIONS else " ".join(words))
    if first in english.NEGATIONS and rest:
        return _negated(_parse(rest))
    if first in ("has", "have") and rest and rest[-1] not in english.PREPOSITIONS:
        if len(rest) == 3 and rest[1] == "in" and rest[2] in english.PLACES:  # `has office in country`
            return Phrase(f"{{head}} has {_article(rest[0])} {rest[0]} in {{tail}}", rest[2])
        if not _is_past(rest[0]):
            return _noun([word for word in rest if word not in english.ARTICLES] or rest)._replace(
                loose=False
            )
        if len(rest) == 2:
            return _between(words[:2])._replace(kind=rest[1])
    predicate = words if first in english.AUXILIARIES | {"has", "have"} else _finite(words)
    if not predicate:
        return _noun(words)
    phrase = _predicate(predicate)
    placed = phrase.template.endswith((" in {tail}", " on {tail}", " at {tail}"))
    return phrase._replace(once=placed and not english.ONCE.isdisjoint(words))


def _finite(words: list[str]) -> list[str] | None:
    """Return the words as a predicate with a finite verb, or None if they name a thing."""
    adverb = len(words) > 1 and (words[0].endswith("ly") or words[0] == "also")
    lead = int(adverb and (_is_past(words[1]) or _base(words[1]) != words[1]) and words[0] not in _KNOWN)
    verb, rest = words[lead], words[lead + 1 :]
    preposition = next((word for word in rest if word in english.PREPOSITIONS), None)
    ends_open = words[-1] in english.PREPOSITIONS
    if verb in english.PREPOSITIONS:
        return ["is", *words]
    if _event(words):
        return None
    if _is_past(verb):
        return _past(words, lead, preposition)
    if verb.endswith("ing") and _base(verb) in english.VERBS and (not rest or ends_open):
        return [_third_person(_base(verb)), *rest]
    if words[-1] == "by":
        return ["was" if _is_past(words[-2]) else "has", *words]
    if ends_open and len(words) == 3 and _singular(verb) in _KINDS and _is_past(words[1]):
        return _finite(rest)  # `countries spoken in`
    if verb.endswith("s") and not verb.endswith(("ss", "us", "is", "ics")):
        base = _base(verb)
        if base in english.VERBS and not (rest[:1] == ["of"] and base in english.NOUNS_TOO):
            return words
        if rest[:1] == [preposition] != ["of"] and not {verb, verb[:-1]} & (english.MUTUAL | _KINDS):
            return words
        if not rest and len(verb) > 6 and re.search("(?<!din)(?<!did)(ates|izes|yzes|ifies|upts)$", verb):
            return words
    if verb in english.VERBS and (rest[:1] == [preposition] != ["of"] or verb not in english.NOUNS_TOO):
        return [_third_person(verb), *rest]
    # `member of party` says what the tail is, but `type of party` asks for the type.
    if ends_open or (verb in english.BELONGING - {"type", "kind"} and preposition):
        adjective = verb in english.ADJECTIVES or verb.endswith(("ble", "ous")) or "than" in rest
        if adjective or verb in english.ARTICLES or _singular(verb) != verb or _is_past(words[-2]):
            return ["is", *words]
        return ["is", "the" if words[-2] in english.SOLE else _article(verb), *words]
    return None


def _past(words: list[str], lead: int, preposition: str | None) -> list[str] | None:
    """Tell `worked at` from `was founded in`, and both from the adjective in `affiliated school`."""
    verb, rest = words[lead], words[lead + 1 :]
    if not preposition:
        if not rest and verb in ("born", "died", "located", "based", "headquartered", "buried", "lived"):
            return _finite([verb, "in"])
        describes = rest and verb not in english.PAST and _base(verb) not in english.VERBS
        return None if describes or (rest and verb in english.STATES - english.PAST) else words
    active = _base(verb) in english.INTRANSITIVE or verb in english.PAST - english.PARTICIPLES
    if (active and preposition != "by") or rest[0] != preposition:
        return words
    return ["is" if verb in english.STATES else "was", *words]


def _predicate(words: list[str]) -> Phrase:
    """Say `is located in city` as `is located in`, with `city` for what the tail is."""
    joints = [i for i, word in enumerate(words) if word in english.PREPOSITIONS]
    if len(words) > 1 and _KINDS.issuperset(words[1:]) and words[0] not in english.AUXILIARIES:
        return _between([words[0], "the", *words[1:]])._replace(kind=words[-1])  # `plays sport`
    if not joints or words[-1] in english.PREPOSITIONS:
        return _between(words)
    last = max((i for i in joints if words[i] != "of"), default=joints[0])
    kind = " ".join(word for word in words[last + 1 :] if word not in english.ARTICLES)
    return _between(words[: last + 1])._replace(kind=kind) if kind else _between(words)


def _noun(words: list[str]) -> Phrase:
    noun = " ".join(words)
    if event := _event(words):
        kind = next(word for word in words if word in english.PLACES | english.TIMES)
        return Phrase(f"{{head}} {english.EVENTS[event]} in {{tail}}", kind, once=event in english.ONCE)
    if len(words) == 2 and words[0] in english.TIMES | {"place", "location"} and _is_past(words[1]):
        done = " ".join(_past([words[1], "in"], 0, "in") or ())  # `date published`
        return Phrase(f"{{head}} {done} {{tail}}", words[0], once=words[1] in english.ONCE)
    if len(words) > 2 and _is_past(words[-1]) and ("or" in words[:-2] or _singular(words[-2]) != words[-2]):
        words = words[-2:]  # `product or material produced`
    if len(words) > 1 and _is_past(done := words[1].rstrip(",")):  # `award received`
        verb = english.PRESENT.get(done, done)
        if done in ("received", "held", "won") and (thing := _singular(words[0])) in english.HAVING:
            return Phrase(english.HAVING[thing], thing)
        if _singular(words[0]) in english.PLACES and _base(done) in english.INTRANSITIVE:
            verb += " in"  # `places lived`
        if len(words) == 2 or done in english.PRESENT:
            return Phrase(f"{{head}} {verb} {{tail}}", _singular(words[0]))
    core = _singular(words[words.index("of", 1) - 1] if "of" in words[1:] else words[-1])
    if words[-1] in english.HAVING and core in english.PLACES:  # `country of citizenship`
        return Phrase(english.HAVING[words[-1]], core)
    filled = words[0] in english.FILLERS - {"member"} or words[-1] in english.FILLERS
    if len(words) == 1 or (len(words) == 2 and filled):
        key = _singular(words[-1] if words[0] in english.FILLERS else words[0])
        if key in english.ROLES:
            return Phrase(english.ROLES[key], noun, loose=True)
        if key in english.HAVING:
            return Phrase(english.HAVING[key], key)
        if key in english.PLACES:
            return Phrase("{head} is in {tail}", key)
    plural = "of" not in words and core != words[-1]
    if plural:
        noun = " ".join([*(map(_singular, words[:-1]) if {"and", "or"} & {*words} else words[:-1]), core])
    if core in english.BONDS and "of" not in words:
        bond = f"{noun}s" if core == "relation" else f"{_article(noun)} {noun}"
        return Phrase(f"{{head}} has {bond} with {{tail}}", noun)
    if core in english.TRAITS and english.PREPOSITIONS.isdisjoint(words):
        return Phrase(f"{{head}} has the {noun} {{tail}}", noun)
    if plural or core in english.MUTUAL | english.MANY:
        return Phrase(f"{{tail}} is {_article(noun)} {noun} of {{head}}", noun)
    loose = core in english.OFFICES or core in english.ROLES
    return Phrase(f"the {_spelled(words)} of {{head}} is {{tail}}", noun, loose=loose, once=noun == "capital")


def _event(words: list[str]) -> str | None:
    """Return `birth` for `place of birth`, `birth date` and the like."""
    words = [word for word in words if word != "of"]
    rest = [word for word in words if word not in english.PLACES | english.TIMES]
    return rest[0] if len(rest) == 1 < len(words) and rest[0] in english.EVENTS else None


def _between(words: list[str]) -> Phrase:
    return Phrase(f"{{head}} {_spelled(words)} {{tail}}")


def _spelled(words: list[str]) -> str:
    return " ".join(word.upper() if word in english.INITIALISMS else word for word in words)


def _negated(phrase: Phrase) -> Phrase:
    template, count = re.subn(r"\b(is|was) ", r"\1 not ", phrase.template, count=1)
    return Phrase(template if count else f"it is not true that {phrase.template}")


def _is_past(word: str) -> bool:
    regular = word.endswith("ed") and not word.endswith("eed") and len(word) > 3
    return regular or word in english.PAST or word in english.PARTICIPLES


def _base(verb: str) -> str:
    """Return the known verb that an inflected form is of, else the form itself."""
    stem = re.sub(r"(ing|ed|es|s)$", "", verb)
    forms = (stem, stem + "e", stem[:-1] if stem[-2:-1] == stem[-1:] else "", re.sub("i$", "y", stem))
    return next((form for form in forms if form in english.VERBS or form in english.INTRANSITIVE), verb)


def _third_person(verb: str) -> str:
    if re.search("[^aeiou]y$", verb):
        return verb[:-1] + "ies"
    return verb + ("es" if verb.endswith(("s", "ch", "sh", "x", "o")) else "s")


def _singular(noun: str) -> str:
    if noun.endswith(english.UNCOUNTED):
        return noun
    return re.sub(
        "(?<=child)ren$|(?<=ch|sh|ss)es$|(?<=[pnrt]us)es$|(?<=..)s$", "", re.sub("(?<!mov)ies$", "y", noun)
    )


def plural(noun: str) -> str:
    """Return `stage actors` for `stage actor`, and `members of` for `member of`."""
    words = noun.split(" ")
    core = next((i for i, word in enumerate(words[1:]) if word in english.PREPOSITIONS), len(words) - 1)
    irregular = re.sub("(?<=^child)$", "ren", re.sub("(?<!hu)(?<!Ger)(?<!Ro)man$", "men", words[core]))
    regular = f"{irregular}s" if irregular.endswith("o") else _third_person(irregular)
    words[core] = regular if irregular == words[core] else irregular
    return " ".join(words)


def _article(word: str) -> str:
    return "an" if re.match("[aio]|e(?!u)|u(?!ni|s|t)", word.lower()) else "a"
