import io
import shutil
from importlib.resources import files

import pytest

from kgagent import Agent
from kgagent.chat import run


@pytest.fixture(scope="package")
def built(tmp_path_factory):
    """The demo's graph, with a second Paris and no documents."""
    folder, demo = tmp_path_factory.mktemp("chat"), files("kgagent") / "demo"
    more = {
        "graph.tsv": "paris-tx\tlocated in\tUnited States\nFranz Liszt\toccupation\tconductor\n",
        "names.tsv": "paris-tx\tParis, Texas\tcity\tSpringfield\nLyon\tLyon\tcity\tSpringfield\n",
    }
    for name, rows in more.items():
        (folder / name).write_text((demo / name).read_text("utf-8") + rows, "utf-8")
    Agent.create(folder / "ws", graph=folder / "graph.tsv", names=folder / "names.tsv", effort="fast").close()
    return folder / "ws"


@pytest.fixture
def workspace(built, tmp_path):
    return shutil.copytree(built, tmp_path / "ws")


@pytest.fixture
def chat(workspace, monkeypatch, capsys):
    """Run one sitting with these lines piped in, and return its output on one line."""

    def chat(*lines, llm=None):
        monkeypatch.setattr("sys.stdin", io.StringIO("".join(f"{line}\n" for line in lines)))
        with Agent.open(workspace, llm=llm, llm_budget=0) as agent:
            run(agent)
        return " ".join(capsys.readouterr().out.split())

    return chat
