"""Learn a processor's screen from unlabelled footage. Nothing that it sees is written down."""

from collections import Counter
from dataclasses import replace

import cv2
import numpy as np

from endoscore.edge.scoring.burned_in_text import find_burned_in_text
from endoscore.edge.scoring.frame import Area, Colour, Frame, Matrix, rgb_transform, to_rgb
from endoscore.edge.scoring.freeze import FreezeWatch
from endoscore.edge.scoring.layout import LayoutTracker
from endoscore.edge.scoring.preprocess import measure_tiles, resize_plane
from endoscore.edge.scoring.redact import blacken
from endoscore.errors import InputError
from endoscore.schema import Array

SAMPLE_EVERY_S = 0.3
MAX_SAMPLES = 600  # more footage is sampled more thinly
TEXT_EVERY_S = 5.0
TEXT_STAYS = 0.5  # share of the time; a false mark moves with the mucosa
LONGER_NAME = 0.06  # of the screen's width, on each side
MIN_CLIPPED_SHARE = 0.003


class Survey:
    """What a few minutes of footage show of a processor's screen."""

    def __init__(self, input_size: int) -> None:
        self._input_size = input_size
        self.samples: list[Frame] = []  # the picture alone, shrunk but not yet converted
        self._every_s = SAMPLE_EVERY_S
        self.screen: Area | None = None
        self._tracker = LayoutTracker()
        self._freeze = FreezeWatch()
        self._areas: list[Area] = []
        self._blacks: list[float] = []
        self._texts: list[list[Area]] = []  # on each screen that was searched
        self._searched_at = -np.inf
        self._sampled_at = -np.inf

    def add(self, frame: Frame) -> None:
        if frame.time - self._sampled_at < self._every_s:
            return
        self._sampled_at = frame.time
        self.screen = self.screen or frame.screen
        if frame.screen != self.screen:
            raise InputError("the footage changes size midway. Calibrate on one video mode.")
        area = self._tracker.follow(frame).picture
        if area is None:
            return
        planes = [resize_plane(part, self._input_size) for part in frame.cut(area)]
        if self._freeze.is_frozen(frame.time, measure_tiles(to_rgb(planes, frame.colour))):
            return
        if frame.time - self._searched_at >= max(TEXT_EVERY_S, 10 * self._every_s):
            self._searched_at = frame.time
            self._texts.append(find_burned_in_text(frame.rgb(frame.screen)))
        corners = frame.planes[0][[4, 4, -5, -5], [4, -5, 4, -5]]
        self._blacks.append(corners.min() / 2 ** (frame.colour.bits - 8))
        self._areas.append(area)
        self.samples.append(replace(frame, planes=tuple(planes), interlaced=False))
        if len(self.samples) > MAX_SAMPLES:
            self.samples = self.samples[::2]
            self._every_s = 2 * self._every_s

    @property
    def sample_s(self) -> float:
        """Return how much footage each sample stands for."""
        times = [sample.time for sample in self.samples]
        return float(np.median(np.diff(times))) if len(times) > 1 else 0.0

    def picture(self) -> Area:
        """Return where the picture was for most of the time."""
        corners = [(area.x, area.y, area.right, area.bottom) for area in self._areas]
        x, y, right, bottom = np.median(corners, axis=0).astype(int).tolist()
        return Area(x, y, right - x, bottom - y)

    def text_masks(self) -> tuple[Area, ...]:
        """Return boxes around the text that stayed put while the picture moved."""
        assert self.screen
        looks = np.zeros((self.screen.height, self.screen.width), np.uint16)
        for boxes in self._texts:
            looks += 1 - blacken(np.ones_like(looks), boxes)
        fixed = (looks > TEXT_STAYS * len(self._texts)).view(np.uint8)
        # Wide, because the next patient's name may be longer.
        reach = np.ones((1, round(2 * LONGER_NAME * self.screen.width)), np.uint8)
        _, _, lines, _ = cv2.connectedComponentsWithStats(cv2.dilate(fixed, reach))
        return tuple(Area(*box) for box in lines[1:, :4].tolist())

    def colour(self) -> Colour:
        """Return the encoding that the pixels show, or the declared one where they do not."""
        declared = Counter(sample.colour for sample in self.samples).most_common(1)[0][0]
        if declared.matrix == "rgb":
            return declared
        pixels = np.concatenate(
            [np.dstack(sample.planes)[::4, ::4].reshape(-1, 3) for sample in self.samples]
        )
        black = np.median(self._blacks)
        white = np.quantile(pixels[:, 0], 0.9999) / 2 ** (declared.bits - 8)
        if black < 8:
            declared = declared._replace(full_range=True)
        elif 13 <= black <= 19 and white < 242:
            declared = declared._replace(full_range=False)
        return declared._replace(matrix=_matrix(pixels, declared))


def _matrix(pixels: Array, declared: Colour) -> Matrix:
    """Lit mucosa clips in red. Only the right matrix puts all of those pixels at exactly 255.

    This looks at the encoding and never at the hue, so a red bowel stays red.
    """
    coloured = pixels[pixels[:, 2] > 148 << declared.bits - 8]

    def clipped(matrix: Matrix) -> float:
        red = rgb_transform(declared._replace(matrix=matrix))[0]
        return np.count_nonzero(np.abs(coloured @ red[:3] + red[3] - 254.5) < 1.5) / len(pixels)

    other: Matrix = "bt709" if declared.matrix == "bt601" else "bt601"
    is_clearer = clipped(other) > max(1.6 * clipped(declared.matrix), MIN_CLIPPED_SHARE)
    return other if is_clearer else declared.matrix
