"""Where PopART gives an ONNX operator a meaning of its own, this writes the nodes that mean it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import numpy as np
from onnx import defs

from ipuemu import Error, InvalidError, UnsupportedError
from ipuemu._builder import Value
from ipuemu._library import DType, c_dtype

from ._limits import NEWEST_OPSET, warn

if TYPE_CHECKING:
    from ._builder import Builder


@dataclass(frozen=True)
class Request:
    op: str
    inputs: Sequence[str]
    attributes: dict[str, Any] = field(default_factory=dict)
    context: object = ""
    output_count: int = 1

    def with_attributes(self, **attributes: object) -> Request:
        return replace(self, attributes=self.attributes | attributes)


def _add(builder: Builder, request: Request, domain: str = "ai.onnx") -> list[str]:
    op = f"{domain}.{request.op}"
    return builder._node(
        op, request.inputs, request.attributes, request.context, request.output_count
    )


def _unsqueezed(builder: Builder, tensor: str, axis: int) -> str:
    if builder._core.opset >= 13:
        axes = builder.aiOnnx.constant(np.array([axis], np.int64))
        return _add(builder, Request("Unsqueeze", [tensor, axes]))[0]
    return _add(builder, Request("Unsqueeze", [tensor], {"axes": [axis]}))[0]


def _reduction(builder: Builder, request: Request) -> list[str]:
    """No axes are none, where ONNX takes them for all."""
    if request.attributes.get("axes") == []:
        alone = _unsqueezed(builder, request.inputs[0], 0)
        request = replace(request, inputs=[alone]).with_attributes(axes=[0], keepdims=0)
    return _add(builder, request)


def _dropout(builder: Builder, request: Request) -> list[str]:
    """The kind of session says whether it drops, and opset 6's `is_test` does not."""
    if not 0 <= (ratio := request.attributes.get("ratio") or 0) < 1:
        warn(f"Dropout's ratio is {ratio}, but must be at least 0 and below 1")
    is_old = builder._core.opset < 7
    return _add(builder, request.with_attributes(is_test=1) if is_old else request)


def _graphcore(builder: Builder, request: Request) -> list[str]:
    """Indices are int32, and halves round away from zero."""
    is_popart = builder._core.opset <= NEWEST_OPSET
    builder._main._has_narrow_indices |= is_popart and request.op.startswith("Arg")
    return _add(builder, request, "ai.graphcore" if is_popart else "ai.onnx")


def _known(builder: Builder, tensor: str) -> Value | None:
    """None while the model leaves its type or its shape open."""
    return builder._value(tensor) if tensor and builder.hasValueInfo(tensor) else None


def _cast(builder: Builder, tensor: str, dtype: DType) -> str:
    return _add(builder, Request("Cast", [tensor], {"to": c_dtype(dtype)}))[0]


def _with_one_index_type(builder: Builder, request: Request) -> Request:
    """To PopART int64 is int32, so the positions from `argmax` may meet either."""
    if not builder._main._has_narrow_indices or len(request.inputs) < 2:
        return request
    formals = defs.get_schema(request.op, builder._core.opset).inputs
    kinds = [formals[min(i, len(formals) - 1)].type_str for i in range(len(request.inputs))]
    shared = [(name, kind) for name, kind in zip(request.inputs, kinds, strict=True) if name]
    types = {
        (name, kind): value.dtype
        for name, kind in shared
        if kinds.count(kind) > 1 and kind.startswith("T") and (value := _known(builder, name))
    }
    wide = {kind for (_, kind), dtype in types.items() if dtype == np.int64}
    inputs = [
        _cast(builder, name, np.dtype(np.int64))
        if kind in wide and types.get((name, kind)) == np.int32
        else name
        for name, kind in zip(request.inputs, kinds, strict=True)
    ]
    return replace(request, inputs=inputs)


def _clip(builder: Builder, request: Request) -> list[str]:
    """The bounds are only numbers, of whatever type."""
    x, *bounds = request.inputs
    value = _known(builder, x) if bounds else None
    if value and value.dtype is not None:
        bounds = [
            _cast(builder, name, value.dtype)
            if (bound := _known(builder, name)) and bound.dtype != value.dtype
            else name
            for name in bounds
        ]
    return _add(builder, replace(request, inputs=[x, *bounds]))


def _sqrt(builder: Builder, request: Request) -> list[str]:
    """It takes integers too, and drops the fraction."""
    value = _known(builder, request.inputs[0])
    if value is None or value.dtype is None or value.dtype.kind not in "biu":
        return _add(builder, request)
    real = _cast(builder, request.inputs[0], np.dtype(np.float64))
    return [_cast(builder, _add(builder, replace(request, inputs=[real]))[0], value.dtype)]


def _scatter(builder: Builder, request: Request) -> list[str]:
    """As in PyTorch, the indices may cover only a corner of the updates."""
    shapes = [value.shape for name in request.inputs[1:] if (value := _known(builder, name))]
    if len(shapes) == 2 and shapes[0] and shapes[1] and shapes[0] != shapes[1]:
        corner = builder.aiGraphcore.slice(request.inputs[2:], shapes[0], [0] * len(shapes[0]))
        request = replace(request, inputs=[*request.inputs[:2], corner])
    return _add(builder, request)


def _check_lengths(request: Request, rank: int) -> None:
    for name, length in (("pads", 2 * rank), ("strides", rank), ("dilations", rank)):
        given = request.attributes.get(name)
        if given and len(given) != length:
            raise InvalidError(
                f"{request.op}: {name} has {len(given)} values, and {rank} axes need {length}"
            )


