"""Standard codes. Where no standard has one, the project's own system does, which a site names."""

from typing import Literal, NamedTuple


class Code(NamedTuple):
    """A concept in a coding system."""

    system: Literal["snomed", "loinc", "project"]
    code: str
    display: str


SYSTEMS = {"snomed": "http://snomed.info/sct", "loinc": "http://loinc.org"}
PROJECT_SYSTEM = "urn:endoscore:codes"


class Examination(NamedTuple):
    """How a report is coded."""

    report: Code
    procedure: Code
    region: Code
    is_endoscopy: bool = True  # and not a photograph from outside the body
