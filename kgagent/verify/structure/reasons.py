"""Why the learned score is what it is: the best rule, vote or statistic on each side, in words."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kgagent.claims import Triple
from kgagent.graph.index import Ids
from kgagent.graph.names import shortened
from kgagent.memo import memo
from kgagent.rules import Rule, Rules
from kgagent.verdicts import Reason, RulePath
from kgagent.verify.findings import Point
from kgagent.verify.structure.signals import COLUMN, Measured
from kgagent.verify.structure.voice import Voice, sentence, share

_SHOWN = (-3.0, 2.0)  # The log-odds, towards a side, from which it gets its first and its second point.
MOSTLY_ONE = 0.65


class Narrator:
    def __init__(self, rules: Rules, voice: Voice) -> None:
        self._rules, self._voice, self._graph = rules, voice, voice.graph
        self._rule = memo(self._written, 1 << 17)

    def points(
        self, rows: Ids, measured: Measured, log_odds: NDArray[np.float64], checked: NDArray[np.bool_]
    ) -> list[list[Point]]:
        """Return each row's best points; none where the log-odds are NaN.

        A `checked` row's second value has been spoken of already.
        """
        points: list[list[Point]] = [[] for _ in rows]
        for side, strengths in (1, _for(measured)), (-1, _against(measured, checked)):
            order = np.argsort(-strengths, axis=1, kind="stable")
            for rank in range(2):
                kinds = order[:, rank]
                wanted = (strengths[np.arange(len(rows)), kinds] > 0) & (side * log_odds > _SHOWN[rank])
                for kind in np.unique(kinds[wanted]).tolist():
                    places = np.flatnonzero(wanted & (kinds == kind))
                    if kind < 2:
                        found = self._by_rule(measured, places, kind + 2 * (side < 0))
                    elif kind < 4:
                        found = self.by_peers(measured, places, kind - 2, side)
                    else:
                        found = (
                            self._by_name(rows, places)
                            if side > 0
                            else self._by_count(rows, measured, places)
                        )
                    for place, point in zip(places.tolist(), found, strict=True):
                        points[place].append(point)
        return points

    def other_fact(self, head: int, relation: int, tail: int) -> list[int]:
        values = self._graph.neighbours(head, 2 * relation)[:2].tolist()
        return [head, relation, values[values[0] == tail]]

    def _by_rule(self, measured: Measured, places: NDArray[np.intp], slot: int) -> Iterator[Point]:
        applied, voice = measured.applied, self._voice
        side = 1 if slot < 2 else -1
        reason: Reason = "inferred" if side > 0 else "implausible"
        columns = applied.rules, applied.counts, applied.confidence.astype(float).round(3), applied.vouched
        grounds = applied.facts[places, slot, : 1 if slot & 1 else 3].tolist()
        for place, rows, fields, (support, cases), confidence, vouched in zip(
            places.tolist(), grounds, *(column[places, slot].tolist() for column in columns), strict=True
        ):
            rule, text = self._rule(*fields)
            facts: tuple[Triple, ...] = ()
            if rule.type >= 0:
                entity = measured.rows[place, 2 * (rule.label & 1)]
                premise = f"{voice.entity(entity)} is of type {self._rules.types[rule.type]}"
            elif len(rows) == 1 or rows[1][0] < 0:
                premise, fact = voice.fact(*rows[0])
                facts = (fact,)
            else:
                clauses, facts = zip(*(voice.fact(*row) for row in rows if row[0] >= 0), strict=True)
                premise = f"{', '.join(clauses[:-1])} and {clauses[-1]}"
            count = support if side > 0 else cases - support
            counted = f"{count:,}" if side > 0 else f"only {count:,}" if count else "none"
            if vouched:
                words = f"{premise}, and a person approved the rule {text}"
            elif rule.constant < 0 and len(facts) == 1 and rule.first == rule.label ^ 1:
                relation = voice.relation(rule.label >> 1)
                words = f"{premise}, and {relation} holds both ways in {counted} of {cases:,} cases"
            elif rule.constant < 0:
                way = "chain" if len(facts) > 1 else "link"
                relation = voice.relation(rule.label >> 1)
                words = f"{premise}; such a {way} goes with {relation} in {counted} of {cases:,} cases"
            elif rule.label & 1 and rule.first == rule.label and rule.type < 0 and rule.end >= 0:
                values = (
                    f"{voice.entity(rule.end)}'s {cases:,} other values for {voice.relation(rule.label >> 1)}"
                )
                words = f"{premise}, and {voice.entity(rule.constant)} shares {counted} of {values}"
            else:
                others = "of that type" if rule.type >= 0 else f"that {voice.predicate(rule.first, rule.end)}"
                implied = side > 0 or rule.first == rule.label
                known = "" if implied else f" (and {voice.predicate(rule.label, -1)})"
                then = voice.predicate(rule.label, rule.constant, count != 1)
                words = f"{premise}, and {counted} of {cases:,} others {others}{known} {then}"
            yield Point(side, reason, sentence(words), (RulePath(text, confidence, support, facts),))

    def _written(self, *fields: int) -> tuple[Rule, str]:
        rule = Rule(*fields)
        return rule, self._rules.describe(self._graph, rule)

    def by_peers(self, measured: Measured, places: NDArray[np.intp], end: int, side: int) -> Iterator[Point]:
        """Yield the vote of the entities like each row's head (end 0) or tail (1)."""
        voice, fact, votes = self._voice, self._graph.fact, measured.votes[end]
        columns = measured.rows[places, :: -1 if end else 1], votes.counts[places], votes.entities[places]

        def link(entity: int, relation: int, value: int) -> Triple:
            return fact(value, relation, entity) if end else fact(entity, relation, value)

        for (entity, number, value), (voters, own, most), (other, example, dissenter) in zip(
            *(column.tolist() for column in columns), strict=True
        ):
            label, relation = 2 * number + end, voice.relation(number)
            opening = f"Of the {voters} entities most like {voice.entity(entity)} "
            opening += f"that {voice.predicate(label, -1)},"
            if side > 0:
                words = f"{opening} {own} {voice.predicate(label, value)}, such as {voice.entity(example)}."
                facts: tuple[Triple, ...] = (link(example, number, value),)
                path = RulePath(f"similar entities agree on {relation}", round(own / voters, 3), own, facts)
                yield Point(1, "inferred", words, (path,))
                continue
            words = f"{opening} {f'only {own}' if own else 'none'} {voice.predicate(label, value, own > 1)}"
            facts = ()
            if most > 1:
                words = f"{words}, while {most} {voice.predicate(label, other)}"
                facts = (link(dissenter, number, other),)
            path = RulePath(
                f"similar entities differ on {relation}", round(1 - own / voters, 3), voters - own, facts
            )
            yield Point(-1, "implausible", f"{words}.", (path,))

    def _by_count(self, rows: Ids, measured: Measured, places: NDArray[np.intp]) -> Iterator[Point]:
        shape, voice = measured.shape, self._voice
        columns = rows[places], shape.heads[places], (shape.heads - shape.plural_heads)[places]
        for row, heads, single in zip(*(column.tolist() for column in columns), strict=True):
            (clause, fact), relation = voice.fact(*self.other_fact(*row)), voice.relation(row[1])
            words = f"{clause}, and {share(single, heads)} entities with a value for {relation} have just one"
            path = RulePath(
                f"a second value for {relation} is rare", round(single / heads, 3), single, (fact,)
            )
            yield Point(-1, "implausible", sentence(words), (path,))

    def _by_name(self, rows: Ids, places: NDArray[np.intp]) -> Iterator[Point]:
        for head, _, tail in rows[places].tolist():
            name, other = self._graph.entity(head), self._voice.entity(tail)
            described = f", described as “{shortened(name.description)}”," if name.description else ""
            yield Point(
                1, "inferred", f"{self._voice.entity(head)}{described} has wording in common with {other}."
            )


