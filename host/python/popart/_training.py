"""`popart.TrainingSession`."""

from __future__ import annotations

import copy
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from ipuemu import InvalidError, Options, UnsupportedError, WeightGroup
from ipuemu._builder import Builder as Core
from ipuemu._builder import Model
from ipuemu._library import Array, FilePath

from . import _limits, _names
from ._annotations import CONTEXT, RECOMPUTE
from ._devices import DeviceInfo
from ._enums import (
    AnchorReturnTypeId,
    ExecutionContext,
    GradientTensorTrackingMethod,
    MeanReductionStrategy,
    RecomputationType,
    RecomputeType,
    ReductionType,
    ReplicatedTensorSharding,
)
from ._model_file import ModelFile
from ._optimizers import Optimizer
from ._options import SessionOptions
from ._patterns import Patterns
from ._session import BaseSession
from ._stepio import PyWeightsIO
from ._tensors import DataFlow, InputShapeInfo

_FORWARD_ONLY = "implicitPipeliningFwdOnly"


def _accumulation(options: SessionOptions) -> int:
    if options.accumulationFactor > 1 and not options.enableGradientAccumulation:
        raise InvalidError(
            "enableGradientAccumulation is false, but accumulationFactor > 1: enable it"
        )
    return options.accumulationFactor if options.enableGradientAccumulation else 1


def _automatic_scaling(
    model: Core, options: SessionOptions, optimizer: Optimizer
) -> tuple[str, list[str]]:
    """More settings for the optimiser, and the tensors to track."""
    settings = options.automaticLossScalingSettings
    if not settings.enabled:
        return "", []
    if optimizer.lossScaling().isConst():
        raise InvalidError(
            "With automatic loss scaling the optimizer must have non-const loss scaling"
        )
    tracked = list(settings.toTrackTensors or ())
    if settings.gradientTensorTrackingMethod == GradientTensorTrackingMethod.ConvAndMatmulGradients:
        products = [node for node in model.nodes() if node.op in ("Conv", "MatMul")]
        streamed = {value.name for value in model.inputs() if not value.has_initializer}
        tracked = sorted({name for node in products for name in node.inputs[:2]} - streamed)
    text = (
        f",auto_scale,scale_interval={settings.updatePeriod},scale_edge={settings.binEdgeLocation}"
        f",scale_threshold={settings.thresholdUpperCountProportion}"
    )
    return text, tracked


