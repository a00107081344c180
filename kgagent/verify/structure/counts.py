"""Plain counts that a reader can check, for a claim that no rule or vote explains."""

import numpy as np

from kgagent.claims import Triple
from kgagent.graph.constraints import Constraints
from kgagent.memo import memo
from kgagent.verdicts import RulePath
from kgagent.verify.findings import Point
from kgagent.verify.structure.reasons import Narrator
from kgagent.verify.structure.signals import Measured
from kgagent.verify.structure.voice import Voice, share

_SOME, _SAMPLE = 10, 50
_MOSTLY, _COMMON, _RARE = 0.75, 0.3, 0.03
_LIKELY = Point(1, "inferred", "The graph's models find it likely, but no rule or fact shows it.")
_UNLIKELY = Point(-1, "implausible", "The graph's models find it unlikely, but no rule or fact rules it out.")


class Counts:
    def __init__(self, constraints: Constraints, narrator: Narrator, voice: Voice) -> None:
        self._constraints, self._narrator, self._voice, self._graph = (
            constraints,
            narrator,
            voice,
            voice.graph,
        )
        self._close_pairs = memo(self._sample_pairs)

    def point(self, measured: Measured, place: int, side: int) -> Point:
        """Return the most telling count for one side of a row, or a point with no evidence."""
        head, relation, tail = measured.rows[place].tolist()
        voice, shape, label = self._voice, measured.shape, 2 * relation
        facts, heads, mirrored = (int(column[place]) for column in (shape.facts, shape.heads, shape.mirrored))
        holders = int(measured.setting.other_heads[place])
        voters, agreeing, most = measured.votes[0].counts[place].tolist()
        name, valued = voice.relation(relation), f"that {voice.predicate(label, -1)}"
        held = f"{share(holders, heads)} entities {valued} {voice.predicate(label, tail, holders > 1)}"
        if side > 0:
            if heads < _SOME or holders < _COMMON * heads:
                return _LIKELY
            path = _counted(f"{voice.entity(tail)} is a common value for {name}", holders, heads)
            return Point(1, "inferred", f"{held[0].upper()}{held[1:]}.", (path,))

        if facts >= _SOME and mirrored >= _MOSTLY * facts and not measured.setting.reversed[place]:
            lacking = f"the graph does not say that {voice.fact(tail, relation, head)[0]}"
            words = f"{name} holds both ways in {mirrored:,} of {facts:,} cases, but {lacking}."
            path = _counted(f"{name} holds both ways", mirrored, facts)
        elif strangers := self._strangers(head, relation, tail):
            words, path = strangers
        elif voters >= _SOME and 2 * agreeing <= most:
            return next(self._narrator.by_peers(measured, np.array([place]), 0, side))
        # Where each value has a holder or two, as with spouses, a rare one is no stranger than any other.
        elif holders <= _RARE * heads and facts >= 3 * shape.tails[place] and heads >= _SOME:
            words = f"Only {held}." if holders else f"N{held[1:]}."
            path = _counted(f"{voice.entity(tail)} is a rare value for {name}", heads - holders, heads)
        else:
            return _UNLIKELY
        return Point(-1, "implausible", words, (path,))

    def _strangers(self, head: int, relation: int, tail: int) -> tuple[str, RulePath] | None:
        """Say that nothing connects two entities, if the relation's pairs mostly share a neighbour."""
        sampled, close = self._close_pairs(relation)
        if sampled < _SOME or len(close) < _MOSTLY * sampled or self._are_close(head, tail):
            return None
        voice = self._voice
        name, (clause, fact) = voice.relation(relation), voice.fact(*close[0])
        words = (
            f"{voice.entity(head)} and {voice.entity(tail)} have no neighbour in common, unlike "
            f"{share(len(close), sampled)} pairs in a sample of {name} ({clause}, for one)."
        )
        return words, _counted(f"the ends of {name} share a neighbour", len(close), sampled, fact)

    def _sample_pairs(self, relation: int) -> tuple[int, list[list[int]]]:
        """Return how many of a relation's facts were sampled, and those whose ends share a neighbour."""
        heads = self._constraints.holders(2 * relation)
        rows = [
            [head, relation, int(self._graph.neighbours(head, 2 * relation)[0])]
            for head in heads[:: len(heads) // _SAMPLE + 1].tolist()
        ]
        return len(rows), [row for row in rows if self._are_close(row[0], row[2])]

    def _are_close(self, one: int, other: int) -> bool:
        offsets, _, neighbours = self._graph.edges
        mine, theirs = (neighbours[offsets[end] : offsets[end + 1]] for end in (one, other))
        return bool(np.isin(mine, theirs).any())


def _counted(pattern: str, support: int, cases: int, *facts: Triple) -> RulePath:
    return RulePath(pattern, round(support / cases, 3), support, facts)
