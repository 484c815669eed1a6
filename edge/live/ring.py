"""Frames from the video process to the scorer, in slots that the writer never waits for."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from endoscore.edge.live import mailbox
from endoscore.edge.scoring.frame import Colour, Frame
from endoscore.schema import Array

SLOTS = 4
MAX_WIDTH, MAX_HEIGHT = 4096, 2160
SLOT_BYTES = MAX_WIDTH * MAX_HEIGHT * 2  # a whole number of pages, as CUDA requires
HEADER_BYTES = 2 * mailbox.SIZE


class Component(NamedTuple):
    """Where one colour component lies in a frame's bytes."""

    plane: int
    offset: int
    pixel_stride: int
    across: int = 1  # screen pixels to one sample
    down: int = 1


# Where Y, U and V lie, by GStreamer's names for the formats.
FORMATS = {
    "UYVY": (Component(0, 1, 2), Component(0, 0, 4, 2), Component(0, 2, 4, 2)),
    "YUY2": (Component(0, 0, 2), Component(0, 1, 4, 2), Component(0, 3, 4, 2)),
    "NV12": (Component(0, 0, 1), Component(1, 0, 2, 2, 2), Component(1, 1, 2, 2, 2)),
    "I420": (Component(0, 0, 1), Component(1, 0, 1, 2, 2), Component(2, 0, 1, 2, 2)),
}


class Packing(NamedTuple):
    """How a frame lies in its buffer."""

    format: str
    width: int
    height: int
    offsets: Sequence[int]
    strides: Sequence[int]
    colour: Colour
    interlaced: bool = False

    @property
    def size(self) -> int:
        """Return how many bytes the buffer must have."""
        last = FORMATS[self.format][-1]
        return self.offsets[last.plane] + self.strides[last.plane] * (self.height // last.down)

    def frame(self, buffer: Array, time: float) -> Frame:
        planes = tuple(
            np.ndarray(
                (self.height // part.down, self.width // part.across),
                np.uint8,
                buffer.data,
                self.offsets[part.plane] + part.offset,
                (self.strides[part.plane], part.pixel_stride),
            )
            for part in FORMATS[self.format]
        )
        return Frame(planes, Colour(*self.colour), time, self.interlaced)


class Ring:
    """The newest frames, in shared memory. The writer never waits for a reader."""

    def __init__(self, header: Array, pixels: Array) -> None:
        self.pixels = pixels
        self._slots = pixels.reshape(SLOTS, SLOT_BYTES)
        self._newest = mailbox.Mailbox(header[: mailbox.SIZE])
        counters = header[mailbox.SIZE :].view(np.int64)
        self._holds = counters[:SLOTS]
        self._pinned = counters[SLOTS : SLOTS + 1]
        self._slot = self._taken = 0

    @property
    def written(self) -> int:
        """Return how many frames were ever written, by this video process or an earlier one."""
        newest = self._newest.get()
        return newest[0] if newest else 0

    def write(self, fill: Callable[[Array], object], packing: Packing, time: float) -> None:
        """Have `fill` copy a frame into the oldest slot that the scorer is not reading."""
        number = self.written + 1
        slot = next(int(free) for free in self._holds.argsort() if free != self._pinned[0])
        self._holds[slot] = 0
        fill(self._slots[slot])
        self._holds[slot] = number
        self._newest.put((number, slot, time, packing))

    def take(self, pin: bool = True) -> Frame | None:
        """Return the newest frame if it is a new one. Only one reader, the scorer, may pin."""
        newest = self._newest.get()
        if not newest or newest[0] == self._taken:
            return None
        self._taken, self._slot, time, packing = newest
        if pin:
            self._pinned[0] = self._slot
        return Packing(*packing).frame(self._slots[self._slot], time)

    def is_intact(self) -> bool:
        """Tell whether the frame last taken is still there. Ask after reading it."""
        return bool(self._holds[self._slot] == self._taken)
