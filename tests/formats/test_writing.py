import csv
import errno
import json
from dataclasses import replace

import numpy as np
import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kgagent.claims import Claim, Declaration, Name
from kgagent.errors import InputError
from kgagent.formats import (
    Layout,
    as_dict,
    is_verdict_file,
    read_claims,
    read_graph,
    read_verdicts,
    verdict_writer,
    write_facts,
    write_kept,
)
from kgagent.formats.files import RDF_KINDS
from kgagent.formats.writing import RECORD_KINDS
from kgagent.verdicts import Conflict, Quote, RulePath, Verdict

FORMULA = '=HYPERLINK("http://example.org")'
FACT = ("Curie", "born in", "Warsaw")
VERDICTS = [
    Verdict(
        Claim(
            FORMULA,
            "@r",
            "-1",
            "007",
            'One,\t"two"\nŁódź',
            valid_from="1903",
            label=True,
            extra={"label": "1"},
        ),
        "refuted",
        0.015625,
        "contradicted",
        "- It is not so.",
        (Quote(None, 0, 3, "One", None, "refutes"), RulePath("r", 0.5, 3, (FACT,)), Conflict("c", (FACT,))),
        {"graph": -2.5},
        FACT,
        ("Q1", None, None),
        (FACT,),
    ),
    Verdict(
        Claim("a", "", "b", statement="A met B.", extra={"label": "?"}),
        "uncertain",
        0.5,
        "no evidence",
        "No.",
    ),
    Verdict(
        Claim("", "", "", extra={"label": "?"}, problem="c:3: Bad."), "error", None, "bad input", "c:3: Bad."
    ),
]


def written(path, *batches):
    with verdict_writer(path) as write:
        for batch in batches:
            write(batch)
    return path


@pytest.mark.parametrize("kind", [*RECORD_KINDS, "tsv.gz"])
def test_verdicts_are_read_back_exactly(tmp_path, kind):
    path = written(tmp_path / f"v.{kind}", VERDICTS[:1], VERDICTS[1:])
    assert is_verdict_file(path)
    assert list(read_verdicts(path)) == VERDICTS
    assert next(read_claims(path)).head == FORMULA
    assert list(tmp_path.iterdir()) == [path]


def test_standard_output_gets_json_lines(capsys):
    written(None, VERDICTS)
    assert [json.loads(line) for line in capsys.readouterr().out.splitlines()] == list(map(as_dict, VERDICTS))


def test_no_cell_runs_as_a_formula(tmp_path):
    verdict = replace(VERDICTS[0], claim=replace(VERDICTS[0].claim, extra={"=1+1": "+cmd"}))
    with written(tmp_path / "v.csv", [verdict]).open(newline="", encoding="utf-8") as stream:
        (row,) = csv.DictReader(stream)
    assert [row[key] for key in ("head", "relation", "tail", "'=1+1")] == [
        "'" + FORMULA,
        "'@r",
        "-1",
        "'+cmd",
    ]
    sheet = openpyxl.load_workbook(written(tmp_path / "v.xlsx", [verdict])).active
    assert (sheet["B2"].value, sheet["B2"].data_type) == (FORMULA, "s")


@pytest.mark.parametrize("kind", ["jsonl", "csv", "parquet"])
def test_columns_that_clash_come_late_or_are_odd_are_not_lost(tmp_path, kind):
    extra = {
        "verdict": "mine",
        "input_verdict": "older",
        "big": 10**30,
        "score": np.float32(0.5),
        "map": {1: 2},
    }
    late = replace(VERDICTS[1], claim=Claim(*FACT, extra=extra))
    last = list(read_verdicts(written(tmp_path / f"v.{kind}", VERDICTS, [late])))[-1]
    assert last.verdict == "uncertain"
    assert {"mine", "older", str(10**30), "0.5"} <= set(map(str, last.claim.extra.values()))


@pytest.mark.parametrize(("name", "message"), [("v.html", r"\.jsonl"), ("absent/v.csv", "no folder")])
def test_an_unusable_path_is_refused_before_any_work(tmp_path, name, message):
    with pytest.raises(InputError, match=message), verdict_writer(tmp_path / name):
        pytest.fail("work began")


@pytest.mark.parametrize(
    ("fault", "seen"),
    [
        (KeyboardInterrupt(), KeyboardInterrupt),
        (OSError(errno.ENOSPC, "full"), InputError),
        (OSError(), OSError),
    ],
)
def test_a_failed_run_leaves_the_old_file_and_nothing_else(saved, fault, seen):
    path = saved("v.jsonl", "old")
    with pytest.raises(seen), verdict_writer(path) as write:
        write(VERDICTS)
        assert list(path.parent.iterdir()) == [path]
        raise fault
    assert [other.read_text() for other in path.parent.iterdir()] == ["old"]


def test_verdicts_that_a_spreadsheet_saved_again(saved):
    header = "Head;Relation;Tail;Verdict;Probability;Reason;Valid From\n"
    (verdict,) = read_verdicts(saved("v.csv", header + "a;r;b;Refuted;0,05;reversed;31.01.2024\n"))
    assert verdict == Verdict(Claim("a", "r", "b", valid_from="2024-01-31"), "refuted", 0.05, "reversed", "")
    assert is_verdict_file(saved("v.csv", "head,relation,tail,verdict\na,r,b,refuted\n"))
    with pytest.raises(InputError, match=":2: 'NaN' is no probability"):
        list(read_verdicts(saved("v.csv", header + "a;r;b;refuted;NaN;reversed;\n")))


