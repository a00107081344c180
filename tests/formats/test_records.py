import json
from collections import namedtuple
from dataclasses import dataclass
from types import SimpleNamespace as Object

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kgagent.claims import Claim, Name
from kgagent.formats import Layout, read_claims, read_graph, read_graphs, write_kept
from kgagent.formats.records import Unpacker

TEXT = "Curie, born in Warsaw, worked in Paris."
EDGES = [("Curie", "BORN_IN", "Warsaw"), ("Curie", "WORKED_IN", "Paris")]


def node(id):
    return {"id": id, "type": "Person" if id == "Curie" else "Node", "properties": {}}


EXTRACTED = {
    "langchain": [
        {
            "nodes": [node("Curie"), node("Warsaw"), node("Paris")],
            "relationships": [{"source": node(h), "target": node(t), "type": r} for h, r, t in EDGES],
            "source": {"page_content": TEXT, "metadata": {}},
        }
    ],
    "llamaindex": {
        "nodes": {
            "c1": {"label": "text_chunk", "text": TEXT},
            "Curie": {"label": "Person", "name": "Curie", "properties": {}},
        },
        "relations": {
            f"{h}_{r}_{t}": {
                "label": r,
                "source_id": h,
                "target_id": t,
                "properties": {"triplet_source_id": "c1"},
            }
            for h, r, t in [("c1", "MENTIONS", "Curie"), *EDGES]
        },
        "triplets": [("c1", "MENTIONS", "Curie"), *EDGES],
    },
    "kg-gen": {"entities": ["Curie"], "edges": ["BORN_IN"], "relations": EDGES, "entity_clusters": None},
    "rebel": [{"head": h, "type": r, "tail": t} for h, r, t in EDGES],
    "sentences": {"id": 4, "sent": TEXT, "triples": [{"sub": h, "rel": r, "obj": t} for h, r, t in EDGES]},
}


@pytest.mark.parametrize("tool", EXTRACTED)
@pytest.mark.parametrize(("name", "indent"), [("out.json", 2), ("out.jsonl", None), ("out", None)])
def test_extractors_output_is_read_and_kept_in_its_own_shape(saved, tool, name, indent):
    path = saved(name, json.dumps(EXTRACTED[tool], indent=indent))
    claims = list(read_claims(path))
    assert [claim.triple for claim in claims] == EDGES
    assert {claim.text for claim in claims} == {None if tool in ("kg-gen", "rebel") else TEXT}
    kept = path.with_stem("kept")
    write_kept(path, Layout(), [False, True], kept)
    assert list(read_claims(kept)) == claims[1:]
    assert "BORN_IN" not in kept.read_text() or tool == "kg-gen"
    if tool in ("langchain", "llamaindex"):
        assert [name for name in read_graph(kept).names if name.types] == [
            Name("Curie", "Curie", types=("Person",))
        ]


def test_graph_documents():
    curie, warsaw = Object(**node("Curie")), Object(**node("Warsaw"))
    edge = Object(source=curie, target=warsaw, type="BORN_IN", properties={})
    document = Object(nodes=[curie], relationships=[edge], source=Object(page_content=TEXT))
    assert list(read_claims([document])) == list(read_claims(document)) == [Claim(*EDGES[0], text=TEXT)]


def test_python_values():
    @dataclass
    class Edge:
        object: str
        subject: str
        predicate: str

    values = [
        (" a", "r", 1),
        ["a", "r", 1.0],
        {"Head": "a", "relation": "r", "tail": 1},
        Claim("a ", "r", "1"),
        namedtuple("Row", "tail head relation")("1", "a", "r"),
        Edge("1", "a", "r"),
    ]
    assert list(read_claims(iter(values))) == [Claim("a", "r", "1")] * 6
    assert list(read_claims([])) == []
    assert next(read_claims([("a", "r", "b", False)])).label is False
    assert next(read_claims(Claim("a", "r", "b", valid_to="May 1903"))).valid_to == "1903-05"
    bad = [("a", "r"), "a r b", None, ("a", "r", ["b", "c"]), {"head": "a"}, Claim("a", "", "b")]
    assert [claim.problem[:7] for claim in read_claims(bad)] == [f"Item {n}:" for n in range(1, 7)]


def test_json_lines_survive_bad_ones(saved):
    good = '{"head": "a", "relation": "r", "tail": 7, "score": NaN}\n'
    lines = [
        '{"head": "a", "rel\n',
        good,
        "\n",
        "[" * 900 + "]" * 900 + "\n",
        '{"id": 5, "head": "a"}\n',
        good,
    ]
    path = saved("c.jsonl", "".join(lines))
    cut, first, deep, partial, last = read_claims(path)
    assert first == last == Claim("a", "r", "7", extra={"score": None})
    assert cut.problem.startswith(f"{path}:1: not JSON")
    assert deep.problem.startswith(f"{path}:4")
    assert (partial.id, partial.problem.startswith(f"{path}:5: found no relation")) == ("5", True)


