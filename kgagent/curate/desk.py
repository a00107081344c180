"""An open workspace: its settings, documents, LLM and latest version, and the one way to write to it."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from threading import Lock
from typing import TYPE_CHECKING, Any

from kgagent import formats
from kgagent.claims import Claim, Name
from kgagent.curate import history
from kgagent.curate.editing import Editor, Receipt
from kgagent.errors import InputError
from kgagent.formats import Layout
from kgagent.settings import Settings
from kgagent.store import snapshot
from kgagent.store.records import Change, Kind
from kgagent.store.workspace import Workspace
from kgagent.verdicts import Verdict
from kgagent.verify.cascade import Cascade
from kgagent.verify.knowledge import Knowledge
from kgagent.verify.sources import Sources

if TYPE_CHECKING:
    from kgagent.llm import LLM
    from kgagent.verify.referee import Referee


class Desk:
    """Threads may share it."""

    def __init__(self, workspace: Workspace, settings: Mapping[str, Any]) -> None:
        if settings.get("llm", "") is None:
            settings = {**settings, "llm": "none"}
        self.workspace = workspace
        self.settings = Settings.load(workspace.folder / "settings.toml", **settings)
        self.sources = Sources(workspace.documents, self.settings)
        self.llm_cache = workspace.folder / "llm.sqlite"
        self._known: Knowledge | None = None
        self._loading = Lock()
        if self.settings.names_llm:
            _ = self.llm  # A mistyped name should fail before the work, not after it.

    def knowledge(self) -> Knowledge:
        """Return the latest version, which another process may just have written."""
        with self._loading:
            known, latest = self._known, self.workspace.latest()
            if known is None or known.snapshot.version != latest:
                loaded = snapshot.load(self.workspace, latest, known.snapshot if known else None)
                known = self._known = Knowledge(loaded, self.settings, known)
            return known

    def close(self) -> None:
        self._known = None  # It holds the model file open.
        self.workspace.close()
        self.sources.close()

    def cascade(self, names: Mapping[str, Name] | None = None, as_of: str | None = None) -> Cascade:
        return Cascade(self.knowledge(), self.settings, self.sources, as_of, names or {})

    @cached_property
    def llm(self) -> "LLM | None":
        from kgagent.llm import open_llm

        return open_llm(self.settings, self.llm_cache)

    def referee(self, cascade: Cascade, cache: Path | None = None) -> "Referee | None":
        """Return the referee of the LLM, if there is one. Its replies may be kept in another `cache`."""
        from kgagent.llm import open_llm
        from kgagent.verify.referee import Referee

        llm = open_llm(self.settings, cache) if cache else self.llm
        return Referee(cascade, llm) if llm else None

    def layout(self, layout: Layout | None) -> Layout:
        return layout or Layout(self.settings.encoding)

    def reader(
        self, claims: Any, layout: Layout | None
    ) -> tuple[Callable[[], Iterable[Claim]], dict[str, Name]]:
        """Return a function that starts the claims anew, and the names that come with them."""
        source, layout = _repeatable(claims), self.layout(layout)
        if isinstance(source, str | os.PathLike):
            return formats.rereader(source, layout), formats.read_source_names(source, layout)
        return list(formats.read_claims(source, layout)).__iter__, formats.read_source_names(source, layout)

    def rows(self, source: Any, layout: Layout | None) -> tuple[list[Claim], list[Verdict], dict[str, Name]]:
        """Tell a source's claims from its verdicts, in whatever form they come. Also return its names."""
        if isinstance(source, str | os.PathLike) and formats.is_verdict_file(source, self.layout(layout)):
            return [], list(formats.read_verdicts(source, self.layout(layout))), {}
        source = [source] if isinstance(source, Verdict) else _repeatable(source)
        verdicts = [one for one in source if isinstance(one, Verdict)] if isinstance(source, Sequence) else []
        read, names = self.reader(
            [one for one in source if not isinstance(one, Verdict)] if verdicts else source, layout
        )
        found = [formats.verdict_in(claim) or claim for claim in read()]
        verdicts += [one for one in found if isinstance(one, Verdict)]
        return [one for one in found if isinstance(one, Claim)], verdicts, names

    def rollback(
        self, version: int, forget: bool, expected: int | None, why: str, who: str | None
    ) -> Receipt:
        """Return to a version, less those of its facts that a person has rejected since."""
        workspace = self.workspace

        def work() -> Change | None:
            lineage, latest = workspace.lineage(version), workspace.latest()
            if expected not in (None, latest):
                raise InputError("The graph has changed since, and that would be undone too.")
            if version == latest:
                return None
            if forget:
                return Change("rollback", why, forgets=True)
            known, [now] = workspace.labels(lineage), workspace.rejections([latest])
            rejected = [label.claim for number, label in now.items() if number not in known]
            change = None
            if any(workspace.facts_about(frozenset(lineage), *claim.triple) for claim in rejected):
                knowledge = Knowledge(snapshot.load(workspace, version), self.settings)
                editor = Editor(workspace, Cascade(knowledge, self.settings), Receipt(version))
                editor.drop(rejected)
                change = editor.change("rollback", why)
            return change or Change("rollback", why)

        receipt = self.write(work, who, version)
        if not receipt.changed:
            return receipt
        added, removed = history.changes(workspace, receipt.version - 1, receipt.version)
        return replace(receipt, added=len(added), removed=len(removed))

    def write(self, work: Callable[[], Change | None], who: str | None, parent: int | None = None) -> Receipt:
        """Work out a change under the write lock, and commit it on `parent` or the latest version."""
        with self.workspace.writing():
            latest, change = self.workspace.latest(), work()
            if change is None:
                return Receipt(latest)
            new = self.workspace.append(change, parent or latest, who)
        return Receipt(new.number, True, new.added, new.removed, new.labels)

    def edit(
        self,
        kind: Kind,
        edit: Callable[[Editor], None],
        why: str,
        who: str | None,
        names: Mapping[str, Name] | None = None,
    ) -> Receipt:
        """Change facts, labels or constraints, and bring the models up to date."""
        notes = Receipt(0)

        def work() -> Change | None:
            editor = Editor(self.workspace, self.cascade(names), notes)
            edit(editor)
            return editor.change(kind, why)

        receipt = self.write(work, who)
        receipt = replace(receipt, held_back=notes.held_back, problems=notes.problems, advice=notes.advice)
        if (receipt.added or receipt.removed) and (structure := self.knowledge().structure):
            receipt.advice = " ".join(filter(None, (receipt.advice, structure.drift()))) or None
        return receipt


def _repeatable(source: Any) -> Any:
    """Return a source that can be read more than once."""
    return list(source) if hasattr(source, "__next__") else source
