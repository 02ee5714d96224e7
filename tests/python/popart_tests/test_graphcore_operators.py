"""Printing, aborting and the other operators that a session shows."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import ipuemu
import popart

X = np.float32([[1, -2.5, 3], [-4, 5, 60]])


def start(*arrays, opset=11):
    builder = popart.Builder(opsets={"ai.onnx": opset})
    inputs = {builder.addInputTensor(popart.TensorInfo(array), "x"): array for array in arrays}
    return builder, inputs


def train(builder, loss, anchors, inputs):
    device = popart.DeviceManager().createIpuModelDevice({})
    flow = popart.DataFlow(1, anchors)
    session = popart.TrainingSession(
        builder.getModelProto(), flow, loss, popart.ConstSGD(1), device
    )
    results = session.initAnchorArrays()
    session.prepareDevice()
    session.weightsFromHost()
    session.run(popart.PyStepIO(inputs, results))
    return results


@pytest.mark.parametrize(
    ("array", "settings", "text"),
    [
        (X, {"digits": 3}, "x: [\n [ 1.0 -2.5  3.0]\n [-4.0  5.0 60.0]\n]"),
        (np.float32([1e-6, 2]), {"digits": 2, "title": "%s"}, "%s: [1.0e-06 2.0e+00]"),
        (X[0], {"floatFormat": 3, "separator": ",", "openBracket": "<"}, "x: <   1,-2.5,   3]"),
        (np.arange(2000, dtype=np.int32), {"edgeItems": 1}, "x: [   0 ... 1999]"),
        (np.arange(5, dtype=np.int32), {"maxLineWidth": 6}, "x: [0 1 2\n 3 4]"),
        (np.array(True), {}, "x: true"),
        (np.zeros(0, np.float32), {}, "x: []"),
    ],
)
def test_print_formats(array, settings, text, open_session, step, capfd):
    builder, inputs = start(array)
    builder.aiGraphcore.printtensor(["x"], **settings)
    step(open_session(builder, [builder.aiOnnx.identity(["x"])]), inputs)
    assert capfd.readouterr().err == text + "\n"


def test_a_saved_executable_prints_in_each_batch(open_session, tmp_path, capfd):
    builder, _ = start(X[0])
    y = builder.aiGraphcore.printtensor([builder.aiOnnx.neg(["x"])], title="y", digits=1)
    open_session(builder, [y], batches=2).compileAndExport(tmp_path / "a.ipux")
    ipuemu.run(tmp_path / "a.ipux", {"x": np.float32([[1, 2, 3], [4, 5, 6]])})
    assert capfd.readouterr().err == "y: [-1 -2 -3]\ny: [-4 -5 -6]\n"


def test_training_prints_a_value_once_and_then_its_gradient(capfd):
    builder = popart.Builder()
    w = builder.addInitializedInputTensor(np.float32([1, -2]), "w")
    shown = builder.aiGraphcore.printtensor([w], digits=1)
    loss = builder.aiGraphcore.l1loss([shown], 3, popart.ReductionType.Sum)
    train(builder, loss, [loss], {})
    assert capfd.readouterr().err == "w: [ 1 -2]\nGradient___w: [ 3 -3]\n"


def test_abort_ends_only_the_steps_whose_condition_holds(open_session, step):
    builder, _ = start(X)
    builder.aiGraphcore.abort([builder.aiOnnx.relu(["x"])], "positive")
    y = builder.aiOnnx.neg(["x"])
    session = open_session(builder, [y])
    with pytest.raises(ipuemu.FaultError, match=r"aborted at '.*positive"):
        step(session, {"x": X})
    assert_array_equal(step(session, {"x": -abs(X)})[y], abs(X))


def test_shaped_dropout_drops_whole_rows_both_ways():
    builder, inputs = start(np.ones((400, 3), np.float32))
    y = builder.aiGraphcore.shapeddropout(["x"], [400, 1], 0.75)
    loss = builder.aiGraphcore.identityloss([y], popart.ReductionType.Sum)
    results = train(builder, loss, [y, "Gradient___x"], inputs)
    assert set(map(tuple, results[y])) == {(0, 0, 0), (4, 4, 4)}
    assert 0.65 < (results[y] == 0).mean() < 0.85
    assert_array_equal(results["Gradient___x"], results[y])


def test_a_constant_has_a_gradient_but_is_not_trained():
    builder = popart.Builder()
    c = builder.aiOnnx.constant(X)
    loss = builder.aiGraphcore.l1loss([c], 2, popart.ReductionType.Sum)
    results = train(builder, loss, [c, f"Gradient___{c}"], {})
    assert_array_equal(results[c], X)
    assert_array_equal(results[f"Gradient___{c}"], 2 * np.sign(X))


def test_a_loss_of_no_elements_has_gradients_of_zero():
    builder, inputs = start(X)
    nothing = builder.aiGraphcore.slice(["x"], [9], [9])
    loss = builder.aiGraphcore.identityloss([nothing], popart.ReductionType.Sum)
    assert_array_equal(train(builder, loss, ["Gradient___x"], inputs)["Gradient___x"], 0 * X)


@pytest.mark.parametrize(("promise", "expected"), [(0, [1, 0, 1]), (1, [1, 1, 1])])
def test_no_overlap_leaves_the_box_in_the_gradient(promise, expected):
    builder, inputs = start(X[0], np.uint32([1]), X[1, :1])
    y = builder.aiGraphcore.dynamicupdate(list(inputs), [0], [1], noOverlap=promise)
    loss = builder.aiGraphcore.identityloss([y], popart.ReductionType.Sum)
    results = train(builder, loss, [f"Gradient___{name}" for name in list(inputs)[::2]], inputs)
    assert [each.tolist() for each in results.values()] == [expected, [1]]


def test_strided_groups_take_every_other_channel(open_session, step, random):
    x, scale, bias = random(2, 6, 5), random(6), random(6)
    builder, inputs = start(x, scale, bias)
    y, *_ = builder.aiGraphcore.groupnormalization(list(inputs), 2, 0)
    expected = np.empty_like(x)
    for group in (0, 1):
        part = x[:, group::2] - x[:, group::2].mean((1, 2), keepdims=True)
        expected[:, group::2] = part / part.std((1, 2), keepdims=True)
    results = step(open_session(builder, [y], groupNormStridedChannelGrouping=True), inputs)
    assert_allclose(results[y], expected * scale[:, None] + bias[:, None], atol=1e-5)


def test_a_non_stable_softmax_overflows(open_session, step):
    builder, inputs = start(np.float32([[0, 0], [100, 0]]))
    y = builder.aiOnnx.softmax(["x"])
    results = step(open_session(builder, [y], enableNonStableSoftmax=True), inputs)
    assert_array_equal(results[y], [[0.5, 0.5], [np.nan, 0]])


def test_copyvarupdate_carries_a_value_between_steps(open_session, step):
    builder, inputs = start(X)
    total = builder.addInitializedInputTensor(np.zeros_like(X))
    y = builder.aiGraphcore.copyvarupdate([total, builder.aiOnnx.add([total, "x"])])
    session = open_session(builder, [y], constantWeights=False)
    for count in (1, 2, 3):
        assert_array_equal(step(session, inputs)[y], count * X)


def test_multiconv_gives_each_its_own_window(open_session, step):
    builder, inputs = start(X[None], np.ones((1, 2, 2), np.float32), np.ones((2, 1, 1), np.float32))
    x, dense, depthwise = inputs
    ys = builder.aiGraphcore.multiconv(
        [[x, dense], [x, depthwise]], dilations=[[2], [1]], strides=[[1], [2]]
    )
    results = step(open_session(builder, ys), inputs)
    assert_allclose(results[ys[0]], [[[60]]])
    assert_allclose(results[ys[1]], X[None, :, ::2])
    with pytest.raises(popart.popart_exception, match="one for each of the 1 convolutions"):
        builder.aiGraphcore.multiconv([[x, dense]], strides=[[1], [1]])


def test_packed_blocks_see_padded_sequences(open_session, step):
    data = np.arange(1, 8, dtype=np.float32)
    offsets, lengths = np.uint32([[0, 2, 3, 6], [2, 1, 3, 1]])
    builder, inputs = start(data, offsets, lengths, np.uint32([6, 5, 1, 0]))
    x, starts, sizes, places = inputs
    body = builder.createSubgraphBuilder()
    axis = body.aiOnnx.constant(np.array(1))
    body.addOutputTensor(body.aiOnnx.cumsum([body.addUntypedInputTensor(), axis], reverse=1))
    y = builder.aiGraphcore.packedDataBlock([x, starts, sizes, places, sizes], [4], 8, 2, body)
    assert_array_equal(step(open_session(builder, [y]), inputs)[y], [7, 15, 11, 6, 0, 3, 3, 2])


def test_multiconv_spreads_its_input_and_pads_its_output(open_session, step):
    builder, inputs = start(np.float32([[[1, 2, 3]]]), np.float32([[[1, 10]]]), np.float32([100]))
    (y,) = builder.aiGraphcore.multiconv([list(inputs)], inDilations=[[2]], outPads=[[1, 2]])
    expected = 100 + np.float32([0, *np.correlate([1, 0, 2, 0, 3], [1, 10]), 0, 0])
    assert_array_equal(step(open_session(builder, [y]), inputs)[y], [[expected]])


def test_the_root_of_an_integer(open_session, step):
    builder, inputs = start(np.int32([0, 8, 9, 46340**2 - 1]))
    y = builder.aiOnnx.sqrt(list(inputs))
    assert_array_equal(
        step(open_session(builder, [y]), inputs)[y], np.int32([0, 2, 3, 46339]), strict=True
    )


def test_an_integer_loss_has_integer_gradients():
    builder, inputs = start(np.int32([[7, 1, 4], [2, 9, 5]]), np.int32([3, -2]))
    x, factors = inputs
    medians = builder.aiGraphcore.reducemedian([x], [1], 0)[0]
    loss = builder.aiOnnx.reducesum([builder.aiOnnx.mul([medians, factors])], keepdims=0)
    results = train(builder, loss, [f"Gradient___{name}" for name in inputs], inputs)
    assert_array_equal(results[f"Gradient___{x}"], np.int32([[0, 0, 3], [0, 0, -2]]), strict=True)
    assert_array_equal(results[f"Gradient___{factors}"], [4, 5])


@pytest.mark.parametrize(
    ("promise", "second", "expected"),
    [(1, 2, [2, 2, 3, 3, 1]), (0, 1, [2, 4, 3, 1, 1]), (1, 1, [2, 3, 3, 1, 1])],
)
def test_slices_that_promise_not_to_overlap_overwrite_their_gradients(promise, second, expected):
    builder, inputs = start(np.ones(5, np.float32), np.uint32([0]), np.uint32([second]))
    x, *offsets = inputs
    terms = [builder.aiOnnx.reducesum([x])]
    for scale, offset in enumerate(offsets, 1):
        part = builder.aiGraphcore.dynamicslice([x, offset], [0], [2], promise)
        terms.append(builder.aiOnnx.reducesum([builder.aiGraphcore.scale([part], scale)]))
    results = train(builder, builder.aiOnnx.sum(terms), [f"Gradient___{x}"], inputs)
    assert_array_equal(results[f"Gradient___{x}"], expected)


def test_the_list_of_operators():
    listed = popart.getSupportedOperationsDefinition()
    assert [each.name for each in listed["ai.onnx", "Conv", 11].inputs] == ["X", "W", "B"]
    assert ("ai.graphcore", "Sort", 1) in listed
    assert set(listed) < set(popart.getSupportedOperations(True))
    lacking = {each.type for each in popart.getUnsupportedOperations(10)}
    assert "StringNormalizer" in lacking
    assert not lacking & {each.type for each in listed}
