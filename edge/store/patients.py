"""A patient, as typed in or as the worklist gave them."""

import json
import re
from dataclasses import asdict, dataclass

from anyascii import anyascii

PATIENT_COLUMNS = "patient_number, patient_name, patient_born, patient_order, search"


def searchable(text: str) -> str:
    """Fold each word to plain letters and digits, so that SORENSEN finds Sørensen."""
    words = (re.sub(r"[^a-z0-9]", "", anyascii(word).lower()) for word in text.split())
    return " ".join(filter(None, words))


def search_text(number: str, name: str, born: str) -> str:
    """A birth date is found with its year first or last."""
    return searchable(f"{number.replace(' ', '')} {name} {born} {born[8:]}{born[5:7]}{born[:4]}")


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
    booked_as: str = ""
    issuer: str = ""  # of the number
    step: str = ""  # the scheduled procedure step's ID
    requested_as: str = ""

    @classmethod
    def of(cls, number: str, name: str, born: str, order: str) -> "Patient":
        return cls(number, name, born, **json.loads(order))

    @property
    def who(self) -> tuple[str, str, str]:
        return self.number, self.name, self.born

    def is_same_person(self, other: "Patient") -> bool:
        """Tell whether `other` completes or corrects this one, and does not replace them."""
        if self.issuer and other.issuer and self.issuer != other.issuer:
            return False
        if self.number:
            return searchable(self.number) == searchable(other.number)
        return not self.name or searchable(self.name) == searchable(other.name)

    def columns(self) -> tuple[str, ...]:
        order = {name: value for name, value in list(asdict(self).items())[3:] if value}
        return *self.who, json.dumps(order), search_text(*self.who)
