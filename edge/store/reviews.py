"""What review writes: a case's edits, its signatures and its state."""

import json
import sqlite3
from typing import Any, NamedTuple

from endoscore.edge.clock import timestamp
from endoscore.edge.programs.findings import Edit
from endoscore.edge.store.patients import PATIENT_COLUMNS, Patient
from endoscore.edge.store.procedures import ReviewState, Store

STANDS, DROPPED, REDOABLE = range(3)  # an edit's `undone`


class StoredEdit(NamedTuple):
    """An edit that has not been undone."""

    id: int
    edit: Edit
    signed: bool


class Signature(NamedTuple):
    """One signing of a case. It never changes."""

    id: int
    signed: str  # when
    clinician: str
    device: str
    grade: int | None  # None is "not assessable"
    reason: str  # for an amendment
    result: dict[str, Any]  # everything that was signed


def _stored(row: sqlite3.Row) -> StoredEdit:
    return StoredEdit(row["id"], Edit(*(row[name] for name in Edit._fields)), bool(row["signed"]))


def edits_of(store: Store, procedure: int) -> list[StoredEdit]:
    query = "SELECT * FROM edits WHERE procedure = ? AND NOT undone ORDER BY id"
    return list(map(_stored, store.rows(query, procedure)))


def redoable_edit(store: Store, procedure: int) -> StoredEdit | None:
    query = f"SELECT * FROM edits WHERE procedure = ? AND undone = {REDOABLE} ORDER BY id LIMIT 1"
    return next(map(_stored, store.rows(query, procedure)), None)


def forget_undone(store: Store, procedure: int) -> None:
    store.rows(f"UPDATE edits SET undone = {DROPPED} WHERE procedure = ? AND undone", procedure)


def add_edit(store: Store, procedure: int, edit: Edit) -> None:
    forget_undone(store, procedure)
    query = "INSERT INTO edits (procedure, kind, value, start, until) VALUES (?, ?, ?, ?, ?)"
    store.rows(query, procedure, *edit)


def set_undone(store: Store, edit: StoredEdit, undone: int) -> None:
    store.rows("UPDATE edits SET undone = ? WHERE id = ?", undone, edit.id)


def undo_unsigned_edits(store: Store, procedure: int) -> None:
    store.rows(f"UPDATE edits SET undone = {DROPPED} WHERE procedure = ? AND NOT signed", procedure)


def signatures_of(store: Store, procedure: int) -> list[Signature]:
    columns = ", ".join(Signature._fields)
    query = f"SELECT {columns} FROM signatures WHERE procedure = ? ORDER BY id"
    return [
        Signature._make([*about, json.loads(result)])
        for *about, result in store.rows(query, procedure)
    ]


def add_signature(
    store: Store,
    procedure: int,
    clinician: str,
    grade: int | None,
    reason: str,
    result: dict[str, Any],
) -> None:
    values = procedure, timestamp(), clinician, grade, reason, json.dumps(result), store.device
    store.rows("INSERT INTO signatures VALUES (NULL, ?, ?, ?, ?, ?, ?, ?)", *values)
    store.rows("UPDATE edits SET signed = 1 WHERE procedure = ?", procedure)
    forget_undone(store, procedure)


def set_review_state(store: Store, procedure: int, state: ReviewState) -> None:
    query = "UPDATE procedures SET review = ?, reviewed = ?, sent = 0 WHERE id = ?"
    store.rows(query, state, timestamp(), procedure)


def set_patient(store: Store, procedure: int, patient: Patient) -> None:
    query = f"UPDATE procedures SET ({PATIENT_COLUMNS}) = (?, ?, ?, ?, ?) WHERE id = ?"
    store.rows(query, *patient.columns(), procedure)


def set_date(store: Store, procedure: int, day: str) -> None:
    store.rows("UPDATE procedures SET performed = ? WHERE id = ?", day, procedure)


def append(store: Store, first: int, second: int, shift_s: float) -> None:
    """Move all of one procedure into another, so many seconds later, and delete it."""
    timeline = store.timeline(second).copy()
    timeline["time"] += shift_s
    store.add_frame_results(first, timeline.tobytes())
    for table, times in (("pictures", ["time"]), ("edits", ["start", "until"])):
        moved = ", ".join(f"{column} = {column} + ?1" for column in times)
        query = f"UPDATE {table} SET procedure = ?2, {moved} WHERE procedure = ?3"
        store.rows(query, shift_s, first, second)
    store.rows("DELETE FROM procedures WHERE id = ?", second)
