"""From what a user wrote to the graph's ids. A near match is only ever a suggestion."""

from bisect import bisect
from collections.abc import Iterable, Sequence
from functools import cached_property, lru_cache
from itertools import islice
from typing import NamedTuple

import numpy as np

from kgagent.claims import Name
from kgagent.graph.index import Graph
from kgagent.graph.names import cased, normalised, qualified, readable, relation_words
from kgagent.literals import canonical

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
        self.entity = lru_cache(maxsize=1 << 16)(self._entity)
        self.relation = lru_cache(maxsize=1 << 12)(self._relation)
        self.settled = lru_cache(maxsize=1 << 12)(self._settled)
        if earlier and "_entities" in vars(earlier) and earlier._graph.names is graph.names:
            known = len(earlier._graph.entities)
            if graph.entity_ids[:known] == earlier._graph.entity_ids:
                new = (id for id in islice(graph.entities, known, None) if id not in graph.names)
                self._entities = self._indexed(new, earlier._entities)

    def near(self, text: str) -> Name | None:
        """Return the entity that `text` may be a misspelling of."""
        from rapidfuzz import fuzz, process

        key = _key(text)
        if len(key) > _LONGEST_TYPO:
            return None
        # A typo leaves the start or the end intact, so the right name sorts close by one of them.
        forwards, backwards = self._sorted
        close = [*_around(forwards, key), *(other[::-1] for other in _around(backwards, key[::-1]))]
        best = process.extractOne(key, close, scorer=fuzz.ratio, score_cutoff=85)
        return self._graph.name(self._entities[best[0]][0]) if best else None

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
            ids = self._entities.get(key, ())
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
        holders = np.unique(graph.owners[graph.edges.labels == label])[:_ROLE_SAMPLE].tolist()
        if not holders:
            return match
        types = {kind for holder in holders for kind in graph.entity(holder).types}
        labels = {label for holder in holders for label in self._labels(holder)}

        def may_fit(id: str) -> bool:
            own = self._labels(graph.entities[id]) if id in graph.entities else set()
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

    @cached_property
    def _entities(self) -> _Index:
        graph = self._graph
        factless = (id for id in graph.names if id not in graph.entities and id not in graph.relations)
        return self._indexed([*graph.entities, *factless], {})

    def _indexed(self, ids: Iterable[str], known: _Index) -> _Index:
        index = dict(known)
        for id in ids:
            name = self._graph.name(id)
            for key in {_key(text) for text in {id, name.name, *name.aliases}}:
                index[key] = (*index.get(key, ()), id)
        return index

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
        keys = [key for key in self._entities if len(key) <= _LONGEST_TYPO and not any(map(str.isdigit, key))]
        return sorted(keys), sorted(key[::-1] for key in keys)

    def _labels(self, entity: int) -> set[int]:
        offsets, labels, _ = self._graph.edges
        return set(np.unique(labels[offsets[entity] : offsets[entity + 1]]).tolist())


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


def _around(keys: list[str], key: str) -> list[str]:
    place = bisect(keys, key)
    return keys[max(place - 4, 0) : place + 4]
