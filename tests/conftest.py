import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import kgagent
from kgagent import Agent

DEMO = Path(kgagent.__file__).with_name("demo")

for name in list(os.environ):
    if name.startswith(("KGAGENT_", "OPENAI_", "LANGSMITH_", "LANGCHAIN_")) and "TEST" not in name:
        del os.environ[name]


@pytest.fixture(scope="session")
def demo_files():
    return DEMO


@pytest.fixture(scope="session")
def built_workspace(tmp_path_factory):
    """The demo's graph, with no documents. Copy it before writing."""
    folder = tmp_path_factory.mktemp("built") / "workspace"
    Agent.create(folder, graph=DEMO / "graph.tsv", names=DEMO / "names.tsv", llm=None).close()
    return folder


@pytest.fixture
def workspace(built_workspace, tmp_path):
    return shutil.copytree(built_workspace, tmp_path / "workspace")


@pytest.fixture
def agent(workspace):
    with Agent.open(workspace, llm=None) as agent:
        yield agent


@pytest.fixture
def kgagent_command(tmp_path):
    """Run the real command in the test's folder."""

    def run(*arguments, stdin=None):
        command = [sys.executable, "-m", "kgagent", *map(str, arguments)]
        return subprocess.run(command, cwd=tmp_path, input=stdin, capture_output=True, text=True, timeout=500)

    return run


def pytest_make_parametrize_id(val, argname):
    """Compressed bytes hold the time, and parallel workers must agree on the tests' names."""
    return argname if isinstance(val, bytes) else None