def test_claims_and_damaged_rows_are_no_verdicts(saved, tmp_path):
    with pytest.raises(InputError, match="holds no verdicts"):
        read_verdicts(saved("c.csv", "head,relation,tail,verdict\na,r,b,true\n"))
    path = written(tmp_path / "v.jsonl", VERDICTS)
    path.write_bytes(path.read_bytes()[:-20])
    with pytest.raises(InputError, match=":3: not a whole verdict"):
        list(read_verdicts(path))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp1252"])
def test_kept_rows_are_the_input_s_own_bytes(saved, encoding):
    lines = ["Note; Subject;Predicate;Object\r\n", '"x\ny"; é ;r;"b"\r\n', "short\r\n", ";a;r;c\r\n"]
    path = saved("c.csv", "".join(lines).encode(encoding))
    write_kept(
        path,
        Layout(encoding) if encoding == "cp1252" else Layout(),
        [True, False, False],
        path.with_stem("k"),
    )
    assert path.with_stem("k").read_bytes() == "".join(lines[:2]).encode(encoding)


@pytest.mark.parametrize("source", ["jsonl", "xlsx", "ttl"])
@pytest.mark.parametrize("kind", ["jsonl", "xlsx", "ttl", "tsv"])
def test_kept_rows_convert_by_extension(tmp_path, source, kind):
    claims = [Claim(*FACT, valid_from="1867"), Claim(*FACT, valid_from="1900")]
    write_facts(tmp_path / f"c.{source}", claims, {})
    write_kept(tmp_path / f"c.{source}", Layout(), [False, True], tmp_path / f"k.{kind}")
    assert [(c.triple, c.valid_from) for c in read_claims(tmp_path / f"k.{kind}")] == [(FACT, "1900")]


def test_keeping_refuses_the_input_itself_and_a_changed_input(saved):
    path = saved("c.csv", "a,r,b\n")
    with pytest.raises(InputError, match="is the input"):
        write_kept(path, Layout(), [False], path)
    with pytest.raises(InputError, match="input changed"):
        write_kept(path, Layout(), [True, True], path.with_stem("k"))
    assert [other.read_text() for other in path.parent.iterdir()] == ["a,r,b\n"]


@pytest.mark.parametrize("kind", [*RECORD_KINDS, *RDF_KINDS])
def test_exported_facts_are_read_back_with_dates_and_provenance(tmp_path, kind):
    provenance = {"version": 2, "who": "me", "probability": 0.5, "evidence": [{"kind": "quote"}]}
    facts = [
        Claim("Q1", "lived in", "Paris, France", valid_from="1891", valid_to="1934-07-04", extra=provenance),
        Claim("Q1", "lived in", "Paris, France", valid_from="-0405"),
        Claim("http://example.org/a", "http://example.org/age", "007"),
        Claim("_:b1", "42", "1,200"),
        Claim("Q1", "http://www.w3.org/2000/01/rdf-schema#label", "Curie"),
    ]
    names = {"Q1": Name("Q1", "Curie", "chemist", ("Manya",), ("human",))}
    write_facts(tmp_path / f"g.{kind}", iter(facts), names)
    graph = read_graph(tmp_path / f"g.{kind}")
    assert [replace(fact, extra={}) for fact in graph.facts] == [replace(fact, extra={}) for fact in facts]
    assert [str(graph.facts[0].extra[key]) for key in ("version", "who", "probability")] == ["2", "me", "0.5"]
    assert (
        graph.names == list(names.values())
        if kind in RDF_KINDS
        else graph.facts[0].extra["head_name"] == "Curie"
    )


def test_declarations_survive_an_export_to_rdf(demo_files, tmp_path):
    graph = read_graph(demo_files / "graph.ttl")
    declared = [*graph.declarations, Declaration("works at", "range", "big firm")]
    write_facts(tmp_path / "g.ttl", graph.facts, {name.id: name for name in graph.names}, declared)
    again = read_graph(tmp_path / "g.ttl")
    assert (again.declarations, again.facts) == (declared, graph.facts)
    assert "rdfs:domain <https://example.org/Person>" in (tmp_path / "g.ttl").read_text("utf-8")


WORDS = st.text("aé1 ,;\t\n\"'=-\\<>&#%:/.", min_size=1, max_size=8).map(str.strip).filter(bool)


@pytest.mark.parametrize("kind", ["csv", "tsv", "jsonl", "nt", "ttl", "rdf", "jsonld"])
@settings(derandomize=True, deadline=None, database=None, max_examples=30)
@given(triples=st.lists(st.tuples(WORDS, WORDS, WORDS), min_size=1, max_size=4, unique=True))
def test_any_ids_survive_an_export(tmp_path_factory, kind, triples):
    path = tmp_path_factory.getbasetemp() / f"any.{kind}"
    write_facts(path, [Claim(*triple) for triple in triples], {})
    assert sorted(fact.triple for fact in read_graph(path).facts) == sorted(triples)


def test_cypher_keeps_text_as_text(tmp_path):
    fact = Claim(
        'a"}) DELETE n //\\', "x`]->() \\u0060", "b\nc", valid_from="1903", extra={"probability": 0.5}
    )
    write_facts(tmp_path / "g.cypher", [fact], {"b\nc": Name("b\nc", "B", types=("big city",))})
    head = r'{`id`: "a\"}) DELETE n //\\"}'
    assert (tmp_path / "g.cypher").read_text().splitlines()[2:] == [
        r'MERGE (n:Entity {`id`: "b\nc"}) SET n += {`name`: "B"}, n:`big_city`;',
        rf'MATCH (h:Entity {head}) MATCH (t:Entity {{`id`: "b\nc"}}) MERGE (h)-[r:`x_u0060` '
        r'{`relation`: "x`]->() \\u0060", `valid_from`: "1903"}]->(t) SET r += {`probability`: 0.5};',
    ]
