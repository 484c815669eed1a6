"""A drawn colon on a processor's screen: the demo, and the field engineer's test source."""

from functools import cache
from typing import NamedTuple

import cv2
import numpy as np

from endoscore.edge.media.textures import blend, clouds, patches
from endoscore.edge.scoring.frame import Area
from endoscore.schema import Array

TEXTURE = 768
VIEW_WIDTH, VIEW_HEIGHT = 600, 480
SWAY = 70  # pixels of the view
TEXTURE_ROWS_PER_S = 34
FADE_S = 0.4


class Scene(NamedTuple):
    """A part of the phantom's script."""

    seconds: float
    inflammation: int  # what is drawn, from 0 to 3; the model is never told
    fault: str = ""


SCRIPT = (
    Scene(6, 0),
    Scene(2, 0, "blur"),
    Scene(5, 1),
    Scene(2, 1, "wall contact"),
    Scene(5, 2),
    Scene(6, 3),
    Scene(2, 3, "dark"),
)
DURATION_S = sum(scene.seconds for scene in SCRIPT)


def _vessels(rng: np.random.Generator, count: int) -> Array:
    """Draw branching vessels, wrapped at the edges so that the texture tiles."""
    canvas = np.zeros((3 * TEXTURE, 3 * TEXTURE), np.uint8)
    branches = [
        (rng.uniform(TEXTURE, 2 * TEXTURE, 2), rng.uniform(0, 2 * np.pi), 3) for _ in range(count)
    ]
    while branches:
        start, heading, order = branches.pop()
        headings = heading + np.cumsum(rng.normal(0, 0.35, 5 + 5 * order))
        path = start + np.cumsum(4 * np.column_stack([np.cos(headings), np.sin(headings)]), axis=0)
        shade = (100 + 50 * order,)
        cv2.polylines(canvas, [path.astype(np.int32)], False, shade, max(order - 1, 1), cv2.LINE_AA)
        for fork in rng.integers(len(path), size=3 if order > 1 else 0):
            branches.append((path[fork], headings[fork] + rng.choice([-0.9, 0.9]), order - 1))
    wrapped = canvas.reshape(3, TEXTURE, 3, TEXTURE).max(axis=(0, 2))
    return cv2.GaussianBlur(wrapped.astype(np.float32) / 255, (0, 0), 0.8)


@cache
def _wall(inflammation: int, seed: int) -> Array:
    """Return the unrolled bowel wall: around the bowel across, and along it downwards."""
    rng = np.random.default_rng([seed, inflammation])

    def of(*by_inflammation: float) -> float:
        return by_inflammation[inflammation]

    def spots(grain: float, share: float, softness: float = 0.5) -> Array:
        return patches(rng, TEXTURE, grain, share, softness) * (share > 0)

    base = (of(232, 230, 226, 205), of(158, 140, 122, 98), of(122, 110, 100, 80))
    wall = np.full((TEXTURE, TEXTURE, 3), base, np.float32)
    wall = blend(wall, (205, 84, 72), spots(30, 0.4, 2.5) * of(0.12, 0.4, 0.55, 0.7))
    wall = blend(wall, (178, 62, 58), _vessels(rng, 60) * of(0.6, 0.25, 0, 0))
    wall = blend(wall, (190, 58, 50), spots(3, of(0, 0.04, 0.2, 0.2), 1.5) * of(0, 0.35, 0.5, 0.5))
    wall = blend(wall, (236, 200, 172), spots(6, of(0, 0, 0.03, 0.03), 1.2) * 0.6)
    # An ulcer is a few wide beds of slough, with a red rim and blood at its edges.
    ulcers = spots(70, of(0, 0, 0, 0.45), 0.35) * (1 - 0.7 * spots(9, 0.12, 1.5))
    wall = blend(wall, (150, 30, 26), np.clip(cv2.GaussianBlur(ulcers, (0, 0), 9) * 1.8, 0, 0.8))
    mottling = 1 + 0.09 * clouds(rng, TEXTURE, 14) + 0.05 * clouds(rng, TEXTURE, 4)
    wall = blend(wall, np.array([214, 186, 150], np.float32) * mottling[..., None], ulcers * 0.92)
    wall = blend(wall, (120, 16, 14), spots(34, of(0, 0, 0.004, 0.14), 1.2) * 0.85)

    # Folds: a slow rise to each crest, and a shadow behind it. Swelling flattens them.
    along = np.arange(TEXTURE, dtype=np.float32)[:, None] + 9 * clouds(rng, TEXTURE, 160)
    rise = along * 5 / TEXTURE % 1
    folds = np.minimum(rise / 0.94, (1 - rise) / 0.06) - 0.6
    relief = np.gradient(clouds(rng, TEXTURE, 9), axis=0) * of(0.03, 0.08, 0.16, 0.25)
    wall *= (1 + of(0.4, 0.3, 0.22, 0.2) * folds + relief)[..., None]
    glints = spots(of(5, 4, 3, 3), of(0.01, 0.025, 0.04, 0.04), 0.3) * spots(60, 0.3, 1)
    wall = blend(wall, (290, 290, 290), glints)
    return np.tile(np.clip(wall, 0, 255).astype(np.uint8), (2, 1, 1))


