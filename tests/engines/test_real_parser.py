"""Every model that is exported for the GPU, through NVIDIA's own ONNX parser, which needs no GPU.

It is the parser of TensorRT for RTX, a newer sibling of the Jetson's. No plan is built.
"""

import json
import os
import subprocess
import sys

import onnx
import pytest

from endoscore.calibration.export.to_onnx import gpu_model
from endoscore.calibration.programs.colitis import heads
from endoscore.calibration.programs.colitis.network import grader
from endoscore.calibration.programs.hysteroscopy.detector import LIGHT_BACKBONE, Detector
from endoscore.calibration.training.network import DEFAULT_BACKBONE
from endoscore.edge.programs.colitis.manifest import ColitisManifest
from endoscore.edge.programs.hysteroscopy.manifest import HysteroscopyManifest
from endoscore.engines.bundle import GPU_MODEL
from tests.nvidia import installed

PARSE = """
import json, sys, tensorrt_rtx_libs, tensorrt_rtx_bindings as trt
logger = trt.Logger(trt.Logger.ERROR)
builder = trt.Builder(logger)
network = builder.create_network(1 << int(trt.NetworkDefinitionCreationFlag.STRONGLY_TYPED))
parser = trt.OnnxParser(network, logger)
if not parser.parse(sys.stdin.buffer.read()):
    sys.exit("; ".join(str(parser.get_error(index)) for index in range(parser.num_errors)))
tensors = [network.get_input(index) for index in range(network.num_inputs)]
tensors += [network.get_output(index) for index in range(network.num_outputs)]
print(json.dumps({tensor.name: [tensor.dtype.name, list(tensor.shape)] for tensor in tensors}))
"""


def parse(model):
    environment = os.environ | {"PYTHONPATH": str(installed("tensorrt-rtx-1.7"))}
    command = [sys.executable, "-c", PARSE]
    return subprocess.run(command, input=model, env=environment, capture_output=True)


def assert_fit_for_the_runner(model, kind):
    done = parse(model)
    assert done.returncode == 0, done.stderr.decode()
    tensors = json.loads(done.stdout.splitlines()[-1])
    assert list(tensors) == [*kind.INPUTS, *kind.OUTPUTS]
    for name, (dtype, shape) in tensors.items():
        assert dtype == "FLOAT", name
        assert shape[0] == 1 and min(shape) > 0, f"a CUDA graph needs {name} to have one shape"


def test_the_starter(bundle):
    assert_fit_for_the_runner(bundle.read(GPU_MODEL), ColitisManifest)


def test_the_starter_with_retrained_heads(bundle):
    files = heads.files_with(bundle, heads.heads_of(bundle))
    assert_fit_for_the_runner(files[GPU_MODEL], ColitisManifest)


def test_the_colitis_network_that_training_makes_by_default():
    network = grader(DEFAULT_BACKBONE, logits=4)
    assert_fit_for_the_runner(gpu_model(network, ColitisManifest), ColitisManifest)


@pytest.mark.parametrize("backbone", [LIGHT_BACKBONE, "resnet50"])
def test_the_hysteroscopy_detector(backbone):
    model = gpu_model(Detector(backbone, classes=3), HysteroscopyManifest)
    assert_fit_for_the_runner(model, HysteroscopyManifest)


def test_the_parser_refuses_what_tensorrt_lacks(bundle):
    model = onnx.load_from_string(bundle.read(GPU_MODEL))
    next(node for node in model.graph.node if node.op_type == "Erf").op_type = "Det"
    done = parse(model.SerializeToString())
    assert done.returncode == 1
    assert b"Det" in done.stderr
