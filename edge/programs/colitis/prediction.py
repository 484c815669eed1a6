"""Decide whether one frame can be graded, and if it can, how."""

from bisect import bisect
from itertools import product
from typing import NamedTuple

import numpy as np

from endoscore.edge.programs.colitis.manifest import ColitisManifest
from endoscore.edge.scoring.analysis import Analysis, softmax
from endoscore.edge.scoring.frame_result import DARK
from endoscore.edge.scoring.preprocess import Measures, measure
from endoscore.edge.scoring.scale import Scale
from endoscore.errors import EngineError
from endoscore.schema import Array

NOT_COLITIS = "not colitis"
MAX_OUTSIDE = 0.1  # a view that is this likely to be out of the body is never graded or kept
MAX_NOT_COLITIS = 0.6  # any less, and it is a fold or a small polyp, with mucosa to grade around it


class Prediction(NamedTuple):
    """What the model makes of one frame by itself."""

    reason: str  # why the frame has no grade; empty if it has one
    probabilities: Array
    severity: float  # the expected grade
    grade: int
    usable: float  # the view head's probability
    in_body: bool
    levels: tuple[int, ...] = ()  # of the scale's descriptors


def _by_descriptor(logits: Array, scale: Scale) -> list[Array]:
    return [softmax(part) for part in np.split(logits, np.cumsum(scale.heads[:-1]), axis=-1)]


def grade_probabilities(logits: Array, scale: Scale) -> Array:
    """Return each grade's probability, which with descriptors is that of their sum."""
    if not scale.descriptors:
        return softmax(logits)
    total, *others = _by_descriptor(logits, scale)
    for part in others:
        before = total
        total = np.zeros((*total.shape[:-1], total.shape[-1] + part.shape[-1] - 1))
        for level in range(part.shape[-1]):
            total[..., level : level + before.shape[-1]] += before * part[..., [level]]
    return total


def _likeliest_levels(logits: Array, scale: Scale, grade: int) -> tuple[int, ...]:
    """Choose among the levels that add up to the grade, so that the two never disagree."""
    parts = _by_descriptor(logits, scale)
    fitting = (levels for levels in product(*map(range, scale.heads)) if sum(levels) == grade)
    return max(fitting, key=lambda levels: np.prod(list(map(np.take, parts, levels))))


def grade_of(severity: float, manifest: ColitisManifest) -> int:
    return bisect(manifest.thresholds, severity)


def view_probabilities(logits: Array, names: tuple[str, ...]) -> Array:
    """Return the probability of each view, of which the first is the usable one."""
    probabilities = softmax(logits)
    if NOT_COLITIS in names and probabilities[place := names.index(NOT_COLITIS)] <= MAX_NOT_COLITIS:
        probabilities[0] = probabilities[0] + probabilities[place]
        probabilities[place] = 0
    return probabilities


def _reason(analysis: Analysis, views: Array, measures: Measures, manifest: ColitisManifest) -> str:
    gate = manifest.gate
    if measures.brightness < gate.min_brightness:
        return DARK
    fault = manifest.views[1 + int(views[1:].argmax())]
    if views[0] < gate.min_usable or views[-1] > MAX_OUTSIDE or fault == NOT_COLITIS:
        return fault
    if measures.sharpness < gate.min_sharpness:
        return "blur"
    if not gate.min_redness <= measures.redness <= gate.max_redness:
        return "colour"
    return "uncertain" if analysis.logits.grade.max() < gate.min_logit else ""


def predict(analysis: Analysis | str, manifest: ColitisManifest) -> Prediction:
    """Judge a frame's analysis, or pass on the reason why it has none."""
    if isinstance(analysis, str):
        return Prediction(analysis, np.zeros(0), np.nan, -1, 0.0, in_body=False)
    logits = analysis.logits
    scale = manifest.scale
    probabilities = grade_probabilities(logits.grade / manifest.temperature, scale)
    views = view_probabilities(logits.view, manifest.views)
    severity = float(probabilities @ np.arange(len(probabilities)))
    if not np.isfinite(severity + views[0]):
        raise EngineError("the network gave no finite answer. Run `endoscore doctor`.")
    if (
        manifest.site_temperature
    ):  # the thresholds belong to the bundle's, so the severity keeps that
        probabilities = grade_probabilities(logits.grade / manifest.site_temperature, scale)
    measures = measure(analysis.tiles)
    reason = _reason(analysis, views, measures, manifest)
    # A dark or blurred room is named for its darkness or blur, so colour has a say as well.
    like_tissue = measures.redness >= manifest.gate.min_redness and reason != DARK
    in_body = views[-1] <= MAX_OUTSIDE and (like_tissue or reason in ("dye", "narrow-band light"))
    grade = grade_of(severity, manifest)
    levels = _likeliest_levels(logits.grade, scale, grade) if scale.descriptors else ()
    return Prediction(
        reason, probabilities, severity, grade, float(views[0]), bool(in_body), levels
    )
