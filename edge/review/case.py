"""Review a procedure: correct it, sign it and amend it. Each change is audited with it."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import astuple, replace
from datetime import datetime
from pathlib import Path
from typing import Any

from endoscore.edge.clock import EARLIEST_YEAR, timestamp, typed_date
from endoscore.edge.programs.findings import Edit, Findings
from endoscore.edge.programs.interface import Assessment, Program
from endoscore.edge.programs.observations import Grades
from endoscore.edge.review.record import MOVED, REASONS, CaseRecord, as_stored, records_of
from endoscore.edge.store import outbox, reviews
from endoscore.edge.store.history import RETRACTED, ids_after
from endoscore.edge.store.patients import Patient
from endoscore.edge.store.procedures import PATIENT_WAITS_S, Procedure, ReviewState, Store
from endoscore.edge.store.reviews import Signature, StoredEdit
from endoscore.engines.bundle import digest
from endoscore.errors import ReviewError
from endoscore.schema import Array

MAX_EDITS = 500
EDITS_AN_ITEM = 3
JOIN_WITHIN_S = 60
CLOSED = {
    "signed": "This case is signed. Amend it to change it.",
    "discarded": "This case is discarded. Bring it back first.",
}


class Case:
    """A stored procedure, and everything that one person may do to it."""

    def __init__(self, store: Store, procedure: int, actor: str) -> None:
        self._store = store
        self.id = procedure
        self._actor = actor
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
        reviews.set_review_state(self._store, self.id, state)
        self.procedure = replace(self.procedure, review=state)

    def _edits(self) -> list[StoredEdit]:
        return reviews.edits_of(self._store, self.id)

    @property
    def program(self) -> Program[Any]:
        return self.procedure.program

    def findings(self, as_signed: bool = False) -> Findings:
        return Findings.of(
            stored.edit for stored in self._edits() if stored.signed or not as_signed
        )

    def assess(self, timeline: Array | None = None, as_signed: bool = False) -> Assessment:
        """With `as_signed`, leave out an amendment that is not signed yet."""
        content = self._store.content(self.procedure, timeline)
        return self.program.assess(content, self.findings(as_signed))

    def signatures(self) -> list[Signature]:
        return reviews.signatures_of(self._store, self.id)

    def records(self) -> list[CaseRecord]:
        return list(records_of(self.procedure, self.signatures()))

    def record(self) -> CaseRecord:
        """Return the case as it was last signed or, if it never was, as it stands."""
        if records := self.records():
            return records[-1]
        procedure = self.procedure
        grades = Grades(procedure.summary.score)
        results = self.assess().results()
        return CaseRecord("preliminary", procedure.patient, procedure.performed, grades, results)

    @property
    def is_moved(self) -> bool:
        """Tell whether an open amendment has put it under another patient."""
        last = self.records()[-1:]
        return any(not signed.patient.is_same_person(self.procedure.patient) for signed in last)

    def undoable(self) -> StoredEdit | None:
        """A blinded grade stands, and so in review do the marks that were made at the bedside."""
        is_live = self.procedure.state == "recording"
        unsigned = (stored for stored in reversed(self._edits()) if not stored.signed)
        open_to_undo = (one for one in unsigned if one.edit.is_live_mark == is_live)
        return next((stored for stored in open_to_undo if stored.edit.kind != "own"), None)

    def redoable(self) -> StoredEdit | None:
        stored = reviews.redoable_edit(self._store, self.id)
        return None if stored is None or stored.edit.is_live_mark else stored

    def version(self) -> str:
        """Changes with anything that a signature would cover."""
        state = [stored.id for stored in self._edits()], astuple(self.procedure.patient)
        return digest(
            repr((state, self.procedure.summary.frames, self._store.next_item(self.id))).encode()
        )[:16]

    def edit(self, edit: Edit, timeline: Array | None = None) -> None:
        with self._changing(f"changed: {edit.kind}", live=edit.kind == "segment"):
            if not self.program.accepts(edit):
                raise ReviewError("That is not a change that this case can take.")
            if not edit.is_live_mark and (cause := self.assess(timeline).why_not(edit)):
                raise ReviewError(cause)
            items = self._store.items(self.id)
            if len(self._edits()) >= (most := MAX_EDITS + EDITS_AN_ITEM * len(items)):
                raise ReviewError(f"This case takes at most {most} changes. Undo some.")
            reviews.add_edit(self._store, self.id, edit)

    def enter(self, values: dict[str, float | None], bundle: Path | None = None) -> None:
        """Enter numbers about the case. `bundle` is the one that the settings name, if any."""
        content = self._store.content(self.procedure)
        data = self._store.data
        self.edit(self.program.entering(values, content, self.findings(), data, bundle))

    def undo(self) -> None:
        with self._changing("undid a change", live=True):
            if last := self.undoable():
                reviews.set_undone(self._store, last, reviews.REDOABLE)

    def redo(self) -> None:
        with self._changing("redid a change"):
            if undone := self.redoable():
                reviews.set_undone(self._store, undone, reviews.STANDS)

    def set_patient(self, patient: Patient) -> None:
        moved = not self.procedure.patient.is_same_person(patient)
        with self._changing("moved to another patient" if moved else "changed: patient", live=True):
            if self.program.examination is None:
                raise ReviewError("A batch has no one patient.")
            reviews.set_patient(self._store, self.id, patient)
            self.procedure = self._store.get(self.id)

    def _set_date(self, text: str) -> None:
        day = typed_date(text, "The date of the procedure", EARLIEST_YEAR)
        if day > timestamp()[:10] and self._store.clock_is_trusted():
            raise ReviewError(f"The date of the procedure, {day}, has not come yet.")
        if day != self.procedure.performed:
            reviews.set_date(self._store, self.id, day)
            self._store.audit(self._actor, "confirmed the date", self.id)
            self.procedure = self._store.get(self.id)

    def confirm_date(self, text: str) -> None:
        """Give the date of a case that started while the clock could not be trusted."""
        with self._store.transaction():
            self.procedure = self._store.get(self.id)
            is_open = self.procedure.review == "open" and self.procedure.has_typed_date
            if self.procedure.performed is None or is_open:
                self._set_date(text)

    def _check_reason(self, reason: str) -> None:
        if self.procedure.review == "open":
            if reason:
                raise ReviewError("Only an amendment has a reason. Discard a case that is wrong.")
        elif reason not in REASONS:
            raise ReviewError("An amendment needs a reason.")
        elif self.is_moved and reason != MOVED:
            raise ReviewError(f"The patient has changed, so the reason is {MOVED}.")
        elif reason == MOVED and not self.is_moved:
            raise ReviewError("The patient has not changed. Enter the right one first.")

    def _assessed_as(self, grade: int | None, timeline: Array | None) -> Assessment:
        """Signing another grade is one more correction, so that the rest follows it."""
        assessment = self.assess(timeline)
        if grade != assessment.grade:
            if not self.program.accepts(edit := self.program.grading(grade)):
                raise ReviewError("That is not a grade.")
            reviews.add_edit(self._store, self.id, edit)
            assessment = self.assess(timeline)
        if cause := assessment.why_not_signable():
            raise ReviewError(cause)
        if grade != assessment.grade:
            raise ReviewError(f"The segments make it {assessment.grade}. Go back, and change one.")
        return assessment

    def sign(
        self,
        grade: int | None,
        version: str,
        reason: str = "",
        destinations: Sequence[str] = (),
        timeline: Array | None = None,
        date: str = "",
    ) -> None:
        """Sign the case as it was at `version`, then delete the pictures that nobody was shown."""
        store = self._store
        with self._changing("signed" if self.procedure.review == "open" else "signed an amendment"):
            if version != self.version():
                raise ReviewError("The case changed on another screen. Look at it again.")
            self._check_reason(reason)
            # A date that a person gave may be mistyped, so an amendment can give another.
            if (date and self.procedure.has_typed_date) or self.procedure.performed is None:
                self._set_date(date)
            if reason == RETRACTED:
                reviews.undo_unsigned_edits(store, self.id)
                grade = None
                assessment = self.assess(timeline)
            else:
                assessment = self._assessed_as(grade, timeline)
            stored = as_stored(assessment.results(), self.procedure, store.clock_is_trusted())
            reviews.add_signature(store, self.id, self._actor, grade, reason, stored)
            if self.program.examination:  # a batch belongs in no one patient's record
                outbox.queue(store, self.id, destinations)
            # An amendment prunes nothing: what an earlier signature showed must stay.
            pictures = store.pictures(self.id) if self.procedure.review == "open" else []
            shown = assessment.shown
            spare = [picture for picture in pictures if picture.time not in shown]
            for picture in spare:
                store.remove_picture(self.id, picture.time)
            self._become("signed")
        for picture in spare:
            (store.data / picture.file).unlink(missing_ok=True)

    def amend(self) -> None:
        with self._changing("opened an amendment", "signed"):
            self._become("amending")
            # 0.2.0 kept a grade that was signed over the footage's in the signature alone.
            signed = self.record()
            grade = signed.grades.clinician
            if self.program.scale and not signed.is_retracted and grade != self.assess().grade:
                reviews.add_edit(self._store, self.id, self.program.grading(grade))

    def cancel(self) -> None:
        """Drop an amendment that is not signed, and all that was changed in it."""
        with self._changing("cancelled an amendment", "amending"):
            reviews.set_patient(self._store, self.id, self.record().patient)
            reviews.undo_unsigned_edits(self._store, self.id)
            self._become("signed")
            outbox.note_if_archived(self._store, self.id)

    def discard(self) -> None:
        """The patient of an accidental start is still waiting."""
        store = self._store
        with self._changing("discarded", "open"):
            self._become("discarded")
            is_latest = self.procedure.manifest.LIVE and not ids_after(store, self.id)
            age_s = _seconds_between(self.procedure.started, timestamp())
            if is_latest and 0 <= age_s < PATIENT_WAITS_S and store.waiting_patient() == Patient():
                store.expect_patient(self.procedure.patient)

    def bring_back(self) -> None:
        with self._changing("brought back", "discarded"):
            self._become("open")
            if self._store.waiting_patient() == self.procedure.patient:
                self._store.expect_patient(Patient())

    def first_part(self) -> Procedure | None:
        """Return the procedure just before this one, if the two may be parts of one."""
        first = self._store.before(self.id)
        second = self.procedure
        if first is None or {first.review, second.review} != {"open"}:
            return None
        if not (first.manifest.LIVE and first.program.scale):  # items are numbered within a case
            return None
        pause_s = _seconds_between(first.started, second.started) - first.summary.seconds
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
            shift = max(
                _seconds_between(first.started, self.procedure.started), first.summary.seconds + 2
            )
            whole = Case(store, first.id, self._actor)
            reviews.append(store, first.id, self.id, shift)
            whole._reconcile_parts()
            if first.patient == Patient():
                whole.set_patient(self.procedure.patient)
            was_interrupted = "interrupted" in (first.state, self.procedure.state)
            store.end(first.id, "interrupted" if was_interrupted else "finished")
        return first.id

    def _reconcile_parts(self) -> None:
        """Keep the worse blinded grade. A grade for all of one part would hide the other's."""
        edits = self._edits()
        blinded = [stored for stored in edits if stored.edit.kind == "own"]
        blinded.sort(key=lambda stored: -1 if stored.edit.value is None else stored.edit.value)
        wholesale = (self.program.grading(None).kind, *self.program.segments)
        for stored in blinded[:-1] + [one for one in edits if one.edit.kind in wholesale]:
            reviews.set_undone(self._store, stored, reviews.DROPPED)
        reviews.forget_undone(self._store, self.id)


def _seconds_between(earlier: str, later: str) -> float:
    return (datetime.fromisoformat(later) - datetime.fromisoformat(earlier)).total_seconds()
