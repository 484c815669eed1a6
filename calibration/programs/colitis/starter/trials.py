"""The starter's model card: each picture is judged by the fold that left it out."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from endoscore.calibration.data.corruptions import corrupt
from endoscore.calibration.data.datasets import DataSet, Example, read_dataset
from endoscore.calibration.evaluation.metrics import bootstrap
from endoscore.calibration.programs.colitis.fitting import (
    HeldOut,
    analyse_held_out,
    analyse_picture,
    colitis_manifest,
    fit_thresholds,
)
from endoscore.calibration.programs.colitis.grading_metrics import (
    GradingMetrics,
    Outcome,
    metrics_of,
)
from endoscore.calibration.programs.colitis.starter.disturbances import (
    UNSEEN_CORRUPTIONS,
    with_date,
    with_inset,
)
from endoscore.calibration.programs.colitis.starter.networks import CONFIG
from endoscore.calibration.programs.colitis.starter.pictures import (
    HOME,
    HOSPITAL_FOLDS,
    sequence_of,
)
from endoscore.calibration.programs.colitis.starter.procedures import HeldOutView
from endoscore.calibration.programs.colitis.training_set import WORKING_SIZE
from endoscore.edge.media.inputs import find_inputs
from endoscore.edge.media.stills import read_still
from endoscore.edge.programs.colitis.clinical import MAYO
from endoscore.edge.programs.colitis.manifest import ColitisManifest
from endoscore.edge.programs.colitis.prediction import Prediction, predict
from endoscore.edge.programs.colitis.scorer import Scorer
from endoscore.edge.scoring.analysis import Analyser
from endoscore.edge.scoring.frame import Frame
from endoscore.edge.scoring.preprocess import preprocess
from endoscore.parallel import in_order
from endoscore.schema import Array

Row = tuple[str, ...]


class Judged(NamedTuple):
    """A held-out picture, and what its fold made of it."""

    example: Example
    prediction: Prediction
    poor: Prediction  # of the same still in a poor recording


def _percent(hits: Sequence[bool]) -> str:
    return f"{np.mean(hits):.1%}"


def _with_interval(hits: Sequence[bool], judged: Sequence[Judged]) -> str:
    found = np.array(hits)
    groups = np.array([still.example.group for still in judged])
    low, high = bootstrap(lambda drawn: {"": found[drawn].mean()}, groups)[""]
    return f"{found.mean():.1%} ({100 * low:.1f} to {100 * high:.1f})"


def _healthy_set(example: Example) -> str:
    if sequence_of(example.path):
        return "video frames from other hospitals"
    if example.source != HOME:
        return "stills from six other hospitals"
    return f"stills from {HOME}" if example.lesion else f"retroflexion, from {HOME}"


def _accepted(predictions: Sequence[Prediction]) -> list[Prediction]:
    return [prediction for prediction in predictions if not prediction.reason]


class Trials:
    """Fits the thresholds to the folds, and measures them."""

    def __init__(
        self, pictures: DataSet, folds: dict[str, int], analysers: Sequence[Analyser]
    ) -> None:
        self._folds = folds
        self._analysers = analysers
        # A polyp of middling size may as well be refused as graded, so it measures nothing.
        clearly_healthy = [example for example in pictures.healthy if not example.faults]
        graded, healthy, faults = map(
            self._held_out, (pictures.examples, clearly_healthy, pictures.faults)
        )

        def manifest(without: int | None) -> ColitisManifest:
            fitted_to = [
                [example for example in part if folds[example.example.group] != without]
                for part in (graded, healthy)
            ]
            thresholds = fit_thresholds(fitted_to[0], MAYO, fitted_to[1])
            return colitis_manifest(CONFIG.backbone, thresholds)

        self.manifest = manifest(without=None)
        # A fold is judged with thresholds that were fitted to the others.
        self._manifests = list(map(manifest, range(len(analysers))))
        self._graded, self._healthy, self._faults = map(self._judged, (graded, healthy, faults))
        self._for_simulation = graded + healthy

    def _held_out(self, examples: Sequence[Example]) -> list[HeldOut]:
        return [
            held_out
            for fold, analyser in enumerate(self._analysers)
            for held_out in analyse_held_out(
                analyser, (example for example in examples if self._folds[example.group] == fold)
            )
        ]

    def _judged(self, held_out: Sequence[HeldOut]) -> list[Judged]:
        judged = []
        for analysed in held_out:
            manifest = self._manifests[self._folds[analysed.example.group]]
            predictions = predict(analysed.analysis, manifest), predict(analysed.poor, manifest)
            judged.append(Judged(analysed.example, *predictions))
        return judged

    def _disturbed(self, change: Callable[[int, Array], Array]) -> list[Prediction]:
        """Judge the graded stills again after a change, which is told each one's number."""

        def prediction_of(number: int) -> Prediction:
            example = self._graded[number].example
            frame = read_still(example.path)
            fold = self._folds[example.group]
            changed = Frame.from_rgb(change(number, preprocess(frame, frame.screen, WORKING_SIZE)))
            return predict(analyse_picture(self._analysers[fold], changed), self._manifests[fold])

        return [prediction for _, prediction in in_order(prediction_of, range(len(self._graded)))]

    def views(self) -> Iterator[HeldOutView]:
        """Yield what simulated procedures are made of, leaving out the grades between two."""
        for analysed in self._for_simulation:
            grade = analysed.example.grade or 0
            group = analysed.example.group
            prediction = predict(analysed.analysis, self.manifest)
            if grade % 1 == 0:
                hospital = group if group in HOSPITAL_FOLDS else HOME
                severity = np.nan if prediction.reason else prediction.severity
                yield HeldOutView(hospital, int(grade), severity)

    def agreement(self, poor: bool) -> GradingMetrics:
        cases = [
            Outcome.of_still(judged.example, judged.poor if poor else judged.prediction)
            for judged in self._graded
        ]
        return metrics_of(cases, len(MAYO.grades))

    def called_too_low(self, grade: int, below: int, poor: bool) -> str:
        its = [judged for judged in self._graded if judged.example.grade == grade]
        its = [judged for judged in its if not (judged.poor if poor else judged.prediction).reason]
        return _with_interval(
            [(judged.poor if poor else judged.prediction).grade < below for judged in its], its
        )

    def healthy_rows(self) -> Iterator[Row]:
        sets = defaultdict(list)
        for judged in self._healthy:
            sets[_healthy_set(judged.example)].append(judged.prediction)
        everything = {
            "**all**": [judged.prediction for judged in self._healthy],
            "all, shrunk, tinted and compressed": [judged.poor for judged in self._healthy],
        }
        for name, predictions in (dict(sorted(sets.items())) | everything).items():
            refused = _percent([bool(prediction.reason) for prediction in predictions])
            grades = np.array([prediction.grade for prediction in _accepted(predictions)])
            overgraded = (f"{np.mean(grades >= grade):.1%}" for grade in (1, 2))
            yield name, str(len(predictions)), refused, *overgraded

    def fault_rows(self) -> Iterator[Row]:
        kinds = defaultdict(list)
        for judged in self._faults:
            kinds[judged.example.faults[0]].append(judged.prediction)
        for kind, predictions in sorted(kinds.items()):
            refused = _percent([bool(prediction.reason) for prediction in predictions])
            active = _percent(
                [not prediction.reason and prediction.grade >= 2 for prediction in predictions]
            )
            yield kind, str(len(predictions)), refused, active

    def accepted(self, grade: int) -> str:
        its = [judged for judged in self._graded if judged.example.grade == grade]
        return _percent([not judged.prediction.reason for judged in its])

    def unseen_faults_refused(self) -> dict[str, str]:
        names = list(UNSEEN_CORRUPTIONS)

        def corrupted(number: int, picture: Array) -> Array:
            fault = UNSEEN_CORRUPTIONS[names[number % len(names)]]
            return corrupt(np.random.default_rng(number), picture, fault)

        refused = [bool(prediction.reason) for prediction in self._disturbed(corrupted)]
        return {name: f"{np.mean(refused[at :: len(names)]):.0%}" for at, name in enumerate(names)}

    def _changed_by(self, change: Callable[[Array], Array]) -> str:
        predictions = self._disturbed(lambda _, picture: change(picture))
        pairs = zip(predictions, self._graded, strict=True)
        return _percent(
            [prediction.grade != before.prediction.grade for prediction, before in pairs]
        )

    def changed_by_overlays(self) -> tuple[str, str]:
        return self._changed_by(with_inset), self._changed_by(with_date)


class Checks(NamedTuple):
    """The shipped model's answers on the sets that are for checking only."""

    healthy: list[str]
    other_hospital: dict[str, list[str]]  # by grade
    agreement: GradingMetrics


def on_check_sets(data: Path, scorer: Scorer) -> Checks:
    def prediction_of(path: Path) -> Prediction:
        return scorer.predict_still(scorer.locate(read_still(path)))

    def told(prediction: Prediction) -> str:
        if prediction.reason:
            return f"refused ({prediction.reason})"
        return f"{prediction.grade} ({prediction.severity:.2f})"

    other = defaultdict(list)
    cases = []
    for example in read_dataset(data / "second-hospital", MAYO):
        prediction = prediction_of(example.path)
        other[f"{example.grade:g}"].append(told(prediction))
        cases.append(Outcome.of_still(example, prediction))
    healthy = [told(prediction_of(path)) for path in find_inputs(data / "views/normal")]
    return Checks(healthy, other, metrics_of(cases, len(MAYO.grades)))
