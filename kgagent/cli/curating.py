"""Commands for a curator at work: talking, reviewing, and finding what is wrong."""

from pathlib import Path
from typing import Annotated

import typer

import kgagent
from kgagent.cli import console, options
from kgagent.errors import InputError

app = typer.Typer()


@app.command()
def chat(workspace: options.Workspace, llm: options.Llm = None) -> None:
    """Ask in plain words, see the evidence, and correct or accept."""
    from kgagent.chat import run

    with options.opened(workspace, llm=llm) as agent:
        run(agent)


@app.command()
@options.reads_files
def resolve(
    claims: Annotated[Path, typer.Argument(help="Claims with a provider column.", allow_dash=True)],
    output: options.Output = None,
    providers: Annotated[Path | None, typer.Option(help="Write each provider's reliability here.")] = None,
    kind: Annotated[
        list[str] | None, typer.Option(metavar="RELATION=KIND", help="single, set, number or label.")
    ] = None,
    workspace: options.AnyWorkspace = None,
    layout: "kgagent.Layout | None" = None,
) -> None:
    """Infer the truth where providers disagree, and how reliable each one is."""
    kinds = options.pairs("--kind", kind, "author=set")
    if wrong := [one for one in kinds.values() if one not in ("single", "set", "number", "label")]:
        raise InputError(f"--kind {wrong[0]}: choose single, set, number or label.")
    options.refuse_overwrite([output, providers], [claims])
    with options.opened(workspace) as agent:
        found = agent.resolve(str(claims), kinds=kinds, layout=layout)
    found.write(output)
    if providers:
        found.write_providers(providers)
    console.note(
        f"Resolved {console.count(len(found.values), 'value')} from {len(found.providers):,} providers."
    )
    console.complain(found.problems)
