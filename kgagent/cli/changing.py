"""Commands that make a new version of a workspace."""

from pathlib import Path
from typing import Annotated, cast

import typer

import kgagent
from kgagent.claims import Constraint
from kgagent.cli import console, options

app = typer.Typer()


@app.command()
@options.reads_files
def teach(
    labelled: Annotated[
        Path, typer.Argument(help="A fair sample of claims, with a label column.", allow_dash=True)
    ],
    workspace: options.Workspace,
    llm: options.Llm = None,
    llm_budget: options.Budget = None,
    who: options.Who = None,
    *,
    layout: "kgagent.Layout",
) -> None:
    """Learn from labelled claims how far to trust each signal."""
    with options.opened(workspace, llm=llm, llm_budget=llm_budget) as agent:
        console.acknowledge(agent.teach(str(labelled), layout=layout, who=who))


@app.command()
@options.reads_files
def accept(
    file: Annotated[Path, typer.Argument(help="Claims, or verdicts that `verify` wrote.", allow_dash=True)],
    workspace: options.Workspace,
    names: options.Names = None,
    close: Annotated[
        bool, typer.Option("--close", help="A dated fact ends the earlier open-ended values.")
    ] = False,
    why: options.Why = "",
    who: options.Who = None,
    *,
    layout: "kgagent.Layout",
) -> None:
    """Add facts and update the models.

    Rows labelled false are rejections. Of a file of verdicts, the supported rows are taken.
    """
    with options.opened(workspace) as agent:
        console.acknowledge(
            agent.accept(str(file), names=names, close=close, why=why, who=who, layout=layout)
        )


@app.command()
@options.reads_files
def remove(
    file: Annotated[Path, typer.Argument(help="The facts to remove.", allow_dash=True)],
    workspace: options.Workspace,
    why: options.Why = "",
    who: options.Who = None,
    *,
    layout: "kgagent.Layout",
) -> None:
    """Remove facts and unlearn them. Of a file of verdicts, the refuted rows are removed."""
    with options.opened(workspace) as agent:
        console.acknowledge(agent.remove(str(file), why=why, who=who, layout=layout))


@app.command()
def declare(
    relation: str,
    kind: Annotated[
        str,
        typer.Argument(help="Such as single-valued, asymmetric, range or minimum."),
    ],
    workspace: options.Workspace,
    value: Annotated[str, typer.Argument(help="The type or number, where the kind takes one.")] = "",
    why: options.Why = "",
    who: options.Who = None,
) -> None:
    """State a constraint on a relation."""
    with options.opened(workspace) as agent:
        console.acknowledge(agent.declare(relation, cast(Constraint, kind), value, why=why, who=who))


@app.command()
def refresh(
    workspace: options.Workspace,
    effort: Annotated[options.Effort | None, typer.Option(help="Default: that of the last build.")] = None,
    why: options.Why = "",
    who: options.Who = None,
) -> None:
    """Rebuild the models from the current facts, keeping labels and history."""
    with options.opened(workspace) as agent:
        console.acknowledge(agent.refresh(effort=effort, why=why, who=who))


@app.command()
def rollback(
    version: int, workspace: options.Workspace, why: options.Why = "", who: options.Who = None
) -> None:
    """Return facts and models to an earlier version, as a new one. Rejections stay."""
    with options.opened(workspace) as agent:
        console.acknowledge(agent.rollback(version, why=why, who=who))
