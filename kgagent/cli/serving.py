"""Commands that serve a workspace to browsers and programs."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from kgagent.cli import console, options

if TYPE_CHECKING:
    from kgagent import Agent

app = typer.Typer()


@app.command()
def serve(
    workspace: options.Workspace,
    host: Annotated[str, typer.Option(help="The address. Any but loopback needs a token.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 picks a free one.")] = 8000,
    token: Annotated[
        str | None, typer.Option(envvar="KGAGENT_TOKEN", help="What clients must send. Prefer the variable.")
    ] = None,
    allow_host: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="A host name to answer to, such as a proxy's.")
    ] = None,
    max_mb: Annotated[float, typer.Option(min=0.001, help="The largest request or upload.")] = 50,
    llm: options.Llm = None,
) -> None:
    """Serve an HTTP API, and a page with chat, file upload and review."""
    from kgagent.server import running
    from kgagent.server.guard import Access

    access = Access(host, token, allow_host or (), round(max_mb * 1e6))
    with _opened(workspace, llm) as agent, running.listening(host, port) as socket:
        console.note(f"Serving {workspace} at {running.address(socket)}. Ctrl-C stops.")
        running.run(agent, access, socket)


@app.command()
def mcp(
    workspace: options.Workspace,
    allow_writes: Annotated[
        bool, typer.Option("--allow-writes", help="Also offer accept, remove and rollback.")
    ] = False,
    llm: options.Llm = None,
) -> None:
    """Serve the Model Context Protocol on standard input and output."""
    from kgagent.server.tools import mcp_server

    with _opened(workspace, llm) as agent:
        mcp_server(agent, allow_writes=allow_writes).run()


def _opened(workspace: Path, llm: str | None) -> "Agent":
    """Open a workspace with no LLM unless one is named: the default one takes seconds a claim."""
    from kgagent.settings import Settings

    asked = Settings.load(workspace / "settings.toml", llm=llm).asks_llm
    return options.opened(workspace, llm=llm if asked else "none")
