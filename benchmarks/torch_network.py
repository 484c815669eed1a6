"""The mixed-precision network in PyTorch, for a GPU that has no TensorRT."""

import torch

from endoscore.calibration.export.to_onnx import mixed_precision
from endoscore.calibration.programs.colitis.network import network_from
from endoscore.engines.bundle import WEIGHTS, Bundle
from endoscore.engines.runtime.cuda import Gpu
from endoscore.engines.runtime.runner import Outputs


class TorchNetwork:
    """The very module that fp16.onnx is exported from, as one CUDA graph on the box's stream."""

    def __init__(self, gpu: Gpu, bundle: Bundle) -> None:
        size, backbone = bundle.manifest.input_size, bundle.manifest.backbone
        self._network = mixed_precision(network_from(bundle.read(WEIGHTS), backbone)).cuda()
        self._input = torch.zeros(1, size, size, 3, device="cuda")
        self.input_address = self._input.data_ptr()
        self._network(self._input)  # libraries start up outside the graph
        self._graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(self._graph):
            self._outputs = self._network(self._input)
        self._stream = torch.cuda.ExternalStream(gpu.stream.handle)

    def infer(self) -> Outputs:
        with torch.cuda.stream(self._stream):
            self._graph.replay()
            return tuple(output[0].cpu().numpy() for output in self._outputs)
