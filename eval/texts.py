"""The data sets of claims and texts, and the check that every quote is exact."""

import csv
import gzip
import json
import random
import re
from collections.abc import Iterable, Mapping, Sequence
from enum import StrEnum
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from kgagent.claims import Claim
from kgagent.verdicts import Quote, Verdict

T = TypeVar("T")


class Rows(StrEnum):
    """These sets have no split: even rows are for tuning, and odd ones are reported."""

    even = "even"
    odd = "odd"
    all = "all"

    def of(self, rows: Sequence[T]) -> Sequence[T]:
        return rows if self is Rows.all else rows[self is Rows.odd :: 2]


def factbench(data: Path, rows: Rows) -> list[Claim]:
    return [
        Claim(row["head"], row["relation"], row["tail"], row["id"], label=row["label"] == "1")
        for row in rows.of(table(data / "factbench" / "claims.tsv"))
    ]


def redocred(data: Path, rows: Rows) -> list[Claim]:
    return [
        Claim(
            row["head"],
            row["relation"],
            row["tail"],
            row["id"],
            row["text"],
            label=bool(row["label"]),
            extra={"kind": row["kind"]},
        )
        for row in rows.of(records(data / "redocred" / "claims.jsonl.gz"))
    ]


def text2kg(data: Path, rows: Rows, sentences: int | None = None) -> tuple[list[Claim], int]:
    """Return Vicuna's triples for a fixed sample of sentences, and how many gold triples those have.

    A triple is right if it is a gold one, but for case, spaces and underscores.
    """
    gold = {row["id"]: row for row in records(data / "text2kg" / "ground_truth.jsonl.gz")}
    answers = list(rows.of(records(data / "text2kg" / "llm_vicuna-13b.jsonl.gz")))
    random.Random(0).shuffle(answers)
    claims, total = [], 0
    for answer in answers[:sentences]:
        sentence = gold[answer["id"]]
        right = {_key((triple["sub"], triple["rel"], triple["obj"])) for triple in sentence["triples"]}
        total += len(right)
        for key, triple in {_key(triple): triple for triple in answer["llm_triples"]}.items():
            head, relation, tail = (part.strip() for part in triple)
            claims.append(Claim(head, relation, tail, text=sentence["sent"], label=key in right))
    return claims, total


def probabilities(verdicts: Iterable[Verdict]) -> NDArray[np.float64]:
    """An `error` row counts as false."""
    return np.array([verdict.probability or 0.0 for verdict in verdicts])


def report_quotes(verdicts: Iterable[Verdict], documents: Mapping[str, str]) -> None:
    exact = [
        (documents[item.document] if item.document else verdict.claim.text or "")[item.start : item.end]
        == item.text
        for verdict in verdicts
        for item in verdict.evidence
        if isinstance(item, Quote)
    ]
    print(f"Quotes not exactly in their source: {exact.count(False)} of {len(exact):,}")


def table(file: Path) -> list[dict[str, str]]:
    with file.open(encoding="utf-8", newline="") as lines:
        return list(csv.DictReader(lines, delimiter="\t", quoting=csv.QUOTE_NONE))


def records(file: Path) -> list[dict[str, Any]]:
    with gzip.open(file, "rt", encoding="utf-8") as lines:
        return [json.loads(line) for line in lines]


def _key(triple: Iterable[str]) -> tuple[str, ...]:
    return tuple(re.sub(r"[\s_]+", "", part).lower() for part in triple)
