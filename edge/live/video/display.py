"""Show frames on a monitor, in a window or in a file. Scoring goes on where there is no monitor."""

import logging
import threading
import time
from collections.abc import Callable
from fractions import Fraction
from typing import Any

from endoscore.edge.live.video import overlay, pacing
from endoscore.edge.live.video.gst import Gst, GstVideo, cause_of, parse
from endoscore.edge.live.video.outputs import Output, find_output
from endoscore.edge.live.video.pipeline import Platform, describe_display
from endoscore.edge.scoring.lesions import Outline
from endoscore.edge.settings import Settings
from endoscore.errors import DeviceError

FIRST_CAPS = "video/x-raw,format=I420,width=1920,height=1080,framerate=20/1"
UNKNOWN_RATE = Fraction(60)  # it only spaces the time stamps: every frame is shown as it comes
LOOK_EVERY_S = 1.0
NO_MONITOR = "no monitor is connected"

log = logging.getLogger(__name__)


def _black(caps: Any) -> Any:
    pipeline = parse("videotestsrc pattern=black ! capsfilter name=like ! appsink name=out")
    pipeline.get_by_name("like").set_property("caps", caps)
    pipeline.set_state(Gst.State.PAUSED)
    black = pipeline.get_by_name("out").emit("pull-preroll").get_buffer().copy_deep()
    pipeline.set_state(Gst.State.NULL)
    return black


def _keep_first_caps(pad: Any, _: Any) -> None:
    capsfilter = pad.get_parent()
    caps = pad.get_current_caps()
    if caps and capsfilter.get_property("caps").is_any():
        kept = caps.copy().get_structure(0).copy()
        kept.remove_field("framerate")
        capsfilter.set_property("caps", Gst.Caps.from_string(kept.to_string()))


