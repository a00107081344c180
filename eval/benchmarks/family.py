"""What an LLM's rules add to mined ones, on the Family graph and on a tenth of it."""

from collections import Counter
from pathlib import Path
from typing import Annotated, Literal

import numpy as np
import typer
from numpy.typing import NDArray

from eval.benchmarks.rules import by_rules
from eval.metrics import report
from eval.ranking import Scorer, Splits, ranks
from kgagent.curate.proposals import propose, proposer
from kgagent.graph.arrays import patched
from kgagent.graph.index import Graph, Ids
from kgagent.llm import LLM
from kgagent.rules import Rules, mine
from kgagent.rules.book import Book
from kgagent.rules.ranking import VOTES
from kgagent.settings import Settings


def main(
    data: Annotated[Path, typer.Option()],
    split: Literal["valid", "test"] = "valid",
    llm: Annotated[
        str, typer.Option(help="As for `kgagent rules propose`; none skips its two arms.")
    ] = "local",
    cache: Annotated[Path | None, typer.Option(help="A file that keeps the LLM's replies.")] = None,
) -> None:
    """Report filtered MRR by ChatRule's protocol and by the standard one.

    ChatRule ranks tails only, has `valid` in the graph, and skips relations that have no rule.
    """
    graph, valid, test, known = Splits.read(data / "family")
    rows = valid if split == "valid" else test
    lines = (data / "family" / "chatrule_rules.tsv").read_text().splitlines()[1:]
    published = [line.rpartition("\t")[2] for line in lines]
    model = proposer(Settings.load(llm=llm), cache)
    dropped = np.random.default_rng(0).permutation(graph.triples)[len(graph) // 10 :]
    tenth = graph.changed(removed=dropped)
    # The LLM is asked once, and sees only the tenth, so that nothing leaks into the smaller graph's arms.
    suggested = {"ChatRule's": published} | ({"LLM's": _proposed(tenth, model)} if model else {})
    for size, part in ("full", graph), ("tenth", tenth):
        fuller = part.changed(added=valid[:: 1 if size == "full" else 10]) if split == "test" else part
        theirs, standard = _arms(fuller, suggested), _arms(part, suggested)
        for arm, (scorer, ruled) in theirs.items():
            tails = ranks(scorer, rows[np.isin(rows[:, 1], ruled)], known)[0] if len(ruled) else np.nan
            figures = {
                "ChatRule's protocol": float(np.mean(1 / tails)),
                "standard": float(np.mean(1 / ranks(standard[arm][0], rows, known))),
                "relations": len(np.unique(ruled)),
                "path rules": len(ruled),
            }
            report(f"{size}, {arm}", figures)


def _proposed(graph: Graph, model: LLM) -> list[str]:
    book = Book(graph, mine(graph))
    outcomes = propose(book, model, constraints=False).enter(book)
    report(model.name, dict(Counter(outcome.result for outcome in outcomes)))
    return [outcome.rule for outcome in outcomes if outcome.result != "unreadable"]


def _arms(graph: Graph, suggested: dict[str, list[str]]) -> dict[str, tuple[Scorer, Ids]]:
    """Return each arm's scorer, and the relation of each of its path rules."""
    mined, none = mine(graph), mine(Graph.build())
    sets = {"mined": mined}
    for source, texts in suggested.items():
        sets |= {
            f"{source} alone": _with(graph, none, texts),
            f"mined and {source}": _with(graph, mined, texts),
        }
    return {
        arm: ((_by_paths if arm.endswith("alone") else by_rules)(graph, rules), rules.paths.rows[::2, 0] >> 1)
        for arm, rules in sets.items()
    }


def _with(graph: Graph, rules: Rules, texts: list[str]) -> Rules:
    book, arrays = Book(graph, rules), dict(rules.arrays())
    book.screen(texts, "imported")
    patched(arrays, book.patch())
    return Rules(arrays)


def _by_paths(graph: Graph, rules: Rules) -> Scorer:
    """Silence the rules with constants, which any `Rules` reads from the graph."""

    def score(entities: Ids, labels: Ids) -> NDArray[np.floating]:
        polls = {label: rules.poll(graph, label) for label in set(labels.tolist())}
        asked = zip(entities.tolist(), map(polls.__getitem__, labels.tolist()), strict=True)
        return np.stack([poll.scores(poll.votes(entity) * _PATHS) for entity, poll in asked])

    return score


_PATHS = np.array([name.startswith("path") for name in VOTES], np.float32)
