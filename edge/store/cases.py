"""Review a procedure: correct it, sign it and amend it. Each change is audited with it."""

import json
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, astuple
from datetime import datetime

from edge.clock import EARLIEST_YEAR, timestamp, typed_date
from edge.scoring.timeline import indices_of
from edge.store import outbox
from edge.store.assessment import Assessment, assess
from edge.store.findings import ON_A_PICTURE, Edit, Findings
from edge.store.patients import PATIENT_COLUMNS, Patient
from edge.store.procedures import Procedure, ReviewState, Store
from edge.store.sheet import Sheet, sheet_of
from engines.bundle import digest
from engines.errors import ReviewError
from engines.manifest import ColitisManifest
from engines.runner import Array

MAX_EDITS = 500
EDITS_AN_ITEM = 3
JOIN_WITHIN_S = 60
CLOSED = {
    "signed": "This case is signed. Amend it to change it.",
    "discarded": "This case is discarded. Bring it back first.",
}


class Case:
    def __init__(self, store: Store, procedure: int, actor: str) -> None:
        self._store, self.id, self._actor = store, procedure, actor
        self.procedure = store.get(procedure)

    @contextmanager
    def _changing(self, action: str, *states: ReviewState, live: bool = False) -> Iterator[None]:
        with self._store.transaction():
            self.procedure = self._store.get(self.id)
            if self.procedure.review not in (states or ("open", "amending")):
                raise ReviewError(CLOSED.get(self.procedure.review, "That cannot be done now."))
            if self.procedure.state == "recording" and not live:
                raise ReviewError("This case is still being recorded. Stop it first.")
            yield
            self._store.audit(self._actor, action, self.id)

    def _become(self, state: ReviewState) -> None:
        query = "UPDATE procedures SET review = ?, reviewed = ?, sent = 0 WHERE id = ?"
        self._store.rows(query, state, timestamp(), self.id)

    def _edits(self) -> list[sqlite3.Row]:
        query = "SELECT * FROM edits WHERE procedure = ? AND NOT undone ORDER BY id"
        return self._store.rows(query, self.id)

    def findings(self, as_signed: bool = False) -> Findings:
        rows = (row for row in self._edits() if row["signed"] or not as_signed)
        return Findings.of(Edit(*(row[name] for name in Edit._fields)) for row in rows)

    def assess(self, timeline: Array | None = None, as_signed: bool = False) -> Assessment | Sheet:
        """With `as_signed`, leave out an amendment that is not signed yet."""
        store, manifest, findings = self._store, self.procedure.manifest, self.findings(as_signed)
        if not isinstance(manifest, ColitisManifest):
            return sheet_of(manifest, store.items(self.id), store.pictures(self.id), findings)
        timeline = store.timeline(self.id) if timeline is None else timeline
        return assess(self.procedure, timeline, store.pictures(self.id), findings)

    def signatures(self) -> list[sqlite3.Row]:
        return self._store.signatures(self.id)

    def undoable(self) -> sqlite3.Row | None:
        """A blinded grade stands, because the model's was shown as soon as it was given."""
        rows = (
            row for row in reversed(self._edits()) if not row["signed"] and row["kind"] != "own"
        )
        return next(rows, None)

    def version(self) -> str:
        """Changes with anything that a signature would cover."""
        state = [row["id"] for row in self._edits()], astuple(self.procedure.patient)
        return digest(
            repr((state, self.procedure.summary.frames, self._store.next_item(self.id))).encode()
        )[:16]

    def edit(self, edit: Edit, timeline: Array | None = None) -> None:
        with self._changing(f"changed: {edit.kind}", live=edit.kind == "segment"):
            valid = edit.is_valid(self.procedure.manifest)
            items = [item.number for item in self._store.items(self.id)]
            if valid and edit.kind == "answer":
                valid = edit.start in items
            elif valid and edit.kind in ON_A_PICTURE:
                query = "SELECT time FROM pictures WHERE procedure = ? AND time = ?"
                shown = {row["time"] for row in self._store.rows(query, self.id, edit.start)}
                timeline = self._store.timeline(self.id) if timeline is None else timeline
                valid = len(indices_of(timeline, shown)) == 1
            if not valid or (edit.kind == "own" and "own" in self.findings().entered):
                raise ReviewError("That is not a change that this case can take.")
            if len(self._edits()) >= (most := MAX_EDITS + EDITS_AN_ITEM * len(items)):
                raise ReviewError(f"This case takes at most {most} changes. Undo some.")
            query = (
                "INSERT INTO edits (procedure, kind, value, start, until) VALUES (?, ?, ?, ?, ?)"
            )
            self._store.rows(query, self.id, *edit)

    def undo(self) -> None:
        with self._changing("undid a change", live=True):
            if last := self.undoable():
                self._store.rows("UPDATE edits SET undone = 1 WHERE id = ?", last["id"])

    def set_patient(self, patient: Patient) -> None:
        before = self.procedure.patient
        moved = (
            before.number != patient.number
            if before.number
            else before.name not in ("", patient.name)
        )
        with self._changing("moved to another patient" if moved else "changed: patient", live=True):
            if self.procedure.program == "ema":
                raise ReviewError("A batch of slides has no one patient.")
            query = f"UPDATE procedures SET ({PATIENT_COLUMNS}) = (?, ?, ?, ?, ?) WHERE id = ?"
            self._store.rows(query, *patient.columns(), self.id)
            self.procedure = self._store.get(self.id)

    def confirm_date(self, text: str) -> None:
        """Give the date of a case that started while the clock could not be trusted."""
        with self._store.transaction():
            known = self._store.get(self.id)
            # A date that a person gave may be mistyped, so an amendment can give another.
            if known.performed is None or (
                text and known.has_typed_date and known.review != "signed"
            ):
                day = typed_date(text, EARLIEST_YEAR)
                if day > timestamp()[:10] and self._store.clock_is_trusted():
                    raise ReviewError(f"{day} has not come yet. Check the date.")
                self._store.rows("UPDATE procedures SET performed = ? WHERE id = ?", day, self.id)
                self._store.audit(self._actor, "confirmed the date", self.id)
            self.procedure = self._store.get(self.id)

    def sign(
        self,
        grade: int | None,
        version: str,
        reason: str = "",
        destinations: Sequence[str] = (),
        timeline: Array | None = None,
    ) -> None:
        """Sign the case as it was at `version`, then delete the pictures that nobody was shown."""
        with self._changing("signed" if self.procedure.review == "open" else "signed an amendment"):
            manifest = self.procedure.manifest
            grades = len(manifest.scale.grades) if isinstance(manifest, ColitisManifest) else 0
            if version != self.version():
                raise ReviewError("The case changed on another screen. Look at it again.")
            if grade not in (None, *range(grades)):
                raise ReviewError("That is not a grade.")
            if self.procedure.review == "amending" and not reason:
                raise ReviewError("An amendment needs a reason.")
            assessment = self.assess(timeline)
            if isinstance(assessment, Sheet) and assessment.unanswered:
                raise ReviewError(f"{len(assessment.unanswered)} flagged slides need your reading.")
            about = {
                "patient": asdict(self.procedure.patient),
                "timed": self._store.clock_is_trusted(),
            }
            values = (
                self.id,
                timestamp(),
                self._actor,
                grade,
                reason,
                json.dumps(assessment.record() | about),
            )
            self._store.rows("INSERT INTO signatures VALUES (NULL, ?, ?, ?, ?, ?, ?)", *values)
            self._store.rows("UPDATE edits SET signed = 1 WHERE procedure = ?", self.id)
            if self.procedure.program != "ema":  # a batch belongs in no one patient's record
                outbox.queue(self._store, self.id, destinations)
            shown = assessment.shown | {
                one.time for one in self._store.pictures(self.id) if one.kind != "candidate"
            }
            # An amendment prunes nothing: what an earlier signature showed must stay.
            spare = [one for one in self._store.pictures(self.id) if one.time not in shown]
            spare = spare if self.procedure.review == "open" else []
            for picture in spare:
                query = "DELETE FROM pictures WHERE procedure = ? AND time = ?"
                self._store.rows(query, self.id, picture.time)
            self._become("signed")
        for picture in spare:
            (self._store.data / picture.file).unlink(missing_ok=True)

    def amend(self) -> None:
        with self._changing("opened an amendment", "signed"):
            self._become("amending")

    def cancel(self) -> None:
        """Drop an amendment that is not signed, and all that was changed in it."""
        with self._changing("cancelled an amendment", "amending"):
            self.set_patient(Patient(**json.loads(self.signatures()[-1]["result"])["patient"]))
            self._store.rows(
                "UPDATE edits SET undone = 1 WHERE procedure = ? AND NOT signed", self.id
            )
            self._become("signed")
            outbox.note_if_archived(self._store, self.id)

    def discard(self) -> None:
        with self._changing("discarded", "open"):
            self._become("discarded")

    def bring_back(self) -> None:
        with self._changing("brought back", "discarded"):
            self._become("open")

    def first_part(self) -> Procedure | None:
        """Return the procedure just before this one, if the two may be parts of one."""
        query = "SELECT id FROM procedures WHERE id < ? ORDER BY id DESC LIMIT 1"
        first = next((self._store.get(row["id"]) for row in self._store.rows(query, self.id)), None)
        second = self.procedure
        if first is None or {first.review, second.review} != {"open"} or first.program != "colitis":
            return None
        pause_s = _seconds_between(first, second) - first.summary.seconds
        one_patient = len({first.patient, second.patient} - {Patient()}) < 2
        alike = first.manifest == second.manifest and "recording" not in (first.state, second.state)
        return first if one_patient and alike and -2 <= pause_s <= JOIN_WITHIN_S + 2 else None

    def join(self) -> int:
        """Append this procedure to its first part, and return that one's id."""
        store = self._store
        with self._changing("joined to the case before", "open"):
            first = self.first_part()
            if first is None:
                raise ReviewError("These two cannot be joined.")
            shift = max(_seconds_between(first, self.procedure), first.summary.seconds + 2)
            timeline = store.timeline(self.id).copy()
            timeline["time"] += shift
            store.add_readings(first.id, timeline.tobytes())
            for table, times in (("pictures", ["time"]), ("edits", ["start", "until"])):
                moved = ", ".join(f"{column} = {column} + ?1" for column in times)
                query = f"UPDATE {table} SET procedure = ?2, {moved} WHERE procedure = ?3"
                store.rows(query, shift, first.id, self.id)
            if first.patient == Patient():
                Case(store, first.id, self._actor).set_patient(self.procedure.patient)
            store.rows("DELETE FROM procedures WHERE id = ?", self.id)
            store.end(first.id, self.procedure.state)
        return first.id


def _seconds_between(first: Procedure, second: Procedure) -> float:
    earlier, later = (datetime.fromisoformat(one.started) for one in (first, second))
    return (later - earlier).total_seconds()
