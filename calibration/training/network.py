"""The network: any timm backbone, with linear heads."""

from collections.abc import Mapping
from typing import cast

import timm
import torch
from timm.data import IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD
from torch import Tensor, nn
from torch.nn import functional

from endoscore.errors import InputError

DEFAULT_BACKBONE = "convnextv2_atto"
# ConvNeXt V2's ImageNet weights forbid commercial use, and these do not.
V1_WEIGHTS = "convnext_atto.d2_in1k"
TRANSFORMER_SIZE = 224  # a multiple of both usual patch sizes


def v2_from_v1(v1: nn.Module) -> nn.Module:
    """Return ConvNeXt V2 computing the same function as the V1 atto given.

    V2 adds GRN, which starts as the identity, and drops the layer scale, which folds into the
    layer before it.
    """
    v2 = _bare(DEFAULT_BACKBONE)
    weights = v2.state_dict()
    source = v1.state_dict()
    for name, value in source.items():
        if name in weights:
            value = value.reshape(weights[name].shape)
            if ".mlp.fc2." in name:
                scale = source[name.split("mlp.fc2.")[0] + "gamma"]
                value = value * scale.reshape(-1, *[1] * (value.ndim - 1))
            weights[name] = value
    v2.load_state_dict(weights)
    return v2


def is_transformer(name: str) -> bool:
    return name.startswith(("vit_", "deit", "eva"))


def _bare(name: str, pretrained: bool = False) -> nn.Module:
    options: dict[str, object] = {}
    if name.startswith("convnext"):
        # Linear layers, unlike 1 x 1 convolutions, have fast 8-bit kernels on the CPU.
        options = {"drop_path_rate": 0.1} | ({} if pretrained else {"conv_mlp": False})
    elif is_transformer(name):
        options = {"img_size": TRANSFORMER_SIZE, "drop_path_rate": 0.1}
    return timm.create_model(name, pretrained=pretrained, num_classes=0, **options)  # type: ignore[arg-type]


def check_backbone(name: str) -> None:
    if not timm.is_model(name):
        raise InputError(f"timm has no backbone called {name!r}. See `timm.list_models()`.")


def create_backbone(name: str, pretrained: bool) -> nn.Module:
    if not pretrained:
        return _bare(name)
    try:
        if name == DEFAULT_BACKBONE:
            return v2_from_v1(_bare(V1_WEIGHTS, pretrained=True))
        published = _bare(name, pretrained=True).state_dict()
    except Exception as error:  # the hub's errors share no narrower root
        raise InputError(
            f"cannot fetch the starting weights of {name} ({type(error).__name__}). "
            "Check the connection to huggingface.co, or choose another backbone."
        ) from error
    backbone = _bare(name)
    shapes = backbone.state_dict()
    backbone.load_state_dict({key: published[key].reshape(shapes[key].shape) for key in shapes})
    return backbone


class Network(nn.Module):
    """Takes RGB from 0 to 255, as batch x height x width x 3, and gives each head's logits."""

    gain: Tensor
    offset: Tensor

    def __init__(
        self, backbone: str, heads: Mapping[str, int], size: int, pretrained: bool = False
    ) -> None:
        super().__init__()
        self.size = size
        self.heads = tuple(heads)
        self.resize = is_transformer(backbone)
        self.backbone = create_backbone(backbone, pretrained)
        self.width = cast(int, self.backbone.head_hidden_size)
        for name, count in heads.items():
            self.add_module(name, head := nn.Linear(self.width, count))
            nn.init.zeros_(head.weight)
            nn.init.zeros_(head.bias)
        mean = torch.tensor(IMAGENET_DEFAULT_MEAN)
        spread = torch.tensor(IMAGENET_DEFAULT_STD)
        whole = torch.ones(size, size, 1)  # ONNX Runtime is slow to broadcast along a short axis
        self.register_buffer("gain", whole / (255 * spread), persistent=False)
        self.register_buffer("offset", whole * -mean / spread, persistent=False)

    def planes(self, pictures: Tensor) -> Tensor:
        planes = (pictures.to(self.gain.dtype) * self.gain + self.offset).permute(0, 3, 1, 2)
        if self.resize:
            planes = functional.interpolate(planes, TRANSFORMER_SIZE, mode="bicubic")
        return planes

    def features(self, pictures: Tensor) -> Tensor:
        return self.backbone(self.planes(pictures)).float()

    def head(self, name: str, features: Tensor) -> Tensor:
        return self.get_submodule(name)(features)

    def other_inputs(self, count: int) -> tuple[Tensor, ...]:
        """Return zeros for whatever the network takes beside so many pictures."""
        return ()

    def forward(self, pictures: Tensor, *_: Tensor) -> tuple[Tensor, ...]:
        features = self.features(pictures)
        return tuple(self.head(name, features) for name in self.heads)
