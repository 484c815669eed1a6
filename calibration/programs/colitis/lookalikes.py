"""Keep near-copies on one side of a split, in a set that names no patients."""

from dataclasses import replace

import cv2
import numpy as np

from endoscore.calibration.data.datasets import Example
from endoscore.edge.media.stills import read_still
from endoscore.edge.scoring.preprocess import preprocess
from endoscore.parallel import in_order
from endoscore.schema import Array

ALIKE = 0.8  # correlation of the fine structure of two thumbnails


def _signature(example: Example) -> Array:
    frame = read_still(example.path)
    green = preprocess(frame, frame.screen, 32)[4:20, 8:28, 1].astype(np.float32)
    detail = (green - cv2.GaussianBlur(green, (0, 0), 3)).ravel()  # lighting is alike in all
    return detail / (np.linalg.norm(detail) + 1e-6)


def group_lookalikes(examples: list[Example]) -> list[Example]:
    signatures = np.array([signature for _, signature in in_order(_signature, examples)])
    groups = np.arange(len(examples))
    for index, signature in enumerate(signatures):
        groups[np.isin(groups, groups[signatures @ signature > ALIKE])] = groups[index]
    return [
        replace(example, group=examples[at].group)
        for example, at in zip(examples, groups, strict=True)
    ]
