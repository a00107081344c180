"""What a report shows beside its verdicts: how they were made, and tables of other findings."""

from collections.abc import Callable, Iterable
from importlib.metadata import version

from kgagent.curate.history import Diff
from kgagent.report import Section
from kgagent.settings import Settings
from kgagent.store.records import Fact
from kgagent.verify.batch import Summary


def about(summary: Summary, settings: Settings) -> dict[str, str]:
    """Return the graph version, models and settings of a run."""
    found = {"kgagent": version("kgagent"), "Graph version": str(summary.version)}
    if summary.stages["graph"]:
        found["Graph models"] = "embedding, mined rules and constraints"
    if summary.stages["text"]:
        found |= {"Reader": settings.reader, "Encoder": settings.encoder}
    if summary.stages["llm"]:
        found["LLM"] = f"{summary.llm}, on {summary.stages['llm']:,} claims"
    found["Thresholds"] = f"supported from {settings.supported}, refuted up to {settings.refuted}"
    return found | {"Prior": str(settings.prior or "even, or as taught")}


def diff_sections(diff: Diff, name: Callable[[str], str]) -> list[Section]:
    def facts(title: str, rows: Iterable[Fact]) -> Section:
        cells = [(*map(name, fact.triple), fact.valid_from, fact.valid_to) for fact in rows]
        return Section(title, ("Head", "Relation", "Tail", "From", "To"), cells)

    edits = [
        (edit.kind, *(name(id) if id else "" for id in (edit.head, edit.relation, edit.old, edit.new)))
        for edit in diff.edits
    ]
    changes = Section("Changes", ("Change", "Head", "Relation", "Old", "New"), edits)
    return [changes, facts("Added", diff.added), facts("Removed", diff.removed)]
