"""What users get back: verdicts and their evidence."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from kgagent.claims import Claim, Triple

Outcome = Literal["supported", "refuted", "uncertain", "error"]
Reason = Literal[
    "quoted",
    "inferred",
    "in graph",
    "confirmed",
    "rejected",
    "contradicted",
    "reversed",
    "implausible",
    "not in source",
    "weak evidence",
    "mixed evidence",
    "no evidence",
    "ambiguous entity",
    "bad input",
]


@dataclass(frozen=True, slots=True)
class Quote:
    """`text` is exactly `start:end`, in code points, of the stored document.

    `document` is the user's id for it, or None for the claim's own `text`.
    """

    document: str | None
    start: int
    end: int
    text: str
    link: str | None
    stance: Literal["supports", "refutes", "neutral"]
    kind: Literal["quote"] = "quote"


@dataclass(frozen=True, slots=True)
class RulePath:
    """A rule, and the stored facts that make it apply, in the graph's own ids and direction."""

    rule: str
    confidence: float
    support: int
    facts: tuple[Triple, ...]
    kind: Literal["path"] = "path"


@dataclass(frozen=True, slots=True)
class Conflict:
    """A constraint that the claim breaks, and the stored facts that it clashes with."""

    constraint: str
    facts: tuple[Triple, ...]
    kind: Literal["conflict"] = "conflict"


Evidence = Quote | RulePath | Conflict


@dataclass(frozen=True, slots=True)
class Verdict:
    """The answer for one claim.

    Attributes:
        probability: Calibrated chance that the claim holds; None only on `error`.
        signals: Each stage that ran, and how far it moved the log-odds.
        suggestion: For a refuted claim, the likely right fact.
        linked: The graph's ids for head, relation and tail; None where it has none.
        rivals: Other claims of the same batch that cannot hold together with this one, as written.
    """

    claim: Claim
    verdict: Outcome
    probability: float | None
    reason: Reason
    explanation: str
    evidence: tuple[Evidence, ...] = ()
    signals: Mapping[str, float] = field(default_factory=dict)
    suggestion: Triple | None = None
    linked: tuple[str | None, str | None, str | None] = (None, None, None)
    rivals: tuple[Triple, ...] = ()

    @property
    def id(self) -> str | None:
        return self.claim.id

    @property
    def head(self) -> str:
        return self.claim.head

    @property
    def relation(self) -> str:
        return self.claim.relation

    @property
    def tail(self) -> str:
        return self.claim.tail

    def _repr_html_(self) -> str:
        """Draw it in a notebook."""
        from kgagent.report import verdict_html

        return verdict_html(self)
