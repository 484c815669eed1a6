"""A case's one record, from which every screen and export of a signed case is made."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from itertools import pairwise
from typing import Any, Literal, NamedTuple

from endoscore.edge.programs.observations import Grades, Results
from endoscore.edge.store.history import RETRACTED
from endoscore.edge.store.outbox import FILED, WITHDRAWN, Delivery
from endoscore.edge.store.patients import Patient
from endoscore.edge.store.procedures import Procedure
from endoscore.edge.store.reviews import Signature

MOVED = "Wrong patient"
REASONS = ("Grade reconsidered", "Findings completed", MOVED, RETRACTED)  # of an amendment
Status = Literal["preliminary", "final", "amended", "entered-in-error"]


class Signer(NamedTuple):
    """Who signed, where and when, and why if it was an amendment."""

    clinician: str
    device: str
    time: str | None  # None if the clock could not be trusted
    reason: str


@dataclass(frozen=True)
class CaseRecord:
    """What one signature says or, with no signer, what the case would say if it were signed."""

    status: Status
    patient: Patient
    performed: str | None  # a date, or a date and time with its offset
    grades: Grades
    results: Results
    signer: Signer | None = None
    revision: int = 0  # counts the signatures
    filing: int = 0  # counts the moves to another patient

    @property
    def is_retracted(self) -> bool:
        return self.status == "entered-in-error"


def as_stored(results: Results, procedure: Procedure, is_timed: bool) -> dict[str, Any]:
    about = {"patient": asdict(procedure.patient), "performed": procedure.performed}
    return {**results.model_dump(), **about, "timed": is_timed}


def records_of(procedure: Procedure, signatures: Sequence[Signature]) -> Iterator[CaseRecord]:
    before = None
    for revision, signature in enumerate(signatures, 1):
        stored = signature.result
        patient = Patient(**stored["patient"])
        is_moved = before is not None and not before.patient.is_same_person(patient)
        # To the right patient a moved report is the first, and not an amendment.
        status: Status = "amended" if before and not is_moved else "final"
        grades = Grades(procedure.summary.score, signature.grade, is_signed=True)
        if signature.reason == RETRACTED:
            status = "entered-in-error"
            grades = Grades(None, None, is_signed=True)
        time = signature.signed if stored.get("timed") else None
        before = CaseRecord(
            status,
            patient,
            stored.get("performed") or procedure.performed,
            grades,
            procedure.program.RESULTS.model_validate(stored),
            Signer(signature.clinician, signature.device, time, signature.reason),
            revision,
            (before.filing if before else 0) + is_moved,
        )
        yield before


class Move(NamedTuple):
    """What is left under a patient whom a signed case was moved from."""

    patient: Patient
    was_sent: bool
    is_withdrawn: bool  # everywhere that it was sent
    is_in_archive: bool  # which never deletes


def moves_of(records: Sequence[CaseRecord], deliveries: Sequence[Delivery]) -> Iterator[Move]:
    for wrong, after in pairwise(records):
        if after.filing != wrong.filing:
            sent = [one for one in deliveries if one.has(FILED, wrong.filing)]
            is_withdrawn = all(one.has(WITHDRAWN, wrong.filing) for one in sent)
            is_in_archive = any(one.destination == "archive" for one in sent)
            yield Move(wrong.patient, bool(sent), is_withdrawn, is_in_archive)
