"""Fetching addresses that come from users' data, and so may point anywhere."""

import ipaddress
import socket
import ssl
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from functools import cached_property
from importlib.metadata import version
from typing import Any, NamedTuple

import httpx2

from kgagent_retrieval import readers
from kgagent_retrieval.documents import Document, Kind
from kgagent_retrieval.errors import GoneError, SourceError

_REDIRECTS = 5
_TRIES = 3
_KINDS: dict[str, Kind] = {
    "text/html": "html",
    "application/xhtml+xml": "html",
    "application/pdf": "pdf",
    "text/plain": "text",
    "text/markdown": "text",
}
# IPv6 ranges whose last 32 bits are an IPv4 address: compatible, mapped, translated, NAT64.
_CARRY_IPV4 = [
    ipaddress.IPv6Network(f"{prefix}/96") for prefix in ("::", "::ffff:0:0", "::ffff:0:0:0", "64:ff9b::")
]
# Older Pythons call these global: protocol assignments, local NAT64, site-local.
_LOCAL = [ipaddress.ip_network(network) for network in ("192.0.0.0/24", "64:ff9b:1::/48", "fec0::/10")]


class Reply(NamedTuple):
    url: str
    status: int
    headers: httpx2.Headers
    charset: str | None
    body: bytes


def resolve(host: str) -> list[str]:
    return [str(found[4][0]) for found in socket.getaddrinfo(host, None, type=socket.SOCK_STREAM)]


def is_public(address: str) -> bool:
    ip = ipaddress.ip_address(address)
    if isinstance(ip, ipaddress.IPv6Address):
        if any(ip in network for network in _CARRY_IPV4):
            ip = ipaddress.IPv4Address(ip.packed[-4:])
        elif ip.sixtofour:
            ip = ip.sixtofour
    return ip.is_global and not ip.is_multicast and not any(ip in network for network in _LOCAL)


