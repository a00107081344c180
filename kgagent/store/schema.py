"""The tables of a workspace, and how older formats reach the current one."""

import sqlite3
from pathlib import Path

from kgagent.errors import WorkspaceError

# Rows are only ever appended. A version's state is the fold of the rows of its lineage,
# so a rollback is one row and nothing is lost.
_FORMAT_1 = """
CREATE TABLE versions (
    number INTEGER PRIMARY KEY, parent INTEGER, kind TEXT NOT NULL,
    who TEXT NOT NULL, at TEXT NOT NULL, why TEXT NOT NULL,
    added INTEGER NOT NULL, removed INTEGER NOT NULL, labels INTEGER NOT NULL,
    checkpoint TEXT, effort TEXT, forgets INTEGER NOT NULL
);
CREATE TABLE patches (version INTEGER PRIMARY KEY, arrays BLOB NOT NULL);
CREATE TABLE fusions (version INTEGER PRIMARY KEY, arrays BLOB NOT NULL);
CREATE TABLE books (version INTEGER PRIMARY KEY, entries BLOB NOT NULL);
CREATE TABLE events (
    version INTEGER NOT NULL, place INTEGER NOT NULL,
    head TEXT NOT NULL, relation TEXT NOT NULL, tail TEXT NOT NULL,
    valid_from TEXT NOT NULL, valid_to TEXT NOT NULL, added INTEGER NOT NULL, verdict TEXT,
    PRIMARY KEY (version, place)
) WITHOUT ROWID;
CREATE INDEX events_by_head ON events (head, relation, tail);
CREATE TABLE names (
    version INTEGER NOT NULL, id TEXT NOT NULL, name TEXT NOT NULL, description TEXT NOT NULL,
    aliases TEXT NOT NULL, types TEXT NOT NULL
);
CREATE INDEX names_by_version ON names (version);
CREATE TABLE declarations (
    version INTEGER NOT NULL, relation TEXT NOT NULL, kind TEXT NOT NULL, value TEXT NOT NULL,
    holds INTEGER NOT NULL
);
CREATE TABLE labels (
    number INTEGER PRIMARY KEY, version INTEGER NOT NULL,
    head TEXT NOT NULL, relation TEXT NOT NULL, tail TEXT NOT NULL,
    valid_from TEXT NOT NULL, valid_to TEXT NOT NULL,
    holds INTEGER, taught INTEGER NOT NULL, text TEXT, source TEXT, picked INTEGER NOT NULL
);
CREATE INDEX labels_by_version ON labels (version);
CREATE TABLE findings (label INTEGER PRIMARY KEY, stages BLOB NOT NULL)
"""

# Checkpoints hold names and the linker's index from here on. The tables are the same.
_FORMAT_2 = ""

MIGRATIONS = [_FORMAT_1, _FORMAT_2]
"""Script n takes format n to n + 1. A released script never changes: append another."""


def migrate(database: sqlite3.Connection, folder: Path) -> None:
    """Bring a database to the current format, all at once or not at all."""

    def found() -> int:
        return int(database.execute("PRAGMA user_version").fetchone()[0])

    if found() > len(MIGRATIONS):
        raise WorkspaceError(
            f"{folder} has format {found()}, and this kgagent reads up to {len(MIGRATIONS)}. Upgrade kgagent."
        )
    if any(MIGRATIONS[found() :]):  # Else it is read as it is, and its number rises with the next change.
        with database:
            database.execute("BEGIN IMMEDIATE")
            for script in MIGRATIONS[found() :]:
                for statement in script.split(";"):
                    database.execute(statement)
            database.execute(f"PRAGMA user_version = {len(MIGRATIONS)}")
