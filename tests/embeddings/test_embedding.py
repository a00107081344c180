import numpy as np
import pytest

from kgagent.embeddings import Embedding, train
from kgagent.graph.index import Graph


def column(features, name):
    return features[:, Embedding.FEATURES.index(name)]


def test_features_are_exact_when_the_panel_holds_every_entity():
    graph = Graph.build((f"e{n}", f"r{n % 2}", f"e{n * 7 % 30}") for n in range(40))
    embedding, rows = train(graph), np.array([[0, 0, 5], [3, 1, 9], [7, 1, 7]], np.int32)
    features = embedding.features(rows)
    for side, inverse in ("tail", 0), ("head", 1):
        scores = embedding.scores(rows[:, 2 * inverse], 2 * rows[:, 1] + inverse)
        own = scores[np.arange(3), rows[:, 2 - 2 * inverse]]
        expected = own - np.logaddexp.reduce(scores, axis=1), np.log1p((scores > own[:, None]).sum(1))
        np.testing.assert_allclose(column(features, f"{side} log probability"), expected[0], atol=1e-4)
        np.testing.assert_allclose(column(features, f"{side} log rank"), expected[1], atol=1e-4)


@pytest.mark.parametrize("model", ["complex", "rotath"])
def test_a_rows_features_do_not_depend_on_its_batch(model, graph):
    embedding, rows = train(graph, "fast", model=model), graph.triples[::2]
    singly = np.concatenate([embedding.features(row[None]) for row in rows[::10]])
    assert np.array_equal(singly, embedding.features(rows)[::10])


def test_true_claims_outscore_plausible_errors(world, embedding, hidden):
    wrong = embedding.corrupt(world, hidden, 2, 1, np.random.default_rng(0))
    assert (embedding.score(hidden) > embedding.score(wrong)).mean() > 0.9
    for name in "tail log probability", "tail margin", "tail quantile", "head deviation":
        assert (
            column(embedding.features(hidden), name) > column(embedding.features(wrong), name)
        ).mean() > 0.9


def test_what_is_unknown_gets_nan(embedding):
    rows = np.array([[-1, 0, 1], [0, -1, 1], [0, 0, 9999], [0, 99, 1], [0, 0, 1]], np.int32)
    assert np.isnan(embedding.features(rows)).all(axis=1).tolist() == [True] * 4 + [False]
    assert np.isnan(embedding.score(rows)).tolist() == [True] * 4 + [False]
    assert np.isnan(embedding.scores(rows[:, 0], 2 * rows[:, 1])[:, 0]).tolist() == [
        True,
        True,
        False,
        True,
        False,
    ]


@pytest.mark.parametrize("side", [0, 2])
def test_corruptions_are_of_the_right_type_and_not_facts(side, graph, embedding):
    rows = graph.triples
    wrong = embedding.corrupt(graph, rows, side, 2, np.random.default_rng(0))
    assert not graph.contains(wrong).any()
    assert np.array_equal(np.delete(wrong, side, 1), np.delete(rows, side, 1))
    assert set(map(tuple, wrong[:, [1, side]])) <= set(map(tuple, rows[:, [1, side]]))


def test_colder_corruptions_are_more_plausible(graph, embedding):
    cold, hot = (embedding.corrupt(graph, graph.triples, 0, t, np.random.default_rng(0)) for t in (0.5, 50))
    assert embedding.score(cold).mean() > embedding.score(hot).mean() + 1


def test_a_fact_without_alternatives_has_no_corruption():
    graph = Graph.build([("a", "r", "b")])
    assert train(graph).corrupt(graph, graph.triples, 2, 1, np.random.default_rng(0)).tolist() == [[0, 0, -1]]
