import numpy as np
import pytest

from kgagent.graph.index import Graph
from tests.structure.conftest import Judge


@pytest.fixture(scope="module")
def town():
    facts = [(f"p{n}", "married to", f"p{n ^ 1}") for n in range(20)]
    facts += [(f"p{n}", "works at", f"firm{n // 4}") for n in range(40)]
    facts += [(f"p{n}", "mentors", f"p{n + 2}") for n in range(0, 40, 4)]
    facts += [(f"q{n}", "buys", "tea" if n % 2 else "coffee" if n else "mate") for n in range(40)]
    return Judge(Graph.build(facts))


def point(town, triple, side):
    structure = town.structure
    measured = structure._measure(np.array(town.graph.extended([triple])[1]))
    return structure._counts.point(measured, 0, side)


@pytest.mark.parametrize(
    ("triple", "side", "words", "support"),
    [
        (
            ("p30", "married to", "p35"),
            -1,
            "both ways in 20 of 20 cases, but the graph does not say that p35",
            20,
        ),
        (("p1", "mentors", "p39"), -1, "p1 and p39 have no neighbour in common, unlike all 10 pairs", 10),
        (
            ("p1", "buys", "mate"),
            -1,
            "Only 1 of the 40 entities that have a value for “buys” buys mate",
            39,
        ),
        (("p1", "buys", "tea"), 1, "20 of the 40 entities that have a value for “buys” buy tea", 20),
    ],
)
def test_a_count_that_can_be_checked(town, triple, side, words, support):
    found = point(town, triple, side)
    assert words in found.sentence
    assert (found.side, found.evidence[0].support) == (side, support)


def test_a_count_that_tells_nothing_is_not_offered(town):
    assert not point(town, ("p1", "buys", "tea"), -1).evidence
    assert not point(town, ("p1", "buys", "mate"), 1).evidence


def test_the_graph_decides_nothing_without_evidence(world):
    ends = [f"{kind}{n}" for kind in ("town", "land", "tongue", "dish", "p") for n in range(6)]
    claims = [(head, relation, tail) for head in ends for relation in ("likes", "speaks") for tail in ends]
    found = world.assess(claims)
    decided = np.flatnonzero(np.abs(found.log_odds) > 2.1)
    assert len(decided) > 100
    for place in decided:
        assert any(p.evidence for p in found.points[place] if p.side * found.log_odds[place] > 0)
