"""Graph-only checks over HTTP from many clients, while another client accepts facts."""

import asyncio
import re
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing
from itertools import cycle
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import orjson
import typer

from eval.metrics import report
from eval.ranking import triples
from kgagent import Agent

Bodies = Iterator[object]

# Accepts a second: none, a steady stream, and each as soon as the last is done.
_WRITERS = {"no writer": 0.0, "5 accepts a second": 5.0, "accepts without pause": float("inf")}


def main(
    data: Annotated[Path, typer.Option()],
    name: str = "codex-m",
    workspace: Annotated[Path | None, typer.Option(help="A workspace of that graph, to copy.")] = None,
    clients: int = 16,
    seconds: float = 10,
) -> None:
    """Run `kgagent serve`, check `valid` facts against it, and accept others one at a time."""
    facts = [
        dict(zip(("head", "relation", "tail"), fact, strict=True)) for fact in triples(data / name, "valid")
    ]
    np.random.default_rng(0).shuffle(facts)
    checks, accepts = cycle(facts[::2]), ({"claims": [fact]} for fact in facts[1::2])
    with tempfile.TemporaryDirectory() as home:
        folder = Path(home) / "workspace"
        if workspace:
            shutil.copytree(workspace, folder)
        else:
            Agent.create(folder, graph=data / name / "train.tsv.gz", names=data / name / "names.tsv").close()
        command = [sys.executable, "-m", "kgagent", "serve", "-w", str(folder), "--port", "0"]
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
            try:
                assert server.stderr
                if not (address := re.search(r"127\.0\.0\.1:(\d+)", line := server.stderr.readline())):
                    sys.exit(line)
                port = int(address[1])
                asyncio.run(_client(port, "/accept", accepts, 0))  # Loads the compiled loops of an update.
                for title, rate in _WRITERS.items():
                    report(
                        f"{name}, {title}", asyncio.run(_load(port, checks, accepts, clients, rate, seconds))
                    )
            finally:
                server.terminate()


async def _load(
    port: int, checks: Bodies, accepts: Bodies, clients: int, rate: float, seconds: float
) -> dict[str, float]:
    began = time.perf_counter()
    writers = [_client(port, "/accept", accepts, seconds, 1 / rate)] if rate else []
    times = await asyncio.gather(
        *(_client(port, "/check", checks, seconds) for _ in range(clients)), *writers
    )
    elapsed, waits = time.perf_counter() - began, np.concatenate(times[:clients]) * 1e3
    figures: dict[str, Any] = {"checks/s": len(waits) / elapsed}
    figures |= {f"p{share} ms": np.percentile(waits, share) for share in (50, 99)}
    if rate:
        figures |= {"accepts/s": len(times[-1]) / elapsed, "median accept ms": np.median(times[-1]) * 1e3}
    return figures


async def _client(port: int, path: str, bodies: Bodies, seconds: float, interval: float = 0) -> list[float]:
    """Post on one connection, once and then until time is up. Return the seconds that each took.

    It speaks bare HTTP, as a client library would take more of the shared cores than the server does.
    """
    reader, writer = await asyncio.open_connection("127.0.0.1", port)
    end, times = time.perf_counter() + seconds, []
    with closing(writer):
        for body in map(orjson.dumps, bodies):
            began = time.perf_counter()
            head = f"POST {path} HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n"
            writer.write(f"{head}Content-Length: {len(body)}\r\n\r\n".encode() + body)
            headers = await reader.readuntil(b"\r\n\r\n")
            answer = await reader.readexactly(int(re.findall(rb"content-length: (\d+)", headers)[0]))
            times.append(time.perf_counter() - began)
            record = orjson.loads(answer)
            if not (record.get("changed") or record.get("signals", {}).get("graph") is not None):
                sys.exit(f"{path} did no work: {answer.decode()}")
            if began + times[-1] >= end:
                break
            await asyncio.sleep(max(interval - times[-1], 0))
    return times
