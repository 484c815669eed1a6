"""A procedure is its timeline of readings. `summarise` is the one way from there to a result."""

from collections import Counter
from collections.abc import Collection, Iterable

import numpy as np

from edge.scoring.evidence import relevance
from edge.scoring.smoothing import MAX_FRAME_S
from edge.scoring.stream import NO_GRADE, Reading
from engines.manifest import Manifest, Record, Timing
from engines.runner import Array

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


def pack(readings: Iterable[Reading]) -> bytes:
    return np.array([tuple(reading) for reading in readings], ROW).tobytes()


def unpack(packed: bytes | bytearray) -> Array:
    return np.frombuffer(packed, ROW)


def reading_of(row: Array) -> Reading:
    time, reason, *rest = row.item()
    return Reading(time, reason.decode(), *rest)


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
    discarded: dict[str, int] = {}  # noqa: RUF012  (pydantic copies defaults)
    reason: str | None = None


def durations(timeline: Array) -> Array:
    """Return how long each frame stood for."""
    seconds = np.diff(timeline["time"], prepend=timeline["time"][:1])
    return np.where(seconds > MAX_FRAME_S, 0, seconds)


def _pick_evidence(candidates: list[Reading], timing: Timing) -> tuple[Evidence, ...]:
    # The most relevant frame has the top smoothed score, so it shows what set the result.
    picked = [max(candidates, key=relevance)] if candidates else []
    for reading in sorted(candidates, key=lambda one: (one.grade, one.certainty), reverse=True):
        apart = all(abs(reading.time - other.time) >= timing.evidence_apart_s for other in picked)
        if apart and len(picked) < timing.evidence_count:
            picked.append(reading)
    return tuple(Evidence(time=reading.time, score=reading.grade) for reading in picked)


def _why_no_score(frames: int, discarded: dict[str, int], timing: Timing) -> str:
    if not frames:
        return "no frames"
    short = f"no usable view lasted {timing.min_run_s:g} s"
    if not discarded:
        return short
    commonest = next(iter(discarded))
    return commonest if sum(discarded.values()) == frames else f"{short} (mostly {commonest})"


def summarise(timeline: Array, kept: Collection[float], manifest: Manifest) -> Summary:
    """Return the result of a timeline, of which the frames at the `kept` times have a picture."""
    frames, reasons, scores = len(timeline), timeline["reason"], timeline["score"]
    counts = Counter(reasons[reasons != b""].tolist())
    discarded = {reason.decode(): count for reason, count in counts.most_common()}
    scored = scores != NO_GRADE
    at_grade = np.bincount(scores[scored], durations(timeline)[scored], len(manifest.scale.grades))
    candidates = timeline[scored & np.isin(timeline["time"], list(kept))]
    return Summary(
        score=int(scores.max()) if scored.any() else None,
        severity=round(float(timeline["smoothed"][scored].max()), 3) if scored.any() else None,
        frames=frames,
        assessable=round(1 - counts.total() / frames, 4) if frames else 0.0,
        seconds=round(float(timeline["time"][-1]), 2) if frames else 0.0,
        seconds_at_grade=tuple(at_grade.round(2).tolist()),
        evidence=_pick_evidence([reading_of(row) for row in candidates], manifest.timing),
        discarded=discarded,
        reason=None if scored.any() else _why_no_score(frames, discarded, manifest.timing),
    )
