"""One id for the several ways in which a file spells an entity or relation."""

from collections.abc import Iterable, Mapping

from kgagent.claims import Name, Triple
from kgagent.graph.names import identity, readable, relation_identity


class Spellings:
    """The first spelling seen stands for the rest, which become its aliases.

    An id that has a name of its own is a code, not a spelling, and is left alone.
    """

    def __init__(self, names: Mapping[str, Name]) -> None:
        self._names = names
        self._first: dict[tuple[bool, str], str] = {}
        self._entities: dict[str, str] = {}
        self._relations: dict[str, str] = {}

    def triple(self, triple: Triple) -> Triple:
        head, relation, tail = triple
        return self.entity(head), self.relation(relation), self.entity(tail)

    def entity(self, id: str) -> str:
        return self._entities.get(id) or self._learn(id, is_relation=False)

    def relation(self, id: str) -> str:
        return self._relations.get(id) or self._learn(id, is_relation=True)

    def merged(self) -> Iterable[Name]:
        """Return the names of the ids that absorbed other spellings."""
        names: dict[str, Name] = {}
        for spelling, id in (self._entities | self._relations).items():
            if spelling != id:
                name = names.get(id) or self._names.get(id) or Name(id, readable(id))
                other = self._names.get(spelling, name)
                names[id] = name._replace(
                    description=name.description or other.description,
                    aliases=tuple(dict.fromkeys((*name.aliases, spelling, *other.aliases))),
                    types=tuple(dict.fromkeys((*name.types, *other.types))),
                )
        return names.values()

    def _learn(self, id: str, *, is_relation: bool) -> str:
        first = id
        if id not in self._names or self._names[id].name in (id, readable(id)):
            key = relation_identity(id) if is_relation else identity(id)
            first = self._first.setdefault((is_relation, key), id)
        (self._relations if is_relation else self._entities)[id] = first
        return first