def test_long_integers_keep_their_digits(saved):
    assert next(read_claims(saved("c.jsonl", f'["a", "r", {10**30 + 1}]'))).tail == str(10**30 + 1)


def test_json_under_the_wrong_extension_or_in_a_fence(saved):
    lines = "".join(json.dumps(edge) + "\n" for edge in EDGES)
    array = json.dumps(EDGES, indent=1)
    for name, text in [("a.json", lines), ("b.jsonl", array), ("c.txt", f"```json\n{array}\n```")]:
        assert [claim.triple for claim in read_claims(saved(name, text))] == EDGES


def test_graphrag_tables(tmp_path):
    edge = {"source": "CURIE", "target": "WARSAW", "description": "Curie was born in Warsaw", "weight": 2.0}
    edges = [edge | {"text_unit_ids": ["u1", "u2"]}, edge | {"target": "ROME", "text_unit_ids": []}]
    path = tmp_path / "relationships.parquet"
    pd.DataFrame(edges).to_parquet(path)
    pd.DataFrame({"id": ["u1", "u2"], "text": [TEXT, "More."]}).to_parquet(tmp_path / "text_units.parquet")
    pd.DataFrame({"title": ["CURIE"], "type": ["PERSON"]}).to_parquet(tmp_path / "entities.parquet")
    first, second = read_claims(path)
    assert (first.triple, first.statement) == (("CURIE", "", "WARSAW"), edge["description"])
    assert (first.text, second.text) == (TEXT + "\n\nMore.", None)
    assert read_graph(path).names == [Name("CURIE", "CURIE", types=("PERSON",))]
    write_kept(path, Layout(), [True, False], tmp_path / "kept.parquet")
    pd.testing.assert_frame_equal(pd.read_parquet(tmp_path / "kept.parquet"), pd.read_parquet(path)[:1])


def test_lightrag_graphml(saved):
    saved("kv_store_text_chunks.json", json.dumps({"chunk-1": {"content": TEXT}}, indent=2))
    path = saved(
        "graph.graphml",
        """<graphml xmlns="http://graphml.graphdrawing.org/xmlns">
        <key id="d9" for="edge" attr.name="description"/><key id="d0" for="edge" attr.name="source_id"/>
        <key id="d1" for="node" attr.name="entity_type"/>
        <graph edgedefault="undirected"><node id="Curie"><data key="d1">person</data></node>
        <edge source="Curie" target="Rome"/>
        <edge source="Curie" target="Warsaw"><data key="d9">Born there.&lt;SEP&gt;Left it.</data>
        <data key="d0">chunk-1&lt;SEP&gt;chunk-2</data></edge></graph></graphml>""",
    )
    bare, claim = read_claims(path)
    assert "edge 1" in bare.problem
    assert (claim.triple, claim.statement, claim.text) == (
        ("Curie", "", "Warsaw"),
        "Born there. Left it.",
        TEXT,
    )
    write_kept(path, Layout(), [False, True], path.with_stem("kept"))
    assert read_graph(path.with_stem("kept"))[:2] == ([claim], [Name("Curie", "Curie", types=("person",))])


def test_neo4j_admin_files_keep_id_spaces_apart(saved):
    people = saved("people.csv", "personId:ID(Person),name,:LABEL\n1,Keanu,Person;Actor\n")
    films = saved("films.csv", "title,filmId:ID(Film)\nThe Matrix,1\n")
    roles = saved("roles.csv", ":TYPE,:END_ID(Film),role,:START_ID(Person)\nACTED_IN,1,Neo,1\n")
    graph = read_graphs([people, films, roles])
    assert graph.facts == [Claim("Person:1", "ACTED_IN", "Film:1", extra={"role": "Neo"})]
    assert graph.names == [Name("Person:1", "Keanu", types=("Person", "Actor")), Name("Film:1", "The Matrix")]


KEYS = "head relation tail source target type nodes relations triples id text label valid_to properties"
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text("ab 1", max_size=3),
    lambda inner: (
        st.lists(inner, max_size=4) | st.dictionaries(st.sampled_from(KEYS.split()), inner, max_size=5)
    ),
    max_leaves=15,
)


@settings(derandomize=True, deadline=None, database=None, max_examples=200)
@given(VALUES)
def test_any_json_gives_whole_claims_or_problems_and_prunes_in_step(value):
    claims = list(read_claims([value]))
    assert all(claim.problem or (claim.head and claim.relation and claim.tail) for claim in claims)
    flags = iter([not claim.problem for claim in claims])
    kept = Unpacker(Layout()).pruned(value, flags)
    assert next(flags, None) is None
    again = [] if kept is None else [claim.triple for claim in read_claims([kept])]
    assert again == [claim.triple for claim in claims if not claim.problem]
