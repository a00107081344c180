import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from kgagent import Agent
from kgagent.store.schema import MIGRATIONS

STORED = Path(__file__).parents[1] / "stored"


def stored_format(agent):
    with closing(sqlite3.connect(agent.folder / "workspace.sqlite")) as database:
        return database.execute("PRAGMA user_version").fetchone()[0]


@pytest.mark.parametrize("number", range(1, len(MIGRATIONS) + 1))
def test_a_workspace_of_each_format_opens_whole(tmp_path, number):
    """Never rebuild an archive: it is what users have on their disks."""
    shutil.unpack_archive(STORED / f"format-{number}.tar.xz", tmp_path)
    agent = Agent.open(tmp_path / f"format-{number}", llm=None)
    kinds = ["init", "teach", "accept", "remove", "accept", "rollback", "rules"]
    assert [version.kind for version in agent.log()] == kinds
    assert len(agent.knowledge.graph) == 560 and agent.knowledge.snapshot.fusion
    assert agent.diff(1, 7).added == [("n41", "parity", "odd", "1918", "")]
    assert agent.name("n12").aliases == ("a dozen",)
    assert [agent.knowledge.linker.entity(text).name.id for text in ("Twelve", "A_DOZEN")] == ["n12"] * 2
    assert agent.knowledge.linker.near("twellve").id == "n12"
    assert agent.rules.list(limit=1)[0].status == "approved"
    assert agent.documents.search("twelve")[0].text == "A dozen is twelve of anything."

    assert stored_format(agent) == number  # Reading locks no earlier release out.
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
