"""Describe the two pipelines, for a Jetson and a desktop alike.

capture:  source ─ tee ─┬─ leaky queue ─ ring
                        └─ picture
display:  picture ─ badge ─ leaky queue ─ monitor

They are apart so that either can fail, and be built again, while the other goes on.
"""

from dataclasses import dataclass

from endoscore.edge.live.ring import FORMATS, MAX_HEIGHT, MAX_WIDTH
from endoscore.edge.live.video.outputs import Output
from endoscore.edge.settings import Display

SHORT_QUEUE = "queue max-size-bytes=0 max-size-time=0 max-size-buffers=1 leaky=downstream"
AT_ONCE = "sync=false async=false enable-last-sample=false"


@dataclass(frozen=True)
class Mixer:
    """A compositor in hardware, the way into its memory, and the frames that it holds there."""

    element: str
    upload: str
    frames: str


@dataclass(frozen=True)
class Platform:
    """The GStreamer elements that differ between a Jetson and a PC."""

    monitor: str  # with {bus} for the card
    window: str
    mixer: Mixer | None = None  # with none, the badge is blended into the frame on the CPU


DESKTOP = Platform(
    monitor=f'kmssink bus-id="{{bus}}" force-modesetting=true {AT_ONCE}',
    window="videoconvert ! videoscale ! autovideosink sync=false",
)
JETSON = Platform(
    monitor=f"nvvidconv ! nvdrmvideosink set-mode=1 {AT_ONCE}",
    window="nvvidconv ! nv3dsink sync=false",
    # nvcompositor takes only NVMM memory, and no UYVY.
    mixer=Mixer("nvcompositor", "nvvidconv", "video/x-raw(memory:NVMM),format=RGBA"),
)
# Quantiser 0 is lossless, and several times faster than FFV1. A file keeps its first size.
TO_FILE = (
    "queue ! videoconvert ! videoscale ! capsfilter name=first_size ! "
    "x264enc pass=quant quantizer=0 speed-preset=ultrafast tune=zerolatency ! "
    "matroskamux ! filesink name=file sync=false"
)


def describe_capture(source: str) -> str:
    sizes = f"width=[32,{MAX_WIDTH}],height=[32,{MAX_HEIGHT}]"
    fits_ring = f"video/x-raw,format={{{','.join(FORMATS)}}},{sizes}"
    sink = f"appsink emit-signals=true max-buffers=1 drop=true {AT_ONCE}"
    to_ring = f"{SHORT_QUEUE} ! videoconvert ! videoscale ! {fits_ring} ! {sink} name=ring"
    return f"{source} ! tee name=input  input. ! {to_ring}  input. ! {sink} name=picture"


def describe_display(platform: Platform, display: Display, output: Output | None) -> str:
    stages = ["appsrc name=feed format=time max-bytes=0 max-buffers=2 block=true"]
    if display.loop_through:  # the monitor has the picture already, and needs only the badge
        stages += ["videoscale ! video/x-raw,width=640,height=360,pixel-aspect-ratio=1/1"]
    elif display.is_watched:
        stages += ["videoconvert ! deinterlace name=deinterlace method=linear"]
    stages += ["videoconvert ! overlaycomposition name=outlines"]
    if not display.is_watched:
        sink = TO_FILE if display.is_file else f"fakesink {AT_ONCE}"
        return " ! ".join([*stages, "overlaycomposition name=badge ! identity name=shown", sink])

    size = ",pixel-aspect-ratio=1/1"
    size += f",width={output.screen.width},height={output.screen.height}" if output else ""
    sink = platform.monitor.format(bus=output.bus) if output else platform.window
    # A sink waits for the monitor's refresh, so frames must be dropped here or they pile up.
    ending = f"{SHORT_QUEUE} name=waiting ! identity name=shown ! {sink}"
    if not (mixer := platform.mixer):
        stages += ["overlaycomposition name=badge"]
        stages += [f"videoscale ! videoconvert ! video/x-raw{size}"] if output else []
        return " ! ".join([*stages, ending])
    # Neither input is live, so the mixer waits for both, and never composes from nothing.
    upload = f"{mixer.upload} ! {mixer.frames}"
    # The picture's place already allows for its pixels' shape, and a mixer would do so again.
    square = 'capssetter caps="video/x-raw,pixel-aspect-ratio=1/1"'
    picture = " ! ".join([*stages, "identity name=picture", square, upload, "mixer.sink_0"])
    badge = f"appsrc name=badge format=time ! {upload} ! mixer.sink_1"
    mixed = f"{mixer.element} name=mixer start-time-selection=first ! {mixer.frames}{size}"
    return f"{picture}  {badge}  {mixed} ! {ending}"
