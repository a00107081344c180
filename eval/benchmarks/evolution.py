"""What accepting facts costs, and what it does to the old knowledge, on a graph that grows by a tenth."""

import random
import shutil
import statistics
import tempfile
import time
from pathlib import Path
from typing import Annotated

import numpy as np
import typer

from eval.commands import kgagent
from eval.metrics import report, scores
from eval.ranking import ranking_scores, triples
from kgagent import Agent
from kgagent.claims import Triple
from kgagent.formats import read_claims

_SINGLES = 1000


def main(data: Annotated[Path, typer.Option()], name: str = "codex-m", split: str = "test") -> None:
    """Build on 10/11 of train, teach on valid, and accept the rest."""
    files = data / name
    facts = triples(files, "train")
    random.Random(0).shuffle(facts)
    new, old = facts[: len(facts) // 11], facts[len(facts) // 11 :]
    claims = list(read_claims(files / f"{split}_labelled.tsv"))
    labels = [bool(claim.label) for claim in claims]

    def probabilities(agent: Agent) -> list[float]:
        return [verdict.probability or 0 for verdict in agent.verify(claims)]

    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        agent = Agent.create(folder / "singly", graph=old, names=files / "names.tsv", llm=None)
        agent.close()
        one_version = _size(agent.folder)
        if split == "test":
            agent.teach(files / "valid_labelled.tsv")
            agent.close()
        start, taught = agent.version, _size(agent.folder)
        before, ranked = probabilities(agent), _ranking(agent, files, split)
        agent.close()

        shutil.copytree(agent.folder, folder / "at once")
        for file, rows in ("warm.tsv", new[-1:]), ("new.tsv", new[:_SINGLES]):
            (folder / file).write_text("".join("\t".join(row) + "\n" for row in rows), "utf-8")
            seconds = kgagent("accept", folder / file, "-w", folder / "at once")
        report(f"Accept {_SINGLES:,} facts, command line", {"seconds": seconds})

        times = [_milliseconds(agent, fact) for fact in new[:_SINGLES]]
        medians = {"all": times, "first 100": times[:100], "last 100": times[-100:]}
        report("Accept one fact, median ms", {part: statistics.median(ms) for part, ms in medians.items()})
        agent.close()
        grown = one_version + _size(agent.folder) - taught
        report(
            "Disk, MB", {"one version": one_version, "with 1,000 more": grown, "times": grown / one_version}
        )
        report("MRR on old queries", {"before": ranked, "after": _ranking(agent, files, split)})

        agent.accept(new[_SINGLES:])
        report("Before growing", scores(before, labels))
        report("Grown by 10%", scores(probabilities(agent), labels))
        agent.rollback(start)
        changed = np.not_equal(probabilities(Agent.open(agent.folder, llm=None)), before).sum()
        print(f"Probabilities that differ after a rollback: {changed} of {len(before):,}")
        agent.close()


def _milliseconds(agent: Agent, fact: Triple) -> float:
    started = time.perf_counter()
    agent.accept([fact])
    return 1000 * (time.perf_counter() - started)


def _ranking(agent: Agent, files: Path, split: str) -> float:
    """Return the embedding's MRR on held-out facts, filtered by all facts of the data set."""
    knowledge = agent.knowledge
    assert knowledge.structure
    graph, embedding = knowledge.graph, knowledge.structure.embedding

    def rows(*splits: str) -> np.typing.NDArray[np.int32]:
        facts = (fact for one in splits for fact in triples(files, one))
        return graph.extended([f for f in facts if f[0] in graph.entities and f[2] in graph.entities])[1]

    return ranking_scores(embedding.scores, rows(split), graph.changed(rows("train", "valid", "test")))["mrr"]


def _size(folder: Path) -> float:
    return sum(path.stat().st_size for path in folder.rglob("*")) / 1e6
