"""Building, caching and running plans, on the stand-ins."""

import pytest

from endoscore.engines.runtime import jetson
from endoscore.engines.runtime.cuda import open_gpu
from endoscore.engines.runtime.onnx_runner import OnnxRunner
from endoscore.engines.runtime.plans import Plans
from endoscore.engines.runtime.runner import reference_error, self_test
from endoscore.errors import EngineError
from tests.support import endoscore, refusal


@pytest.fixture
def plans(standins, tmp_path):
    with open_gpu() as gpu:
        yield Plans(tmp_path, gpu)


def build(plans, bundle):
    steps = []
    plans.build(bundle, lambda _, share: steps.append(share))
    return steps


def test_a_plan_is_built_once_with_progress_and_timings_are_reused(plans, bundle):
    assert plans.load(bundle) is None
    assert build(plans, bundle) == [0.25, 0.5, 0.75, 1]
    assert reference_error(plans.load(bundle), bundle) < 0.05
    assert build(plans, bundle) == [1]


@pytest.mark.parametrize("change", ["tensorrt", "cuda", "jetpack"])
def test_any_change_of_the_system_rebuilds_it(change, plans, bundle, standins, monkeypatch):
    build(plans, bundle)
    target = {
        "tensorrt": (standins("tensorrt"), "__version__", "11.4.0"),
        "cuda": (standins("pycuda.driver"), "get_driver_version", lambda: 13020),
        "jetpack": (jetson, "describe", lambda: "R39"),
    }
    monkeypatch.setattr(*target[change])
    assert plans.load(bundle) is None
    build(plans, bundle)
    assert list(plans.path(bundle).parent.glob("*.plan")) == [plans.path(bundle)]


def test_a_damaged_plan_is_never_loaded(plans, bundle):
    build(plans, bundle)
    content = bytearray(plans.path(bundle).read_bytes())
    content[len(content) // 2] ^= 1
    plans.path(bundle).write_bytes(content)
    assert plans.load(bundle) is None


@pytest.mark.parametrize(
    ("step", "cause"),
    [
        ("parse", "UNSUPPORTED_NODE"),
        ("build", "could not build"),
        ("execute", "refused"),
        ("overflow", "reference"),
    ],
)
def test_a_plan_that_fails_is_not_kept(step, cause, plans, bundle, monkeypatch):
    monkeypatch.setenv("STANDIN_FAIL", step)
    with pytest.raises(EngineError, match=cause):
        build(plans, bundle)
    assert not plans.path(bundle).exists()


def test_the_command_builds_and_then_has_nothing_to_do(standins, tmp_path):
    assert "Building" in endoscore("engine", "build", "--data", tmp_path).stderr
    assert "Building" not in endoscore("engine", "build", "--data", tmp_path).stderr


def test_no_gpu_gets_one_line(standins, monkeypatch, tmp_path):
    monkeypatch.setenv("STANDIN_FAIL", "init")
    assert "no CUDA-capable device" in refusal("engine", "build", "--data", tmp_path)


def test_a_cpu_engine_with_wrong_answers_is_refused(bundle, monkeypatch):
    runner = OnnxRunner.open(bundle)
    run = runner.run
    monkeypatch.setattr(runner, "run", lambda picture: run(picture[..., ::-1]))
    with pytest.raises(EngineError, match="misses its reference"):
        self_test(runner, bundle)
