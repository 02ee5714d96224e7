#!/usr/bin/env python3
"""What compression gains when real post-ReLU activations cross a 1 Gbit/s link. Needs root.

    tests/bench/network.py                                  # the digits example
    tests/bench/network.py build/models/resnet50-dynamo     # a folder in ONNX's test layout

The model runs once, to give the output of each of its Relu nodes. A second program then copies all
of those from an IPU on one machine to an IPU on another, with and without compression in turns.
The machines are network namespaces, joined by a veth pair of that speed.
"""

import argparse
import json
import math
import os
import subprocess
import sys
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any

import graphs
import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import helper
from turns import output_of, warm_median

ROOT = Path(__file__).resolve().parents[2]
DIGITS = ROOT / "examples/digits"
STEP_BYTES = 32 << 20
TARGET = 1.5


def activations(ipuemu: Path, folder: Path, scratch: Path) -> list[NDArray[Any]]:
    graph = graphs.read_graph(folder)
    options = [f"--anchor={node.output[0]}" for node in graph.node if node.op_type == "Relu"]
    if not options:
        sys.exit(f"{folder} has no Relu node")
    inputs = {"image": DIGITS / "images.npy"} if folder == DIGITS else graphs.input_files(folder)
    options += [f"--input={name}={file}" for name, file in inputs.items()]
    line = ipuemu, "run", folder / "model.onnx", "--allow-oom", "--json", "-o", scratch, *options
    return [np.load(output["file"]) for output in json.loads(output_of(*line))["outputs"]]


def save_copier(tensors: list[NDArray[Any]], batches: int, scratch: Path) -> list[object]:
    """Returns the arguments that run it. IPU 0's Relu changes nothing, and IPU 1 sends the host
    only a maximum, so the link carries these tensors and little else. Chunks are compressed one
    by one, so batches that repeat gain nothing."""
    nodes, inputs = [], []
    arguments: list[object] = [scratch / "copier.onnx", "--batches", batches, "--allow-oom"]
    for i, tensor in enumerate(tensors):
        dtype = helper.np_dtype_to_tensor_dtype(tensor.dtype)
        inputs.append(helper.make_tensor_value_info(f"x{i}", dtype, tensor.shape))
        nodes.append(helper.make_node("Relu", [f"x{i}"], [f"h{i}"], __ipu_number=0))
        nodes.append(
            helper.make_node("ReduceMax", [f"h{i}"], [f"m{i}"], keepdims=0, __ipu_number=1)
        )
        np.save(scratch / f"x{i}.npy", np.stack([tensor] * batches))
        arguments.append(f"--input=x{i}={scratch}/x{i}.npy")
    maxima = [f"m{i}" for i in range(len(tensors))]
    nodes.append(helper.make_node("Max", maxima, ["y"], __ipu_number=1))
    graph = helper.make_graph(nodes, "copier", inputs, [helper.make_empty_tensor_value_info("y")])
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 21)])
    onnx.save(model, scratch / "copier.onnx")
    return [*arguments, "--pipeline", "--threads", 1]


def measure(ipuemu: Path, folder: Path, rounds: int, scratch: Path) -> None:
    tensors = activations(ipuemu, folder, scratch)
    batches = max(math.ceil(STEP_BYTES / sum(tensor.nbytes for tensor in tensors)), 2)
    line = [ipuemu, "launch", "--ipus", 2, "--hostfile", os.environ["HOSTFILE"], "--"]
    line += [ipuemu, "run", *save_copier(tensors, batches, scratch), "--json", "--repeat", 4]
    zeros = sum(int((tensor == 0).sum()) for tensor in tensors) / sum(t.size for t in tensors)
    print(f"{folder.name}: {len(tensors)} tensors, {zeros:.0%} zeros, {batches} batches a step")

    turns: dict[str, list[Any]] = {"off": [], "auto": []}
    for _ in range(rounds):
        for mode, runs in turns.items():
            runs.append(json.loads(output_of(*line, "--compress", mode)))
    seconds = {}
    for mode, runs in turns.items():
        if len({ipu["hostname"] for ipu in runs[0]["ipus"]}) != 2:
            sys.exit("the two IPUs ran on one machine")
        seconds[mode] = median(warm_median(run["wall"]["step_seconds"]) for run in runs)
        raw, wire = (sum(c[key] for c in runs[0]["copies"]) for key in ["raw_bytes", "wire_bytes"])
        print(
            f"--compress {mode:4}  {raw / 1e6:.1f} MB as {wire / 1e6:.1f} MB in "
            f"{1e3 * seconds[mode]:.0f} ms: {8 * raw / seconds[mode] / 1e9:.2f} Gbit/s of values"
        )
    print(f"ratio {seconds['off'] / seconds['auto']:.2f}, target at least {TARGET}")


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    default = "default: %(default)s"
    parser.add_argument("model", nargs="?", type=Path, default=DIGITS)
    parser.add_argument("--build", type=Path, default="build", help=default)
    parser.add_argument("--rate", default="1gbit", help=f"as tc spells it; {default}")
    parser.add_argument("--rounds", type=int, default=3, help=f"turns for each side; {default}")
    args = parser.parse_args()
    if "TWO_HOSTS" not in os.environ:
        hosts = ROOT / "tests/hosts/two_hosts.sh"
        os.execv(hosts, [str(hosts), "--rate", args.rate, sys.executable, *sys.argv])
    with TemporaryDirectory(prefix="ipuemu-bench-") as scratch:
        ipuemu = args.build.resolve() / "bin/ipuemu"
        try:
            measure(ipuemu, args.model.resolve(), args.rounds, Path(scratch))
        except subprocess.CalledProcessError as error:
            sys.exit(f"{' '.join(error.cmd)} failed:\n{error.stderr}")
    return 0


if __name__ == "__main__":
    sys.exit(main())
