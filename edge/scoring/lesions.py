"""Something that is outlined in a frame."""

from typing import NamedTuple

import numpy as np

from endoscore.edge.scoring.frame import Area
from endoscore.schema import Array

BOX_KEYS = ("xmin", "ymin", "xmax", "ymax")


class Lesion(NamedTuple):
    """A box in the picture, with the probability of each class."""

    corners: tuple[float, ...]  # xmin, ymin, xmax and ymax, as shares of the picture
    confidence: float  # that it is a lesion at all
    probabilities: tuple[float, ...]  # of each class
    number: int = 0  # in a video, the same for as long as it is followed

    @property
    def kind(self) -> int:
        return int(np.argmax(self.probabilities))

    def on_screen(self, picture: Area) -> Area:
        placed = np.reshape(self.corners, (2, 2)) * picture[2:] + picture[:2]
        left, top, right, bottom = placed.round().astype(int).ravel().tolist()
        return Area(left, top, max(right - left, 1), max(bottom - top, 1))


def iou(these: Array, those: Array, of_smaller: bool = False) -> Array:
    """Return each pair's intersection, as a share of their union or of the smaller one."""
    these = np.reshape(these, (-1, 1, 4))
    those = np.reshape(those, (1, -1, 4))
    sides = np.minimum(these[..., 2:], those[..., 2:]) - np.maximum(these[..., :2], those[..., :2])
    shared = sides.clip(0).prod(axis=2)
    one, other = ((boxes[..., 2:] - boxes[..., :2]).prod(axis=2) for boxes in (these, those))
    return shared / ((np.minimum(one, other) if of_smaller else one + other - shared) + 1e-9)


class Outline(NamedTuple):
    """A labelled box that the monitor draws."""

    corners: tuple[float, ...]  # as shares of the screen
    colour: str
    label: str
