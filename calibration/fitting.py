"""Fit the temperature, the cuts between grades and the gate to held-out pictures."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from calibration.datasets import Example
from calibration.faults import as_jpeg
from edge.parallel import in_order
from edge.programs.colitis import VIEWS
from edge.scoring.agreement import soft_labels
from edge.scoring.analysis import Analyser, Analysis
from edge.scoring.frame import Frame
from edge.scoring.gate import grade_chances, measure, softmax, view_chances
from edge.scoring.layout import find_layout
from edge.video.stills import read_still
from engines.manifest import Gate, Scale
from engines.runner import Array

TEMPERATURES = np.geomspace(0.4, 5, 120)
MIN_FOR_CUT = 20  # pictures on each side of it
MAX_CUT_SHIFT = 0.3
# The first cut shares its errors out in the ratio that a clinic can bear them.
HEALTHY_CALLED_INFLAMED, MILD_CALLED_HEALTHY = 0.10, 0.15
REFUSED_BY_VIEW = 0.02  # of readable pictures
USABLE_LIMITS = (0.05, 0.9)


@dataclass(frozen=True)
class HeldOut:
    example: Example
    analysis: Analysis
    poor: Analysis  # of the same still in a poor recording


def analyse_picture(analyser: Analyser, frame: Frame) -> Analysis:
    return analyser.analyse(frame, find_layout(frame).picture or frame.screen)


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


def fit_temperature(
    logits: Array,
    grades: Array,
    chances: Callable[[Array], Array] = softmax,
    among: Array = TEMPERATURES,
) -> float:
    """Return the temperature at which the labels are likeliest."""
    labels = soft_labels(grades, chances(logits).shape[1])
    losses = [-(labels * np.log(chances(logits / one) + 1e-12)).sum() for one in among]
    return float(f"{among[np.argmin(losses)]:.4g}")


def fit_cuts(severities: Array, grades: Array, count: int) -> tuple[float, ...]:
    """Place each cut so that as many pictures fall below it as the graders put there.

    An expected grade is pulled towards the middle of the scale, so rounding it would call too
    few pictures severe.
    """
    below = soft_labels(grades, count).sum(axis=0).cumsum()[:-1]
    cuts = []
    for grade, pictures in enumerate(below):
        halfway = cut = grade + 0.5
        if MIN_FOR_CUT <= pictures <= len(grades) - MIN_FOR_CUT:
            cut = float(np.quantile(severities, pictures / len(grades)))
        cuts.append(round(min(max(cut, halfway - MAX_CUT_SHIFT), halfway + MAX_CUT_SHIFT), 3))
    return tuple(cuts)


def fit_first_cut(healthy: Array, mild: Array) -> float:
    """Part two sets of severities. A set with no grade 0 gives no share of it to match."""
    cuts = np.linspace(0.1, 1.1, 201)
    overcalled = (healthy >= cuts[:, None]).mean(axis=1) / HEALTHY_CALLED_INFLAMED
    missed = (mild < cuts[:, None]).mean(axis=1) / MILD_CALLED_HEALTHY
    worse = np.maximum(overcalled, missed)
    return round(float(np.median(cuts[worse == worse.min()])), 3)


def fit_gate(readable: Sequence[Analysis]) -> Gate:
    """The published filters get room, so that another processor passes them. The view head,
    which was taught to ignore the processor, does the fine work."""
    brightness, sharpness, redness = np.array([measure(one.tiles) for one in readable]).T
    logits = [one.logits.grade.max() for one in readable]
    usable = [view_chances(one.logits.view, VIEWS)[0] for one in readable]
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
    everything, count = (*graded, *healthy), len(scale.grades)
    logits = np.array([one.analysis.logits.grade for one in everything])
    grades = np.array([one.example.grade for one in everything], float)
    temperature = fit_temperature(logits, grades, lambda one: grade_chances(one, scale))
    severities = grade_chances(logits / temperature, scale) @ np.arange(count)
    is_graded = np.arange(len(grades)) < len(graded)
    first, *others = fit_cuts(severities[is_graded], grades[is_graded], count)
    if min(len(healthy), np.sum(grades == 1)) >= MIN_FOR_CUT:
        first = fit_first_cut(severities[grades == 0], severities[grades == 1])
    return {
        "temperature": temperature,
        "cuts": (first, *others),
        "gate": fit_gate([version for one in graded for version in (one.analysis, one.poor)]),
    }
