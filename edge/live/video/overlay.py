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


def fit(caps: Any, screen: Area) -> Area:
    """Return the largest part of a screen that has the shape of these frames."""
    info = GstVideo.VideoInfo.new_from_caps(caps)
    shape = info.width * info.par_n / (info.height * info.par_d)
    width = min(screen.width, round(screen.height * shape / 2) * 2)
    height = min(screen.height, round(screen.width / shape / 2) * 2)
    return Area((screen.width - width) // 2, (screen.height - height) // 2, width, height)


def _put(pad: Any, area: Area) -> None:
    for name, value in zip(("xpos", "ypos", "width", "height"), area, strict=True):
        pad.set_property(name, value)


class HardwareOverlay:
    """Gives the compositor one badge for each frame, with that frame's time.

    A compositor waits for all its inputs, so a badge on any other schedule delays the picture.
    """

    def __init__(self, pipeline: Any, badge_for: BadgeFor, monitor: Area | None) -> None:
        self._badge_for = badge_for
        self._monitor = monitor
        self._feed = pipeline.get_by_name("badge")
        mixer = pipeline.get_by_name("mixer")
        self._picture_pad = mixer.get_static_pad("sink_0")
        self._badge_pad = mixer.get_static_pad("sink_1")
        self._badge_pad.set_property("zorder", 2)
        self._side = 0
        self._place = Area(0, 0, 0, 0)
        picture = pipeline.get_by_name("picture").get_static_pad("src")
        picture.add_probe(Gst.PadProbeType.BUFFER, self._on_frame)

    def _begin(self, caps: Any, side: int) -> None:
        screen = screen_of(caps)
        self._place = fit(caps, self._monitor or screen)
        _put(self._picture_pad, self._place)
        self._side = side  # for good, since NVIDIA's converter keeps its first size
        _, frames, seconds = caps.get_structure(0).get_fraction("framerate")
        badge = f"video/x-raw,format=RGBA,width={side},height={side},pixel-aspect-ratio=1/1"
        self._feed.set_property(
            "caps", Gst.Caps.from_string(f"{badge},framerate={frames}/{seconds}")
        )

    def _on_frame(self, pad: Any, probed: Any) -> Any:
        caps = pad.get_current_caps()
        screen = screen_of(caps)
        look, square = self._badge_for(screen)
        if not self._side:
            self._begin(caps, square.width)
        across = self._place.width / screen.width
        down = self._place.height / screen.height
        corner = self._place.x + round(square.x * across), self._place.y + round(square.y * down)
        side = round(square.width * min(across, down))
        _put(self._badge_pad, Area(*corner, side, side))
        frame = probed.get_buffer()
        badge = _pixels(look, self._side, "RGBA").copy_deep()
        badge.pts = frame.pts
        badge.duration = frame.duration
        self._feed.emit("push-buffer", badge)
        return Gst.PadProbeReturn.OK
