"""Verdicts as records, and files of them."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from itertools import chain
from typing import Any

import orjson

from kgagent.claims import Claim
from kgagent.errors import InputError
from kgagent.formats.columns import LABELS, folded, text_of
from kgagent.formats.files import File, PathLike
from kgagent.formats.layout import AUTOMATIC, Layout
from kgagent.formats.records import json_records
from kgagent.formats.tables import TABLE_KINDS, open_table
from kgagent.formats.writing import OPTIONAL_FIELDS, record_writer, with_claim_columns
from kgagent.verdicts import Conflict, Evidence, Quote, RulePath, Verdict

_FIELDS = (
    *("id", "head", "relation", "tail", "verdict", "probability", "reason", "explanation"),
    *("evidence", "signals", "suggestion", "linked", "rivals"),
)
_OUTCOMES = ("supported", "refuted", "uncertain", "error")


def as_dict(verdict: Verdict) -> dict[str, Any]:
    """Return the verdict as it is written to a file: our fields, then the user's own columns."""
    claim = verdict.claim
    record = {
        "id": claim.id,
        "head": claim.head,
        "relation": claim.relation,
        "tail": claim.tail,
        "verdict": verdict.verdict,
        "probability": verdict.probability,
        "reason": verdict.reason,
        "explanation": verdict.explanation,
        "evidence": [*map(_evidence_dict, verdict.evidence)],
        "signals": dict(verdict.signals),
        "suggestion": verdict.suggestion and list(verdict.suggestion),
        "linked": list(verdict.linked),
        "rivals": [*map(list, verdict.rivals)],
    }
    return with_claim_columns(record, claim)


def _evidence_dict(item: Evidence) -> dict[str, Any]:
    record = {"kind": item.kind}
    for field in item.__slots__:
        record[field] = getattr(item, field)
    return record if isinstance(item, Quote) else record | {"facts": [*map(list, item.facts)]}


@contextmanager
def verdict_writer(path: PathLike | None) -> Iterator[Callable[[Iterable[Verdict]], None]]:
    """Yield a function that writes verdicts in the format of the extension; None is standard output.

    An unusable path is refused on entry. The file appears only once the block has ended well.
    """
    with record_writer(path, _FIELDS) as write:
        yield lambda verdicts: write(map(as_dict, verdicts))


def is_verdict_file(path: PathLike, layout: Layout = AUTOMATIC) -> bool:
    """Whether the file is one that `verify` wrote, rather than a file of claims."""
    file = File.at(path, layout)
    if file.kind in TABLE_KINDS:
        return _is_verdict(open_table(file).header)
    return file.kind in ("json", "jsonl") and _is_verdict(next(_records(file), ("", ()))[1])


def read_verdicts(path: PathLike, layout: Layout = AUTOMATIC) -> Iterator[Verdict]:
    """Stream the verdicts of a file that `verify` wrote.

    Raises:
        InputError: It is not such a file, or one of its rows is damaged.
    """
    file = File.at(path, layout)
    if not is_verdict_file(path, layout):
        raise InputError(f"{file.name}: holds no verdicts. Give a file that `kgagent verify -o` wrote.")
    return (_verdict(record, place) for place, record in _records(file))


def _is_verdict(keys: Any) -> bool:
    return isinstance(keys, (list, dict)) and all(field in keys for field in _FIELDS[1:7])


def _records(file: File) -> Iterator[tuple[str, Any]]:
    if file.kind in TABLE_KINDS:
        table = open_table(file)
        for line, cells, _, problem in table.rows:
            record = dict(zip(table.header, chain(cells, [None] * len(table.header)), strict=False))
            yield f"{file.name}:{line}", None if problem else record
    else:
        for place, value, _, _ in json_records(file):
            yield from ((place, record) for record in (value if isinstance(value, list) else [value]))


def _verdict(record: Any, place: str) -> Verdict:
    def nested(field: str) -> Any:
        value = record.get(field) or None
        return orjson.loads(value) if isinstance(value, str) else value

    try:
        outcome: Any = text_of(record["verdict"]).lower()
        if outcome not in _OUTCOMES:
            raise InputError(f"{place}: {outcome!r:.40} is no verdict. Write one of {', '.join(_OUTCOMES)}.")
        explanation = record.get("explanation") or ""
        optional: dict[str, Any] = {key: text_of(record.get(key)) or None for key in ("id", *OPTIONAL_FIELDS)}
        extra = {key: value for key, value in record.items() if key not in _FIELDS and key not in optional}
        head, relation, tail = (text_of(record[key]) for key in _FIELDS[1:4])
        if relation and optional["statement"]:
            extra["statement"], optional["statement"] = optional["statement"], None
        label = next((text_of(value).lower() for key, value in extra.items() if folded(key) == "label"), "")
        problem = explanation if outcome == "error" else None
        probability = text_of(record["probability"]).replace(",", ".")
        return Verdict(
            Claim(head, relation, tail, **optional, label=LABELS.get(label), extra=extra, problem=problem),
            outcome,
            float(probability) if probability or outcome != "error" else None,
            record["reason"],
            explanation,
            tuple(map(_evidence, nested("evidence") or ())),
            nested("signals") or {},
            tuple(nested("suggestion") or ()) or None,
            tuple(nested("linked") or (None, None, None)),
            tuple(map(tuple, nested("rivals") or ())),
        )
    except (AttributeError, KeyError, TypeError, ValueError):
        raise InputError(f"{place}: not a whole verdict. Delete the row, or run verify again.") from None


def _evidence(record: dict[str, Any]) -> Evidence:
    if record["kind"] == "quote":
        return Quote(**record)
    record = record | {"facts": tuple(map(tuple, record["facts"]))}
    return RulePath(**record) if record["kind"] == "path" else Conflict(**record)
