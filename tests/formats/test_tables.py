import bz2
import datetime
import gzip
import io
import lzma
import subprocess
import sys

import openpyxl
import pandas as pd
import polars as pl
import pytest

from kgagent.claims import Claim, Name
from kgagent.errors import InputError
from kgagent.formats import Layout, files, read_claims, read_graph, read_names

TRIPLES = [("Frédéric Chopin", "born in", "Żelazowa Wola"), ("NA", "null", "007"), ("nan", "code", "1e5")]


def rows(delimiter=",", cell="{}", end="\n"):
    return "".join(delimiter.join(map(cell.format, triple)) + end for triple in TRIPLES)


def triples(source, **layout):
    return [claim.problem or claim.triple for claim in read_claims(source, Layout(**layout))]


CLEAN = "head,relation,tail\n" + rows()
SAVED_AS = {
    "semicolons.csv": "head;relation;tail\n" + rows(";"),
    "tabs.csv": rows("\t"),
    "commas.tsv": rows(),
    "pipes.txt": rows("|"),
    "windows.csv": "\ufeffSubject,PREDICATE,Object\r\n" + rows(end="\r\n"),
    "old-mac.csv": rows(end="\r"),
    "edges.csv": "Source,Relation,Target\n" + rows(),
    "gephi.csv": "Source,Label,Target\n" + rows(),
    "title.csv": "sep=,\nChecked facts, May 2024\n,,\n" + CLEAN,
    "title-no-header.tsv": "Checked facts\n\n" + rows("\t"),
    "comments.tsv": "# exported\n" + rows("\t"),
    "gaps.csv": "head,relation,tail\n\n" + rows(end="\n,,\n"),
    "spaces.csv": " head , relation , tail\n" + rows(cell="  {} "),
    "quoted.csv": rows(cell=' "{}" '),
    "trailing.csv": "head,relation,tail,\n" + rows(end=",\n"),
    "joined.csv": CLEAN.replace("NA", "head,relation,tail\nNA"),
    "sorted.csv": rows().replace("nan", "head,relation,tail\nnan"),
    "fenced.csv": f"```csv\n{CLEAN}```",
    "packed.CSV.gz": gzip.compress(CLEAN.encode()),
    "packed.csv.bz2": bz2.compress(CLEAN.encode()),
    "packed.csv.xz": lzma.compress(CLEAN.encode()),
}


@pytest.mark.parametrize("name", SAVED_AS)
def test_tables_as_people_save_them(saved, name):
    assert triples(saved(name, SAVED_AS[name])) == TRIPLES


def test_every_field_and_the_other_columns(saved):
    header = "Tail,ID,score,Head,Relation,Text,source,provider,Valid From,validTo,label,score\n"
    path = saved("c.csv", header + 'b,7,0.5,a,r,"One,\n""two""",d.md,me,3 May 1903,present,No,9\n')
    extra = {"score": "0.5", "label": "No", "score_": "9"}
    expected = Claim("a", "r", "b", "7", 'One,\n"two"', "d.md", "me", "1903-05-03", None, False, extra)
    assert list(read_claims(path)) == [expected]


@pytest.mark.parametrize(
    ("row", "problem"),
    [
        ("a,r", "found 2 of 5 columns"),
        ("a,r,Paris, France,1,1903", "found 6 columns"),
        ("a,,b,1,1903", "relation is empty"),
        ("a,r,b,maybe,1903", "label 'maybe'"),
        ("a,r,b,1,soon", "'soon' is not a date"),
        ("a,r,b,1,03/05/1903", "--day-first"),
        ('a,r,"b,1,1903', "quote is never closed"),
    ],
)
def test_a_bad_row_names_its_line_and_costs_no_other(saved, row, problem):
    path = saved("c.csv", f'head,relation,tail,label,valid_from\nx,r,y,1,\n{row}\nx,r,"y, z",0,\n')
    before, bad, after = triples(path)
    assert (before, after) == (("x", "r", "y"), ("x", "r", "y, z"))
    assert bad.startswith(f"{path}:3: ")
    assert problem in bad


def test_quotes_in_tab_separated_names_are_characters(saved):
    text = '"Weird Al" Yankovic\tplays\taccordion\n"Heroes\tby\tBowie\nsingle\tsize\t7"\n'
    assert triples(saved("c.tsv", text)) == [tuple(line.split("\t")) for line in text.splitlines()]


