"""The builder: names, queries, annotations, files and Graphcore's operators."""

import math

import numpy as np
import onnx
import pytest

import popart


@pytest.fixture
def builder():
    return popart.Builder()


def test_names_follow_popart(builder):
    x = builder.addInputTensor("FLOAT", [2])
    weight = builder.addInitializedInputTensor(np.ones(2, np.float32))
    first, second = builder.aiOnnx.add([x, weight]), builder.aiOnnx.add([x, weight])
    with builder.nameScope("outer"), builder.nameScope("inner"):
        assert builder.getNameScope("leaf") == "outer/inner/leaf"
        named = builder.aiOnnx.relu([first], "act")
    assert [x, weight, first, second] == ["input", "init_input", "Add:0", "Add:0/1"]
    assert (named, builder.getNameScope()) == ("outer/inner/act:0", "")
    assert builder.getInputTensorIds() == [x, weight]
    assert builder.getTrainableTensorIds() == [weight]
    assert (builder.isInitializer(weight), builder.isInitializer(x)) == (True, False)


@pytest.mark.parametrize(
    ("positional", "named"),
    [
        ((popart.TensorInfo("FLOAT16", [2, 3]), "x"), {}),
        ((popart.TensorInfo(np.zeros((2, 3), np.float16)), popart.InputSettings(), "x"), {}),
        (("FLOAT16", (2, 3), "x"), {}),
        (("float16",), {"shape": [2, 3], "debugContext": popart.DebugContext("x")}),
        (
            (),
            {"tensorInfo": popart.TensorInfo(popart.DataType.FLOAT16, [2, 3]), "debugContext": "x"},
        ),
    ],
)
def test_the_ways_to_add_an_input(builder, positional, named):
    assert builder.addInputTensor(*positional, **named) == "x"
    flat = builder.reshape_const(builder.aiOnnx, ["x"], [-1])
    assert (builder.getTensorShape(flat), builder.getTensorDtypeString(flat)) == ([6], "float16")


def test_the_first_opset_that_is_used_is_the_models(builder):
    subgraph = builder.createSubgraphBuilder()
    assert subgraph.aiOnnxOpset9.version == builder.aiOnnx.version == 9
    with pytest.raises(RuntimeError, match="already defined as 9"):
        builder.aiOnnxOpset11.relu(["x"])
    assert popart.Builder().aiOnnx.version == 10


def test_scopes_nest_can_be_reused_and_survive_a_file(builder, tmp_path):
    x = builder.addInputTensor("FLOAT", [2])
    second = builder.virtualGraph(1)
    with builder.virtualGraph(0), builder.pipelineStage(0):
        with second, builder.pipelineStage(value=1):
            assert (builder.getVirtualGraph(), builder.getPipelineStage()) == (1, 1)
            inner = builder.aiOnnx.relu([x])
        outer = builder.aiOnnx.neg([inner])
    with second:
        again = builder.aiOnnx.exp([outer])
    assert not builder.hasVirtualGraph()
    builder.pipelineStage({again}, 2)
    builder.addOutputTensor(again)
    builder.saveModelProto(tmp_path / "model.onnx")
    loaded = popart.Builder(str(tmp_path / "model.onnx"))
    (tmp_path / "model.onnx").write_bytes(b"")
    places = [
        (loaded.getVirtualGraph(n), loaded.getPipelineStage(n)) for n in (inner, outer, again)
    ]
    assert places == [(1, 1), (0, 0), (1, 2)]
    model = onnx.load_from_string(loaded.getModelProto())
    onnx.checker.check_model(model)
    assert [node.op_type for node in model.graph.node] == ["Relu", "Neg", "Exp"]


