import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kgagent.claims import Declaration
from kgagent.errors import InputError
from kgagent.graph.index import Graph
from kgagent.rules import Rule
from kgagent.rules.notation import Parser, written

SPEAKS = "speaks(X, Y) ← born in(X, A), located in(A, B), language(B, Y)"


@pytest.mark.parametrize(
    ("text", "read"),
    [
        (SPEAKS, SPEAKS),
        ("speaks(?p,?l) :- language(?k,?l), bornIn(?p,?c) and LOCATED_IN(?c,?k).", SPEAKS),
        ("born_in(P,C) ∧ located_in(C,K) ∧ language(K,L) => speaks(P,L)", SPEAKS),
        ("speaks <-- born in, located_in, language", SPEAKS),
        ("inv_speaks <- inv_language, inv_located_in, inv_born_in", SPEAKS),
        ("NOT parent(X,Y) <= parent(Y,X)", "not parent(X, Y) ← parent(Y, X)"),
        ("located in(city 1,Y) <= language(Y,A)", "located in(City 1, X) ← language(X, A)"),
        ("plays(X, piano) <- type(X, Pianist)", "plays(X, piano) ← type(X, pianist)"),
        ("Single valued(born_in)", "single-valued(born in)"),
        ("minimum(age, -1.5)", "minimum(age, -1.5)"),
    ],
)
def test_spellings(world, rules, text, read):
    assert written(world, Parser(world, rules.types).parse(text), rules.types) == read


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "Not a rule"),
        ("speaks <-", "0 steps"),
        ("speaks(X, Y) <- flies(X, Y)", "no relation 'flies'"),
        ("speaks(X, Elvish) <- born in(X, A)", "no entity 'Elvish'"),
        ("speaks(X, Y) <- speaks(X, Y)", "repeats the head"),
        ("speaks(X, Y) <- born in(X, A), language(B, Y)", "does not lead"),
        ("speaks(X, Y) <- born in(X, Y), language(X, Y)", "does not lead"),
        ("speaks(X, Y) <- born in(X, city1), language(city1, Y)", "does not lead"),
        ("speaks(X, X) <- born in(X, A)", "not supported"),
        ("speaks <- parent, parent, parent, speaks", "4 steps"),
        ("speaks(X, Y) <- born in(X, Y", "Cannot read"),
        ("plays(X, piano) <- type(X, robot)", "common types"),
        ("minimum(age, young)", r"minimum\(relation, number\)"),
        ("symmetric(parent, human)", r"symmetric\(relation\)"),
    ],
)
def test_mistakes_say_what_to_do(world, rules, text, message):
    with pytest.raises(InputError, match=message):
        Parser(world, rules.types).parse(text)


awkward = st.lists(
    st.sampled_from([*'Xa ,()"\\\n?&←é.', "not ", "<-", "type", "and "]), min_size=1, max_size=4
)


@settings(max_examples=200, deadline=None, derandomize=True, database=None)
@given(awkward.map("".join), awkward.map("".join))
def test_any_id_reads_back(relation, entity):
    graph = Graph.build([("first", relation, entity), ("first", "other", "last")])
    for rule in (
        Rule(0, 2, 1, 0),
        Rule(2, 2, 0, negative=1),
        Rule(1, 3, constant=1, end=1),
        Rule(2, 0, constant=2),
        Rule(0, constant=1, type=0),
        Declaration(relation, "range", entity),
    ):
        assert Parser(graph, [entity]).parse(written(graph, rule, [entity], ids=True)) == rule
