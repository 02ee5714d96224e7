"""What the emulator can run and PopART cannot.

A `TrainingSession` refuses it. Elsewhere it is a warning, at the call that would fail, since a
script that runs on a release of ipuemu must go on running. Models of later opsets than PopART reads
were not written for it, and have no such limits.
"""

from __future__ import annotations

import inspect
import warnings
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import onnx
from google.protobuf.message import DecodeError  # type: ignore[import-untyped]
from onnx import TensorProto

from ipuemu import Error, UnsupportedError
from ipuemu._builder import Builder as Core
from ipuemu._builder import Node
from ipuemu._session import ScheduledOp

from ._names import GRADIENT

NEWEST_OPSET = 11
_ACTIVATIONS = ("HardSigmoid", "Relu", "Sigmoid", "Tanh")

Attributes = Mapping[str, Any]
Faults = Iterator[str]


class PortabilityWarning(UnsupportedError, UserWarning):
    """The filter "error" makes it the `popart_exception` that PopART would raise."""


def _warn_in_script(message: str, category: type[Warning]) -> None:
    """The warning points at the script's own line."""
    level, frame = 1, inspect.currentframe()
    while frame and frame.f_globals.get("__name__", "").partition(".")[0] in (
        "popart",
        "popxl",
        "contextlib",
    ):
        level, frame = level + 1, frame.f_back
    warnings.warn(message, category, stacklevel=level)


def warn(fault: str) -> None:
    _warn_in_script(f"PopART would refuse this: {fault}", PortabilityWarning)


def refuse(fault: str) -> None:
    raise UnsupportedError(f"PopART cannot train this: {fault}")


def warn_unmodelled(option: str) -> None:
    message = f"{option} does not show in ipuemu's memory and cycles"
    _warn_in_script(message, UserWarning)


def check_layout(name: str, array: object) -> None:
    if isinstance(array, np.ndarray) and not array.flags.c_contiguous:
        warn(f"the array for '{name}' is not contiguous; numpy.ascontiguousarray makes it so")


def _recurrent(model: Core, node: Node, attributes: Attributes) -> Faults:
    for name in ("activation_alpha", "activation_beta", "clip"):
        if name in attributes:
            yield f"the attribute {name} is not supported"
    for name in attributes.get("activations", ()):
        if name.lower() not in map(str.lower, _ACTIVATIONS):
            yield f"the activation {name} is not supported, unlike {', '.join(_ACTIVATIONS)}"
    if node.op == "RNN" and attributes.get("direction", "forward") != "forward":
        yield "it only supports the direction 'forward'"


def _pool(model: Core, node: Node, attributes: Attributes) -> Faults:
    if any(dilation != 1 for dilation in attributes.get("dilations", ())):
        yield "a pool has no dilations"
    if attributes.get("count_include_pad"):
        yield "a mean never counts the padding"


def _random(model: Core, node: Node, attributes: Attributes) -> Faults:
    if "seed" in attributes:
        yield "the seed belongs to the session, which has setRandomSeed"
    is_like = bool(node.inputs) and "dtype" not in attributes
    takes_float64 = is_like and model.infer(node.inputs[0])[0] == np.float64
    if takes_float64 or attributes.get("dtype") == TensorProto.DOUBLE:
        yield "it draws no float64"


def _variadic(model: Core, node: Node, attributes: Attributes) -> Faults:
    if model.opset < 8 and len({model.infer(name) for name in node.inputs}) > 1:
        yield "before opset 8, its inputs must have one type and shape"


def _batch_norm(model: Core, node: Node, attributes: Attributes) -> Faults:
    if len(model.infer(node.inputs[0])[1]) < 3:
        yield "its input needs three dimensions or more"


def _dropout(model: Core, node: Node, attributes: Attributes) -> Faults:
    if not 0 <= (ratio := attributes.get("ratio", 0)) < 1:
        yield f"its ratio is {ratio}, but must be at least 0 and below 1"


def _matmul(model: Core, node: Node, attributes: Attributes) -> Faults:
    axes = {"input_channels": (0, -2), "reducing_dim": (0, -1), "output_channels": (1, -1)}
    mode = attributes.get("__serialize_matmul_mode")
    if mode in axes:
        operand, axis = axes[mode]
        size = (1, *model.infer(node.inputs[operand])[1])[axis]
        if size % max(factor := attributes.get("__serialize_matmul_factor", 1), 1):
            yield f"a serialisation factor of {factor} does not divide its {mode}, {size}"


