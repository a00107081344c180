"""Claims held against the constraints of their relations."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from kgagent import literals
from kgagent.claims import Name
from kgagent.graph.constraints import BACKING, USUAL, Constraints, Setting, Shape
from kgagent.graph.index import Ids, Row
from kgagent.graph.names import normalised, quoted, shortened
from kgagent.memo import memo
from kgagent.spans import ALWAYS, Span, during
from kgagent.verdicts import Conflict, RulePath
from kgagent.verify.findings import Linked, Point
from kgagent.verify.structure.columns import value_of
from kgagent.verify.structure.voice import Voice, sentence, share

FEW = 5  # Fewer cases than this show no habit.
_SAMPLE = 25


class Check(NamedTuple):
    """What one constraint says of a claim.

    Attributes:
        weight: Its log-odds, for when the learned model is silent or cannot see this.
        unseen: The learned model does not see this, so `weight` is added to its log-odds.
        rival: The stored fact that the claim clashes with; of the two, either may be the wrong one.
        swapped: The claim with head and tail swapped, which is suggested unless it is unlikely too.
        floor: The least log-odds that it leaves the claim, and `ceiling` the most.
    """

    point: Point
    weight: float
    unseen: bool = False
    rival: Row | None = None
    swapped: Row | None = None
    floor: float = -math.inf
    ceiling: float = math.inf


class Checker:
    def __init__(self, constraints: Constraints, voice: Voice) -> None:
        self._constraints, self._voice, self._graph = constraints, voice, voice.graph
        self._usual_type = memo(self._find_usual_type)
        self._types = memo(self._count_types)

    def checks(
        self, claims: Sequence[Linked], rows: Ids, setting: Setting, shape: Shape
    ) -> dict[int, list[Check]]:
        """Return what the constraints say, by the place of each claim that any of them bears on."""
        declared = self._constraints.declared
        single = (shape.heads >= FEW) & (shape.plural_heads <= (1 - USUAL) * shape.heads)
        concerned = (setting.reversed > 0) | (rows[:, 0] == rows[:, 2]) | (single & (setting.other_tails > 0))
        places = set(np.flatnonzero(concerned | _wrong_way(setting, shape)).tolist())
        if declared:
            places.update(place for place, claim in enumerate(claims) if claim.relation.id in declared)
        ordered = sorted(places)
        found: dict[int, list[Check]] = {}
        settings, shapes = (np.column_stack(table)[ordered].tolist() for table in (setting, shape))
        for place, around, counts in zip(ordered, settings, shapes, strict=True):
            if checks := list(self._shape_checks(claims[place], Setting(*around), Shape(*counts))):
                found[place] = checks
        usual = {r: (self._usual_type(2 * r), self._usual_type(2 * r + 1)) for r in set(rows[:, 1].tolist())}
        for place, claim in enumerate(claims):
            of_head, of_tail = usual[claim.row[1]]
            if of_head and of_head not in claim.head.types and (check := self._mistyped(claim, 0, of_head)):
                found.setdefault(place, []).append(check)
            if of_tail and of_tail not in claim.tail.types and (check := self._mistyped(claim, 1, of_tail)):
                found.setdefault(place, []).append(check)
        return found

    def _shape_checks(self, claim: Linked, setting: Setting, shape: Shape) -> Iterator[Check]:
        declared = self._constraints.declared.get(claim.relation.id, {})
        if claim.head.id == claim.tail.id:
            yield from self._loop(claim, shape, "irreflexive" in declared or "asymmetric" in declared)
        if setting.reversed:
            yield from self._mirror(claim, shape, "symmetric" in declared, "asymmetric" in declared)
        elif _wrong_way(setting, shape) and claim.head.id != claim.tail.id:
            yield self._swap(claim, setting, shape)
        single = shape.heads >= FEW and shape.plural_heads <= (1 - USUAL) * shape.heads
        if setting.other_tails and (single or "single-valued" in declared):
            yield from self._second_value(claim, 0, shape, "single-valued" in declared)
        if setting.other_heads and "single-headed" in declared:
            yield from self._second_value(claim, 1, shape, True)
        for side, kind in enumerate(("domain", "range")):
            if kind in declared:
                yield from self._undeclared_type(claim, side, kind, declared[kind])
            entity = claim.tail if side else claim.head
            for type in declared.get(f"not-{kind}", ()):
                if normalised(type) in map(normalised, entity.types):
                    constraint = f"the {kind} of {quoted(claim.relation)} excludes {type}"
                    words = (
                        f"{shortened(entity.name)} is of type {type}, and it is declared that {constraint}."
                    )
                    yield Check(Point(-1, "contradicted", words, (Conflict(constraint, ()),), None, True), -2)

    def _swap(self, claim: Linked, setting: Setting, shape: Shape) -> Check:
        (head, number, tail), relation = claim.row, quoted(claim.relation)
        shown = []
        if setting.head_as_tail:
            shown.append((int(self._graph.neighbours(head, 2 * number + 1)[0]), number, head))
        if setting.tail_as_head:
            shown.append((tail, number, int(self._graph.neighbours(tail, 2 * number)[0])))
        clauses, facts = zip(*(self._voice.fact(*row) for row in shown), strict=True)
        both = f"only {shape.both:,}" if shape.both else "no"
        words = (
            f"Head and tail look swapped: {' and '.join(clauses)}, and in {shape.facts:,} {relation} facts "
            f"{both} {'entities are' if shape.both > 1 else 'entity is'} on both sides."
        )
        evidence = Conflict(f"the heads of {relation} are not its tails", facts)
        firm = len(shown) == 2 and backed(shape.both, shape.facts)
        point = Point(-1, "reversed", words, (evidence,), claim.ids[::-1], firm)
        weight = odds(shape.both, min(shape.heads, shape.tails))
        return Check(point, weight, swapped=(tail, number, head))

    def _loop(self, claim: Linked, shape: Shape, declared: bool) -> Iterator[Check]:
        relation = quoted(claim.relation)
        if declared:
            basis = "its declaration rules that out"
        elif shape.facts >= FEW and shape.loops <= (1 - USUAL) * shape.facts:
            basis = f"{'only ' * bool(shape.loops)}{share(shape.loops, shape.facts)} {relation} facts"
            basis += f" in the graph do{'es' * (shape.loops < 2)}"
        else:
            return
        others = self._constraints.others(claim.row, 0) if claim.row[0] >= 0 <= claim.row[1] else []
        suggestion = self._graph.fact(*others[0]) if len(others) == 1 else None
        words = f"It joins {shortened(claim.head.name)} to itself{f' by {relation}' * declared}, and {basis}."
        evidence = Conflict(f"{relation} is irreflexive", ())
        firm = declared or backed(shape.loops, shape.facts)
        yield Check(
            Point(-1, "contradicted", words, (evidence,), suggestion, firm), odds(shape.loops, shape.facts)
        )

    def _mirror(self, claim: Linked, shape: Shape, symmetric: bool, asymmetric: bool) -> Iterator[Check]:
        head, number, tail = claim.row
        reverse = tail, number, head
        if not any(span.overlaps(claim.span) for span in self._constraints.times(reverse)):
            return
        (clause, fact), relation = self._voice.fact(*reverse), quoted(claim.relation)
        mutual = self._voice.wording.phrase(claim.relation).mutual
        if symmetric:
            name = claim.relation.name
            path = RulePath(f"{name}(X, Y) ← {name}(Y, X)", 1.0, shape.mirrored, (fact,))
            words = sentence(f"{clause}, and {relation} is declared to hold both ways")
            yield Check(Point(1, "inferred", words, (path,)), 0, floor=3)
        elif asymmetric or (shape.mirrored <= (1 - USUAL) * shape.facts and not mutual):
            if asymmetric:
                basis = f"{relation} is declared never to hold both ways"
            elif shape.facts > 1:
                counted = (
                    f"{'only ' * bool(shape.mirrored)}{share(shape.mirrored, shape.facts)} {relation} facts"
                )
                basis = f"{counted} hold{'s' * (shape.mirrored < 2)} both ways"
            else:
                basis = f"that is its only {relation} fact"
            words = f"The graph has it the other way round ({clause}), and {basis}."
            firm = asymmetric or backed(shape.mirrored, shape.facts)
            point = Point(
                -1, "reversed", words, (Conflict(f"{relation} is asymmetric", (fact,)),), fact, firm
            )
            yield Check(point, odds(shape.mirrored, shape.facts), rival=reverse)

    def _second_value(self, claim: Linked, side: int, shape: Shape, declared: bool) -> Iterator[Check]:
        graph, relation = self._graph, quoted(claim.relation)
        others = self._constraints.others(claim.row, side)
        literal = not side and value_of(claim.tail.id)
        if literal and (same := [row for row in others if _agree(graph.entity_ids[row[2]], claim.tail.id)]):
            clause, fact = self._voice.fact(*same[0])
            path = RulePath("the same value, given more or less exactly", 1.0, 1, (fact,))
            yield Check(
                Point(1, "inferred", sentence(f"{clause}, which agrees with it"), (path,)), 1, floor=0
            )
            return
        rivals = [
            (row, span)
            for row in others
            for span in self._constraints.times(row)
            if span.overlaps(claim.span)
        ]
        if not rivals:
            clause, fact = self._voice.fact(*others[0])
            words = sentence(f"{clause}, but at another time, so the two do not clash")
            yield Check(Point(0, "no evidence", words), 0, floor=0)
            return
        row, span = max(rivals, key=lambda rival: rival[1].end)
        clause, fact = self._voice.fact(*row)
        kind = "single-headed" if side else "single-valued"
        if declared:
            basis = (
                f"{relation} is declared to have one {'head for each tail' if side else 'value'} at a time"
            )
        else:
            only = share(shape.heads - shape.plural_heads, shape.heads)
            basis = (
                f"{only} entities with a value for {relation} have just one{' at a time' * (span != ALWAYS)}"
            )
        evidence = (Conflict(f"{relation} is {kind}", (fact,)),)
        if claim.span == ALWAYS and span.end < math.inf:
            words = sentence(f"{clause}{_during(span)}, and {basis}; but the claim has no dates")
            yield Check(Point(-1, "contradicted", words, evidence), -0.5, floor=-1)
            return
        firm = declared or backed(shape.plural_heads, shape.heads)
        point = Point(
            -1, "contradicted", sentence(f"{clause}{_during(span)}, and {basis}"), evidence, fact, firm
        )
        yield Check(point, odds(shape.plural_heads, shape.heads), rival=row)

    def _undeclared_type(self, claim: Linked, side: int, kind: str, wanted: Sequence[str]) -> Iterator[Check]:
        """An entity with no types, or none that were stated, may be anything."""
        entity, other = (claim.tail, claim.head) if side else (claim.head, claim.tail)
        allowed = set(map(normalised, wanted))
        if (
            entity.id not in self._graph.names
            or not entity.types
            or allowed & set(map(normalised, entity.types))
        ):
            return
        relation, types = quoted(claim.relation), " or ".join(wanted)
        # Schemas are often short of subclass links, which the graph's own use of a type makes up for.
        used = self._others_types(claim, side)[1] if claim.row[1] >= 0 else Counter()
        if used[entity.types[0]] >= FEW:
            return
        words = f"The {kind} of {relation} is declared to be {types}, but {_typed(entity)}."
        evidence = (Conflict(f"the {kind} of {relation} is {types}", ()),)
        opposite = self._constraints.declared[claim.relation.id].get("domain" if side else "range", ())
        fits = set(map(normalised, opposite)) & set(map(normalised, entity.types))
        if fits and allowed & set(map(normalised, other.types)):
            swapped = claim.tail.id, claim.relation.id, claim.head.id
            words = f"{words[:-1]}, so head and tail seem swapped."
            yield Check(Point(-1, "reversed", words, evidence, swapped, True), -2)
        else:
            yield Check(Point(-1, "contradicted", words, evidence, None, True), -2)

    def _mistyped(self, claim: Linked, side: int, usual: str) -> Check | None:
        entity = claim.tail if side else claim.head
        if not entity.types or any(
            self._types(2 * claim.row[1] + side)[1][type] > 1 for type in entity.types
        ):
            return None
        (typed, types), relation = self._others_types(claim, side), quoted(claim.relation)
        if typed < FEW or types[usual] < USUAL * typed or any(types[type] for type in entity.types):
            return None
        role = "tails" if side else "heads"
        words = f"{_typed(entity)}, but {share(types[usual], typed)} "
        words += f"typed {role} of {relation} are of type {usual}."
        evidence = (Conflict(f"the {'range' if side else 'domain'} of {relation} is {usual}", ()),)
        point = Point(-1, "contradicted", words, evidence, None, backed(typed - types[usual], typed))
        return Check(point, odds(0, typed))

    def _others_types(self, claim: Linked, side: int) -> tuple[int, Counter[str]]:
        """Count the typed entities on one side of a claim's relation, and their types, without the claim."""
        head, relation, tail = claim.row
        typed, types = self._types(2 * relation + side)
        entity, other = (tail, head) if side else (head, tail)
        if entity >= 0 and self._graph.neighbours(entity, 2 * relation + side).tolist() == [other]:
            return typed - 1, types - Counter(set(self._graph.entity(entity).types))
        return typed, types

    def _find_usual_type(self, label: int) -> str | None:
        if label < 0:
            return None
        typed, types = self._count_types(label, _SAMPLE)
        return next((type for type, count in types.most_common(1) if count >= 0.75 * typed), None)

    def _count_types(self, label: int, most: int | None = None) -> tuple[int, Counter[str]]:
        holders = self._constraints.holders(label)
        holders = holders[:: len(holders) // most + 1] if most else holders
        ids, name = self._graph.entity_ids, self._graph.name
        found = [types for entity in holders.tolist() if (types := name(ids[entity]).types)]
        return len(found), Counter(type for types in found for type in dict.fromkeys(types))


def _wrong_way(setting: Setting, shape: Shape) -> Any:
    """Whether a claim's ends are only known on the other side of a relation whose sides do not mix."""
    apart = (shape.facts >= FEW) & (shape.both <= (1 - USUAL) * np.minimum(shape.heads, shape.tails))
    crossed = setting.head_as_tail + setting.tail_as_head > 0
    return apart & crossed & (setting.other_tails + setting.other_heads == 0)


def _agree(one: str, other: str) -> bool:
    """Whether two literals may be one value: `1867` and `1867-11-07` are."""
    return any(
        a == b or ((a.startswith(f"{b}-") or b.startswith(f"{a}-")) and literals.date(max(a, b, key=len)))
        for a in literals.readings(one)
        for b in literals.readings(other)
    )


def backed(exceptions: int, cases: int) -> bool:
    return cases >= BACKING and not exceptions


def odds(exceptions: int, cases: int) -> float:
    """A true claim is an exception about as often as a stored fact; a false one, about one time in three."""
    return min(math.log(3 * (exceptions + 1) / (cases + 2)), -0.1)


def _typed(entity: Name) -> str:
    return f"{shortened(entity.name)} is of type {entity.types[0]}"


def _during(span: Span) -> str:
    return "" if span == ALWAYS else f" {during(span)}"
