"""What programs send and get back, over HTTP and MCP alike.

Claims are always objects. A bare string would be a path to `Agent`, and no request may name one.
"""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, StringConstraints

from kgagent.claims import Triple
from kgagent.verdicts import Evidence, Outcome, Reason

MOST_CLAIMS = 10_000
WHO = "http"
"""Who the log says decided, if a request does not say."""

Text = Annotated[str, StringConstraints(max_length=1_000_000)]
AsOf = Annotated[Text | None, Field(description="The date that undated claims are about, such as 2019-05.")]
Why = Annotated[Text, Field(description="The reason, for the log.")]
Limit = Annotated[int, Field(ge=1, le=1000)]


class Strict(BaseModel):
    """A mistyped field is refused, as leaving it out would change the answer."""

    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)


class Fact(Strict):
    """A triple of names or ids, and when it holds."""

    head: Text = Field(examples=["Marie Curie"])
    relation: Text = Field(examples=["born in"])
    tail: Text = Field(examples=["Warsaw"])
    valid_from: Text | None = Field(default=None, description="Such as 1903, 1903-05 or 1903-05-03.")
    valid_to: Text | None = None


class Claim(Fact):
    """A fact to check."""

    id: Text | None = None
    text: Text | None = Field(
        default=None, description="Its passage. The claim then holds only if that states it."
    )
    source: Text | None = Field(default=None, description="The stored document that must state it.")
    provider: Text | None = Field(default=None, description="Who asserts it.")


class Decision(Claim):
    """A fact to add, or to reject."""

    label: bool | None = Field(default=None, description="False rejects it. Either value is learned from.")


class Check(Claim):
    as_of: AsOf = None


class Batch(Strict):
    claims: list[Claim] = Field(max_length=MOST_CLAIMS)
    as_of: AsOf = None


class Ruling(Strict):
    job: str | None = Field(
        default=None, description="Whose queue it is; by default, that of the stored facts."
    )
    claim: Claim
    decision: Literal["accept", "reject", "edit", "skip"]
    right: Claim | None = Field(
        default=None, description="For `edit`: what is accepted in the claim's place."
    )


class Write(Strict):
    why: Why = ""
    who: Text | None = Field(default=None, description="Who decided, for the log.")


class Acceptance(Write):
    claims: list[Decision] = Field(max_length=MOST_CLAIMS)
    only_supported: bool = Field(
        default=False,
        description="Check them, and take the supported ones. Else all are taken on a person's word.",
    )
    close: bool = Field(
        default=False, description="A fact with valid_from ends the open-ended values before it."
    )


class Removal(Write):
    facts: list[Fact] = Field(max_length=MOST_CLAIMS)


class Rollback(Write):
    version: int = Field(ge=1, lt=2**63)


class Verdict(BaseModel):
    """The answer for one claim, with its other fields. A lone one has `failures` if a stage could not run."""

    model_config = ConfigDict(extra="allow")

    id: str | None
    head: str
    relation: str
    tail: str
    verdict: Outcome
    probability: float | None = Field(description="The calibrated chance that it holds; null on error.")
    reason: Reason
    explanation: str
    evidence: list[Evidence]
    signals: dict[str, float] = Field(description="How far each stage moved the log-odds.")
    suggestion: Triple | None = Field(description="For a refuted claim, the likely right fact.")
    linked: tuple[str | None, str | None, str | None] = Field(description="The graph's ids for the triple.")
    rivals: list[Triple] = Field(description="Other claims of the batch that clash with it.")


class Verdicts(BaseModel):
    verdicts: list[Verdict]
    version: int = Field(description="The version that they were checked against.")
    failures: list[str] = Field(description="Why a stage stopped early, if one did.")


class Upcoming(BaseModel):
    left: int
    verdicts: list[Verdict]


class Problem(BaseModel):
    detail: str = Field(description="What is wrong, and the remedy.")


class Status(BaseModel):
    workspace: str
    version: int
    facts: int
    entities: int
    relations: list[str] = Field(description="The names of the first 200.")
    documents: int
    llm: str | None


class Job(BaseModel):
    """A file of claims being checked."""

    id: str
    name: str
    state: Literal["queued", "running", "done", "failed"] = "queued"
    step: str = Field(default="", description="What it is doing; `done` and `total` count that step.")
    done: int = 0
    total: int | None = None
    version: int | None = None
    verdicts: dict[str, int] = Field(default={}, description="How many of each, once it is done.")
    failures: list[str] = Field(default=[], description="Why it failed, or why a stage stopped early.")


def records(claims: list[Any]) -> list[dict[str, Any]]:
    """Return request claims as `Agent` takes them."""
    return [claim.model_dump(exclude_none=True, exclude={"as_of"}) for claim in claims]
