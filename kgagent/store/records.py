"""What a workspace records."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from kgagent.claims import Claim, Declaration, Name, Triple
from kgagent.graph.arrays import Arrays, Patch
from kgagent.settings import Effort


class Fact(NamedTuple):
    """A stored fact; an unknown date is empty. A triple is stored once undated, or once for each span."""

    head: str
    relation: str
    tail: str
    valid_from: str = ""
    valid_to: str = ""

    @classmethod
    def of(cls, triple: Triple, claim: Claim) -> "Fact":
        return cls(*triple, claim.valid_from or "", claim.valid_to or "")

    @property
    def triple(self) -> Triple:
        return self.head, self.relation, self.tail

    @property
    def dated(self) -> bool:
        return bool(self.valid_from or self.valid_to)

    @property
    def claim(self) -> Claim:
        return Claim(*self.triple, valid_from=self.valid_from or None, valid_to=self.valid_to or None)


class Event(NamedTuple):
    """A fact comes or goes. `verdict` is the JSON of the verdict behind it."""

    fact: Fact
    added: bool
    verdict: str | None = None


class Label(NamedTuple):
    """A person's word on a claim, in the graph's ids.

    Attributes:
        holds: None withdraws an earlier word.
        taught: It came from `teach`, a fair sample, and not from a decision on one claim.
        picked: The review queue chose the claim, so it was not the person's hunch that brought it up.
    """

    fact: Fact
    holds: bool | None
    taught: bool = False
    text: str | None = None
    source: str | None = None
    picked: bool = False

    @property
    def claim(self) -> Claim:
        dates = self.fact.valid_from or None, self.fact.valid_to or None
        return Claim(*self.fact.triple, None, self.text, self.source, None, *dates, label=self.holds)


Kind = Literal["init", "teach", "accept", "remove", "declare", "rules", "refresh", "rollback"]


class Version(NamedTuple):
    """One change to the state of `parent`, which for a rollback is the version restored."""

    number: int
    parent: int | None
    kind: Kind
    who: str
    when: str
    why: str
    added: int
    removed: int
    labels: int


@dataclass
class Change:
    """All that one version adds, written in one transaction.

    Attributes:
        declarations: Each with whether it now holds.
        labels: Each with what the stages found about it, to fit fusion on; or empty.
        checkpoint: A whole graph and its models, which replace the earlier ones; built with `effort`.
        patch: A change to the models.
        fusion: The taught fusion, if it was fitted anew.
        forgets: A rollback that also takes back the rejections made since its parent.
        book: All that people decided about rules, if that changed. The models hold it too.
    """

    kind: Kind
    why: str = ""
    events: Iterable[Event] = ()
    names: Sequence[Name] = ()
    declarations: Mapping[Declaration, bool] = field(default_factory=dict)
    labels: Sequence[tuple[Label, bytes]] = ()
    checkpoint: Arrays | None = None
    effort: Effort | None = None
    patch: Patch = field(default_factory=dict)
    fusion: Arrays | None = None
    forgets: bool = False
    book: bytes | None = None
