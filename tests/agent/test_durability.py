import gc
import random
import shutil
import sqlite3
import subprocess
import sys
import tempfile
import threading
import time
import weakref
from concurrent.futures import CancelledError, ThreadPoolExecutor
from pathlib import Path

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule, run_state_machine_as_test

from kgagent import Agent, WorkspaceError, progress
from kgagent.cores import threads
from kgagent.curate.history import facts_at
from kgagent.store import schema
from kgagent.store import workspace as store

TRIPLES = st.tuples(
    st.sampled_from(["Lyon", "Ghent", "Metz"]),
    st.sampled_from(["located in", "twinned with"]),
    st.sampled_from(["France", "Belgium", "Metz"]),
)
PROBES = [(head, "continent", "Europe") for head in ("Lyon", "Ghent", "Metz")]

WRITER = """
import itertools, sys
from kgagent import Agent
agent = Agent.open(sys.argv[1], llm=None)
for n in itertools.count(agent.version):
    facts = [(f"town {n}", "located in", "France"), (f"town {n}", "continent", "Europe")]
    print(agent.accept(facts).version, flush=True)
"""


def facts(agent):
    graph = agent.knowledge.graph
    return {graph.fact(*row) for row in graph.triples.tolist()}


def assert_whole(folder, at_least):
    """Each version of WRITER is there with both its facts and its vector, or not at all."""
    with Agent.open(folder, llm=None) as agent:
        assert agent.version >= at_least
        towns = [fact for fact in facts(agent) if fact[0].startswith("town ")]
        assert len(towns) == 2 * (agent.version - 1)
        assert facts(agent) == {
            fact.triple for fact in facts_at(store.Workspace(agent.folder), agent.version)
        }
        if towns:
            assert agent.predict(f"town {agent.version - 1}", "borders", limit=1)


def test_any_history_equals_a_plain_set(built_workspace, tmp_path):
    class History(RuleBasedStateMachine):
        def __init__(self):
            super().__init__()
            self.folder = shutil.copytree(built_workspace, Path(tempfile.mkdtemp(dir=tmp_path)) / "copy")
            self.agent = Agent.open(self.folder, llm=None)
            self.sets = {1: facts(self.agent)}
            self.verdicts = {}

        def record(self, receipt, expected):
            assert self.sets.setdefault(receipt.version, expected) == expected

        @rule(triples=st.lists(TRIPLES, min_size=1, max_size=3))
        def accept(self, triples):
            before = self.sets[self.agent.version]
            self.record(self.agent.accept(triples), before | set(triples))

        @rule(triples=st.lists(TRIPLES, min_size=1, max_size=3))
        def remove(self, triples):
            before = self.sets[self.agent.version]
            self.record(self.agent.remove(triples), before - set(triples))

        @rule(data=st.data())
        def rollback(self, data):
            version = data.draw(st.sampled_from(sorted(self.sets)))
            receipt = self.agent.rollback(version)
            self.record(receipt, self.sets[version])
            self.verdicts[receipt.version] = self.verdicts[version]

        @rule()
        def reopen(self):
            self.agent.close()
            self.agent = Agent.open(self.folder, llm=None)

        @invariant()
        def memory_and_disk_agree_with_the_set(self):
            version, verdicts = self.agent.version, self.agent.verify(PROBES)
            assert facts(self.agent) == self.sets[version]
            assert {fact.triple for fact in facts_at(store.Workspace(self.folder), version)} == self.sets[
                version
            ]
            assert self.verdicts.setdefault(version, verdicts) == verdicts

    chosen = settings(max_examples=12, stateful_step_count=15, deadline=None, derandomize=True)
    run_state_machine_as_test(History, settings=chosen)


def test_a_writer_killed_at_any_moment_loses_nothing(workspace):
    moments = random.Random(0)
    for _ in range(6):
        with subprocess.Popen([sys.executable, "-c", WRITER, workspace], stdout=subprocess.PIPE) as writer:
            first = writer.stdout.readline()
            time.sleep(moments.uniform(0, 0.15))
            writer.kill()
            acknowledged = max(map(int, (first + writer.stdout.read()).split()))
        assert_whole(workspace, acknowledged)


@pytest.mark.skipif(sys.platform == "win32", reason="needs a limit on file size")
def test_a_full_disk_changes_nothing(workspace):
    # A limit on the size of files makes writes fail part-way, as a full disk does.
    limit = "import resource\nresource.setrlimit(resource.RLIMIT_FSIZE, (300_000, 300_000))\nfor n in"
    Agent.open(workspace, llm=None).accept([("Lyon", "near", "Geneva")])  # Compiles what WRITER needs.
    Agent.open(workspace, llm=None).rollback(1)
    script = WRITER.replace("for n in", limit)
    run = subprocess.run([sys.executable, "-c", script, workspace], capture_output=True, text=True)
    assert "WorkspaceError" in run.stderr and "disk space" in run.stderr
    agent = Agent.open(workspace, llm=None)
    assert agent.version == max([3, *map(int, run.stdout.split())])
    assert sum(head.startswith("town ") for head, _, _ in facts(agent)) == 2 * (agent.version - 3)
    assert agent.accept([("Metz", "located in", "France")]).changed


