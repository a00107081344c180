import numpy as np
import pytest
import safetensors.numpy
from hypothesis import given
from hypothesis import strategies as st

from kgagent import Claim, InputError
from kgagent.curate.ledger import Ledger
from kgagent.curate.spellings import Spellings
from kgagent.graph.arrays import patched
from kgagent.graph.index import Graph
from kgagent.graph.lexicon import Lexicon
from kgagent.spans import Span
from kgagent.store.tensors import packed, unpacked

triples = st.lists(st.tuples(st.sampled_from("abcde"), st.sampled_from("rst"), st.sampled_from("abcdef")))


@given(triples, triples, triples)
def test_a_changed_graph_equals_a_plain_set(first, added, removed):
    graph, new = Graph.build(first).extended(added)
    graph, gone = graph.extended(removed)
    graph = graph.changed(new, gone)
    expected = set(first) - set(removed) | set(added)
    assert sorted(graph.fact(*row) for row in graph.triples) == sorted(expected)
    assert graph.contains(gone).tolist() == [triple in expected for triple in removed]
    for head, relation, tail in expected:
        assert graph.entities[head] in graph.neighbours(
            graph.entities[tail], 2 * graph.relations[relation] + 1
        )


def test_a_patch_leaves_the_old_array_to_its_readers():
    old = np.zeros((2, 1))
    arrays = {"a": old}
    patched(
        arrays, {"a": (np.array([0, 3]), np.array([[1.0], [2.0]]))}, {"a": (np.array([0]), np.array([[5.0]]))}
    )
    assert arrays["a"].ravel().tolist() == [5, 0, 0, 2]
    assert not old.any()


@pytest.mark.parametrize(
    ("one", "other", "overlap"),
    [
        (("2009", "2017"), ("2017", "2021"), False),
        (("2009", "2017"), ("2015", None), True),
        (("2009", "2017-01-20"), ("2017-01-20", None), False),
        ((None, None), ("1990", "1990"), True),
        (("19##-##-##", "1950"), ("1960", "1970"), False),
        (("-44", "14"), ("-10", "-5"), True),
    ],
)
def test_spans_overlap_only_on_every_reading(one, other, overlap):
    assert (
        Span.parse(*one).overlaps(Span.parse(*other))
        == overlap
        == Span.parse(*other).overlaps(Span.parse(*one))
    )


@pytest.mark.parametrize("date", ["yesterday", "2021-13", "2021-02-29"])
def test_what_is_no_date_is_refused(date):
    with pytest.raises(InputError, match="not a date"):
        Span.parse(date, None)


@given(st.lists(st.text(), unique=True), st.lists(st.text()), st.text())
def test_a_packed_lexicon_equals_a_plain_dict(first, later, other):
    first = list(dict.fromkeys([*first, "plumless", "buckeroo"]))  # These two share a checksum.
    lexicon = Lexicon(unpacked(packed(Lexicon.pack(first)))).extended(later)
    expected = {text: number for number, text in enumerate(dict.fromkeys(first + later))}
    assert dict(lexicon) == expected and lexicon.get(other) == expected.get(other)
    assert [lexicon.strings[number] for number in range(len(lexicon))] == list(expected)


@pytest.mark.parametrize("kind", ["?", "u1", "u2", "u4", "i4", "i8", "f2", "f4", "f8"])
def test_arrays_come_back_as_safetensors_reads_them(kind):
    data = packed(
        {"a": np.arange(6).reshape(2, 3).astype(kind), "b": np.ones(3, "u1"), "c": np.zeros((0, 2))}
    )
    for name, array in safetensors.numpy.load(data).items():
        np.testing.assert_array_equal(unpacked(data)[name], array, strict=True)


@given(
    st.lists(
        st.tuples(
            st.sampled_from("ab"), st.sampled_from(["ann", "ANN"]), st.sampled_from(["", "1990", "1991"])
        )
    )
)
def test_a_ledger_keeps_the_first_of_each_fact_and_prefers_dates(rows):
    ledger = Ledger()
    for head, tail, start in rows:
        ledger.add(Claim(head, "r", tail, valid_from=start))
    ledger.tidy(Spellings({}))
    dated = {head for head, _, start in rows if start}
    facts = [(head, "r", rows[0][1], start, "") for head, _, start in rows if start or head not in dated]
    assert list(ledger) == list(dict.fromkeys(facts))
