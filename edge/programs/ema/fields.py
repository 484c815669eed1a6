"""Which fields of a microscope can be read, and what a model takes of them."""

import cv2
import numpy as np

from endoscore.edge.programs.ema.manifest import EmaManifest
from endoscore.edge.programs.ema.texture import describe
from endoscore.edge.scoring.focus import crispness, middle_of
from endoscore.schema import Array

INPUT_SIZE = 224
UNSHARP = (2.0, 1.0)
MIN_SIDE = 128
MIN_STRUCTURE, MIN_OVER_NOISE = 0.5, 1.5  # in levels of 255, and against the camera's own noise
LIGHTING_SIDE = 41
MAX_NOISE = 2.0  # more than a camera adds, so it is fine texture
MAX_SATURATED = 0.1
MIN_CRISPNESS = 1.3
FULL_SCALES = [np.float32(2**bits - 1) / np.float32(257) for bits in (10, 12, 14)]


def gain_of(green: Array) -> int:
    """Return 16 for a 12-bit camera's values in a 16-bit file, and otherwise 1."""
    return 16 if green.max() <= FULL_SCALES[1] and (green[::16, ::16] % 1).any() else 1


def why_unreadable(green: Array) -> str:
    """Nothing here goes by brightness, because a true negative is dark."""
    if min(green.shape) < MIN_SIDE:
        return f"too small: under {MIN_SIDE} pixels. Save the whole field."
    brightest = green.max()
    full_scale = brightest if brightest in FULL_SCALES else 253  # many cameras fill fewer bits
    if np.mean(green[::4, ::4] >= full_scale) > MAX_SATURATED:
        return "saturated. Photograph it again with the usual exposure."
    half = cv2.resize(middle_of(green), None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    smooth = cv2.GaussianBlur(half, (0, 0), 2)
    lighting = cv2.blur(smooth, (LIGHTING_SIDE, LIGHTING_SIDE))
    structure = np.quantile(np.abs(smooth - lighting)[::3, ::3], 0.995)
    noise = np.median(np.abs(half - smooth)[::3, ::3])
    if structure < max(MIN_STRUCTURE / gain_of(green), MIN_OVER_NOISE * min(noise, MAX_NOISE)):
        return "blank. Check that the section is in the field, and that the lamp is on."
    return (
        "out of focus. Focus, and photograph it again." if crispness(half) < MIN_CRISPNESS else ""
    )


def network_input(green: Array, size: int) -> Array:
    small = cv2.resize(green, (size, size), interpolation=cv2.INTER_AREA)
    return cv2.merge([255 * np.sqrt(small / 255)] * 3)  # the root lifts a faint pattern


def model_input(green: Array, manifest: EmaManifest) -> Array:
    if manifest.method == "network":
        return network_input(green, manifest.input_size)
    return describe(green, *manifest.unsharp)
