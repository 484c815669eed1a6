"""From a detector's fixed number of boxes to the lesions in one frame."""

from typing import Any

import numpy as np

from endoscore.edge.scoring.analysis import Analysis, softmax
from endoscore.edge.scoring.frame import Area
from endoscore.edge.scoring.lesions import BOX_KEYS, Lesion, iou
from endoscore.edge.scoring.preprocess import measure
from endoscore.engines.runtime.runner import Outputs
from endoscore.errors import EngineError

MIN_BRIGHTNESS = 15
MAX_OUTSIDE = 0.3
SAME_LESION = 0.6  # of the smaller box, shared with a surer one
VOTES_FROM = 0.5  # boxes that overlap so much are averaged, which steadies the outline
LOWEST_CONFIDENCE = 0.05


def box_record(lesion: Lesion, picture: Area, classes: tuple[str, ...]) -> dict[str, Any]:
    box = lesion.on_screen(picture)
    corners = dict(zip(BOX_KEYS, (box.x, box.y, box.right, box.bottom), strict=True))
    return {**corners, "label": classes[lesion.kind], "confidence": round(lesion.confidence, 3)}


def item_of(lesion: Lesion, picture: Area, classes: tuple[str, ...]) -> dict[str, Any]:
    """Return a lesion as the store keeps it."""
    box = box_record(lesion, picture, classes)
    answers = {"label": box.pop("label")}
    confidence = box.pop("confidence")
    return {"answers": answers, "confidence": confidence, "box": box, "corners": lesion.corners}


def why_not_searched(analysis: Analysis | str) -> str:
    """Return why no lesion is looked for in this frame, or nothing."""
    if isinstance(analysis, str):
        return analysis
    if not all(np.isfinite(output).all() for output in analysis.outputs):
        raise EngineError("the network gave no finite answer. Run `endoscore doctor`.")
    if measure(analysis.tiles).brightness < MIN_BRIGHTNESS:
        return "dark"
    return "out of body" if softmax(analysis.outputs[1])[1] > MAX_OUTSIDE else ""


def lesions_in(outputs: Outputs, min_confidence: float = LOWEST_CONFIDENCE) -> list[Lesion]:
    """Suppress, whatever their class, the boxes that repeat a surer one."""
    boxes, logits = outputs[2:]
    confidence = 1 - softmax(logits)[:, 0]
    probabilities = softmax(logits[:, 1:])
    repeats = iou(boxes, boxes, of_smaller=True) > SAME_LESION
    alike = iou(boxes, boxes)
    found = []
    left = (confidence >= min_confidence) & (alike.diagonal() > VOTES_FROM)
    for index in np.argsort(-confidence):
        if left[index]:
            votes = confidence**2 * (alike[index] > VOTES_FROM)
            corners, mixed = (
                tuple((votes @ voted / votes.sum()).tolist()) for voted in (boxes, probabilities)
            )
            found.append(Lesion(corners, float(confidence[index]), mixed))
            left &= ~repeats[index]
    return found
