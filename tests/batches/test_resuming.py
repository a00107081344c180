import json
import os
import re
import subprocess
import sys
import threading

import pytest

from kgagent import Agent, InputError
from kgagent.formats.verdict_files import verdict_line
from kgagent.verify.journal import Journal
from tests.model_server import ModelServer, judges

COMMAND = "from kgagent.verify import batch; batch.GRAPH_CHUNK = 50; from kgagent.cli import main; main()"


def started(folder, *arguments):
    command = [sys.executable, "-c", COMMAND, "verify", *map(str, arguments)]
    environment = os.environ | {"KGAGENT_LLM_CONCURRENCY": "1"}
    return subprocess.Popen(
        command, cwd=folder, env=environment, stdout=subprocess.PIPE, stderr=subprocess.PIPE
    )


def resumed(messages):
    return int(re.search(rb"Resumed: ([\d,]+)", messages)[1].replace(b",", b""))


def test_a_graph_run_that_is_killed_mid_line_does_only_the_rest(agent, claims, tmp_path):
    whole = b"".join(map(verdict_line, agent.verify(claims)))
    with started(tmp_path, claims, "-w", agent.folder) as killed:
        # The pipe holds the run back, so it is still writing.
        begun = b"".join(killed.stdout.readline() for _ in range(600)) + killed.stdout.read(30)
        killed.kill()
    assert whole.startswith(begun) and not begun.endswith(b"\n")
    output, messages = started(tmp_path, claims, "-w", agent.folder).communicate()
    assert output == whole and 600 <= resumed(messages) < 1000
    assert b"changed" not in messages and not list(tmp_path.glob("*.partial"))


def test_a_killed_run_without_a_workspace_pays_for_no_reply_twice(tmp_path):
    claims, output = tmp_path / "claims.tsv", tmp_path / "out.jsonl"
    claims.write_text("".join(f"Ann {number}\tlikes\tBob\n" for number in range(200)))
    asked, gone = threading.Event(), threading.Event()

    def unanswered(body):
        asked.set()
        gone.wait(60)
        return judges()

    with ModelServer() as server:
        server.script(*[judges()] * 6, unanswered)
        server.default = judges()
        arguments = claims, "-o", output, "--llm", server.url, "--llm-budget", 10
        with started(tmp_path, *arguments) as killed:
            assert asked.wait(300)
            killed.kill()
        gone.set()
        assert not output.exists()
        _, messages = started(tmp_path, *arguments).communicate()
        answered = [server.prompt(number) for number in range(len(server.requests)) if number != 6]
    assert len(answered) == len(set(answered)) == 10 and resumed(messages) == 200
    rows = [json.loads(line) for line in output.read_text().splitlines()]
    assert [row["head"] for row in rows] == [f"Ann {number}" for number in range(200)]
    assert sum("llm" in row["signals"] for row in rows) == 10


@pytest.mark.usefixtures("small_chunks")
def test_whatever_changed_since_is_worked_out_anew(agent, claims, tmp_path, caplog):
    def rerun(agent):
        run = agent.stream(claims, resume=tmp_path / "partial")
        assert [verdict for chunk in run for verdict in chunk] == agent.verify(claims)
        return run.summary.resumed

    caplog.set_level("INFO", "kgagent")
    assert (rerun(agent), rerun(agent)) == (0, 1000)
    assert "changed" not in caplog.text
    claims.write_bytes(claims.read_bytes().replace("é".encode(), b"e", 1))
    assert rerun(agent) == 950 and "changed" in caplog.text
    assert rerun(Agent.open(agent.folder, llm=None, prior=0.3)) == 0
    agent.accept([("Lyon", "continent", "Europe")])
    assert rerun(agent) == 0


@pytest.mark.usefixtures("small_chunks")
def test_a_file_that_changes_during_the_run_is_noticed(agent, claims):
    run = iter(agent.stream(claims))
    next(run)
    with claims.open("a") as file:
        file.write("1000,Lyon,continent,Europe\n")
    with pytest.raises(InputError, match="changed while"):
        list(run)


def test_a_journal_that_is_in_use_or_damaged_says_so(tmp_path, caplog):
    first = Journal(tmp_path, "context")
    first.put(b"key", b"result", whole=True)
    first.put(b"outage", b"result", whole=False)
    assert b"key" not in Journal(tmp_path, "context") and "Another run" in caplog.text
    first.close()
    later = Journal(tmp_path, "context")
    assert later[b"key"] == b"result" and b"outage" not in later
    later.close()
    (tmp_path / "journal.sqlite").write_bytes(b"damaged" * 1000)
    with pytest.raises(InputError, match=r"journal\.sqlite.*Delete it"):
        Journal(tmp_path, "context")


def test_a_run_leaves_the_work_of_another_alone(kgagent_command, workspace, tmp_path):
    (tmp_path / "one.tsv").write_text("Lyon\tcontinent\tEurope\n")
    (tmp_path / "out.jsonl.partial").mkdir()
    (tmp_path / "out.jsonl.partial/llm.sqlite").write_text("paid for")
    assert kgagent_command("verify", "one.tsv", "-w", workspace, "-o", "out.jsonl").returncode == 0
    assert (tmp_path / "out.jsonl.partial/llm.sqlite").exists()
