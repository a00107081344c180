import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from eval.ranking import ranks
from kgagent.embeddings import Embedding, train
from kgagent.graph.index import Graph

SURPRISE = ("person100", "knows", "person101")


def chance(embedding, rows):
    return embedding.features(rows)[:, Embedding.FEATURES.index("tail log probability")]


def answer(graph, embedding, head, relation):
    scores = embedding.scores(np.array([graph.entities[head]]), np.array([2 * graph.relations[relation]]))
    return graph.entity_ids[scores.argmax()]


@pytest.mark.parametrize("model", ["complex", "rotath"])
def test_a_fact_is_learned_and_unlearned(model, graph, change):
    before = train(graph, "fast", model=model)
    grown, learned, row = change(graph, before, add=[SURPRISE])
    _, forgotten, _ = change(grown, learned, remove=[SURPRISE])
    assert chance(learned, row) > chance(before, row) + 1
    assert chance(forgotten, row) < chance(learned, row) - 0.5


def test_one_fact_moves_only_its_entities_and_leaves_the_embedding_alone(graph, embedding):
    graph, row = graph.extended([SURPRISE])
    kept = {name: array.copy() for name, array in embedding.arrays().items()}
    patch, again = (embedding.update(graph.changed(row), row) for _ in range(2))
    assert patch["entities"][0].tolist() == sorted(row[0, ::2])
    assert "labels" not in patch
    assert np.array_equal(patch["entities"][1], again["entities"][1])
    assert all(np.array_equal(kept[name], array) for name, array in embedding.arrays().items())


def test_no_change_is_an_empty_patch(graph, embedding):
    assert embedding.update(graph) == {}


def test_new_entities_are_placed_outward_from_the_known_graph(graph, embedding, change):
    facts = [("far", "lives in", "new town"), ("new town", "in", "country3"), ("near", "lives in", "city2")]
    graph, embedding, _ = change(graph, embedding, add=facts)
    assert answer(graph, embedding, "near", "speaks") == "language2"
    assert answer(graph, embedding, "far", "speaks") == "language3"


def test_a_new_entity_without_known_neighbours_is_placed_by_its_text(graph, embedding, change):
    graph, embedding, _ = change(graph, embedding, add=[("person365", "knows", "person371")])
    assert answer(graph, embedding, "person365", "speaks") == "language5"


@pytest.mark.parametrize("count", [18, 180], ids=["small", "large"])
def test_a_new_relation_generalises(count, graph, embedding, change):
    facts = [(f"person{p}", "writes in", f"language{p % 6}") for p in range(count)]
    graph, embedding, _ = change(graph, embedding, add=facts)
    found = [answer(graph, embedding, f"person{p}", "writes in") for p in range(200, 212)]
    assert found == [f"language{p % 6}" for p in range(200, 212)]


def test_old_knowledge_survives_many_updates(world, graph, embedding, hidden, change):
    for p in range(60):
        graph, embedding, _ = change(graph, embedding, add=[(f"person{p}", "knows", f"person{p + 120}")])
    assert (ranks(embedding.scores, hidden, world)[0] == 1).mean() > 0.9


def test_a_large_removal_is_unlearned(graph, embedding, change):
    rows = graph.triples[graph.triples[:, 1] == graph.relations["knows"]][:200]
    _, after, _ = change(graph, embedding, remove=[graph.fact(*row) for row in rows])
    assert chance(after, rows).mean() < chance(embedding, rows).mean() - 1


FACT = st.tuples(st.sampled_from("abcde"), st.sampled_from("rs"), st.sampled_from("abcde"))


@settings(max_examples=15, deadline=None, derandomize=True, database=None)
@given(changes=st.lists(st.sets(FACT, max_size=3), max_size=4))
def test_arrays_follow_a_graph_from_nothing_and_back(changes, change):
    graph, stored = Graph.build(), set()
    embedding = train(graph)
    for flipped in [*changes, None]:
        flipped = set(stored) if flipped is None else flipped
        graph, embedding, _ = change(graph, embedding, sorted(flipped - stored), sorted(flipped & stored))
        stored ^= flipped
        arrays = embedding.arrays()
        assert arrays["degrees"].tolist() == np.diff(graph.edges.offsets).tolist()
        assert len(arrays["entities"]) == len(arrays["entity_inertia"]) == len(graph.entities)
        assert len(arrays["labels"]) == len(arrays["panel"]) == 2 * len(graph.relations)
        assert all(np.isfinite(array).all() for array in arrays.values())
        assert np.isfinite(embedding.features(graph.triples)).all()


def test_scoring_and_updating_import_nothing_heavy(tmp_path):
    np.savez(tmp_path / "arrays.npz", **train(Graph.build([("a", "r", "b")])).arrays())
    script = """
import sys, numpy
from kgagent.embeddings import Embedding
from kgagent.graph.index import Graph
graph = Graph.build([("a", "r", "b"), ("b", "r", "c")])
embedding = Embedding(dict(numpy.load(sys.argv[1])))
embedding.features(graph.triples), embedding.update(graph, graph.triples[1:])
assert not {"torch", "scipy.sparse"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script, tmp_path / "arrays.npz"], check=True)
