"""Draw training batches in which nothing but the mucosa tells the grade."""

from typing import NamedTuple

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor

from calibration import augment
from calibration.colitis.pool import Kind, Pool
from edge.programs.colitis import INPUT_SIZE, VIEWS
from engines.runner import Array

KIND_SHARES = {Kind.GRADED: 0.46, Kind.WALL: 0.26, Kind.SPOILED: 0.23, Kind.UNGRADED: 0.05}
LOCAL_FAULTS = [VIEWS.index(view) for view in ("instrument", "dye", "stool", "water or bubbles")]
MIN_SIDE, MIN_SIDE_OF_LOCAL_FAULT = 0.55, 0.8
BALANCE = 0.3
ERASED_SHARE = 0.5
MAX_ERASED, MAX_VISIBLE = 0.3, 0.04  # how much of a crop a polyp may take


class Batch(NamedTuple):
    plain: Tensor  # framed only: what a teacher sees
    varied: Tensor  # the same framing, through another processor and recorder
    grades: Tensor  # soft labels, all zero where there is no grade
    views: Tensor  # a place in VIEWS, or UNUSABLE


def _chances(pool: Pool) -> Array:
    """Give each kind its share, and lift the rare grades part of the way to the common ones."""
    chances = np.ones(len(pool.kinds))
    graded = pool.kinds == Kind.GRADED
    nearest = np.floor(pool.grades[graded] + 0.5).astype(int)
    chances[graded] = np.bincount(nearest)[nearest] ** -BALANCE
    for kind, share in KIND_SHARES.items():
        chosen = pool.kinds == kind
        if chosen.any():
            chances[chosen] *= share / chances[chosen].sum()
    return chances / chances.sum()


class Batches:
    def __init__(self, pool: Pool, device: torch.device, relit_share: float = 0.0) -> None:
        self._pool, self._device, self._relit_share = pool, device, relit_share
        self._pictures = torch.from_numpy(pool.pictures).to(device)
        self._chances = _chances(pool)
        self._donors = np.flatnonzero(pool.kinds == Kind.GRADED)
        self._walls = np.flatnonzero(pool.kinds == Kind.WALL)

    def _fitting_walls(self, crops: Array, erased: Array, rng: Generator) -> Array:
        """Choose, for each crop, a wall picture whose polyp takes little of it."""
        centres, sides = crops[:, None, :2], crops[:, None, 2:]
        lesions = self._pool.lesions[self._walls]
        low = np.maximum(lesions[:, :2], centres - sides / 2)
        high = np.minimum(lesions[:, 2:], centres + sides / 2)
        taken = ((high - low).clip(0) / sides).prod(axis=2)
        excess = (taken - np.where(erased, MAX_ERASED, MAX_VISIBLE)[:, None]).clip(0)
        return self._walls[(excess + 1e-6 * rng.random(excess.shape)).argmin(axis=1)]

    def draw(self, count: int, rng: Generator) -> Batch:
        pool = self._pool
        chosen = rng.choice(len(self._chances), count, p=self._chances)
        local = np.isin(pool.views[chosen], LOCAL_FAULTS)
        sides = rng.uniform(np.where(local, MIN_SIDE_OF_LOCAL_FAULT, MIN_SIDE), 1.15).clip(max=1)
        centres = 0.5 + rng.uniform(-0.5, 0.5, (count, 2)) * (1 - sides[:, None])
        crops = np.column_stack([centres, sides])
        holes = np.zeros((count, 4))
        if len(self._walls):
            # Every picture takes its crop and its hole from a wall picture, so neither can
            # give away that it is one.
            erased = rng.random(count) < ERASED_SHARE
            walls = self._fitting_walls(crops, erased, rng)
            holes = pool.lesions[walls] * (erased & ~local)[:, None]
            chosen = np.where(pool.kinds[chosen] == Kind.WALL, walls, chosen)

        def tensor(values: Array, dtype: torch.dtype = torch.float32) -> Tensor:
            return torch.as_tensor(values, dtype=dtype).to(self._device, non_blocking=True)

        pictures = self._pictures[tensor(chosen, torch.long)].permute(0, 3, 1, 2) / 255
        plain = augment.reframe(augment.erase(pictures, tensor(holes)), tensor(crops), INPUT_SIZE)
        varied, graded = plain.clone(), np.flatnonzero(pool.kinds[chosen] <= Kind.WALL)
        if len(relit := graded[rng.random(len(graded)) < self._relit_share]):
            donors = self._pictures[tensor(rng.choice(self._donors, len(relit)), torch.long)]
            scenes = augment.reframe(
                donors.permute(0, 3, 1, 2) / 255, tensor(crops[relit]), INPUT_SIZE
            )
            varied[relit] = augment.relight(plain[relit], scenes)
        varied = augment.overlay(augment.recolour(varied))
        varied = augment.degrade(varied, tensor(sides))
        return Batch(
            255 * plain.permute(0, 2, 3, 1),
            255 * varied.permute(0, 2, 3, 1).contiguous(),
            tensor(pool.labels[chosen]),
            tensor(pool.views[chosen], torch.long),
        )
