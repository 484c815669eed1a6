"""Measure a model on labelled stills and recordings, through the path that is deployed."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from endoscore.calibration.data.datasets import Example, MarkedSpan, read_dataset
from endoscore.calibration.evaluation.formats import shown
from endoscore.calibration.evaluation.metrics import auroc
from endoscore.calibration.evaluation.results import Evaluation, Table
from endoscore.calibration.programs.colitis.grading_metrics import Outcome, metrics_of
from endoscore.calibration.programs.colitis.report import evaluation_page, key_to_page
from endoscore.console import OnProgress
from endoscore.edge.media.inputs import is_still
from endoscore.edge.media.stills import read_still
from endoscore.edge.programs.colitis.reader import score_recording
from endoscore.edge.programs.colitis.scorer import Scorer
from endoscore.errors import InputError
from endoscore.parallel import in_order
from endoscore.schema import Array


def usable_auroc(timeline: Array, spans: Sequence[MarkedSpan]) -> float:
    """Where spans of only one kind are marked, the rest of the recording is of the other."""
    times = timeline["time"]
    marked = np.zeros((2, len(times)), bool)
    for span in spans:
        marked[int(span.usable)] |= (span.start_s <= times) & (times < span.end_s)
    if len({span.usable for span in spans}) == 1:
        marked[int(not spans[0].usable)] = ~marked[int(spans[0].usable)]
    # Every accepted frame ranks above every refused one, and the view head orders each lot.
    acceptance = (timeline["reason"] == b"") + timeline["usable"]
    known = marked[0] != marked[1]
    return auroc(marked[1][known], acceptance[known])


def _case(scorer: Scorer, example: Example) -> Outcome | InputError:
    try:
        if is_still(example.path):
            located = scorer.locate(read_still(example.path))
            return Outcome.of_still(example, scorer.predict_still(located))
        scored = score_recording(scorer, example.path)
    except InputError as error:
        return error
    summary = scored.summary
    separation = usable_auroc(scored.timeline, example.spans)
    return Outcome(example, summary.score, summary.severity, usable_auroc=separation)


def _cases(
    scorer: Scorer, examples: Sequence[Example], on_progress: Callable[[float], None]
) -> tuple[list[Outcome], list[InputError]]:
    stills = in_order(
        lambda example: _case(scorer, example), (e for e in examples if is_still(e.path))
    )
    recordings = (
        (example, _case(scorer, example)) for example in examples if not is_still(example.path)
    )
    results = []
    for part in (stills, recordings):
        for _, result in part:
            results.append(result)
            on_progress(len(results) / len(examples))
    cases = [result for result in results if isinstance(result, Outcome)]
    return cases, [result for result in results if isinstance(result, InputError)]


def evaluate(scorer: Scorer, dataset: Path, on_progress: OnProgress) -> Evaluation:
    scale = scorer.manifest.scale
    cases, errors = _cases(scorer, read_dataset(dataset, scale), on_progress)
    metrics = metrics_of(cases, len(scale.grades))
    results = metrics.results(f"On {metrics.cases} graded stills and recordings")
    marked = {str(case.example.path): case.usable_auroc for case in cases if case.example.spans}
    rows = [(name, shown(area)) for name, area in marked.items()]
    by_recording = [Table("Usable frames", ("recording", "usable AUROC"), rows)] if rows else []
    return replace(
        results,
        metrics={**results.metrics, "unreadable": len(errors), "usable_auroc": marked},
        tables=results.tables + by_recording,
        unreadable=errors,
        own_page=partial(evaluation_page, scorer=scorer, cases=cases, metrics=metrics),
        remarks=[*results.remarks, *key_to_page(cases)],
    )
