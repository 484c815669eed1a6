"""FHIR R4: one transaction, each entry of which updates by identifier, so a retry adds nothing."""

from __future__ import annotations

import base64
import uuid
from typing import TYPE_CHECKING
from urllib.parse import quote

from endoscore.edge.programs.fhir_observations import (
    Resource,
    concept,
    filled,
    observation_category,
    observation_resource,
)
from endoscore.edge.programs.observations import Observation

if TYPE_CHECKING:
    from endoscore.edge.records.report import Report
    from endoscore.edge.settings import Settings


URI = "urn:ietf:rfc:3986"
SECTIONS = "http://terminology.hl7.org/CodeSystem/v2-0074"
DICOM = "http://dicom.nema.org/resources/ontology/DCM"


def _report_category(is_endoscopy: bool) -> list[Resource]:
    """HL7 has no section for either, so DICOM's modality says what "other" is."""
    modality, text = ("ES", "Endoscopy") if is_endoscopy else ("XC", "Photography")
    coding = [{"system": SECTIONS, "code": "OTH"}, {"system": DICOM, "code": modality}]
    return [{"coding": coding, "text": text}]


def transaction_of(
    report: Report, pdf: bytes, conclusion: str, settings: Settings, patient_reference: str = ""
) -> Resource:
    """Each entry refers only to those before it. A file has no server's `patient_reference`."""
    is_endoscopy = report.examination.is_endoscopy
    patient = report.patient
    project = settings.records.code_system
    entries = []

    def add(resource: Resource, *identity: object) -> Resource:
        # A copy with no patient must never overwrite the one in the record.
        identifier = report.identifier(resource["resourceType"], bool(patient.number), *identity)
        search = quote(f"{URI}|{identifier.urn}", safe="")
        request = {"method": "PUT", "url": f"{resource['resourceType']}?identifier={search}"}
        resource["identifier"] = [{"system": URI, "value": identifier.urn}]
        # A server may replace this wherever it stands, so it must differ from the identifier.
        placeholder = uuid.uuid5(identifier, "entry").urn
        entries.append({"fullUrl": placeholder, "resource": resource, "request": request})
        return {"reference": placeholder}

    number = patient.number and filled(system=settings.fhir.patient_system, value=patient.number)
    subject = filled(
        reference=patient_reference,
        type="Patient",
        identifier=number,
        display=patient.name or "Not named",
    )
    signer = [{"display": report.signed.clinician}] if report.signed else []
    issued = report.signed and report.signed.time
    about = {"subject": subject, "effectiveDateTime": report.performed, "issued": issued}
    names = [{"name": "endoscore", "type": "model-name"}]
    device = add(
        filled(resourceType="Device", deviceName=names, version=[{"value": report.software}])
    )

    def observation(result: Observation, status: str) -> Resource:
        performer = signer if result.by != "model" else None
        category = observation_category(is_endoscopy)
        resource = observation_resource(
            result, status, project, device, category=category, performer=performer, **about
        )
        return add(resource, result.key)

    results = [observation(result, report.status) for result in report.observations]
    for retracted in report.retracted:
        observation(retracted, "entered-in-error")
    order = patient.accession and [
        {"type": "ServiceRequest", "identifier": {"value": patient.accession}}
    ]
    form = {"contentType": "application/pdf", "data": base64.b64encode(pdf).decode()}
    summary = filled(
        resourceType="DiagnosticReport",
        status=report.status,
        category=_report_category(is_endoscopy),
        code=concept(report.examination.report, project),
        basedOn=order,
        resultsInterpreter=signer,
        result=results,
        conclusion=conclusion.strip(),
        presentedForm=[form],
        **about,
    )
    procedure = filled(
        resourceType="Procedure",
        status=report.status if report.status == "entered-in-error" else "completed",
        code=concept(report.examination.procedure, project),
        subject=subject,
        performedDateTime=report.performed,
        report=[add(summary)],
    )
    add(procedure)
    return {"resourceType": "Bundle", "type": "transaction", "entry": entries}
