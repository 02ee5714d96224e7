"""Whole programs. The first two are the examples."""

import runpy
from pathlib import Path

import numpy as np
import onnxruntime

import popart
import popxl
import popxl.ops as ops

EXAMPLES = Path(__file__).parents[3] / "examples"


def test_a_model_file_pipelined_over_three_ipus(transport):
    script = runpy.run_path(str(EXAMPLES / "popart_pipeline.py"))
    reference = onnxruntime.InferenceSession(EXAMPLES / "digits" / "model.onnx")
    (expected,) = reference.run(None, {script["images"]: np.load(EXAMPLES / "digits/images.npy")})
    np.testing.assert_array_equal(script["anchors"][script["digits"]], expected.reshape(12, 30))
    report = script["session"].getReport()
    assert (report["pipelined"], report["transport"]) == (True, transport)
    assert [ipu["ops"] > 0 for ipu in report["ipus"]] == [True] * 3


def test_two_layers_on_two_ipus(transport):
    script = runpy.run_path(str(EXAMPLES / "popxl_two_layers.py"))
    np.testing.assert_allclose(script["outputs"][script["scores"]], script["expected"], atol=1e-4)
    report = script["session"].report()
    assert [(copy["from"], copy["to"]) for copy in report["copies"]] == [(0, 1)]
    assert report["transport"] == transport


def test_a_repeat_loop_streams_and_carries_state(random):
    ir = popxl.Ir()
    ir.num_host_transfers = 5
    with ir.main_graph:
        source = popxl.h2d_stream((3,), popxl.float32)
        sink = popxl.d2h_stream((3,), popxl.float32)

        def body(total, rounds: popxl.TensorByRef):
            total = 0.5 * total + ops.host_load(source)
            ops.host_store(sink, total)
            rounds += 1
            return total

        total, rounds = ops.init((3,), popxl.float32), popxl.variable(0)
        ops.repeat(ir.create_graph(body, total, rounds), 5, total, rounds)

    values = random(5, 3)
    expected = values.copy()
    for index in range(1, 5):
        expected[index] += 0.5 * expected[index - 1]
    with popxl.Session(ir, "ipu_hw") as session:
        for _ in range(2):
            np.testing.assert_array_equal(session.run({source: values})[sink], expected)
    assert session.get_tensor_data(rounds) == 10


def test_two_replicas_all_reduce(run_popxl, random):
    values = random(2, 4, 3)
    (total,) = run_popxl(lambda x: ops.collectives.replicated_all_reduce(x * 2), values, replicas=2)
    np.testing.assert_array_equal(total, np.stack([2 * values.sum(0)] * 2))


def test_callbacks_with_four_batches_per_step(open_session, random):
    builder = popart.Builder()
    x = builder.addInputTensor("FLOAT", [2, 3])
    weights = random(3, 5)
    out = builder.aiOnnx.matmul([x, builder.addInitializedInputTensor(weights)])
    session = open_session(builder, [out], batches=4)
    session.prepareDevice()

    batches = random(4, 2, 3)
    waiting, consumed, lent, filled = list(batches), [], [], []

    def give(name, prefetch):
        # Temporaries, which nothing but the session keeps alive; and never early.
        return None if prefetch else waiting.pop(0).copy()

    def take(name):
        lent.append(np.empty((2, 5), np.float32))
        return lent[-1]

    session.run(
        popart.PyStepIOCallback(
            give, consumed.append, take, lambda _: filled.append(lent.pop(0).copy())
        )
    )
    assert consumed == [x] * 4
    np.testing.assert_allclose(filled, batches @ weights, atol=1e-5)
