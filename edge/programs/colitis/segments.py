"""Each segment's grade, by the rule that gave the procedure its own."""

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


def weighed_segments(
    timeline: Array,
    segment_of: Array,
    findings: Findings,
    summary: Summary,
    manifest: ColitisManifest,
) -> list[int]:
    """No segment is worse than the whole, and the one where the score was set has that score."""
    grades = [NO_GRADE] * len(SEGMENTS)
    if summary.score is None or not findings.segments:
        return grades
    footage = Footage.of(timeline)
    judged = indices_of(timeline, findings.regraded)
    for place in range(len(SEGMENTS)):
        its_footage = footage.part(segment_of[footage.rows] == place)
        decision = weigh(its_footage, manifest, summary.scored_seconds)
        if decision := with_judged(decision, timeline, judged[segment_of[judged] == place]):
            grades[place] = min(decision.score, summary.score)
    for row in indices_of(timeline, leading_times(summary, manifest)):
        if segment_of[row] >= 0 and summary.score not in grades:
            grades[segment_of[row]] = summary.score
    return grades


def peak_segments(
    timeline: Array, segment_of: Array, findings: Findings, timing: Timing
) -> list[int]:
    """Just past a mark, the rolling mean still remembers the segment before. Take that out."""
    scores = timeline["score"].copy()
    for first in np.flatnonzero(np.diff(segment_of)) + 1:
        time = float(timeline["time"][first])
        lead_in = rows_of(timeline, (time, time + timing.window_s + 2 * timing.flash_s))
        own = timeline["grade"][lead_in]
        if (own != NO_GRADE).any():
            scores[lead_in] = scores[lead_in].clip(max=int(np.median(own[own != NO_GRADE])))
    judged = indices_of(timeline, findings.regraded)
    scores[judged] = timeline["score"][judged]
    return [scores[segment_of == place].max(initial=NO_GRADE) for place in range(len(SEGMENTS))]
