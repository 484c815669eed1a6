"""What a set of graded cases says about a model."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from calibration import metrics
from calibration.datasets import Example
from edge.scoring.agreement import confusion, kappa, ratio
from edge.scoring.gate import Verdict
from engines.runner import Array

ACTIVE_FROM = 2  # the grade at which treatment changes


@dataclass(frozen=True)
class Case:
    """One still or recording, with the grader's answer and the model's."""

    example: Example
    score: int | None
    severity: float | None
    probabilities: Array | None = None  # a recording has none
    usable_auroc: float = np.nan  # of a recording with marked spans

    @classmethod
    def of_still(cls, example: Example, verdict: Verdict) -> "Case":
        if verdict.reason:
            return cls(example, None, None)
        return cls(example, verdict.grade, verdict.severity, verdict.probabilities)


@dataclass(frozen=True)
class Figures:
    cases: int
    values: dict[str, float] = field(default_factory=dict)
    intervals: dict[str, tuple[float, float]] = field(default_factory=dict)
    confusion: Array = field(default_factory=lambda: np.zeros((0, 0)))
    reliability: Array = field(default_factory=lambda: np.zeros((3, 0)))

    @property
    def beats_a_constant(self) -> bool:
        lowest, _ = self.intervals.get("qwk", (np.nan, np.nan))
        return lowest > 0

    def text(self, name: str) -> str:
        return with_interval(self.values[name], self.intervals[name])

    def rows(self) -> list[tuple[str, str]]:
        return [(title_of(name), self.text(name)) for name in self.values]

    def record(self) -> dict[str, Any]:
        return {
            "cases": self.cases,
            **{name: rounded(value) for name, value in self.values.items()},
            "intervals": {name: list(map(rounded, ends)) for name, ends in self.intervals.items()},
            "confusion": self.confusion.tolist(),
        }


def shown(value: float) -> str:
    return "undefined" if np.isnan(value) else f"{value:.3f}"


def with_interval(value: float, interval: tuple[float, float]) -> str:
    low, high = interval
    return shown(value) + ("" if np.isnan(low + value) else f" ({low:.2f} to {high:.2f})")


def rounded(value: float) -> float | None:
    return None if np.isnan(value) else round(value, 4)


def title_of(name: str) -> str:
    titles = {
        "assessed": "share assessed",
        "kappa": "Cohen's kappa",
        "qwk": "quadratic weighted kappa",
        "auc": f"AUC, grade {ACTIVE_FROM} or more",
    }
    return titles.get(name, name.replace("recall_", "recall, grade ").replace("_", " "))


def figures_of(cases: Sequence[Case], grades: int) -> Figures:
    """Agreement is over the cases that were assessed, and `assessed` says how many those were."""
    cases = [case for case in cases if case.example.grade is not None]
    if not cases:
        return Figures(0)
    truth, called, severity = np.array(
        [(case.example.grade, case.score, case.severity) for case in cases], float
    ).T
    unknown = np.full(grades, np.nan)
    chances = np.array(
        [unknown if one.probabilities is None else one.probabilities for one in cases]
    )
    has_chances = ~np.isnan(chances[:, 0])

    def compute(drawn: Array) -> dict[str, float]:
        assessed = drawn[~np.isnan(called[drawn])]
        matrix = confusion(truth[assessed], called[assessed], grades)
        decided = assessed[truth[assessed] != ACTIVE_FROM - 0.5]
        stills = drawn[has_chances[drawn]]
        return {
            "assessed": len(assessed) / len(drawn),
            "accuracy": ratio(matrix.trace(), matrix.sum()),
            "kappa": kappa(matrix),
            "qwk": kappa(matrix, quadratic=True),
            "auc": metrics.auroc(truth[decided] > ACTIVE_FROM - 0.5, severity[decided]),
            "calibration_error": metrics.calibration_error(truth[stills], chances[stills]),
            **{f"recall_{at}": ratio(row[at], row.sum()) for at, row in enumerate(matrix)},
        }

    return Figures(
        len(cases),
        compute(np.arange(len(cases))),
        metrics.bootstrap(compute, np.array([case.example.group for case in cases])),
        confusion(truth, called, grades),
        metrics.reliability(truth[has_chances], chances[has_chances]),
    )
