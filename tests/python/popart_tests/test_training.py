"""`TrainingSession`. The expected numbers were worked out in float64 from PopART's rules."""

import numpy as np
import onnx
import pytest

import popart
from popart import AdamMode, AdaptiveMode, ReductionType, SGDAccumulatorAndMomentum

GRADIENTS = np.array([[0.5, 1], [-1, 0.25]], np.float32)
SEPARATE = {"accumulatorAndMomentum": SGDAccumulatorAndMomentum.Separate}


def close(actual, expected):
    np.testing.assert_allclose(actual, expected, rtol=1e-5, atol=1e-5)


def values(is_constant=True, **given):
    return {key: (value, is_constant) for key, value in given.items()}


class Trainer:
    """Keywords that are not its own are session options."""

    def __init__(self, model, loss, optimizer, anchors=(), *, ipus=1, batches=1, **options):
        self.session = popart.TrainingSession(
            fnModel=model,
            dataFlow=popart.DataFlow(batches, anchors),
            loss=loss,
            optimizer=optimizer,
            deviceInfo=popart.DeviceManager().createIpuModelDevice({"numIPUs": ipus}),
            userOptions=popart.SessionOptions(**options),
        )
        self.session.prepareDevice()
        self.session.weightsFromHost()

    def run(self, **inputs):
        anchors = self.session.initAnchorArrays()
        self.session.run(popart.PyStepIO(inputs, anchors))
        return anchors

    def read(self, name, size=2, dtype=np.float32):
        buffer = np.full(size, np.nan, dtype)
        self.session.weightsToHost()
        self.session.readWeights(popart.PyWeightsIO({name: buffer}))
        return buffer


def linear(first=(1, -2), dtype=np.float32):
    """The loss sum(w * x), whose gradient is x."""
    builder = popart.Builder()
    x = builder.addInputTensor(popart.TensorInfo(dtype, [len(first)]), "x")
    w = builder.addInitializedInputTensor(np.array(first, dtype), "w")
    loss = builder.aiGraphcore.identityloss([builder.aiOnnx.mul([w, x])], ReductionType.Sum)
    return builder.getModelProto(), loss


def after_two_steps(optimizer):
    trainer = Trainer(*linear(), optimizer, batches=2)
    trainer.run(x=GRADIENTS)
    return trainer.read("w")


@pytest.mark.parametrize(("accumulation", "period"), [(4, 2), (2, 2), (2, 4), (3, 1)])
def test_every_nth_counts_micro_batches(accumulation, period):
    trainer = Trainer(
        *linear(),
        popart.ConstSGD(0.1),
        {"x": popart.AnchorReturnType("EveryN", period)},
        batches=4,
        enableGradientAccumulation=True,
        accumulationFactor=accumulation,
    )
    x = np.arange(4 * accumulation * 2, dtype=np.float32).reshape(-1, 2)
    close(trainer.run(x=x)["x"].reshape(-1, 2), x[period - 1 :: period])


def test_a_period_must_suit_the_accumulation():
    with pytest.raises(popart.popart_exception, match="a factor or a multiple of the accumulation"):
        Trainer(
            *linear(),
            popart.ConstSGD(0.1),
            {"x": popart.AnchorReturnType("EveryN", 2)},
            batches=2,
            enableGradientAccumulation=True,
            accumulationFactor=3,
        )


@pytest.mark.filterwarnings("error")
def test_automatic_recomputation_is_refused_only_beside_manual_marks():
    model, loss = linear()
    automatic = {"autoRecomputation": popart.RecomputationType.Standard}
    trainer = Trainer(model, loss, popart.ConstSGD(0.1), **automatic)
    trainer.run(x=GRADIENTS[0])
    close(trainer.read("w"), [0.95, -2.1])
    builder = popart.Builder(model)
    builder.recomputeOutputInBackwardPass("Mul:0")
    with pytest.raises(popart.popart_exception, match="marked for recomputation too"):
        Trainer(builder.getModelProto(), loss, popart.ConstSGD(0.1), **automatic)


