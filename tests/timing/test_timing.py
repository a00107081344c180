import math
import random

import numpy as np
import pytest

from kgagent.spans import Span, during
from kgagent.verify.timing import ceilings
from kgagent.verify.timing.gaps import _BIN, _FAR, HEAD, PAIR, TAIL, Circle, Dates, Queries
from kgagent.verify.timing.timeline import Facts
from tests.timing.lives import assess, dated, lives

LIVES = lives(200)
DECIDED = math.log(9)
TOO_EARLY = dated("Ann", "married to", "Bo", 1890, 1930)


def firm(found):
    return [any(point.firm for point in points) for points in found.points]


def test_undated_claims_are_passed_over():
    found = assess(LIVES, dated("Ann", "married to", "Bo"))
    assert np.isnan(found.log_odds).all() and found.points == [[]]


@pytest.mark.parametrize("facts", [[], [dated(f"a{n}", "owns", "b", 2000, 1990) for n in range(99)]])
def test_a_backward_span_is_refuted_whatever_the_graph_holds(facts):
    found = assess(facts, dated("a1", "owns", "b", 2000, "1990-05"), dated("c", "owns", "d", "2000-05", 2000))
    assert firm(found) == [True, False]
    assert found.points[0][0].sentence == "It ends in 1990-05, before it starts in 2000."


def test_a_broken_order_names_the_stored_fact():
    (point,) = assess(LIVES, TOO_EARLY).points[0]
    assert point.firm and point.side == -1
    assert point.evidence[0].facts == (("Ann", "born in", "Oslo"),)
    assert point.sentence == (
        "The graph says that Ann was born in Oslo on 1900-05-03, but the claim would hold from 1890 until "
        "1930; in all 200 other cases, “born in” comes no later than the start of “married to”."
    )


def test_an_order_is_firm_only_with_fifty_cases_and_no_exception():
    exception = dated("person 0", "married to", "Cy", 1700, 1710)
    found = [assess(facts, TOO_EARLY) for facts in (lives(50), lives(49), [*LIVES, exception], lives(12))]
    assert [firm(one)[0] for one in found] == [True, False, False, False]
    assert found[2].features[0, 1] < found[1].features[0, 1] < found[3].features[0, 1] < 0


def test_a_stored_error_is_no_exception_to_the_order_that_it_breaks():
    assert firm(assess([*LIVES, TOO_EARLY], TOO_EARLY)) == [True]


def test_an_order_is_broken_only_on_every_reading_of_partial_dates():
    starts = "1900", "19##", "1900-05", "1900-04", "189#"
    found = assess(LIVES, *(dated("Ann", "married to", "Bo", start) for start in starts))
    assert firm(found) == [False, False, False, True, True]


def test_an_end_alone_bounds_the_start():
    assert firm(assess(LIVES, dated("Ann", "married to", "Bo", None, 1890))) == [True]


def test_dates_given_as_tails_count():
    facts = [fact for fact in LIVES if fact.relation == "married to"]
    births = [fact for fact in LIVES if fact.relation == "born in"]
    facts += [dated(fact.head, "date of birth", f"{fact.valid_from[:4]}-05-03") for fact in births]
    (point,) = assess(facts, TOO_EARLY).points[0]
    assert point.firm and point.evidence[0].facts == (("Ann", "date of birth", "1900-05-03"),)


def test_as_of_is_no_start_or_end():
    claims = (
        dated("Ann", "born in", "Oslo"),
        dated("Ann", "born in", "Bern"),
        dated("Ann", "plays for", "club 0"),
    )
    assert assess(LIVES, *claims, as_of="1921").log_odds.tolist() == [0, 0, 0]
    assert assess(LIVES, *claims[:2], as_of="2020").log_odds.tolist() == [0, 0]


def test_nobody_is_married_before_birth_or_after_death():
    claim = dated("Ann", "married to", "Bo")
    found = [firm(assess(LIVES, claim, as_of=year))[0] for year in ("1890", "1901", "1979", "2020")]
    assert found == [True, False, False, True]


def test_another_time_counts_for_less_where_people_return():
    claim = dated("Ann", "plays for", "club 0")
    clubs = [fact for fact in LIVES if fact.relation == "plays for" and fact.head != "Ann"]
    again = [dated(*fact.triple, int(fact.valid_to) + 9, int(fact.valid_to) + 11) for fact in clubs[::2]]
    never, often = (assess(facts, claim, as_of="1930") for facts in (LIVES, [*LIVES, *again]))
    assert never.log_odds[0] < -DECIDED and -0.5 < often.log_odds[0] < 0
    assert firm(never) == [False]
    assert never.points[0][0].sentence == (
        "The graph says that Ann plays for club 0 from 1919 until 1923, not in 1930; "
        "none of the 601 dated “plays for” facts holds at another time too."
    )


