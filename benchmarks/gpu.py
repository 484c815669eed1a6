"""Time the kernels and the whole loop on a GPU, beside the plain recipe on that GPU.

python -m benchmarks.gpu CLIP_1080P
"""

import contextlib
import io
import json
import runpy
import sys
import time
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest import mock

import cv2
import numpy as np
import timm

from benchmarks.clips import PLAIN_RECIPE
from benchmarks.torch_network import TorchNetwork
from endoscore.edge.live.ring import SLOT_BYTES, Packing
from endoscore.edge.live.shared import Shared
from endoscore.edge.programs.colitis.scorer import Scorer
from endoscore.edge.programs.colitis.stream import StreamReader
from endoscore.edge.programs.registry import open_bundle
from endoscore.edge.scoring.cuda_analysis import CudaAnalyser
from endoscore.edge.scoring.frame import Colour
from endoscore.edge.scoring.layout import LayoutTracker
from endoscore.engines.runtime.cuda import open_gpu
from endoscore.engines.runtime.plans import Plans

FRAMES = 600


def plain_recipe_on_gpu(clip: str) -> float:
    """Run the script as it is, with its network and that network's input moved to the GPU."""
    create = timm.create_model

    def on_gpu(*arguments: object, **options: object) -> object:
        model = create(*arguments, **options).cuda()
        model.register_forward_pre_hook(lambda _, inputs: inputs[0].cuda())
        return model

    with (
        mock.patch("timm.create_model", on_gpu),
        mock.patch("sys.argv", ["", clip]),
        contextlib.redirect_stdout(io.StringIO()) as printed,
    ):
        runpy.run_path(str(PLAIN_RECIPE))
    return json.loads(printed.getvalue())["ms_per_frame"]


def main(clip: str) -> None:
    plain_ms = plain_recipe_on_gpu(clip)
    capture, bundle, ring = cv2.VideoCapture(clip), open_bundle(), Shared().ring
    screens = [cv2.cvtColor(capture.read()[1], cv2.COLOR_BGR2YUV_UYVY).ravel() for _ in range(60)]
    packing = Packing("UYVY", 1920, 1080, [0], [3840], Colour("bt601", full_range=False))

    def report(title: str, work: Callable[..., object]) -> None:
        times = []
        for index in range(FRAMES):
            screen = screens[index % len(screens)]
            ring.write(
                lambda slot, new=screen: np.copyto(slot[: len(new)], new), packing, index / 60
            )
            started = time.perf_counter()
            work(ring.take())
            times.append(1000 * (time.perf_counter() - started))
        mean, slow = np.mean(times[20:]), np.quantile(times[20:], 0.99)
        print(f"{title}: {mean:.3f} ms, p99 {slow:.3f} ms ({plain_ms / mean:.1f} times)")

    for refuse in (False, True):
        with open_gpu() as gpu, TemporaryDirectory() as data:
            if find_spec("tensorrt"):
                network = Plans(Path(data), gpu).build(bundle, lambda *_: None)
            else:
                network = TorchNetwork(gpu, bundle)
            if refuse:
                gpu.register = lambda _: None
            size = bundle.manifest.input_size
            analyser = CudaAnalyser(gpu, network, size, ring.pixels, SLOT_BYTES, Path(data))
            print(f"{gpu.name}, {type(network).__name__}, {analyser.route.partition(', ')[2]}")
            time_stages(report, gpu.stream, analyser, Scorer(analyser, manifest=bundle.manifest))
    print(f"plain recipe on this GPU, decoding included: {plain_ms} ms")


def time_stages(
    report: Callable[..., None], stream, analyser: CudaAnalyser, scorer: Scorer
) -> None:
    tracker, reader, areas = LayoutTracker(), StreamReader(scorer.manifest), []

    def loop(frame) -> None:
        located = scorer.locate(frame, tracker)
        reader.read(frame.time, scorer.analyse(located))
        areas[:] = [located.picture]

    def kernels(frame) -> None:
        analyser.preprocessor.aim_at(frame, *areas)
        analyser.preprocessor.enqueue()
        stream.synchronize()

    report("  frame to grade", loop)
    report("  kernels alone, launched directly", kernels)


if __name__ == "__main__":
    main(sys.argv[1])
