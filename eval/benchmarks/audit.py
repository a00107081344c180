"""How well an audit ranks wrong facts: NELL's real ones, or ones injected into CoDEx."""

import time
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Literal

import numpy as np
import typer

from eval.metrics import auc, report
from eval.ranking import triples
from kgagent import Agent, formats
from kgagent.claims import Triple
from kgagent.verify.structure import FEATURES


def main(
    data: Annotated[Path, typer.Option()],
    name: Literal["nell", "codex-s", "codex-m"] = "nell",
    split: Annotated[
        Literal["valid", "test"], typer.Option(help="NELL's even or odd rows; the seed.")
    ] = "valid",
) -> None:
    """Build a workspace at the default effort, and audit it."""
    (_nell if name == "nell" else _injected)(data / name, split == "test")


def _nell(files: Path, test: bool) -> None:
    labelled = list(formats.read_claims(files / "labelled.tsv", formats.Layout()))[test::2]
    with Agent(graph=files / "graph.tsv.gz", llm=None) as agent:
        audited = {verdict.claim.triple: verdict.probability or 0 for verdict in agent.audit().verdicts}
    probabilities = [audited[claim.triple] for claim in labelled]
    truth = [bool(claim.label) for claim in labelled]
    report(f"NELL, {truth.count(False)} wrong of {len(truth)}", {"auc": auc(probabilities, truth)})


def _injected(files: Path, test: bool) -> None:
    facts = triples(files, "train")
    wrong = wrong_facts(
        facts, [*triples(files, "valid"), *triples(files, "test")], np.random.default_rng(2 if test else 0)
    )
    with Agent(graph=sorted({*facts, *wrong}), names=files / "names.tsv", llm=None) as agent:
        started, cpu = time.perf_counter(), time.process_time()
        verdicts = agent.audit().verdicts
        report("audit", {"seconds": time.perf_counter() - started, "CPU s": time.process_time() - cpu})
        # Ties are broken by lot, so that the order of the file cannot help.
        verdicts = [verdicts[place] for place in np.random.default_rng(0).permutation(len(verdicts))]
        knowledge = agent.knowledge
        assert knowledge.structure
        linked = [knowledge.link(verdict.claim) for verdict in verdicts]
        columns = [FEATURES.index(f"{end} log probability") for end in ("head", "tail")]
        parts = (
            knowledge.structure.assess(linked[at : at + 8192]).features for at in range(0, len(linked), 8192)
        )
        crossed = np.concatenate([part[:, columns].sum(axis=1) for part in parts])
        seen = knowledge.structure.embedding.features(np.array([one.row for one in linked], np.int32))
    truth = np.array([verdict.claim.triple not in wrong for verdict in verdicts])
    rankings = {
        "Audit": np.array([verdict.probability for verdict in verdicts]),
        "Embedding alone, cross-fitted": np.nan_to_num(crossed, nan=np.nanmedian(crossed)),
        "Embedding alone, trained on all": seen[:, columns].sum(axis=1),
    }
    for title, ranking in rankings.items():
        top = ~truth[np.argsort(ranking, kind="stable")[:100]]
        report(
            title,
            {"auc": auc(ranking, truth), "1 - auc": 1 - auc(ranking, truth), "precision at 100": top.mean()},
        )


def wrong_facts(facts: Sequence[Triple], others: Sequence[Triple], rng: np.random.Generator) -> set[Triple]:
    """Copy 2% of the facts with the head or tail redrawn, evenly, from those that the relation has there."""
    known, ends = {*facts, *others}, dict[tuple[str, int], dict[str, None]]()
    for fact in facts:
        for side in (0, 2):
            ends.setdefault((fact[1], side), {})[fact[side]] = None
    options = {key: list(found) for key, found in ends.items()}
    wrong: set[Triple] = set()
    while len(wrong) < len(facts) // 50:
        (head, relation, tail), side = facts[int(rng.integers(len(facts)))], 2 * int(rng.integers(2))
        drawn = options[relation, side][rng.integers(len(options[relation, side]))]
        if (fact := (head, relation, drawn) if side else (drawn, relation, tail)) not in known and fact[
            0
        ] != fact[2]:
            wrong.add(fact)
    return wrong
