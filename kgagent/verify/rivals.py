"""Claims of one batch that cannot all hold."""

import sqlite3
from collections.abc import Callable, Sequence

from kgagent.claims import Claim, Triple
from kgagent.graph.names import identity, relation_identity
from kgagent.literals import canonical, readings
from kgagent.verify.findings import Linked
from kgagent.verify.knowledge import Knowledge

_SHOWN = 3


class Rivals:
    """Notes claims in a temporary file, so that memory stays flat, then finds each one's rivals."""

    def __init__(self, knowledge: Knowledge) -> None:
        self._knowledge = knowledge
        self._database = sqlite3.connect("", check_same_thread=False)
        self._database.executescript(
            "CREATE TABLE claims (relation, head, tail, start, end, head_text, relation_text, tail_text,"
            " PRIMARY KEY (relation, head, tail, start, end)) WITHOUT ROWID;"
            "CREATE TABLE rows (row INTEGER PRIMARY KEY, relation, head, tail, start, end,"
            " relation_text, tail_text)"
        )

    def concern(self, claim: Claim) -> bool:
        """Whether a claim could have rivals. Only such claims need be noted."""
        return not claim.problem and any(self._knowledge.shape(claim.relation))

    def note(self, claims: Sequence[Linked]) -> None:
        self._note([(*_key(one), *one.claim.triple) for one in claims])

    def note_rows(self, start: int, claims: Sequence[Claim], link: Callable[[Claim], Linked]) -> None:
        """Note the claims of a batch from row `start` on, so that `among` needs them no more."""
        rows = [(row, _key(link(one)), one) for row, one in enumerate(claims, start) if self.concern(one)]
        self._note([(*key, *claim.triple) for _, key, claim in rows])
        self._database.executemany(
            "INSERT INTO rows VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
            [(row, *key, claim.relation, claim.tail) for row, key, claim in rows],
        )

    def of(self, linked: Linked) -> tuple[Triple, ...]:
        """Return a few noted claims, as written, that give another value or the other direction."""
        return self._of(_key(linked), linked.claim.relation, linked.claim.tail)

    def among(self, start: int, count: int) -> dict[int, tuple[Triple, ...]]:
        """Return the rivals of those of `count` rows that have any, by their distance from `start`."""
        other = "SELECT 1 FROM claims WHERE relation = rows.relation AND"
        suspects = self._database.execute(
            "SELECT * FROM rows WHERE row >= ? AND row < ? AND ("
            f"EXISTS ({other} head = rows.head AND tail < rows.tail) OR "
            f"EXISTS ({other} head = rows.head AND tail > rows.tail) OR "
            f"EXISTS ({other} head = rows.tail AND tail = rows.head))",
            (start, start + count),
        )
        found = ((row - start, self._of(key, relation, tail)) for row, *key, relation, tail in suspects)
        return {at: rivals for at, rivals in found if rivals}

    def _note(self, rows: Sequence[Sequence[object]]) -> None:
        self._database.executemany("INSERT OR IGNORE INTO claims VALUES (?, ?, ?, ?, ?, ?, ?, ?)", rows)

    def _of(self, key: Sequence[object], relation: str, tail: str) -> tuple[Triple, ...]:
        single, asymmetric = self._knowledge.shape(relation)
        query = (
            "SELECT DISTINCT head_text, relation_text, tail_text FROM claims "
            "WHERE relation = ?1 AND {} AND (start < ?5 AND ?4 < end OR start = ?4 AND end = ?5) "
            f"LIMIT {_SHOWN}"
        )
        found: list[Triple] = []
        if single:
            others = self._database.execute(query.format("head = ?2 AND tail != ?3"), key)
            found += [other for other in others if readings(other[2]).isdisjoint(readings(tail))]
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
