"""Claims of one batch that cannot all hold."""

import sqlite3
from collections.abc import Iterable, Sequence
from itertools import zip_longest
from typing import Any

from kgagent.claims import Claim, Triple
from kgagent.graph.names import identity, relation_identity
from kgagent.literals import canonical, readings
from kgagent.verify.findings import Linked
from kgagent.verify.knowledge import Knowledge

_SHOWN = 3
_KEY = "relation, head, tail, start, end"
_TEXTS = "head_text, relation_text, tail_text"
_OVERLAP = "(start < ?5 AND ?4 < end OR start = ?4 AND end = ?5)"


class Rivals:
    """Notes claims in a temporary file, so that memory stays flat, then finds each one's rivals."""

    def __init__(self, knowledge: Knowledge) -> None:
        self._knowledge = knowledge
        self._database = sqlite3.connect("", check_same_thread=False)
        self._database.executescript(
            f"CREATE TABLE rows (row INTEGER PRIMARY KEY, single, asymmetric, {_KEY}, {_TEXTS});"
            f"CREATE TABLE claims ({_KEY}, {_TEXTS}, PRIMARY KEY ({_KEY})) WITHOUT ROWID"
        )
        self._indexed = True

    def concern(self, claim: Claim) -> bool:
        """Whether a claim could have rivals. Only such claims need be noted."""
        return not claim.problem and any(self._knowledge.shape(claim.relation))

    def note(self, claims: Sequence[Linked], rows: Iterable[int] = ()) -> None:
        """With their `rows` in the batch, `among` can answer for the claims."""
        shape, self._indexed = self._knowledge.shape, False
        values = [
            (row, *map(int, shape(one.claim.relation)), *_key(one), *one.claim.triple)
            for row, one in zip_longest(rows, claims)
        ]
        self._database.executemany("INSERT INTO rows VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", values)

    def of(self, linked: Linked) -> tuple[Triple, ...]:
        """Return a few noted claims, as written, that give another value or the other direction."""
        self._index()
        return self._of(*self._knowledge.shape(linked.claim.relation), *_key(linked), linked.claim.tail)

    def among(self, start: int, count: int) -> dict[int, tuple[Triple, ...]]:
        """Return the rivals of those of `count` rows that have any, by their distance from `start`."""
        self._index()
        other = "SELECT 1 FROM claims WHERE relation = rows.relation AND"
        suspects = self._database.execute(
            f"SELECT row, single, asymmetric, {_KEY}, tail_text FROM rows WHERE row >= ? AND row < ? AND ("
            f"single AND EXISTS ({other} head = rows.head AND tail != rows.tail) OR "
            f"asymmetric AND EXISTS ({other} head = rows.tail AND tail = rows.head))",
            (start, start + count),
        )
        return {row - start: rivals for row, *claim in suspects if (rivals := self._of(*claim))}

    def _index(self) -> None:
        """Sorting all claims at once is quicker than filing each. Of equal ones, the first is kept."""
        if not self._indexed:
            self._database.execute(
                f"INSERT OR IGNORE INTO claims SELECT {_KEY}, {_TEXTS} FROM rows ORDER BY {_KEY}, row"
            )
            self._indexed = True

    def _of(self, single: bool, asymmetric: bool, *claim: Any) -> tuple[Triple, ...]:
        *key, tail = claim
        query = (
            f"SELECT DISTINCT {_TEXTS} FROM claims WHERE relation = ?1 AND {{}} AND {_OVERLAP} LIMIT {_SHOWN}"
        )
        found: list[Triple] = []
        if single:
            others, meanings = (
                self._database.execute(query.format("head = ?2 AND tail != ?3"), key),
                readings(tail),
            )
            found += [other for other in others if meanings.isdisjoint(readings(other[2]))]
        if asymmetric:
            found += self._database.execute(query.format("head = ?3 AND tail = ?2 AND ?2 != ?3"), key)
        return tuple(found[:_SHOWN])

    def close(self) -> None:
        self._database.close()


def _key(linked: Linked) -> tuple[str, int | str, int | str, float, float]:
    head, _, tail = linked.row
    relation = linked.relation.id if linked.row[1] >= 0 else relation_identity(linked.relation.id)
    first = head if head >= 0 else identity(linked.head.id)
    last = tail if tail >= 0 else identity(canonical(linked.tail.id))
    return relation, first, last, linked.span.sure_start, linked.span.sure_end
