"""The SQLite file under the store, and its format."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from endoscore.edge.store.migrations import MIGRATIONS
from endoscore.edge.store.patients import search_text
from endoscore.errors import StoreError

FILE_NAME = "endoscore.db"


@contextmanager
def explained(data: Path) -> Iterator[None]:
    try:
        yield
    except (sqlite3.Error, OSError) as error:
        raise StoreError(f"{data}: the store failed ({error}). Check the disk.") from error


def _migrate(connection: sqlite3.Connection, data: Path, migrations: tuple[str, ...]) -> None:
    def version() -> int:
        return connection.execute("PRAGMA user_version").fetchone()[0]

    if version() > len(migrations):
        raise StoreError(f"{data}: written by a newer endoscore. Upgrade this one.")
    if version() == len(migrations):
        return
    with connection:
        connection.execute("BEGIN IMMEDIATE")  # another process may be doing the same
        for script in migrations[version() :]:
            for statement in script.split(";\n"):
                connection.execute(statement)
        connection.execute(f"PRAGMA user_version = {len(migrations)}")


def connect(path: Path, migrations: tuple[str, ...] = MIGRATIONS) -> sqlite3.Connection:
    data = path.parent
    with explained(data):
        if not path.exists():
            path.touch(0o600)
        connection = sqlite3.connect(path, 10, isolation_level=None, check_same_thread=False)
        connection.row_factory = sqlite3.Row
        connection.execute("PRAGMA journal_mode = WAL")
        connection.execute("PRAGMA synchronous = FULL")  # a commit outlasts a power cut
        connection.execute("PRAGMA foreign_keys = ON")
        connection.execute("PRAGMA secure_delete = ON")
        connection.create_function("search_text", 3, search_text)  # for a migration
        _migrate(connection, data, migrations)
    return connection
