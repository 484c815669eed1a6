"""Draw training batches in which nothing but the mucosa tells the grade."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor

from endoscore.calibration.programs.colitis.training_set import SampleKind, TrainingSet
from endoscore.calibration.training import augment
from endoscore.edge.programs.colitis.clinical import INPUT_SIZE, VIEWS
from endoscore.schema import Array

KIND_SHARES = {
    SampleKind.GRADED: 0.49,
    SampleKind.HEALTHY: 0.26,
    SampleKind.REAL_FAULT: 0.12,
    SampleKind.DRAWN_FAULT: 0.12,
    SampleKind.UNGRADED: 0.01,
}
MAX_REPEATS = 5  # how much oftener than a graded picture a weak or bad one may come up
GRADE_BALANCE, FAULT_BALANCE = 0.35, 0.6  # from 0, as they come, to 1, all classes alike
LOCAL_FAULTS = np.isin(VIEWS, ("instrument", "dye", "stool", "water or bubbles", "not colitis"))
MIN_SIDE, MIN_SIDE_OF_LOCAL_FAULT = 0.6, 0.85
ERASED_POLYPS, ERASED_OTHERS = 0.45, 0.15
HARDWARE_SHARE, PATCHY_SHARE, RELIT_SHARE = 0.15, 0.2, 0.1
HARDWARE_AREAS = (0.06, 0.35)  # of the middle of a picture that shows a shaft


class Batch(NamedTuple):
    """Pictures and their targets, on the device that trains."""

    plain: Tensor  # composed and framed only: what a teacher sees
    varied: Tensor  # the same, through another processor and recorder
    grades: Tensor  # soft labels, all zero where there is no grade
    views: Tensor  # for each of VIEWS, whether it is a right answer


def _probabilities(training_set: TrainingSet) -> Array:
    """Give each kind its share, and lift rare classes part of the way to the common ones."""
    probabilities = training_set.weights.astype(float)
    graded = training_set.kinds == SampleKind.GRADED
    faulty = training_set.kinds == SampleKind.REAL_FAULT
    nearest = np.floor(training_set.grades[graded] + 0.5).astype(int)
    probabilities[graded] *= np.bincount(nearest)[nearest] ** -GRADE_BALANCE
    faults = training_set.views[faulty].argmax(axis=1)
    probabilities[faulty] *= np.bincount(faults, probabilities[faulty])[faults] ** -FAULT_BALANCE
    for kind, share in KIND_SHARES.items():
        chosen = training_set.kinds == kind
        if chosen.any():
            ceiling = MAX_REPEATS * KIND_SHARES[SampleKind.GRADED] * chosen.sum() / graded.sum()
            probabilities[chosen] *= min(share, ceiling) / probabilities[chosen].sum()
    return probabilities / probabilities.sum()


def _tints(training_set: TrainingSet) -> dict[str, Array]:
    """Return each source's usual colour, in its calmest pictures: redness itself must stay."""
    colours = np.median(training_set.pictures[:, 32:-32:8, 32:-32:8], axis=(1, 2)) / 255
    tints = {}
    for source in np.unique(training_set.sources[training_set.kinds <= SampleKind.HEALTHY]):
        its = (training_set.sources == source) & (training_set.kinds <= SampleKind.HEALTHY)
        tints[source] = colours[
            its & (training_set.grades <= np.median(training_set.grades[its]))
        ].mean(axis=0)
    return tints


