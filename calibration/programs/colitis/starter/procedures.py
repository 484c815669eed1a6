"""Simulated procedures, made of what the folds said of pictures that they had not seen.

A view keeps one picture's severity, and so its error, for as long as it lasts. A procedure takes
all its healthy views from one hospital, and a lesion has only a few looks, so errors repeat too.
"""

import csv
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from endoscore.edge.programs.colitis.edits import smooth
from endoscore.edge.programs.colitis.manifest import ColitisManifest
from endoscore.edge.programs.colitis.summary import summarise
from endoscore.edge.scoring.frame_result import NO_GRADE
from endoscore.edge.scoring.timeline import ROW
from endoscore.formatting import as_csv
from endoscore.schema import Array

HELD_OUT = Path(__file__).with_name("held_out.csv")
FPS = 10
VIEW_S, VIEW_SPREAD = 1.5, 0.7  # log-normal: one view in a hundred lasts over 7 s
BLUR_SHARE, BLUR_S = 0.3, 1.2  # of the changes of view
JITTER = 0.08  # from frame to frame
ULCER_LOOKS, MILD_LOOKS = 2, 4


class HeldOutView(NamedTuple):
    """What a fold said of a picture that it had not seen."""

    hospital: str
    grade: int
    severity: float  # NaN if the gate refused it


class Rates(NamedTuple):
    """The share of procedures that get each grade."""

    scores: Array
    peaks: Array
    ulcer_shown: float  # the score, or else a flag, is 2 or more


def write_views(views: Iterable[HeldOutView], path: Path) -> None:
    rows = sorted((hospital, grade, f"{severity:.3f}") for hospital, grade, severity in views)
    path.write_text(as_csv([HeldOutView._fields, *rows]).replace("\r", ""), encoding="utf-8")


@dataclass(frozen=True)
class Simulator:
    """Each method returns a severity for every frame, with NaN for those that are refused."""

    healthy_by_hospital: list[Array]
    by_grade: dict[int, Array]
    view_s: float = VIEW_S

    @classmethod
    def read(cls, path: Path = HELD_OUT) -> "Simulator":
        healthy: dict[str, list[float]] = defaultdict(list)
        graded: dict[int, list[float]] = defaultdict(list)
        with path.open(encoding="utf-8") as file:
            for row in csv.DictReader(file):
                grade = int(row["grade"])
                views = graded[grade] if grade else healthy[row["hospital"]]
                views.append(float(row["severity"]))
        by_grade = {grade: np.array(views) for grade, views in graded.items()}
        return cls(list(map(np.array, healthy.values())), by_grade)

    def _views(self, rng: Generator, looks: Array, seconds: float, blur_share: float) -> Array:
        count = round(4 * seconds / self.view_s) + 9
        lengths = np.column_stack(
            [
                rng.lognormal(np.log(self.view_s), VIEW_SPREAD, count),
                rng.exponential(BLUR_S, count) * (rng.random(count) < blur_share),
            ]
        )
        severities = np.column_stack([rng.choice(looks, count), np.full(count, np.nan)])
        frames = np.repeat(severities.ravel(), np.rint(FPS * lengths.ravel()).astype(int))
        return frames[: round(FPS * seconds)]

    def _looks(self, rng: Generator, grade: int, count: int) -> Array:
        """A view that the gate refuses is not a look: the endoscopist would clear it."""
        severities = self.by_grade[grade]
        return rng.choice(severities[~np.isnan(severities)], count)

    def healthy(self, rng: Generator) -> Array:
        hospital = self.healthy_by_hospital[rng.integers(len(self.healthy_by_hospital))]
        return self._views(rng, hospital, 600, BLUR_SHARE)

    def _within_healthy(self, rng: Generator, lesion: Array) -> Array:
        frames = self.healthy(rng)
        return np.insert(frames, rng.integers(len(frames)), lesion)

    def _ulcer(self, rng: Generator) -> Array:
        return np.repeat(self._looks(rng, 3, ULCER_LOOKS), 3 * FPS // ULCER_LOOKS)

    def ulcer_at_once(self, rng: Generator) -> Array:
        return self._within_healthy(rng, self._ulcer(rng))

    def ulcer_in_glimpses(self, rng: Generator) -> Array:
        glimpses = self._ulcer(rng).reshape(5, -1)
        blurs = np.full((len(glimpses), 2 * FPS), np.nan)
        return self._within_healthy(rng, np.hstack([blurs, glimpses]).ravel())

    def mild_proctitis(self, rng: Generator) -> Array:
        rectum = self._views(rng, self._looks(rng, 1, MILD_LOOKS), 20, blur_share=0)
        return np.concatenate([self.healthy(rng), rectum])

    def inflamed_throughout(self, rng: Generator, grade: int) -> Array:
        return self._views(rng, self._looks(rng, grade, MILD_LOOKS), 120, BLUR_SHARE)

    def scenarios(self) -> dict[str, Callable[[Generator], Array]]:
        return {
            "ten healthy minutes": self.healthy,
            "with 3 s of ulcers": self.ulcer_at_once,
            "with 3 s of ulcers in five glimpses": self.ulcer_in_glimpses,
            "with 20 s of mild proctitis": self.mild_proctitis,
            **{
                f"two minutes of Mayo {grade}": partial(self.inflamed_throughout, grade=grade)
                for grade in (1, 2, 3)
            },
        }


def timeline_of(severities: Array, rng: Generator, manifest: ColitisManifest) -> Array:
    """Return a timeline without the monitor's grades, which only the peak needs (see `smooth`)."""
    timeline = np.zeros(len(severities), ROW)
    jittered = (severities + rng.normal(0, JITTER, len(severities))).clip(
        0, len(manifest.thresholds)
    )
    refused = np.isnan(severities)
    timeline["time"] = np.arange(len(severities)) / FPS
    timeline["reason"][refused] = "blur"
    timeline["severity"] = jittered
    timeline["grade"] = np.where(refused, NO_GRADE, np.digitize(jittered, manifest.thresholds))
    timeline["score"] = NO_GRADE
    timeline["in_body"] = True
    return timeline


def outcomes(
    simulator: Simulator, manifest: ColitisManifest, runs: int = 1000, with_peaks: bool = True
) -> dict[str, Rates]:
    def shares(grades: Array) -> Array:
        return np.bincount(grades.clip(0), minlength=len(manifest.scale.grades)) / runs

    found = {}
    for name, scenario in simulator.scenarios().items():
        rng = np.random.default_rng(0)
        results = []
        for _ in range(runs):
            timeline = timeline_of(scenario(rng), rng, manifest)
            if with_peaks:
                smooth(timeline, manifest)
            summary = summarise(timeline, (), manifest)
            worst = max([summary.score or 0, *(flag.grade or 0 for flag in summary.flags)])
            results.append((summary.score or 0, summary.peak or 0, worst))
        scores, peaks, worsts = np.array(results).T
        found[name] = Rates(shares(scores), shares(peaks), float(np.mean(worsts >= 2)))
    return found
