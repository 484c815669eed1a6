"""The SQLite file under the store, and its format."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from engines.errors import StoreError

FILE_NAME = "endoscore.db"

# Each entry takes the format one version further. A released entry never changes.
MIGRATIONS = (
    """
    CREATE TABLE procedures (
        id INTEGER PRIMARY KEY AUTOINCREMENT,  -- gives the order, which the clock cannot
        started TEXT NOT NULL,
        state TEXT NOT NULL,
        engine TEXT NOT NULL,
        site TEXT,
        manifest TEXT NOT NULL,  -- as it applied at the site
        summary TEXT  -- once it has ended
    );
    CREATE TABLE timeline (
        procedure INTEGER NOT NULL REFERENCES procedures ON DELETE CASCADE,
        readings BLOB NOT NULL
    );
    CREATE INDEX timeline_by_procedure ON timeline (procedure);
    CREATE TABLE pictures (
        procedure INTEGER NOT NULL REFERENCES procedures ON DELETE CASCADE,
        time REAL NOT NULL,
        kind TEXT NOT NULL,
        file TEXT NOT NULL,
        PRIMARY KEY (procedure, time, kind)
    );
    """,
)


@contextmanager
def explained(data: Path) -> Iterator[None]:
    try:
        yield
    except (sqlite3.Error, OSError) as error:
        raise StoreError(f"{data}: the store failed ({error}). Check the disk.") from error


def _migrate(connection: sqlite3.Connection, data: Path) -> None:
    def version() -> int:
        return connection.execute("PRAGMA user_version").fetchone()[0]

    if version() > len(MIGRATIONS):
        raise StoreError(f"{data}: written by a newer endoscore. Upgrade this one.")
    if version() == len(MIGRATIONS):
        return
    with connection:
        connection.execute("BEGIN IMMEDIATE")  # another process may be doing the same
        for script in MIGRATIONS[version() :]:
            for statement in script.split(";\n"):
                connection.execute(statement)
        connection.execute(f"PRAGMA user_version = {len(MIGRATIONS)}")


def connect(data: Path) -> sqlite3.Connection:
    path = data / FILE_NAME
    with explained(data):
        if not path.exists():
            path.touch(0o600)
        connection = sqlite3.connect(path, timeout=10, check_same_thread=False)
        connection.row_factory = sqlite3.Row
        connection.execute("PRAGMA journal_mode = WAL")
        connection.execute("PRAGMA synchronous = FULL")  # a commit outlasts a power cut
        connection.execute("PRAGMA foreign_keys = ON")
        _migrate(connection, data)
    return connection
