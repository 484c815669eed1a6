"""All that any format says about a case: as it was last signed, or as it stands if it never was."""

import json
import sqlite3
import uuid
from dataclasses import dataclass
from importlib.metadata import version
from itertools import starmap
from pathlib import Path
from typing import Any, Literal, NamedTuple

from edge.programs import hysteroscopy
from edge.programs.codes import EXAMINATIONS, SEGMENTS, Code, Examination
from edge.programs.colitis import MAYO
from edge.records.observations import Observation, observations_of
from edge.sheets import clock
from edge.store.assessment import Assessment
from edge.store.cases import Case
from edge.store.history import RETRACTED
from edge.store.patients import Patient
from edge.store.procedures import Procedure
from edge.store.sheet import Sheet
from edge.store.strip import Strip, strip_of
from engines.errors import ReviewError
from engines.manifest import ColitisManifest

RESEARCH = "Made with endoscore, which is research software and not an approved medical device."


class Figure(NamedTuple):
    path: Path
    caption: str
    site: Code | None = None
    corners: tuple[float, ...] = ()  # of a lesion, as shares of the picture


class Signed(NamedTuple):
    clinician: str
    time: str | None  # None if the clock could not be trusted
    reason: str  # for an amendment


@dataclass(frozen=True)
class Report:
    procedure: Procedure
    performed: str  # a date, or a date and time with its offset
    patient: Patient
    revision: str
    signed: Signed | None
    observations: list[Observation]
    retracted: list[Observation]  # said by an earlier signature, and not by this one
    figures: list[Figure]
    strip: Strip | None
    notes: list[str]
    institution: str

    @property
    def examination(self) -> Examination:
        return EXAMINATIONS[self.procedure.program]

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

    def identifier(self, *parts: object) -> uuid.UUID:
        """The same for the same thing of the same case, so that sending twice stores once."""
        return uuid.uuid5(uuid.UUID(self.procedure.uid), json.dumps(parts))


def _graded_figures(assessment: Assessment, data: Path) -> list[Figure]:
    chosen = [one for one in assessment.exhibits if one.picture.time in assessment.findings.journal]
    chosen = chosen or [one for one in assessment.exhibits if one.role == "sets the score"]
    figures = []
    for one in sorted(chosen, key=lambda one: one.picture.time):
        whose = "clinician" if one.picture.time in assessment.findings.regraded else "model"
        grade = one.grade if whose == "clinician" or one.grade is None else one.model_grade
        told = "not graded" if grade is None else f"{whose} {grade}"
        caption = ", ".join(filter(None, (clock(one.picture.time), one.segment, told)))
        figures.append(Figure(data / one.picture.file, caption, SEGMENTS.get(one.segment or "")))
    return figures


def _sheet_figures(sheet: Sheet, data: Path) -> list[Figure]:
    kind = "Photograph" if sheet.manifest.program == "skin" else "Lesion"
    own = [Figure(data / one.file, f"Kept at {clock(one.time)}") for one in sheet.own_pictures]
    marked = [
        Figure(
            data / line.file,
            f"{kind} {line.number}"
            + (f", {region}" if (region := line.answers.get("region")) else ""),
            corners=tuple(line.content.get("corners", ())),
        )
        for line in sheet.lines
        if not line.is_rejected
    ]
    return marked + own


def _factor(name: str, value: float) -> str:
    if name == "age":
        return f"age {value:g}"
    return f"{name.replace('_', ' ')} {'yes' if value else 'no'}"


def _notes(procedure: Procedure, assessed: Assessment | Sheet) -> list[str]:
    summary, manifest = procedure.summary, procedure.manifest
    notes = []
    length = clock(summary.seconds)
    if isinstance(manifest, ColitisManifest):
        scored = clock(summary.scored_seconds)
        notes.append(f"The model scored {scored} of the recording ({length}).")
    elif manifest.LIVE:
        notes.append(f"{summary.assessable:.0%} of the recording ({length}) was assessable.")
    if isinstance(manifest, ColitisManifest) and manifest.scale.name == MAYO.name:
        notes.append("The subscore is that of Schroeder et al. 1987.")
    if assessed.findings.excluded:
        notes.append("The clinician excluded a part. The model's own grade covers the whole.")
    if procedure.state == "interrupted":
        notes.append("The recording was interrupted.")
    if isinstance(assessed, Sheet) and manifest.program == "hysteroscopy":
        factors = ", ".join(starmap(_factor, assessed.findings.entries.items()))
        notes.append(f"Clinical factors: {factors or 'none entered'}.")
        if not assessed.lines:
            notes.append("The model marked no area.")
        notes.append(hysteroscopy.CAUTION)
    return notes


def report_of(case: Case, data: Path, institution: str = "", with_patient: bool = True) -> Report:
    procedure, signatures = case.procedure, case.signatures()
    if procedure.program == "ema":
        raise ReviewError("A batch of slides has no one patient's report. Export it as csv.")
    if procedure.state == "recording" or procedure.review == "discarded":
        raise ReviewError(f"Case {case.id} is still being recorded, or is discarded.")
    if procedure.performed is None:
        raise ReviewError(
            f"The clock could not be trusted when case {case.id} started. Confirm its date on the "
            "touchscreen, or with --date."
        )

    def signed_record(row: sqlite3.Row) -> dict[str, Any]:
        return {**json.loads(row["result"]), "grade": row["grade"]}

    assessed, signed, patient = case.assess(as_signed=bool(signatures)), None, procedure.patient
    records = list(map(signed_record, signatures)) or [assessed.record()]
    *earlier, said = (
        observations_of(procedure.manifest, {**one, "model": procedure.summary.score})
        for one in records
    )
    if signatures:
        last, patient = signatures[-1], Patient(**records[-1]["patient"])
        signed = Signed(
            last["clinician"], last["signed"] if records[-1].get("timed") else None, last["reason"]
        )
    current = {one.key for one in said}
    retracted = {one.key: one for its in earlier for one in its if one.key not in current}
    if isinstance(assessed, Sheet):
        figures, strip = _sheet_figures(assessed, data), None
    else:
        figures, strip = _graded_figures(assessed, data), strip_of(assessed)
    return Report(
        procedure=procedure,
        performed=procedure.performed,
        patient=patient if with_patient else Patient(),
        revision=str(len(signatures)) if signatures else f"draft-{case.version()[:6]}",
        signed=signed,
        observations=said,
        retracted=list(retracted.values()),
        figures=figures,
        strip=strip,
        notes=_notes(procedure, assessed),
        institution=institution,
    )


def result_rows(report: Report) -> list[tuple[str, str, str]]:
    """Return what was judged, with the clinician's own value, and then the model's."""
    rows: dict[str, list[str]] = {}
    for one in report.observations:
        parts = one.subject.capitalize(), "" if one.site else one.code.display
        row = rows.setdefault(", ".join(filter(None, parts)), ["", ""])
        column = 0 if one.by == "clinician" else 1
        row[column] = f"{one.text}*" if one.by == "reviewed" else one.text
    return [(name, own, model) for name, (own, model) in rows.items()]


def footnotes(report: Report) -> list[str]:
    if any(one.by == "reviewed" for one in report.observations):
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
