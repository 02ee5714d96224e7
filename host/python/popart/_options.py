"""`popart.SessionOptions`."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, Literal

from ipuemu import InvalidError, Options, UnsupportedError

from . import _enums as enums
from . import _settings as settings
from ._numerics import with_numerics

_PLACEMENTS: dict[enums.VirtualGraphMode, Literal["default", "off", "manual", "auto"]] = {
    enums.VirtualGraphMode.Off: "off",
    enums.VirtualGraphMode.Manual: "manual",
    enums.VirtualGraphMode.Auto: "auto",
    enums.VirtualGraphMode.ExecutionPhases: "default",
}

# What PopART's users know the library's options as.
OPTION_NAMES = {
    "accumulation": "accumulationFactor",
    "allow_oom": 'engineOptions["debug.allowOutOfMemory"]',
    "batch_slices": "batchSerializationSettings.factor",
    "batches": "batchesPerStep",
    "dims": "inputShapeInfo",
    "groups": "insertSpecific",
    "half_partials": "partialsTypeMatMuls",
    "inputs": "inputShapeInfo",
    "io_tiles": "numIOTiles",
    "ipu_count": "numIpus",
    "off_chip": "tensorLocationSettingsOverride",
    "phases": "executionPhaseSettings.phases",
    "pipeline": "enablePipelining",
    "placement": "virtualGraphMode",
    "replicas": "replicatedGraphCount",
    "tracked": "toTrackTensors",
    "variable_weights": "constantWeights=False",
}

REFUSED = ("enableDistributedReplicatedGraphs",)


@dataclass(slots=True, kw_only=True)
class SessionOptions:
    """A misspelt option is an AttributeError."""

    # These take effect.
    batchSerializationSettings: Any = field(default_factory=settings.BatchSerializationSettings)
    compileEngine: bool = True
    constantWeights: bool = True
    enableLoadAndOffloadRNGState: bool = False
    enableNonStableSoftmax: bool = False
    enablePipelining: bool = False
    enablePrefetchDatastreams: bool = True
    enableReplicatedGraphs: bool = False
    engineOptions: dict[str, str] = field(default_factory=dict)
    groupNormStridedChannelGrouping: bool = False
    replicatedGraphCount: int = 1
    syntheticDataMode: enums.SyntheticDataMode = enums.SyntheticDataMode.Off
    updatableNamedBuffers: list[str] = field(default_factory=list)
    virtualGraphMode: enums.VirtualGraphMode = enums.VirtualGraphMode.Off
    virtualGraphSplitRatios: list[float] = field(default_factory=list)

    # These decide how products are planned, and how halves round. `numerics` is ipuemu's own.
    convolutionOptions: dict[str, str] = field(default_factory=dict)
    enableFloatingPointChecks: bool = False
    enableStochasticRounding: bool = False
    lstmOptions: dict[str, str] = field(default_factory=dict)
    matmulOptions: dict[str, str] = field(default_factory=dict)
    numerics: Literal["ieee", "ipu"] = "ieee"
    partialsTypeMatMuls: str = ""
    throwIfLog2ScaleTensorNotInRange: bool = True

    # These take effect in training.
    accumulationAndReplicationReductionType: enums.ReductionType = enums.ReductionType.Sum
    accumulationFactor: int = 1
    autoRecomputation: enums.RecomputationType = enums.RecomputationType.NoRecompute
    automaticLossScalingSettings: settings.AutomaticLossScalingSettings = field(
        default_factory=settings.AutomaticLossScalingSettings
    )
    createImplicitPipeliningFwdOnlyProgram: bool = False
    disableOptimizerStateTensorStreams: bool = False
    enableGradientAccumulation: bool = False
    meanAccumulationAndReplicationReductionStrategy: Any = enums.MeanReductionStrategy.Post

    # These use streaming memory.
    accumulatorTensorLocationSettings: Any = field(default_factory=settings.TensorLocationSettings)
    activationTensorLocationSettings: Any = field(default_factory=settings.TensorLocationSettings)
    executionPhaseSettings: Any = field(default_factory=settings.ExecutionPhaseSettings)
    numIOTiles: int = 0
    optimizerStateTensorLocationSettings: Any = field(
        default_factory=settings.TensorLocationSettings
    )
    tensorLocationSettingsOverride: dict[str, Any] = field(default_factory=dict)
    weightTensorLocationSettings: Any = field(default_factory=settings.TensorLocationSettings)

    # These would change results, so a session refuses them.
    enableDistributedReplicatedGraphs: bool = False

    # These tune Poplar, and have no effect.
    accumulateOuterFragmentSettings: Any = field(
        default_factory=settings.AccumulateOuterFragmentSettings
    )
    aliasZeroCopy: bool = False
    autodiffSettings: Any = field(default_factory=settings.Settings)
    bufferingDepthMap: dict[str, int] = field(default_factory=dict)
    cachePath: str = "session_cache"
    compilationProgressLogger: Any = None
    compilationProgressTotal: int = 100
    createHostTransferableTensorWithOffset: bool = False
    customCodeletCompileFlags: str = ""
    customCodelets: list[str] = field(default_factory=list)
    decomposeGradSum: bool = False
    defaultBufferingDepth: int = 1
    defaultPrefetchBufferingDepth: int = 1
    delayVarUpdates: bool = True
    developerSettings: Any = field(default_factory=settings.Settings)
    disableGradAccumulationTensorStreams: bool = False
    dotChecks: set[str] = field(default_factory=set)
    dotOpNames: bool = False
    enableConstantFoldingOfMultipleConsumers: bool = True
    enableEngineCaching: bool = False
    enableExplicitMainLoops: bool = False
    enableFullyConnectedPass: bool = True
    enableGroupedMatmuls: bool = False
    enableInplaceAmbiguityChecking: bool = False
    enableMergeExchange: bool = True
    enableOutlining: bool = True
    enableOutliningCopyCostPruning: bool = True
    enableSerializedMatmuls: bool = True
    enableStableNorm: bool = False
    enableSupportedDataTypeCasting: bool = True
    enableVariablesCaching: bool = True
    ensureFp32LossScaleTensor: bool = False
    experimentalSettings: Any = field(default_factory=settings.ExperimentalSettings)
    explicitRecomputation: bool = False
    exportPoplarComputationGraph: bool = False
    exportPoplarVertexGraph: bool = False
    finalDotOp: int = 10000
    firstDotOp: int = 0
    gclOptions: dict[str, str] = field(default_factory=dict)
    globalReplicaOffset: int = 0
    globalReplicationFactor: int = 1
    groupHostSync: bool = False
    hardwareInstrumentations: set[enums.Instrumentation] = field(default_factory=set)
    instrumentWithHardwareCycleCounter: bool = False
    kahnTieBreaker: str = "greedy"
    logDir: str = ""
    looseThresholdAtPeak: int = 8000000000
    mergeVarUpdate: enums.MergeVarUpdateType = enums.MergeVarUpdateType.Off
    mergeVarUpdateMemThreshold: int = 1000000
    opxAliasChecking: bool = False
    opxModifyChecking: bool = False
    outlineSequenceBreakCost: float = 10000.0
    outlineThreshold: float = 1.0
    prefetchBufferingDepthMap: dict[str, int] = field(default_factory=dict)
    rearrangeAnchorsOnHost: bool = True
    rearrangeStreamsOnHost: bool = False
    replicatedCollectivesSettings: Any = field(default_factory=settings.Settings)
    reportOptions: dict[str, str] = field(default_factory=dict)
    scheduleNonWeightUpdateGradientConsumersEarly: bool = False
    separateCallOpPdfs: bool = True
    serializedPoprithmsShiftGraphsDir: str = ""
    stashAllTensorsInferencePipeline: bool = False
    strictOpVersions: bool = True
    subgraphCopyingStrategy: Any = enums.SubgraphCopyingStrategy.OnEnterAndExit
    swapLimitScheduler: int = 1000000000
    timeLimitScheduler: float = 1e9
    transitiveClosureOptimizationThreshold: int = 100000
    useHostCopyOps: bool = False
    useLoopCandidateCreator: bool = False

    def enableExplicitIR(self, enable: bool) -> None:
        self.enableExplicitMainLoops = self.useHostCopyOps = self.explicitRecomputation = enable

    def getGlobalReplicationFactor(self) -> int:
        return self.replicatedGraphCount if self.enableReplicatedGraphs else 1

    def _for_compiler(self) -> Options:
        for name in REFUSED:
            if getattr(self, name):
                raise UnsupportedError(f"the option {name} is not supported: leave it off")
        if self.experimentalSettings.customTransformApplierSettings:
            raise UnsupportedError(
                "customTransformApplierSettings is not supported: leave it empty"
            )
        if self.replicatedGraphCount > 1 and not self.enableReplicatedGraphs:
            raise InvalidError(
                "replicatedGraphCount is more than 1, but enableReplicatedGraphs is false"
            )
        options = Options(
            replicas=self.getGlobalReplicationFactor(),
            pipeline=self.enablePipelining,
            placement=_PLACEMENTS[self.virtualGraphMode],
            variable_weights=not self.constantWeights,
            allow_oom=self.engineOptions.get("debug.allowOutOfMemory") == "true",
            batch_slices=max(getattr(self.batchSerializationSettings, "factor", 1), 1),
        )
        return with_numerics(options, self)
