"""An LLM proposes rules and constraints, and the data decides, after ChatRule (Luo et al. 2023)."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from kgagent.errors import InputError
from kgagent.graph.index import Graph, Ids
from kgagent.llm import LLM, LocalLLM, ReplyError, open_llm, render
from kgagent.progress import task
from kgagent.rules.book import Book, Outcome
from kgagent.rules.discovery import bodies_between
from kgagent.rules.notation import Parser
from kgagent.settings import Settings

BUDGET = 40
_PATHS = 8
_RELATIONS_SHOWN = 30
_TOGETHER = 6  # Relations in one call for constraints. A local model mixes up even two, and gets one.
_LOCAL_TOKENS = 64  # A model on a CPU writes a few tokens a second.
_BULLET = re.compile(r"^\W*(?:\d+[.):]\s+)?\W*")
_REMARK = re.compile(r"\s+(?:#|//).*|[`*;.\s]+$")


def proposer(settings: Settings, cache: Path | None = None) -> LLM | None:
    """Return the LLM that `settings` name. The default local one only judges, so another writes for it."""
    return open_llm(replace(settings, local_llm=settings.local_writer), cache)


class Proposals(NamedTuple):
    """The lines that an LLM wrote, and the calls that failed."""

    lines: list[str]
    failures: list[Outcome]

    def enter(self, book: Book) -> list[Outcome]:
        """Test the lines on the book's graph, and enter what survives."""
        return self.failures + book.screen(self.lines, "llm")


def propose(
    book: Book, llm: LLM, relations: Sequence[str] = (), budget: int = BUDGET, *, constraints: bool = True
) -> Proposals:
    """Ask about the given relations, or the largest, in at most `budget` calls.

    A call that fails costs only its own proposals, and is reported as `unreadable`.

    Raises:
        InputError: A relation is not in the graph.
        ModelError: The LLM cannot be used at all.
    """
    graph, prompts = book.graph, _Prompts(book)
    sizes = np.bincount(graph.triples[:, 1], minlength=len(graph.relations))
    named = [prompts.parser.relation(name) for name in relations]
    largest = np.argsort(-sizes, kind="stable").tolist()
    wanted = [relation for relation in dict.fromkeys(named or largest) if sizes[relation]]
    together, tokens = (1, _LOCAL_TOKENS) if isinstance(llm, LocalLLM) else (_TOGETHER, None)
    calls: list[tuple[str, Sequence[int]]] = []
    for start in range(0, len(wanted), together):
        group = wanted[start : start + together]
        calls += [("rules", [relation]) for relation in group] + [("constraints", group)] * constraints
    calls = calls[: max(budget, 0)]
    lines: list[str] = []
    failures = []
    with task("Asking for rules", len(calls)) as advance:
        for kind, about in calls:
            prompt = prompts.for_rules(about[0]) if kind == "rules" else prompts.for_constraints(about)
            try:
                lines += _suggestions(llm.generate(prompt, max_tokens=tokens))
            except ReplyError as error:
                names = ", ".join(graph.relation(relation).name for relation in about)
                failures.append(Outcome(f"{kind} for {names}", "unreadable", str(error)))
            advance(1)
    return Proposals(lines, failures)


def _suggestions(reply: str) -> list[str]:
    """Return the lines that try to be a rule or a constraint, less list marks, remarks and cut-off lines."""
    # A small model goes on from the prompt's example, and makes up relations of its own.
    answer = reply.partition("\nRelations:")[0]
    lines = (_REMARK.sub("", _BULLET.sub("", line)) for line in answer.splitlines())
    return [line for line in lines if re.search(r"←|<-|<=|->|^[\w-]+\(.+\)$", line) and line[-1] != ","]


class _Prompts:
    def __init__(self, book: Book) -> None:
        self._graph, self._miner = book.graph, book.trial.miner
        self.parser = Parser(book.graph, ())

    def for_rules(self, relation: int) -> str:
        graph, facts = self._graph, self._miner.facts(relation, 200)
        bodies, hits, mass = bodies_between(graph.edges, facts[:, ::2])
        order = np.argsort(-mass / np.sqrt(hits), kind="stable")
        ranked = bodies[order[: _PATHS + 1]].tolist()
        shown = [body for body in ranked if body != [2 * relation, -1, -1]][:_PATHS]
        head = self._label(2 * relation)
        paths = (
            f"{head} <- {', '.join(self._label(label) for label in body if label >= 0)}" for body in shown
        )
        # Where few paths exist, the model needs the relations that could make one.
        near = np.bincount(graph.edges.labels[np.isin(graph.owners, facts[:, ::2])] >> 1)
        used = [label >> 1 for body in shown for label in body if label >= 0]
        others = dict.fromkeys(
            [relation, *used, *np.argsort(-near, kind="stable")[: np.count_nonzero(near)].tolist()]
        )
        return render(
            "propose_rules",
            relations="\n".join(self._meaning(other) for other in list(others)[:_RELATIONS_SHOWN]),
            paths="\n".join(paths) or "(none)",
            head=head,
        )

    def for_constraints(self, relations: Sequence[int]) -> str:
        graph, blocks = self._graph, []
        for relation in relations:
            facts = self._miner.facts(relation, 200)
            examples = (
                f"{_short(graph.entity(h).name)} -> {_short(graph.entity(t).name)}" for h, _, t in facts[:3]
            )
            lines = [self._meaning(relation), f"  examples: {'; '.join(examples)}"]
            for side, entities in ("head", facts[:, 0]), ("tail", facts[:, 2]):
                if types := _usual_types(graph, entities):
                    lines.append(f"  {side} types: {types}")
            blocks.append("\n".join(lines))
        return render("propose_constraints", relations="\n".join(blocks))

    def _meaning(self, relation: int) -> str:
        description = _short(self._graph.relation(relation).description)
        return self._label(2 * relation) + (f": {description}" if description else "")

    def _label(self, label: int) -> str:
        """Name a relation in one word that reads back as the same relation."""
        name = self._graph.relation(label >> 1)
        word = re.sub(r"\W+", "_", name.name).strip("_")
        try:
            word = word if self.parser.relation(word) == label >> 1 else name.id
        except InputError:
            word = name.id
        return "inv_" * (label & 1) + word


def _usual_types(graph: Graph, entities: Ids) -> str:
    types = Counter(type for entity in entities.tolist() for type in graph.entity(entity).types)
    return ", ".join(_short(type) for type, _ in types.most_common(4))


def _short(text: str) -> str:
    return " ".join(text.split())[:100]
