"""`poptorch.Options`. What would change values is honoured, or refused when a model compiles."""

from __future__ import annotations

import copy
import json
import operator
import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

import torch

from ipuemu._library import FilePath

from . import enums
from ._blocks import PipelinedExecution, ShardedExecution
from ._errors import ConfigFileError, Error
from .enums import ConnectionType, MeanReductionStrategy, OutputMode, ReductionType, SyncPattern

__all__ = ["ConfigFileError", "Options", "TensorLocationSettings"]

Self = TypeVar("Self", bound="_Settings")


class _Settings:
    """Its values read as attributes. Setters return the object, so that they chain."""

    def __init__(self, **defaults: object) -> None:
        self.__dict__.update(defaults, _is_frozen=False)

    def __setattr__(self, name: str, value: object) -> None:
        _Settings.set(self, **{name: value})

    def __getattr__(self, name: str) -> Any:
        raise AttributeError(f"{type(self).__name__} has no attribute '{name}'")

    def __getstate__(self) -> dict[str, Any]:
        """A copy can be changed again."""
        return {**self.__dict__, "_is_frozen": False}

    def __repr__(self) -> str:
        values = (f"{key}={value!r}" for key, value in vars(self).items() if key != "_is_frozen")
        return f"{type(self).__name__.lstrip('_')}({', '.join(values)})"

    def set(self: Self, **values: object) -> Self:
        """By the names under which they read back."""
        for name in values:
            getattr(self, name)
        return self._set(**values)

    def _set(self: Self, **values: object) -> Self:
        if self._is_frozen:
            raise AttributeError("Can't modify frozen Options: a model or a loader has them; clone")
        self.__dict__.update(values)
        return self

    def _accept(self: Self, *arguments: object, **keywords: object) -> Self:
        """For what has no counterpart, and changes neither values nor figures."""
        return self._set()

    def _freeze(self) -> None:
        self.__dict__["_is_frozen"] = True
        for value in self.__dict__.values():
            if isinstance(value, _Settings):
                value._freeze()


def _positive(what: str, number: int) -> int:
    if not isinstance(number, int) or number < 1:
        raise Error(f"{what} is a whole number from 1, not {number!r}")
    return number


class _Training(_Settings):
    def __init__(self) -> None:
        super().__init__(
            gradient_accumulation=1,
            accumulation_and_replication_reduction_type=ReductionType.Mean,
            mean_reduction_strategy=MeanReductionStrategy.Post,
            automatic_loss_scaling=False,
        )

    def gradientAccumulation(self, gradient_accumulation: int) -> _Training:
        count = _positive("gradientAccumulation", gradient_accumulation)
        return self._set(gradient_accumulation=count)

    def accumulationAndReplicationReductionType(self, reduction_type: ReductionType) -> _Training:
        if reduction_type == ReductionType.NoReduction:
            raise Error("gradients are reduced by ReductionType.Mean or ReductionType.Sum")
        return self._set(accumulation_and_replication_reduction_type=reduction_type)

    def setMeanAccumulationAndReplicationReductionStrategy(
        self, mean_reduction_strategy: MeanReductionStrategy
    ) -> _Training:
        return self._set(mean_reduction_strategy=mean_reduction_strategy)

    @property
    def meanAccumulationAndReplicationReductionStrategy(self) -> MeanReductionStrategy:
        return MeanReductionStrategy(self.mean_reduction_strategy)

    def setAutomaticLossScaling(self, enabled: bool) -> _Training:
        return self._set(automatic_loss_scaling=enabled)

    setConvolutionDithering = _Settings._accept


class _Precision(_Settings):
    def __init__(self) -> None:
        super().__init__(
            partials_type=torch.float32,
            stochastic_rounding=False,
            floating_point_exceptions=False,
            ipu_numerics=False,
        )

    def setPartialsType(self, dtype: torch.dtype) -> _Precision:
        if dtype not in (torch.float16, torch.float32):
            raise ValueError(f"partials are torch.float or torch.half, not {dtype}")
        return self._set(partials_type=dtype)

    def enableStochasticRounding(self, enabled: bool) -> _Precision:
        return self._set(stochastic_rounding=enabled)

    def enableFloatingPointExceptions(self, enabled: bool) -> _Precision:
        return self._set(floating_point_exceptions=enabled)

    def useIpuNumerics(self, use: bool = True) -> _Precision:
        """ipuemu's own: half partials round, and halves saturate, as on the hardware."""
        return self._set(ipu_numerics=use)


