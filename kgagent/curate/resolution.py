"""One answer for each question on which providers disagree, and how reliable each provider is."""

import math
import statistics
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from kgagent.claims import Claim
from kgagent.errors import InputError
from kgagent.formats import record_writer
from kgagent.formats.files import PathLike
from kgagent.literals import canonical, number
from kgagent.verify.providers import Kind, Poll, Prior, Question
from kgagent.verify.voting import ACCURACY


class Resolved(NamedTuple):
    """A value that is taken to be true. A set has one for each member.

    Attributes:
        probability: That it is true; for a `number`, that the truth is within `margin` of it.
        providers: Those who give it.
        against: Those who answer without it.
        majority: What a plain vote gives; members are joined by `|`.
        alternatives: The other values that were given, with their probabilities, likeliest first.
    """

    head: str
    relation: str
    tail: str
    probability: float
    providers: tuple[str, ...]
    against: tuple[str, ...]
    majority: str
    alternatives: Mapping[str, float]
    kind: Kind
    margin: float | None = None
    valid_from: str | None = None
    valid_to: str | None = None


class Reliability(NamedTuple):
    """The share of a provider's values that are right, with a 90% interval.

    Attributes:
        claims: How many of its values could be compared with another provider's.
        completeness: Of the true members of the sets that it gave, the share that it listed.
        copies: Providers whose errors it shares. Their votes count as one.
    """

    provider: str
    reliability: float
    low: float
    high: float
    claims: int
    completeness: float | None
    copies: tuple[str, ...]


@dataclass(frozen=True)
class Resolution:
    """`values` are in input order and `providers` best first. `problems` has a line for each row left out."""

    values: list[Resolved]
    providers: list[Reliability]
    problems: list[str]

    def write(self, path: PathLike | None) -> None:
        """Write the values in the format of the extension; None is standard output."""
        _write(path, self.values, Resolved._fields[:9])

    def write_providers(self, path: PathLike | None) -> None:
        _write(path, self.providers, Reliability._fields)


def resolve(
    claims: Iterable[Claim], prior: Prior | None = None, *, kinds: Mapping[str, Kind] | None = None
) -> Resolution:
    """Infer the truth and each provider's reliability together.

    Args:
        prior: Gives the probability of claims from other evidence, such as a graph; 0.5 where it has none.
        kinds: For a relation, how its values compete, where the data would mislead.

    Raises:
        InputError: No claim names a provider.
    """
    problems = []

    def usable() -> Iterator[Claim]:
        for place, claim in enumerate(claims, 1):
            if claim.problem or not (claim.provider and claim.relation):
                lacking = "relation" if claim.provider else "provider"
                problems.append(claim.problem or f"Claim {place}: {lacking} is empty. Fill it in.")
            else:
                yield claim

    poll = Poll(usable(), prior, kinds)
    if not poll.questions:
        raise InputError("No claim names its provider. Add that column, or pass --column provider=NAME.")
    values = [value for question in poll.questions.values() for value in _resolved(question)]
    return Resolution(values, _reliabilities(poll), problems)


def _resolved(question: Question) -> Iterator[Resolved]:
    claim, beliefs, answers = question.claim, question.beliefs, question.answers
    support = Counter([value for values in answers.values() for value in values])
    tied = sorted(beliefs) if question.kind == "label" else _central_first(list(support.elements()))
    ranked = sorted(tied, key=lambda value: -round(beliefs[value], 9))
    majority, chosen = [max(tied, key=support.__getitem__)], ranked[:1]
    if question.kind == "set":
        majority = [value for value in support if support[value] * 2 > len(answers)] or majority
        chosen = [value for value in beliefs if beliefs[value] > 0.5] or chosen
    alternatives = {value: round(beliefs[value], 4) for value in ranked if value not in chosen}
    for value in chosen:
        probability, margin, backers = beliefs[value], None, question.backers(value)
        if question.estimate:
            estimate, probability, margin = question.estimate
            backers = [provider for provider, (given,) in answers.items() if beliefs[given] > 0.5]
            alternatives = {given: round(beliefs[given], 4) for given in ranked}
            digits = max(len(canonical(given).partition(".")[2]) for given in beliefs)
            value = value if len(beliefs) == 1 else f"{estimate:.{digits}f}"
            margin = float(f"{margin:.3g}")
        yield Resolved(
            claim.head,
            claim.relation,
            value,
            round(probability, 4),
            tuple(backers),
            tuple(sorted(answers.keys() - backers)),
            "|".join(majority),
            alternatives,
            question.kind,
            margin,
            claim.valid_from,
            claim.valid_to,
        )


def _central_first(values: list[str]) -> list[str]:
    """Order the distinct values for breaking ties: numbers from the median outward, else by spelling."""
    distinct = sorted(set(values))
    sizes = {value: size for value in distinct if len(distinct) > 2 and (size := number(value)) is not None}
    if len(sizes) < len(distinct):
        return distinct
    middle = statistics.median(sizes[value] for value in values)
    return sorted(distinct, key=lambda value: abs(sizes[value] - middle))


def _reliabilities(poll: Poll) -> list[Reliability]:
    right: dict[str, float] = defaultdict(float)
    listed: dict[str, float] = defaultdict(float)
    listable: dict[str, float] = defaultdict(float)
    given: dict[str, int] = defaultdict(int)
    for question in poll.questions.values():
        beliefs, compared = question.beliefs, len(question.answers) > 1
        members = sum(beliefs.values()) if question.kind == "set" and compared else 0
        for provider, values in question.answers.items():
            true = sum([beliefs[value] for value in values]) * compared
            right[provider] += true
            given[provider] += len(values) * compared
            if members:
                listed[provider] += true
                listable[provider] += members
    found = []
    for provider, count in given.items():
        size = count + 2
        share = (right[provider] + 2 * ACCURACY) / size
        # Wilson's interval, which stays wide for a provider with few claims.
        z = 1.645**2 / size
        centre, reach = (share + z / 2) / (1 + z), math.sqrt(z * share * (1 - share) + z * z / 4) / (1 + z)
        completeness = round(listed[provider] / listable[provider], 4) if provider in listable else None
        figures = round(share, 4), round(centre - reach, 4), round(centre + reach, 4)
        found.append(
            Reliability(provider, *figures, count, completeness, tuple(sorted(poll.copies[provider])))
        )
    return sorted(found, key=lambda one: (-one.reliability, one.provider))


def _write(path: PathLike | None, rows: Iterable[Any], header: tuple[str, ...]) -> None:
    with record_writer(path, header) as write:
        write({key: value for key, value in row._asdict().items() if value is not None} for row in rows)