@pytest.mark.parametrize(
    ("kind", "value"),
    [
        ("Int64", 3),
        ("Int64Vector", [1, 2]),
        ("Float", 0.5),
        ("FloatVector", [0.5, 2.0]),
        ("String", "text"),
        ("StringVector", ["a", "b"]),
    ],
)
def test_node_attributes(builder, kind, value):
    node = {builder.aiOnnx.relu([builder.addInputTensor("FLOAT", [2])])}
    builder.addNodeAttribute("test", value, node)
    assert getattr(builder, f"get{kind}NodeAttribute")("test", node) == value
    assert builder.getAllNodeAttributeNames(node) == ["test"]
    with pytest.raises(popart.popart_exception, match="already has attribute test"):
        builder.addNodeAttribute("test", value, node)
    builder.removeNodeAttribute("test", node)
    assert not builder.nodeHasAttribute("test", node)


def test_hints_for_poplar_leave_values_alone(builder, open_session, step, random):
    x = builder.addInputTensor("FLOAT", [2, 2])
    with (
        builder.schedulePriority(3),
        builder.recomputeOutput(),
        builder.outlineAttributes({"a": "b"}),
    ):
        product = builder.aiOnnx.matmul([x, x])
    builder.setPartialsType(product, "HALF")
    builder.setAvailableMemoryProportion(product, 0.3)
    builder.setSerializeMatMul({product}, "output_channels", 2)
    builder.excludePatterns(product, ["InPlace"])
    (out,) = builder.checkpointOutput([product])
    values = random(2, 2)
    np.testing.assert_allclose(
        step(open_session(builder, [out]), {x: values})[out], values @ values, 1e-5
    )


def test_a_mistake_is_raised_at_once_and_the_builder_goes_on(builder, open_session, step):
    x = builder.addInputTensor("FLOAT", [2])
    with pytest.raises(popart.popart_exception, match="no tensor named 'inptu'"):
        builder.aiOnnx.relu(["inptu"])
    with pytest.raises(TypeError, match="list of names"):
        builder.aiOnnx.relu(x)
    with pytest.raises(TypeError, match="axis"):
        builder.aiOnnx.concat([x, x])
    with pytest.raises(TypeError, match="cannot hold"):
        builder.aiOnnx.transpose([x], [None])
    with pytest.raises(popart.popart_exception, match="complex64 is not supported"):
        builder.addInitializedInputTensor(np.ones(2, np.complex64))
    with pytest.raises(popart.popart_exception, match="at most 12 dimensions"):
        builder.addInputTensor("FLOAT", [1] * 13)
    with pytest.raises(popart.popart_exception, match=r"missing\.onnx"):
        popart.Builder("missing.onnx")
    out = builder.aiOnnx.neg([x])
    assert step(open_session(builder, [out]), {x: np.float32([1, 2])})[out].tolist() == [-1, -2]


def test_a_subgraph_is_called_twice(builder, open_session, step, random):
    x = builder.addInputTensor("FLOAT", [3])
    square = builder.createSubgraphBuilder()
    given = square.addInputTensor(popart.TensorInfo("FLOAT", [3]))
    square.addOutputTensor(square.aiOnnx.mul([given, given]))
    (out,) = builder.aiGraphcore.call(builder.aiGraphcore.call([x], 1, square), 1, square)
    values = random(3)
    np.testing.assert_allclose(
        step(open_session(builder, [out]), {x: values})[out], values**4, 1e-6
    )


X = np.linspace(0.1, 0.9, 16, dtype=np.float32).reshape(2, 4, 2)
BITS, AT, PATCH = np.int32([5, 12]), np.uint32([1]), np.ones((2, 2, 2), np.float32)
BOX = ([1], [2])


def patched(patch):
    return np.concatenate([X[:, :1], patch, X[:, 3:]], 1)


def group_normalised():
    groups = X.reshape(2, 2, -1)
    centred = groups - groups.mean(-1, keepdims=True)
    return (centred / np.sqrt(groups.var(-1, keepdims=True) + 1e-5)).reshape(X.shape) * 2 + 1


