"""run, estimate, compile and inspect: values, figures and files."""

import os
from pathlib import Path

import numpy as np
import onnx
import pytest
from harness import (
    WIDTH,
    assert_close,
    ipuemu,
    layers,
    random,
    refusal,
    report,
    save_identity,
    save_layers,
    save_model,
    value,
)
from onnx import TensorProto, helper, numpy_helper

ACTIVITIES = ["compute", "exchange", "sync", "link", "host", "idle"]


def test_ranks_and_threads_give_the_same_bits():
    np.save("x.npy", x := random(32, WIDTH))
    line = ["run", save_layers(annotated=True), "-i", "x.npy"]
    threads = report(*line, "-o", "a/b", "--compress", "off", "--repeat", 3)
    ranks = report(*line, "-o", "c/", ipu_ranks=3)
    assert_close("a/b/y.npy", layers(x))
    assert Path("a/b/y.npy").read_bytes() == Path("c/y.npy").read_bytes()

    assert (threads["transport"], ranks["transport"]) == ("threads", "mpi")
    assert len(threads["wall"]["step_seconds"]) == 3
    assert ranks["outputs"] == [
        {"name": "y", "file": "c/y.npy", "dtype": "float32", "shape": [32, WIDTH]}
    ]
    assert [ipu["rank"] for ipu in ranks["ipus"]] == [1, 2, 3]
    assert len({ipu["pid"] for ipu in ranks["ipus"]}) == 3
    for ipu in ranks["ipus"]:
        assert ipu["ops"] > 0
        assert sum(ipu[f"{name}_cycles"] for name in ACTIVITIES) == ranks["modelled"]["step_cycles"]
    routes = [(copy["tensor"], copy["from"], copy["to"]) for copy in ranks["copies"]]
    assert routes == [("h0", 0, 1), ("h1", 1, 2)]
    assert all(copy["wire_bytes"] < copy["raw_bytes"] == x.nbytes for copy in ranks["copies"])
    assert all(copy["wire_bytes"] >= x.nbytes for copy in threads["copies"])


def test_an_estimate_is_a_run_without_what_only_a_run_knows():
    line = [save_layers(annotated=True), "--dim", "batch=4", "--random-inputs"]
    line += ["--replicas", 2, "--batches", 4, "--pipeline"]
    run = report("run", *line)
    for key in ["transport", "executor", "outputs", "wall"]:
        del run[key]
    for ipu in run["ipus"]:
        for key in ["rank", "pid", "hostname", "wall"]:
            del ipu[key]
    for copy in run["copies"]:
        del copy["wire_bytes"]
    assert report("estimate", *line) == run
    assert len(run["ipus"]) == 6
    modelled = run["modelled"]
    assert modelled["batches_per_second"] == pytest.approx(8 / modelled["step_seconds"])


def test_anchors_over_batches_and_replicas():
    np.save("x.npy", x := random(4, 2, 3, WIDTH))
    anchors = ["y=sum", "h0=every:2", "h1=final", "x"]
    line = ["run", save_layers(), "-i", "x=x.npy", "--batches", 4, "--replicas", 2, "-o", "out"]
    outputs = report(*line, *(f"--anchor={anchor}" for anchor in anchors))["outputs"]
    assert [output["name"] for output in outputs] == ["y", "h0", "h1", "x"]
    assert_close("out/y.npy", layers(x).sum(axis=0))
    assert_close("out/h0.npy", layers(x, 1)[1::2])
    assert_close("out/h1.npy", layers(x, 2)[-1])
    assert_close("out/x.npy", x)


def test_a_saved_executable_runs_without_its_model():
    np.save("x.npy", x := random(2, WIDTH))
    compiled = report("compile", save_layers(), "--shape", "x=2x64", "--ipus", 2, "-o", "m.ipux")
    os.remove("model.onnx")
    run = report("run", "m.ipux", "-i", "x.npy", "-o", "out", "--exec", "tiles")
    assert_close("out/y.npy", layers(x))
    assert (run["executor"], run["modelled"]) == ("tiles", compiled["modelled"])
    assert "compiled already" in refusal("run", "m.ipux", "-i", "x.npy", "--batches", 2)
    assert "compiled already" in refusal("run", "m.ipux", "-i", "x.npy", "--target", "bow")


def test_a_saved_placement_can_be_passed_back():
    line = ["inspect", save_layers(), "--dim", "batch=64"]
    first = report(*line, "--ipus", 3, "--save-placement", "p.json")
    assert report(*line, "--ipus", 3, "--placement", "p.json") == first


