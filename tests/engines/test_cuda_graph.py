"""A frame costs one launch, and a graph that cannot be had costs no grade. On the stand-ins."""

import ctypes
from contextlib import contextmanager

import numpy as np
import pytest

from endoscore.edge.live.ring import SLOT_BYTES
from endoscore.edge.live.shared import Shared
from endoscore.edge.scoring.cuda_analysis import CudaAnalyser
from endoscore.edge.scoring.frame import Area, Colour
from endoscore.edge.scoring.preprocess import preprocess
from endoscore.engines.runtime.cuda import open_gpu
from endoscore.engines.runtime.plans import Plans
from endoscore.errors import EngineError
from tests.support import captured, through_ring


@pytest.fixture(scope="module")
def cache(tmp_path_factory):
    return tmp_path_factory.mktemp("data")


@pytest.fixture
def opened(standins, bundle, cache):
    @contextmanager
    def opened():
        ring = Shared().ring
        with open_gpu() as gpu:
            plans = Plans(cache, gpu)
            runner = plans.load(bundle) or plans.build(bundle, lambda *_: None)
            size = bundle.manifest.input_size
            yield gpu, runner, ring, CudaAnalyser(gpu, runner, size, ring.pixels, SLOT_BYTES, cache)
        assert ctypes.c_int.in_dll(gpu.driver, "graphs_alive").value == 0

    return opened


def frame_in(ring, seed):
    screen = np.random.default_rng(seed).integers(256, size=(9, 12, 3), dtype=np.uint8)
    screen = screen.repeat(64, 0).repeat(60, 1)
    return through_ring(ring, *captured(screen, "UYVY", Colour("bt601", False)))


def launches_for_a_right_answer(gpu, runner, ring, analyser, seed, size):
    frame = frame_in(ring, seed)
    area = Area(7 * seed, seed, 600, 500)
    before = gpu.stream.launches
    found = analyser.analyse(frame, area).logits.grade
    launches = gpu.stream.launches - before
    assert found == pytest.approx(runner.run(preprocess(frame, area, size))[0], abs=0.1)
    return launches


def test_each_frame_is_one_launch_with_its_own_answer(opened, bundle):
    with opened() as parts:
        for seed in range(3):
            assert launches_for_a_right_answer(*parts, seed, bundle.manifest.input_size) == 1


@pytest.mark.parametrize(
    ("variable", "step", "cause"),
    [
        ("STANDIN_REFUSE", "capture", "cuStreamBeginCapture gave CUDA error 801"),
        ("STANDIN_REFUSE", "end", "cuStreamEndCapture gave CUDA error 901"),
        ("STANDIN_REFUSE", "instantiate", "cuGraphInstantiateWithFlags gave CUDA error 801"),
        ("STANDIN_FAIL", "capture", "the capture raised EngineError"),
        ("STANDIN_FAIL", "record", "the graph gave other answers"),
    ],
)
def test_without_a_graph_frames_are_launched_directly_and_the_route_says_why(
    variable, step, cause, opened, bundle, monkeypatch
):
    monkeypatch.setenv(variable, step)
    with opened() as parts:
        assert parts[-1].route.endswith(f"launched directly ({cause})")
        assert launches_for_a_right_answer(*parts, 1, bundle.manifest.input_size) == 3


def test_a_launch_that_fails_never_gives_the_frame_before(opened, monkeypatch):
    with opened() as (_, _, ring, analyser):
        monkeypatch.setenv("STANDIN_REFUSE", "launch")
        frame = frame_in(ring, 0)
        with pytest.raises(EngineError, match="graph failed"):
            analyser.analyse(frame, frame.screen)
