"""A two-stage detector from torchvision's parts, in which both stages see the clinical factors."""

from typing import Any, cast

import torch
from torch import Tensor, nn
from torch.nn import functional
from torchvision.models.detection.anchor_utils import AnchorGenerator
from torchvision.models.detection.faster_rcnn import TwoMLPHead
from torchvision.models.detection.image_list import ImageList
from torchvision.models.detection.roi_heads import RoIHeads, fastrcnn_loss
from torchvision.models.detection.rpn import RegionProposalNetwork, RPNHead
from torchvision.ops import FeaturePyramidNetwork

from endoscore.calibration.training.network import V1_WEIGHTS, Network
from endoscore.edge.programs.hysteroscopy.clinical import FACTORS
from endoscore.errors import InputError

LIGHT_BACKBONE = V1_WEIGHTS
LIGHT_SIZE, FULL_SIZE = 256, 512
CHANNELS, HIDDEN, POOLED = 128, 256, 6
FACTOR_VALUES = 2 * len(FACTORS)
ANCHOR_SHARES = (0.1, 0.2, 0.36, 0.62)
ANCHOR_RATIOS = (0.6, 1.0, 1.7)
BOXES = 24
PEAK_BONUS = 3.0  # in logits: a small lesion's best cell outranks the flanks of a large one


def pool_boxes(maps: Tensor, boxes: Tensor) -> Tensor:
    """ROIAlign with one sample a bin, as two matrix products, so that it needs no plug-in.

    Takes batch x channels x side x side, and batch x boxes x 4 in shares of the picture.
    """
    count, channels, side, _ = maps.shape
    steps = (torch.arange(POOLED, device=maps.device) + 0.5) / POOLED
    places = boxes[..., :2, None] + (boxes[..., 2:] - boxes[..., :2])[..., None] * steps
    places = (places * side - 0.5).clamp(0, side - 1)
    weights = (1 - (places[..., None] - torch.arange(side, device=maps.device)).abs()).relu()
    by_row = maps.permute(0, 2, 3, 1).reshape(count, side, side * channels)
    rows = (weights[:, :, 1].flatten(1, 2) @ by_row).view(count, -1, POOLED, side, channels)
    return (weights[:, :, 0, None] @ rows).flatten(2)


def _moved(boxes: Tensor, deltas: Tensor, weights: tuple[float, ...]) -> Tensor:
    """torchvision's decoding, on whole batches and with no shape that depends on the data."""
    deltas = deltas / deltas.new_tensor(weights)
    sides = boxes[..., 2:] - boxes[..., :2]
    centres = boxes[..., :2] + sides * (0.5 + deltas[..., :2])
    halves = sides * deltas[..., 2:].clamp(max=4).exp() / 2
    return torch.cat([centres - halves, centres + halves], -1).clamp(0, 1)


