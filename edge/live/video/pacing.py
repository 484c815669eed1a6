"""Keep the picture's delay within one refresh of the monitor."""

import os
import time
from collections import deque
from contextlib import suppress
from typing import Any

from endoscore.edge.live.video.gst import Gst

LATE_AFTER_S = 0.002
REMEMBERED_FRAMES = 16


class Arrivals:
    """When the last few frames passed a point."""

    def __init__(self) -> None:
        self._times: deque[tuple[int, float]] = deque(maxlen=REMEMBERED_FRAMES)

    def note(self, frame: Any) -> None:
        self._times.append((frame.pts, time.monotonic()))

    def age_of(self, frame: Any) -> float:
        """Return the seconds since then, or 0 for a frame that was made further on."""
        now = time.monotonic()
        return now - dict(self._times.copy()).get(frame.pts, now)


def drop_late_frames(queue: Any) -> None:
    """Drop a frame that waited while the sink held the last one for the monitor's refresh.

    It would wait a whole refresh more, and by then a newer one has come. Two are never dropped
    in a row, so a slow computer still shows a picture.
    """
    arrivals = Arrivals()
    dropped_the_last = False

    def on_arrival(_: Any, probed: Any) -> Any:
        arrivals.note(probed.get_buffer())
        return Gst.PadProbeReturn.OK

    def on_departure(_: Any, probed: Any) -> Any:
        nonlocal dropped_the_last
        waited_s = arrivals.age_of(probed.get_buffer())
        dropped_the_last = waited_s > LATE_AFTER_S and not dropped_the_last
        return Gst.PadProbeReturn.DROP if dropped_the_last else Gst.PadProbeReturn.OK

    queue.get_static_pad("sink").add_probe(Gst.PadProbeType.BUFFER, on_arrival)
    queue.get_static_pad("src").add_probe(Gst.PadProbeType.BUFFER, on_departure)


def hurry(element: Any) -> None:
    """Let the thread that an element pushes from go before any other, where the system allows."""

    def on_first_frame(*_: Any) -> Any:
        with suppress(PermissionError):
            os.sched_setscheduler(0, os.SCHED_RR | os.SCHED_RESET_ON_FORK, os.sched_param(1))
        return Gst.PadProbeReturn.REMOVE

    element.srcpads[0].add_probe(Gst.PadProbeType.BUFFER, on_first_frame)
