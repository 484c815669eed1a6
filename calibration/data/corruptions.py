"""Corrupt real stills in the ways that a colonoscopy does, to teach the view head.

Each function takes a square float RGB picture. Strengths start where a clinician would no
longer grade the view.
"""

from collections.abc import Callable

import cv2
import numpy as np
from numpy.random import Generator

from endoscore.edge.media.textures import blend, clouds, patches
from endoscore.schema import Array

Corruption = Callable[[Generator, Array], Array]

STOOL_COLOURS = (215, 165, 45), (185, 130, 40), (120, 75, 25), (125, 115, 35), (60, 55, 25)


def soften(picture: Array, sigma: float) -> Array:
    return cv2.GaussianBlur(picture, (0, 0), sigma)


def as_jpeg(picture: Array, quality: int) -> Array:
    """Return an 8-bit picture as it is after being saved and opened again."""
    encoded = cv2.imencode(".jpg", picture[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, quality])[1]
    return np.asarray(cv2.imdecode(encoded, cv2.IMREAD_COLOR))[..., ::-1].copy()


def log_uniform(rng: Generator, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def lighting(picture: Array) -> Array:
    """Return how strongly the scope lights each part, so that what is added looks lit too."""
    return soften(picture[..., 0], 7)[..., None] / 200


def some_colour(rng: Generator, *colours: tuple[float, float, float]) -> Array:
    """Return a mixture of the colours, a little off."""
    mixture = rng.dirichlet(np.full(len(colours), 0.4)) @ np.array(colours)
    return (mixture * rng.normal(1, 0.04, 3)).astype(np.float32)


def blur(rng: Generator, picture: Array) -> Array:
    kind = rng.integers(4)
    if kind == 0:
        return soften(picture, log_uniform(rng, 2.4, 12))
    if kind == 1:  # a smear on the lens
        smear = patches(rng, len(picture), 120, rng.uniform(0.8, 0.97), 0.6)
        return blend(picture, soften(picture, log_uniform(rng, 3.5, 12)), smear)
    radius = round(log_uniform(rng, 5, 16) if kind == 2 else log_uniform(rng, 8, 34))
    kernel = np.zeros((2 * radius + 1,) * 2, np.float32)
    if kind == 2:  # out of focus
        cv2.circle(kernel, (radius, radius), radius, (1,), -1)
    else:  # moving
        angle = rng.uniform(0, np.pi)
        reach = np.rint(radius * np.array([np.cos(angle), np.sin(angle)])).astype(int)
        cv2.line(
            kernel, tuple(radius - reach), tuple(radius + reach), (1,), int(rng.integers(1, 4))
        )
    return cv2.filter2D(picture, -1, kernel / kernel.sum())


def wall_contact(rng: Generator, picture: Array) -> Array:
    size = len(picture)
    side = int(size * rng.uniform(0.1, 0.5))
    x, y = rng.integers(size // 6, size * 5 // 6 - side, 2)
    close = soften(
        cv2.resize(picture[y : y + side, x : x + side], (size, size)), rng.uniform(4, 14)
    )
    tissue = some_colour(rng, (215, 60, 40), (235, 110, 60), (150, 30, 25), (235, 135, 115))
    tissue = tissue * (1 + rng.uniform(0.02, 0.18) * clouds(rng, size, 140))[..., None]
    pressed = close + (tissue - close) * rng.uniform(0.2, 0.9)
    return blend(soften(picture, 2), pressed, patches(rng, size, 160, rng.uniform(0.8, 1), 0.7))


def dark(rng: Generator, picture: Array) -> Array:
    gain = rng.uniform(5, 30) / picture[..., 0].mean()
    noise = rng.normal(0, rng.uniform(0, 2), picture.shape).astype(np.float32)
    return picture * gain * np.exp(0.25 * clouds(rng, len(picture), 150))[..., None] + noise


def glare(rng: Generator, picture: Array) -> Array:
    if rng.random() < 0.5:
        level = np.quantile(picture[::4, ::4, 1], rng.uniform(0.2, 0.55))
        offset = rng.uniform(0, 100)
        return picture * (250 - offset) / max(level, 20) + offset
    flare = patches(rng, len(picture), 130, rng.uniform(0.55, 0.9), rng.uniform(0.5, 1.5))
    return blend(picture, picture * 3 + 190, flare)


def _bubbles(rng: Generator, picture: Array) -> Array:
    size = len(picture)
    froth = patches(rng, size, 90, rng.uniform(0.4, 0.95), 0.5)
    tint = some_colour(rng, (225, 215, 195), (215, 190, 110), (225, 180, 160))
    picture = blend(picture, tint * lighting(picture), froth * rng.uniform(0.15, 0.6))
    rims, bodies, glints = np.zeros((3, size, size), np.uint8)
    typical = log_uniform(rng, 3, 16)
    for x, y in rng.integers(size, size=(int(rng.uniform(0.25, 0.6) * (size / typical) ** 2), 2)):
        if froth[y, x] > 0.5:
            radius = int(typical * rng.lognormal(0, 0.45)) + 1
            cv2.circle(rims, (x, y), radius, (0,), -1)
            cv2.circle(rims, (x, y), radius, (int(rng.integers(90, 255)),), 1, cv2.LINE_AA)
            cv2.circle(bodies, (x, y), radius, (int(rng.integers(255)),), -1, cv2.LINE_AA)
            for side in (-1, 1)[: rng.integers(3)]:
                spot = (x + side * radius // 4, y - radius // 4)
                cv2.circle(glints, spot, radius // 8, (255,), -1, cv2.LINE_AA)
    seen_through = soften(picture, 2) * rng.uniform(0.65, 1.1)
    picture = blend(picture, seen_through, bodies / np.float32(255))
    picture = blend(picture, tint * lighting(picture) * 1.15, rims / np.float32(330))
    return soften(blend(picture, (255, 255, 255), glints / np.float32(255)), rng.uniform(0.4, 1))


def water(rng: Generator, picture: Array) -> Array:
    if rng.random() < 0.6:
        return _bubbles(rng, picture)
    size = len(picture)
    y, x = np.mgrid[:size, :size].astype(np.float32)
    grain = rng.uniform(18, 50)
    swell = rng.uniform(6, 16)
    ripple = clouds(rng, size, grain)
    moved = x + swell * ripple, y + swell * clouds(rng, size, grain)
    washed = cv2.remap(picture, *moved, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT)
    haze = some_colour(rng, (205, 195, 185), (200, 170, 120), (205, 160, 145))
    murk = np.clip(rng.uniform(0.3, 0.65) + 0.15 * ripple, 0, 0.9)
    washed = blend(soften(washed, rng.uniform(1.5, 4)), haze, murk)
    return blend(washed, (255, 255, 255), patches(rng, size, 14, rng.uniform(0.001, 0.04), 0.8))


def stool(rng: Generator, picture: Array, covered: tuple[float, float] = (0.35, 0.97)) -> Array:
    size = len(picture)
    lumps = clouds(rng, size, log_uniform(rng, 6, 40))
    relief = np.gradient(lumps, axis=int(rng.integers(2)))
    solid = rng.random()  # from a pool of liquid to formed stool
    shade = 1 + solid * (0.1 * lumps + 0.12 * relief / relief.std())
    matter = blend(
        np.full_like(picture, some_colour(rng, *STOOL_COLOURS)),
        some_colour(rng, *STOOL_COLOURS),
        patches(rng, size, 25, 0.4, 2),
    )
    for _ in range(2):
        crumbs = patches(rng, size, rng.uniform(2, 7), rng.uniform(0.002, 0.12), 0.6)
        matter = blend(matter, some_colour(rng, *STOOL_COLOURS) * rng.uniform(0.6, 1.35), crumbs)
    matter *= shade[..., None] * lighting(picture) * rng.uniform(0.7, 1.15)
    field = clouds(rng, size, rng.uniform(50, 160)) + solid * 0.4 * clouds(rng, size, 8)
    edge = np.quantile(field[::3, ::3], 1 - rng.uniform(*covered))
    cover = np.clip((field - edge) / log_uniform(rng, 0.08, 0.9) + 0.5, 0, 1).astype(np.float32)
    stained = picture * np.array([1, 1, rng.uniform(0.65, 1)], np.float32)
    soiled = blend(stained, matter, cover * rng.uniform(0.8, 1))
    return blend(soiled, picture, np.clip((picture[..., 2] - 190) / 40, 0, 1))  # keep the glints


def light_stool(rng: Generator, picture: Array) -> Array:
    """Flecks and a small pool, which leave the view readable."""
    flecked = patches(rng, len(picture), log_uniform(rng, 4, 25), rng.uniform(0.005, 0.08), 0.5)
    flecked *= patches(rng, len(picture), 120, rng.uniform(0.3, 1), 1)
    picture = blend(picture, some_colour(rng, *STOOL_COLOURS) * lighting(picture), flecked)
    return stool(rng, picture, covered=(0.0, 0.15))


def dye(rng: Generator, picture: Array) -> Array:
    size = len(picture)
    inks = (0.35, 0.85, 1.1), (0.3, 0.8, 0.85), (0.65, 0.8, 0.85), (0.35, 0.5, 1), (0.6, 0.5, 0.9)
    grey = picture.mean(axis=2)
    inked = grey[..., None] * some_colour(rng, *inks) * rng.uniform(0.6, 1.3)
    if rng.random() < 0.7:  # injected: one swelling, in view
        y, x = np.mgrid[:size, :size].astype(np.float32) / size
        centre = rng.uniform(0.35, 0.65, 2)
        distance = np.hypot(x - centre[0], y - centre[1]) + 0.05 * clouds(rng, size, 50)
        stain = np.clip((rng.uniform(0.2, 0.6) - distance) / rng.uniform(0.04, 0.25) + 0.4, 0, 1)
        stain *= 1 - patches(rng, size, 60, rng.uniform(0.01, 0.3))  # a polyp stays pink
    else:  # sprayed: it pools in the grooves
        grooves = np.clip(0.7 + (soften(grey, 4) - grey) / 14, 0, 1)
        stain = grooves * patches(rng, size, 90, rng.uniform(0.45, 1), 1)
    return blend(picture, inked, (stain * rng.uniform(0.7, 1)).astype(np.float32))


def narrow_band(rng: Generator, picture: Array) -> Array:
    """Processors show the green band as red, and the blue band as green and blue."""
    _, green, blue = cv2.split(picture)
    blue = (blue * green.mean() / blue.mean() + green) / 2
    vessels = (blue - soften(blue, 5)) * rng.uniform(0, 0.8)
    shift = rng.uniform(0, 14) * clouds(rng, len(picture), 70) * green / 128
    bands = cv2.merge([green + shift.astype(np.float32), blue + vessels, blue + vessels])
    cast = some_colour(rng, (1.12, 1, 0.8), (0.9, 1.05, 0.92), (1.02, 1, 0.9))
    return bands * cast * rng.uniform(85, 150) / green.mean()


def instrument(rng: Generator, picture: Array) -> Array:
    """Draw forceps, a needle or a snare, reaching from the edge to near the middle."""
    size = len(picture)
    tip = rng.uniform(0.4, 0.6, 2) * size
    angle = rng.uniform(0, 2 * np.pi)
    y, x = np.mgrid[:size, :size].astype(np.float32)
    along = (x - tip[0]) * np.cos(angle) + (y - tip[1]) * np.sin(angle)
    across = (y - tip[1]) * np.cos(angle) - (x - tip[0]) * np.sin(angle)
    radius = rng.uniform(6, 15) + along.clip(0) * rng.uniform(0.04, 0.17)
    roundness = np.sqrt(np.clip(1 - (across / radius) ** 2, 0, 1))
    steel = (170, 160, 155)
    sheaths = [(235, 230, 220), (50, 90, 190), (45, 45, 50), (60, 150, 90)]
    jaws = rng.uniform(5, 60)
    sheath = some_colour(rng, steel, steel, *sheaths)
    body = np.where((along < jaws)[..., None], steel, sheath)
    coil = 1 + rng.uniform(0, 0.3) * np.sin(along * rng.uniform(0.6, 2)) * (along > jaws)
    metal = 1 + 0.35 * clouds(rng, size, 7) * (along < jaws)
    shine = rng.uniform(30, 160) * np.exp(-((across / radius - rng.uniform(-0.5, 0.5)) ** 2) * 30)
    body = body * ((0.3 + 0.7 * roundness) * coil * metal)[..., None] + shine[..., None]
    body = body * (1 - rng.uniform(0, 0.5) * np.array([0, 0.4, 0.5]))  # it mirrors the wall
    shape = (np.hypot(across, np.minimum(along, 0) / 1.5) < radius).astype(np.float32)
    if rng.random() < 0.3:
        reach = rng.uniform(25, 60)
        loop = np.hypot(along / reach + 1, across / reach * rng.uniform(1.1, 2))
        shape = np.maximum(shape, np.abs(loop - 1) < 0.03)
    shadowed = picture * (1 - 0.5 * soften(shape, 7))[..., None]
    return blend(shadowed, soften(body.astype(np.float32), rng.uniform(0.5, 2)), soften(shape, 1))


CORRUPTIONS: dict[str, Corruption] = {
    "blur": blur,
    "wall contact": wall_contact,
    "dark": dark,
    "glare": glare,
    "water or bubbles": water,
    "stool": stool,
    "dye": dye,
    "narrow-band light": narrow_band,
    "instrument": instrument,
}


def corrupt(rng: Generator, picture: Array, fault: Corruption) -> Array:
    """Apply a fault to an 8-bit picture, and leave its black corners black."""
    corrupted = np.clip(fault(rng, picture.astype(np.float32)), 0, 255)
    black = cv2.medianBlur(cv2.inRange(picture, (0, 0, 0), (16, 16, 16)), 9)
    return blend(corrupted, picture, soften(black / np.float32(255), 0.7)).astype(np.uint8)
