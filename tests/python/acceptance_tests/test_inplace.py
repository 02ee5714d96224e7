"""In-placing around anchors, in PopART's idiom."""

import json

import numpy as np
import pytest

import popart


@pytest.fixture(params=["fused", "tiles"])
def run(request, open_session, step):
    """Checks the anchors and that the input survives, and gives the schedule."""

    def check(builder, x, values, expected):
        patterns = popart.Patterns(popart.PatternsLevel.NoPatterns).enableRuntimeAsserts(False)
        patterns.InPlace = True
        device = {"executor": request.param}
        session = open_session(builder, list(expected), patterns=patterns, device=device)
        given = values.copy()
        anchors = step(session, {x: given})
        np.testing.assert_array_equal(given, values)
        for name, wanted in expected.items():
            np.testing.assert_array_equal(anchors[name], wanted, strict=True)
        ir = json.loads(session._serializeIr(popart.IrSerializationFormat.JSON))
        return [op["type"] for op in ir["maingraph"]]

    return check


def start(*shape):
    builder = popart.Builder(opsets={"ai.onnx": 9, "ai.graphcore": 1})
    values = np.arange(1, np.prod(shape) + 1, dtype=np.float32).reshape(shape)
    return builder, builder.addInputTensor(popart.TensorInfo("FLOAT", shape)), values


def test_b1_an_anchor_is_not_overwritten(run):
    builder, x, values = start(1, 1)
    s0 = builder.aiGraphcore.scale([x], 1.5)
    s2 = builder.aiGraphcore.scale([builder.aiGraphcore.scale([s0], 2)], 2.5)
    schedule = run(builder, x, values, {s0: values * 1.5, s2: values * 7.5})
    assert schedule == ["ScaleInplace", "Scale", "ScaleInplace"]


def test_b2_nor_is_a_view_of_one(run):
    builder, x, values = start(2, 2, 2, 2)
    a = builder.aiOnnx.reducesum([x], axes=[0, 1])
    b = builder.aiOnnx.transpose([a])
    builder.setInplacePreferences(b, {"TransposeInplace": 100})
    c = builder.aiGraphcore.scale([b], 2)
    builder.setInplacePreferences(c, {"ScaleInplace": 10})
    out = builder.aiOnnx.reducesum([c], [0, 1])
    sums = values.sum((0, 1), keepdims=True)
    schedule = run(builder, x, values, {a: sums, out: (2 * sums.T).sum((0, 1), keepdims=True)})
    assert schedule == ["ReduceSum", "TransposeInplace", "Scale", "ReduceSum"]


def test_b3_priority_decides_between_a_view_and_a_writer(run):
    builder, x, values = start(2, 2, 2, 2)
    s0 = builder.aiGraphcore.scale([x], 2)
    t = builder.aiOnnx.transpose([s0])
    i = builder.aiOnnx.identity([s0])
    c = builder.aiOnnx.concat([t, i], 0)
    s1 = builder.aiGraphcore.scale([c], 3)
    for node, op, priority in [
        (s0, "Scale", 300),
        (t, "Transpose", 400),
        (i, "Identity", 500),
        (c, "Concat", 100),
        (s1, "Scale", 200),
    ]:
        builder.setInplacePreferences(node, {f"{op}Inplace": priority})
    expected = {s0: 2 * values, s1: 6 * np.concatenate([values.T, values])}
    first, *views, concat, last = run(builder, x, values, expected)
    assert (first, concat, last) == ("ScaleInplace", "Concat", "ScaleInplace")
    assert sorted(views) == ["IdentityInplace", "TransposeInplace"]
