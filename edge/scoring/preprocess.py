"""From a frame to the network's input and the prefilter's statistics, on the CPU.

`preprocess.cu` does the same on the GPU, and a test holds the two equal.
"""

from typing import NamedTuple

import cv2
import numpy as np

from endoscore.edge.scoring.frame import Area, Frame, to_rgb
from endoscore.schema import Array

TILE = 16
MAX_HALVINGS = 3  # enough for 4K
TILE_VALUES = 4  # mean red, green, blue and squared Laplacian


def halvings(plane: Array, size: int) -> int:
    """Return how often the plane can be halved and still cover `size` both ways."""
    return min(max((min(plane.shape) // size).bit_length() - 1, 0), MAX_HALVINGS)


def resize_plane(plane: Array, size: int) -> Array:
    # Halving is an exact box filter with a vectorised path: together ten times faster than
    # one general INTER_AREA, and as free of aliasing.
    for _ in range(halvings(plane, size)):
        height = plane.shape[0] // 2
        width = plane.shape[1] // 2
        even = plane[: 2 * height, : 2 * width]
        plane = cv2.resize(even, (width, height), interpolation=cv2.INTER_AREA)
    return cv2.resize(plane, (size, size), interpolation=cv2.INTER_AREA)


def preprocess(frame: Frame, area: Area, size: int) -> Array:
    """Return the area as a square RGB picture. Colour is converted last, on the fewest pixels."""
    return to_rgb([resize_plane(part, size) for part in frame.cut(area)], frame.colour)


def measure_tiles(picture: Array) -> Array:
    """Return the mean colour and the sharpness of each tile of a shrunk picture."""
    # Green holds the vessels, and clips last under strong light.
    green = cv2.extractChannel(picture, 1)
    laplacian = cv2.Laplacian(green, cv2.CV_32F, borderType=cv2.BORDER_REPLICATE)
    values = cv2.merge([picture.astype(np.float32), laplacian * laplacian])
    across = len(picture) // TILE
    return cv2.resize(values, (across, across), interpolation=cv2.INTER_AREA)


class Measures(NamedTuple):
    """What the published prefilters look at."""

    brightness: float
    sharpness: float
    redness: float


def measure(tiles: Array) -> Measures:
    """Measure the middle of the picture, where corners, text and insets seldom reach."""
    edge = len(tiles) // 6
    middle = tiles[edge : len(tiles) - edge, 2 * edge : len(tiles) - edge].reshape(-1, 4)
    red, green, blue, _ = middle.mean(axis=0).tolist()
    # The upper quartile: a dark lumen cannot lower it, and a few glints cannot raise it.
    quartile = 3 * len(middle) // 4
    sharpness = np.partition(middle[:, 3], quartile)[quartile]
    return Measures(red, float(sharpness), red / (red + green + blue + 1e-6))
