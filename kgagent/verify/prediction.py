"""Which entity is missing from a fact? The embedding and the rules shortlist; a fitted network reorders."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from kgagent.compiled import compiled, vectorised
from kgagent.cores import in_threads
from kgagent.embeddings import Embedding
from kgagent.graph.arrays import Arrays
from kgagent.graph.index import Edges, Graph, Ids
from kgagent.graph.search import span, wide
from kgagent.progress import task
from kgagent.rules import Rules
from kgagent.rules.ranking import Poll
from kgagent.settings import Effort
from kgagent.verify import reranking
from kgagent.verify.reranking import Floats, Lists

SHORTLIST = 48
QUESTIONS = {"fast": 1000, "normal": 4000, "best": 40_000}  # The most that the blend is fitted on.
HOPS = 5
PEERS = 24  # The most entities that one is compared with.


class Shortlist(NamedTuple):
    """The likeliest answers to one question. `prior` and `features` have one more row, for all the rest.

    Attributes:
        everyone: Each entity's probability before reordering; 0 for the answers that the graph has.
    """

    entities: NDArray[np.int64]
    everyone: Floats
    prior: Floats
    features: Floats


class Predictor:
    """Ranks the missing ends of facts. `blend` comes from `fit_blend`; with none, the two count equally.

    A probability is an entity's chance of being the answer, given that the graph lacks one. So they add
    up to 1, even if several answers are true, or none.
    """

    def __init__(self, graph: Graph, embedding: Embedding, rules: Rules, blend: Arrays) -> None:
        self._graph, self._embedding, self._rules, self._blend = graph, embedding, rules, blend
        self._degrees = np.diff(graph.edges.offsets)
        self._vectors = embedding.arrays()["entities"]

    def candidates(self, entity: int, label: int, limit: int) -> tuple[Ids, Floats]:
        """Return the likeliest entities that `entity` has no such edge to yet, and their probabilities."""
        chances = self.probabilities(np.array([entity], np.int32), np.array([label], np.int32))[0]
        best = np.argsort(-chances, kind="stable")[: min(limit, np.count_nonzero(chances))]
        return best.astype(np.int32), chances[best]

    def probabilities(self, entities: Ids, labels: Ids) -> Floats:
        """Return (n, entities) for n questions, fastest if they are sorted by label."""
        chances = np.zeros((len(entities), len(self._degrees)), np.float32)
        for at, found in enumerate(self.shortlists(entities, labels)):
            lists = Lists(labels[at : at + 1], found.prior[None], found.features[None])
            shares = reranking.probabilities(self._blend, lists)[0]
            chances[at] = found.everyone * (shares[-1] / np.exp(found.prior[-1]))
            chances[at, found.entities] = shares[:-1] * (found.everyone[found.entities] > 0)
        return np.asarray(chances / chances.sum(axis=1, keepdims=True).clip(1e-30))

    def shortlists(self, entities: Ids, labels: Ids) -> Iterator[Shortlist]:
        logits = self._embedding.scores(entities, labels)
        for at, (entity, label) in enumerate(zip(entities.tolist(), labels.tolist(), strict=True)):
            if at == 0 or label != labels[at - 1]:
                poll = self._rules.poll(self._graph, label)
            yield self._shortlist(entity, label, logits[at], poll)

    def _shortlist(self, entity: int, label: int, logits: Floats, poll: Poll) -> Shortlist:
        graph = self._graph
        known = graph.neighbours(entity, label)
        votes = poll.votes(entity)
        odds = poll.scores(votes)
        # An entity that is newer than the vectors, or has none, is left to the rules.
        logits = np.fmax(np.pad(logits, (0, len(odds) - len(logits)), constant_values=np.nan), -1e3)
        usual = logits[known].clip(-30).mean() if len(known) else np.nan
        logits[known] = -1e4
        learned, ruled = np.exp((logits - logits.max()).clip(-30)), np.square(odds + np.float32(1e-6))
        learned[known] = ruled[known] = 0
        learned, ruled = (part / max(part.sum(), 1e-30) for part in (learned, ruled))
        everyone = (learned + ruled) / 2
        size = min(SHORTLIST, len(everyone))
        top = np.argpartition(-everyone, size - 1)[:size]
        prior = np.log(np.append(everyone[top], max(1 - everyone[top].sum(), 1e-5)) + 1e-20, dtype=np.float32)

        rows = np.stack([np.full(size, entity), np.full(size, label >> 1), top], axis=1).astype(np.int32)
        rows = np.ascontiguousarray(rows[:, ::-1] if label & 1 else rows)
        own = [learned[top], ruled[top], odds[top], poll.free[top]]
        counts = [poll.given[top], self._degrees[top], _places(learned[top]), _places(ruled[top])]
        each = np.column_stack(
            [
                np.log(np.column_stack([*own, votes[top], _nearness(graph.edges, entity, top)]) + 1e-5),
                np.log1p(np.column_stack(counts)),
                votes[top, ::2],
                votes[top, ::2] - votes[top, ::2].max(axis=0),
                logits[top].clip(-30),
                (logits[top] - logits.max()).clip(-30),
                logits[top].clip(-30) - usual,
                top == entity,
                _likeness(graph.edges, self._vectors, entity, label, top),
                self._embedding.score(rows),
                _squashed(self._rules.evidence(graph, rows, label & 1)),
            ]
        )
        question = label & 1, *np.log1p([len(known), self._degrees[entity], odds[top].max()]), learned.max()
        features = np.column_stack(
            [
                np.vstack([each, np.full(each.shape[1], np.nan)]),
                prior.clip(-15),
                np.arange(size + 1) == size,
                np.tile(question, (size + 1, 1)),
            ]
        )
        return Shortlist(top, everyone, prior, features.astype(np.float32))


def held_out(graph: Graph) -> Ids:
    """Return a fixed few facts to fit the blend on: too few to be missed, and enough to learn from."""
    size = min(len(graph) // 20, 15_000)
    return graph.triples[np.sort(np.random.default_rng(0).choice(len(graph), size, replace=False))]


def fit_blend(graph: Graph, held: Ids, embedding: Embedding, rules: Rules, effort: Effort) -> Arrays:
    """Learn how far to trust each signal, from `held` rows that neither graph nor models have seen."""
    answered = graph.changed(removed=graph.triples).changed(added=held)
    asked = np.unique(np.stack([answered.edges.labels, answered.owners], axis=1), axis=0)
    asked = asked[np.sort(np.random.default_rng(0).permutation(len(asked))[: QUESTIONS[effort]])]
    if not len(asked):
        return {}
    predictor = Predictor(graph, embedding, rules, {})

    def listed(part: Ids) -> list[tuple[Floats, Floats, Floats]]:
        labels, entities = np.ascontiguousarray(part.T)
        found = []
        for entity, label, short in zip(
            entities, labels, predictor.shortlists(entities, labels), strict=True
        ):
            true = answered.neighbours(entity, label)
            hits = np.isin(short.entities, true)
            answers = np.append(hits, len(true) - hits.sum()).astype(np.float32)
            # A hub's many answers would drown out the other questions of a batch.
            found.append((short.prior, short.features, answers * min(1, 8 / len(true))))
        return found

    lists = []
    with task("Learning to predict", len(asked)) as advance:
        each = int(np.clip(4e6 // len(graph.entities), 1, 128))  # Bounds the scores held at once.
        for found in in_threads(listed, np.array_split(asked, -(-len(asked) // each))):
            lists += found
            advance(len(found))
    prior, features, answers = map(np.stack, zip(*lists, strict=True))
    del lists
    return reranking.fit(Lists(asked[:, 0], prior, features), answers, 2 * len(graph.relations))


def _places(scores: Floats) -> NDArray[np.int64]:
    return np.asarray((scores > scores[:, None]).sum(axis=1))


def _squashed(features: Floats) -> Floats:
    """Put counts and small probabilities alike on a scale that a network can use."""
    return np.asarray(np.arcsinh(10 * features))


@compiled
def _nearness(edges: Edges, start: int, targets: NDArray[np.int64]) -> Floats:
    """Return a random walk's chance of being at each target after each hop. Faint branches are dropped."""
    offsets, _, neighbours = edges
    found = np.zeros((len(targets), HOPS), np.float32)
    mass, nodes = np.zeros((2, len(offsets)), np.float32), np.empty((2, len(offsets)), np.int32)
    nodes[0, 0], mass[0, start], size = start, 1, 1
    for hop in range(HOPS):
        now, then, reached = hop & 1, 1 - (hop & 1), 0
        for place in range(size):
            node = nodes[now, place]
            share = mass[now, node] / max(offsets[node + 1] - offsets[node], 1)
            mass[now, node] = 0
            for edge in range(offsets[node], offsets[node + 1] if share > 3e-5 else 0):
                ahead = np.uint32(neighbours[edge])
                nodes[then, reached] = ahead
                reached += mass[then, ahead] == 0
                mass[then, ahead] += share
        size = reached
        for target in range(len(targets)):
            found[target, hop] = mass[then, targets[target]]
    return found


