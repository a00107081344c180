"""The numbers and dates of a graph, by relation."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from kgagent import literals
from kgagent.graph.constraints import Constraints
from kgagent.graph.index import Graph, Ids
from kgagent.spans import Span

_SAMPLE = 20
_FEW = 5


class Value(NamedTuple):
    """A number, or a date in years."""

    amount: float
    is_date: bool


class Column(NamedTuple):
    """The numbers or dates of one relation, in ascending order.

    Attributes:
        others: How many of its facts have any other tail.
        unit: Where values span orders of magnitude, the size below which they stop being ratios; else 0.
        measured: Values seldom repeat, so they are amounts rather than categories.
    """

    amounts: NDArray[np.float64]
    rows: Ids
    dates: bool
    others: int
    unit: float
    measured: bool

    def scaled(self, amounts: NDArray[np.float64] | float) -> NDArray[np.float64]:
        """Put amounts on the scale on which their differences are alike."""
        bounded = np.clip(amounts, -1e100, 1e100)
        return np.asarray(np.arcsinh(bounded / self.unit) if self.unit else bounded)

    def unscaled(self, place: float) -> float:
        return float(np.sinh(min(place, 700)) * self.unit) if self.unit else place


@lru_cache(maxsize=1 << 18)
def value_of(text: str) -> Value | None:
    if (number := literals.number(text)) is not None:
        return Value(number, False)
    day = literals.date(text, day_first=True) or literals.date(text, day_first=False)
    return Value(Span.parse(day, None).start, True) if day else None


def literal(graph: Graph, entity: int) -> Value | None:
    """Many graphs number their entities. Those have a name or facts of their own, which values lack."""
    id = graph.entity_ids[entity]
    value = value_of(id)
    if value is None or (id in graph.names and value_of(graph.names[id].name) is None):
        return None
    offsets, labels, _ = graph.edges
    return value if (labels[offsets[entity] : offsets[entity + 1]] & 1).all() else None


def column_of(graph: Graph, constraints: Constraints, relation: int) -> Column | None:
    """Return None unless nearly all the relation's tails are numbers or dates."""
    if relation < 0:
        return None
    tails = constraints.holders(2 * relation + 1)
    sample = tails[:: len(tails) // _SAMPLE + 1].tolist()
    if 2 * sum(literal(graph, tail) is not None for tail in sample) <= len(sample):
        return None
    rows = graph.facts_of(relation)
    values = [literal(graph, tail) for tail in rows[:, 2].tolist()]
    found = [value for value in values if value]
    if len(found) < max(_FEW, 0.8 * len(values)):
        return None
    amounts = np.array([value.amount for value in found])
    order, dates = np.argsort(amounts, kind="stable"), 2 * sum(value.is_date for value in found) > len(found)
    low, middle, high = np.quantile(amounts, [0.1, 0.5, 0.9]).tolist()
    skewed = not dates and low >= 0 and high - middle > 2.5 * (middle - low) and high > 4 * low
    unit = float(np.quantile(amounts[amounts > 0], 0.02)) / 4 if skewed else 0.0
    rows = rows[[bool(value) for value in values]][order]
    return Column(
        amounts[order], rows, dates, len(values) - len(found), unit, len(tails) > min(len(values) / 5, 20)
    )
