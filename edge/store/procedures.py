"""Stored procedures: a timeline and some pictures each, written as they happen."""

import hmac
import json
import sqlite3
import time
import uuid
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any, Literal

from endoscore.disk import sync_folder, write_whole
from endoscore.edge import clock
from endoscore.edge.programs.content import CaseContent, Item, Picture, PictureKind
from endoscore.edge.programs.interface import Program
from endoscore.edge.programs.registry import stored_program
from endoscore.edge.scoring.summary import Summary
from endoscore.edge.scoring.timeline import unpack
from endoscore.edge.store.database import FILE_NAME, connect, explained
from endoscore.edge.store.patients import PATIENT_COLUMNS, Patient
from endoscore.engines.manifest import Manifest
from endoscore.errors import ReviewError
from endoscore.schema import Array

State = Literal["recording", "finished", "interrupted"]
ReviewState = Literal["open", "signed", "amending", "discarded"]

PATIENT_WAITS_S = 3600  # a name entered longer ago may be someone who never came
LARGEST_ID = 2**62

_program = lru_cache(16)(stored_program)  # thousands of procedures share a few


@dataclass(frozen=True)
class Procedure:
    """A case's row in the store."""

    id: int
    uid: str  # random, and the root of every identifier that is exported
    started: str
    performed: str | None  # None while the date is in doubt
    state: State
    engine: str
    site: str | None
    review: ReviewState
    program: Program[Any]
    summary: Summary
    patient: Patient

    @property
    def has_typed_date(self) -> bool:
        return self.performed is not None and "T" not in self.performed

    @property
    def manifest(self) -> Manifest:
        return self.program.manifest


