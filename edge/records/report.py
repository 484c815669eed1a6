"""All that any format says about a case: as it was last signed, or as it stands if it never was."""

import json
import uuid
from collections.abc import Sequence
from dataclasses import dataclass, replace
from importlib.metadata import version
from itertools import pairwise
from pathlib import Path

from endoscore.edge.programs.codes import Examination
from endoscore.edge.programs.observations import Figure, Observation, Part
from endoscore.edge.review.case import Case
from endoscore.edge.review.record import CaseRecord, Signer, Status
from endoscore.edge.scoring.redact import fit_to_leave
from endoscore.edge.scoring.timeline_chart import TimelineChart
from endoscore.edge.store.patients import Patient
from endoscore.edge.store.procedures import Procedure
from endoscore.errors import ReviewError

RESEARCH = "Made with endoscore, which is research software and not an approved medical device."


@dataclass(frozen=True)
class Report:
    """A case's record, with all that its exports need."""

    record: CaseRecord
    procedure: Procedure
    examination: Examination
    performed: str
    revision: str
    observations: list[Observation]
    retracted: list[Observation]  # said by an earlier signature, and not by this one
    institution: str
    drawing: Sequence[Part] = ()
    figures: Sequence[Figure] = ()
    chart: TimelineChart | None = None
    notes: Sequence[str] = ()

    @property
    def patient(self) -> Patient:
        return self.record.patient

    @property
    def signed(self) -> Signer | None:
        return self.record.signer

    @property
    def status(self) -> Status:
        return self.record.status

    @property
    def software(self) -> str:
        return f"endoscore {version('endoscore')}, engine {self.procedure.engine}"

    @property
    def signature(self) -> str:
        if not self.signed:
            return "Preliminary: not signed."
        clinician, _, time, reason = self.signed
        by = f"by {clinician}" + (f" on {time[:16].replace('T', ' at ')}" if time else "")
        if self.record.is_retracted:
            return f"Withdrawn {by}: {reason.lower()}. Disregard every earlier version."
        return f"Signed {by}." + (f" Amended: {reason}." if self.status == "amended" else "")

    def jpeg(self, figure: Figure) -> bytes:
        return fit_to_leave(figure.path.read_bytes(), self.examination.is_endoscopy)

    def identifier(self, *parts: object) -> uuid.UUID:
        """The same for the same thing of the same filing, so that sending twice stores once."""
        filing = [self.record.filing] if self.record.filing else []
        return uuid.uuid5(uuid.UUID(self.procedure.uid), json.dumps([*parts, *filing]))


def _report(case: Case, record: CaseRecord, institution: str) -> Report:
    """Return the record's words alone. A retracted one has only what it takes back."""
    procedure = case.procedure
    program = procedure.program
    if (examination := program.examination_of(record.results)) is None:
        raise ReviewError("A batch has no one patient's report. Export it as csv.")
    if procedure.state == "recording" or procedure.review == "discarded":
        raise ReviewError(f"Case {case.id} is still being recorded, or is discarded.")
    if record.performed is None:
        raise ReviewError(
            f"The clock could not be trusted when case {case.id} started. Confirm its date at "
            "signing. On the command line, give --date."
        )
    said = [] if record.is_retracted else program.observations(record.results, record.grades)
    earlier = {
        observation.key: observation
        for before in case.records()[: record.revision]
        if before.filing == record.filing
        for observation in program.observations(before.results, before.grades)
    }
    for observation in said:
        earlier.pop(observation.key, None)
    revision = str(record.revision or f"draft-{case.version()[:6]}")
    retracted = list(earlier.values())
    return Report(
        record, procedure, examination, record.performed, revision, said, retracted, institution
    )


def report_of(case: Case, data: Path, institution: str = "", with_patient: bool = True) -> Report:
    record = case.record()
    report = _report(
        case, record if with_patient else replace(record, patient=Patient()), institution
    )
    if record.is_retracted:
        return report
    assessed = case.assess(as_signed=bool(record.signer))
    interrupted = (
        ["The recording was interrupted."] if case.procedure.state == "interrupted" else []
    )
    drawing = case.program.drawing(record.results)
    return replace(
        report,
        drawing=drawing if any(part.grade is not None for part in drawing) else (),
        figures=assessed.figures(data),
        chart=assessed.chart,
        notes=assessed.notes() + interrupted,
    )


def withdrawals_of(case: Case, institution: str) -> list[Report]:
    """Return a notice for each patient whom the case was signed under, and then moved from."""
    return [
        _report(
            case,
            replace(wrong, status="entered-in-error", signer=move.signer, revision=move.revision),
            institution,
        )
        for wrong, move in pairwise(case.records())
        if move.filing != wrong.filing
    ]


def result_rows(report: Report) -> list[tuple[str, str, str]]:
    """Return what was judged, with the clinician's own value, and then the model's."""
    rows: dict[str, list[str]] = {}
    for observation in report.observations:
        parts = (
            observation.subject.capitalize(),
            "" if observation.body_site else observation.code.display,
        )
        row = rows.setdefault(", ".join(filter(None, parts)), ["", ""])
        column = 0 if observation.by == "clinician" else 1
        row[column] = f"{observation.text}*" if observation.by == "reviewed" else observation.text
    return [(name, own, model) for name, (own, model) in rows.items()]


def footnotes(report: Report) -> Sequence[str]:
    if any(observation.by == "reviewed" for observation in report.observations):
        return ["* From the model's grades, with the clinician's corrections.", *report.notes]
    return report.notes


def journal_text(report: Report) -> str:
    """It names no patient, because it is pasted into their own journal."""
    lines = [f"{report.examination.procedure.display}, {report.performed[:10]}."]
    for name, own, model in result_rows(report):
        lines.append(f"{name}: {'; '.join(filter(None, (own, model and f'model {model}')))}.")
    return "\n".join(
        [*lines, *footnotes(report), report.signature, f"{RESEARCH} ({report.software})", ""]
    )