@cache
def _tunnel() -> tuple[Array, Array, Array]:
    """Return where each pixel meets the wall and how it is lit, with room around for sway."""
    y, x = np.mgrid[: VIEW_HEIGHT + 2 * SWAY, : VIEW_WIDTH + 2 * SWAY].astype(np.float32)
    x = x / VIEW_HEIGHT - 0.85
    y = y / VIEW_HEIGHT - 0.55
    angle = np.arctan2(y, x)
    radius = np.hypot(x, y) * (1 + 0.08 * np.sin(3 * angle) + 0.05 * np.cos(2 * angle)) + 1e-3
    around = (angle / (2 * np.pi) + 0.5) * 2 * TEXTURE
    along = np.clip(240 * np.log(1.4 / (radius + 0.02)), 0, TEXTURE - 1)
    light = (radius**2 / (radius**2 + 0.025) * (1.06 - 0.3 * radius**2))[..., None]
    light = np.clip(light, 0, 1) ** np.array([0.85, 1.05, 1.15], np.float32)  # shadows are redder
    return around, along, (255 * light).astype(np.uint8)


def scene_at(seconds: float) -> tuple[int, float]:
    """Return the index of the scene that is playing, and for how long it has been."""
    seconds %= DURATION_S
    for index, scene in enumerate(SCRIPT):
        if seconds < scene.seconds:
            return index, seconds
        seconds -= scene.seconds
    return 0, 0.0


def _look(scene: Scene, seconds: float, seed: int) -> Array:
    x, y = (round(SWAY * (1 + np.sin(rate * seconds + seed))) for rate in (0.7, 0.53))
    window = Area(x, y, VIEW_WIDTH, VIEW_HEIGHT).slices
    around, along, light = (part[window] for part in _tunnel())
    travelled = round(seconds * TEXTURE_ROWS_PER_S) % TEXTURE
    wall = _wall(scene.inflammation, seed)[TEXTURE - travelled :][:TEXTURE]
    view = cv2.remap(wall, around, along, cv2.INTER_LINEAR, borderMode=cv2.BORDER_WRAP)
    view = cv2.multiply(view, light, scale=1 / 255)
    if scene.fault == "blur":
        return cv2.blur(cv2.blur(view, (41, 25)), (25, 41))
    if scene.fault == "wall contact":
        tissue = np.full_like(view, (215, 72, 52))
        return cv2.addWeighted(cv2.blur(view, (81, 81)), 0.25, tissue, 0.75, 0)
    return cv2.convertScaleAbs(view, alpha=0.1) if scene.fault == "dark" else view


def view_at(seconds: float, seed: int = 0) -> Array:
    """Return what the scope sees, in RGB. The script repeats for ever."""
    index, elapsed = scene_at(seconds)
    view = _look(SCRIPT[index], seconds, seed)
    if elapsed < FADE_S <= seconds:
        before = _look(SCRIPT[index - 1], seconds, seed)
        view = cv2.addWeighted(view, elapsed / FADE_S, before, 1 - elapsed / FADE_S, 0)
    return view


def cut_corners(picture: Array, share: float = 1 / 7) -> Array:
    """Blacken the corners in place, as a processor does."""
    height, width = picture.shape[:2]
    cut = round(height * share)
    corners = [
        np.array([(x, y), (abs(x - cut), y), (x, abs(y - cut))])
        for x in (0, width)
        for y in (0, height)
    ]
    return cv2.fillPoly(picture, corners, (0, 0, 0))


def screen_at(seconds: float, height: int = 720) -> Array:
    """Return the whole 16:9 screen, in RGB, marked as synthetic."""
    screen = np.zeros((height, height * 16 // 9, 3), np.uint8)
    width = height * VIEW_WIDTH // VIEW_HEIGHT
    left = screen.shape[1] - width - height // 54
    screen[:, left : left + width] = cut_corners(cv2.resize(view_at(seconds), (width, height)))
    clock = f"{int(seconds // 60):02}:{int(seconds % 60):02}"
    for row, line in enumerate(("SYNTHETIC PHANTOM", "not a patient", clock)):
        origin = height // 30, height * (2 + row) // 22
        font = cv2.FONT_HERSHEY_SIMPLEX
        weight = max(height // 400, 1)
        cv2.putText(screen, line, origin, font, height / 900, (235,) * 3, weight, cv2.LINE_AA)
    return screen


def prepare() -> None:
    """Draw the textures now, so that no frame has to wait for one."""
    for scene in SCRIPT:
        _look(scene, 0, 0)
