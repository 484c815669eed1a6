"""Make a frame fit to store: the endoscopic picture alone, with no text on it."""

from collections.abc import Iterable

import cv2
import numpy as np

from endoscore.edge.scoring.frame import Area, Frame
from endoscore.edge.scoring.layout import (
    contrast_with_background,
    find_inset,
    find_outline,
    thumbnail,
)
from endoscore.schema import Array

JPEG_QUALITY = 92


def _field_of_view(frame: Frame, area: Area) -> Array:
    """Return a mask of the area that leaves out the cut corners, the margins and the inset."""
    rgb, step = thumbnail(frame)
    inset = find_inset(rgb)
    outline = find_outline(contrast_with_background(rgb), inset)
    field = np.zeros((area.height, area.width), np.uint8)
    if outline is not None:
        hull = cv2.convexHull(outline) * step + step // 2 - area[:2]
        cv2.fillConvexPoly(field, hull.astype(np.int32), (255,))
    if inset:
        on_screen = Area(*(step * value for value in inset))
        field[_within(area, on_screen).slices] = 0
    return field


def _within(area: Area, part: Area) -> Area:
    shared = area.overlap(part)
    return shared._replace(x=shared.x - area.x, y=shared.y - area.y)


def redacted_jpeg(
    frame: Frame, area: Area, masks: Iterable[Area], side: int | None = None
) -> bytes:
    """Return the area as a JPEG with no metadata. `masks` are in pixels of the screen."""
    picture = frame.rgb(area)
    picture = cv2.bitwise_and(picture, picture, mask=_field_of_view(frame, area))
    for mask in masks:
        picture[_within(area, mask).slices] = 0
    if side:
        picture = cv2.resize(picture, (side, side), interpolation=cv2.INTER_AREA)
    return jpeg_of(picture)


def jpeg_of(picture: Array) -> bytes:
    bgr = cv2.cvtColor(picture, cv2.COLOR_RGB2BGR)
    return cv2.imencode(".jpg", bgr, [cv2.IMWRITE_JPEG_QUALITY, JPEG_QUALITY])[1].tobytes()
