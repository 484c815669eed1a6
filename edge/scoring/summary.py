"""`summarise` is the one way from a timeline to a result: for files, live, recovery and review."""

from collections import Counter
from collections.abc import Collection

import numpy as np

from edge.scoring.flags import Flag, flags_of
from edge.scoring.stream import NO_GRADE, Reading
from edge.scoring.timeline import Span, durations, indices_of, readings_in
from edge.scoring.weighing import Decision, Footage, counted_grades, peak_of, weigh, with_judged
from engines.manifest import ColitisManifest, Manifest, Record, Timing
from engines.runner import Array

UNSURE_COUNT = 2


class Evidence(Record):
    time: float
    score: int  # the frame's own


class Summary(Record):
    score: int | None
    severity: float | None
    peak: int | None = None  # the published score, the highest that the monitor showed
    frames: int
    assessable: float
    seconds: float = 0.0
    scored_seconds: float = 0.0
    seconds_at_grade: tuple[float, ...] = ()
    set_by: Span | None = None  # the stretch that set the score
    evidence: tuple[Evidence, ...] = ()
    unsure: tuple[Evidence, ...] = ()  # or a severe frame that was graded low is never seen
    flags: tuple[Flag, ...] = ()
    discarded: dict[str, int] = {}  # noqa: RUF012  (pydantic copies defaults)
    reason: str | None = None

    @property
    def key_times(self) -> list[float]:
        """Return the times of the evidence, and of each flagged picture that has no grade."""
        times = [one.time for one in (*self.evidence, *self.flags) if one.time is not None]
        return list(dict.fromkeys(times))


def _evidence_of(reading: Reading) -> Evidence:
    return Evidence(time=reading.time, score=reading.grade)


def _spaced(
    ranked: list[Reading], count: int, taken: tuple[Evidence, ...], timing: Timing
) -> tuple[Evidence, ...]:
    picked: list[Evidence] = []
    for reading in ranked:
        if len(picked) >= count:
            break
        others = (*taken, *picked)
        if all(abs(reading.time - other.time) >= timing.evidence_apart_s for other in others):
            picked.append(_evidence_of(reading))
    return tuple(picked)


def _leading(candidates: list[Reading], setting: Array, decision: Decision) -> list[Reading]:
    """Return the picture that best shows what set the score, which the frames at `setting` did."""
    among = np.isin([reading.time for reading in candidates], setting)
    ranked = sorted(
        zip(among.tolist(), candidates, strict=True),
        key=lambda pair: (not pair[0], abs(pair[1].grade - decision.score), -pair[1].certainty),
    )
    return [reading for _, reading in ranked[:1]]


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


def _length_s(timeline: Array) -> float:
    return round(float(timeline["time"][-1]), 2) if len(timeline) else 0.0


def _ungraded(timeline: Array) -> Summary:
    """Another program has its findings beside the timeline, which says only how much was seen."""
    frames = len(timeline)
    share = round(int(timeline["in_body"].sum()) / max(frames, 1), 4)
    return Summary(
        score=None, severity=None, frames=frames, assessable=share, seconds=_length_s(timeline)
    )


def summarise(
    timeline: Array, kept: Collection[float], manifest: Manifest, judged: Collection[float] = ()
) -> Summary:
    """Return the result of a timeline.

    The frames at the `kept` times have a picture, and a clinician has graded those at `judged`.
    """
    if not isinstance(manifest, ColitisManifest):
        return _ungraded(timeline)
    timing, grade_count = manifest.timing, len(manifest.scale.grades)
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
    at_time = {reading.time: reading for reading in readings_in(timeline[pictured])}
    flagged = [at_time[flag.time] for flag in flags if flag.time is not None and flag.grade]
    candidates = list(readings_in(timeline[pictured[scored[pictured]]]))
    leading = _leading(candidates, timeline["time"][decision.rows], decision) if decision else []
    first = dict.fromkeys(map(_evidence_of, leading + flagged))
    worst = sorted(candidates, key=lambda reading: (reading.grade, reading.certainty), reverse=True)
    evidence = (*first, *_spaced(worst, timing.evidence_count - len(first), tuple(first), timing))
    doubtful = sorted(candidates, key=lambda reading: reading.certainty)

    frames, discarded = len(timeline), _discarded(timeline)
    return Summary(
        score=score,
        severity=round(decision.severity, 3) if decision else None,
        peak=peak.score if peak else None,
        frames=frames,
        assessable=round(1 - sum(discarded.values()) / frames, 4) if frames else 0.0,
        seconds=_length_s(timeline),
        scored_seconds=scored_s,
        seconds_at_grade=tuple(at_grade.round(2).tolist()),
        set_by=timeline["time"][decision.rows[[0, -1]]].tolist() if decision else None,
        evidence=evidence,
        unsure=_spaced(doubtful, UNSURE_COUNT, evidence, timing),
        flags=flags,
        discarded=discarded,
        reason=None if decision else _why_no_score(frames, discarded, timing),
    )


def summarise_still(reading: Reading, manifest: ColitisManifest) -> Summary:
    """A still has nothing to be weighed against, so its own grade is the result."""
    no_time = (0.0,) * len(manifest.scale.grades)
    still = Summary(score=None, severity=None, frames=1, assessable=0, seconds_at_grade=no_time)
    if reading.reason:
        return still.model_copy(update={"reason": reading.reason, "discarded": {reading.reason: 1}})
    result = {
        "score": reading.grade,
        "severity": round(reading.severity, 3),
        "peak": reading.grade,
        "assessable": 1.0,
        "evidence": (_evidence_of(reading),),
    }
    return still.model_copy(update=result)