def test_sgd_without_momentum():
    settings = values(defaultWeightDecay=0.1, defaultDampening=0.5, lossScaling=8)
    trainer = Trainer(*linear(), popart.SGD(settings), ["Gradient___w"])
    close(trainer.run(x=GRADIENTS[0])["Gradient___w"], [4, 8])
    close(trainer.read("w"), [0.97, -2.04])
    trainer.run(x=GRADIENTS[1])
    close(trainer.read("w"), [1.01515, -2.0423])


def test_an_anchored_weight_is_the_updated_one_unless_it_comes_for_each_micro_batch():
    plain = Trainer(*linear(), popart.ConstSGD(1), ["w"], batches=2)
    close(plain.run(x=GRADIENTS)["w"], [[0.5, -3], [1.5, -3.25]])
    options = {"enableGradientAccumulation": True, "accumulationFactor": 2}
    for kind, expected in [("All", [[1, -2], [1, -2]]), ("Final", [1.5, -3.25])]:
        anchors = {"w": popart.AnchorReturnType(kind)}
        trainer = Trainer(*linear(), popart.ConstSGD(1), anchors, **options)
        close(trainer.run(x=GRADIENTS)["w"], expected)


def momentum(mu=0.9, nesterov=False, **rest):
    settings = values(defaultWeightDecay=0.1, defaultVelocityScaling=4, nesterov=nesterov)
    return popart.SGD(settings | values(False, defaultMomentum=mu), **rest)


@pytest.mark.parametrize(
    ("variant", "state", "first", "last", "with_less_momentum"),
    [
        ({}, "Accl___w", [0.4, -0.8], [-0.92696, 1.88072], [0.9766, -2.1562]),
        (SEPARATE, "Accl1___w", [0, 0], [-1.464, 3.048], [1.0006, -2.1242]),
    ],
)
def test_momentum(variant, state, first, last, with_less_momentum):
    trainer = Trainer(*linear(), momentum(**variant))
    close(trainer.read(state), first)
    trainer.run(x=GRADIENTS[0])
    close(trainer.read("w"), [0.94, -2.08])
    trainer.run(x=GRADIENTS[1])
    close(trainer.read("w"), [0.9766, -2.1562])
    close(trainer.read(state), last)
    close(after_two_steps(momentum(nesterov=True, **variant)), [1.010566, -2.223412])

    trainer.session.weightsFromHost()  # which rewinds the weights and the state
    trainer.run(x=GRADIENTS[0])
    trainer.session.updateOptimizerFromHost(momentum(0.5, **variant))
    trainer.run(x=GRADIENTS[1])
    close(trainer.read("w"), with_less_momentum)


@pytest.mark.parametrize(
    ("settings", "arguments", "expected"),
    [
        ({}, {}, [0.9177105, -2.1422595]),
        (
            {},
            {"weight_decay_mode": popart.WeightDecayMode.L2Regularization},
            [0.9252637, -2.1706398],
        ),
        ({}, {"mode": AdamMode.AdamNoBias}, [0.8226290, -2.6262148]),
        ({}, {"mode": AdamMode.AdaMax}, [0.9100475, -2.1197867]),
        ({}, {"mode": AdamMode.Lamb}, [0.9146352, -2.3389528]),
        ({"defaultMaxWeightNorm": 1}, {"mode": AdamMode.Lamb}, [0.9593163, -2.1503856]),
        ({"lossScaling": 16}, {"scaled_optimizer_state": True}, [0.9177105, -2.1422595]),
    ],
)
def test_adam(settings, arguments, expected):
    optimizer = popart.Adam(values(defaultWeightDecay=0.1, **settings), **arguments)
    close(after_two_steps(optimizer), expected)


