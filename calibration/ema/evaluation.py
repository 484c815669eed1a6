"""The figures of a slide classifier, from its held-out answers."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from calibration import metrics
from calibration.ema.slides import Slide
from calibration.figures import shown, with_interval
from calibration.results import Results, Table, confusion_table, under_each_class
from edge.parallel import in_order
from edge.programs import ema
from edge.scoring.agreement import confusion, ratio
from edge.scoring.gate import softmax
from edge.video.photographs import read_field
from engines.errors import InputError
from engines.manifest import EmaManifest
from engines.runner import Array, Runner

HEADLINE = ("accuracy", "balanced_accuracy", "sensitivity", "specificity", "f1", "kappa", "auc")


def matrix_figures(matrix: Array, classes: tuple[str, ...]) -> dict[str, float]:
    """Sensitivity and specificity are the positives' or, with no such class, the classes' mean."""
    by_class, occurs = metrics.by_class(matrix), np.flatnonzero(matrix.sum(1))
    chosen = [at for at, name in enumerate(classes) if ema.is_positive(name)] or occurs
    means = {
        name: ratio(sum(by_class[source][at] for at in chosen), len(chosen))
        for name, source in (("sensitivity", "recall"), ("specificity", "specificity"))
    }
    return {**metrics.overall(matrix), **means, "chance": ratio(1, len(occurs))}


def figures_of(
    labels: Array, chances: Array, groups: Array, classes: tuple[str, ...]
) -> dict[str, Any]:
    def areas(drawn: Array) -> list[float]:
        return [
            metrics.auroc(labels[drawn] == at, chances[drawn, at]) for at in range(len(classes))
        ]

    def compute(drawn: Array) -> dict[str, float]:
        defined = [area for area in areas(drawn) if not np.isnan(area)]
        matrix = confusion(labels[drawn], chances[drawn].argmax(1), len(classes))
        return {**matrix_figures(matrix, classes), "auc": ratio(sum(defined), len(defined))}

    everything, matrix = np.arange(len(labels)), confusion(labels, chances.argmax(1), len(classes))
    by_class = metrics.by_class(matrix) | {"auc": areas(everything)}
    return {
        **compute(everything),
        "intervals": metrics.bootstrap(compute, groups),
        "classes": under_each_class(by_class, classes),
        "confusion": matrix,
    }


def tables_of(figures: dict[str, Any], classes: tuple[str, ...], title: str) -> list[Table]:
    names = {
        "chance": "balanced accuracy by chance",
        "majority": "accuracy of always giving the commonest class",
    }
    overall = [
        (name.replace("_", " "), with_interval(figures[name], figures["intervals"][name]))
        for name in HEADLINE
    ]
    overall += [(text, shown(figures[name])) for name, text in names.items()]
    measures = ("recall", "specificity", "f1", "auc")
    by_class = [
        (name, *(shown(its[one]) for one in measures)) for name, its in figures["classes"].items()
    ]
    return [
        Table(title, ("figure", "value (95% interval)"), [*overall]),
        Table("Each class against the rest", ("class", "sensitivity", *measures[1:]), by_class),
        confusion_table(figures["confusion"], classes),
    ]


def evaluate(runner: Runner, manifest: EmaManifest, slides: Sequence[Slide]) -> Results:
    def chances_of(slide: Slide) -> Array | None:
        if slide.label not in manifest.classes:
            raise InputError(
                f"{slide.path}: the model has no class {slide.label!r}. "
                f"Use: {', '.join(manifest.classes)}."
            )
        if ema.why_unreadable(green := read_field(slide.path)):
            return None
        return softmax(runner.run(ema.model_input(green, manifest))[0] / manifest.temperature)

    if not (
        read := [(slide, its) for slide, its in in_order(chances_of, slides) if its is not None]
    ):
        raise InputError("every slide was refused. Run `endoscore score` on them to see why.")
    labels = np.array([manifest.classes.index(slide.label) for slide, _ in read])
    groups, chances = (
        np.array([slide.group for slide, _ in read]),
        np.array([its for _, its in read]),
    )
    figures, refused = (
        figures_of(labels, chances, groups, manifest.classes),
        len(slides) - len(read),
    )
    tables = tables_of(
        figures, manifest.classes, f"On {len(read)} slides ({refused} more were refused)"
    )
    return Results({**figures, "slides": len(read), "refused": refused}, tables)
