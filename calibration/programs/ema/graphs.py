"""Write a fitted classifier as ONNX that gives its scores, so that no bundle holds a pickle."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np
from onnx import TensorProto, helper, numpy_helper
from sklearn.pipeline import Pipeline

from endoscore.edge.programs.ema.manifest import EmaManifest
from endoscore.schema import Array

[INPUT] = EmaManifest.INPUTS
[OUTPUT] = EmaManifest.OUTPUTS


def _model(nodes: list[Any], constants: dict[str, Array], features: int, classes: int) -> bytes:
    ends = [
        helper.make_tensor_value_info(name, TensorProto.FLOAT, [1, count])
        for name, count in ((INPUT, features), (OUTPUT, classes))
    ]
    tensors = [
        numpy_helper.from_array(np.asarray(value, np.float32), name)
        for name, value in constants.items()
    ]
    opsets = [helper.make_opsetid("", 18), helper.make_opsetid("ai.onnx.ml", 3)]
    graph = helper.make_graph(nodes, "classifier", ends[:1], ends[1:], tensors)
    return helper.make_model(graph, opset_imports=opsets, ir_version=9).SerializeToString()


def svm_graph(model: Pipeline) -> bytes:
    """All machines share their support vectors' distances, so the whole code is two products."""
    scaler = model[0]
    machines = model[-1].estimators_
    used = sorted({at for machine in machines for at in machine.support_})
    vectors = np.zeros((len(used), scaler.n_features_in_))
    weights = np.zeros((len(used), len(machines)))
    for column, machine in enumerate(machines):
        rows = np.searchsorted(used, machine.support_)
        vectors[rows] = machine.support_vectors_
        weights[rows, column] = machine.dual_coef_[0]
    offsets = np.concatenate([machine.intercept_ for machine in machines])
    gamma = machines[0].gamma
    if len(machines) == 1:  # two classes need one machine
        weights = weights * [-1, 1]
        offsets = offsets * [-1, 1]
    steps = [
        ("Sub", [INPUT, "mean"], "centred"),
        ("Div", ["centred", "spread"], "scaled"),
        ("ReduceSumSquare", ["scaled"], "length"),
        ("Gemm", ["scaled", "vectors", "lengths"], "alike"),
        ("Sub", ["alike", "length"], "nearness"),
        ("Mul", ["nearness", "gamma"], "exponent"),
        ("Exp", ["exponent"], "kernel"),
        ("Gemm", ["kernel", "weights", "offsets"], OUTPUT),
    ]
    constants = {
        "mean": scaler.mean_,
        "spread": scaler.scale_,
        "vectors": 2 * vectors.T,
        "lengths": -(vectors**2).sum(1),
    }
    constants |= {"gamma": gamma, "weights": weights, "offsets": offsets}
    nodes = [helper.make_node(kind, inputs, [output]) for kind, inputs, output in steps]
    return _model(nodes, constants, scaler.n_features_in_, len(offsets))


def _tree_rows(tree: Any, number: int, weight: float, classes: int) -> Iterator[dict[str, Any]]:
    """A leaf adds its tree's weight to the class that it votes for, and takes it from the rest."""
    for node in range(tree.node_count):
        is_leaf = tree.children_left[node] < 0
        yield {
            "nodes_treeids": number,
            "nodes_nodeids": node,
            "nodes_modes": "LEAF" if is_leaf else "BRANCH_LEQ",
            "nodes_featureids": 0 if is_leaf else int(tree.feature[node]),
            "nodes_values": float(tree.threshold[node]),
            "nodes_truenodeids": 0 if is_leaf else int(tree.children_left[node]),
            "nodes_falsenodeids": 0 if is_leaf else int(tree.children_right[node]),
        }
        for kind in range(classes if is_leaf else 0):
            vote = 1 if kind == tree.value[node].argmax() else -1 / (classes - 1)
            yield {
                "target_treeids": number,
                "target_nodeids": node,
                "target_ids": kind,
                "target_weights": float(vote * weight),
            }


def adaboost_graph(model: Pipeline) -> bytes:
    boosted = model[-1]
    classes = boosted.n_classes_
    shares = boosted.estimator_weights_ / boosted.estimator_weights_.sum()
    if classes == 2:  # scikit-learn scores two classes by their difference
        shares = 2 * shares
    rows = [
        row
        for number, (one, share) in enumerate(zip(boosted.estimators_, shares, strict=False))
        for row in _tree_rows(one.tree_, number, share, classes)
    ]
    columns: dict[str, Any] = defaultdict(list)
    for row in rows:
        for name, value in row.items():
            columns[name].append(value)
    node = helper.make_node(
        "TreeEnsembleRegressor",
        [INPUT],
        [OUTPUT],
        domain="ai.onnx.ml",
        n_targets=classes,
        **columns,
    )
    return _model([node], {}, boosted.n_features_in_, classes)
