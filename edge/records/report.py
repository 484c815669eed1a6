"""All that any format says about a case: as it was last signed, or as it stands if it never was."""

import json
import uuid
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Literal, NamedTuple

from endoscore.edge.programs.codes import Examination
from endoscore.edge.programs.observations import Figure, Observation
from endoscore.edge.review.case import Case
from endoscore.edge.scoring.redact import fit_to_leave
from endoscore.edge.scoring.timeline_chart import TimelineChart
from endoscore.edge.store.history import RETRACTED
from endoscore.edge.store.patients import Patient
from endoscore.edge.store.procedures import Procedure
from endoscore.errors import ReviewError

RESEARCH = "Made with endoscore, which is research software and not an approved medical device."


class Signed(NamedTuple):
    """Who signed a report, when, and why if it is an amendment."""

    clinician: str
    time: str | None  # None if the clock could not be trusted
    reason: str  # for an amendment


@dataclass(frozen=True)
class Report:
    """What every export of a case is made from."""

    procedure: Procedure
    examination: Examination
    performed: str  # a date, or a date and time with its offset
    patient: Patient
    revision: str
    signed: Signed | None
    observations: list[Observation]
    retracted: list[Observation]  # said by an earlier signature, and not by this one
    figures: list[Figure]
    chart: TimelineChart | None
    notes: list[str]
    institution: str

    @property
    def status(self) -> Literal["preliminary", "final", "amended", "entered-in-error"]:
        if not self.signed:
            return "preliminary"
        if self.signed.reason == RETRACTED:
            return "entered-in-error"
        return "amended" if self.signed.reason else "final"

    @property
    def software(self) -> str:
        return f"endoscore {version('endoscore')}, engine {self.procedure.engine}"

    @property
    def signature(self) -> str:
        if not self.signed:
            return "Preliminary: not signed."
        clinician, time, reason = self.signed
        when = f" on {time[:16].replace('T', ' at ')}" if time else ""
        return f"Signed by {clinician}{when}." + (f" Amended: {reason}." if reason else "")

    def jpeg(self, figure: Figure) -> bytes:
        return fit_to_leave(figure.path.read_bytes(), self.examination.is_endoscopy)

    def identifier(self, *parts: object) -> uuid.UUID:
        """The same for the same thing of the same case, so that sending twice stores once."""
        return uuid.uuid5(uuid.UUID(self.procedure.uid), json.dumps(parts))


def report_of(case: Case, data: Path, institution: str = "", with_patient: bool = True) -> Report:
    procedure = case.procedure
    signatures = case.signatures()
    if (examination := procedure.program.examination) is None:
        raise ReviewError("A batch has no one patient's report. Export it as csv.")
    if procedure.state == "recording" or procedure.review == "discarded":
        raise ReviewError(f"Case {case.id} is still being recorded, or is discarded.")
    if procedure.performed is None:
        raise ReviewError(
            f"The clock could not be trusted when case {case.id} started. Confirm its date on the "
            "touchscreen, or with --date."
        )

    assessed = case.assess(as_signed=bool(signatures))
    signed = None
    patient = procedure.patient
    records = [{**signature.result, "grade": signature.grade} for signature in signatures] or [
        assessed.record()
    ]
    *earlier, said = (
        procedure.program.observations({**record, "model": procedure.summary.score})
        for record in records
    )
    if signatures:
        last = signatures[-1]
        patient = Patient(**records[-1]["patient"])
        signed = Signed(
            last.clinician, last.signed if records[-1].get("timed") else None, last.reason
        )
    current = {observation.key for observation in said}
    retracted = {
        judged.key: judged for its in earlier for judged in its if judged.key not in current
    }
    interrupted = ["The recording was interrupted."] if procedure.state == "interrupted" else []
    return Report(
        procedure=procedure,
        examination=examination,
        performed=procedure.performed,
        patient=patient if with_patient else Patient(),
        revision=str(len(signatures)) if signatures else f"draft-{case.version()[:6]}",
        signed=signed,
        observations=said,
        retracted=list(retracted.values()),
        figures=assessed.figures(data),
        chart=assessed.chart,
        notes=assessed.notes() + interrupted,
        institution=institution,
    )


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


def footnotes(report: Report) -> list[str]:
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