class TensorLocationSettings(_Settings):
    def __init__(self) -> None:
        super().__init__(on_chip=True, sharded=False, least_off_chip=0, by_io_tiles=False)

    def useOnChipStorage(self, use: bool = True) -> TensorLocationSettings:
        return self._set(on_chip=use)

    def useReplicatedTensorSharding(self, use: bool = True) -> TensorLocationSettings:
        return self._set(sharded=use)

    def minElementsForOffChip(self, min_elements: int) -> TensorLocationSettings:
        return self._set(least_off_chip=min_elements)

    def useIOTilesToLoad(self, use: bool = True) -> TensorLocationSettings:
        return self._set(by_io_tiles=use)

    minElementsForReplicatedTensorSharding = useIOTilesToStore = _Settings._accept


class _TensorLocations(_Settings):
    def __init__(self) -> None:
        super().__init__(io_tiles=0, locations={})

    def numIOTiles(self, num_tiles: int) -> _TensorLocations:
        return self._set(io_tiles=num_tiles)

    def _locate(self, kind: str, location: TensorLocationSettings) -> _TensorLocations:
        return self._set(locations={**self.locations, kind: copy.copy(location)})

    def setActivationLocation(self, location: TensorLocationSettings) -> _TensorLocations:
        return self._locate("activations", location)

    def setWeightLocation(self, location: TensorLocationSettings) -> _TensorLocations:
        return self._locate("weights", location)

    def setOptimizerLocation(self, location: TensorLocationSettings) -> _TensorLocations:
        return self._locate("optimizer", location)

    def setAccumulatorLocation(self, location: TensorLocationSettings) -> _TensorLocations:
        return self._locate("gradients", location)


class _Distributed(_Settings):
    """MPI's ranks are IPUs here, so they say nothing of which data is this process's."""

    def __init__(self) -> None:
        super().__init__(processId=0, numProcesses=1)

    def configureProcessId(self, process_id: int, num_processes: int) -> _Distributed:
        return self._set(processId=process_id, numProcesses=num_processes)

    def disable(self) -> _Distributed:
        return self.configureProcessId(0, 1)

    setEnvVarNames = _Settings._accept


class _Popart(_Settings):
    def __init__(self) -> None:
        super().__init__(options={})

    def set(self, key: str, value: object) -> _Popart:  # type: ignore[override]
        return self._set(options={**self.options, key: value})

    def setEngineOptions(self, engine_options: Mapping[str, str]) -> _Popart:
        return self.set("engineOptions", dict(engine_options))

    setPatterns = _Settings._accept


def _enumerated(value: object) -> object:
    """Text such as "OutputMode.All" stands for that member."""
    kind, _, member = str(value).partition(".")
    return getattr(enums, kind)[member] if member and hasattr(enums, kind) else value


