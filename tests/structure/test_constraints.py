from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kgagent.claims import Claim, Declaration, Name
from kgagent.graph.constraints import Constraints
from kgagent.graph.index import Graph
from kgagent.spans import Span


def capitals(count):
    return [(f"land{n}", "capital", f"city{n}") for n in range(count)]


def firm(points):
    return [point for point in points if point.firm]


@settings(deadline=None, max_examples=60)
@given(
    st.sets(st.tuples(st.sampled_from("abcd"), st.sampled_from("rs"), st.sampled_from("abcd")), min_size=1)
)
def test_shapes_leave_each_fact_out(facts):
    graph = Graph.build(sorted(facts))
    _, shapes = Constraints(graph).around(graph.triples)
    for row, shape in zip(graph.triples.tolist(), np.column_stack(shapes).tolist(), strict=True):
        fact = graph.fact(*row)
        pairs = {(head, tail) for head, relation, tail in facts - {fact} if relation == fact[1]}
        heads, tails = Counter(head for head, _ in pairs), Counter(tail for _, tail in pairs)
        assert shape == [
            len(pairs),
            len(heads),
            len(tails),
            sum(count > 1 for count in heads.values()),
            sum(count > 1 for count in tails.values()),
            sum(head == tail for head, tail in pairs),
            sum(head != tail and (tail, head) in pairs for head, tail in pairs),
            len(heads.keys() & tails.keys()),
        ]


@pytest.mark.parametrize(
    ("claim", "reason"),
    [
        (("land0", "capital", "city1"), "contradicted"),
        (("land0", "capital", "Atlantis"), "contradicted"),
        (("land0", "capital", "land0"), "contradicted"),
        (("city0", "capital", "land0"), "reversed"),
    ],
)
def test_fifty_facts_refute_and_fewer_only_cast_doubt(judge, claim, reason):
    probability, (point, *_) = judge(capitals(50))(*claim)
    assert probability < 0.02
    assert (point.firm, point.reason, point.suggestion) == (True, reason, ("land0", "capital", "city0"))
    probability, points = judge(capitals(49))(*claim)
    assert 0.1 < probability < 0.5
    assert not firm(points)


def test_one_exception_makes_a_constraint_soft(judge):
    probability, points = judge([*capitals(80), ("land9", "capital", "other")])("land0", "capital", "city1")
    assert 0.1 < probability < 0.5
    assert "79 of the 80" in points[0].sentence


def test_a_shared_tail_is_no_conflict_unless_declared(judge):
    facts = [*capitals(60), ("new", "borders", "land0")]
    assert not firm(judge(facts)("new", "capital", "city0")[1])
    assert firm(judge(facts, (), [Declaration("capital", "single-headed")])("new", "capital", "city0")[1])


def test_of_two_stored_facts_that_clash_neither_is_refuted_blindly(judge):
    check = judge([*capitals(60), ("land0", "capital", "other")])
    for city in "city0", "other":
        probability, points = check("land0", "capital", city)
        assert 0.1 < probability < 0.2
        assert not firm(points)


@pytest.mark.parametrize(
    ("declaration", "claim"),
    [
        (("owns", "single-valued"), ("Ann", "owns", "Acme 2")),
        (("owns", "asymmetric"), ("Acme", "owns", "Ann")),
        (("owns", "irreflexive"), ("Bob", "owns", "Bob")),
        (("owns", "range", "Firm"), ("Acme", "owns", "Ann")),
        (("owns", "not-domain", "FIRM"), ("Acme", "owns", "Bob")),
        (("age", "minimum", "0"), ("Ann", "age", "-1")),
        (("age", "maximum", "130"), ("Bob", "age", "1,300")),
    ],
)
def test_a_declaration_refutes_in_a_graph_of_one_fact(judge, declaration, claim):
    facts, names = (
        [("Ann", "owns", "Acme")],
        [Name("Ann", "Ann", types=("person",)), Name("Acme", "Acme", types=("firm",))],
    )
    assert not firm(judge(facts, names)(*claim)[1])
    check = judge(facts, names, [Declaration(*declaration)])
    assert firm(check(*claim)[1])
    assert not firm(check("Cy", claim[1], "Acme" if claim[1] == "owns" else "30")[1])


def test_a_declared_symmetry_supports_the_reverse(judge):
    probability, points = judge([("a", "next to", "b")], (), [Declaration("next to", "symmetric")])(
        "b", "next to", "a"
    )
    assert probability > 0.9
    assert points[0].evidence[0].facts == (("a", "next to", "b"),)


def test_values_conflict_only_at_the_same_time(judge):
    terms = [("Ann", "2000", "2008"), ("Bob", "2008", "2016")]
    check = judge(
        [
            Claim(f"land{n}", "leader", f"{who}{n}", None, None, None, None, *years)
            for n in range(50)
            for who, *years in terms
        ]
    )
    assert check.structure.constraints.single_valued(0)
    assert firm(check("land0", "leader", "Cy", span=Span.parse("2003", "2005"))[1])
    assert check("land0", "leader", "Cy", span=Span.parse("2016", "2020"))[0] == 0.5
    assert not firm(check("land0", "leader", "Cy")[1])


def test_a_vaguer_date_is_no_second_value(judge):
    check = judge([(f"p{n}", "born on", f"{1900 + n}-03-05") for n in range(60)])
    assert check("p0", "born on", "1900")[0] > 0.5
    assert check("p0", "born on", "03/05/1900")[0] > 0.5
    assert firm(check("p0", "born on", "1901")[1])


@pytest.mark.parametrize(
    ("value", "refuted"),
    [
        ("-1", True),
        ("340", True),
        ("old", True),
        ("0", False),
        ("5", False),
        ("104", False),
        ("42 years", False),
    ],
)
def test_impossible_values_are_refuted_and_unusual_ones_are_not(judge, value, refuted):
    probability, _ = judge([(f"p{n}", "hasAge", str(20 + n)) for n in range(60)])("Mike", "hasAge", value)
    assert (probability <= 0.1) == refuted


def test_numbered_entities_are_not_taken_for_numbers(judge):
    check = judge([(str(n), "knows", str((n + step) % 60)) for n in range(60) for step in (1, 2)])
    assert not firm(check("3", "knows", "9000")[1])


def test_a_stored_fact_asked_for_another_time_is_a_new_claim(judge):
    terms = [
        Claim("Acme", "chief", "Ann", valid_from="2009", valid_to="2017"),
        Claim("Acme", "chief", "Bo", valid_from="2017"),
    ]
    check = judge(terms, (), [Declaration("chief", "single-valued")])
    assert firm(check("Acme", "chief", "Ann", span=Span.parse("2020", "2020"))[1])
    assert not firm(check("Acme", "chief", "Ann", span=Span.parse("2010", "2010"))[1])


def test_a_small_count_may_break_the_record(judge):
    check = judge([(f"p{n}", "medals", str(n % 2)) for n in range(60)])
    assert check("Mike", "medals", "4")[0] > 0.1 > check("Mike", "medals", "400")[0]
