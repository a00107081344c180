"""Verdicts as records, and files of them."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import replace
from typing import Any

import orjson

from kgagent.claims import Claim, Triple
from kgagent.errors import InputError
from kgagent.formats.columns import LABELS, folded, iso_date, text_of
from kgagent.formats.files import File, PathLike
from kgagent.formats.layout import AUTOMATIC, Layout
from kgagent.formats.reading import holds_verdict
from kgagent.formats.records import json_records
from kgagent.formats.tables import TABLE_KINDS, open_table
from kgagent.formats.writing import OPTIONAL_FIELDS, as_line, dumps, line_writer, with_claim_columns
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
    record: dict[str, Any] = {"kind": item.kind}
    for field in item.__slots__:
        record[field] = getattr(item, field)
    if not isinstance(item, Quote):
        record["facts"] = [*map(list, item.facts)]
    return record


@contextmanager
def verdict_writer(path: PathLike | None) -> Iterator[Callable[[Iterable[Verdict]], None]]:
    """Yield a function that writes verdicts in the format of the extension; None is standard output.

    An unusable path is refused on entry. The file appears only once the block has ended well.
    """
    with verdict_line_writer(path) as write:
        yield lambda verdicts: write(map(verdict_line, verdicts))


def verdict_line_writer(path: PathLike | None) -> AbstractContextManager[Callable[[Iterable[bytes]], None]]:
    """Like `verdict_writer`, for verdicts that are `verdict_line`s already."""
    return line_writer(path, _FIELDS)


def verdict_line(verdict: Verdict) -> bytes:
    return as_line(as_dict(verdict))


def verdict_of(line: bytes, claim: Claim) -> Verdict:
    """Return the verdict of a `verdict_line`, about the claim that it was made for."""
    record = orjson.loads(line)
    return _about(claim, *map(record.get, _FIELDS[4:]))


def outcome_of(line: bytes) -> str:
    """Return the `verdict` of a `verdict_line`. No text can pass for its key, as quotes are escaped."""
    start = line.index(b',"verdict":"') + 12
    return line[start : line.index(b'"', start)].decode()


def with_rivals(line: bytes, rivals: Sequence[Triple]) -> bytes:
    """Add rivals to a `verdict_line` that has none."""
    return line.replace(b',"rivals":[]', b',"rivals":' + dumps(rivals), 1)


def is_verdict_file(path: PathLike, layout: Layout = AUTOMATIC) -> bool:
    """Whether the file is one that `verify` wrote, rather than a file of claims.

    It still is after columns were deleted, so that its refuted rows are never taken for facts.
    """
    file = File.at(path, layout)
    if file.kind not in (*TABLE_KINDS, "json", "jsonl"):
        return False
    first = next(_records(file), None)
    if first is None:
        return file.kind in TABLE_KINDS and "verdict" in open_table(file).header
    return text_of(first[1].get("verdict")).lower() in _OUTCOMES or first[1].keys() >= set(_FIELDS[1:8])


def read_verdicts(path: PathLike, layout: Layout = AUTOMATIC) -> Iterator[Verdict]:
    """Stream the verdicts of a file that `verify` wrote, also after a spreadsheet has saved it.

    Raises:
        InputError: It is not such a file, or one of its rows is damaged.
    """
    file = File.at(path, layout)
    if not is_verdict_file(path, layout):
        raise InputError(f"{file.name}: holds no verdicts. Give a file that `kgagent verify -o` wrote.")
    return (_verdict(record, place, layout) for place, record in _records(file))


def verdict_in(claim: Claim) -> Verdict | None:
    """Return the verdict of a row that `verify` wrote, but that was read as a claim."""
    if not holds_verdict(claim):
        return None
    given = {key: value for key, value in claim.extra.items() if value == value}  # An empty cell may be NaN.
    record = {"probability": None} | given | dict(zip(_FIELDS[1:4], claim.triple, strict=True))
    return replace(_verdict(record, ", ".join(claim.triple), AUTOMATIC), claim=claim)


def _records(file: File) -> Iterator[tuple[str, dict[str, Any]]]:
    """Yield each row with its place; one that cannot be read is empty."""
    if file.kind in TABLE_KINDS:
        table = open_table(file)
        ours = {folded(name): name for name in (*_FIELDS, *OPTIONAL_FIELDS) if name not in table.header}
        header = [ours.get(folded(name), name) for name in table.header]
        for line, cells, _, problem in table.rows:
            yield f"{file.name}:{line}", {} if problem else dict(zip(header, cells, strict=False))
    else:
        for place, value, _, _ in json_records(file):
            for record in value if isinstance(value, list) else [value]:
                yield place, record if isinstance(record, dict) else {}


def _verdict(record: dict[str, Any], place: str, layout: Layout) -> Verdict:
    def nested(field: str) -> Any:
        value = record.get(field)
        return orjson.loads(value.strip() or "null") if isinstance(value, str) else value

    try:
        outcome: Any = text_of(record["verdict"]).lower()
        if outcome not in _OUTCOMES:
            raise InputError(f"{outcome!r:.40} is no verdict. Write one of {', '.join(_OUTCOMES)}.")
        explanation = text_of(record.get("explanation"))
        claim = _claim(record, explanation if outcome == "error" else None, layout)
        probability = None
        if outcome != "error":
            probability = _probability(text_of(record["probability"]))
        reason = text_of(record["reason"])
        return _about(claim, outcome, probability, reason, explanation, *map(nested, _FIELDS[8:]))
    except InputError as error:
        raise InputError(f"{place}: {error}") from None
    except (AttributeError, KeyError, TypeError, ValueError):
        raise InputError(f"{place}: not a whole verdict. Delete the row, or run verify again.") from None


def _probability(text: str) -> float:
    with suppress(ValueError):
        if 0 <= (probability := float(text.replace(",", "."))) <= 1:
            return probability
    raise InputError(f"{text[:40]!r} is no probability. Write one from 0 to 1.")


def _about(claim: Claim, *values: Any) -> Verdict:
    """Make a verdict of the values of our fields, from `verdict` on."""
    outcome, probability, reason, explanation, evidence, signals, suggestion, linked, rivals = values
    head, relation, tail = linked or (None, None, None)
    return Verdict(
        claim,
        outcome,
        probability,
        reason,
        explanation,
        tuple(map(_evidence, evidence or ())),
        signals or {},
        tuple(suggestion or ()) or None,
        (head, relation, tail),
        tuple(map(tuple, rivals or ())),
    )


def _claim(record: dict[str, Any], problem: str | None, layout: Layout) -> Claim:
    optional: dict[str, Any] = {key: text_of(record.get(key)) or None for key in ("id", *OPTIONAL_FIELDS)}
    extra = {key: value for key, value in record.items() if key not in _FIELDS and key not in optional}
    head, relation, tail = (text_of(record[key]) for key in _FIELDS[1:4])
    if relation and optional["statement"]:
        extra["statement"], optional["statement"] = optional["statement"], None
    if problem is None:
        if not (head and tail and (relation or optional["statement"])):
            raise ValueError(record)
        for key in ("valid_from", "valid_to"):
            optional[key] = iso_date(optional[key], layout.day_first)
    label = next((text_of(value).lower() for key, value in extra.items() if folded(key) == "label"), "")
    return Claim(head, relation, tail, **optional, label=LABELS.get(label), extra=extra, problem=problem)


def _evidence(record: dict[str, Any]) -> Evidence:
    if record["kind"] == "quote":
        return Quote(**record)
    record = record | {"facts": tuple(map(tuple, record["facts"]))}
    return RulePath(**record) if record["kind"] == "path" else Conflict(**record)