def test_inspect_shows_copies_between_annotated_ipus():
    line = ["inspect", save_layers(annotated=True), "--dim", "batch=1"]
    copies = [op for op in report(*line)["schedule"] if op["op"] == "IpuCopy"]
    assert [(op["ipu"], op["inputs"], op["outputs"]) for op in copies] == [
        (1, ["h0"], ["h0_c1"]),
        (2, ["h1"], ["h1_c2"]),
    ]
    assert "h0_c1" in ipuemu(*line).stdout
    assert "h0_c1" in ipuemu(*line, "--dump-after", "schedule").stdout


def test_an_input_that_decides_a_shape_is_folded():
    inputs = [value("x", [6]), value("shape", [2], TensorProto.INT64)]
    model = save_model([helper.make_node("Reshape", ["x", "shape"], ["y"])], inputs, [value("y")])
    np.save("x.npy", x := random(2, 6))
    line = ["run", model, "-i", "x=x.npy", "-i", "shape=shape.npy", "--batches", 2, "-o", "out"]
    for shape in [[3, 2], [[3, 2], [3, 2]]]:
        np.save("shape.npy", shape)
        ipuemu(*line)
        assert_close("out/y.npy", x.reshape(2, 3, 2))
    np.save("shape.npy", [[3, 2], [2, 3]])
    assert "compiled in" in refusal(*line)


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8", "i1", "i4", "i8", "u2", "u8", "?"])
def test_numpy_files_come_back_unchanged(dtype):
    x = np.arange(24).reshape(2, 3, 4).astype(dtype)
    model = save_identity(x.shape, helper.np_dtype_to_tensor_dtype(x.dtype))
    with open("x.npy", "wb") as file:
        stored = np.asfortranarray(x.astype(x.dtype.newbyteorder(">")))
        np.lib.format.write_array(file, stored, version=(1 + x.itemsize % 3, 0))
    ipuemu("run", model, "-i", "x.npy", "-o", ".")
    np.testing.assert_array_equal(np.load("y.npy"), x, strict=True)


def test_scalars_and_tensor_protos():
    np.save("x.npy", np.float32(2.5))
    ipuemu("run", save_identity([]), "-i", "x.npy", "-o", ".", "--output-format", "pb")
    assert numpy_helper.to_array(onnx.load_tensor("y.pb")) == 2.5
    ipuemu("run", "model.onnx", "-i", "y.pb", "-o", ".")
    np.testing.assert_array_equal(np.load("y.npy"), np.float32(2.5), strict=True)


def test_numpy_defaults_narrow_with_a_note():
    model = save_identity([2], TensorProto.INT32)
    np.save("x.npy", np.array([-5, 2**31 - 1], np.int64))
    assert "converted to int32" in ipuemu("run", model, "-i", "x.npy", "-o", ".").stderr
    assert np.load("y.npy").tolist() == [-5, 2**31 - 1]
    np.save("x.npy", np.array([-5, 2**31], np.int64))
    assert "2147483648, which is out of range" in refusal("run", model, "-i", "x.npy")


def test_names_are_only_ever_text():
    names = ["../up", "/root", "a/b", "a:b", "a_b", "A_B", "-rf", "\x1b[2J\x9b", "é" * 300, "k=v"]
    nodes = [helper.make_node("Add", ["x=", f"c{i}"], [name]) for i, name in enumerate(names)]
    weights = {f"c{i}": np.float32([i]) for i in range(len(names))}
    model = save_model(nodes, [value("x=", [1])], [value(name) for name in names], weights)
    np.save("a=b.npy", np.float32([100]))
    line = ["run", model, "-i", "x==a=b.npy", "-o", "out"]
    outputs = report(*line)["outputs"]
    assert [output["name"] for output in outputs] == names
    assert [np.load(output["file"])[0] for output in outputs] == list(range(100, 110))
    assert outputs[4]["file"] == "out/a_b.npy"
    assert len({name.lower() for name in os.listdir("out")}) == len(names)
    assert sorted(os.listdir()) == ["a=b.npy", "model.onnx", "out"]
    shown = ipuemu(*line).stdout + ipuemu("inspect", model).stdout
    shown += ipuemu("inspect", model, "--dump-after", "schedule").stdout
    shown += refusal(*line, "--anchor", "\x1b[2J")
    assert "\\x1b[2J" in shown
    assert shown.replace("\n", "").isprintable()


def test_overflow():
    line = [save_layers(), "--dim", "batch=4096", "--tiles", 1]
    assert "tile" in refusal("run", *line, "--random-inputs", "-o", "out", code=4)
    refusal("compile", *line, "-o", "m.ipux", code=4)
    refusal("run", *line, "--random-inputs", "--allow-oom", "--exec", "tiles", code=4)
    assert os.listdir() == ["model.onnx"]
    assert "does not fit" in ipuemu("estimate", *line).stdout
    assert report("run", *line, "--random-inputs", "--allow-oom")["fits"] is False
