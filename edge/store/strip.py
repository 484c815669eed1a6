"""A timeline as a few coloured runs, however long it is."""

from itertools import groupby
from typing import NamedTuple

import numpy as np

from edge.programs.colitis import SEGMENTS
from edge.scoring.smoothing import MAX_FRAME_S
from edge.scoring.stream import NO_GRADE
from edge.store.assessment import Assessment

COLUMNS = 600


class Run(NamedTuple):
    start: int
    width: int
    value: int


class Strip(NamedTuple):
    seconds: float
    grades: list[Run]
    segments: list[tuple[Run, str]]


def _runs(values: list[int]) -> list[Run]:
    runs, start = [], 0
    for value, alike in groupby(values):
        runs.append(Run(start, len(list(alike)), value))
        start += runs[-1].width
    return [run for run in runs if run.value != NO_GRADE]


def strip_of(assessment: Assessment) -> Strip:
    timeline = assessment.timeline
    if not len(timeline):
        return Strip(1.0, [], [])
    times = np.ascontiguousarray(timeline["time"])
    edges = np.linspace(0, max(times[-1], 0.1), COLUMNS, endpoint=False)
    firsts = np.searchsorted(times, edges).clip(max=len(times) - 1)
    # Each column shows its worst frame, so that a short severe stretch is not lost.
    grades = np.maximum.reduceat(assessment.counted, firsts)
    grades[times[firsts] - edges > max(MAX_FRAME_S, edges[1])] = NO_GRADE  # nothing was recorded
    segments = [(run, SEGMENTS[run.value]) for run in _runs(assessment.segment_of[firsts].tolist())]
    return Strip(max(float(times[-1]), 0.1), _runs(grades.tolist()), segments)
