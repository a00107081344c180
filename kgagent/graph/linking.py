"""From what a user wrote to the graph's ids. A near match is only ever a suggestion."""

from bisect import bisect
from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import islice
from typing import NamedTuple

import numpy as np

from kgagent.claims import Name
from kgagent.graph.arrays import Arrays, prefixed, section
from kgagent.graph.index import Graph
from kgagent.graph.lexicon import Catalogue
from kgagent.graph.names import cased, normalised, qualified, readable, relation_words
from kgagent.literals import canonical
from kgagent.memo import memo

_Index = dict[str, tuple[str, ...]]
_ROLE_SAMPLE = 200
_LONGEST_TYPO = 100


class Match(NamedTuple):
    """What a text may mean. With no candidate, or several, it keeps its own words and the number -1."""

    name: Name
    number: int
    candidates: tuple[str, ...]


class Linker:
    """Links by id, then name, then normalised name, then alias. The first of those to match decides."""

    def __init__(self, graph: Graph, earlier: "Linker | None" = None) -> None:
        """Take over the index of an `earlier` linker, if the graph only added entities to its graph."""
        self._graph = graph
        self.entity = memo(self._entity, 1 << 16)
        self.relation = memo(self._relation, 1 << 12)
        self.settled = memo(self._settled, 1 << 12)
        self._stored = Catalogue(lambda key, ids: tuple(ids), section(graph.lookup, "ids"))
        if earlier and "_later" in vars(earlier) and earlier._graph.names is graph.names:
            known = list(earlier._graph.entities.later)
            if list(islice(graph.entities.later, len(known))) == known:
                new = (id for id in islice(graph.entities.later, len(known), None) if id not in graph.names)
                self._later = _indexed(graph, new, earlier._later)

    def near(self, text: str) -> Name | None:
        """Return the entity that `text` may be a misspelling of."""
        from rapidfuzz import fuzz, process

        key = _key(readable(text))
        if same := self._ids(key):  # It has a prefix that the graph writes in full, or another.
            return self._graph.name(same[0])
        if len(key) > _LONGEST_TYPO:
            return None
        # A typo leaves the start or the end intact, so the right name sorts close by one of them.
        close, stored = [], self._stored.packed.strings
        for step, later in zip((1, -1), self._sorted, strict=True):
            close += [other[::step] for other in later[_around(bisect(later, key[::step]))]]
            order = self._graph.lookup.get(f"order{step}", ())
            place = bisect(order, key[::step], key=lambda number, step=step: stored[number][::step])
            close += [stored[number] for number in order[_around(place)]]
        best = process.extractOne(
            key, [one for one in close if self._ids(one)], scorer=fuzz.ratio, score_cutoff=85
        )
        return self._graph.name(self._ids(best[0])[0]) if best else None

    def near_relation(self, text: str) -> Name | None:
        """Return the relation whose words are most like those of `text`."""
        from rapidfuzz import fuzz, process

        best = process.extractOne(_words(text), self._relations.keys(), scorer=fuzz.WRatio, score_cutoff=80)
        return self._graph.name(self._relations[best[0]][0]) if best else None

    def _entity(self, text: str) -> Match:
        graph = self._graph
        ids: Sequence[str] = (text,)
        if text not in graph.entities and (text not in graph.names or text in graph.relations):
            key = _key(text)
            ids = self._ids(key)
            if cased(text) and " " not in text.lstrip("0123456789.,+- ") and not text.islower():
                ids = [id for id in ids if not _differs_in_case(text, graph.name(id))]
            named = [id for id in ids if _key(graph.name(id).name) == key]
            ids = [id for id in named if graph.name(id).name == text] or named or ids
        if len(ids) != 1:
            return Match(graph.name(text), -1, tuple(ids))
        return Match(graph.name(ids[0]), graph.entities.get(ids[0], -1), tuple(ids))

    def _settled(self, text: str, label: int) -> Match:
        """Choose among candidates if only one is of the kind that has edges with this label."""
        graph, match = self._graph, self.entity(text)
        holders = graph.holders(label)[:_ROLE_SAMPLE].tolist()
        if not holders:
            return match
        types = {kind for holder in holders for kind in graph.entity(holder).types}
        labels = {label for holder in holders for label in graph.labels_of(holder)}

        def may_fit(id: str) -> bool:
            own = graph.labels_of(graph.entities[id]) if id in graph.entities else []
            if label in own:
                return True
            if types and graph.name(id).types:
                return not types.isdisjoint(graph.name(id).types)
            return len(holders) < 10 or not own or not labels.isdisjoint(own)

        fitting = tuple(filter(may_fit, match.candidates))
        return self.entity(fitting[0]) if len(fitting) == 1 else match

    def _relation(self, text: str) -> Match:
        graph = self._graph
        ids = (text,) if text in graph.relations else self._relations.get(_words(text), ())
        if len(ids) != 1:
            return Match(graph.name(text), -1, ids)
        return Match(graph.name(ids[0]), graph.relations[ids[0]], ids)

    def _ids(self, key: str) -> list[str]:
        graph = self._graph
        stored = (id for id in self._stored.get(key, ()) if id not in graph.names.later)
        return [id for id in dict.fromkeys((*stored, *self._later.get(key, ()))) if _is_entity(graph, id)]

    @cached_property
    def _later(self) -> _Index:
        """The index of the entities and names that are newer than the graph's `lookup`."""
        return _indexed(
            self._graph, dict.fromkeys([*self._graph.entities.later, *self._graph.names.later]), {}
        )

    @cached_property
    def _relations(self) -> _Index:
        names: _Index = {}
        aliases: _Index = {}
        for name in map(self._graph.name, self._graph.relations):
            for index, texts in (names, (name.id, name.name)), (aliases, name.aliases):
                for key in set(map(_words, texts)):
                    index[key] = (*index.get(key, ()), name.id)
        return aliases | names

    @cached_property
    def _sorted(self) -> tuple[list[str], list[str]]:
        keys = list(filter(_mistypable, self._later))
        return sorted(keys), sorted(key[::-1] for key in keys)


