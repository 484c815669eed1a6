"""Empty the outbox, one case and one destination at a time."""

import logging

from endoscore.edge.records.files import report_files, write_files
from endoscore.edge.records.report import Report, journal_text, report_of, withdrawals_of
from endoscore.edge.review.case import Case
from endoscore.edge.settings import Settings, read_settings
from endoscore.edge.store import outbox
from endoscore.edge.store.outbox import FILED, WITHDRAWN, Delivery
from endoscore.edge.store.procedures import Store
from endoscore.errors import RefusedError, ReviewError, UnreachableError

log = logging.getLogger(__name__)


def _to_archive(store: Store, delivery: Delivery, report: Report, settings: Settings) -> str:
    from endoscore.edge.records.dicom import objects_of
    from endoscore.edge.records.dimse import store_objects
    from endoscore.edge.records.pdf import pdf_of

    def note(uid: str) -> None:
        outbox.note_delivered(store, delivery, f"{uid} {FILED}-{report.record.filing}")

    stored = delivery.delivered.split()
    objects = [
        made for made in objects_of(report, pdf_of(report)) if made.SOPInstanceUID not in stored
    ]
    return store_objects(settings.archive, objects, note) if objects else ""


def _to_folder(report: Report, settings: Settings) -> None:
    files = report_files(report, ["pdf", "dicom", "fhir"], settings)
    assert settings.records.folder
    filing = f"-{report.record.filing + 1}" if report.record.filing else ""
    folder = settings.records.folder / f"case-{report.procedure.uid[:12]}{filing}"
    try:
        folder.mkdir(exist_ok=True)  # never its parent: with its stick out, that must be missed
        write_files(folder, files)
        for earlier in folder.iterdir() if report.record.is_retracted else ():
            if earlier.name not in files and earlier.name.startswith(("case-", "2.25.")):
                earlier.unlink()
    except OSError as error:
        raise UnreachableError(f"The folder cannot be written: {error.strerror}.") from error


def _note_filed(store: Store, delivery: Delivery, report: Report) -> None:
    if not delivery.has(FILED, report.record.filing):
        outbox.note_delivered(store, delivery, f"{FILED}-{report.record.filing}")


def _to_fhir(store: Store, delivery: Delivery, report: Report, settings: Settings) -> None:
    from endoscore.edge.records.fhir import transaction_of
    from endoscore.edge.records.fhir_client import FhirClient
    from endoscore.edge.records.pdf import pdf_of

    server = FhirClient(settings.fhir)
    try:
        patient = server.patient_reference(report.patient)
    except RefusedError:
        if not report.record.is_retracted:
            raise
        patient = ""  # a wrong report is taken back even if its patient has gone
    transaction = transaction_of(report, pdf_of(report), journal_text(report), settings, patient)
    # Noted first: a part may be stored though no answer comes, and must then be withdrawn too.
    _note_filed(store, delivery, report)
    server.store(transaction)


def _send_report(store: Store, delivery: Delivery, report: Report, settings: Settings) -> str:
    if delivery.destination == "archive":
        return _to_archive(store, delivery, report, settings)
    if delivery.destination == "fhir":
        _to_fhir(store, delivery, report, settings)
    else:
        _to_folder(report, settings)
        _note_filed(store, delivery, report)
    return ""


def _send(store: Store, delivery: Delivery, settings: Settings) -> str:
    """First take back whatever went there under the wrong patient."""
    case = Case(store, delivery.procedure, "outbox")
    institution = settings.records.institution
    if delivery.destination not in settings.destinations:
        raise RefusedError("That destination is no longer set. Call the engineer.")
    for notice in withdrawals_of(case, institution):
        filing = notice.record.filing
        if delivery.has(FILED, filing) and not delivery.has(WITHDRAWN, filing):
            _send_report(store, delivery, notice, settings)
            outbox.note_delivered(store, delivery, f"{WITHDRAWN}-{filing}")
    report = report_of(case, store.data, institution)
    if report.record.is_retracted and not delivery.has(FILED, report.record.filing):
        return "It had not been sent, so there was nothing to take back."
    if not report.patient.number:
        raise RefusedError("It has no patient number. Amend it, and enter the patient.")
    return _send_report(store, delivery, report, settings)


def deliver(store: Store, destination: str) -> bool:
    """Send what is waiting. Return False as soon as the destination cannot be reached."""
    while delivery := outbox.next_waiting(store, destination):
        try:
            outbox.settle(
                store, delivery, "sent", _send(store, delivery, read_settings(store.data))
            )
        except UnreachableError as error:
            outbox.settle(store, delivery, "waiting", str(error))
            return False
        except (RefusedError, ReviewError) as error:
            outbox.settle(store, delivery, "refused", str(error))
        except (
            OSError,
            ValueError,
        ) as error:  # whose text may quote a patient, so only its kind is told
            log.error("case %d cannot be exported: %s", delivery.procedure, type(error).__name__)
            outbox.settle(
                store, delivery, "refused", "Its pictures cannot be read. Call the engineer."
            )
    return True
