"""Put the badge on each frame as it passes. The frame's own pixels never enter Python."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any

from edge.scoring.frame import Area
from edge.video.badge import Look, draw
from edge.video.gst import Gst, GstVideo

BadgeFor = Callable[[Area], tuple[Look, Area]]  # from the screen to the badge and its place


def screen_of(caps: Any) -> Area:
    structure = caps.get_structure(0)
    return Area(0, 0, structure.get_value("width"), structure.get_value("height"))


@lru_cache(64)
def _pixels(look: Look, side: int, order: str) -> Any:
    return Gst.Buffer.new_wrapped(draw(look, side).tobytes("raw", order))


@lru_cache(64)
def _composition(look: Look, square: Area) -> Any:
    buffer = _pixels(look, square.width, "BGRA").copy_deep()
    flags, pixel_format = GstVideo.VideoFrameFlags.NONE, GstVideo.VideoFormat.BGRA
    GstVideo.buffer_add_video_meta(buffer, flags, pixel_format, square.width, square.height)
    no_flags = GstVideo.VideoOverlayFormatFlags.NONE
    rectangle = GstVideo.VideoOverlayRectangle.new_raw(buffer, *square, no_flags)
    return GstVideo.VideoOverlayComposition.new(rectangle)


def blend_in_software(pipeline: Any, badge_for: BadgeFor) -> None:
    pipeline.get_by_name("badge").connect(
        "draw", lambda _, sample: _composition(*badge_for(screen_of(sample.get_caps())))
    )


class HardwareOverlay:
    """Gives the compositor one badge for each frame, with that frame's time.

    A compositor waits for all its inputs, so a badge on any other schedule delays the picture.
    """

    def __init__(self, pipeline: Any, badge_for: BadgeFor) -> None:
        self._badge_for, self._feed = badge_for, pipeline.get_by_name("badge")
        self._pad = pipeline.get_by_name("mixer").get_static_pad("sink_1")
        self._pad.set_property("zorder", 2)
        self._square: Area | None = None
        self._segment: Any = None
        self._caps: Any = None
        picture = pipeline.get_by_name("picture").get_static_pad("src")
        picture.add_probe(Gst.PadProbeType.BUFFER, self._on_frame)
        picture.add_probe(Gst.PadProbeType.EVENT_DOWNSTREAM, self._on_event)

    def _on_event(self, _: Any, probed: Any) -> Any:
        event = probed.get_event()
        if event.type == Gst.EventType.SEGMENT:
            self._segment = event.parse_segment().copy()
        elif event.type == Gst.EventType.CAPS:
            self._caps, self._square = event.parse_caps().copy(), None
        elif event.type == Gst.EventType.EOS:
            self._feed.emit("end-of-stream")
        return Gst.PadProbeReturn.OK

    def _on_frame(self, _: Any, probed: Any) -> Any:
        look, square = self._badge_for(screen_of(self._caps))
        if square != self._square:
            self._square = square
            _, frames, seconds = self._caps.get_structure(0).get_fraction("framerate")
            caps = f"video/x-raw,format=RGBA,width={square.width},height={square.height}"
            rate = f"framerate={frames}/{seconds or 1},pixel-aspect-ratio=1/1"
            self._feed.set_property("caps", Gst.Caps.from_string(f"{caps},{rate}"))
            self._pad.set_property("xpos", square.x)
            self._pad.set_property("ypos", square.y)
        frame, badge = probed.get_buffer(), _pixels(look, square.width, "RGBA").copy_deep()
        badge.pts = self._segment.to_running_time(Gst.Format.TIME, frame.pts)
        badge.duration = frame.duration
        self._feed.emit("push-buffer", badge)
        return Gst.PadProbeReturn.OK
