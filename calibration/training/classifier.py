"""Fine-tune the ordinary network on whole pictures."""

from collections.abc import Callable

import torch
from numpy.random import Generator
from torch import Tensor
from torch.nn import functional

from endoscore.calibration.training import augment
from endoscore.calibration.training.cluster import best_device
from endoscore.calibration.training.loop import TrainingConfig, optimise
from endoscore.calibration.training.network import Network
from endoscore.console import OnProgress
from endoscore.schema import Array

MIN_SIDE = 0.8


def _varied(pictures: Tensor, size: int) -> Tensor:
    """Turn, mirror and crop. Light changes only mildly, because colour is the signal."""
    count = len(pictures)
    device = pictures.device
    sides = torch.empty(count, 1, device=device).uniform_(MIN_SIDE, 1.1).clamp(max=1)
    centres = 0.5 + (torch.rand(count, 2, device=device) - 0.5) * (1 - sides)
    planes = augment.reframe(
        pictures.permute(0, 3, 1, 2) / 255, torch.cat([centres, sides], 1), size
    )
    gains = 0.1 * torch.randn(count, 1, 1, 1, device=device) + 0.02 * torch.randn(
        count, 3, 1, 1, device=device
    )
    return 255 * (planes * gains.exp()).clamp(0, 1).permute(0, 2, 3, 1).contiguous()


def balanced_cross_entropy(logits: Tensor, shares: Tensor, counts: Tensor) -> Tensor:
    """Weigh every class alike, however rare. A row of zeros is a picture with no label."""
    weights = counts.sum() / counts.clamp(min=1) / (counts > 0).sum()
    total = functional.cross_entropy(logits, shares, weights, reduction="sum")
    return total / shares.sum().clamp(min=1)


def fit_classifier(
    pictures: Array,
    targets: Array,
    logits: int,
    error: Callable[[Tensor, Tensor], Tensor],
    config: TrainingConfig,
    on_progress: OnProgress,
) -> Network:
    """`error` takes a batch's logits, and its rows of `targets`."""
    torch.manual_seed(config.seed)
    device = best_device()
    size = pictures.shape[1]
    network = Network(config.backbone, {"answers": logits}, size, pretrained=True)

    def loss(rng: Generator) -> Tensor:
        drawn = rng.integers(len(pictures), size=config.batch)
        batch, wanted = (torch.from_numpy(array[drawn]).to(device) for array in (pictures, targets))
        return error(network(_varied(batch, size))[0].float(), wanted.float())

    return optimise(network, loss, config, on_progress)
