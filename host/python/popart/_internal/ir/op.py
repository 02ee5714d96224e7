"""A class for each operator, such as `AddOp` or `ReshapeInplaceOp`, made when it is first named."""

from __future__ import annotations

from functools import cache

from ipuemu._builder import Node, operators

_TYPES = {"Repeat": "Loop"}
_CLASS_STEMS = {
    "BatchNormalization": "BatchNorm",
    "GroupNormalization": "GroupNorm",
    "Neg": "Negate",
    "OneHot": "Onehot",
    "Sub": "Subtract",
}
_EXPLICIT_TYPES = ("CopyVarUpdate", "HostLoad", "HostStore")


class Op:
    def __init__(self, node: Node) -> None:
        self._node = node

    def opType(self) -> str:
        return _TYPES.get(self._node.op, self._node.op)

    def name(self) -> str:
        return self._node.name

    def inId(self, index: int) -> str:
        return self._node.inputs[index]

    def outId(self, index: int) -> str:
        return self._node.outputs[index]

    def hasVirtualGraphId(self) -> bool:
        return self._node.ipu is not None

    def getVirtualGraphId(self) -> int | None:
        return self._node.ipu

    def __repr__(self) -> str:
        return f"{self.opType()}({', '.join(self._node.inputs)}) -> {self._node.outputs}"


class IpuCopyOp(Op):
    def getSourceIpu(self) -> int | None:
        return self._node.input_ipus[0]

    def getDestIpu(self) -> int | None:
        return self._node.ipu


@cache
def _class(stem: str) -> type[Op]:
    return IpuCopyOp if stem == "IpuCopy" else type(f"{stem}Op", (Op,), {})


def describe(node: Node) -> Op:
    op_type = _TYPES.get(node.op, node.op)
    return _class(_CLASS_STEMS.get(op_type, op_type))(node)


def __getattr__(name: str) -> type[Op]:
    types = [*_EXPLICIT_TYPES, *(op_type for _, op_type in operators())]
    stem = name.removesuffix("Op")
    if stem == name or stem.removesuffix("Inplace") not in (_CLASS_STEMS.get(t, t) for t in types):
        raise AttributeError(f"there is no operator class '{name}'")
    return _class(stem)
