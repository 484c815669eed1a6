"""Where the picture comes from. Each source is a capture pipeline of its own."""

import ctypes
from contextlib import closing
from fractions import Fraction
from importlib import import_module
from pathlib import Path
from typing import Any

import cv2

from endoscore.edge.live.video.card import SD_WIDTH, Card, Mode
from endoscore.edge.live.video.gst import Gst, GstVideo, parse
from endoscore.edge.live.video.pipeline import describe_capture
from endoscore.edge.media import phantom
from endoscore.edge.media.recordings import Recording
from endoscore.edge.scoring.frame import Colour
from endoscore.edge.settings import JETSON_UTILS, PHANTOM, Capture
from endoscore.errors import DeviceError

PHANTOM_HEIGHT, PHANTOM_FPS = 720, 30
PACED = "queue max-size-buffers=4 max-size-bytes=0 max-size-time=0 ! clocksync"
# A USB card offers many sizes whatever its input, and the largest only at a few frames a second.
ANY_WIDTH, ANY_HEIGHT = "[32,1920]", "[32,1080]"
# jetson-utils' names, with GStreamer's and the bits to a pixel.
RAW_FORMATS = {
    "uyvy": ("UYVY", 16),
    "yuyv": ("YUY2", 16),
    "nv12": ("NV12", 12),
    "i420": ("I420", 12),
}


class Source:
    """Where the pipeline's frames come from."""

    colour: Colour | None = None  # where the source knows better than GStreamer's caps
    interlaced = False

    def __init__(self, description: str) -> None:
        self.pipeline = parse(describe_capture(description))

    def has_changed(self) -> bool:
        return False

    def close(self) -> None:
        self.pipeline.set_state(Gst.State.NULL)
        self.pipeline = None  # its callbacks may refer back to this source


class FileSource(Source):
    """A recording, played at its own pace."""

    def __init__(self, path: Path) -> None:
        with closing(Recording(path)) as recording:
            colour = next(iter(recording)).colour
        if colour.matrix != "rgb":  # so that a file is read here as `endoscore score` reads it
            self.colour = colour._replace(bits=8)
        super().__init__(f"filesrc name=file ! decodebin ! video/x-raw ! {PACED}")
        self.pipeline.get_by_name("file").set_property("location", str(path))


class PhantomSource(Source):
    """The drawn colon."""

    def __init__(self, once: bool) -> None:
        phantom.prepare()
        self._once = once
        self._index = 0
        caps = (
            f"video/x-raw,format=I420,width={PHANTOM_HEIGHT * 16 // 9},height={PHANTOM_HEIGHT},"
            f"framerate={PHANTOM_FPS}/1,colorimetry=bt601,pixel-aspect-ratio=1/1"
        )
        super().__init__(f'appsrc name=feed format=time caps="{caps}" ! {PACED}')
        self.pipeline.get_by_name("feed").connect("need-data", self._feed)

    def _feed(self, feed: Any, _: int) -> None:
        seconds = self._index / PHANTOM_FPS
        if self._once and seconds >= phantom.DURATION_S:
            feed.emit("end-of-stream")
            return
        self._index += 1
        screen = cv2.cvtColor(phantom.screen_at(seconds, PHANTOM_HEIGHT), cv2.COLOR_RGB2YUV_I420)
        buffer = Gst.Buffer.new_wrapped(screen.tobytes())
        buffer.pts = round(seconds * Gst.SECOND)
        buffer.duration = Gst.SECOND // PHANTOM_FPS
        feed.emit("push-buffer", buffer)


def _stating(pixel_aspect: Fraction) -> str:
    return f"pixel-aspect-ratio={pixel_aspect.numerator}/{pixel_aspect.denominator}"


def _fields_doubled(mode: Mode) -> str:
    """Make a whole frame of each field.

    `v4l2src` states a field's height as the frame's, so `deinterlace` would show half of it.
    """
    rows = mode.height // 2
    pixels = f"format={mode.field_format},width={mode.width}"
    offered = f"video/x-raw(format:Interlaced),{pixels},height={{{mode.height},{rows}}}"
    field = f"video/x-raw,{pixels},height={rows},framerate=0/1,interlace-mode=progressive"
    field += f",colorimetry={'bt601' if mode.width == SD_WIDTH else 'bt709'}"
    field += f",{_stating(mode.pixel_aspect / 2)}"
    frame = f"video/x-raw,{pixels},height={mode.height},{_stating(mode.pixel_aspect)}"
    # This sink takes the driver's own buffers. For any other, `v4l2src` copies half of each.
    taken = "fakevideosink name=fields sync=false async=false"
    restated = "appsrc name=restated is-live=true format=time do-timestamp=true max-bytes=0"
    restated += f' max-buffers=2 leaky-type=downstream caps="{field}"'
    return f"{offered} ! {taken}  {restated} ! videoscale ! {frame}"


