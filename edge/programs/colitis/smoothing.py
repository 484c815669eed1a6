"""A rolling mean over seconds of assessable footage, so that every frame rate agrees."""

from bisect import insort
from collections import deque
from math import inf

from endoscore.edge.programs.colitis.manifest import Timing
from endoscore.edge.scoring.timeline import MAX_FRAME_S


class Smoother:
    """Gives the severity that the monitor shows."""

    def __init__(self, timing: Timing) -> None:
        self._timing = timing
        self._frame_at = self._assessed_at = -inf
        self._recent: deque[tuple[float, float]] = deque()  # time, severity
        self._ranked: list[float] = []  # those severities, in order
        self._window: deque[tuple[float, float]] = deque()  # seconds, severity
        self._seconds = self._sum = 0.0

    def skip(self, time: float) -> None:
        """Note a frame that could not be assessed."""
        self._frame_at = time

    def add(self, time: float, severity: float) -> float | None:
        """Return the smoothed severity, or None while the run is too short to trust."""
        seconds = time - self._frame_at
        skipped = self._frame_at > self._assessed_at
        if seconds > MAX_FRAME_S or (skipped and time - self._assessed_at > self._timing.gap_s):
            self._recent.clear()
            self._ranked.clear()
            self._window.clear()
            self._seconds = self._sum = seconds = 0.0
        self._frame_at = self._assessed_at = time
        self._roll(seconds, self._without_flashes(time, severity))
        return self._sum / self._seconds if self._seconds >= self._timing.min_run_s else None

    def _without_flashes(self, time: float, severity: float) -> float:
        """A flash would still lift a mean a little, and that could tip it into the next grade."""
        recent = self._recent
        recent.append((time, severity))
        insort(self._ranked, severity)
        while len(recent) > 3 and time - recent[0][0] > 2 * self._timing.flash_s:
            self._ranked.remove(recent.popleft()[1])
        return self._ranked[(len(recent) - 1) // 2]

    def _roll(self, seconds: float, severity: float) -> None:
        self._window.append((seconds, severity))
        self._seconds += seconds
        self._sum += seconds * severity
        while self._seconds - self._window[0][0] >= self._timing.window_s:
            old_seconds, old_severity = self._window.popleft()
            self._seconds -= old_seconds
            self._sum -= old_seconds * old_severity
