"""Verification inside a LangChain pipeline."""

import copy
import logging
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any, TypeVar

from kgagent.agent import Agent
from kgagent.errors import InputError, KgagentError, ModelError
from kgagent.formats import as_dict
from kgagent.verdicts import Outcome, Verdict
from kgagent_retrieval.errors import RetrievalError

if TYPE_CHECKING:
    from langchain_core.tools import BaseTool

__all__ = ["check_tool", "verified"]

logger = logging.getLogger(__name__)

GraphDocument = TypeVar("GraphDocument")

_TOLD = ("verdict", "probability", "reason", "explanation", "evidence")
_RELATIONS = 50


def check_tool(agent: Agent) -> "BaseTool":
    """Return a read-only tool, `check_fact`. Its messages carry the whole `Verdict` as their artifact.

    Its description names the graph's first relations, since a model's own words for one seldom match.
    """
    from langchain_core.tools import StructuredTool, ToolException

    def check_fact(
        head: str, relation: str, tail: str | int | float, text: str = "", as_of: str | int = ""
    ) -> tuple[dict[str, Any], Verdict]:
        """Check a fact against the knowledge graph and its documents. `uncertain` does not mean false.

        Args:
            head: The subject's name, such as Marie Curie.
            relation: Such as born in.
            tail: The object's name or value, such as Warsaw.
            text: The passage that the fact was taken from, if any. It then holds only if that states it.
            as_of: The date that it is about, if any, such as 2019 or 2019-05-03.
        """
        claim = {"head": head, "relation": relation, "tail": str(tail), "text": text}
        try:
            verdicts = agent.verify([claim], as_of=str(as_of) or None)
        except (KgagentError, RetrievalError) as error:
            raise ToolException(str(error)) from error
        [verdict], record = verdicts, as_dict(verdicts[0])
        more = {
            "suggestion": verdict.suggestion and agent.sentence(verdict.suggestion),
            "failures": verdicts.summary.failures,
        }
        told = {field: record[field] for field in _TOLD}
        return told | {field: value for field, value in more.items() if value}, verdict

    tool = StructuredTool.from_function(
        check_fact, parse_docstring=True, response_format="content_and_artifact", handle_tool_error=True
    )
    if ids := agent.knowledge.graph.relation_ids[:_RELATIONS]:
        tool.description += f" The graph's relations include: {'; '.join(agent.name(id).name for id in ids)}."
    return tool


def verified(
    documents: Iterable[GraphDocument],
    agent: Agent | None = None,
    *,
    keep: Sequence[Outcome] = ("supported",),
) -> list[GraphDocument]:
    """Return copies of GraphDocuments with only the relationships whose verdict is one to `keep`.

    Each is read against its document's source text. Nodes go with the last relationship that they were in.

    Raises:
        ModelError: A stage could not run, so that the filter would drop sound relationships.
    """
    if isinstance(keep, str) or not set(keep) <= {"supported", "uncertain", "refuted", "error"}:
        raise InputError(f"Cannot keep {keep!r}. Give verdicts, such as ['supported', 'uncertain'].")
    originals: list[Any] = list(documents)
    verdicts = (agent or Agent()).verify(originals)
    if verdicts.summary.failures:
        raise ModelError(verdicts.summary.failures[0])
    if dropped := Counter(one.verdict for one in verdicts if one.verdict not in keep):
        counts = ", ".join(f"{count:,} {outcome}" for outcome, count in dropped.items())
        logger.info("Of %d relationships, left out %s.", len(verdicts), counts)
    wanted = (verdict.verdict in keep for verdict in verdicts)
    copies = [copy.copy(document) for document in originals]
    for document in copies:
        kept = [edge for edge in document.relationships if next(wanted)]
        orphans = _joined(document.relationships) - _joined(kept)
        document.nodes = [node for node in document.nodes if node.id not in orphans]
        document.relationships = kept
    return copies


def _joined(edges: Iterable[Any]) -> set[Any]:
    return {node.id for edge in edges for node in (edge.source, edge.target)}
