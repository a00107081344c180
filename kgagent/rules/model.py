"""Mined rules as arrays, and what can be asked of them."""

import json
import re
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from kgagent.graph.arrays import Arrays, Patch
from kgagent.graph.index import Graph, Ids
from kgagent.graph.search import Longs
from kgagent.rules import paths, traits
from kgagent.rules.constants import Vouched
from kgagent.rules.grounding import body_facts
from kgagent.rules.notation import written
from kgagent.rules.ranking import Poll
from kgagent.rules.rule import NONE, Rule
from kgagent.rules.updates import recounted, retallied
from kgagent.rules.walks import Floats

FEATURES = (*paths.FEATURES, *(f"{side} {name}" for side in ("head", "tail") for name in traits.FEATURES))
_SWAPPED = [
    FEATURES.index(re.sub("head|tail", lambda end: "tail" if end[0] == "head" else "head", name))
    for name in FEATURES
]


class Applied(NamedTuple):
    """What the rules say of n claims.

    Each claim has four slots: the best path rule for it, the best rule with a constant or type for it,
    and the same two against it. An empty slot has confidence 0.

    Attributes:
        features: (n, len(FEATURES)); NaN where unknown.
        rules: (n, 4, 8) the fields of a `Rule`.
        confidence: (n, 4) support over cases.
        counts: (n, 4, 2) support and cases, without the claim itself; from a sample for the widest rules.
            A negative rule's cases have some value for the relation, and support it by lacking this one.
        facts: (n, 4, 3, 3) the stored rows that make the rule apply, padded with -1. A type is no fact.
        vouched: (n, 4) whether a person approved or reviewed the rule. Its confidence then counts their word.
    """

    features: Floats
    rules: Ids
    confidence: Floats
    counts: Ids
    facts: Ids
    vouched: NDArray[np.bool_]