@pytest.mark.parametrize(
    ("text", "option", "layout"),
    [
        ("a;r;b,c,d\n", "--delimiter", {"delimiter": ";"}),
        ("Person;Relation;City\na;r;b,c,d\n", "--header", {"header": True}),
        ("a\tr\tb,c,d\tnote\n", "--no-header", {"header": False}),
        ("c1\ta\tr\tb,c,d\n", "--column", {"columns": {"head": "2", "relation": "3", "tail": "4"}}),
        ("to;head;relation\nb,c,d;a;r\n", "--column", {"columns": {"tail": "TO"}}),
        ("head;relation;tail;Tail\na;r;x;b,c,d\n", "--column tail=", {"columns": {"tail": "4"}}),
        ("a\tr\tb,c,d\n".encode("utf-16"), "--encoding", {"encoding": "utf-16"}),
    ],
)
def test_an_ambiguous_file_names_the_option_that_settles_it(saved, text, option, layout):
    path = saved("c.csv", text)
    with pytest.raises(InputError, match=option):
        read_claims(path)
    assert triples(path, **layout) == [("a", "r", "b,c,d")]


def test_a_table_about_one_relation_is_named_after_its_tail(saved):
    path = saved("c.csv", "person,birthplace\nCurie,Warsaw\n")
    assert triples(path, columns={"head": "person", "tail": "birthplace"}) == [
        ("Curie", "birthplace", "Warsaw")
    ]


def test_headerless_dates_and_labels(saved):
    dated = read_claims(saved("d.tsv", "a\tr\tb\t1986-##-##\t####-##-##\nc\tr\td\t19##-##-##\t2011-02-03\n"))
    assert [(c.valid_from, c.valid_to) for c in dated] == [("1986", None), ("19##", "2011-02-03")]
    assert [c.label for c in read_claims(saved("l.tsv", "a\tr\tb\t1\nc\tr\td\t-1\n"))] == [True, False]


def test_the_order_of_day_and_month_is_proven_by_the_file_or_given(saved):
    text = "head,relation,tail,valid_from\na,r,b,03/05/1903\n"
    assert next(read_claims(saved("c.csv", text + "a,r,c,25/10/1831\n"))).valid_from == "1903-05-03"
    assert next(read_claims(saved("c.csv", text), Layout(day_first=False))).valid_from == "1903-03-05"


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("empty.csv", "", "no claims"),
        ("header.csv", "head,relation,tail\n", "no claims"),
        ("two.csv", "a,b\nc,d\n", "found 2 of the 3 columns"),
        ("late.csv", b"a,r,b\n" * 5000 + b"caf\xe9,r,b\n", "--encoding"),
        ("cut.csv.gz", gzip.compress(b"a,r,b\n" * 5000)[:-12], "cannot be read"),
        ("fake.xlsx", "a,r,b", "not a whole .xlsx"),
        ("fake.parquet", "a,r,b", "not a whole .parquet"),
        ("old.xls", "a,r,b", "Save the triples as"),
    ],
    ids=lambda value: str(value)[:12],
)
def test_a_file_that_cannot_be_used_is_refused_at_the_call(saved, name, content, message):
    with pytest.raises(InputError, match=message) as caught:
        read_claims(saved(name, content))
    assert name in str(caught.value)
    assert "\n" not in str(caught.value)


def test_missing_files_folders_and_bad_options(tmp_path):
    with pytest.raises(InputError, match="no such file"):
        read_claims(tmp_path / "absent.csv")
    with pytest.raises(InputError, match="is a folder"):
        read_claims(tmp_path)
    for option in ({"encoding": "klingon"}, {"delimiter": "::"}, {"columns": {"verb": "x"}}):
        with pytest.raises(InputError, match="--"):
            Layout(**option)


def test_limits(saved, monkeypatch):
    path = saved("c.csv", f"a,r,{'x' * 100_000}\na,r,{'x' * files.MAX_ROW}\na,r,b\n")
    long, too_long, short = triples(path)
    assert (len(long[2]), short) == (100_000, ("a", "r", "b"))
    assert "over the limit" in too_long
    monkeypatch.setattr(files, "MAX_LINE", 200_000)
    with pytest.raises(InputError, match=":2: a line is over"):
        read_claims(path)
    monkeypatch.setattr(files, "MAX_STREAMED", 10_000)
    with pytest.raises(InputError, match="over the limit"):
        read_claims(saved("c.csv.gz", gzip.compress(b"a,r,b\n" * 10_000)))


def workbook(**sheets):
    book, stream = openpyxl.Workbook(), io.BytesIO()
    for title, cells in sheets.items():
        sheet = book.create_sheet(title)
        for row in cells:
            sheet.append(row)
    book.save(stream)
    return stream.getvalue()


