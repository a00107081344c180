import numpy as np
import pyoxigraph as ox
import pytest

from kgagent.claims import Claim, Declaration
from kgagent.curate.proposals import propose
from kgagent.errors import InputError
from kgagent.formats import write_facts
from kgagent.graph.arrays import patched
from kgagent.graph.index import Graph
from kgagent.llm import ReplyError
from kgagent.rules import Rule, Rules, mine
from kgagent.rules.book import Book
from kgagent.rules.exchange import export_rules, import_rules
from kgagent.rules.listing import listed

GRANDPARENT = "grandparent(X, Y) ← parent(X, A), parent(A, Y)"
SPEAKS = "speaks(X, Y) ← born in(X, A), located in(A, B), language(B, Y)"


@pytest.fixture
def book(world, rules):
    return Book(world, rules)


def saved(book):
    arrays = dict(book.rules.arrays())
    patched(arrays, book.patch())
    return Book(book.graph, Rules(arrays))


def judged(book, *claim):
    return book.rules.apply(book.graph, book.graph.extended([claim])[1])


def shown(book, slot, *claim):
    found = judged(book, *claim)
    return book.text(Rule(*found.rules[0, slot].tolist())) if found.confidence[0, slot] else None


def test_an_untouched_book_changes_nothing(book):
    assert book.patch() == {}


def test_an_approved_rule_speaks_without_data_and_outlives_a_rebuild(book, world):
    claim = "person50", "grandparent", "person26"
    assert shown(book, 0, *claim) is None
    book.decide("grandparent <- parent, parent", "approved")
    book = saved(book)
    renumbered = Graph.build([world.fact(*row) for row in world.triples[::-1]], world.names.values())
    for each in book, saved(Book(renumbered, mine(renumbered, "fast"), book.rules)):
        found, graph = judged(each, *claim), each.graph
        assert shown(each, 0, *claim) == GRANDPARENT
        assert found.vouched[0, 0] and found.confidence[0, 0] == pytest.approx(18 / 21)
        scores = each.rules.rank(graph, graph.entities["person50"], 2 * graph.relations["grandparent"])
        assert graph.entity_ids[scores.argmax()] == "person26"


def test_an_entry_waits_while_the_graph_lacks_its_relation(book, world):
    book.decide(GRANDPARENT, "approved")
    small = Graph.build([("a", "parent", "b")])
    between = saved(Book(small, mine(small), saved(book).rules))
    assert not between.entries
    assert [entry.status for entry in Book(world, book.rules, between.rules).entries.values()] == ["approved"]


def test_the_data_outweighs_an_approval(book):
    book.decide("not speaks(X, language0) <- born in(X, city0)", "approved")
    book.decide("not speaks(X, Y) <- parent(X, A), speaks(A, Y)", "approved")
    assert judged(saved(book), "person12", "speaks", "language0").confidence[0, 2:].max() < 0.6


def test_an_approved_rule_with_a_constant_speaks(book, world):
    book.decide("plays(X, language2) <- age(X, A)", "approved")
    book.decide("grandparent(X, person1) <- born in(X, city3)", "approved")
    book = saved(book)
    found = judged(book, "person3", "grandparent", "person1")
    assert found.vouched[0, 1] and found.confidence[0, 1] == pytest.approx(0.9)
    assert world.fact(*found.facts[0, 1, 0]) == ("person3", "born in", "city3")
    assert not judged(book, "person4", "grandparent", "person1").vouched.any()
    scores = book.rules.rank(world, world.entities["person1"], 2 * world.relations["grandparent"] + 1)
    assert world.entities["city3"] in world.neighbours(scores.argmax(), 2 * world.relations["born in"])


