"""FHIR R4: one transaction, each entry of which updates by identifier, so a retry adds nothing."""

from __future__ import annotations

import base64
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

from edge.programs.codes import PROJECT_SYSTEM, SYSTEMS, Code
from edge.records.observations import Observation

if TYPE_CHECKING:
    from edge.records.report import Report
    from edge.settings import Settings

Resource = dict[str, Any]

URI = "urn:ietf:rfc:3986"
ABSENT = "http://terminology.hl7.org/CodeSystem/data-absent-reason"
METHODS = {
    "clinician": "Judged by the clinician",
    "model": "Computed by the model",
    "reviewed": "Computed from the model's grades, with the clinician's corrections",
}


def _filled(**fields: Any) -> Resource:
    """FHIR allows no empty value, and 0 is not one."""
    return {name: value for name, value in fields.items() if value not in (None, "", [], {})}


def _concept(code: Code, project: str) -> Resource:
    return {
        "coding": [{"system": SYSTEMS.get(code.system, project), "code": code.code}],
        "text": code.display,
    }


def _value(one: Observation) -> Resource:
    if one.value is None:
        return {
            "dataAbsentReason": {
                "coding": [{"system": ABSENT, "code": "unknown"}],
                "text": "Not assessable",
            }
        }
    if isinstance(one.value, str):
        return {"valueCodeableConcept": {"text": one.value}}
    return (
        {"valueInteger": one.value}
        if isinstance(one.value, int)
        else {"valueQuantity": {"value": one.value}}
    )


def _observation(
    one: Observation, status: str, project: str, device: Resource, **about: Any
) -> Resource:
    return _filled(
        resourceType="Observation",
        status=status,
        code=_concept(one.code, project),
        method=_concept(Code("project", one.by, METHODS[one.by]), project),
        bodySite=one.site and _concept(one.site, project),
        note=[
            {"text": text}
            for text in (
                "" if one.site else one.subject.capitalize(),
                one.scale and f"Scale {one.scale}",
            )
            if text
        ],
        device=device if one.by != "clinician" else None,
        **_value(one) if status != "entered-in-error" else {},
        **about,
    )


def loose_observations(observations: Iterable[Observation], engine: str) -> list[Resource]:
    """Return a model's results for a picture that belongs to no case."""
    device = {"display": f"endoscore engine {engine}"}
    return [_observation(one, "preliminary", PROJECT_SYSTEM, device) for one in observations]


def transaction_of(report: Report, pdf: bytes, conclusion: str, settings: Settings) -> Resource:
    patient, project, entries = report.patient, settings.records.code_system, []

    def add(resource: Resource, *identity: object) -> Resource:
        # A copy with no patient must never overwrite the one in the record.
        name = report.identifier(resource["resourceType"], bool(patient.number), *identity).urn
        url = f"{resource['resourceType']}?identifier={quote(f'{URI}|{name}', safe='')}"
        resource["identifier"] = [{"system": URI, "value": name}]
        entries.append(
            {"fullUrl": name, "resource": resource, "request": {"method": "PUT", "url": url}}
        )
        return {"reference": name}

    number = patient.number and _filled(system=settings.fhir.patient_system, value=patient.number)
    subject = _filled(type="Patient", identifier=number, display=patient.name or "Not named")
    signer = [{"display": report.signed.clinician}] if report.signed else []
    issued = report.signed and report.signed.time
    about = {"subject": subject, "effectiveDateTime": report.performed, "issued": issued}
    names = [{"name": "endoscore", "type": "model-name"}]
    device = add(
        _filled(resourceType="Device", deviceName=names, version=[{"value": report.software}])
    )

    def observation(one: Observation, status: str) -> Resource:
        performer = signer if one.by != "model" else None
        return add(
            _observation(one, status, project, device, performer=performer, **about), one.key
        )

    results = [observation(one, report.status) for one in report.observations]
    for retracted in report.retracted:
        observation(retracted, "entered-in-error")
    order = patient.accession and [
        {"type": "ServiceRequest", "identifier": {"value": patient.accession}}
    ]
    form = {"contentType": "application/pdf", "data": base64.b64encode(pdf).decode()}
    summary = _filled(
        resourceType="DiagnosticReport",
        status=report.status,
        code=_concept(report.examination.report, project),
        basedOn=order,
        resultsInterpreter=signer,
        result=results,
        conclusion=conclusion.strip(),
        presentedForm=[form],
        **about,
    )
    procedure = _filled(
        resourceType="Procedure",
        status=report.status if report.status == "entered-in-error" else "completed",
        code=_concept(report.examination.procedure, project),
        subject=subject,
        performedDateTime=report.performed,
        report=[add(summary)],
    )
    add(procedure)
    return {"resourceType": "Bundle", "type": "transaction", "entry": entries}
