import csv
import io
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kgagent.claims import Claim
from kgagent.errors import InputError
from kgagent.formats import read_claims, read_names, read_verdicts, verdict_writer, write_facts
from kgagent.formats.columns import iso_date
from kgagent.spans import Span
from kgagent.verdicts import Verdict

seeded = settings(derandomize=True, deadline=None, database=None, max_examples=60)
names = st.sampled_from(["NA", "007", "1e5", "Łódź", "a, b", "c;d", 'the "Boss"', "x\ny", "#1", "null"])


@seeded
@given(
    triples=st.lists(st.tuples(names, names, names), min_size=1, max_size=5),
    header=st.sampled_from(["head relation tail", "Subject PREDICATE object", "source relation target"]),
    order=st.permutations(range(3)),
    delimiter=st.sampled_from(",;\t|"),
    end=st.sampled_from(["\n", "\r\n"]),
    above=st.sampled_from(["", "\ufeff", "\n\n", "Claims of May\n\n"]),
)
def test_a_table_gives_the_same_claims_however_it_is_saved(
    tmp_path_factory, triples, header, order, delimiter, end, above
):
    text, path = io.StringIO(), tmp_path_factory.getbasetemp() / "saved.csv"
    rows = ([row[at] for at in order] for row in (header.split(), *triples))
    csv.writer(text, delimiter=delimiter, lineterminator=end).writerows(rows)
    path.write_bytes((above + text.getvalue()).encode())
    assert [(claim.triple, claim.problem) for claim in read_claims(path)] == [(one, None) for one in triples]


@seeded
@given(st.dates(), st.dates())
def test_dates_keep_their_order_and_lie_within_their_month_and_year(first, second):
    one, other = (Span.parse(day.isoformat(), day.isoformat()) for day in (first, second))
    assert (one.start < other.start) == (first < second)
    assert all(Span.parse(part, part).may_overlap(one) for part in (str(first)[:4], str(first)[:7]))


@settings(seeded, max_examples=300)
@given(st.text("0129-+#?xT :./", max_size=12), st.sampled_from([None, True, False]))
def test_a_date_is_refused_or_comes_out_as_one_that_spans_read(text, day_first):
    try:
        date = iso_date(text.strip(), day_first)
    except InputError:
        return
    assert not Span.parse(date, date).backwards and iso_date(date) == date


@pytest.mark.parametrize(
    "kind", ["csv", "jsonl", "json", "ttl", "nt", "rdf", "jsonld", "parquet", "xlsx", "csv.gz"]
)
def test_a_damaged_file_is_read_or_refused_but_never_crashes(tmp_path, kind):
    path, claim = (
        tmp_path / f"c.{kind}",
        Claim("Łódź", "lies in", "Poland", valid_from="1918", extra={"n": 1}),
    )
    if kind in ("csv", "jsonl"):
        with verdict_writer(path) as write:
            write([Verdict(claim, "supported", 0.9, "inferred", "It is.")] * 2)
    else:
        write_facts(path, [claim], {})
    whole = path.read_bytes()
    assert next(read_claims(path)).triple == claim.triple

    @settings(seeded, max_examples=25)
    @given(
        st.integers(0, len(whole)), st.integers(0, 40), st.binary(max_size=2) | st.sampled_from([b'"', b"\n"])
    )
    def damaged(at, cut, put):
        path.write_bytes(whole[:at] + put + whole[at + cut :])
        for read in (read_claims, read_names, read_verdicts):
            with suppress(InputError):
                list(read(path))

    damaged()