class Batches:
    """Draws augmented training batches."""

    def __init__(self, training_set: TrainingSet, device: torch.device) -> None:
        self._training_set = training_set
        self._device = device
        self._pictures = torch.from_numpy(training_set.pictures).to(device)
        self._probabilities = _probabilities(training_set)
        self._tints = _tints(training_set)
        self._usable = np.flatnonzero(training_set.kinds <= SampleKind.HEALTHY)
        self._calm = self._usable[training_set.grades[self._usable] == 0]
        self._polyps = training_set.lesions[
            (training_set.kinds == SampleKind.HEALTHY) & training_set.lesions.any(axis=1)
        ]
        middles = self._pictures[self._tensor(self._calm), 8:-48:4, 40:-40:4]
        areas = augment.not_tissue(middles.permute(0, 3, 1, 2) / 255).mean((1, 2, 3)).cpu().numpy()
        self._with_hardware = self._calm[(areas > HARDWARE_AREAS[0]) & (areas < HARDWARE_AREAS[1])]

    def _tensor(self, values: Array) -> Tensor:
        values = values.astype(np.float32) if values.dtype == float else values
        return torch.from_numpy(values).to(self._device, non_blocking=True)

    def _planes(self, chosen: Array) -> Tensor:
        return self._pictures[self._tensor(chosen)].permute(0, 3, 1, 2).contiguous() / 255

    def _holes(self, chosen: Array, rng: Generator) -> Array:
        """Erase polyps, which would mean health, and as much elsewhere, or the hole would."""
        own = self._training_set.lesions[chosen]
        if not len(self._polyps):
            return np.zeros((len(chosen), 4))
        has_polyp = np.count_nonzero(own, axis=1) > 0
        holes = np.where(has_polyp[:, None], own, rng.choice(self._polyps, len(chosen)))
        erased = rng.random(len(chosen)) < np.where(has_polyp, ERASED_POLYPS, ERASED_OTHERS)
        return holes * (erased & (self._training_set.kinds[chosen] <= SampleKind.HEALTHY))[:, None]

    def _framed(self, chosen: Array, rng: Generator) -> tuple[Tensor, Tensor]:
        """Return the pictures, cropped and turned, and the side of each crop."""
        count = len(chosen)
        views = self._training_set.views[chosen]
        local = ~views[:, 0] & (views & LOCAL_FAULTS).any(axis=1)
        sides = rng.uniform(np.where(local, MIN_SIDE_OF_LOCAL_FAULT, MIN_SIDE), 1.2).clip(max=1)
        centres = 0.5 + rng.uniform(-0.5, 0.5, (count, 2)) * (1 - sides[:, None])
        crops = self._tensor(np.column_stack([centres, sides]))
        # Turned, a real instrument would often lie in the corner that the network cannot see.
        upright = self._tensor(local & (rng.random(count) < 0.5))
        pictures = self._planes(chosen)
        holes = self._holes(chosen, rng)
        if len(holed := np.flatnonzero(holes.any(axis=1))):
            pictures[holed] = augment.erase(pictures[holed], self._tensor(holes[holed]))
        return augment.reframe(pictures, crops, INPUT_SIZE, upright), crops[:, 2]

    def _mix(
        self,
        pictures: Tensor,
        chosen: Array,
        donors: Array,
        mix: Callable[[Tensor, Tensor], Tensor],
        rng: Generator,
    ) -> None:
        if chosen.any() and len(donors):
            others, _ = self._framed(rng.choice(donors, chosen.sum()), rng)
            pictures[chosen] = mix(pictures[chosen], others)

    def _retinted(self, pictures: Tensor, chosen: Array, rng: Generator) -> Tensor:
        """Give every picture the tint of any source, so that no hospital's tint means health."""
        count = len(chosen)
        sources = self._training_set.sources
        common = rng.choice(sources[self._usable], count)
        any_source = list(self._tints)
        wanted = np.where(rng.random(count) < 0.5, common, rng.choice(any_source, count))
        others = [self._tints[source] for source in wanted]
        own = list(map(self._tints.get, sources[chosen], others))
        return augment.retint(pictures, *(self._tensor(np.array(tints)) for tints in (own, others)))

    def draw(self, count: int, rng: Generator) -> Batch:
        training_set = self._training_set
        chosen = rng.choice(len(self._probabilities), count, p=self._probabilities)

        def some(share: float) -> Array:
            return (training_set.kinds[chosen] <= SampleKind.HEALTHY) & (rng.random(count) < share)

        plain, sides = self._framed(chosen, rng)
        # The grade is that of the worst part, whatever hospital the calm part comes from.
        self._mix(plain, some(PATCHY_SHARE), self._calm, augment.beside, rng)
        self._mix(plain, some(HARDWARE_SHARE), self._with_hardware, augment.with_hardware, rng)
        varied = self._retinted(plain, chosen, rng)
        self._mix(varied, some(RELIT_SHARE), self._usable, augment.relight, rng)
        varied = augment.degrade(augment.overlay(augment.recolour(varied)), sides)
        return Batch(
            255 * plain.permute(0, 2, 3, 1),
            255 * varied.permute(0, 2, 3, 1).contiguous(),
            self._tensor(training_set.labels[chosen]),
            self._tensor(training_set.views[chosen]),
        )
