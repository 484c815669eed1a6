"""Turn the analyses of a video's frames, in order, into readings."""

from typing import NamedTuple

import numpy as np

from edge.scoring.analysis import Analysis
from edge.scoring.gate import Verdict, grade_of, judge
from edge.scoring.lesions import Lesion
from edge.scoring.smoothing import Smoother
from engines.manifest import ColitisManifest
from engines.runner import Array

FROZEN = "frozen"
FROZEN_AFTER_S = 0.25  # longer than the repeats of a frame-rate converter
STILL_LEVELS = 0.2  # mean change of a tile: codec and cable noise stay under it
# These can look the same from frame to frame while the scope moves.
FEATURELESS = ("blur", "wall contact", "dark", "glare", "out of body")
NO_GRADE = -1


class Reading(NamedTuple):
    """What one frame adds to a procedure."""

    time: float
    reason: str  # empty if the frame is assessable
    severity: float = np.nan
    certainty: float = np.nan
    grade: int = NO_GRADE  # the frame's own
    smoothed: float = np.nan
    score: int = NO_GRADE  # the grade of `smoothed`: what the monitor shows
    usable: float = 0.0
    in_body: bool = False
    # The rest is kept with a picture, and not in the timeline.
    levels: tuple[int, ...] = ()
    lesions: tuple[Lesion, ...] = ()
    best: Lesion | None = None  # the lesion that the picture is kept for

    @classmethod
    def of(cls, time: float, verdict: Verdict, reason: str) -> "Reading":
        seen = cls(time, reason, usable=verdict.usable, in_body=verdict.in_body)
        if reason:
            return seen
        certainty = float(verdict.probabilities[verdict.grade])
        return seen._replace(
            severity=verdict.severity,
            certainty=certainty,
            grade=verdict.grade,
            levels=verdict.levels,
        )


class FreezeWatch:
    """Compares with the last picture that differed, so that slow movement adds up."""

    def __init__(self) -> None:
        self._anchor: Array | None = None
        self._moved_at = 0.0

    def is_frozen(self, time: float, tiles: Array) -> bool:
        green = tiles[..., 1]
        if self._anchor is None or np.abs(green - self._anchor).mean() > STILL_LEVELS:
            self._anchor, self._moved_at = green, time
        return time - self._moved_at > FROZEN_AFTER_S


class StreamReader:
    def __init__(self, manifest: ColitisManifest) -> None:
        self._manifest = manifest
        self._freeze = FreezeWatch()
        self._smoother = Smoother(manifest.timing)

    def read(self, time: float, analysis: Analysis | None) -> Reading:
        verdict = judge(analysis, self._manifest)
        frozen = analysis is not None and self._freeze.is_frozen(time, analysis.tiles)
        reason = FROZEN if frozen and verdict.reason not in FEATURELESS else verdict.reason
        reading = Reading.of(time, verdict, reason)
        if reason:
            self._smoother.skip(time)
        elif (smoothed := self._smoother.add(time, verdict.severity)) is not None:
            return reading._replace(smoothed=smoothed, score=grade_of(smoothed, self._manifest))
        return reading
