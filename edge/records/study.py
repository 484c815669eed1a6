"""The model's and the clinicians' grades side by side, with no name, number or day."""

from typing import NamedTuple

import numpy as np

from edge.scoring.agreement import confusion, kappa, ratio
from edge.sheets import as_csv
from edge.store.history import graded_cases
from edge.store.procedures import Store
from engines.runner import Array

COLUMNS = ("case", "patient", "clinician", "year", "engine", "scale", "review", "model_grade")
COLUMNS += ("model_severity", "assessable", "clinician_grade", "blinded_grade")  # type: ignore[assignment]


def _told(grade: int | None, was_given: bool) -> int | str:
    return "" if not was_given else "not assessable" if grade is None else grade


def study_table(store: Store) -> str:
    rows = [
        (
            store.pseudonym("case", one["uid"]),
            store.patient_pseudonym(one["patient"], one["uid"]),
            one["clinician"] and store.pseudonym("rater", one["clinician"]),
            (one["performed"] or "")[:4],
            *(one["engine"], one["scale"], one["review"], _told(one["model"], True)),
            *(one["severity"], one["assessable"], _told(one["grade"], bool(one["clinician"]))),
            _told(one["blinded"], one["was_blinded"]),
        )
        for one in graded_cases(store)
    ]
    return as_csv([COLUMNS, *sorted(rows)])  # by pseudonym, so that the order tells no date


class Agreement(NamedTuple):
    title: str
    matrix: Array
    unassessed: int  # by either of the two

    @property
    def figures(self) -> dict[str, float]:
        return {
            "the same grade": ratio(self.matrix.trace(), self.matrix.sum()),
            "Cohen's kappa": kappa(self.matrix),
            "weighted kappa": kappa(self.matrix, quadratic=True),
        }


def agreements(store: Store) -> list[Agreement]:
    """A grade signed with the model's in view is swayed by it, so blinded ones stand apart."""
    pairs: dict[tuple[str, int], list[tuple[int | None, int | None]]] = {}
    for one in graded_cases(store):
        for way, given, grade in (
            ("signed", "clinician", "grade"),
            ("blinded", "was_blinded", "blinded"),
        ):
            if one[given]:
                pairs.setdefault((f"{one['scale']}, {way}", one["grades"]), []).append(
                    (one[grade], one["model"])
                )
    found = []
    for (title, grades), its in pairs.items():
        matrix = confusion(*np.array(its, float).T, grades=grades)  # type: ignore[misc]
        found.append(Agreement(title, matrix, len(its) - round(matrix.sum())))
    return found
