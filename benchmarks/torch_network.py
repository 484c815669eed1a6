"""The mixed-precision network in PyTorch, for a GPU that has no TensorRT."""

import torch

from endoscore.calibration.export.to_onnx import mixed_precision
from endoscore.calibration.programs.colitis.network import network_from
from endoscore.engines.bundle import WEIGHTS, Bundle
from endoscore.engines.runtime.cuda import Gpu
from endoscore.engines.runtime.runner import Outputs


class TorchNetwork:
    """The very module that fp16.onnx is exported from, on the box's stream, for its graph.

    PyTorch does not know of that graph. The memory that it records stays valid because PyTorch
    keeps freed blocks for the stream that used them, so nothing here may empty PyTorch's cache.
    """

    def __init__(self, gpu: Gpu, bundle: Bundle) -> None:
        size = bundle.manifest.input_size
        trained = network_from(bundle.read(WEIGHTS), bundle.manifest.backbone)
        self._stream = torch.cuda.ExternalStream(gpu.stream.handle)
        with torch.cuda.stream(self._stream):
            self._network = mixed_precision(trained).cuda()
            self._input = torch.zeros(1, size, size, 3, device="cuda")
            self._outputs = self._network(self._input)
        self.input_address = self._input.data_ptr()

    def enqueue(self) -> None:
        with torch.cuda.stream(self._stream):
            for kept, output in zip(self._outputs, self._network(self._input), strict=True):
                kept.copy_(output)

    def collect(self) -> Outputs:
        with torch.cuda.stream(self._stream):
            return tuple(output[0].cpu().numpy() for output in self._outputs)
