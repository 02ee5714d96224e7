"""What only PopART cannot run: a warning, except in training."""

import warnings

import numpy as np
import pytest

import popart

X = np.ones((1, 1, 1), np.float32)
MANUAL_PIPELINE = {"enablePipelining": True, "virtualGraphMode": popart.VirtualGraphMode.Manual}


def start(array=X, *settings):
    builder = popart.Builder(opsets={"ai.onnx": 11})
    builder.addInputTensor(popart.TensorInfo(array), *settings, "x")
    return builder


def open_training(builder, loss, ipus=1, **options):
    return popart.TrainingSession(
        builder.getModelProto(),
        popart.DataFlow(5, [loss]),
        loss,
        popart.ConstSGD(1),
        popart.DeviceManager().createIpuModelDevice({"numIPUs": ipus}),
        userOptions=popart.SessionOptions(**options),
    )


@pytest.mark.parametrize(
    ("write", "reason"),
    [
        (lambda b: b.aiOnnx.maxpool(["x"], 1, [1], dilations=[2])[0], "no dilations"),
        (lambda b: b.aiOnnx.randomuniformlike(["x"], seed=1), "setRandomSeed"),
        (lambda b: b.aiOnnx.clip(["x", "x"]), "must be a constant"),
        (lambda b: b.aiOnnx.rnn(["x"] * 3, 1, clip=1)[0], "clip is not supported"),
        (lambda b: b.aiOnnx.rnn(["x"] * 3, 1, activations=["Elu"])[0], "Elu is not supported"),
    ],
)
def test_what_only_popart_refuses(write, reason, open_session):
    builder = start()
    builder.addOutputTensor(y := write(builder))
    with pytest.warns(popart.PortabilityWarning, match=reason) as caught:
        open_session(builder, [y]).prepareDevice()
    assert caught[0].filename.endswith("conftest.py")
    with warnings.catch_warnings():
        warnings.simplefilter("error", popart.PortabilityWarning)
        with pytest.raises(popart.popart_exception, match=reason):
            open_session(builder, [y])
    with pytest.raises(popart.popart_exception, match=reason):
        open_training(builder, y)


@pytest.mark.filterwarnings("error")
def test_what_popart_runs_gives_no_warning(open_session):
    builder = start(np.ones((2, 2), np.float32))
    noise = builder.aiOnnx.add([builder.aiOnnx.randomnormal([2]), "x"])
    open_session(builder, [builder.aiOnnx.randomuniformlike([noise])])


def test_a_session_warns_of_what_popart_lacks(open_session, step, tmp_path):
    x = np.ones((2, 4), np.float32)
    builder = start(x)
    y = builder.aiOnnx.matmul(["x", builder.addInitializedInputTensor(x.T.copy())])
    automatic = {"ipus": 2, "virtualGraphMode": popart.VirtualGraphMode.Auto}
    with pytest.warns(popart.PortabilityWarning, match="too few places to cut"):
        session = open_session(builder, [y], **automatic)
    with pytest.warns(popart.PortabilityWarning, match="instrumentWithHardwareCycleCounter"):
        session.getCycleCount()
    with pytest.warns(popart.PortabilityWarning, match="offline or an acquired device"):
        session.compileAndExport(tmp_path)

    session = open_session(builder, [y], instrumentWithHardwareCycleCounter=True)
    with pytest.warns(popart.PortabilityWarning, match="before the first run"):
        session.getCycleCount()
    step(session, {"x": x})
    with pytest.warns(popart.PortabilityWarning, match="Inner among hardwareInstrumentations"):
        session.getCycleCount("inner_ipu_0")
    with pytest.warns(popart.PortabilityWarning, match="nothing to compute"):
        open_session(builder, ["x"])

    builder.setSerializeMatMul({y}, "reducing_dim", 3)
    with pytest.warns(popart.PortabilityWarning, match="does not divide its reducing_dim, 4"):
        session = open_session(builder, [y])
    assert (step(session, {"x": x})[y] == 4).all()


def test_the_builder_objects_at_once():
    builder = start(np.ones((1, 1, 2), np.float32))
    long = builder.addInitializedInputTensor(np.ones((1, 1, 4), np.float32))
    with pytest.raises(popart.popart_exception, match="dilations has 2 values, and 1 axes need 1"):
        builder.aiOnnx.conv(["x", long], dilations=[1, 1])
    with pytest.warns(popart.PortabilityWarning, match="Conv 'Conv:0'"):
        builder.aiOnnx.conv(["x", long])
    with pytest.warns(popart.PortabilityWarning, match="distinct dimensions"):
        builder.aiGraphcore.reverse(["x"], [1, 1])
    with pytest.raises(TypeError, match="axis takes numbers, not 'name'"):
        builder.aiOnnx.softmax(["x"], "name")


