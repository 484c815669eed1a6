"""Copy each frame from the pipeline's leaky branch into the ring."""

import time
from functools import partial
from typing import Any

from endoscore.edge.live.ring import SLOT_BYTES, Packing, Ring
from endoscore.edge.live.video.gst import GstVideo, copy_into
from endoscore.edge.live.video.sources import Source
from endoscore.edge.scoring.frame import Colour, Matrix
from endoscore.edge.settings import Capture

MATRICES: dict[Any, Matrix] = {
    GstVideo.VideoColorMatrix.BT709: "bt709",
    GstVideo.VideoColorMatrix.BT2020: "bt2020",
}


class Tap:
    """The branch of the pipeline that copies frames into the ring."""

    def __init__(self, ring: Ring, capture: Capture) -> None:
        self._ring = ring
        self._capture = capture
        self.packing: Packing | None = None

    def _packing(self, sample: Any, source: Source) -> Packing:
        info = GstVideo.VideoInfo.new_from_caps(sample.get_caps())
        capture = self._capture
        colour = source.colour or Colour(
            MATRICES.get(info.colorimetry.matrix, "bt601"),
            info.colorimetry.range == GstVideo.VideoColorRange(1),  # 0 to 255
        )
        if capture.matrix != "auto":
            colour = colour._replace(matrix=capture.matrix)
        if capture.range != "auto":
            colour = colour._replace(full_range=capture.range == "full")
        buffer = sample.get_buffer()
        modes = GstVideo.VideoInterlaceMode
        marked = info.interlace_mode == modes.INTERLEAVED or (
            info.interlace_mode == modes.MIXED
            and bool(buffer.get_flags() & int(GstVideo.VideoBufferFlags.INTERLACED))
        )
        automatic = capture.scan == "auto" and (marked or source.interlaced)
        layout = GstVideo.buffer_get_video_meta(buffer) or info  # drivers pad their rows
        return Packing(
            *(info.finfo.name, info.width, info.height, layout.offset, layout.stride),
            colour,
            interlaced=automatic or capture.scan == "interlaced",
        )

    def copy(self, sample: Any, source: Source) -> None:
        now = time.monotonic()
        buffer = sample.get_buffer()
        self.packing = packing = self._packing(sample, source)
        if packing.size <= min(buffer.get_size(), SLOT_BYTES):  # a USB card can send half
            self._ring.write(partial(copy_into, buffer), packing, now)
