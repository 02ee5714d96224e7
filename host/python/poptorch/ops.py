"""PopTorch's own operators. All but the library's also run on the CPU."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch

from ipuemu._builder import check_custom_version

from . import _markers as markers
from ._errors import Error, as_poptorch_errors
from ._markers import Tracing
from ._scopes import Attribute, MultiConv, NameScope
from ._structures import replaced, tensors_of
from .enums import MatMulSerializationMode, OverlapMode

__all__ = [
    "Attribute",
    "MultiConv",
    "NameScope",
    "cond",
    "custom_op",
    "dynamic_slice",
    "dynamic_update",
    "for_loop",
    "identity_loss",
    "ipu_print_tensor",
    "isRunningOnIpu",
    "nop",
    "recomputationCheckpoint",
    "serializedMatMul",
    "set_available_memory",
    "set_overlap_for_input",
    "set_overlap_for_output",
]


def isRunningOnIpu() -> bool:
    return Tracing.current is not None


def identity_loss(x: torch.Tensor, reduction: str) -> torch.Tensor:
    """Marks the tensor that training minimises."""
    if reduction not in ("sum", "mean", "none"):
        raise Error(f"the reduction is 'sum', 'mean' or 'none', not {reduction!r}")
    loss = x if reduction == "none" else getattr(x, reduction)()
    return markers.LOSS(loss) if isRunningOnIpu() else loss


def recomputationCheckpoint(*tensors: Any) -> Any:
    """The backward pass keeps these, instead of computing them again."""
    if isRunningOnIpu():
        tensors = replaced(tensors, map(markers.CHECKPOINT, tensors_of(tensors)))
    return tensors[0] if len(tensors) == 1 else tensors


def _native(
    op: str,
    inputs: Sequence[torch.Tensor],
    examples: Sequence[torch.Tensor],
    attributes: Mapping[str, object],
) -> list[torch.Tensor]:
    if not Tracing.current:
        raise Error(f"{op} runs only on the IPU: test poptorch.isRunningOnIpu()")
    note = Tracing.current.note((op, dict(attributes)))
    return list(markers.NATIVE(list(examples), list(inputs), note))


def custom_op(
    inputs: Sequence[torch.Tensor],
    name: str,
    domain: str,
    domain_version: int,
    example_outputs: Sequence[torch.Tensor],
    attributes: Mapping[str, object] | None = None,
) -> list[torch.Tensor]:
    """Any operator that the library has, or that `ipuemu.load_operators` has added.

    The examples give the results' types and shapes.
    """
    if (domain, name) == ("poptorch.custom_ops", "FastGatherLastDim"):  # PopTorch's own
        return [inputs[0].gather(-1, inputs[1].long())]
    with as_poptorch_errors():
        check_custom_version(domain, name, domain_version)
    op = name if domain in ("", "ai.onnx") else f"{domain}.{name}"
    return _native(op, inputs, example_outputs, attributes or {})


def ipu_print_tensor(
    tensor: torch.Tensor,
    title: str = "",
    print_gradient: bool = True,
    summarise_threshold: int = 1000,
    edge_items: int = 3,
    max_line_width: int = 80,
    digits: int = 4,
    float_format: str = "auto",
    separator: str = ", ",
    open_bracket: str = "(",
    close_bracket: str = ")",
) -> torch.Tensor:
    """Prints on standard error, if the result is used."""
    formats = ["auto", "fixed", "scientific", "none"]
    if float_format not in formats:
        raise Error(f"float_format is one of {formats}, not {float_format!r}")
    attributes = {
        "title": title,
        "print_gradient": int(print_gradient),
        "summariseThreshold": summarise_threshold,
        "edgeItems": edge_items,
        "maxLineWidth": max_line_width,
        "digits": digits,
        "floatFormat": formats.index(float_format),
        "separator": ord(separator[0]),
        "openBracket": ord(open_bracket),
        "closeBracket": ord(close_bracket),
    }
    if not isRunningOnIpu():
        return tensor
    return _native("ai.graphcore.PrintTensor", [tensor], [tensor], attributes)[0]


def nop(tensor: torch.Tensor) -> torch.Tensor:
    return tensor


def set_available_memory(tensor: torch.Tensor, available_memory_proportion: float) -> torch.Tensor:
    """Applies to the product or the convolution that `tensor` comes from."""
    return markers.MEMORY(tensor, available_memory_proportion) if isRunningOnIpu() else tensor


def set_overlap_for_input(input_tensors: Any, mode: OverlapMode) -> Any:
    return input_tensors


def set_overlap_for_output(output_tensors: Any, mode: OverlapMode) -> Any:
    return output_tensors


def serializedMatMul(
    lhs: torch.Tensor,
    rhs: torch.Tensor,
    mode: MatMulSerializationMode,
    factor: int = 0,
    keep_precision: bool = False,
) -> torch.Tensor:
    """Computes the product and its gradients in `factor` pieces, one after another."""
    product = torch.matmul(lhs, rhs)
    name = ("input_channels", "reducing_dim", "output_channels", "none")[mode]
    return markers.SERIAL(product, name, factor, keep_precision) if isRunningOnIpu() else product


def _results(body: Callable[..., Any], inputs: Sequence[Any]) -> list[torch.Tensor]:
    """The body gets copies, so that it may change them in place."""
    results = body(*replaced(list(inputs), (each.clone() for each in tensors_of(inputs))))
    return [results] if isinstance(results, torch.Tensor) else list(results)


def _require_alike(what: str, *lists: Sequence[torch.Tensor]) -> None:
    first, second = ([f"{x.dtype}{list(x.shape)}" for x in tensors] for tensors in lists)
    if first != second:
        raise Error(f"{what} must have the same types and shapes, but are {first} and {second}")


def for_loop(
    count: int, body: Callable[..., Any], inputs: Sequence[torch.Tensor]
) -> list[torch.Tensor]:
    """`body` is fed its own results. It is traced once, and can be trained through."""
    if not isinstance(inputs, list | tuple):
        raise ValueError("Object is not list: the inputs of for_loop are a list of tensors")
    for index, each in enumerate(inputs):
        if not isinstance(each, torch.Tensor):
            raise ValueError(f"Object contained in list at index {index} is not torch.tensor")
    results = list(inputs)
    if not isRunningOnIpu():
        for _ in range(count):
            results = _results(body, results)
        return results
    results = _results(body, markers.LOOP(results))
    _require_alike("the inputs and the results of for_loop's body", inputs, results)
    return list(markers.END_LOOP(results, count))


def cond(
    condition: torch.Tensor,
    then_body: Callable[..., Any],
    then_inps: Sequence[Any],
    else_body: Callable[..., Any],
    else_inps: Sequence[Any],
) -> list[torch.Tensor]:
    if not (isRunningOnIpu() and isinstance(condition, torch.Tensor)):
        return _results(then_body, then_inps) if condition else _results(else_body, else_inps)
    markers.THEN(condition)
    if_true = _results(then_body, then_inps)
    markers.OTHERWISE(if_true)
    if_false = _results(else_body, else_inps)
    _require_alike("the results of cond's branches", if_true, if_false)
    return list(markers.END_COND(if_false))


def _positions(start: torch.Tensor, size: int, step: int = 1) -> torch.Tensor:
    return start.reshape(()) + torch.arange(0, size, step, device=start.device)


def dynamic_slice(
    tensor: torch.Tensor, dim: int, start: torch.Tensor, size: int, step: int
) -> torch.Tensor:
    return tensor.index_select(dim, _positions(start, size, step))


def dynamic_update(
    input: torch.Tensor, src: torch.Tensor, dim: int, start: torch.Tensor, size: int
) -> torch.Tensor:
    return input.index_copy(dim, _positions(start, size), src)