@pytest.mark.parametrize(
    ("settings", "arguments", "expected"),
    [
        ({}, {"mode": AdaptiveMode.AdaGrad}, [0.9989443, -2.0124253]),
        ({}, {}, [0.9895335, -2.1243673]),
        ({}, {"mode": AdaptiveMode.CenteredRMSProp}, [0.9891214, -2.1250510]),
        ({"defaultLearningRate": 1}, {"mode": AdaptiveMode.AdaDelta}, [1.0026620, -2.0134455]),
        ({"defaultMomentum": 0.9}, {}, [0.8995353, -2.2143664]),
        ({"defaultMomentum": 0.9}, {"rmsprop_tf_variant": True}, [1.0005015, -2.0215118]),
    ],
)
def test_adaptive(settings, arguments, expected):
    close(after_two_steps(popart.Adaptive(values(**settings), **arguments)), expected)


@pytest.mark.parametrize(("scale", "expected"), [(1, [0.94, -2.08]), (10, [0.994, -2.008])])
@pytest.mark.parametrize(
    "clip", [popart.ClipNormSettings.clipAllWeights(1), popart.ClipNormSettings(["w"], 1)]
)
def test_sgd_clips_the_scaled_gradient(scale, expected, clip):
    optimizer = popart.ConstSGD(0.1, loss_scaling=scale, clip_norm_settings=[clip])
    trainer = Trainer(*linear(), optimizer, ["GlobalNorm___0"])
    close(trainer.run(x=np.float32([3, 4]))["GlobalNorm___0"], 5 * scale)
    close(trainer.read("w"), expected)


def test_momentum_clips_the_step_and_adam_the_gradient_with_its_decay():
    clip = {"clip_norm_settings": [popart.ClipNormSettings.clipAllWeights(1)]}
    trainer = Trainer(*linear(), popart.SGD(values(defaultMomentum=0.5), **SEPARATE, **clip))
    trainer.run(x=np.float32([3, 4]))
    close([trainer.read("w"), trainer.read("Accl1___w")], [[0.94, -2.08], [3, 4]])
    decay = popart.WeightDecayMode.L2Regularization
    adam = popart.Adam(values(defaultWeightDecay=1, lossScaling=8), weight_decay_mode=decay, **clip)
    trainer = Trainer(*linear(), adam)
    trainer.run(x=np.float32([2, 6]))
    close(trainer.read("Accl1___w"), [0.06, 0.08])


@pytest.mark.parametrize("strategy", list(popart.MeanReductionStrategy))
@pytest.mark.parametrize(("reduction", "w"), [(ReductionType.Sum, 0), (ReductionType.Mean, 0.75)])
def test_accumulation_and_replicas(reduction, w, strategy):
    trainer = Trainer(
        *linear([1]),
        popart.ConstSGD(0.1, loss_scaling=4),
        ["Gradient___w"],
        ipus=2,
        enableGradientAccumulation=True,
        accumulationFactor=2,
        enableReplicatedGraphs=True,
        replicatedGraphCount=2,
        accumulationAndReplicationReductionType=reduction,
        meanAccumulationAndReplicationReductionStrategy=strategy,
    )
    anchors = trainer.run(x=np.float32([[[1], [2]], [[3], [4]]]))
    close(anchors["Gradient___w"], [[[4], [8]], [[12], [16]]])
    close(trainer.read("w", 1), [w])


def likelihood(logits, labels):
    builder = popart.Builder()
    w = builder.addInitializedInputTensor(np.float32(logits), "w")
    given = builder.addInputTensor(popart.TensorInfo("INT32", [len(labels)]), "labels")
    loss = builder.aiGraphcore.nllloss([builder.aiOnnx.softmax([w]), given], ignoreIndex=1)
    trainer = Trainer(builder.getModelProto(), loss, popart.ConstSGD(0.1), [loss, "Gradient___w"])
    return trainer.run(labels=np.int32(labels)).values()


def test_softmax_and_nll():
    loss, gradient = likelihood([[1, 2, 3], [0, 0, 0], [2, 0, 0]], [2, 1, 0])
    close(loss, 0.323575)
    close(gradient, [[0.045015, 0.122364, -0.167380], [0, 0, 0], [-0.106507, 0.053253, 0.053253]])
    _, gradient = likelihood([[-200, 0, 0]], [0])
    close(gradient, [[-1, 0.5, 0.5]])


