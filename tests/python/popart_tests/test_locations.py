"""Tensor locations and execution phases change memory, and never values."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import popart

WIDTH, LAYERS = 16, 4
WEIGHTS = np.random.default_rng(0).standard_normal((LAYERS, WIDTH, WIDTH), np.float32) / 4
X = np.random.default_rng(1).standard_normal((2, WIDTH), np.float32)
OFF_CHIP = popart.TensorLocation(popart.TensorStorage.OffChip)
SETTINGS = ["weight", "activation", "optimizerState", "accumulator"]


def network(phased=False, located=None):
    builder = popart.Builder()
    x = y = builder.addInputTensor(popart.TensorInfo("FLOAT", X.shape))
    weights = [builder.addInitializedInputTensor(w) for w in WEIGHTS]
    for layer, w in enumerate(weights):
        y = builder.aiOnnx.tanh([product := builder.aiOnnx.matmul([y, w])])
        if phased:
            builder.executionPhase(product, layer)
        if layer == located:
            builder.outputTensorLocation(y, OFF_CHIP)
    return builder, x, weights, builder.aiGraphcore.l1loss([y], 1.0)


def options_for(phases=1, stages=2, off_chip=(), **named):
    options = popart.SessionOptions(constantWeights=False, **named)
    if phases > 1:
        options.virtualGraphMode = popart.VirtualGraphMode.ExecutionPhases
    options.executionPhaseSettings = popart.ExecutionPhaseSettings(phases, stages)
    for kind in off_chip:
        getattr(options, f"{kind}TensorLocationSettings").location = OFF_CHIP
    return options


def run(model, options, ipus=1, trains=False):
    builder, x, weights, loss = model
    device = popart.DeviceManager().createIpuModelDevice({"numIPUs": ipus, "tilesPerIPU": 64})
    common = {"dataFlow": popart.DataFlow(1, [loss]), "deviceInfo": device, "userOptions": options}
    if trains:
        optimizer = popart.SGD({"defaultLearningRate": (0.1, True), "defaultMomentum": (0.9, True)})
        session = popart.TrainingSession(
            builder.getModelProto(), loss=loss, optimizer=optimizer, **common
        )
    else:
        session = popart.InferenceSession(builder.getModelProto(), **common)
    session.prepareDevice()
    session.weightsFromHost()
    anchors = session.initAnchorArrays()
    for _ in range(3):
        session.run(popart.PyStepIO({x: X}, anchors))
    final = {w: np.empty((WIDTH, WIDTH), np.float32) for w in weights}
    session.weightsToHost()
    session.readWeights(popart.PyWeightsIO(final))
    return anchors[loss], np.stack(list(final.values())), session.getReport()["ipus"]


def test_phases_take_two_ipus_in_turn():
    loss, weights, ipus = run(network(phased=True), options_for(LAYERS, 2, ["weight"]), ipus=2)
    y = X
    for w in WEIGHTS:
        y = np.tanh(y @ w)
    assert_allclose(loss, np.abs(y).mean(), rtol=1e-5)
    assert_array_equal(weights, WEIGHTS)
    assert [(ipu["phases"], ipu["streaming_bytes"]) for ipu in ipus] == [
        (2, WEIGHTS.nbytes / 2)
    ] * 2


@pytest.mark.parametrize("phases", [1, LAYERS])
@pytest.mark.parametrize("off_chip", [*([kind] for kind in SETTINGS), SETTINGS], ids=str)
def test_training_has_the_same_bits(phases, off_chip):
    *on_chip, _ = run(network(), options_for(), trains=True)
    *results, (ipu,) = run(network(), options_for(phases, 1, off_chip), trains=True)
    for result, expected in zip(results, on_chip, strict=True):
        assert_array_equal(result, expected)
    assert ipu["streaming_bytes"] > 0


def test_single_tensors_and_small_ones():
    def off_chip(model, options):
        return run(model, options, trains=True)[2][0]["streaming_bytes"]

    model = network()
    assert off_chip(model, options_for(tensorLocationSettingsOverride={model[2][1]: OFF_CHIP})) == (
        WEIGHTS[1].nbytes
    )
    assert off_chip(network(located=1), options_for()) == X.nbytes
    large_only = popart.TensorLocationSettings(OFF_CHIP, WIDTH * WIDTH + 1)
    assert off_chip(model, options_for(weightTensorLocationSettings=large_only)) == 0


def test_mistakes():
    with pytest.raises(popart.popart_exception, match="Maximum phase is 1"):
        run(network(phased=True), options_for(2))
    manual = popart.VirtualGraphMode.Auto
    with pytest.raises(popart.popart_exception, match="invalid number of IO tiles"):
        run(network(), options_for(numIOTiles=33, virtualGraphMode=manual))
    sharded = popart.TensorLocation(replicatedTensorSharding=popart.ReplicatedTensorSharding.On)
    with pytest.warns(UserWarning, match="sharding the weights over replicas does not show"):
        run(
            network(),
            options_for(weightTensorLocationSettings=popart.TensorLocationSettings(sharded)),
        )


def test_schedules_and_tile_sets_change_the_waiting():
    def waiting(tile_set=popart.TileSet.Compute, **schedules):
        options = options_for(2, 1, numIOTiles=32)
        vars(options.executionPhaseSettings).update(schedules)
        location = popart.TensorLocation(popart.TensorStorage.OffChip, tile_set)
        options.weightTensorLocationSettings.location = location
        return run(network(), options, trains=True)[2][0]["host_cycles"]

    usual = waiting()
    assert waiting(popart.TileSet.IO) < usual
    assert waiting(schedule=popart.ExecutionPhaseSchedule.Batch) != usual
    assert waiting(weightIOSchedule=popart.ExecutionPhaseIOSchedule.OnDemand) > usual
