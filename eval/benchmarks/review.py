"""Labels that the review queue picks, against random ones."""

from pathlib import Path
from typing import Annotated, Literal

import numpy as np
import typer
from numpy.typing import NDArray

from eval.metrics import report
from kgagent import Agent
from kgagent.curate.picking import most_telling
from kgagent.formats import read_claims
from kgagent.verify import fusion
from kgagent.verify.cascade import Cascade
from kgagent.verify.findings import Findings

_ROUND = 20
_PICKED = 100, 200, 300, 400
_RANDOM = 100, 200, 400, 700, 1000


def main(
    data: Annotated[Path, typer.Option()],
    name: str = "codex-m",
    split: Annotated[
        Literal["valid", "test"], typer.Option(help="valid: label its even rows, score the odd.")
    ] = "valid",
    workspace: Annotated[Path | None, typer.Option(help="Reuse one that was built on train.")] = None,
    seeds: int = 5,
) -> None:
    """Label from a random half of the lessons, and refit after every 20 picks."""
    files = data / name
    train = next(files.glob("train.tsv*"))
    agent = Agent.open(workspace) if workspace else Agent(graph=train, names=files / "names.tsv")
    valid, test = (list(read_claims(files / f"{part}_labelled.tsv")) for part in ("valid", "test"))
    lessons, claims = (valid, test) if split == "test" else (valid[::2], valid[1::2])
    chunk = Cascade(agent.knowledge, agent.settings, ignore_labels=True).examine([*lessons, *claims])
    found = chunk.findings["graph"]
    relations = np.array([linked.relation.id for linked in chunk.linked])
    truth = np.array([linked.claim.label for linked in chunk.linked])
    scored = np.arange(len(lessons), len(truth))

    def seen(rows: NDArray[np.intp]) -> tuple[dict[str, Findings], list[str]]:
        return {"graph": Findings(found.log_odds[rows], found.features[rows], ())}, relations[rows].tolist()

    def fitted(rows: NDArray[np.intp], *, picked: bool) -> fusion.Fusion:
        mask = np.full(len(rows), picked)
        return fusion.Fusion(fusion.fit(*seen(rows), truth[rows], ~mask, mask))

    def accuracy(model: fusion.Fusion) -> float:
        return float(((model.fuse(*seen(scored))[0] > 0) == truth[scored]).mean())

    picked, random = dict.fromkeys(_PICKED, 0.0), dict.fromkeys(_RANDOM, 0.0)
    for seed in range(seeds):
        pool = np.random.default_rng(seed).permutation(len(lessons))[: len(lessons) // 2]
        model, labelled = fusion.Fusion({}), np.zeros(len(pool), bool)
        for size in picked:
            while labelled.sum() < size:
                log_odds, _ = model.fuse(*seen(pool))
                labelled[most_telling(*seen(pool), log_odds, labelled, ~labelled, _ROUND)] = True
                model = fitted(pool[labelled], picked=True)
            picked[size] += accuracy(model) / seeds
        for size in random:
            random[size] += accuracy(fitted(pool[:size], picked=False)) / seeds
    report("No labels", {"accuracy": accuracy(fusion.Fusion({}))})
    for title, curve in ("Random labels", random), ("Picked by the queue", picked):
        report(title, {f"at {size}": value for size, value in curve.items()})
