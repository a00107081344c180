"""What an LLM adds on the claims that the reader is least sure of, and the weight that fits it."""

import time
from pathlib import Path
from typing import Annotated

import numpy as np
import typer

from eval import texts
from eval.metrics import Floats, auc, report, scores
from eval.texts import Rows
from kgagent import Agent
from kgagent.claims import Claim
from kgagent.llm import open_llm
from kgagent.settings import Settings
from kgagent.verify import logistic
from kgagent.verify.judging import Case, Judge
from kgagent.verify.text import Reading


def main(
    data: Annotated[Path, typer.Option()],
    rows: Rows = Rows.even,
    llm: str = "local",
    redocred: Annotated[bool, typer.Option(help="Also judge redocred, to see if the weight holds.")] = True,
    cache: Annotated[Path | None, typer.Option(help="A file that keeps the LLM's replies.")] = None,
) -> None:
    """Judge a tenth of each set. The shipped weights are those fitted on FactBench's even rows."""
    model = open_llm(Settings.load(llm=llm), cache)
    if model is None:
        raise typer.BadParameter("Name an LLM.")
    sets = {"factbench": texts.factbench(data, rows)}
    sets |= {"redocred": texts.redocred(data, rows)} if redocred else {}
    with Agent(docs=data / "factbench" / "docs.jsonl.gz", llm=None) as agent:
        judge = Judge(model, agent.knowledge.wording)
        for name, claims in sets.items():
            _measure(name, claims, agent, judge, data)


def _measure(name: str, claims: list[Claim], agent: Agent, judge: Judge, data: Path) -> None:
    linked = [agent.knowledge.link(claim) for claim in claims]
    read = Reading(agent.settings, agent.knowledge.wording, agent.documents).read(linked)
    unsure = np.argsort(np.abs(read.log_odds), kind="stable").tolist()
    picked = [at for at in unsure if judge.eligible(linked[at], read.passages[at])][: len(claims) // 10]
    start, calls = time.process_time(), judge.llm.usage.calls
    found = judge.judge(
        [Case(linked[at], read.passages[at], read.points[at], read.log_odds[at]) for at in picked]
    )
    seconds = (time.process_time() - start) / max(judge.llm.usage.calls - calls, 1)
    if judge.stopped:
        raise SystemExit(judge.stopped)

    labels = np.array([bool(claim.label) for claim in claims])
    truth, before = labels[picked], read.log_odds[picked]
    logits, added = np.nan_to_num(found.features[:, 0]).astype(float), np.nan_to_num(found.log_odds)
    title = f"{name}, {len(picked)} judged"
    report(f"{title}: reader", _quality(before, truth))
    report(f"{title}: with the LLM", _quality(before + added, truth))
    yes, no = _slopes(np.column_stack([logits.clip(min=0), logits.clip(max=0)]), before, truth)
    alone = {"auc": auc(logits, truth), "fitted yes": yes, "fitted no": no}
    report(f"{title}: LLM alone", alone | {"CPU seconds a call": seconds})
    fused = read.log_odds.copy()
    fused[picked] += added
    report(f"{name}, all rows: reader", scores(logistic.sigmoid(read.log_odds), labels))
    report(f"{name}, all rows: with the LLM", scores(logistic.sigmoid(fused), labels))

    if name == "factbench":
        # Real verdicts of larger models show what one "true" or "false" from such a model is worth.
        published = {row.pop("id"): row for row in texts.table(data / name / "published_llm_verdicts.tsv")}
        for model in published[claims[0].id or ""]:
            says = np.array([1.0 if published[claims[at].id or ""][model] == "T" else -1.0 for at in picked])
            [worth] = _slopes(says[:, None], before, truth)
            report(f"{title}: with {model}", _quality(before + worth * says, truth) | {"fitted worth": worth})


def _quality(log_odds: Floats, truth: np.ndarray) -> dict[str, float]:
    loss = np.logaddexp(0, np.where(truth, -log_odds, log_odds)).mean()
    return {"errors": float(((log_odds > 0) != truth).sum()), "auc": auc(log_odds, truth), "log loss": loss}


def _slopes(logits: Floats, before: Floats, truth: np.ndarray) -> list[float]:
    """The reader's log-odds are an offset, so a slope counts only what the LLM adds to them."""
    terms = {"llm": logistic.Terms(logits, deviation=1.0)}
    return list(logistic.fit(terms, truth, before, np.ones(len(truth)))[0]["llm"].tolist())
