import json
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from kgagent_retrieval import Library

ENCODER = "sentence-transformers/all-MiniLM-L6-v2"


@pytest.fixture
def library(tmp_path):
    with Library(tmp_path / "library", encoder=ENCODER) as library:
        yield library


@pytest.fixture
def write(tmp_path):
    """Write text, bytes, or a list of records as JSON Lines."""

    def write(name, content):
        if isinstance(content, list):
            content = "".join(json.dumps(record) + "\n" for record in content)
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write


@pytest.fixture
def pdf():
    """Make the bytes of a PDF from each page's lines."""

    def pdf(*pages, title=""):
        kids = " ".join(f"{4 + 2 * number} 0 R" for number in range(len(pages)))
        objects = [
            "<< /Type /Catalog /Pages 2 0 R >>",
            f"<< /Type /Pages /Kids [{kids}] /Count {len(pages)} >>",
            "<< /Type /Font /Subtype /Type1 /BaseFont /Helvetica >>",
        ]
        for lines in pages:
            stream = "BT /F1 11 Tf 14 TL 72 720 Td " + " ".join(f"({line}) Tj T*" for line in lines) + " ET"
            objects += [
                f"<< /Type /Page /Parent 2 0 R /MediaBox [0 0 612 792] /Contents {len(objects) + 2} 0 R "
                "/Resources << /Font << /F1 3 0 R >> >> >>",
                f"<< /Length {len(stream)} >>\nstream\n{stream}\nendstream",
            ]
        objects.append(f"<< /Title ({title}) >>")
        body, table = "%PDF-1.4\n", f"xref\n0 {len(objects) + 1}\n0000000000 65535 f \n"
        for number, content in enumerate(objects, 1):
            table += f"{len(body):010} 00000 n \n"
            body += f"{number} 0 obj\n{content}\nendobj\n"
        roots = f"/Size {len(objects) + 1} /Root 1 0 R /Info {len(objects)} 0 R"
        trailer = f"trailer\n<< {roots} >>\nstartxref\n{len(body)}\n%%EOF"
        return (body + table + trailer).encode()

    return pdf


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(self)
        replies = self.server.replies.get(self.path.partition("?")[0], [(404, {}, "")])
        reply = replies.pop(0) if len(replies) > 1 else replies[0]
        with suppress(ConnectionError):
            if callable(reply):
                reply(self.wfile)
                return
            status, headers, body = reply
            self.send_response(status)
            for name, value in ({"Content-Type": "text/html"} | headers).items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body.encode() if isinstance(body, str) else body)

    def log_message(self, *arguments):
        pass


class Site(ThreadingHTTPServer):
    """A loopback server. Each path gives its replies in turn, and then repeats the last."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.requests, self.replies = [], {}
        self.url = f"http://127.0.0.1:{self.server_port}"

    def serve(self, path, *replies):
        self.replies[path] = [(200, {}, reply) if isinstance(reply, str) else reply for reply in replies]
        return self.url + path


@pytest.fixture
def site():
    with Site() as site:
        threading.Thread(target=site.serve_forever, args=(0.01,), daemon=True).start()
        yield site
        site.shutdown()