@pytest.mark.parametrize(("opset", "variance"), [("aiOnnx", 1.25), ("aiGraphcore", 0.9 + 1.4 / 3)])
def test_batch_norm(opset, variance):
    builder = popart.Builder()
    x = builder.addInputTensor(popart.TensorInfo("FLOAT", [4, 1, 1]), "x")
    given = zip(["scale", "bias", "mean", "var"], [1, 0, 0, 1], strict=True)
    rest = [builder.addInitializedInputTensor(np.float32([value]), name) for name, value in given]
    y = getattr(builder, opset).batchnormalization([x, *rest], 5)[0]
    first = builder.aiOnnx.mul(
        [y, builder.aiOnnx.constant(np.float32([[[1]], [[0]], [[0]], [[0]]]))]
    )
    loss = builder.aiGraphcore.identityloss([first], ReductionType.Sum)
    trainer = Trainer(builder.getModelProto(), loss, popart.ConstSGD(0.1), [y, "Gradient___x"])
    anchors = trainer.run(x=np.float32([[1], [2], [3], [6]]))
    close(anchors[y].flat, [-1.069043, -0.534522, 0, 1.603565])
    close(anchors["Gradient___x"].flat, [0.248171, -0.209991, -0.133630, 0.095450])
    close([trainer.read("mean", 1), trainer.read("var", 1)], [[0.3], [variance]])


@pytest.mark.parametrize(
    ("is_pipelined", "losses", "last"),
    [
        (True, [2, 1.9, 1.8, 1.36], [0.26, 1.62]),
        (False, [2, 1.52, 1.1102, 0.752852], [0.2521, 1.7162]),
    ],
)
def test_a_pipeline_without_accumulation_sees_stale_weights(is_pipelined, losses, last):
    builder = popart.Builder()
    x = builder.addInputTensor(popart.TensorInfo("FLOAT", [1]), "x")
    a = builder.addInitializedInputTensor(np.float32([1]), "a")
    b = builder.addInitializedInputTensor(np.float32([2]), "b")
    with builder.virtualGraph(0):
        y = builder.aiOnnx.mul([a, x])
    with builder.virtualGraph(1):
        loss = builder.aiGraphcore.identityloss([builder.aiOnnx.mul([b, y])])
    trainer = Trainer(
        builder.getModelProto(),
        loss,
        popart.SGD(values(False, defaultLearningRate=0.1)),
        [loss],
        ipus=2,
        batches=4,
        enablePipelining=is_pipelined,
        virtualGraphMode=popart.VirtualGraphMode.Manual,
    )
    close(trainer.run(x=np.ones((4, 1), np.float32))[loss], losses)
    close([trainer.read("a", 1)[0], trainer.read("b", 1)[0]], last)


def test_a_pipeline_needs_a_micro_batch_for_each_stage():
    builder = popart.Builder()
    w = builder.addInitializedInputTensor(np.float32([1]), "w")
    for ipu in range(2):
        with builder.virtualGraph(ipu):
            w = builder.aiOnnx.sin([w])
    with pytest.raises(popart.popart_exception, match=r"accumulation factor.* use 3 or more"):
        Trainer(
            builder.getModelProto(),
            w,
            popart.SGD(),
            ipus=2,
            enablePipelining=True,
            virtualGraphMode=popart.VirtualGraphMode.Manual,
            enableGradientAccumulation=True,
            accumulationFactor=2,
        )


def test_dropout_drops_and_marked_nodes_run_again_with_the_same_mask():
    builder = popart.Builder()
    x = builder.addInputTensor(popart.TensorInfo("FLOAT", [400]), "x")
    w = builder.addInitializedInputTensor(np.ones(400, np.float32), "w")
    with builder.recomputeOutput():
        [dropped] = builder.aiOnnx.dropout([x], 1, 0.75)
    loss = builder.aiGraphcore.identityloss([builder.aiOnnx.mul([w, dropped])], ReductionType.Sum)
    trainer = Trainer(builder.getModelProto(), loss, popart.ConstSGD(1), [dropped, "Gradient___w"])
    anchors = trainer.run(x=np.ones(400, np.float32))
    assert set(anchors[dropped]) == {0, 4} and 60 < np.count_nonzero(anchors[dropped]) < 140
    close(anchors["Gradient___w"], anchors[dropped])
    assert [op.type for op in trainer.session._session.schedule()].count("Dropout") == 2


