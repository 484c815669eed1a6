"""Measure a detector: whether it finds lesions, and what it calls those that it finds."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from endoscore.calibration.evaluation.formats import shown, with_interval
from endoscore.calibration.evaluation.metrics import bootstrap, by_class, overall
from endoscore.calibration.evaluation.results import (
    Evaluation,
    Table,
    confusion_table,
    under_each_class,
)
from endoscore.calibration.programs.hysteroscopy.boxes import Marked
from endoscore.edge.media.stills import read_still
from endoscore.edge.programs.hysteroscopy.clinical import Factors, encode_factors
from endoscore.edge.programs.hysteroscopy.detections import lesions_in, why_not_searched
from endoscore.edge.programs.hysteroscopy.manifest import HysteroscopyManifest
from endoscore.edge.scoring.agreement import confusion, ratio
from endoscore.edge.scoring.analysis import CpuAnalyser
from endoscore.edge.scoring.lesions import Lesion, iou
from endoscore.edge.scoring.locator import locate
from endoscore.edge.scoring.site import SiteProfile
from endoscore.errors import InputError
from endoscore.parallel import in_order
from endoscore.schema import Array

MIN_OVERLAP = 0.5
THRESHOLDS = np.arange(0.3, 0.96, 0.05).round(2)


class Matched(NamedTuple):
    """One picture's outcome."""

    truth: Array  # the class of each real lesion
    found: Array  # a row for each box: confidence, called class, and true class or -1


def match(lesions: Sequence[Lesion], boxes: Array, kinds: Array) -> Matched:
    """Pair boxes with real lesions one to one, the surest first, whatever their class."""
    shared = iou(np.array([lesion.corners for lesion in lesions]), boxes)
    rows = []
    for lesion, its in zip(lesions, shared, strict=True):
        hit = its.max(initial=0) >= MIN_OVERLAP
        rows.append((lesion.confidence, lesion.kind, kinds[its.argmax()] if hit else -1))
        if hit:
            shared[:, its.argmax()] = 0
    return Matched(kinds, np.reshape(rows, (-1, 3)))


def _joined(pictures: Sequence[Matched]) -> Matched:
    return Matched(*map(np.concatenate, zip(*pictures, strict=True)))


def detection(pictures: Sequence[Matched], threshold: float) -> dict[str, float]:
    truth, found = _joined(pictures)
    found = found[np.argsort(-found[:, 0], kind="stable")]
    hits = found[:, 2] >= 0
    sure = found[:, 0] >= threshold
    precisions = np.cumsum(hits) / np.arange(1, len(hits) + 1)
    envelope = np.maximum.accumulate(precisions[::-1])[::-1]
    right = hits[sure].sum()
    return {
        "precision": ratio(right, sure.sum()),
        "recall": ratio(right, len(truth)),
        "f1": ratio(2 * right, sure.sum() + len(truth)),
        "average_precision": ratio(envelope[hits].sum(), len(truth)),
    }


def best_threshold(pictures: Sequence[Matched]) -> tuple[float, float]:
    """Return the best F1 and its threshold, smoothed, because few pictures make it jumpy."""
    scores = np.nan_to_num([detection(pictures, threshold)["f1"] for threshold in THRESHOLDS])
    smoothed = np.convolve(np.pad(scores, 1, "edge"), [0.25, 0.5, 0.25], "valid")
    return float(smoothed.max()), float(THRESHOLDS[smoothed.argmax()])


