"""Conflicting sources: author lists from online shops, and three sets of crowd votes beside crowd-kit."""

import csv
import re
import subprocess
import tempfile
import time
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Annotated, Literal

import numpy as np
import typer

from eval.commands import cost
from eval.metrics import report, scores
from kgagent.curate.resolution import resolve
from kgagent.formats import Layout, read_claims
from kgagent.verify import voting
from kgagent.verify.copying import Votes

_VOTES = Layout(columns={"head": "item", "tail": "label", "provider": "worker"})
_CROWD_KIT = """
import sys, pandas
from crowdkit.aggregation import DawidSkene
frame = pandas.read_csv(sys.argv[1]).rename(columns={"item": "task"})
DawidSkene().fit_predict_proba(frame).to_csv(sys.argv[2])
"""


def main(
    data: Annotated[Path, typer.Option()],
    split: Annotated[
        Literal["valid", "test", "all"], typer.Option(help="Even rows of the truth, odd rows, or both.")
    ] = "test",
    peer: bool = True,
) -> None:
    rows = {"valid": slice(0, None, 2), "test": slice(1, None, 2), "all": slice(None)}[split]
    books(data / "books", rows)
    for name in ("rte", "product", "fact-eval"):
        crowd(data / "crowd" / name, rows, peer)


def books(folder: Path, rows: slice) -> None:
    start = time.process_time()
    found = resolve(read_claims(folder / "claims.tsv.gz", Layout(columns={"provider": "source"}))).values
    seconds = time.process_time() - start
    ours, voted = defaultdict(list), {}
    for value in found:
        ours[value.head].append(value.tail)
        voted[value.head] = value.majority.split("|")
    truth = {
        claim.head: [" ".join(name.split(",")[::-1]) for name in claim.tail.split(";") if name.strip()]
        for claim in list(read_claims(folder / "truth.tsv"))[rows]
    }
    matches: dict[str, Callable[[list[str]], object]] = {
        "surname and initial": lambda words: (words[-1], words[0][0]),
        "surname and first name": lambda words: (words[-1], words[0]),
    }
    for title, key in matches.items():
        figures = {
            name: float(np.mean([_people(answers[book], key) == _people(truth[book], key) for book in truth]))
            for name, answers in (("exact sets", ours), ("majority", voted))
        }
        report(f"books, by {title}", figures | {"CPU s": seconds})


def _people(names: Iterable[str], key: Callable[[list[str]], object]) -> set[object]:
    plain = (unicodedata.normalize("NFKD", name).encode("ascii", "ignore").decode().lower() for name in names)
    return {key(re.findall(r"[a-z]+", re.sub(r"['-]", "", name)) or ["?"]) for name in plain}


def crowd(folder: Path, rows: slice, peer: bool) -> None:
    with (folder / "truth.csv").open() as stream:
        truth = {row["item"]: row["truth"] for row in list(csv.DictReader(stream))[rows]}
    claims = list(read_claims(folder / "votes.csv.gz", _VOTES))
    start = time.process_time()
    found = {value.head: value for value in resolve(claims).values}
    seconds = time.process_time() - start
    right = [found[item].tail == label for item, label in truth.items()]
    figures = {
        "accuracy": float(np.mean(right)),
        "ece": scores([found[item].probability for item in truth], right)["ece"],
        "majority": float(np.mean([found[item].majority == label for item, label in truth.items()])),
        "CPU s": seconds,
    }
    report(folder.name, figures)
    if peer:
        race(folder / "votes.csv.gz", truth)


def race(votes: Path, truth: dict[str, str]) -> None:
    """Run crowd-kit, and time both on inference from a loaded frame, then as commands from file to file."""
    import pandas
    from crowdkit.aggregation import DawidSkene

    frame = pandas.read_csv(votes).rename(columns={"item": "task"})
    start = time.process_time()
    model = DawidSkene().fit(frame)
    theirs = time.process_time() - start
    right = [str(model.labels_[int(item)]) == label for item, label in truth.items()]
    chances = model.probas_.max(axis=1)[[int(item) for item in truth]]
    figures = {"accuracy": float(np.mean(right)), "ece": scores(chances, right)["ece"]}
    report(f"  crowd-kit Dawid-Skene, {len(model.loss_history_)} steps", figures)

    start = time.process_time()
    last = frame.drop_duplicates(["task", "worker"], keep="last")
    numbered = Votes(*(pandas.factorize(last[column])[0] for column in ("task", "worker", "label")))
    voting.among_labels(numbered, np.zeros((numbered.answer.max() + 1, numbered.question.max() + 1)))
    report("  CPU s, inference", {"kgagent": time.process_time() - start, "crowd-kit": theirs})

    columns = [f"--column={field}={column}" for field, column in _VOTES.columns.items()]
    with tempfile.TemporaryDirectory() as folder:
        output = f"{folder}/resolved.csv"
        seconds = {
            "kgagent": _seconds("-m", "kgagent", "resolve", str(votes), "-o", output, *columns),
            "crowd-kit": _seconds("-c", _CROWD_KIT, str(votes), output),
        }
    report("  CPU s, whole command", seconds)


def _seconds(*arguments: str) -> float:
    return cost(*arguments, output=subprocess.DEVNULL).cpu
