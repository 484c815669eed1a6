"""Train the starter: a network for each fold, and then their mean, settled on every picture.

The folds measure the recipe and fit the thresholds. Fine-tuned from one start, their weights can
be averaged (Wortsman et al., Model soups, 2022), so the time that they took is in what ships too.
"""

from dataclasses import replace
from functools import cached_property
from pathlib import Path

import numpy as np
import torch

from calibration import export
from calibration.colitis.distilling import BACKBONE, RATE, fit
from calibration.colitis.pool import Pool, build_pool
from calibration.datasets import DataSet
from calibration.loop import Recipe
from calibration.network import Network
from calibration.starter.pictures import FOLDS
from engines.console import Stage
from engines.disk import write_whole

RECIPE = Recipe(BACKBONE, steps=1800, batch=24, rate=RATE)
SETTLING = replace(RECIPE, steps=300, rate=5e-5, head_rate=1e-4, seed=FOLDS)
DRAWN_FAULTS = 3000


class Networks:
    """Each is kept in the work folder, so a run that is stopped goes on from there."""

    def __init__(self, pictures: DataSet, folds: dict[str, int], work: Path, stage: Stage) -> None:
        self._pictures, self._folds, self._work, self._stage = pictures, folds, work, stage

    @cached_property
    def _pool(self) -> Pool:
        self._stage("Preparing the pictures")
        return build_pool(self._pictures, DRAWN_FAULTS)

    def _path(self, name: str) -> Path:
        return self._work / f"{name}.safetensors"

    def _train(self, name: str, pool: Pool, recipe: Recipe, start: Network | None = None) -> None:
        recipe = replace(recipe, checkpoint=self._work / f"{name}.checkpoint")
        network = fit(pool, recipe, self._stage(f"Training {name}"), start=start)
        write_whole(self._path(name), export.weights_of(network))

    def _read(self, name: str) -> Network:
        return export.network_from(self._path(name).read_bytes(), RECIPE.backbone)

    def without(self, fold: int) -> Network:
        name = f"fold{fold}"
        if not self._path(name).exists():
            others = np.array([self._folds.get(group) != fold for group in self._pool.groups])
            self._train(name, self._pool.where(others), replace(RECIPE, seed=fold))
        return self._read(name)

    def shipped(self) -> Network:
        if not self._path("shipped").exists():
            networks = [self.without(fold) for fold in range(FOLDS)]
            for weights in zip(*(network.parameters() for network in networks), strict=True):
                weights[0].copy_(torch.stack(weights).mean(0))
            self._train("shipped", self._pool, SETTLING, networks[0].requires_grad_(True))
        return self._read("shipped")
