"""PopART's Python interface for inference, on emulated IPUs."""

import ipuemu

from ._builder import Builder, DebugContext, defaultAiGraphcoreOpset, defaultAiOnnxOpset
from ._devices import DeviceInfo, DeviceManager
from ._enums import (
    AccumulateOuterFragmentSchedule,
    AdamMode,
    AdaptiveMode,
    AnchorReturnTypeId,
    CollectiveOperator,
    CommGroupType,
    DataType,
    DeviceConnectionType,
    DeviceSelectionCriterion,
    DeviceType,
    ExchangeStrategy,
    ExecutionContext,
    ExecutionPhaseIOSchedule,
    ExecutionPhaseSchedule,
    InitType,
    Instrumentation,
    IrSerializationFormat,
    MeanReductionStrategy,
    MergeVarUpdateType,
    PatternsLevel,
    RecomputationType,
    RecomputeType,
    ReductionType,
    ReplicatedStreamMode,
    ReplicatedTensorSharding,
    SGDAccumulatorAndMomentum,
    SubgraphCopyingStrategy,
    SyncPattern,
    SyntheticDataMode,
    TensorStorage,
    TileSet,
    VirtualGraphMode,
    WeightDecayMode,
)
from ._graphcore_opset import AiGraphcore
from ._logging import getLogger
from ._onnx_opsets import AiOnnx
from ._options import SessionOptions
from ._patterns import Patterns
from ._session import InferenceSession, OutOfMemoryException, TrainingSession
from ._settings import (
    SGD,
    AccumulateOuterFragmentSettings,
    Adam,
    Adaptive,
    BatchSerializationSettings,
    ClipNormSettings,
    ConstSGD,
    ExecutionPhaseSettings,
    Optimizer,
    OptimizerValue,
    TensorLocation,
    TensorLocationSettings,
)
from ._stepio import IStepIO, PyStepIO, PyStepIOCallback, PyWeightsIO
from ._tensors import (
    AnchorReturnType,
    CommGroup,
    DataFlow,
    InputSettings,
    InputShapeInfo,
    TensorInfo,
)

__all__ = [
    "SGD",
    "AccumulateOuterFragmentSchedule",
    "AccumulateOuterFragmentSettings",
    "Adam",
    "AdamMode",
    "Adaptive",
    "AdaptiveMode",
    "AiGraphcore",
    "AiOnnx",
    "AnchorReturnType",
    "AnchorReturnTypeId",
    "BatchSerializationSettings",
    "Builder",
    "ClipNormSettings",
    "CollectiveOperator",
    "CommGroup",
    "CommGroupType",
    "ConstSGD",
    "DataFlow",
    "DataType",
    "DebugContext",
    "DeviceConnectionType",
    "DeviceInfo",
    "DeviceManager",
    "DeviceSelectionCriterion",
    "DeviceType",
    "ExchangeStrategy",
    "ExecutionContext",
    "ExecutionPhaseIOSchedule",
    "ExecutionPhaseSchedule",
    "ExecutionPhaseSettings",
    "IStepIO",
    "InferenceSession",
    "InitType",
    "InputSettings",
    "InputShapeInfo",
    "Instrumentation",
    "IrSerializationFormat",
    "MeanReductionStrategy",
    "MergeVarUpdateType",
    "Optimizer",
    "OptimizerValue",
    "OutOfMemoryException",
    "Patterns",
    "PatternsLevel",
    "PyStepIO",
    "PyStepIOCallback",
    "PyWeightsIO",
    "RecomputationType",
    "RecomputeType",
    "ReductionType",
    "ReplicatedStreamMode",
    "ReplicatedTensorSharding",
    "SGDAccumulatorAndMomentum",
    "SessionOptions",
    "SubgraphCopyingStrategy",
    "SyncPattern",
    "SyntheticDataMode",
    "TensorInfo",
    "TensorLocation",
    "TensorLocationSettings",
    "TensorStorage",
    "TileSet",
    "TrainingSession",
    "VirtualGraphMode",
    "WeightDecayMode",
    "defaultAiGraphcoreOpset",
    "defaultAiOnnxOpset",
    "getLogger",
    "popart_exception",
    "popart_internal_exception",
    "poplar_exception",
    "reservedGradientPrefix",
    "versionString",
]
__version__ = f"3.4.0+ipuemu.{ipuemu.__version__}"

popart_exception = popart_internal_exception = poplar_exception = ipuemu.Error


def versionString() -> str:
    return __version__


def reservedGradientPrefix() -> str:
    return "Gradient___"
