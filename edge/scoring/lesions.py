"""From a detector's fixed number of boxes to the lesions in one frame."""

from typing import Any, NamedTuple

import numpy as np

from edge.scoring.analysis import Analysis
from edge.scoring.frame import Area
from edge.scoring.gate import NO_PICTURE, measure, softmax
from engines.errors import EngineError
from engines.runner import Array, Outputs

MIN_BRIGHTNESS = 15
MAX_OUTSIDE = 0.3
SAME_LESION = 0.6  # of the smaller box, shared with a surer one
VOTES_FROM = 0.5  # boxes that overlap so much are averaged, which steadies the outline
LOWEST_CONFIDENCE = 0.05
BOX_KEYS = ("xmin", "ymin", "xmax", "ymax")


class Lesion(NamedTuple):
    corners: tuple[float, ...]  # xmin, ymin, xmax and ymax, as shares of the picture
    confidence: float  # that it is a lesion at all
    chances: tuple[float, ...]  # of each class
    number: int = 0  # in a video, the same for as long as it is followed

    @property
    def kind(self) -> int:
        return int(np.argmax(self.chances))

    def on_screen(self, picture: Area) -> Area:
        placed = np.reshape(self.corners, (2, 2)) * picture[2:] + picture[:2]
        left, top, right, bottom = placed.round().astype(int).ravel().tolist()
        return Area(left, top, max(right - left, 1), max(bottom - top, 1))


def box_record(lesion: Lesion, picture: Area, classes: tuple[str, ...]) -> dict[str, Any]:
    box = lesion.on_screen(picture)
    corners = dict(zip(BOX_KEYS, (box.x, box.y, box.right, box.bottom), strict=True))
    return {**corners, "label": classes[lesion.kind], "confidence": round(lesion.confidence, 3)}


def item_of(lesion: Lesion, picture: Area, classes: tuple[str, ...]) -> dict[str, Any]:
    """Return a lesion as the store keeps it."""
    box = box_record(lesion, picture, classes)
    answers, confidence = {"label": box.pop("label")}, box.pop("confidence")
    return {"answers": answers, "confidence": confidence, "box": box, "corners": lesion.corners}


def overlaps(these: Array, those: Array, of_smaller: bool = False) -> Array:
    """Return each pair's intersection, as a share of their union or of the smaller one."""
    these, those = np.reshape(these, (-1, 1, 4)), np.reshape(those, (1, -1, 4))
    sides = np.minimum(these[..., 2:], those[..., 2:]) - np.maximum(these[..., :2], those[..., :2])
    shared = sides.clip(0).prod(axis=2)
    one, other = ((boxes[..., 2:] - boxes[..., :2]).prod(axis=2) for boxes in (these, those))
    return shared / ((np.minimum(one, other) if of_smaller else one + other - shared) + 1e-9)


def why_not_searched(analysis: Analysis | None) -> str:
    """Return why no lesion is looked for in this frame, or nothing."""
    if analysis is None:
        return NO_PICTURE
    if not all(np.isfinite(output).all() for output in analysis.outputs):
        raise EngineError("the network gave no finite answer. Run `endoscore doctor`.")
    if measure(analysis.tiles).brightness < MIN_BRIGHTNESS:
        return "dark"
    return "out of body" if softmax(analysis.outputs[1])[1] > MAX_OUTSIDE else ""


def lesions_in(outputs: Outputs, min_confidence: float = LOWEST_CONFIDENCE) -> list[Lesion]:
    """Suppress, whatever their class, the boxes that repeat a surer one."""
    boxes, logits = outputs[2:]
    confidence, chances = 1 - softmax(logits)[:, 0], softmax(logits[:, 1:])
    repeats, alike = overlaps(boxes, boxes, of_smaller=True) > SAME_LESION, overlaps(boxes, boxes)
    found, left = [], (confidence >= min_confidence) & (alike.diagonal() > VOTES_FROM)
    for index in np.argsort(-confidence):
        if left[index]:
            votes = confidence**2 * (alike[index] > VOTES_FROM)
            corners, mixed = (
                tuple((votes @ one / votes.sum()).tolist()) for one in (boxes, chances)
            )
            found.append(Lesion(corners, float(confidence[index]), mixed))
            left &= ~repeats[index]
    return found
