"""Numbers and dates, held against the other values of their relation."""

import math
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from kgagent import literals
from kgagent.graph.constraints import BACKING, USUAL, Constraints
from kgagent.graph.index import Ids
from kgagent.spans import Span
from kgagent.verdicts import Conflict
from kgagent.verify.findings import Linked, Point
from kgagent.verify.structure.checks import FEW, Check, backed, odds, quoted
from kgagent.verify.structure.voice import Voice, share, shortened

_SAMPLE = 20


class Value(NamedTuple):
    """A number, or a date in years."""

    amount: float
    is_date: bool


class Column(NamedTuple):
    """The numbers or dates of one relation in ascending order, and how many `others` its facts have."""

    amounts: NDArray[np.float64]
    rows: Ids
    dates: bool
    others: int


@lru_cache(maxsize=1 << 18)
def value_of(text: str) -> Value | None:
    if (number := literals.number(text)) is not None:
        return Value(number, False)
    day = literals.date(text, day_first=True) or literals.date(text, day_first=False)
    return Value(Span.parse(day, None).start, True) if day else None


class Values:
    def __init__(self, constraints: Constraints, voice: Voice) -> None:
        self._constraints, self._voice, self._graph = constraints, voice, voice.graph
        self.column = lru_cache(maxsize=None)(self._column)

    def checks(self, claims: Sequence[Linked], rows: Ids) -> Iterator[tuple[int, Check]]:
        declared = self._constraints.declared
        columns = {relation: self.column(relation) for relation in set(rows[:, 1].tolist())}
        if not declared and not any(columns.values()):
            return
        stored = self._graph.contains(rows).tolist()
        for place, claim in enumerate(claims):
            check = self._out_of_bounds(claim, declared.get(claim.relation.id, {}))
            if not check and (column := columns[claim.row[1]]):
                check = self._out_of_range(claim, column, stored[place])
            if check:
                yield place, check

    def _column(self, relation: int) -> Column | None:
        """Return None unless nearly all the relation's tails are numbers or dates."""
        if relation < 0:
            return None
        graph, tails = self._graph, self._constraints.holders(2 * relation + 1)
        sample = tails[:: len(tails) // _SAMPLE + 1].tolist()
        if 2 * sum(self._literal(tail) is not None for tail in sample) <= len(sample):
            return None
        rows = graph.triples[graph.triples[:, 1] == relation]
        values = [self._literal(tail) for tail in rows[:, 2].tolist()]
        found = [value for value in values if value]
        if len(found) < max(FEW, 0.8 * len(values)):
            return None
        amounts = np.array([value.amount for value in found])
        order, dates = (
            np.argsort(amounts, kind="stable"),
            2 * sum(value.is_date for value in found) > len(found),
        )
        return Column(
            amounts[order], rows[[bool(value) for value in values]][order], dates, len(values) - len(found)
        )

    def _literal(self, entity: int) -> Value | None:
        """Many graphs number their entities. Those have a name or facts of their own, which values lack."""
        graph = self._graph
        id = graph.entity_ids[entity]
        value = value_of(id)
        if value is None or value_of(graph.name(id).name) is None:
            return None
        offsets, labels, _ = graph.edges
        return value if (labels[offsets[entity] : offsets[entity + 1]] & 1).all() else None

    def _out_of_bounds(self, claim: Linked, declared: dict[str, list[str]]) -> Check | None:
        for kind, sign in ("minimum", -1), ("maximum", 1):
            for text in declared.get(kind, ()):
                value, bound = value_of(claim.tail.id), value_of(text)
                if value and bound and sign * (value.amount - bound.amount) > 0:
                    relation = quoted(claim.relation)
                    words = f"The {kind} of {relation} is declared to be {text}."
                    evidence = Conflict(f"the {kind} of {relation} is {text}", ())
                    return Check(Point(-1, "contradicted", words, (evidence,), None, True), -2)
        return None

    def _out_of_range(self, claim: Linked, column: Column, stored: bool) -> Check | None:
        value, relation = value_of(claim.tail.id), quoted(claim.relation)
        count, kind = len(column.amounts), "dates" if column.dates else "numbers"
        if value is None:
            others = column.others - stored
            # `1.8 m` or `c. 1900` may well be right, though it cannot be compared.
            if any(map(str.isdigit, claim.tail.name)) or others > (1 - USUAL) * count:
                return None
            words = f"“{shortened(claim.tail.name)}” is not a {kind[:-1]}, "
            words += f"as {share(count, count + others)} values of {relation} are."
            evidence = Conflict(
                f"the values of {relation} are {kind}", (self._graph.fact(*column.rows[count // 2]),)
            )
            point = Point(-1, "contradicted", words, (evidence,), None, backed(others, count))
            return Check(point, odds(others, count), unseen=True)
        first, last = 0, count - 1
        if stored:
            count -= 1
            first += column.rows[first].tolist() == list(claim.row)
            last -= column.rows[last].tolist() == list(claim.row)
        low, high = column.amounts[[first, last]].tolist()
        if low <= value.amount <= high:
            return None
        facts = tuple(self._graph.fact(*row) for row in column.rows[[first, last]].tolist())
        bounds = f"from {_shown(facts[0][2])} to {_shown(facts[1][2])}"
        far = _impossible(value.amount, low, high, column.dates)
        words = f"The {count:,} other values of {relation} run {bounds}, "
        words += f"and {_shown(claim.tail.id)} is {'far ' * far}outside that."
        evidence = Conflict(f"{relation} runs {bounds}", tuple(dict.fromkeys(facts)))
        point = Point(
            -1, "contradicted" if far else "implausible", words, (evidence,), None, far and count >= BACKING
        )
        return Check(point, odds(0, count) if far else -0.5, unseen=True)


def _impossible(amount: float, low: float, high: float, dates: bool) -> bool:
    """Whether a value lies so far outside a range that it is no mere record. 0 is unusual, -1 is not."""
    width = high - low
    if dates or (low >= 1000 and high <= 2200):
        margin = max(3 * width, 500)
        return not low - margin <= amount <= high + margin
    if amount < 0 <= low:
        return True
    if low > 0 and amount < low:
        return low > width and 0 < amount < low / 10
    # The wider a range is in ratio, as with populations, the further a true value may lie beyond it.
    factor = max(2, math.sqrt(high / low)) if low > 0 else 2
    return amount > max(high + 1.5 * width, min(factor, 100) * high) or amount < min(
        low - 1.5 * width, 2 * low
    )


def _shown(text: str) -> str:
    return shortened(literals.canonical(text))
