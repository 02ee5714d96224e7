"""Products and batches that are computed piece by piece."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import popart

MODES = ["input_channels", "reducing_dim", "output_channels"]


def product(a, b, *serialisation):
    builder = popart.Builder()
    x = builder.addInputTensor(popart.TensorInfo(a), "a")
    y = builder.aiOnnx.matmul([x, builder.addInitializedInputTensor(b, "b")])
    if serialisation:
        builder.setSerializeMatMul({y}, *serialisation)
    return builder, y


@pytest.mark.parametrize("mode", MODES)
def test_a_serialised_product_and_its_gradients(mode, random):
    a, b = random(2, 6, 9), random(9, 3)
    builder, y = product(a, b, mode, 3)
    loss = builder.aiGraphcore.l1loss([y], 1, popart.ReductionType.Sum)
    session = popart.TrainingSession(
        builder.getModelProto(),
        popart.DataFlow(1, [y, "Gradient___a", "Gradient___b"]),
        loss,
        popart.ConstSGD(1),
        popart.DeviceManager().createIpuModelDevice({}),
    )
    session.prepareDevice()
    session.weightsFromHost()
    session.run(popart.PyStepIO({"a": a}, results := session.initAnchorArrays()))
    signs = np.sign(a @ b)
    assert_allclose(results[y], a @ b, 1e-5, 1e-5)
    assert_allclose(results["Gradient___a"], signs @ b.T, 1e-5, 1e-5)
    assert_allclose(results["Gradient___b"], np.einsum("nmk,nmj->kj", a, signs), 1e-5, 1e-5)


@pytest.mark.parametrize(("keeps_precision", "expected"), [(False, 2048), (True, 2052)])
def test_the_pieces_of_a_sum_round_to_the_result(keeps_precision, expected, open_session, step):
    """Halves from 2,048 up are two apart, so adding 1 to that changes nothing."""
    a, b = np.float16([[2048, 1, 1, 1, 1]]), np.ones((5, 1), np.float16)
    builder, y = product(a, b, "reducing_dim", 5, keeps_precision)
    assert step(open_session(builder, [y]), {"a": a})[y] == expected


def figures(session):
    report = session.getReport()
    return report["modelled"]["step_cycles"], report["ipus"][0]["peak_tile_bytes"]


@pytest.mark.parametrize("mode", MODES)
def test_each_piece_is_a_product_of_its_own(mode, open_session, random):
    a, b = random(64, 64), random(64, 64)
    whole, y = product(a, b)
    cut, y = product(a, b, mode, 8)
    assert figures(open_session(cut, [y]))[0] > figures(open_session(whole, [y]))[0]


def test_batch_serialisation_saves_memory(open_session, step, random):
    a, b = random(512, 4), random(4, 512)
    builder, wide = product(a, b)
    y = builder.aiOnnx.reducemax([builder.aiOnnx.softmax([wide])], [1], 0)
    whole = open_session(builder, [y], device={"tilesPerIPU": 8})
    settings = popart.BatchSerializationSettings(8)
    cut = open_session(builder, [y], device={"tilesPerIPU": 8}, batchSerializationSettings=settings)
    powers = np.exp(a @ b)
    assert_allclose(step(cut, {"a": a})[y], powers.max(1) / powers.sum(1), 1e-4)
    assert figures(cut)[1] < figures(whole)[1] / 2
