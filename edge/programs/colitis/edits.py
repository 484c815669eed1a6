"""Lay a clinician's corrections over a timeline, which itself never changes."""

from bisect import bisect_left
from collections.abc import Mapping, Sequence
from math import inf, isnan

import numpy as np

from endoscore.edge.programs.colitis.flags import EPISODE_GAP_S
from endoscore.edge.programs.colitis.manifest import ColitisManifest, Timing
from endoscore.edge.programs.colitis.prediction import grade_of
from endoscore.edge.programs.colitis.smoothing import Smoother
from endoscore.edge.scoring.frame_result import NO_GRADE
from endoscore.edge.scoring.timeline import SLOT_S, Span, durations, episodes, rows_of
from endoscore.schema import Array

EXCLUDED = b"excluded"
REGRADE_REACH_S = 10.0  # one picture says little about the bowel further away


def _stretch_on_the_monitor(near: Array, time: float, timing: Timing) -> Span:
    scored = near[near["score"] != NO_GRADE]
    at = bisect_left(scored["time"], time)
    if at == len(scored) or scored["time"][at] != time:
        return time, time
    changed = (np.diff(scored["score"]) != 0) | (np.diff(scored["time"]) > timing.window_s / 2)
    starts = np.concatenate([[0], np.flatnonzero(changed) + 1, [len(scored)]])
    run = np.searchsorted(starts, at, "right")
    first, last = scored["time"][[starts[run - 1], starts[run] - 1]].tolist()
    return max(first - timing.window_s, 0.0), last


def stretch(timeline: Array, time: float, manifest: ColitisManifest, reach_s: float = inf) -> Span:
    """Return the span around a frame in which the mucosa looked the same."""
    near = timeline[rows_of(timeline, (time - reach_s, time + reach_s))]
    if not manifest.weighings:  # the peak comes from the monitor's grade, which lags the frames
        return _stretch_on_the_monitor(near, time, manifest.timing)
    for own in near[rows_of(near, (time, time))]:
        alike = near["grade"] == own["grade"]
        if own["grade"] == NO_GRADE:
            alike &= near["reason"] == own["reason"]
        for rows in episodes(near["time"], alike, EPISODE_GAP_S):
            first, last = near["time"][rows[[0, -1]]].tolist()
            if first <= time <= last:
                return first, last
    return time, time


def stretch_to_exclude(timeline: Array, time: float, manifest: ColitisManifest) -> Span:
    """Return the stretch around a frame, short of anything in it that looked worse."""
    first, last = stretch(timeline, time, manifest)
    rows = timeline[rows_of(timeline, (first, last))]
    if not manifest.weighings or first == last:
        return first, last
    times = rows["time"]
    seconds = durations(rows)
    worse = rows["grade"] > rows["grade"][rows_of(rows, (time, time))].max()
    for episode in episodes(times, worse, manifest.timing.flash_s):
        if seconds[episode].sum() <= manifest.timing.flash_s:
            continue
        if times[episode[-1]] < time:
            first = float(times[episode[-1] + 1])
        elif times[episode[0]] > time:
            return first, float(times[episode[0] - 1])
    return first, last


def smooth(rows: Array, manifest: ColitisManifest, first: int = 0) -> None:
    """Set what the monitor would have shown, from the row `first` on."""
    smoother = Smoother(manifest.timing)
    smoothed = []
    for time, severity in zip(rows["time"].tolist(), rows["severity"].tolist(), strict=True):
        if isnan(severity):
            smoother.skip(time)
        smoothed.append(None if isnan(severity) else smoother.add(time, severity))
    rows["smoothed"][first:] = [
        np.nan if severity is None else severity for severity in smoothed[first:]
    ]
    rows["score"][first:] = [
        NO_GRADE if severity is None else grade_of(severity, manifest)
        for severity in smoothed[first:]
    ]


def _smooth_again(timeline: Array, span: Span, manifest: ColitisManifest) -> None:
    """Only as far as the mean remembers, so that a tap on an hour's footage answers at once."""
    memory_s = 2 * (manifest.timing.window_s + manifest.timing.flash_s)
    rows = timeline[rows_of(timeline, (span[0] - memory_s, span[1] + memory_s))]
    smooth(rows, manifest, rows_of(rows, span).start)


def _copy_of(timeline: Array) -> Array:
    """As bytes, which is many times faster than field by field."""
    return timeline.view(np.uint8).copy().view(timeline.dtype)


def held_to(timeline: Array, ceilings: Array) -> Array:
    """Return the timeline with no frame above its ceiling, and no grade under one of NO_GRADE."""
    result = _copy_of(timeline)
    for grades, severities in (("grade", "severity"), ("score", "smoothed")):
        above = np.flatnonzero(result[grades] > ceilings)
        result[grades][above] = ceilings[above]
        result[severities][above] = np.where(ceilings[above] == NO_GRADE, np.nan, ceilings[above])
    result["reason"][(ceilings == NO_GRADE) & (timeline["grade"] != NO_GRADE)] = EXCLUDED
    return result


def edited(
    timeline: Array,
    excluded: Sequence[Span],
    regraded: Mapping[float, int | None],
    manifest: ColitisManifest,
    segment_of: Array | None = None,
) -> Array:
    """Return the timeline with spans left out, and frames regraded or, with None, unusable."""
    if not excluded and not regraded:
        return timeline
    result = _copy_of(timeline)
    changed = []
    graded = {time: grade for time, grade in regraded.items() if grade is not None}
    for time, grade in graded.items():
        [own] = timeline[rows_of(timeline, (time, time))]
        if grade < (seen := max(own["grade"], own["score"])):
            span = stretch(timeline, time, manifest, REGRADE_REACH_S)
            rows = result[rows_of(result, span)]
            # Frames that looked worse than the one that was judged keep their grade.
            lowered = (rows["grade"] > grade) & (rows["grade"] <= seen)
            if segment_of is not None:  # and so do those of another segment
                own_segment = segment_of[rows_of(timeline, (time, time))]
                lowered &= segment_of[rows_of(result, span)] == own_segment
            rows["severity"][lowered] = rows["grade"][lowered] = grade
            changed.append(span)
    unusable = [(time - SLOT_S / 2, time + SLOT_S / 2) for time in regraded if time not in graded]
    for span in (*excluded, *unusable):
        rows = result[rows_of(result, span)]
        rows["reason"] = EXCLUDED
        rows["severity"] = np.nan
        rows["smoothed"] = np.nan
        rows["grade"] = rows["score"] = NO_GRADE
        changed.append((span[1], span[1]))
    for span in changed:
        _smooth_again(result, span, manifest)
    for time, grade in graded.items():  # what the clinician saw counts, however brief
        row = result[rows_of(result, (time, time))]
        row["grade"] = row["score"] = row["smoothed"] = row["severity"] = grade
        row["reason"] = b""
        row["certainty"] = 1
    return result
