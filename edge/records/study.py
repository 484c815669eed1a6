"""The model's and the clinicians' grades side by side, with no name, number or day."""

from typing import NamedTuple

import numpy as np

from endoscore.edge.scoring.agreement import confusion, kappa, ratio
from endoscore.edge.store.history import graded_cases
from endoscore.edge.store.procedures import Store
from endoscore.formatting import as_csv
from endoscore.schema import Array

COLUMNS = ("case", "patient", "clinician", "year", "engine", "scale", "review", "model_grade")
COLUMNS += ("model_severity", "assessable", "clinician_grade", "blinded_grade")  # type: ignore[assignment]


def _told(grade: int | None, was_given: bool) -> int | str:
    return "" if not was_given else "not assessable" if grade is None else grade


def study_table(store: Store) -> str:
    rows = [
        (
            store.pseudonym("case", case.uid),
            store.patient_pseudonym(case.patient, case.uid),
            case.clinician and store.pseudonym("rater", case.clinician),
            (case.performed or "")[:4],
            *(case.engine, case.scale, case.review, _told(case.model, True)),
            *(case.severity, case.assessable, _told(case.grade, bool(case.clinician))),
            _told(case.blinded, case.was_blinded),
        )
        for case in graded_cases(store)
    ]
    return as_csv([COLUMNS, *sorted(rows)])  # by pseudonym, so that the order tells no date


class Agreement(NamedTuple):
    """A confusion matrix of the clinicians' grades and the model's."""

    title: str
    matrix: Array
    unassessed: int  # by either of the two

    @property
    def metrics(self) -> dict[str, float]:
        return {
            "the same grade": ratio(self.matrix.trace(), self.matrix.sum()),
            "Cohen's kappa": kappa(self.matrix),
            "weighted kappa": kappa(self.matrix, quadratic=True),
        }


def agreements(store: Store) -> list[Agreement]:
    """A grade signed with the model's in view is swayed by it, so blinded ones stand apart."""
    pairs: dict[tuple[str, int], list[tuple[int | None, int | None]]] = {}
    for case in graded_cases(store):
        ways = {"signed": case.grade} if case.clinician else {}
        ways |= {"blinded": case.blinded} if case.was_blinded else {}
        for way, grade in ways.items():
            pairs.setdefault((f"{case.scale}, {way}", case.grades), []).append((grade, case.model))
    found = []
    for (title, grades), its in pairs.items():
        matrix = confusion(*np.array(its, float).T, grades=grades)  # type: ignore[misc]
        found.append(Agreement(title, matrix, len(its) - round(matrix.sum())))
    return found
