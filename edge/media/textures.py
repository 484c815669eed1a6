"""Random patterns for drawn pictures."""

import cv2
import numpy as np

from endoscore.schema import Array


def clouds(rng: np.random.Generator, size: int, grain: float) -> Array:
    """Return smooth noise of unit spread that tiles, with blobs about `grain` pixels across."""
    work = size if grain < 12 else size // 4  # coarse noise needs few samples
    frequency = np.hypot(*np.meshgrid(np.fft.rfftfreq(work), np.fft.fftfreq(work)))
    falloff = (1 + (frequency * 2 * grain * work / size) ** 2) ** -1.6
    field = np.fft.irfft2(np.fft.rfft2(rng.standard_normal((work, work))) * falloff, (work, work))
    field = ((field - field.mean()) / field.std()).astype(np.float32)
    return cv2.resize(field, (size, size), interpolation=cv2.INTER_CUBIC)


def patches(
    rng: np.random.Generator, size: int, grain: float, share: float, softness: float = 0.3
) -> Array:
    """Return a mask from 0 to 1 whose blobs cover about `share` of the square."""
    field = clouds(rng, size, grain)
    level = np.float32(np.quantile(field[::3, ::3], 1 - share))
    return np.clip((field - level) / np.float32(softness) + 0.5, 0, 1)


def blend(picture: Array, paint: Array | tuple[float, ...], mask: Array) -> Array:
    """Lay a colour or another picture over a float picture, where the mask is 1."""
    return picture + (np.asarray(paint, np.float32) - picture) * mask[..., None]
