"""RIC-LBP: rotation-invariant co-occurrence of adjacent local binary patterns (Nosaka et al.)."""

from math import ceil, sqrt

import cv2
import numpy as np

from endoscore.schema import Array

SCALES = ((1, 2), (2, 4), (4, 8))  # a pattern's radius, and the interval between the two
DIRECTIONS = ((0, 1), (1, 1), (1, 0), (1, -1), (0, -1), (-1, -1), (-1, 0), (-1, 1))
BINS = 136

_FIRST, _SECOND = np.divmod(np.arange(256), 16)
_TURNED = 4 * (np.arange(16) % 4) + np.arange(16) // 4
_KEYS = np.minimum(16 * _FIRST + _SECOND, 16 * _TURNED[_SECOND] + _TURNED[_FIRST])
BIN_OF_PAIR = np.unique(_KEYS, return_inverse=True)[1]


def _step(direction: int, length: int) -> tuple[int, int]:
    length = ceil(length / sqrt(2)) if direction % 2 else length
    down, across = DIRECTIONS[direction % 8]
    return down * length, across * length


def _inner(plane: Array, margin: int, step: tuple[int, int] = (0, 0)) -> Array:
    (down, across) = step
    (height, width) = plane.shape
    return plane[margin + down : height - margin + down, margin + across : width - margin + across]


def pair_counts(plane: Array, radius: int, interval: int) -> Array:
    centre = _inner(plane, radius)
    bits = [(_inner(plane, radius, _step(at, radius)) > centre).view(np.uint8) for at in range(8)]
    counts = np.zeros(256)
    for facing in range(4):
        pattern = 8 * bits[facing - 2] + 4 * bits[facing] + 2 * bits[facing + 2] + bits[facing + 4]
        pairs = 16 * _inner(pattern, interval) + _inner(pattern, interval, _step(facing, interval))
        counts += cv2.calcHist([pairs], [0], None, [256], [0, 256]).ravel()
    return np.bincount(BIN_OF_PAIR, counts, BINS)


def describe(green: Array, sigma: float, amount: float) -> Array:
    """Return the 408 values of a field, after an unsharp mask. Each scale's add up to 1."""
    enhanced = cv2.addWeighted(
        green, 1 + amount, cv2.GaussianBlur(green, (0, 0), sigma), -amount, 0
    )
    histograms = [pair_counts(enhanced, *scale) for scale in SCALES]
    return np.concatenate([counts / counts.sum() for counts in histograms]).astype(np.float32)
