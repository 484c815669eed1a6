"""Take a screen's thumbnail apart, into what a computer drew and the regions that a camera saw.

Nothing that a camera sees is flat up to a hard edge, or has a long seam along a row or a column.
"""

from collections.abc import Iterator
from itertools import combinations, product
from typing import NamedTuple

import cv2
import numpy as np

from endoscore.edge.scoring.frame import Area
from endoscore.edge.scoring.thumbnail import brightest_channel
from endoscore.schema import Array

# In levels of 255.
LIT, MAX_BLACK = 14, 40  # black is not always 0, and its noise stays under the first
FLAT, SAME_COLOUR, SAME_AS_TISSUE = 2, 10, 3
HARD_EDGE, SEAM, NEUTRAL, GLARE = 24, 9, 5, 245
MIN_HARDNESS, MIN_HARDNESS_OF_WHITE = 0.5, 0.92  # glare is flat too, but it fades somewhere
# As shares of the screen.
MIN_DRAWN, MIN_REGION = 0.003, 0.02
TEXT_HEIGHT = 1 / 18  # anything thinner is text
# As shares of a line across a region.
MIN_SEAM, MIN_PARTED, MIN_PARTED_IF_USUAL, MIN_PARTED_IF_TOO_WIDE = 0.25, 0.55, 0.7, 0.3
MIN_OVERLAY_SIDE, MIN_OVERLAY_EDGE, MAX_OVERLAY = 0.08, 0.6, 0.6
USUAL_ASPECTS = (0.9, 1.27)  # a shape like this is probably one picture already
WIDEST_ASPECT = 1.9  # no field of view is wider
MAX_SEAMS = 4  # each way, among which an overlay's sides are looked for


class Region(NamedTuple):
    """A part of the screen that may be a picture, in pixels of the thumbnail."""

    area: Area
    hull: Array
    tissue: float  # the share of it that has the colour of mucosa


def looks_like_tissue(rgb: Array) -> Array:
    red, green, blue = np.moveaxis(rgb.astype(np.int16), -1, 0)
    return (10 * red > 11 * green) & (10 * red > 12 * blue) & (red > MAX_BLACK)


def _square(side: int) -> Array:
    return np.ones((side, side), np.uint8)


def _flat_patches(rgb: Array) -> Iterator[tuple[Array, float]]:
    """Yield each large flat patch, and the share of its rim that is a hard edge."""
    spread = brightest_channel(cv2.morphologyEx(rgb, cv2.MORPH_GRADIENT, _square(3)))
    flat = (spread <= FLAT).view(np.uint8)
    count, labels, boxes, _ = cv2.connectedComponentsWithStats(flat, connectivity=4)
    rim = flat > cv2.erode(flat, _square(3))
    is_hard = cv2.dilate(spread, _square(5))[rim] >= HARD_EDGE
    hardness = np.bincount(labels[rim], is_hard, count) / np.bincount(
        labels[rim], None, count
    ).clip(1)
    is_large = boxes[:, cv2.CC_STAT_AREA] >= MIN_DRAWN * flat.size
    for label in np.flatnonzero(is_large[1:]) + 1:
        yield labels == label, float(hardness[label])


def _may_be_glare(patch: Array, colour: list[int]) -> bool:
    along_the_border = np.concatenate([patch[0], patch[-1], patch[:, 0], patch[:, -1]]).mean()
    return max(colour) > GLARE and along_the_border < 0.35


def lit_by_camera(rgb: Array) -> Array:
    """Mark what is neither black, nor a margin, a panel or an inset in one colour."""
    drawn = np.zeros(rgb.shape[:2], np.uint8)
    black = 0
    for patch, hardness in _flat_patches(rgb):
        y, x = divmod(int(patch.argmax()), patch.shape[1])
        colour = [round(level) for level in cv2.mean(rgb, patch.view(np.uint8))[:3]]
        if max(colour) <= MAX_BLACK and np.ptp(colour) < LIT:
            is_margin = patch[:, [0, -1]].any() and colour[0] - colour[2] < NEUTRAL
            black = max(black, *colour) if is_margin or hardness > MIN_HARDNESS else black
        elif hardness > (MIN_HARDNESS_OF_WHITE if _may_be_glare(patch, colour) else MIN_HARDNESS):
            # Its colour goes on between the letters of any text, where nothing is flat.
            reach = (SAME_AS_TISSUE if looks_like_tissue(rgb[y, x]) else SAME_COLOUR,) * 3
            filled = np.zeros(np.add(drawn.shape, 2), np.uint8)
            how = 4 | cv2.FLOODFILL_MASK_ONLY | cv2.FLOODFILL_FIXED_RANGE
            cv2.floodFill(rgb, filled, (x, y), (0,), reach, reach, how)
            drawn |= filled[1:-1, 1:-1] | (cv2.dilate(patch.view(np.uint8), _square(3)) > 0)
    return ((brightest_channel(rgb) > black + LIT) & (drawn == 0)).view(np.uint8)


