"""Ops over the replicas of one IPU, and `all_reduce` over the IPUs of one replica."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import reduce
from typing import Any, Literal, TypeAlias

from ipuemu._device import choose
from popart import CollectiveOperator, CommGroup, CommGroupType

from ..context import gcg, ipu
from ..replica_grouping import ReplicaGrouping
from ..tensor import Tensor
from ._emit import axis_of, emit, overwrite
from ._transfers import ipu_copy
from ._views import reshape, transpose

__all__ = [
    "CollectiveOps",
    "CommGroup",
    "CommGroupType",
    "all_reduce",
    "all_reduce_identical_grad_inputs",
    "all_reduce_identical_inputs",
    "replica_sharded_slice",
    "replicated_all_gather",
    "replicated_all_reduce",
    "replicated_all_reduce_",
    "replicated_reduce_scatter",
    "replicated_slice",
]

CollectiveOps: TypeAlias = Literal[
    "add", "mean", "mul", "min", "max", "and", "or", "square_add", "local"
]

_OPERATORS = {
    "add": CollectiveOperator.Add,
    "mean": CollectiveOperator.Mean,
    "mul": CollectiveOperator.Mul,
    "min": CollectiveOperator.Min,
    "max": CollectiveOperator.Max,
    "and": CollectiveOperator.LogicalAnd,
    "or": CollectiveOperator.LogicalOr,
    "square_add": CollectiveOperator.SquareAdd,
}
_LOCAL = {"local": CollectiveOperator.Local}  # each replica keeps its own values
_PAIRWISE = {name: name.title() for name in _OPERATORS} | {"mean": "Add", "square_add": "Add"}


def _collective(name: str, t: Tensor, op: str, group: ReplicaGrouping | None) -> Tensor:
    group = group or gcg().ir.replica_grouping()
    attributes: dict[str, Any] = {
        "__collectiveReplicaGrouping": [group.replicas, group.stride, group.group_size],
        "__collectiveOperator": choose("the operator", op, _OPERATORS | _LOCAL),
    }
    return emit(f"ai.graphcore.{name}", t, **attributes)


def replicated_all_reduce(
    t: Tensor, op: CollectiveOps = "add", group: ReplicaGrouping | None = None
) -> Tensor:
    return _collective("ReplicatedAllReduce", t, op, group)


def replicated_all_reduce_(
    t: Tensor, op: CollectiveOps = "add", group: ReplicaGrouping | None = None
) -> Tensor:
    return overwrite(t, replicated_all_reduce(t, op, group))


def replicated_reduce_scatter(
    t: Tensor,
    op: CollectiveOps = "add",
    group: ReplicaGrouping | None = None,
    configure_output_for_replicated_tensor_sharding: bool = False,
) -> Tensor:
    """Each replica gets its share of the flattened result, padded with zeros."""
    share = _collective("ReplicatedReduceScatter", t, op, group)
    share.meta_shape = t.shape if configure_output_for_replicated_tensor_sharding else ()
    return share


def replica_sharded_slice(t: Tensor, group: ReplicaGrouping | None = None) -> Tensor:
    """This replica's flat share of a tensor that all of the group have alike."""
    return replicated_reduce_scatter(t, "local", group, True)


def replicated_all_gather(
    t: Tensor,
    axis: int = 0,
    group: ReplicaGrouping | None = None,
    output_shape: Literal["new_axis", "concat", "meta_shape", "auto"] = "auto",
) -> Tensor:
    """As in PopXL, its gradient is each replica's own part of the result's, and no sum."""
    if output_shape == "meta_shape" or (output_shape == "auto" and t.meta_shape):
        if not t.meta_shape:
            raise ValueError(f"{t} is no share of a tensor, so it has no meta_shape")
        flat = _collective("ReplicatedAllGather", t, "local", group)
        whole = reshape(flat[: math.prod(t.meta_shape)], t.meta_shape)
        whole.meta_shape = ()
        return whole
    is_stacked = choose("output_shape", output_shape, {"new_axis": 1, "concat": 0, "auto": 0})
    size = (group or gcg().ir.replica_grouping()).group_size
    stacked = reshape(_collective("ReplicatedAllGather", t, "local", group), (size, *t.shape))
    if t.rank == 0:
        return stacked
    axis = t.rank if is_stacked and axis == t.rank else axis_of(t, axis)
    beside = transpose(stacked, (*range(1, axis + 1), 0, *range(axis + 1, t.rank + 1)))
    if is_stacked:
        return beside
    return reshape(beside, (*t.shape[:axis], size * t.shape[axis], *t.shape[axis + 1 :]))


def replicated_slice(t: Tensor, axis: int = 0, group: ReplicaGrouping | None = None) -> Tensor:
    """Each member of a group keeps its own part of an axis."""
    size = (group or gcg().ir.replica_grouping()).group_size
    axis = axis_of(t, axis)
    part, rest = divmod(t.shape[axis], size)
    if rest:
        raise ValueError(f"axis {axis} of {t} does not divide among {size} replicas")
    shape = (*t.shape[:axis], part, *t.shape[axis + 1 :])
    parts = reshape(t, (*t.shape[:axis], size, part, *t.shape[axis + 1 :]))
    parts = transpose(parts, (axis, *range(axis), *range(axis + 1, t.rank + 1)))
    return reshape(replicated_reduce_scatter(parts, "local", group), shape)


def all_reduce(
    ts: Sequence[Tensor], ipus: Sequence[int] | None = None, op: CollectiveOps = "add"
) -> list[Tensor]:
    """Combines the tensors on the first of their IPUs, and copies the result to the others."""
    ipus = [t.ipu for t in ts] if ipus is None else ipus
    if not ts or len(ts) != len(ipus):
        raise ValueError(f"there are {len(ts)} tensors and {len(ipus)} IPUs")
    combine = choose("the operator", op, _PAIRWISE)
    home = ipus[0]
    with ipu(home):
        terms = [t if at == home else ipu_copy(t, home, at) for t, at in zip(ts, ipus, strict=True)]
        terms = [t * t for t in terms] if op == "square_add" else terms
        total = reduce(lambda left, right: emit(combine, left, right), terms)
        total = total / len(ts) if op == "mean" else total
    return [total if at == home else ipu_copy(total, at, home) for at in ipus]


def _straight_through(
    values: Sequence[Tensor], surrogates: Sequence[Tensor], ipus: Sequence[int] | None
) -> list[Tensor]:
    results = []
    for value, surrogate, at in zip(
        values, surrogates, ipus or [t.ipu for t in values], strict=True
    ):
        with ipu(at):
            results.append(emit("StraightThrough", value, surrogate))
    return results


def all_reduce_identical_inputs(
    ts: Sequence[Tensor], ipus: Sequence[int] | None = None, op: CollectiveOps = "add"
) -> list[Tensor]:
    """Gives its inputs. Only its gradient reduces."""
    if op == "local" or gcg() is gcg().main_graph:  # which has no gradient
        return list(ts)
    return _straight_through(ts, all_reduce(ts, ipus, op), ipus)


def all_reduce_identical_grad_inputs(
    ts: Sequence[Tensor], ipus: Sequence[int] | None = None, op: CollectiveOps = "add"
) -> list[Tensor]:
    """As `all_reduce`, but each input's gradient is just that of its own result."""
    return _straight_through(all_reduce(ts, ipus, op), ts, ipus)