def lookup(graph: Graph) -> Arrays:
    """Return the index of a graph's entities, to store with it. So `_key` is part of the stored format."""
    index = _indexed(graph, dict.fromkeys([*graph.entities, *graph.names]), {})
    keys = list(index)
    words = [number for number, key in enumerate(keys) if _mistypable(key)]
    orders = {
        f"order{step}": np.array(sorted(words, key=lambda number: keys[number][::step]), np.int32)
        for step in (1, -1)
    }
    return prefixed("ids", Catalogue.pack(keys, index.values())) | orders


def _indexed(graph: Graph, ids: Iterable[str], known: _Index) -> _Index:
    new: dict[str, list[str]] = {}
    for id in ids:
        name = graph.name(id)
        # The last part of a URI serves as an alias, unless it could be taken for a number.
        local = readable(id) if qualified(id) and any(map(str.isalpha, readable(id))) else id
        for key in dict.fromkeys(map(_key, dict.fromkeys((id, local, name.name, *name.aliases)))):
            new.setdefault(key, []).append(id)
    return known | {key: (*known.get(key, ()), *ids) for key, ids in new.items()}


def _is_entity(graph: Graph, id: str) -> bool:
    return id not in graph.relations or id in graph.entities


def _mistypable(key: str) -> bool:
    return len(key) <= _LONGEST_TYPO and not any(map(str.isdigit, key))


def _key(text: str) -> str:
    # Another site's `/Paris` is not this graph's.
    return text.strip("<>") if qualified(text) else normalised(canonical(readable(text)))


def _differs_in_case(text: str, name: Name) -> bool:
    """Whether a symbol or code is spelled like one of these names, but never in the same case."""
    spellings = {name.id, name.name, *name.aliases}
    return text not in spellings and text.casefold() in {spelling.casefold() for spelling in spellings}


def _words(relation: str) -> str:
    """Return what `wasBornIn`, `BORN_IN` and `born in` share."""
    first, _, rest = (words := normalised(relation_words(relation))).partition(" ")
    # `has part` and `part` agree, as do `is part of` and `part of`; `was called` and `called` do not.
    same = first == "has" or (first in ("is", "was") and " " in rest)
    return rest if same and rest else words


def _around(place: int) -> slice:
    return slice(max(place - 4, 0), place + 4)
