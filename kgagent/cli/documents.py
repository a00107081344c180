"""Commands for a workspace's documents."""

from itertools import chain
from pathlib import Path
from typing import Annotated

import typer

from kgagent.cli import console, options

app = typer.Typer(help="Add, list, remove and recheck documents.", no_args_is_help=True)


@app.command()
def add(
    paths: Annotated[list[Path], typer.Argument(help="Text, Markdown, HTML, PDF or JSON Lines; or folders.")],
    workspace: options.Workspace,
    encoding: Annotated[str | None, typer.Option(help="Of text files. Default: UTF-8.")] = None,
) -> None:
    """Store and index documents. Unchanged ones are not indexed again."""
    with options.opened(workspace, encoding=encoding) as agent:
        added = agent.add_documents(paths)
    typer.echo(f"Documents: {added}.")
    console.complain(added.skipped)


@app.command("list")
def list_documents(workspace: options.Workspace) -> None:
    """List each document's id, length and title, then those of fetched pages."""
    with options.opened(workspace) as agent:
        for document in chain(agent.documents, agent.documents.snapshots()):
            console.row(document.id, len(document.text), document.title or "")


@app.command()
def remove(
    sources: Annotated[list[str], typer.Argument(help="Ids, paths, file names or URLs.")],
    workspace: options.Workspace,
) -> None:
    """Remove documents from the workspace. Their files stay."""
    with options.opened(workspace) as agent:
        for id in dict.fromkeys(
            [(agent.documents.get(source) or agent.documents.find(source)).id for source in sources]
        ):
            console.row(f"Removed {agent.documents.remove(id).id}.")


@app.command()
def recheck(workspace: options.Workspace) -> None:
    """Report each cited source as intact, changed, gone or unreachable. Web pages are fetched again."""
    with options.opened(workspace) as agent:
        checks = agent.recheck()
    for check in checks:
        console.row(check.status, check.document, check.detail)
    if not checks:
        console.note("No verdict has cited a document yet.")
