"""Screens as processors, recorders and reporting programs lay them out."""

import cv2
import numpy as np

from endoscore.edge.media.phantom import cut_corners
from endoscore.edge.scoring.frame import Area

WIDTH, HEIGHT = 1280, 720
MARGINS = [(255, 255, 255), (100, 100, 100), (0, 128, 128), (10, 20, 100), (240, 190, 180)]


def colour(rng):
    if rng.random() < 0.6:
        return MARGINS[rng.integers(len(MARGINS))]
    return tuple(rng.integers(0, 256, 3).tolist())


def paste(screen, picture, area, behind=(0, 0, 0)):
    """Lay a picture down with its corners cut."""
    shown = cut_corners(np.ones((area.height, area.width), np.uint8)) > 0
    screen[area.slices] = np.where(shown[..., None], cv2.resize(picture, area[2:]), behind)


def panel(screen, area, rng):
    paper = colour(rng)
    part = np.full((area.height, area.width, 3), paper, np.uint8)
    ink = (0, 0, 0) if sum(paper) > 380 else (255, 255, 255)
    for y in range(26, area.height, int(rng.integers(24, 90))):
        cv2.putText(part, "HANSEN METTE 010260-1234 Colonoscopy", (8, y), 0, 0.7, ink, 2)
    screen[area.slices] = part


def room(size=(240, 320)):
    """Return what a room camera sees: a face before a lit wall."""
    y, x = np.mgrid[: size[0], : size[1]]
    wall = np.dstack([110 + x // 4, 130 + y // 4, 150 + (x + y) // 9]).astype(np.uint8)
    cv2.ellipse(wall, (160, 120), (55, 75), 0, 0, 360, (224, 172, 140), -1)
    for eye in (138, 182):
        cv2.circle(wall, (eye, 100), 7, (40, 30, 30), -1)
    noise = np.random.default_rng(0).normal(0, 6, (size[0] // 8, size[1] // 8, 3))
    return (wall + cv2.resize(noise, size[::-1])).clip(0, 255).astype(np.uint8)


def _margins(screen, picture, area, rng, _):
    screen[:] = margin = colour(rng)
    paste(screen, picture, area, margin if rng.random() < 0.5 else (0, 0, 0))


def _gradient(screen, picture, area, rng, _):
    screen[:] = np.linspace((20, 40, 120), (150, 190, 230), HEIGHT)[:, None]
    paste(screen, picture, area)


def _side_panel(screen, picture, area, rng, _):
    panel(screen, Area(0, 0, area.x, int(rng.integers(300, HEIGHT + 1))), rng)


def _banners(screen, picture, area, rng, _):
    panel(screen, Area(0, 0, WIDTH, area.y), rng)
    panel(screen, Area(0, area.bottom, WIDTH, HEIGHT - area.bottom), rng)


def _thumbnails(screen, picture, area, rng, others):
    side = int(rng.integers(110, 190))
    for top in range(area.y, HEIGHT - side, side):
        paste(screen, others[rng.integers(len(others))], Area(area.right, top, side, side))


def _sub_screen(screen, picture, area, rng, others):
    paste(screen, others[rng.integers(len(others))], Area(area.x - 300, area.y + 330, 300, 260))


def _room_camera(screen, picture, area, rng, _):
    screen[Area(area.x - 320, area.y + int(rng.integers(300)), 320, 240).slices] = room()


SURROUNDINGS = {
    "margins": _margins,
    "gradient": _gradient,
    "side panel": _side_panel,
    "banners": _banners,
    "thumbnails": _thumbnails,
    "sub-screen": _sub_screen,
    "room camera": _room_camera,
}


def composed(picture, rng, kind=None, others=()):
    """Return a screen with that kind of thing beside this picture, and the picture's area."""
    area = Area(int(rng.integers(320, 340)), int(rng.integers(40, 70)), 740, 600)
    screen = np.zeros((HEIGHT, WIDTH, 3), np.uint8)
    paste(screen, picture, area)
    if kind:
        SURROUNDINGS[kind](screen, picture, area, rng, others)
    return screen, area


def side_by_side(left, right):
    screen = np.zeros((HEIGHT, WIDTH, 3), np.uint8)
    paste(screen, left, Area(20, 100, 620, 500))
    paste(screen, right, Area(640, 100, 620, 500))
    return screen
