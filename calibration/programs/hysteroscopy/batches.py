"""Draw the detector's training batches."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor

from endoscore.calibration.data.out_of_body import out_of_body
from endoscore.calibration.programs.hysteroscopy.boxes import Marked
from endoscore.calibration.training.cluster import best_device
from endoscore.edge.media.stills import read_still
from endoscore.edge.programs.hysteroscopy.clinical import FACTORS, encode_factors
from endoscore.edge.scoring.locator import locate
from endoscore.errors import InputError
from endoscore.parallel import in_order
from endoscore.schema import Array

ZOOMS = (0.65, 1.35)
MIN_VISIBLE = 0.3
ALL_HIDDEN, ONE_HIDDEN = 0.25, 0.15  # how often factors are withheld, as they will be in use
OUTSIDE_PICTURES = 300


@dataclass(frozen=True)
class Tuning:
    """What the search may change. The last three defaults are the published choices."""

    learning_rate: float = 3e-4
    proposal_weight: float = 1.0
    head_weight: float = 1.0
    rois: int = 32
    brightness: float = 0.2
    contrast: float = 0.2
    repeat_threshold: float = 0.4578


class Sample(NamedTuple):
    """A picture and its boxes, at the network's size."""

    picture: Array
    boxes: Array  # as shares of the picture
    kinds: Array
    factors: Array


def load(pictures: Sequence[Marked], classes: tuple[str, ...], size: int) -> list[Sample]:
    """Crop and shrink each picture as the scorer does."""

    def sample(marked: Marked) -> Sample:
        located = locate(read_still(marked.path))
        area = located.area
        corners = np.reshape(marked.boxes, (-1, 2, 2))
        if (corners[:, 0] >= located.frame.screen[2:]).any() or (corners[:, 1] <= 1).all(
            axis=1
        ).any():
            raise InputError(
                f"{marked.path}: a box lies off the picture. Give boxes in its pixels."
            )
        boxes = ((corners - area[:2]) / area[2:]).reshape(-1, 4).clip(0, 1)
        kinds = np.array([classes.index(label) for label in marked.labels], int)
        return Sample(located.network_input(size), boxes, kinds, encode_factors(marked.factors))

    return [loaded for _, loaded in in_order(sample, pictures)]


def repeat_factors(kinds: Sequence[Array], threshold: float) -> Array:
    """A picture is drawn more often the rarer its rarest class is, as in LVIS."""
    pictures = Counter(kind for its in kinds for kind in set(its.tolist()))
    factor = {kind: (threshold * len(kinds) / count) ** 0.5 for kind, count in pictures.items()}
    return np.array([max([1, *(factor[kind] for kind in its.tolist())]) for its in kinds], float)


def _varied(sample: Sample, size: int, tuning: Tuning, rng: Generator) -> Sample:
    """Flip, turn, zoom and shift, then change the brightness and the contrast."""
    zoom = np.exp(rng.uniform(*np.log(ZOOMS)) + rng.uniform(-0.12, 0.12, 2))
    turn = (np.eye(2) * rng.choice([-1, 1], 2))[rng.permutation(2)] * zoom[:, None]
    shift = 0.5 - turn @ (0.5, 0.5) + rng.uniform(-0.5, 0.5, 2) * (np.abs(zoom - 1) + 0.1)
    side = len(sample.picture)
    affine = np.column_stack([turn * size / side, shift * size])
    picture = cv2.warpAffine(sample.picture, affine, (size, size))
    spreads = np.array([tuning.brightness, tuning.contrast])
    brightness, contrast = rng.uniform(1 - spreads, 1 + spreads)
    gains = brightness * contrast * rng.uniform(0.94, 1.06, 3)
    offset = brightness * (1 - contrast) * cv2.mean(picture)[1]
    picture = cv2.transform(picture, np.column_stack([np.diag(gains), [offset] * 3]))
    corners = np.sort(sample.boxes.reshape(-1, 2, 2) @ turn.T + shift, axis=1)
    visible = corners.clip(0, 1)
    kept = np.diff(visible, axis=1).prod((1, 2)) > MIN_VISIBLE * np.diff(corners, axis=1).prod(
        (1, 2)
    )
    known = (rng.random(len(FACTORS)) > ONE_HIDDEN) & (rng.random() > ALL_HIDDEN)
    factors = sample.factors * known.repeat(2)
    return Sample(picture, visible[kept].reshape(-1, 4), sample.kinds[kept], factors)


class Batches:
    """Draws augmented training batches."""

    def __init__(self, samples: Sequence[Sample], size: int, tuning: Tuning) -> None:
        self._samples = samples
        self._size = size
        self._tuning = tuning
        factors = repeat_factors([sample.kinds for sample in samples], tuning.repeat_threshold)
        self._probabilities = factors / factors.sum()
        rng = np.random.default_rng(0)
        count = min(OUTSIDE_PICTURES, 2 * len(samples))
        self._outside = [out_of_body(rng, size) for _ in range(count)]

    def draw(
        self, count: int, rng: Generator
    ) -> tuple[Tensor, Tensor, list[dict[str, Tensor]], Tensor]:
        """Every other batch ends with a view out of the body, which the box must never keep."""
        drawn = [
            self._samples[at] for at in rng.choice(len(self._samples), count, p=self._probabilities)
        ]
        outside = (np.arange(count) == count - 1) & (rng.random() < 0.5)
        if outside[-1]:
            room = self._outside[rng.integers(len(self._outside))]
            drawn[-1] = Sample(room, np.zeros((0, 4)), np.zeros(0, int), drawn[-1].factors)
        varied = [_varied(sample, self._size, self._tuning, rng) for sample in drawn]

        def tensor(values: object, dtype: torch.dtype = torch.float32) -> Tensor:
            return torch.as_tensor(np.array(values), dtype=dtype, device=best_device())

        targets = [
            {
                "boxes": tensor(sample.boxes * self._size),
                "labels": tensor(sample.kinds + 1, torch.long),
            }
            for sample in varied
        ]
        pictures, _, _, factors = zip(*varied, strict=True)
        return tensor(pictures), tensor(factors), targets, tensor(outside)