def _metrics(
    pictures: Sequence[Matched], groups: Array, manifest: HysteroscopyManifest
) -> dict[str, Any]:
    classes = manifest.classes
    threshold = manifest.min_confidence
    grave = np.flatnonzero(np.isin(classes, manifest.neoplastic))

    def matrix_of(found: Array) -> Array:
        hits = found[(found[:, 0] >= threshold) & (found[:, 2] >= 0)]
        return confusion(hits[:, 2], hits[:, 1], len(classes))

    def compute(drawn: Array) -> dict[str, float]:
        truth, found = _joined(chosen := [pictures[at] for at in drawn])
        matrix = matrix_of(found)
        summary = overall(matrix)
        return {
            # Of all that there are: one that is never found is missed as much as one called benign.
            "neoplastic_recall": ratio(matrix[grave][:, grave].sum(), np.isin(truth, grave).sum()),
            **detection(chosen, threshold),
            **{name: summary[name] for name in ("accuracy", "majority", "balanced_accuracy")},
        }

    matrix = matrix_of(_joined(pictures).found)
    per_class = by_class(matrix)
    return {
        **compute(np.arange(len(pictures))),
        "intervals": bootstrap(compute, groups),
        "classes": under_each_class(per_class, classes),
        "confusion": matrix,
    }


def matched_pictures(
    analyser: CpuAnalyser,
    pictures: Sequence[Marked],
    classes: tuple[str, ...],
    with_factors: bool,
    site: SiteProfile | None = None,
) -> list[Matched]:
    """Go through the deployed path."""

    def outcome(marked: Marked) -> Matched:
        if unknown := set(marked.labels) - set(classes):
            raise InputError(
                f"{marked.path}: the model has no class {min(unknown)!r}. "
                f"Use: {', '.join(classes)}."
            )
        located = locate(read_still(marked.path), site)
        factors: Factors = marked.factors if with_factors else {}
        area = located.area
        encoded = encode_factors(factors)
        analysis = analyser.analyse(located.frame, area, encoded) if located.picture else None
        found = lesions_in(analysis.outputs) if analysis and not why_not_searched(analysis) else []
        boxes = (np.reshape(marked.boxes, (-1, 2, 2)) - area[:2]) / area[2:]
        return match(found, boxes, np.array([classes.index(label) for label in marked.labels], int))

    return [matched for _, matched in in_order(outcome, pictures)]


TITLES = {
    "neoplastic_recall": "neoplastic lesions found and called so",
    "majority": "accuracy of always giving the commonest class",
    "accuracy": "accuracy of the class, on lesions found",
    "balanced_accuracy": "balanced accuracy",
    "precision": "detection precision",
    "recall": "detection recall",
    "f1": "detection F1",
    "average_precision": "average precision",
}


def evaluate(
    analyser: CpuAnalyser,
    pictures: Sequence[Marked],
    manifest: HysteroscopyManifest,
    site: SiteProfile | None = None,
) -> Evaluation:
    groups = np.array([picture.group for picture in pictures])

    def metrics(with_factors: bool) -> dict[str, Any]:
        matched = matched_pictures(analyser, pictures, manifest.classes, with_factors, site)
        return _metrics(matched, groups, manifest)

    informed = metrics(with_factors=True)
    blind = (
        metrics(with_factors=False) if any(picture.factors for picture in pictures) else informed
    )
    both = (informed, blind)
    ways = ("with the factors", "without")
    summary = [
        (title, *(with_interval(measured[name], measured["intervals"][name]) for measured in both))
        for name, title in TITLES.items()
    ]
    measures = ("recall", "precision", "specificity", "f1")
    per_class = [
        (name, way, *(shown(measured["classes"][name][measure]) for measure in measures))
        for name in sorted(manifest.classes, key=lambda name: name not in manifest.neoplastic)
        for way, measured in zip(ways, both, strict=True)
    ]
    tables = [
        Table(f"On {len(pictures)} pictures, with 95% intervals", ("", *ways), summary),
        Table("By class, on lesions found", ("class", "", *measures), per_class),
        confusion_table(informed["confusion"], manifest.classes),
    ]
    record = {**informed, "without_factors": blind, "pictures": len(pictures)}
    lowest_f1, _ = informed["intervals"]["f1"]
    return Evaluation(record, tables, beats_a_constant=lowest_f1 > 0)
