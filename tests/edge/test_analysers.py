"""One contract for every way from a captured frame to the network's answer."""

import itertools
from contextlib import ExitStack
from importlib.util import find_spec
from types import SimpleNamespace

import numpy as np
import pytest

from endoscore.edge.live.ring import FORMATS, SLOT_BYTES
from endoscore.edge.live.shared import Shared
from endoscore.edge.programs.colitis.prediction import predict
from endoscore.edge.scoring.analysis import CpuAnalyser
from endoscore.edge.scoring.cuda_analysis import CudaAnalyser
from endoscore.edge.scoring.frame import Area, Colour, Frame
from endoscore.edge.scoring.preprocess import measure_tiles, preprocess
from endoscore.engines.runtime.cuda import open_gpu
from endoscore.engines.runtime.onnx_runner import OnnxRunner
from endoscore.engines.runtime.plans import Plans
from tests.support import HD_PICTURE, captured, on_screen, read_rgb, through_ring

COLOURS = [Colour(*pair) for pair in itertools.product(("bt601", "bt709"), (False, True))]
ON_GPU = [
    "stand-in",
    "stand-in, copying",
    "stand-in, direct",
    pytest.param("real", marks=pytest.mark.gpu),
    pytest.param("real, copying", marks=pytest.mark.gpu),
    pytest.param("real, direct", marks=pytest.mark.gpu),
]


@pytest.fixture(scope="module")
def cache(tmp_path_factory):
    return tmp_path_factory.mktemp("data")


def forbid_capture(gpu, network, monkeypatch):
    """No stream may be waited for during a capture, so the driver itself gives it up."""
    enqueue = network.enqueue

    def waiting():
        gpu.stream.synchronize()
        enqueue()

    monkeypatch.setattr(network, "enqueue", waiting)


@pytest.fixture
def backend(request, bundle, cache, monkeypatch):
    ring, size = Shared().ring, bundle.manifest.input_size
    if request.param == "cpu":
        yield SimpleNamespace(ring=ring, analyser=CpuAnalyser(OnnxRunner.open(bundle), size))
        return
    if request.param.startswith("stand-in"):
        request.getfixturevalue("standins")
    with ExitStack() as stack:
        gpu = stack.enter_context(open_gpu())
        if find_spec("tensorrt"):
            plans = Plans(cache, gpu)
            network = plans.load(bundle) or plans.build(bundle, lambda *_: None)
        else:
            from benchmarks.torch_network import TorchNetwork

            network = TorchNetwork(gpu, bundle)
        if request.param == "real, copying":
            monkeypatch.setattr(gpu, "register", lambda _: None)
        elif request.param == "stand-in, copying":
            monkeypatch.setenv("STANDIN_REFUSE", "register")
        elif "direct" in request.param:
            forbid_capture(gpu, network, monkeypatch)
        analyser = CudaAnalyser(gpu, network, size, ring.pixels, SLOT_BYTES, cache)
        assert ("zero-copy" in analyser.route) == ("copying" not in request.param)
        assert ("one CUDA graph" in analyser.route) == ("direct" not in request.param)

        def network_input():
            picture = np.empty((size, size, 3), np.float32)
            gpu.cuda.memcpy_dtoh(picture, network.input_address)
            return picture

        yield SimpleNamespace(ring=ring, analyser=analyser, gpu=gpu, network_input=network_input)


@pytest.mark.parametrize("backend", ["cpu", *ON_GPU], indirect=True)
def test_a_captured_screen_is_graded_as_its_picture_is(backend, scorer, stills):
    for name, colour, grade in zip(FORMATS, COLOURS, ("0-1", "1", "2", "3"), strict=True):
        screen = on_screen(read_rgb(stills[grade][0]))
        expected = predict(
            scorer.analyser.analyse(Frame.from_rgb(screen), HD_PICTURE), scorer.manifest
        )
        frame = through_ring(backend.ring, *captured(screen, name, colour, padding=64))
        prediction = predict(backend.analyser.analyse(frame, HD_PICTURE), scorer.manifest)
        assert prediction.severity == pytest.approx(expected.severity, abs=0.12)
        assert prediction.usable == pytest.approx(expected.usable, abs=0.1)


@pytest.mark.parametrize("backend", ON_GPU, indirect=True)
def test_the_kernel_equals_the_cpu_path(backend, shared):
    pictures = sorted((shared / "data/polyps/full").iterdir())
    layouts = [
        ((1920, 1080), HD_PICTURE, False),
        ((1920, 1080), Area(551, 3, 1347, 1071), True),
        ((720, 576), Area(178, 38, 518, 500), False),
        ((3840, 2160), Area(1100, 0, 2740, 2160), False),
    ]
    for index, (name, (size, area, interlaced)) in enumerate(itertools.product(FORMATS, layouts)):
        screen, colour = (
            on_screen(read_rgb(pictures[index]), size, area),
            COLOURS[(index + index // 4) % 4],
        )
        if interlaced:
            screen[1::2] = 255 - screen[1::2]  # the other field must not be read
        frame = through_ring(backend.ring, *captured(screen, name, colour, 4 * index, interlaced))
        tiles = backend.analyser.analyse(frame, area).tiles
        found, expected = backend.network_input(), preprocess(frame, area, len(tiles) * 16)
        assert np.abs(found - expected).max() <= 3, (name, size)
        assert np.abs(found - expected).mean() < 0.1, (name, size)
        np.testing.assert_allclose(tiles, measure_tiles(found.astype(np.uint8)), 1e-4, 1e-3)


@pytest.mark.parametrize("backend", ON_GPU[:2], indirect=True)
def test_the_loop_allocates_nothing_on_the_gpu(backend):
    screen = np.random.default_rng(0).integers(256, size=(576, 720, 3), dtype=np.uint8)
    before = backend.gpu.cuda.allocations_made
    for _ in range(3):
        frame = through_ring(backend.ring, *captured(screen, "UYVY", COLOURS[0]))
        backend.analyser.analyse(frame, frame.screen)
    assert backend.gpu.cuda.allocations_made == before


@pytest.mark.parametrize("backend", ON_GPU[:1], indirect=True)
def test_the_gpu_is_never_pointed_outside_the_ring(backend):
    frame = Frame.from_rgb(np.zeros((256, 256, 3), np.uint8))
    with pytest.raises(ValueError, match="shared memory"):
        backend.analyser.analyse(frame, frame.screen)
