"""Rules as a curator reads them: where each came from, how well it holds, and a case for and against."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

import numpy as np

from kgagent.claims import Declaration, Triple
from kgagent.rules import constants, paths, traits
from kgagent.rules.book import Book, Origin, Status, word
from kgagent.rules.grounding import as_row, body_facts, cases
from kgagent.rules.notation import Parser
from kgagent.rules.rule import NONE, Measures, Rule

FAINTEST = 0.05  # The least confidence of a rule with a constant that is listed.


@dataclass(frozen=True, slots=True)
class Listed:
    """One rule or constraint.

    Attributes:
        key: The same with ids, for where names are ambiguous.
        support: Cases that bear it out. Those of a negative rule have another value, and not this one.
        confidence: Support over all cases. Here and in `pca_confidence`, people's word counts too.
        pca_confidence: Support over the cases whose X has some value for the head's relation.
        coverage: The share of the head's facts that the rule concludes.
        sampled: The counts are scaled up from a sample.
        example: The head of a case that bears the rule out, then the stored facts of its body.
        counterexample: Likewise for one that does not. For a positive rule, its head is merely not stored.
    """

    rule: str
    key: str
    origin: Origin
    status: Status
    support: int
    cases: int
    confidence: float
    pca_confidence: float
    coverage: float
    sampled: bool
    reviews: int
    example: tuple[Triple, ...]
    counterexample: tuple[Triple, ...]


def listed(book: Book, relation: str | None = None, limit: int = 50) -> list[Listed]:
    """Return the book's entries, pending ones first, and then the surest mined rules."""
    graph = book.graph
    number = None if relation is None else Parser(graph, ()).relation(relation)
    found = []
    for item, measures, sampled in islice(every_rule(book, number), max(limit, 0)):
        entry = book.entries.get(item)
        support, total, known, heads = measures
        extra = 0.0, 0.0
        shown: list[tuple[Triple, ...]] = [(), ()]
        if isinstance(item, Rule):
            extra = word(item, entry) if entry else extra
            shown = [_case(book, item, stored=holds != item.negative) for holds in (True, False)]
            if item.negative:
                support, total, heads = known - support, known, 0
        partial = (support + extra[0]) / max(known + extra[1], 1)
        found.append(
            Listed(
                book.text(item),
                book.text(item, ids=True),
                entry.origin if entry else "mined",
                entry.status if entry else "kept",
                support,
                total,
                partial if extra[1] else support / max(total, 1),
                partial,
                min(support / heads, 1) if heads else 0,
                sampled,
                len(entry.reviews) if entry else 0,
                *shown,
            )
        )
    return found


def every_rule(
    book: Book, relation: int | None = None
) -> Iterator[tuple[Rule | Declaration, Measures, bool]]:
    """Yield everything in the order of `listed`, with its counts and whether they are sampled."""
    graph, rules = book.graph, book.rules

    def wanted(item: Rule | Declaration) -> bool:
        return relation in (
            None,
            item.label >> 1 if isinstance(item, Rule) else graph.relations[item.relation],
        )

    entered = sorted(filter(wanted, book.entries), key=lambda item: book.entries[item].status != "pending")
    chains = [item for item in entered if isinstance(item, Rule) and item.constant == NONE]
    counted = dict(zip(chains, _path_measures(book, book.trial.counted(chains)), strict=True))
    for item in entered:
        if isinstance(item, Declaration):
            yield item, book.trial.measures(item), False
        elif item in counted:
            yield item, *counted[item]
        else:
            yield (
                item,
                constants.measured(graph, item, constants.body_holders(graph, rules.traits, item)),
                False,
            )
    chained = zip(rules.path_rules(), _path_measures(book, rules.paths), strict=True)
    mined = [(rule, *counts) for rule, counts in chained if wanted(rule)]
    mined += ((rule, measures, False) for rule, measures in _common(rules.traits, relation))

    def sureness(rule: Rule, measures: Measures, _: bool) -> float:
        # Negative rules are nearly all certain, and would fill the top of the list.
        if rule.negative:
            return 0.5 * (measures.known - measures.support) / (measures.known + 200)
        # Long rules and those with constants mostly restate a short one.
        steps = len(rule.path) if rule.constant == NONE else 3
        return measures.support / (measures.cases + 20) * (1, 0.95, 0.7)[steps - 1]

    yield from (
        each for each in sorted(mined, key=lambda each: -sureness(*each)) if each[0] not in book.entries
    )


def _path_measures(book: Book, table: paths.Paths) -> list[tuple[Measures, bool]]:
    """Support and cases are the same from both ends, so the fuller sample gives them."""
    sizes = np.bincount(book.graph.triples[:, 1], minlength=len(book.graph.relations))
    shares = table.cuts.reshape(-1, 2) / paths.EVERYONE
    found = []
    for counts, share, label in zip(table.counts.reshape(-1, 2, 3), shares, table.rows[::2, 0], strict=True):
        support, total, _ = (counts[share.argmax()] / share.max()).round().astype(int).tolist()
        ahead, _, known = counts[0].tolist()
        known = round(support * known / ahead if ahead else known / share[0])
        found.append(
            (Measures(support, max(total, known), known, int(sizes[label >> 1])), bool(share[0] < 1))
        )
    return found


def _common(table: traits.Traits, relation: int | None) -> Iterator[tuple[Rule, Measures]]:
    """Yield the rules between common traits that do far better or far worse than chance."""
    kinds, values = table.labels, table.values
    together = table.together.reshape(len(kinds), len(kinds))
    sizes = together.diagonal()
    heads = (kinds != traits.TYPE) & (values != traits.ANY) & (relation is None or kinds >> 1 == relation)
    for head in np.flatnonzero(heads).tolist():
        label, anything = int(kinds[head]), np.searchsorted(kinds, kinds[head])
        support, known = together[head], together[anything]
        expected = known * (sizes[head] / max(sizes[anything], 1))
        positive = (support >= 3) & (support >= FAINTEST * sizes) & (support > 1.2 * expected)
        for body in np.flatnonzero(positive | ((support == 0) & (expected >= traits.CLEAR))).tolist():
            if body not in (head, anything):
                kind, value = int(kinds[body]), int(values[body])
                end, type = (NONE, value) if kind == traits.TYPE else (value, NONE)
                rule = Rule(label, kind, NONE, NONE, int(values[head]), end, type, int(not support[body]))
                yield rule, Measures(int(support[body]), int(sizes[body]), int(known[body]), int(sizes[head]))


def _case(book: Book, rule: Rule, *, stored: bool) -> tuple[Triple, ...]:
    graph = book.graph
    for start, end in cases(graph, book.rules.traits, rule, stored=stored):
        if (body := body_facts(graph, rule, start, end)) is not None:
            return tuple(graph.fact(*row) for row in (as_row(start, rule.label, end), *body))
    return ()
