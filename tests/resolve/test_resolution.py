import math
import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kgagent.claims import Claim
from kgagent.curate.resolution import resolve
from kgagent.errors import InputError
from kgagent.formats import read_claims
from kgagent.verify.providers import Agreement


def said(*tails, head="e", relation="r", **fields):
    return [Claim(head, relation, tail, provider=f"p{n}", **fields) for n, tail in enumerate(tails)]


def panel(accuracies, *, copiers=0, fidelity=1.0, values=8, closed=False, questions=200):
    """Return claims and the truth. Copiers follow the last provider."""
    rng, claims, truth = random.Random(1), [], {}
    for number in range(questions):
        options = [f"value {n if closed else n + number * values}" for n in range(values)]
        rng.shuffle(options)
        head, truth[f"e{number}"] = f"e{number}", options[0]
        chances = [*accuracies, *[accuracies[-1]] * copiers]
        tails = [options[0] if rng.random() < chance else rng.choice(options[1:]) for chance in chances]
        original = tails[len(accuracies) - 1]
        tails[len(accuracies) :] = [
            original if rng.random() < fidelity else t for t in tails[len(accuracies) :]
        ]
        claims += said(*tails, head=head)
    return claims, truth


def accuracy(resolution, truth, field="tail"):
    return sum(getattr(value, field) == truth[value.head] for value in resolution.values) / len(truth)


@pytest.mark.parametrize("closed", [False, True])
def test_truth_and_reliability_are_inferred_together(closed):
    accuracies = [0.95, 0.8, 0.5, 0.45, 0.4]
    claims, truth = panel(accuracies, values=4, closed=closed, questions=400)
    found = resolve(claims)
    assert found.values[0].kind == ("label" if closed else "single")
    assert accuracy(found, truth) > accuracy(found, truth, "majority") + 0.05
    stated = sum(value.probability for value in found.values) / len(truth)
    assert stated == pytest.approx(accuracy(found, truth), abs=0.05)
    assert [one.reliability for one in sorted(found.providers)] == pytest.approx(accuracies, abs=0.07)


@pytest.mark.parametrize("closed", [False, True])
@pytest.mark.parametrize("fidelity", [1.0, 0.85])
def test_a_majority_of_copiers_is_outweighed(closed, fidelity):
    claims, truth = panel([0.85, 0.85, 0.85, 0.5], copiers=4, fidelity=fidelity, closed=closed)
    found = resolve(claims)
    assert accuracy(found, truth, "majority") < 0.65 < 0.9 < accuracy(found, truth)
    assert {one.provider for one in found.providers if one.copies} == {"p3", "p4", "p5", "p6", "p7"}


@pytest.mark.parametrize("closed", [False, True])
@pytest.mark.parametrize("copiers", [0, 1])
def test_providers_that_agree_because_they_are_right_are_no_copiers(closed, copiers):
    claims, truth = panel([1, 1, 1, 0.4], copiers=copiers, closed=closed)
    found = resolve(claims)
    assert accuracy(found, truth) == 1
    assert not any(one.copies for one in found.providers[:3])


def test_questions_that_are_hard_for_everyone_lower_the_probabilities():
    rng, claims, truth = random.Random(1), [], {}
    for number in range(800):
        leaning = rng.gauss(0.7, 1)
        truth[f"e{number}"] = "yes" if leaning > 0 else "no"
        for worker in rng.sample(range(60), 7):
            tail = "yes" if leaning + rng.gauss(0, 1) > 0 else "no"
            claims.append(Claim(f"e{number}", "r", tail, provider=f"p{worker}"))
    found = resolve(claims)
    assert accuracy(found, truth) >= accuracy(found, truth, "majority") - 0.005
    stated = sum(value.probability for value in found.values) / len(truth)
    assert stated == pytest.approx(accuracy(found, truth), abs=0.04)


def test_a_provider_that_changes_its_mind_counts_with_its_last_word():
    claims = said("Paris", "Paris", "Warsaw") + said("Warsaw") + said("Paris")
    assert resolve(claims).values[0].providers == ("p0", "p1")


def test_a_provider_with_one_right_claim_stays_uncertain():
    claims, truth = panel([0.95, 0.9, 0.9])
    found = resolve([*claims, Claim("e0", "r", truth["e0"], provider="new")]).providers
    assert found[-1].provider == "new"
    assert found[-1].high - found[-1].low > 0.4 > 0.1 > found[0].high - found[0].low


def test_spellings_are_one_value_and_times_are_apart():
    claims = said("3 May 1903", "1903-05-03", "1904-01-01", head="Marie Curie", relation="bornOn")
    claims += [Claim("marie_curie", "BORN_ON", "May 3, 1903", provider="p3")]
    claims += said("Obama", valid_from="2009") + said("Biden", valid_from="2021")
    born, *terms = resolve(claims).values
    assert (born.tail, born.providers, born.against) == ("1903-05-03", ("p0", "p1", "p3"), ("p2",))
    assert [(term.tail, term.valid_from) for term in terms] == [("Obama", "2009"), ("Biden", "2021")]


def test_a_comma_or_a_shared_surname_does_not_merge_or_split_values():
    assert [v.tail for v in resolve(said("Paris, France", "Paris, France", "Paris, Texas")).values] == [
        "Paris, France"
    ]
    (value,) = resolve(said("Smith, John", "John Smith", "Jane Smith")).values
    assert (value.tail, list(value.alternatives)) == ("John Smith", ["Jane Smith"])


