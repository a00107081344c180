"""Putting a rule or constraint that someone suggested to the graph: it holds, fails, or cannot be tested."""

from collections.abc import Sequence
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from kgagent import literals
from kgagent.claims import Declaration
from kgagent.graph.constraints import BACKING, Constraints
from kgagent.graph.index import Graph
from kgagent.graph.names import normalised
from kgagent.memo import memo
from kgagent.rules import constants, paths
from kgagent.rules.mining import PLANS, Miner
from kgagent.rules.model import Rules
from kgagent.rules.rule import NONE, Measures, Rule

Standing = Literal["kept", "pending", "dropped"]

ENOUGH = 10  # Cases that can show a rule to be wrong.
WEAKEST = 0.1  # The least PCA confidence of a rule that is kept.
EXCEPTIONS = 0.02  # The most that a constraint or a negative rule may have, as graphs hold errors.


class Result(NamedTuple):
    standing: Standing
    why: str


class Trial:
    def __init__(self, graph: Graph, rules: Rules) -> None:
        self._graph, self._rules = graph, rules
        self._constraints = Constraints(graph)
        self._role = memo(self._find_role)

    @cached_property
    def miner(self) -> Miner:
        return Miner(self._graph)

    def counted(self, rules: Sequence[Rule]) -> paths.Paths:
        rows = np.array([(*rule[:4], rule.negative) for rule in rules], np.int32).reshape(-1, 5)
        return self.miner.counted(rows, PLANS["best"].budget)

    def results(self, items: Sequence[Rule | Declaration]) -> list[Result]:
        chains = [item for item in items if isinstance(item, Rule) and item.constant == NONE]
        ends = dict(zip(chains, self.counted(chains).counts.reshape(-1, 2, 3).tolist(), strict=True))
        results = []
        for item in items:
            if isinstance(item, Declaration):
                results.append(self._constraint(item))
            elif item in ends:
                results.append(self._rule(item, [(support, known) for support, _, known in ends[item]]))
            else:
                holders = constants.body_holders(self._graph, self._rules.traits, item)
                support, _, known, _ = constants.measured(self._graph, item, holders)
                results.append(self._rule(item, [(support, known)]))
        return results

    def measures(self, constraint: Declaration) -> Measures:
        """Count the facts, heads or tails that keep a constraint, among those that could break it."""
        graph, (id, kind, value) = self._graph, constraint
        relation = graph.relations[id]
        shape = self._constraints.shape(relation)
        if value:
            holders = graph.holders(2 * relation + (not kind.endswith("domain"))).tolist()
            if constraint.takes == "number":
                sign, bound = 1 if kind == "minimum" else -1, literals.number(value) or 0
                numbers = (literals.number(graph.entity_ids[entity]) for entity in holders)
                kept = [sign * number >= sign * bound for number in numbers if number is not None]
            else:
                types = (set(map(normalised, graph.entity(entity).types)) for entity in holders)
                kept = [(normalised(value) in each) != kind.startswith("not") for each in types if each]
            broken, cases = kept.count(False), len(kept)
        else:
            broken, cases = {
                "single-valued": (shape.plural_heads, shape.heads),
                "single-headed": (shape.plural_tails, shape.tails),
                "symmetric": (shape.facts - shape.loops - shape.mirrored, shape.facts - shape.loops),
                "asymmetric": (shape.mirrored, shape.facts),
                "irreflexive": (shape.loops, shape.facts),
            }[kind]
        return Measures(cases - broken, cases, cases, shape.facts)

    def _constraint(self, constraint: Declaration) -> Result:
        support, cases, _, facts = self.measures(constraint)
        why = _counted(support, cases)
        if constraint.takes == "number" and not cases and facts >= ENOUGH:
            return Result("dropped", f"none of the relation's {facts:,} values is a number")
        if constraint.kind == "symmetric":
            # A missing reverse is no counter-example: most graphs store one direction of a symmetric fact.
            label = 2 * self._graph.relations[constraint.relation]
            if not support and (clash := self._clash(Rule(label, label + 1))):
                return Result("dropped", clash)
        elif cases - support > EXCEPTIONS * cases:
            return Result("dropped", why)
        # A kept constraint refutes by itself, so it needs the backing that a learned one does.
        return Result("kept" if support == cases >= BACKING else "pending", why)

    def _rule(self, rule: Rule, ends: Sequence[tuple[int, int]]) -> Result:
        if not any(support for support, _ in ends) and (clash := self._clash(rule)):
            return Result("dropped", clash)
        support, known = max(ends, key=lambda end: (end[0] / (end[1] + paths.DOUBT), end[1]))
        support = known - support if rule.negative else support
        if rule.negative:
            holds, fails = known >= BACKING, known - support > EXCEPTIONS * known
        else:
            holds, fails = support >= 2, support < WEAKEST * known and known >= ENOUGH
        return Result("dropped" if fails else "kept" if holds else "pending", _counted(support, known))

    def _clash(self, rule: Rule) -> str | None:
        """Say where a variable would have to be two different kinds of thing."""
        path = rule.path
        meetings = [(rule.label, path[0])] if path else []
        if rule.constant == NONE:
            meetings += zip((label ^ 1 for label in path), (*path[1:], rule.label ^ 1), strict=True)
        for labels in meetings:
            (types, uses), (other_types, other_uses) = map(self._role, labels)
            told = (types and other_types) or (uses and other_uses)
            if told and uses.isdisjoint(other_uses) and types.isdisjoint(other_types):
                one, other = (
                    f"{'tail' if label & 1 else 'head'} of “{self._graph.relation(label >> 1).name}”"
                    for label in labels
                )
                return f"ill-typed: nothing like a {one} is a {other}"
        return None

    def _find_role(self, label: int) -> tuple[set[str], set[int]]:
        """Return the types and labels of entities that have a label; no labels if too few do to tell."""
        graph, holders = self._graph, self._graph.holders(label)
        types = {
            type for entity in holders[:: 1 + len(holders) // 500] for type in graph.entity(entity).types
        }
        uses = np.unique(graph.edges.labels[np.isin(graph.owners, holders)]).tolist()
        return types, set(uses if len(holders) >= ENOUGH else ())


def _counted(support: int, cases: int) -> str:
    return f"holds in {support:,} of {cases:,} cases" if cases else "the graph has no case to test it on"
