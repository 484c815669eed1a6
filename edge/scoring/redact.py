"""Make a frame fit to store: the endoscopic picture alone, with no lettering on it."""

from collections.abc import Iterable

import cv2
import numpy as np

from edge.scoring.frame import Area, Frame
from edge.scoring.layout import contrast_with_background, find_inset, find_outline, thumbnail
from engines.runner import Array

LETTER_HEIGHTS = (0.012, 0.075)  # as shares of the picture's height
JPEG_QUALITY = 92


def find_lettering(picture: Array) -> list[Area]:
    """Find rows of bright strokes. Glints are solid or scattered, and seldom line up."""
    height = len(picture)
    green = cv2.extractChannel(picture, 1)  # high in white, yellow, green and cyan letters
    reach = max(height // 70, 3) | 1
    raised = cv2.morphologyEx(green, cv2.MORPH_TOPHAT, np.ones((reach + 2,) * 2, np.uint8))
    strokes = ((raised > 45) & (green > 140)).astype(np.uint8)
    rows = cv2.morphologyEx(strokes, cv2.MORPH_CLOSE, np.ones((1, height // 40 | 1), np.uint8))
    # Opening parts a row from the glints and the other rows that touch it.
    rows = cv2.morphologyEx(rows, cv2.MORPH_OPEN, np.ones((1, height // 32 | 1), np.uint8))
    found = []
    for *box, filled in cv2.connectedComponentsWithStats(rows)[2][1:].tolist():
        row = Area(*box)
        sized = LETTER_HEIGHTS[0] <= row.height / height <= LETTER_HEIGHTS[1]
        if sized and row.width >= 1.5 * row.height and filled >= 0.6 * row.size:
            crossings = np.diff(strokes[row.slices], axis=1).astype(bool).sum(axis=1).mean()
            if crossings >= 4:
                # Wide enough to take in ascenders, and an initial that stands apart.
                across, down = row.height, row.height // 2 + 1
                padded = Area(
                    row.x - across, row.y - down, row.width + 2 * across, row.height + 2 * down
                )
                found.append(padded.overlap(Area(0, 0, picture.shape[1], height)))
    return found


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


def redacted_jpeg(frame: Frame, area: Area, masks: Iterable[Area] = ()) -> bytes:
    """Return the area as a JPEG with no metadata. `masks` are in pixels of the screen."""
    picture = frame.rgb(area)
    picture = cv2.bitwise_and(picture, picture, mask=_field_of_view(frame, area))
    for hidden in (*find_lettering(picture), *(_within(area, mask) for mask in masks)):
        picture[hidden.slices] = 0
    bgr = cv2.cvtColor(picture, cv2.COLOR_RGB2BGR)
    return cv2.imencode(".jpg", bgr, [cv2.IMWRITE_JPEG_QUALITY, JPEG_QUALITY])[1].tobytes()
