"""Standard codes. Where no standard has one, the project's own system does, which a site names."""

from typing import Literal, NamedTuple


class Code(NamedTuple):
    system: Literal["snomed", "loinc", "project"]
    code: str
    display: str


SYSTEMS = {"snomed": "http://snomed.info/sct", "loinc": "http://loinc.org"}
PROJECT_SYSTEM = "urn:endoscore:codes"

SEGMENTS = {
    "rectum": Code("snomed", "34402009", "Rectum"),
    "sigmoid": Code("snomed", "60184004", "Sigmoid colon"),
    "descending": Code("snomed", "32622004", "Descending colon"),
    "transverse": Code("snomed", "485005", "Transverse colon"),
    "ascending": Code("snomed", "9040008", "Ascending colon"),
}


class Examination(NamedTuple):
    report: Code
    procedure: Code
    region: Code


EXAMINATIONS = {
    "colitis": Examination(
        Code("loinc", "18746-8", "Colonoscopy study"),
        Code("snomed", "73761001", "Colonoscopy"),
        Code("snomed", "71854001", "Colon"),
    ),
    "hysteroscopy": Examination(
        Code("project", "hyst-report", "Hysteroscopy study"),
        Code("project", "hysteroscopy", "Hysteroscopy"),
        Code("snomed", "35039007", "Uterus"),
    ),
    "skin": Examination(
        Code("project", "skin-report", "Skin assessment"),
        Code("project", "skin-photo", "Clinical photography"),
        Code("snomed", "39937001", "Skin"),
    ),
}
