"""Train the starter: a network for each fold, and then their mean, settled on every picture.

The folds measure the recipe and fit the thresholds. Fine-tuned from one start, their weights can
be averaged (Wortsman et al., Model soups, 2022), so the time that they took is in what ships too.
"""

from dataclasses import replace
from functools import cached_property
from pathlib import Path

import numpy as np
import torch

from endoscore.calibration.data.datasets import DataSet
from endoscore.calibration.export import to_onnx
from endoscore.calibration.programs.colitis.distilling import BACKBONE, LEARNING_RATE, fit
from endoscore.calibration.programs.colitis.network import network_from
from endoscore.calibration.programs.colitis.starter.pictures import FOLDS
from endoscore.calibration.programs.colitis.training_set import TrainingSet, build_training_set
from endoscore.calibration.training.loop import TrainingConfig
from endoscore.calibration.training.network import Network
from endoscore.console import Stage
from endoscore.disk import write_whole

CONFIG = TrainingConfig(BACKBONE, steps=1800, batch=24, learning_rate=LEARNING_RATE)
SETTLING = replace(CONFIG, steps=300, learning_rate=5e-5, head_learning_rate=1e-4, seed=FOLDS)
DRAWN_FAULTS = 3000


class Networks:
    """Each is kept in the work folder, so a run that is stopped goes on from there."""

    def __init__(self, pictures: DataSet, folds: dict[str, int], work: Path, stage: Stage) -> None:
        self._pictures = pictures
        self._folds = folds
        self._work = work
        self._stage = stage

    @cached_property
    def _training_set(self) -> TrainingSet:
        self._stage("Preparing the pictures")
        return build_training_set(self._pictures, DRAWN_FAULTS)

    def _path(self, name: str) -> Path:
        return self._work / f"{name}.safetensors"

    def _train(
        self,
        name: str,
        training_set: TrainingSet,
        config: TrainingConfig,
        start: Network | None = None,
    ) -> None:
        config = replace(config, checkpoint=self._work / f"{name}.checkpoint")
        network = fit(training_set, config, self._stage(f"Training {name}"), start=start)
        write_whole(self._path(name), to_onnx.weights_of(network))

    def _read(self, name: str) -> Network:
        return network_from(self._path(name).read_bytes(), CONFIG.backbone)

    def without(self, fold: int) -> Network:
        name = f"fold{fold}"
        if not self._path(name).exists():
            others = np.array(
                [self._folds.get(group) != fold for group in self._training_set.groups]
            )
            self._train(name, self._training_set.where(others), replace(CONFIG, seed=fold))
        return self._read(name)

    def shipped(self) -> Network:
        if not self._path("shipped").exists():
            networks = [self.without(fold) for fold in range(FOLDS)]
            for weights in zip(*(network.parameters() for network in networks), strict=True):
                weights[0].copy_(torch.stack(weights).mean(0))
            self._train("shipped", self._training_set, SETTLING, networks[0].requires_grad_(True))
        return self._read("shipped")
