"""Readers and writers: the W3C's RDF conformance tests, and the cost of a claim from file to file."""

import csv
import tarfile
import tempfile
import time
from itertools import islice
from pathlib import Path
from typing import Annotated

import typer

from eval.metrics import report
from kgagent.errors import InputError
from kgagent.formats import read_claims, read_graph, verdict_writer, write_facts
from kgagent.verdicts import RulePath, Verdict

BASE = "https://w3c.github.io/rdf-tests/rdf/rdf11/rdf-turtle/"


def main(data: Annotated[Path, typer.Option()]) -> None:
    with tempfile.TemporaryDirectory() as folder:
        with tarfile.open(data / "w3c-rdf11.tar.gz") as archive:
            archive.extractall(folder, filter="data")
        for index in sorted(Path(folder).glob("*/*/index.tsv")):
            conformance(index)
        for kind in ("tsv", "jsonl"):
            speed(data / "codex-m" / "train.tsv.gz", Path(folder), kind)


def conformance(index: Path) -> None:
    with index.open(encoding="utf-8") as stream:
        cases = list(csv.DictReader(stream, delimiter="\t"))
    failed = []
    for case in cases:
        found = _facts(index.with_name(case["action"]))
        right = (found is None) == ("Negative" in case["type"])
        if not right or (case["result"] and found != _facts(index.with_name(case["result"]))):
            failed.append(case["action"])
    print(f"{index.parent.name}: {len(cases) - len(failed)} of {len(cases)} pass", *failed, sep="\n  ")


def _facts(path: Path) -> list[tuple[str, ...]] | None:
    """Return the facts with blank nodes unnamed and the suite's base IRI; None if the file is rejected."""
    try:
        graph = read_graph(path)
    except InputError:
        return None
    triples = {fact.triple for fact in graph.facts}
    plain = (tuple("_" if id.startswith("_:") else id.replace("file:///", BASE) for id in t) for t in triples)
    return None if graph.problems else sorted(plain)


def speed(graph: Path, folder: Path, kind: str) -> None:
    path = folder / f"claims.{kind}"
    write_facts(path, read_claims(graph), {})
    evidence = (RulePath("a(X, Y) <- b(X, Z), c(Z, Y)", 0.8, 40, (("Q1", "P1", "Q2"), ("Q2", "P2", "Q3"))),)
    reading = writing = count = 0.0
    claims = read_claims(path)
    with verdict_writer(folder / "verdicts.jsonl") as write:
        while True:
            start = time.process_time()
            if not (batch := list(islice(claims, 2000))):
                break
            reading += time.process_time() - start
            verdicts = [
                Verdict(claim, "supported", 0.95, "inferred", "It follows. " * 10, evidence, {"graph": 2.9})
                for claim in batch
            ]
            start = time.process_time()
            write(verdicts)
            writing += time.process_time() - start
            count += len(batch)
    report(
        f"{kind} in, jsonl out: CPU us a claim",
        {"read": reading / count * 1e6, "write": writing / count * 1e6},
    )
