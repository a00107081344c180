import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from kgagent import InputError
from kgagent.graph.arrays import patched
from kgagent.graph.index import Graph
from kgagent.spans import Span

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
