"""The video process: it keeps the picture on the monitor, whatever else fails."""

import logging
import signal
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from endoscore.edge.live import locks
from endoscore.edge.live.shared import Shared
from endoscore.edge.live.status import Signal
from endoscore.edge.live.video.badge import Badge, Look, place
from endoscore.edge.live.video.display import Viewer
from endoscore.edge.live.video.gst import Gst, cause_of
from endoscore.edge.live.video.pipeline import DESKTOP, JETSON, Platform
from endoscore.edge.live.video.sources import Source, open_source
from endoscore.edge.live.video.tap import Tap
from endoscore.edge.live.watchdog import Watchdog
from endoscore.edge.scoring.frame import Area
from endoscore.edge.scoring.lesions import Outline
from endoscore.edge.settings import Settings
from endoscore.engines.runtime.jetson import is_jetson
from endoscore.errors import DeviceError

TICK_S = 0.05
LOST_AFTER_S = 0.4  # drivers take seconds to notice
FIRST_FRAME_WITHIN_S = 3.0
RETRY_EVERY_S = 0.5
STUCK_AFTER_S = 1.5
OUTLINE_STALE_AFTER_S = 0.3  # the scope has moved on by then

log = logging.getLogger(__name__)


class VideoProcess:
    """Keeps the picture on the monitor, with its badge, whatever the scorer does."""

    def __init__(
        self, shared: Shared, settings: Settings, platform: Platform, once: bool = False
    ) -> None:
        self._shared = shared
        self._settings = settings
        self._once = once
        self._capture = settings.capture
        self._tap = Tap(shared.ring, self._capture)
        self._badge = Badge(time.monotonic())
        self.viewer = Viewer(settings, platform, self._badge_for, self._outlines)
        self.source: Source | None = None
        self._closing: threading.Thread | None = None
        self._problem = "waiting for the first frame"  # empty while frames arrive
        self._opened_at = self._frame_at = 0.0
        self._frames = 0
        self.stopping = False

    def _badge_for(self, screen: Area) -> tuple[Look, Area]:
        has_signal = not self._problem
        display = self._settings.display
        status = self._shared.status
        look = self._badge.look(status, has_signal, time.monotonic())
        if display.loop_through and status.outlines is None:  # outlines need their small picture
            return look, Area((screen.width - screen.height) // 2, 0, screen.height, screen.height)
        if display.loop_through:
            return look, place(screen, status.corner or display.corner, None)
        return look, place(screen, status.corner or display.corner, self._badge.inset)

    def _outlines(self) -> tuple[Outline, ...]:
        status = self._shared.status
        is_fresh = time.monotonic() - status.frame_time < OUTLINE_STALE_AFTER_S
        shown = status.outlines if is_fresh and not self._problem else None
        return tuple(Outline(tuple(corners), *rest) for corners, *rest in shown or ())

    def _show(self, sample: Any, source: Source) -> None:
        self._frame_at = time.monotonic()
        self._problem = ""
        self._frames += 1
        self.viewer.show(sample.get_buffer(), sample.get_caps(), source.interlaced)

    def _on_sample(self, sink: Any, take: Callable[[Any, Source], None]) -> Any:
        sample = sink.emit("pull-sample")
        source = self.source
        if sample and source and sink.get_parent() == source.pipeline:
            take(sample, source)
        return Gst.FlowReturn.OK

    def _open(self) -> None:
        try:
            source = open_source(self._capture, self._once)
        except DeviceError as error:
            if not self._capture.is_live:
                raise
            self._lose(str(error))
            return
        for name, take in (("ring", self._tap.copy), ("picture", self._show)):
            source.pipeline.get_by_name(name).connect("new-sample", self._on_sample, take)
        self.source = source
        self._opened_at = time.monotonic()
        source.pipeline.set_state(Gst.State.PLAYING)

    def _lose(self, problem: str) -> None:
        source, self.source = self.source, None
        if problem != self._problem:
            log.warning("%s", problem)
        self._problem = problem
        self._opened_at = time.monotonic()
        if source:  # a driver can take seconds to stop, and the monitor must not wait for it
            self._closing = threading.Thread(target=source.close, daemon=True)
            self._closing.start()

    def _mind_the_card(self, message: Any, now: float) -> None:
        name = self._capture.source
        waited_s = now - self._opened_at
        if self.source is None:
            if waited_s > RETRY_EVERY_S and not (self._closing and self._closing.is_alive()):
                self._open()
        elif message and message.type == Gst.MessageType.ERROR:
            self._lose(f"{name}: {cause_of(message)}. Check the card and its settings.")
        elif self.source.has_changed():
            self._lose(f"{name}: the signal changed.")
        elif now - self._frame_at > LOST_AFTER_S and (
            self._frame_at > self._opened_at or waited_s > FIRST_FRAME_WITHIN_S
        ):
            self._lose(f"{name}: no frames arrive. Check the cable, and that the processor is on.")
        if self.source is None or self._frame_at < self._opened_at < now - LOST_AFTER_S:
            self.viewer.show_slate()

    def _mind_the_file(self, message: Any) -> None:
        if message and message.type == Gst.MessageType.ERROR:
            cause = cause_of(message)
            raise DeviceError(f"{self._capture.source}: {cause}. Try `endoscore score`.")
        if message:
            self.stopping = True

    def _next_ending(self) -> Any:
        """Wait one tick for the source to fail or to end."""
        if self.source is None:
            time.sleep(TICK_S)
            return None
        endings = Gst.MessageType.ERROR | Gst.MessageType.EOS
        return self.source.pipeline.get_bus().timed_pop_filtered(int(TICK_S * Gst.SECOND), endings)

    def _report(self, now: float, counted: tuple[float, int]) -> tuple[float, int]:
        since, frames = counted
        packing = self._tap.packing
        last = self._shared.signal
        mode = ""
        if packing:
            scan = "i" if packing.interlaced else "p"
            mode = (
                f"{packing.width}x{packing.height}{scan} {packing.format} {packing.colour.matrix}"
            )
        fps = (self._frames - frames) / (now - since) if now - since >= 1 else last.fps
        self._shared.signal = Signal(
            beat=now,
            problem=self._problem[:500],
            mode=mode,
            fps=round(fps, 1),
            monitor_problem=self.viewer.problem[:200],
            delay_ms=round(1000 * self.viewer.delay_s, 1),
        )
        return (now, self._frames) if now - since >= 1 else counted

    def run(self) -> None:
        """Show the picture until a file ends or `stopping` is set."""
        watchdog = Watchdog()
        try:
            self._open()
            counted = time.monotonic(), 0
            while not (self.stopping or self.viewer.was_closed):
                message = self._next_ending()
                now = time.monotonic()
                if self._capture.is_live:
                    self._mind_the_card(message, now)
                else:
                    self._mind_the_file(message)
                self.viewer.mind(now)
                counted = self._report(now, counted)
                # The slate counts as progress: a lost signal is no fault of this process.
                if now - self.viewer.shown_at < STUCK_AFTER_S:
                    watchdog.ping()
        finally:
            source, self.source = self.source, None
            if source:
                source.close()
            self.viewer.close()
            self._shared.signal = Signal()


def run_video(data: Path, settings: Settings, once: bool) -> None:
    with locks.hold(data, "video"):
        process = VideoProcess(
            Shared.open(data), settings, JETSON if is_jetson() else DESKTOP, once
        )
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, lambda *_: setattr(process, "stopping", True))
        process.run()
