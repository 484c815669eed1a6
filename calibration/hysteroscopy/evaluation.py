"""Measure a detector: whether it finds lesions, and what it calls those that it finds."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from calibration import metrics
from calibration.figures import shown, with_interval
from calibration.hysteroscopy.boxes import Marked
from calibration.results import Results, Table, confusion_table, under_each_class
from edge.parallel import in_order
from edge.programs.hysteroscopy import Factors, encode_factors, is_neoplastic
from edge.scoring.agreement import confusion, ratio
from edge.scoring.analysis import CpuAnalyser
from edge.scoring.layout import find_layout
from edge.scoring.lesions import Lesion, lesions_in, overlaps, why_not_searched
from edge.video.stills import read_still
from engines.errors import InputError
from engines.manifest import HysteroscopyManifest
from engines.runner import Array

MIN_OVERLAP = 0.5
THRESHOLDS = np.arange(0.3, 0.96, 0.05).round(2)


class Matched(NamedTuple):
    """One picture's outcome."""

    truth: Array  # the class of each real lesion
    found: Array  # a row for each box: confidence, called class, and true class or -1


def match(lesions: Sequence[Lesion], boxes: Array, kinds: Array) -> Matched:
    """Pair boxes with real lesions one to one, the surest first, whatever their class."""
    shared, rows = overlaps(np.array([one.corners for one in lesions]), boxes), []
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
    hits, sure = found[:, 2] >= 0, found[:, 0] >= threshold
    precisions = np.cumsum(hits) / np.arange(1, len(hits) + 1)
    envelope, right = np.maximum.accumulate(precisions[::-1])[::-1], hits[sure].sum()
    return {
        "precision": ratio(right, sure.sum()),
        "recall": ratio(right, len(truth)),
        "f1": ratio(2 * right, sure.sum() + len(truth)),
        "average_precision": ratio(envelope[hits].sum(), len(truth)),
    }


def best_threshold(pictures: Sequence[Matched]) -> tuple[float, float]:
    """Return the best F1 and its threshold, smoothed, because few pictures make it jumpy."""
    scores = np.nan_to_num([detection(pictures, one)["f1"] for one in THRESHOLDS])
    smoothed = np.convolve(np.pad(scores, 1, "edge"), [0.25, 0.5, 0.25], "valid")
    return float(smoothed.max()), float(THRESHOLDS[smoothed.argmax()])


def _figures(
    pictures: Sequence[Matched], groups: Array, manifest: HysteroscopyManifest
) -> dict[str, Any]:
    classes, threshold = manifest.classes, manifest.min_confidence
    grave = np.flatnonzero([is_neoplastic(name) for name in classes])

    def matrix_of(found: Array) -> Array:
        hits = found[(found[:, 0] >= threshold) & (found[:, 2] >= 0)]
        return confusion(hits[:, 2], hits[:, 1], len(classes))

    def compute(drawn: Array) -> dict[str, float]:
        truth, found = _joined(chosen := [pictures[at] for at in drawn])
        matrix = matrix_of(found)
        overall = metrics.overall(matrix)
        return {
            # Of all that there are: one that is never found is missed as much as one called benign.
            "neoplastic_recall": ratio(matrix[grave][:, grave].sum(), np.isin(truth, grave).sum()),
            **detection(chosen, threshold),
            **{name: overall[name] for name in ("accuracy", "majority", "balanced_accuracy")},
        }

    matrix = matrix_of(_joined(pictures).found)
    by_class = metrics.by_class(matrix)
    return {
        **compute(np.arange(len(pictures))),
        "intervals": metrics.bootstrap(compute, groups),
        "classes": under_each_class(by_class, classes),
        "confusion": matrix,
    }


def matched_pictures(
    analyser: CpuAnalyser, pictures: Sequence[Marked], classes: tuple[str, ...], with_factors: bool
) -> list[Matched]:
    """Go through the deployed path."""

    def outcome(marked: Marked) -> Matched:
        if unknown := set(marked.labels) - set(classes):
            raise InputError(
                f"{marked.path}: the model has no class {min(unknown)!r}. "
                f"Use: {', '.join(classes)}."
            )
        frame = read_still(marked.path)
        factors: Factors = marked.factors if with_factors else {}
        area = find_layout(frame).picture
        analysis = analyser.analyse(frame, area, encode_factors(factors)) if area else None
        found = lesions_in(analysis.outputs) if analysis and not why_not_searched(analysis) else []
        area = area or frame.screen
        boxes = (np.reshape(marked.boxes, (-1, 2, 2)) - area[:2]) / area[2:]
        return match(found, boxes, np.array([classes.index(one) for one in marked.labels], int))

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
    analyser: CpuAnalyser, pictures: Sequence[Marked], manifest: HysteroscopyManifest
) -> Results:
    groups = np.array([one.group for one in pictures])

    def figures(with_factors: bool) -> dict[str, Any]:
        matched = matched_pictures(analyser, pictures, manifest.classes, with_factors)
        return _figures(matched, groups, manifest)

    informed = figures(with_factors=True)
    blind = figures(with_factors=False) if any(one.factors for one in pictures) else informed
    both, ways = (informed, blind), ("with the factors", "without")
    overall = [
        (title, *(with_interval(one[name], one["intervals"][name]) for one in both))
        for name, title in TITLES.items()
    ]
    measures = ("recall", "precision", "specificity", "f1")
    by_class = [
        (name, way, *(shown(one["classes"][name][measure]) for measure in measures))
        for name in sorted(manifest.classes, key=is_neoplastic, reverse=True)
        for way, one in zip(ways, both, strict=True)
    ]
    tables = [
        Table(f"On {len(pictures)} pictures, with 95% intervals", ("", *ways), overall),
        Table("By class, on lesions found", ("class", "", *measures), by_class),
        confusion_table(informed["confusion"], manifest.classes),
    ]
    record = {**informed, "without_factors": blind, "pictures": len(pictures)}
    lowest_f1, _ = informed["intervals"]["f1"]
    return Results(record, tables, beats_a_constant=lowest_f1 > 0)