@pytest.mark.parametrize(
    ("slot", "claim"), [(0, ("person0", "speaks", "language0")), (1, ("person40", "plays", "piano"))]
)
def test_a_disabled_rule_is_silent_until_enabled(book, world, slot, claim):
    def score(book):
        head, relation, tail = world.extended([claim])[1][0].tolist()
        return book.rules.poll(world, 2 * relation).votes(head)[tail].sum()

    text, before = shown(book, slot, *claim), score(book)
    book.decide(text, "disabled")
    book = saved(book)
    assert shown(book, slot, *claim) != text
    assert score(book) < before
    book.decide(text, "kept")
    assert (shown(saved(book), slot, *claim), score(saved(book))) == (text, before)


@pytest.mark.parametrize(("true", "low", "high"), [(6, 0.8, 0.95), (3, 0.4, 0.5), (0, 0.01, 0.1)])
def test_reviews_move_a_thin_rule(book, true, low, high):
    claims = book.consequences(GRANDPARENT, 7)
    book.review(GRANDPARENT, {claim: place < true for place, claim in enumerate(claims[:6])})
    book = saved(book)
    assert low < judged(book, *claims[6]).confidence[0, 0] < high
    assert book.consequences(GRANDPARENT, 1) == claims[6:]


def test_a_review_must_be_of_a_consequence(book):
    with pytest.raises(InputError, match="says nothing of"):
        book.review(GRANDPARENT, {("person50", "grandparent", "person1"): True})


def test_listing_shows_true_examples(book, world):
    rows = listed(book, "speaks", 1000)
    speaks = next(row for row in rows if row.rule == SPEAKS)
    assert (speaks.origin, speaks.support, speaks.cases) == ("mined", 216, 240)
    assert (speaks.confidence, speaks.pca_confidence, speaks.coverage) == (0.9, 1, 1)
    assert len(speaks.example) == len(speaks.counterexample) == 4
    for row in rows:
        negative = row.rule.startswith("not ")
        assert row.example
        for case, stored in (row.example, not negative), (row.counterexample, negative):
            if case:
                assert world.contains(world.extended(case)[1]).tolist() == [stored] + [True] * (len(case) - 1)


class Scripted:
    def __init__(self, *replies):
        self.replies, self.prompts = list(replies), []

    def generate(self, prompt, max_tokens):
        self.prompts.append(prompt)
        if isinstance(reply := self.replies.pop(0), Exception):
            raise reply
        return reply


def test_the_data_decides_on_proposals(book):
    rules = """Here are some rules:
        1. `speaks <- born_in, located_in, language`
        2. speaks <- parent, parent, parent, speaks
        - speaks <- language, plays
        - speaks <- plays  # surely
        * grandparent <- parent, parent"""
    limits = "minimum(age, 0)\nmaximum(age, 30)\nrange(located_in, country)\nsingle-valued(flies)"
    limits += "\n\nRelations:\nowns\nConstraints:\nirreflexive(owns)"
    llm = Scripted(rules, ReplyError("timed out"), limits)
    outcomes = {one.rule: one for one in propose(book, llm, ["speaks", "age"]).enter(book)}
    assert {rule: one.result for rule, one in outcomes.items()} == {
        SPEAKS: "known",
        "speaks <- parent, parent, parent, speaks": "unreadable",
        "speaks(X, Y) ← language(X, A), plays(A, Y)": "dropped",
        "speaks(X, Y) ← plays(X, Y)": "dropped",
        GRANDPARENT: "pending",
        "rules for age": "unreadable",
        "minimum(age, 0)": "kept",
        "maximum(age, 30)": "dropped",
        "range(located in, country)": "pending",
        "single-valued(flies)": "unreadable",
    }
    assert "speaks <- born_in, located_in, language" in llm.prompts[0]
    book = saved(book)
    assert book.declarations() == [Declaration("age", "minimum", "0")]
    assert shown(book, 0, "person50", "grandparent", "person26") is None
    assert [row.status for row in listed(book, limit=3)] == ["pending", "pending", "kept"]
    book.decide(GRANDPARENT, "approved")
    assert [(row.origin, row.status) for row in listed(book, "grandparent", 1)] == [("llm", "approved")]


def test_an_ill_typed_rule_is_dropped(book):
    (outcome,) = book.screen(["grandparent <- located_in, parent"], "llm")
    assert outcome.result == "dropped" and outcome.why.startswith("ill-typed")


