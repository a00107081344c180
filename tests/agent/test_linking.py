from pathlib import Path

import pytest

from kgagent import Agent
from kgagent.claims import Name
from kgagent.graph.index import Graph
from kgagent.graph.linking import Linker

NAMES = [
    Name("Q1", "Marie Curie", aliases=("Maria Skłodowska",), types=("human",)),
    Name("Q2", "Paris", "capital of France", types=("city",)),
    Name("Q3", "Paris", "prince of Troy", types=("human",)),
    Name("P19", "place of birth", aliases=("born in",)),
]
FACTS = [
    ("Q1", "P19", "Q2"),
    ("Q3", "knows", "http://example.org/Helen_of_Troy"),
    ("Acme", "revenuePeriod", "Q3 2023"),
    ("Acme", "FOUNDED_ON", "1903-05-03"),
    ("Acme", "uses", "C++"),
    ("Acme", "balance", "-5"),
    ("concept:city:anaheim", "knows", "Q1"),
]
LINKER = Linker(Graph.build(FACTS, NAMES))


@pytest.mark.parametrize(
    ("text", "id"),
    [
        ("Q1", "Q1"),
        ("Marie Curie", "Q1"),
        ("MARIE_CURIE", "Q1"),
        ("maria skłodowska", "Q1"),
        ("Helen of Troy", "http://example.org/Helen_of_Troy"),
        ("3 May 1903", "1903-05-03"),
        ("Anaheim", "concept:city:anaheim"),
    ],
)
def test_an_entity_is_linked_by_id_name_or_alias(text, id):
    assert LINKER.entity(text).candidates == (id,)


@pytest.mark.parametrize(
    "text",
    ["Q3 2024", "Mari Curie", "C", "C#", "5", "http://other.org/Helen_of_Troy", "concept:team:anaheim"],
)
def test_a_near_match_is_not_linked(text):
    assert LINKER.entity(text).number == -1


@pytest.mark.parametrize(
    ("text", "id"), [("place of birth", "P19"), ("wasBornIn", "P19"), ("founded on", "FOUNDED_ON")]
)
def test_a_relation_is_linked_in_any_style(text, id):
    assert LINKER.relation(text).candidates == (id,)


def test_a_typo_gets_a_suggestion(agent):
    verdict = agent.check("Albert Einstien", "born in", "Ulm")
    assert (verdict.verdict, verdict.reason, verdict.linked[0]) == ("uncertain", "no evidence", None)
    assert "did you mean “Albert Einstein”?" in verdict.explanation


def test_two_people_with_one_name_are_ambiguous_unless_the_relation_settles_it(tmp_path):
    names = tmp_path / "names.tsv"
    names.write_text(
        "id\tname\tdescription\ttypes\n"
        "p1\tJohn Smith\texplorer\thuman\np2\tJohn Smith\tpolitician\thuman\np3\tAnn\t\thuman\n"
        "c1\tFlorence\t\tcity\np4\tFlorence\t\thuman\nc2\tRome\t\tcity\n"
    )
    facts = [("p1", "born in", "c2"), ("p3", "born in", "c2"), ("p2", "knows", "p4"), ("c1", "near", "c2")]
    agent = Agent(graph=facts, names=names, llm=None)
    verdict = agent.check("John Smith", "born in", "Rome")
    assert (verdict.verdict, verdict.reason) == ("uncertain", "ambiguous entity")
    assert "explorer" in verdict.explanation and "politician" in verdict.explanation
    assert agent.check("Ann", "born in", "Florence").linked == ("p3", "born in", "c1")
    assert "ambiguous" in agent.accept([("John Smith", "knows", "Ann")]).problems[0]


def test_spellings_of_one_entity_are_merged_and_others_are_not():
    facts = [
        ("Melanoma", "affects", "skin"),
        ("melanoma", "AFFECTS", "eye"),
        ("MELANOMA", "treatedBy", "surgery"),
        ("skin cancer", "TREATED_BY", "surgery"),
        ("Co", "symbol of", "cobalt"),
        ("CO", "symbol of", "carbon monoxide"),
    ]
    graph = Agent(graph=facts, llm=None).knowledge.graph
    assert [id for id in graph.entities if id.lower() in ("melanoma", "skin cancer", "co")] == [
        "Melanoma",
        "skin cancer",
        "Co",
        "CO",
    ]
    assert graph.relation_ids == ["affects", "treatedBy", "symbol of"]


def test_case_tells_symbols_codes_and_units_apart():
    linker = Linker(Graph.build([("Co", "gives", "5 MW"), ("BRCA1", "is", "iPhone 5s")]))
    assert [linker.entity(text).number for text in ("CO", "Brca1", "5 mW")] == [-1] * 3
    assert [linker.entity(text).name.id for text in ("brca1", "IPHONE 5S")] == ["BRCA1", "iPhone 5s"]


def test_spellings_of_a_date_are_one_value_and_versions_are_not():
    facts = [
        ("Ann", "born", "3 May 1903"),
        ("Bo", "born", "1903-05-03"),
        ("a", "is", "3.1"),
        ("b", "is", "3.10"),
    ]
    assert [id for id in Agent(graph=facts).knowledge.graph.entities if id[0].isdigit()] == [
        "3 May 1903",
        "3.1",
        "3.10",
    ]


def test_a_uri_is_found_by_its_last_part_and_suggested_for_a_prefix(tmp_path):
    (tmp_path / "g.ttl").write_text(
        "@prefix ex: <http://example.org/> . ex:p53 <http://www.w3.org/2000/01/rdf-schema#label> 'Kira' ."
        "ex:p53 ex:worksIn ex:Oslo ."
    )
    agent = Agent(graph=tmp_path / "g.ttl")
    assert agent.check("p53", "works in", "Oslo").linked[0] == "http://example.org/p53"
    assert "did you mean “Kira”?" in agent.check("ex:p53", "works in", "Oslo").explanation
    assert "no relation “height” (it has “works in”)" in agent.check("Kira", "height", "Oslo").explanation


def test_files_in_a_tuple_are_not_taken_for_a_fact(tmp_path):
    files = tuple(str(tmp_path / f"{number}.tsv") for number in range(3))
    for number, file in enumerate(files):
        Path(file).write_text(f"a\tknows\tb{number}\n")
    assert len(Agent(graph=files).knowledge.graph) == 3
    assert len(Agent(graph=("a", "knows", "b")).knowledge.graph) == 1
