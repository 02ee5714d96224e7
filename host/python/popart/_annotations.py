"""The part of `Builder` that reads and writes the attributes of nodes."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from typing import Any, TypeAlias, overload

import numpy as np

from ipuemu import InvalidError
from ipuemu._builder import Builder as Core

from ._enums import CommGroupType, ExecutionContext, RecomputeType
from ._limits import warn
from ._locations import LOCATION, is_off_chip
from ._patterns import is_pattern

Node: TypeAlias = str | Iterable[str]  # one of its outputs, or the set of them

COMM_GROUP = "__collectiveCommGroup"
_IPU = "__ipu_number"
_STAGE = "__pipeline_stage"
_PHASE = "__execution_phase"
RECOMPUTE = "__recompute_output_in_backward_pass"
CONTEXT = "__execution_context"
_PARTIALS = "__partials_type"


class Scope(AbstractContextManager[None]):
    """A context that can be entered any number of times, as PopART's can."""

    def __init__(self, make: Callable[[], AbstractContextManager[None]]) -> None:
        self._make = make
        self._open: list[AbstractContextManager[None]] = []

    def __enter__(self) -> None:
        context = self._make()
        context.__enter__()
        self._open.append(context)

    def __exit__(self, *exception: Any) -> None:
        self._open.pop().__exit__(*exception)


