import numpy as np
import pytest

from kgagent.embeddings import train
from kgagent.graph.index import Graph
from kgagent.rules import mine
from kgagent.verify import reranking
from kgagent.verify.prediction import Predictor, fit_blend, held_out


@pytest.fixture(scope="module")
def predictor(world):
    held = world.triples[::6]
    less = world.changed(removed=held)
    embedding = train(less, "fast")
    blend = fit_blend(less, held, embedding, mine(less, "fast"), "fast")
    assert blend
    return Predictor(world, embedding, mine(world, "fast"), blend)


def test_the_missing_tail_comes_first(world, predictor):
    answers, chances = predictor.candidates(world.entities["person10"], 2 * world.relations["speaks"], 3)
    assert world.entity_ids[answers[0]] == "language1"
    assert chances[0] > 0.5 > chances[1] >= chances[2]


def test_stored_answers_are_left_out(world, predictor):
    entity, label = world.entities["language1"], 2 * world.relations["speaks"] + 1
    answers, chances = predictor.candidates(entity, label, 10_000)
    assert not np.isin(answers, world.neighbours(entity, label)).any()
    assert chances.sum() == pytest.approx(1, abs=1e-4)
    assert {world.entity_ids[answer] for answer in answers[:12]} >= {"person10", "person40", "person70"}


@pytest.mark.parametrize("facts", [[("a", "r", "a")], [("a", "r", "b"), ("b", "r", "c")]])
def test_tiny_graphs_and_newer_entities(facts):
    graph = Graph.build(facts)
    embedding, rules = train(graph, "fast"), mine(graph)
    blend = fit_blend(graph, held_out(graph), embedding, rules, "fast")
    answers, _ = Predictor(graph, embedding, rules, blend).candidates(0, 0, 5)
    assert len(answers) == len(graph.entities) - 1
    grown, _ = graph.extended([("new", "other", "a")])
    _, chances = Predictor(grown, embedding, rules, blend).candidates(len(graph.entities), 2, 5)
    assert chances.sum() == pytest.approx(1)


def test_the_network_learns_what_the_prior_lacks():
    rng = np.random.default_rng(0)
    features = rng.normal(size=(1500, 6, 3)).astype(np.float32)
    labels = rng.integers(2, size=1500).astype(np.int32)
    features[..., 2] = np.nan
    truth = (features[..., 0] * (2 * labels[:, None] - 1)).argmax(axis=1)
    lists = reranking.Lists(labels, np.zeros((1500, 6), np.float32), features)
    network = reranking.fit(lists.pick(np.arange(1200)), np.eye(6, dtype=np.float32)[truth[:1200]], 2)
    chances = reranking.probabilities(network, lists.pick(np.arange(1200, 1500)))
    assert (chances.argmax(axis=1) == truth[1200:]).mean() > 0.8
