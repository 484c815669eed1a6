"""Pictures of what a scope sees out of the body: rooms, people, cloth and test patterns."""

from functools import cache
from importlib.resources import files
from pathlib import Path

import cv2
import numpy as np
from numpy.random import Generator

from endoscore.calibration.data.corruptions import log_uniform, soften, some_colour
from endoscore.edge.media.stills import read_still
from endoscore.edge.media.textures import clouds
from endoscore.schema import Array

# Everyday photographs that come with these packages, all in the public domain or CC BY.
PHOTOGRAPHS = {
    "skimage.data": (
        *("astronaut.png", "brick.png", "camera.png", "chelsea.png", "coffee.png", "coins.png"),
        *("grass.png", "gravel.png", "motorcycle_left.png", "page.png", "rocket.jpg", "text.png"),
    ),
    "sklearn.datasets.images": ("china.jpg", "flower.jpg"),
}
SKIN_TONES = (235, 190, 170), (215, 160, 125), (165, 110, 80), (95, 60, 45), (225, 160, 150)


@cache
def _photographs() -> list[Array]:
    paths = [files(package) / name for package, names in PHOTOGRAPHS.items() for name in names]
    return [cv2.merge(read_still(Path(str(path))).planes) for path in paths]


def photograph(rng: Generator, size: int) -> Array:
    # The portrait comes up most, because a face is what must never be stored.
    photo = _photographs()[0 if rng.random() < 0.2 else rng.integers(len(_photographs()))]
    side = int(min(photo.shape[:2]) * rng.uniform(0.25, 1))
    y, x = (rng.integers(length - side + 1) for length in photo.shape[:2])
    crop = cv2.resize(photo[y : y + side, x : x + side], (size, size), interpolation=cv2.INTER_AREA)
    cast = some_colour(rng, (1, 1, 1), (1, 1, 1), (1.2, 0.8, 0.65), (0.8, 1, 1.1))
    return crop * cast


def clutter(rng: Generator, size: int) -> Array:
    """Overlapping flat shapes, which have the statistics of a room."""
    canvas = np.zeros((size, size, 3), np.float32)
    palette = rng.uniform(30, 240, (6, 1)) * rng.lognormal(0, rng.uniform(0.05, 0.4), (6, 3))
    for reach in sorted((log_uniform(rng, 6, 400) for _ in range(30)), reverse=True):
        box = (
            tuple(rng.uniform(0, size, 2)),
            (reach, reach * rng.uniform(0.05, 1)),
            rng.uniform(0, 180),
        )
        colour = tuple(palette[rng.integers(6)] * rng.uniform(0.7, 1.2))
        cv2.fillPoly(canvas, [cv2.boxPoints(box).astype(np.int32)], colour)
    return canvas * (1 + 0.12 * clouds(rng, size, 90))[..., None]


def skin(rng: Generator, size: int) -> Array:
    """Dry, matt skin with pores and hairs, before a room."""
    shade = 1 + 0.1 * clouds(rng, size, 130) + rng.uniform(0.01, 0.04) * clouds(rng, size, 1.5)
    limb = some_colour(rng, *SKIN_TONES) * shade[..., None]
    for _ in range(int(log_uniform(rng, 3, 250))):
        headings = rng.uniform(0, 7) + np.cumsum(rng.normal(0, 0.3, 7))
        hair = rng.uniform(0, size, 2) + np.cumsum(4 * np.c_[np.cos(headings), np.sin(headings)], 0)
        darker = (limb[0, 0] * rng.uniform(0.3, 0.8)).tolist()
        cv2.polylines(limb, [hair.astype(np.int32)], False, darker)
    outline = np.zeros((size, size), np.uint8)
    axes = size * rng.uniform(0.6, 1.3), size * rng.uniform(0.9, 3)
    cv2.ellipse(
        outline, (tuple(rng.uniform(0.4, 0.6, 2) * size), axes, rng.uniform(0, 180)), (1,), -1
    )
    return soften(np.where(outline[..., None], limb, clutter(rng, size)), 0.6)


def test_pattern(rng: Generator, size: int) -> Array:
    rows = rng.choice([1, 1, 2, 4])
    columns = rng.integers(1, 9)
    bars = rng.integers(2, size=(rows, columns, 3)).astype(np.float32) * rng.uniform(170, 255)
    return cv2.resize(bars, (size, size), interpolation=cv2.INTER_NEAREST)


def out_of_body(rng: Generator, size: int) -> Array:
    draw = (photograph, clutter, skin, test_pattern)[rng.choice(4, p=[0.55, 0.15, 0.23, 0.07])]
    scene = draw(rng, size).astype(np.float32)
    if rng.random() < 0.5:  # a scope is short-sighted, and lights only what is near
        y, x = np.mgrid[-1 : 1 : size * 1j, -1 : 1 : size * 1j]
        falloff = np.exp(-rng.uniform(0, 0.9) * (x * x + y * y))[..., None]
        scene = soften(scene, log_uniform(rng, 0.4, 4)) * falloff * rng.uniform(0.6, 1.3)
    return scene.clip(0, 255).astype(np.uint8)
