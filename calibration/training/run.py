"""What a person asks of a training run, and what follows from it for every program."""

import math
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from endoscore.calibration.training.cluster import best_device
from endoscore.calibration.training.loop import TrainingConfig
from endoscore.calibration.training.network import is_transformer
from endoscore.engines.bundle import digest

EXPORT_S = 25
LEARNING_RATE = 2e-4  # at the CPU's batch
CPU_BATCH, GPU_BATCH = 24, 64


@dataclass(frozen=True)
class TrainingRun:
    """One call of `train`: where it writes, and how long it may take."""

    out: Path = field(repr=False)
    backbone: str
    teachers: Sequence[str] = ()
    minutes: float | None = None
    seed: int = 0
    started: float = field(default_factory=time.monotonic, repr=False)

    @property
    def work(self) -> Path:
        """Where a run keeps what it would resume from, until its bundle is written."""
        return self.out.with_name(f".{self.out.name}.training")

    def seconds_left(self, export_s: float = EXPORT_S) -> float:
        total_s = 60 * self.minutes - export_s if self.minutes else math.inf
        return total_s - (time.monotonic() - self.started)

    def checkpoint(self, *identity: object) -> Path:
        """Name a file after all that it depends on, so that no other run resumes from it."""
        return self.work / digest(repr((self, identity)).encode())[:16]

    def config(
        self,
        draws: int,
        *identity: object,
        time_share: float = 1,
        learning_rate: float = LEARNING_RATE,
    ) -> TrainingConfig:
        """Return how to fine-tune the backbone on so many pictures, in a share of the time left."""
        batch = GPU_BATCH if best_device().type == "cuda" else CPU_BATCH
        learning_rate = (
            2e-5 if is_transformer(self.backbone) else learning_rate * (batch / CPU_BATCH) ** 0.5
        )
        steps = max(draws // batch, 20)
        seconds = time_share * self.seconds_left()
        checkpoint = self.checkpoint(*identity)
        return TrainingConfig(
            self.backbone, steps, batch, learning_rate, seconds, self.seed, checkpoint=checkpoint
        )
