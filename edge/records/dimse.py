"""Talk to DICOM servers: store objects in an archive, and ask a worklist."""

import io
import logging
import re
import ssl
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from datetime import date, datetime
from typing import Any, NamedTuple

import numpy as np
from PIL import Image
from pydicom import Dataset, dcmread, encaps, uid
from pydicom.charset import convert_encodings
from pynetdicom import AE, _config, build_context, evt
from pynetdicom.association import Association

from endoscore.edge.records.dicom import IMPLEMENTATION, encoded
from endoscore.edge.settings import Peer, Worklist
from endoscore.edge.store.patients import Patient
from endoscore.errors import RefusedError, UnreachableError

WORKLIST = uid.UID("1.2.840.10008.5.1.4.31")
PLAIN: list[str | uid.UID] = [uid.ExplicitVRLittleEndian, uid.ImplicitVRLittleEndian]
CONNECT_S, ANSWER_S = 5, 30
MAX_PATIENTS = 300
WORKLIST_KEYS = (
    "PatientName",
    "PatientID",
    "IssuerOfPatientID",
    "PatientBirthDate",
    "PatientSex",
    "AccessionNumber",
    "ReferringPhysicianName",
    "StudyInstanceUID",
    "RequestedProcedureID",
    "RequestedProcedureDescription",
)
REFUSALS = {
    0x0110: "it could not process the object",
    0x0122: "it does not take this kind of object",
    0x0124: "this box is not authorised",
    0xA900: "the object does not match its kind",
    0xC000: "it could not understand the object",
}


def _keep_names_out_of_logs() -> None:
    """Decoding an answer for the log would also fix its character set before we can."""
    _config.LOG_HANDLER_LEVEL = "none"
    _config.LOG_RESPONSE_IDENTIFIERS = _config.LOG_REQUEST_IDENTIFIERS = False
    for library in ("pynetdicom", "pydicom"):
        logging.getLogger(library).setLevel(logging.CRITICAL + 1)


def _tls(peer: Peer) -> tuple[ssl.SSLContext, str] | None:
    if not peer.tls:
        return None
    try:
        context = ssl.create_default_context(cafile=peer.ca)
        if peer.certificate:
            context.load_cert_chain(peer.certificate)
    except OSError as error:
        raise RefusedError("Its certificate files cannot be read. Call the engineer.") from error
    return context, peer.host or ""


def _limit_socket_waits(event: evt.Event) -> None:
    """pynetdicom's own time limits never end a send or a read that stalls halfway."""
    event.assoc.dul.socket.socket.settimeout(ANSWER_S)  # type: ignore[union-attr]


def _associate(caller: AE, peer: Peer, contexts: list[Any]) -> Association:
    """Return the association at the first port that answers, or else the last failure."""
    handlers: list[Any] = [(evt.EVT_CONN_OPEN, _limit_socket_waits)]
    for port in peer.ports:
        association = caller.associate(
            peer.host or "", port, contexts, peer.title, tls_args=_tls(peer), evt_handlers=handlers
        )
        if association.is_established or association.is_rejected or association.rejected_contexts:
            break
    return association


@contextmanager
def _associated(peer: Peer, name: str, contexts: list[Any]) -> Iterator[Association]:
    _keep_names_out_of_logs()
    caller = AE(peer.our_title)
    caller.implementation_class_uid = IMPLEMENTATION
    caller.implementation_version_name = "ENDOSCORE"
    caller.connection_timeout = CONNECT_S
    caller.acse_timeout = 2 * CONNECT_S
    caller.dimse_timeout = ANSWER_S
    or_tls = ", or its TLS does not match the settings" if peer.tls else ""
    silent = f"The {name} does not answer{or_tls}."
    try:
        association = _associate(caller, peer, contexts)
    except OSError as error:
        raise UnreachableError(silent) from error
    if association.is_rejected and association.acceptor.primitive.result == 1:  # type: ignore[union-attr]
        raise RefusedError(
            f"The {name} does not know this box's title or its own. Call the engineer."
        )
    if not association.is_established:
        if association.rejected_contexts:
            raise RefusedError(f"The {name} does not offer this service. Call the engineer.")
        raise UnreachableError(silent)
    try:
        yield association
    except RuntimeError as error:  # pynetdicom's, for an association that has ended
        raise UnreachableError(f"The {name} broke off.") from error
    finally:
        association.release()


def _uncompressed(made: Dataset) -> Dataset:
    picture = Image.open(
        io.BytesIO(next(encaps.generate_frames(made.PixelData, number_of_frames=1)))
    )
    made.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
    made.set_pixel_data(np.asarray(picture), "RGB", 8, generate_instance_uid=False)
    made["PixelData"].is_undefined_length = False
    return made


