"""Slices of the batch save memory, and change values by the order of sums alone."""

import networks
import numpy as np
import pytest
from networks import data, node, normal, open_session, variables
from onnx.reference import ReferenceEvaluator

import ipuemu

X = normal(4, 6, 4)
CONSTANTS = {
    "w": normal(4, 4),
    "filters": normal(2, 6, 3),
    "per_sample": normal(4, 1, 1),
    "indices": np.int64([3, 0, 0, 1]),
    "whole": np.int64([4, 6, 4]),
    "merged": np.int64([24, 4]),
    "across": np.int64([3, 32]),
    "zero": np.int64(0),
    "one": np.int64(1),
    "first": np.int64([0]),
    "second": np.int64([1]),
    "end": np.int64([4]),
    "sides": np.int64([0, 1, 0, 0, 0, 2]),
    "shift": np.int64([1, 0, 0, -1, 0, 0]),
}


def sliced_outputs(session):
    return {
        name.split("/slice")[0]
        for op in session.schedule()
        if op.type != "Split"
        for name in op.outputs
        if "/slice" in name
    }


@pytest.mark.parametrize(
    ("is_sliced", "op", "inputs", "attributes"),
    [
        (True, "MatMul", "h w", {}),
        (True, "Einsum", "h h", {"equation": "bik,bjk->ibj"}),
        (False, "Einsum", "h h", {"equation": "bik,bjk->ij"}),
        (False, "Einsum", "h h", {"equation": "aik,bik->ab"}),
        (True, "Conv", "h filters", {"pads": [1, 1]}),
        (True, "MaxPool", "h", {"kernel_shape": [2]}),
        (True, "Softmax", "h", {"axis": 1}),
        (False, "Softmax", "h", {"axis": 0}),
        (True, "ReduceMax", "h second", {"keepdims": 0}),
        (False, "ReduceSum", "h first", {}),
        (True, "CumSum", "h one", {}),
        (False, "CumSum", "h zero", {}),
        (True, "Transpose", "h", {"perm": [2, 0, 1]}),
        (True, "Reshape", "h merged", {}),
        (False, "Reshape", "h across", {}),
        (False, "Expand", "h whole", {}),
        (False, "Add", "h per_sample", {}),
        (True, "Concat", "h h", {"axis": 2}),
        (False, "Concat", "h h", {"axis": 0}),
        (True, "Gather", "h indices", {"axis": 2}),
        (False, "Gather", "h indices", {"axis": 0}),
        (True, "Slice", "h first end", {}),
        (False, "Slice", "h second end", {}),
        (True, "Pad", "h sides", {}),
        (False, "Pad", "h shift", {}),
    ],
)
def test_a_node_is_sliced_only_if_samples_do_not_meet(is_sliced, op, inputs, attributes):
    nodes = [node("Tanh", ["x"], ["h"]), node(op, inputs.split(), ["z"], **attributes)]
    nodes.append(node("Neg", ["z"], ["y"]))
    model = networks.model(nodes, {"x": (X.dtype, X.shape)}, {"y": (X.dtype, None)}, CONSTANTS)
    if inputs.endswith("shift"):  # the reference has no negative pads
        expected = -np.concatenate([0 * X[:1], np.tanh(X[:3])])
    else:
        (expected,) = ReferenceEvaluator(model).run(None, {"x": X})
    session = open_session(model, batch_slices=2, patterns="none")
    np.testing.assert_allclose(session.run({"x": X})["y"], expected, 1e-5, 1e-5)
    assert ("z" in sliced_outputs(session)) == is_sliced


@pytest.mark.parametrize(
    "layout",
    [{}, {"executor": "tiles"}, {"ipus": 3, "pipeline": True, "recompute": "all"}, {"phases": 2}],
    ids=str,
)
@pytest.mark.parametrize(
    ("make", "slices"),
    [(networks.perceptron, 4), (networks.tied_language_model, 2), (networks.convolutional, 3)],
)
def test_training_takes_the_same_steps(make, slices, layout):
    def trained(**options):
        session = open_session(
            make(), loss="cross-entropy", optimizer="sgd,lr=0.1", accumulate=5, **layout, **options
        )
        losses = [session.run(data(session, seed))["loss"] for seed in range(2)]
        return sliced_outputs(session), {"losses": np.array(losses), **variables(session)}

    sliced, actual = trained(batch_slices=slices)
    assert len(sliced) > 5
    for name, expected in trained()[1].items():
        np.testing.assert_allclose(actual[name], expected, 1e-4, 1e-5, err_msg=name)


def test_an_anchor_and_its_gradient_stay_whole():
    def anchored(**options):
        anchors = ["h1", "Gradient___h1", "Gradient___x"]
        session = open_session(networks.perceptron(), loss="mse", anchors=anchors, **options)
        return session.run(data(session))

    actual = anchored(batch_slices=2)
    for name, expected in anchored().items():
        np.testing.assert_allclose(actual[name], expected, 1e-4, 1e-6, err_msg=name)


def test_a_wide_layer_never_exists_whole():
    weights = {"up": normal(8, 1024), "down": normal(1024, 8)}
    nodes = [node("MatMul", ["x", "up"], ["wide"]), node("MatMul", ["wide", "down"], ["y"])]
    rows = (np.float32, [4096, 8])
    model = networks.model(nodes, {"x": rows}, {"y": rows}, weights)
    with pytest.raises(ipuemu.DoesNotFitError):  # 16 MiB on tiles that hold less than 10
        open_session(model).check_memory()
    open_session(model, batch_slices=8).check_memory()


def test_a_note_says_why_the_batch_stayed_whole():
    def notes(model):
        return " ".join(open_session(model, batch_slices=2).report().get("notes", ()))

    assert "stayed whole" not in notes(networks.perceptron())
    assert "'x' has 3 items, which 2 slices do not divide" in notes(networks.perceptron(batch=3))
    nodes = [node("ReduceSum", ["x"], ["y"])]
    total = networks.model(nodes, {"x": (X.dtype, [4])}, {"y": (X.dtype, [1])}, {})
    assert "no node can work on a slice" in notes(total)


@pytest.mark.parametrize(("slices", "words"), [(-1, "starts at 1"), (2**40, "pass the limit")])
def test_mistakes(slices, words):
    with pytest.raises(ipuemu.InvalidError, match=words):
        open_session(networks.perceptron(), batch_slices=slices)
