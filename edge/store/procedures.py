"""Stored procedures: a timeline and some pictures each, written as they happen."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Literal

from edge.scoring.timeline import Summary, summarise, unpack
from edge.store.database import connect, explained
from engines.disk import sync_folder, write_whole
from engines.manifest import Manifest
from engines.runner import Array

State = Literal["recording", "finished", "interrupted"]
PictureKind = Literal["candidate", "freeze", "photograph"]


@dataclass(frozen=True)
class Picture:
    time: float
    kind: PictureKind
    path: Path


@dataclass(frozen=True)
class Procedure:
    id: int
    started: str
    state: State
    engine: str
    site: str | None
    manifest: Manifest
    summary: Summary


class Store:
    """One connection, for one thread at a time."""

    def __init__(self, data: Path) -> None:
        self.data = data
        self._connection = connect(data)

    def close(self) -> None:
        self._connection.close()

    @contextmanager
    def transaction(self) -> Iterator[sqlite3.Connection]:
        with explained(self.data), self._connection:
            yield self._connection

    def _rows(self, query: str, *values: object) -> list[sqlite3.Row]:
        with self.transaction() as database:
            return database.execute(query, values).fetchall()

    def start(self, engine: str, site: str | None, manifest: Manifest) -> int:
        started = datetime.now().astimezone().isoformat(timespec="seconds")
        [row] = self._rows(
            "INSERT INTO procedures (started, state, engine, site, manifest)"
            " VALUES (?, 'recording', ?, ?, ?) RETURNING id",
            *(started, engine, site, manifest.model_dump_json()),
        )
        return row["id"]

    def add_readings(self, procedure: int, packed: bytes) -> None:
        self._rows("INSERT INTO timeline VALUES (?, ?)", procedure, packed)

    def add_picture(self, procedure: int, time: float, kind: PictureKind, jpeg: bytes) -> None:
        """The file is whole before any row names it."""
        file = Path("pictures", str(procedure), f"{round(time * 1000):08}-{kind}.jpg")
        folder = self.data / file.parent
        with explained(self.data):
            if not folder.exists():
                folder.mkdir(0o700, parents=True)
                sync_folder(folder.parent)
            write_whole(self.data / file, jpeg)
        values = procedure, time, kind, file.as_posix()
        self._rows("INSERT OR REPLACE INTO pictures VALUES (?, ?, ?, ?)", *values)

    def end(self, procedure: int, state: State) -> Summary:
        summary = self.get(procedure).summary
        values = state, summary.model_dump_json(), procedure
        self._rows("UPDATE procedures SET state = ?, summary = ? WHERE id = ?", *values)
        return summary

    def unfinished(self) -> list[int]:
        return [row["id"] for row in self._rows("SELECT id FROM procedures WHERE summary IS NULL")]

    def timeline(self, procedure: int) -> Array:
        query = "SELECT readings FROM timeline WHERE procedure = ? ORDER BY rowid"
        return unpack(b"".join(row["readings"] for row in self._rows(query, procedure)))

    def pictures(self, procedure: int) -> list[Picture]:
        rows = self._rows("SELECT * FROM pictures WHERE procedure = ? ORDER BY time", procedure)
        return [Picture(row["time"], row["kind"], self.data / row["file"]) for row in rows]

    def _procedure(self, row: sqlite3.Row) -> Procedure:
        manifest = Manifest.model_validate_json(row["manifest"])
        if row["summary"]:
            summary = Summary.model_validate_json(row["summary"])
        else:
            kept = [one.time for one in self.pictures(row["id"]) if one.kind == "candidate"]
            summary = summarise(self.timeline(row["id"]), kept, manifest)
        columns = (row[name] for name in ("id", "started", "state", "engine", "site"))
        return Procedure(*columns, manifest, summary)  # type: ignore[call-arg]

    def get(self, procedure: int) -> Procedure:
        [row] = self._rows("SELECT * FROM procedures WHERE id = ?", procedure)
        return self._procedure(row)

    def newest_first(self) -> Iterator[Procedure]:
        return map(self._procedure, self._rows("SELECT * FROM procedures ORDER BY id DESC"))
