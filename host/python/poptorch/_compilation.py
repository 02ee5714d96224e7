"""From PopTorch's options and a translated model to the library's options and a session."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

import ipuemu

from . import _session_options as session_options
from ._errors import Error
from ._graph import Place
from ._logging import logger
from ._optimizers import Description
from ._translate import Translation
from .enums import OutputMode, ReductionType
from .options import Options

UPDATED = "UpdatedVar___"
_LEAST_PROPORTION = 0.01
_FREE_GBPS = 1e6
_KINDS: dict[OutputMode, Literal["all", "final", "every_n", "sum"]] = {
    OutputMode.All: "all",
    OutputMode.Final: "final",
    OutputMode.EveryN: "every_n",
    OutputMode.Sum: "sum",
}


def _is_a_weight(anchor: ipuemu.Anchor) -> bool:
    return anchor.tensor.startswith(UPDATED)


def _anchors(options: Options, model: Translation) -> list[ipuemu.Anchor]:
    def anchor(tensor: str, mode: OutputMode | None, period: int) -> ipuemu.Anchor:
        if mode is None or mode == OutputMode.Default:
            mode, period = options.output_mode, options.output_return_period
        return ipuemu.Anchor(tensor, _KINDS[mode], period if mode == OutputMode.EveryN else 0)

    asked = list(itertools.starmap(anchor, options.anchored_tensors.values()))
    for each in filter(_is_a_weight, asked):
        if each.tensor.removeprefix(UPDATED) not in model.state:
            raise Error(f"anchorTensor names '{each.tensor}', but the model has no such weight")
        if each.kind != "final" and options.device_iterations > 1:
            raise Error(f"'{each.tensor}' is read after a call: anchor it with OutputMode.Final")
    return [
        *(anchor(tensor, None, 0) for tensor in model.outputs),
        *map(ipuemu.Anchor, model.overwritten.values()),
        *itertools.filterfalse(_is_a_weight, asked),
    ]


def _check_honoured(options: Options, model: Translation) -> None:
    session_options.check(options._Popart.options)
    for name in set(options.updatable_named_buffers) - model.state.keys():
        raise Error(f"updatableNamedBuffers names '{name}', but the model has no such buffer")
    if options.Distributed.numProcesses > 1:
        raise Error("ipuemu has one host, whose ranks are IPUs: call Distributed.disable()")
    if model.changed and options.replication_factor > 1 and options.broadcast_buffers:
        raise Error(
            f"the model changes the buffer '{model.changed[0]}', which replicas cannot broadcast: "
            "call broadcastBuffers(False)"
        )


def _check_depth(options: Options, places: Sequence[Place], trains: bool) -> None:
    stages = len(list(itertools.groupby([0, *(place.ipu for place in places)])))
    least = 2 * stages - 1 if trains else stages
    given = options.Training.gradient_accumulation if trains else options.device_iterations
    if given < least:
        setter = "Training.gradientAccumulation" if trains else "deviceIterations"
        raise Error(
            f"poptorch.Options().{setter} must be greater than or equal to the number of pipeline "
            f"stages ({least}), and it is {given}: raise it, or use ShardedExecution"
        )


def _training(
    options: Options, model: Translation, optimizer: Description, has_stages: bool
) -> dict[str, Any]:
    if len(model.losses) != 1:
        problem = (
            "Multiple independent losses found in graph: wrap their sum in identity_loss"
            if model.losses
            else "Couldn't find a loss in graph: compute one in forward, or use identity_loss"
        )
        raise Error(problem)
    trained = {name for group in optimizer.groups for name in group.weights}
    reduction = options.Training.accumulation_and_replication_reduction_type
    location = options.TensorLocations.locations.get("optimizer")
    return {
        "loss_tensor": model.losses[0],
        "optimizer": optimizer.text,
        "groups": optimizer.groups,
        "freeze": [name for name in model.state if name not in trained],
        "accumulate": options.Training.gradient_accumulation,
        "sum_gradients": reduction == ReductionType.Sum,
        "shard_optimizer": bool(location and location.sharded and options.replication_factor > 1),
        "train_scalars": True,
        "recompute": session_options.recomputation(
            options._Popart.options, "all" if has_stages else "auto"
        ),
    }


def memory_proportions(options: Options) -> dict[int, float]:
    """By IPU, where the translation knows the IPUs. Poplar takes 0 to mean as little as it can."""
    given = {} if options.automatic_ipus else options.available_memory_proportion
    return {ipu: max(proportion, _LEAST_PROPORTION) for ipu, proportion in given.items()}


def library_options(
    options: Options, model: Translation, places: Sequence[Place], optimizer: Description | None
) -> tuple[int, ipuemu.Options]:
    """With the number of IPUs over all replicas."""
    _check_honoured(options, model)
    if places and options.automatic_ipus:
        raise Error("autoPlacement is for a model without blocks: call removeBlocks")
    ipus = options.automatic_ipus or 1 + max((place.ipu or 0 for place in places), default=0)
    strategy = options.execution_strategy
    is_pipelined = strategy.is_pipelined and ipus > 1
    if is_pipelined and places:
        _check_depth(options, places, optimizer is not None)
    proportions = filter(None, options.available_memory_proportion.values())
    chosen = ipuemu.Options(
        anchors=_anchors(options, model),
        batches=options.device_iterations,
        replicas=options.replication_factor,
        pipeline=is_pipelined,
        variable_weights=True,
        allow_oom=session_options.allows_overflow(options._Popart.options),
        memory_proportion=min(proportions, default=None) if options.automatic_ipus else None,
        phases=strategy.phase_count,
        off_chip=[
            kind
            + (f":{location.least_off_chip}" if location.least_off_chip else "")
            + ("" if location.by_io_tiles else ":direct")
            for kind, location in options.TensorLocations.locations.items()
            if not location.on_chip
        ],
        io_tiles=options.TensorLocations.io_tiles,
        batch_slices=session_options.batch_slices(options._Popart.options),
    )
    if optimizer:
        chosen = replace(
            chosen, **_training(options, model, optimizer, is_pipelined and bool(places))
        )
    return ipus * options.replication_factor, session_options.with_numerics(chosen, options)


def _device_settings(options: Options, chosen: ipuemu.Options) -> dict[str, Any]:
    """Synthetic data needs no host, so that link becomes free."""
    settings = dict(options.device_settings)
    if options.synthetic_data:
        is_streamed = chosen.off_chip or chosen.phases  # which has the same latency
        free = {"host_gbps": _FREE_GBPS} | ({} if is_streamed else {"host_latency_ns": 0})
        settings["figures"] = (settings.get("figures") or {}) | free
    return settings


def open_session(
    model: Translation, ipus: int, options: Options, chosen: ipuemu.Options
) -> tuple[ipuemu.Session, bool]:
    """With whether it is from the cache, and so holds the weights of an earlier day."""
    settings = _device_settings(options, chosen)
    device = ipuemu.Device(ipus, **settings)
    has_values = not any(tensor.is_meta for tensor in model.state.values())
    if not (options.cache_path and has_values) or chosen.allow_oom:
        return ipuemu.Session(model.builder, device, chosen), False
    digest = model.digest.copy()
    digest.update(repr((ipuemu.__version__, model.builder.text(), chosen, ipus, settings)).encode())
    path = Path(options.cache_path, f"{digest.hexdigest()[:32]}.ipux")
    if path.exists():
        try:
            session = ipuemu.Session(path, device)
            logger.info("loaded the executable %s", path)
            return session, True
        except ipuemu.InvalidError as error:
            logger.warning("compiling again, since the cache is unusable: %s", error)
    session = ipuemu.Session(model.builder, device, chosen)
    session.check_memory()
    path.parent.mkdir(parents=True, exist_ok=True)
    session.save(path)
    return session, False
