"""Drive the kernels of `preprocess.cu`. Only the job in memory changes, never their launches."""

from pathlib import Path

import numpy as np

from endoscore.edge.scoring.frame import Area, Frame, rgb_transform
from endoscore.edge.scoring.preprocess import TILE, TILE_VALUES, halvings
from endoscore.engines.runtime.cuda import Gpu
from endoscore.schema import Array

KERNELS = Path(__file__).with_name("preprocess.cu")
WORD_BYTES = 16
FETCH_BLOCKS, FETCH_THREADS = 48, 256  # as many threads as an Orin Nano runs at once
SPAN = np.dtype([("first", "u8"), ("words", "i8")])
PLANE = np.dtype([("first", "u8"), ("strides", "i4", 2), ("size", "i4", 2), ("halvings", "i4", 2)])
JOB = np.dtype([("span", SPAN), ("planes", PLANE, 3), ("to_rgb", "f4", (3, 4))])


class CudaPreprocessor:
    """Fills `tiles`, and the picture at a GPU address, from frames in page-aligned `memory`."""

    def __init__(
        self, gpu: Gpu, picture: int, size: int, memory: Array, frame_bytes: int, cache: Path
    ) -> None:
        self._stream = gpu.stream
        self._size = size
        self._memory = memory
        self._frame_bytes = frame_bytes
        module = gpu.module(KERNELS, cache)
        self._fetch = module.get_function("fetch")
        self._preprocess = module.get_function("preprocess")
        tiles = gpu.mapped((size // TILE, size // TILE, TILE_VALUES), np.float32)
        self.tiles = tiles.array
        job = gpu.mapped((JOB.itemsize,), np.uint8)
        self._job = job.array.view(JOB)
        job_copy = gpu.device_memory(JOB.itemsize)
        self._frame_copy = gpu.device_memory(frame_bytes)
        self._fetch_arguments = np.array([job.address, job_copy, self._frame_copy], np.uintp)
        self._preprocess_arguments = np.array([job_copy, picture, tiles.address], np.uintp)
        self._address = gpu.register(memory) or 0
        self._staging = None if self._address else gpu.mapped((frame_bytes,), np.uint8)
        self.route = "one copy into mapped memory" if self._staging else "zero-copy"

    def _span(self, parts: list[Array], starts: list[int]) -> slice:
        """Return the whole words of the memory that hold these parts."""
        reaches = [int(np.dot(np.subtract(part.shape, 1), part.strides)) + 1 for part in parts]
        low = min(starts)
        low -= low % WORD_BYTES
        high = max(map(sum, zip(starts, reaches, strict=True)))
        high += -high % WORD_BYTES
        if low < 0 or high > len(self._memory) or high - low > self._frame_bytes:
            raise ValueError("the frame does not lie in the shared memory")
        return slice(low, high)

    def _mapped_address(self, span: slice) -> int:
        if self._staging is None:
            return self._address + span.start
        self._staging.array[: span.stop - span.start] = self._memory[span]
        return self._staging.address

    def aim_at(self, frame: Frame, area: Area) -> None:
        """Say what the next run reads. The run before must have ended."""
        parts = frame.cut(area)
        starts = [part.ctypes.data - self._memory.ctypes.data for part in parts]
        span = self._span(parts, starts)
        moved_by = self._frame_copy - span.start
        planes = [
            (start + moved_by, part.strides, part.shape[::-1], halvings(part, self._size))
            for part, start in zip(parts, starts, strict=True)
        ]
        words = (span.stop - span.start) // WORD_BYTES
        self._job[0] = (self._mapped_address(span), words), planes, rgb_transform(frame.colour)

    def aim_at_colour(self, rgb: tuple[int, int, int]) -> None:
        """Have the next run give a picture of one colour, which needs no frame."""
        any_pixel = self._frame_copy, (0, 0), (1, 1), 0
        to_rgb = np.column_stack([np.zeros((3, 3)), rgb])
        self._job[0] = (0, 0), [any_pixel] * 3, to_rgb

    def enqueue(self) -> None:
        """Queue both kernels, and wait for nothing."""
        self._fetch(
            *self._fetch_arguments,
            grid=(FETCH_BLOCKS, 1),
            block=(FETCH_THREADS, 1, 1),
            stream=self._stream,
        )
        self._preprocess(
            *self._preprocess_arguments,
            grid=self.tiles.shape[:2],
            block=(TILE + 2, TILE + 2, 1),
            stream=self._stream,
        )
