"""CoDEx-S end to end, through the command line: graph, documents, labels and the LLM."""

import shutil
import tempfile
from pathlib import Path
from typing import Annotated

import typer

from eval.commands import kgagent
from eval.metrics import report, scores
from eval.ranking import triples
from kgagent import Agent, Quote, Verdict
from kgagent.formats import read_verdicts


def main(
    data: Annotated[Path, typer.Option()],
    llm: str = "local",
    keep: Annotated[
        Path | None, typer.Option(help="Keep the workspace and verdicts in this new folder.")
    ] = None,
) -> None:
    """Build on train and the documents, teach on valid, and verify test."""
    files, folder = data / "codex-s", keep or Path(tempfile.mkdtemp())
    workspace, output = folder / "workspace", folder / "verdicts.jsonl"
    sources = "--graph", files / "train.tsv", "--names", files / "names.tsv", "--docs", files / "docs.jsonl"
    seconds = {
        "init": kgagent("init", workspace, *sources),
        "teach": kgagent("teach", files / "valid_labelled.tsv", "-w", workspace),
        "verify": kgagent("verify", files / "test_labelled.tsv", "-w", workspace, "-o", output, "--llm", llm),
    }
    verdicts = list(read_verdicts(output))
    labels = [bool(verdict.claim.label) for verdict in verdicts]
    report(
        "CoDEx-S with documents, taught", scores([verdict.probability or 0 for verdict in verdicts], labels)
    )
    report("Seconds", seconds)
    with Agent.open(workspace) as agent:
        _check_evidence(agent, verdicts, set(triples(files, "train")))
    if not keep:
        shutil.rmtree(folder)


def _check_evidence(agent: Agent, verdicts: list[Verdict], graph: set[tuple[str, str, str]]) -> None:
    evidence = [item for verdict in verdicts for item in verdict.evidence]
    quotes = [item for item in evidence if isinstance(item, Quote)]
    facts = [fact for item in evidence if not isinstance(item, Quote) for fact in item.facts]
    texts = {document.id: document.text for document in agent.documents}
    inexact = sum(texts[quote.document or ""][quote.start : quote.end] != quote.text for quote in quotes)
    print(f"Quotes not exactly in their source: {inexact} of {len(quotes):,}")
    print(f"Cited facts not in the graph: {sum(fact not in graph for fact in facts)} of {len(facts):,}")
