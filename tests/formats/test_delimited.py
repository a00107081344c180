import csv
import io

from hypothesis import given, settings
from hypothesis import strategies as st

from kgagent.formats.delimited import guarded, split_rows, unguarded

seeded = settings(derandomize=True, deadline=None, database=None, max_examples=150)
cells = st.text('ab ,;\t"\r\né', max_size=6)
words = st.text("abc", min_size=1, max_size=3)


def split(text, delimiter=","):
    return list(split_rows(io.StringIO(text, newline=""), delimiter))


@seeded
@given(
    st.lists(st.tuples(words, cells, cells, words).map(list), max_size=5),
    st.sampled_from(",;\t"),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_reads_what_the_csv_module_writes(rows, delimiter, quoting):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter, quoting=quoting).writerows(rows)
    assert [row.cells for row in split(text.getvalue(), delimiter)] == rows


@seeded
@given(st.lists(st.lists(words, min_size=3, max_size=3), min_size=2, max_size=8), st.data())
def test_stray_quotes_cost_only_their_own_rows(rows, data):
    spoiled = data.draw(st.sets(st.integers(0, len(rows) - 1), min_size=1))
    for at in spoiled:
        column = data.draw(st.integers(0, 2))
        rows[at][column] = data.draw(st.sampled_from(['"{}', '{}"'])).format(rows[at][column])
    read = split("head,relation,tail\n" + "".join(",".join(row) + "\n" for row in rows))[1:]
    assert [row.cells for row in read] == rows
    assert [bool(row.problem) for row in read] == [any(c.startswith('"') for c in row) for row in rows]


@seeded
@given(st.text('a,"\n ', max_size=30))
def test_no_text_is_lost_whatever_the_input(text):
    assert sum(row.raw.count("a") for row in split(text)) == text.count("a")


def test_prose_over_several_lines_is_one_cell():
    (row,) = split('a,b,"one\ntwo, three, four"\n')
    assert row.cells == ["a", "b", "one\ntwo, three, four"]


def test_many_open_quotes_are_each_searched_past_once():
    assert len(split('a","b\n' * 20_000)) == 20_000


@seeded
@given(st.text("'=+-@\t 1a", max_size=6))
def test_the_formula_guard_is_undone_exactly(text):
    assert unguarded(guarded(text)) == text
    assert not guarded(text).lstrip().startswith(("=", "@"))


def test_signed_numbers_need_no_guard():
    assert [guarded(text) for text in ("-1", "+2.5", "-1+2", "-A1")] == ["-1", "+2.5", "'-1+2", "'-A1"]
