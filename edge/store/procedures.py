"""Stored procedures: a timeline and some pictures each, written as they happen."""

import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Literal, NamedTuple

from edge.scoring.timeline import Summary, summarise, unpack
from edge.store.database import connect, explained
from engines.disk import sync_folder, write_whole
from engines.errors import ReviewError
from engines.manifest import Manifest
from engines.runner import Array

State = Literal["recording", "finished", "interrupted"]
ReviewState = Literal["open", "signed", "amending", "discarded"]
PictureKind = Literal["candidate", "freeze", "photograph"]

PATIENT_WAITS_S = 3600  # a name entered longer ago may be someone who never came


class Picture(NamedTuple):
    time: float
    kind: PictureKind
    file: str  # within the data folder


@dataclass(frozen=True)
class Patient:
    number: str = ""
    name: str = ""
    born: str = ""


@dataclass(frozen=True)
class Procedure:
    id: int
    started: str
    state: State
    engine: str
    site: str | None
    manifest: Manifest
    summary: Summary
    patient: Patient
    review: ReviewState


def timestamp() -> str:
    return datetime.now().astimezone().isoformat(timespec="seconds")


class Store:
    """One connection, for one thread at a time."""

    def __init__(self, data: Path) -> None:
        self.data = data
        self._connection = connect(data)

    def close(self) -> None:
        self._connection.close()

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Make the calls inside all or nothing, with no other writer in between."""
        if self._connection.in_transaction:
            yield
            return
        with explained(self.data), self._connection:
            self._connection.execute("BEGIN IMMEDIATE")
            yield

    def rows(self, query: str, *values: object) -> list[sqlite3.Row]:
        with explained(self.data):
            return self._connection.execute(query, values).fetchall()

    def audit(self, actor: str, action: str, procedure: int | None = None) -> None:
        """Note who did what. No patient is ever named here."""
        self.rows(
            "INSERT INTO audit VALUES (NULL, ?, ?, ?, ?)", timestamp(), actor, action, procedure
        )

    def copy_to(self, path: Path) -> None:
        with explained(self.data), closing(sqlite3.connect(path)) as copy:
            self._connection.backup(copy)

    def waiting_patient(self) -> sqlite3.Row | None:
        query = (
            "SELECT number, name, born, search FROM next_patient WHERE ? - entered BETWEEN 0 AND ?"
        )
        return next(iter(self.rows(query, time.time(), PATIENT_WAITS_S)), None)

    def start(self, engine: str, site: str | None, manifest: Manifest) -> int:
        """Start a procedure. A patient who was entered beforehand belongs to this one alone."""
        with self.transaction():
            [row] = self.rows(
                "INSERT INTO procedures (started, state, engine, site, manifest, patient_number,"
                " patient_name, patient_born, search) VALUES (?, 'recording', ?, ?, ?, ?, ?, ?, ?)"
                " RETURNING id",
                *(timestamp(), engine, site, manifest.model_dump_json()),
                *(self.waiting_patient() or [""] * 4),
            )
            self.rows("DELETE FROM next_patient")
        return row["id"]

    def add_readings(self, procedure: int, packed: bytes) -> None:
        self.rows("INSERT INTO timeline VALUES (?, ?)", procedure, packed)

    def add_picture(self, procedure: int, at: float, kind: PictureKind, jpeg: bytes) -> None:
        """The file is whole before any row names it."""
        file = Path("pictures", str(procedure), f"{round(at * 1000):08}-{kind}.jpg")
        folder = self.data / file.parent
        with explained(self.data):
            if not folder.exists():
                folder.mkdir(0o700, parents=True)
                sync_folder(folder.parent)
            write_whole(self.data / file, jpeg)
        values = procedure, at, kind, file.as_posix()
        self.rows("INSERT OR REPLACE INTO pictures VALUES (?, ?, ?, ?)", *values)

    def end(self, procedure: int, state: State) -> Summary:
        summary = self.get(procedure).summary
        values = state, summary.model_dump_json(), procedure
        self.rows("UPDATE procedures SET state = ?, summary = ? WHERE id = ?", *values)
        return summary

    def unfinished(self) -> list[int]:
        return [row["id"] for row in self.rows("SELECT id FROM procedures WHERE summary IS NULL")]

    def timeline(self, procedure: int) -> Array:
        query = "SELECT readings FROM timeline WHERE procedure = ? ORDER BY rowid"
        return unpack(b"".join(row["readings"] for row in self.rows(query, procedure)))

    def pictures(self, procedure: int) -> list[Picture]:
        query = "SELECT time, kind, file FROM pictures WHERE procedure = ? ORDER BY time"
        return list(map(Picture._make, self.rows(query, procedure)))

    def _procedure(self, row: sqlite3.Row) -> Procedure:
        manifest = Manifest.model_validate_json(row["manifest"])
        if row["summary"]:
            summary = Summary.model_validate_json(row["summary"])
        else:
            kept = [one.time for one in self.pictures(row["id"]) if one.kind == "candidate"]
            summary = summarise(self.timeline(row["id"]), kept, manifest)
        columns = (row[name] for name in ("id", "started", "state", "engine", "site"))
        patient = Patient(row["patient_number"], row["patient_name"], row["patient_born"])
        return Procedure(*columns, manifest, summary, patient, row["review"])  # type: ignore[call-arg]

    def get(self, procedure: int) -> Procedure:
        for row in self.rows("SELECT * FROM procedures WHERE id = ?", min(procedure, 2**62)):
            return self._procedure(row)
        raise ReviewError(f"There is no case {procedure}.")

    def newest_first(self) -> Iterator[Procedure]:
        return map(
            self._procedure,
            self.rows("SELECT * FROM procedures WHERE review != 'discarded' ORDER BY id DESC"),
        )
