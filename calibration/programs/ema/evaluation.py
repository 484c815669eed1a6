"""The figures of a slide classifier, from its held-out answers."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from endoscore.calibration.evaluation.formats import shown, with_interval
from endoscore.calibration.evaluation.metrics import auroc, bootstrap, by_class, overall
from endoscore.calibration.evaluation.results import (
    Evaluation,
    Table,
    confusion_table,
    under_each_class,
)
from endoscore.calibration.programs.ema.slides import Slide
from endoscore.edge.media.photographs import read_field
from endoscore.edge.programs.ema import fields
from endoscore.edge.programs.ema.manifest import EmaManifest
from endoscore.edge.scoring.agreement import confusion, ratio
from endoscore.edge.scoring.analysis import softmax
from endoscore.engines.runtime.runner import Runner
from endoscore.errors import InputError
from endoscore.parallel import in_order
from endoscore.schema import Array

HEADLINE = ("accuracy", "balanced_accuracy", "sensitivity", "specificity", "f1", "kappa", "auc")


def matrix_metrics(
    matrix: Array, classes: tuple[str, ...], positive: tuple[str, ...]
) -> dict[str, float]:
    """Sensitivity and specificity are the positives' or, with no such class, the classes' mean."""
    per_class = by_class(matrix)
    occurs = np.flatnonzero(matrix.sum(1))
    chosen = [at for at, name in enumerate(classes) if name in positive] or occurs
    means = {
        name: ratio(sum(per_class[source][at] for at in chosen), len(chosen))
        for name, source in (("sensitivity", "recall"), ("specificity", "specificity"))
    }
    return {**overall(matrix), **means, "chance": ratio(1, len(occurs))}


def metrics_of(
    labels: Array,
    probabilities: Array,
    groups: Array,
    classes: tuple[str, ...],
    positive: tuple[str, ...],
) -> dict[str, Any]:
    def areas(drawn: Array) -> list[float]:
        return [auroc(labels[drawn] == at, probabilities[drawn, at]) for at in range(len(classes))]

    def compute(drawn: Array) -> dict[str, float]:
        defined = [area for area in areas(drawn) if not np.isnan(area)]
        matrix = confusion(labels[drawn], probabilities[drawn].argmax(1), len(classes))
        return {
            **matrix_metrics(matrix, classes, positive),
            "auc": ratio(sum(defined), len(defined)),
        }

    everything = np.arange(len(labels))
    matrix = confusion(labels, probabilities.argmax(1), len(classes))
    per_class = by_class(matrix) | {"auc": areas(everything)}
    return {
        **compute(everything),
        "intervals": bootstrap(compute, groups),
        "classes": under_each_class(per_class, classes),
        "confusion": matrix,
    }


def tables_of(metrics: dict[str, Any], classes: tuple[str, ...], title: str) -> list[Table]:
    names = {
        "chance": "balanced accuracy by chance",
        "majority": "accuracy of always giving the commonest class",
    }
    summary = [
        (name.replace("_", " "), with_interval(metrics[name], metrics["intervals"][name]))
        for name in HEADLINE
    ]
    summary += [(text, shown(metrics[name])) for name, text in names.items()]
    measures = ("recall", "specificity", "f1", "auc")
    per_class = [
        (name, *(shown(its[measure]) for measure in measures))
        for name, its in metrics["classes"].items()
    ]
    return [
        Table(title, ("figure", "value (95% interval)"), [*summary]),
        Table("Each class against the rest", ("class", "sensitivity", *measures[1:]), per_class),
        confusion_table(metrics["confusion"], classes),
    ]


def evaluate(runner: Runner, manifest: EmaManifest, slides: Sequence[Slide]) -> Evaluation:
    def probabilities_of(slide: Slide) -> Array | None:
        if slide.label not in manifest.classes:
            raise InputError(
                f"{slide.path}: the model has no class {slide.label!r}. "
                f"Use: {', '.join(manifest.classes)}."
            )
        if fields.why_unreadable(green := read_field(slide.path)):
            return None
        return softmax(runner.run(fields.model_input(green, manifest))[0] / manifest.temperature)

    if not (
        read := [
            (slide, its) for slide, its in in_order(probabilities_of, slides) if its is not None
        ]
    ):
        raise InputError("every slide was refused. Run `endoscore score` on them to see why.")
    labels = np.array([manifest.classes.index(slide.label) for slide, _ in read])
    groups = np.array([slide.group for slide, _ in read])
    probabilities = np.array([its for _, its in read])
    metrics = metrics_of(labels, probabilities, groups, manifest.classes, manifest.positive)
    refused = len(slides) - len(read)
    tables = tables_of(
        metrics, manifest.classes, f"On {len(read)} slides ({refused} more were refused)"
    )
    return Evaluation({**metrics, "slides": len(read), "refused": refused}, tables)
