"""Which column is which field of a claim, and one row as a claim."""

import datetime
import re
import reprlib
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from typing import Any

from kgagent import literals
from kgagent.claims import Claim, Name
from kgagent.errors import InputError
from kgagent.formats.layout import CLAIM_FIELDS, Layout
from kgagent.spans import Span

# Names are compared as `folded` gives them. Earlier ones win.
_HEADS = ("head", "subject", "subj", "sub", "headentity", "entity1", "node1", "h", "s")
_TAILS = ("tail", "object", "obj", "tailentity", "entity2", "node2", "t", "o")
_ENDS = (
    (":startid", ":endid"),
    *((head, tail) for head in _HEADS for tail in _TAILS),
    *((f"source{noun}", f"target{noun}") for noun in ("", "id", "node", "entity", "name")),
    *(("src", "dst"), ("srcid", "tgtid"), ("from", "to"), ("startnode", "endnode")),
    *((head, "value") for head in ("head", "subject", "entity", "object", "item")),
)
_RELATIONS = (
    *(":type", "relation", "predicate", "relationship", "rel", "pred", "property", "attribute"),
    *("relationtype", "relationshiptype", "edge", "edgetype", "r", "p", "type"),
)
_NEO4J = re.compile(r".*(:(?:START_ID|END_ID|ID|TYPE|LABEL))(?:\((.*)\))?(?:\{.*\})?")

LABELS = {
    **dict.fromkeys(("1", "1.0", "+1", "true", "t", "yes", "y", "correct", "supported"), True),
    **dict.fromkeys(("0", "0.0", "-1", "false", "f", "no", "n", "incorrect", "refuted"), False),
}
_OPEN_ENDS = ("present", "now", "ongoing", "unknown", "na", "n/a", "nan", "nat", "null", "none")
_NO_EXTRA: Mapping[str, Any] = {}


def folded(name: object) -> str:
    """Return `validfrom` for `Valid From`, and `:startid` for neo4j-admin's `:START_ID(Person)`."""
    name = str(name).strip()
    if special := _NEO4J.fullmatch(name):
        name = special[1]
    return re.sub(r"[\s_\ufeff?-]", "", name).lower()


def text_of(value: object) -> str:
    """Return a cell as a person would type it, whatever type a workbook, data frame or JSON gave it."""
    if isinstance(value, str):
        return value.strip()
    if value is None:
        return ""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float):
        return "" if value != value else str(value).removesuffix(".0")
    if isinstance(value, datetime.datetime):
        return value.isoformat().removesuffix("T00:00:00")
    return str(value)


def bad_row(place: str, problem: str) -> Claim:
    return Claim("", "", "", problem=f"{place}: {problem}")


def find_fields(header: Sequence[str], chosen: Mapping[str, str]) -> dict[str, int]:
    """Return the position of each field that a header names, or that the user chose."""
    return dict(_fields(tuple(header), tuple(chosen.items())))


@lru_cache(maxsize=256)  # A program that checks one claim at a time sends the same keys at each call.
def _fields(header: tuple[str, ...], choices: tuple[tuple[str, str], ...]) -> dict[str, int]:
    chosen = dict(choices)
    names = [folded(name) for name in header]
    found = {}
    for field, column in chosen.items():
        if column in header:
            found[field] = header.index(column)
        elif column and folded(column) in names:
            found[field] = names.index(folded(column))
        elif column.isdecimal() and 0 < int(column) <= len(header):
            found[field] = int(column) - 1
    free = {name: at for at, name in reversed(list(enumerate(names))) if at not in found.values()}

    def take(field: str, *spellings: str) -> None:
        name = next((name for name in spellings if name in free), None)
        if name and field not in chosen and field not in found:
            found[field] = free.pop(name)

    for head, tail in _ENDS:
        if "head" in found and "tail" in found:
            break
        if ("head" in found or head in free) and ("tail" in found or tail in free):
            take("head", head)
            take("tail", tail)
    take("head", "head", "subject")
    take("tail", "tail", "object")
    take("relation", *_RELATIONS)
    if "head" in found and names[found["head"]].startswith(("source", "from", "node1")):
        take("relation", "label")
    for field in CLAIM_FIELDS[3:-1]:
        take(field, folded(field))
    take("statement", "statement", "description")
    return found


