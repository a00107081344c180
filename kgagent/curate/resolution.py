"""One answer for each question on which providers disagree, and how reliable each provider is."""

import math
import statistics
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from kgagent.claims import Claim
from kgagent.errors import InputError
from kgagent.formats import record_writer
from kgagent.formats.files import PathLike
from kgagent.literals import canonical, number
from kgagent.verify.poll import Poll, Prior
from kgagent.verify.questions import Kind, Question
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
    claim, beliefs, backers, everyone = question.claim, question.beliefs, question.backers, question.providers
    ranked = majority = chosen = list(beliefs)
    if len(beliefs) > 1:
        tied = sorted(beliefs) if question.kind == "label" else _central_first(backers)
        ranked = sorted(tied, key=lambda value: -round(beliefs[value], 9))
        majority, chosen = [max(tied, key=lambda value: len(backers[value]))], ranked[:1]
    if question.kind == "set":
        majority = [value for value, by in backers.items() if 2 * len(by) > len(everyone)] or majority
        chosen = [value for value in beliefs if beliefs[value] > 0.5] or chosen
    others = ranked if question.estimate else [value for value in ranked if value not in chosen]
    alternatives = {value: round(beliefs[value], 4) for value in others}
    for value in chosen:
        probability, margin, providers = beliefs[value], None, backers[value]
        if question.estimate:
            estimate, probability, margin = question.estimate
            providers = [provider for given, by in backers.items() if beliefs[given] > 0.5 for provider in by]
            digits = max(len(canonical(given).partition(".")[2]) for given in beliefs)
            value = value if len(beliefs) == 1 else f"{estimate:.{digits}f}"
            margin = float(f"{margin:.3g}")
        yield Resolved(
            claim.head,
            claim.relation,
            value,
            round(probability, 4),
            tuple(providers),
            tuple(sorted(everyone.difference(providers))),
            "|".join(majority),
            alternatives,
            question.kind,
            margin,
            claim.valid_from,
            claim.valid_to,
        )


def _central_first(backers: Mapping[str, list[str]]) -> list[str]:
    """Order the values for breaking ties: numbers from the median outward, else by spelling."""
    values = sorted(backers)
    sizes = {value: size for value in values if len(values) > 2 and (size := number(value)) is not None}
    if len(sizes) < len(values):
        return values
    middle = statistics.median(sizes[value] for value, by in backers.items() for _ in by)
    return sorted(values, key=lambda value: abs(sizes[value] - middle))


def _reliabilities(poll: Poll) -> list[Reliability]:
    beliefs: dict[str, list[float]] = defaultdict(list)
    listed: dict[str, float] = defaultdict(float)
    listable: dict[str, float] = defaultdict(float)
    for question in poll.questions.values():
        everyone = question.providers
        if len(everyone) == 1:
            beliefs.setdefault(everyone.pop(), [])
            continue
        for value, belief in question.beliefs.items():
            for provider in question.backers[value]:
                beliefs[provider].append(belief)
            if question.kind == "set":
                for provider in question.backers[value]:
                    listed[provider] += belief
                for provider in everyone:
                    listable[provider] += belief
    found = []
    for provider, right in beliefs.items():
        size = len(right) + 2
        share = (sum(right) + 2 * ACCURACY) / size
        # Wilson's interval, which stays wide for a provider with few claims.
        z = 1.645**2 / size
        centre, reach = (share + z / 2) / (1 + z), math.sqrt(z * share * (1 - share) + z * z / 4) / (1 + z)
        completeness = round(listed[provider] / listable[provider], 4) if listable[provider] else None
        figures = round(share, 4), round(centre - reach, 4), round(centre + reach, 4)
        found.append(
            Reliability(provider, *figures, len(right), completeness, tuple(sorted(poll.copies[provider])))
        )
    return sorted(found, key=lambda one: (-one.reliability, one.provider))


def _write(path: PathLike | None, rows: Iterable[Any], header: tuple[str, ...]) -> None:
    with record_writer(path, header) as write:
        write({key: value for key, value in row._asdict().items() if value is not None} for row in rows)
