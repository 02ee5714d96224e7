"""`popart.InferenceSession`, and what it shares with `TrainingSession`."""

from __future__ import annotations

import copy
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from ipuemu import DoesNotFitError, InvalidError, Options, Session, UnsupportedError
from ipuemu._builder import Builder as Core
from ipuemu._builder import Model
from ipuemu._errors import option_names
from ipuemu._library import Array, FilePath

from . import _limits, _locations, _names, _reports, _rewrites
from ._devices import DeviceInfo
from ._enums import AnchorReturnTypeId, DeviceType, Instrumentation, IrSerializationFormat
from ._limits import check_layout, warn
from ._model_file import ModelFile
from ._options import OPTION_NAMES, SessionOptions
from ._patterns import Patterns
from ._stepio import PyStepIO, PyStepIOCallback, PyWeightsIO
from ._streams import Streams, with_synthetic_inputs
from ._tensors import DataFlow, InputShapeInfo, TensorInfo, numpy_type

_SEED_PORT = "Random___seed"  # only a model that draws numbers has it


class OutOfMemoryException(DoesNotFitError):
    def __init__(self, message: str, summary: str = "") -> None:
        super().__init__(message)
        self._summary = summary

    def getSummaryReport(self) -> str:
        return self._summary

    def getProfilePath(self) -> str:
        return ""


@contextmanager
def explaining_overflow(session: Session) -> Iterator[None]:
    try:
        yield
    except DoesNotFitError as error:
        raise OutOfMemoryException(str(error), _reports.summary(session.report())) from None


def open_session(model: Core | Path, device: DeviceInfo, options: Options) -> Session:
    if not isinstance(device, DeviceInfo):
        raise InvalidError("Must pass a valid deviceInfo to a popart.Session")
    # PopART's CPU device has no tiles to overflow.
    allow_oom = options.allow_oom or device.type == DeviceType.Cpu
    return Session(model, device._device, replace(options, allow_oom=allow_oom))


def _executable_path(filename: FilePath) -> Path:
    path = Path(filename).expanduser()
    return path / "executable.ipux" if path.is_dir() else path


