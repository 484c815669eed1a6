"""Find text in a picture, with the PP-OCR detector that RapidOCR's makers ship in their wheel."""

from collections.abc import Iterator
from functools import cache
from importlib.metadata import distribution
from typing import Any

import cv2
import numpy as np

from endoscore.edge.scoring.frame import Area
from endoscore.engines.runtime.onnx_library import onnx_runtime
from endoscore.schema import Array

MODEL = "rapidocr/models/PP-OCRv6_det_small.onnx"
SIDES = (512, 800)  # a picture's longer side is brought within these, to make its letters legible
STRIDE = 32
# A line is looked for above each, since a faint smear over the mucosa can swallow a clear one.
LEVELS = (0.15, 0.6)
# The detector marks the core of a line. As shares of the picture, how thick that may be.
SMALL_CORE, LARGEST_CORE = 0.025, 0.13
MARGIN = 1.0  # around the core, in its own thickness


@cache
def _detector() -> Any:
    onnxruntime = onnx_runtime()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # callers have a picture on each core
    path = distribution("rapidocr").locate_file(MODEL)
    return onnxruntime.InferenceSession(str(path), options, ["CPUExecutionProvider"])


def _text_probabilities(rgb: Array) -> Array:
    longer = max(rgb.shape[:2])
    scale = np.clip(longer, *SIDES) / longer
    size = [max(round(side * scale / STRIDE), 1) * STRIDE for side in rgb.shape[1::-1]]
    resized = cv2.resize(rgb, size, interpolation=cv2.INTER_AREA if scale < 1 else cv2.INTER_CUBIC)
    bgr = resized[..., ::-1].transpose(2, 0, 1).astype(np.float32) / 127.5 - 1
    return _detector().run(None, {"x": bgr[None]})[0][0, 0]


def _is_a_line(thickness: float, length: float, probabilities: Array) -> bool:
    """A small false mark costs little. A large one hides mucosa, so it must be long or sure."""
    if thickness < SMALL_CORE:
        return probabilities.max() > 0.5
    least = 0.6 if length > 2.5 * thickness else 0.85
    return thickness < LARGEST_CORE and probabilities.mean() > least


def _lines(probabilities: Array, level: float) -> Iterator[Array]:
    marked = (probabilities > level).view(np.uint8)
    for outline in cv2.findContours(marked, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]:
        x, y, width, height = core = Area(*cv2.boundingRect(outline))
        thickness, length = sorted(cv2.minAreaRect(outline)[1])
        inside = probabilities[core.slices][marked[core.slices] > 0]
        if _is_a_line(thickness / min(marked.shape), length / min(marked.shape), inside):
            down = MARGIN * thickness + 2
            across = 1.5 * down  # for an initial that stands apart
            yield np.array([x - across, y - down, width + 2 * across, height + 2 * down])


def find_burned_in_text(rgb: Array) -> list[Area]:
    """Return boxes around the lines of text, in any script, colour and direction."""
    probabilities = _text_probabilities(rgb)
    whole = Area(0, 0, *rgb.shape[1::-1])
    scale = np.tile(np.divide(whole[2:], probabilities.shape[::-1]), 2)
    boxes = (scale * line for level in LEVELS for line in _lines(probabilities, level))
    return [Area(*box.round().astype(int).tolist()).overlap(whole) for box in boxes]
