"""`ipu_compile_options`."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from numpy.typing import ArrayLike

from ._device import choose
from ._errors import InvalidError
from ._library import CData, FilePath, Texts, c_data, c_shape, dense, entries, ffi, lib, text_of
from ._training import NEED_A_LOSS, CTraining, WeightGroup

_ANCHOR_KINDS = {
    "all": lib.IPU_ANCHOR_ALL,
    "final": lib.IPU_ANCHOR_FINAL,
    "every_n": lib.IPU_ANCHOR_EVERY_N,
    "sum": lib.IPU_ANCHOR_SUM,
}
_PRECISIONS = {"float32": lib.IPU_PRECISION_MODEL, "float16": lib.IPU_PRECISION_FLOAT16}
_NUMERICS = {"ieee": lib.IPU_NUMERICS_IEEE, "ipu": lib.IPU_NUMERICS_IPU}
_PLACEMENTS = {
    "default": lib.IPU_PLACEMENT_DEFAULT,
    "off": lib.IPU_PLACEMENT_OFF,
    "manual": lib.IPU_PLACEMENT_MANUAL,
    "auto": lib.IPU_PLACEMENT_AUTO,
}


class Anchor(NamedTuple):
    """A tensor that comes back to the host, and for which batches of a step."""

    tensor: str
    kind: Literal["all", "final", "every_n", "sum"] = "all"
    period: int = 0


@dataclass(frozen=True, kw_only=True)
class Options:
    """How a model is compiled. `<ipuemu/compile.h>` describes each field."""

    anchors: Sequence[str | Anchor] = ()
    dims: Mapping[str, int | Literal["max"]] = field(default_factory=dict)
    shapes: Mapping[str, Iterable[int]] = field(default_factory=dict)
    batches: int = 1
    replicas: int = 1
    pipeline: bool = False
    placement: Literal["default", "off", "manual", "auto"] = "default"
    placement_file: FilePath | None = None
    patterns: str | None = None
    variable_weights: bool = False
    half_partials: bool = False
    precision: Literal["float32", "float16"] = "float32"
    broadcast_inputs: bool = False
    allow_oom: bool = False
    dump_after: str | None = None
    off_chip: str | Sequence[str] = ()
    phases: int | Literal["auto"] = 0
    io_tiles: int = 0
    seed: int = 0
    states: Mapping[str, str] = field(default_factory=dict)  # from output to input
    no_weights: bool = False
    memory_proportion: float | None = None
    tuning: str | Sequence[str] = ()
    numerics: Literal["ieee", "ipu"] = "ieee"
    stochastic_rounding: bool = False
    float_checks: bool = False
    wrap_log2_scales: bool = False
    batch_slices: int = 1

    # A loss makes the step a training step. `<ipuemu/training.h>` describes these.
    loss: str | None = None  # "cross-entropy", "mse" or "bce", perhaps with ":OUTPUT"
    loss_tensor: str | None = None
    optimizer: str | None = None
    groups: Sequence[WeightGroup] = ()
    accumulate: int = 1
    freeze: Sequence[str] = ()
    recompute: Literal["none", "auto", "all"] = "auto"
    shard_optimizer: bool = False
    sum_gradients: bool = False
    train_scalars: bool = False
    convention: Literal["pytorch", "popart"] = "pytorch"
    tracked: Sequence[str] = ()
    evaluation: bool = False  # a second program, which `Session.fit` validates with
    evaluate_only: bool = False
    allow_idle: bool = False

    def __post_init__(self) -> None:
        if self.accumulate < 1:
            raise InvalidError(f"accumulate starts at 1, not {self.accumulate}")
        for name in NEED_A_LOSS if self.loss is None and self.loss_tensor is None else ():
            value = getattr(self, name)
            if value and value != getattr(Options, name):
                raise InvalidError(f"{name} is for training: give loss or loss_tensor too")
        if self.batches < 1 or self.replicas < 1:
            raise InvalidError(
                f"batches and replicas start at 1, not {self.batches} and {self.replicas}"
            )


def checked_seed(seed: int) -> int:
    if not 0 <= seed < 2**64:
        raise InvalidError(f"a seed is from 0 to 2**64 - 1, not {seed}")
    return seed


def pattern_names() -> list[str]:
    return [text_of(name) for name in entries(lib.ipu_pattern_name)]


def _joined(entries: str | Sequence[str]) -> str | None:
    return (entries if isinstance(entries, str) else ",".join(entries)) or None


class COptions:
    """The struct, and all that it points to. `units` are examples of one batch of some inputs."""

    def __init__(self, options: Options, units: Mapping[str, ArrayLike]) -> None:
        texts = self._texts = Texts()
        self._units = {name: dense(unit) for name, unit in units.items()}
        anchors = [Anchor(each) if isinstance(each, str) else each for each in options.anchors]
        self._anchors = ffi.new(
            "ipu_anchor[]",
            [
                (texts.add(tensor), choose("an anchor's kind", kind, _ANCHOR_KINDS), period)
                for tensor, kind, period in anchors
            ],
        )
        largest = [name for name, size in options.dims.items() if size == "max"]
        if len(largest) > 1:
            raise InvalidError(f"only one size can be 'max': give {largest[1]!r} a number")
        self._dims = ffi.new(
            "ipu_dim_binding[]",
            [(texts.add(name), size) for name, size in options.dims.items() if size != "max"],
        )
        bindings = {name: (shape, ffi.NULL) for name, shape in options.shapes.items()}
        bindings |= {name: (unit.shape, c_data(unit)) for name, unit in self._units.items()}
        self._inputs = ffi.new(
            "ipu_input_binding[]",
            [(texts.add(name), c_shape(shape), data) for name, (shape, data) in bindings.items()],
        )
        self._states = ffi.new(
            "ipu_state_binding[]", [(texts.add(a), texts.add(b)) for a, b in options.states.items()]
        )
        self._training = CTraining(options)
        placement_file = options.placement_file
        self.struct: CData = ffi.new(
            "ipu_compile_options *",
            {
                "struct_size": ffi.sizeof("ipu_compile_options"),
                "anchors": self._anchors,
                "anchor_count": len(self._anchors),
                "dims": self._dims,
                "dim_count": len(self._dims),
                "inputs": self._inputs,
                "input_count": len(self._inputs),
                # A saved executable takes no option, and only zero says that none is given.
                "batches": 0 if options.batches == 1 else options.batches,
                "replicas": 0 if options.replicas == 1 else options.replicas,
                "pipeline": bool(options.pipeline),
                "placement": choose("placement", options.placement, _PLACEMENTS),
                "placement_file": texts.add(os.fspath(placement_file) if placement_file else None),
                "patterns": texts.add(options.patterns),
                "variable_weights": bool(options.variable_weights),
                "half_partials": bool(options.half_partials),
                "dump_after": texts.add(options.dump_after),
                "memory_proportion": options.memory_proportion or 0,
                "precision": choose("precision", options.precision, _PRECISIONS),
                "tuning": texts.add(_joined(options.tuning)),
                "numerics": choose("numerics", options.numerics, _NUMERICS),
                "stochastic_rounding": bool(options.stochastic_rounding),
                "float_checks": bool(options.float_checks),
                "wrap_log2_scales": bool(options.wrap_log2_scales),
                "broadcast_inputs": bool(options.broadcast_inputs),
                "largest_dim": texts.add(largest[0] if largest else None),
                "off_chip": texts.add(_joined(options.off_chip)),
                "phases": lib.IPU_PHASES_AUTO if options.phases == "auto" else options.phases,
                "io_tiles": options.io_tiles,
                "batch_slices": 0 if options.batch_slices == 1 else options.batch_slices,
                "allow_idle": bool(options.allow_idle),
                "allow_oom": bool(options.allow_oom),
                "states": self._states,
                "state_count": len(self._states),
                "seed": checked_seed(options.seed),
                "training": self._training.struct,
                "no_weights": bool(options.no_weights),
            },
        )
