"""The campaign's scope, in the place of jetson-utils, and its eye on the monitor.

It plays the loop that the campaign names, numbers each frame, and logs every frame that is shown.
"""

import gc
import os
import struct
import time
from pathlib import Path
from types import SimpleNamespace

import numpy as np

from endoscore.edge.live.video.badge import place
from endoscore.edge.live.video.overlay import screen_of
from endoscore.edge.live.video_process import VideoProcess

ROOM = Path(os.environ["CAMPAIGN_ROOM"])
FPS = 12
LOG = os.open(ROOM / "monitor", os.O_WRONLY | os.O_APPEND | os.O_CREAT)
SHOWN = struct.Struct("<dH3B")  # the time, the frame's number, and the badge's Y, U and V


def watch(buffer, caps):
    _, _, width, height = screen = screen_of(caps)
    square = place(screen, "bottom-left", None)
    x, y = square.x + square.width * 7 // 8, square.y + square.width // 6
    chroma = width * height + y // 2 * width // 2 + x // 2
    colour = [
        buffer.extract_dup(at, 1)[0] for at in (y * width + x, chroma, chroma + width * height // 4)
    ]
    os.write(
        LOG, SHOWN.pack(time.monotonic(), *struct.unpack("<H", buffer.extract_dup(0, 2)), *colour)
    )


[process] = (one for one in gc.get_objects() if isinstance(one, VideoProcess))
process.viewer.watchers.append(watch)


class videoSource:
    def __init__(self, uri, options):
        self._number, self._due = 0, time.monotonic()

    def Capture(self, format, timeout):
        self._due = max(self._due + 1 / FPS, time.monotonic())
        time.sleep(max(self._due - time.monotonic(), 0))
        if not (loop := (ROOM / "playing").read_text()):
            return None
        frames = np.load(ROOM / f"{loop}.npy", mmap_mode="r")
        self._number += 1
        self._frame = np.array(frames[self._number % len(frames)])
        self._frame[0, :2] = self._number % 256, 0
        height, width = self._frame.shape
        return SimpleNamespace(
            format="i420", ptr=self._frame.ctypes.data, width=width, height=height * 2 // 3
        )

    def Close(self):
        pass
