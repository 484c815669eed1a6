"""Put the badge and outlines on each frame as it passes. Its own pixels never enter Python."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any

from PIL import Image

from endoscore.edge.live.video.badge import Look, draw, draw_tag
from endoscore.edge.live.video.gst import Gst, GstVideo
from endoscore.edge.scoring.frame import Area
from endoscore.edge.scoring.lesions import Outline

BadgeFor = Callable[[Area], tuple[Look, Area]]  # from the screen to the badge and its place


def screen_of(caps: Any) -> Area:
    structure = caps.get_structure(0)
    return Area(0, 0, structure.get_value("width"), structure.get_value("height"))


@lru_cache(64)
def _pixels(look: Look, side: int, order: str) -> Any:
    return Gst.Buffer.new_wrapped(draw(look, side).tobytes("raw", order))


def _overlay(image: Image.Image) -> Any:
    buffer = Gst.Buffer.new_wrapped(image.tobytes("raw", "BGRA"))
    flags = GstVideo.VideoFrameFlags.NONE
    pixel_format = GstVideo.VideoFormat.BGRA
    GstVideo.buffer_add_video_meta(buffer, flags, pixel_format, *image.size)
    return buffer


def _composed(parts: list[tuple[Image.Image, int, int]]) -> Any:
    no_flags = GstVideo.VideoOverlayFormatFlags.NONE
    first, *others = (
        GstVideo.VideoOverlayRectangle.new_raw(_overlay(image), x, y, *image.size, no_flags)
        for image, x, y in parts
    )
    composition = GstVideo.VideoOverlayComposition.new(first)
    for rectangle in others:
        composition.add_rectangle(rectangle)
    return composition


@lru_cache(64)
def _composition(look: Look, square: Area) -> Any:
    return _composed([(draw(look, square.width), square.x, square.y)])


@lru_cache(2)
def _outlined(outlines: tuple[Outline, ...], screen: Area) -> Any:
    """Four thin bars and a tag for each, so that nothing covers the lesion itself."""
    parts = []
    line = max(screen.height // 540 * 2, 2)
    for corners, colour, label in outlines:
        scaled = zip(corners, screen[2:] * 2, strict=True)
        left, top, right, bottom = (round(share * side / 2) * 2 for share, side in scaled)
        across = Image.new("RGBA", (max(right - left, line), line), colour)
        down = Image.new("RGBA", (line, max(bottom - top, line)), colour)
        tag = draw_tag(label, colour, screen.height // 60 * 2)
        parts += [(across, left, top), (across, left, bottom - line), (down, left, top)]
        parts += [(down, right - line, top), (tag, left, max(top - tag.height, 0))]
    return _composed(parts) if parts else None


def draw_outlines(pipeline: Any, outlines_now: Callable[[], tuple[Outline, ...]]) -> None:
    pipeline.get_by_name("outlines").connect(
        "draw", lambda _, sample: _outlined(outlines_now(), screen_of(sample.get_caps()))
    )


def blend_in_software(pipeline: Any, badge_for: BadgeFor) -> None:
    pipeline.get_by_name("badge").connect(
        "draw", lambda _, sample: _composition(*badge_for(screen_of(sample.get_caps())))
    )


class HardwareOverlay:
    """Gives the compositor one badge for each frame, with that frame's time.

    A compositor waits for all its inputs, so a badge on any other schedule delays the picture.
    """

    def __init__(self, pipeline: Any, badge_for: BadgeFor) -> None:
        self._badge_for = badge_for
        self._feed = pipeline.get_by_name("badge")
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
            self._caps = event.parse_caps().copy()
            self._square = None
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
        frame = probed.get_buffer()
        badge = _pixels(look, square.width, "RGBA").copy_deep()
        badge.pts = self._segment.to_running_time(Gst.Format.TIME, frame.pts)
        badge.duration = frame.duration
        self._feed.emit("push-buffer", badge)
        return Gst.PadProbeReturn.OK
