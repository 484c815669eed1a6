"""FHIR R4: one transaction, each entry of which updates by identifier, so a retry adds nothing."""

from __future__ import annotations

import base64
from typing import TYPE_CHECKING
from urllib.parse import quote

from endoscore.edge.programs.fhir_observations import (
    Resource,
    concept,
    filled,
    observation_resource,
)
from endoscore.edge.programs.observations import Observation

if TYPE_CHECKING:
    from endoscore.edge.records.report import Report
    from endoscore.edge.settings import Settings


URI = "urn:ietf:rfc:3986"


def transaction_of(report: Report, pdf: bytes, conclusion: str, settings: Settings) -> Resource:
    patient = report.patient
    project = settings.records.code_system
    entries = []

    def add(resource: Resource, *identity: object) -> Resource:
        # A copy with no patient must never overwrite the one in the record.
        name = report.identifier(resource["resourceType"], bool(patient.number), *identity).urn
        url = f"{resource['resourceType']}?identifier={quote(f'{URI}|{name}', safe='')}"
        resource["identifier"] = [{"system": URI, "value": name}]
        entries.append(
            {"fullUrl": name, "resource": resource, "request": {"method": "PUT", "url": url}}
        )
        return {"reference": name}

    number = patient.number and filled(system=settings.fhir.patient_system, value=patient.number)
    subject = filled(type="Patient", identifier=number, display=patient.name or "Not named")
    signer = [{"display": report.signed.clinician}] if report.signed else []
    issued = report.signed and report.signed.time
    about = {"subject": subject, "effectiveDateTime": report.performed, "issued": issued}
    names = [{"name": "endoscore", "type": "model-name"}]
    device = add(
        filled(resourceType="Device", deviceName=names, version=[{"value": report.software}])
    )

    def observation(result: Observation, status: str) -> Resource:
        performer = signer if result.by != "model" else None
        return add(
            observation_resource(result, status, project, device, performer=performer, **about),
            result.key,
        )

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