def upright_seams(rgb: Array) -> Array:
    """Mark each pixel where the colour jumps from left to right, far more than just beside it."""
    wide = cv2.copyMakeBorder(rgb, 0, 0, 3, 3, cv2.BORDER_REPLICATE)
    steps = brightest_channel(cv2.absdiff(wide[:, 2:], wide[:, :-2]))
    beside = cv2.min(steps[:, :-4], steps[:, 4:])
    return (steps[:, 2:-2] >= SEAM) & (steps[:, 2:-2] // 3 > beside)


class _Seams(NamedTuple):
    """A thumbnail's seams of both kinds. The level ones are transposed, to be treated alike."""

    upright: Array
    level: Array

    @classmethod
    def of(cls, rgb: Array) -> "_Seams":
        return cls(upright_seams(rgb), upright_seams(cv2.transpose(rgb)))


def _best_cut(shape: Array, seams: Array) -> tuple[float, int]:
    """Return how clearly some column parts a shape in two, and which one does."""
    left = shape[:, :-4]
    right = shape[:, 4:]
    seams = seams[:, 2:-2]
    parted = np.count_nonzero(seams & (left | right), axis=0)
    # A row goes on across the column, though a shaft or a shadow may lie just there.
    from_left = np.logical_or.accumulate(left, axis=1)
    from_right = np.logical_or.accumulate(right[:, ::-1], axis=1)[:, ::-1]
    whole = np.count_nonzero(~seams & from_left & from_right, axis=0)
    clarity = (parted >= MIN_SEAM * len(shape)) * parted / np.maximum(parted + whole, 1)
    return (float(clarity.max()), int(clarity.argmax()) + 2) if len(clarity) else (0.0, 0)


def _shapes(lit: Array, within: Area) -> Iterator[tuple[Area, Array]]:
    """Yield each solid shape with its box, once thin strokes are wiped away."""
    stroke = _square(int(min(lit.shape) * TEXT_HEIGHT) | 1)
    part = cv2.copyMakeBorder(lit[within.slices], 1, 1, 1, 1, cv2.BORDER_CONSTANT)
    solid = cv2.morphologyEx(part, cv2.MORPH_OPEN, stroke)[1:-1, 1:-1]
    _, labels, boxes, _ = cv2.connectedComponentsWithStats(solid, connectivity=4)
    for label, (x, y, width, height, size) in enumerate(boxes.tolist()):
        if label and size >= MIN_REGION * lit.size:
            shape = labels[Area(x, y, width, height).slices] == label
            yield Area(within.x + x, within.y + y, width, height), shape


def _least_to_part(aspect: float) -> float:
    if aspect > WIDEST_ASPECT:
        return MIN_PARTED_IF_TOO_WIDE
    return MIN_PARTED_IF_USUAL if USUAL_ASPECTS[0] < aspect < USUAL_ASPECTS[1] else MIN_PARTED


def _regions(rgb: Array, lit: Array, seams: _Seams, within: Area) -> Iterator[Region]:
    for area, shape in _shapes(lit, within):
        x, y, width, height = area
        upright, column = _best_cut(shape, seams.upright[area.slices])
        level, row = _best_cut(shape.T, seams.level[area.slices[::-1]])
        if max(upright, level) < _least_to_part(width / height):
            outlines, _ = cv2.findContours(
                shape.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE, offset=(x, y)
            )
            tissue = looks_like_tissue(rgb[area.slices][::2, ::2])[shape[::2, ::2]].mean()
            yield Region(area, cv2.convexHull(np.vstack(outlines)), float(tissue))
            continue
        if upright >= level:
            parts = Area(x, y, column, height), Area(x + column + 1, y, width - column - 1, height)
        else:
            parts = Area(x, y, width, row), Area(x, y + row + 1, width, height - row - 1)
        for part in parts:
            yield from _regions(rgb, lit, seams, part)


def find_regions(rgb: Array) -> list[Region]:
    """Return the parts of a thumbnail that came from a camera, cut apart where they touch."""
    height, width = rgb.shape[:2]
    return list(_regions(rgb, lit_by_camera(rgb), _Seams.of(rgb), Area(0, 0, width, height)))


def _seam_columns(seams: Array) -> list[int]:
    """Return the columns with the longest seams, and the two sides."""
    shortest = np.ones((round(MIN_OVERLAY_SIDE * len(seams)) | 1, 1), np.uint8)
    lengths = cv2.erode(np.ascontiguousarray(seams).view(np.uint8), shortest).sum(axis=0)
    lengths[:3] = lengths[-3:] = 0
    columns = [0, len(lengths) - 1]
    while lengths.any() and len(columns) < MAX_SEAMS + 2:
        columns.append(column := int(lengths.argmax()))
        lengths[column - 2 : column + 3] = 0
    return sorted(columns)


def find_overlays(rgb: Array, field: Array) -> Iterator[Area]:
    """Yield the boxes that lie over a picture, whatever is in them: an inset, a panel, a face."""
    height, width = field.shape
    seams = _Seams.of(rgb)
    visible = field & (cv2.dilate(brightest_channel(rgb), _square(3)) > MAX_BLACK)

    def is_edge(its_seams: Array, its_visible: Array, column: int, first: int, last: int) -> bool:
        line = its_seams[first:last, column][its_visible[first:last, column]]
        return len(line) >= MIN_OVERLAY_SIDE * len(its_seams) and line.mean() >= MIN_OVERLAY_EDGE

    columns = _seam_columns(seams.upright & field)
    rows = _seam_columns(seams.level & field.T)
    for (left, right), (top, bottom) in product(combinations(columns, 2), combinations(rows, 2)):
        box = Area(left, top, right - left + 1, bottom - top + 1)
        sides = [(seams.upright, visible, x, top, bottom) for x in (left, right) if x % (width - 1)]
        sides += [
            (seams.level, visible.T, y, left, right) for y in (top, bottom) if y % (height - 1)
        ]
        if box.size <= MAX_OVERLAY * field.size and all(is_edge(*side) for side in sides):
            yield box
