"""What a hub holds: enrolled boxes, their cases, and the newest release of each program."""

import io
import json
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import IO

from endoscore.disk import write_whole
from endoscore.edge.programs.interface import Labels
from endoscore.edge.sharing.annotations import write_dataset
from endoscore.edge.sharing.contribution import SharedCase, read_contribution
from endoscore.edge.store.database import connect, explained
from endoscore.engines.package import Package, release_name, releases_in
from endoscore.errors import InputError

FILE_NAME = "hub.db"
MIGRATIONS = (
    """
    CREATE TABLE boxes (key BLOB PRIMARY KEY, site TEXT NOT NULL);
    CREATE TABLE cases (
        id INTEGER PRIMARY KEY,
        site TEXT NOT NULL,
        name TEXT NOT NULL,
        patient TEXT NOT NULL,
        revision INTEGER NOT NULL,
        scale TEXT NOT NULL,
        UNIQUE (site, name)
    );
    CREATE TABLE pictures (
        owner INTEGER NOT NULL REFERENCES cases ON DELETE CASCADE,
        name TEXT NOT NULL,  -- the content's hash
        labels TEXT NOT NULL,
        content BLOB NOT NULL,
        PRIMARY KEY (owner, name)
    );
    CREATE TABLE withdrawn (patient TEXT PRIMARY KEY);  -- so that a resent file brings nobody back
    """,
)


class HubStore:
    """A hub's data folder."""

    def __init__(self, data: Path) -> None:
        self.data = data
        (data / "releases").mkdir(parents=True, exist_ok=True)

    @contextmanager
    def _database(self) -> Iterator[sqlite3.Connection]:
        with (
            explained(self.data),
            closing(connect(self.data / FILE_NAME, MIGRATIONS)) as opened,
            opened,
        ):
            opened.execute("BEGIN IMMEDIATE")
            yield opened

    def enrol(self, key: bytes, site: str) -> None:
        with self._database() as database:
            database.execute("INSERT OR REPLACE INTO boxes VALUES (?, ?)", (key, site))

    def enrolled(self) -> dict[bytes, str]:
        with self._database() as database:
            return dict(database.execute("SELECT key, site FROM boxes").fetchall())

    def take(self, file: IO[bytes]) -> int:
        """Store a contribution, and return how many of its pictures were new or regraded."""
        enrolled = self.enrolled()
        signer, contribution, files = read_contribution(file, enrolled)
        with self._database() as database:
            if not database.execute("SELECT 1 FROM boxes WHERE key = ?", [signer]).fetchone():
                raise InputError("its site has just been withdrawn.")
            for patient in contribution.withdrawn:
                _withdraw_patient(database, patient)
            return sum(
                _store(database, enrolled[signer], case, files) for case in contribution.cases
            )

    def withdrawn(self) -> set[str]:
        with self._database() as database:
            return {patient for [patient] in database.execute("SELECT patient FROM withdrawn")}

    def withdraw_patient(self, pseudonym: str) -> int:
        with self._database() as database:
            return _withdraw_patient(database, pseudonym)

    def withdraw_site(self, site: str) -> int:
        """Its boxes are unenrolled too, or their next contribution would undo this."""
        with self._database() as database:
            if not database.execute("DELETE FROM boxes WHERE site = ?", [site]).rowcount:
                raise InputError(f"no site is called {site!r}. See `endoscore hub list`.")
            return database.execute("DELETE FROM cases WHERE site = ?", [site]).rowcount

    def sites(self) -> list[sqlite3.Row]:
        query = """SELECT site, count(*) AS boxes,
            (SELECT count(DISTINCT patient) FROM cases WHERE site = boxes.site) AS patients,
            (SELECT count(DISTINCT pictures.name) FROM pictures JOIN cases ON id = owner
                WHERE site = boxes.site) AS pictures
            FROM boxes GROUP BY site"""
        with self._database() as database:
            return database.execute(query).fetchall()

    def write_dataset(self, out: Path, scale: str) -> int:
        def rows(database: sqlite3.Connection) -> Iterator[tuple[bytes, str, Labels]]:
            query = """SELECT content, labels, patient FROM pictures JOIN cases ON id = owner
                WHERE scale = ? COLLATE NOCASE ORDER BY pictures.name, id"""
            for content, labels, patient in database.execute(query, [scale]):
                yield content, ".jpg", {**json.loads(labels), "patient": patient}

        with self._database() as database:
            return write_dataset(out, rows(database))

    def publish(self, content: bytes) -> Package:
        """Each box checks the signer against its own keys. Here it only has to be whole."""
        package = Package.read(io.BytesIO(content), None)
        write_whole(self.data / "releases" / release_name(package), content)
        return package

    def release(self, program: str, newer_than: int) -> Path | None:
        by_version = releases_in(self.data / "releases", program)
        newest = max(by_version, default=0)
        return by_version.get(newest) if newest > newer_than else None


def _withdraw_patient(database: sqlite3.Connection, patient: str) -> int:
    database.execute("INSERT OR IGNORE INTO withdrawn VALUES (?)", [patient])
    return database.execute("DELETE FROM cases WHERE patient = ?", [patient]).rowcount


def _store(
    database: sqlite3.Connection, site: str, case: SharedCase, files: dict[str, bytes]
) -> int:
    which = "FROM cases WHERE site = ? AND name = ?"
    known = database.execute(f"SELECT revision {which}", (site, case.case)).fetchone()
    if known and known["revision"] >= case.revision:
        return 0
    database.execute(f"DELETE {which}", (site, case.case))
    if database.execute("SELECT 1 FROM withdrawn WHERE patient = ?", [case.patient]).fetchone():
        return 0
    values = site, case.case, case.patient, case.revision, case.scale
    owner = database.execute("INSERT INTO cases VALUES (NULL, ?, ?, ?, ?, ?)", values).lastrowid
    rows = [
        (owner, name, json.dumps(labels), files[name]) for name, labels in case.pictures.items()
    ]
    database.executemany("INSERT INTO pictures VALUES (?, ?, ?, ?)", rows)
    return len(rows)
