"""Is a candidate better than the current model? Both see the same resampled patients."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from endoscore.calibration.data.datasets import Example
from endoscore.calibration.evaluation.formats import rounded
from endoscore.calibration.evaluation.metrics import bootstrap
from endoscore.calibration.programs.colitis.clinic import read_stills
from endoscore.edge.media.stills import read_still
from endoscore.edge.programs.colitis.manifest import ColitisManifest
from endoscore.edge.programs.colitis.prediction import Prediction
from endoscore.edge.programs.colitis.scorer import Scorer
from endoscore.edge.scoring.agreement import confusion, kappa
from endoscore.engines.bundle import Bundle
from endoscore.errors import InputError
from endoscore.parallel import in_order
from endoscore.schema import Array

MIN_PATIENTS, MIN_PICTURES = 10, 20
GATE_ERROR = 1.0  # a gradable picture refused, or an unusable one graded, counts as so many grades
MAX_FORGOTTEN = 0.05  # grades, on the reference stills: less than the graders' own noise


@dataclass(frozen=True)
class PairedComparison:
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


def compare_pairs(
    title: str,
    examples: Sequence[Example],
    predictions: Sequence[Sequence[Prediction]],
    grades: int,
) -> PairedComparison:
    truth = np.array([example.grade for example in examples], float)
    predicted = np.array(
        [[np.nan if judged.reason else judged.grade for judged in its] for its in predictions]
    )
    wrongly_gated = np.isnan(predicted) != np.isnan(truth)
    errors = np.where(wrongly_gated, GATE_ERROR, np.nan_to_num(np.abs(predicted - truth)))

    def metrics(model: int, drawn: Array) -> dict[str, float]:
        return {
            "error": float(errors[model, drawn].mean()),
            "qwk": kappa(confusion(truth[drawn], predicted[model, drawn], grades), quadratic=True),
            "gate": float(wrongly_gated[model, drawn].mean()),
        }

    def differences(drawn: Array) -> dict[str, float]:
        current = metrics(0, drawn)
        candidate = metrics(1, drawn)
        return {name: candidate[name] - current[name] for name in current}

    groups = np.array([example.group for example in examples])
    current, candidate = (metrics(model, np.arange(len(truth))) for model in (0, 1))
    return PairedComparison(
        title,
        len(examples),
        len(set(groups)),
        {name: (current[name], candidate[name]) for name in current},
        bootstrap(differences, groups),
        [confusion(truth, its, grades) for its in predicted],
    )


def too_little(examples: Sequence[Example]) -> str:
    patients = len({example.group for example in examples})
    if patients >= MIN_PATIENTS and len(examples) >= MIN_PICTURES:
        return ""
    return (
        f"too little evidence: {len(examples)} pictures of {patients} patients, and "
        f"{MIN_PICTURES} of {MIN_PATIENTS} are the least."
    )


@dataclass(frozen=True)
class Comparison:
    """Whether a candidate model should replace the current one."""

    held_out: PairedComparison
    reference: PairedComparison | None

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
    def paired_comparisons(self) -> list[PairedComparison]:
        return [paired for paired in (self.held_out, self.reference) if paired]

    def record(self) -> dict[str, Any]:
        sets = {
            name: {
                figure: {
                    "current": rounded(pair[0]),
                    "candidate": rounded(pair[1]),
                    "change": list(map(rounded, paired.changes[figure])),
                }
                for figure, pair in paired.values.items()
            }
            for name, paired in zip(
                ("held_out", "reference"), self.paired_comparisons, strict=False
            )
        }
        return {"accepted": not self.refusal, "reason": self.refusal or None, **sets}


def compare(
    current: Bundle, candidate: Bundle, dataset: Path, reference: Path | None
) -> Comparison:
    """Score the same stills with both bundles."""
    bundles = current, candidate
    scale, other = (bundle.manifest_of(ColitisManifest).scale for bundle in bundles)
    if (scale.name, scale.heads) != (other.name, other.heads):
        raise InputError(
            f"{candidate.path}: grades {other.name}, and the current model {scale.name}."
        )
    scorers = [Scorer.on_cpu(bundle) for bundle in bundles]

    def both(example: Example) -> list[Prediction]:
        located = scorers[0].locate(read_still(example.path))
        return [scorer.predict_still(located) for scorer in scorers]

    def held(title: str, examples: Sequence[Example]) -> PairedComparison:
        predictions = list(zip(*(pair for _, pair in in_order(both, examples)), strict=True))
        return compare_pairs(title, examples, predictions, len(scale.grades))

    if cause := too_little(examples := read_stills(dataset, scale)):
        raise InputError(f"{dataset}: {cause} Add pictures.")
    remembered = held("Reference stills", read_stills(reference, scale)) if reference else None
    return Comparison(held("Held-out patients", examples), remembered)
