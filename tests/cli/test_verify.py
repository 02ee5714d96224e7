"""verify: folders in ONNX's test layout."""

from pathlib import Path

import numpy as np
import onnx
from harness import WIDTH, ipuemu, layers, random, report, save_layers, save_model, value
from onnx import helper, numpy_helper


def save_folder(name, error=0.0):
    """Two data sets with different batch sizes. `error` is added to one expected value."""
    for number in range(2):
        data_set = Path(name, f"test_data_set_{number}")
        data_set.mkdir(parents=True)
        x = random(2 + number, WIDTH)
        y = layers(x)
        y[1, 5] += np.float32(error * number)
        onnx.save_tensor(numpy_helper.from_array(x), data_set / "input_0.pb")
        onnx.save_tensor(numpy_helper.from_array(y), data_set / "output_0.pb")
    save_layers(f"{name}/model.onnx")
    return name


def test_a_difference_is_located():
    folder = save_folder("odd[1]", error=0.5)
    shown = ipuemu("verify", folder, code=1).stdout
    assert "1 of 192 values" in shown
    assert "[1, 5]" in shown
    assert "test_data_set_1" in shown
    ipuemu("verify", folder, "--atol", 0.6)


def test_every_batch_and_replica_is_checked():
    line = ["--ipus", 4, "--replicas", 2, "--batches", 3]
    ipuemu("verify", save_folder("good"), *line)
    assert "6 of 1,152" in ipuemu("verify", save_folder("bad", error=1), *line, code=1).stdout


def test_one_bad_folder_does_not_stop_the_rest():
    for name in ["good", "strange", "no_input", "no_output"]:
        save_folder(name)
    nodes = [helper.make_node("SequenceConstruct", ["x"], ["y"])]
    save_model(nodes, [value("x", ["batch", WIDTH])], [value("y")], path="strange/model.onnx")
    Path("no_input/test_data_set_1/input_0.pb").unlink()
    Path("no_output/test_data_set_0/output_0.pb").unlink()
    folders = ["strange/", "absent", "no_input", "no_output", "good//"]

    result = report("verify", *folders, code=3, ipu_ranks=2)
    assert [entry["folder"] for entry in result["folders"]] == folders
    assert [entry["exit_code"] for entry in result["folders"]] == [3, 2, 2, 2, 0]
    assert (result["passed"], result["failed"]) == (1, 4)
    assert result["folders"][-1]["data_sets"] == 2
    ipuemu("verify", *folders, save_folder("bad", error=np.nan), code=1)
