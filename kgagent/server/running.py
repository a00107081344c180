"""The HTTP server's process."""

import contextvars
import gc
import socket
import sys

import uvicorn

from kgagent.agent import Agent
from kgagent.claims import Claim
from kgagent.errors import InputError
from kgagent.server.api import application
from kgagent.server.guard import Access


def listening(host: str, port: int) -> socket.socket:
    """Take the address now, so that one which is in use fails with a plain message."""
    try:
        listener = socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET
        )
    except OSError as error:
        cause = str(error.strerror).partition(" (")[0]
        raise InputError(f"Cannot listen on {host}:{port}: {cause}. Try another --port or --host.") from error
    # asyncio leaves Nagle's algorithm on for such a socket, and each answer's body would wait 40 ms.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
    return listener


def address(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def server(agent: Agent, access: Access) -> uvicorn.Server:
    config = uvicorn.Config(
        application(agent, access), log_level="warning", access_log=False, proxy_headers=False, ws="none"
    )
    return uvicorn.Server(config)


def run(agent: Agent, access: Access, listener: socket.socket) -> None:
    """Serve until the process is interrupted."""
    ready = server(agent, access)
    _warm(agent)
    gc.freeze()  # Else each full collection stops all requests to walk the libraries and the graph's names.
    # A check lets go of the GIL at each NumPy call, and would then wait 5 ms for a busy writer each time.
    sys.setswitchinterval(0.0005)
    # In a new context, as requests must not draw progress bars on the server's terminal.
    contextvars.Context().run(ready.run, [listener])


def _warm(agent: Agent) -> None:
    """Load the graph's models before the first request rather than during it."""
    knowledge = agent.knowledge
    if len(graph := knowledge.graph) and knowledge.structure:
        knowledge.structure.assess([knowledge.link(Claim(*graph.fact(*graph.triples[0])))])
