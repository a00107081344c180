import pyoxigraph as ox
import pytest

from kgagent.claims import Declaration, Name
from kgagent.errors import InputError
from kgagent.formats import Layout, read_claims, read_graph, read_graphs, write_kept
from kgagent.formats.files import RDF_KINDS
from kgagent.formats.ontology import TYPE
from kgagent.formats.rdf import syntax

E = "http://example.org/"
PREFIXES = """@prefix : <http://example.org/> . @prefix owl: <http://www.w3.org/2002/07/owl#> .
@prefix rdfs: <http://www.w3.org/2000/01/rdf-schema#> . @prefix xsd: <http://www.w3.org/2001/XMLSchema#> .
@prefix skos: <http://www.w3.org/2004/02/skos/core#> .
"""
DATA = """:q1 a :Physicist, owl:NamedIndividual ; rdfs:label "Maria Skłodowska"@pl, "Marie Curie"@en-GB ;
  skos:altLabel "Manya" ; rdfs:comment "chemist" ; :bornIn :Warsaw ; :code "007"^^xsd:integer .
"""
ONTOLOGY = """:Physicist rdfs:subClassOf :Natural_Scientist .
:Natural_Scientist rdfs:subClassOf :c5, :Physicist .
:c5 a owl:Class ; rdfs:label "human" .
:bornIn a owl:FunctionalProperty, owl:AsymmetricProperty ; rdfs:domain :c5 ; rdfs:range [ a owl:Class ] .
:code a owl:InverseFunctionalProperty ; rdfs:range xsd:integer ; rdfs:domain owl:Thing .
"""
FACTS = [
    (E + "q1", TYPE, E + "Physicist"),
    (E + "q1", E + "bornIn", E + "Warsaw"),
    (E + "q1", E + "code", "007"),
]
CURIE = Name(E + "q1", "Marie Curie", "chemist", ("Maria Skłodowska", "Manya"), ("Physicist",))


@pytest.mark.parametrize("kind", RDF_KINDS)
def test_every_syntax_is_read_and_kept_with_its_labels(saved, kind):
    path = saved(f"g.{kind}", ox.serialize(ox.parse(PREFIXES + DATA, syntax("ttl")), format=syntax(kind)))
    graph = read_graph(path)
    assert ([fact.triple for fact in graph.facts], graph.names) == (FACTS, [CURIE])
    write_kept(path, Layout(), [True, False, True], path.with_stem("kept"))
    assert read_graph(path.with_stem("kept")) == graph._replace(facts=graph.facts[::2])


@pytest.mark.parametrize("kind", ["nt", "ttl", "rdf"])
def test_the_syntax_is_recognised_without_an_extension(saved, kind):
    quads = ox.parse(PREFIXES + DATA, syntax("ttl"))
    path = saved("piped", ox.serialize(quads, format=syntax(kind), prefixes={"e": E}))
    assert [claim.triple for claim in read_claims(path)] == FACTS


def test_an_ontology_in_one_file_applies_to_data_in_another(saved):
    graph = read_graphs([saved("data.ttl", PREFIXES + DATA), saved("schema.owl", PREFIXES + ONTOLOGY)])
    assert graph.names[0].types == ("Physicist", "Natural Scientist", "human")
    assert graph.declarations == [
        Declaration(E + "bornIn", "single-valued"),
        Declaration(E + "bornIn", "asymmetric"),
        Declaration(E + "bornIn", "domain", "human"),
        Declaration(E + "code", "single-headed"),
    ]
    assert {fact.relation.rpartition("#")[2] for fact in graph.facts[3:]} == {"subClassOf"}


def test_blank_nodes_are_apart_across_files_and_the_same_on_every_read(saved):
    paths = [saved(f"{n}.ttl", f"{PREFIXES} _:a :p [ :q {n} ] .") for n in (1, 2)]
    graph = read_graphs(paths)
    assert len({fact.head for fact in graph.facts}) == 4
    assert graph == read_graphs(paths)


def test_a_bad_line_of_n_triples_costs_no_other(saved):
    line = f'<{E}a> <{E}p> "é" .\n'
    path = saved("g.nt", line * 1500 + f'<{E}a> <{E}p> "open .\n' + line)
    graph = read_graph(path)
    assert len(graph.facts) == 1501
    assert [problem.startswith(f"{path}:1501: not N-Triples") for problem in graph.problems] == [True]


def test_broken_turtle_is_refused_at_the_call_with_its_line(saved):
    with pytest.raises(InputError, match=r"g\.ttl:6: not Turtle"):
        read_claims(saved("g.ttl", PREFIXES + DATA + ":a :b unknown:c ."))


def test_xml_entities_work_but_cannot_expand_without_bound(saved):
    entities = "".join(f'<!ENTITY a{n + 1} "{f"&a{n};" * 10}">' for n in range(7))
    text = (
        f'<!DOCTYPE r [<!ENTITY a0 "xxxxxxxxxx">{entities}]><r:RDF xmlns:r="{TYPE[:-4]}" xmlns:e="{E}">'
        f'<r:Description r:about="{E}a"><e:p>&a0;</e:p></r:Description></r:RDF>'
    )
    assert next(read_claims(saved("g.rdf", text))).tail == "x" * 10
    with pytest.raises(InputError, match="amplification"):
        read_claims(saved("g.rdf", text.replace("<e:p>&a0;", "<e:p>&a7;")))


def test_long_text_outside_ascii_survives(saved):
    text = "Łódź 東京 🎨" * 5000
    assert next(read_claims(saved("g.ttl", f'<{E}a> <{E}p> "{text}" .'))).tail == text


def test_what_an_n3_formula_quotes_is_no_fact(saved):
    graph = read_graph(saved("g.n3", PREFIXES + ":a :says { :moon :madeOf :cheese } ."))
    assert [fact.relation for fact in graph.facts] == [E + "says"]


def test_owl_s_axioms_are_no_facts_but_sameness_is(saved):
    prefixes = "@prefix : <http://e.org/> . @prefix owl: <http://www.w3.org/2002/07/owl#> ."
    path = saved("g.ttl", f"{prefixes} :A owl:disjointWith :B . :p owl:inverseOf :q . :a owl:sameAs :b .")
    assert [fact.head for fact in read_graph(path).facts] == ["http://e.org/a"]
