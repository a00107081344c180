"""Re-DocRED: triples against the paragraph that each came from, with no workspace."""

import time
from pathlib import Path
from typing import Annotated

import numpy as np
import typer

from eval import texts
from eval.metrics import report, scores
from eval.texts import Rows
from kgagent import Agent


def main(data: Annotated[Path, typer.Option()], rows: Rows = Rows.odd, llm: str = "none") -> None:
    """Verify the claims, and show the accuracy on each kind of error."""
    claims = texts.redocred(data, rows)
    start = time.perf_counter()
    with Agent(llm=llm) as agent:
        verdicts = agent.verify(claims)
    speed = len(claims) / (time.perf_counter() - start)
    chances, labels = texts.probabilities(verdicts), np.array([claim.label for claim in claims])
    report(f"kgagent, LLM {llm}", scores(chances, labels) | {"claims a second": speed})
    kinds, right = np.array([claim.extra["kind"] for claim in claims]), (chances > 0.5) == labels
    report("Accuracy by kind", {str(kind): right[kinds == kind].mean() for kind in np.unique(kinds)})
    texts.report_quotes(verdicts, {})
