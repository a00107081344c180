"""The one facade. Every interface calls it, so all give the same verdicts."""

import logging
import os
import shutil
import tempfile
import weakref
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from threading import Lock
from typing import TYPE_CHECKING, Any, Self, get_args

from kgagent import formats
from kgagent.claims import Claim, Constraint, Declaration, Name, Triple
from kgagent.curate import building, history, teaching
from kgagent.curate.completion import Prediction, predictions
from kgagent.curate.editing import Editor, Receipt
from kgagent.errors import InputError
from kgagent.formats import Layout, Source
from kgagent.settings import Effort, Settings
from kgagent.spans import Span
from kgagent.store import snapshot, tensors
from kgagent.store.records import Change, Kind, Version
from kgagent.store.workspace import Workspace
from kgagent.verdicts import Verdict
from kgagent.verify.batch import Run, Summary
from kgagent.verify.cascade import Cascade
from kgagent.verify.knowledge import Knowledge
from kgagent.verify.sources import Sources

if TYPE_CHECKING:
    from kgagent.curate.auditing import Audit
    from kgagent.curate.resolution import Resolution
    from kgagent.curate.review import Queue
    from kgagent.llm import LLM
    from kgagent.verify.referee import Referee
    from kgagent_retrieval import Added, Check, Library

logger = logging.getLogger(__name__)

PathLike = str | os.PathLike[str]
Paths = PathLike | Sequence[PathLike]


class Verdicts(list[Verdict]):
    """Verdicts in input order, with the `summary` of their run."""

    summary: Summary


