"""From a trained network to the files of a bundle."""

import copy
import logging
import warnings
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import onnx
import safetensors.torch
import torch
from onnxruntime.quantization import quantize_dynamic
from timm.layers.grn import GlobalResponseNorm
from timm.layers.mlp import GlobalResponseNormMlp
from timm.layers.norm import LayerNorm2d
from torch import Tensor, nn
from torch.nn import functional

from endoscore.calibration.export.bundling import reference_file
from endoscore.calibration.training.network import Network
from endoscore.edge.media import phantom
from endoscore.edge.scoring.frame import Frame
from endoscore.edge.scoring.preprocess import preprocess
from endoscore.engines.bundle import CPU_MODEL, GPU_MODEL, REFERENCE, WEIGHTS
from endoscore.engines.manifest import Manifest
from endoscore.schema import Array

CPU_OPSET = 20  # has Gelu as one node
GPU_OPSET = 18  # has LayerNormalization as one node, and any TensorRT 10 reads it
REFERENCE_SECONDS = (2.0, 7.0, 10.0, 23.0)  # of the phantom


class Grn(nn.Module):
    """GRN without its bias, as one scaling of each channel, which is much cheaper to run."""

    def __init__(self, trained: GlobalResponseNorm) -> None:
        super().__init__()
        self.weight = trained.weight
        self.eps = trained.eps

    def forward(self, x: Tensor) -> Tensor:
        squares = (x * x).flatten(1, 2)
        # A product with ones is a sum, and five times faster than ONNX Runtime's ReduceSum.
        norms = (squares.new_ones(1, 1, squares.shape[1]) @ squares).sqrt()
        return x * (1 + self.weight * norms / (norms.mean(2, keepdim=True) + self.eps))[:, None]


class LastAxisNorm(nn.Module):
    """LayerNorm in the one form that every runtime has a fast kernel for."""

    def __init__(self, trained: nn.LayerNorm) -> None:
        super().__init__()
        self.weight = trained.weight
        self.bias = trained.bias
        self.eps = trained.eps
        self.channels_first = isinstance(trained, LayerNorm2d)

    def forward(self, x: Tensor) -> Tensor:
        x = x.permute(0, 2, 3, 1) if self.channels_first else x
        x = functional.layer_norm(x, self.weight.shape, self.weight, self.bias, self.eps)
        return x.permute(0, 3, 1, 2) if self.channels_first else x


class InFloat(nn.Module):
    """Runs a part of an FP16 network in FP32."""

    def __init__(self, part: nn.Module) -> None:
        super().__init__()
        self.part = part.float()

    def forward(self, x: Tensor) -> Tensor:
        return self.part(x.float()).to(x.dtype)


def for_inference(network: Network) -> Network:
    """Return a copy that computes the same function with less work."""
    network = copy.deepcopy(network).cpu().eval().requires_grad_(False)
    for name, module in list(network.named_modules()):
        if isinstance(module, GlobalResponseNormMlp) and isinstance(module.fc2, nn.Linear):
            module.fc2.bias.add_(module.fc2.weight @ module.grn.bias)
            module.grn = Grn(module.grn)  # type: ignore[assignment]
        elif isinstance(module, nn.LayerNorm):
            network.set_submodule(name, LastAxisNorm(module))
    return network


def mixed_precision(network: Network) -> Network:
    """Return a copy with an FP16 backbone. GRN and LayerNorm square, which overflows FP16."""
    network = for_inference(network)
    network.gain = network.gain.half()
    network.offset = network.offset.half()
    for name, module in list(network.backbone.half().named_modules()):
        if isinstance(module, Grn | LastAxisNorm):
            network.backbone.set_submodule(name, InFloat(module))
    return network


def _to_onnx(network: Network, kind: type[Manifest], opset: int) -> onnx.ModelProto:
    program = torch.onnx.export(
        network.eval(),
        (torch.zeros(1, network.size, network.size, 3), *network.other_inputs(1)),
        input_names=kind.INPUTS,
        output_names=kind.OUTPUTS,
        opset_version=opset,
        verbose=False,
    )
    assert program is not None
    model = program.model_proto
    graph = model.graph
    for part in (graph, *graph.node, *graph.value_info, *graph.input, *graph.initializer):
        part.ClearField("metadata_props")  # stack traces, with paths of this computer
    return model


def _quantised(model: onnx.ModelProto) -> bytes:
    model.graph.ClearField("value_info")  # the quantiser infers shapes anew
    with TemporaryDirectory() as folder:
        out = Path(folder, CPU_MODEL)
        # Seven-bit weights cannot saturate the 16-bit sums of a CPU that lacks VNNI.
        quantize_dynamic(model, out, ["MatMul"], per_channel=True, reduce_range=True)
        return out.read_bytes()


def _quietly_export(network: Network, kind: type[Manifest], quantise: bool) -> bytes:
    logging.disable(logging.WARNING)  # both tools give advice that is not for our users
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            model = _to_onnx(network, kind, CPU_OPSET if quantise else GPU_OPSET)
            return _quantised(model) if quantise else model.SerializeToString()
    finally:
        logging.disable(logging.NOTSET)


def cpu_model(network: Network, kind: type[Manifest]) -> bytes:
    return _quietly_export(for_inference(network), kind, quantise=True)


def gpu_model(network: Network, kind: type[Manifest]) -> bytes:
    return _quietly_export(mixed_precision(network), kind, quantise=False)


def weights_of(network: Network) -> bytes:
    state = network.state_dict().items()
    halved = {name: value.half() if value.is_floating_point() else value for name, value in state}
    return safetensors.torch.save(
        {name: value.cpu().contiguous() for name, value in halved.items()}
    )


def reference_pictures(size: int) -> Array:
    frames = [Frame.from_rgb(phantom.view_at(seconds)) for seconds in REFERENCE_SECONDS]
    return np.array([preprocess(frame, frame.screen, size) for frame in frames])


def bundle_files(network: Network, kind: type[Manifest]) -> dict[str, bytes]:
    """Make every file from the FP16 weights, so that all describe exactly one network."""
    weights = weights_of(network)
    pictures = reference_pictures(network.size)
    network = copy.deepcopy(network).cpu().eval().requires_grad_(False)
    network.load_state_dict(safetensors.torch.load(weights))
    outputs = network(torch.from_numpy(pictures), *network.other_inputs(len(pictures)))
    files = {
        CPU_MODEL: cpu_model(network, kind),
        WEIGHTS: weights,
        REFERENCE: reference_file(pictures, torch.cat(outputs[:2], dim=1).numpy()),
    }
    if kind.LIVE:
        files[GPU_MODEL] = gpu_model(network, kind)
    return files
