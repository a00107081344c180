import gzip
import json
import shutil
import ssl
import subprocess
import time
from types import SimpleNamespace
from urllib.parse import parse_qs, urlsplit

import pytest

from kgagent_retrieval import RetrievalError, SourceError, fetching, link
from kgagent_retrieval.fetching import Fetcher, is_public
from kgagent_retrieval.wikipedia import Wikipedia


def loopback(host):
    return ["127.0.0.1"]


def fetcher(*hosts, **options):
    """Every name leads to loopback, so no test can reach anything else."""
    return Fetcher(hosts or ["127.0.0.1"], resolver=loopback, **options)


@pytest.fixture
def waits(monkeypatch):
    waits = []
    # Not `time.sleep` itself, which an earlier test's server may still be calling.
    monkeypatch.setattr(fetching, "time", SimpleNamespace(sleep=waits.append, monotonic=time.monotonic))
    return waits


def test_only_public_addresses_are_public():
    private = "127.0.0.1 10.0.0.1 192.168.1.1 169.254.0.1 100.64.0.1 0.0.0.0 224.0.0.1 192.0.0.200 :: ::1 "
    private += "fe80::1%lo fd00::1 fec0::1 ff0e::1 ::ffff:127.0.0.1 ::10.0.0.1 64:ff9b::10.0.0.1 2002:a00:1::"
    assert list(filter(is_public, private.split())) == []
    assert all(map(is_public, ["93.184.216.34", "2606:2800:220:1::1", "64:ff9b::93.184.216.34"]))


def test_a_private_host_is_refused_unless_allowed(site):
    site.serve("/a", "Hello.")
    url = f"http://wiki.test:{site.server_port}/a"
    for allowed in ([], ["other.test"], ["wiki.test:1"]):
        with pytest.raises(SourceError, match=r"wiki.test has a private address.*allow_hosts"):
            Fetcher(allowed, resolver=loopback).document(url)
    assert site.requests == []
    assert fetcher("Wiki.test").document(url).text == "Hello."
    assert site.requests[0].headers["Host"] == f"wiki.test:{site.server_port}"


@pytest.mark.skipif(not shutil.which("openssl"), reason="Needs openssl to make a certificate.")
def test_a_certificate_is_checked_against_the_name_and_not_the_address(site, tmp_path, monkeypatch):
    command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key -out cert"
    command += " -subj /CN=wiki.test -addext subjectAltName=DNS:wiki.test"
    subprocess.run(command.split(), cwd=tmp_path, check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(tmp_path / "cert", tmp_path / "key")
    site.socket = context.wrap_socket(site.socket, server_side=True)
    site.serve("/a", "Hello.")
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "cert"))

    assert fetcher("wiki.test").document(f"https://wiki.test:{site.server_port}/a").text == "Hello."
    with pytest.raises(SourceError, match="CERTIFICATE_VERIFY_FAILED"):
        fetcher("other.test").get(f"https://other.test:{site.server_port}/a")


def test_each_redirect_is_checked(site):
    site.serve("/new", "Moved here.")
    old = site.serve("/old", (301, {"Location": "new"}, ""))
    document = fetcher().document(old)
    assert (document.id, document.url, document.text) == (old, site.url + "/new", "Moved here.")
    for location, reason in [
        (f"http://inner.test:{site.server_port}/secret", "private address"),
        ("file:///nothing", "only http and https"),
        ("/away", "redirects more than"),
    ]:
        with pytest.raises(SourceError, match=reason):
            fetcher().get(site.serve("/away", (302, {"Location": location}, "")))
    assert "/secret" not in [request.path for request in site.requests]


def test_proxies_and_credentials_are_not_used(site, monkeypatch):
    monkeypatch.setenv("HTTP_PROXY", site.url)
    fetcher().get(site.serve("/a", "Hello.").replace("//", "//user:secret@"))
    assert site.requests[0].path == "/a" and "Authorization" not in site.requests[0].headers


def test_the_size_cap_counts_decompressed_bytes(site):
    url = site.serve("/a", (200, {"Content-Encoding": "gzip"}, gzip.compress(b"a" * 3_000_000)))
    with pytest.raises(SourceError, match="larger than 1 MB"):
        fetcher(most_bytes=1_000_000).get(url)


@pytest.mark.parametrize("opening", [b"HTTP/1.0 200 OK\r\nSlow: ", b"HTTP/1.0 200 OK\r\n\r\n"])
def test_a_dripping_server_is_cut_off(site, opening):
    def drip(stream):
        stream.write(opening)
        while True:
            stream.write(b"a")
            time.sleep(0.02)

    with pytest.raises(SourceError, match=r"more than 0.3 s"):
        fetcher(timeout=0.3).get(site.serve("/a", drip))


