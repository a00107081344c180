"""A workspace's rules as users see them: `agent.rules`. Each change is one version."""

from collections.abc import Callable, Mapping, Sequence
from typing import Literal, TypeVar

from kgagent.claims import Declaration, Triple
from kgagent.curate import proposals
from kgagent.curate.desk import Desk
from kgagent.errors import InputError
from kgagent.formats.files import PathLike
from kgagent.graph.arrays import patched, prefixed
from kgagent.rules import exchange
from kgagent.rules.book import Book, Outcome
from kgagent.rules.listing import Listed, listed
from kgagent.store.records import Change

Result = TypeVar("Result")


class RuleBook:
    """Rules and constraints are written as `list` shows them, with names or ids."""

    def __init__(self, desk: Desk) -> None:
        self._desk = desk

    def list(self, relation: str | None = None, *, limit: int = 50) -> Sequence[Listed]:
        """Return what awaits approval, then other suggestions, then the surest mined rules."""
        return listed(self._book(), relation, limit)

    def propose(self, relations: Sequence[str] = (), *, who: str | None = None) -> Sequence[Outcome]:
        """Ask the LLM for rules and constraints, and keep those that the graph bears out."""
        desk = self._desk
        llm = proposals.proposer(desk.settings, desk.llm_cache)
        if llm is None:
            raise InputError("Proposing rules needs an LLM. Name one with --llm.")
        budget = proposals.BUDGET if desk.settings.llm_budget is None else desk.settings.llm_budget
        # The calls can take many minutes, for which other writers must not wait.
        return self._change(proposals.propose(self._book(), llm, relations, budget).enter, "propose", who)

    def decide(
        self, rule: str, status: Literal["approved", "disabled", "kept"], *, who: str | None = None
    ) -> str:
        """Approve or disable a rule, new or not, or leave it to the data. Return it as it was read."""
        return self._change(lambda book: book.decide(rule, status), f"{status}: {rule}", who)

    def consequences(self, rule: str, *, limit: int = 10) -> Sequence[Triple]:
        """Return claims that the rule speaks on, for a person to `review`."""
        return self._book().consequences(rule, limit)

    def review(self, rule: str, holds: Mapping[Triple, bool], *, who: str | None = None) -> None:
        """Update a rule's confidence from which of its consequences are true."""
        self._change(lambda book: book.review(rule, holds), f"reviewed: {rule}", who)

    def load(self, path: PathLike, *, who: str | None = None) -> Sequence[Outcome]:
        """Test a file of rules, in AnyBURL's format or ours, and keep those that hold."""
        layout = self._desk.layout(None)
        return self._change(lambda book: exchange.import_rules(book, path, layout), f"import {path}", who)

    def export(self, path: PathLike, format: exchange.Format = "anyburl", *, limit: int | None = None) -> int:
        """Write the rules in force, or for SHACL the constraints, and return how many."""
        return exchange.export_rules(self._book(), path, format, limit)

    def _book(self) -> Book:
        structure = self._desk.knowledge().structure
        if not structure:
            raise InputError("The workspace has no graph, and so no rules. Add facts with `kgagent accept`.")
        return Book(structure.graph, structure.rules)

    def _change(self, work: Callable[[Book], Result], why: str, who: str | None) -> Result:
        results = []

        def change() -> Change | None:
            book = self._book()
            before = book.declarations()
            results.append(work(book))
            disabled = [item for item, entry in book.entries.items() if entry.status == "disabled"]
            wanted = {item: False for item in (*before, *disabled) if isinstance(item, Declaration)}
            wanted |= dict.fromkeys(book.declarations(), True)
            declared = book.graph.declarations
            declarations = {item: holds for item, holds in wanted.items() if holds != (item in declared)}
            if not ((patch := book.patch()) or declarations):
                return None
            patched(arrays := dict(book.rules.arrays()), patch)
            return Change(
                "rules",
                why,
                declarations=declarations,
                patch=prefixed("rules", patch),
                book=arrays["book.entries"].tobytes(),
            )

        self._desk.write(change, who)
        return results[0]
