"""Weigh a procedure's frames into its grade.

A maximum over hundreds of views turns any one error into the result. Here each grade has a
cumulative sum (Page's CUSUM), so a faint finding must last, a clear one needs little time, and
glimpses add up across whatever could not be assessed between them.
"""

import math
from typing import NamedTuple

import numpy as np

from endoscore.edge.programs.colitis.manifest import ColitisManifest, Weighing
from endoscore.edge.scoring.frame_result import NO_GRADE
from endoscore.edge.scoring.timeline import durations
from endoscore.schema import Array

# Less footage has fewer chances to mislead, so it needs less, down to half at 40 s.
FULL_LENGTH_S, LENGTH_UNIT_S = 600.0, 3.0
LEAST_SHARE = 0.5


class Footage(NamedTuple):
    """The frames of a timeline that have a grade."""

    rows: Array
    seconds: Array
    severities: Array
    grades: Array

    @classmethod
    def of(cls, timeline: Array) -> "Footage":
        rows = np.flatnonzero(timeline["grade"] != NO_GRADE)
        severities = timeline["severity"][rows].astype(float)
        return cls(rows, durations(timeline)[rows], severities, timeline["grade"][rows])

    def part(self, chosen: Array | slice) -> "Footage":
        return Footage(*(column[chosen] for column in self))


class Decision(NamedTuple):
    """A procedure's grade, and the frames behind it."""

    score: int
    severity: float
    rows: Array  # of the timeline: the frames that set the score


def strongest_stretch(
    footage: Footage, threshold: float, weighing: Weighing
) -> tuple[float, slice]:
    """Return the highest that a grade's sum rises, and the frames over which it does."""
    rates = np.maximum(footage.severities - threshold - weighing.doubt, -weighing.most_against)
    totals = np.concatenate([[0], np.cumsum(rates * footage.seconds)])
    sums = totals - np.minimum.accumulate(totals)
    end = int(sums.argmax())
    return float(sums[end]), slice(int(totals[: end + 1].argmin()), end)


def share_needed(seconds: float) -> float:
    share = math.log1p(seconds / LENGTH_UNIT_S) / math.log1p(FULL_LENGTH_S / LENGTH_UNIT_S)
    return min(max(share, LEAST_SHARE), 1)


def _decision(score: int, stretch: Footage, manifest: ColitisManifest) -> Decision:
    showing = stretch.part(stretch.grades >= score)
    severity = np.average(showing.severities, weights=showing.seconds + 1e-9)
    below_next = (
        manifest.thresholds[score] - 0.001 if score < len(manifest.thresholds) else math.inf
    )
    return Decision(score, min(float(severity), below_next), showing.rows)


def weigh(footage: Footage, manifest: ColitisManifest, whole_s: float) -> Decision | None:
    """Return the highest grade that the footage bears out, as part of a procedure of `whole_s`."""
    total_s = footage.seconds.sum()
    if total_s < manifest.timing.min_run_s:
        return None
    for grade, threshold in reversed(list(enumerate(manifest.thresholds, 1))):
        weighing = manifest.weighings[min(grade, len(manifest.weighings)) - 1]
        weight, stretch = strongest_stretch(footage, threshold, weighing)
        enough = weight >= weighing.needed * share_needed(whole_s)
        if enough and (footage.grades[stretch] >= grade).any():
            return _decision(grade, footage.part(stretch), manifest)
        # However faint, what most of the footage shows is no stray error.
        if footage.seconds[footage.grades >= grade].sum() > total_s / 2:
            return _decision(grade, footage, manifest)
    return _decision(0, footage, manifest)


def counted_grades(timeline: Array, manifest: ColitisManifest) -> Array:
    """Return the grades that the score is made from: each frame's own, or else the monitor's."""
    return timeline["grade" if manifest.weighings else "score"]


def peak_of(timeline: Array) -> Decision | None:
    """Return the published score: the highest grade that the monitor showed."""
    scores = timeline["score"]
    if (peak := int(scores.max(initial=NO_GRADE))) == NO_GRADE:
        return None
    severity = float(timeline["smoothed"][scores != NO_GRADE].max())
    return Decision(peak, severity, np.flatnonzero(scores == peak))


def with_judged(decision: Decision | None, timeline: Array, judged: Array) -> Decision | None:
    """What a clinician saw on a frame counts, however brief. `judged` are those frames' rows."""
    grades = timeline["grade"][judged]
    highest = int(grades.max(initial=NO_GRADE))
    if highest > (decision.score if decision else NO_GRADE):
        return Decision(highest, float(highest), judged[grades == highest])
    return decision
