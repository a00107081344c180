"""What number or date an entity would be expected to have, going by its type, peers and other values.

Each basis gives a robust straight-line fit, and those with the tightest errors are believed.
"""

import math
from collections.abc import Callable
from functools import cached_property
from statistics import median
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from kgagent.graph.index import Graph, Row
from kgagent.memo import memo
from kgagent.verify.structure.columns import Column
from kgagent.verify.structure.peers import Words, nearest

Floats = NDArray[np.float64]

_CASES = 10
_SAMPLE = 300
_PEERS = 5
_TELLING = 0.9
_SHARES = (0.85, 0.1, 0.05)  # The best basis may itself be a wrong fact, so the next ones have a say.


class Basis(NamedTuple):
    """All values of the relation, those of one type (`key`), the peers', or the head's by relation `key`."""

    kind: Literal["all", "type", "peers", "value"]
    key: str | int = ""


class Guess(NamedTuple):
    """An expected value and its spread, on the column's scale, and the stored facts that it starts from."""

    basis: Basis
    centre: float
    spread: float
    cases: int
    facts: tuple[Row, ...] = ()

    def density(self, place: float) -> float:
        """Student's t with two degrees of freedom, since real values have long tails."""
        return float((2 + min(abs(place - self.centre) / self.spread, 1e50) ** 2) ** -1.5 / self.spread)


class _Line(NamedTuple):
    level: float
    slope: float
    spread: float
    cases: int


class Expectations:
    def __init__(self, graph: Graph, words: Words, column: Callable[[int], Column | None]) -> None:
        self._graph, self._words, self._column = graph, words, column
        self._by_head = memo(self._group)
        self._cases = memo(self._gather, 1 << 12)
        self._line = memo(self._fit, 1 << 16)
        self._peers = memo(self._find_peers, 1 << 14)

    def guesses(self, row: Row, types: tuple[str, ...]) -> list[Guess]:
        """Return the few best guesses at a row's tail, then the one from all values; none if they are few.

        No fact of the head in this relation enters a fit, and the row itself enters nothing.
        """
        head, relation, tail = row
        bases = [Basis("all"), *(Basis("type", type) for type in types[:5])]
        if head >= 0:
            own = self._graph.labels_of(head)
            bases += [
                Basis("peers"),
                *(Basis("value", label >> 1) for label in own if not label & 1 and self._column(label >> 1)),
            ]
        fits = [
            (line.spread, place) for place, basis in enumerate(bases) if (line := self._line(relation, basis))
        ]
        # Another value that tells no more than the column does would only make for a strange explanation.
        telling = _TELLING * fits[0][0] if fits else 0
        fits = [(spread, place) for spread, place in fits if bases[place].kind != "value" or spread < telling]
        found: list[Guess] = []
        for _, place in sorted(fits):
            if len(found) < len(_SHARES) and (guess := self._guess(head, relation, tail, bases[place])):
                found.append(guess)
        overall = self._guess(head, relation, tail, bases[0])
        return [*found, overall] if overall else []

    def _guess(self, head: int, relation: int, tail: int, basis: Basis) -> Guess | None:
        start = self._start(head, relation, tail, basis)
        if start is None:
            return None
        line = (
            self._fit(relation, basis, head)
            if head in self._by_head(relation)
            else self._line(relation, basis)
        )
        return (
            Guess(basis, line.level + line.slope * start[0], line.spread, line.cases, start[1])
            if line
            else None
        )

    def _start(
        self, head: int, relation: int, tail: int, basis: Basis
    ) -> tuple[float, tuple[Row, ...]] | None:
        """Return the number that a basis has for one head, and the facts behind it."""
        if basis.kind == "value":
            found = [
                pair
                for pair in self._by_head(int(basis.key)).get(head, ())
                if pair[1] != (head, relation, tail)
            ]
        elif basis.kind == "peers":
            values = self._by_head(relation)
            found = [values[peer][0] for peer in self._peers(head) if peer in values][:_PEERS]
        else:
            return 0, ()
        return (median(place for place, _ in found), tuple(row for _, row in found[:3])) if found else None

    def _gather(self, relation: int, basis: Basis) -> Floats:
        """Return (n, 3) stored cases: the head, the basis's number and the value."""
        values = self._by_head(relation)
        heads = list(values)
        if basis.kind == "type":
            heads = [head for head in heads if basis.key in self._graph.entity(head).types]
        elif basis.kind == "value":
            heads = sorted(values.keys() & self._by_head(int(basis.key)).keys())
        cases = [
            (head, start[0], place)
            for head in sorted(heads)[:: len(heads) // _SAMPLE + 1]
            for place, (_, _, tail) in values[head][:3]
            if (start := self._start(head, relation, tail, basis))
        ]
        return np.array(cases).reshape(-1, 3)

    def _fit(self, relation: int, basis: Basis, without: int = -1) -> _Line | None:
        cases = self._cases(relation, basis)
        _, given, values = cases[cases[:, 0] != without].T
        if len(values) < _CASES:
            return None
        # The median slope between the lower and upper half: Theil's estimator, in linear time.
        order, half = np.argsort(given, kind="stable"), len(given) // 2
        runs, rises = (x[order[-half:]] - x[order[:half]] for x in (given, values))
        slope = _quantile(rises[runs > 0] / runs[runs > 0], 0.5) if runs.any() else 0.0
        level = _quantile(values - slope * given, 0.5)
        # The tightest of many small fits is tight by luck, and a basis that was never wrong may yet be.
        spread = _quantile(np.abs(values - slope * given - level), 0.8) / 1.9 * (1 + _CASES / len(values))
        least = 0.005 * (_quantile(values, 0.95) - _quantile(values, 0.05)) or 0.05 * abs(values[0]) or 1.0
        return _Line(level, slope, max(spread, float(least)), len(values))

    def _group(self, relation: int) -> dict[int, list[tuple[float, Row]]]:
        found: dict[int, list[tuple[float, Row]]] = {}
        if column := self._column(relation):
            for place, (head, _, tail) in zip(
                column.scaled(column.amounts).tolist(), column.rows.tolist(), strict=True
            ):
                found.setdefault(head, []).append((place, (head, relation, tail)))
        return found

    @cached_property
    def _entities(self) -> Graph:
        """The graph without its numbers and dates, which would make peers of those that share the value."""
        graph = self._graph
        numeric = np.array([bool(self._column(relation)) for relation in range(len(graph.relations))])
        return graph.changed(removed=graph.triples[numeric[graph.triples[:, 1]]])

    def _find_peers(self, head: int) -> list[int]:
        size = len(self._graph.entities) + 1
        room = np.zeros(size, np.float32), np.zeros(size, np.int32)
        return list(nearest(self._entities.edges, self._words, head, -1, *room)[0].tolist())


def log_odds(guesses: list[Guess], place: float) -> float:
    """Weigh a value's being right against its being another entity's, or far out."""
    *best, overall = guesses
    right = sum(share * guess.density(place) for share, guess in zip(_SHARES, best, strict=False)) / sum(
        _SHARES[: len(best)]
    )
    wrong = (overall.density(place) + overall._replace(spread=30 * overall.spread).density(place)) / 2
    return math.log(right / wrong)


def _quantile(values: Floats, share: float) -> float:
    return float(np.sort(values)[int(share * (len(values) - 1) + 0.5)])
