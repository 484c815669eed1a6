"""Each segment's grade, by the rule that gave the procedure its own."""

from collections.abc import Collection

import numpy as np

from endoscore.edge.programs.colitis.clinical import SEGMENTS
from endoscore.edge.programs.colitis.manifest import ColitisManifest, Timing
from endoscore.edge.programs.colitis.summary import leading_times
from endoscore.edge.programs.colitis.weighing import Footage, weigh, with_judged
from endoscore.edge.programs.findings import Findings
from endoscore.edge.scoring.frame_result import NO_GRADE
from endoscore.edge.scoring.summary import Summary
from endoscore.edge.scoring.timeline import indices_of, rows_of
from endoscore.schema import Array


def _weighed_segments(
    timeline: Array,
    segment_of: Array,
    judged_at: Collection[float],
    summary: Summary,
    manifest: ColitisManifest,
) -> list[int]:
    """No segment is worse than the whole, and the one where the score was set has that score."""
    grades = [NO_GRADE] * len(SEGMENTS)
    if summary.score is None or (segment_of < 0).all():
        return grades
    footage = Footage.of(timeline)
    judged = indices_of(timeline, judged_at)
    for place in range(len(SEGMENTS)):
        its_footage = footage.part(segment_of[footage.rows] == place)
        decision = weigh(its_footage, manifest, summary.scored_seconds)
        if decision := with_judged(decision, timeline, judged[segment_of[judged] == place]):
            grades[place] = min(decision.score, summary.score)
    for row in indices_of(timeline, leading_times(summary, manifest)):
        if segment_of[row] >= 0 and summary.score not in grades:
            grades[segment_of[row]] = summary.score
    return grades


def _peak_segments(
    timeline: Array, segment_of: Array, judged_at: Collection[float], timing: Timing
) -> list[int]:
    """Just past a mark, the rolling mean still remembers the segment before. Take that out."""
    scores = timeline["score"].copy()
    for first in np.flatnonzero(np.diff(segment_of)) + 1:
        time = float(timeline["time"][first])
        lead_in = rows_of(timeline, (time, time + timing.window_s + 2 * timing.flash_s))
        own = timeline["grade"][lead_in]
        if (own != NO_GRADE).any():
            scores[lead_in] = scores[lead_in].clip(max=int(np.median(own[own != NO_GRADE])))
    judged = indices_of(timeline, judged_at)
    scores[judged] = timeline["score"][judged]
    return [scores[segment_of == place].max(initial=NO_GRADE) for place in range(len(SEGMENTS))]


def segment_of_each_frame(timeline: Array, findings: Findings) -> Array:
    """Return each frame's place in SEGMENTS, or -1."""
    segment_of = np.full(len(timeline), -1, np.int8)
    for span, segment in findings.segments:
        segment_of[rows_of(timeline, span)] = SEGMENTS.index(segment)
    return segment_of


def segment_grades(
    timeline: Array,
    segment_of: Array,
    judged_at: Collection[float],
    summary: Summary,
    manifest: ColitisManifest,
) -> list[int]:
    if manifest.weighings:
        return _weighed_segments(timeline, segment_of, judged_at, summary, manifest)
    return list(map(int, _peak_segments(timeline, segment_of, judged_at, manifest.timing)))


def withdrawal_s(timeline: Array, segment_of: Array) -> float | None:
    """Return the time from the deepest mark to the last view, if the way back was marked too."""
    deepest = segment_of.max(initial=-1)
    if deepest < 1 or segment_of[segment_of >= 0][-1] == deepest:
        return None
    times = timeline["time"]
    inside = np.flatnonzero(timeline["in_body"])
    last = times[inside[-1] if len(inside) else -1]
    return round(max(float(last - times[segment_of.argmax()]), 0), 1)