def test_writers_take_turns_and_readers_keep_up(workspace):
    reader = Agent.open(workspace, llm=None)

    def write(n):
        return Agent.open(workspace, llm=None).accept([(f"town {n}", "located in", "France")]).version

    with ThreadPoolExecutor(4) as pool:
        versions = pool.map(write, range(8))
        assert reader.check("Lyon", "continent", "Europe").verdict == "supported"
        assert sorted(versions) == list(range(2, 10))
    assert reader.verify(PROBES) == Agent.open(workspace, llm=None).verify(PROBES)
    assert {
        one.reason for one in reader.verify([(f"town {n}", "located in", "France") for n in range(8)])
    } == {"in graph"}


def test_a_second_writer_is_told_while_readers_go_on(workspace, monkeypatch):
    monkeypatch.setattr(store, "WAIT_SECONDS", 0.05)
    agent = Agent.open(workspace, llm=None)
    with store.Workspace(workspace).writing():
        assert agent.check(*PROBES[0]).verdict == "supported"
        with pytest.raises(WorkspaceError, match="another writer"):
            agent.accept([PROBES[0]])


def test_an_interrupted_init_leaves_no_workspace(tmp_path, monkeypatch):
    def interrupt(*arguments):
        shutil.copytree(tmp_path / "new", tmp_path / "killed")
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr("kgagent.curate.building.first_change", interrupt)
        Agent.create(tmp_path / "new", graph=PROBES)
    assert not (tmp_path / "new").exists()
    with pytest.raises(WorkspaceError, match="never finished"):
        Agent.open(tmp_path / "killed")
    assert Agent.create(tmp_path / "killed", graph=PROBES).version == 1


def test_a_damaged_model_file_is_named_and_refresh_mends_it(workspace):
    [file] = (workspace / "models").iterdir()
    data = bytearray(file.read_bytes())
    data[-100] ^= 1
    file.write_bytes(data)
    agent = Agent.open(workspace, llm=None)
    with pytest.raises(WorkspaceError, match=f"{file.name} is damaged.*kgagent refresh"):
        agent.check(*PROBES[0])
    agent.refresh()
    assert agent.check(*PROBES[0]).verdict == "supported"


def test_a_damaged_database_is_named(workspace):
    (workspace / store.DATABASE).write_text("not a database" * 100)
    with pytest.raises(WorkspaceError, match="damaged workspace"):
        Agent.open(workspace)


def test_a_migration_is_all_or_nothing_and_a_newer_format_is_refused(workspace, monkeypatch):
    current = schema.MIGRATIONS
    monkeypatch.setattr(schema, "MIGRATIONS", [*current, "CREATE TABLE notes (text); no such statement"])
    with pytest.raises(WorkspaceError):
        Agent.open(workspace)
    monkeypatch.setattr(schema, "MIGRATIONS", [*current, "CREATE TABLE notes (text)"])
    assert Agent.open(workspace).version == 1
    assert sqlite3.connect(workspace / store.DATABASE).execute("SELECT * FROM notes").fetchall() == []
    monkeypatch.setattr(schema, "MIGRATIONS", current)
    with pytest.raises(WorkspaceError, match="Upgrade kgagent"):
        Agent.open(workspace)


def test_init_deletes_nothing_that_it_did_not_make(tmp_path):
    (tmp_path / "documents").mkdir()
    (tmp_path / "documents/notes.txt").write_text("Mine.")
    (tmp_path / store.DATABASE).touch()
    for attempt in Agent.open, Agent.create:
        with pytest.raises(WorkspaceError):
            attempt(tmp_path)
    assert (tmp_path / "documents/notes.txt").exists() and not (tmp_path / store.DATABASE).read_bytes()


def test_an_interrupt_stops_the_other_threads_at_their_next_step():
    started = threading.Event()

    def endless():
        with progress.task("Training") as advance:
            while True:
                started.set()
                advance(1)

    with pytest.raises(KeyboardInterrupt), threads(1) as pool:
        running, waiting = pool.submit(endless), pool.submit(endless)
        started.wait()
        raise KeyboardInterrupt
    assert isinstance(running.exception(), CancelledError) and waiting.cancelled()


def test_an_old_versions_models_are_freed_without_the_collector(agent):
    dated = {"head": "Lyon", "relation": "continent", "tail": "Europe", "valid_from": "1990"}
    agent.accept([dated])
    gc.disable()
    try:
        agent.verify([dated, ("Lyonn", "borders", "Spain"), ("Albert Einstein", "born in", "Vienna")])
        agent.predict("Lyon", "continent")
        old = [
            weakref.ref(agent.knowledge.graph),
            weakref.ref(agent.knowledge.snapshot.models["embedding.entities"]),
        ]
        agent.accept([("Metz", "located in", "France")])
        assert [one() is None for one in old] == [True, True]
    finally:
        gc.enable()
