"""A graph of an `Ir`."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, TypeVar

import popart._internal.ir as _ir
from ipuemu._builder import Builder

from . import context
from ._history import Added
from .tensor import Constant, Tensor, Variable

if TYPE_CHECKING:
    from .ir import Ir

T = TypeVar("T", bound=Tensor)


class Graph:
    """While it is entered, new ops and tensors join it."""

    def __init__(self, ir: Ir, core: Builder, name: str) -> None:
        self.ir = ir
        self.name = self.id = name
        self._core = core
        self._pb_graph = _ir.Graph(core)
        self._tensors: dict[str, Tensor] = {}
        self._by_ref_inputs: set[Tensor] = set()
        self._callees: dict[Graph, bool] = {}  # with whether a plain call runs each
        self._is_controlled = False  # a repeat or a conditional runs it
        self._history: list[Added] = []
        self._tile_sets: dict[str, context.TileSet] = {}  # its producer's, or its first reader's
        self._hooks: dict[int, Callable[[_ir.Op], object]] = {}
        self._hook_handles = itertools.count()

    def _adopt(self, id: str, kind: type[T]) -> T:
        tensor = self._tensors[id] = kind(self, id)
        return tensor

    def _editor(self) -> Builder:
        """Ready for the next op."""
        self._core.set_ipu(context._ipu.get())
        return self._core

    @contextmanager
    def _adding(self, *operands: object) -> Iterator[Builder]:
        """Notes the ops that are added inside, and shows them to the hooks."""
        self._require(*operands)
        yield self._editor()
        tile_set = context._tile_set.get()
        for node in self._core.nodes(len(self._history)):
            writes = node.inputs[:1] if node.op == "CopyVarUpdate" else []
            self._history.append(Added(node, context._blocks.get(), writes))
            for id in node.inputs + node.outputs:
                self._tile_sets.setdefault(id, tile_set)
            for hook in list(self._hooks.values()):
                hook(_ir.op.describe(node))

    def register_op_created_hook(self, fn: Callable[[_ir.Op], object]) -> int:
        """`fn` sees each op that joins this graph from now on. Gives a handle to remove it by."""
        handle = next(self._hook_handles)
        self._hooks[handle] = fn
        return handle

    def remove_op_created_hook(self, handle: int) -> None:
        del self._hooks[handle]

    def _require(self, *tensors: object) -> None:
        for tensor in tensors:
            if not isinstance(tensor, Tensor):
                raise TypeError(f"expected a popxl.Tensor, not {tensor!r}: use popxl.constant")
            if tensor not in self:
                raise ValueError(
                    f"{tensor} is not in the current Graph {self.name}: pass it in as an input"
                )

    @property
    def main_graph(self) -> Graph:
        return self.ir.main_graph

    @property
    def tensors(self) -> tuple[Tensor, ...]:
        return tuple(self._tensors.values())

    @property
    def variables(self) -> tuple[Variable, ...]:
        return tuple(tensor for tensor in self if isinstance(tensor, Variable))

    @property
    def constants(self) -> tuple[Constant, ...]:
        return tuple(tensor for tensor in self if isinstance(tensor, Constant))

    @property
    def inputs(self) -> tuple[Tensor, ...]:
        return tuple(self._tensors[id] for id in self._pb_graph.getInputIds())

    @property
    def inputs_by_name(self) -> dict[str, Tensor]:
        return {tensor.name: tensor for tensor in self.inputs}

    @property
    def called_graphs(self) -> list[Graph]:
        return list(self._callees)

    @property
    def outputs(self) -> tuple[Tensor, ...]:
        return tuple(self._tensors[id] for id in self._pb_graph.getOutputIds())

    def get_tensor(self, tensor_id: str) -> Tensor:
        return self._tensors[tensor_id]

    def print_schedule(self) -> str:
        return self._core.text()

    def __iter__(self) -> Iterator[Tensor]:
        return iter(self.tensors)

    def __contains__(self, value: object) -> bool:
        if isinstance(value, str):
            return value in self._tensors
        return isinstance(value, Tensor) and value._graph is self

    def __enter__(self) -> Graph:
        open_graphs = context._graphs.get()
        if open_graphs and open_graphs[-1].ir is not self.ir:
            raise RuntimeError(
                "Trying to create a context for a Graph that is not in the current Ir"
            )
        context._graphs.set((*open_graphs, self))
        return self

    def __exit__(self, *exception: object) -> None:
        context._graphs.set(context._graphs.get()[:-1])

    def __repr__(self) -> str:
        return f"Graph[id={self.id}]"
