import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kgagent.claims import Declaration, Name
from kgagent.errors import InputError
from kgagent.graph.index import Graph
from kgagent.graph.wording import Wording, plural

EMPTY = Graph.build()
PIECES = [
    "has",
    "not",
    "of",
    "by",
    "is",
    "the",
    "in",
    "a",
    "born",
    "s",
    "-",
    "_",
    "/",
    "./",
    "(",
    ")",
    "team",
]


def said(relation, graph=EMPTY, overrides=None, tail="B"):
    return Wording(graph, overrides or {}).sentence("A", graph.name(relation), tail)


@pytest.mark.parametrize(
    ("relation", "sentence"),
    [
        ("birthPlace", "A was born in B"),
        ("birthplace", "A was born in B"),
        ("born in", "A was born in B"),
        ("place of death", "A died in B"),
        ("WORKS_AT", "A works at B"),
        ("work_at", "A works at B"),
        ("ACQUIRED", "A acquired B"),
        ("CEO_OF", "A is the CEO of B"),
        ("http://dbpedia.org/ontology/foundationPlace", "A was founded in B"),
        ("/people/person/place_of_birth", "A was born in B"),
        ("concept:teamplaysincity", "A plays in B"),
        ("country of citizenship", "A is from B"),
        ("founded by", "A was founded by B"),
        ("graduatedFrom", "A graduated from B"),
        ("starring", "A stars B"),
        ("hasCapital", "the capital of A is B"),
        ("hasWonPrize", "A has won B"),
        ("member of political party", "A is a member of B"),
        ("located in or next to body of water", "A is located in or next to B"),
        ("languages spoken, written or signed", "A speaks B"),
        ("subsidiary", "B is a subsidiary of A"),
        ("children", "B is a child of A"),
        ("author", "B wrote A"),
        ("numberOfEmployees", "the number of employees of A is B"),
        ("not_located_in", "A is not located in B"),
        ("adjacent_to", "A is adjacent to B"),
        ("inhibits", "A inhibits B"),
        ("isa", "A is a B"),
        ("diplomatic relation", "A has diplomatic relations with B"),
        ("HAS_SIDE_EFFECT", "A has the side effect B"),
        ("cause of death", "A died of B"),
        ("CHAIRS", "A chairs B"),
        ("datePublished", "A was published in B"),
        ("product or material produced", "A produces B"),
        ("type of union", "the type of union of A is B"),
        ("member states", "B is a member state of A"),
        ("subClassOf", "A is a subclass of B"),
        ("FATHER_OF", "A is the father of B"),
        ("partially_contains", "A partially contains B"),
        ("countries_spoken_in", "A is spoken in B"),
        ("concept:worksfor", "A works for B"),
        ("concept:athleteplayssport", "A plays the sport B"),
        ("concept:citylocatedinstate", "A is located in B"),
        ("concept:teamalsoknownas", "A is also known as B"),
        ("concept:attractionofcity", "A is an attraction of B"),
        ("/award/nominee/award_nominations./award/nomination/award", "B is an award nomination of A"),
        ("/people/person/spouse_s./people/marriage/spouse", "A married B"),
        ("/business/operation/revenue./unit/money/currency", "the currency of A's revenue is B"),
        ("/sports/league/picks./sports/pick/school", "B is a school in A's picks"),
        ("出生地", "A 出生地 B"),
    ],
)
def test_relations_become_sentences(relation, sentence):
    assert said(relation) == sentence


def test_small_words_follow_the_tail():
    assert said("occupation", tail="engineer") == "A is an engineer"
    assert said("birthDate", tail="1867-11-07") == "A was born on 1867-11-07"
    assert said("birthDate", tail="1867") == "A was born in 1867"


def test_plurals():
    nouns = "stage actor", "member of the Royal Society", "businessman", "actress", "piano", "subsidiary of X"
    assert list(map(plural, nouns)) == [
        *("stage actors", "members of the Royal Society", "businessmen", "actresses", "pianos"),
        "subsidiaries of X",
    ]


def test_a_labelled_id_is_said_by_its_name_and_overridden_by_either():
    graph = Graph.build([("a", "P19", "b")], [Name("P19", "place of birth")])
    assert said("P19", graph) == "A was born in B"
    for key in ("P19", "place of birth", "placeOfBirth"):
        assert said("P19", graph, {key: "{tail} is the cradle of {head}."}) == "B is the cradle of A"


def test_an_override_needs_both_slots():
    with pytest.raises(InputError, match=r"'P19'.*\{tail\}"):
        Wording(EMPTY, {"P19": "{head} was born"})


def test_braces_in_names_stay_text():
    assert Wording(EMPTY, {}).sentence("{tail}", Name("r", "knows"), "{0}") == "{tail} knows {0}"


def test_stored_facts_settle_the_direction_of_a_role():
    names = [Name("austen", "Jane Austen", types=("human",)), Name("emma", "Emma", types=("novel",))]
    assert said("author", Graph.build([("austen", "author", "emma")], names)) == "A wrote B"
    assert said("author", Graph.build([("emma", "author", "austen")], names)) == "B wrote A"


def test_what_a_relation_implies():
    graph = Graph.build([("a", "faces", "b")], declarations=[Declaration("faces", "symmetric")])
    phrase = Wording(graph, {}).phrase
    assert phrase(graph.name("faces")).mutual and phrase(graph.name("married to")).mutual
    assert phrase(graph.name("born in")).once
    assert not any(phrase(graph.name(name)).once for name in ("founded by", "occupation", "lived in"))


@settings(max_examples=300, deadline=None)
@given(st.text() | st.lists(st.sampled_from(PIECES)).map(" ".join))
def test_any_name_gives_a_sentence_with_both_entities(name):
    sentence = Wording(EMPTY, {}).sentence("HEAD", Name(name, name), "TAIL")
    assert "HEAD" in sentence and "TAIL" in sentence