def store_objects(peer: Peer, objects: Sequence[Dataset], on_stored: Callable[[str], None]) -> str:
    """Store each object, and return any warning. A warning is no reason to send again."""
    kinds = {(dataset.SOPClassUID, dataset.file_meta.TransferSyntaxUID) for dataset in objects}
    # Proposed apart, or an archive would choose one syntax for both.
    contexts = [build_context(kind, syntax) for kind, syntax in kinds if syntax.is_compressed]
    contexts += [build_context(kind, PLAIN) for kind, _ in kinds]
    warning = ""
    with _associated(peer, "archive", contexts) as association:
        taken = {
            (context.abstract_syntax, context.transfer_syntax[0])
            for context in association.accepted_contexts
        }
        for made in objects:
            kind = made.SOPClassUID
            syntax = made.file_meta.TransferSyntaxUID
            if not any(kind == other for other, _ in taken):
                raise RefusedError(f"The archive does not take {kind.name}. Call the engineer.")
            if syntax.is_compressed and (kind, syntax) not in taken:
                made = _uncompressed(made)
            status = association.send_c_store(dcmread(io.BytesIO(encoded(made)))).get("Status")
            if status is None:
                raise UnreachableError("The archive broke off.")
            if status >> 8 == 0xA7:
                raise UnreachableError("The archive is full or busy.")
            if status and status >> 12 != 0xB and status not in (0x0001, 0x0107, 0x0116):
                cause = next(
                    filter(
                        None, (REFUSALS.get(status & mask) for mask in (0xFFFF, 0xFF00, 0xF000))
                    ),
                    "no reason",
                )
                raise RefusedError(f"The archive refused it: {cause} ({status:04X}).")
            warning = f"The archive stored it with a warning ({status:04X})." if status else warning
            on_stored(made.SOPInstanceUID)
    return warning


class WorklistItem(NamedTuple):
    """A patient who is booked for today."""

    time: str
    description: str
    patient: Patient


def _query(worklist: Worklist, day: date) -> Dataset:
    query = Dataset()
    step = Dataset()
    query.SpecificCharacterSet = "ISO_IR 192"
    for keyword in WORKLIST_KEYS:
        setattr(query, keyword, "")
    step.Modality = worklist.modality
    step.ScheduledStationAETitle = worklist.station or ""
    step.ScheduledProcedureStepStartDate = f"{day:%Y%m%d}"
    step.ScheduledProcedureStepStartTime = ""
    step.ScheduledProcedureStepID = ""
    step.ScheduledProcedureStepDescription = ""
    query.ScheduledProcedureStepSequence = [step]
    return query


def _worklist_item(answer: Dataset, worklist: Worklist) -> WorklistItem:
    if not answer.get("SpecificCharacterSet"):  # some answer in their own, without saying so
        answer.SpecificCharacterSet = worklist.character_set
        implicit, little = answer.original_encoding
        answer.set_original_encoding(implicit, little, convert_encodings(worklist.character_set))

    def text(key: str, source: Dataset = answer) -> str:
        return str(source.get(key) or "").strip()

    step = (answer.get("ScheduledProcedureStepSequence") or [Dataset()])[0]
    born = ""
    with suppress(ValueError):
        born = datetime.strptime(text("PatientBirthDate"), "%Y%m%d").date().isoformat()
    family, *others = text("PatientName").strip("=").partition("=")[0].split("^")
    patient = Patient(
        text("PatientID"),
        ", ".join(filter(None, (family, " ".join(filter(None, others[:2]))))),
        born,
        dicom_name=text("PatientName"),
        sex=text("PatientSex") if text("PatientSex") in ("F", "M", "O") else "",
        accession=text("AccessionNumber"),
        study=text("StudyInstanceUID"),
        referrer=text("ReferringPhysicianName"),
        request=text("RequestedProcedureID"),
        issuer=text("IssuerOfPatientID"),
        step=text("ScheduledProcedureStepID", step),
        requested_as=text("RequestedProcedureDescription"),
    )
    time = ":".join(re.findall(r"\d\d", text("ScheduledProcedureStepStartTime", step))[:2])
    what = text("ScheduledProcedureStepDescription", step) or patient.requested_as
    return WorklistItem(time, what, replace(patient, booked_as=what))


def query_worklist(worklist: Worklist, day: date) -> list[WorklistItem]:
    found: list[WorklistItem] = []
    with _associated(worklist, "worklist", [build_context(WORKLIST, PLAIN)]) as association:
        for status, answer in association.send_c_find(_query(worklist, day), WORKLIST):
            if status.get("Status") == 0:
                return sorted(found, key=lambda item: (item.time, item.patient.name))
            if status.get("Status") not in (0xFF00, 0xFF01) or answer is None:
                break
            if len(found) == MAX_PATIENTS:
                association.abort()
                raise RefusedError(
                    f"The worklist has over {MAX_PATIENTS} patients. Set worklist.station."
                )
            found.append(_worklist_item(answer, worklist))
    raise RefusedError("The worklist did not finish its answer. It may not know this box's title.")
