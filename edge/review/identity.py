"""Doubts about a patient who is being entered, which a person must answer before it is kept."""

from endoscore.edge.clock import timestamp
from endoscore.edge.store.history import cases_of
from endoscore.edge.store.patients import Patient, searchable
from endoscore.edge.store.procedures import Store
from endoscore.errors import ReviewError


def _differs(known: str, given: str) -> bool:
    return bool(known and given) and set(searchable(known).split()) != set(
        searchable(given).split()
    )


def doubts_about(patient: Patient, store: Store, procedure: int | None) -> list[str]:
    today = timestamp()[:10]
    if patient.born > today and store.clock_is_trusted():
        raise ReviewError(f"The birth date, {patient.born}, has not come yet.")
    if any(patient.who) and not patient.number:
        return ["With no patient number, the report cannot be sent to the hospital's systems."]
    cases = [case for case in cases_of(store, patient.number) if case.id != procedure]
    doubts = [
        f"Number {patient.number} belonged to {case.patient_name or 'a patient'}, born "
        f"{case.patient_born or 'at an unknown date'}, in case {case.id}."
        for case in cases[-1:]
        if _differs(case.patient_name, patient.name) or _differs(case.patient_born, patient.born)
    ]
    done = [case for case in cases if case.date.startswith(today)]
    return doubts + [f"This patient already has case {case.id} today." for case in done[-1:]]
