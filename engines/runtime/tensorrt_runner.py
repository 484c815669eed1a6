"""Run a TensorRT plan."""

from functools import cache
from typing import Any

import numpy as np

from endoscore.engines.manifest import Manifest, Precision
from endoscore.engines.runtime.cuda import Gpu, require
from endoscore.engines.runtime.runner import Outputs
from endoscore.errors import EngineError
from endoscore.schema import Array


@cache
def logger() -> Any:
    """TensorRT keeps the first logger that it is given, for the life of the process."""
    trt = require("tensorrt")
    return trt.Logger(trt.Logger.WARNING)


class TensorRtRunner:
    """All memory is taken once. A kernel may fill `input_address`, ahead of `enqueue`."""

    precision: Precision = "fp16"

    def __init__(self, gpu: Gpu, plan: bytes, manifest: Manifest) -> None:
        trt = require("tensorrt")
        self._gpu = gpu
        self._runtime = trt.Runtime(logger())
        self._engine = self._runtime.deserialize_cuda_engine(plan)
        self._context = self._engine and self._engine.create_execution_context()
        gpu.cleanup.callback(self._release)
        if self._context is None:
            raise EngineError("TensorRT cannot load the plan. Run `endoscore engine build`.")
        names = *manifest.INPUTS, *manifest.OUTPUTS
        picture, *shapes = (tuple(self._engine.get_tensor_shape(name)) for name in names)
        self.input_address = gpu.device_memory(4 * int(np.prod(picture)))
        mapped = [gpu.mapped(shape, np.float32) for shape in shapes]
        count = len(manifest.INPUTS)
        self._other_inputs = mapped[: count - 1]
        self._outputs = mapped[count - 1 :]
        self._fill_others(())
        addresses = (self.input_address, *(memory.address for memory in mapped))
        for name, address in zip(names, addresses, strict=True):
            is_float = trt.nptype(self._engine.get_tensor_dtype(name)) == np.float32
            if not (is_float and self._context.set_tensor_address(name, address)):
                raise EngineError(f"the plan has no FP32 tensor {name!r}. Export the model again.")

    def _release(self) -> None:
        """TensorRT's objects must go in this order, and before the CUDA context."""
        self._context = None
        self._engine = None
        self._runtime = None

    def _fill_others(self, values: Outputs) -> None:
        for place, memory in enumerate(self._other_inputs):
            memory.array[0] = values[place] if place < len(values) else 0

    def enqueue(self) -> None:
        """Queue the network after whatever is on the stream. A CUDA graph can record this."""
        if not self._context.execute_async_v3(self._gpu.stream.handle):
            raise EngineError("TensorRT refused to run the plan. Run `endoscore doctor`.")

    def collect(self) -> Outputs:
        """Wait for the stream, and return the last run's outputs."""
        self._gpu.stream.synchronize()
        self._fill_others(())
        return tuple(output.array[0].copy() for output in self._outputs)

    def run(self, *inputs: Array) -> Outputs:
        pixels = np.ascontiguousarray(inputs[0], np.float32)
        self._gpu.cuda.memcpy_htod_async(self.input_address, pixels, self._gpu.stream)
        self._fill_others(inputs[1:])
        self.enqueue()
        return self.collect()
