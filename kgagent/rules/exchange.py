"""Files of rules, for other tools and from them."""

import re
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Literal
from urllib.parse import unquote

from kgagent.errors import InputError
from kgagent.formats import Layout
from kgagent.formats.files import File, PathLike, replacing
from kgagent.graph.index import Graph
from kgagent.rules.book import IN_FORCE, Book, Outcome
from kgagent.rules.listing import every_rule
from kgagent.rules.notation import atoms
from kgagent.rules.rule import NONE, Measures, Rule

Format = Literal["anyburl", "swrl", "shacl"]

_RESERVED = re.compile(r'[\s(),%"∧&←→<>=]|^[A-Z?¬]$|^\?')


def export_rules(book: Book, path: PathLike, format: Format, limit: int | None = None) -> int:
    """Write the surest `limit` rules in force, or for SHACL the constraints, and return how many.

    Neither rule format has negation, and AnyBURL's has no types. SWRL has no confidence either, so it gets
    only the rules that a person approved or that hold in nine cases of ten.
    """
    from kgagent.rules import shacl, swrl, turtle

    if format == "shacl":
        declared = [*book.graph.declarations, *book.declarations()]
        opening, items = turtle.PREAMBLE, list(shacl.shapes(book.graph, declared))
    elif format == "swrl":
        opening, items = swrl.PREAMBLE, list(swrl.implications(book, _in_force(book, format, limit)))
    elif format == "anyburl":
        opening, items = [], list(_anyburl(book.graph, _in_force(book, format, limit)))
    else:
        raise InputError(f"{format!r} is not a format for rules. Use anyburl, swrl or shacl.")
    with replacing(path) as stream:
        stream.writelines(f"{item}\n".encode() for item in (*opening, *items))
    return len(items)


def import_rules(book: Book, path: PathLike, layout: Layout | None = None) -> list[Outcome]:
    """Test a file's rules, one a line, on the graph. The counts that AnyBURL puts first are ignored."""
    file = File.at(path, layout or Layout())
    file.check()
    with file.text() as stream:
        lines = [line.strip().rpartition("\t")[2] for line in stream if line.strip() and line[0] != "#"]
    return book.screen(lines, "imported", unquote)


def _in_force(book: Book, format: Format, limit: int | None) -> list[tuple[Rule, Measures]]:
    def fits(rule: Rule, measures: Measures) -> bool:
        status = book.entries[rule].status if rule in book.entries else "kept"
        sure = status == "approved" or measures.support >= max(0.9 * measures.cases, 10)
        return status in IN_FORCE and not rule.negative and (sure if format == "swrl" else rule.type == NONE)

    rules = ((rule, measures) for rule, measures, _ in every_rule(book) if isinstance(rule, Rule))
    return list(islice((counted for counted in rules if fits(*counted)), limit))


def _anyburl(graph: Graph, rules: Sequence[tuple[Rule, Measures]]) -> Iterator[str]:
    def escaped(id: str) -> str:
        return _RESERVED.sub(lambda found: "".join(f"%{byte:02X}" for byte in found[0].encode()), id)

    for rule, measures in rules:
        # There the variable of a head is X on the left and Y on the right.
        names = {"X": "Y"} if rule.label & 1 else {}
        head, *body = (
            f"{escaped(graph.relation_ids[relation])}("
            + ",".join(names.get(t, t) if isinstance(t, str) else escaped(graph.entity_ids[t]) for t in terms)
            + ")"
            for relation, *terms in atoms(rule)
        )
        yield f"{measures.cases}\t{measures.support}\t{measures.confidence:.6f}\t{head} <= {', '.join(body)}"
