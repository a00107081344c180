"""What users bring: claims, the names of things, and what a schema declares."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from kgagent.literals import number

Triple = tuple[str, str, str]


@dataclass(frozen=True, slots=True)
class Claim:
    """One row of input, less surrounding spaces. Facts of a graph are read as claims too.

    Attributes:
        text: The passage that the claim was extracted from.
        source: The id, path, file name or URL of the document that it was extracted from.
        provider: Who asserts it.
        label: Whether it holds, for `teach` and `accept`. Never affects a verdict.
        extra: The row's other columns, which pass through to the output.
        problem: Why the row could not be read, with its place. Such a claim gets an `error` verdict.
        statement: What an edge with no predicate says, as a sentence. `relation` is then empty.
    """

    head: str
    relation: str
    tail: str
    id: str | None = None
    text: str | None = None
    source: str | None = None
    provider: str | None = None
    valid_from: str | None = None
    valid_to: str | None = None
    label: bool | None = None
    extra: Mapping[str, Any] = field(default_factory=dict)
    problem: str | None = None
    statement: str | None = None

    @property
    def triple(self) -> Triple:
        return self.head, self.relation, self.tail

    @property
    def sourced(self) -> bool:
        """Whether it names its own text, and so holds only if that text states it."""
        return bool(self.text or self.source)


class Name(NamedTuple):
    """What an entity or relation is called. `types` are readable names."""

    id: str
    name: str
    description: str = ""
    aliases: tuple[str, ...] = ()
    types: tuple[str, ...] = ()

    @classmethod
    def of(cls, id: str, name: str, description: str, aliases: Iterable[str], types: Iterable[str]) -> "Name":
        """Make one of fields that were stored as JSON, which has no tuples."""
        return cls(id, name, description, tuple(aliases), tuple(types))


Constraint = Literal[
    "single-valued",
    "single-headed",
    "symmetric",
    "asymmetric",
    "irreflexive",
    "domain",
    "range",
    "not-domain",
    "not-range",
    "minimum",
    "maximum",
]

_CLASHES: list[tuple[Constraint, Constraint]] = [
    ("symmetric", "asymmetric"),
    ("domain", "not-domain"),
    ("range", "not-range"),
]
_OPPOSITES = dict(_CLASHES) | {second: first for first, second in _CLASHES}


class Declaration(NamedTuple):
    """A constraint stated by a schema or a person.

    `value` is a type for the kinds of domain and range, and a number for `minimum` and `maximum`.
    """

    relation: str
    kind: Constraint
    value: str = ""

    @property
    def takes(self) -> Literal["type", "number", ""]:
        """What its kind needs as a `value`."""
        if self.kind.endswith(("domain", "range")):
            return "type"
        return "number" if self.kind.endswith("mum") else ""

    @property
    def opposite(self) -> "Declaration | None":
        """The constraint that cannot hold together with it."""
        return self._replace(kind=_OPPOSITES[self.kind]) if self.kind in _OPPOSITES else None

    @property
    def complete(self) -> bool:
        return (
            number(self.value) is not None if self.takes == "number" else bool(self.value) == bool(self.takes)
        )
