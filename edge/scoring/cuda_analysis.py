"""Analyse frames on the GPU, where they lie in shared memory."""

from pathlib import Path
from typing import Protocol

import numpy as np

from endoscore.edge.scoring.analysis import Analysis
from endoscore.edge.scoring.frame import Area, Frame, rgb_transform
from endoscore.edge.scoring.preprocess import TILE, TILE_VALUES, halvings
from endoscore.engines.runtime.cuda import Gpu
from endoscore.engines.runtime.runner import Outputs
from endoscore.schema import Array

KERNEL = Path(__file__).with_name("preprocess.cu")
PLANE = np.dtype([("first", "u8"), ("strides", "i4", 2), ("size", "i4", 2), ("halvings", "i4", 2)])
JOB = np.dtype([("planes", PLANE, 3), ("to_rgb", "f4", (3, 4))])


class GpuNetwork(Protocol):
    """A network whose input lies in the GPU's memory."""

    input_address: int

    def infer(self) -> Outputs: ...


class CudaAnalyser:
    """Takes frames whose planes are views of `memory`, each within `frame_bytes` of it."""

    def __init__(
        self, gpu: Gpu, network: GpuNetwork, size: int, memory: Array, frame_bytes: int, cache: Path
    ) -> None:
        self._gpu = gpu
        self._network = network
        self._size = size
        self._memory = memory
        self._kernel = gpu.kernel(KERNEL, "preprocess", cache)
        self._tiles = gpu.mapped((size // TILE, size // TILE, TILE_VALUES), np.float32)
        self._job = np.zeros(1, JOB)
        self._address = gpu.register(memory) or 0
        self._staging = None if self._address else gpu.mapped((frame_bytes,), np.uint8)
        how = "one copy into mapped memory" if self._staging else "zero-copy"
        self.route = f"TensorRT FP16 on {gpu.name}, {how}"

    def _gpu_addresses(self, parts: list[Array]) -> list[int]:
        starts = [part.ctypes.data - self._memory.ctypes.data for part in parts]
        reaches = [int(np.dot(np.subtract(part.shape, 1), part.strides)) + 1 for part in parts]
        low = min(starts)
        high = max(map(sum, zip(starts, reaches, strict=True)))
        if low < 0 or high > len(self._memory):
            raise ValueError("the frame does not lie in the shared memory")
        if self._staging is None:
            return [self._address + start for start in starts]
        self._staging.array[: high - low] = self._memory[low:high]
        return [self._staging.address + start - low for start in starts]

    def launch(self, frame: Frame, area: Area) -> None:
        """Queue the kernel that fills the network's input and the tiles."""
        parts = frame.cut(area)
        job = self._job[0]
        job["to_rgb"] = rgb_transform(frame.colour)
        job["planes"] = [
            (address, part.strides, part.shape[::-1], halvings(part, self._size))
            for part, address in zip(parts, self._gpu_addresses(parts), strict=True)
        ]
        outputs = np.uintp(self._network.input_address), np.uintp(self._tiles.address)
        grid = self._tiles.array.shape[:2]
        block = (TILE + 2, TILE + 2, 1)
        self._kernel(job, *outputs, grid=grid, block=block, stream=self._gpu.stream)

    def analyse(self, frame: Frame, area: Area) -> Analysis:
        self.launch(frame, area)
        outputs = self._network.infer()
        return Analysis(self._tiles.array.copy(), outputs)
