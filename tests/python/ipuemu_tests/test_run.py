"""The ipuemu package, and its ONNX backend."""

import copy
import json
import os
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import ml_dtypes
import numpy as np
import onnx
import onnx.backend.test
import onnx.parser
import onnxruntime
import pytest

import ipuemu
import ipuemu.backend

DIGITS = Path(__file__).parents[3] / "examples" / "digits"
MODEL = DIGITS / "model.onnx"


def parse(text):
    return onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["" : 18]> {text}')


@pytest.fixture(scope="module")
def images():
    return np.load(DIGITS / "images.npy")[:24]


@pytest.fixture(scope="module")
def digits(images):
    return onnxruntime.InferenceSession(MODEL).run(None, {"image": images})[0]


@pytest.mark.parametrize("form", [str, Path, Path.read_bytes, onnx.load])
def test_a_model_runs_in_one_call(form, images, digits):
    outputs, report = ipuemu.run(form(MODEL), {"image": images}, ipuemu.Device(3))
    np.testing.assert_array_equal(outputs["digit"], digits, strict=True)
    assert (len(report["ipus"]), report["transport"]) == (3, "threads")


def test_batches_and_replicas_lead_the_shapes(images, digits):
    options = ipuemu.Options(batches=3, replicas=2)
    outputs, _ = ipuemu.run(MODEL, {"image": images.reshape(3, 2, 4, 1, 8, 8)}, options=options)
    np.testing.assert_array_equal(outputs["digit"], digits.reshape(3, 2, 4))
    with pytest.raises(ValueError, match=r"must begin with \[3, 2\]"):
        ipuemu.run(MODEL, {"image": images}, options=options)


def test_an_estimate_is_that_of_the_command():
    words = ["estimate", MODEL, "--ipus", "2", "--target", "bow", "--dim", "batch=8", "--json"]
    printed = json.loads(subprocess.check_output([os.environ["IPUEMU"], *words]))
    report = ipuemu.estimate(
        MODEL, ipuemu.Device(2, target="bow"), ipuemu.Options(dims={"batch": 8})
    )
    assert (report["target"], report["ipus"]) == ("bow", printed["ipus"])
    assert report["modelled"]["step_cycles"] == printed["modelled"]["step_cycles"]


def test_threads_take_turns_on_one_session(images, digits):
    session = ipuemu.Session(MODEL, options=ipuemu.Options(shapes={"image": (1, 1, 8, 8)}))
    with ThreadPoolExecutor(4) as pool:
        found = pool.map(lambda image: session.run({"image": image})["digit"][0], images)
    assert list(found) == digits.tolist()
    with pytest.raises(TypeError, match="cannot be copied"):
        copy.copy(session)


def test_bfloat16_and_empty_arrays():
    model = parse("g (bfloat16[N] x) => (bfloat16[N] y) { y = Add(x, x) }")
    for values in ([1.5, -3], []):
        x = np.array(values, ml_dtypes.bfloat16)
        np.testing.assert_array_equal(ipuemu.run(model, {"x": x}).outputs["y"], x + x, strict=True)


def test_each_status_has_its_exception():
    gather = parse("g (float[3] x, int64[1] i) => (float[1] y) { y = Gather(x, i) }")
    with pytest.raises(ipuemu.InvalidError):
        ipuemu.run(b"no model")
    with pytest.raises(ipuemu.UnsupportedError, match="Unique"):
        ipuemu.run(parse("g (float[3] x) => (float[N] y) { y = Unique(x) }"))
    with pytest.raises(ipuemu.DoesNotFitError):
        ipuemu.run(MODEL, {"image": np.zeros((9000, 1, 8, 8))}, ipuemu.Device(tiles=1))
    with pytest.raises(ipuemu.Error, match="index"):
        ipuemu.run(gather, {"x": np.ones(3), "i": [5]})


def test_the_backend_compiles_again_when_it_must():
    rep = ipuemu.backend.prepare(
        parse("g (float[N] x, int64[2] s) => (float[A, B] y) { y = Reshape(x, s) }")
    )
    for shape in [(2, 3), (2, 3), (3, 2), (2, 2)]:
        x = np.arange(np.prod(shape), dtype=np.float32)
        np.testing.assert_array_equal(rep.run([x, np.int64(shape)]).y, x.reshape(shape))


def test_the_backend_runs_a_node_and_knows_its_limits():
    node = onnx.helper.make_node("Sub", ["a", "b"], ["c"])
    assert ipuemu.backend.run_node(node, [np.int32([5]), np.int32([3])])[0] == [2]
    assert not ipuemu.backend.is_compatible(
        parse("g (float[3] x) => (float[N] y) { y = Unique(x) }")
    )
    assert not ipuemu.backend.supports_device("CUDA")


@pytest.mark.parametrize("case", ["conv_with_strides_padding", "if", "slice_neg", "top_k", "shape"])
def test_the_backend_passes_a_case_of_onnx(case):
    folder = Path(onnx.backend.test.__file__).parent / "data" / "node" / f"test_{case}"
    inputs, expected = (
        [
            onnx.numpy_helper.to_array(onnx.load_tensor(path))
            for path in sorted(folder.glob(pattern))
        ]
        for pattern in ("*/input_*.pb", "*/output_*.pb")
    )
    outputs = ipuemu.backend.run_model(onnx.load(folder / "model.onnx"), inputs)
    onnx.backend.test.BackendTest.assert_similar_outputs(expected, outputs, 1e-3, 1e-7)
