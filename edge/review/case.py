"""Review a procedure: correct it, sign it and amend it. Each change is audited with it."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, astuple
from datetime import datetime
from pathlib import Path
from typing import Any

from endoscore.edge.clock import EARLIEST_YEAR, timestamp, typed_date
from endoscore.edge.programs.findings import ON_A_PICTURE, Edit, Findings
from endoscore.edge.programs.interface import Assessment, Program
from endoscore.edge.scoring.timeline import indices_of
from endoscore.edge.store import outbox, reviews
from endoscore.edge.store.patients import Patient
from endoscore.edge.store.procedures import Procedure, ReviewState, Store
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

    def undoable(self) -> StoredEdit | None:
        """A blinded grade stands, because the model's was shown as soon as it was given."""
        unsigned = (stored for stored in reversed(self._edits()) if not stored.signed)
        return next((stored for stored in unsigned if stored.edit.kind != "own"), None)

    def version(self) -> str:
        """Changes with anything that a signature would cover."""
        state = [stored.id for stored in self._edits()], astuple(self.procedure.patient)
        return digest(
            repr((state, self.procedure.summary.frames, self._store.next_item(self.id))).encode()
        )[:16]

    def edit(self, edit: Edit, timeline: Array | None = None) -> None:
        with self._changing(f"changed: {edit.kind}", live=edit.kind == "segment"):
            valid = self.program.accepts(edit)
            items = [item.number for item in self._store.items(self.id)]
            if valid and edit.kind == "answer":
                valid = edit.start in items
            elif valid and edit.kind in ON_A_PICTURE:
                shown = {picture.time for picture in self._store.pictures(self.id)} & {edit.start}
                timeline = self._store.timeline(self.id) if timeline is None else timeline
                valid = len(indices_of(timeline, shown)) == 1
            if not valid or (edit.kind == "own" and "own" in self.findings().entered):
                raise ReviewError("That is not a change that this case can take.")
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
                reviews.undo_edit(self._store, last)

    def set_patient(self, patient: Patient) -> None:
        before = self.procedure.patient
        moved = (
            before.number != patient.number
            if before.number
            else before.name not in ("", patient.name)
        )
        with self._changing("moved to another patient" if moved else "changed: patient", live=True):
            if self.program.examination is None:
                raise ReviewError("A batch has no one patient.")
            reviews.set_patient(self._store, self.id, patient)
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
                reviews.set_date(self._store, self.id, day)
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
            grades = len(self.program.scale.grades) if self.program.scale else 0
            if version != self.version():
                raise ReviewError("The case changed on another screen. Look at it again.")
            if grade not in (None, *range(grades)):
                raise ReviewError("That is not a grade.")
            if self.procedure.review == "amending" and not reason:
                raise ReviewError("An amendment needs a reason.")
            assessment = self.assess(timeline)
            if cause := assessment.why_not_signable():
                raise ReviewError(cause)
            about = {
                "patient": asdict(self.procedure.patient),
                "timed": self._store.clock_is_trusted(),
            }
            result = assessment.record() | about
            reviews.add_signature(self._store, self.id, self._actor, grade, reason, result)
            if self.program.examination:  # a batch belongs in no one patient's record
                outbox.queue(self._store, self.id, destinations)
            shown = assessment.shown | {
                picture.time
                for picture in self._store.pictures(self.id)
                if picture.kind != "candidate"
            }
            # An amendment prunes nothing: what an earlier signature showed must stay.
            spare = [
                picture for picture in self._store.pictures(self.id) if picture.time not in shown
            ]
            spare = spare if self.procedure.review == "open" else []
            for picture in spare:
                self._store.remove_picture(self.id, picture.time)
            self._become("signed")
        for picture in spare:
            (self._store.data / picture.file).unlink(missing_ok=True)

    def amend(self) -> None:
        with self._changing("opened an amendment", "signed"):
            self._become("amending")

    def cancel(self) -> None:
        """Drop an amendment that is not signed, and all that was changed in it."""
        with self._changing("cancelled an amendment", "amending"):
            if self.program.examination:
                self.set_patient(Patient(**self.signatures()[-1].result["patient"]))
            reviews.undo_unsigned_edits(self._store, self.id)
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
        first = self._store.before(self.id)
        second = self.procedure
        if first is None or {first.review, second.review} != {"open"}:
            return None
        if not (first.manifest.LIVE and first.program.scale):  # items are numbered within a case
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
            reviews.append(store, first.id, self.id, shift)
            if first.patient == Patient():
                Case(store, first.id, self._actor).set_patient(self.procedure.patient)
            store.end(first.id, self.procedure.state)
        return first.id


def _seconds_between(first: Procedure, second: Procedure) -> float:
    earlier, later = (datetime.fromisoformat(part.started) for part in (first, second))
    return (later - earlier).total_seconds()
