from contextlib import contextmanager
from dataclasses import replace

import numpy as np
import pytest

from eval.ranking import ranking_scores, ranks
from kgagent import progress
from kgagent.claims import Name
from kgagent.embeddings import train
from kgagent.embeddings.plans import Plan
from kgagent.embeddings.processors import Torch
from kgagent.embeddings.training import follow
from kgagent.graph.index import Graph


@pytest.mark.parametrize("model", ["complex", "rotath"])
def test_hidden_facts_rank_first(model, world, graph, hidden):
    tails, _ = ranks(train(graph, "fast", model=model).scores, hidden, world)
    assert (tails == 1).mean() > 0.9


def test_torch_trains_as_well(world, graph, hidden):
    tails, _ = ranks(follow(Plan.choose(graph, "fast"), graph, on=Torch("cpu")).scores, hidden, world)
    assert (tails == 1).mean() > 0.9


def test_the_same_graph_gives_the_same_arrays(graph, embedding):
    again = train(graph, "fast").arrays()
    assert all(np.array_equal(again[name], array) for name, array in embedding.arrays().items())


@pytest.mark.parametrize("model", ["complex", "rotath"])
@pytest.mark.parametrize(
    "facts",
    [
        [],
        [("a", "r", "a")],
        [("a", "r", "b")],
        [(f"e{n}", f"r{n % 3}", f"e{n + 1}") for n in range(20)],
        [(f"e{n}", "r", "hub") for n in range(300)],
    ],
    ids=["empty", "loop", "one", "twenty", "star"],
)
def test_odd_graphs_get_finite_features(facts, model):
    graph = Graph.build(facts)
    features = train(graph, "fast", model=model).features(graph.triples)
    assert len(features) == len(facts)
    assert np.isfinite(features).all()


def test_training_stops_early_when_there_is_nothing_to_learn():
    noise = np.random.default_rng(0).integers(150, size=(6500, 2))
    graph, reports = Graph.build((f"e{h}", "r", f"e{t}") for h, t in noise), []

    @contextmanager
    def listen(title, total):
        yield reports.append
        assert sum(reports) == total

    token = progress.listener.set(listen)
    follow(Plan.choose(graph, "fast")._replace(width=32, epochs=10), graph)
    progress.listener.reset(token)
    assert max(reports) > 1


def test_text_places_an_entity_without_facts(graph):
    wider, rows = graph.extended([(f"person{p}", "speaks", f"language{p % 6}") for p in range(360, 372)])
    best = train(wider, "fast").scores(rows[:, 0], 2 * rows[:, 1]).argmax(1)
    assert best.tolist() == rows[:, 2].tolist()


def test_meaningless_names_are_ignored(graph):
    rng = np.random.default_rng(0)
    names = {id: Name(id, "".join(rng.choice(list("abcdefg"), 3))) for id in graph.entities}
    assert not len(train(replace(graph, names=names), "fast").arrays()["words"])


def test_ranks_filter_known_facts_and_share_ties():
    known = Graph.build([("a", "r", "b"), ("a", "r", "c"), ("d", "r", "e")])
    scores = np.array([1, 1, 5, 2, np.nan])
    found = ranks(lambda entities, _: np.tile(scores, (len(entities), 1)), known.triples[[0, 2]], known)
    assert found.tolist() == [[2.5, 5], [3.5, 2]]
    assert ranking_scores(lambda e, _: np.zeros((len(e), 5)), known.triples[2:], known)["mrr"] == 1 / 3