def _sure(measured: Measured) -> NDArray[Any]:
    """Return the confidence (n, 4) of each slot's rule, less for one with few cases."""
    applied = measured.applied
    cases = applied.counts[..., 1]
    return np.where(
        applied.vouched,
        2 * applied.confidence,
        applied.confidence * cases / (cases + 2) * (applied.counts[..., 0] > 1),
    )


def _for(measured: Measured) -> NDArray[Any]:
    """Return how telling (n, 5) a path, a trait, each end's peers and the names are; 0 for not at all."""
    sure = _sure(measured)
    votes = [0.8 * (own := v.counts[:, 1]) / (v.counts[:, 0] + 2) * (own > 1) for v in measured.votes]
    named = 0.3 * (measured.features[:, COLUMN["tail named by head"]] > 2)
    # That something points at an entity is harder to follow as a reason than what the entity does itself.
    first, end = measured.applied.rules[:, 1, 1], measured.applied.rules[:, 1, 5]
    direct = np.where((first >= 0) & (first & 1 > 0), np.where(end < 0, 0.3, 0.7), 1)
    strengths = np.column_stack([1.3 * sure[:, 0], direct * sure[:, 1], *votes, named])
    return np.where(strengths >= 0.1, strengths, 0)


def _against(measured: Measured, checked: NDArray[np.bool_]) -> NDArray[Any]:
    """Return the same for the other side, with a second value in the place of the names."""
    sure, votes = _sure(measured), []
    for end, found in enumerate(measured.votes):
        voters, own, most = found.counts.T
        # Where every peer has a value of its own, that none has this one says nothing.
        telling = (voters >= 5) & (most > 1 + end) & ((own == 0) | ((own == 1) & (most >= 10)))
        votes.append((0.2 + 0.7 * most / (voters + 1)) * telling)
    single = single_share(measured)
    second = (single + 0.2) * (single >= MOSTLY_ONE) * (measured.setting.other_tails > 0) * ~checked
    return np.column_stack([0.85 * sure[:, 2], 0.8 * sure[:, 3], *votes, second])


def single_share(measured: Measured) -> NDArray[Any]:
    """Return the share of each relation's heads that have just one value."""
    return np.asarray((measured.shape.heads - measured.shape.plural_heads) / (measured.shape.heads + 2))
