"""TensorRT plans: built on the device from a bundle's ONNX, and only ever a cache."""

import json
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from endoscore.disk import write_whole
from endoscore.engines.bundle import GPU_MODEL, Bundle, digest
from endoscore.engines.runtime import jetson
from endoscore.engines.runtime.cuda import Gpu, require
from endoscore.engines.runtime.runner import self_test
from endoscore.engines.runtime.tensorrt_runner import TensorRtRunner, logger
from endoscore.errors import EngineError

WORKSPACE_BYTES = 1 << 30  # the GPU shares its memory with the picture
OPTIMISATION_LEVEL = 3
DIGEST_LENGTH = 64

OnProgress = Callable[[str, float], None]  # takes the phase, and the share of it that is done


def _with_checksum(content: bytes) -> bytes:
    """A plan is native code, and TensorRT does not notice a damaged one."""
    return digest(content).encode() + content


def _if_intact(path: Path) -> bytes | None:
    signed = path.read_bytes() if path.exists() else b""
    content = signed[DIGEST_LENGTH:]
    return content if _with_checksum(content) == signed else None


def _monitor(on_progress: OnProgress) -> Any:
    class Monitor(require("tensorrt").IProgressMonitor):  # type: ignore[misc]
        def __init__(self) -> None:
            super().__init__()
            self.steps: dict[str, int] = {}

        def phase_start(self, phase_name: str, parent_phase: str | None, num_steps: int) -> None:
            self.steps[phase_name] = max(num_steps, 1)

        def step_complete(self, phase_name: str, step: int) -> bool:
            on_progress(phase_name, (step + 1) / self.steps[phase_name])
            return True  # anything else cancels the build

        def phase_finish(self, phase_name: str) -> None:
            del self.steps[phase_name]

    return Monitor()


def remove_other_plans(data: Path, models: Iterable[Path]) -> None:
    """Keep only the plans that were built from these ONNX files."""
    if plans := list((data / "plans").glob("*.plan")):
        kept = tuple(digest(model.read_bytes())[:16] for model in models if model.exists())
        for plan in plans:
            if not plan.name.startswith(kept):
                plan.unlink()


class Plans:
    """The cache of TensorRT plans for one GPU."""

    def __init__(self, data: Path, gpu: Gpu) -> None:
        self._folder = data / "plans"
        self._gpu = gpu
        self._trt = require("tensorrt")

    def path(self, bundle: Bundle) -> Path:
        """Name the plan after everything that it depends on, so that any change rebuilds it."""
        model = bundle.manifest.files[GPU_MODEL]
        cuda = self._gpu.cuda
        system = self._trt.__version__, cuda.get_version(), cuda.get_driver_version()
        board = self._gpu.name, jetson.describe()
        fingerprint = digest(
            json.dumps([system, board, WORKSPACE_BYTES, OPTIMISATION_LEVEL]).encode()
        )
        return self._folder / f"{model[:16]}-{fingerprint[:16]}.plan"

    def load(self, bundle: Bundle) -> TensorRtRunner | None:
        """Return a self-tested runner, or None if the plan has to be built first."""
        path = self.path(bundle)
        plan = _if_intact(path)
        if plan is None:
            return None
        try:
            return self._self_tested(plan, bundle)
        except EngineError:
            path.unlink()
            return None

    def _self_tested(self, plan: bytes, bundle: Bundle) -> TensorRtRunner:
        runner = TensorRtRunner(self._gpu, plan, bundle.manifest)
        self_test(runner, bundle)
        return runner

    def build(self, bundle: Bundle, on_progress: OnProgress) -> TensorRtRunner:
        """Build the plan, and keep it only if it reproduces the bundle's reference outputs."""
        self._folder.mkdir(parents=True, exist_ok=True)
        plan = self._compile(bundle, on_progress)
        runner = self._self_tested(plan, bundle)
        path = self.path(bundle)
        for outdated in self._folder.glob(f"{path.name.partition('-')[0]}-*.plan"):
            outdated.unlink()
        write_whole(path, _with_checksum(plan))
        return runner

    def _compile(self, bundle: Bundle, on_progress: OnProgress) -> bytes:
        trt = self._trt
        builder = trt.Builder(logger())
        # Strongly typed: each layer keeps the precision that the ONNX file gives it.
        network = builder.create_network(1 << int(trt.NetworkDefinitionCreationFlag.STRONGLY_TYPED))
        parser = trt.OnnxParser(network, logger())
        if not parser.parse(bundle.read(GPU_MODEL)):
            causes = "; ".join(str(parser.get_error(index)) for index in range(parser.num_errors))
            raise EngineError(f"TensorRT cannot read {GPU_MODEL} ({causes}). Export it again.")
        config = builder.create_builder_config()
        config.set_memory_pool_limit(trt.MemoryPoolType.WORKSPACE, WORKSPACE_BYTES)
        config.builder_optimization_level = OPTIMISATION_LEVEL
        monitor = _monitor(on_progress)  # named, because the builder only borrows it
        config.progress_monitor = monitor
        timings = self._folder / "timings.cache"
        cache = config.create_timing_cache(_if_intact(timings) or b"")
        if cache is None or not config.set_timing_cache(cache, False):  # from another GPU
            cache = config.create_timing_cache(b"")
            config.set_timing_cache(cache, False)
        plan = builder.build_serialized_network(network, config)
        if plan is None:
            raise EngineError("TensorRT could not build the plan. Free some memory, and try again.")
        write_whole(timings, _with_checksum(bytes(config.get_timing_cache().serialize())))
        return bytes(plan)
