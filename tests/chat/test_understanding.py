from types import SimpleNamespace

import pytest

from kgagent.chat.corrections import constraint
from kgagent.chat.understanding import Understanding
from kgagent.claims import Declaration, Name
from kgagent.graph.index import Graph
from kgagent.settings import Settings
from kgagent.verify.knowledge import Knowledge

FACTS = """
Frédéric Chopin|occupation|composer; Franz Liszt|occupation|conductor; Franz Liszt|instrument|piano;
Frédéric Chopin|placeOfBirth|Warsaw; Pierre Curie|placeOfBirth|Paris;
Frédéric Chopin|place of death|Paris;
Frédéric Chopin|birth_date|1810; France|capital|Paris; Poland|capital|Warsaw; Marie Curie|spouse|Pierre Curie;
Marie Curie|educated at|University of Paris; Franz Liszt|influenced by|Frédéric Chopin; France|member of|EU;
Marie Curie|languages spoken, written, or signed|Polish; Emma|author|Jane Austen; Seven (film)|genre|thriller;
Marie Curie|child|Ève Curie; Ann Lee|WORKS_AT|Acme; Franz Liszt|member of political party|Greens;
Germany|borders|Poland; France|currency|euro; Frédéric Chopin|country of citizenship|Poland;
Frédéric Chopin|cause of death|tuberculosis; Hamlet|genre|play; Acme|hasSite|Warsaw"""
TYPES = {"France": "country", "Paris": "city", "Franz Liszt": "human"}


def understanding(facts=FACTS):
    triples = [tuple(fact.strip().split("|")) for fact in facts.split(";") if fact]
    graph = Graph.build(triples, [Name(id, id, types=(kind,)) for id, kind in TYPES.items() if facts])
    asked = []
    knowledge = Knowledge(SimpleNamespace(graph=graph, fusion={}), Settings())
    return Understanding(knowledge, lambda question, options: asked.append(options) or -1), asked


def triples(reader, text, subject=""):
    return ["|".join(one.triple) for _, found in reader.read(text, subject) for one in found]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Was Chopin a conductor?", "Frédéric Chopin|occupation|conductor"),
        ("Was Chopin a juggler?", "Frédéric Chopin|occupation|juggler"),
        ("Does France border Poland?", "France|borders|Poland"),
        ("Which countries border Poland?", "?|borders|Poland"),
        ("What currency is used in France?", "France|currency|?"),
        ("Was Liszt a citizen of Poland?", "Franz Liszt|country of citizenship|Poland"),
        ("Did Liszt die of tuberculosis?", "Franz Liszt|cause of death|tuberculosis"),
        ("Did Liszt study at the University of Paris?", "Franz Liszt|educated at|University of Paris"),
        ("Was Liszt a Polish composer?", "Franz Liszt|occupation|composer"),
        ("What instruments did Liszt play?", "Franz Liszt|instrument|?"),
        ("was chopin born in paris", "Frédéric Chopin|placeOfBirth|Paris"),
        ("Frederic Chopin died in Warsaw.", "Frédéric Chopin|place of death|Warsaw"),
        ("Did Chopin die in Paris?", "Frédéric Chopin|place of death|Paris"),
        ("Was Liszt born in 1811?", "Franz Liszt|birth_date|1811"),
        ("Is Warsaw the birthplace of Liszt?", "Franz Liszt|placeOfBirth|Warsaw"),
        ("Is Paris the capital of France?", "France|capital|Paris"),
        ("Is France the capital of Paris?", "Paris|capital|France"),
        ("The capital of Poland is Paris", "Poland|capital|Paris"),
        ("Poland's capital is Warsaw", "Poland|capital|Warsaw"),
        ("Is Poland a member of the EU?", "Poland|member of|EU"),
        ("Was Chopin a member of the Greens?", "Frédéric Chopin|member of political party|Greens"),
        ("Did Chopin play the piano?", "Frédéric Chopin|instrument|piano"),
        ("Did Chopin speak Polish?", "Frédéric Chopin|languages spoken, written, or signed|Polish"),
        ("Chopin influenced Liszt", "Franz Liszt|influenced by|Frédéric Chopin"),
        ("Was Chopin influenced by Liszt?", "Frédéric Chopin|influenced by|Franz Liszt"),
        ("Did Jane Austen write Emma?", "Emma|author|Jane Austen"),
        ("Emma was written by Liszt", "Emma|author|Franz Liszt"),
        ("Is Ève Curie the daughter of Pierre Curie?", "Pierre Curie|child|Ève Curie"),
        ("Did Marie Curie marry Liszt?", "Marie Curie|spouse|Franz Liszt"),
        ("Liszt was educated at the University of Paris", "Franz Liszt|educated at|University of Paris"),
        ("Does Bo Chen work at Acme?", "Bo Chen|WORKS_AT|Acme"),
        ("Is Seven (film) a thriller?", "Seven (film)|genre|thriller"),
        ("Is it true that Chopin was born in Paris?", "Frédéric Chopin|placeOfBirth|Paris"),
        ("Was he born in Paris?", "Franz Liszt|placeOfBirth|Paris"),
        ("Where was Chopin born?", "Frédéric Chopin|placeOfBirth|?"),
        ("When was Chopin born?", "Frédéric Chopin|birth_date|?"),
        ("Who was born in Paris?", "?|placeOfBirth|Paris"),
        ("Where is Acme?", "Acme|hasSite|?"),
        ("Who wrote Emma?", "Emma|author|?"),
        ("What is the capital of France?", "France|capital|?"),
        ("Dr. Who | likes | tea. And cake", "Dr. Who|likes|tea. And cake"),
    ],
)
def test_one_sentence_is_one_triple(text, expected):
    reader, asked = understanding()
    assert triples(reader, text, "Franz Liszt") == [expected]
    assert not asked


