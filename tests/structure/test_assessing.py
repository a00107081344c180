import numpy as np
import pytest

from kgagent.verify.structure import FEATURES, SIGNALS

UNSTORED = [
    (f"p{person}", "speaks", f"tongue{(person + shift) % 6}")
    for shift in (0, 1)
    for person in range(180, 200)
]


def test_it_learns_with_no_labels_and_shows_why(world):
    assert world.structure.calibrated
    found = world.assess(UNSTORED)
    assert found.log_odds[:20].min() > 2.2
    assert np.median(found.log_odds[20:]) < -2.2
    chain = (
        ("p180", "born in", "town12"),
        ("town12", "located in", "land0"),
        ("land0", "official language", "tongue0"),
    )
    assert chain in [item.facts for point in found.points[0] for item in point.evidence]
    assert "Person 180 was born in Town 12" in found.points[0][0].sentence
    assert ("p180", "speaks", "tongue0") in [point.suggestion for point in found.points[20]]


def test_evidence_is_stored_and_never_the_claim_itself(world):
    stored = [world.graph.fact(*row) for row in world.graph.triples.tolist()]
    cited = 0
    for claim, points in zip(stored + UNSTORED, world.assess(stored + UNSTORED).points, strict=True):
        facts = {fact for point in points for item in point.evidence for fact in item.facts}
        assert facts <= set(stored) - {claim}
        cited += len(facts)
    assert cited > len(stored)


@pytest.mark.parametrize("fact", [("p3", "speaks", "tongue3"), ("p7", "born in", "town7")])
def test_a_stored_fact_is_measured_as_if_absent(world, fact):
    columns = [FEATURES.index(name) for signal in ("peers", "names", "counts") for name in SIGNALS[signal]]
    with_it, without = (
        judge.assess([fact]).features[0, columns] for judge in (world, world.changed(removed=[fact]))
    )
    np.testing.assert_allclose(with_it, without, rtol=1e-5)


def test_an_accepted_error_does_not_support_itself(world):
    error = "p181", "speaks", "tongue4"
    assert world.changed([error])(*error)[0] < 0.1


def test_an_accepted_fact_bears_on_the_next_claim(world):
    assert world("Zoe", "speaks", "tongue2") == (0.5, [])
    after = world.changed([("Zoe", "born in", "town2"), ("Zoe", "likes", "dish1")])
    assert after("Zoe", "speaks", "tongue2")[0] > 0.8 > 0.2 > after("Zoe", "speaks", "tongue3")[0]
    assert world("Zoe", "speaks", "tongue2") == (0.5, [])


def test_new_things_are_ordinary(world):
    found = world.assess(
        [("Zoe", "likes", "dish1"), ("p1", "likes", "soup"), ("p1", "admires", "p2"), ("x", "y", "z")]
    )
    assert not found.log_odds.any()
    assert np.isnan(found.features).all()


def test_swapped_ends_are_recognised_though_the_reverse_is_not_stored(world):
    probability, (point, *_) = world("tongue1", "speaks", "p181")
    assert probability < 0.1
    assert (point.reason, point.suggestion) == ("reversed", ("p181", "speaks", "tongue1"))
    assert ("p181", "speaks", "tongue2") not in [
        point.suggestion for point in world("tongue2", "speaks", "p181")[1]
    ]


def test_a_wrong_type_refutes(world):
    probability, points = world("town1", "likes", "dish1")
    assert probability < 0.02
    assert "all 200 typed heads of “likes” are of type person" in points[0].sentence


def test_a_claim_does_not_depend_on_its_batch(world):
    claims = [
        *UNSTORED[::7],
        ("p180", "likes", "dish3"),
        ("p1", "speaks", "tongue1"),
        ("p1", "born in", "town1"),
    ]
    together = world.assess(claims)
    for place, claim in enumerate(claims):
        alone = world.assess([claim])
        assert (alone.log_odds[0], alone.points[0]) == (together.log_odds[place], together.points[place])


def test_a_small_graph_says_so_and_decides_nothing_by_rules(judge, caplog):
    pairs = [(f"a{n}", f"b{n}") for n in range(40)]
    check = judge([*((a, "parent of", b) for a, b in pairs), *((b, "child of", a) for a, b in pairs[1:])])
    probability, points = check("b0", "child of", "a0")
    assert 0.5 < probability < 0.9
    assert "too small to calibrate" in points[-1].sentence
    assert "too few" in caplog.text
    assert check.structure.drift() is None
    assert "refresh" in check.changed([(f"c{n}", "parent of", f"d{n}") for n in range(500)]).structure.drift()


def test_drift_is_reported_for_facts_of_a_new_kind_only(world):
    usual = [(f"q{n}", "born in", f"town{n % 24}") for n in range(120)]
    usual += [(f"q{n}", "speaks", f"tongue{n % 6}") for n in range(120)]
    assert world.changed(usual).structure.drift() is None
    new = [
        (f"p{n}", relation, f"p{(n + step) % 200}")
        for n in range(200)
        for relation, step in (("leads", 1), ("follows", -1))
    ]
    assert "refresh" in world.changed(new).structure.drift()
