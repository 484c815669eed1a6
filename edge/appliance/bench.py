"""Time each stage of the live loop on the phantom, at 1080p60, with the box's own engine."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import cycle, islice
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from endoscore.edge.live.engine import active_bundle, open_analyser
from endoscore.edge.live.ring import Packing, Ring
from endoscore.edge.live.shared import Shared
from endoscore.edge.media import phantom
from endoscore.edge.programs.interface import VideoProgram
from endoscore.edge.programs.registry import video_program_of
from endoscore.edge.scoring.cuda_analysis import CudaAnalyser
from endoscore.edge.scoring.frame import Colour, Frame
from endoscore.edge.scoring.layout import LayoutTracker, find_layout
from endoscore.edge.scoring.locator import Locator
from endoscore.edge.scoring.preprocess import measure_tiles, preprocess
from endoscore.edge.settings import Engine
from endoscore.engines.runtime.onnx_library import check_onnx_runtime

FPS = 60
PACKING = Packing("UYVY", 1920, 1080, [0], [3840], Colour("bt601", full_range=False))
TARGET_MS, TARGET_MB = 5.0, 1500.0  # for an Orin Nano


@dataclass(frozen=True)
class Timings:
    """How long the live loop takes on this machine."""

    route: str
    stages_ms: dict[str, float]
    frame_to_grade_ms: float
    frame_to_grade_p99_ms: float
    share_scored: float
    memory_mb: float | None

    def targets(self) -> dict[str, bool]:
        return {
            "every frame of 1080p60 scored": self.share_scored == 1,
            f"under {TARGET_MS:g} ms from frame to grade": self.frame_to_grade_p99_ms < TARGET_MS,
            f"under {TARGET_MB / 1000:g} GB": (self.memory_mb or np.inf) < TARGET_MB,
        }


def _kernel_figure_mb(file: str, name: str) -> float | None:
    path = Path(file)
    lines = path.read_text().splitlines() if path.exists() else []
    return next((int(line.split()[1]) / 1000 for line in lines if line.startswith(name)), None)


class Camera:
    """Plays a few phantom screens into a ring, as the video process would."""

    def __init__(self, ring: Ring) -> None:
        screens = (phantom.screen_at(16 + index / 10, PACKING.height) for index in range(8))
        self._screens = cycle(
            [cv2.cvtColor(screen, cv2.COLOR_RGB2YUV_UYVY).ravel() for screen in screens]
        )
        self._ring = ring

    def write(self) -> None:
        screen = next(self._screens)
        self._ring.write(
            lambda slot: np.copyto(slot[: len(screen)], screen), PACKING, time.perf_counter()
        )

    @contextmanager
    def playing(self, frames: int) -> Iterator[threading.Thread]:
        def play() -> None:
            started = time.perf_counter()
            for index in range(frames):
                time.sleep(max(started + index / FPS - time.perf_counter(), 0))
                self.write()

        thread = threading.Thread(target=play)
        thread.start()
        yield thread
        thread.join()


def _median_ms(work: Callable[[], object], repeats: int = 15) -> float:
    def once() -> float:
        started = time.perf_counter()
        work()
        return 1000 * (time.perf_counter() - started)

    return round(float(np.median(list(islice(iter(once, None), repeats)))), 3)


def _stages(
    scorer: Locator, program: VideoProgram[Any], camera: Camera, frame: Frame, evidence: bool
) -> dict[str, float]:
    located = scorer.locate(frame)
    reader = program.stream()
    area = located.area
    analysis = scorer.analyse(located)
    stages = {
        "copy into the ring": _median_ms(camera.write),
        "find the picture (5 times a second)": _median_ms(lambda: find_layout(frame)),
    }
    whole_ms = _median_ms(lambda: scorer.analyse(located))
    if isinstance(scorer.analyser, CudaAnalyser):
        stages["kernel and network"] = whole_ms
    else:
        size = program.manifest.input_size
        stages["shrink and measure"] = _median_ms(
            lambda: measure_tiles(preprocess(frame, area, size))
        )
        stages["network"] = round(whole_ms - stages["shrink and measure"], 3)
    stages["gate and smooth"] = _median_ms(lambda: reader.read(time.perf_counter(), analysis))
    if evidence or not isinstance(scorer.analyser, CudaAnalyser):
        stages["evidence picture (on another thread)"] = _median_ms(located.jpeg, 3)
    return stages


def bench(engine: Engine, data: Path, seconds: float, evidence: bool = False) -> Timings:
    """Only with `evidence` does the GPU's route load ONNX Runtime, to time the masking of text."""
    check_onnx_runtime()  # without it the scorer does not start, however fast the rest is
    cv2.setNumThreads(1)
    free_mb = _kernel_figure_mb("/proc/meminfo", "MemAvailable")
    bundle = active_bundle(data, engine)
    ring = Shared().ring
    camera = Camera(ring)
    with open_analyser(engine, bundle, data, ring) as analyser:
        scorer = Locator(analyser)
        program = video_program_of(bundle)
        camera.write()
        first = ring.take()
        assert first
        stages = _stages(scorer, program, camera, first, evidence)
        tracker = LayoutTracker()
        reader = program.stream()
        delays = []
        ring.take()
        frames = round(seconds * FPS)
        with camera.playing(frames) as playing:
            while (frame := ring.take()) or playing.is_alive() or (frame := ring.take()):
                if frame is None:
                    time.sleep(0.0005)
                    continue
                reader.read(frame.time, scorer.analyse(scorer.locate(frame, tracker)))
                delays.append(1000 * (time.perf_counter() - frame.time))
        memory_mb = _kernel_figure_mb("/proc/self/status", "VmHWM")
        if memory_mb and free_mb and isinstance(analyser, CudaAnalyser):
            # The GPU takes from the same memory, and no process is charged for it.
            taken_mb = free_mb - (_kernel_figure_mb("/proc/meminfo", "MemAvailable") or 0)
            memory_mb = max(memory_mb, taken_mb)
    typical, slow = np.quantile(delays, [0.5, 0.99]).round(2).tolist()
    share = round(len(delays) / frames, 3)
    return Timings(analyser.route, stages, typical, slow, share, memory_mb and round(memory_mb))
