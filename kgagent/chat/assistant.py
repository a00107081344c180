"""Chat's actions as the tools of a LangChain agent, for a model that can call tools."""

from collections.abc import Callable
from functools import wraps
from threading import Lock
from typing import Any

from langchain.agents import create_agent
from langchain.agents.middleware import ModelCallLimitMiddleware, ToolCallLimitMiddleware
from pydantic import BaseModel

from kgagent.chat.actions import Actions
from kgagent.chat.understanding import Reading
from kgagent.claims import Constraint, Declaration, Triple
from kgagent.errors import InputError
from kgagent.llm import LLM, RemoteLLM, render
from kgagent.llm.remote import untraced

MODEL_CALLS, TOOL_CALLS = 6, 10
_RELATIONS = 150
_RESULT_LENGTH = 4000


class Statement(BaseModel):
    """One triple. Write ? for a head or tail that is being asked about."""

    head: str
    relation: str
    tail: str


class Assistant:
    """The model chooses actions. They show their own results and ask before writing, whatever it says."""

    def __init__(self, llm: LLM, actions: Actions) -> None:
        assert isinstance(llm, RemoteLLM)
        self._llm = llm
        self._actions = actions
        self._acting = Lock()
        self._acted = False

    def hear(self, text: str) -> tuple[str, bool]:
        """Return the model's closing words, and whether it called a tool.

        Raises:
            ModelError: The model cannot be reached, or cannot call tools.
        """
        limits: list[Any] = [
            ModelCallLimitMiddleware(run_limit=MODEL_CALLS),
            ToolCallLimitMiddleware(run_limit=TOOL_CALLS),
        ]
        tools = [self._guarded(tool) for tool in self._tools()]
        agent = create_agent(
            self._llm.chat_model, tools, system_prompt=self._instructions(), middleware=limits
        )
        messages: list[Any] = []
        for turn in self._actions.memory.turns:
            messages += [("user", turn.user), ("assistant", turn.reply[:_RESULT_LENGTH] or "Done.")]
        messages.append(("user", text))
        self._acted = self._actions.declined = False
        try:
            with untraced():
                state = agent.invoke({"messages": messages}, {"max_concurrency": 1})
        except Exception as error:  # Each provider's package raises its own kinds.
            raise self._llm.explain(error) from error
        return str(state["messages"][-1].text).strip(), self._acted

    def _instructions(self) -> str:
        knowledge = self._actions.agent.knowledge
        names = map(knowledge.graph.name, knowledge.graph.relation_ids[:_RELATIONS])
        lines = [f"- {name.name}: {knowledge.wording.sentence('HEAD', name, 'TAIL')}" for name in names]
        return render("chat", relations="\n".join(lines) or "(The graph has none yet.)")

    def _guarded(self, tool: Callable[..., None]) -> Callable[..., Any]:
        """Make a tool's result be what it showed the user."""
        actions = self._actions

        @wraps(tool)
        def guarded(**arguments: Any) -> str:
            with self._acting:
                if actions.declined:
                    return "The user declined. Call no more tools."
                self._acted, start = True, len(actions.shown)
                with actions.explaining():
                    tool(**arguments)
                return "\n".join(actions.shown[start:])[:_RESULT_LENGTH]

        return guarded

    def _tools(self) -> list[Callable[..., None]]:
        actions = self._actions

        def linked(one: Statement) -> Triple:
            if not all(parts := [part.strip() for part in (one.head, one.relation, one.tail)]):
                raise InputError("A triple needs a head, a relation and a tail.")
            entity = actions.understanding.entity
            return entity(parts[0]), parts[1], entity(parts[2])

        def check(claims: list[Statement]) -> None:
            """Check claims against the graph and documents, or look up the side written as ?."""
            actions.check([Reading(triple, subject=triple[0]) for triple in map(linked, claims)])

        def facts(name: str) -> None:
            """List what the graph holds about an entity."""
            actions.facts(name)

        def why() -> None:
            """Show the evidence and signals behind the last verdict."""
            actions.why()

        def source() -> None:
            """Show the last verdict's quotes in their documents."""
            actions.source()

        def accept(claim: Statement) -> None:
            """Add a claim to the graph as true."""
            actions.accept(linked(claim))

        def reject(claim: Statement, reason: str = "") -> None:
            """Mark a claim as false, and remove it from the graph if it is there."""
            actions.reject(linked(claim), reason)

        def declare(relation: str, kind: Constraint, value: str = "") -> None:
            """Add a constraint. Domain is the head and range the tail; value is a type or number."""
            actions.declare(Declaration(relation, kind, value))

        def undo() -> None:
            """Take back the last change of this conversation."""
            actions.undo()

        return [check, facts, why, source, accept, reject, declare, undo]