def is_triple(fields: Mapping[str, int]) -> bool:
    return "head" in fields and "tail" in fields and ("relation" in fields or "statement" in fields)


class Columns:
    """Turns the rows under one header into claims.

    Raises:
        InputError: The header does not say where the triple is. The message lacks the place.
    """

    def __init__(
        self,
        header: Sequence[str],
        layout: Layout,
        fields: dict[str, int] | None = None,
        sample: Sequence[Sequence[Any]] = (),
    ) -> None:
        found = find_fields(header, layout.columns) if fields is None else fields
        listed = ", ".join(header)[:200]
        for field, column in layout.columns.items():
            if column and field not in found:
                raise InputError(f"no column {column!r} among: {listed}. Mend --column {field}={column}.")
        # A table about one relation, such as `person, birthplace`, is named after its tail.
        single = layout.columns.get("relation") == "" or (
            "tail" in layout.columns and len(found) == len(header)
        )
        self._relation = ""
        if single and "head" in found and "tail" in found and not is_triple(found):
            self._relation = header[found["tail"]]
        elif not is_triple(found):
            field = next(field for field in CLAIM_FIELDS if field not in found)
            raise InputError(f"found no {field} among: {listed}. Name it with --column {field}=NAME.")
        names = [folded(name) for name in header]
        for field, at in found.items():
            if field not in layout.columns and names.count(names[at]) > 1:
                raise InputError(
                    f"two columns are called {header[at]!r}. Choose with --column {field}=NUMBER."
                )

        dated = [found[field] for field in ("valid_from", "valid_to") if field in found]
        dates = (text_of(cells[at]) for cells in sample for at in dated if at < len(cells))
        self._day_first = _day_first(dates) if layout.day_first is None else layout.day_first
        self._width = len(header)
        self._needed = max(found.get(field, 0) for field in CLAIM_FIELDS[:3]) + 1
        self._fields = [(CLAIM_FIELDS.index(field), at) for field, at in found.items()]
        self._spaces = [(n, space) for n in (0, 2) if (space := id_space(header[found[CLAIM_FIELDS[n]]]))]
        used = {at for field, at in found.items() if field not in ("label", "statement")}
        self._extra = [(name, at) for at, name in enumerate(header) if at not in used]

    def claim(self, cells: Sequence[Any], place: str, problem: str | None = None) -> Claim:
        """Read one row. What can be read of a bad one is kept, so that the user can find it."""
        if len(cells) != self._width:
            if len(cells) < self._needed:
                problem = problem or f"found {len(cells)} of {self._width} columns. Fill in the missing ones."
            elif any(map(text_of, cells[self._width :])):
                problem = problem or (
                    f"found {len(cells)} columns, not {self._width}. Quote any cell that holds the delimiter."
                )
            cells = [*cells, *[""] * (self._width - len(cells))]
        values: list[Any] = ["", self._relation, "", None, None, None, None, None, None, None, None]
        for slot, at in self._fields:
            cell = cells[at]
            if type(cell) is str:
                cell = cell.strip()
            else:
                if isinstance(cell, dict):  # A node, such as {"id": "Marie Curie", "type": "Person"}.
                    cell = next((cell[key] for key in ("id", "name", "text") if key in cell), cell)
                if isinstance(cell, (list, tuple, dict, set)):
                    problem = problem or f"{CLAIM_FIELDS[slot]} holds several values. Give one to a row."
                    cell = reprlib.repr(cell)
                cell = text_of(cell)
            if cell:
                values[slot] = cell
        for slot, space in self._spaces:
            values[slot] = within(space, values[slot])
        head, relation, tail, id, text, source, provider, start, end, label, statement = values
        if not (head and tail and (relation or statement)):
            problem = problem or f"{CLAIM_FIELDS[values.index('')]} is empty. Fill it in, or drop the row."
        truth = None
        if label and (truth := LABELS.get(label.lower())) is None:
            problem = problem or f"label {label[:40]!r} is neither true nor false. Write 1 or 0."
        if start or end:
            try:
                start, end = iso_date(start, self._day_first), iso_date(end, self._day_first)
            except InputError as error:
                problem = problem or str(error)
        extra = {name: cells[at] for name, at in self._extra} if self._extra else _NO_EXTRA
        return Claim(
            *(head, relation, tail, id, text, source, provider, start, end, truth, extra),
            problem and f"{place}: {problem}",
            None if relation else statement,
        )


