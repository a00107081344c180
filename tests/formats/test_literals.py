import datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kgagent.literals import canonical, date, number, readings

seeded = settings(derandomize=True, deadline=None, database=None)


@pytest.mark.parametrize(
    ("value", "spellings"),
    [
        ("1200000", ["1,200,000", "1.200.000", "1 200 000", "1’200’000", "12,00,000", "+1200000.00"]),
        ("1200000", ["1.2 million", "1,2 Million", "1.2E+06", "１２０００００", "1\u202f200\u202f000"]),
        (
            "1234.5",
            ["1,234.50", "1.234,50", "1234,5", '"+1234.5"^^<http://www.w3.org/2001/XMLSchema#decimal>'],
        ),
        ("-0.702", ["−0,702", "-.702"]),
        ("8849", ["8,849"]),
        (
            "1903-05-03",
            ["3 May 1903", "May 3, 1903", "3rd of May, 1903", "03-MAY-1903", "Sunday, May 3 1903"],
        ),
        ("1903-05-03", ["3.5.1903", "1903/5/3", "1903年5月3日", "+1903-05-03T00:00:00Z", "1903-05-03 00:00"]),
        ("1831-10-25", ["25/10/1831", "10/25/1831", "Oct. 25, 1831"]),
        ("1903-05", ["May 1903"]),
    ],
)
def test_spellings_of_one_value_compare_equal(value, spellings):
    assert [canonical(text) for text in spellings] == [value] * len(spellings)


@pytest.mark.parametrize(
    "text",
    [
        *("007", "1e5", "NA", "nan", "inf", "1_000", "1,2,3", "10²", "192.168.1.1", "Q3 2023", "Apollo 1903"),
        *("03/05/1903", "31 February 1903", "1903-05-03T14:30:00", "1.200", "", "-"),
    ],
)
def test_codes_and_ambiguous_spellings_stay(text):
    assert canonical(text) == text


def test_codes_are_not_numbers():
    assert [number(text) for text in ("007", "1e5", "nan", "inf", "9.9e999", "May")] == [None] * 6


def test_an_ambiguous_spelling_has_both_readings():
    assert readings("03/05/1903") == {"1903-05-03", "1903-03-05"}
    assert readings("1.200") == {"1.2", "1200"}
    assert readings("3 May 1903") == {"1903-05-03"}
    assert readings("Route 66") == {"Route 66"}
    assert date("03/05/1903", day_first=False) == "1903-03-05"


@seeded
@given(st.integers(-(10**20), 10**20), st.sampled_from([",", " ", "'"]))
def test_grouped_integers_keep_every_digit(value, mark):
    assert canonical(f"{value:,}".replace(",", mark)) == str(value)


@seeded
@given(st.floats(allow_nan=False, allow_infinity=False))
def test_reads_any_float_that_python_prints(value):
    assert number(repr(value)) == value


@seeded
@given(
    st.dates(datetime.date(1000, 1, 1)), st.sampled_from(["%d %B %Y", "%b %d, %Y", "%d.%m.%Y", "%Y/%m/%d"])
)
def test_reads_any_day(day, form):
    assert canonical(day.strftime(form)) == day.isoformat()


@seeded
@given(st.text("0123456789.,-+/e: may", max_size=14) | st.text())
def test_a_canonical_spelling_is_stable_and_keeps_the_number(text):
    once = canonical(text)
    assert readings(once) & readings(canonical(once))
    assert number(once) == number(text) or len(once) > 120
