import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

from kgagent import Agent
from kgagent.store.schema import MIGRATIONS

ARCHIVE = Path(__file__).parents[1] / "stored/format-1.tar.xz"


def stored_format(agent):
    with closing(sqlite3.connect(agent.folder / "workspace.sqlite")) as database:
        return database.execute("PRAGMA user_version").fetchone()[0]


def test_a_format_1_workspace_opens_whole(tmp_path):
    """Never rebuild the archive: it is what users have on their disks."""
    shutil.unpack_archive(ARCHIVE, tmp_path)
    agent = Agent.open(tmp_path / "format-1", llm=None)
    kinds = ["init", "teach", "accept", "remove", "accept", "rollback", "rules"]
    assert [version.kind for version in agent.log()] == kinds
    assert len(agent.knowledge.graph) == 560 and agent.knowledge.snapshot.fusion
    assert agent.diff(1, 7).added == [("n41", "parity", "odd", "1918", "")]
    assert agent.name("n12").aliases == ("a dozen",)
    assert agent.rules.list(limit=1)[0].status == "approved"
    assert agent.documents.search("twelve")[0].text == "A dozen is twelve of anything."

    assert stored_format(agent) == 1  # Reading locks no earlier release out.
    agent.documents.remove("dozen")
    claims = [
        ("n8", "parity", "even"),
        ("n9", "less than", "n3"),
        ("n8", "parity", "odd"),
        ("n41", "parity", "odd"),
    ]
    assert [one.reason for one in agent.verify(claims)] == ["inferred", "reversed", "rejected", "in graph"]
    assert agent.predict("n8", "parity")[0].tail == "even"
    assert agent.accept([("n42", "parity", "even")]).version == 8
    assert agent.rollback(4).removed == 2
    assert stored_format(agent) == len(MIGRATIONS)