class Viewer:
    """The display pipeline, which is built for one format, size and rate, and again for another.

    NVIDIA's converter keeps the first that it is given, and ignores a change with no error.
    """

    def __init__(
        self,
        settings: Settings,
        platform: Platform,
        badge_for: overlay.BadgeFor,
        outlines_now: Callable[[], tuple[Outline, ...]],
    ) -> None:
        self._settings = settings
        self._display = settings.display
        if settings.kiosk_has_the_output:
            self._display = self._display.model_copy(update={"output": "none"})
        self._platform = platform
        self._badge_for = badge_for
        self._outlines_now = outlines_now
        self._lock = threading.Lock()
        self._caps = Gst.Caps.from_string(FIRST_CAPS)
        self._rate = UNKNOWN_RATE
        self._interlaced = False
        self._slate: Any = None
        self._seconds = Fraction()
        self._output: Output | None = None
        self._looked_at = 0.0
        self._pipeline: Any = None
        self._feed: Any = None
        self._arrivals = pacing.Arrivals()
        self.problem = ""  # why the monitor shows nothing
        self.was_closed = False
        self.delay_s = 0.0  # from the last frame's capture until the sink had it
        self.shown_at = 0.0  # or when a frame came that there was no monitor for
        self.watchers: list[Callable[[Any, Any], None]] = []  # given each frame shown, and its caps
        self._adopt(self._caps, interlaced=False)
        self._look_for_monitor(time.monotonic())

    def show(self, buffer: Any, caps: Any, interlaced: bool) -> None:
        with self._lock:
            if interlaced != self._interlaced or not caps.is_equal(self._caps):
                self._adopt(caps, interlaced)
            self._push(buffer)

    def show_slate(self) -> None:
        """Show black in place of a lost signal, so that the last picture never passes for live."""
        with self._lock:
            self._slate = self._slate or _black(self._caps)
            self._push(self._slate)

    def _adopt(self, caps: Any, interlaced: bool) -> None:
        self._caps = caps.copy()
        self._interlaced = interlaced
        self._slate = None
        info = GstVideo.VideoInfo.new_from_caps(caps)
        self._rate = Fraction(info.fps_n, info.fps_d) or UNKNOWN_RATE
        if not self._display.is_file:
            self._take_down()
        elif self._pipeline:
            self._set_caps()

    def _set_caps(self) -> None:
        rate = f"{self._rate.numerator}/{self._rate.denominator}"
        stated = self._caps.get_structure(0).copy()
        stated.remove_field("framerate")
        text = f"{stated.to_string().rstrip(';')},framerate={rate}"
        self._feed.set_property("caps", Gst.Caps.from_string(text))

    def _push(self, buffer: Any) -> None:
        if self.problem:
            self.shown_at = time.monotonic()
            return
        if not self._pipeline:
            self._build()
        if self._display.is_watched and self._feed.get_property("current-level-buffers"):
            return
        # Evenly stamped, a mixer makes exactly one frame of each, and waits for no other.
        parts = Gst.BufferCopyFlags.MEMORY | Gst.BufferCopyFlags.META | Gst.BufferCopyFlags.FLAGS
        frame = buffer.copy_region(parts, 0, buffer.get_size())
        frame.pts = int(self._seconds * Gst.SECOND)
        self._seconds += 1 / self._rate
        frame.duration = int(self._seconds * Gst.SECOND) - frame.pts
        self._arrivals.note(frame)
        self._feed.emit("push-buffer", frame)

    def _build(self) -> None:
        pipeline = parse(describe_display(self._platform, self._display, self._output))
        self._pipeline = pipeline
        self._feed = pipeline.get_by_name("feed")
        self._seconds = Fraction()
        self._arrivals = pacing.Arrivals()
        self._set_caps()
        overlay.draw_outlines(pipeline, self._outlines_now)
        if pipeline.get_by_name("mixer"):
            overlay.HardwareOverlay(pipeline, self._badge_for, self._output and self._output.screen)
        else:
            overlay.blend_in_software(pipeline, self._badge_for)
        shown = pipeline.get_by_name("shown").get_static_pad("src")
        shown.add_probe(Gst.PadProbeType.BUFFER, self._on_shown)
        if self._display.is_watched:
            self._pace(pipeline)
        elif self._display.is_file:
            pipeline.get_by_name("file").set_property("location", self._display.output)
            first_size = pipeline.get_by_name("first_size").get_static_pad("src")
            first_size.connect("notify::caps", _keep_first_caps)
        pipeline.set_state(Gst.State.PLAYING)

    def _pace(self, pipeline: Any) -> None:
        scan = "interlaced" if self._interlaced else self._settings.capture.scan
        if deinterlace := pipeline.get_by_name("deinterlace"):
            Gst.util_set_object_arg(deinterlace, "mode", scan.replace("progressive", "disabled"))
        waiting = pipeline.get_by_name("waiting")
        has_fields = GstVideo.VideoInfo.new_from_caps(self._caps).interlace_mode.value_nick
        # A frame's two fields come together, and the second is meant to wait.
        if scan == "progressive" or (scan == "auto" and has_fields == "progressive"):
            pacing.drop_late_frames(waiting)
        for element in filter(None, (self._feed, pipeline.get_by_name("mixer"), waiting)):
            pacing.hurry(element)

    def _on_shown(self, pad: Any, probed: Any) -> Any:
        self.shown_at = time.monotonic()
        self.delay_s = self._arrivals.age_of(probed.get_buffer()) or self.delay_s
        for watch in self.watchers:
            watch(probed.get_buffer(), pad.get_current_caps())
        return Gst.PadProbeReturn.OK

    def _take_down(self) -> None:
        if self._pipeline:
            self._pipeline.set_state(Gst.State.NULL)
        self._pipeline = self._feed = None

    def _go_without(self, problem: str) -> None:
        self._take_down()
        self._output = None
        if problem != self.problem:
            log.warning("%s. Scoring goes on.", problem)
        self.problem = problem

    def _look_for_monitor(self, now: float) -> None:
        if self._display.output != "monitor" or now - self._looked_at < LOOK_EVERY_S:
            return
        self._looked_at = now
        output = find_output(self._settings)
        with self._lock:
            if output is None:
                self._go_without(NO_MONITOR)
            elif output != self._output:
                self._take_down()
                self._output = output
                self.problem = ""

    def mind(self, now: float) -> None:
        """Follow the monitor as it comes and goes, and deal with any error."""
        self._look_for_monitor(now)
        pipeline = self._pipeline
        message = pipeline and pipeline.get_bus().pop_filtered(Gst.MessageType.ERROR)
        if not message:
            return
        cause = cause_of(message)
        if "window was closed" in cause:
            self.was_closed = True
        elif self._output:
            with self._lock:
                self._go_without(f"{self._output.name} fails ({cause}), as it does under a desktop")
        else:
            self.problem = cause
            self._take_down()  # with no lock, which a frame that waits to get in may hold
            raise DeviceError(
                f"cannot show the picture on {self._display.output} ({cause}). "
                "A window needs a desktop: see --display."
            )

    def close(self) -> None:
        if self._pipeline and self._display.is_file:  # let the file get its index
            self._feed.emit("end-of-stream")
            endings = Gst.MessageType.EOS | Gst.MessageType.ERROR
            self._pipeline.get_bus().timed_pop_filtered(20 * Gst.SECOND, endings)
        self._take_down()
