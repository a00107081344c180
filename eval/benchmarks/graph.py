"""The graph alone on CoDEx's hard negatives: with no labels, with a few, and with all of `valid`."""

import shutil
import tempfile
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Literal

import numpy as np
import typer

from eval.metrics import Floats, relation_weights, reliability, report, scores
from kgagent import Agent, formats
from kgagent.claims import Claim
from kgagent.verify import fusion
from kgagent.verify.findings import Findings
from kgagent.verify.logistic import sigmoid
from kgagent.verify.structure import FEATURES, SIGNALS

SEEDS = 5


def main(
    data: Annotated[Path, typer.Option()],
    name: str = "codex-s",
    split: Annotated[
        Literal["valid", "test"], typer.Option(help="valid: teach on even rows, score odd.")
    ] = "valid",
    names: Annotated[bool, typer.Option(help="Use the names file, with its types and descriptions.")] = True,
    workspace: Annotated[Path | None, typer.Option(help="Start from a copy of this untaught one.")] = None,
    full: Annotated[bool, typer.Option(help="Add the runs with few labels and the ablation.")] = True,
) -> None:
    """Build on train, then verify through `Agent`. The reliability plot goes to eval-results/."""
    files = data / name
    valid, test = (
        list(formats.read_claims(files / f"{part}_labelled.tsv", formats.Layout()))
        for part in ("valid", "test")
    )
    lessons, claims = (valid, test) if split == "test" else (valid[::2], valid[1::2])
    truth = np.array([claim.label for claim in claims])
    even = relation_weights([claim.relation for claim in claims], truth)
    report("Relation alone", scores(_by_relation(lessons, claims), truth))
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch) / "workspace"
        if workspace:
            shutil.copytree(workspace, folder)
        else:
            graph = next(files.glob("train.tsv*"))
            Agent.create(folder, graph=graph, names=files / "names.tsv" if names else None, llm=None).close()
        with Agent.open(folder, llm=None) as agent:
            untaught = _taught(agent, [], claims)
            report("No labels, relation-balanced", scores(untaught, truth, even))
            report("No labels", scores(untaught, truth))
            for size in (30, 100, 1000) if full else ():
                draws = (
                    np.random.default_rng(seed).choice(len(lessons), size, replace=False)
                    for seed in range(SEEDS)
                )
                runs = [scores(_taught(agent, [lessons[at] for at in draw], claims), truth) for draw in draws]
                means = {key: float(np.mean([run[key] for run in runs])) for key in runs[0]}
                report(
                    f"{size:,} labels, mean of {SEEDS}",
                    means | {"worst": min(run["accuracy"] for run in runs)},
                )
            taught = _taught(agent, lessons, claims)
            report(f"All {len(lessons):,} labels", scores(taught, truth))
            if full:
                _ablate(agent, lessons, claims)
    curves = {
        "no labels, relation-balanced": reliability(untaught, truth, even),
        "taught": reliability(taught, truth, np.ones(len(truth))),
    }
    _plot(curves, Path("eval-results") / f"reliability-{name}.png")


def _taught(agent: Agent, lessons: Sequence[Claim], claims: Sequence[Claim]) -> Floats:
    """Return probabilities after teaching these lessons and no others."""
    if agent.version > 1:
        agent.rollback(1, forget=True)
    if lessons:
        agent.teach(lessons)
    return np.array([verdict.probability for verdict in agent.verify([claim.triple for claim in claims])])


def _by_relation(lessons: Sequence[Claim], claims: Sequence[Claim]) -> Floats:
    seen = Counter((claim.relation, claim.label) for claim in lessons)
    true, false = (np.array([seen[claim.relation, label] + 1 for claim in claims]) for label in (True, False))
    return np.asarray(true / (true + false))


def _ablate(agent: Agent, lessons: Sequence[Claim], claims: Sequence[Claim]) -> None:
    """Teach on the features of some signals, without the self-trained score, which draws on them all."""
    knowledge = agent.knowledge
    assert knowledge.structure
    features = knowledge.structure.assess([knowledge.link(claim) for claim in (*lessons, *claims)]).features
    labels = np.array([claim.label for claim in (*lessons, *claims)])
    relations, cut = [claim.relation for claim in (*lessons, *claims)], len(lessons)
    groups = {
        "counts": ["counts"],
        "embedding": ["embedding"],
        "rules": ["rules"],
        "peers": ["peers", "names"],
    }
    choices = {f"Only {group}": signals for group, signals in groups.items()}
    choices |= {
        f"Without {g}": [s for s in SIGNALS if s not in groups[g]] for g in ("embedding", "rules", "peers")
    }
    for title, signals in (choices | {"Every signal": list(SIGNALS)}).items():
        chosen = features[:, [FEATURES.index(feature) for signal in signals for feature in SIGNALS[signal]]]
        known, unknown = (
            {"graph": Findings(np.zeros(len(part)), part, ())} for part in np.split(chosen, [cut])
        )
        model = fusion.Fusion(fusion.fit(known, relations[:cut], labels[:cut], np.ones(cut, bool)))
        report(title, scores(sigmoid(model.fuse(unknown, relations[cut:])[0]), labels[cut:]))


def _plot(curves: dict[str, Floats], path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(4.5, 4.5), layout="constrained")
    axes = figure.subplots()
    axes.plot([0, 1], [0, 1], color="lightgrey")
    for label, (stated, true, _) in curves.items():
        axes.plot(stated, true, marker="o", label=label)
    axes.set(xlabel="Stated probability", ylabel="Share true", title=path.stem)
    axes.legend()
    path.parent.mkdir(exist_ok=True)
    figure.savefig(path, dpi=150)
