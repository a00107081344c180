"""A scripted server that speaks OpenAI's chat protocol on loopback, for the real client to call."""

import json
import threading
from collections import deque
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple


class Reply(NamedTuple):
    """An assistant's `message`, or with another status, an error's."""

    message: dict
    status: int = 200
    headers: tuple = ()
    finish: str = "stop"


def says(text, **more):
    return Reply({"content": text}, **more)


def judges(verdict="true", confidence=0.95, citations=(), **fields):
    return says(json.dumps({"verdict": verdict, "confidence": confidence, "citations": citations} | fields))


def calls(tool, **arguments):
    function = {"name": tool, "arguments": json.dumps(arguments)}
    call = {"id": f"call_{id(function)}", "type": "function", "function": function}
    return Reply({"content": None, "tool_calls": [call]}, finish="tool_calls")


def fails(status, message="failed", code=None, retry_after=0.01):
    return Reply({"message": message, "code": code}, status, (("Retry-After", str(retry_after)),))


class ModelServer(ThreadingHTTPServer):
    """Use as `with ModelServer() as server`, and give `server.url` as the LLM.

    Replies come from `script(...)` in order, then from `default`. Each is a `Reply`, or a function
    from the request's body to one. `requests` and `headers` record the chat calls.
    """

    def __init__(self, models=("scripted",)):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.models = models
        self.default = fails(400, "Nothing more was scripted.")
        self.queue = deque()
        self.requests = []
        self.headers = []

    def script(self, *replies):
        self.queue.extend(replies)

    def prompt(self, number=-1):
        """The last message of a recorded call."""
        return self.requests[number]["messages"][-1]["content"]

    def handle_error(self, request, address):
        """A client that timed out has hung up, which is no news."""

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *error):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self._send(200, {"object": "list", "data": [{"id": name} for name in self.server.models]})

    def do_POST(self):
        server = self.server
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        server.requests.append(body)
        server.headers.append({name.lower(): value for name, value in self.headers.items()})
        try:
            reply = server.queue.popleft()
        except IndexError:
            reply = server.default
        if callable(reply):
            reply = reply(body)
        if reply.status != 200:
            self._send(reply.status, {"error": reply.message}, reply.headers)
            return
        choice = {"index": 0, "message": {"role": "assistant"} | reply.message, "finish_reason": reply.finish}
        usage = {"prompt_tokens": 100, "completion_tokens": 10, "total_tokens": 110}
        fixed = {"id": f"reply{len(server.requests)}", "object": "chat.completion", "created": 0}
        self._send(200, fixed | {"model": body["model"], "choices": [choice], "usage": usage})

    def _send(self, status, body, headers=()):
        data = json.dumps(body).encode()
        self.send_response(status)
        for header in (("Content-Type", "application/json"), ("Content-Length", len(data)), *headers):
            self.send_header(*header)
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, *arguments):
        pass
