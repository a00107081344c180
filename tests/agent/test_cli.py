import json
import socket
import subprocess
import sys

import pytest

from kgagent import Agent

CLAIMS = (
    "head,relation,tail,note\nLyon,continent,Europe,a\nAlbert Einstein,born in,Vienna,b\nAnn,likes,Bo,c\n"
)


@pytest.fixture
def claims(tmp_path):
    (tmp_path / "claims.csv").write_text(CLAIMS)
    return tmp_path / "claims.csv"


def test_verify_writes_verdicts_kept_rows_and_a_summary(kgagent_command, workspace, claims, tmp_path):
    run = kgagent_command(
        "verify", claims, "-w", workspace, "-o", "out.jsonl", "--keep", "kept.csv", "--accept"
    )
    assert (run.returncode, run.stdout) == (0, "")
    rows = [json.loads(line) for line in (tmp_path / "out.jsonl").read_text("utf-8").splitlines()]
    assert [(row["verdict"], row["note"]) for row in rows] == [
        ("supported", "a"),
        ("refuted", "b"),
        ("uncertain", "c"),
    ]
    assert (tmp_path / "kept.csv").read_text().splitlines() == CLAIMS.splitlines()[:2]
    for part in (
        "1 supported",
        "1 inferred",
        "3 graph",
        "LLM: no calls",
        "1 refuted and 1 uncertain",
        "1 fact added",
    ):
        assert part in run.stderr
    assert sorted(path.name for path in tmp_path.iterdir()) == [
        "claims.csv",
        "kept.csv",
        "out.jsonl",
        "workspace",
    ]


def test_a_pipe_with_a_short_row_exits_with_1(kgagent_command, workspace):
    run = kgagent_command("verify", "-", "-w", workspace, stdin="Lyon\tcontinent\tEurope\nLyon\tcontinent\n")
    assert run.returncode == 1
    assert [json.loads(line)["verdict"] for line in run.stdout.splitlines()] == ["supported", "error"]
    assert "<stdin>:2" in run.stderr


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("verify absent.tsv", "absent.tsv"),
        ("verify claims.csv -o claims.csv", "would overwrite"),
        ("verify claims.csv -o out.txt", ".jsonl"),
        ("verify - --docs . -o claims.csv", "would overwrite a file in"),
        ("verify claims.csv -w absent", "kgagent init"),
        ("verify claims.csv --llm gpt", "does not name an LLM"),
        ("verify claims.csv --as-of soon", "not a date"),
        ("init workspace --graph claims.csv", "a workspace already"),
        ("init new --graph claims.csv --docs absent", "absent"),
        ("rollback 7 -w workspace", "versions 1 to 1"),
    ],
)
def test_what_cannot_run_says_why_in_one_line(kgagent_command, workspace, claims, arguments, words):
    run = kgagent_command(*arguments.split())
    assert run.returncode == 2
    assert words in run.stderr and len(run.stderr.splitlines()) == 1
    assert claims.read_text() == CLAIMS and Agent.open(workspace).version == 1
    assert sorted(path.name for path in claims.parent.iterdir()) == ["claims.csv", "workspace"]


def test_an_unreachable_llm_is_one_line_and_the_verdicts_stand(kgagent_command, workspace, claims):
    with socket.socket() as ours:  # Bound but not listening, so connections are refused.
        ours.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{ours.getsockname()[1]}/v1"
        run = kgagent_command("verify", claims, "-w", workspace, "--llm", url)
    errors = [line for line in run.stderr.splitlines() if line.startswith("error")]
    assert (run.returncode, len(run.stdout.splitlines()), len(errors)) == (1, 3, 1)
    assert "127.0.0.1" in errors[0] and "Traceback" not in run.stderr


def test_check_takes_a_negative_number_and_prints_text_as_text(kgagent_command, workspace):
    run = kgagent_command("check", "Mi\x1b[2Jke", "age", "-1", "-w", workspace)
    assert run.returncode == 0
    assert "| age | -1" in run.stdout and "\x1b" not in run.stdout


def test_a_curators_round(kgagent_command, workspace, claims, tmp_path):
    def output(*arguments):
        run = kgagent_command(*arguments, "-w", workspace)
        assert run.returncode == 0, run.stderr
        return run.stdout

    output("verify", claims, "-o", "verdicts.csv")
    assert "1 fact added" in output("accept", "verdicts.csv", "--why", "checked")
    assert output("diff", 1, 2) == "+ Lyon | continent | Europe\n"
    assert "Version 3" in output("rollback", 1)
    assert [line.split("\t")[3] for line in output("log").splitlines()] == ["init", "accept", "rollback"]
    output("export", "-o", "graph.ttl", "--at", 2)
    assert "checked" in (tmp_path / "graph.ttl").read_text("utf-8")


def test_the_demo_shows_each_kind_of_verdict(kgagent_command):
    run = kgagent_command("demo")
    assert run.returncode == 0, run.stderr
    for reason in ("quoted", "inferred", "contradicted", "reversed", "no evidence"):
        assert f"({reason})" in run.stdout
    assert "LLM: no calls" not in run.stderr
    assert "Try next" in run.stdout


@pytest.mark.parametrize(
    ("arguments", "absent"),
    [
        ("--help", "numpy pydantic torch langchain"),
        (
            "check Lyon continent Europe -w workspace",
            "torch transformers langchain langchain_core lightgbm faiss",
        ),
        ("accept claims.csv -w workspace", "torch transformers langchain langchain_core lightgbm faiss"),
    ],
)
def test_heavy_imports_wait(workspace, claims, arguments, absent):
    command = [sys.executable, "-X", "importtime", "-m", "kgagent", *arguments.split()]
    run = subprocess.run(command, cwd=workspace.parent, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in run.stderr.splitlines()}
    assert "typer" in imported and imported.isdisjoint(absent.split())


def test_a_workspaces_encoding_is_used(kgagent_command, workspace, claims):
    (workspace / "settings.toml").write_text('encoding = "cp1252"')
    claims.write_text("Málaga,continent,Europe\n", "cp1252")
    assert json.loads(kgagent_command("verify", claims, "-w", workspace).stdout)["reason"] == "in graph"
