"""A procedure is its timeline of readings. `summarise` is the one way from there to a result."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator

import numpy as np

from edge.scoring.evidence import relevance
from edge.scoring.smoothing import MAX_FRAME_S
from edge.scoring.stream import NO_GRADE, Reading
from engines.manifest import ColitisManifest, Manifest, Record, Timing
from engines.runner import Array

UNSURE_COUNT = 2

# Also the stored form, so a change here needs a migration in the store.
ROW = np.dtype(
    [
        ("time", "<f8"),
        ("reason", "S20"),
        ("severity", "<f4"),
        ("certainty", "<f4"),
        ("grade", "i1"),
        ("smoothed", "<f4"),
        ("score", "i1"),
        ("usable", "<f4"),
        ("in_body", "?"),
    ]
)
STORED_FIELDS = len(ROW.descr)


def pack(readings: Iterable[Reading]) -> bytes:
    return np.array([reading[:STORED_FIELDS] for reading in readings], ROW).tobytes()


def unpack(packed: bytes | bytearray) -> Array:
    return np.frombuffer(packed, ROW)


def readings_in(timeline: Array) -> Iterator[Reading]:
    for first in range(0, len(timeline), 10_000):  # an hour at once would be 70 MB of objects
        for time, reason, *rest in timeline[first : first + 10_000].tolist():
            yield Reading(time, reason.decode(), *rest)


class Evidence(Record):
    time: float
    score: int


class Summary(Record):
    score: int | None
    severity: float | None
    frames: int
    assessable: float
    seconds: float = 0.0
    seconds_at_grade: tuple[float, ...] = ()
    evidence: tuple[Evidence, ...] = ()
    unsure: tuple[Evidence, ...] = ()  # or a severe frame that was graded low is never seen
    discarded: dict[str, int] = {}  # noqa: RUF012  (pydantic copies defaults)
    reason: str | None = None


def indices_of(timeline: Array, times: Collection[float]) -> Array:
    """Return the rows at these times. After a power cut, a picture may have lost its row."""
    wanted = np.array(sorted(times), float)
    places = np.searchsorted(timeline["time"], wanted)
    inside = places < len(timeline)
    return places[inside][timeline["time"][places[inside]] == wanted[inside]]


def durations(timeline: Array) -> Array:
    """Return how long each frame stood for."""
    seconds = np.diff(timeline["time"], prepend=timeline["time"][:1])
    return np.where(seconds > MAX_FRAME_S, 0, seconds)


def _spaced(
    ranked: list[Reading], count: int, taken: tuple[Evidence, ...], timing: Timing
) -> tuple[Evidence, ...]:
    picked: list[Evidence] = []
    for reading in ranked:
        if len(picked) == count:
            break
        others = (*taken, *picked)
        if all(abs(reading.time - other.time) >= timing.evidence_apart_s for other in others):
            picked.append(Evidence(time=reading.time, score=reading.grade))
    return tuple(picked)


def _pick_evidence(candidates: list[Reading], timing: Timing) -> tuple[Evidence, ...]:
    # The most relevant frame has the top smoothed score, so it shows what set the result.
    first = [max(candidates, key=relevance)] if candidates else []
    ranked = sorted(candidates, key=lambda one: (one.grade, one.certainty), reverse=True)
    return _spaced(first + ranked, timing.evidence_count, (), timing)


def _why_no_score(frames: int, discarded: dict[str, int], timing: Timing) -> str:
    if not frames:
        return "no frames"
    short = f"no usable view lasted {timing.min_run_s:g} s"
    if not discarded:
        return short
    commonest = next(iter(discarded))
    return commonest if sum(discarded.values()) == frames else f"{short} (mostly {commonest})"


def _ungraded(timeline: Array) -> Summary:
    """Another program has its findings beside the timeline, which says only how much was seen."""
    frames, seen = len(timeline), int(timeline["in_body"].sum())
    seconds = round(float(timeline["time"][-1]), 2) if frames else 0.0
    share = round(seen / max(frames, 1), 4)
    return Summary(score=None, severity=None, frames=frames, assessable=share, seconds=seconds)


def summarise(timeline: Array, kept: Collection[float], manifest: Manifest) -> Summary:
    """Return the result of a timeline, of which the frames at the `kept` times have a picture."""
    if not isinstance(manifest, ColitisManifest):
        return _ungraded(timeline)
    frames, reasons, scores = len(timeline), timeline["reason"], timeline["score"].copy()
    refused = reasons[timeline["grade"] == NO_GRADE]
    # Counted by runs, because an hour has too many frames to count one by one.
    starts = np.flatnonzero(np.concatenate([[True], refused[1:] != refused[:-1]])[: len(refused)])
    counts: Counter[bytes] = Counter()
    for reason, length in zip(refused[starts], np.diff(starts, append=len(refused)), strict=True):
        counts[reason] += int(length)
    discarded = {reason.decode(): count for reason, count in counts.most_common()}
    scored = scores != NO_GRADE
    at_grade = np.bincount(scores[scored], durations(timeline)[scored], len(manifest.scale.grades))
    rows = timeline[indices_of(timeline, kept)]
    candidates = list(readings_in(rows[rows["score"] != NO_GRADE]))
    evidence = _pick_evidence(candidates, manifest.timing)
    doubtful = sorted(candidates, key=lambda one: one.certainty)
    return Summary(
        score=int(scores.max()) if scored.any() else None,
        severity=round(float(timeline["smoothed"][scored].max()), 3) if scored.any() else None,
        frames=frames,
        assessable=round(1 - counts.total() / frames, 4) if frames else 0.0,
        seconds=round(float(timeline["time"][-1]), 2) if frames else 0.0,
        seconds_at_grade=tuple(at_grade.round(2).tolist()),
        evidence=evidence,
        unsure=_spaced(doubtful, UNSURE_COUNT, evidence, manifest.timing),
        discarded=discarded,
        reason=None if scored.any() else _why_no_score(frames, discarded, manifest.timing),
    )
