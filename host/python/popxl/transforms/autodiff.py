"""Gradient graphs. The library derives them."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from enum import Enum

from ipuemu import InvalidError, UnsupportedError
from ipuemu._builder import Gradient

from ..graph import Graph
from ..ops.call import CallSiteInfo
from ..ops.conditional import ConditionalSiteInfo
from ..tensor import Tensor


class ExpectedConnectionType(Enum):
    Fwd = 0
    FwdGrad = 1


@dataclass(frozen=True)
class ExpectedConnection:
    """An input or an output of a gradient graph: a forward tensor, or its gradient."""

    connection_type: ExpectedConnectionType
    fwd_tensor: Tensor


class GradGraphInfo:
    """A gradient graph, and how it connects to its forward graph."""

    def __init__(self, forward: Graph, gradient: Gradient) -> None:
        def connections(kind: ExpectedConnectionType, ids: list[str]) -> list[ExpectedConnection]:
            return [ExpectedConnection(kind, forward.get_tensor(id)) for id in ids]

        self._gradient = gradient
        self.forward_graph = forward
        self.graph = forward.ir._adopt_graph(gradient.builder, f"{forward.name}_bwd")
        self.expected_inputs = (
            *connections(ExpectedConnectionType.FwdGrad, gradient.provided),
            *connections(ExpectedConnectionType.Fwd, gradient.read),
        )
        self.expected_outputs = (*connections(ExpectedConnectionType.FwdGrad, gradient.required),)

    @property
    def inputs(self) -> tuple[Tensor, ...]:
        return tuple(each.fwd_tensor for each in self.expected_inputs)

    @property
    def outputs(self) -> tuple[Tensor, ...]:
        return tuple(each.fwd_tensor for each in self.expected_outputs)

    def inputs_dict(
        self, fwd_call_info: CallSiteInfo | ConditionalSiteInfo
    ) -> dict[Tensor, Tensor]:
        """The gradient graph's inputs that are forward tensors, with that call's values of them."""
        _require_call_of(self.forward_graph, fwd_call_info)
        return {
            parameter: fwd_call_info.graph_to_parent(expected.fwd_tensor)
            for parameter, expected in zip(self.graph.inputs, self.expected_inputs, strict=True)
            if expected.connection_type is ExpectedConnectionType.Fwd
        }

    def fwd_graph_ins_to_grad_parent_outs(
        self, grad_call_info: CallSiteInfo
    ) -> dict[Tensor, Tensor]:
        """The forward graph's inputs, with that call's gradients of them."""
        _require_call_of(self.graph, grad_call_info)
        return dict(zip(self.outputs, grad_call_info.outputs, strict=False))

    def fwd_parent_ins_to_grad_parent_outs(
        self, fwd_call_info: CallSiteInfo | ConditionalSiteInfo, grad_call_info: CallSiteInfo
    ) -> dict[Tensor, Tensor]:
        """The same, by the tensors that the forward call was passed."""
        _require_call_of(self.forward_graph, fwd_call_info)
        gradients = self.fwd_graph_ins_to_grad_parent_outs(grad_call_info)
        return {fwd_call_info.graph_to_parent(key): value for key, value in gradients.items()}

    def __repr__(self) -> str:
        return (
            f"GradGraphInfo[graph={self.graph}, expected_inputs={self.expected_inputs}, "
            f"expected_outputs={self.expected_outputs}]"
        )


def _require_call_of(graph: Graph, call: CallSiteInfo | ConditionalSiteInfo) -> None:
    if graph not in (
        call.called_graph if isinstance(call, ConditionalSiteInfo) else [call.called_graph]
    ):
        raise TypeError(f"The called graph does not match: {call.called_graph} is not {graph}")


def _ids(graph: Graph, tensors: Iterable[Tensor]) -> list[str]:
    listed = list(tensors)
    graph._require(*listed)
    return [tensor.id for tensor in listed]


def _derive(
    graph: Graph,
    provided: list[str] | None,
    required: list[str] | None,
    known: dict[Graph, GradGraphInfo],
) -> None:
    for callee, is_plain_call in graph._callees.items():
        if is_plain_call and callee not in known:
            # If its gradient is needed at all, the caller's reports what is wrong with it.
            with suppress(InvalidError, UnsupportedError):
                _derive(callee, None, None, known)
    called = [info._gradient for info in known.values()]
    gradient = graph._core.gradient(
        provided, required, called, recompute=graph._is_controlled, follows_popart=True
    )
    known[graph] = GradGraphInfo(graph, gradient)


def autodiff(
    graph: Graph,
    grads_provided: Iterable[Tensor] | None = None,
    grads_required: Iterable[Tensor] | None = None,
    called_graphs_grad_info: Mapping[Graph, GradGraphInfo] | None = None,
    return_all_grad_graphs: bool = False,
) -> GradGraphInfo | dict[Graph, GradGraphInfo]:
    """Builds the graph that turns gradients of `graph`'s outputs into those of its inputs.

    The tensors inside `graph` that this needs join its outputs, also at its existing calls. If a
    repeat or a conditional runs it, they are computed again instead.
    """
    known = dict(called_graphs_grad_info or {})
    provided = _ids(graph, graph.outputs if grads_provided is None else grads_provided)
    required = _ids(graph, graph.inputs if grads_required is None else grads_required)
    _derive(graph, provided, required, known)
    return known if return_all_grad_graphs else known[graph]