class Options(_Settings):
    def __init__(self) -> None:
        super().__init__(
            Training=_Training(),
            Precision=_Precision(),
            TensorLocations=_TensorLocations(),
            Distributed=_Distributed(),
            _Popart=_Popart(),
            device_iterations=1,
            replication_factor=1,
            output_mode=OutputMode.Default,
            output_return_period=1,
            execution_strategy=PipelinedExecution(),
            automatic_ipus=0,
            broadcast_buffers=True,
            random_seed=None,
            anchored_tensors={},
            connection_type=ConnectionType.Always,
            synthetic_data=False,
            cache_path=os.environ.get("POPTORCH_CACHE_DIR"),
            available_memory_proportion={},
            updatable_named_buffers=[],
            model_name=None,
            profile_dir=None,
            narrow_results=False,
            device_settings={},
            auto_round_num_ipus=False,
            log_dir=".",
            sync_pattern=SyncPattern.Full,
        )
        for setter, given in json.loads(os.environ.get("POPTORCH_DEFAULT_OPTIONS", "{}")).items():
            values = given if isinstance(given, list) else [given]
            operator.attrgetter(setter)(self)(*map(_enumerated, values))

    def clone(self) -> Options:
        """It can be changed again."""
        return copy.deepcopy(self)

    @property
    def _popart(self) -> Any:
        return self._Popart

    @property
    def micro_batches(self) -> int:
        """How many one call takes."""
        accumulation = self.Training.gradient_accumulation
        return int(self.device_iterations * accumulation * self.replication_factor)

    def deviceIterations(self, device_iterations: int) -> Options:
        return self._set(device_iterations=_positive("deviceIterations", device_iterations))

    def replicationFactor(self, replication_factor: int) -> Options:
        return self._set(replication_factor=_positive("replicationFactor", replication_factor))

    def outputMode(
        self, output_mode: OutputMode, output_return_period: int | None = None
    ) -> Options:
        if output_mode == OutputMode.EveryN and not output_return_period:
            raise Error("EveryN needs an output_return_period")
        return self._set(output_mode=output_mode, output_return_period=output_return_period or 1)

    def defaultOutputMode(self) -> bool:
        return bool(self.output_mode == OutputMode.Default)

    def setExecutionStrategy(self, strategy: ShardedExecution) -> Options:
        if not isinstance(strategy, ShardedExecution):
            raise Error(f"a strategy is such as PipelinedExecution(), not {strategy!r}")
        return self._set(execution_strategy=strategy)

    def broadcastBuffers(self, broadcast_buffers: bool = True) -> Options:
        return self._set(broadcast_buffers=broadcast_buffers)

    def randomSeed(self, random_seed: int) -> Options:
        torch.manual_seed(random_seed)
        return self._set(random_seed=random_seed)

    def anchorTensor(
        self,
        short_name: str,
        long_name: str,
        output_mode: OutputMode | None = None,
        output_return_period: int = 1,
    ) -> Options:
        anchor = (long_name, output_mode, output_return_period)
        return self._set(anchored_tensors={**self.anchored_tensors, short_name: anchor})

    def connectionType(self, connection_type: ConnectionType) -> Options:
        return self._set(connection_type=connection_type)

    def useOfflineIpuTarget(self, ipu_version: int = 2) -> Options:
        targets = {1: "mk1", 2: "mk2", 21: "c600"}
        if ipu_version not in targets:
            raise Error(f"the IPU's version is 1, 2 or 21, not {ipu_version}")
        return self.useDevice(target=targets[ipu_version]).connectionType(ConnectionType.Never)

    def enableSyntheticData(self, enabled: bool) -> Options:
        return self._set(synthetic_data=enabled)

    def enableExecutableCaching(self, path: FilePath | None) -> Options:
        return self._set(cache_path=path)

    def setAvailableMemoryProportion(
        self, available_memory_proportion: Mapping[str, float]
    ) -> Options:
        proportions = {}
        for key, proportion in available_memory_proportion.items():
            if not re.fullmatch(r"IPU\d+", key) or not 0 <= proportion <= 1:
                raise Error(f"a proportion is such as {{'IPU0': 0.6}}, not {key!r}: {proportion}")
            proportions[int(key.removeprefix("IPU"))] = float(proportion)
        return self._set(available_memory_proportion=proportions)

    def updatableNamedBuffers(self, buffers: Sequence[str]) -> Options:
        return self._set(updatable_named_buffers=list(buffers))

    def modelName(self, name: str) -> Options:
        return self._set(model_name=name)

    def enableProfiling(self, profile_dir: FilePath | None = None) -> Options:
        """The first call writes a report and a trace there, in a folder of the model's name."""
        return self._set(profile_dir=profile_dir or ".")

    def loadFromFile(self, filepath: FilePath) -> Options:
        """Each line is a call of a setter, and so the file is code."""
        import poptorch

        path = Path(filepath)
        names = {"options": self, "poptorch": poptorch, "torch": torch}
        for number, line in enumerate(path.read_text(encoding="utf-8-sig").splitlines(), 1):
            if not line.strip() or line.lstrip().startswith("#"):
                continue
            try:
                exec(f"options.{line.strip()}", names)
            except (SyntaxError, AttributeError, NameError, TypeError) as error:
                where = f"{type(error).__name__} at line {number} of {path.name}"
                raise ConfigFileError(f"{where}: {error}\n> options.{line.strip()}") from error
        return self

    def autoPlacement(self, num_ipus: int) -> Options:
        """ipuemu's own: splits each replica of a model without blocks over this many IPUs."""
        return self._set(automatic_ipus=_positive("autoPlacement", num_ipus))

    def useDevice(self, **settings: object) -> Options:
        """ipuemu's own: arguments of `ipuemu.Device`, such as target="bow" or executor="tiles"."""
        return self._set(device_settings={**self.device_settings, **settings})

    def useNarrowResults(self, use: bool = True) -> Options:
        """ipuemu's own: results of 64 bits come back in 32, as PopTorch's do."""
        return self._set(narrow_results=use)

    # These change neither values nor figures.

    def autoRoundNumIPUs(self, auto_round_num_ipus: bool = True) -> Options:
        return self._set(auto_round_num_ipus=auto_round_num_ipus)

    def logDir(self, log_dir: FilePath) -> Options:
        return self._set(log_dir=log_dir)

    def syncPattern(self, sync_pattern: SyncPattern) -> Options:
        return self._set(sync_pattern=sync_pattern)

    useIpuModel = useIpuId = showCompilationProgressBar = logCycleCount = _Settings._accept
    disableModuleNamescope = relaxOptimizerAttributesChecks = _Settings._accept
    appendToLocationExcludes = maxRepeatLogs = _Settings._accept
