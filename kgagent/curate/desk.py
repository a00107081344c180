"""An open workspace: its settings, documents, LLM and latest version, and the one way to write to it."""

import os
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from threading import Lock
from typing import TYPE_CHECKING, Any

from kgagent import formats
from kgagent.claims import Claim, Name
from kgagent.curate.editing import Editor, Receipt
from kgagent.formats import Layout
from kgagent.settings import Settings
from kgagent.store import snapshot
from kgagent.store.records import Change, Kind
from kgagent.store.workspace import Workspace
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
        self.names_llm = self.settings.llm not in ("none", "local")
        self._known: Knowledge | None = None
        self._loading = Lock()
        if self.names_llm:
            _ = self.llm  # A mistyped name should fail before the work, not after it.

    def knowledge(self) -> Knowledge:
        """Return the latest version, which another process may just have written."""
        with self._loading:
            known, latest = self._known, self.workspace.latest()
            if known is None or known.snapshot.version != latest:
                loaded = snapshot.load(self.workspace, latest, known.snapshot if known else None)
                known = self._known = Knowledge(loaded, self.settings, known)
            return known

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
        source, layout = repeatable(claims), self.layout(layout)
        first = formats.read_claims(source, layout)
        names = formats.read_source_names(source, layout)
        if isinstance(source, str | os.PathLike):
            return lambda: formats.read_claims(source, layout), names
        return list(first).__iter__, names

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

        receipt = replace(self.write(work, who), held_back=notes.held_back, problems=notes.problems)
        if (receipt.added or receipt.removed) and (structure := self.knowledge().structure):
            receipt.advice = structure.drift()
        return receipt


def repeatable(source: Any) -> Any:
    """Return a source that can be read more than once."""
    return list(source) if hasattr(source, "__next__") else source
