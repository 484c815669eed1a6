"""A case as files, in any of the formats."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path

from endoscore.disk import write_whole
from endoscore.edge.records.report import Report, journal_text, report_of
from endoscore.edge.review.case import Case
from endoscore.edge.settings import Settings
from endoscore.edge.store.procedures import Store
from endoscore.errors import ReviewError
from endoscore.formatting import as_csv


def batch_table(case: Case) -> bytes:
    record = case.record()
    if record.is_retracted or case.procedure.review == "discarded":
        raise ReviewError(f"Batch {case.id} is withdrawn or discarded, so it has no results.")
    signer = record.signer.clinician if record.signer else ""
    rows = case.assess(as_signed=bool(signer)).table(signer)
    return as_csv(rows).encode(errors="replace")


def report_files(report: Report, formats: Sequence[str], settings: Settings) -> dict[str, bytes]:
    from endoscore.edge.records.pdf import pdf_of

    unnamed = "" if any(report.patient.who) else "-unnamed"
    unnamed += "-withdrawn" if report.record.is_retracted else ""
    stem = f"case-{report.procedure.id}-{report.procedure.uid[:8]}-{report.revision}{unnamed}"
    pdf = pdf_of(report) if formats != ["text"] else b""
    files = {}
    if "pdf" in formats:
        files[f"{stem}.pdf"] = pdf
    if "text" in formats:
        files[f"{stem}.txt"] = journal_text(report).encode()
    if "fhir" in formats:
        from endoscore.edge.records.fhir import transaction_of

        transaction = transaction_of(report, pdf, journal_text(report), settings)
        files[f"{stem}.fhir.json"] = json.dumps(transaction, indent=1).encode()
    if "dicom" in formats:
        from endoscore.edge.records.dicom import encoded, objects_of

        files |= {f"{made.SOPInstanceUID}.dcm": encoded(made) for made in objects_of(report, pdf)}
    return files


def files_of(
    store: Store, case: Case, formats: Sequence[str], settings: Settings, with_patient: bool = True
) -> dict[str, bytes]:
    if formats == ["csv"]:
        return {f"batch-{case.id}-{case.procedure.uid[:8]}.csv": batch_table(case)}
    return report_files(
        report_of(case, store.data, settings.records.institution, with_patient), formats, settings
    )


def write_files(folder: Path, files: Mapping[str, bytes]) -> None:
    for name, content in files.items():
        write_whole(folder / name, content)
