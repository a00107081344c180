import pytest
from langchain_core.documents import Document
from pydantic import BaseModel

from kgagent import InputError
from kgagent.integrations import check_tool, verified


# The shapes of langchain-community's classes, which the other LangChain packages copy.
class Node(BaseModel):
    id: str | int
    type: str = "Node"
    properties: dict = {}


class Relationship(BaseModel):
    source: Node
    target: Node
    type: str
    properties: dict = {}


class GraphDocument(BaseModel):
    nodes: list[Node]
    relationships: list[Relationship]
    source: Document | None = None


def document(*triples, alone=()):
    edges = [Relationship(source=Node(id=h), target=Node(id=t), type=r) for h, r, t in triples]
    ids = dict.fromkeys([*(id for h, _, t in triples for id in (h, t)), *alone])
    return GraphDocument(nodes=[Node(id=id) for id in ids], relationships=edges)


def test_the_filter_keeps_supported_relationships_and_leaves_its_input(agent):
    true, false = ("Lyon", "CONTINENT", "Europe"), ("Albert Einstein", "BORN_IN", "Vienna")
    unknown = "Ann", "KNOWS", "Lyon"
    documents = [document(false, unknown), document(), document(unknown, true, alone=["Mars"])]
    assert verified(iter(documents), agent) == [
        document(),
        document(),
        GraphDocument(nodes=documents[2].nodes[1:], relationships=documents[2].relationships[1:]),
    ]
    assert verified(documents, agent, keep=["supported", "uncertain"])[0] == document(unknown)
    assert documents[0] == document(false, unknown) and verified([], agent) == []
    with pytest.raises(InputError):
        verified(documents, agent, keep="supported")


def test_the_tool_answers_a_tool_call(agent):
    tool, claim = check_tool(agent), {"head": "Albert Einstein", "relation": "born in", "tail": "Vienna"}
    message = tool.invoke({"type": "tool_call", "id": "1", "name": tool.name, "args": claim})
    assert message.artifact == agent.check(**claim) and '"verdict": "refuted"' in message.content
    assert (
        '"suggestion": "Albert Einstein was born in Ulm"' in message.content and "born in" in tool.description
    )
    assert "is not a date" in tool.invoke(claim | {"as_of": "soon"})