def test_part_of_a_stored_span_is_not_held_against_a_claim():
    found = assess(LIVES, dated("Ann", "plays for", "club 0", 1920, 1921))
    assert (found.log_odds[0], found.points) == (0, [[]])


def test_a_span_that_follows_on_fits_best_but_never_decides():
    found = assess(
        LIVES, *(dated("Ann", "plays for", "club 1", year, year + 3) for year in (1923, 1927, 1945))
    )
    follows, later, old = found.log_odds
    assert old < -DECIDED < later < 1 < follows < DECIDED
    assert [point.side for point in found.points[0]] == [0]
    assert found.points[2][0].evidence[0].facts[0] in {fact.triple for fact in LIVES}


def test_what_is_newer_than_the_graph_is_not_refuted_for_that():
    assert assess(LIVES, dated("Cy", "plays for", "club 1", 2030, 2033)).log_odds[0] > -DECIDED


@pytest.mark.parametrize("count", [15, 200])
def test_a_stored_span_does_not_support_itself(count):
    vague, exact = (dated("Ann", "plays for", "club 1", *dates) for dates in (("19##", "19##"), (1940, 1943)))
    # The vague span is the claim's own too, but gives away no year.
    first, second = (assess([*lives(count), stored], exact).features[0, 0] for stored in (vague, exact))
    assert first == second < 0


def test_results_depend_on_neither_the_batch_nor_repeated_facts():
    claims = [
        *LIVES[::40],
        *(dated(*fact.triple, 1900, 1905) for fact in LIVES[::45]),
        dated("x", "y", "z", 1),
    ]
    together = assess([*LIVES, *LIVES[::-1]], *claims)
    alone = [assess(LIVES, claim) for claim in claims]
    assert together.log_odds.tolist() == [one.log_odds[0] for one in alone]
    assert together.points == [one.points[0] for one in alone]


def test_neither_dates_nor_triple_make_up_for_the_other():
    fits, open_, doubted = (
        dated("Ann", "plays for", "club 1", year, year + 3) for year in (1923, 1927, 1945)
    )
    unknown, undated = dated("Ann", "likes", "club 1", 1930), dated("Ann", "plays for", "club 1")
    found = assess(LIVES, fits, fits, open_, doubted, unknown, undated)
    others = np.array([1.5, 3, 9, 9, 9, 9])
    totals = np.minimum(others + np.nan_to_num(found.log_odds), ceilings(found, others))
    assert (totals > DECIDED).tolist() == [False, True, False, False, True, True]


def test_verdicts_follow_accepted_dates(agent):
    assert agent.check(*TOO_EARLY.triple, valid_from="1890").verdict == "uncertain"
    agent.accept(lives(50))
    verdict = agent.check(*TOO_EARLY.triple, valid_from="1890")
    assert (verdict.verdict, verdict.reason) == ("refuted", "contradicted") and verdict.signals["time"] < 0
    assert "time" not in agent.check(*TOO_EARLY.triple).signals


@pytest.mark.parametrize("circle", [Circle(HEAD, 0), Circle(HEAD, 1), Circle(TAIL, 1), Circle(PAIR, 1)])
def test_nearest_gaps_match_brute_force(circle):
    rng = random.Random(1)
    ends = np.array([[rng.randrange(8), rng.randrange(8)] for _ in range(40)])
    facts = Facts(0, ends, np.array([Span.parse(str(rng.randrange(-30, 30)), None) for _ in ends]))
    queries = Queries(0, facts.ends, facts.years[None] + 3, np.arange(len(facts)))
    nearest, *_ = Dates(facts, circle, 0, None).measures(queries, 0)
    expected = {}
    for own, (head, tail) in enumerate(facts.ends.tolist()):
        wanted = ([head], [tail], [head, tail])[circle.around]
        gaps = [
            int(facts.years[own, 0] + 3 - facts.years[other, 0])
            for other, pair in enumerate(facts.ends.tolist())
            if other != own and pair[:: -1 if circle.label else 1][: len(wanted)] == wanted
        ]
        if gaps:
            expected[own] = _BIN[min(gaps, key=lambda gap: (abs(gap), -gap)) + _FAR]
    assert dict(zip(nearest.claims.tolist(), nearest.bins[0].tolist(), strict=True)) == expected


@pytest.mark.parametrize(
    ("start", "end", "words"),
    [
        ("1903", "1903", "in 1903"),
        ("1903-12-31", "1903-12-31", "on 1903-12-31"),
        ("-44-03", None, "from -44-03"),
        (None, "1911-01-01", "until 1911-01-01"),
        ("19##", "2001", "from between 1900 and 1999 until 2001"),
    ],
)
def test_dates_are_worded_as_exactly_as_they_were_given(start, end, words):
    assert during(Span.parse(start, end)) == words