def _clip(model: Core, node: Node, attributes: Attributes) -> Faults:
    for name in filter(None, node.inputs[1:]):
        if any(value.name == name and not value.has_initializer for value in model.inputs()):
            yield f"its bound '{name}' must be a constant"


_CHECKS: dict[str, Callable[[Core, Node, Attributes], Faults]] = {
    "BatchNormalization": _batch_norm,
    "Clip": _clip,
    "Dropout": _dropout,
    "MatMul": _matmul,
    **dict.fromkeys(("Max", "Mean", "Min", "Sum"), _variadic),
    **dict.fromkeys(("AveragePool", "MaxPool"), _pool),
    **dict.fromkeys(("GRU", "LSTM", "RNN"), _recurrent),
    **{f"Random{kind}{like}": _random for kind in ("Normal", "Uniform") for like in ("", "Like")},
}


def operator_faults(model: Core) -> Faults:
    for node in model.nodes() if model.opset <= NEWEST_OPSET else ():
        name = next(filter(None, node.outputs), "")
        if node.op in _CHECKS and name:
            faults = []
            with suppress(Error):  # a shape is open or wrong, which compiling will explain
                faults = list(_CHECKS[node.op](model, node, model.attributes(name)))
            yield from (f"{node.op} '{name}': {fault}" for fault in faults)


def _ipu_of(node: onnx.NodeProto) -> int | None:
    return next((each.i for each in node.attribute if each.name == "__ipu_number"), None)


def pipelined_call_faults(model: Core) -> Faults:
    if not any(node.op == "Call" for node in model.nodes()):
        return
    try:
        graph = onnx.load_from_string(model.to_bytes()).graph
    except (Error, DecodeError):  # a model may run and yet not fit an ONNX message
        return
    for call in graph.node:
        body = [node for each in call.attribute if each.name == "callee" for node in each.g.node]
        if any(_ipu_of(node) != _ipu_of(call) for node in body if node.op_type != "Constant"):
            name = next(iter(call.output), call.name)
            yield (
                f"in a pipeline, each node that '{name}' calls needs "
                f"virtualGraph({_ipu_of(call)}), as the call has"
            )


def anchor_faults(model: Core, anchors: Collection[str]) -> Faults:
    if anchors and set(anchors) <= {value.name for value in model.inputs()}:
        yield "all anchors are inputs, so there is nothing to compute"


def check_spread(schedule: Sequence[ScheduledOp], ipus: int) -> None:
    """Only ever a warning, since PopART may find places to cut that ipuemu avoids."""
    if ipus > 1 and len({op.ipu for op in schedule}) < ipus:
        warn(f"automatic placement finds too few places to cut for {ipus} IPUs")


def frozen_norm_faults(model: Core, schedule: Sequence[ScheduledOp]) -> Faults:
    differentiated = {op.name.removeprefix(GRADIENT) for op in schedule if op.type.endswith("Grad")}
    for node in model.nodes() if model.opset <= NEWEST_OPSET else ():
        is_frozen = node.op == "BatchNormalization" and len(node.outputs) == 1
        if is_frozen and (node.name or node.outputs[0]) in differentiated:
            yield (
                f"a gradient passes through BatchNormalization '{node.outputs[0]}', which has the "
                "one output of inference: give it five, or detach its result"
            )


def twice_restored_faults(model: Core, schedule: Sequence[ScheduledOp]) -> Faults:
    """In an implicit pipeline, a tensor that is recomputed can be so for one later stage only."""
    makers = {name: op for op in schedule for name in op.outputs}
    for node in model.nodes():
        reader = makers.get(node.outputs[0]) if node.outputs else None
        for name in node.inputs if reader else ():
            maker = makers.get(name)
            is_revisit = (
                maker and reader and maker.ipu == reader.ipu and maker.stage != reader.stage
            )
            if is_revisit and f"{name}/again" in makers:
                yield (
                    f"'{name}' would be recomputed both for a later stage and for the backward "
                    "pass: pass it through checkpointOutput"
                )
