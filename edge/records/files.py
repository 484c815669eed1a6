"""A case as files, in any of the formats."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path

from edge.records.report import Report, journal_text, report_of
from edge.settings import Settings
from edge.sheets import as_csv
from edge.store.cases import Case
from edge.store.procedures import Store
from edge.store.sheet import Sheet
from engines.disk import write_whole
from engines.errors import ReviewError


def batch_table(case: Case) -> bytes:
    signatures = case.signatures()
    sheet = case.assess(as_signed=bool(signatures))
    if not isinstance(sheet, Sheet) or case.procedure.program != "ema":
        raise ReviewError("Only a batch of slides is exported as csv. Choose another format.")
    signer = signatures[-1]["clinician"] if signatures else ""
    rows = [
        (
            one.content["name"],
            # A flagged slide has no result until a person has read it.
            "" if one in sheet.unanswered else one.answers["label"],
            *(
                one.model.get("label"),
                one.content["confidence"],
                one.flag,
                int(bool(one.clinician)),
                signer,
            ),
        )
        for one in sheet.lines
    ]
    header = "file", "label", "model", "confidence", "flag", "read_by_a_person", "signed_by"
    return as_csv([header, *rows]).encode(errors="replace")


def report_files(report: Report, formats: Sequence[str], settings: Settings) -> dict[str, bytes]:
    from edge.records.pdf import pdf_of

    unnamed = "" if any(report.patient.who) else "-unnamed"
    stem = f"case-{report.procedure.id}-{report.procedure.uid[:8]}-{report.revision}{unnamed}"
    pdf, files = pdf_of(report) if formats != ["text"] else b"", {}
    if "pdf" in formats:
        files[f"{stem}.pdf"] = pdf
    if "text" in formats:
        files[f"{stem}.txt"] = journal_text(report).encode()
    if "fhir" in formats:
        from edge.records.fhir import transaction_of

        transaction = transaction_of(report, pdf, journal_text(report), settings)
        files[f"{stem}.fhir.json"] = json.dumps(transaction, indent=1).encode()
    if "dicom" in formats:
        from edge.records.dicom import encoded, objects_of

        files |= {f"{one.SOPInstanceUID}.dcm": encoded(one) for one in objects_of(report, pdf)}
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
