"""Matrix products, windows and normalisation."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Literal, TypeAlias

import numpy as np

from ipuemu import UnsupportedError
from ipuemu._device import choose
from popart._numerics import has_half_partials

from .. import dtypes
from ..context import gcg
from ..tensor import Tensor
from ._elementwise import as_type
from ._emit import Setting, emit

PadType: TypeAlias = Literal["not_set", "same_upper", "same_lower", "valid"]
Sizes: TypeAlias = Sequence[int] | None

_PADS = {"not_set": None, "same_upper": "SAME_UPPER", "same_lower": "SAME_LOWER", "valid": "VALID"}


def matmul(
    lhs: Tensor,
    rhs: Tensor,
    available_memory_proportion: float | None = None,
    output_type: dtypes.dtype | None = None,
    partials_type: dtypes.dtype | None = None,
) -> Tensor:
    default = gcg().ir._pb_ir.getSessionOptions().partialsTypeMatMuls
    has_half_partials("partialsTypeMatMuls", default)  # refuses now what the session would
    widens = output_type == dtypes.float32 and lhs.dtype == dtypes.float16
    product = emit("WideMatMul" if widens else "MatMul", lhs, rhs)
    partials = "half" if partials_type == dtypes.float16 else "float"
    tune(product, partials if partials_type else None, available_memory_proportion)
    return as_type(product, output_type or product.dtype)


def tune(product: Tensor, partials: str | None, proportion: float | None) -> Tensor:
    core = gcg()._editor()
    if partials:
        core.set_attribute(product.id, "__partials_type", partials)
    if proportion:
        core.set_attribute(product.id, "__available_memory", float(proportion))
    return product


def tune_conv(
    product: Tensor, partials: Sequence[str] | None, proportions: Sequence[float] | None
) -> Tensor:
    return tune(product, partials[0] if partials else None, proportions[0] if proportions else None)


def window(
    stride: Sizes, padding: Sizes, dilation: Sizes, pad_type: PadType | None
) -> dict[str, Any]:
    """Defaults are left out, so that they suit any number of axes."""
    auto_pad = choose("the pad type", pad_type or "not_set", _PADS)
    return {
        "strides": stride if stride and set(stride) != {1} else None,
        "pads": padding if padding and any(padding) and not auto_pad else None,
        "dilations": dilation if dilation and set(dilation) != {1} else None,
        "auto_pad": auto_pad,
    }


def transposed_window(t: Tensor, output_padding: Sizes, output_shape: Sizes) -> dict[str, Any]:
    return {
        "output_padding": output_padding or None,
        "output_shape": output_shape[2 - t.rank :] if output_shape else None,
    }


def conv(
    t: Tensor,
    weight: Tensor,
    stride: Sizes = None,
    padding: Sizes = None,
    dilation: Sizes = None,
    groups: int = 1,
    pad_type: PadType = "not_set",
    available_memory_proportions: Sequence[float] | None = None,
    partials_types: Sequence[str] | None = None,
    enable_conv_dithering: Sequence[int] | None = None,
) -> Tensor:
    product = emit("Conv", t, weight, group=groups, **window(stride, padding, dilation, pad_type))
    return tune_conv(product, partials_types, available_memory_proportions)


def conv_transpose(
    t: Tensor,
    weight: Tensor,
    stride: Sizes = None,
    padding: Sizes = None,
    dilation: Sizes = None,
    groups: int = 1,
    pad_type: PadType = "not_set",
    output_padding: Sizes = None,
    output_shape: Sizes = None,
    available_memory_proportions: Sequence[float] | None = None,
    partials_types: Sequence[str] | None = None,
    enable_conv_dithering: Sequence[int] | None = None,
) -> Tensor:
    product = emit(
        "ConvTranspose",
        t,
        weight,
        group=groups,
        **transposed_window(t, output_padding, output_shape),
        **window(stride, padding, dilation, pad_type),
    )
    return tune_conv(product, partials_types, available_memory_proportions)


def _refuse_input_settings(out_pads: Sizes, in_dilations: Sizes) -> None:
    if any(out_pads or ()) or any(size != 1 for size in in_dilations or ()):
        raise UnsupportedError("pooling with out_pads or in_dilations is not supported")


def average_pool(
    t: Tensor,
    kernel_size: Sequence[int],
    stride: Sizes = None,
    padding: Sizes = None,
    out_pads: Sizes = None,
    dilation: Sizes = None,
    in_dilations: Sizes = None,
    auto_pad: PadType = "not_set",
    ceil_mode: bool | None = None,
) -> Tensor:
    _refuse_input_settings(out_pads, in_dilations)
    sizes = window(stride, padding, dilation, auto_pad)
    return emit("AveragePool", t, kernel_shape=kernel_size, ceil_mode=ceil_mode, **sizes)


def max_pool(
    t: Tensor,
    kernel_size: Sequence[int],
    stride: Sizes = None,
    padding: Sizes = None,
    out_pads: Sizes = None,
    dilation: Sizes = None,
    in_dilations: Sizes = None,
    auto_pad: PadType = "not_set",
    ceil_mode: bool | None = None,
    storage_order: object = None,
) -> Tensor:
    _refuse_input_settings(out_pads, in_dilations)
    sizes = window(stride, padding, dilation, auto_pad)
    return emit("MaxPool", t, kernel_shape=kernel_size, ceil_mode=ceil_mode, **sizes)


def group_norm(
    t: Tensor, weight: Tensor, bias: Tensor, num_groups: int, eps: float = 1e-5
) -> Tensor:
    op = "ai.graphcore.GroupNormalization"
    return emit(op, t, weight, bias, num_groups=num_groups, epsilon=float(eps))


def layer_norm(t: Tensor, weight: Tensor, bias: Tensor, eps: float = 1e-5) -> Tensor:
    """One group: all axes after the first, with a weight for each entry of the second."""
    return group_norm(t, weight, bias, 1, eps)


def batch_norm_inference(
    t: Tensor,
    scale: Tensor,
    bias: Tensor,
    mean: Tensor,
    var: Tensor,
    epsilon: float = 1e-5,
    momentum: float = 0.9,
) -> Tensor:
    return emit("BatchNormalization", t, scale, bias, mean, var, epsilon=float(epsilon))


def interpolate(
    t: Tensor,
    scale_factor: Sequence[float] = (1.0, 1.0, 1.0, 1.0),
    mode: str = "nearest",
    nearest_mode: str = "round_prefer_floor",
    coordinate_transformation_mode: str = "half_pixel",
) -> Tensor:
    return emit(
        "ai.graphcore.Resize",
        t,
        None,
        Setting(scale_factor, np.float32),
        mode=mode,
        nearest_mode=nearest_mode,
        coordinate_transformation_mode=coordinate_transformation_mode,
    )


def roi_align(
    t: Tensor,
    rois: Tensor,
    batch_index: Tensor,
    output_size: Sequence[int],
    spatial_scale: float,
    sampling_ratio: int,
) -> Tensor:
    return emit(
        "RoiAlign",
        t,
        rois,
        batch_index,
        output_height=output_size[0],
        output_width=output_size[1],
        spatial_scale=float(spatial_scale),
        sampling_ratio=sampling_ratio,
        coordinate_transformation_mode="output_half_pixel",  # the only one in opset 10
    )
