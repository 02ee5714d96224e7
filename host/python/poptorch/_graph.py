"""What the handlers of ATen operators write to, and their registry."""

from __future__ import annotations

import hashlib
import inspect
import itertools
import keyword
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar

import ml_dtypes
import numpy as np
import torch

from ipuemu._builder import Builder
from ipuemu._library import Array, DType, c_dtype

if TYPE_CHECKING:
    from ._scopes import Scope

OPSET = 23
NARROW_FLOATS = (torch.float16, torch.bfloat16)
_CONVOLUTIONS = ("Conv", "ConvTranspose")
_PRODUCTS = ("MatMul", "Gemm", "Attention", "LSTM", "GRU", "RNN", *_CONVOLUTIONS)


class UntranslatableError(Exception):
    """This use of an operator has no translation. The message says what about it."""


@dataclass(frozen=True)
class Value:
    """A tensor of the builder, with the type and shape that PyTorch has worked out."""

    name: str
    dtype: torch.dtype
    shape: tuple[int, ...]

    @property
    def rank(self) -> int:
        return len(self.shape)


@dataclass(frozen=True)
class Place:
    ipu: int | None = None
    stage: int | None = None


Scalar: TypeAlias = bool | int | float
Tensor: TypeAlias = Value | str
Operand: TypeAlias = Value | Scalar
Result: TypeAlias = Tensor | Sequence[Tensor | None]


def numpy_dtype(dtype: torch.dtype) -> DType:
    """Importing ml_dtypes has taught NumPy the name bfloat16."""
    return np.dtype(str(dtype).removeprefix("torch."))


def as_array(tensor: torch.Tensor) -> Array:
    """It shares the memory of a contiguous tensor."""
    plain = tensor.detach().contiguous()
    bits = plain.view(torch.int16) if plain.dtype == torch.bfloat16 else plain
    return np.asarray(bits.numpy()).view(numpy_dtype(plain.dtype))


def as_tensor(array: Array) -> torch.Tensor:
    if array.dtype == ml_dtypes.bfloat16:
        return torch.from_numpy(array.view(np.int16)).view(torch.bfloat16)
    return torch.from_numpy(array)


def wide(dtype: torch.dtype) -> torch.dtype:
    """The type in which PyTorch computes a formula of this one."""
    return torch.float32 if dtype in NARROW_FLOATS else dtype