def test_overlapping_streams(open_session):
    def opened(strategy, **options):
        builder = start(X, popart.InputSettings(popart.TileSet.IO, strategy))
        return open_session(builder, [builder.aiOnnx.neg(["x"])], **options)

    explicit = {"useHostCopyOps": True, "enableExplicitMainLoops": True}
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        opened(
            popart.ExchangeStrategy.OverlapLoops,
            **explicit,
            virtualGraphMode=popart.VirtualGraphMode.Auto,
        )
    with pytest.warns(popart.PortabilityWarning, match="need useHostCopyOps"):
        opened(popart.ExchangeStrategy.OverlapLoops, **explicit)
    step = popart.AnchorReturnType("All", popart.TileSet.IO, popart.ExchangeStrategy.OverlapStep)
    builder = start()
    with pytest.warns(popart.PortabilityWarning, match="OverlapStep is not yet supported"):
        open_session(builder, {builder.aiOnnx.neg(["x"]): step})


def test_a_pipeline_wants_the_nodes_of_a_call_placed(open_session):
    builder = start()
    body = builder.createSubgraphBuilder()
    body.addOutputTensor(body.aiOnnx.neg([body.addInputTensor(popart.TensorInfo(X))]))
    with builder.virtualGraph(0):
        (y,) = builder.aiGraphcore.call(["x"], 1, body)
    with builder.virtualGraph(1):
        y = builder.aiOnnx.exp([y])
    with pytest.warns(popart.PortabilityWarning, match=r"calls needs virtualGraph\(0\)"):
        open_session(builder, [y], ipus=2, batches=2, **MANUAL_PIPELINE)


@pytest.mark.parametrize("is_detached", [False, True])
def test_a_frozen_norm_must_be_detached(is_detached):
    builder = start()
    weights = [builder.addInitializedInputTensor(X[0, 0]) for _ in range(5)]
    (y,) = builder.aiOnnx.batchnormalization(["x", *weights[:4]], 1)
    y = builder.aiOnnx.mul([builder.aiGraphcore.detach([y]) if is_detached else y, weights[4]])
    if is_detached:
        open_training(builder, y).prepareDevice()
    else:
        with pytest.raises(popart.popart_exception, match="give it five, or detach"):
            open_training(builder, y)


@pytest.mark.parametrize("is_checkpoint", [False, True])
def test_a_pipeline_recomputes_a_tensor_for_one_stage(is_checkpoint):
    builder = start()
    with builder.virtualGraph(0), builder.pipelineStage(0):
        shared = builder.aiOnnx.sin(["x"])
        shared = builder.checkpointOutput([shared])[0] if is_checkpoint else shared
        y = builder.aiOnnx.mul([shared, builder.addInitializedInputTensor(X)])
    with builder.virtualGraph(1), builder.pipelineStage(1):
        y = builder.aiOnnx.exp([y])
    with builder.virtualGraph(0), builder.pipelineStage(2):
        y = builder.aiOnnx.add([y, shared])
    options = {"autoRecomputation": popart.RecomputationType.Pipeline, **MANUAL_PIPELINE}
    if is_checkpoint:
        open_training(builder, y, 2, **options).prepareDevice()
    else:
        with pytest.raises(popart.popart_exception, match="pass it through checkpointOutput"):
            open_training(builder, y, 2, **options)


def test_training_has_no_other_context():
    builder = start()
    with builder.executionContext(popart.ExecutionContext.AccumulateOuterFragment):
        y = builder.aiOnnx.neg(["x"])
    with pytest.raises(popart.popart_exception, match="leave out executionContext"):
        open_training(builder, y)


def test_training_only_warns_of_an_idle_ipu():
    builder = start()
    y = builder.aiOnnx.mul(["x", builder.addInitializedInputTensor(X)])
    with pytest.warns(popart.PortabilityWarning, match="too few places to cut"):
        open_training(builder, y, 2, virtualGraphMode=popart.VirtualGraphMode.Auto).prepareDevice()


def test_a_call_without_outputs_is_named(open_session):
    builder = start()
    body = builder.createSubgraphBuilder()
    body.aiOnnx.neg([body.addInputTensor(popart.TensorInfo(X))])
    with builder.virtualGraph(0):
        builder.aiGraphcore.call(["x"], 0, body, "effects")
        y = builder.aiOnnx.neg(["x"])
    with builder.virtualGraph(1):
        y = builder.aiOnnx.exp([y])
    with pytest.warns(popart.PortabilityWarning, match="each node that 'effects' calls"):
        open_session(builder, [y], ipus=2, batches=2, **MANUAL_PIPELINE)
