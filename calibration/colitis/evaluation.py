"""Measure a model on labelled stills and recordings, through the path that is deployed."""

from collections.abc import Callable, Sequence

import numpy as np

from calibration.datasets import Example, Span
from calibration.figures import Case
from calibration.metrics import auroc
from edge.files.colitis import score_recording
from edge.parallel import in_order
from edge.scoring.scorer import Scorer
from edge.video.inputs import is_still
from edge.video.stills import read_still
from engines.errors import InputError
from engines.runner import Array


def usable_auroc(timeline: Array, spans: Sequence[Span]) -> float:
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


def _case(scorer: Scorer, example: Example) -> Case | InputError:
    try:
        if is_still(example.path):
            shot = scorer.locate(read_still(example.path))
            return Case.of_still(example, scorer.judge_still(shot))
        scored = score_recording(scorer, example.path)
    except InputError as error:
        return error
    summary, separation = scored.summary, usable_auroc(scored.timeline, example.spans)
    return Case(example, summary.score, summary.severity, usable_auroc=separation)


def evaluate(
    scorer: Scorer, examples: Sequence[Example], on_progress: Callable[[float], None]
) -> tuple[list[Case], list[InputError]]:
    stills = in_order(lambda one: _case(scorer, one), (e for e in examples if is_still(e.path)))
    recordings = ((one, _case(scorer, one)) for one in examples if not is_still(one.path))
    results = []
    for part in (stills, recordings):
        for _, result in part:
            results.append(result)
            on_progress(len(results) / len(examples))
    cases = [result for result in results if isinstance(result, Case)]
    return cases, [result for result in results if isinstance(result, InputError)]