@vectorised
def _cosine(vectors: Floats, one: int, other: int) -> float:
    """A loop, since `np.dot` in compiled code would load SciPy."""
    both = first = second = np.float32(0)
    for k in range(vectors.shape[1] if max(one, other) < len(vectors) else 0):
        a, b = vectors[one, k], vectors[other, k]
        both, first, second = both + a * b, first + a * a, second + b * b
    return float(both / np.sqrt(first * second + 1e-12))


@compiled
def _likeness(edges: Edges, vectors: Floats, entity: int, label: int, targets: NDArray[np.int64]) -> Floats:
    """Return the best and mean cosine of each target to the entity's answers, and of the entity to the
    target's askers; then that of the two themselves."""
    offsets, labels, neighbours = edges
    found = np.full((len(targets), 5), np.nan, np.float32)
    for place, target in enumerate(targets):
        for side in range(2):
            one, other = (target, entity) if side else (entity, target)
            low, high = span(offsets, labels, one, label ^ side)
            if high > low:
                peers = range(low, high, 1 + (high - low - 1) // PEERS)
                best, total = -1.0, 0.0
                for edge in peers:
                    cosine = _cosine(vectors, other, wide(neighbours[edge]))
                    best, total = max(best, cosine), total + cosine
                found[place, 2 * side], found[place, 2 * side + 1] = best, total / len(peers)
        found[place, 4] = _cosine(vectors, entity, target)
    return found
