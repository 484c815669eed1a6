"""Is a candidate better than the current model? Both see the same resampled patients."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from calibration import metrics
from calibration.datasets import Example
from calibration.figures import rounded
from edge.scoring.agreement import confusion, kappa
from edge.scoring.gate import Verdict
from engines.runner import Array

MIN_PATIENTS, MIN_PICTURES = 10, 20
GATE_ERROR = 1.0  # a gradable picture refused, or an unusable one graded, counts as so many grades
MAX_FORGOTTEN = 0.05  # grades, on the reference stills: less than the graders' own noise


@dataclass(frozen=True)
class Contest:
    """Two models' answers on one set. Pairs are the current model's and then the candidate's."""

    title: str
    pictures: int
    patients: int
    values: dict[str, tuple[float, float]]
    changes: dict[str, tuple[float, float]]  # 95% intervals of candidate less current
    matrices: list[Array]

    @property
    def change(self) -> float:
        return self.values["error"][1] - self.values["error"][0]


def contest(
    title: str, examples: Sequence[Example], verdicts: Sequence[Sequence[Verdict]], grades: int
) -> Contest:
    truth = np.array([one.grade for one in examples], float)
    called = np.array([[np.nan if one.reason else one.grade for one in its] for its in verdicts])
    wrongly_gated = np.isnan(called) != np.isnan(truth)
    errors = np.where(wrongly_gated, GATE_ERROR, np.nan_to_num(np.abs(called - truth)))

    def figures(model: int, drawn: Array) -> dict[str, float]:
        return {
            "error": float(errors[model, drawn].mean()),
            "qwk": kappa(confusion(truth[drawn], called[model, drawn], grades), quadratic=True),
            "gate": float(wrongly_gated[model, drawn].mean()),
        }

    def differences(drawn: Array) -> dict[str, float]:
        current, candidate = figures(0, drawn), figures(1, drawn)
        return {name: candidate[name] - current[name] for name in current}

    groups = np.array([one.group for one in examples])
    current, candidate = (figures(model, np.arange(len(truth))) for model in (0, 1))
    return Contest(
        title,
        len(examples),
        len(set(groups)),
        {name: (current[name], candidate[name]) for name in current},
        metrics.bootstrap(differences, groups),
        [confusion(truth, its, grades) for its in called],
    )


def too_little(examples: Sequence[Example]) -> str:
    patients = len({one.group for one in examples})
    if patients >= MIN_PATIENTS and len(examples) >= MIN_PICTURES:
        return ""
    return (
        f"too little evidence: {len(examples)} pictures of {patients} patients, and "
        f"{MIN_PICTURES} of {MIN_PATIENTS} are the least."
    )


@dataclass(frozen=True)
class Comparison:
    held_out: Contest
    reference: Contest | None

    @property
    def refusal(self) -> str:
        """Return why the candidate is refused, or nothing. An undefined interval refuses."""
        if self.held_out.change > 0:
            return "it is worse on held-out patients."
        if self.reference and (
            self.reference.change > MAX_FORGOTTEN or self.reference.changes["error"][0] > 0
        ):
            return "it is worse on the reference stills."
        if not self.held_out.changes["error"][1] < 0:
            return "there is too little evidence that it is better: the gain may be chance."
        return ""

    @property
    def contests(self) -> list[Contest]:
        return [one for one in (self.held_out, self.reference) if one]

    def record(self) -> dict[str, Any]:
        sets = {
            name: {
                figure: {
                    "current": rounded(pair[0]),
                    "candidate": rounded(pair[1]),
                    "change": list(map(rounded, one.changes[figure])),
                }
                for figure, pair in one.values.items()
            }
            for name, one in zip(("held_out", "reference"), self.contests, strict=False)
        }
        return {"accepted": not self.refusal, "reason": self.refusal or None, **sets}