def test_lists_of_people_however_they_are_written():
    cells = [
        "Berg, Anna; Okafor, Chidi M.",
        "Anna Berg, Chidi M. Okafor",
        "BERG, ANNAOKAFOR, CHIDI",
        "Berg, Anna (Author) Okafor, C. (Editor)",
        "Berg &amp; Okafr",
        "Anna Berg",
        "Anna Berg and Ola Nordmann",
        "Not Available",
    ]
    first, second = resolve(said(*cells)).values
    assert (first.tail, second.tail, second.against) == ("Anna Berg", "Chidi M. Okafor", ("p5", "p6"))


@pytest.mark.parametrize("joiner", [None, "; ", ", "])
def test_members_that_most_providers_omit_are_still_found(joiner):
    claims = []
    for number in range(40):
        a, b, c, junk = (f"tag {number}{letter}" for letter in "abcz")
        for provider, tags in enumerate([[a, b, c], [c, b, a], [a], [a], [a, junk] if number % 4 else [a]]):
            tails = [joiner.join(tags)] if joiner else tags
            claims += [Claim(f"e{number}", "tag", tail, provider=f"p{provider}") for tail in tails]
    found = resolve(claims)
    assert [value.tail for value in found.values if value.head == "e1"] == ["tag 1a", "tag 1b", "tag 1c"]
    assert found.values[0].majority == "tag 0a"
    assert sorted(found.providers)[2].completeness < 0.5


def test_measurements_are_weighed_by_precision_and_survive_unit_slips():
    rng, claims, truth = random.Random(1), [], {}
    for number in range(100):
        size = truth[f"e{number}"] = 10 ** rng.uniform(2, 6)
        given = [size * (1 + rng.gauss(0, noise)) for noise in (0.005, 0.02, 0.1, 0.2)]
        claims += said(
            *(f"{x:,.2f}" for x in [*given, size * (1000 if number % 5 else 1.1)]), head=f"e{number}"
        )
    found = resolve(claims)
    assert max(abs(float(value.tail) / truth[value.head] - 1) for value in found.values) < 0.03
    assert found.providers[-1].provider == "p4"


def test_a_tie_goes_to_the_prior_or_else_to_the_middle_number():
    def prior(claims):
        return [0.9 if claim.tail == "Warsaw" else math.nan for claim in claims]

    assert resolve(said("Paris", "Warsaw"), prior).values[0].tail == "Warsaw"
    assert resolve(said("100", "5000", "101")).values[0].tail == "101"


def test_the_kind_can_be_given():
    claims = said("a; b", "a; b", "c")
    assert [value.tail for value in resolve(claims).values] == ["a", "b"]
    assert [value.tail for value in resolve(claims, kinds={"R": "single"}).values] == ["a; b"]


def test_unusable_rows_are_reported_and_the_output_reads_as_claims(tmp_path):
    found = resolve([*said("x", "x"), Claim("e", "r", "y"), Claim("", "", "", problem="c.csv:9: Bad.")])
    assert found.problems == ["Claim 3: provider is empty. Fill it in.", "c.csv:9: Bad."]
    found.write(tmp_path / "values.csv")
    found.write_providers(tmp_path / "providers.jsonl")
    assert [claim.triple for claim in read_claims(tmp_path / "values.csv")] == [("e", "r", "x")]
    assert len((tmp_path / "providers.jsonl").read_text().splitlines()) == 2
    with pytest.raises(InputError, match="--column provider"):
        resolve([Claim("e", "r", "x")])


CELLS = st.sampled_from(["0", "1", "2.5", "-7", "1,200", "n/a", "a; b", ";", "Ng, Al", "Al Ng", "A. Ng, B"])


@settings(derandomize=True, deadline=None, database=None, max_examples=150)
@given(
    st.lists(st.tuples(st.sampled_from("abcdef"), CELLS, st.sampled_from("pqrs")), min_size=1, max_size=30),
    st.sampled_from([None, "single", "set", "number", "label"]),
)
def test_every_question_gets_an_answer_with_a_probability(rows, kind):
    found = resolve(
        [Claim(head, "r", tail, provider=by) for head, tail, by in rows], kinds=kind and {"r": kind}
    )
    assert {value.head for value in found.values} == {row[0] for row in rows}
    assert all(0 <= value.probability <= 1 for value in found.values)
    assert all(0 <= one.low <= one.reliability <= one.high <= 1 for one in found.providers)


def test_agreement_speaks_against_a_claim_only_on_a_single_valued_relation():
    born = said("Warsaw", "warsaw", "Warsaw", "Paris", relation="born in")
    worked = said("Paris", "Paris", "Warsaw", relation="worked in")
    alone = [*said("Pierre", relation="spouse"), Claim("e", "born in", "Warsaw")]
    claims = born + worked + alone
    found = Agreement(claims, lambda relation: relation == "born in").assess(claims)
    assert [0 if math.isnan(x) else math.copysign(1, x) for x in found.log_odds] == [
        1,
        1,
        1,
        -1,
        1,
        1,
        0,
        0,
        0,
    ]
    assert found.points[0][0].sentence == "It is also given by p1 and p2."
    assert found.points[3][0].suggestion == ("e", "born in", "Warsaw")
    assert not Agreement(alone, bool)


def test_a_copier_does_not_bear_out_its_original():
    claims, _ = panel([0.9, 0.9, 0.9, 0.5], copiers=1)
    echoed = [Claim("new", "r", "x", provider=provider) for provider in ("p3", "p4")]
    assert all(map(math.isnan, Agreement(claims + echoed, bool).assess(echoed).log_odds))
