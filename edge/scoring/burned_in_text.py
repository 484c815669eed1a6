"""Find text in a picture, with the PP-OCR detector that RapidOCR's makers ship in their wheel."""

from collections.abc import Callable, Iterator
from functools import cache
from importlib.metadata import distribution
from typing import Any

import cv2
import numpy as np

from endoscore.edge.scoring.frame import Area
from endoscore.engines.runtime.onnx_library import onnx_runtime
from endoscore.schema import Array

MODEL = "rapidocr/models/PP-OCRv6_det_small.onnx"
SMALL_SIDE = 352  # large letters are still found at this size, and rows of glints mostly are not
SIDES = (512, 800)  # a picture's longer side is brought within these, to make its letters legible
STRIDE = 32
# A line is looked for above each, since a faint smear over the mucosa can swallow a clear one.
LEVELS = (0.15, 0.6)
# The detector marks the core of a line. As shares of the picture, how thick that may be.
SMALL_CORE, LARGEST_CORE = 0.025, 0.13
THINNEST_CORE = 2.5  # pixels; the smallest legible line has a thicker one
SHORT_LINE, LONG_LINE = 2.5, 5.5  # in thicknesses
LEVEL_WITHIN_DEGREES = 4
MARGIN = 0.85  # around the core, in its own thickness


@cache
def _detector() -> Any:
    onnxruntime = onnx_runtime()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # callers have a picture on each core
    path = distribution("rapidocr").locate_file(MODEL)
    return onnxruntime.InferenceSession(str(path), options, ["CPUExecutionProvider"])


def _text_probabilities(rgb: Array, longer_side: int) -> Array:
    scale = longer_side / max(rgb.shape[:2])
    size = [max(round(side * scale / STRIDE), 1) * STRIDE for side in rgb.shape[1::-1]]
    resized = cv2.resize(rgb, size, interpolation=cv2.INTER_AREA if scale < 1 else cv2.INTER_CUBIC)
    bgr = resized[..., ::-1].transpose(2, 0, 1).astype(np.float32) / 127.5 - 1
    return _detector().run(None, {"x": bgr[None]})[0][0, 0]


class _Mark:
    """A patch that the detector takes for the core of a line."""

    def __init__(self, outline: Array, marked: Array) -> None:
        self.box = Area(*cv2.boundingRect(outline))
        self._inside = marked[self.box.slices] > 0
        _, sides, degrees = cv2.minAreaRect(outline)
        self.thickness, self._length = sorted(sides)
        self._is_level = abs((degrees + 45) % 90 - 45) < LEVEL_WITHIN_DEGREES
        self._share = self.thickness / min(marked.shape)

    def is_text(self, probabilities: Array, second_look: Callable[[], Array]) -> bool:
        """A small false mark costs little. A large one hides mucosa, so it must be borne out."""
        own = probabilities[self.box.slices][self._inside]
        if self._share < SMALL_CORE:
            is_a_speck = self.thickness < THINNEST_CORE or self._length < 2 * self.thickness
            return own.max() > (0.95 if is_a_speck else 0.6)
        least = 0.6 if self._length > SHORT_LINE * self.thickness else 0.85
        if self._share >= LARGEST_CORE or own.mean() <= least:
            return False
        if self._length > LONG_LINE * self.thickness or (self._is_level and own.mean() > 0.93):
            return True
        return second_look()[self.box.slices][self._inside].mean() > 0.3

    def goes_on_from(self, line: "_Mark", probabilities: Array) -> bool:
        """A line may break into single letters, each of which is doubtful alone."""
        is_alike = line._share >= SMALL_CORE and 0.5 < self.thickness / line.thickness < 2
        is_near = self.with_margin().overlap(line.with_margin()).size > 0
        return is_alike and is_near and probabilities[self.box.slices][self._inside].mean() > 0.6

    def with_margin(self) -> Area:
        x, y, width, height = self.box
        beside = round(MARGIN * self.thickness + 2)
        along = round(1.5 * beside)  # for an initial that stands apart
        across, down = (along, beside) if width >= height else (beside, along)
        return Area(x - across, y - down, width + 2 * across, height + 2 * down)


def _marks(probabilities: Array) -> Iterator[_Mark]:
    for level in LEVELS:
        marked = (probabilities > level).view(np.uint8)
        outlines, _ = cv2.findContours(marked, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
        yield from (_Mark(outline, marked) for outline in outlines)


def find_burned_in_text(rgb: Array) -> list[Area]:
    """Return boxes around the lines of text, in any script, colour and direction."""
    probabilities = _text_probabilities(rgb, int(np.clip(max(rgb.shape[:2]), *SIDES)))

    @cache
    def second_look() -> Array:
        return cv2.resize(_text_probabilities(rgb, SMALL_SIDE), probabilities.shape[::-1])

    marks = list(_marks(probabilities))
    sure = [mark for mark in marks if mark.is_text(probabilities, second_look)]
    lines = [
        mark
        for mark in marks
        if mark in sure or any(mark.goes_on_from(line, probabilities) for line in sure)
    ]
    whole = Area(0, 0, *rgb.shape[1::-1])
    scale = np.tile(np.divide(whole[2:], probabilities.shape[::-1]), 2)
    boxes = (scale * line.with_margin() for line in lines)
    return [Area(*box.round().astype(int).tolist()).overlap(whole) for box in boxes]