def test_workbook_cells_read_as_they_were_typed(saved):
    facts = [
        ["Title"],
        [],
        [None, "Head", "Relation", "Tail"],
        [None, "007", "born", datetime.date(1903, 5, 3)],
    ]
    path = saved("c.xlsx", workbook(notes=[["Read me"]], facts=[*facts, [None, "a", "age", 66.0]]))
    assert triples(path) == [("007", "born", "1903-05-03"), ("a", "age", "66")]


def test_two_sheets_of_claims_need_a_choice(saved):
    path = saved("c.xlsx", workbook(old=[["a", "r", "b"]], new=[["c", "r", "d"]]))
    with pytest.raises(InputError, match=r"old, new.*--sheet"):
        read_claims(path)
    assert triples(path, sheet="new") == [("c", "r", "d")]


def test_data_frames_and_parquet(tmp_path):
    data = {"subject": ["NA", "b"], "predicate": ["r", "r"], "object": [1, None], "valid_from": [None, 1903]}
    pd.DataFrame(data).to_parquet(tmp_path / "c.parquet")
    for source in (pd.DataFrame(data), pl.DataFrame(data), tmp_path / "c.parquet"):
        good, bad = read_claims(source)
        assert good == Claim("NA", "r", "1")
        assert bad.valid_from == "1903"
        assert ":2: tail is empty" in bad.problem
    assert triples(pd.DataFrame(TRIPLES)) == TRIPLES


def test_rows_labelled_false_are_no_facts(saved):
    graph = read_graph(saved("g.csv", "head,relation,tail,label\na,r,b,1\na,r,c,0\nshort\n"))
    assert [fact.triple for fact in graph.facts] == [("a", "r", "b")]
    assert ":4: found 1" in graph.problems[0]
    assert "1 rows labelled false" in graph.problems[1]


def test_names_files(saved):
    expected = [Name("Q1", "Curie", "physicist", ("Maria", "Manya"), ("human",)), Name("P1", "born in")]
    table = "ID;Label;Description;Aliases;Types\nQ1;Curie;physicist;Maria | Manya;human\nP1;born in\n"
    lines = (
        '{"id": "Q1", "name": "Curie", "description": "physicist", "aliases": ["Maria"], "types": "human"}\n'
        '{"id": "P1", "name": "born in"}\n{"id": "Q1", "name": "Manya"}\n'
    )
    assert read_names(saved("n.csv", table)) == expected
    assert [
        n._replace(aliases=tuple(sorted(n.aliases))[::-1]) for n in read_names(saved("n.jsonl", lines))
    ] == expected
    assert read_names(saved("n.tsv", "Q1\tCurie, Marie\n")) == [Name("Q1", "Curie, Marie")]
    assert read_names(saved("n.csv", "name,id\nCurie,Q1\n")) == [Name("Q1", "Curie")]
    assert read_names(saved("n.json", '{"Q1": "Curie"}')) == [Name("Q1", "Curie")]
    with pytest.raises(InputError, match=":3: id is empty"):
        read_names(saved("n.csv", "id,name\nQ1,a\n,b\n"))


def test_a_pipe_can_be_read_twice_and_loads_nothing_heavy():
    program = (
        "import sys; from kgagent.formats import *;"
        "write_kept('-', Layout(), [c.head == 'NA' for c in read_claims('-')], '-');"
        "assert not {'pyarrow', 'openpyxl', 'pandas'} & set(sys.modules)"
    )
    done = subprocess.run(
        [sys.executable, "-c", program], input=gzip.compress(CLEAN.encode()), capture_output=True
    )
    assert (done.stdout, done.stderr) == (b"head,relation,tail\nNA,null,007\n", b"")


@pytest.mark.parametrize("header", ["source,target,weight", ":START_ID,:TYPE,since:int"])
def test_the_header_of_an_edge_list_that_lacks_a_column_is_not_a_claim(saved, header):
    with pytest.raises(InputError, match="a header"):
        read_claims(saved("c.csv", f"{header}\na,b,1\nb,c,2\n"))


def test_a_comment_is_one_wherever_it_stands(saved):
    assert len([*read_claims(saved("c.tsv", "# first\n" + "a\tr\tb\n" * 500 + "# last\n"))]) == 500


def test_a_day_number_is_named_as_one(saved):
    (claim,) = read_claims(saved("c.csv", "head,relation,tail,valid_from\na,r,b,44183\n"))
    assert "spreadsheet" in claim.problem
