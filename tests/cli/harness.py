"""Running the command that the variable IPUEMU names, and making models for it."""

import json
import os
import subprocess
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper

ROOT = Path(__file__).resolve().parents[2]
IPUEMU = str(Path(os.environ.get("IPUEMU", ROOT / "build/bin/ipuemu")).resolve())

Array = NDArray[Any]
Result = subprocess.CompletedProcess[str]


def ipuemu(*arguments: object, code: int = 0, ipu_ranks: int = 0) -> Result:
    launcher = [IPUEMU, "launch", "--ipus", str(ipu_ranks), "--"] if ipu_ranks else []
    line = [*launcher, IPUEMU, *map(str, arguments)]
    result = subprocess.run(line, capture_output=True, text=True, timeout=120, check=False)
    assert result.returncode == code, result.stdout + result.stderr
    return result


def report(*arguments: object, code: int = 0, ipu_ranks: int = 0) -> Any:
    return json.loads(ipuemu(*arguments, "--json", code=code, ipu_ranks=ipu_ranks).stdout)


def refusal(*arguments: object, code: int = 2, ipu_ranks: int = 0) -> str:
    """The message of a command that must fail with exactly one, and print nothing else."""
    result = ipuemu(*arguments, code=code, ipu_ranks=ipu_ranks)
    assert result.stdout == ""
    assert result.stderr.count("ipuemu: error: ") == 1, result.stderr
    return result.stderr


def value(
    name: str, shape: Sequence[int | str] | None = None, dtype: int = TensorProto.FLOAT
) -> onnx.ValueInfoProto:
    return helper.make_tensor_value_info(name, dtype, shape)


def save_model(
    nodes: Sequence[onnx.NodeProto],
    inputs: Sequence[onnx.ValueInfoProto],
    outputs: Sequence[onnx.ValueInfoProto],
    weights: dict[str, Array] | None = None,
    path: str = "model.onnx",
) -> str:
    tensors = [numpy_helper.from_array(array, name) for name, array in (weights or {}).items()]
    graph = helper.make_graph(nodes, "test", inputs, outputs, tensors)
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 21)]), path)
    return path


def save_identity(shape: Sequence[int | str], dtype: int = TensorProto.FLOAT) -> str:
    node = helper.make_node("Identity", ["x"], ["y"])
    return save_model([node], [value("x", shape, dtype)], [value("y", shape, dtype)])


def random(*shape: int) -> Array:
    return np.random.default_rng(shape).standard_normal(shape).astype(np.float32)


WIDTH = 64
LAYER_WEIGHTS = {f"w{layer}": matrix / 8 for layer, matrix in enumerate(random(3, WIDTH, WIDTH))}


def save_layers(path: str = "model.onnx", annotated: bool = False) -> str:
    """Three dense layers, from x of shape [batch, WIDTH] through h0 and h1 to y."""
    nodes = []
    for layer, (source, result) in enumerate([("x", "h0"), ("h0", "h1"), ("h1", "y")]):
        place: dict[str, Any] = {"__ipu_number": layer} if annotated else {}
        nodes.append(helper.make_node("MatMul", [source, f"w{layer}"], [f"m{layer}"], **place))
        nodes.append(helper.make_node("Relu", [f"m{layer}"], [result], **place))
    shape: list[int | str] = ["batch", WIDTH]
    return save_model(nodes, [value("x", shape)], [value("y", shape)], LAYER_WEIGHTS, path)


HOSTILE_NAMES = [
    "</script><img src=x onerror=alert(1)>",
    "<!--<script>",
    "\"quoted\", 'both' \\ ways",
    "=1+1,@A1",
    "\x1b[2J\x1b[31m",
    "\u202eright to left",
    "%s%n ${x} &amp;",
    "é" * 200,
]


def save_chain(names: Sequence[str], path: str = "model.onnx") -> str:
    """For each name, an op and its output of that name on an IPU of their own."""
    nodes = []
    for ipu, (source, name) in enumerate(zip(["x", *names], names, strict=False)):
        place: dict[str, Any] = {"__ipu_number": ipu}
        nodes.append(helper.make_node("Sin", [source], [name], name, **place))
    return save_model(nodes, [value("x", [WIDTH])], [value(names[-1], [WIDTH])], path=path)


def layers(x: Array, count: int = 3) -> Array:
    for layer in range(count):
        x = np.maximum(x @ LAYER_WEIGHTS[f"w{layer}"], 0)
    return x


def assert_close(path: str, expected: Array) -> None:
    """The tolerance covers float32 sums of WIDTH terms taken in another order."""
    np.testing.assert_allclose(np.load(path), expected, rtol=1e-4, atol=1e-5, strict=True)
