"""Commands that look at versions."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from kgagent.cli import console, options
from kgagent.errors import InputError

if TYPE_CHECKING:
    from kgagent import Agent
    from kgagent.curate.history import Edit
    from kgagent.store.records import Fact

app = typer.Typer()


@app.command()
def log(
    workspace: options.Workspace,
    about: Annotated[list[str] | None, typer.Argument(metavar="[ENTITY | HEAD RELATION TAIL]")] = None,
    json: options.Json = False,
) -> None:
    """List the versions, or the history of one entity or fact."""
    if about and len(about) not in (1, 3):
        raise InputError("Give one entity, or a head, relation and tail. Put names with spaces in quotes.")
    with options.opened(workspace) as agent:
        if about:
            for version, fact, added in agent.history(
                about[0] if len(about) == 1 else (about[0], about[1], about[2])
            ):
                if json:
                    console.dump({"version": version._asdict(), "fact": fact._asdict(), "added": added})
                else:
                    console.row(
                        version.number, version.when, version.who, _change(agent, fact, added), version.why
                    )
            return
        for version in agent.log():
            if json:
                console.dump(version._asdict())
                continue
            counts = f"+{version.added:,} -{version.removed:,}, {console.count(version.labels, 'label')}"
            what = f"to {version.parent}" if version.kind == "rollback" else counts
            console.row(version.number, version.when, version.who, version.kind, what, version.why)


@app.command()
def diff(
    old: int,
    new: int,
    workspace: options.Workspace,
    report: options.Report = None,
    json: options.Json = False,
) -> None:
    """Show what changed between two versions."""
    with options.opened(workspace) as agent:
        found = agent.diff(old, new)
        if report:
            agent.report_diff(old, new, report)
        if json:
            console.dump({part: [one._asdict() for one in rows] for part, rows in vars(found).items()})
            return
        for facts, added in (found.removed, False), (found.added, True):
            for fact in facts:
                console.row(_change(agent, fact, added))
        for edit in found.edits:
            console.row(f"{edit.kind}: {_edit(agent, edit)}")
        console.note(f"{console.count(len(found.added), 'fact')} added, {len(found.removed):,} removed.")


@app.command()
def export(
    workspace: options.Workspace,
    output: Annotated[Path, typer.Option("--output", "-o", help="A table or RDF, by the extension.")],
    at: Annotated[int | None, typer.Option(metavar="VERSION", help="Default: the latest.")] = None,
) -> None:
    """Write the facts, with who added each, when and why."""
    with options.opened(workspace) as agent:
        agent.export(output, at=at)
    console.note(f"Wrote {output}.")


def _change(agent: "Agent", fact: "Fact", added: bool) -> str:
    dates = f" ({fact.valid_from or '…'} to {fact.valid_to or '…'})" if fact.dated else ""
    return f"{'+' if added else '-'} {' | '.join(agent.name(id).name for id in fact.triple)}{dates}"


def _edit(agent: "Agent", edit: "Edit") -> str:
    where, values = (
        [agent.name(id).name for id in dict.fromkeys(ids) if id] for ids in (edit[3:], edit[1:3])
    )
    return " | ".join([*where, " -> ".join(values)])
