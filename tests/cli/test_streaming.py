"""Streaming memory: the same bits as on the chip, in less of it, and at the port's speed."""

import json
from pathlib import Path

import numpy as np
import pytest
from harness import assert_close, ipuemu, random, refusal, report, save_model, value
from onnx import TensorProto
from onnx.helper import make_node as node

WIDTH, DEPTH, WORDS = 128, 8, 500
LAYER_BYTES = WIDTH * WIDTH * 4
WEIGHTS = {f"w{i}": matrix / 12 for i, matrix in enumerate(random(DEPTH, WIDTH, WIDTH))}
TABLE = random(WORDS, WIDTH)
TOKENS = np.int64([[3, 499, -1, 3], [0, 7, -500, 250], [1, 2, 3, 4], [9, 9, 9, 9]])


def save_network():
    """An embedding, dense layers, and a connection that skips them all."""
    nodes = [node("Gather", ["table", "tokens"], ["h0"])]
    for i in range(DEPTH):
        nodes += [
            node("MatMul", [f"h{i}", f"w{i}"], [f"m{i}"]),
            node("Tanh", [f"m{i}"], [f"h{i + 1}"]),
        ]
    nodes.append(node("Add", ["h0", f"h{DEPTH}"], ["y"]))
    np.save("tokens.npy", TOKENS)
    tokens = value("tokens", [4], TensorProto.INT64)
    return save_model(nodes, [tokens], [value("y")], WEIGHTS | {"table": TABLE})


def expected():
    h = TABLE[TOKENS]
    for weights in WEIGHTS.values():
        h = np.tanh(h @ weights)
    return h + TABLE[TOKENS]


def run(*options, model=None, ipu_ranks=0):
    line = ["run", model or save_network(), "-i", "tokens.npy", "-o", "out", *options]
    result = report(*line, *([] if model else ["--batches", 4]), ipu_ranks=ipu_ranks)
    assert_close("out/y.npy", expected())
    for ipu in result["ipus"]:
        counts = [count for name, count in ipu.items() if name.endswith("_cycles")]
        assert sum(counts) == result["modelled"]["step_cycles"]
    return result, Path("out/y.npy").read_bytes()


def small_chip(**figures):
    """Its tiles hold about three layers."""
    chip = {"tiles": 8, "tile_bytes": 32768, "code_bytes": 1024} | figures
    Path("chip.json").write_text(json.dumps(chip))
    return "--target", "chip.json"


@pytest.mark.parametrize("executor", ["fused", "tiles"])
def test_the_bits_are_those_on_the_chip(executor):
    common = "--exec", executor, "--tiles", 16
    _, on_chip = run(*common)
    for options in (
        "--off-chip weights",
        "--phases 1",
        "--phases 2 --io-tiles 4",
        "--phases 4 --off-chip activations",
        "--phases 2 --off-chip weights:on-demand:direct,activations:preload:store-late",
        "--phases 3 --ipus 2 --pipeline",
        "--off-chip +w3,+table --ipus 3",
    ):
        result, bits = run(*common, *options.split())
        assert bits == on_chip, options
        assert sum(ipu["streaming_bytes"] for ipu in result["ipus"]) > 0


def test_on_ranks_and_from_a_file():
    options = "--phases", 2, "--io-tiles", 2, "--tiles", 16, "--batches", 4
    direct, bits = run(*options[:-2], ipu_ranks=2)
    ipuemu("compile", "model.onnx", "-o", "model.ipux", "--ipus", 2, *options)
    saved, saved_bits = run(model="model.ipux", ipu_ranks=2)
    assert (saved_bits, saved["modelled"]) == (bits, direct["modelled"])
    assert [ipu["phases"] for ipu in saved["ipus"]] == [2, 2]


def test_what_lives_off_the_chip():
    def off_chip(*options):
        return report("estimate", save_network(), *options)["ipus"][0]["streaming_bytes"]

    everything = DEPTH * LAYER_BYTES + TABLE.nbytes
    assert off_chip() == 0
    assert off_chip("--off-chip", "weights") == everything
    assert off_chip("--off-chip", "weights,-w0") == everything - LAYER_BYTES
    assert off_chip("--off-chip", f"weights:{WIDTH * WIDTH + 1}") == TABLE.nbytes
    assert off_chip("--phases", 4, "--off-chip", "activations") == everything + 4 * WIDTH * 4


