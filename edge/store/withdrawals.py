"""Patients who have withdrawn from sharing and from learning."""

import hmac
import json
import secrets
from collections.abc import Iterable

from endoscore.disk import locked, write_whole
from endoscore.edge.store.procedures import Store

# Beside the database, so that it outlives a restore of an older backup.
LEDGER = "withdrawn.json"


def withdrawn_patients(store: Store) -> set[str]:
    """Return their pseudonyms."""
    return {row["patient"] for row in store.rows("SELECT patient FROM withdrawn")}


def _numbers(store: Store) -> list[str]:
    query = "SELECT DISTINCT patient_number FROM procedures WHERE patient_number != ''"
    return [row[0].upper() for row in store.rows(query)]


def patient_pseudonyms(store: Store) -> set[str]:
    return {store.pseudonym("patient", number) for number in _numbers(store)}


def note_withdrawn(store: Store, pseudonyms: Iterable[str]) -> None:
    for pseudonym in pseudonyms:
        store.rows("INSERT OR IGNORE INTO withdrawn VALUES (?)", pseudonym)


def _ledger(store: Store) -> tuple[str, list[str]]:
    path = store.data / LEDGER
    return tuple(json.loads(path.read_bytes())) if path.exists() else (secrets.token_hex(), [])


def _entry(salt: str, number: str) -> str:
    return hmac.new(salt.encode(), number.encode(), "sha256").hexdigest()


def withdraw_patient(store: Store, number: str, actor: str) -> tuple[str, int]:
    """Return the patient's pseudonym, and how many stored cases have that number."""
    number = number.strip().upper()
    with locked(store.data / "withdrawn.lock"):
        salt, entries = _ledger(store)
        write_whole(
            store.data / LEDGER, json.dumps([salt, [*entries, _entry(salt, number)]]).encode()
        )
    pseudonym = store.pseudonym("patient", number)
    with store.transaction():
        note_withdrawn(store, [pseudonym])
        store.audit(actor, "withdrew a patient from sharing")
    [[cases]] = store.rows(
        "SELECT count(*) FROM procedures WHERE upper(patient_number) = ?", number
    )
    return pseudonym, cases


def withdraw_again(store: Store) -> None:
    """After a restore, withdraw each patient who has withdrawn on this box since the backup."""
    salt, entries = _ledger(store)
    withdrawn = [number for number in _numbers(store) if _entry(salt, number) in entries]
    note_withdrawn(store, (store.pseudonym("patient", number) for number in withdrawn))
