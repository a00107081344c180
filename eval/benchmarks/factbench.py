"""FactBench: claims against one pooled corpus of web pages, with no graph and no labels."""

import time
from pathlib import Path
from typing import Annotated

import typer

from eval import texts
from eval.metrics import report, scores
from eval.texts import Rows
from kgagent import Agent


def main(
    data: Annotated[Path, typer.Option()],
    rows: Rows = Rows.odd,
    llm: str = "none",
    llm_budget: Annotated[int | None, typer.Option(help="By default, a tenth of the claims.")] = None,
) -> None:
    """Index the pages, verify the claims, and compare with the verdicts that FactCheck published."""
    claims = texts.factbench(data, rows)
    labels = [bool(claim.label) for claim in claims]
    budget = len(claims) // 10 if llm_budget is None else llm_budget
    start = time.perf_counter()
    with Agent(docs=data / "factbench" / "docs.jsonl.gz", llm=llm, llm_budget=budget) as agent:
        indexed = time.perf_counter()
        verdicts = agent.verify(claims)
        speed = len(claims) / (time.perf_counter() - indexed)
        documents = {document.id: document.text for document in agent.documents}
    report(f"kgagent, LLM {llm}", scores(texts.probabilities(verdicts), labels))
    report(
        "Speed, loading the reader included", {"seconds to index": indexed - start, "claims a second": speed}
    )
    texts.report_quotes(verdicts, documents)

    published = {row.pop("id"): row for row in texts.table(data / "factbench" / "published_llm_verdicts.tsv")}
    for model in published[claims[0].id or ""]:
        answers = [published[claim.id or ""][model] == "T" for claim in claims]
        report(f"{model}, given each claim's pages", {"balanced": scores(answers, labels)["balanced"]})