def test_a_constraint_that_makes_no_sense_for_its_relation_does_not_wait_for_approval(book):
    texts = ["symmetric(born in)", "minimum(speaks, 0)", "symmetric(parent)"]
    assert [outcome.result for outcome in book.screen(texts, "llm")] == ["dropped", "dropped", "pending"]


def test_the_budget_bounds_calls(book):
    llm = Scripted("", "")
    assert propose(book, llm, budget=2) == ([], []) and len(llm.prompts) == 2


def test_anyburl_text_reads_back(book, world, tmp_path):
    count = export_rules(book, tmp_path / "rules.txt", "anyburl")
    lines = (tmp_path / "rules.txt").read_text().splitlines()
    assert "240\t216\t0.900000\tspeaks(X,Y) <= born%20in(X,A), located%20in(A,B), language(B,Y)" in lines
    assert [one.result for one in import_rules(book, tmp_path / "rules.txt")] == ["known"] * count
    bare = Book(world, mine(Graph.build()))
    import_rules(bare, tmp_path / "rules.txt")
    assert (SPEAKS, "imported") in [(row.rule, row.origin) for row in listed(saved(bare), "speaks")]


def test_swrl_holds_only_sure_rules(book, tmp_path):
    book.decide(GRANDPARENT, "approved")
    book.decide(SPEAKS, "disabled")
    count = export_rules(book, tmp_path / "rules.ttl", "swrl")
    store = ox.Store()
    store.load(path=tmp_path / "rules.ttl")
    query = """PREFIX swrl: <http://www.w3.org/2003/11/swrl#> PREFIX rdf: <http://www.w3.org/1999/02/22-rdf-syntax-ns#>
        SELECT ?label ?p ?a ?b { ?rule a swrl:Imp ; <http://www.w3.org/2000/01/rdf-schema#label> ?label ;
        swrl:body/rdf:rest*/rdf:first [ swrl:propertyPredicate ?p ; swrl:argument1 ?a ; swrl:argument2 ?b ]
    }"""
    found = {tuple(term.value.rpartition("/")[2] for term in row) for row in store.query(query)}
    assert {row[1:] for row in found if row[0] == GRANDPARENT} == {("parent", "X", "A"), ("parent", "A", "Y")}
    assert len({row[0] for row in found} - {SPEAKS}) == count


@pytest.mark.parametrize(
    ("fact", "broken"),
    [
        (("Ada", "born in", "Atlantis"), None),
        (("Ada", "age", "-1"), "age: minimum 0"),
        (("Ada", "born in", "country1"), "born in: range City"),
        (("city1", "plays", "piano"), "plays: not-domain city"),
        (("person5", "born in", "city0"), "born in: single-valued"),
        (("person0", "parent", "person12"), "parent: asymmetric"),
        (("Ada", "speaks", "Ada"), "speaks: irreflexive"),
    ],
)
@pytest.mark.filterwarnings("ignore::DeprecationWarning")  # pySHACL's own use of rdflib.
def test_pyshacl_finds_what_breaks_a_constraint(book, world, tmp_path, fact, broken):
    import pyshacl

    for text in "minimum(age, 0)", "range(born in, City)", "not-domain(plays, city)":
        book.decide(text, "approved")
    export_rules(book, tmp_path / "shapes.ttl", "shacl")
    facts = [world.fact(*row) for row in world.triples[np.isin(world.triples[:, 0], range(60))]]
    write_facts(tmp_path / "data.ttl", [Claim(*each) for each in (*facts, fact)], world.names)
    conforms, report, text = pyshacl.validate(
        str(tmp_path / "data.ttl"), shacl_graph=str(tmp_path / "shapes.ttl")
    )
    assert conforms == (not broken), text
    if broken and ("single" in broken or "asymmetric" in broken):
        assert ("MaxCount" if "single" in broken else "Disjoint") in text
    elif broken:
        assert broken in map(str, report.objects())