def test_notes_say_what_is_assumed_and_what_had_no_effect():
    def notes(kind):
        return " ".join(report("estimate", save_network(), "--off-chip", kind)["notes"])

    assert "assumed to move 40 Gbit/s" in notes("weights")
    assert "Nothing went to streaming memory" in notes("activations")


def test_auto_takes_the_fewest_phases_that_fit():
    assert "--phases auto" in refusal(
        "run", save_network(), "--random-inputs", *small_chip(), code=4
    )
    result, _ = run("--phases", "auto", "--exec", "tiles", *small_chip())
    phases = result["ipus"][0]["phases"]
    assert 1 < phases < DEPTH
    assert not report("estimate", "model.onnx", "--phases", phases - 1, *small_chip())["fits"]


def test_waiting_follows_the_bandwidth():
    """Each layer crosses once, and of the table only the four rows that are looked up."""
    figures = {"clock_ghz": 1, "host_latency_ns": 0, "host_gbps": 1e6, "streaming_gbps": 8}
    result = report("estimate", save_network(), "--off-chip", "weights", *small_chip(**figures))
    moved = DEPTH * LAYER_BYTES + 4 * WIDTH * 4
    assert result["ipus"][0]["host_cycles"] == pytest.approx(moved, abs=4)
    assert result["modelled"]["busiest_link"] == "streaming memory to IPU 0"


def test_io_tiles_hide_transfers_behind_compute():
    def waiting(io_tiles):
        chip = small_chip(tiles=12, streaming_gbps=400, host_latency_ns=0)
        options = "--off-chip", "weights", "--batches", 16, "--io-tiles", io_tiles, *chip
        ipu = report("estimate", save_network(), *options)["ipus"][0]
        return ipu["compute_cycles"], ipu["host_cycles"]

    compute, waits = waiting(0)
    compute_beside_io, hidden = waiting(4)
    assert compute_beside_io > compute
    assert hidden < waits / 10


def test_what_goes_direct_is_not_hidden():
    def waiting(kind):
        chip = small_chip(tiles=12, streaming_gbps=400, host_latency_ns=0)
        options = "--off-chip", kind, "--batches", 16, "--io-tiles", 4, *chip
        return report("estimate", save_network(), *options)["ipus"][0]["host_cycles"]

    assert waiting("weights:direct") > 10 * waiting("weights")


def test_when_tensors_come_and_go():
    def figures(*options):
        result = report("estimate", save_network(), "--tiles", 4, "--phases", 1, *options)
        return result["peak_tile_bytes"], result["ipus"][0]["host_cycles"]

    preloaded, on_demand = figures(), figures("--off-chip", "weights:on-demand")
    assert on_demand[0] < preloaded[0]
    assert on_demand[1] > preloaded[1]  # each load pays a latency of its own

    training = "--loss", "mse", "--optimizer", "adamw", "--off-chip"
    prompt = figures(*training, "optimizer")
    for route in ("preload", "store-late"):
        assert figures(*training, f"optimizer:{route}")[1] < prompt[1]


def test_an_offset_out_of_range_names_the_buffer():
    model = save_network()
    np.save("tokens.npy", np.int64([0, 1, WORDS, 2]))
    message = refusal("run", model, "-i", "tokens.npy", "--off-chip", "weights", code=5)
    assert f"offset {WORDS} is out of range for the remote buffer 'table'" in message


@pytest.mark.parametrize(
    ("options", "code", "fragment"),
    [
        ("--off-chip weight", 2, "did you mean 'weights'"),
        ("--off-chip weights:0", 2, "a number from 1"),
        ("--off-chip weights:soon", 2, "or by preload, on-demand"),
        ("--off-chip weights:preload", 2, "need --phases"),
        ("--off-chip +w00", 2, "did you mean 'w0'"),
        ("--phases 0", 2, "--phases takes auto or"),
        ("--io-tiles 1472", 2, "--io-tiles must leave some"),
        ("--phases 2 --target c600", 4, "the target 'c600' gives it none"),
    ],
)
def test_a_mistake_is_named(options, code, fragment):
    assert fragment in refusal(
        "run", save_network(), "--random-inputs", *options.split(), code=code
    )
