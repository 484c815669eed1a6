"""The little that is read of a FHIR server's answers. Whatever else they hold is ignored."""

import re

from pydantic import BaseModel, Field, ValidationError

from endoscore.edge import network
from endoscore.errors import RefusedError

NOT_FHIR = "That address did not answer as a FHIR server. Call the engineer."
ID = r"[A-Za-z0-9.-]{1,64}"
LOCATION = re.compile(rf"([A-Za-z]+/{ID})(/_history/{ID})?$")


class Concept(BaseModel):
    text: str = ""


class Issue(BaseModel):
    severity: str = "error"
    code: str = ""
    details: Concept = Concept()
    diagnostics: str = ""


class Outcome(BaseModel):
    """An OperationOutcome."""

    issue: list[Issue] = []

    @property
    def reason(self) -> str:
        errors = [issue for issue in self.issue if issue.severity in ("error", "fatal")]
        return "; ".join(issue.details.text or issue.diagnostics or issue.code for issue in errors)


class Identifier(BaseModel):
    system: str = ""
    value: str = ""


class Link(BaseModel):
    type: str = ""


class Found(BaseModel):
    """A resource in the answer to a search."""

    kind: str = Field(alias="resourceType")
    id: str = ""
    identifier: list[Identifier] = []
    born: str = Field(default="", alias="birthDate")  # which may be a year alone
    link: list[Link] = []

    @property
    def is_current_patient(self) -> bool:
        is_merged_away = any(link.type == "replaced-by" for link in self.link)
        return self.kind == "Patient" and bool(self.id) and not is_merged_away

    def has_number(self, number: str, system: str | None) -> bool:
        return any(
            identifier.value == number and (not system or identifier.system == system)
            for identifier in self.identifier
        )


class Response(BaseModel):
    """What became of one entry of a transaction."""

    status: str = ""
    location: str = ""
    outcome: Outcome = Outcome()


class Entry(BaseModel):
    resource: Found | None = None
    response: Response = Response()

    def reference(self) -> str:
        """A server with transactions turned off answers 200, and refuses entry by entry."""
        status = self.response.status[:3]
        if not (status.isascii() and status.isdigit()):
            raise RefusedError(NOT_FHIR)
        network.check_status("The FHIR server", int(status), self.response.outcome.reason)
        if location := LOCATION.search(self.response.location):
            return location[1]
        if self.resource and self.resource.id:
            return f"{self.resource.kind}/{self.resource.id}"
        raise RefusedError("The FHIR server did not say where it stored it. Call the engineer.")


class Bundle(BaseModel):
    """The answer to a search or to a transaction."""

    type: str
    entry: list[Entry] = []

    @classmethod
    def read(cls, content: bytes, expected: str) -> "Bundle":
        try:
            bundle = cls.model_validate_json(content)
        except ValidationError:  # a proxy's login page says 200 too
            raise RefusedError(NOT_FHIR) from None
        if bundle.type != expected:
            raise RefusedError(NOT_FHIR)
        return bundle

    def patients_numbered(self, number: str, system: str | None) -> list[Found]:
        """A server may ignore a parameter that it does not know, and answer with everybody."""
        found = (entry.resource for entry in self.entry if entry.resource)
        patients = (resource for resource in found if resource.is_current_patient)
        return [patient for patient in patients if patient.has_number(number, system)]

    def references(self, count: int) -> list[str]:
        if len(self.entry) != count:
            raise RefusedError(NOT_FHIR)
        return [entry.reference() for entry in self.entry]


def reason_in(content: bytes) -> str:
    try:
        return Outcome.model_validate_json(content).reason
    except ValidationError:
        return ""
