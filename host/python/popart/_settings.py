"""Objects that only hold settings: optimisers, and the groups inside `SessionOptions`."""

from typing import Any, ClassVar


class Settings:
    """Keeps its arguments as attributes. `_positions` names those that come without a keyword."""

    _positions: ClassVar[str] = ""

    def __init__(self, *positional: Any, **named: Any) -> None:
        names = self._positions.split()
        if len(positional) > len(names):
            raise TypeError(f"{type(self).__name__} takes at most {len(names)} arguments")
        vars(self).update(zip(names, positional, strict=False), **named)

    def __repr__(self) -> str:
        settings = ", ".join(f"{name}={value!r}" for name, value in vars(self).items())
        return f"{type(self).__name__}({settings})"


class TensorLocation(Settings):
    _positions = "storage loadTileSet storageTileSet replicatedTensorSharding shardingDomain"


class TensorLocationSettings(Settings):
    _positions = "location minElementsForOffChip minElementsForReplicatedTensorSharding"

    def __init__(self, *positional: Any, **named: Any) -> None:
        self.location = TensorLocation()
        super().__init__(*positional, **named)


class BatchSerializationSettings(Settings):
    _positions = (
        "factor concatOnVirtualGraphChange concatOnExecutionPhaseChange "
        "concatOnPipelineStageChange transformContext method batchSchedule"
    )


class ExecutionPhaseSettings(Settings):
    _positions = (
        "phases stages weightIOSchedule activationIOSchedule optimizerStateIOSchedule "
        "accumulatorIOSchedule schedule"
    )


class AccumulateOuterFragmentSettings(Settings):
    _positions = "schedule excludedVirtualGraphs"


class ClipNormSettings(Settings):
    _positions = "weightIds maxNorm"


class OptimizerValue(Settings):
    _positions = "val isConst"


class Optimizer(Settings):
    """Scripts build optimisers even where they do not train, such as for default arguments."""

    def insertSpecific(self, weight: str, *values: Any) -> None:
        vars(self).setdefault("specific", {})[weight] = values


class ConstSGD(Optimizer):
    _positions = "learning_rate weight_decay loss_scaling clip_norm_settings"


class SGD(Optimizer):
    _positions = "values clip_norm_settings accumulatorAndMomentum accumType accl1Type"


class Adam(Optimizer):
    _positions = (
        "values mode weight_decay_mode accum_type accl1_type accl2_type clip_norm_settings "
        "scaled_optimizer_state"
    )


class Adaptive(Optimizer):
    _positions = (
        "values mode weight_decay_mode accum_type accl1_type accl2_type accl3_type "
        "rmsprop_tf_variant"
    )