class TrainingSession(BaseSession):
    """A step makes `batchesPerStep` updates.

    Each variable has a value on the device, a copy on the host that `weightsFromHost` loads, and a
    buffer that `weightsToHost` fills for `readWeights`.
    """

    def __init__(
        self,
        fnModel: Model,
        dataFlow: DataFlow,
        loss: str,
        optimizer: Optimizer,
        deviceInfo: DeviceInfo,
        inputShapeInfo: InputShapeInfo | None = None,
        patterns: Patterns | None = None,
        userOptions: SessionOptions | None = None,
        name: str = "training",
    ) -> None:
        if not isinstance(optimizer, Optimizer):
            raise TypeError(f"the optimizer is one such as popart.SGD(), not {optimizer!r}")
        self._loss = loss
        self._optimizer = copy.deepcopy(optimizer)
        self._host_copies: dict[str, Array] = {}  # where they differ from the model's initializers
        self._read_back: dict[str, Array] = {}
        self._is_loaded = False  # the device has had the host's copies
        self._is_fresh = True  # it has just what was compiled in
        super().__init__(fnModel, dataFlow, deviceInfo, inputShapeInfo, patterns, userOptions)
        schedule, given = self._session.schedule(), self._options
        self._object_to(_limits.frozen_norm_faults(self._model, schedule))
        by_stage = given.autoRecomputation == RecomputationType.Pipeline
        if by_stage and given.enablePipelining and not given.enableExplicitMainLoops:
            self._object_to(_limits.twice_restored_faults(self._model, schedule))

    def _object_to(self, faults: Iterable[str]) -> None:
        for fault in faults:
            _limits.refuse(fault)

    def _complete(self, options: Options) -> Options:
        for value in (*self._model.inputs(), *self._model.outputs()):
            if value.name.startswith(_names.RESERVED):
                raise InvalidError(f"the name '{value.name}' would clash with reserved prefix")
        given = self._options
        self.accumulationFactor = _accumulation(given)
        if given.createImplicitPipeliningFwdOnlyProgram:
            self._check_forward_only()
        text, groups = self._optimizer._settings()
        scaling, tracked = _automatic_scaling(self._model, given, self._optimizer)
        strategy = given.meanAccumulationAndReplicationReductionStrategy
        reduction = given.accumulationAndReplicationReductionType
        if reduction == ReductionType.NoReduction:
            raise InvalidError("accumulationAndReplicationReductionType is Sum or Mean")
        location = given.optimizerStateTensorLocationSettings.location
        sharding = getattr(location, "replicatedTensorSharding", ReplicatedTensorSharding.Off)
        self._check_anchors()
        if self._marks(CONTEXT) - {ExecutionContext.Normal}:
            raise UnsupportedError(
                "every node of the model runs in each micro-batch: leave out executionContext"
            )
        if given.autoRecomputation != RecomputationType.NoRecompute:
            self._check_no_manual_recomputation()
        return replace(
            options,
            variable_weights=bool(self._frozen),
            freeze=self._frozen,
            loss_tensor=self._loss,
            optimizer=f"{text}{scaling},running_mean={strategy == MeanReductionStrategy.Running}",
            groups=[*groups, *self._replica_groups()],
            accumulate=self.accumulationFactor,
            recompute="none" if given.autoRecomputation == RecomputationType.NoRecompute else "all",
            shard_optimizer=sharding == ReplicatedTensorSharding.On,
            sum_gradients=reduction == ReductionType.Sum,
            train_scalars=True,
            convention="popart",
            tracked=tracked,
        )

    def _add_programs(self, model: Core, options: Options) -> None:
        if self._options.createImplicitPipeliningFwdOnlyProgram:
            forward = [each for each in self._streams.anchors() if model.find(each.tensor)]
            batches = options.batches * self.accumulationFactor
            self._session.add_program(
                model, replace(options, anchors=forward, batches=batches, variable_weights=True)
            )

    def _marks(self, annotation: str) -> set[int]:
        outputs = (next(filter(None, node.outputs), "") for node in self._model.nodes())
        given = (self._model.attributes(name).get(annotation) for name in outputs if name)
        return {mark for mark in given if isinstance(mark, int)}

    def _check_no_manual_recomputation(self) -> None:
        phases = getattr(self._options.executionPhaseSettings, "phases", 1)
        if phases < 2 and RecomputeType.Recompute in self._marks(RECOMPUTE):
            _limits.refuse(
                "autoRecomputation is on, and some outputs are marked for recomputation too"
            )

    def _check_forward_only(self) -> None:
        given = self._options
        if not (given.enablePipelining and given.enableGradientAccumulation):
            raise InvalidError(
                "createImplicitPipeliningFwdOnlyProgram needs enablePipelining and "
                "enableGradientAccumulation"
            )
        if given.enableExplicitMainLoops:
            raise InvalidError("createImplicitPipeliningFwdOnlyProgram excludes enableExplicitIR")
        if any(node.op.endswith("Dropout") for node in self._model.nodes()):
            raise UnsupportedError(
                "a forward-only program would not drop as PopART's does: use an InferenceSession"
            )

    def _check_anchors(self) -> None:
        for name in self.dataFlow.anchors():
            is_final = self.dataFlow.art(name).id() == AnchorReturnTypeId.Final
            if name.startswith(_names.UPDATED) and self.accumulationFactor > 1 and not is_final:
                raise UnsupportedError(f"with accumulation, the anchor '{name}' must be Final")
            if self._streams.source(name) is None:
                if self._options.automaticLossScalingSettings.enabled:
                    raise UnsupportedError(f"the anchor '{name}' needs a fixed loss scale")
                self._scalar(name)

    def _scalar(self, name: str) -> float:
        options = self._options
        divides = (
            options.accumulationAndReplicationReductionType == ReductionType.Mean
            and options.meanAccumulationAndReplicationReductionStrategy
            == MeanReductionStrategy.Post
        )
        count = self.accumulationFactor * self.replicationFactor
        return self._optimizer._scalar(name, count if divides else 1)

    def _replica_groups(self) -> Iterator[WeightGroup]:
        for name in self._file.grouped:
            if name == _names.weight_of(name):
                settings = self._file.variable_settings(name)
                size = settings.getRealGroupSize(self.replicationFactor)
                stride = settings.getStride(self.replicationFactor)
                yield WeightGroup(
                    [name], f"replica_group_size={size},replica_group_stride={stride}"
                )

    def run(self, *arguments: Any, **named: Any) -> None:
        """Takes a step's I/O and a debug name, perhaps after the name of another program."""
        handle = named.pop("programHandle", None)
        if arguments and isinstance(arguments[0], str):
            handle, arguments = arguments[0], arguments[1:]
        has_forward = self._options.createImplicitPipeliningFwdOnlyProgram
        if handle is not None and not (has_forward and handle == _FORWARD_ONLY):
            raise InvalidError(
                f"there is no program '{handle}': createImplicitPipeliningFwdOnlyProgram adds "
                f"'{_FORWARD_ONLY}'"
            )
        self._require_prepared("run")
        if not self._is_loaded and any(map(self._is_initializer, self._variables())):
            raise InvalidError("Must call weightsFromHost before run, so that the device has them")
        self._is_fresh = False
        self._session.program = int(handle is not None)
        try:
            super().run(*arguments, **named)
        finally:
            self._session.program = 0

    def loadExecutable(self, filename: FilePath) -> None:
        super().loadExecutable(filename)
        self._is_fresh = False

    def loadEngineAndConnectStreams(self) -> None:
        super().loadEngineAndConnectStreams()
        if self._session is not self._built:  # the file has the numbers that it was exported with
            for each in self._optimizer._hyperparameters():
                if not each.value.isConst():
                    self._session.set_hyperparameter(each.name, each.value.val(), each.group)

    def updateOptimizerFromHost(self, optimizer: Optimizer) -> None:
        self._require_prepared("updateOptimizerFromHost")
        if fault := optimizer._fault_as_replacement(self._optimizer):
            raise InvalidError(f"New optimizer is not a valid replacement. {fault}")
        pairs = zip(optimizer._hyperparameters(), self._optimizer._hyperparameters(), strict=True)
        for new, old in pairs:
            if new.value.val() != old.value.val():
                self._session.set_hyperparameter(new.name, new.value.val(), new.group)
        self._optimizer = copy.deepcopy(optimizer)

    # Weights, running statistics and the optimiser's state.

    def _is_initializer(self, name: str) -> bool:
        value = self._model.find(name)
        return value is not None and value.has_initializer

    def _variables(self) -> list[str]:
        keeps_state = not self._options.disableOptimizerStateTensorStreams
        return [
            name
            for name, port in self._session.weights.items()
            if (keeps_state if port.weight_kind == "optimizer" else self._is_initializer(name))
        ]

    def _host_copy(self, name: str) -> Array:
        if name not in self._host_copies and self._is_initializer(name):
            return self._file.initializer(name)
        if name not in self._host_copies:  # state, which the device alone knows until the first run
            self._host_copies[name] = self._from_device(name)
        return self._host_copies[name]

    def weightsFromHost(self) -> None:
        self._require_prepared("weightsFromHost")
        for name in self._variables():
            is_state = self._session.weights[name].weight_kind == "optimizer"
            is_own = name in self._host_copies or name in self._file.grouped
            if is_state or is_own or not self._is_fresh:
                self._to_device(name, self._host_copy(name))
        self._is_loaded = True

    def buffersFromHost(self) -> None:
        self._require_prepared("buffersFromHost")
        for name in self._options.updatableNamedBuffers:
            self._to_device(name, self._host_copy(name))

    def weightsToHost(self) -> None:
        self._require_prepared("weightsToHost")
        self._read_back = {name: self._from_device(name) for name in self._variables()}

    def _known(self, arrays: Mapping[str, Array]) -> dict[str, Array]:
        variables = set(self._variables())
        return {
            name: array
            for name, array in arrays.items()
            if name in variables or self._is_initializer(name)
        }

    def readWeights(self, weightsIo: PyWeightsIO) -> None:
        for name, buffer in self._known(weightsIo._weights).items():
            values = self._read_back[name] if name in self._read_back else self._host_copy(name)
            self._fill(name, values, buffer)

    def writeWeights(self, weightsIo: PyWeightsIO) -> None:
        written = {name: np.array(each) for name, each in self._known(weightsIo._weights).items()}
        for name, values in written.items():
            old = self._host_copy(name)
            self._check_buffer(name, old, values)
            written[name] = values.reshape(old.shape)
        self._host_copies |= written

    def resetHostWeights(
        self,
        modelProtoOrFilename: Model,
        ignoreWeightsInModelWithoutCorrespondingHostWeight: bool = False,
    ) -> None:
        other = ModelFile.load(modelProtoOrFilename, replicas=1).core
        given = {
            value.name: other.initializer(value.name)
            for value in other.tensors()
            if value.has_initializer
        }
        known = self._known(given)
        for name, values in given.items():
            if name not in known and not ignoreWeightsInModelWithoutCorrespondingHostWeight:
                raise InvalidError(f"resetWeights, no tensor '{name}' in this session")
            old = self._host_copy(name) if name in known else values
            if (old.dtype, old.shape) != (values.dtype, values.shape):
                raise InvalidError(
                    f"Trying to reset weights using tensor with non matching tensor info: '{name}' "
                    f"is {old.dtype} {list(old.shape)}, not {values.dtype} {list(values.shape)}"
                )
        self.writeWeights(PyWeightsIO(known))
        self._is_loaded = False

    def modelToHost(self, fn: FilePath) -> None:
        """Saves the forward model, with the device's weights and the optimiser's state."""
        self._require_prepared("modelToHost")
        if self._is_loaded:
            self.weightsToHost()
            self._host_copies |= self._read_back
        state = [name for name in self._variables() if not self._is_initializer(name)]
        self._file.save(fn, {name: self._host_copy(name) for name in state} | self._host_copies)