class BaseSession:
    """The constructor builds the IR. `prepareDevice` checks IPU numbers, compiles and loads."""

    accumulationFactor = 1
    _early_seed: int | None = None  # set before there was a device to hold it

    @option_names(OPTION_NAMES)
    def __init__(
        self,
        fnModel: Model,
        dataFlow: DataFlow,
        deviceInfo: DeviceInfo,
        inputShapeInfo: InputShapeInfo | None,
        patterns: Patterns | None,
        userOptions: SessionOptions | None,
    ) -> None:
        self.dataFlow = copy.copy(dataFlow)
        self._options = copy.copy(userOptions or SessionOptions())
        self._device = deviceInfo
        options = self._options._for_compiler()
        self.replicationFactor = options.replicas
        self._file = ModelFile.load(fnModel, options.replicas)
        self._model = self._file.core
        self._object_to(_limits.operator_faults(self._model))
        if options.pipeline:
            self._object_to(_limits.pipelined_call_faults(self._model))
        self._object_to(_locations.exchange_faults(self._options, self._file, dataFlow))
        infos = (inputShapeInfo or InputShapeInfo())._infos
        streamed = [value.name for value in self._model.inputs() if not value.has_initializer]
        shapes = {tensor: tuple(infos[tensor].shape()) for tensor in streamed if tensor in infos}
        mode = self._options.syntheticDataMode
        self._streams = Streams(self._file, dataFlow, options.replicas, is_synthetic=bool(mode))
        self._frozen = streamed if mode else []  # variables that only the compiled model has
        compiled = with_synthetic_inputs(self._model, mode, shapes) if mode else self._model
        compiled = self._rewritten(compiled)
        options = replace(
            options,
            anchors=self._streams.anchors(),
            shapes={} if mode else shapes,
            batches=dataFlow.batchesPerStep(),
            patterns=str(patterns or Patterns()),
            variable_weights=options.variable_weights or bool(mode or self._file.grouped),
        )
        if isinstance(deviceInfo, DeviceInfo):
            options = self._with_locations(options, compiled)
        self._session = open_session(compiled, deviceInfo, self._complete(options))
        self._built = self._session  # which knows the IR, also after loadExecutable
        self._add_programs(compiled, options)
        self._is_prepared = self._has_run = False
        schedule = self._session.schedule()
        if not schedule:
            self._object_to(_limits.anchor_faults(self._model, dataFlow.anchors()))
        if options.placement == "auto":
            _limits.check_spread(schedule, deviceInfo.numIpus // options.replicas)
        made = (name for op in schedule for name in op.outputs)
        if options.batch_slices > 1 and not any("/slice" in name for name in made):
            _limits.warn_unmodelled("batchSerializationSettings, for which no node is suited,")
        if options.pipeline:
            self._check_depth()

    def _object_to(self, faults: Iterable[str]) -> None:
        for fault in faults:
            warn(fault)

    def _rewritten(self, model: Core) -> Core:
        if self._options.groupNormStridedChannelGrouping:
            model = _rewrites.with_flag(
                model, "ai.graphcore", "GroupNormalization", "strided_groups"
            )
        if self._options.enableNonStableSoftmax:
            model = _rewrites.with_flag(model, "ai.onnx", "Softmax", "__non_stable")
        gradients = [name for name in self.dataFlow.anchors() if name.startswith(_names.GRADIENT)]
        subjects = {name.removeprefix(_names.GRADIENT) for name in gradients}
        if constants := _rewrites.constants_among(model, subjects):
            self._frozen += constants
            model = _rewrites.with_initializers_for(model, constants)
        return model

    def _with_locations(self, options: Options, model: Core) -> Options:
        device = self._device._device
        if options.placement != "off":  # PopART has IO tiles only with virtual graphs
            options = replace(options, io_tiles=_locations.io_tiles(self._options, device.tiles))
        ipus = max(device.ipus // options.replicas, 1)
        if options.placement == "auto" and self._options.virtualGraphSplitRatios:
            _locations.split_by_ratios(model, self._options.virtualGraphSplitRatios, ipus)
            options = replace(options, placement="manual")
        return _locations.with_locations(options, self._options, model, ipus)

    def _check_depth(self) -> None:
        """The library would run a shorter pipeline, but scripts expect PopART's refusal."""
        stages = 1 + max((op.stage or 0 for op in self._session.schedule()), default=0)
        accumulates = self._options.enableGradientAccumulation
        name = "gradient accumulation factor" if accumulates else "batchesPerStep"
        depth = self.accumulationFactor if accumulates else self.dataFlow.batchesPerStep()
        if depth < stages:
            raise InvalidError(
                f"For pipelining, depth ({name}) must equal at least the number of pipeline "
                f"stages: use {stages} or more, not {depth}"
            )

    def _complete(self, options: Options) -> Options:
        """Adds what belongs to this kind of session."""
        raise NotImplementedError

    def _add_programs(self, model: Core, options: Options) -> None:
        """`options` are still those of inference."""

    @staticmethod
    def _check_buffer(name: str, values: Array, buffer: Array) -> None:
        check_layout(name, buffer)
        if (buffer.dtype, buffer.size) != (values.dtype, values.size):
            raise InvalidError(
                f"weight '{name}' is {values.dtype} {list(values.shape)}, and its buffer is "
                f"{buffer.dtype} {list(buffer.shape)}"
            )

    def _to_device(self, name: str, values: Array) -> None:
        settings = self._file.variable_settings(name)
        self._session.write_weight(name, settings._spread(values, self.replicationFactor))

    def _from_device(self, name: str) -> Array:
        values = self._session.read_weight(name)
        return self._file.variable_settings(name)._collect(values, self.replicationFactor)

    def _fill(self, name: str, values: Array, buffer: Array) -> None:
        """`values` are the host's, which has one for each group of replicas."""
        settings, replicas = self._file.variable_settings(name), self.replicationFactor
        if settings.numReplicasReturningVariable(replicas) > settings.getGroupCount(replicas):
            unit = settings.shapeOnReplica(values.shape, replicas, name)
            values = np.broadcast_to(settings._spread(values, replicas), (replicas, *unit))
        self._check_buffer(name, values, buffer)
        buffer[...] = values.reshape(buffer.shape)

    def updateExternallySavedTensorLocations(
        self, fromLocation: FilePath, toLocation: FilePath
    ) -> None:
        self._file.move_external(fromLocation, toLocation)

    def getInfo(self, id: str) -> TensorInfo:
        if source := self._streams.source(id):
            return TensorInfo(*self._built.tensor(source))
        return TensorInfo("FLOAT16" if id.endswith("FLOAT16") else "FLOAT", [])

    def initAnchorArrays(self) -> dict[str, Array]:
        """Each is [batches, accumulation, replicas, ...], without factors of 1."""
        arrays = {}
        for tensor in self.dataFlow.anchors():
            info, art = self.getInfo(tensor), self.dataFlow.art(tensor)
            is_each = art.id() in (AnchorReturnTypeId.All, AnchorReturnTypeId.EveryN)
            factors = (
                art._returns(self.dataFlow.batchesPerStep()),
                self.accumulationFactor if is_each else 1,
                self.replicationFactor,
            )
            shape = (*(factor for factor in factors if factor != 1), *info.shape())
            arrays[tensor] = np.zeros(shape, numpy_type(info.dataType()))
        return arrays

    def _scalar(self, name: str) -> float:
        raise InvalidError(f"the anchor '{name}' is an optimiser's, and needs a TrainingSession")

    @option_names(OPTION_NAMES)
    def prepareDevice(self, loadEngine: bool = True) -> None:
        with explaining_overflow(self._session):
            if not self._options.compileEngine:
                self._session.compile()
            elif loadEngine and self._device.type != DeviceType.OfflineIpu:
                self.loadEngineAndConnectStreams()
            else:
                self._session.check_memory()
        self._is_prepared = True

    def loadEngineAndConnectStreams(self) -> None:
        self._session.prepare()
        self._device.attach()
        if self._early_seed is not None:
            self._session.seed, self._early_seed = self._early_seed, None

    def _require_prepared(self, action: str) -> None:
        if not self._is_prepared:
            raise InvalidError(f"Must call prepareDevice before {action}")

    def run(self, stepio: PyStepIO | PyStepIOCallback, debugName: str = "") -> None:
        self._require_prepared("run")
        if isinstance(stepio, PyStepIOCallback):
            prefetch = self._options.enablePrefetchDatastreams
            self._streams.run_callbacks(self._session, stepio, prefetch=prefetch)
        elif isinstance(stepio, PyStepIO):
            self._streams.run(self._session, stepio, self._scalar)
        else:
            raise TypeError(f"run takes a PyStepIO or a PyStepIOCallback, not {stepio!r}")
        self._has_run = True

    def setRandomSeed(self, seedValue: int) -> None:
        if self._is_prepared:
            self._session.seed = seedValue
            return
        if _SEED_PORT in self._session.weights:
            warn("setRandomSeed comes before prepareDevice")
        self._early_seed = seedValue

    def getRandomSeed(self) -> int:
        self._require_prepared("getRandomSeed")
        return self._session.seed

    def getRNGState(self) -> list[int]:
        """The seed is all the state that there is."""
        self._require_rng_state("getRNGState")
        return list(divmod(self._session.seed, 2**32))

    def setRNGState(self, rngValue: Sequence[int]) -> None:
        self._require_rng_state("setRNGState")
        if len(rngValue) != 2:
            raise InvalidError("setRNGState takes the two words that getRNGState gave")
        self._session.seed = int(rngValue[0]) * 2**32 + int(rngValue[1])

    def _require_rng_state(self, action: str) -> None:
        self._require_prepared(action)
        if not self._options.enableLoadAndOffloadRNGState:
            raise InvalidError(f"{action} needs the option enableLoadAndOffloadRNGState")

    def compileAndExport(self, filename: FilePath) -> None:
        """Writes ipuemu's own executable, which `ipuemu run` takes."""
        if self._device.type in (DeviceType.IpuModel, DeviceType.Cpu):
            warn("compileAndExport needs an offline or an acquired device")
        path = _executable_path(filename)
        path.parent.mkdir(parents=True, exist_ok=True)
        with explaining_overflow(self._session):
            self._session.check_memory()
        self._session.save(path)

    def loadExecutable(self, filename: FilePath) -> None:
        """Takes what `compileAndExport` wrote for the same model and options."""
        if self._is_prepared:
            raise InvalidError("loadExecutable comes before prepareDevice")
        loaded = open_session(_executable_path(filename), self._device, Options())
        for kind in ("inputs", "outputs", "weights"):
            own, other = getattr(self._built, kind), getattr(loaded, kind)
            for name in sorted(own.keys() | other.keys()):
                if own.get(name) != other.get(name):
                    raise InvalidError(
                        f"{filename} differs from this session in '{name}', among its {kind}: "
                        "export it again, with this model and these options"
                    )
        self._session = loaded

    # Figures.

    def getCycleCount(self, id: str = "") -> int:
        """The modelled cycles of a step; with "inner_ipu_K", those in which IPU K is not idle."""
        counter = Instrumentation.Inner if id else Instrumentation.Outer
        if not self._options.instrumentWithHardwareCycleCounter:
            warn("getCycleCount needs the option instrumentWithHardwareCycleCounter")
        elif counter not in (self._options.hardwareInstrumentations or {Instrumentation.Outer}):
            warn(f"this count needs {counter.name} among hardwareInstrumentations")
        elif not self._has_run:
            warn("getCycleCount comes before the first run")
        report = self._session.report()
        step = int(report["modelled"]["step_cycles"])
        counts = {f"inner_ipu_{ipu['ipu']}": step - ipu["idle_cycles"] for ipu in report["ipus"]}
        if id and id not in counts:
            raise InvalidError(f"Invalid id for cycle counter, '{id}': use one of {list(counts)}")
        return int(counts.get(id, step))

    def getSummaryReport(self, resetProfile: bool = True) -> str:
        return _reports.summary(self._session.report())

    def getReport(self) -> dict[str, Any]:
        """ipuemu's JSON report, where PopART gives one of the `pva` library."""
        return self._session.report()

    def _serializeIr(self, format: IrSerializationFormat = IrSerializationFormat.JSON) -> str:
        return _reports.schedule_json(self._built)


class InferenceSession(BaseSession):
    def __init__(
        self,
        fnModel: Model,
        dataFlow: DataFlow,
        deviceInfo: DeviceInfo,
        inputShapeInfo: InputShapeInfo | None = None,
        patterns: Patterns | None = None,
        userOptions: SessionOptions | None = None,
        name: str = "inference",
    ) -> None:
        if dataFlow.nAnchors() == 0:
            raise InvalidError("User must specify anchor tensors when in inference mode")
        super().__init__(fnModel, dataFlow, deviceInfo, inputShapeInfo, patterns, userOptions)
        self._written = dict(self._file.grouped)  # on the host, until weightsFromHost

    def _complete(self, options: Options) -> Options:
        if self._options.enableGradientAccumulation:
            raise UnsupportedError("enableGradientAccumulation is only available when training")
        return options

    # Weights. They are loaded with the program, and no step changes them.

    def weightsFromHost(self) -> None:
        self._require_prepared("weightsFromHost")
        self._load(self._written)

    def buffersFromHost(self) -> None:
        self._require_prepared("buffersFromHost")
        self._load(self._options.updatableNamedBuffers)

    def loadEngineAndConnectStreams(self) -> None:
        super().loadEngineAndConnectStreams()
        self._load(self._file.grouped)

    def _load(self, names: Iterable[str]) -> None:
        for name in names:
            if name in self._written and name in self._session.weights:
                self._to_device(name, self._written[name])

    def weightsToHost(self) -> None:
        self._require_prepared("weightsToHost")
        for name in self._written.keys() & self._session.weights.keys():
            self._written[name] = self._from_device(name)

    def _host_copy(self, name: str) -> Array:
        return self._written[name] if name in self._written else self._model.initializer(name)

    def readWeights(self, weightsIo: PyWeightsIO) -> None:
        for name, buffer in weightsIo._weights.items():
            self._fill(name, self._host_copy(name), buffer)

    def writeWeights(self, weightsIo: PyWeightsIO) -> None:
        if self._options.constantWeights:
            raise InvalidError("Cannot call writeWeights when constantWeights is set")
        written = {}
        for name, buffer in weightsIo._weights.items():
            old = self._host_copy(name)
            self._check_buffer(name, old, buffer)
            written[name] = np.array(buffer).reshape(old.shape)
        self._written |= written

    def resetHostWeights(
        self,
        modelProtoOrFilename: Model,
        ignoreWeightsInModelWithoutCorrespondingHostWeight: bool = False,
    ) -> None:
        if self._options.constantWeights:
            raise InvalidError("Cannot call resetHostWeights when constantWeights is set")
        other = ModelFile.load(modelProtoOrFilename, replicas=1).core
        names = [value.name for value in other.tensors() if value.has_initializer]
        if ignoreWeightsInModelWithoutCorrespondingHostWeight:
            names = [name for name in names if self._model.find(name)]
        self.writeWeights(PyWeightsIO({name: other.initializer(name) for name in names}))

    def modelToHost(self, fn: FilePath) -> None:
        """Saves the model with the weights that the device has."""
        if self._written:
            self.weightsToHost()
        self._file.save(fn, self._written)