class Fetcher:
    """Gets public http and https addresses, within caps. Proxies, cookies and credentials are not used.

    Args:
        allow_hosts: Hosts, or `host:port`, that may have private addresses.
        contact: An e-mail address or URL for the User-Agent, which Wikimedia asks of every client.
        most_bytes: The cap on a reply, once decompressed.
        timeout: The cap in seconds on one request with its redirects, and on any wait that a server asks for.
    """

    def __init__(
        self,
        allow_hosts: Iterable[str] = (),
        *,
        contact: str | None = None,
        most_bytes: int = 20_000_000,
        timeout: float = 30,
        resolver: Callable[[str], list[str]] = resolve,
    ) -> None:
        self._allowed = {host.strip().lower() for host in allow_hosts}
        about = f"fact checker; {contact}" if contact else "fact checker"
        self._agent = f"kgagent/{version('kgagent')} ({about}) httpx2/{httpx2.__version__}"
        self._most_bytes = most_bytes
        self._timeout = timeout
        self._resolver = resolver

    def document(self, url: str) -> Document:
        """Fetch a page, PDF or text file. Its id is `url`, and its URL is where redirects led."""
        reply = self.get(url)
        media_type = reply.headers.get("content-type", "").partition(";")[0].strip().lower()
        kind = "pdf" if reply.body.startswith(b"%PDF-") else _KINDS.get(media_type)
        if not kind:
            raise SourceError(f"{url}: is {media_type or 'of no stated type'}, not a page, PDF or text.")
        title, _, text = readers.extract(
            reply.body, kind, readers.charset(reply.charset or readers.UTF8), url
        )
        return Document(url, title, reply.url, text, kind)

    def get(self, url: str, *, busy: Callable[[Reply], bool] = lambda reply: False) -> Reply:
        """Return a successful reply. A server that says it is busy is asked again, after a wait.

        Raises:
            GoneError: The server says that there is no such page.
            SourceError: Any other failure.
        """
        for attempt in range(1, _TRIES + 1):
            reply = self._follow(url)
            if reply.status not in (429, 503) and not busy(reply):
                break
            wait = _retry_after(reply.headers.get("retry-after", ""), default=2.0**attempt)
            if attempt == _TRIES or wait > self._timeout:
                raise SourceError(f"{url}: the server is busy. Try again later.")
            time.sleep(wait)
        if reply.status != 200:
            error = GoneError if reply.status in (404, 410) else SourceError
            raise error(f"{url}: the server answered {reply.status}. Check the address.")
        return reply

    def _follow(self, url: str) -> Reply:
        deadline = time.monotonic() + self._timeout
        try:
            target = httpx2.URL(url)
            for _ in range(_REDIRECTS + 1):
                reply = self._request(target, deadline)
                if reply.status not in (301, 302, 303, 307, 308) or "location" not in reply.headers:
                    return reply
                target = target.join(reply.headers["location"])
        except (httpx2.TimeoutException, TimeoutError) as error:
            raise SourceError(f"{url}: took more than {self._timeout:g} s. Add a saved copy.") from error
        except (httpx2.HTTPError, httpx2.InvalidURL, OSError, ValueError, OverflowError) as error:
            raise SourceError(f"{url}: cannot be fetched ({error}). Check the address.") from error
        raise SourceError(f"{url}: redirects more than {_REDIRECTS} times. Check the address.")

    def _request(self, url: httpx2.URL, deadline: float) -> Reply:
        *others, last = self._addresses(url)
        for address in others:
            with suppress(httpx2.ConnectError, httpx2.ConnectTimeout):
                return self._exchange(url, address, deadline)
        return self._exchange(url, last, deadline)

    def _addresses(self, url: httpx2.URL) -> list[str]:
        if url.scheme not in ("http", "https") or not url.host:
            raise SourceError(f"{url}: only http and https addresses are fetched.")
        addresses = list(dict.fromkeys(self._resolver(url.raw_host.decode())))
        port = url.port or (443 if url.scheme == "https" else 80)
        if not self._allowed & {url.host, f"{url.host}:{port}"} and not all(map(is_public, addresses)):
            raise SourceError(f"{url}: {url.host} has a private address. Add it to allow_hosts to fetch it.")
        return addresses

    def _exchange(self, url: httpx2.URL, address: str, deadline: float) -> Reply:
        """Connect to the very address that was checked, so that a second look-up cannot change it."""
        with _cut_off(deadline) as (trace, left), httpx2.HTTPTransport(verify=self._tls) as transport:
            request = httpx2.Request(
                "GET",
                url.copy_with(host=address),
                headers={
                    b"Host": url.netloc,
                    b"User-Agent": self._agent.encode(),
                    b"Accept-Encoding": b"gzip",
                },
                extensions={
                    "sni_hostname": url.raw_host.decode(),
                    "timeout": httpx2.Timeout(left, connect=min(left, self._timeout / 3)).as_dict(),
                    "trace": trace,
                },
            )
            response = transport.handle_request(request)
            body = bytearray()
            for chunk in response.iter_bytes() if response.status_code == 200 else ():
                body += chunk
                if len(body) > self._most_bytes:
                    raise SourceError(f"{url}: larger than {self._most_bytes / 1e6:g} MB. Add a saved copy.")
        return Reply(str(url), response.status_code, response.headers, response.charset_encoding, bytes(body))

    @cached_property
    def _tls(self) -> ssl.SSLContext:
        return httpx2.create_ssl_context()


@contextmanager
def _cut_off(deadline: float) -> Iterator[tuple[Callable[[str, dict[str, Any]], None], float]]:
    """Shut the connection at the deadline. Timeouts apply to each read, and a server can drip bytes."""
    sockets: list[socket.socket] = []

    def trace(event: str, details: dict[str, Any]) -> None:
        if event == "connection.connect_tcp.complete":
            sockets.append(details["return_value"].get_extra_info("socket").dup())

    def shut() -> None:
        for connection in sockets:
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)

    left = deadline - time.monotonic()
    if left <= 0:
        raise TimeoutError
    timer = threading.Timer(left, shut)
    timer.start()
    try:
        yield trace, left
    except httpx2.TransportError:
        if time.monotonic() < deadline:
            raise
    finally:
        timer.cancel()
        timer.join()
        for connection in sockets:
            connection.close()
    # A body of no stated length would otherwise look complete.
    if time.monotonic() >= deadline:
        raise TimeoutError


def _retry_after(header: str, default: float) -> float:
    """Read seconds or a date."""
    if header.strip().isdecimal():
        return float(header)
    try:
        return max((parsedate_to_datetime(header) - datetime.now(UTC)).total_seconds(), 0)
    except (ValueError, TypeError):
        return default
