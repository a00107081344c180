"""Timing a series of calls through each interface, in a new process.

The first call is the cold one and counts from the process's start. The others are warm.
"""

import http.client
import json
import re
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple
from urllib.parse import urlencode

from eval.commands import awaited, cost

Call = dict[str, Any]

_SCRIPT = """
import json, sys, time
{setup}
for call in json.loads(sys.stdin.readline()):
    started = time.perf_counter()
    {statement}
    print(time.perf_counter() - started, flush=True)
"""


class Timing(NamedTuple):
    cold: float
    warm: float | None
    megabytes: float

    def __str__(self) -> str:
        warm = "" if self.warm is None else f", {self.warm * 1e3:,.{int(self.warm < 0.01)}f} ms"
        return f"{self.cold:.2f} s{warm}, {self.megabytes:,.0f} MB"


def command(arguments: Sequence[object], calls: Sequence[Call]) -> Timing:
    """Every command is cold, so this is the median of up to five."""
    runs = [[str(one).format(**call) for one in arguments] for call in calls[:5]]
    costs = sorted(cost("-m", "kgagent", *run, output=subprocess.DEVNULL) for run in runs)
    return Timing(costs[len(costs) // 2].seconds, None, costs[len(costs) // 2].megabytes)


def python(setup: str, statement: str, calls: Sequence[Call]) -> Timing:
    started, process = _started("-c", _SCRIPT.format(setup=setup, statement=statement))
    assert process.stdin and process.stdout
    process.stdin.write(json.dumps(calls).encode() + b"\n")
    process.stdin.close()
    process.stdout.readline()
    cold, later = time.perf_counter() - started, [float(line) for line in process.stdout]
    return Timing(cold, median(later) if later else None, awaited(process, started).megabytes)


def http_api(workspace: Path, route: str, calls: Sequence[Call]) -> Timing:
    started, process = _started(
        "-m", "kgagent", "serve", "-w", workspace, "--port", 0, stderr=subprocess.PIPE
    )
    assert process.stderr
    [port] = re.findall(rb"127\.0\.0\.1:(\d+)", process.stderr.readline())
    connection, (method, path) = http.client.HTTPConnection("127.0.0.1", int(port)), route.split()

    def ask(call: Call) -> None:
        if method == "GET":
            connection.request(method, f"{path}?{urlencode(call)}")
        else:
            connection.request(method, path, json.dumps(call).encode(), {"Content-Type": "application/json"})
        response = connection.getresponse()
        if (answer := response.read()) and response.status != 200:
            raise RuntimeError(f"{route}: {answer.decode()}")

    return _served(started, process, ask, calls)


def mcp(workspace: Path, tool: str, calls: Sequence[Call]) -> Timing:
    started, process = _started("-m", "kgagent", "mcp", "-w", workspace, "--allow-writes")

    def send(**message: Any) -> None:
        assert process.stdin and process.stdout
        process.stdin.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")
        process.stdin.flush()
        if "id" in message:
            answer = json.loads(process.stdout.readline())
            if "error" in answer or answer["result"].get("isError"):
                raise RuntimeError(f"{tool}: {answer}")

    def ask(call: Call) -> None:
        confirmed = {"user_confirmed": True} if tool == "accept" else {}
        send(id=1, method="tools/call", params={"name": tool, "arguments": call | confirmed})

    client = {
        "protocolVersion": "2025-06-18",
        "capabilities": {},
        "clientInfo": {"name": "eval", "version": "1"},
    }
    send(id=0, method="initialize", params=client)
    send(method="notifications/initialized")
    return _served(started, process, ask, calls)


def _started(*arguments: object, **pipes: Any) -> tuple[float, "subprocess.Popen[bytes]"]:
    line = [sys.executable, *map(str, arguments)]
    return time.perf_counter(), subprocess.Popen(line, stdin=subprocess.PIPE, stdout=subprocess.PIPE, **pipes)


def _served(
    started: float, process: "subprocess.Popen[bytes]", ask: Callable[[Call], None], calls: Sequence[Call]
) -> Timing:
    times, last = [], started
    try:
        for call in calls:
            ask(call)
            times.append(time.perf_counter() - last)
            last += times[-1]
    finally:
        process.send_signal(signal.SIGKILL)
    return Timing(times[0], median(times[1:]) if times[1:] else None, awaited(process, started).megabytes)
