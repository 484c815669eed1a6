"""Talk to a FHIR server: sign in, find the patient, and store a transaction.

A server's words may name a patient. They go to the outbox, and never to a log.
"""

import json
import re
from collections.abc import Iterable
from typing import Any
from urllib.parse import urlencode

from endoscore.edge import network
from endoscore.edge.programs.fhir_observations import Resource
from endoscore.edge.records.fhir_answers import Bundle, reason_in
from endoscore.edge.records.oauth import FORM, authorization
from endoscore.edge.settings import Fhir
from endoscore.edge.store.patients import Patient
from endoscore.errors import RefusedError

SERVER = "The FHIR server"
FHIR_JSON = "application/fhir+json"
MAX_ANSWER_BYTES = 10_000_000
MAX_ENTRIES = 8  # Medplum refuses a longer transaction of conditional updates


def _escaped(value: str) -> str:
    """In a search, a comma would mean "or"."""
    return re.sub(r"([\\,|$])", r"\\\1", value)


def _resolved(part: Any, stored: dict[str, str]) -> Any:
    """Point each reference to an entry of an earlier transaction at where that was stored."""
    if isinstance(part, list):
        return [_resolved(item, stored) for item in part]
    if not isinstance(part, dict):
        return part
    if part.get("reference") in stored:
        return part | {"reference": stored[part["reference"]]}
    return {name: _resolved(value, stored) for name, value in part.items()}


class FhirClient:
    """Made for one delivery, so that its access token has no time to expire."""

    def __init__(self, fhir: Fhir) -> None:
        assert fhir.url
        self._url = fhir.url.rstrip("/")
        self._system = fhir.patient_system
        self._tls = {"ca_certs": str(fhir.ca)} if fhir.ca else {}
        self._headers = {"Accept": FHIR_JSON} | authorization(fhir)

    def _post(self, path: str, body: str, headers: dict[str, str], expected: str) -> Bundle:
        answer = network.post(
            SERVER,
            self._url + path,
            body.encode(),
            self._headers | headers,
            MAX_ANSWER_BYTES,
            reason_in,
            **self._tls,
        )
        return Bundle.read(answer, expected)

    def patient_reference(self, patient: Patient) -> str:
        """Return the hospital's own Patient, which is only ever read."""
        within = f"{_escaped(self._system)}|" if self._system else ""
        # Posted, because addresses end up in the logs of proxies.
        query = urlencode({"identifier": within + _escaped(patient.number)})
        found = self._post("/Patient/_search", query, {"Content-Type": FORM}, "searchset")
        matches = found.patients_numbered(patient.number, self._system)
        if not matches:
            raise RefusedError(
                f"{SERVER} has no patient with that number. Correct it, or have them registered."
            )
        if len(matches) > 1:
            raise RefusedError(f"{SERVER} has several patients with that number.")
        [match] = matches
        if patient.born and not patient.born.startswith(match.born):
            raise RefusedError(f"{SERVER} has another birth date for that patient number.")
        # With no system, the number could be another kind of number, and somebody else's.
        if not self._system and not (patient.born and patient.born == match.born):
            raise RefusedError(
                f"{SERVER}'s patient cannot be confirmed without a birth date on both sides. "
                "Have the engineer set fhir.patient_system."
            )
        return f"Patient/{match.id}"

    def _transact(self, entries: list[Resource]) -> Iterable[tuple[str, str]]:
        body = json.dumps({"resourceType": "Bundle", "type": "transaction", "entry": entries})
        headers = {"Content-Type": FHIR_JSON, "Prefer": "return=minimal"}
        answer = self._post("", body, headers, "transaction-response")
        names = [entry["fullUrl"] for entry in entries]
        return zip(names, answer.references(len(entries)), strict=True)

    def store(self, transaction: Resource) -> None:
        """Store the entries in their order, in which each refers only to those before it."""
        entries = transaction["entry"]
        stored: dict[str, str] = {}
        for first in range(0, len(entries), MAX_ENTRIES):
            part = _resolved(entries[first : first + MAX_ENTRIES], stored)
            stored.update(self._transact(part))
