"""The one facade. Every interface calls it, so all give the same verdicts."""

import logging
import os
import shutil
import tempfile
import weakref
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from kgagent import formats
from kgagent.claims import Claim, Constraint, Declaration, Name, Triple
from kgagent.curate import building, history, teaching
from kgagent.curate.completion import Prediction, predictions
from kgagent.curate.desk import Desk
from kgagent.curate.editing import Editor, Receipt
from kgagent.curate.ledger import Ledger
from kgagent.formats import Layout, Source
from kgagent.formats.files import PathLike
from kgagent.settings import Effort, Settings
from kgagent.spans import Span
from kgagent.store.records import Version
from kgagent.store.workspace import Workspace
from kgagent.verdicts import Quote, Verdict
from kgagent.verify.batch import Run, Summary
from kgagent.verify.knowledge import Knowledge

if TYPE_CHECKING:
    from kgagent.curate.auditing import Audit
    from kgagent.curate.resolution import Resolution
    from kgagent.curate.review import Queue
    from kgagent.curate.rulebook import RuleBook
    from kgagent.llm import LLM
    from kgagent.report import Section
    from kgagent_retrieval import Added, Check, Library

logger = logging.getLogger(__name__)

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

    skipped: Sequence[str] = ()
    _temporary = False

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
        agent._desk = Desk(Workspace(Path(folder).absolute()), settings)
        return agent

    def check(
        self, head: str, relation: str, tail: str, *, as_of: str | None = None, **fields: Any
    ) -> Verdict:
        """Check one claim. `fields` are its others: `text`, `source`, `valid_from` and so on."""
        return self.verify([{"head": head, "relation": relation, "tail": tail, **fields}], as_of=as_of)[0]

    def verify(
        self,
        claims: Source,
        *,
        as_of: str | None = None,
        layout: Layout | None = None,
        ray: bool | str = False,
    ) -> Verdicts:
        """Check a file, tuples, dicts, a data frame or GraphDocuments. A bad row gets an `error` verdict."""
        run = self.stream(claims, as_of=as_of, layout=layout, ray=ray)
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
        ray: bool | str | None = False,
    ) -> Run:
        """Like `verify`, with flat memory: iterate for lists of verdicts, then read `summary`.

        Args:
            resume: A folder for finished work, from which the same call picks up after a kill.
            ray: Work on Ray: True starts a private cluster, and an address or `auto` joins one.
        """
        Span.parse(as_of, as_of)
        desk = self._desk
        read, names = desk.reader(claims, layout)
        cascade = desk.cascade(names, as_of)
        # Replies were paid for, so they must outlive a temporary workspace if the run may be resumed.
        cache = resume / desk.llm_cache.name if resume and self._temporary else None
        return Run(
            cascade,
            read,
            lambda: desk.referee(cascade, cache),
            named_llm=self.settings.names_llm,
            resume=resume,
            workspace=self.folder,
            ray="local" if ray is True else ray or None,
        )

    def predict(
        self, head: str | None, relation: str, tail: str | None = None, *, limit: int = 10
    ) -> list[Prediction]:
        """Rank the likely missing tails, or with `head=None` the missing heads."""
        return predictions(self.knowledge, head, relation, tail, limit)

    def audit(self) -> "Audit":
        """Judge every stored fact without itself, and survey the graph for other faults."""
        from kgagent.curate.auditing import audited

        desk, cascade = self._desk, self._desk.cascade()
        facts = history.facts_at(desk.workspace, cascade.knowledge.snapshot.version)
        return audited(
            cascade, [fact.claim for fact in facts], desk.referee(cascade) if self.settings.asks_llm else None
        )

    def review(
        self, claims: Source | None = None, *, layout: Layout | None = None, who: str | None = None
    ) -> "Queue":
        """Return a queue of the claims whose labels would teach most; by default, of the stored facts."""
        from kgagent.curate.review import Queue

        return Queue(self._desk, claims, layout, who)

    def resolve(
        self, claims: Source, *, kinds: Mapping[str, Any] | None = None, layout: Layout | None = None
    ) -> "Resolution":
        """Infer the truth where providers disagree, and each one's reliability. The graph is the prior."""
        from kgagent.curate.resolution import resolve

        cascade = replace(self._desk.cascade(), sources=None)

        def prior(options: Sequence[Claim]) -> list[float]:
            return [verdict.probability or 0.5 for verdict in cascade.verdicts(options)]

        read = formats.read_claims(claims, self._desk.layout(layout))
        return resolve(read, prior if cascade.knowledge.structure else None, kinds=kinds)

    def teach(self, labelled: Source, *, layout: Layout | None = None, who: str | None = None) -> Receipt:
        """Learn from claims with a `label`. They should be a fair sample, as they also set the prior."""
        return teaching.taught(self._desk, labelled, layout, who)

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
            close: A fact with `valid_from` ends its head and relation's one other open-ended value.
        """
        decided, verdicts, own_names = self._desk.rows(claims, layout)
        given = formats.read_names(names, self._desk.layout(layout)) if names else []

        def edit(editor: Editor) -> None:
            editor.decide(decided, close=close)
            editor.adopt(verdicts, close=close)
            editor.name(given)

        return self._desk.edit("accept", edit, why, who, own_names)

    def remove(
        self, facts: Source, *, why: str = "", who: str | None = None, layout: Layout | None = None
    ) -> Receipt:
        """Remove facts and unlearn them, without calling them false. Of verdicts, the refuted ones go."""
        claims, verdicts, _ = self._desk.rows(facts, layout)
        claims += [verdict.claim for verdict in verdicts if verdict.verdict == "refuted"]
        return self._desk.edit("remove", lambda editor: editor.remove(claims), why, who)

    def declare(
        self, relation: str, kind: Constraint, value: str = "", *, why: str = "", who: str | None = None
    ) -> Receipt:
        """State a constraint, such as `("born in", "single-valued")` or `("capital", "range", "city")`."""
        return self._desk.edit(
            "declare", lambda editor: editor.declare(Declaration(relation, kind, value)), why, who
        )

    def refresh(self, *, effort: Effort | None = None, why: str = "", who: str | None = None) -> Receipt:
        """Rebuild the models from the current facts, keeping labels and history."""
        return self._desk.write(lambda: building.rebuilt(self._desk.workspace, effort, why), who)

    def rollback(
        self,
        version: int,
        *,
        forget: bool = False,
        latest: int | None = None,
        why: str = "",
        who: str | None = None,
    ) -> Receipt:
        """Return facts and models to an earlier version, as a new one. Rejections stay, unless `forget`.

        Args:
            latest: Refuse unless this is still the latest version, as another writer's change would go too.
        """
        return self._desk.rollback(version, forget, latest, why, who)

    @property
    def rules(self) -> "RuleBook":
        """List, propose, approve, disable, import and export rules."""
        from kgagent.curate.rulebook import RuleBook

        return RuleBook(self._desk)

    def report(
        self,
        verdicts: Iterable[Verdict],
        path: PathLike,
        *,
        summary: Summary | None = None,
        sections: Sequence["Section"] = (),
        title: str = "Fact check",
    ) -> None:
        """Write one self-contained .html or .md file. The run's `summary` adds how the verdicts were made."""
        from kgagent.curate.reporting import about
        from kgagent.report import write_report

        def context(quote: Quote) -> str | None:
            document = self.documents.get(quote.document) if quote.document else None
            return document.text if document else None

        summary = summary or getattr(verdicts, "summary", None)
        made, graph = about(summary, self.settings) if summary else {}, self.knowledge.graph
        write_report(
            path,
            verdicts,
            about=made,
            names=lambda id: graph.name(id).name,
            context=context,
            sections=sections,
            title=title,
        )

    def report_diff(self, old: int, new: int, path: PathLike) -> None:
        from kgagent.curate.reporting import diff_sections

        graph = self.knowledge.graph
        sections = diff_sections(self.diff(old, new), lambda id: graph.name(id).name)
        self.report((), path, sections=sections, title=f"Changes from version {old} to {new}")

    @property
    def folder(self) -> Path:
        return self._desk.workspace.folder

    @property
    def settings(self) -> Settings:
        return self._desk.settings

    @property
    def version(self) -> int:
        return self._desk.workspace.latest()

    def log(self) -> list[Version]:
        return self._desk.workspace.versions()

    def diff(self, old: int, new: int) -> history.Diff:
        return history.diff(self._desk.workspace, old, new)

    def history(self, about: str | Triple) -> list[history.Moment]:
        """Return each time that a fact, or any fact about an entity, came or went."""
        knowledge = self.knowledge
        ids = (
            knowledge.linker.entity(about).name.id
            if isinstance(about, str)
            else knowledge.link(Claim(*about)).ids
        )
        return history.history(self._desk.workspace, ids)

    def export(self, path: PathLike, *, at: int | None = None) -> None:
        """Write a version's facts with their provenance, as a table or RDF by the extension."""
        history.export(self._desk.workspace, self.version if at is None else at, path)

    def name(self, id: str) -> Name:
        """Return what the graph calls an entity or relation."""
        return self.knowledge.graph.name(id)

    def sentence(self, triple: Triple) -> str:
        """Return a triple of ids or names in words, with no final stop."""
        knowledge = self.knowledge
        return knowledge.sentence(knowledge.link(Claim(*triple)).ids)

    @property
    def knowledge(self) -> Knowledge:
        """The latest version in memory, for interfaces that look up names."""
        return self._desk.knowledge()

    @property
    def documents(self) -> "Library":
        """The stored documents: iterate, `get`, `find`, `search` or `remove` them."""
        return self._desk.sources.library

    def add_documents(self, paths: Paths, *, layout: Layout | None = None) -> "Added":
        """Store and index files and folders. Unchanged ones are not indexed again."""
        return self._desk.sources.add(paths, self._desk.layout(layout).encoding)

    def recheck(self) -> "list[Check]":
        """Say of each cited source whether it is intact, changed, gone or unreachable."""
        return self._desk.sources.recheck()

    @property
    def llm(self) -> "LLM | None":
        return self._desk.llm

    def close(self) -> None:
        """Release the workspace's files, so that it can be moved or copied on any system."""
        self._desk.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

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
        # Three strings in a tuple are one fact, unless they are files.
        several = isinstance(graph, list | tuple) and all(isinstance(one, str | os.PathLike) for one in graph)
        if several and isinstance(graph, tuple) and len(graph) == 3:
            several = any(os.path.isfile(one) for one in graph)  # noqa: PTH113  A long name is no error.
        sources: Any = graph if several else [] if graph is None else [graph]
        with Workspace.creating(folder) as workspace:
            self._desk = Desk(workspace, settings)
            layout = self._desk.layout(layout)
            facts = Ledger()
            data = formats.read_graphs(sources, layout, facts.add)
            given = formats.read_names(names, layout) if names else []
            unread = self.add_documents(docs, layout=layout).skipped if docs else ()
            self.skipped = [*data.problems, *unread]
            if self.skipped:
                logger.warning(
                    "Left out, as they could not be read: %d rows or documents.", len(self.skipped)
                )
            workspace.append(building.first_change(facts, data, given, effort), None)
