"""Numbers and dates, held against the other values of their relation."""

import math
from collections.abc import Iterator, Sequence
from functools import lru_cache, partial

import numpy as np
from numpy.typing import NDArray

from kgagent import literals
from kgagent.graph.constraints import BACKING, USUAL, Constraints
from kgagent.graph.index import Ids
from kgagent.graph.names import quoted, shortened
from kgagent.verdicts import Conflict, RulePath
from kgagent.verify.findings import Linked, Point
from kgagent.verify.structure.checks import Check, backed, odds
from kgagent.verify.structure.columns import Column, column_of, value_of
from kgagent.verify.structure.expectations import Expectations, Guess, log_odds
from kgagent.verify.structure.peers import Words
from kgagent.verify.structure.voice import Voice, share

_ODD = 4  # Spreads from the expected value at which one is worth a mention,
_SLIP = 12  # and at which one that fits when scaled by a power of ten is taken for a slip.


class Values:
    def __init__(self, constraints: Constraints, words: Words, voice: Voice) -> None:
        self._constraints, self._voice, self._graph = constraints, voice, voice.graph
        self.column = lru_cache(maxsize=None)(partial(column_of, voice.graph, constraints))
        self._expectations = Expectations(voice.graph, words, self.column)

    def measurements(self, relations: Ids) -> NDArray[np.bool_]:
        """Return which relations hold amounts. That no peer has the very same one says nothing."""
        found = [r for r in set(relations.tolist()) if (column := self.column(r)) and column.measured]
        return np.isin(relations, found)

    def checks(self, claims: Sequence[Linked], rows: Ids) -> Iterator[tuple[int, Check]]:
        declared = self._constraints.declared
        columns = {relation: self.column(relation) for relation in set(rows[:, 1].tolist())}
        if not declared and not any(columns.values()):
            return
        stored = self._graph.contains(rows).tolist()
        for place, claim in enumerate(claims):
            found = [self._out_of_bounds(claim, declared.get(claim.relation.id, {}))]
            if column := columns[claim.row[1]]:
                found += self._out_of_range(claim, column, stored[place]), self._unexpected(claim, column)
            yield from ((place, check) for check in found if check)

    def _unexpected(self, claim: Linked, column: Column) -> Check | None:
        value = value_of(claim.tail.id)
        if not value or not (guesses := self._expectations.guesses(claim.row, claim.head.types)):
            return None
        place, guess = float(column.scaled(value.amount)), guesses[0]
        distance, weight = abs(place - guess.centre) / guess.spread, log_odds(guesses, place)
        if guess.basis.kind == "all" and distance < _ODD:
            return None
        expected = column.unscaled(guess.centre)
        shown = (
            f"{math.floor(expected)}" if column.dates or _is_year(expected, expected) else _rounded(expected)
        )
        relation, basis = quoted(claim.relation), self._basis(claim, guess)
        words = f"Going by {basis}, {relation} would be about {shown}"
        facts = tuple(self._graph.fact(*row) for row in guess.facts)
        evidence = (RulePath(f"{relation} is near the value expected from {basis}", 0.8, guess.cases, facts),)
        if weight >= 0:
            point = Point(int(distance < _ODD), "inferred", f"{words}.", evidence)
            return Check(point, math.tanh(weight / 4), unseen=True)
        if distance > _SLIP and (factor := _slip(value.amount, column, guesses)):
            right = literals.canonical(f"{value.amount / factor:.9e}")
            slip = "sign" if factor < 0 else "unit or scale"
            words += f"; {_shown(claim.tail.id)} looks like {right} with a slip of {slip}."
            point = Point(-1, "implausible", words, evidence, (*claim.ids[:2], right))
            return Check(point, -2, unseen=True, ceiling=-3 if len(column.amounts) >= BACKING else math.inf)
        # Unusual is not impossible, so this alone refutes nothing.
        point = Point(-1, "implausible", f"{words}, not {_shown(claim.tail.id)}.", evidence)
        return Check(point, 2 * weight / (1.5 - weight), unseen=True)

    def _basis(self, claim: Linked, guess: Guess) -> str:
        kind, key = guess.basis
        if kind == "value":
            values = ", ".join(_shown(self._graph.entity_ids[row[2]]) for row in guess.facts)
            return f"its {'other ' * (key == claim.row[1])}{self._voice.relation(int(key))} ({values})"
        if kind == "peers":
            return f"entities like it ({', '.join(self._voice.entity(row[0]) for row in guess.facts)})"
        return f"{guess.cases} other values" + f" for the type {key}" * (kind == "type")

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
            weight = odds(others, count)
            return Check(point, weight, unseen=True, ceiling=weight if count >= BACKING else math.inf)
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
        return Check(point, odds(0, count) if far else -0.2, unseen=True)


def _impossible(amount: float, low: float, high: float, dates: bool) -> bool:
    """Whether a value lies so far outside a range that it is no mere record. 0 is unusual, -1 is not."""
    width = high - low
    if dates or _is_year(low, high):
        margin = max(3 * width, 500)
        return not low - margin <= amount <= high + margin
    if amount < 0 <= low:
        return True
    if low > 0 and amount < low:
        return low > width and 0 < amount < low / 10
    # The wider a range is in ratio, as with populations, the further a true value may lie beyond it.
    factor = max(2, math.sqrt(high / low)) if low > 0 else 2
    small_counts = 10 if low.is_integer() and high.is_integer() else -math.inf
    ceiling = max(high + 1.5 * width, min(factor, 100) * high, small_counts)
    return amount > ceiling or amount < min(low - 1.5 * width, 2 * low)


def _slip(amount: float, column: Column, guesses: list[Guess]) -> float:
    """Return the -1 or power of ten that a value is off by, if it is odd only for that; else 0."""
    expected, place = column.unscaled(guesses[0].centre), float(column.scaled(amount))
    near = any(abs(place - guess.centre) < _ODD * guess.spread for guess in guesses[:-1])
    if column.dates or near or not amount or not expected:
        return 0
    power = round(math.log10(abs(amount)) - math.log10(abs(expected)))
    if amount < 0 < expected and (column.amounts < 0).mean() <= 0.02:
        factor = -1.0
    elif amount * expected > 0 and 0 < abs(power) <= 12:
        factor = 10.0**power
    else:
        return 0
    return factor * (
        abs(float(column.scaled(amount / factor)) - guesses[0].centre) < _ODD * guesses[0].spread
    )


def _is_year(low: float, high: float) -> bool:
    return low >= 1000 and high <= 2200


def _rounded(amount: float) -> str:
    return f"{float(f'{amount:.3g}'):,.15g}"


def _shown(text: str) -> str:
    return shortened(literals.canonical(text))