def _pass_field_on(_: Any, probed: Any, restated: Any) -> Any:
    field = probed.get_buffer()
    size = GstVideo.VideoInfo.new_from_caps(restated.get_property("caps")).size
    if field.get_size() >= size:
        restated.emit("push-buffer", field.copy_region(Gst.BufferCopyFlags.MEMORY, 0, size))
    return Gst.PadProbeReturn.OK


def _frames_of(capture: Capture, mode: Mode | None) -> str:
    """Return what stands between a card and whole, raw frames."""
    width, height = mode[:2] if mode else (capture.width, capture.height)
    size = f"width={width or ANY_WIDTH},height={height or ANY_HEIGHT}"
    if capture.mjpeg:
        return f"image/jpeg,{size} ! jpegdec"
    if mode and mode.field_format:
        return _fields_doubled(mode)
    raw = f"video/x-raw,format={{UYVY,YUY2,NV12}},{size}"
    if mode and mode.pixel_aspect != 1:
        return f'{raw} ! capssetter caps="video/x-raw,{_stating(mode.pixel_aspect)}"'
    return raw


class CardSource(Source):
    """A V4L2 capture card."""

    ELEMENT = "v4l2src name=card"

    def __init__(self, capture: Capture) -> None:
        self._card = Card(Path(capture.source))
        try:
            self._card.ensure_edid(capture.edid)
            mode = self._card.lock_on()
            # CSI drivers do not mark fields.
            self.interlaced = bool(mode and mode.interlaced and not mode.field_format)
            super().__init__(f"{self.ELEMENT} ! {_frames_of(capture, mode)}")
            if taken := self.pipeline.get_by_name("fields"):
                restated = self.pipeline.get_by_name("restated")
                taken.sinkpads[0].add_probe(Gst.PadProbeType.BUFFER, _pass_field_on, restated)
            if element := self.pipeline.get_by_name("card"):
                element.set_property("device", capture.source)
        except DeviceError:
            self._card.close()
            raise

    def has_changed(self) -> bool:
        return self._card.has_changed()

    def close(self) -> None:
        super().close()
        self._card.close()


class JetsonUtilsSource(Source):
    """Takes its frames raw, because jetson-utils converts all colour as full-range BT.601."""

    def __init__(self, uri: str) -> None:
        try:
            self._camera = import_module("jetson_utils").videoSource(
                uri, options={"zeroCopy": True}
            )
        except Exception as error:  # it raises nothing narrower
            raise DeviceError(
                f"{uri}: jetson-utils cannot open it ({error}). Build jetson-utils from its "
                "source, or name the device alone."
            ) from error
        self._open = True
        self._caps = ""
        super().__init__("appsrc name=feed is-live=true do-timestamp=true format=time")
        self.pipeline.get_by_name("feed").connect("need-data", self._feed)

    def _feed(self, feed: Any, _: int) -> None:
        try:
            image = None
            while image is None and self._open:  # None is a time-out
                image = self._camera.Capture(format="raw", timeout=100)
            if image is None:
                return
            name, bits = RAW_FORMATS[image.format]
            pixels = ctypes.string_at(image.ptr, image.width * image.height * bits // 8)
        except Exception:
            feed.emit("end-of-stream")
            return
        caps = f"video/x-raw,format={name},width={image.width},height={image.height},framerate=0/1"
        if caps != self._caps:
            self._caps = caps
            feed.set_property("caps", Gst.Caps.from_string(caps))
        feed.emit("push-buffer", Gst.Buffer.new_wrapped(pixels))

    def close(self) -> None:
        self._open = False
        super().close()
        self._camera.Close()


def open_source(capture: Capture, once: bool = False) -> Source:
    if capture.source == PHANTOM:
        return PhantomSource(once)
    if capture.source.startswith(JETSON_UTILS):
        return JetsonUtilsSource(capture.source.removeprefix(JETSON_UTILS))
    return CardSource(capture) if capture.is_live else FileSource(Path(capture.source))
