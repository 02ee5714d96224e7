"""What `Options._Popart.set` asks for, by the names of PopART's session options."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping
from typing import Any

import torch

import ipuemu
import popart
from popart import _numerics

from ._errors import Error
from .options import Options

_KNOWN = frozenset(
    [
        *(field.name for field in dataclasses.fields(popart.SessionOptions)),
        "enableExplicitIR",
        "saveInitializersToFile",
        "updatableNamedBuffers",
    ]
)
# These would change values or figures. Some have a setter of their own.
_REFUSED = {
    "accumulationAndReplicationReductionType": "Training.accumulationAndReplicationReductionType",
    "accumulationFactor": "Training.gradientAccumulation",
    "accumulatorTensorLocationSettings": "TensorLocations",
    "activationTensorLocationSettings": "TensorLocations",
    "automaticLossScalingSettings.enabled": "Training.setAutomaticLossScaling",
    "automaticLossScalingSettings.toTrackTensors": None,
    "enableDistributedReplicatedGraphs": None,
    "enablePipelining": "setExecutionStrategy",
    "executionPhaseSettings": "setExecutionStrategy",
    "groupNormStridedChannelGrouping": None,
    "numIOTiles": "TensorLocations.numIOTiles",
    "optimizerStateTensorLocationSettings": "TensorLocations",
    "replicatedGraphCount": "replicationFactor",
    "syntheticDataMode": "enableSyntheticData",
    "tensorLocationSettingsOverride": "TensorLocations",
    "virtualGraphMode": "autoPlacement",
    "weightTensorLocationSettings": "TensorLocations",
}
_NUMERICS = frozenset(
    [
        "convolutionOptions",
        "enableFloatingPointChecks",
        "enableStochasticRounding",
        "engineOptions",
        "lstmOptions",
        "matmulOptions",
        "numerics",
        "partialsTypeMatMuls",
    ]
)
_SCALING_KEYS = {
    "automaticLossScalingSettings.binEdgeLocation": "scale_edge",
    "automaticLossScalingSettings.thresholdUpperCountProportion": "scale_threshold",
    "automaticLossScalingSettings.updatePeriod": "scale_interval",
}


def check(given: Mapping[str, Any]) -> None:
    for key, value in given.items():
        family = key.partition(".")[0]
        if family not in _KNOWN:
            raise Error(f"Unknown PopART option {key!r} in _Popart.set")
        if value and (key in _REFUSED or family in _REFUSED):
            setter = _REFUSED.get(key) or _REFUSED.get(family)
            remedy = f"use Options.{setter}" if setter else "turn it off"
            raise Error(f"ipuemu does not honour _Popart.set({key!r}): {remedy}")


def with_numerics(chosen: ipuemu.Options, options: Options) -> ipuemu.Options:
    """`Precision` stands for some of PopART's options, which `_Popart.set` overrides."""
    precision = options.Precision
    partials = "half" if precision.partials_type == torch.float16 else "float"
    settings = {
        "enableFloatingPointChecks": precision.floating_point_exceptions,
        "enableStochasticRounding": precision.stochastic_rounding,
        "numerics": "ipu" if precision.ipu_numerics else "ieee",
        "partialsTypeMatMuls": partials,
        **{key: value for key, value in options._Popart.options.items() if key in _NUMERICS},
    }
    for key in "convolutionOptions", "lstmOptions":
        settings[key] = {"partialsType": partials, **settings.get(key, {})}
    return _numerics.with_numerics(chosen, popart.SessionOptions(**settings))


def allows_overflow(given: Mapping[str, Any]) -> bool:
    return bool(given.get("engineOptions", {}).get("debug.allowOutOfMemory") == "true")


def batch_slices(given: Mapping[str, Any]) -> int:
    return max(int(given.get("batchSerializationSettings.factor", 1)), 1)


def recomputation(given: Mapping[str, Any], default: str) -> str:
    if (kind := given.get("autoRecomputation")) is None:
        return default
    return "none" if int(kind) == int(popart.RecomputationType.NoRecompute) else "all"


def loss_scaling(given: Mapping[str, Any]) -> dict[str, Any]:
    """As the optimiser's settings."""
    return {key: given[name] for name, key in _SCALING_KEYS.items() if name in given}
