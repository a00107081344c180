from dataclasses import replace

import numpy as np
import pytest

from kgagent.claims import Name
from kgagent.graph.arrays import patched
from kgagent.graph.index import Graph
from kgagent.rules import FEATURES, Rule, Rules, mine, paths


def said(graph, rules, *claim):
    """The text and counts of the rule in each filled slot."""
    found = rules.apply(graph, graph.extended([claim])[1])
    slots = np.flatnonzero(found.confidence[0]).tolist()
    return {s: (rules.describe(graph, Rule(*found.rules[0, s].tolist())), *found.counts[0, s]) for s in slots}


def test_a_missing_fact_follows_from_a_path_and_from_a_constant(world, rules):
    found = said(world, rules, "person0", "speaks", "language0")
    assert found[1][0].startswith("speaks(X, language0) ← ")
    assert "speaks(X, Y) ← born in(X, A), located in(A, B), language(B, Y)" in {
        rules.describe(world, rule) for rule in rules.path_rules()
    }
    assert found.keys() == {0, 1}


def test_a_type_predicts_a_value(world, rules):
    assert said(world, rules, "person40", "plays", "piano")[1] == (
        "plays(X, piano) ← type(X, pianist)",
        54,
        59,
    )


def test_negative_rules_speak_against(world, rules):
    assert said(world, rules, "person0", "parent", "person12")[2] == (
        "not parent(X, Y) ← parent(Y, X)",
        216,
        216,
    )
    text, support, cases = said(world, rules, "person40", "plays", "chess")[3]
    assert (text, support, cases) == ("not plays(X, chess) ← type(X, pianist)", 54, 54)


def test_the_missing_answer_ranks_first(world, rules):
    label = 2 * world.relations["speaks"]
    assert rules.rank(world, world.entities["person10"], label).argmax() == world.entities["language1"]
    scores = rules.rank(world, world.entities["language1"], label + 1)
    assert scores[world.entities["person10"]] > 5 * scores[world.entities["person20"]]


def test_the_same_graph_gives_the_same_rules(world, rules):
    again = mine(world).arrays()
    assert all(np.array_equal(array, again[name]) for name, array in rules.arrays().items())


def test_a_claim_does_not_depend_on_its_batch(world, rules):
    rows = np.random.default_rng(0).integers(-1, (len(world.entities), len(world.relations), 30), (200, 3))
    rows = np.concatenate([rows, world.triples[::9]])
    alone = [rules.apply(world, row[None]) for row in rows]
    for whole, parts in zip(rules.apply(world, rows), zip(*alone, strict=True), strict=True):
        np.testing.assert_array_equal(whole, np.concatenate(parts))


@pytest.mark.parametrize("size", [0, 1, 20])
def test_tiny_graphs_grow(world, size):
    graph = Graph.build(world.fact(*row) for row in world.triples[:size])
    rules = mine(graph)
    assert rules.apply(graph, np.zeros((0, 3), np.int32)).features.shape == (0, len(FEATURES))
    assert np.isnan(rules.apply(graph, np.full((1, 3), -1)).features).all()
    grown, rows = graph.extended([("new", "unheard of", "newer"), ("country0", "language", "newer")])
    grown, arrays = grown.changed(rows), dict(rules.arrays())
    patched(arrays, rules.update(graph, grown, rows, None))
    assert not Rules(arrays).apply(grown, rows).confidence.any()
    assert np.isfinite(Rules(arrays).rank(grown, int(rows[0, 0]), 2 * int(rows[0, 1]))).all()


def test_a_new_entity_brings_its_type(world, rules):
    names = {**world.names, "Ada": Name("Ada", "Ada", types=("pianist",))}
    after, rows = world.extended([("Ada", "age", "30")])
    after = replace(after, names=names).changed(rows)
    arrays = dict(rules.arrays())
    patched(arrays, rules.update(world, after, rows, None))
    assert said(after, Rules(arrays), "Ada", "plays", "piano")[1] == (
        "plays(X, piano) ← type(X, pianist)",
        54,
        60,
    )


def test_a_hub_is_sampled_and_its_rule_still_found():
    people = range(50_000)
    facts = [(f"p{n}", "born in", "Hub") for n in people] + [("Hub", "in", "Land")]
    graph = Graph.build(facts + [(f"p{n}", "citizen of", "Land") for n in people if n % 5])
    rules = mine(graph, "fast")
    assert rules.paths.cuts.min() < paths.EVERYONE / 10
    text, support, cases = said(graph, rules, "p0", "citizen of", "Land")[0]
    assert (text, support / cases) == (
        "citizen of(X, Y) ← born in(X, A), in(A, Y)",
        pytest.approx(0.8, abs=0.02),
    )