def test_a_checkpoint_holds_the_state_and_serves_inference(tmp_path):
    model, loss = linear()
    adam = popart.Adam(values(defaultWeightDecay=0.1))
    first = Trainer(model, loss, adam)
    first.run(x=GRADIENTS[0])
    first.session.modelToHost(path := str(tmp_path / "checkpoint.onnx"))
    saved = {tensor.name for tensor in onnx.load(path).graph.initializer}
    assert saved == {"w", "Accl1___w", "Accl2___w", "Step___w"}

    reset = Trainer(model, loss, adam)
    reset.session.resetHostWeights(path)
    with pytest.raises(popart.popart_exception, match="Must call weightsFromHost before run"):
        reset.run(x=GRADIENTS[1])
    reset.session.weightsFromHost()
    for trainer in (reset, Trainer(path, loss, adam)):
        trainer.run(x=GRADIENTS[1])
        close(trainer.read("w"), [0.9177105, -2.1422595])
        close(trainer.read("Accl1___w"), [-0.055, 0.115])
        close(trainer.read("Accl2___w"), [0.00124975, 0.0010615])
    with pytest.raises(popart.popart_exception, match="resetWeights, no tensor 'Accl"):
        Trainer(model, loss, popart.ConstSGD(1)).session.resetHostWeights(path)
    device = popart.DeviceManager().createCpuDevice()
    popart.InferenceSession(path, popart.DataFlow(1, [loss]), device).prepareDevice()


def test_weights_move_only_when_told_to():
    trainer = Trainer(*linear(), popart.ConstSGD(1))
    buffer = np.zeros(2, np.float32)
    trainer.run(x=GRADIENTS[0])
    trainer.session.readWeights(popart.PyWeightsIO({"w": buffer, "unknown": buffer}))
    close(buffer, [1, -2])
    trainer.session.writeWeights(popart.PyWeightsIO({"w": np.float32([7, 8])}))
    close(trainer.read("w"), [0.5, -3])
    trainer.session.weightsFromHost()
    close(trainer.read("w"), [7, 8])


def test_specific_values_and_their_replacement():
    def optimizer(rate, is_constant=False, decay=0):
        made = popart.SGD(values(defaultWeightDecay=decay))
        made.insertSpecific("w", values(is_constant, learningRate=rate))
        return made

    trainer = Trainer(*linear(), optimizer(1))
    trainer.run(x=GRADIENTS[0])
    trainer.session.updateOptimizerFromHost(optimizer(2))
    trainer.run(x=GRADIENTS[1])
    close(trainer.read("w"), [2.5, -3.5])
    for other, words in [
        (popart.Adam(), "same type"),
        (popart.SGD(), "specific values"),
        (optimizer(2, True), "Can not replace a constant value"),
        (optimizer(2, decay=0.5), "Values are constant but do not match"),
    ]:
        with pytest.raises(popart.popart_exception, match=f"not a valid replacement.*{words}"):
            trainer.session.updateOptimizerFromHost(other)


def test_the_automatic_scale_halves_or_doubles_after_each_update():
    settings = popart.AutomaticLossScalingSettings(enabled=True)
    trainer = Trainer(
        *linear(dtype=np.float16),
        popart.SGD(values(False, defaultLearningRate=0.125, lossScaling=1024)),
        ["Gradient___w"],
        batches=5,
        automaticLossScalingSettings=settings,
    )
    gradients = trainer.run(x=np.full((5, 2), 2, np.float16))["Gradient___w"]
    close(gradients[:, 0], [2048, 4096, 8192, 4096, 8192])  # the edge is 8188
    close(trainer.read("w", dtype=np.float16), [-0.25, -3.25])


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: popart.SGD(values(learningRate=1)), "Invalid SGD key"),
        (lambda: popart.ConstSGD(0), "zero learning rate"),
        (lambda: popart.Adam(values(defaultWeightDecay=-1)), "Negative"),
        (lambda: popart.SGD(values(nesterov=1, defaultDampening=0.1)), "zero dampening"),
        (lambda: Trainer(*linear(), popart.SGD(), accumulationFactor=2), "Accumulation is false"),
        (lambda: Trainer(linear()[0], "none", popart.SGD()), "Could not find loss tensor"),
    ],
)
def test_refusals(make, words):
    with pytest.raises(popart.popart_exception, match=words):
        make()


