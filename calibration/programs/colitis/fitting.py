"""Fit the temperature, the thresholds between grades and the gate to held-out pictures."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from endoscore.calibration.data.corruptions import as_jpeg
from endoscore.calibration.data.datasets import Example
from endoscore.calibration.evaluation.temperature import fit_temperature
from endoscore.calibration.export.bundling import tolerances
from endoscore.edge.media.stills import read_still
from endoscore.edge.programs.colitis.clinical import INPUT_SIZE, MAYO, TIMING, VIEWS
from endoscore.edge.programs.colitis.manifest import ColitisManifest
from endoscore.edge.programs.colitis.prediction import grade_probabilities, view_probabilities
from endoscore.edge.scoring.agreement import soft_labels
from endoscore.edge.scoring.analysis import Analyser, Analysis
from endoscore.edge.scoring.frame import Frame
from endoscore.edge.scoring.locator import locate
from endoscore.edge.scoring.preprocess import measure
from endoscore.edge.scoring.scale import Scale
from endoscore.edge.scoring.site import Gate
from endoscore.parallel import in_order
from endoscore.schema import Array

MIN_FOR_THRESHOLD = 20  # pictures on each side of it
MAX_THRESHOLD_SHIFT = 0.3
# The first threshold shares its errors out in the ratio that a clinic can bear them.
HEALTHY_CALLED_INFLAMED, MILD_CALLED_HEALTHY = 0.10, 0.15
REFUSED_BY_VIEW = 0.02  # of readable pictures
USABLE_LIMITS = (0.05, 0.9)


@dataclass(frozen=True)
class HeldOut:
    """A picture that was not trained on, and the network's outputs for it."""

    example: Example
    analysis: Analysis
    poor: Analysis  # of the same still in a poor recording


def analyse_picture(analyser: Analyser, frame: Frame) -> Analysis:
    return analyser.analyse(frame, locate(frame).area)


def poorly_recorded(frame: Frame, seed: int) -> Frame:
    """Return a still as another processor and a cheap recorder leave it: worse, but readable."""
    rng = np.random.default_rng(seed)
    side = int(rng.integers(170, 260))
    small = cv2.resize(frame.rgb(frame.screen), (side, side), interpolation=cv2.INTER_AREA) / 255
    grey = small.mean(axis=2, keepdims=True)
    toned = (grey + (small - grey) * rng.uniform(0.7, 1.2)).clip(0, 1) ** rng.uniform(0.8, 1.25)
    tinted = (255 * toned * rng.uniform(0.9, 1.1, 3)).clip(0, 255).astype(np.uint8)
    return Frame.from_rgb(as_jpeg(tinted, int(rng.integers(25, 70))))


def analyse_held_out(analyser: Analyser, examples: Iterable[Example]) -> list[HeldOut]:
    def analyse(numbered: tuple[int, Example]) -> HeldOut:
        seed, example = numbered
        frame = read_still(example.path)
        versions = frame, poorly_recorded(frame, seed)
        return HeldOut(example, *(analyse_picture(analyser, version) for version in versions))

    return [held_out for _, held_out in in_order(analyse, enumerate(examples))]


def fit_grade_thresholds(severities: Array, grades: Array, count: int) -> tuple[float, ...]:
    """Place each threshold so that as many pictures fall below it as the graders put there.

    An expected grade is pulled towards the middle of the scale, so rounding it would call too
    few pictures severe.
    """
    below = soft_labels(grades, count).sum(axis=0).cumsum()[:-1]
    thresholds = []
    for grade, pictures in enumerate(below):
        halfway = threshold = grade + 0.5
        if MIN_FOR_THRESHOLD <= pictures <= len(grades) - MIN_FOR_THRESHOLD:
            threshold = float(np.quantile(severities, pictures / len(grades)))
        thresholds.append(
            round(
                min(max(threshold, halfway - MAX_THRESHOLD_SHIFT), halfway + MAX_THRESHOLD_SHIFT), 3
            )
        )
    return tuple(thresholds)


def fit_first_threshold(healthy: Array, mild: Array) -> float:
    """Part two sets of severities. A set with no grade 0 gives no share of it to match."""
    thresholds = np.linspace(0.1, 1.1, 201)
    overcalled = (healthy >= thresholds[:, None]).mean(axis=1) / HEALTHY_CALLED_INFLAMED
    missed = (mild < thresholds[:, None]).mean(axis=1) / MILD_CALLED_HEALTHY
    worse = np.maximum(overcalled, missed)
    return round(float(np.median(thresholds[worse == worse.min()])), 3)


def fit_gate(readable: Sequence[Analysis]) -> Gate:
    """The published filters get room, so that another processor passes them. The view head,
    which was taught to ignore the processor, does the fine work."""
    brightness, sharpness, redness = np.array([measure(analysis.tiles) for analysis in readable]).T
    logits = [analysis.logits.grade.max() for analysis in readable]
    usable = [view_probabilities(analysis.logits.view, VIEWS)[0] for analysis in readable]
    limits = {
        "min_brightness": min(0.6 * np.quantile(brightness, 0.005), 40),
        "min_sharpness": 0.5 * np.quantile(sharpness, 0.005),
        "min_redness": np.clip(np.quantile(redness, 0.005) - 0.025, 0.345, 0.4),
        "max_redness": np.clip(np.quantile(redness, 0.995) + 0.05, 0.7, 1),
        "min_logit": np.quantile(logits, 0.002),
        "min_usable": np.clip(np.quantile(usable, REFUSED_BY_VIEW), *USABLE_LIMITS),
    }
    return Gate(**{name: round(float(limit), 3) for name, limit in limits.items()})


def fit_thresholds(
    graded: Sequence[HeldOut], scale: Scale, healthy: Sequence[HeldOut] = ()
) -> dict[str, object]:
    """Return the fields of a manifest that are fitted after training."""
    everything = (*graded, *healthy)
    count = len(scale.grades)
    logits = np.array([analysed.analysis.logits.grade for analysed in everything])
    grades = np.array([analysed.example.grade for analysed in everything], float)
    temperature = fit_temperature(logits, grades, lambda logit: grade_probabilities(logit, scale))
    severities = grade_probabilities(logits / temperature, scale) @ np.arange(count)
    is_graded = np.arange(len(grades)) < len(graded)
    first, *others = fit_grade_thresholds(severities[is_graded], grades[is_graded], count)
    if min(len(healthy), np.sum(grades == 1)) >= MIN_FOR_THRESHOLD:
        first = fit_first_threshold(severities[grades == 0], severities[grades == 1])
    return {
        "temperature": temperature,
        "cuts": (first, *others),
        "gate": fit_gate(
            [version for example in graded for version in (example.analysis, example.poor)]
        ),
    }


def colitis_manifest(
    backbone: str, thresholds: Mapping[str, object], scale: Scale = MAYO
) -> ColitisManifest:
    return ColitisManifest.model_validate(
        {
            "backbone": backbone,
            "scale": scale,
            "input_size": INPUT_SIZE,
            "views": VIEWS,
            "timing": TIMING,
            "tolerance": tolerances("int8", "fp16"),
            "files": {},
            **thresholds,
        }
    )
