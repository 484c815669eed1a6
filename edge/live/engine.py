"""Choose and open what runs the model on the box."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from importlib.util import find_spec
from pathlib import Path

from endoscore.edge.live.ring import SLOT_BYTES, Ring
from endoscore.edge.programs.registry import checked, open_bundle, video_program_of
from endoscore.edge.scoring.analysis import Analyser, CpuAnalyser
from endoscore.edge.scoring.cuda_analysis import CudaAnalyser
from endoscore.edge.settings import Engine
from endoscore.engines.bundle import Bundle
from endoscore.engines.runtime import jetson
from endoscore.engines.runtime.cuda import open_gpu
from endoscore.engines.runtime.onnx_runner import OnnxRunner
from endoscore.engines.runtime.plans import Plans
from endoscore.engines.slots import Installed, Slots
from endoscore.errors import BundleError, EngineError
from endoscore.parallel import cores

MAX_CPU_THREADS = 4

Build = Callable[[Bundle], None]


def uses_tensorrt(engine: Engine) -> bool:
    """Where TensorRT is, or should be, only a setting puts the model on the CPU."""
    if engine.runtime == "auto":
        return jetson.is_jetson() or find_spec("tensorrt") is not None
    return engine.runtime == "tensorrt"


@contextmanager
def open_analyser(
    engine: Engine, bundle: Bundle, data: Path, ring: Ring, build: Build | None = None
) -> Iterator[Analyser]:
    """Open a self-tested analyser for the ring's frames. `build` makes any plan that it lacks."""
    size = video_program_of(bundle).manifest.input_size
    if not uses_tensorrt(engine):
        threads = min(max(cores() - 1, 1), MAX_CPU_THREADS)  # one core is the picture's
        yield CpuAnalyser(OnnxRunner.open(bundle, threads), size)
        return
    with open_gpu() as gpu:
        plans = Plans(data, gpu)
        runner = plans.load(bundle)
        if runner is None and build:
            build(bundle)
            runner = plans.load(bundle)
        if runner is None:
            raise EngineError(f"no TensorRT plan yet. Run `endoscore engine build --data {data}`.")
        yield CudaAnalyser(gpu, runner, size, ring.pixels, SLOT_BYTES, data / "kernels")


def active_bundle(data: Path, engine: Engine) -> Bundle:
    return (
        open_bundle(engine.bundle) if engine.bundle else checked(Slots(data).active(engine.program))
    )


def choice_of(data: Path, engine: Engine) -> Path | list[Installed]:
    """Return something that changes whenever another engine should run."""
    return engine.bundle or Slots(data).of(engine.program)[:1]


@contextmanager
def open_engine(
    engine: Engine, data: Path, ring: Ring, build: Build, on_fall_back: Callable[[str], None]
) -> Iterator[tuple[Bundle, Analyser]]:
    """Open the active engine or, if it fails and an earlier one does not, roll back to that."""
    if engine.bundle:
        bundle = open_bundle(engine.bundle)
        with open_analyser(engine, bundle, data, ring, build) as analyser:
            yield bundle, analyser
        return
    slots = Slots(data)
    failures = dict[Installed, Exception]()
    for candidate in slots.candidates(engine.program):
        with ExitStack() as stack:
            try:
                with slots.starting(candidate):
                    bundle = checked(slots.open(candidate))
                    analyser = stack.enter_context(open_analyser(engine, bundle, data, ring, build))
            except (BundleError, EngineError) as error:
                failures[candidate] = error
                continue
            for failed, cause in list(failures.items())[:1]:
                notice = f"Engine {failed.id} failed at start, so {bundle.id} runs: {cause}"
                with suppress(OSError):  # with a full disk, it falls back again at each start
                    slots.drop(list(failures), notice)
                on_fall_back(notice)
            yield bundle, analyser
            return
    # Every engine fails, so the fault is the box's, and nothing is rolled back.
    raise next(iter(failures.values()))