def test_optimisers_keep_their_arguments_as_attributes():
    values = {"defaultLearningRate": popart.OptimizerValue(0.5, False)}
    adam = popart.Adam(values, mode=popart.AdamMode.Lamb)
    assert (adam.values, adam.mode) == (values, popart.AdamMode.Lamb)
    rate = adam.learningRates().getDefault()
    assert (rate.val, rate.val(), rate.isConst, rate.isConst()) == (0.5, 0.5, False, False)
    assert popart.ConstSGD(0.25).learning_rate == 0.25
    assert not popart.Optimizer().hasSpecific()


def test_the_forward_only_program_reads_the_trained_weights():
    builder = popart.Builder()
    x = builder.addInputTensor("FLOAT", [2])
    w = builder.addInitializedInputTensor(np.float32([1, 2]))
    with builder.virtualGraph(0):
        y = builder.aiOnnx.mul([x, w])
    with builder.virtualGraph(1):
        loss = builder.aiGraphcore.identityloss([y], popart.ReductionType.Sum)
    options = popart.SessionOptions(
        createImplicitPipeliningFwdOnlyProgram=True,
        enablePipelining=True,
        enableGradientAccumulation=True,
        accumulationFactor=4,
        virtualGraphMode=popart.VirtualGraphMode.Manual,
    )
    session = popart.TrainingSession(
        builder.getModelProto(),
        popart.DataFlow(2, [loss, f"Gradient___{y}"]),
        loss,
        popart.ConstSGD(0.25),
        popart.DeviceManager().createIpuModelDevice({"numIPUs": 2}),
        userOptions=options,
    )
    anchors = session.initAnchorArrays()
    stepio = popart.PyStepIO({x: np.ones((2, 4, 2), np.float32)}, anchors)
    session.prepareDevice()
    session.weightsFromHost()
    session.run(stepio)
    assert anchors[loss].tolist() == [[3] * 4, [1] * 4]
    for _ in range(2):
        session.run("implicitPipeliningFwdOnly", stepio)
        assert anchors[loss].tolist() == [[-1] * 4] * 2
    session.run(stepio)
    assert anchors[loss].tolist() == [[-1] * 4, [-3] * 4]


def test_an_exported_step_trains_this_sessions_weights_at_its_rate(tmp_path):
    def opened(first, rate, batches=1):
        model, loss = linear(first)
        optimizer = popart.SGD(values(False, defaultLearningRate=rate))
        device = popart.DeviceManager().acquireAvailableDevice(1)
        return popart.TrainingSession(
            model, popart.DataFlow(batches, [loss]), loss, optimizer, device
        )

    opened((5, 5), 9).compileAndExport(tmp_path)
    session = opened((1, -2), 0.1)
    session.loadExecutable(tmp_path)
    session.prepareDevice()
    session.weightsFromHost()
    session.run(popart.PyStepIO({"x": GRADIENTS[0]}, session.initAnchorArrays()))
    session.weightsToHost()
    session.readWeights(popart.PyWeightsIO({"w": (w := np.zeros(2, np.float32))}))
    close(w, [0.95, -2.1])
    with pytest.raises(popart.popart_exception, match="before prepareDevice"):
        session.loadExecutable(tmp_path)
    with pytest.raises(popart.popart_exception, match="in 'x', among its inputs"):
        opened((1, -2), 0.1, batches=2).loadExecutable(tmp_path)