class Store:
    """One connection, for one thread at a time."""

    def __init__(self, data: Path, device: str = "box") -> None:
        """`device` is what the audit and the signatures say that this was done on."""
        self.data = data
        self.device = device
        self._connection = connect(data / FILE_NAME)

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
        """Run a statement. Only this package writes SQL, and it gives out typed rows."""
        with explained(self.data):
            return self._connection.execute(query, values).fetchall()

    def audit(self, actor: str, action: str, procedure: int | None = None) -> None:
        """Note who did what. No patient is ever named here."""
        values = clock.timestamp(), actor, action, procedure, self.device
        self.rows("INSERT INTO audit VALUES (NULL, ?, ?, ?, ?, ?)", *values)

    def copy_to(self, path: Path) -> None:
        with explained(self.data), closing(sqlite3.connect(path)) as copy:
            self._connection.backup(copy)

    @cached_property
    def _secret(self) -> bytes:
        return self.rows("SELECT pseudonyms FROM secret")[0][0]

    def pseudonym(self, kind: str, name: str) -> str:
        """Keyed, because a plain hash of a patient's number is easily reversed."""
        return hmac.new(self._secret, f"{kind} {name}".encode(), "sha256").hexdigest()[:24]

    def patient_pseudonym(self, number: str, case_uid: str) -> str:
        return self.pseudonym("patient", number.upper() or case_uid)

    def clock_is_trusted(self) -> bool:
        latest = self.rows("SELECT started FROM procedures ORDER BY id DESC LIMIT 1")
        return clock.is_trusted(latest[0][0] if latest else None)

    def expect_patient(self, patient: Patient) -> None:
        with self.transaction():
            self.rows("DELETE FROM next_patient")
            columns = "number, name, born, patient_order, search, entered"
            query = f"INSERT INTO next_patient ({columns}) VALUES (?, ?, ?, ?, ?, ?)"
            self.rows(query, *patient.columns(), time.time())

    def waiting_patient(self) -> Patient:
        query = "SELECT number, name, born, patient_order FROM next_patient"
        rows = self.rows(f"{query} WHERE ? - entered BETWEEN 0 AND ?", time.time(), PATIENT_WAITS_S)
        return Patient.of(*rows[0]) if rows else Patient()

    def start(self, engine: str, site: str | None, manifest: Manifest) -> int:
        """Start a procedure. A patient who was entered beforehand belongs to this one alone."""
        with self.transaction():
            # That patient is waiting for the endoscope, and not for a photograph or a slide.
            now = clock.timestamp()
            patient = self.waiting_patient() if manifest.LIVE else Patient()
            [row] = self.rows(
                "INSERT INTO procedures (state, uid, started, performed, engine, site, program,"
                f" manifest, {PATIENT_COLUMNS}) VALUES ('recording'{', ?' * 12}) RETURNING id",
                *(uuid.uuid4().hex, now, now if self.clock_is_trusted() else None, engine, site),
                *(manifest.program, manifest.model_dump_json(), *patient.columns()),
            )
            if manifest.LIVE:
                self.rows("DELETE FROM next_patient")
        return row["id"]

    def add_frame_results(self, procedure: int, packed: bytes) -> None:
        self.rows("INSERT INTO timeline VALUES (?, ?)", procedure, packed)

    def add_picture(
        self,
        procedure: int,
        at: float,
        kind: PictureKind,
        content: bytes,
        levels: tuple[int, ...] = (),
    ) -> None:
        """The file is whole before any row names it."""
        name = f"{round(at * 1000):08}-{kind}.{'png' if kind == 'original' else 'jpg'}"
        file = Path("pictures", str(procedure), name)
        folder = self.data / file.parent
        with explained(self.data):
            if not folder.exists():
                folder.mkdir(0o700, parents=True)
                sync_folder(folder.parent)
            write_whole(self.data / file, content)
        values = procedure, at, kind, file.as_posix(), "".join(map(str, levels))
        self.rows("INSERT OR REPLACE INTO pictures VALUES (?, ?, ?, ?, ?)", *values)

    def put_item(self, procedure: int, number: int, at: float, content: dict[str, Any]) -> None:
        values = procedure, number, at, json.dumps(content)
        self.rows("INSERT OR REPLACE INTO items VALUES (?, ?, ?, ?)", *values)

    def next_item(self, procedure: int) -> int:
        query = "SELECT coalesce(max(number), 0) + 1 FROM items WHERE procedure = ?"
        return self.rows(query, procedure)[0][0]

    def items(self, procedure: int) -> list[Item]:
        query = "SELECT number, time, content FROM items WHERE procedure = ? ORDER BY number"
        return [Item(row[0], row[1], json.loads(row[2])) for row in self.rows(query, procedure)]

    def content(self, procedure: Procedure, timeline: Array | None = None) -> CaseContent:
        """A caller that has the timeline passes it, because an hour's is slow to read."""
        timeline = self.timeline(procedure.id) if timeline is None else timeline
        pictures = self.pictures(procedure.id)
        items = self.items(procedure.id)
        booked_as = procedure.patient.booked_as
        return CaseContent(
            procedure.engine, procedure.summary, timeline, pictures, items, booked_as
        )

    def remove_picture(self, procedure: int, at: float) -> None:
        """Forget a picture. Its file is the caller's to delete, once this is committed."""
        self.rows("DELETE FROM pictures WHERE procedure = ? AND time = ?", procedure, at)

    def _summarise(self, procedure: int, program: Program[Any]) -> Summary:
        kept = [picture.time for picture in self.pictures(procedure) if picture.kind == "candidate"]
        return program.summarise(self.timeline(procedure), kept)

    def end(self, procedure: int, state: State) -> Summary:
        summary = self._summarise(procedure, self.get(procedure).program)
        values = state, summary.model_dump_json(), procedure
        self.rows("UPDATE procedures SET state = ?, summary = ? WHERE id = ?", *values)
        return summary

    def unfinished(self) -> list[int]:
        return [row["id"] for row in self.rows("SELECT id FROM procedures WHERE summary IS NULL")]

    def timeline(self, procedure: int) -> Array:
        query = "SELECT readings FROM timeline WHERE procedure = ? ORDER BY rowid"
        return unpack(b"".join(row["readings"] for row in self.rows(query, procedure)))

    def pictures(self, procedure: int) -> list[Picture]:
        query = "SELECT time, kind, file, levels FROM pictures WHERE procedure = ? ORDER BY time"
        return list(map(Picture._make, self.rows(query, procedure)))

    def picture_near(self, procedure: int, at: float | None) -> str | None:
        near = "procedure = ? AND kind != 'original' AND abs(time - ?2) < 3 ORDER BY abs(time - ?2)"
        rows = self.rows(
            f"SELECT file FROM pictures WHERE {near} LIMIT 1", min(procedure, LARGEST_ID), at
        )
        return rows[0]["file"] if rows else None

    def _procedure(self, row: sqlite3.Row, so_far: bool = True) -> Procedure:
        program = _program(row["manifest"])
        if row["summary"]:
            summary = Summary.model_validate_json(row["summary"])
        elif so_far:
            summary = self._summarise(row["id"], program)
        else:
            summary = program.summarise(unpack(b""), ())
        names = "id", "uid", "started", "performed", "state", "engine", "site", "review"
        patient = Patient.of(
            *(row[f"patient_{name}"] for name in ("number", "name", "born", "order"))
        )
        columns = {name: row[name] for name in names}
        return Procedure(**columns, program=program, summary=summary, patient=patient)

    def get(self, procedure: int) -> Procedure:
        """One that is still being recorded has an empty summary."""
        for row in self.rows("SELECT * FROM procedures WHERE id = ?", min(procedure, LARGEST_ID)):
            return self._procedure(row, so_far=False)
        raise ReviewError(f"There is no case {procedure}.")

    def before(self, procedure: int) -> Procedure | None:
        query = "SELECT id FROM procedures WHERE id < ? ORDER BY id DESC LIMIT 1"
        return next((self.get(row["id"]) for row in self.rows(query, procedure)), None)

    def newest_first(self) -> Iterator[Procedure]:
        return map(
            self._procedure,
            self.rows("SELECT * FROM procedures WHERE review != 'discarded' ORDER BY id DESC"),
        )
