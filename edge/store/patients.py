"""A patient, as typed in or as the worklist gave them."""

import json
import unicodedata
from dataclasses import asdict, dataclass

PATIENT_COLUMNS = "patient_number, patient_name, patient_born, patient_order, search"


def searchable(text: str) -> str:
    """Fold case and accents, so that JOSE finds José."""
    letters = unicodedata.normalize("NFKD", text.casefold())
    return "".join(letter for letter in letters if not unicodedata.combining(letter))


@dataclass(frozen=True)
class Patient:
    """Who a case belongs to. Every field may be empty."""

    number: str = ""
    name: str = ""
    born: str = ""
    # The rest is the order, which only a worklist gives.
    dicom_name: str = ""
    sex: str = ""
    accession: str = ""
    study: str = ""
    referrer: str = ""
    request: str = ""

    @classmethod
    def of(cls, number: str, name: str, born: str, order: str) -> "Patient":
        return cls(number, name, born, **json.loads(order))

    @property
    def who(self) -> tuple[str, str, str]:
        return self.number, self.name, self.born

    def columns(self) -> tuple[str, ...]:
        order = {name: value for name, value in list(asdict(self).items())[3:] if value}
        return *self.who, json.dumps(order), searchable(" ".join(self.who))
