"""The faster forms of the network give the grade that FP32 gives."""

import numpy as np
import onnx
import pytest
import torch

from endoscore.calibration.export.to_onnx import mixed_precision
from endoscore.calibration.programs.colitis.network import network_from
from endoscore.edge.media.stills import read_still
from endoscore.edge.scoring.analysis import softmax
from endoscore.edge.scoring.layout import find_layout
from endoscore.edge.scoring.preprocess import preprocess
from endoscore.engines.bundle import CPU_MODEL, GPU_MODEL, WEIGHTS
from endoscore.engines.runtime.onnx_runner import OnnxRunner
from endoscore.parallel import in_order


@pytest.fixture(scope="module")
def network(bundle):
    return network_from(bundle.read(WEIGHTS), bundle.manifest.backbone)


@pytest.fixture(scope="module")
def pictures(stills, bundle):
    frames = [read_still(path) for paths in stills.values() for path in paths]
    size = bundle.manifest.input_size
    return np.array([preprocess(frame, find_layout(frame).picture, size) for frame in frames])


def logits_of(network, pictures, device="cpu"):
    batches = torch.from_numpy(pictures).to(device).split(16)
    return torch.cat([network(batch)[0] for batch in batches]).cpu().numpy()


@pytest.fixture(scope="module")
def agreement(network, pictures, bundle):
    def grades(logits):
        severities = softmax(logits / bundle.manifest.temperature) @ np.arange(4)
        return np.digitize(severities, bundle.manifest.thresholds)

    in_fp32 = grades(logits_of(network, pictures))
    return lambda logits: np.mean(grades(np.asarray(logits)) == in_fp32)


@pytest.mark.parametrize(("model", "least"), [(GPU_MODEL, 0.99), (CPU_MODEL, 0.97)])
def test_onnx_gives_the_fp32_grade(bundle, pictures, agreement, model, least):
    runner = OnnxRunner(bundle.read(model))
    assert agreement([outputs[0] for _, outputs in in_order(runner.run, pictures)]) >= least


@pytest.mark.gpu
def test_true_fp16_on_a_gpu_gives_the_fp32_grade(network, pictures, agreement, bundle):
    logits = logits_of(mixed_precision(network).cuda(), pictures, "cuda")
    error = np.abs(logits - logits_of(network, pictures)).max()
    print(f"FP16 on the GPU: same grade on {agreement(logits):.2%}, largest error {error:.4f}")
    assert agreement(logits) >= 0.99
    assert error < bundle.manifest.tolerance["fp16"]


def test_the_gpu_model_is_fp16_except_where_it_squares(bundle):
    graph = onnx.shape_inference.infer_shapes(onnx.load_from_string(bundle.read(GPU_MODEL))).graph
    types = {one.name: one.type.tensor_type.elem_type for one in (*graph.value_info, *graph.output)}

    def types_of(*operators):
        return {types[node.output[0]] for node in graph.node if node.op_type in operators}

    squares = {types[node.output[0]] for node in graph.node if node.input[1:] == node.input[:1]}
    assert types_of("LayerNormalization", "Sqrt") | squares == {onnx.TensorProto.FLOAT}
    assert types_of("Conv", "Erf") == {onnx.TensorProto.FLOAT16}
    assert [size.dim_value for size in graph.input[0].type.tensor_type.shape.dim] == [
        1,
        192,
        192,
        3,
    ]
