"""A timeline as a few coloured runs, however long it is."""

from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple

import numpy as np

from endoscore.edge.scoring.frame_result import NO_GRADE
from endoscore.edge.scoring.timeline import MAX_FRAME_S
from endoscore.schema import Array

COLUMNS = 600


class Run(NamedTuple):
    """Neighbouring columns that have one value."""

    start: int
    width: int
    value: int


class TimelineChart(NamedTuple):
    """The grades and the segments over time, in `COLUMNS` columns, for a screen or a page."""

    seconds: float
    grades: list[Run]
    segments: list[tuple[Run, str]]


def _runs(values: list[int]) -> list[Run]:
    runs = []
    start = 0
    for value, alike in groupby(values):
        runs.append(Run(start, len(list(alike)), value))
        start += runs[-1].width
    return [run for run in runs if run.value != NO_GRADE]


def chart_of(
    times: Array, grades: Array, segment_of: Array | None = None, names: Sequence[str] = ()
) -> TimelineChart:
    """Take each frame's time and grade and, where there are any, its segment's place in `names`."""
    if not len(times):
        return TimelineChart(1.0, [], [])
    times = np.ascontiguousarray(times)
    edges = np.linspace(0, max(times[-1], 0.1), COLUMNS, endpoint=False)
    firsts = np.searchsorted(times, edges).clip(max=len(times) - 1)
    # Each column shows its worst frame, so that a short severe stretch is not lost.
    grades = np.maximum.reduceat(grades, firsts)
    grades[times[firsts] - edges > max(MAX_FRAME_S, edges[1])] = NO_GRADE  # nothing was recorded
    marked = [] if segment_of is None else _runs(segment_of[firsts].tolist())
    segments = [(run, names[run.value]) for run in marked]
    return TimelineChart(max(float(times[-1]), 0.1), _runs(grades.tolist()), segments)
