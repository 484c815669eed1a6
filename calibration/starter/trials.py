"""The starter's model card: each picture is judged by the fold that left it out."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from calibration import metrics
from calibration.bundling import colitis_manifest
from calibration.colitis.pool import WORKING_SIZE
from calibration.datasets import DataSet, Example, read_dataset
from calibration.faults import spoil
from calibration.figures import Case, Figures, figures_of
from calibration.fitting import HeldOut, analyse_held_out, analyse_picture, fit_thresholds
from calibration.starter.disturbances import UNSEEN_FAULTS, with_date, with_inset
from calibration.starter.networks import RECIPE
from calibration.starter.pictures import HOME, HOSPITAL_FOLDS, sequence_of
from calibration.starter.procedures import HeldOutView
from edge.parallel import in_order
from edge.programs.colitis import MAYO
from edge.scoring.analysis import Analyser
from edge.scoring.frame import Frame
from edge.scoring.gate import Verdict, judge
from edge.scoring.scorer import Scorer
from edge.scoring.shrink import shrink
from edge.video.inputs import find_inputs
from edge.video.stills import read_still
from engines.manifest import ColitisManifest
from engines.runner import Array

Row = tuple[str, ...]


class Judged(NamedTuple):
    example: Example
    verdict: Verdict
    poor: Verdict  # of the same still in a poor recording


def _percent(hits: Sequence[bool]) -> str:
    return f"{np.mean(hits):.1%}"


def _with_interval(hits: Sequence[bool], judged: Sequence[Judged]) -> str:
    found, groups = np.array(hits), np.array([one.example.group for one in judged])
    low, high = metrics.bootstrap(lambda drawn: {"": found[drawn].mean()}, groups)[""]
    return f"{found.mean():.1%} ({100 * low:.1f} to {100 * high:.1f})"


def _healthy_set(example: Example) -> str:
    if sequence_of(example.path):
        return "video frames from other hospitals"
    if example.source != HOME:
        return "stills from six other hospitals"
    return f"stills from {HOME}" if example.lesion else f"retroflexion, from {HOME}"


def _accepted(verdicts: Sequence[Verdict]) -> list[Verdict]:
    return [verdict for verdict in verdicts if not verdict.reason]


class Trials:
    def __init__(
        self, pictures: DataSet, folds: dict[str, int], analysers: Sequence[Analyser]
    ) -> None:
        self._folds, self._analysers = folds, analysers
        # A polyp of middling size may as well be refused as graded, so it measures nothing.
        clearly_healthy = [one for one in pictures.healthy if not one.faults]
        graded, healthy, faults = map(
            self._held_out, (pictures.examples, clearly_healthy, pictures.faults)
        )

        def manifest(without: int | None) -> ColitisManifest:
            fitted_to = [
                [one for one in part if folds[one.example.group] != without]
                for part in (graded, healthy)
            ]
            thresholds = fit_thresholds(fitted_to[0], MAYO, fitted_to[1])
            return colitis_manifest(RECIPE.backbone, thresholds)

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
                analyser, (one for one in examples if self._folds[one.group] == fold)
            )
        ]

    def _judged(self, held_out: Sequence[HeldOut]) -> list[Judged]:
        judged = []
        for one in held_out:
            manifest = self._manifests[self._folds[one.example.group]]
            verdicts = judge(one.analysis, manifest), judge(one.poor, manifest)
            judged.append(Judged(one.example, *verdicts))
        return judged

    def _disturbed(self, change: Callable[[int, Array], Array]) -> list[Verdict]:
        """Judge the graded stills again after a change, which is told each one's number."""

        def verdict_of(number: int) -> Verdict:
            example = self._graded[number].example
            frame, fold = read_still(example.path), self._folds[example.group]
            changed = Frame.from_rgb(change(number, shrink(frame, frame.screen, WORKING_SIZE)))
            return judge(analyse_picture(self._analysers[fold], changed), self._manifests[fold])

        return [verdict for _, verdict in in_order(verdict_of, range(len(self._graded)))]

    def views(self) -> Iterator[HeldOutView]:
        """Yield what simulated procedures are made of, leaving out the grades between two."""
        for one in self._for_simulation:
            grade, group = one.example.grade or 0, one.example.group
            verdict = judge(one.analysis, self.manifest)
            if grade % 1 == 0:
                hospital = group if group in HOSPITAL_FOLDS else HOME
                severity = np.nan if verdict.reason else verdict.severity
                yield HeldOutView(hospital, int(grade), severity)

    def agreement(self, poor: bool) -> Figures:
        cases = [
            Case.of_still(one.example, one.poor if poor else one.verdict) for one in self._graded
        ]
        return figures_of(cases, len(MAYO.grades))

    def called_too_low(self, grade: int, below: int, poor: bool) -> str:
        its = [one for one in self._graded if one.example.grade == grade]
        its = [one for one in its if not (one.poor if poor else one.verdict).reason]
        return _with_interval(
            [(one.poor if poor else one.verdict).grade < below for one in its], its
        )

    def healthy_rows(self) -> Iterator[Row]:
        sets = defaultdict(list)
        for one in self._healthy:
            sets[_healthy_set(one.example)].append(one.verdict)
        everything = {
            "**all**": [one.verdict for one in self._healthy],
            "all, shrunk, tinted and compressed": [one.poor for one in self._healthy],
        }
        for name, verdicts in (dict(sorted(sets.items())) | everything).items():
            refused = _percent([bool(verdict.reason) for verdict in verdicts])
            grades = np.array([verdict.grade for verdict in _accepted(verdicts)])
            overgraded = (f"{np.mean(grades >= grade):.1%}" for grade in (1, 2))
            yield name, str(len(verdicts)), refused, *overgraded

    def fault_rows(self) -> Iterator[Row]:
        kinds = defaultdict(list)
        for one in self._faults:
            kinds[one.example.faults[0]].append(one.verdict)
        for kind, verdicts in sorted(kinds.items()):
            refused = _percent([bool(verdict.reason) for verdict in verdicts])
            active = _percent([not verdict.reason and verdict.grade >= 2 for verdict in verdicts])
            yield kind, str(len(verdicts)), refused, active

    def accepted(self, grade: int) -> str:
        its = [one for one in self._graded if one.example.grade == grade]
        return _percent([not one.verdict.reason for one in its])

    def unseen_faults_refused(self) -> dict[str, str]:
        names = list(UNSEEN_FAULTS)

        def spoiled(number: int, picture: Array) -> Array:
            fault = UNSEEN_FAULTS[names[number % len(names)]]
            return spoil(np.random.default_rng(number), picture, fault)

        refused = [bool(verdict.reason) for verdict in self._disturbed(spoiled)]
        return {name: f"{np.mean(refused[at :: len(names)]):.0%}" for at, name in enumerate(names)}

    def _changed_by(self, change: Callable[[Array], Array]) -> str:
        verdicts = self._disturbed(lambda _, picture: change(picture))
        pairs = zip(verdicts, self._graded, strict=True)
        return _percent([verdict.grade != one.verdict.grade for verdict, one in pairs])

    def changed_by_overlays(self) -> tuple[str, str]:
        return self._changed_by(with_inset), self._changed_by(with_date)


class Checks(NamedTuple):
    healthy: list[str]
    other_hospital: dict[str, list[str]]  # by grade
    agreement: Figures


def on_check_sets(data: Path, scorer: Scorer) -> Checks:
    def verdict_of(path: Path) -> Verdict:
        return scorer.judge_still(scorer.locate(read_still(path)))

    def told(verdict: Verdict) -> str:
        if verdict.reason:
            return f"refused ({verdict.reason})"
        return f"{verdict.grade} ({verdict.severity:.2f})"

    other, cases = defaultdict(list), []
    for example in read_dataset(data / "second-hospital", MAYO):
        verdict = verdict_of(example.path)
        other[f"{example.grade:g}"].append(told(verdict))
        cases.append(Case.of_still(example, verdict))
    healthy = [told(verdict_of(path)) for path in find_inputs(data / "views/normal")]
    return Checks(healthy, other, figures_of(cases, len(MAYO.grades)))
