import numpy as np

from kgagent.verify.structure import FEATURES, scoring


def test_wrong_facts_among_the_examples_do_not_blunt_the_most_suspect():
    """The first feature is the log-odds of truth, and one fact in twenty-five is wrong."""
    rng, size = np.random.default_rng(0), 8000
    labels = np.arange(size) % 2 == 0
    true = labels & (rng.random(size) > 0.04)
    rows = np.column_stack([np.arange(size), np.zeros(size), np.arange(size)]).astype(np.int32)
    features = np.zeros((size, len(FEATURES)), np.float32)
    features[:, 0] = rng.normal(np.where(true, 4.5, -4.5), 3)
    blatant, clear = features[:, 0] < -6, features[:, 0] > 2

    plain, sifted = (
        scoring.score(scoring.fit(rows, features, labels, sifted=sifted), rows[:, 1], features)
        for sifted in (False, True)
    )
    assert sifted[blatant].mean() < plain[blatant].mean() - 0.5
    assert sifted[clear].mean() > 2


def test_a_mistake_stored_in_both_directions_does_not_support_itself(judge):
    facts = []
    for person in range(300):
        firm = 1 if person == 0 else person % 30
        facts += [(f"p{person}", "works for", f"f{firm}"), (f"f{firm}", "employs", f"p{person}")]
        facts += [(f"p{person}", "has office in", f"b{person % 30}")]
    judged = judge([*facts, *((f"b{firm}", "houses", f"f{firm}") for firm in range(30))])
    probability, points = judged("p0", "works for", "f1")
    assert probability < 0.75 < 0.9 < judged("p1", "works for", "f1")[0]
    assert probability < 0.5 or "copies of one statement" in points[-1].sentence
