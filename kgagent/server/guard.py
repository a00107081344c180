"""Who may talk to the server, and how much they may send."""

import hmac
import socket
from collections.abc import Sequence
from dataclasses import dataclass
from ipaddress import IPv4Address, IPv6Address, ip_address

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from kgagent.errors import InputError

_SHORTEST_TOKEN = 16
_PUBLIC = ("/", "/docs", "/openapi.json")  # These and the assets are the same for every workspace.
_POLICY = (
    "default-src 'self'; img-src 'self' data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
)
_HEADERS = [
    (b"content-security-policy", _POLICY.encode()),
    (b"x-content-type-options", b"nosniff"),
    (b"referrer-policy", b"same-origin"),
    (b"cache-control", b"no-store"),
]


@dataclass(frozen=True)
class Access:
    """The terms of one server. Any that other machines can reach must have a token.

    Attributes:
        host: The address that it listens on.
        names: Further host names that clients may call it by, such as a proxy's.
        max_body: The most bytes in one request.
    """

    host: str = "127.0.0.1"
    token: str | None = None
    names: Sequence[str] = ()
    max_body: int = 50_000_000

    def __post_init__(self) -> None:
        make = "Set KGAGENT_TOKEN, say to the output of `openssl rand -hex 16`."
        if not self.token and (self.names or not _is_loopback(self.host)):
            raise InputError(f"Serving as {[*self.names, self.host][0]!r} needs a token. {make}")
        token = self.token
        if token and (len(token) < _SHORTEST_TOKEN or not all("!" <= letter <= "~" for letter in token)):
            raise InputError(
                f"A token needs {_SHORTEST_TOKEN} or more ASCII characters, and no spaces. {make}"
            )

    def answers_to(self, authority: str) -> bool:
        """Whether a Host header names this server, and not a stranger's site that resolves to it."""
        name = _host_name(authority)
        if _is_loopback(name) or name in map(_host_name, self.names):
            return True
        if _is_loopback(self.host):
            return False
        return _address(name) is not None or name in (self.host.lower(), socket.gethostname().lower())


class Guard:
    """ASGI middleware that holds every request to an `Access`."""

    def __init__(self, app: ASGIApp, access: Access) -> None:
        self._app, self._access = app, access
        limit = f"{access.max_body / 1e6:g} MB"
        self._too_large = f"The request is over {limit}. Split it, or serve with a larger --max-mb."

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            await self._app(scope, receive, send)
            return
        received = 0

        async def counted() -> Message:
            nonlocal received
            message = await receive()
            received += len(message.get("body", b""))
            if received > self._access.max_body:
                raise HTTPException(413, self._too_large)
            return message

        async def marked(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message.get("headers", ()), *_HEADERS]
            await send(message)

        await (self._refusal(scope) or self._app)(scope, counted, marked)

    def _refusal(self, scope: Scope) -> JSONResponse | None:
        access, headers, path = self._access, Headers(scope=scope), scope["path"]
        host, origin = headers.get("host", "").lower(), headers.get("origin")
        if not access.answers_to(host):
            return _refused(421, "This server is not known by that host name. Name it with --allow-host.")
        if origin is not None:
            # A proxy may put its target in Host, while the page's origin stays the proxy's name.
            site = origin.lower().partition("://")[2]
            if site != host and site not in (name.lower() for name in access.names):
                return _refused(403, "Pages of other sites may not call this server. Use its own page.")
        if access.token and path not in _PUBLIC and not path.startswith("/assets/"):
            scheme, _, token = headers.get("authorization", "").partition(" ")
            if scheme.lower() != "bearer" or not hmac.compare_digest(token.encode(), access.token.encode()):
                words = "Send the server's token, as `Authorization: Bearer TOKEN`."
                return _refused(401, words, {"www-authenticate": "Bearer"})
        if int(headers.get("content-length", 0)) > access.max_body:
            return _refused(413, self._too_large)
        return None


def _refused(status: int, words: str, headers: dict[str, str] | None = None) -> JSONResponse:
    return JSONResponse({"detail": words}, status, headers)


def _host_name(authority: str) -> str:
    name, colon, port = authority.lower().rpartition(":")
    return (name if colon and port.isdecimal() else authority.lower()).strip("[]")


def _address(name: str) -> IPv4Address | IPv6Address | None:
    try:
        return ip_address(name)
    except ValueError:
        return None


def _is_loopback(name: str) -> bool:
    address = _address(name)
    return address.is_loopback if address else name == "localhost"