@pytest.mark.parametrize(
    ("name", "inputs", "arguments", "expected"),
    [
        ("atan2", [X, -X], (), np.arctan2(X, -X)),
        ("bitwiseand", [BITS, BITS + 1], (), BITS & (BITS + 1)),
        ("bitwisenot", [BITS], (), ~BITS),
        ("bitwiseor", [BITS, BITS + 1], (), BITS | (BITS + 1)),
        ("bitwisexor", [BITS, BITS + 1], (), BITS ^ (BITS + 1)),
        (
            "depthtospace",
            [X[..., None]],
            (2,),
            X.reshape(2, 2, 2, 2).transpose(0, 3, 1, 2).reshape(2, 1, 4, 2),
        ),
        ("detach", [X], (), X),
        ("dynamicadd", [X, AT, PATCH], BOX, patched(X[:, 1:3] + 1)),
        ("dynamicslice", [X, AT], BOX, X[:, 1:3]),
        ("dynamicupdate", [X, AT, PATCH], (*BOX, True), patched(PATCH)),
        ("dynamiczero", [X, AT], BOX, patched(0 * PATCH)),
        ("expm1", [X], (), np.expm1(X)),
        ("fmod", [-X, X / 2.5], (), np.fmod(-X, X / 2.5)),
        ("gelu", [X], (), X / 2 * (1 + np.tanh(np.sqrt(2 / np.pi) * (X + 0.044715 * X**3)))),
        ("geluerf", [X], (), X / 2 * (1 + np.vectorize(math.erf)(X / np.sqrt(2)))),
        (
            "groupnormalization",
            [X, np.float32([2] * 4), np.float32([1] * 4)],
            (2,),
            group_normalised(),
        ),
        ("identityloss", [X], (popart.ReductionType.Sum,), X.sum()),
        ("l1loss", [-X], (0.5, popart.ReductionType.NoReduction), 0.5 * X),
        ("log1p", [X], (), np.log1p(X)),
        (
            "nllloss",
            [X[0], np.int32([0, 1, 1, 0])],
            (),
            -np.log(X[0][range(4), [0, 1, 1, 0]]).mean(),
        ),
        ("nop", [X], (), X),
        ("reshape", [X], ([4, 4],), X.reshape(4, 4)),
        ("reverse", [X], ([0, 2],), X[::-1, :, ::-1]),
        ("scale", [X], (3,), 3 * X),
        ("scaledadd", [X, X * X], (2, 3), 2 * X + 3 * X * X),
        ("slice", [X], ([3], [1], [1]), X[:, 1:3]),
        ("subsample", [X], ([1, 3, 2],), X[:, ::3, ::2]),
        ("swish", [X], (), X / (1 + np.exp(-X))),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_graphcore_operator(builder, open_session, step, name, inputs, arguments, expected):
    feeds = {builder.addInputTensor(popart.TensorInfo(array)): array for array in inputs}
    result = getattr(builder.aiGraphcore, name)(list(feeds), *arguments)
    out = result if isinstance(result, str) else result[0]
    actual = step(open_session(builder, [out]), feeds)[out]
    assert actual.shape == expected.shape
    np.testing.assert_allclose(actual, expected, rtol=1e-5, atol=1e-6)


def test_init_and_collectives(builder, open_session, step, random):
    zeros = builder.aiGraphcore.init([4], popart.DataType.FLOAT, popart.InitType.Zero, "zeros")
    x = builder.addInputTensor("FLOAT", [4])
    total = [builder.aiOnnx.add([x, zeros])]
    largest = builder.aiGraphcore.replicatedallreduce(total, popart.CollectiveOperator.Max)
    group = popart.CommGroup(popart.CommGroupType.Consecutive, 2)
    shares = builder.aiGraphcore.replicatedreducescatter(total, commGroup=group)
    session = open_session(
        builder, [largest, shares], ipus=4, enableReplicatedGraphs=True, replicatedGraphCount=4
    )
    values = random(4, 4)
    anchors = step(session, {x: values})
    np.testing.assert_array_equal(anchors[largest], [values.max(0)] * 4)
    np.testing.assert_array_equal(anchors[shares], values.reshape(2, 2, 4).sum(1).reshape(4, 2))
