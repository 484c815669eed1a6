"""Find text that a processor has drawn over the picture."""

from collections import deque
from collections.abc import Sequence

import cv2
import numpy as np

from endoscore.edge.scoring.frame import Area, Frame
from endoscore.schema import Array

ROWS = 540  # enough to see letters
LETTER_HEIGHTS = (0.012, 0.075)  # as shares of the screen's height
FAINT, CLEAR, DARK_LEVEL = 14, 26, 40  # levels away from the surroundings
REMEMBER_EVERY_S = 2.0


def brightness(frame: Frame) -> Array:
    """Return the screen as one 8-bit plane, of `ROWS` rows at the most, with blue as bright."""
    _, _, width, height = frame.screen
    size = (width * ROWS // height, ROWS) if height > ROWS else (width, height)
    planes = frame.cut(frame.screen)
    is_rgb = frame.colour.matrix == "rgb"
    light, blue = (
        cv2.convertScaleAbs(cv2.resize(plane, size), alpha=2.0 ** (8 - frame.colour.bits))
        for plane in (planes[1:] if is_rgb else planes[:2])
    )
    return cv2.max(light, blue if is_rgb else cv2.addWeighted(blue, 5, blue, 0, -5 * 128))


def bright_strokes(plane: Array, contrast: int = FAINT) -> Array:
    """Mark with 1 what is thin, and brighter than its surroundings."""
    reach = max(len(plane) // 70, 3) + 2 | 1
    raised = cv2.morphologyEx(plane, cv2.MORPH_TOPHAT, np.ones((reach, reach), np.uint8))
    return ((raised > contrast) & (plane > 130)).astype(np.uint8)


def any_strokes(plane: Array) -> Array:
    """Mark black text too, which is much darker than any vessel."""
    return bright_strokes(plane) | bright_strokes(255 - plane, DARK_LEVEL)


def _crossings(strokes: Array) -> float:
    """Return how many edges a line through the box meets: two for a glint, and many for a word."""
    return float(np.quantile(np.count_nonzero(np.diff(strokes, axis=1), axis=1), 0.75))


def _stands_on_a_line(row: Array) -> bool:
    height = np.median(row.sum(axis=0))
    feet = row[::-1].argmax(axis=0)
    on_line = np.mean(np.abs(feet - np.median(feet)) <= max(0.08 * height, 0.5))
    return bool(on_line >= 0.7 and row.shape[1] >= 2 * height)


def _rows(strokes: Array, thinnest: int) -> list[tuple[Area, Array]]:
    """Join strokes sideways, and return the box and the shape of each row that has many."""
    across = len(strokes) // 32 | 1
    rows = cv2.morphologyEx(strokes, cv2.MORPH_CLOSE, np.ones((1, across), np.uint8))
    # Opening parts a row from the glints and the other rows that touch it.
    rows = cv2.morphologyEx(rows, cv2.MORPH_OPEN, np.ones((thinnest, across), np.uint8))
    _, labels, boxes, _ = cv2.connectedComponentsWithStats(rows)
    areas = [Area(*box) for box in boxes[1:, :4].tolist()]
    shapes = [(area, labels[area.slices] == label) for label, area in enumerate(areas, 1)]
    return [(area, row) for area, row in shapes if _crossings(strokes[area.slices] * row) >= 8]


def find_burned_in_text(frame: Frame, earlier: Sequence[Array] = ()) -> list[Area]:
    """Return boxes around the text, in pixels of the screen.

    One frame shows text only by its shape. With the `brightness` of earlier frames, whatever
    has stayed in place is text too, because glints move.
    """
    screen = brightness(frame)
    strokes = bright_strokes(screen, CLEAR)
    low, high = (share * len(strokes) for share in LETTER_HEIGHTS)
    rows = _rows(strokes, max(round(low), 3))
    found = [area for area, row in rows if area.height <= high and _stands_on_a_line(row)]
    if alike := [plane for plane in earlier if plane.shape == screen.shape]:
        fixed = np.min([any_strokes(plane) for plane in (screen, *alike)], axis=0)
        found += [area for area, _ in _rows(fixed, 3)]
    scale = frame.screen.height / len(strokes)
    pad = round(high / 4)
    # Padded to take in ascenders, and an initial that stands apart.
    padded = [(x - 4 * pad, y - pad, w + 8 * pad, h + 2 * pad) for x, y, w, h in found]
    return [Area(*(round(scale * value) for value in box)).overlap(frame.screen) for box in padded]


class EarlierScreens:
    """Remembers how the screen looked a few seconds ago."""

    def __init__(self) -> None:
        self._screens: deque[Array] = deque(maxlen=3)
        self._kept_at = -np.inf

    def before(self, frame: Frame) -> tuple[Array, ...]:
        screens = tuple(self._screens)
        if frame.time - self._kept_at >= REMEMBER_EVERY_S:
            self._kept_at = frame.time
            self._screens.append(brightness(frame))
        return screens
