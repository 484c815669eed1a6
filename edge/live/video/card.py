"""Prepare a V4L2 capture card. GStreamer does the streaming."""

import errno
import fcntl
import os
import select
import struct
import subprocess
from fractions import Fraction
from pathlib import Path
from typing import NamedTuple

from endoscore.errors import DeviceError

QUERYCAP, REQBUFS, G_FMT = 0x80685600, 0xC0145608, 0xC0D05604
QUERY_DV_TIMINGS, S_DV_TIMINGS = 0x80845663, 0xC0845657
G_EDID, SUBSCRIBE_EVENT = 0xC0285628, 0x4020565A
CAN_CAPTURE, EVENT_SOURCE_CHANGE, FIELD_ALTERNATE = 1, 5, 7
HAS_PICTURE_ASPECT = 1 << 6
SD_WIDTH = 720
PIXEL_FORMATS = {b"UYVY": "UYVY", b"YUYV": "YUY2", b"NV12": "NV12"}  # with GStreamer's names
NOT_OFFERED = errno.ENOTTY, errno.ENODATA

OPEN_CAUSES = {
    errno.ENOENT: "no such capture device. Plug the card in, or look in /dev/v4l/by-id",
    errno.EACCES: "permission denied. Add this user to the group `video`",
    errno.EBUSY: "busy: another program is capturing from it. Close that program",
    errno.ENOTTY: "not a capture device. Look in /dev/v4l/by-id",
}
REFUSED_MODE = "the card cannot take this mode, which may be 1080i. Set the processor to 1080p"
SIGNAL_CAUSES = {
    errno.ENOLINK: "no signal. Check the cable, and that the processor is on",
    errno.ENOLCK: "the signal is unstable. Try a shorter cable",
    errno.ERANGE: REFUSED_MODE,
    errno.EINVAL: REFUSED_MODE,
}


class NoSignal(DeviceError):
    """The card is well, but has no picture to give."""


class Mode(NamedTuple):
    """The video mode that a card detects."""

    width: int
    height: int
    interlaced: bool
    pixel_aspect: Fraction
    field_format: str  # if each field comes in a buffer of its own


def _ioctl(descriptor: int, request: int, start: bytes = b"") -> bytes:
    """Send a structure that begins with `start`. The request's number holds its size."""
    return fcntl.ioctl(descriptor, request, start.ljust(request >> 16 & 0x3FFF, b"\0"))


def _shape_of(timings: bytes, width: int, height: int) -> Fraction:
    """Return the picture's width over its height. Pixels of standard definition are not square."""
    flags, across, down = struct.unpack_from("=68xIII", timings)
    if flags & HAS_PICTURE_ASPECT and across and down:
        return Fraction(across, down)
    return Fraction(4, 3) if width == SD_WIDTH else Fraction(width, height)


class Card:
    """An open card that is free to stream."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._descriptor = -1
        self._changes = select.poll()
        try:
            self._descriptor = os.open(path, os.O_RDWR | os.O_NONBLOCK | os.O_NOCTTY)
            driver, name, abilities = struct.unpack_from("16s32s40xI", self._ask(QUERYCAP))
            if not abilities & CAN_CAPTURE:  # USB cards have a second node, for metadata
                raise OSError(errno.ENOTTY, "")
            self._ask(REQBUFS, struct.pack("III", 0, 1, 1))  # no buffers: fails only if busy
        except OSError as error:
            self.close()
            cause = OPEN_CAUSES.get(error.errno or 0, f"{error.strerror}. Replug the card")
            raise DeviceError(f"{path}: {cause}.") from error
        self.driver, self.name = (
            text.partition(b"\0")[0].decode(errors="replace") for text in (driver, name)
        )

    def _ask(self, request: int, start: bytes = b"") -> bytes:
        return _ioctl(self._descriptor, request, start)

    def close(self) -> None:
        if self._descriptor >= 0:
            os.close(self._descriptor)
            self._descriptor = -1

    def ensure_edid(self, edid: Path | None) -> None:
        """An HDMI bridge boots with no EDID, and the processor sends nothing until it has one."""
        try:
            blocks = struct.unpack_from("8xI", self._ask(G_EDID))[0]
        except OSError as error:
            if error.errno != errno.ENODATA:
                return  # SDI and USB cards have none to set
            blocks = 0
        if blocks:
            return  # setting it again would drop the link
        option = f"--set-edid=file={edid}" if edid else "--set-edid=type=hdmi"
        try:
            command = ["v4l2-ctl", "--device", str(self.path), option]
            subprocess.run(command, check=True, capture_output=True, timeout=2)
        except (OSError, subprocess.SubprocessError) as error:
            raise DeviceError(
                f"{self.path}: cannot load the EDID. Install v4l-utils, and check capture.edid."
            ) from error

    def lock_on(self) -> Mode | None:
        """Set the card to the incoming signal. None for a card that does so by itself."""
        try:
            timings = self._ask(QUERY_DV_TIMINGS)
        except OSError as error:
            if error.errno in (*NOT_OFFERED, errno.EINVAL):
                return None
            raise self._no_signal(error) from error
        try:
            self._ask(S_DV_TIMINGS, timings)
        except OSError as error:
            if error.errno not in NOT_OFFERED:
                raise self._no_signal(error) from error
        try:
            self._ask(SUBSCRIBE_EVENT, struct.pack("I", EVENT_SOURCE_CHANGE))
            self._changes.register(self._descriptor, select.POLLPRI)
        except OSError:
            pass  # then a change shows as frames that stop
        width, height, interlaced = struct.unpack_from("=4xIII", timings)
        if not (width and height):
            raise NoSignal(f"{self.path}: {SIGNAL_CAUSES[errno.ENOLINK]}.")
        pixel_aspect = _shape_of(timings, width, height) * height / width
        field_format = self._field_format() if interlaced else ""
        return Mode(width, height, bool(interlaced), pixel_aspect, field_format)

    def _no_signal(self, error: OSError) -> NoSignal:
        cause = SIGNAL_CAUSES.get(error.errno or 0, f"{error.strerror}. Replug the card")
        return NoSignal(f"{self.path}: {cause}.")

    def _field_format(self) -> str:
        try:
            current = self._ask(G_FMT, struct.pack("I", CAN_CAPTURE))
        except OSError as error:
            raise self._no_signal(error) from error
        pixels, field = struct.unpack_from("16x4sI", current)
        return PIXEL_FORMATS.get(pixels, "UYVY") if field == FIELD_ALTERNATE else ""

    def has_changed(self) -> bool:
        """Tell whether the signal has changed since `lock_on`. Streaming must then start anew."""
        return any(events & select.POLLPRI for _, events in self._changes.poll(0))
