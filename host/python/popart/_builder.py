"""`popart.Builder`."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ipuemu import InvalidError, UnsupportedError
from ipuemu._builder import Builder as Core
from ipuemu._builder import Model, Value, check_custom_version
from ipuemu._library import Array, FilePath

from ._annotations import COMM_GROUP, Annotations, Node, Scope
from ._enums import DataType, RecomputeType, ReplicatedStreamMode
from ._graphcore_opset import AiGraphcore
from ._meanings import opposite_side
from ._model_file import EXCHANGE_STRATEGY, REPLICATION, STREAM_MODE, ModelFile
from ._onnx_opsets import AiOnnx
from ._tensors import InputSettings, TensorInfo, data_type, numpy_type
from ._variables import VariableSettings

defaultAiOnnxOpset = 10
defaultAiGraphcoreOpset = 1


class DebugContext:
    def __init__(self, name: str = "") -> None:
        self._name = name

    def __str__(self) -> str:
        return self._name


def _opset(version: int) -> Any:
    return property(lambda builder: builder._use_opset(version))


class Builder(Annotations):
    """Builds an ONNX model, or extends one. The first opset that is used is the model's."""

    def __init__(
        self,
        modelProtoOrFilename: Model | None = None,
        opsets: Mapping[str, int] | None = None,
        builderCore: Core | None = None,
    ) -> None:
        model = modelProtoOrFilename
        self._file = (
            ModelFile(builderCore or Core.create()) if model is None else ModelFile.load(model)
        )
        super().__init__(self._file.core)
        self._main = self
        self._has_opset = model is not None
        self._settings: dict[str, Array] = {}  # the values of short Constant nodes
        self._from_parent: dict[str, int] = {}  # each with the number of own inputs before it
        # (Node, attribute) that only spell out PopART's meaning, so that a script may yet add them.
        self._implied: set[tuple[str, str]] = set()
        self._has_narrow_indices = False
        opsets = opsets or {}
        if opsets.get("ai.graphcore", 1) != 1:
            raise InvalidError("ai.graphcore has only the opset 1")
        if "ai.onnx" in opsets:
            self._use_opset(opsets["ai.onnx"])

    def _use_opset(self, version: int) -> AiOnnx:
        if self._main._has_opset and version != self._core.opset:
            raise InvalidOpset(
                f"Invalid opset 'aiOnnxOpset{version}' selected. Opset for domain ai.onnx already "
                f"defined as {self._core.opset}"
            )
        if not self._main._has_opset:
            self._main._core.opset = version
            self._main._has_opset = True
        return AiOnnx(self, version)

    @property
    def aiOnnx(self) -> AiOnnx:
        return self._use_opset(self._core.opset if self._main._has_opset else defaultAiOnnxOpset)

    aiOnnxOpset6: AiOnnx = _opset(6)
    aiOnnxOpset7: AiOnnx = _opset(7)
    aiOnnxOpset8: AiOnnx = _opset(8)
    aiOnnxOpset9: AiOnnx = _opset(9)
    aiOnnxOpset10: AiOnnx = _opset(10)
    aiOnnxOpset11: AiOnnx = _opset(11)

    @property
    def aiGraphcore(self) -> AiGraphcore:
        return AiGraphcore(self)

    aiGraphcoreOpset1 = aiGraphcore

    def _node(
        self,
        op: str,
        inputs: Sequence[str],
        attributes: Mapping[str, object],
        context: object,
        output_count: int = 1,
    ) -> list[str]:
        group = attributes.get(COMM_GROUP) or self._scoped.get(COMM_GROUP)
        attributes = {**attributes, **self._scoped, COMM_GROUP: group}
        return self._core.node(op, inputs, attributes, output_count, str(context or ""))

    def customOp(
        self,
        opName: str,
        opVersion: int,
        domain: str,
        inputs: Sequence[str],
        attributes: Mapping[str, object],
        numOutputs: int = 1,
        name: str = "",
    ) -> list[str]:
        """Any operator that ipuemu has, or that `ipuemu.load_operators` has added."""
        check_custom_version(domain, opName, opVersion)
        return self._node(f"{domain or 'ai.onnx'}.{opName}", inputs, attributes, name, numOutputs)

    def addNodeAttribute(
        self, attributeName: str, attributeValue: object, nodeOutputNames: Node
    ) -> None:
        node = self._node_name(nodeOutputNames)
        if (node, attributeName) in self._implied:
            self._implied.remove((node, attributeName))
            is_pad = attributeName == "auto_pad"
            value = opposite_side(attributeValue) if is_pad else attributeValue
            self._set(node, attributeName, value)
        else:
            super().addNodeAttribute(attributeName, attributeValue, node)

    def reshape_const(
        self, aiOnnx: AiOnnx, args: Sequence[str], shape: Iterable[int], debugContext: object = ""
    ) -> str:
        sizes = aiOnnx.constant(np.array(list(shape), np.int64), f"{debugContext}_const")
        return str(aiOnnx.reshape([args[0], sizes], debugContext))

    def checkpointOutput(self, nodeOutputNames: Sequence[str]) -> list[str]:
        with self.recomputeOutput(RecomputeType.Checkpoint):
            return [self.aiGraphcore.nop([name]) for name in nodeOutputNames]

    # Inputs and outputs.

    def addInputTensor(
        self,
        *arguments: Any,
        tensorInfo: TensorInfo | None = None,
        dataType: str | None = None,
        shape: Iterable[int] | None = None,
        settings: InputSettings | None = None,
        debugContext: object = "",
        debugPrefix: str = "",
    ) -> str:
        """Takes a `TensorInfo`, or a type and a shape; then `InputSettings` and a name, if any."""
        rest = list(arguments)
        if tensorInfo is None and dataType is None and rest and isinstance(rest[0], TensorInfo):
            tensorInfo = rest.pop(0)
        if tensorInfo is None:
            dataType = rest.pop(0) if dataType is None and rest else dataType
            shape = rest.pop(0) if shape is None and rest else shape
            if dataType is None or shape is None:
                raise TypeError("addInputTensor takes a TensorInfo, or a type and a shape")
            tensorInfo = TensorInfo(dataType, shape)
        if rest and isinstance(rest[0], InputSettings):
            settings = rest.pop(0)
        name = str(rest.pop(0) if rest else debugContext or debugPrefix)
        name = self._core.input(name, numpy_type(tensorInfo.dataType()), tensorInfo.shape())
        if settings and settings.replicatedStreamMode() == ReplicatedStreamMode.Broadcast:
            self._file.metadata[STREAM_MODE + name] = str(int(ReplicatedStreamMode.Broadcast))
        if settings and settings.exchangeStrategy():
            self._file.metadata[EXCHANGE_STRATEGY + name] = str(int(settings.exchangeStrategy()))
        return name

    def addUntypedInputTensor(self, debugContext: object = "") -> str:
        if self._main is self:
            raise InvalidError("only a subgraph's inputs may be untyped: use addInputTensor")
        return self._core.input(str(debugContext), None, ())

    def addInitializedInputTensor(
        self,
        initVal: ArrayLike,
        *arguments: object,
        variableSettings: VariableSettings | None = None,
        debugContext: object = "",
        debugPrefix: str = "",
    ) -> str:
        """Takes `VariableSettings` and a name, if any."""
        rest = list(arguments)
        if rest and isinstance(rest[0], VariableSettings):
            variableSettings, rest = rest[0], rest[1:]
        settings = variableSettings or VariableSettings()
        name = str(rest[0] if rest else debugContext or debugPrefix)
        # Until the number of replicas is known, so is not whether the first axis counts groups.
        replicas = int(self._file.metadata.get(REPLICATION, 1))
        if replicas > 1 and settings.getGroupCount(replicas) > 1:
            values = np.array(initVal)
            settings.shapeOnReplica(values.shape, replicas, name)
            name = self._core.variable(name, values[0])
            self._file.grouped[name] = values
        else:
            name = self._core.variable(name, initVal)
        self._file.set_variable_settings(name, settings)
        return name

    def embedReplicationFactor(self, replicationFactor: int) -> None:
        self._file.metadata[REPLICATION] = str(replicationFactor)

    def addInputTensorFromParentGraph(self, tensorId: str) -> None:
        """A subgraph may read whatever is around it, but a call may pass another tensor for it."""
        outer = self._core.outer
        while outer and not outer.find(tensorId):
            outer = outer.outer
        if outer is None:
            raise InvalidError(f"no graph around this one has a tensor named '{tensorId}'")
        self._from_parent.setdefault(tensorId, len(self._core.inputs()))

    def addOutputTensor(self, outputName: str) -> None:
        self._core.output(outputName)

    # Queries.

    def _value(self, id: str) -> Value:
        """What is declared, which may leave sizes open, or else what can be worked out."""
        value = self._core.find(id)
        if value is None or value.dtype is None or value.shape is None:
            return Value(id, *self._core.infer(id), has_initializer=False, ipu=None)
        return value

    def getTensorShape(self, id: str) -> list[int]:
        return list(self._value(id).shape or ())

    def getTensorDataType(self, id: str) -> DataType:
        return data_type(self._value(id).dtype)

    def getTensorDtypeString(self, id: str) -> str:
        return self.getTensorDataType(id).value

    def hasValueInfo(self, id: str) -> bool:
        try:
            self._value(id)
        except (InvalidError, UnsupportedError):
            return False
        return True

    def isInitializer(self, id: str) -> bool:
        value = self._core.find(id)
        return value is not None and value.has_initializer

    def getInputTensorIds(self) -> list[str]:
        return [value.name for value in self._core.inputs()]

    def getOutputTensorIds(self) -> list[str]:
        return [value.name for value in self._core.outputs()]

    def getValueTensorIds(self) -> list[str]:
        return [name for node in self._core.nodes() for name in node.outputs if name]

    def getTrainableTensorIds(self) -> list[str]:
        return [value.name for value in self._core.tensors() if value.has_initializer]

    # Names and subgraphs.

    def pushNameScope(self, name: str) -> None:
        self._core.push_scope(name)

    def popNameScope(self) -> None:
        self._core.pop_scope()

    @contextmanager
    def _naming(self, name: str) -> Iterator[None]:
        self.pushNameScope(name)
        try:
            yield
        finally:
            self.popNameScope()

    def nameScope(self, name: str) -> AbstractContextManager[None]:
        return Scope(partial(self._naming, name))

    def getNameScope(self, name: str = "") -> str:
        return self._core.scope + name

    def setGraphName(self, name: str) -> None:
        """Has no effect: graphs keep the names that they were made with."""

    def createSubgraphBuilder(self) -> Builder:
        subgraph = Builder(builderCore=self._core.subgraph(""))
        subgraph._main = self._main
        return subgraph

    # Files.

    def _settled(self) -> ModelFile:
        """A model without ONNX operators so far is saved under the default opset."""
        if not self._main._has_opset:
            self._main._core.opset = defaultAiOnnxOpset
        return self._file

    def getModelProto(self) -> bytes:
        return self._settled().to_bytes()

    def saveModelProto(self, filename: FilePath) -> None:
        self._settled().save(filename)

    def saveInitializersExternally(self, ids: Iterable[str], filename: FilePath) -> None:
        self._file.store_externally(ids, filename)


class InvalidOpset(InvalidError, RuntimeError):
    """PopART raises a RuntimeError for this."""
