"""Describe the pipeline, for a Jetson and a desktop alike.

source ─ tee ─┬─ queue ─ badge ─ monitor
              └─ leaky queue ─ ring
"""

from dataclasses import dataclass

from endoscore.edge.live.ring import FORMATS, MAX_HEIGHT, MAX_WIDTH
from endoscore.edge.settings import Display

SHORT_QUEUE = "queue max-size-bytes=0 max-size-time=0 max-size-buffers"


@dataclass(frozen=True)
class Mixer:
    """A compositor in hardware, and the ways into and out of its memory."""

    element: str
    upload: str
    download: str


@dataclass(frozen=True)
class Platform:
    """The GStreamer elements that differ between a Jetson and a PC."""

    monitor: str
    window: str
    mixer: Mixer | None = None  # with none, the badge is blended into the frame on the CPU


DESKTOP = Platform(
    monitor="videoconvert ! videoscale ! kmssink sync=false",
    window="videoconvert ! videoscale ! autovideosink sync=false",
)
JETSON = Platform(
    monitor="nvvidconv ! nvdrmvideosink set-mode=1 sync=false",
    window="nvvidconv ! nv3dsink sync=false",
    # nvcompositor takes only NVMM memory, and no UYVY.
    mixer=Mixer("nvcompositor", "nvvidconv ! video/x-raw(memory:NVMM),format=RGBA", "nvvidconv"),
)


def _sink(platform: Platform, display: Display) -> str:
    if display.output in ("monitor", "window"):
        return getattr(platform, display.output)
    download = f"{platform.mixer.download} ! video/x-raw ! " if platform.mixer else ""
    if not display.is_file:
        return f"{download}fakesink sync=false"
    # Quantiser 0 is lossless, and several times faster than FFV1. A file keeps its first size.
    return (
        f"{download}queue ! videoconvert ! videoscale ! capsfilter name=first_size ! "
        "x264enc pass=quant quantizer=0 speed-preset=ultrafast tune=zerolatency ! "
        "matroskamux ! filesink name=file sync=false"
    )


def _picture_branch(platform: Platform, display: Display) -> str:
    stages = [f"{SHORT_QUEUE}=2 name=to_monitor"]
    if display.loop_through:  # the monitor has the picture already, and needs only the badge
        stages += ["videoscale ! video/x-raw,width=640,height=360,pixel-aspect-ratio=1/1"]
    elif display.output in ("monitor", "window"):
        stages += ["videoconvert ! deinterlace name=deinterlace method=linear"]
    stages += [
        "videoconvert ! overlaycomposition name=outlines"
    ]  # it touches no frame that has none
    if platform.mixer is None:
        stages += ["overlaycomposition name=badge"]
        return " ! ".join([*stages, "identity name=shown", _sink(platform, display)])
    mixer = platform.mixer
    stages += ["identity name=picture", mixer.upload, "mixer.sink_0"]
    badge = f"appsrc name=badge is-live=true min-latency=0 format=time ! {mixer.upload}"
    output = f"{mixer.element} name=mixer ! identity name=shown ! {_sink(platform, display)}"
    return f"{' ! '.join(stages)}  {badge} ! mixer.sink_1  {output}"


def describe(platform: Platform, display: Display) -> str:
    sizes = f"width=[32,{MAX_WIDTH}],height=[32,{MAX_HEIGHT}]"
    fits_ring = f"video/x-raw,format={{{','.join(FORMATS)}}},{sizes}"
    ring_branch = (
        f"{SHORT_QUEUE}=1 leaky=downstream ! videoconvert ! videoscale ! {fits_ring} ! "
        "appsink name=ring emit-signals=true max-buffers=1 drop=true sync=false async=false"
    )
    return f"tee name=input  input. ! {ring_branch}  input. ! {_picture_branch(platform, display)}"
