import numpy as np
import pytest

from eval.metrics import scores
from kgagent.verify import fusion, trees
from kgagent.verify.findings import Findings
from kgagent.verify.fusion import Fusion
from kgagent.verify.logistic import sigmoid


def stage(log_odds, features=None):
    features = np.zeros((len(log_odds), 0)) if features is None else features
    return Findings(np.asarray(log_odds, float), np.asarray(features, np.float32), [()] * len(log_odds))


def world(size, seed, skew=(0, 0), hidden=0.0):
    """Claims whose stages are calibrated, but for a skew by relation and what two features add."""
    rng = np.random.default_rng(seed)
    kinds, features = rng.integers(len(skew), size=size), rng.normal(size=(size, 4))
    labels = rng.random(size) < sigmoid(np.array(skew, float)[kinds])
    signs = np.where(labels, 1, -1)
    graph, text = rng.normal(signs * 0.5, 1, (2, size))
    features[:, 0] = np.where(rng.random(size) < hidden, signs * features[:, 1], features[:, 0])
    findings = {"graph": stage(graph, features), "text": stage(text)}
    return findings, [f"r{kind}" for kind in kinds], labels


def taught(findings, relations, labels, representative=True):
    return Fusion(fusion.fit(findings, relations, labels, np.full(len(labels), representative)))


def loss(model, findings, relations, labels):
    return np.logaddexp(0, model.fuse(findings, relations)[0] * np.where(labels, -1, 1)).mean()


def test_trees_learn_an_interaction_and_their_contributions_add_up():
    rng = np.random.default_rng(0)
    features = rng.normal(size=(2000, 3)).astype(np.float32)
    features[::7, 0] = np.nan
    labels = np.isnan(features[:, 0]) | ((features[:, 0] > 0) & (features[:, 1] > 0))
    folds = np.arange(2000) % 2
    model, held_out = trees.fit(features, labels, folds, feature_fraction=1, num_iterations=60)
    assert ((held_out > 0) == labels).mean() > 0.98
    shares = trees.contributions(model, features)
    assert shares.sum(axis=1) == pytest.approx(trees.predict(model, features), abs=1e-5)
    assert np.abs(shares[:, 2]).mean() < 0.05 * np.abs(shares[:, 0]).mean()


def test_untaught_fusion_is_a_plain_sum():
    findings = {"graph": stage([1, np.nan]), "llm:any": stage([0.5, -2])}
    assert Fusion({}).fuse(findings, ["a", "b"])[0].tolist() == [1.5, -2]
    assert Fusion({}).fuse({}, ["a"], 0.8)[0] == pytest.approx([np.log(4)])


@pytest.mark.parametrize("skew", [(0, 0, 0, 0), (2, -2, 2, -2)])
def test_thirty_labels_gain_from_a_skew_and_cost_little_without_one(skew):
    test = world(4000, 99, skew)
    gains = [loss(Fusion({}), *test) - loss(taught(*world(30, seed, skew)), *test) for seed in range(10)]
    assert np.mean(gains) > (0.04 if any(skew) else -0.025)


def test_many_labels_teach_what_the_features_hold_and_stay_calibrated():
    model = taught(*world(3000, 0, (1, -1), hidden=0.8))
    findings, relations, labels = test = world(6000, 1, (1, -1), hidden=0.8)
    assert loss(model, *test) < loss(Fusion({}), *test) - 0.15
    log_odds, moved = model.fuse(findings, relations)
    assert scores(sigmoid(log_odds), labels)["ece"] < 0.025
    assert sum(moved.values()) == pytest.approx(log_odds)
    one = {name: stage(found.log_odds[5:6], found.features[5:6]) for name, found in findings.items()}
    assert model.fuse(one, relations[5:6])[0][0] == log_odds[5]


def test_a_given_prior_replaces_the_taught_base_rates():
    model = taught(*world(400, 0, (3, -3)))
    findings, relations, _ = world(2000, 1, (3, -3))
    first = np.array(relations) == "r0"
    assert model.fuse(findings, relations)[0][first].mean() > 3
    assert abs(model.fuse(findings, relations, 0.5)[0][first].mean() - 0.9) < 0.7
    assert (model.fuse(findings, relations, 0.5)[1]["prior"] == 0).all()


def test_biased_labels_set_no_base_rate():
    model = taught(*world(400, 0, (-3, -3)), representative=False)
    findings, relations, _ = world(2000, 1)
    log_odds, moved = model.fuse(findings, relations)
    assert not moved["prior"].any()
    assert abs(log_odds.mean()) < 0.1


@pytest.mark.parametrize("representative", [True, False])
def test_labels_of_one_class_teach_nothing(representative):
    findings, relations, _ = world(200, 0)
    assert fusion.fit(findings, relations, np.zeros(200, bool), np.full(200, representative)) == {}


def test_what_was_not_taught_stays_as_it_was():
    model = taught(*world(300, 0, (3, 3)))
    features = np.ones((1, 4))
    assert model.fuse({"graph": stage([1], features)}, ["other"])[0] == [1]
    assert model.fuse({"llm:new": stage([-1])}, ["r0"])[0] == [-1]
    assert model.fuse({"graph": stage([1], features * [1, 1, 1, np.nan])}, ["r0"])[0] == [1]
    assert model.fuse({"graph": stage([1], np.ones((1, 5)))}, ["r0"])[0] == [1]
    assert model.fuse({"graph": stage([1], features), "text": stage([np.nan])}, ["r0"])[0] > 2


def test_a_base_rate_alone_decides_nothing():
    model = taught(*world(400, 0, (5, 5)))
    log_odds, _ = model.fuse({"graph": stage([0], np.full((1, 4), np.nan))}, ["r0"])
    assert 0.5 < sigmoid(log_odds)[0] < 0.9


def test_a_few_hundred_labels_teach_an_interaction():
    test = world(4000, 1, hidden=0.9)
    assert loss(taught(*world(400, 0, hidden=0.9)), *test) < loss(Fusion({}), *test) - 0.03


@pytest.mark.parametrize("size", [250, 2500])
def test_many_features_that_hold_nothing_cost_little(size):
    def noisy(size, seed):
        findings, relations, labels = world(size, seed)
        noise = np.random.default_rng(seed + 1).normal(size=(size, 100))
        return {"graph": stage(findings["graph"].log_odds, noise)}, relations, labels

    test = noisy(4000, 9)
    assert loss(taught(*noisy(size, 0)), *test) < loss(Fusion({}), *test) + 0.01


def test_a_claim_that_lacks_only_an_optional_measurement_is_of_the_taught_kind():
    findings, relations, labels = world(400, 0, skew=(-2, -2))
    del findings["text"]
    model, graph = taught(findings, relations, labels), findings["graph"]
    graph.features[:, 3] = np.nan
    assert not model.fuse(findings, relations)[1]["prior"].any()
    findings["graph"] = Findings(graph.log_odds, graph.features, graph.points, optional=[3])
    assert (model.fuse(findings, relations)[1]["prior"] < -1).all()
