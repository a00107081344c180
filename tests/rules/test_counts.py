"""The compiled loops against brute force."""

from itertools import permutations

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kgagent.claims import Name
from kgagent.graph.arrays import patched
from kgagent.graph.index import Graph
from kgagent.rules import FEATURES, Rule, Rules, mine, mining, paths, traits
from kgagent.rules.book import Book
from kgagent.rules.listing import every_rule

ENTITIES, RELATIONS = 7, 2
facts = st.tuples(st.integers(0, ENTITIES - 1), st.integers(0, RELATIONS - 1), st.integers(0, ENTITIES - 1))
graphs = st.sets(facts, min_size=8, max_size=45)
thorough = settings(max_examples=25, deadline=None, derandomize=True, database=None)
EVERY_ROW = np.array(list(np.ndindex(ENTITIES, RELATIONS, ENTITIES)), np.int32)


@pytest.fixture(autouse=True, scope="module")
def small_table():
    """Put some traits of these tiny graphs in the table, and leave some out."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(mining, "COMMON", 3)
        yield


def rows_of(triples):
    return np.array(sorted(triples), np.int32).reshape(-1, 3)


def build(triples):
    names = [Name(f"e{n}", f"e{n}", types=("odd" if n % 2 else "even",)) for n in range(ENTITIES)]
    vocabulary = Graph.build([(f"e{n}", f"r{n % RELATIONS}", f"e{n}") for n in range(ENTITIES)], names)
    return vocabulary.changed(removed=vocabulary.triples).changed(added=rows_of(triples))


def linked(triples, one, label, other):
    return ((other, label >> 1, one) if label & 1 else (one, label >> 1, other)) in triples


def has(triples, entity, label):
    return any(linked(triples, entity, label, other) for other in range(ENTITIES))


def pairs(triples, path):
    ways = permutations(range(ENTITIES), len(path) + 1)
    return {
        (w[0], w[-1])
        for w in ways
        if all(linked(triples, w[i], step, w[i + 1]) for i, step in enumerate(path))
    }


def counts(triples, rule, starts=range(ENTITIES), types=()):
    """Support, cases and known, from the given start entities."""
    if rule.type >= 0:
        found = {(x, rule.constant) for x in range(ENTITIES) if types[rule.type] == ("even", "odd")[x % 2]}
    elif rule.constant >= 0:
        ends = [rule.end] if rule.end >= 0 else range(ENTITIES)
        found = {
            (x, rule.constant) for x in range(ENTITIES) for y in ends if linked(triples, x, rule.first, y)
        }
    else:
        found = pairs(triples, rule.path)
    found = [(x, y) for x, y in found if x in starts]
    support = sum(linked(triples, x, rule.label, y) for x, y in found)
    return [support, len(found), sum(has(triples, x, rule.label) for x, _ in found)]


def assert_true_of(rules, triples):
    for row, cut, stored in zip(rules.paths.rows.tolist(), rules.paths.cuts, rules.paths.counts, strict=True):
        starts = [entity for entity in range(ENTITIES) if paths.lot(entity) < cut]
        assert stored.tolist() == counts(triples, Rule(*row), starts)

    def holds(entity, label, value):
        if label == traits.TYPE:
            return rules.types[value] == ("even", "odd")[entity % 2]
        return has(triples, entity, label) if value == traits.ANY else linked(triples, entity, label, value)

    table = list(zip(rules.traits.labels.tolist(), rules.traits.values.tolist(), strict=True))
    matrix = np.array([[holds(entity, *trait) for trait in table] for entity in range(ENTITIES)], int)
    assert rules.traits.together.tolist() == (matrix.T @ matrix).ravel().tolist()


@thorough
@given(graphs, st.sets(facts, max_size=6), st.sets(facts, max_size=12), st.sampled_from([15, 10**6]))
def test_counts_are_exact_when_mined_and_after_a_change(triples, added, removed, budget):
    before = build(triples)
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(mining.PLANS, "normal", mining.Plan(50, 20, 6, budget))
        rules = mine(before)
    assert_true_of(rules, triples)
    added, removed = added - triples, removed & triples
    after = before.changed(rows_of(added), rows_of(removed))
    arrays = dict(rules.arrays())
    patched(arrays, rules.update(before, after, rows_of(added), rows_of(removed)))
    assert_true_of(Rules(arrays), triples - removed | added)
    assert_true_of(rules, triples)


@settings(thorough, max_examples=8)
@given(graphs)
def test_listed_measures_match_their_definitions(triples):
    graph = build(triples)
    book = Book(graph, mine(graph, "fast"))
    for rule, measures, sampled in every_rule(book):
        support, cases, known = counts(triples, rule, types=book.rules.types)
        ends = range(ENTITIES) if rule.constant < 0 else [rule.constant]
        heads = sum(linked(triples, x, rule.label, y) for x in range(ENTITIES) for y in ends)
        assert (*measures, sampled) == (support, cases, known, heads, False)


@thorough
@given(graphs)
def test_every_rule_that_applies_is_found_with_stored_facts(triples):
    graph = build(triples)
    rules = mine(graph, "fast")
    found = rules.apply(graph, EVERY_ROW)
    concluded = [
        (rule.label >> 1, pairs(triples, rule.path)) for rule in rules.path_rules() if not rule.negative
    ]
    for at, (head, relation, tail) in enumerate(EVERY_ROW.tolist()):
        applying = sum(about == relation and (head, tail) in ends for about, ends in concluded)
        assert found.features[at, FEATURES.index("path count")] == applying
        for slot in np.flatnonzero(found.confidence[at]):
            rule = Rule(*found.rules[at, slot].tolist())
            grounds = {tuple(row) for row in found.facts[at, slot].tolist() if row[0] >= 0}
            assert grounds <= triples - {(head, relation, tail)}
            if rule.constant < 0:
                assert (head, tail) in pairs(grounds, rule.path)
            else:
                entity = tail if rule.label & 1 else head
                assert counts(grounds, rule, [entity], rules.types)[1] == 1
                support, cases, known = counts(triples, rule, set(range(ENTITIES)) - {entity}, rules.types)
                expected = [known - support, known] if rule.negative else [support, cases]
                assert found.counts[at, slot].tolist() == expected


@thorough
@given(graphs)
def test_a_stored_fact_is_judged_as_if_it_were_absent(triples):
    graph = build(triples)
    rules = mine(graph, "fast")
    constant = slice(len(paths.FEATURES), None)
    for row in graph.triples[::5, None]:
        less, arrays = graph.changed(removed=row), dict(rules.arrays())
        patched(arrays, rules.update(graph, less, None, row))
        stored, absent = rules.apply(graph, row), Rules(arrays).apply(less, row)
        np.testing.assert_array_equal(stored.features[:, constant], absent.features[:, constant])
        if stored.confidence[0, 0]:
            support, cases, _ = counts(triples, Rule(*stored.rules[0, 0].tolist()))
            assert stored.counts[0, 0].tolist() == [support - 1, cases]
