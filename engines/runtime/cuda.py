"""The GPU, through pycuda: one context, one stream, and memory that the CPU can see too."""

import ctypes
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

from numpy.typing import DTypeLike

from endoscore.errors import EngineError
from endoscore.schema import Array

DEFAULT_NVCC = "/usr/local/cuda/bin/nvcc"
REGISTER_DEVICE_MAP = 2


def require(name: str) -> ModuleType:
    """Import a library of the GPU stack, which may be there and still fail to load."""
    try:
        return import_module(name)
    except Exception as error:
        raise EngineError(
            f"{name} cannot be loaded ({error}). On a Jetson, run `./build.sh install` again."
        ) from error


def driver_library() -> ctypes.CDLL:
    return ctypes.CDLL("libcuda.so.1")


class Mapped(NamedTuple):
    """Memory that both the CPU and the GPU can reach."""

    array: Array
    address: int  # as the GPU sees it


class Gpu:
    """Belongs to the thread that called `open_gpu`. What it hands out lasts as long as it does."""

    def __init__(self, cuda: ModuleType, device: Any, cleanup: ExitStack) -> None:
        self.cuda = cuda
        self.driver = driver_library()  # for what pycuda lacks
        self.cleanup = cleanup
        self.name = f"{device.name()} (sm_{''.join(map(str, device.compute_capability()))})"
        self.stream = cuda.Stream()

    def device_memory(self, size: int) -> int:
        allocation = self.cuda.mem_alloc(size)
        self.cleanup.callback(allocation.free)
        return int(allocation)

    def mapped(self, shape: tuple[int, ...], dtype: DTypeLike) -> Mapped:
        flags = self.cuda.host_alloc_flags.DEVICEMAP
        array = self.cuda.pagelocked_empty(shape, dtype, mem_flags=flags)
        self.cleanup.callback(array.base.free)
        return Mapped(array, int(array.base.get_device_pointer()))

    def register(self, memory: Array) -> int | None:
        """Let the GPU read page-aligned memory where it lies. None if the driver refuses."""
        # Straight to the driver, because pycuda's `register_host_memory` is broken.
        driver = self.driver
        start = ctypes.c_void_p(memory.ctypes.data)
        address = ctypes.c_uint64()
        if driver.cuMemHostRegister_v2(start, ctypes.c_size_t(memory.nbytes), REGISTER_DEVICE_MAP):
            return None
        self.cleanup.callback(driver.cuMemHostUnregister, start)
        refused = driver.cuMemHostGetDevicePointer_v2(ctypes.byref(address), start, 0)
        return None if refused else address.value

    def module(self, source: Path, cache: Path) -> Any:
        """Compile with the device's own nvcc: a driver refuses code from a newer one."""
        cache.mkdir(parents=True, exist_ok=True)
        nvcc = shutil.which("nvcc") or DEFAULT_NVCC
        compiler = require("pycuda.compiler")
        try:
            code = compiler.compile(
                source.read_text(), nvcc, no_extern_c=True, cache_dir=str(cache)
            )
        except OSError as error:
            raise EngineError(f"{nvcc} cannot run ({error}). Install JetPack's CUDA.") from error
        try:
            return self.cuda.module_from_buffer(code)
        except self.cuda.Error:
            shutil.rmtree(cache)  # a power cut can leave a damaged entry; the next start heals it
            raise


@contextmanager
def open_gpu() -> Iterator[Gpu]:
    """Enter the primary context, which TensorRT uses too, and always leave it again."""
    cuda = require("pycuda.driver")
    try:
        with ExitStack() as cleanup:
            cuda.init()
            device = cuda.Device(0)
            context = device.retain_primary_context()
            context.push()
            cleanup.callback(context.pop)  # a context still pushed at exit aborts the process
            yield Gpu(cuda, device, cleanup)
    except cuda.Error as error:
        raise EngineError(f"CUDA failed ({error}). Run `endoscore doctor`.") from error
