"""Choose and open what runs the model on the box."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path

from edge.live.ring import SLOT_BYTES, Ring
from edge.parallel import cores
from edge.scoring.analysis import Analyser, CpuAnalyser
from edge.scoring.cuda_analysis import CudaAnalyser
from edge.settings import Engine
from engines import jetson
from engines.bundle import Bundle
from engines.cuda import open_gpu
from engines.errors import EngineError
from engines.onnx_runner import OnnxRunner
from engines.plans import Plans

MAX_CPU_THREADS = 4


def uses_tensorrt(engine: Engine) -> bool:
    """Where TensorRT is, or should be, only a setting puts the model on the CPU."""
    if engine.runtime == "auto":
        return jetson.is_jetson() or find_spec("tensorrt") is not None
    return engine.runtime == "tensorrt"


@contextmanager
def open_analyser(
    engine: Engine, bundle: Bundle, data: Path, ring: Ring, build: Callable[[], None] | None = None
) -> Iterator[Analyser]:
    """Open a proven analyser for the ring's frames. `build` makes the plan if there is none."""
    size = bundle.manifest.input_size
    if not uses_tensorrt(engine):
        threads = min(max(cores() - 1, 1), MAX_CPU_THREADS)  # one core is the picture's
        yield CpuAnalyser(OnnxRunner.open(bundle, threads), size)
        return
    with open_gpu() as gpu:
        plans = Plans(data, gpu)
        runner = plans.load(bundle)
        if runner is None and build:
            build()
            runner = plans.load(bundle)
        if runner is None:
            raise EngineError(f"no TensorRT plan yet. Run `endoscore engine build --data {data}`.")
        yield CudaAnalyser(gpu, runner, size, ring.pixels, SLOT_BYTES, data / "kernels")
