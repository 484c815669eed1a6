"""Changes to a picture that the starter is measured on, and never trained on."""

import cv2
import numpy as np
from numpy.random import Generator

from endoscore.calibration.data import corruptions
from endoscore.edge.media.textures import blend, clouds, patches
from endoscore.schema import Array


def _zoom_blur(rng: Generator, picture: Array) -> Array:
    size = len(picture)
    reach = rng.uniform(0.25, 0.6)
    zooms = (cv2.getRotationMatrix2D((size / 2,) * 2, 0, 1 + reach * t / 11) for t in range(12))
    return np.mean([cv2.warpAffine(picture, zoom, (size, size)) for zoom in zooms], axis=0)


def _fog(rng: Generator, picture: Array) -> Array:
    density = np.clip(rng.uniform(0.7, 0.9) + 0.05 * clouds(rng, len(picture), 90), 0, 1)
    return blend(corruptions.soften(picture, 1.5), (200, 185, 180), density)


def _green_bile(rng: Generator, picture: Array) -> Array:
    pool = patches(rng, len(picture), 120, rng.uniform(0.5, 0.9), 0.4)
    return blend(picture, picture * np.array([0.45, 0.85, 0.2], np.float32), pool)


def _torn_signal(rng: Generator, picture: Array) -> Array:
    shifts = np.repeat(rng.integers(-50, 50, len(picture) // 4), 4)
    torn = np.array([np.roll(row, shift, 0) for row, shift in zip(picture, shifts, strict=True)])
    return torn + rng.normal(0, 35, picture.shape)


def _blocks(rng: Generator, picture: Array) -> Array:
    coarse = cv2.resize(picture, (int(rng.integers(10, 24)),) * 2, interpolation=cv2.INTER_AREA)
    return cv2.resize(coarse, picture.shape[:2], interpolation=cv2.INTER_NEAREST)


# Kinds that are never trained on, then kinds that are, at strengths that are not.
UNSEEN_CORRUPTIONS: dict[str, corruptions.Corruption] = {
    "zoom blur": _zoom_blur,
    "fogged lens": _fog,
    "green bile": _green_bile,
    "torn signal": _torn_signal,
    "decoder blocks": _blocks,
    "weaker blur": lambda rng, picture: corruptions.soften(picture, rng.uniform(2.0, 2.4)),
    "stronger blur": lambda rng, picture: corruptions.soften(picture, rng.uniform(13, 20)),
    "weaker darkness": lambda rng, picture: picture * rng.uniform(31, 38) / picture[..., 0].mean(),
}


def with_inset(picture: Array) -> Array:
    size = len(picture)
    return cv2.rectangle(
        picture.copy(), (0, size * 69 // 100), (size // 3, size), (16, 165, 135), -1
    )


def with_date(picture: Array) -> Array:
    size = len(picture)
    white = (235, 235, 235)
    origin = (size // 30, size // 4)
    scale = size / 730
    return cv2.putText(picture.copy(), "14/03/2019", origin, 0, scale, white, 1, cv2.LINE_AA)
