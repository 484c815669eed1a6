"""Decode what endoscopy recorders write, without converting a pixel."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import IO

import av
import numpy as np
from av.video.frame import VideoFrame

from endoscore.edge.scoring.frame import RGB, Colour, Frame, Matrix
from endoscore.errors import InputError
from endoscore.parallel import cores

MAX_SIDE = 8192
# Only containers: a playlist in disguise could otherwise make FFmpeg open other files or hosts.
CONTAINERS = "mov,avi,matroska,mpegts,mpeg,mpegvideo,mxf,asf,h264,hevc"
PLANAR_YUV = re.compile(r"yuv[aj]?4\d\dp(\d+le)?")
# FFmpeg's numbers. Untagged video is BT.601 at any size, as FFmpeg and OpenCV write it.
MATRICES: dict[int, Matrix] = {1: "bt709", 9: "bt2020", 10: "bt2020"}
FULL_RANGE = 2
TRANSPORT_PACKET_SIZES = (188, 192, 204)
MAX_STEP_BACK_S = 1.0
MISSING_TAIL_S = 0.6


def _frame_of(decoded: VideoFrame, time: float) -> Frame:
    name = decoded.format.name
    interlaced = bool(decoded.interlaced_frame)
    if not PLANAR_YUV.fullmatch(name):
        planes = Frame.from_rgb(decoded.to_ndarray(format="rgb24")).planes
        return Frame(planes, RGB, time, interlaced)
    bits = decoded.format.components[0].bits
    sample = np.dtype(np.uint8 if bits == 8 else np.uint16)
    planes = tuple(
        np.frombuffer(plane, sample).reshape(plane.height, -1)[:, : plane.width]  # type: ignore[call-overload]
        for plane in decoded.planes[:3]
    )
    full_range = decoded.color_range == FULL_RANGE or name.startswith("yuvj")
    colour = Colour(MATRICES.get(decoded.colorspace, "bt601"), full_range, bits)
    return Frame(planes, colour, time, interlaced)


def _cause(path: Path, error: Exception) -> str:
    if isinstance(error, OSError) and not path.is_file():
        return f"{error.strerror}. Check the path"
    if isinstance(error, PermissionError):
        return f"{error.strerror}. Check who may read it"
    if not path.stat().st_size:
        return "empty file. Export it again"
    with path.open("rb") as file:
        if file.read(8).endswith(b"ftyp"):
            return "the recording ends before its index. Repair it in the recorder's software"
    return "not a picture or a video that can be read. Export it again"


class Recording:
    """A video file. Once its frames are read, `damage` says what was wrong with it, if anything."""

    def __init__(self, path: Path, content: IO[bytes] | None = None) -> None:
        """Read the file at `path`, or the `content` that was taken out of it."""
        self.path = path
        self._content = content
        self.damage: str | None = None
        options = {"format_whitelist": CONTAINERS, "protocol_whitelist": "file"}
        try:
            self._container = av.open(
                content or str(path.absolute()),
                "r",
                container_options=options,
                metadata_errors="ignore",
            )
        except (av.FFmpegError, OSError) as error:
            raise InputError(f"{path}: {_cause(path, error)}.") from error
        stream = self._container.streams.best("video")
        if not isinstance(stream, av.VideoStream) or stream.codec_context is None:
            self.close()
            raise InputError(f"{path}: holds no video that can be decoded. Export it again.")
        if max(stream.width, stream.height) > MAX_SIDE:
            self.close()
            raise InputError(f"{path}: over the limit of {MAX_SIDE} pixels a side. Shrink it.")
        # Up to HD the network is the heavier job, and more decoders only take its cores.
        share = 2 if stream.height <= 1200 else 1
        stream.thread_type = "AUTO"
        stream.thread_count = min(max(cores() // share, 1), 4)
        self._stream = stream
        self._frame_s = 1 / float(stream.guessed_rate or stream.average_rate or 25)
        self.duration_s = self._declared_duration_s()

    def _declared_duration_s(self) -> float | None:
        stream = self._stream
        if self._container.format.name == "avi" and stream.frames and stream.time_base:
            return float(stream.frames * stream.time_base)  # its duration follows the file's size
        if stream.duration and stream.time_base:
            return float(stream.duration * stream.time_base)
        if tagged := re.fullmatch(r"(\d+):(\d+):([\d.]+)", stream.metadata.get("DURATION", "")):
            end_s = 3600 * int(tagged[1]) + 60 * int(tagged[2]) + float(tagged[3])
            return end_s - float((stream.start_time or 0) * (stream.time_base or 0))
        return self._container.duration / av.time_base if self._container.duration else None

    def close(self) -> None:
        self._container.close()
        if self._content:
            self._content.close()

    def _decoded(self) -> Iterator[VideoFrame]:
        packets = self._container.demux(self._stream)
        while True:
            try:
                packet = next(packets, None)
            except (av.FFmpegError, IndexError):  # PyAV's, for a stream that appears midway
                self.damage = "cut short"
                return
            if packet is None:
                return
            try:
                frames = self._stream.decode(packet)
            except av.FFmpegError:
                self.damage = "cut short or damaged"
                continue
            if packet.is_corrupt or any(frame.is_corrupt for frame in frames):
                self.damage = "cut short or damaged"
            yield from (frame for frame in frames if not frame.is_corrupt)

    def __iter__(self) -> Iterator[Frame]:
        """Yield the frames, with times that start at 0 and always rise."""
        time = -self._frame_s
        origin = None
        for decoded in self._decoded():
            stamp = decoded.time
            if stamp is None:
                time += self._frame_s
            else:
                if origin is None or stamp - origin < time - MAX_STEP_BACK_S:
                    origin = stamp - time - self._frame_s  # the start, or where two were joined
                time = max(stamp - origin, time + 1e-4)
            yield _frame_of(decoded, round(time, 4))
        if time < 0:
            raise InputError(f"{self.path}: no frame could be decoded. Export it again.")
        if self._ends_early(time + self._frame_s):
            self.damage = "cut short"

    def _ends_early(self, end_s: float) -> bool:
        if self._container.format.name == "mpegts":
            return all((self._container.size or 0) % size for size in TRANSPORT_PACKET_SIZES)
        return bool(self.duration_s and end_s < self.duration_s - MISSING_TAIL_S)
