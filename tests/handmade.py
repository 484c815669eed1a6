"""Bundles whose models are written by hand, for tests that need no learning."""

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from endoscore.calibration.export.bundling import reference_file, write_bundle
from endoscore.edge.programs.registry import checked, program_class
from endoscore.engines.bundle import REFERENCE
from endoscore.engines.runtime.onnx_runner import OnnxRunner

SIZE = 64


def _model(inputs, outputs, slope):
    """Each output is a constant, plus `slope` times the mean of the first input."""
    nodes = [helper.make_node("ReduceMean", ["picture"], ["mean"], keepdims=0)]
    nodes.append(helper.make_node("Mul", ["mean", "slope"], ["rise"]))
    nodes += [helper.make_node("Add", [f"{name} at 0", "rise"], [name]) for name in outputs]
    constants = {f"{name} at 0": [value] for name, value in outputs.items()} | {"slope": slope}
    graph = helper.make_graph(
        nodes,
        "handmade",
        [
            helper.make_tensor_value_info(name, TensorProto.FLOAT, its)
            for name, its in inputs.items()
        ],
        [helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in outputs],
        [numpy_helper.from_array(np.array(value, "f4"), name) for name, value in constants.items()],
    )
    opsets = [helper.make_opsetid("", 17)]
    return helper.make_model(graph, opset_imports=opsets, ir_version=8).SerializeToString()


def handmade_bundle(out, program, fields, outputs, slope=0, other_inputs=None):
    shape = 1, SIZE, SIZE, 3
    model = _model({"picture": shape, **(other_inputs or {})}, outputs, slope)
    pictures = np.zeros(shape, np.uint8)
    logits = np.concatenate(OnnxRunner(model).run(pictures[0]), None)[None]
    common = {"backbone": "none", "input_size": SIZE, "files": {}}
    tolerance = {"fp32": 0.01, "fp16": 0.01}
    manifest = program_class(program).MANIFEST(**common, tolerance=tolerance, **fields)
    files = {"fp32.onnx": model, REFERENCE: reference_file(pictures, logits)}
    return checked(write_bundle(out, files, manifest, "Written by hand."))
