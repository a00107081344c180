"""Exact counts for one rule with a constant."""

from typing import NamedTuple

import numpy as np

from kgagent.graph.index import Graph, Ids
from kgagent.rules.rule import NONE, Measures, Rule
from kgagent.rules.traits import Traits
from kgagent.rules.walks import Floats


class Vouched(NamedTuple):
    """A rule that a person spoke on: the entities that its body holds for, and their word."""

    rule: Rule
    holders: Ids
    measures: Measures
    word: Floats

    @classmethod
    def of(cls, graph: Graph, table: Traits, rule: Rule, word: Floats) -> "Vouched":
        holders = body_holders(graph, table, rule)
        return cls(rule, holders, measured(graph, rule, holders), word)

    def counts(self, own: Ids | None = None) -> tuple[int, int, float]:
        """Return support, cases and confidence, leaving out a holder whose values for the head are `own`."""
        support, _, known, _ = self.measures
        if own is not None:
            support, known = support - (self.rule.constant in own), known - bool(len(own))
        support = known - support if self.rule.negative else support
        return support, known, float((support + self.word[0]) / (known + self.word[1]))


def body_holders(graph: Graph, table: Traits, rule: Rule) -> Ids:
    if rule.type != NONE:
        return np.flatnonzero((table.types == rule.type + 1).any(axis=1)).astype(np.int32)
    return graph.holders(rule.first) if rule.end == NONE else graph.neighbours(rule.end, rule.first ^ 1)


def measured(graph: Graph, rule: Rule, holders: Ids) -> Measures:
    heads = graph.neighbours(rule.constant, rule.label ^ 1)
    support, known = (int(np.isin(holders, some).sum()) for some in (heads, graph.holders(rule.label)))
    return Measures(support, len(holders), known, len(heads))
