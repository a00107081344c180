"""How long one check against text takes: in a new process, and in one that has the reader loaded."""

import subprocess
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import numpy as np
import typer

from eval import texts
from eval.commands import cost
from eval.metrics import report
from eval.texts import Rows
from kgagent import Agent, Claim

_CLAIMS = 60
_FIRST = ("Curie", "born in", "Warsaw"), "Curie was born in Warsaw."


def main(data: Annotated[Path, typer.Option()]) -> None:
    """Check claims of the odd rows one at a time, each once, so that no answer is remembered."""
    triple, text = _FIRST
    with Agent(llm=None) as agent:
        agent.check(*triple, text=text)
        extracted = [claim for claim in texts.text2kg(data, Rows.odd, 100)[0] if all(claim.triple)]
        _warm("One sentence (Text2KGBench)", agent, extracted)
        _warm("A paragraph (Re-DocRED)", agent, texts.redocred(data, Rows.odd))
    with Agent(docs=data / "factbench" / "docs.jsonl.gz", llm=None) as agent:
        _warm("13,050 pages (FactBench)", agent, texts.factbench(data, Rows.odd))

    command = "-m", "kgagent", "check", *triple, "--text", text
    seconds = [cost(*command, output=subprocess.DEVNULL).seconds for _ in range(3)]
    report("A new process", {"median s": float(np.median(seconds))})


def _warm(title: str, agent: Agent, claims: Sequence[Claim]) -> None:
    taken = []
    for claim in claims[:: len(claims) // _CLAIMS][:_CLAIMS]:
        start = time.perf_counter()
        agent.check(*claim.triple, text=claim.text)
        taken.append(1000 * (time.perf_counter() - start))
    median, slow = np.quantile(taken, [0.5, 0.9])
    report(title, {"median ms": median, "mean ms": float(np.mean(taken)), "90th percentile": slow})
