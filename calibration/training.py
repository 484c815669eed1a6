"""The training loop, for a teacher and for the small network that ships."""

import math
import time
from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.optim.swa_utils import AveragedModel

from calibration.batches import Batch, Batches
from calibration.network import Network
from calibration.pool import Kind, Pool
from edge.programs.colitis import MAYO, VIEWS
from engines.console import OnProgress

WARM_UP = 0.08
AVERAGED_SHARE = 0.25  # the weights that ship are a mean over about this much of the run
TEACHERS_SHARE = 0.8  # of the target; the label has the rest
FEATURE_WEIGHT = 2.0


@dataclass(frozen=True)
class Recipe:
    backbone: str
    steps: int
    batch: int = 32
    rate: float = 3e-4
    seconds: float = math.inf  # the schedule is squeezed to end by then
    seed: int = 0
    head_rate: float = 1e-3
    relit_share: float = 0.0


def best_device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def _optimiser(network: Network, projection: nn.Module, recipe: Recipe) -> torch.optim.Optimizer:
    trunk = list(network.backbone.parameters())
    heads = [*network.grade.parameters(), *network.view.parameters(), *projection.parameters()]
    groups = [
        {
            "params": [one for one in trunk if one.ndim > 1],
            "peak": recipe.rate,
            "weight_decay": 0.05,
        },
        {"params": [one for one in trunk if one.ndim < 2], "peak": recipe.rate},
        {"params": heads, "peak": recipe.head_rate},
    ]
    return torch.optim.AdamW(groups, weight_decay=0, fused=True)


def _loss(
    network: Network, batch: Batch, teachers: Sequence[Network], projection: nn.Module
) -> Tensor:
    features = network.features(batch.varied)
    graded, target, drift = batch.grades.sum(1), batch.grades, 0.0
    if teachers:
        # Teachers see the clean view, so the student also learns to see through the noise.
        with torch.no_grad():
            seen = [teacher.features(batch.plain) for teacher in teachers]
            votes = [
                one.grade(its).float().softmax(1) for one, its in zip(teachers, seen, strict=True)
            ]
        target = torch.lerp(target, torch.stack(votes).mean(0), TEACHERS_SHARE)
        drift = 1 - functional.cosine_similarity(projection(features).float(), seen[0].float())  # type: ignore[assignment]
    error = functional.cross_entropy(network.grade(features).float(), target, reduction="none")
    grade_loss = ((error + FEATURE_WEIGHT * drift) * graded).sum() / graded.sum().clamp(min=1)
    return grade_loss + functional.cross_entropy(network.view(features).float(), batch.views)


def fit(
    pool: Pool,
    recipe: Recipe,
    on_progress: OnProgress,
    teachers: Sequence[Network] = (),
    start: Network | None = None,
) -> Network:
    """Fine-tune a network on the pool, and return its averaged weights, ready to run."""
    deadline = time.monotonic() + recipe.seconds
    device = best_device()
    torch.manual_seed(recipe.seed)
    network = start or Network(recipe.backbone, len(MAYO.grades), len(VIEWS), pretrained=True)
    network.to(device).train()
    projection = nn.Linear(network.width, teachers[0].width if teachers else 1).to(device)
    batches = Batches(pool, len(MAYO.grades), device, recipe.seed, recipe.relit_share)
    optimiser = _optimiser(network, projection, recipe)
    averaged = AveragedModel(network, use_buffers=True)
    started, step, done = time.monotonic(), 0, 0.0
    while done < 1:
        for group in optimiser.param_groups:
            warmth = min(done / WARM_UP + 0.02, 1)
            group["lr"] = group["peak"] * warmth * (1 + math.cos(math.pi * done)) / 2
        batch = batches.draw(recipe.batch)
        with torch.autocast(device.type, torch.bfloat16, enabled=device.type == "cuda"):
            loss = _loss(network, batch, teachers, projection)
        optimiser.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(network.parameters(), 2.0)
        optimiser.step()
        step += 1
        done = max(step / recipe.steps, (time.monotonic() - started) / max(deadline - started, 1))
        if done >= 1 or (done > 1 - AVERAGED_SHARE and step % 8 == 0):
            averaged.update_parameters(network)
        on_progress(min(done, 1))
    return averaged.module.eval().requires_grad_(False)  # type: ignore[return-value]


def fit_teacher(pool: Pool, recipe: Recipe, on_progress: OnProgress) -> Network:
    """A teacher only grades, so it spends no time on bad views."""
    return fit(pool.where(pool.kinds <= Kind.WALL), recipe, on_progress)
