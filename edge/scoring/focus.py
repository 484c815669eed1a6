"""How sharp a photograph is, whatever its brightness and however little it shows."""

import cv2
import numpy as np

from endoscore.schema import Array


def middle_of(picture: Array) -> Array:
    """Leave out the rim, where a scale bar, a ruler or the background lies."""
    down, across = (side // 8 for side in picture.shape[:2])
    return picture[down : -down or None, across : -across or None]


def crispness(plane: Array) -> float:
    """Return how much a slight blur weakens the strongest edges. Near 1, they were soft."""

    def slopes(sigma: float) -> Array:
        smooth = cv2.GaussianBlur(plane.astype(np.float32), (0, 0), sigma)
        return np.array(
            [cv2.Sobel(smooth, -1, *axis)[::2, ::2].ravel() for axis in ((1, 0), (0, 1))]
        )

    fine = slopes(0.8)
    coarse = slopes(3.0)
    energy = (coarse * coarse).sum(axis=0)
    edges = np.argpartition(-energy, count := len(energy) // 50)[: count + 1]
    # Measured along the coarse edge, so that a dark picture's noise does not pass for detail.
    return float((fine * coarse)[:, edges].sum() / (energy[edges].sum() + 1e-9))
