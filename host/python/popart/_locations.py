"""Where tensors and nodes go: locations, execution phases, IO tiles and split ratios."""

from __future__ import annotations

import math
from bisect import bisect
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import accumulate
from typing import TYPE_CHECKING, Any

from ipuemu import InvalidError, Options
from ipuemu._builder import Builder as Core

from ._enums import (
    ExchangeStrategy,
    ExecutionPhaseIOSchedule,
    ExecutionPhaseSchedule,
    ReplicatedTensorSharding,
    TensorStorage,
    TileSet,
    VirtualGraphMode,
)
from ._limits import warn_unmodelled

if TYPE_CHECKING:
    from ._model_file import ModelFile
    from ._options import SessionOptions
    from ._tensors import DataFlow

IPU, PHASE, LOCATION = "__ipu_number", "__execution_phase", "__output_tensor_location"


def is_off_chip(location: Any) -> bool:
    """Where PopART wants a `TensorLocation`, it also takes just one of its fields."""
    return getattr(location, "storage", location) is TensorStorage.OffChip


def _kind(name: str, settings: Any, route: Sequence[str], least: int | None = None) -> str:
    sharding = getattr(settings.location, "replicatedTensorSharding", None)
    if sharding is ReplicatedTensorSharding.On and name != "optimizer":
        warn_unmodelled(f"sharding the {name} over replicas")
    if not is_off_chip(settings.location):
        if getattr(settings.location, "storageTileSet", None) is TileSet.IO:
            warn_unmodelled(f"keeping the {name} on the IO tiles")
        return f"-{name}"
    least = least or max(getattr(settings, "minElementsForOffChip", 2), 1)
    is_direct = getattr(settings.location, "loadTileSet", None) is not TileSet.IO
    return ":".join([name, str(least), *route, *(["direct"] if is_direct else [])])


def _route(phasing: Any, schedule: str, default: ExecutionPhaseIOSchedule) -> list[str]:
    """When, within its phase, a kind of tensor moves."""
    if getattr(phasing, "phases", 1) <= 1:
        return []
    is_early = getattr(phasing, schedule, default) == ExecutionPhaseIOSchedule.Preload
    order = getattr(phasing, "schedule", ExecutionPhaseSchedule.Interleaving)
    late = [] if order == ExecutionPhaseSchedule.Interleaving else ["store-late"]
    return ["preload" if is_early else "on-demand", *late]


def _off_chip(given: SessionOptions) -> list[str]:
    if any("," in name for name in given.tensorLocationSettingsOverride):
        raise InvalidError("tensorLocationSettingsOverride cannot name a tensor with a comma")
    route = partial(_route, given.executionPhaseSettings)
    early, on_demand = ExecutionPhaseIOSchedule.Preload, ExecutionPhaseIOSchedule.OnDemand
    return [
        _kind("weights", given.weightTensorLocationSettings, route("weightIOSchedule", early)),
        _kind(
            "activations",
            given.activationTensorLocationSettings,
            route("activationIOSchedule", early),
        ),
        _kind(
            "optimizer",
            given.optimizerStateTensorLocationSettings,
            route("optimizerStateIOSchedule", on_demand),
        ),
        _kind(
            "gradients",
            given.accumulatorTensorLocationSettings,
            route("accumulatorIOSchedule", early),
            1,
        ),
        *(
            ("+" if is_off_chip(location) else "-") + name
            for name, location in given.tensorLocationSettingsOverride.items()
        ),
    ]


def _follow_phases(model: Core, phases: int, stages: int) -> bool:
    """Phases take the IPUs in turn. A node without one joins the node before it."""
    nodes = {node.outputs[0]: node for node in model.nodes() if node.outputs}
    given = {name: model.attributes(name).get(PHASE) for name in nodes}
    if all(phase is None for phase in given.values()):
        return False
    phase = 0
    for name, node in nodes.items():
        phase = phase if (own := given[name]) is None else own
        if not 0 <= phase < phases:
            raise InvalidError(f"Maximum phase is {phases - 1}, but '{name}' has phase {phase}")
        model.set_attribute(name, PHASE, phase)
        if node.ipu is None:
            model.set_attribute(name, IPU, phase % stages)
    return True


def split_by_ratios(model: Core, ratios: Sequence[float], ipus: int) -> None:
    """Cuts the nodes in their order, so that each IPU has its share of the weights."""
    if len(ratios) != ipus or min(ratios) <= 0:
        raise InvalidError(
            f"virtualGraphSplitRatios needs {ipus} positive numbers, one for each IPU"
        )
    sizes = {
        each.name: math.prod(each.shape or ()) for each in model.tensors() if each.has_initializer
    }
    nodes = [node for node in model.nodes() if node.outputs]
    # Each node counts a little, so that a model without weights is cut too.
    costs = [1 + sum(sizes.pop(name, 0) for name in node.inputs) for node in nodes]
    bounds = [share * sum(costs) / sum(ratios) for share in accumulate(ratios[:-1])]
    for node, cost, end in zip(nodes, costs, accumulate(costs), strict=True):
        model.set_attribute(node.outputs[0], IPU, bisect(bounds, end - cost / 2))


def io_tiles(given: SessionOptions, tiles: int) -> int:
    count = given.numIOTiles
    if count and (count % 2 or not 32 <= count < tiles):
        raise InvalidError(
            f"{count} is an invalid number of IO tiles: it must be even, from 32 and below {tiles}"
        )
    return count


def exchange_faults(given: SessionOptions, file: ModelFile, flow: DataFlow) -> Iterator[str]:
    """Host streams always overlap with compute here, but PopART has conditions for that."""
    strategies = {
        *file.exchange_strategies(),
        *(flow.art(a).exchangeStrategy() for a in flow.anchors()),
    }
    can_overlap = (
        given.useHostCopyOps
        and given.enableExplicitMainLoops
        and given.virtualGraphMode != VirtualGraphMode.Off
    )
    if ExchangeStrategy.OverlapStep in strategies:
        yield "ExchangeStrategy.OverlapStep is not yet supported: use OverlapLoops"
    elif strategies - {ExchangeStrategy.JustInTime} and not can_overlap:
        yield "overlapping streams need useHostCopyOps, enableExplicitMainLoops and virtual graphs"


def with_locations(options: Options, given: SessionOptions, model: Core, ipus: int) -> Options:
    """Gives the model's nodes the IPUs of their phases, too. `ipus` are those of one replica."""
    phases = getattr(given.executionPhaseSettings, "phases", 1)
    off_chip = _off_chip(given)
    if phases <= 1:
        is_used = any(not entry.startswith("-") for entry in off_chip)
        return replace(options, off_chip=off_chip if is_used else ())
    if given.virtualGraphMode != VirtualGraphMode.ExecutionPhases:
        raise InvalidError("executionPhaseSettings.phases needs VirtualGraphMode.ExecutionPhases")
    stages = min(max(getattr(given.executionPhaseSettings, "stages", 2), 1), ipus)
    sharing = stages if _follow_phases(model, phases, stages) else ipus
    return replace(options, off_chip=off_chip, phases=-(-phases // sharing))