class Graph:
    """A builder, and the ATen node that is being translated into it."""

    def __init__(self, notes: Sequence[Any], memory_proportions: Mapping[int, float]) -> None:
        self.builder = Builder.create()  # the innermost subgraph's, while one is open
        self.builder.opset = OPSET
        self.notes = notes
        self.place = Place()
        self.scopes: list[tuple[Scope, Iterator[int]]] = []  # with a count of convolutions
        self.name = ""
        self.products: dict[str, str] = {}  # for a tensor, the nearest along first inputs
        self.example: Any = None  # PyTorch's stand-in for the node's result
        self.digest = hashlib.sha256()  # of what the builder's text leaves out
        self._memory_proportions = memory_proportions
        self._kept: list[Any] = []

    @property
    def _first_example(self) -> torch.Tensor:
        return self.example[0] if isinstance(self.example, list | tuple) else self.example

    @property
    def dtype(self) -> torch.dtype:
        return self._first_example.dtype

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self._first_example.shape)

    def enter_scope(self, scope: Scope) -> None:
        self.scopes.append((scope, itertools.count()))

    def _tuning(self, op: str) -> dict[str, object]:
        tuning: dict[str, object] = {
            "__available_memory": self._memory_proportions.get(self.place.ipu or 0)
        }
        for scope, convolutions in self.scopes if op in _CONVOLUTIONS else ():
            tuning |= scope.tuning(next(convolutions))
        return tuning

    def open_subgraph(self, name: str, kept: object = None) -> None:
        self.builder = self.builder.subgraph(name)
        self._kept.append(kept)

    def close_subgraph(self, results: Iterable[Tensor]) -> tuple[Builder, Any]:
        """Gives it, and what was kept when it was opened."""
        inner = self.builder
        for result in results:
            inner.output(self.op("Identity", result))
        assert inner.outer
        self.builder = inner.outer
        return inner, self._kept.pop()

    def checked(self, x: str, example: torch.Tensor) -> str:
        """For a result whose type and shape the user, and not PyTorch, has declared."""
        dtype, shape = self.builder.infer(x)
        if tuple(shape) != example.shape:
            raise UntranslatableError(
                f"whose result has the shape {list(shape)}, and its example {list(example.shape)}"
            )
        return x if dtype == numpy_dtype(example.dtype) else self.cast(x, example.dtype)

    def ops(
        self, op: str, count: int, /, *inputs: Tensor | None, **attributes: object
    ) -> list[str]:
        names = [each.name if isinstance(each, Value) else each or "" for each in inputs]
        self.builder.set_place(self.place.ipu, self.place.stage)
        tuning = self._tuning(op) if op in _PRODUCTS else {}
        outputs = self.builder.node(op, names, tuning | attributes, count, self.name)
        notes = {key: value for key, value in (tuning | attributes).items() if key.startswith("__")}
        self.digest.update(repr((outputs, notes)).encode())
        if op in _PRODUCTS:
            self.products[outputs[0]] = outputs[0]
        elif names and names[0] in self.products:
            self.products[outputs[0]] = self.products[names[0]]
        return outputs

    def annotate(self, output: str, name: str, value: object) -> None:
        self.builder.set_attribute(output, name, value)
        self.digest.update(repr((output, name, value)).encode())

    def op(self, op: str, /, *inputs: Tensor | None, **attributes: object) -> str:
        return self.ops(op, 1, *inputs, **attributes)[0]

    def constant(self, values: object, dtype: torch.dtype) -> str:
        # PyTorch's conversions, by which a half overflows to infinity without a warning.
        source = (
            values
            if isinstance(values, torch.Tensor)
            else torch.from_numpy(np.array(values, order="C"))
        )
        array = as_array(source.to(dtype))
        self.digest.update(array.tobytes())
        self.builder.set_place(self.place.ipu, self.place.stage)
        return self.builder.constant(f"{self.name}/constant", array)

    def ints(self, values: int | Iterable[int]) -> str:
        return self.constant(values if isinstance(values, int) else list(values), torch.int64)

    def cast(self, x: Tensor, dtype: torch.dtype) -> str:
        if isinstance(x, Value) and x.dtype == dtype:
            return x.name
        return self.op("Cast", x, to=c_dtype(numpy_dtype(dtype)))

    def typed(self, x: Operand, dtype: torch.dtype | None = None) -> str:
        """A tensor or a number in this type; by default, in the result's."""
        dtype = dtype or self.dtype
        return self.cast(x, dtype) if isinstance(x, Value) else self.constant(x, dtype)

    def reshape(self, x: Tensor, shape: Iterable[int] | None = None) -> str:
        return self.op("Reshape", x, self.ints(self.shape if shape is None else shape), allowzero=1)

    def expand(self, x: Tensor, shape: Iterable[int] | None = None) -> str:
        return self.op("Expand", x, self.ints(self.shape if shape is None else shape))

    def slice(self, x: Tensor, axis: int, start: int, end: int, step: int = 1) -> str:
        return self.op("Slice", x, *(self.ints([each]) for each in (start, end, axis, step)))


Handler: TypeAlias = Callable[..., Result]
H = TypeVar("H", bound=Handler)

HANDLERS: dict[str, Handler] = {}

# Arguments that change no value, or whose effect shows in the result's type and shape.
_INERT = frozenset(
    [
        "layout",
        "device",
        "pin_memory",
        "memory_format",
        "non_blocking",
        "dtype",
        "copy",
        "implicit",
        "size",
        "shape",
        "sparse_grad",
        "cudnn_enable",
        "sparse",
        "unsafe",
    ]
)


def handles(*names: str) -> Callable[[H], H]:
    """Registers the handler of operators, or of single overloads such as "max.dim" or "conv2d.".

    After the graph it takes, by name, the schema's arguments that it needs. `x` is the first,
    and `from_` is `from`.
    """

    def register(handler: H) -> H:
        HANDLERS.update((name if "::" in name else f"aten::{name}", handler) for name in names)
        return handler

    return register


def handler_of(op: Any) -> Handler | None:
    if not isinstance(op, torch._ops.OpOverload):
        return None
    schema = op._schema
    return HANDLERS.get(f"{schema.name}.{schema.overload_name}") or HANDLERS.get(schema.name)


def apply(g: Graph, op: Any, arguments: Sequence[object], keywords: dict[str, object]) -> Result:
    """An argument that the handler does not take must have its default."""
    handler = handler_of(op)
    assert handler
    taken = inspect.signature(handler).parameters
    given = {}
    for index, formal in enumerate(op._schema.arguments):
        default = formal.default_value if formal.has_default_value() else None
        value = arguments[index] if index < len(arguments) else keywords.get(formal.name, default)
        name = "x" if index == 0 and "x" in taken else formal.name
        name += "_" * keyword.iskeyword(name)
        if name in taken:
            given[name] = value
        elif index > 0 and name not in _INERT and value != default:
            raise UntranslatableError(f"with {name}={value}")
    return handler(g, **given)
