"""A procedure is its timeline: a row for each frame that was read."""

from bisect import bisect_left, bisect_right
from collections.abc import Collection, Iterable, Iterator

import numpy as np

from endoscore.edge.scoring.frame_result import FrameResult
from endoscore.schema import Array

MAX_FRAME_S = 1.1  # frames further apart than this have a hole between them
# How long a picture may wait to be stored. With the store's own delay, it is under the two seconds
# that a power cut may take.
SLOT_S = 1.5

Span = tuple[float, float]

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


def pack(frame_results: Iterable[FrameResult]) -> bytes:
    return np.array([frame_result[:STORED_FIELDS] for frame_result in frame_results], ROW).tobytes()


def unpack(packed: bytes | bytearray) -> Array:
    return np.frombuffer(packed, ROW)


def frame_results_in(timeline: Array) -> Iterator[FrameResult]:
    for first in range(0, len(timeline), 10_000):  # an hour at once would be 70 MB of objects
        for time, reason, *rest in timeline[first : first + 10_000].tolist():
            yield FrameResult(time, reason.decode(), *rest)


def rows_of(timeline: Array, span: Span) -> slice:
    times = timeline["time"]
    return slice(bisect_left(times, span[0]), bisect_right(times, span[1]))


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


def episodes(times: Array, chosen: Array, gap_s: float) -> list[Array]:
    """Return the chosen rows in groups, none of which has a longer gap in it than `gap_s`."""
    rows = np.flatnonzero(chosen)
    return np.split(rows, np.flatnonzero(np.diff(times[rows]) > gap_s) + 1) if len(rows) else []
