"""Run a TensorRT plan."""

from functools import cache
from typing import Any

import numpy as np

from engines.cuda import Gpu, require
from engines.errors import EngineError
from engines.manifest import Precision
from engines.runner import INPUT, OUTPUTS, Array, Logits


@cache
def logger() -> Any:
    """TensorRT keeps the first logger that it is given, for the life of the process."""
    trt = require("tensorrt")
    return trt.Logger(trt.Logger.WARNING)


class TensorRtRunner:
    """All memory is taken once. A kernel may fill `input_address`, then call `infer`."""

    precision: Precision = "fp16"

    def __init__(self, gpu: Gpu, plan: bytes) -> None:
        trt = require("tensorrt")
        self._gpu = gpu
        self._runtime = trt.Runtime(logger())
        self._engine = self._runtime.deserialize_cuda_engine(plan)
        self._context = self._engine and self._engine.create_execution_context()
        gpu.cleanup.callback(self._release)
        if self._context is None:
            raise EngineError("TensorRT cannot load the plan. Run `endoscore engine build`.")
        shapes = {name: tuple(self._engine.get_tensor_shape(name)) for name in (INPUT, *OUTPUTS)}
        self.input_address = gpu.device_memory(4 * int(np.prod(shapes[INPUT])))
        self._outputs = [gpu.mapped(shapes[name], np.float32) for name in OUTPUTS]
        addresses = (self.input_address, *(output.address for output in self._outputs))
        for name, address in zip(shapes, addresses, strict=True):
            is_float = trt.nptype(self._engine.get_tensor_dtype(name)) == np.float32
            if not (is_float and self._context.set_tensor_address(name, address)):
                raise EngineError(f"the plan has no FP32 tensor {name!r}. Export the model again.")

    def _release(self) -> None:
        """TensorRT's objects must go in this order, and before the CUDA context."""
        self._context = None
        self._engine = None
        self._runtime = None

    def infer(self) -> Logits:
        """Run the network after whatever is queued on the stream, and wait for both."""
        if not self._context.execute_async_v3(self._gpu.stream.handle):
            raise EngineError("TensorRT refused to run the plan. Run `endoscore doctor`.")
        self._gpu.stream.synchronize()
        return Logits(*(output.array[0].copy() for output in self._outputs))

    def run(self, picture: Array) -> Logits:
        pixels = np.ascontiguousarray(picture, np.float32)
        self._gpu.cuda.memcpy_htod_async(self.input_address, pixels, self._gpu.stream)
        return self.infer()
