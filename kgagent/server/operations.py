"""The calls to `Agent` that HTTP and MCP share."""

from collections import Counter
from typing import Any

from kgagent.agent import Agent
from kgagent.curate.editing import Receipt
from kgagent.errors import InputError, KgagentError
from kgagent.formats import as_dict
from kgagent.server import schemas
from kgagent_retrieval.errors import RetrievalError

MENDABLE = KgagentError, RetrievalError
"""The errors whose message is meant for the caller."""

_RELATIONS = 200


def documents(agent: Agent) -> int:
    return len(agent.documents) if agent.documents.folder.exists() else 0


def status(agent: Agent) -> schemas.Status:
    knowledge = agent.knowledge
    graph = knowledge.graph
    return schemas.Status(
        workspace=agent.folder.name,
        version=knowledge.snapshot.version,
        facts=len(graph),
        entities=len(graph.entities),
        relations=[graph.name(id).name for id in graph.relation_ids[:_RELATIONS]],
        documents=documents(agent),
        llm=agent.llm.name if agent.llm else None,
    )


def check(agent: Agent, claim: dict[str, Any], as_of: str | None) -> dict[str, Any]:
    """Return one verdict, with `failures` if a stage could not run."""
    verdicts = agent.verify([claim], as_of=as_of)
    failures = verdicts.summary.failures
    return as_dict(verdicts[0]) | ({"failures": failures} if failures else {})


def verify(agent: Agent, claims: list[schemas.Claim], as_of: str | None) -> dict[str, Any]:
    verdicts = agent.verify(schemas.records(claims), as_of=as_of)
    summary = verdicts.summary
    return {"verdicts": [*map(as_dict, verdicts)], "version": summary.version, "failures": summary.failures}


def accept(agent: Agent, request: schemas.Acceptance, who: str) -> Receipt:
    claims = schemas.records(request.claims)
    if not request.only_supported:
        return agent.accept(claims, close=request.close, why=request.why, who=request.who or who)
    verdicts = agent.verify(claims)
    receipt = agent.accept(verdicts, close=request.close, why=request.why, who=request.who or who)
    receipt.problems += [verdict.explanation for verdict in verdicts if verdict.verdict == "error"]
    counts = Counter(verdict.verdict for verdict in verdicts)
    if counts["refuted"] or counts["uncertain"]:
        left_out = f"Left out {counts['refuted']:,} refuted and {counts['uncertain']:,} uncertain."
        receipt.advice = f"{left_out} {receipt.advice or ''}".strip()
    return receipt


def history(
    agent: Agent, head: str, relation: str | None, tail: str | None, limit: int
) -> list[dict[str, Any]]:
    """Return the latest comings and goings of an entity's facts, or of one fact, newest first."""
    if bool(relation) != bool(tail):
        raise InputError("Give one entity as head, or a head, relation and tail.")
    moments = agent.history((head, relation, tail) if relation and tail else head)[::-1][:limit]
    return [
        {
            "added": added,
            "fact": fact._asdict(),
            "sentence": agent.sentence(fact.triple),
            "version": version._asdict(),
        }
        for version, fact, added in moments
    ]


def versions(agent: Agent, limit: int) -> list[dict[str, Any]]:
    return [version._asdict() for version in agent.log()[::-1][:limit]]
