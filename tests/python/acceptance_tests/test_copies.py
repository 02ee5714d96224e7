"""Copies between virtual graphs, in PopART's idiom."""

import json

import numpy as np
import pytest

import popart

X, Y = np.float32([3]), np.float32([4])


@pytest.fixture(params=["fused", "tiles"])
def place(request, open_session):
    def open(builder, out, ipus=3, patterns=None):
        builder.addOutputTensor(out)
        return open_session(
            builder,
            {out: popart.AnchorReturnType("All")},
            ipus=ipus,
            patterns=patterns,
            device={"tilesPerIPU": 4, "executor": request.param},
            virtualGraphMode=popart.VirtualGraphMode.Manual,
        )

    return open


def start(shape=(1,)):
    popart.getLogger().setLevel("TRACE")
    builder = popart.Builder()
    x, y = (builder.addInputTensor(popart.TensorInfo("FLOAT", shape)) for _ in range(2))
    return builder, x, y


def add(builder, ipu, left, right):
    total = builder.aiOnnx.add([left, right])
    builder.virtualGraph(total, ipu)
    return total


def copies(session):
    ops = json.loads(session._serializeIr(popart.IrSerializationFormat.JSON))["maingraph"]
    return sorted(
        (tensor["name"], int(op["attributes"]["__destIpu"]))
        for op in ops
        if op["type"] == "IpuCopy"
        for tensor in op["inputs"]
    )


def test_a1_equal_tensors_are_each_copied(place, step, transport):
    builder, x, y = start()
    a, b = add(builder, 0, x, y), add(builder, 0, x, y)
    out = add(builder, 1, a, b)
    session = place(builder, out)
    assert copies(session) == [(a, 1), (b, 1)]
    assert step(session, {x: X, y: Y})[out] == [14]
    assert session.getReport()["transport"] == transport


def test_a2_invalid_virtual_graph_fails_in_prepare_device(place):
    builder, x, y = start()
    a, b = add(builder, 0, x, y), add(builder, 0, x, y)
    out = add(builder, 10, a, b)
    session = place(builder, out)
    session.initAnchorArrays()
    with pytest.raises(popart.popart_exception) as raised:
        session.prepareDevice()
    assert (
        f"inputs=[{a}_c10, {b}_c10], outputs=[{out}]) has been assigned to an invalid virtual "
        "graph 10" in raised.value.args[0]
    )


def fan_out(builder, x, y):
    a, b = add(builder, 0, x, y), add(builder, 2, x, y)
    with builder.virtualGraph(2):
        t = builder.aiOnnx.transpose([x], [])
    return a, b, t, add(builder, 1, add(builder, 1, a, b), t)


@pytest.mark.parametrize("level", [popart.PatternsLevel.NoPatterns, popart.PatternsLevel.Default])
def test_a3_an_input_is_sent_once_and_copied_on(place, step, level):
    builder, x, y = start()
    a, b, t, out = fan_out(builder, x, y)
    session = place(builder, out, patterns=popart.Patterns(level).enableRuntimeAsserts(False))
    last = t if level == popart.PatternsLevel.NoPatterns else x
    assert copies(session) == sorted([(x, 2), (y, 2), (a, 1), (b, 1), (last, 1)])
    assert step(session, {x: X, y: Y})[out] == [17]


def test_a4_two_readers_share_one_copy(place, step):
    builder, x, y = start()
    a, b = add(builder, 0, x, y), add(builder, 0, x, y)
    c, d = add(builder, 1, a, b), add(builder, 1, a, b)
    out = add(builder, 2, c, d)
    session = place(builder, out)
    assert copies(session) == [(a, 1), (b, 1), (c, 2), (d, 2)]
    assert step(session, {x: X, y: Y})[out] == [28]


def test_a5_one_copy_feeds_both_operands(place, step):
    builder, x, y = start()
    a = add(builder, 0, x, y)
    out = add(builder, 1, a, a)
    session = place(builder, out, ipus=2)
    assert copies(session) == [(a, 1)]
    assert step(session, {x: X, y: Y})[out] == [14]


def test_a6_a_constant_is_read_on_two_ipus(place, step, random):
    builder = popart.Builder()
    values, given = random(2, 2), random(2, 2)
    x = builder.aiOnnx.constant(values, "constShapeData")
    y = builder.addInputTensor("FLOAT", [2, 2])
    a, b, _, out = fan_out(builder, x, y)
    session = place(builder, out)
    assert copies(session) == sorted([(y, 2), (a, 1), (b, 1)])
    np.testing.assert_array_equal(step(session, {y: given})[out], 2 * (values + given) + values.T)


def test_a7_an_input_is_copied_once_for_a_square(place, step):
    builder = popart.Builder()
    x = builder.addInputTensor(popart.TensorInfo("FLOAT", [1]))
    a = add(builder, 0, x, x)
    with builder.virtualGraph(1):
        out = builder.aiOnnx.add([a, builder.aiOnnx.mul([x, x])])
    session = place(builder, out)
    assert copies(session) == [(a, 1), (x, 1)]
    assert step(session, {x: X})[out] == [15]