class Agent:
    """Checks claims against a graph, documents, labels and an LLM, or whichever of them it has.

    `Agent()` works in a temporary workspace; `create` and `open` use one that lasts. Other keywords
    are settings, and `llm=None` turns the LLM off. Threads and processes may share a workspace: each
    call sees the latest version.

    Attributes:
        skipped: One line for each row or document that could not be read while building.
    """

    def __init__(
        self,
        *,
        graph: Source | None = None,
        names: PathLike | None = None,
        docs: Paths | None = None,
        effort: Effort = "normal",
        layout: Layout | None = None,
        **settings: Any,
    ) -> None:
        folder = Path(tempfile.mkdtemp(prefix="kgagent-"))
        weakref.finalize(self, shutil.rmtree, folder, True)
        self._create(folder, graph, names, docs, effort, layout, settings)
        self._temporary = True

    @classmethod
    def create(
        cls,
        folder: PathLike,
        *,
        graph: Source | None = None,
        names: PathLike | None = None,
        docs: Paths | None = None,
        effort: Effort = "normal",
        layout: Layout | None = None,
        **settings: Any,
    ) -> Self:
        """Build a workspace in a new or empty folder. `graph` is one source of facts, or a list of files."""
        agent = cls.__new__(cls)
        agent._create(Path(folder).absolute(), graph, names, docs, effort, layout, settings)
        return agent

    @classmethod
    def open(cls, folder: PathLike, **settings: Any) -> Self:
        agent = cls.__new__(cls)
        agent._configure(Path(folder).absolute(), settings)
        agent._workspace = Workspace(agent.folder)
        return agent

    def check(
        self, head: str, relation: str, tail: str, *, as_of: str | None = None, **fields: Any
    ) -> Verdict:
        """Check one claim. `fields` are its others: `text`, `source`, `valid_from` and so on."""
        return self.verify([{"head": head, "relation": relation, "tail": tail, **fields}], as_of=as_of)[0]

    def verify(self, claims: Source, *, as_of: str | None = None, layout: Layout | None = None) -> Verdicts:
        """Check a file, tuples, dicts, a data frame or GraphDocuments. A bad row gets an `error` verdict."""
        run = self.stream(claims, as_of=as_of, layout=layout)
        verdicts = Verdicts(verdict for chunk in run for verdict in chunk)
        verdicts.summary = run.summary
        for failure in run.summary.failures:
            logger.warning("%s", failure)
        return verdicts

    def stream(
        self,
        claims: Source,
        *,
        as_of: str | None = None,
        layout: Layout | None = None,
        resume: Path | None = None,
    ) -> Run:
        """Like `verify`, with flat memory: iterate for lists of verdicts, then read `summary`.

        Args:
            resume: A folder for finished work, from which the same call picks up after a kill.
        """
        Span.parse(as_of, as_of)
        read, names = self._reader(claims, layout)
        cascade = Cascade(self._knowledge(), self.settings, self._sources, as_of, names)
        return Run(
            cascade, read, lambda: self._referee(cascade, resume), named_llm=self._names_llm, resume=resume
        )

    def predict(
        self, head: str | None, relation: str, tail: str | None = None, *, limit: int = 10
    ) -> list[Prediction]:
        """Rank the likely missing tails, or with `head=None` the missing heads."""
        return predictions(self._knowledge(), head, relation, tail, limit)

    def audit(self) -> "Audit":
        """Judge every stored fact without itself, and survey the graph for other faults."""
        from kgagent.curate.auditing import audited

        cascade = Cascade(self._knowledge(), self.settings, self._sources)
        facts = history.facts_at(self._workspace, cascade.knowledge.snapshot.version)
        return audited(
            cascade, [fact.claim for fact in facts], self._referee(cascade) if self._names_llm else None
        )

    def review(
        self, claims: Source | None = None, *, layout: Layout | None = None, who: str | None = None
    ) -> "Queue":
        """Return a queue of the claims whose labels would teach most; by default, of the stored facts."""
        from kgagent.curate.review import Queue

        if claims is None:
            pool, names = [fact.claim for fact in history.facts_at(self._workspace, self.version)], {}
        else:
            read, names = self._reader(claims, layout)
            pool = list(read())

        def cascade() -> Cascade:
            return Cascade(self._knowledge(), self.settings, self._sources, None, names)

        def decide(decided: Sequence[Claim]) -> Receipt:
            return self._edit(
                "accept", lambda editor: editor.decide(decided, picked=True), "review", who, names
            )

        return Queue(pool, cascade, decide, reads=claims is not None)

    def resolve(
        self, claims: Source, *, kinds: Mapping[str, Any] | None = None, layout: Layout | None = None
    ) -> "Resolution":
        """Infer the truth where providers disagree, and each one's reliability. The graph is the prior."""
        from kgagent.curate.resolution import resolve

        cascade = Cascade(self._knowledge(), self.settings)

        def prior(options: Sequence[Claim]) -> list[float]:
            return [verdict.probability or 0.5 for verdict in cascade.verdicts(options)]

        read = formats.read_claims(claims, self._layout(layout))
        return resolve(read, prior if cascade.knowledge.structure else None, kinds=kinds)

    def teach(self, labelled: Source, *, layout: Layout | None = None, who: str | None = None) -> Receipt:
        """Learn from claims with a `label`. They should be a fair sample, as they also set the prior."""
        read, names = self._reader(labelled, layout)
        claims = list(read())
        if all(claim.label is None for claim in claims):
            problem = next((claim.problem for claim in claims if claim.problem), None)
            raise InputError(problem or "No claim has a label. Add a `label` column of true and false.")
        cascade = Cascade(self._knowledge(), self.settings, self._sources, None, names, ignore_labels=True)
        referee = self._referee(cascade) if self._names_llm else None
        lessons, problems = teaching.lessons(cascade, claims, referee)
        with self._workspace.writing():
            known = self._knowledge().snapshot
            change = teaching.change(self._workspace, known, lessons)
            receipt = self._commit(change, known.version, who, Receipt(known.version, problems=problems))
        if lessons and not self._knowledge().snapshot.fusion:
            receipt.advice = (
                "The labels are kept, but learning takes at least 10, with true and false among them."
            )
        return receipt

    def accept(
        self,
        claims: Source | Verdict,
        *,
        names: PathLike | None = None,
        close: bool = False,
        why: str = "",
        who: str | None = None,
        layout: Layout | None = None,
    ) -> Receipt:
        """Add facts and update the models, as one version.

        Claims are taken on a person's word, and those labelled false are rejected. Of verdicts, or
        a file of them, only the supported ones are taken, and of two that conflict neither.

        Args:
            names: A names file for new or renamed things.
            close: A fact with `valid_from` ends the open-ended other values of its head and relation.
        """
        verdicts: list[Verdict] = []
        if isinstance(claims, str | os.PathLike):
            if formats.is_verdict_file(claims, self._layout(layout)):
                verdicts = list(formats.read_verdicts(claims, self._layout(layout)))
        elif isinstance(claims := _repeatable(claims), Sequence):
            verdicts = [one for one in claims if isinstance(one, Verdict)]
        elif isinstance(claims, Verdict):
            verdicts = [claims]
        read, own_names = (list, {}) if verdicts else self._reader(claims, layout)
        decided = [*read(), *(verdict.claim for verdict in verdicts if verdict.claim.label is False)]
        given = formats.read_names(names, self._layout(layout)) if names else []

        def edit(editor: Editor) -> None:
            editor.decide(decided, close=close)
            editor.adopt(verdicts, close=close)
            editor.name(given)

        return self._edit("accept", edit, why, who, own_names)

    def remove(
        self, facts: Source, *, why: str = "", who: str | None = None, layout: Layout | None = None
    ) -> Receipt:
        """Remove facts and unlearn them, as one version. This does not call them false."""
        claims = list(formats.read_claims(facts, self._layout(layout)))
        return self._edit("remove", lambda editor: editor.remove(claims), why, who)

    def declare(
        self, relation: str, kind: Constraint, value: str = "", *, why: str = "", who: str | None = None
    ) -> Receipt:
        """State a constraint, such as `("born in", "single-valued")` or `("capital", "range", "city")`."""
        return self._edit(
            "declare", lambda editor: editor.declare(Declaration(relation, kind, value)), why, who
        )

    def refresh(self, *, effort: Effort | None = None, why: str = "", who: str | None = None) -> Receipt:
        """Rebuild the models from the current facts, keeping labels and history."""
        workspace = self._workspace
        with workspace.writing():
            lineage = workspace.lineage(version := workspace.latest())
            effort = _checked(effort or workspace.effort(lineage))
            facts, names = history.facts_at(workspace, version), workspace.names(lineage).values()
            built = building.built(facts, names, workspace.declarations(lineage), effort)
            change = Change("refresh", why, checkpoint=tensors.checkpoint(*built), effort=effort)
            return self._commit(change, version, who, Receipt(version))

    def rollback(
        self, version: int, *, forget: bool = False, why: str = "", who: str | None = None
    ) -> Receipt:
        """Return facts and models to an earlier version, as a new one. Rejections stay, unless `forget`."""
        with self._workspace.writing():
            latest = self._workspace.latest()
            undone = history.diff(self._workspace, latest, version)
            change = None if version == latest else Change("rollback", why, forgets=forget)
            receipt = self._commit(change, version, who, Receipt(latest))
        return replace(receipt, added=len(undone.added), removed=len(undone.removed))

    @property
    def version(self) -> int:
        return self._workspace.latest()

    def log(self) -> list[Version]:
        return self._workspace.versions()

    def diff(self, old: int, new: int) -> history.Diff:
        return history.diff(self._workspace, old, new)

    def history(self, about: str | Triple) -> list[history.Moment]:
        """Return each time that a fact, or any fact about an entity, came or went."""
        knowledge = self._knowledge()
        ids = (
            knowledge.linker.entity(about).name.id
            if isinstance(about, str)
            else knowledge.link(Claim(*about)).ids
        )
        return history.history(self._workspace, ids)

    def export(self, path: PathLike, *, at: int | None = None) -> None:
        """Write a version's facts with their provenance, as a table or RDF by the extension."""
        at = self.version if at is None else at
        names = self._workspace.names(self._workspace.lineage(at))
        formats.write_facts(path, history.with_provenance(self._workspace, at), names)

    def name(self, id: str) -> Name:
        """Return what the graph calls an entity or relation."""
        return self._knowledge().graph.name(id)

    def sentence(self, triple: Triple) -> str:
        """Return a triple of ids or names in words, with no final stop."""
        knowledge = self._knowledge()
        return knowledge.sentence(knowledge.link(Claim(*triple)).ids)

    @property
    def knowledge(self) -> Knowledge:
        """The latest version in memory, for interfaces that look up names."""
        return self._knowledge()

    @property
    def documents(self) -> "Library":
        """The stored documents: iterate, `get`, `find`, `search` or `remove` them."""
        return self._sources.library

    def add_documents(self, paths: Paths, *, layout: Layout | None = None) -> "Added":
        """Store and index files and folders. Unchanged ones are not indexed again."""
        return self._sources.add(paths, self._layout(layout).encoding)

    def recheck(self) -> "list[Check]":
        """Say of each cited source whether it is intact, changed, gone or unreachable."""
        return self._sources.recheck()

    @cached_property
    def llm(self) -> "LLM | None":
        from kgagent.llm import open_llm

        return open_llm(self.settings, self.folder / "llm.sqlite")

    def close(self) -> None:
        """Release the workspace's files, so that it can be moved or copied on any system."""
        self._workspace.close()
        self._sources.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _configure(self, folder: Path, settings: dict[str, Any]) -> None:
        if settings.get("llm", "") is None:
            settings = settings | {"llm": "none"}
        self.folder = folder
        self.settings = Settings.load(folder / "settings.toml", **settings)
        self._names_llm = self.settings.llm not in ("none", "local")
        self._sources = Sources(folder / "documents", self.settings)
        self._known: Knowledge | None = None
        self._loading = Lock()
        self._temporary = False
        self.skipped: list[str] = []
        if self._names_llm:
            _ = self.llm  # A mistyped name should fail before the work, not after it.

    def _create(
        self,
        folder: Path,
        graph: Source | None,
        names: PathLike | None,
        docs: Paths | None,
        effort: Effort,
        layout: Layout | None,
        settings: dict[str, Any],
    ) -> None:
        self._configure(folder, settings)
        layout = self._layout(layout)
        several = isinstance(graph, list) and all(isinstance(one, str | os.PathLike) for one in graph)
        sources: Any = graph if several else [] if graph is None else [graph]
        with Workspace.creating(folder) as self._workspace:
            data = formats.read_graphs(sources, layout)
            given = formats.read_names(names, layout) if names else []
            self.skipped = [
                *data.problems,
                *(self.add_documents(docs, layout=layout).skipped if docs else ()),
            ]
            if self.skipped:
                logger.warning(
                    "Rows or documents that could not be read, and are left out: %d.", len(self.skipped)
                )
            self._workspace.append(building.first_change(data, given, _checked(effort)), None)

    def _knowledge(self) -> Knowledge:
        with self._loading:
            known, latest = self._known, self._workspace.latest()
            if known is None or known.snapshot.version != latest:
                loaded = snapshot.load(self._workspace, latest, known.snapshot if known else None)
                known = self._known = Knowledge(loaded, self.settings, known)
            return known

    def _layout(self, layout: Layout | None) -> Layout:
        return layout or Layout(self.settings.encoding)

    def _reader(
        self, claims: Any, layout: Layout | None
    ) -> tuple[Callable[[], Iterable[Claim]], dict[str, Name]]:
        """Return a function that starts the claims anew, and the names that come with them."""
        source, layout = _repeatable(claims), self._layout(layout)
        first = formats.read_claims(source, layout)
        names = formats.read_source_names(source, layout)
        if isinstance(source, str | os.PathLike):
            return lambda: formats.read_claims(source, layout), names
        return list(first).__iter__, names

    def _referee(self, cascade: Cascade, resume: Path | None = None) -> "Referee | None":
        from kgagent.llm import open_llm
        from kgagent.verify.referee import Referee

        # Replies were paid for, so they must outlive a temporary workspace if the run may be resumed.
        llm = open_llm(self.settings, resume / "llm.sqlite") if resume and self._temporary else self.llm
        return Referee(cascade, llm) if llm else None

    def _edit(
        self,
        kind: Kind,
        edit: Callable[[Editor], None],
        why: str,
        who: str | None,
        names: dict[str, Name] | None = None,
    ) -> Receipt:
        with self._workspace.writing():
            knowledge = self._knowledge()
            editor = Editor(
                self._workspace, Cascade(knowledge, self.settings, self._sources, None, names or {})
            )
            edit(editor)
            receipt = self._commit(editor.change(kind, why), knowledge.snapshot.version, who, editor.receipt)
        if (receipt.added or receipt.removed) and (structure := self._knowledge().structure):
            receipt.advice = structure.drift()
        return receipt

    def _commit(self, change: Change | None, parent: int, who: str | None, receipt: Receipt) -> Receipt:
        if change is None:
            return receipt
        new = self._workspace.append(change, parent, who)
        return replace(
            receipt, version=new.number, changed=True, added=new.added, removed=new.removed, labels=new.labels
        )


def _repeatable(source: Any) -> Any:
    """Return a source that can be read more than once."""
    return list(source) if hasattr(source, "__next__") else source


def _checked(effort: Effort) -> Effort:
    if effort not in get_args(Effort):
        raise InputError(f"{effort!r} is no effort. Choose fast, normal or best.")
    return effort
