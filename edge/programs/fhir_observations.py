"""Observations as FHIR R4 resources."""

from collections.abc import Iterable
from typing import Any

from endoscore.edge.programs.codes import PROJECT_SYSTEM, SYSTEMS, Code
from endoscore.edge.programs.observations import Observation

Resource = dict[str, Any]
ABSENT = "http://terminology.hl7.org/CodeSystem/data-absent-reason"
CATEGORIES = "http://terminology.hl7.org/CodeSystem/observation-category"
METHODS = {
    "clinician": "Judged by the clinician",
    "model": "Computed by the model",
    "reviewed": "Computed from the model's grades, with the clinician's corrections",
}


def filled(**fields: Any) -> Resource:
    """FHIR allows no empty value, and 0 is not one."""
    return {name: value for name, value in fields.items() if value not in (None, "", [], {})}


def concept(code: Code, project: str) -> Resource:
    return {
        "coding": [{"system": SYSTEMS.get(code.system, project), "code": code.code}],
        "text": code.display,
    }


def observation_category(is_endoscopy: bool) -> list[Resource]:
    """FHIR puts endoscopy under "procedure", and a look from outside under "exam"."""
    code = "procedure" if is_endoscopy else "exam"
    return [{"coding": [{"system": CATEGORIES, "code": code}]}]


def _value(observation: Observation) -> Resource:
    if observation.value is None:
        return {
            "dataAbsentReason": {
                "coding": [{"system": ABSENT, "code": "unknown"}],
                "text": "Not assessable",
            }
        }
    if isinstance(observation.value, str):
        return {"valueCodeableConcept": {"text": observation.value}}
    return (
        {"valueInteger": observation.value}
        if isinstance(observation.value, int)
        else {"valueQuantity": {"value": observation.value}}
    )


def observation_resource(
    one: Observation, status: str, project: str, device: Resource, **about: Any
) -> Resource:
    return filled(
        resourceType="Observation",
        status=status,
        code=concept(one.code, project),
        method=concept(Code("project", one.by, METHODS[one.by]), project),
        bodySite=one.body_site and concept(one.body_site, project),
        note=[
            {"text": text}
            for text in (
                "" if one.body_site else one.subject.capitalize(),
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
    category = observation_category(is_endoscopy=False)
    return [
        observation_resource(observation, "preliminary", PROJECT_SYSTEM, device, category=category)
        for observation in observations
    ]
