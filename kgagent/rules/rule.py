"""What a rule is, and how well it holds."""

from typing import NamedTuple

NONE = -1


class Rule(NamedTuple):
    """A rule in a graph's numbers. A label is `2 * relation`, plus 1 when read from tail to head.

    A path rule is `label(X, Y) <- first(X, A), second(A, B), third(B, Y)`, or shorter; different
    variables stand for different entities. A rule with a constant is `label(X, constant) <-
    first(X, end)`, where no `end` means any value. A typed rule has `type(X)` as its body.
    A negative rule concludes that its head does not hold.
    """

    label: int
    first: int = NONE
    second: int = NONE
    third: int = NONE
    constant: int = NONE
    end: int = NONE
    type: int = NONE
    negative: int = 0

    @property
    def path(self) -> tuple[int, ...]:
        return tuple(label for label in self[1:4] if label != NONE)

    def mirrored(self) -> "Rule":
        """Return the same path rule, read from Y to X."""
        labels = (self.label, *reversed(self.path))
        return Rule(*(label ^ 1 for label in labels))._replace(negative=self.negative)


class Measures(NamedTuple):
    """The counts behind a rule, after AMIE (Galárraga et al. 2013).

    Attributes:
        support: Cases in which both body and head hold.
        cases: Cases in which the body holds.
        known: Those of `cases` whose X has some value for the head's relation.
        heads: Facts that have the form of the head.
    """

    support: int
    cases: int
    known: int
    heads: int

    @property
    def confidence(self) -> float:
        return self.support / max(self.cases, 1)