def test_a_paragraph_carries_its_subject_and_relation_along():
    text = "Chopin was a composer and conductor. He was born in Warsaw and died in Paris. What a life!"
    assert [triple.removeprefix("Frédéric Chopin|") for triple in triples(understanding()[0], text)] == [
        "occupation|composer",
        "occupation|conductor",
        "placeOfBirth|Warsaw",
        "place of death|Paris",
    ]


def test_a_second_clause_with_a_new_relation_is_kept():
    found = triples(understanding()[0], "Liszt was born in Raiding, and taught Ann Lee.")
    assert found == ["Franz Liszt|placeOfBirth|Raiding", "Franz Liszt|taught|Ann Lee"]


def test_an_ambiguous_name_is_asked_about_once():
    reader, asked = understanding()
    assert len(triples(reader, "Curie was born in Paris. Curie died in Paris.")) == 2
    assert [len(options) for options in asked] == [3]


@pytest.mark.parametrize(
    ("text", "own"), [("Chopin hated Paris", "hated|Paris"), ("Was Chopin Polish?", "was|Polish")]
)
def test_unknown_words_are_not_taken_for_a_stored_relation(text, own):
    reader, asked = understanding()
    assert triples(reader, text) == [f"Frédéric Chopin|{own}"]
    assert len(asked) == 1


def test_a_denial_is_noticed():
    [(_, [reading])] = understanding()[0].read("Chopin wasn't born in Paris")
    assert reading.denied and reading.triple == ("Frédéric Chopin", "placeOfBirth", "Paris")


def test_without_a_graph_the_words_are_the_relation():
    found = triples(understanding("")[0], "Was Chopin a conductor? Ada Lovelace was born in London.")
    assert found == ["Chopin|was a|conductor", "Ada Lovelace|was born in|London"]


@pytest.mark.parametrize(
    ("other", "expected"),
    [("Liszt", ("Franz Liszt", "conductor")), ("composer", ("Frédéric Chopin", "composer"))],
)
def test_another_entity_takes_the_side_that_it_fits(other, expected):
    triple = "Frédéric Chopin", "occupation", "conductor"
    assert understanding()[0].swapped(triple, other, triple[0])[::2] == expected


@pytest.mark.parametrize(
    ("reason", "expected"),
    [
        ("a capital can't be a country", ("capital", "not-range", "country")),
        ("because capitals are always cities", ("capital", "range", "city")),
        ("a country has only one capital", ("capital", "single-valued")),
        ("a city cannot have a capital", ("capital", "not-domain", "city")),
        ("only people can have an occupation", ("occupation", "domain", "human")),
        ("nobody can marry themselves", ("spouse", "irreflexive")),
        ("a capital can't be a banana", None),
        ("I read it somewhere", None),
    ],
)
def test_a_general_reason_is_a_constraint(reason, expected):
    assert constraint(reason, understanding()[0], None) == (expected and Declaration(*expected))
