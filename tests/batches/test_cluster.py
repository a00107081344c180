import os
import signal
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest

from kgagent import Agent, InputError, progress
from kgagent.formats.verdict_files import verdict_line
from kgagent.verify import cluster
from tests.model_server import ModelServer, judges


@pytest.fixture(scope="module")
def ray():
    with cluster.connected(cluster.PRIVATE):
        import ray

        yield ray


def test_a_private_cluster_stays_on_loopback_and_has_no_server_that_probes_clouds(ray):
    node = ray._private.worker._global_node
    assert node.node_ip_address == "127.0.0.1" and node.gcs_address.startswith("127.0.0.1:")
    assert "raylet" in node.all_processes and "dashboard" not in node.all_processes


@pytest.mark.usefixtures("small_chunks")
def test_a_killed_worker_changes_no_byte_and_costs_no_call(ray, workspace, claims):
    killed, copies = [], set()

    def workers():
        return [one for one in ray._private.state.actors().values() if "_Worker" in one["ActorClassName"]]

    def kill_workers(steps):
        if not killed:
            copies.update(Path(tempfile.gettempdir()).glob("kgagent-*/workspace"))
            killed.extend(one["Pid"] for one in workers() if one["State"] == "ALIVE")
            for worker in killed:
                os.kill(worker, signal.SIGKILL)

    @contextmanager
    def listener(title, total):
        yield kill_workers

    with ModelServer() as server:
        server.default = judges("true", 0.9)
        agent = Agent.open(workspace, llm=server.url, llm_budget=5)
        token = progress.listener.set(listener)
        try:
            shared = agent.verify(claims, ray="auto")
        finally:
            progress.listener.reset(token)
        alone = agent.verify(claims)
    assert [*map(verdict_line, shared)] == [*map(verdict_line, alone)]
    assert len(server.requests) == shared.summary.llm_calls == alone.summary.llm_cached == 5
    assert sum(int(one["NumRestarts"]) for one in workers()) == len(killed) > 0
    assert len(workers()) <= ray.cluster_resources()["CPU"]
    assert copies and not any(copy.exists() for copy in copies)


def test_the_bare_option_starts_a_cluster_of_its_own(ray, agent, claims, kgagent_command, monkeypatch):
    monkeypatch.setenv("RAY_ADDRESS", ray.get_runtime_context().gcs_address)
    done = kgagent_command("verify", "--ray", claims, "-w", agent.folder)
    assert done.returncode == 1, done.stderr  # For the bad row.
    assert done.stdout.encode() == b"".join(map(verdict_line, agent.verify(claims)))
    assert len(ray._private.state.jobs()) == 1 and "Warning" not in done.stderr


def test_what_cannot_work_is_refused_first(ray, workspace, monkeypatch):
    agent, claim = Agent.open(workspace, llm=None), [("Lyon", "continent", "Europe")]
    with pytest.raises(InputError, match="already"):
        agent.verify(claim, ray=True)
    with pytest.raises(InputError, match="HOST:PORT"):
        agent.stream(claim, ray="ray://127.0.0.1:10001")
    with pytest.raises(InputError, match="--fetch"):
        Agent.open(workspace, fetch=True).stream(claim, ray="auto")
    monkeypatch.setattr(cluster, "find_spec", lambda name: None)
    with pytest.raises(InputError, match=r"pip install 'ray\[data\]"):
        agent.stream(claim, ray=True)