def _day_first(dates: Iterable[str]) -> bool | None:
    """Return the order that dates such as `25/10/1831` prove, if they all agree."""
    proven = {
        first
        for text in dates
        for first in (True, False)
        if literals.date(text, day_first=first) and not literals.date(text, day_first=not first)
    }
    return proven.pop() if len(proven) == 1 else None


@lru_cache(maxsize=1 << 14)
def iso_date(text: str | None, day_first: bool | None = None) -> str | None:
    """Return a date as `Span.parse` reads it, with unknown trailing parts left off; None if it is open."""
    if not text or text.lower() in _OPEN_ENDS:
        return None
    if iso := literals.date(text, day_first=day_first):
        return iso
    if day_first is None and literals.date(text, day_first=True):
        raise InputError(f"{text!r} could be either of two dates. Pass --day-first or --month-first.")
    text = text[:80].removesuffix(".0")  # As pandas writes years, in a column with gaps.
    if re.fullmatch(r"\d{5}(\.\d+)?", text):
        raise InputError(
            f"{text!r} looks like a spreadsheet's day number. Format the column as dates, and save."
        )
    Span.parse(text, None)
    return re.sub(r"(?:^|-)[#Xx?-]*$", "", text) or None


def id_space(column: str) -> str | None:
    """Return `Person` for neo4j-admin's `:ID(Person)`."""
    return special[2] if (special := _NEO4J.fullmatch(column)) else None


def within(space: str | None, id: str) -> str:
    """Keep person 1 and film 1 apart."""
    return f"{space}:{id}" if space and id.isdecimal() else id


_NAME_FIELDS = {
    "id": (":id", "id", "uri", "iri", "qid", "entity"),
    "name": ("name", "label", "title", "name:string", "title:string"),
    "description": ("description", "comment"),
    "aliases": ("aliases", "alias", "synonyms"),
    "types": ("types", "type", ":label"),
}


def find_name_fields(header: Sequence[str]) -> dict[str, int]:
    """Return the position of each field of a names file; nothing if the header is not that of one."""
    names = [folded(name) for name in header]
    found = {
        field: names.index(name)
        for field, spellings in _NAME_FIELDS.items()
        if (name := next((name for name in spellings if name in names), None))
    }
    return found if "id" in found and (len(found) > 1 or ":id" in names) else {}


def name_from(header: Sequence[str], fields: Mapping[str, int], cells: Sequence[Any]) -> Name:
    given = {field: cells[at] for field, at in fields.items() if at < len(cells)}

    def several(field: str) -> tuple[str, ...]:
        value = given.get(field)
        if value and not isinstance(value, (list, tuple)):
            value = text_of(value).split(";" if header[fields[field]].endswith(":LABEL") else "|")
        return tuple(filter(None, map(text_of, value or ())))

    id = within(id_space(header[fields["id"]]), text_of(given.get("id")))
    name, description = text_of(given.get("name")), text_of(given.get("description"))
    return Name(id, name or id, description, several("aliases"), several("types"))
