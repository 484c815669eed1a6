"""Look at a few of a screen's pixels, which is enough to see how it is laid out."""

from typing import NamedTuple

import cv2
import numpy as np

from endoscore.edge.scoring.frame import Area, Frame, to_rgb
from endoscore.schema import Array

ROWS = 128  # at the least, and fewer than twice as many


def sampled(frame: Frame, rows: Array, columns: Array) -> Array:
    """Return the screen's pixels where these rows and columns cross, in RGB."""
    _, _, width, height = frame.screen
    samples = [
        plane.take(rows * plane.shape[0] // height, 0).take(columns * plane.shape[1] // width, 1)
        for plane in frame.planes
    ]
    return to_rgb(samples, frame.colour)


def brightest_channel(rgb: Array) -> Array:
    red, green, blue = cv2.split(rgb)
    return cv2.max(cv2.max(red, green), blue)


class Thumbnail(NamedTuple):
    """A small RGB copy of a screen, without its noise and its thinnest text."""

    rgb: Array
    step: int  # how many pixels of the screen one of its own spans

    @classmethod
    def of(cls, frame: Frame, rows: int = ROWS) -> "Thumbnail":
        _, _, width, height = frame.screen
        step = max(min(height, width) // rows, 1)
        places = (np.arange(step // 2, side, step) for side in (height, width))
        return cls(cv2.medianBlur(sampled(frame, *places), 3), step)

    def on_screen(self, area: Area) -> Area:
        return Area(*(self.step * value for value in area))

    def from_screen(self, area: Area) -> Area:
        return Area(*(round(value / self.step) for value in area))
