"""The training loop of every program. It keeps to a clock, resumes, and runs on many processes."""

import io
import math
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar, cast

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel
from torch.optim.swa_utils import AveragedModel

from endoscore.calibration.training.cluster import (
    agreed,
    best_device,
    keep_freed_memory,
    processes,
    rank,
)
from endoscore.calibration.training.network import Network
from endoscore.console import OnProgress, say
from endoscore.disk import write_whole

WARM_UP = 0.08
AVERAGED_SHARE = 0.25  # the weights that ship are a mean over about this much of the run
SAVE_EVERY_S = 60
PATIENCE = 4  # tenths of the run with no better validation figure

Trained = TypeVar("Trained", bound=Network)
Loss = Callable[[Generator], Tensor]  # draws a batch, and returns its loss


@dataclass(frozen=True)
class TrainingConfig:
    """How one network is trained."""

    backbone: str
    steps: int
    batch: int = 32  # for each process
    learning_rate: float = 3e-4
    seconds: float = math.inf  # the schedule is squeezed to end by then
    seed: int = 0
    head_learning_rate: float = 1e-3
    checkpoint: Path | None = None


class _Objective(nn.Module):
    """Gives the loss the shape of a module, which is what distributed training wraps."""

    def __init__(self, parts: Iterable[nn.Module], loss: Loss) -> None:
        super().__init__()
        self.parts = nn.ModuleList(parts)
        self.loss = loss

    def forward(self, rng: Generator) -> Tensor:
        return self.loss(rng)


def _optimiser(
    objective: nn.Module, network: Network, config: TrainingConfig
) -> torch.optim.Optimizer:
    trunk = list(network.backbone.parameters())
    heads = [
        parameter
        for parameter in objective.parameters()
        if not any(parameter is other for other in trunk)
    ]
    matrices = [parameter for parameter in trunk if parameter.ndim > 1]
    groups = [
        {"params": matrices, "peak": config.learning_rate, "weight_decay": 0.05},
        {
            "params": [parameter for parameter in trunk if parameter.ndim < 2],
            "peak": config.learning_rate,
        },
        {"params": heads, "peak": config.head_learning_rate},
    ]
    return torch.optim.AdamW(groups, weight_decay=0, fused=True)


class _Progress:
    """How far a run has come, and its best weights so far."""

    def __init__(self) -> None:
        self.step = 0
        self.done = 0.0
        self.best = -math.inf
        self.best_at = 0.0
        self.best_weights = dict[str, Tensor]()

    def state_dict(self) -> dict[str, Any]:
        return vars(self)

    def load_state_dict(self, state: dict[str, Any]) -> None:
        vars(self).update(state)

    def validate_now(self, network: Trained, validate: Callable[[Trained], float]) -> None:
        with torch.no_grad():
            figure = agreed(validate(network.eval()))
        network.train()
        if figure >= self.best:
            self.best = figure
            self.best_at = self.done
            self.best_weights = {
                name: weights.clone() for name, weights in network.state_dict().items()
            }


def _save(path: Path | None, parts: Iterable[Any]) -> None:
    if path and rank() == 0:
        torch.save([part.state_dict() for part in parts], content := io.BytesIO())
        path.parent.mkdir(parents=True, exist_ok=True)
        write_whole(path, content.getvalue())


def _resume(path: Path | None, parts: Iterable[Any]) -> bool:
    saved = agreed(path.read_bytes() if path and rank() == 0 and path.exists() else None)
    if saved:
        states = torch.load(io.BytesIO(saved), "cpu", weights_only=True)
        for part, state in zip(parts, states, strict=True):
            part.load_state_dict(state)
    return bool(saved)


def optimise(
    network: Trained,
    loss: Loss,
    config: TrainingConfig,
    on_progress: OnProgress,
    helpers: Iterable[nn.Module] = (),
    validate: Callable[[Trained], float] | None = None,
) -> Trained:
    """Return the network's averaged weights or, with `validate`, the best that it has had."""
    keep_freed_memory()
    device = best_device()
    progress = _Progress()
    objective: nn.Module = _Objective([network, *helpers], loss).to(device).train()
    optimiser = _optimiser(objective, network, config)
    averaged = AveragedModel(network, use_buffers=True)
    saved = objective, optimiser, averaged, progress
    if _resume(config.checkpoint, saved) and rank() == 0:
        say(f"Going on from {progress.done:.0%}, where the last run stopped.")
    if processes() > 1:
        objective = DistributedDataParallel(objective, find_unused_parameters=True)
    seconds = max(config.seconds, 1)
    saved_at = time.monotonic()
    started = saved_at - (progress.done * seconds if math.isfinite(seconds) else 0)
    while (before := progress.done) < 1:
        for group in optimiser.param_groups:
            warmth = min(before / WARM_UP + 0.02, 1)
            group["lr"] = group["peak"] * warmth * (1 + math.cos(math.pi * before)) / 2
        # Seeded by the step, so that a resumed run draws what an unbroken one would have.
        rng = np.random.default_rng([config.seed, rank(), progress.step])
        torch.manual_seed(int(rng.integers(2**62)))
        with torch.autocast(device.type, torch.bfloat16, enabled=device.type == "cuda"):
            error = objective(rng)
        optimiser.zero_grad()
        error.backward()
        nn.utils.clip_grad_norm_(network.parameters(), 2.0)
        optimiser.step()
        progress.step += 1
        by_steps = progress.step * processes() / config.steps
        progress.done = done = agreed(min(max(by_steps, (time.monotonic() - started) / seconds), 1))
        new_tenth = int(10 * done) > int(10 * before)
        if validate and new_tenth and done > 0.3:
            progress.validate_now(network, validate)
            if done - progress.best_at > (PATIENCE - 0.5) / 10:
                progress.done = done = 1.0
        if done == 1 or (done > 1 - AVERAGED_SHARE and progress.step % 8 == 0):
            averaged.update_parameters(network)
        if new_tenth or time.monotonic() - saved_at > SAVE_EVERY_S:
            _save(config.checkpoint, saved)
            saved_at = time.monotonic()
        on_progress(done)
    result = cast(Trained, averaged.module)
    if validate:
        progress.validate_now(result, validate)
        result.load_state_dict(progress.best_weights)
    return result.eval().requires_grad_(False)
