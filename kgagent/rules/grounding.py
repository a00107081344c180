"""The cases of one rule, for people to look at."""

from collections.abc import Iterator

import numpy as np

from kgagent.graph.index import Graph, Row
from kgagent.rules.constants import body_holders
from kgagent.rules.rule import NONE, Rule
from kgagent.rules.traits import Traits
from kgagent.rules.walks import Trail, reach

STARTS = 500  # The most entities that cases are sought from.


def as_row(entity: int, label: int, neighbour: int) -> Row:
    return (neighbour, label >> 1, entity) if label & 1 else (entity, label >> 1, neighbour)


def body_facts(graph: Graph, rule: Rule, start: int, end: int) -> list[Row] | None:
    """Return facts other than the head that make the body hold for X and Y, or None if there are none."""
    if rule.type != NONE:
        return []
    if rule.constant != NONE:
        values = graph.neighbours(start, rule.first)
        values = values if rule.end == NONE else values[values == rule.end]
        rows = (as_row(start, rule.first, value) for value in values[:2].tolist())
        return next(([row] for row in rows if row != as_row(start, rule.label, end)), None)

    def ways(way: list[int], labels: tuple[int, ...]) -> Iterator[list[int]]:
        ahead = graph.neighbours(way[-1], labels[0])
        if len(labels) == 1:
            yield from [[*way, end]] * (end in ahead and end not in way)
            return
        if len(labels) == 2:
            ahead = np.intersect1d(ahead, graph.neighbours(end, labels[1] ^ 1), assume_unique=True)
        for node in ahead.tolist():
            if node not in way:
                yield from ways([*way, node], labels[1:])

    way = next(ways([start], rule.path), None)
    return None if way is None else list(map(as_row, way, rule.path, way[1:]))


def cases(
    graph: Graph, table: Traits, rule: Rule, *, stored: bool, telling: bool = True
) -> Iterator[tuple[int, int]]:
    """Yield X and Y for which the body holds, and the head is stored or not: one for each X.

    If `telling`, an X with some value for the head's relation comes first: its lacking this one says more.
    """
    constant = rule.constant != NONE
    starts = body_holders(graph, table, rule) if constant else graph.holders(rule.first)
    starts = np.random.default_rng(0).permutation(starts)
    if telling:
        starts = starts[np.argsort(~np.isin(starts, graph.holders(rule.label)), kind="stable")]
    if constant:
        heads = graph.neighbours(rule.constant, rule.label ^ 1)
        starts = starts[(np.isin(starts, heads) == stored) & (starts != rule.constant)]
        yield from ((start, rule.constant) for start in starts[:STARTS].tolist())
        return
    trail, path = Trail.over(graph.edges), np.array(rule[:4], np.int32)
    for start in starts[:STARTS].tolist():
        ends = trail.nodes[3, : reach(graph.edges, start, path, trail)[0]]
        trail.mass[3, ends] = 0
        if len(ends) and len(ends := ends[np.isin(ends, graph.neighbours(start, rule.label)) == stored]):
            yield start, int(ends[0])
