"""Find the endoscopic picture, and the scope-position inset, on a processor's screen."""

from collections import deque
from functools import reduce
from typing import NamedTuple

import cv2
import numpy as np

from endoscore.edge.scoring.burned_in_text import EarlierScreens
from endoscore.edge.scoring.frame import Area, Frame, to_rgb
from endoscore.schema import Array

THUMBNAIL_ROWS = 128
LIT = 14  # how far from the background a pixel must be, above any noise in the margins
MAX_BACKGROUND = 80
TEXT_SHARE = 1 / 18  # of the screen's height: anything thinner is text
MIN_PICTURE_SHARE = 0.04
INSET_SHARES = (0.004, 0.2)
LOOK_EVERY_S = 0.2
REMEMBER_S = 4.0
HARD_EDGE = 25  # a step that a picture fading into the dark never makes


class Layout(NamedTuple):
    """Where the picture and the scope-position inset lie on a screen."""

    picture: Area | None
    inset: Area | None = None
    framed: bool = False  # every side ends in a hard edge, so this is the whole picture


def thumbnail(frame: Frame) -> tuple[Array, int]:
    """Return a small RGB copy of the screen, and how many screen pixels one of its pixels spans."""
    _, _, width, height = frame.screen
    step = max(height // THUMBNAIL_ROWS, 1)
    rows = np.arange(step // 2, height, step)
    columns = np.arange(step // 2, width, step)
    samples = [
        plane.take(rows * plane.shape[0] // height, 0).take(columns * plane.shape[1] // width, 1)
        for plane in frame.planes
    ]
    return to_rgb(samples, frame.colour), step


def inset_green(rgb: Array) -> Array:
    """Mark the flat green of a scope-position inset, which neither tissue nor dye has."""
    return cv2.inRange(cv2.cvtColor(rgb, cv2.COLOR_RGB2HSV), (70, 150, 100), (88, 255, 255))


def contrast_with_background(rgb: Array) -> Array:
    """Return how far each pixel is from the margins' colour, which need not be true black."""
    corners = rgb[[0, 0, -1, -1], [0, -1, 0, -1]]
    background = corners[corners.max(axis=1).argmin()]
    if background.max() > MAX_BACKGROUND or int(background[0]) - int(background[2]) > LIT:
        background = np.zeros(3)  # that corner is tissue: the picture fills the screen
    red, green, blue = cv2.split(cv2.absdiff(rgb, (*map(float, background), 0.0)))  # type: ignore[call-overload]
    return cv2.max(cv2.max(red, green), blue)


def largest_shape(mask: Array) -> Array | None:
    """Return the outline of the mask's largest shape, once thin strokes are wiped away."""
    stroke = int(len(mask) * TEXT_SHARE) | 1
    solid = cv2.morphologyEx(mask, cv2.MORPH_OPEN, np.ones((stroke, stroke), np.uint8))
    outlines, _ = cv2.findContours(solid, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    return max(outlines, key=cv2.contourArea, default=None)


def find_inset(rgb: Array) -> Area | None:
    green = inset_green(rgb)
    if cv2.countNonZero(green) < INSET_SHARES[0] * green.size:
        return None
    outline = largest_shape(cv2.morphologyEx(green, cv2.MORPH_CLOSE, np.ones((5, 5), np.uint8)))
    if outline is None:
        return None
    inset = Area(*cv2.boundingRect(outline))
    is_box = cv2.contourArea(outline) > 0.7 * inset.size
    return inset if is_box and inset.size < INSET_SHARES[1] * green.size else None


def find_outline(contrast: Array, inset: Area | None) -> Array | None:
    """Return the outline of the lit part of the picture."""
    lit = cv2.compare(contrast, LIT, cv2.CMP_GT)  # type: ignore[call-overload]
    if inset:
        lit[inset.slices] = 0
    outline = largest_shape(lit)
    if outline is None or cv2.contourArea(outline) < MIN_PICTURE_SHARE * lit.size:
        return None
    return outline


def is_framed(contrast: Array, area: Area) -> bool:
    """Tell whether each side of the area is the screen's edge or a hard step to the margin."""
    height, width = contrast.shape
    inside = contrast[area.slices]
    sides = [
        (area.y == 0, inside[1]),
        (area.bottom == height, inside[-2]),
        (area.x == 0, inside[:, 1]),
        (area.right == width, inside[:, -2]),
    ]
    return all(at_edge or np.mean(side > LIT + HARD_EDGE) > 0.3 for at_edge, side in sides)


def find_layout(frame: Frame) -> Layout:
    """Return what one frame shows of the layout."""
    rgb, step = thumbnail(frame)
    if min(rgb.shape[:2]) < 16:
        return Layout(None)
    contrast = contrast_with_background(rgb)
    inset = find_inset(rgb)
    outline = find_outline(contrast, inset)

    def on_screen(area: Area) -> Area:
        return Area(*(step * value for value in area)).overlap(frame.screen)

    if outline is None:
        return Layout(None, inset and on_screen(inset))
    picture = Area(*cv2.boundingRect(outline))
    return Layout(on_screen(picture), inset and on_screen(inset), is_framed(contrast, picture))


class LayoutTracker:
    """Follow the layout through a video.

    A dark lumen hides part of the picture for a while, so the picture is all that was lit in
    the last few seconds. A framed picture that lies elsewhere is a new layout at once.
    """

    def __init__(self) -> None:
        self.screens = EarlierScreens()
        self._screen: Area | None = None
        self._looked_at = -np.inf
        self._seen: deque[Area] = deque(maxlen=round(REMEMBER_S / LOOK_EVERY_S))
        self._layout = Layout(None)

    def follow(self, frame: Frame) -> Layout:
        if frame.screen != self._screen:
            self._screen = frame.screen
            self._looked_at = -np.inf
            self._seen.clear()
            self._layout = Layout(None)
        if self._layout.picture is None or frame.time - self._looked_at >= LOOK_EVERY_S:
            self._looked_at = frame.time
            self._layout = self._merge(find_layout(frame))
        return self._layout

    def _merge(self, found: Layout) -> Layout:
        known = self._layout.picture
        if found.picture:
            if known and found.framed and _differ(known, found.picture):
                self._seen.clear()
            self._seen.append(found.picture)
        picture = reduce(Area.union, self._seen) if self._seen else None
        return Layout(picture, found.inset, found.framed)


def _differ(area: Area, other: Area) -> bool:
    return area.overlap(other).size < 0.85 * area.union(other).size
