"""Exact counts for one rule with a constant."""

from typing import NamedTuple

import numpy as np

from kgagent.graph.index import Graph, Ids
from kgagent.rules.rule import NONE, Measures, Rule
from kgagent.rules.traits import Traits
from kgagent.rules.walks import Floats


class Vouched(NamedTuple):
    """A rule that a person spoke on: the entities that its body holds for, and its support and cases."""

    rule: Rule
    holders: Ids
    counts: tuple[int, int]
    confidence: float

    @classmethod
    def of(cls, graph: Graph, table: Traits, rule: Rule, word: Floats) -> "Vouched":
        holders = body_holders(graph, table, rule)
        support, _, known, _ = measured(graph, rule, holders)
        support = known - support if rule.negative else support
        return cls(rule, holders, (support, known), float((support + word[0]) / (known + word[1])))


def holders_of(graph: Graph, label: int) -> Ids:
    """Return the entities that have an edge with this label, sorted."""
    owners = graph.owners[graph.edges.labels == label]
    return np.asarray(owners[np.diff(owners, prepend=-1) != 0])


def body_holders(graph: Graph, table: Traits, rule: Rule) -> Ids:
    if rule.type != NONE:
        return np.flatnonzero((table.types == rule.type + 1).any(axis=1)).astype(np.int32)
    return holders_of(graph, rule.first) if rule.end == NONE else graph.neighbours(rule.end, rule.first ^ 1)


def measured(graph: Graph, rule: Rule, holders: Ids) -> Measures:
    heads = graph.neighbours(rule.constant, rule.label ^ 1)
    support, known = (int(np.isin(holders, some).sum()) for some in (heads, holders_of(graph, rule.label)))
    return Measures(support, len(holders), known, len(heads))