def _window(builder: Builder, request: Request) -> list[str]:
    """PopART checks the lists of a pool or a convolution at once."""
    kernel = request.attributes.get("kernel_shape")
    weights = builder._core.find(request.inputs[1]) if len(request.inputs) > 1 else None
    shape = list(weights.shape or ()) if weights else []
    if kernel and shape and min(shape) >= 0 and shape[2:] != list(kernel):
        raise InvalidError(f"{request.op}: kernel_shape is {kernel}, but the weights are {shape}")
    if kernel or shape:
        _check_lengths(request, len(kernel or shape[2:]))
    outputs = _add(builder, request)
    if all(map(builder.hasValueInfo, filter(None, request.inputs))):
        try:
            builder._core.infer(outputs[0])
        except InvalidError as error:  # an attribute that is added later may yet mend it
            warn(str(error))
        except UnsupportedError:
            pass
    return outputs


def _pad(builder: Builder, request: Request) -> list[str]:
    x = builder._core.find(request.inputs[0]) if request.inputs else None
    if x and x.shape:
        _check_lengths(request, len(x.shape))
    return _add(builder, request)


def opposite_side(auto_pad: object) -> str:
    return "SAME_LOWER" if auto_pad == "SAME_UPPER" else "SAME_UPPER"


def _conv_transpose(builder: Builder, request: Request) -> list[str]:
    """What `output_shape` cuts off, if it is odd, is cut at the other end than in ONNX."""
    if not request.attributes.get("output_shape"):
        return _add(builder, request)
    given = request.attributes.get("auto_pad")
    outputs = _add(builder, request.with_attributes(auto_pad=opposite_side(given), pads=None))
    if given is None:
        builder._implied.add((outputs[0], "auto_pad"))
    return outputs


def _scales(builder: Builder, tensor: str) -> list[float] | None:
    if tensor in builder._main._settings:
        return list(builder._main._settings[tensor].flat)
    return list(builder._core.initializer(tensor).flat) if builder.isInitializer(tensor) else None


def _resize(builder: Builder, request: Request) -> list[str]:
    """ONNX's own operator is written where the two agree, so that other runtimes read the model."""
    attributes = request.attributes
    if builder._core.opset < 11:
        x, given = request.inputs
        scales = _scales(builder, given)
        enlarges = scales is not None and all(scale == 1 or scale >= 2 for scale in scales)
        if enlarges and attributes.get("mode", "nearest") == "nearest":
            return _add(builder, request)
        request = replace(request, inputs=[x, "", given]).with_attributes(nearest_mode="pytorch")
        outputs = _add(builder, request, "ai.graphcore")
        builder._implied.add((outputs[0], "nearest_mode"))
        return outputs
    scales = _scales(builder, request.inputs[2]) if any(request.inputs[2:3]) else []
    coordinates = attributes.get("coordinate_transformation_mode")
    by_length = coordinates in ("align_corners", "pytorch_half_pixel")
    differs = scales is None or any(s % 1 != 0 and (by_length or 1 < s < 2) for s in scales)
    differs |= attributes.get("nearest_mode") == "pytorch"
    is_popart = differs and builder._core.opset == 11
    return _add(builder, request, "ai.graphcore" if is_popart else "ai.onnx")


def _rank(builder: Builder, tensor: str) -> int:
    return len(builder.getTensorShape(tensor))


def _scan(builder: Builder, request: Request) -> list[str]:
    """The body sees the scanned axis, with size 1, and its results are joined and not stacked."""
    attributes = request.attributes
    body = attributes["body"]
    first = len(request.inputs) - attributes["num_scan_inputs"]
    if builder._core.opset < 9 or not 0 <= first < len(request.inputs) <= len(body.inputs()):
        return _add(builder, request)
    declared = body.inputs()[first].shape
    try:
        if declared is not None and len(declared) < _rank(builder, request.inputs[first]):
            return _add(builder, request)  # the body says that it takes ONNX's items
    except Error:
        pass
    scanned = request.inputs[first:]
    given = attributes.get("scan_input_axes") or [0] * len(scanned)
    axes = [a if a >= 0 else a + _rank(builder, x) for x, a in zip(scanned, given, strict=True)]
    inputs = [_unsqueezed(builder, x, a + 1) for x, a in zip(scanned, axes, strict=True)]
    joins = attributes.get("scan_output_axes") or [0] * (request.output_count - first)
    stacked = replace(request, inputs=[*request.inputs[:first], *inputs]).with_attributes(
        scan_input_axes=axes, scan_output_axes=[a - (a < 0) for a in joins] or None
    )
    outputs = _add(builder, stacked)
    return outputs[:first] + [
        _joined(builder, y, a - (a < 0)) for y, a in zip(outputs[first:], joins, strict=False)
    ]


def _joined(builder: Builder, tensor: str, axis: int) -> str:
    """The axis and the one after it become one."""
    shape = builder.getTensorShape(tensor)
    axis %= len(shape)
    shape[axis : axis + 2] = [-1]
    return builder.reshape_const(builder.aiOnnx, [tensor], shape)


_MEANINGS: dict[str, Callable[[Builder, Request], list[str]]] = {
    "ArgMax": _graphcore,
    "ArgMin": _graphcore,
    "AveragePool": _window,
    "Clip": _clip,
    "Conv": _window,
    "ConvTranspose": _conv_transpose,
    "Dropout": _dropout,
    "MaxPool": _window,
    "Pad": _pad,
    "Resize": _resize,
    "Round": _graphcore,
    "Scan": _scan,
    "Scatter": _scatter,
    "ScatterElements": _scatter,
    "Sqrt": _sqrt,
}


def write(builder: Builder, request: Request) -> list[str]:
    """Gives the names of the outputs."""
    usual = _reduction if request.op.startswith("Reduce") else _add
    meaning = _MEANINGS.get(request.op, usual) if request.inputs else _add
    return meaning(builder, _with_one_index_type(builder, request))
