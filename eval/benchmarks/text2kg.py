"""Text2KGBench: how much cleaner Vicuna-13B's real extractions are after filtering."""

from pathlib import Path
from typing import Annotated

import numpy as np
import typer

from eval import texts
from eval.metrics import auc, report
from eval.texts import Rows
from kgagent import Agent


def main(
    data: Annotated[Path, typer.Option()],
    rows: Rows = Rows.odd,
    sentences: Annotated[int | None, typer.Option(help="Check a fixed sample of this many.")] = None,
) -> None:
    """Compare all the triples, those not refuted, and those supported, with the gold ones."""
    claims, gold = texts.text2kg(data, rows, sentences)
    with Agent(llm=None) as agent:
        verdicts = agent.verify(claims)
    right, outcomes = np.array([claim.label for claim in claims]), np.array([one.verdict for one in verdicts])
    print(
        f"{len(claims):,} triples, {right.sum():,} right; AUC {auc(texts.probabilities(verdicts), right):.3f}"
    )
    for title, kept in {
        "Unfiltered": np.ones(len(claims), bool),
        "Less the refuted": np.isin(outcomes, ["supported", "uncertain"]),
        "Only the supported (--keep)": outcomes == "supported",
    }.items():
        hits = right[kept].sum()
        figures = {
            "precision": hits / kept.sum(),
            "recall": hits / gold,
            "F1": 2 * hits / (kept.sum() + gold),
            "right ones kept": hits / right.sum(),
        }
        report(title, figures)
    texts.report_quotes(verdicts, {})
