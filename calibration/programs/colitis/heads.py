"""Read and replace the linear heads of a colitis bundle, leaving its backbone byte for byte."""

import io
from collections.abc import Mapping

import numpy as np
import onnx
import safetensors.numpy
from onnx import helper, numpy_helper

from endoscore.calibration.export.bundling import reference_file
from endoscore.edge.programs.colitis.manifest import ColitisManifest
from endoscore.engines.bundle import CPU_MODEL, GPU_MODEL, REFERENCE, WEIGHTS, Bundle
from endoscore.engines.runtime.onnx_runner import OnnxRunner
from endoscore.schema import Array

Heads = Mapping[str, Array]  # by name: features + 1 rows, the last being the bias, by logits
NAMES = ("grade", "view")
FEATURES = "features"


def heads_of(bundle: Bundle) -> Heads:
    state = safetensors.numpy.load(bundle.read(WEIGHTS))
    stacked = (np.vstack([state[f"{name}.weight"].T, state[f"{name}.bias"]]) for name in NAMES)
    return {name: head.astype(float) for name, head in zip(NAMES, stacked, strict=True)}


def with_bias(features: Array) -> Array:
    return np.concatenate([features, np.ones((*features.shape[:-1], 1))], axis=-1)


def _rebuilt(content: bytes, heads: Heads | None) -> bytes:
    """Cut a model's heads off, and give it these. With none, it gives its features."""
    model = onnx.load_from_string(content)
    graph = model.graph
    makers = {name: node for node in graph.node for name in node.output}
    node = makers[ColitisManifest.OUTPUTS[0]]
    while node.op_type not in ("Gemm", "MatMul", "DynamicQuantizeLinear"):
        node = makers[node.input[0]]
    features = node.input[0]
    needed = {node.input[0]}
    kept = []
    for node in reversed(graph.node):
        if needed.intersection(node.output):
            needed.update(node.input)
            kept.append(node)
    nodes = kept[::-1]
    constants = [constant for constant in graph.initializer if constant.name in needed]
    outputs = list(graph.output)
    if heads is None:
        nodes.append(helper.make_node("Identity", [features], [FEATURES]))
        outputs = [helper.make_tensor_value_info(FEATURES, onnx.TensorProto.FLOAT, None)]
    for name, head in (heads or {}).items():
        parts = {f"{name}.matrix": head[:-1], f"{name}.offset": head[-1]}
        constants += [numpy_helper.from_array(np.float32(parts[key]), key) for key in parts]  # type: ignore[arg-type]
        nodes.append(helper.make_node("Gemm", [features, *parts], [f"{name}_logits"]))
    rebuilt = helper.make_graph(nodes, graph.name, graph.input, outputs, constants)
    return helper.make_model(
        rebuilt, opset_imports=model.opset_import, ir_version=model.ir_version
    ).SerializeToString()


def backbone_of(bundle: Bundle, model: str = CPU_MODEL) -> OnnxRunner:
    return OnnxRunner(_rebuilt(bundle.read(model), None))


def files_with(bundle: Bundle, heads: Heads) -> dict[str, bytes]:
    heads = {name: head.astype(np.float16).astype(float) for name, head in heads.items()}
    state = safetensors.numpy.load(bundle.read(WEIGHTS))
    before = heads_of(bundle)
    for name, head in heads.items():
        state[f"{name}.weight"] = np.ascontiguousarray(head[:-1].T, np.float16)
        state[f"{name}.bias"] = head[-1].astype(np.float16)
    # The reference moves by what the heads' change adds, so it still stems from PyTorch's.
    with np.load(io.BytesIO(bundle.read(REFERENCE))) as reference:
        pictures = reference["pictures"]
        logits = reference["logits"]
    precise = backbone_of(bundle, GPU_MODEL)
    features = with_bias(np.array([precise.run(picture)[0] for picture in pictures]))
    logits = logits + features @ np.hstack([heads[name] - before[name] for name in NAMES])
    return {
        **{model: _rebuilt(bundle.read(model), heads) for model in (CPU_MODEL, GPU_MODEL)},
        WEIGHTS: safetensors.numpy.save(state),
        REFERENCE: reference_file(pictures, logits.astype(np.float32)),
    }
