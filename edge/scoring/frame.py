"""A frame is three views of pixels where they lie, whatever the format that brought them."""

from dataclasses import dataclass, replace
from functools import cache
from typing import Literal, NamedTuple

import cv2
import numpy as np

from endoscore.schema import Array

Matrix = Literal["bt601", "bt709", "bt2020", "rgb"]
RED_AND_BLUE_IN_LUMA = {
    "bt601": (0.299, 0.114),
    "bt709": (0.2126, 0.0722),
    "bt2020": (0.2627, 0.0593),
}


class Area(NamedTuple):
    """A rectangle, in pixels of the screen."""

    x: int
    y: int
    width: int
    height: int

    @property
    def right(self) -> int:
        return self.x + self.width

    @property
    def bottom(self) -> int:
        return self.y + self.height

    @property
    def size(self) -> int:
        return self.width * self.height

    @property
    def slices(self) -> tuple[slice, slice]:
        return slice(self.y, self.bottom), slice(self.x, self.right)

    def union(self, other: "Area") -> "Area":
        x = min(self.x, other.x)
        y = min(self.y, other.y)
        return Area(x, y, max(self.right, other.right) - x, max(self.bottom, other.bottom) - y)

    def overlap(self, other: "Area") -> "Area":
        x = max(self.x, other.x)
        y = max(self.y, other.y)
        right = min(self.right, other.right)
        bottom = min(self.bottom, other.bottom)
        return Area(x, y, max(right - x, 0), max(bottom - y, 0))


class Colour(NamedTuple):
    """How the three planes encode colour."""

    matrix: Matrix
    full_range: bool
    bits: int = 8


RGB = Colour("rgb", full_range=True)


@cache
def rgb_transform(colour: Colour) -> Array:
    """Return the 3 x 4 affine map from a pixel's three values to RGB from 0 to 255."""
    if colour.matrix == "rgb":
        return np.eye(3, 4, dtype=np.float32)
    red, blue = RED_AND_BLUE_IN_LUMA[colour.matrix]
    green = 1 - red - blue
    mix = np.array(
        [
            [1, 0, 2 * (1 - red)],
            [1, -2 * blue * (1 - blue) / green, -2 * red * (1 - red) / green],
            [1, 2 * (1 - blue), 0],
        ]
    )
    black, spans = (0, (255, 255, 255)) if colour.full_range else (16, (219, 224, 224))
    mix *= 255 / np.array(spans)
    offset = -mix @ (black, 128, 128)
    return np.column_stack([mix / 2 ** (colour.bits - 8), offset]).astype(np.float32)


def to_rgb(planes: list[Array], colour: Colour) -> Array:
    """Turn three planes of one size into an 8-bit RGB picture."""
    rgb = cv2.transform(cv2.merge(planes), rgb_transform(colour))
    return rgb if rgb.dtype == np.uint8 else cv2.convertScaleAbs(rgb)


@dataclass(frozen=True)
class Frame:
    """One screen of video, or a still."""

    planes: tuple[Array, ...]  # Y, U and V, or R, G and B; each with its own size and strides
    colour: Colour
    time: float = 0.0
    interlaced: bool = False

    @classmethod
    def from_rgb(cls, picture: Array, time: float = 0.0) -> "Frame":
        return cls(tuple(cv2.split(picture)), RGB, time)

    @property
    def screen(self) -> Area:
        height, width = self.planes[0].shape
        return Area(0, 0, width, height)

    def cut(self, area: Area) -> list[Array]:
        """Return each plane's part of the area: one field if interlaced, and nothing copied."""
        _, _, screen_width, screen_height = self.screen
        parts = []
        for plane in self.planes:
            field = plane[::2] if self.interlaced else plane
            height, width = field.shape
            top = area.y * height // screen_height
            left = area.x * width // screen_width
            bottom = max(area.bottom * height // screen_height, top + 1)
            right = max(area.right * width // screen_width, left + 1)
            parts.append(field[top:bottom, left:right])
        return parts

    def rgb(self, area: Area) -> Array:
        """Return the area at its full size."""
        size = area.width, area.height
        return to_rgb([cv2.resize(part, size) for part in self.cut(area)], self.colour)

    def copy(self) -> "Frame":
        """Return a frame that outlives the buffer under this one."""
        return replace(self, planes=tuple(plane.copy() for plane in self.planes))
