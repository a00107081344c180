import numpy as np
import pytest

from kgagent.claims import Name
from kgagent.curate.audit_survey import survey


@pytest.fixture
def riders(judge):
    """Riders' heights are near 1.8, and their careers end about ten years after they start."""
    rng, facts = np.random.default_rng(0), []
    for n in range(60):
        facts += [
            (f"r{n}", "height", f"{rng.normal(1.8, 0.06):.2f}"),
            (f"r{n}", "first season", str(1900 + 2 * n)),
        ]
        facts += [(f"r{n}", "last season", str(1910 + 2 * n + rng.integers(-2, 3)))] * (n > 0)
    return judge([*facts, ("tall", "height", "184")])


def test_a_slip_of_scale_is_refuted_with_the_likely_value(riders):
    for claim, right in (("tall", "height", "184"), "1.84"), (("new", "height", "17.5"), "1.75"):
        probability, points = riders(*claim)
        assert probability < 0.1
        assert (*claim[:2], right) in [point.suggestion for point in points]


def test_an_unusual_value_is_doubted_but_not_refuted(riders):
    assert 0.1 < riders("new", "height", "2.15")[0] < 0.5
    assert riders("new", "height", "1.79") == (0.5, [])


def test_a_value_at_odds_with_the_entitys_others_gets_the_expected_one(riders):
    probability, (point, *_) = riders("r0", "last season", "1990")
    assert 0.1 < probability < 0.3
    assert "“first season” (1900), “last season” would be about 19" in point.sentence
    assert point.evidence[0].facts == (("r0", "first season", "1900"),)
    assert riders("r0", "last season", "1911")[0] > 0.5


@pytest.fixture
def tables(judge):
    facts = [(f"p{n}", "lives in", f"t{n % 10}") for n in range(40)]
    facts += [(f"p{n}", "works for", f"f{n % 8}") for n in range(1, 40)]
    facts += [(f"t{n}", "in region", f"r{n % 2}") for n in range(10)]
    facts += [("twin", "lives in", "t5"), ("twin", "works for", "f5"), ("t0", "works for", "f1")]
    kinds = {"p": "person", "t": "town", "f": "firm", "r": "region"}
    names = {
        id: Name(id, f"{kinds[id[0]]} {id[1:]}", types=(kinds[id[0]],)) for fact in facts for id in fact[::2]
    }
    names["p7"] = Name("p7", "Odd One", types=("firm",))
    names["p5"], names["twin"] = (
        Name("p5", "Marie Curie", types=("person",)),
        Name("twin", "M. Curie", types=("person",)),
    )
    return {table.title: table.rows for table in survey(judge(facts, names.values()).structure)}


def test_a_wrong_type_is_found_with_the_likely_one(tables):
    assert [row[1:4] for row in tables["Doubtful types"]] == [("p7", "firm", "person")]


def test_duplicates_need_more_than_shared_facts_or_numbered_names(tables):
    assert [(row[1], row[3]) for row in tables["Likely duplicates"]] == [("p5", "twin")]


def test_patterns_say_what_is_normal_strange_and_missing(tables):
    normal = {row[:3] for row in tables["What is normal"]}
    assert normal == {
        ("person", "lives in", "town"),
        ("person", "works for", "firm"),
        ("town", "in region", "region"),
    }
    assert {row[1] for row in tables["What is strange"]} == {"p7", "t0"}
    assert ("p0", "works for") in [row[1:3] for row in tables["What is missing"]]


def test_a_graph_of_one_fact_has_nothing_to_survey(judge):
    assert survey(judge([("a", "knows", "b")]).structure) == []
