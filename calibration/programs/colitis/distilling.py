"""Teach a network to grade, from the labels and from larger networks."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from endoscore.calibration.programs.colitis.batches import Batch, Batches
from endoscore.calibration.programs.colitis.network import grader
from endoscore.calibration.programs.colitis.training_set import SampleKind, TrainingSet
from endoscore.calibration.training.cluster import best_device, in_bfloat16_on_cpu
from endoscore.calibration.training.loop import TrainingConfig, optimise
from endoscore.calibration.training.network import V1_WEIGHTS, Network
from endoscore.console import OnProgress

BACKBONE, LEARNING_RATE = V1_WEIGHTS, 3e-4  # the rate is for a batch of 24
# Training these too learns no more, a quarter more slowly, and they would fit one processor.
FROZEN_STAGES = ("stem", "stages.0")
TEACHERS_SHARE = 0.8  # of the target; the label has the rest
FEATURE_WEIGHT = 2.0


def _log_probabilities(network: Network, features: Tensor, heads: list[int]) -> Tensor:
    logits = network.head("grade", features).float()
    return torch.cat([part.log_softmax(1) for part in logits.split(heads, 1)], 1)


def _loss(
    network: Network,
    batch: Batch,
    heads: list[int],
    teachers: Sequence[Network],
    projection: nn.Module,
) -> Tensor:
    with in_bfloat16_on_cpu():
        features = network.features(batch.varied)
    graded = batch.grades.sum(1) / len(heads)
    target = batch.grades
    drift = features.new_zeros(())
    if teachers:
        # Teachers see the clean view, so the student also learns to see through the noise.
        with torch.no_grad():
            seen = [teacher.features(batch.plain) for teacher in teachers]
            votes = [
                _log_probabilities(*pair, heads).exp() for pair in zip(teachers, seen, strict=True)
            ]
        target = torch.lerp(target, torch.stack(votes).mean(0), TEACHERS_SHARE)
        drift = 1 - functional.cosine_similarity(projection(features).float(), seen[0])
    error = -(target * _log_probabilities(network, features, heads)).sum(1)
    grade_loss = ((error + FEATURE_WEIGHT * drift) * graded).sum() / graded.sum().clamp(min=1)
    views = network.head("view", features).float().log_softmax(1)
    view_loss = -views.masked_fill(~batch.views, -torch.inf).logsumexp(1).mean()
    return grade_loss + view_loss


def fit(
    training_set: TrainingSet,
    config: TrainingConfig,
    on_progress: OnProgress,
    teachers: Sequence[Network] = (),
    start: Network | None = None,
) -> Network:
    """Fine-tune a network on the training set, and return it ready to run."""
    torch.manual_seed(config.seed)
    heads = training_set.scale.heads
    network = start or grader(config.backbone, sum(heads), pretrained=True)
    for name in FROZEN_STAGES if config.backbone == BACKBONE else ():
        network.backbone.get_submodule(name).requires_grad_(False)
    projection = nn.Linear(network.width, teachers[0].width if teachers else 1)
    batches = Batches(training_set, best_device())
    return optimise(
        network,
        lambda rng: _loss(network, batches.draw(config.batch, rng), heads, teachers, projection),
        config,
        on_progress,
        [projection],
    )


def fit_teacher(
    training_set: TrainingSet, config: TrainingConfig, on_progress: OnProgress
) -> Network:
    """A teacher only grades, so it spends no time on bad views."""
    return fit(training_set.where(training_set.kinds <= SampleKind.HEALTHY), config, on_progress)
