"""Mining: choose the path rules worth keeping, and count how traits occur together."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from kgagent.cores import in_threads
from kgagent.graph.arrays import Arrays
from kgagent.graph.index import Graph, Ids
from kgagent.graph.search import Longs
from kgagent.progress import task
from kgagent.rules import paths, traits
from kgagent.rules.discovery import bodies_between
from kgagent.rules.model import Rules, blank_book, packed
from kgagent.rules.updates import type_rows
from kgagent.rules.walks import Trail
from kgagent.settings import Effort


class Plan(NamedTuple):
    """For each label: facts sampled, bodies counted, rules kept. For each body: edges followed."""

    samples: int
    candidates: int
    kept: int
    budget: int


PLANS = {
    "fast": Plan(150, 30, 16, 20_000),
    "normal": Plan(500, 100, 40, 40_000),
    "best": Plan(1000, 300, 150, 100_000),
}
NEGATIVE = 8  # Negative rules kept for each relation.
TABLE, LABELS, TYPES = 2048, 1024, 256  # The most common traits in the table, and of two kinds among them.
COMMON = 8  # A value with fewer holders is read from the graph.


def mine(graph: Graph, effort: Effort = "normal") -> Rules:
    """Return the rules that hold in a graph. The same graph always gives the same rules."""
    plan = PLANS[effort]
    miner = Miner(graph)
    relations = range(len(graph.relations))
    with task("Finding rules", len(relations)) as advance:
        found = [np.zeros((0, 5), np.int32)]
        for rows in in_threads(lambda relation: miner.candidates(relation, plan), relations):
            found.append(rows)
            advance(1)
    table = miner.counted(np.concatenate(found), plan.budget)
    return Rules(_kept(table, plan).arrays() | miner.traits() | blank_book())


class Miner:
    """A graph with its edges grouped by label."""

    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        labels, owners = graph.edges.labels, graph.owners
        # A run is the edges of one entity with one label.
        self.runs = np.flatnonzero((np.diff(labels, prepend=-1) != 0) | (np.diff(owners, prepend=-1) != 0))
        lots = (owners[self.runs].astype(np.int64) + 1) * paths.lot(0) & paths.EVERYONE - 1
        order = np.lexsort((lots, labels[self.runs]))
        every = np.arange(2 * len(graph.relations) + 1)
        self.starts: Ids = owners[self.runs[order]]
        self.bounds: Longs = np.searchsorted(labels[self.runs[order]], every)
        self._facts = graph.triples[np.argsort(graph.triples[:, 1], kind="stable")]
        self._fact_bounds = np.searchsorted(self._facts[:, 1], np.arange(len(graph.relations) + 1))

    def facts(self, relation: int, most: int) -> Ids:
        """Return a fixed sample of a relation's facts."""
        low, high = self._fact_bounds[relation : relation + 2]
        chosen = np.random.default_rng(relation).choice(high - low, min(most, high - low), replace=False)
        return np.asarray(self._facts[low + chosen])

    def candidates(self, relation: int, plan: Plan) -> Ids:
        """Return rules worth counting as (head, first, second, third, negative), read from the head."""
        facts, label = self.facts(relation, plan.samples), 2 * relation
        if len(facts) < 3:
            return np.zeros((0, 5), np.int32)
        chosen, met = [], set()
        for side, pairs in enumerate((facts[:, ::2], facts[:, ::-2])):
            bodies, hits, mass = bodies_between(self.graph.edges, pairs)
            bodies = _reversed(bodies) if side else bodies
            length = (bodies >= 0).sum(axis=1)
            met |= set(map(tuple, bodies[length < 3].tolist()))
            worth = mass / np.sqrt(hits) * np.array([0, 1e6, 3, 1])[length]
            usable = np.flatnonzero((hits + (length == 1) >= 2) & ((length > 1) | (bodies[:, 0] != label)))
            chosen.append(bodies[usable[np.argsort(-worth[usable], kind="stable")[: plan.candidates]]])
        positive = np.unique(np.concatenate(chosen), axis=0).tolist()
        negative = [body for body in self._misleading(facts) if tuple(body) not in met][: 2 * NEGATIVE]
        rows = [[label, *body, 0] for body in positive] + [[label, *body, 1] for body in negative]
        return np.array(rows, np.int32).reshape(-1, 5)

    def _misleading(self, facts: Ids) -> list[list[int]]:
        """Return short bodies that often connect a head to some other tail of the relation."""
        offsets, _, neighbours = self.graph.edges
        heads, label = facts[:, 0], 2 * facts[0, 1] + 1
        tails = self.starts[self.bounds[label] : self.bounds[label + 1]]
        # Shuffled tails rarely lie next to the head, so neighbours that could be tails are tried too.
        steps = np.random.default_rng(0).integers(offsets[heads], offsets[heads + 1], (4, len(heads)))
        near = np.stack([np.tile(heads, 4), neighbours[steps.ravel()]], axis=1)
        shuffled = np.stack([heads, np.roll(facts[:, 2], 1)], axis=1)
        chosen: list[list[int]] = []
        for longest, pairs in enumerate((near[np.isin(near[:, 1], tails)], shuffled), 1):
            bodies, hits, _ = bodies_between(self.graph.edges, np.unique(pairs, axis=0), 2)
            often = np.flatnonzero((hits >= 8) & ((bodies >= 0).sum(axis=1) == longest))
            chosen += bodies[often[np.argsort(-hits[often], kind="stable")]].tolist()
        return chosen

    def counted(self, candidates: Ids, budget: int) -> paths.Paths:
        """Count (head, first, second, third, negative) rows from both ends."""
        rows = np.repeat(candidates[:, :4], 2, axis=0)
        rows[1::2, 0] ^= 1
        rows[1::2, 1:] = _reversed(rows[1::2, 1:])
        counts, cuts = np.zeros((len(rows), 3), np.int64), np.zeros(len(rows), np.int64)
        edges = self.graph.edges

        def work(part: Longs) -> int:
            found, limits = counts[part], cuts[part]
            paths.count(edges, rows[part], self.starts, self.bounds, budget, Trail.over(edges), found, limits)
            counts[part], cuts[part] = found, limits
            return len(part)

        with task("Counting rules", len(rows)) as advance:
            for size in in_threads(work, np.array_split(paths.by_body(rows), 1 + len(rows) // 1000)):
                advance(size)
        enabled, word = np.ones(len(candidates), bool), np.zeros((len(candidates), 2), np.float32)
        return paths.Paths(rows, counts, cuts, candidates[:, 4] == 1, enabled, word)

    def traits(self) -> Arrays:
        """Choose the common traits and count them."""
        graph, edges = self.graph, self.graph.edges
        tally = Counter(type for id in graph.entities for type in set(graph.name(id).types))
        types = sorted((type for type in tally if tally[type] >= 3), key=lambda type: (-tally[type], type))
        types = types[:TYPES]
        labels = np.argsort(-np.diff(self.bounds), kind="stable")[:LABELS]
        sizes = np.diff(self.runs, append=len(edges.labels))
        runs = np.flatnonzero((sizes >= COMMON) & np.isin(edges.labels[self.runs] ^ 1, labels))
        runs = self.runs[runs[np.argsort(-sizes[runs], kind="stable")[: TABLE - len(types) - len(labels)]]]
        kinds = _joined([np.full(len(types), traits.TYPE), labels, edges.labels[runs] ^ 1])
        values = _joined([np.arange(len(types)), np.full(len(labels), traits.ANY), graph.owners[runs]])
        order = np.lexsort((values, kinds))
        table = traits.Traits(
            kinds[order],
            values[order],
            np.zeros(len(order) ** 2, np.int32),
            type_rows(graph, range(len(graph.entities) if types else 0), types),
            np.zeros((0, 4), np.int32),
        )
        traits.tally(edges, table, traits.room_for(edges.offsets[1:] - edges.offsets[:-1]))
        return {f"traits.{name}": array for name, array in table._asdict().items()} | {"types": packed(types)}


def _joined(parts: Sequence[Longs | Ids]) -> Ids:
    return np.concatenate(parts).astype(np.int32)


def _reversed(bodies: Ids) -> Ids:
    places = (bodies >= 0).sum(axis=1, keepdims=True) - 1 - np.arange(3)
    return np.where(places >= 0, np.take_along_axis(bodies, places % 3, axis=1) ^ 1, -1).astype(np.int32)


def _kept(table: paths.Paths, plan: Plan) -> paths.Paths:
    """Keep each relation's most useful rules, as judged from either end, and its clearest negative ones."""
    support, _, known = table.counts.reshape(-1, 2, 3).transpose(2, 0, 1)
    confidence = support / (known + paths.DOUBT)
    worth = confidence * np.sqrt(support / table.cuts.reshape(-1, 2).clip(1))
    worth *= (support >= 2) & (confidence >= 0.002) & ~table.negative[:, None]
    clear = known.min(axis=1) * (table.negative & (support <= 0.002 * known).all(axis=1))
    relations = table.rows[::2, 0] >> 1
    keep = np.zeros(len(relations), bool)
    for score, most in (worth[:, 0], plan.kept), (worth[:, 1], plan.kept), (clear * (clear >= 30), NEGATIVE):
        order = np.lexsort((-score, relations))
        place = np.arange(len(order)) - np.searchsorted(relations[order], relations[order])
        keep[order[(place < most) & (score[order] > 0)]] = True
    return table.pick(np.flatnonzero(keep))