def test_a_busy_server_is_waited_for_but_not_for_ever(site, waits):
    past = {"Retry-After": "Wed, 21 Oct 2015 07:28:00 GMT"}
    assert (
        fetcher().get(site.serve("/a", (429, {"Retry-After": "7"}, ""), (503, past, ""), "Ok.")).body
        == b"Ok."
    )
    for headers in {}, {"Retry-After": "3600"}:
        with pytest.raises(SourceError, match="busy"):
            fetcher().get(site.serve("/b", (429, headers, "")))
    assert waits == [7, 0, 2, 4]


@pytest.mark.parametrize(
    "url", ["http://", "http://a:b/", "ftp://a/", "http://[", "http://a b/", "http://xn--/"]
)
def test_a_malformed_address_is_one_line(url):
    with pytest.raises(SourceError, match=r"^[^\n]+$"):
        Fetcher(resolver=loopback).get(url)


def test_replies_are_read_by_their_type(site, pdf):
    def read(media_type, body):
        return fetcher().document(site.serve("/a", (200, {"Content-Type": media_type}, body))).text

    assert read("text/html; charset=ISO-8859-1", "<p>Zürich’s".encode("cp1252")) == "Zürich’s"
    assert read("application/octet-stream", pdf(["One."], ["Two."])) == "One.\fTwo."
    with pytest.raises(SourceError, match="image/png"):
        read("image/png", b"x")


def test_a_snapshot_is_fetched_once_and_changes_no_other_search(library, site):
    url = site.serve("/a", "<p>Curie was born in Warsaw.", "<p>Vandalised.")
    assert library.fetch(url, fetcher()) == library.fetch(url, fetcher()) == library.get(url)
    (passage,) = library.search("Warsaw", within=[url])
    assert link(passage.document, 0, 5) == url + "#:~:text=Curie"
    assert (len(library), library.search("Warsaw"), library.snapshots()) == (0, [], [passage.document])
    library.remove(url)
    assert library.fetch(url, fetcher()).text == "Vandalised."


def test_a_dead_address_is_not_tried_for_every_claim(library, site):
    for _ in range(3):
        with pytest.raises(SourceError, match="404"):
            library.fetch(site.url + "/dead", fetcher())
    assert len(site.requests) == 1


def answer(site, ranks, **rest):
    pages = [{"ns": 0, "index": rank, "fullurl": f"{site.url}/wiki/{name}"} for name, rank in ranks.items()]
    return json.dumps({"query": {"pages": pages}} | rest)


def test_wikipedia_is_paged_waited_for_and_asked_once(library, site, waits):
    lagging = (200, {"Retry-After": "5"}, json.dumps({"error": {"code": "maxlag", "info": "Waiting"}}))
    first = answer(
        site, {"Warsaw": 2, "Curie": 1}, **{"continue": {"gsroffset": 2, "continue": "gsroffset||"}}
    )
    api = site.serve("/w/api.php", lagging, first, answer(site, {"Deleted": 3}))
    for name in ("Curie", "Warsaw"):
        site.serve(f"/wiki/{name}", f"<title>{name} - Wikipedia</title><h1>{name}</h1>")
    wikipedia = Wikipedia(api, fetcher(contact="me@example.org"))

    for _ in range(2):
        assert [found.title for found in library.look_up('intitle:"Curie" OR -x', wikipedia)] == [
            "Curie",
            "Warsaw",
        ]

    assert waits == [5] and len(site.requests) == 6
    sent = parse_qs(urlsplit(site.requests[2].path).query)
    assert (sent["gsrsearch"], sent["gsroffset"], sent["maxlag"]) == (["intitle curie or x"], ["2"], ["5"])
    assert "me@example.org" in site.requests[0].headers["User-Agent"]


def test_wikipedia_failures_say_what_to_do(site):
    def search(reply):
        return Wikipedia(site.serve("/api.php", reply), fetcher()).search("a", 3)

    assert search('{"batchcomplete": true}') == []
    with pytest.raises(SourceError, match="not a MediaWiki API"):
        search("<html>")
    with pytest.raises(SourceError, match="Search is off"):
        search('{"error": {"code": "search-text-disabled", "info": "Search is off"}}')
    with pytest.raises(RetrievalError, match="give a language"):
        Wikipedia("evil.example/", fetcher())
    assert Wikipedia("de", fetcher()).endpoint == "https://de.wikipedia.org/w/api.php"