class Detector(Network):
    """A two-stage lesion detector that also takes the clinical factors."""

    anchors: Tensor

    def __init__(
        self, backbone: str, classes: int, pretrained: bool = False, rois: int = 32
    ) -> None:
        size = LIGHT_SIZE if backbone == LIGHT_BACKBONE else FULL_SIZE
        super().__init__(backbone, {"view": 2}, size, pretrained)
        stages: Any = getattr(self.backbone, "feature_info", [])[-2:]
        if [stage["reduction"] for stage in stages] != [16, 32]:
            raise InputError(f"{backbone} is no backbone for a detector. Try resnet50.")
        self.pyramid = FeaturePyramidNetwork([stage["num_chs"] for stage in stages], CHANNELS)
        self.norms = nn.ModuleList(nn.GroupNorm(1, stage["num_chs"]) for stage in stages)
        self.view = nn.Linear(stages[1]["num_chs"], 2)
        sides = tuple(round(share * size) for share in ANCHOR_SHARES)
        anchors = AnchorGenerator((sides,), (ANCHOR_RATIOS,))
        self.rpn = RegionProposalNetwork(
            anchors,
            RPNHead(CHANNELS + FACTOR_VALUES, anchors.num_anchors_per_location()[0]),
            *(0.6, 0.3, 128, 0.25),  # overlaps that make an anchor a lesion or none, and sampling
            pre_nms_top_n={"training": 12 * rois},
            post_nms_top_n={"training": 2 * rois},
            nms_thresh=0.7,
        )
        # Only its matching and sampling are used: the layers that follow need the factors.
        self.rois = RoIHeads(None, None, None, 0.5, 0.5, rois, 0.35, None, 0, 0, 0)
        self.describe = TwoMLPHead(CHANNELS * POOLED**2, HIDDEN)
        self.from_factors = nn.Sequential(nn.Linear(FACTOR_VALUES, HIDDEN // 4), nn.ReLU())
        self.predict = nn.Linear(HIDDEN + HIDDEN // 4, 4 + 1 + classes)
        nn.init.normal_(self.predict.weight, std=0.005)
        blank = self._listed(torch.zeros(1, 3, size, size))
        [grid] = anchors(blank, [torch.zeros(1, 1, size // 16, size // 16)])
        self.register_buffer("anchors", grid / size, persistent=False)

    def _listed(self, pictures: Tensor) -> ImageList:
        return ImageList(pictures, [(self.size, self.size)] * len(pictures))

    def _maps(self, pictures: Tensor, factors: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Return the feature map, the same with the factors as channels, and the view's logits."""
        backbone: Any = self.backbone
        stages = backbone.forward_intermediates(
            self.planes(pictures), indices=2, intermediates_only=True
        )
        fine, coarse = (norm(stage.float()) for norm, stage in zip(self.norms, stages, strict=True))
        maps = self.pyramid({"fine": fine, "coarse": coarse})["fine"]
        spread = factors[..., None, None].expand(-1, -1, *maps.shape[2:])
        return maps, torch.cat([maps, spread], 1), self.view(coarse.mean((2, 3)))

    def _second_stage(self, pooled: Tensor, factors: Tensor) -> tuple[Tensor, Tensor]:
        joined = torch.cat([self.describe(pooled), self.from_factors(factors)], 1)
        predicted = self.predict(joined).float()
        return predicted[:, :4], predicted[:, 4:]

    def other_inputs(self, count: int) -> tuple[Tensor, ...]:
        return (torch.zeros(count, FACTOR_VALUES),)

    def forward(self, pictures: Tensor, *others: Tensor) -> tuple[Tensor, ...]:
        """Return a fixed number of boxes, so that any runtime can serve it. Nothing suppresses."""
        [factors] = others
        count = len(pictures)
        maps, informed, view = self._maps(pictures, factors)
        [objectness], [deltas] = self.rpn.head([informed])
        best = objectness.shape[1]
        kinds = objectness.argmax(1).flatten(1)
        cells = objectness.amax(1, keepdim=True)
        is_peak = cells >= functional.max_pool2d(cells, 3, 1, 1)
        chosen = (cells + PEAK_BONUS * is_peak).flatten(1).topk(BOXES).indices
        anchors = (chosen * best + kinds.gather(1, chosen))[..., None].expand(-1, -1, 4)
        deltas = deltas.permute(0, 2, 3, 1).reshape(count, -1, 4).gather(1, anchors)
        proposals = self.anchors.expand(count, -1, -1).gather(1, anchors)
        proposals = _moved(proposals, deltas, self.rpn.box_coder.weights)
        each = factors[:, None].expand(-1, BOXES, -1).flatten(0, 1)
        deltas, logits = self._second_stage(pool_boxes(maps, proposals).flatten(0, 1), each)
        boxes = _moved(proposals, deltas.view(count, BOXES, 4), self.rois.box_coder.weights)
        # Which boxes are chosen turns on rounding, so an engine is self-tested on a fixed one.
        middle = maps.new_tensor([0.2, 0.2, 0.8, 0.8]).expand(count, 1, 4)
        fixed = self._second_stage(pool_boxes(maps, middle)[:, 0], factors)
        proof = torch.cat([functional.avg_pool2d(cells, 4).flatten(1), *fixed], 1)
        return proof, view, boxes, logits.view(count, BOXES, -1)

    def losses(
        self, pictures: Tensor, factors: Tensor, targets: list[dict[str, Tensor]], outside: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Return the losses of the proposals, of the second stage and of the view."""
        maps, informed, view = self._maps(pictures, factors)
        planes = pictures.permute(0, 3, 1, 2)
        with torch.autocast(maps.device.type, enabled=False):  # BF16 cannot hold a coordinate
            proposals, first = self.rpn(self._listed(planes), {"": informed.float()}, targets)
            proposals, _, labels, moves = self.rois.select_training_samples(proposals, targets)
            pooled = [
                pool_boxes(feature_map[None].float(), boxes[None] / self.size)[0]
                for feature_map, boxes in zip(maps, proposals, strict=True)
            ]
            counts = torch.tensor([len(boxes) for boxes in proposals], device=maps.device)
            deltas, logits = self._second_stage(
                torch.cat(pooled), factors.repeat_interleave(counts, 0)
            )
            # One box serves every class, because a lesion's extent does not depend on its kind.
            second = fastrcnn_loss(logits, deltas.repeat(1, logits.shape[1]), labels, moves)
        view_loss = functional.cross_entropy(view.float(), outside.long())
        return cast(Tensor, sum(first.values())), second[0] + second[1], view_loss