class Rules:
    """Rules with their counts. Pass each method the graph that they were mined on or updated to."""

    def __init__(self, arrays: Arrays) -> None:
        self._arrays = arrays
        self.paths = paths.Paths(*(arrays[f"paths.{name}"] for name in paths.Paths._fields))
        self.traits = traits.Traits(*(arrays[f"traits.{name}"] for name in traits.Traits._fields))

    def arrays(self) -> Arrays:
        return self._arrays

    @cached_property
    def types(self) -> list[str]:
        """The names of the types that typed rules number."""
        return list(unpacked(self._arrays["types"]))

    def path_rules(self) -> list[Rule]:
        """Return the rules of the table `paths`, in its order."""
        rows = zip(self.paths.rows[::2].tolist(), self.paths.negative.tolist(), strict=True)
        return [Rule(*row)._replace(negative=int(negative)) for row, negative in rows]

    def describe(self, graph: Graph, rule: Rule) -> str:
        """Return a rule with names, such as `speaks(X, Y) ← citizen of(X, A), language(A, Y)`."""
        return written(graph, rule, self.types)

    def apply(self, graph: Graph, rows: Ids) -> Applied:
        """Judge (n, 3) rows, which may hold -1. A stored row is judged without itself."""
        rows = np.ascontiguousarray(rows, np.int32)
        size, table = len(rows), self.paths
        along = np.full((size, len(paths.FEATURES)), np.nan, np.float32)
        sides = np.full((size, 2, len(traits.FEATURES)), np.nan, np.float32)
        rules, facts = np.full((size, 4, 8), NONE, np.int32), np.full((size, 4, 3, 3), NONE, np.int32)
        chosen, counts = np.full((size, 4), NONE, np.int64), np.zeros((size, 4, 2), np.int32)
        paths.apply(graph.edges, table, self._bounds(graph), rows, along, chosen, counts, facts)
        traits.apply(graph.edges, self.traits, rows, sides, rules, counts, facts)
        rules[chosen >= 0, :4] = table.rows[2 * chosen[chosen >= 0]]
        rules[:, :, 7] = 0, 0, 1, 1
        features = np.concatenate([along, sides.reshape(size, 2 * len(traits.FEATURES))], axis=1)
        word = np.zeros((size, 4, 2), np.float32)
        word[chosen >= 0] = table.word[chosen[chosen >= 0]]
        total = counts.astype(np.float32) + word
        found = Applied(
            features, rules, total[..., 0] / total[..., 1].clip(1), counts, facts, word[..., 1] > 0
        )
        for vouched in self.vouched(graph, rows[:, 1]):
            _add_vouched(graph, rows, found, vouched)
        return found

    def evidence(self, graph: Graph, rows: Ids, asking: int) -> Floats:
        """Return the features of `apply`, with head and tail swapped if it is the tail that asks."""
        return self.apply(graph, rows).features[:, _SWAPPED if asking else slice(None)]

    def poll(self, graph: Graph, label: int) -> Poll:
        """Prepare to ask many questions about one label."""
        return Poll(self.paths, self.traits, self.vouched(graph, np.array([label >> 1])), graph, label)

    def rank(self, graph: Graph, entity: int, label: int) -> Floats:
        """Return a score for every entity as the other end of an edge with this label."""
        poll = self.poll(graph, label)
        return poll.scores(poll.votes(entity))

    def update(self, before: Graph, after: Graph, added: Ids | None, removed: Ids | None) -> Patch:
        """Return the change that makes every count true of `after`. No new rule is looked for."""
        rows = np.concatenate([np.zeros((0, 3), np.int32), *(r for r in (added, removed) if r is not None)])
        patch = recounted(self.paths, before, after, rows)
        patch |= retallied(self.traits, self.types, before, after, np.unique(rows[:, ::2]))
        return {name: change for name, change in patch.items() if len(change[0])}

    def _bounds(self, graph: Graph) -> Longs:
        return np.searchsorted(self.paths.rows[::2, 0], 2 * np.arange(len(graph.relations) + 1))

    def vouched(self, graph: Graph, relations: Ids) -> list[Vouched]:
        """Return the rules with constants, for these relations, that a person approved or reviewed."""
        rules, word = self._arrays["book.rules"], self._arrays["book.word"]
        chosen = np.flatnonzero((word[:, 1] > 0) & np.isin(rules[:, 0] >> 1, relations)) if len(rules) else ()
        return [Vouched.of(graph, self.traits, Rule(*rules[at].tolist()), word[at]) for at in chosen]


def blank_book() -> Arrays:
    """Return the arrays in which a `Book` keeps its entries, and the word given on rules with constants."""
    return {
        "book.entries": packed([]),
        "book.rules": np.zeros((0, 8), np.int32),
        "book.word": np.zeros((0, 2), np.float32),
    }


def _add_vouched(graph: Graph, rows: Ids, found: Applied, vouched: Vouched) -> None:
    """Let a person's rule speak on the rows that it concludes, if it is surer than what the data said."""
    rule, holders = vouched.rule, vouched.holders
    side, slot = rule.label & 1, 1 + 2 * rule.negative
    entities = rows[:, 2 * side]
    alike = (rows[:, 1] == rule.label >> 1) & (rows[:, 2 - 2 * side] == rule.constant)
    for at in np.flatnonzero(alike & np.isin(entities, holders)):
        grounds = body_facts(graph, rule, int(entities[at]), rule.constant)
        support, cases, confidence = vouched.counts(graph.neighbours(entities[at], rule.label))
        if grounds is None or (found.confidence[at, slot] > confidence and found.counts[at, slot, 1] > 20):
            continue
        found.rules[at, slot], found.counts[at, slot], found.facts[at, slot] = rule, (support, cases), NONE
        found.facts[at, slot, : len(grounds)] = np.reshape(grounds, (-1, 3))
        found.confidence[at, slot], found.vouched[at, slot] = confidence, True


def packed(value: object) -> NDArray[np.uint8]:
    return np.frombuffer(json.dumps(value).encode(), np.uint8).copy()


def unpacked(array: NDArray[np.uint8]) -> Any:
    return json.loads(array.tobytes())