class Annotations:
    def __init__(self, core: Core) -> None:
        self._core = core
        self._scoped: dict[str, object] = {}  # given to every node that is added

    def _node_name(self, node: Node) -> str:
        name = node if isinstance(node, str) else next(iter(node), "")
        if self._core.find(name) is None:
            raise InvalidError(f"Could not find a node with outputs {name}.")
        return name

    def _attributes(self, node: Node) -> dict[str, Any]:
        return self._core.attributes(self._node_name(node))

    def _set(self, node: Node, name: str, value: object) -> None:
        self._core.set_attribute(self._node_name(node), name, value)

    def _get(self, node: Node | None, name: str) -> Any:
        attributes = self._scoped if node is None else self._attributes(node)
        if name not in attributes:
            where = "The current scope" if node is None else "Node"
            raise InvalidError(f"{where} does not have an attribute {name}.")
        return attributes[name]

    def _typed(self, node: Node, name: str, kind: type, *, is_list: bool = False) -> Any:
        value = self._get(node, name)
        items = value if isinstance(value, list) else [value]
        if is_list != isinstance(value, list) or not all(isinstance(each, kind) for each in items):
            wanted = f"a list of {kind.__name__}" if is_list else f"one {kind.__name__}"
            raise InvalidError(f"Node attribute {name} is not {wanted}.")
        return value

    @contextmanager
    def _scoping(self, name: str, value: object) -> Iterator[None]:
        outer = self._scoped
        self._scoped = {**outer, name: value}
        try:
            yield
        finally:
            self._scoped = outer

    def _scope(self, name: str, value: object) -> AbstractContextManager[None]:
        return Scope(partial(self._scoping, name, value))

    def _number(
        self, name: str, node: Node | int | None, value: int
    ) -> AbstractContextManager[None] | None:
        """Annotates a node or, with a number alone, gives a context that annotates new nodes."""
        if node is None or isinstance(node, int | np.integer):
            return self._scope(name, value if node is None else node)
        self._set(node, name, value)
        return None

    @overload
    def virtualGraph(self, nodeOutputNames: Node, value: int = 0) -> None: ...
    @overload
    def virtualGraph(
        self, nodeOutputNames: int | None = None, value: int = 0
    ) -> AbstractContextManager[None]: ...
    def virtualGraph(self, nodeOutputNames: Node | int | None = None, value: int = 0) -> Any:
        """`virtualGraph(tensor, 1)` places its producer; `with virtualGraph(1):` new nodes."""
        return self._number(_IPU, nodeOutputNames, value)

    @overload
    def pipelineStage(self, nodeOutputNames: Node, value: int = 0) -> None: ...
    @overload
    def pipelineStage(
        self, nodeOutputNames: int | None = None, value: int = 0
    ) -> AbstractContextManager[None]: ...
    def pipelineStage(self, nodeOutputNames: Node | int | None = None, value: int = 0) -> Any:
        return self._number(_STAGE, nodeOutputNames, value)

    def executionPhase(self, nodeOutputNames: Node | int | None = None, value: int = 0) -> Any:
        return self._number(_PHASE, nodeOutputNames, value)

    def outputTensorLocation(self, nodeOutputName: Any, value: Any = None) -> Any:
        """For a node's outputs or, with a `TensorLocation` alone, as a context for new nodes."""
        if value is None:
            return self._scope(LOCATION, [int(is_off_chip(nodeOutputName))])
        self._set(nodeOutputName, LOCATION, [int(is_off_chip(value))])
        return None

    def commGroup(self, type: CommGroupType, size: int = 0) -> AbstractContextManager[None]:
        """The group of the collectives that are added, and that name none themselves."""
        return self._scope(COMM_GROUP, [int(type), size])

    def hasVirtualGraph(self) -> bool:
        return _IPU in self._scoped

    def hasPipelineStage(self) -> bool:
        return _STAGE in self._scoped

    def hasExecutionPhase(self) -> bool:
        return _PHASE in self._scoped

    def getVirtualGraph(self, nodeOutputNames: Node | None = None) -> int:
        return int(self._get(nodeOutputNames, _IPU))

    def getPipelineStage(self, nodeOutputNames: Node | None = None) -> int:
        return int(self._get(nodeOutputNames, _STAGE))

    def getExecutionPhase(self, nodeOutputNames: Node | None = None) -> int:
        return int(self._get(nodeOutputNames, _PHASE))

    def setInplacePreferences(self, nodeOutputName: str, prefs: Mapping[str, float]) -> None:
        for variant, priority in prefs.items():
            self._core.prefer_inplace(self._node_name(nodeOutputName), variant, priority)

    def excludePatterns(self, nodeOutputName: str, patternNames: Sequence[str]) -> None:
        for name in patternNames:
            if not is_pattern(name):
                warn(f"excludePatterns names '{name}', which is no pattern")
        if patternNames:
            self._set(nodeOutputName, "__exclude_patterns", patternNames)

    def recomputeOutput(
        self, value: RecomputeType = RecomputeType.Recompute
    ) -> AbstractContextManager[None]:
        return self._scope(RECOMPUTE, value)

    def recomputeOutputInBackwardPass(
        self, nodeOutputNames: Node, value: RecomputeType = RecomputeType.Recompute
    ) -> None:
        self._set(nodeOutputNames, RECOMPUTE, value)

    def getRecomputeOutputInBackwardPass(self, nodeOutputNames: Node) -> bool:
        return bool(self._get(nodeOutputNames, RECOMPUTE) == RecomputeType.Recompute)

    def setPartialsType(self, nodeOutputName: str, partialsType: str) -> None:
        self._set(nodeOutputName, _PARTIALS, partialsType)

    def getPartialsType(self, nodeOutputName: str) -> str:
        return str(self._attributes(nodeOutputName).get(_PARTIALS, "FLOAT"))

    def setAvailableMemoryProportion(
        self, nodeOutputName: Node, availableMemoryProportion: float
    ) -> None:
        if not 0 < availableMemoryProportion <= 1:
            raise InvalidError("availableMemoryProportion must be in (0,1]")
        self._set(nodeOutputName, "__available_memory", float(availableMemoryProportion))

    def setSerializeMatMul(
        self, nodeOutputName: Node, mode: str, factor: int = 0, keep_precision: bool = False
    ) -> None:
        modes = ("input_channels", "reducing_dim", "output_channels", "none")
        if mode not in modes:
            raise InvalidError(f"a product is serialised along one of {modes}, not '{mode}'")
        self._set(nodeOutputName, "__serialize_matmul_mode", mode)
        self._set(nodeOutputName, "__serialize_matmul_factor", factor)
        self._set(nodeOutputName, "__serialize_matmul_precision", keep_precision)

    def schedulePriority(self, value: float) -> AbstractContextManager[None]:
        return self._scope("__schedule_priority", float(value))

    def executionContext(self, value: ExecutionContext) -> AbstractContextManager[None]:
        return self._scope(CONTEXT, value)

    # The model file keeps these, and the emulator ignores them.

    def outlineAttributes(self, value: Mapping[str, str]) -> AbstractContextManager[None]:
        return self._scope("__outline", [word for pair in value.items() for word in pair] or None)

    def setEnableConvDithering(self, nodeOutputName: str, enableConvDithering: int) -> None:
        self._set(nodeOutputName, "__enable_conv_dithering", enableConvDithering)

    # Any attribute.

    def addNodeAttribute(
        self, attributeName: str, attributeValue: object, nodeOutputNames: Node
    ) -> None:
        if self.nodeHasAttribute(attributeName, nodeOutputNames):
            raise InvalidError(f"Node already has attribute {attributeName}.")
        self._set(nodeOutputNames, attributeName, attributeValue)

    def removeNodeAttribute(self, attributeName: str, nodeOutputNames: Node) -> None:
        if not self.nodeHasAttribute(attributeName, nodeOutputNames):
            raise InvalidError(f"Cannot remove attribute {attributeName} as it does not exist.")
        self._core.remove_attribute(self._node_name(nodeOutputNames), attributeName)

    def nodeHasAttribute(self, attributeName: str, nodeOutputNames: Node) -> bool:
        return attributeName in self._attributes(nodeOutputNames)

    def getAllNodeAttributeNames(self, nodeOutputNames: Node) -> list[str]:
        return list(self._attributes(nodeOutputNames))

    def getInt64NodeAttribute(self, attributeName: str, nodeOutputNames: Node) -> int:
        return int(self._typed(nodeOutputNames, attributeName, int))

    def getBoolNodeAttribute(self, attributeName: str, nodeOutputNames: Node) -> bool:
        return bool(self._typed(nodeOutputNames, attributeName, int))

    def getFloatNodeAttribute(self, attributeName: str, nodeOutputNames: Node) -> float:
        return float(self._typed(nodeOutputNames, attributeName, float))

    def getStringNodeAttribute(self, attributeName: str, nodeOutputNames: Node) -> str:
        return str(self._typed(nodeOutputNames, attributeName, str))

    def getInt64VectorNodeAttribute(self, attributeName: str, nodeOutputNames: Node) -> list[int]:
        return list(self._typed(nodeOutputNames, attributeName, int, is_list=True))

    def getFloatVectorNodeAttribute(self, attributeName: str, nodeOutputNames: Node) -> list[float]:
        return list(self._typed(nodeOutputNames, attributeName, float, is_list=True))

    def getStringVectorNodeAttribute(self, attributeName: str, nodeOutputNames: Node) -> list[str]:
        return list(self._typed(nodeOutputNames, attributeName, str, is_list=True))
