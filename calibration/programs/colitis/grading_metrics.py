"""What a set of graded cases says about a model."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from endoscore.calibration.data.datasets import Example
from endoscore.calibration.evaluation.formats import rounded, with_interval
from endoscore.calibration.evaluation.metrics import (
    auroc,
    bootstrap,
    calibration_error,
    reliability,
)
from endoscore.calibration.evaluation.results import Evaluation, Table
from endoscore.edge.programs.colitis.prediction import Prediction
from endoscore.edge.scoring.agreement import confusion, kappa, ratio
from endoscore.schema import Array

ACTIVE_FROM = 2  # the grade at which treatment changes


@dataclass(frozen=True)
class Outcome:
    """One still or recording, with the grader's answer and the model's."""

    example: Example
    score: int | None
    severity: float | None
    probabilities: Array | None = None  # a recording has none
    usable_auroc: float = np.nan  # of a recording with marked spans

    @classmethod
    def of_still(cls, example: Example, prediction: Prediction) -> "Outcome":
        if prediction.reason:
            return cls(example, None, None)
        return cls(example, prediction.grade, prediction.severity, prediction.probabilities)


@dataclass(frozen=True)
class GradingMetrics:
    """How far a model agrees with graders, with 95% intervals."""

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

    def results(self, title: str) -> Evaluation:
        table = Table(title, ("figure", "value (95% interval)"), self.rows())
        return Evaluation(self.record(), [table], self.beats_a_constant)

    def record(self) -> dict[str, Any]:
        return {
            "cases": self.cases,
            **{name: rounded(value) for name, value in self.values.items()},
            "intervals": {name: list(map(rounded, ends)) for name, ends in self.intervals.items()},
            "confusion": self.confusion.tolist(),
        }


def title_of(name: str) -> str:
    titles = {
        "assessed": "share assessed",
        "kappa": "Cohen's kappa",
        "qwk": "quadratic weighted kappa",
        "auc": f"AUC, grade {ACTIVE_FROM} or more",
    }
    return titles.get(name, name.replace("recall_", "recall, grade ").replace("_", " "))


def metrics_of(cases: Sequence[Outcome], grades: int) -> GradingMetrics:
    """Agreement is over the cases that were assessed, and `assessed` says how many those were."""
    cases = [case for case in cases if case.example.grade is not None]
    if not cases:
        return GradingMetrics(0)
    truth, predicted, severity = np.array(
        [(case.example.grade, case.score, case.severity) for case in cases], float
    ).T
    unknown = np.full(grades, np.nan)
    probabilities = np.array(
        [unknown if case.probabilities is None else case.probabilities for case in cases]
    )
    has_probabilities = ~np.isnan(probabilities[:, 0])

    def compute(drawn: Array) -> dict[str, float]:
        assessed = drawn[~np.isnan(predicted[drawn])]
        matrix = confusion(truth[assessed], predicted[assessed], grades)
        decided = assessed[truth[assessed] != ACTIVE_FROM - 0.5]
        stills = drawn[has_probabilities[drawn]]
        return {
            "assessed": len(assessed) / len(drawn),
            "accuracy": ratio(matrix.trace(), matrix.sum()),
            "kappa": kappa(matrix),
            "qwk": kappa(matrix, quadratic=True),
            "auc": auroc(truth[decided] > ACTIVE_FROM - 0.5, severity[decided]),
            "calibration_error": calibration_error(truth[stills], probabilities[stills]),
            **{f"recall_{at}": ratio(row[at], row.sum()) for at, row in enumerate(matrix)},
        }

    return GradingMetrics(
        len(cases),
        compute(np.arange(len(cases))),
        bootstrap(compute, np.array([case.example.group for case in cases])),
        confusion(truth, predicted, grades),
        reliability(truth[has_probabilities], probabilities[has_probabilities]),
    )
