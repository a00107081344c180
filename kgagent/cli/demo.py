"""The demo: the real pipeline on a small graph and documents that ship in the package."""

import shlex
import shutil
import time
from pathlib import Path
from typing import Annotated

import typer

import kgagent
from kgagent import display
from kgagent.cli import console, options
from kgagent.errors import InputError

app = typer.Typer()

_FILES = Path(kgagent.__file__).with_name("demo")


@app.command()
def demo(
    folder: Annotated[Path, typer.Argument(help="Where to put its files and workspace.")] = Path(
        "kgagent-demo"
    ),
    llm: options.Llm = None,
) -> None:
    """Check a few claims against a small graph and documents, and say what to try next."""
    workspace, claims = folder / "workspace", folder / "claims.tsv"
    if not (folder / ".demo").exists():
        if folder.exists() and (folder.is_file() or any(folder.iterdir())):
            raise InputError(
                f"{folder} exists and is not an empty folder. Name another: kgagent demo FOLDER."
            )
        shutil.copytree(_FILES, folder, dirs_exist_ok=True, copy_function=shutil.copyfile)
        (folder / ".demo").touch()
    try:
        kgagent.Agent.open(workspace).close()
    except kgagent.WorkspaceError:
        console.note(f"Building a workspace from {folder / 'graph.tsv'} and {folder / 'documents'}.")
        console.note("The first run also compiles the graph's inner loops, which takes a minute.")
        graph, names, docs = folder / "graph.tsv", folder / "names.tsv", folder / "documents"
        kgagent.Agent.create(workspace, graph=graph, names=names, docs=docs).close()
    started = time.monotonic()
    with options.opened(workspace, llm=llm) as agent:
        run = agent.stream(claims)
        for verdict in [verdict for verdicts in run for verdict in verdicts]:
            display.show(verdict, agent)
            typer.echo()
    console.summarise(run.summary, time.monotonic() - started)
    there = f"-w {shlex.quote(str(workspace))}"
    typer.echo(
        f"""
Try next:
  kgagent check "Frédéric Chopin" "died in" Paris {there}
  kgagent check Curie "born in" Warsaw --text "Curie, a native of Warsaw, moved to Paris."
  kgagent predict Ghent continent {there}
  kgagent verify {shlex.quote(str(claims))} {there} -o verdicts.csv
  kgagent init my-workspace --graph my-graph.ttl --docs my-documents/"""
    )
    raise typer.Exit(bool(run.summary.failures))
