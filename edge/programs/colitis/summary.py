"""`summarise` is the one way from a timeline to a result: for files, live, recovery and review."""

from collections import Counter
from collections.abc import Collection

import numpy as np

from endoscore.edge.programs.colitis.flags import flags_of
from endoscore.edge.programs.colitis.manifest import ColitisManifest, Timing
from endoscore.edge.programs.colitis.weighing import (
    Decision,
    Footage,
    counted_grades,
    peak_of,
    weigh,
    with_judged,
)
from endoscore.edge.scoring.frame_result import NO_GRADE, FrameResult
from endoscore.edge.scoring.summary import Evidence, Flag, Summary, length_s
from endoscore.edge.scoring.timeline import durations, frame_results_in, indices_of
from endoscore.schema import Array

UNSURE_COUNT = 2


def _evidence_of(frame_result: FrameResult) -> Evidence:
    return Evidence(time=frame_result.time, score=frame_result.grade)


def _spaced(
    ranked: list[FrameResult], count: int, taken: tuple[Evidence, ...], timing: Timing
) -> tuple[Evidence, ...]:
    picked: list[Evidence] = []
    for frame_result in ranked:
        if len(picked) >= count:
            break
        others = (*taken, *picked)
        if all(abs(frame_result.time - other.time) >= timing.evidence_apart_s for other in others):
            picked.append(_evidence_of(frame_result))
    return tuple(picked)


def _leading(
    candidates: list[FrameResult], setting: Array, decision: Decision
) -> list[FrameResult]:
    """Return the picture that best shows what set the score, which the frames at `setting` did."""
    among = np.isin([frame_result.time for frame_result in candidates], setting)
    ranked = sorted(
        zip(among.tolist(), candidates, strict=True),
        key=lambda pair: (not pair[0], abs(pair[1].grade - decision.score), -pair[1].certainty),
    )
    return [frame for is_among, frame in ranked if is_among or frame.grade >= decision.score][:1]


def _discarded(timeline: Array) -> dict[str, int]:
    """Count the refused frames by runs, because an hour has too many to count one by one."""
    refused = timeline["reason"][timeline["grade"] == NO_GRADE]
    starts = np.flatnonzero(np.concatenate([[True], refused[1:] != refused[:-1]])[: len(refused)])
    counts: Counter[bytes] = Counter()
    for reason, length in zip(refused[starts], np.diff(starts, append=len(refused)), strict=True):
        counts[reason] += int(length)
    return {reason.decode(): count for reason, count in counts.most_common()}


def _why_no_score(frames: int, discarded: dict[str, int], timing: Timing) -> str:
    if not frames:
        return "no frames"
    short = f"under {timing.min_run_s:g} s of usable view"
    if not discarded:
        return short
    commonest = next(iter(discarded))
    return commonest if sum(discarded.values()) == frames else f"{short} (mostly {commonest})"


def summarise(
    timeline: Array,
    kept: Collection[float],
    manifest: ColitisManifest,
    judged: Collection[float] = (),
) -> Summary:
    """Return the result of a timeline.

    The frames at the `kept` times have a picture, and a clinician has graded those at `judged`.
    """
    timing = manifest.timing
    grade_count = len(manifest.scale.grades)
    decision = peak = peak_of(timeline)
    if manifest.weighings:
        footage = Footage.of(timeline)
        decision = weigh(footage, manifest, footage.seconds.sum())
        decision = with_judged(decision, timeline, indices_of(timeline, judged))
    score = decision.score if decision else None
    counted = counted_grades(timeline, manifest)
    scored = (counted != NO_GRADE) & (decision is not None)
    at_grade = np.bincount(counted[scored], durations(timeline)[scored], grade_count)
    scored_s = round(float(at_grade.sum()), 2)

    pictured = indices_of(timeline, kept)
    flags = flags_of(timeline, pictured, score, scored_s, manifest) if manifest.weighings else ()
    at_time = {
        frame_result.time: frame_result for frame_result in frame_results_in(timeline[pictured])
    }
    flagged = [at_time[flag.time] for flag in flags if flag.time is not None and flag.grade]
    candidates = list(frame_results_in(timeline[pictured[scored[pictured]]]))
    leading = _leading(candidates, timeline["time"][decision.rows], decision) if decision else []
    if score and not leading:
        text = "No picture was kept of the frames that set the score."
        flags = (Flag(kind="no picture", text=text), *flags)
    first = dict.fromkeys(map(_evidence_of, leading + flagged))
    worst = sorted(
        candidates,
        key=lambda frame_result: (frame_result.grade, frame_result.certainty),
        reverse=True,
    )
    evidence = (*first, *_spaced(worst, timing.evidence_count - len(first), tuple(first), timing))
    doubtful = sorted(candidates, key=lambda frame_result: frame_result.certainty)

    frames = len(timeline)
    discarded = _discarded(timeline)
    return Summary(
        score=score,
        severity=round(decision.severity, 3) if decision else None,
        peak=peak.score if peak else None,
        frames=frames,
        assessable=round(1 - sum(discarded.values()) / frames, 4) if frames else 0.0,
        seconds=length_s(timeline),
        scored_seconds=scored_s,
        seconds_at_grade=tuple(at_grade.round(2).tolist()),
        set_by=timeline["time"][decision.rows[[0, -1]]].tolist() if decision else None,
        evidence=evidence,
        unsure=_spaced(doubtful, UNSURE_COUNT, evidence, timing),
        flags=flags,
        discarded=discarded,
        reason=None if decision else _why_no_score(frames, discarded, timing),
    )


def summarise_still(frame_result: FrameResult, manifest: ColitisManifest) -> Summary:
    """A still has nothing to be weighed against, so its own grade is the result."""
    no_time = (0.0,) * len(manifest.scale.grades)
    still = Summary(score=None, severity=None, frames=1, assessable=0, seconds_at_grade=no_time)
    if frame_result.reason:
        return still.model_copy(
            update={"reason": frame_result.reason, "discarded": {frame_result.reason: 1}}
        )
    result = {
        "score": frame_result.grade,
        "severity": round(frame_result.severity, 3),
        "peak": frame_result.grade,
        "assessable": 1.0,
        "evidence": (_evidence_of(frame_result),),
    }
    return still.model_copy(update=result)


def leading_times(summary: Summary, manifest: ColitisManifest) -> list[float]:
    """Return the time of the picture that shows the score, if there is one."""
    return [
        frame.time
        for frame in summary.evidence[:1]
        if summary.score is not None and (frame.score >= summary.score or not manifest.weighings)
    ]
