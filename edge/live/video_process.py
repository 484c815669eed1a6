"""The video process: it keeps the picture on the monitor, whatever else fails."""

import logging
import os
import signal
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

from endoscore.edge.live import locks
from endoscore.edge.live.shared import Shared
from endoscore.edge.live.status import Signal
from endoscore.edge.live.video import overlay
from endoscore.edge.live.video.badge import Badge, Look, place
from endoscore.edge.live.video.gst import Gst, parse
from endoscore.edge.live.video.pipeline import DESKTOP, JETSON, Platform, describe
from endoscore.edge.live.video.sources import Slate, Source, open_source
from endoscore.edge.live.video.tap import Tap
from endoscore.edge.live.watchdog import Watchdog
from endoscore.edge.scoring.frame import Area
from endoscore.edge.scoring.lesions import Outline
from endoscore.edge.settings import Settings
from endoscore.engines.runtime.jetson import is_jetson
from endoscore.errors import DeviceError

TICK_NS = 50 * Gst.MSECOND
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
        display = settings.display
        if settings.kiosk_has_the_output:
            display = display.model_copy(update={"output": "none"})
        self.pipeline = parse(describe(platform, display))
        self._fixed_parts = list(self.pipeline.children)
        self._input = self.pipeline.get_by_name("input").get_static_pad("sink")
        self._tap = Tap(self.pipeline.get_by_name("ring"), shared.ring, self._capture)
        self._badge = Badge(time.monotonic())
        self._screen = Area(0, 0, 1920, 1080)
        self._source: Source | None = None
        self._closing: threading.Thread | None = None
        self._problem = "waiting for the first frame"
        self._attached_at = self._frame_at = self._shown_at = time.monotonic()
        self._frames = 0
        self.stopping = False
        overlay.draw_outlines(self.pipeline, self._outlines)
        if platform.mixer:
            overlay.HardwareOverlay(self.pipeline, self._badge_for)
        else:
            overlay.blend_in_software(self.pipeline, self._badge_for)
        shown = self.pipeline.get_by_name("shown").get_static_pad("src")
        shown.add_probe(Gst.PadProbeType.BUFFER, self._on_shown)
        to_monitor = self.pipeline.get_by_name("to_monitor").get_static_pad("src")
        to_monitor.add_probe(Gst.PadProbeType.BUFFER, _hurry_this_thread)
        if display.is_file:
            self.pipeline.get_by_name("file").set_property("location", display.output)
            self.pipeline.get_by_name("first_size").get_static_pad("src").connect(
                "notify::caps", _keep_first_caps
            )

    def _badge_for(self, screen: Area) -> tuple[Look, Area]:
        has_signal = not isinstance(self._source, Slate)
        display = self._settings.display
        status = self._shared.status
        look = self._badge.look(status, has_signal, time.monotonic())
        if display.loop_through and status.outlines is None:  # outlines need their small picture
            return look, Area((screen.width - screen.height) // 2, 0, screen.height, screen.height)
        if display.loop_through:
            return look, place(screen, status.corner or display.corner, None)
        self._screen = screen
        return look, place(screen, status.corner or display.corner, self._badge.inset)

    def _outlines(self) -> tuple[Outline, ...]:
        status = self._shared.status
        is_fresh = time.monotonic() - status.frame_time < OUTLINE_STALE_AFTER_S
        shown = status.outlines if is_fresh and not isinstance(self._source, Slate) else None
        return tuple(Outline(tuple(corners), *rest) for corners, *rest in shown or ())

    def _on_shown(self, *_: Any) -> Any:
        self._shown_at = time.monotonic()
        return Gst.PadProbeReturn.OK

    def _on_source(self, _: Any, probed: Any, source: Source) -> Any:
        if source is not self._source:
            return Gst.PadProbeReturn.DROP
        if probed.type & Gst.PadProbeType.BUFFER:
            if source is self._tap.source:
                self._frame_at = time.monotonic()
                self._problem = ""
                self._frames += 1
        elif self._capture.is_live and probed.get_event().type == Gst.EventType.EOS:
            return Gst.PadProbeReturn.DROP  # a card that fails says this, and it is not the end
        return Gst.PadProbeReturn.OK

    def _attach(self, source: Source) -> None:
        old = self._source
        self._source = source
        self._tap.source = None if isinstance(source, Slate) else source
        if old:
            old.bin.set_locked_state(True)
            old.pad.unlink(self._input)
            # A driver can take seconds to stop, and the monitor must not wait for it.
            self._closing = threading.Thread(target=self._retire, args=[old], daemon=True)
            self._closing.start()
        kinds = Gst.PadProbeType.BUFFER | Gst.PadProbeType.EVENT_DOWNSTREAM
        source.pad.add_probe(kinds, self._on_source, source)
        self.pipeline.add(source.bin)
        source.pad.link(self._input)
        self._attached_at = time.monotonic()
        if deinterlace := self.pipeline.get_by_name("deinterlace"):
            scan = "interlaced" if source.interlaced else self._capture.scan
            Gst.util_set_object_arg(deinterlace, "mode", scan.replace("progressive", "disabled"))
        source.bin.sync_state_with_parent()

    def _retire(self, source: Source) -> None:
        source.close()
        self.pipeline.remove(source.bin)
        source.bin = source.pad = None  # their callbacks refer back to the source

    def _lose(self, problem: str) -> None:
        if problem != self._problem:
            log.warning("%s", problem)
        self._problem = problem
        self._attached_at = time.monotonic()
        if not isinstance(self._source, Slate):
            self._attach(Slate(self._screen.width, self._screen.height))

    def _open(self) -> None:
        try:
            self._attach(open_source(self._capture, self._once))
        except DeviceError as error:
            if not self._capture.is_live:
                raise
            self._lose(str(error))

    def _mind_the_card(self, source: Source, now: float) -> None:
        name = self._capture.source
        waited_s = now - self._attached_at
        if isinstance(source, Slate):
            if waited_s > RETRY_EVERY_S and not (self._closing and self._closing.is_alive()):
                self._open()
        elif source.has_changed():
            self._lose(f"{name}: the signal changed.")
        elif now - self._frame_at > LOST_AFTER_S and (
            self._frame_at > self._attached_at or waited_s > FIRST_FRAME_WITHIN_S
        ):
            self._lose(f"{name}: no frames arrive. Check the cable, and that the processor is on.")

    def _on_error(self, message: Any) -> None:
        cause = message.parse_error()[0].message.partition("\n")[0].rstrip(".")
        source = self._source
        element = message.src
        while element.get_parent() not in (None, self.pipeline):
            element = element.get_parent()
        if source and element == source.bin and not isinstance(source, Slate):
            if not self._capture.is_live:
                raise DeviceError(f"{self._capture.source}: {cause}. Try `endoscore score`.")
            self._lose(f"{self._capture.source}: {cause}. Check the card and its settings.")
        elif element in self._fixed_parts and "window was closed" in cause:
            self.stopping = True
        elif element in self._fixed_parts:  # anything else is a source that was replaced
            raise DeviceError(
                f"cannot show the picture on {self._settings.display.output} ({cause}). A monitor "
                "needs the desktop stopped, and a window needs it running: see --display."
            )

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
        self._shared.signal = Signal(now, self._problem[:500], mode, round(fps, 1))
        return (now, self._frames) if now - since >= 1 else counted

    def run(self) -> None:
        """Show the picture until a file ends or `stopping` is set."""
        bus = self.pipeline.get_bus()
        watchdog = Watchdog()
        endings = Gst.MessageType.ERROR | Gst.MessageType.EOS
        try:
            self._open()
            self.pipeline.set_state(Gst.State.PLAYING)
            started_at = self._shown_at = time.monotonic()
            counted = started_at, 0
            while not self.stopping:
                message = bus.timed_pop_filtered(TICK_NS, endings)
                now = time.monotonic()
                if message and message.type == Gst.MessageType.EOS:
                    return
                if message:
                    self._on_error(message)
                elif self._capture.is_live and self._source:
                    self._mind_the_card(self._source, now)
                counted = self._report(now, counted)
                # The slate counts as progress: a lost signal is no fault of this process.
                if self._shown_at > started_at and now - self._shown_at < STUCK_AFTER_S:
                    watchdog.ping()
            if self._settings.display.is_file:  # let the file get its index
                self._source = None
                self._input.send_event(Gst.Event.new_eos())
                bus.timed_pop_filtered(5 * Gst.SECOND, Gst.MessageType.EOS)
        finally:
            if self._tap.source:
                self._tap.source.close()
            self.pipeline.set_state(Gst.State.NULL)
            self._shared.signal = Signal()


def _hurry_this_thread(*_: Any) -> Any:
    """Let the picture's thread go before any other, where the system allows it."""
    with suppress(PermissionError):
        os.sched_setscheduler(0, os.SCHED_RR | os.SCHED_RESET_ON_FORK, os.sched_param(1))
    return Gst.PadProbeReturn.REMOVE


def _keep_first_caps(pad: Any, _: Any) -> None:
    capsfilter = pad.get_parent()
    caps = pad.get_current_caps()
    if caps and capsfilter.get_property("caps").is_any():
        kept = caps.copy().get_structure(0).copy()
        kept.remove_field("framerate")
        capsfilter.set_property("caps", Gst.Caps.from_string(kept.to_string()))


def run_video(data: Path, settings: Settings, once: bool) -> None:
    with locks.hold(data, "video"):
        process = VideoProcess(
            Shared.open(data), settings, JETSON if is_jetson() else DESKTOP, once
        )
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, lambda *_: setattr(process, "stopping", True))
        process.run()
