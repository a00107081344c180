"""Indexing and search on factbench's pooled pages: time, its growth with the corpus, and what is found."""

import csv
import gzip
import tempfile
import time
from pathlib import Path
from typing import Annotated

import numpy as np
import typer

from eval.metrics import report
from kgagent.claims import Name
from kgagent.graph.index import Graph
from kgagent.graph.wording import Wording
from kgagent_retrieval import Library, Passage


def main(data: Annotated[Path, typer.Option()]) -> None:
    """Index a tenth of the pages, then all of them, and search for each claim on an odd row."""
    pages = data / "factbench/docs.jsonl.gz"
    with (data / "factbench/claims.tsv").open(encoding="utf-8") as file:
        claims = list(csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE))[1::2]
    with tempfile.TemporaryDirectory() as folder, gzip.open(pages) as lines:
        tenth = Path(folder, "tenth.jsonl.gz")
        tenth.write_bytes(gzip.compress(b"".join(list(lines)[::10]), 1))
        for path in tenth, pages:
            with Library(encoder="") as library:
                _index(library, path)
                _search(library, claims, by_entity=True)
                if path == pages:
                    _search(library, claims, by_entity=False)


def _index(library: Library, path: Path) -> None:
    start = time.perf_counter()
    added = library.add(path).added
    middle = time.perf_counter()
    library.add(path)
    figures = {"seconds": middle - start, "again, unchanged": time.perf_counter() - middle}
    report(f"Index {added:,} pages", figures)


def _search(library: Library, claims: list[dict[str, str]], *, by_entity: bool) -> None:
    wording = Wording(Graph.build(), {})
    milliseconds, found, inexact = [], [], 0
    for claim in claims:
        names = [claim["head"], claim["tail"]]
        query = wording.sentence(names[0], Name(claim["relation"], claim["relation"]), names[1])
        start = time.perf_counter()
        passages = library.search(query, entities=[[name] for name in names] if by_entity else [], limit=4)
        milliseconds.append(1000 * (time.perf_counter() - start))
        inexact += sum(one.text != one.document.text[one.start : one.end] for one in passages)
        if claim["label"] == "1":
            found.append(any(_has_all(passage, names) for passage in passages))
    figures = {
        "mean ms": float(np.mean(milliseconds)),
        "p99 ms": float(np.percentile(milliseconds, 99)),
        "true claims with both names in a top-4 passage": float(np.mean(found)),
        "inexact": inexact,
    }
    report("  Search by entities" if by_entity else "  Search by words alone", figures)


def _has_all(passage: Passage, names: list[str]) -> bool:
    """A plain substring test, which owes nothing to the index."""
    return all(name.partition(" (")[0].casefold() in passage.text.casefold() for name in names)
