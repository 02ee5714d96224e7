"""The session options that decide how products are planned, and how halves round."""

from __future__ import annotations

import warnings
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING

from ipuemu import InvalidError, Options, UnsupportedError

if TYPE_CHECKING:
    from ._options import SessionOptions

_MATMULS = "MatMul", "Gemm", "MatMulPow2Scaled"
_CONVOLUTIONS = "Conv", "ConvTranspose", "ConvPow2Scaled", "ConvTransposePow2Scaled", "SpreadConv"
_RECURRENCES = "LSTM", "GRU", "RNN"


def has_half_partials(option: str, value: str) -> bool:
    if value.lower() not in ("", "half", "float"):
        raise InvalidError(f'{option} is "half" or "float", not {value!r}')
    return value.lower() == "half"


def _proportion(option: str, value: str) -> float:
    try:
        proportion = float(value)
    except ValueError:
        proportion = -1
    if not 0 < proportion <= 1:
        raise InvalidError(f"{option} is above 0 and at most 1, not {value!r}")
    return proportion


def _tuning(
    name: str, given: Mapping[str, str], operators: tuple[str, ...], is_half_by_default: bool
) -> Iterator[str]:
    """Entries of `Options.tuning`, from one of the dictionaries that PopART passes to PopLibs."""
    settings = []
    if has_half_partials(f'{name}["partialsType"]', given.get("partialsType", "")):
        settings += [] if is_half_by_default else ["partials=half"]
    elif is_half_by_default:
        settings.append("partials=float")
    for key, value in given.items():
        if key == "availableMemoryProportion":
            settings.append(f"memory_proportion={_proportion(f'{name}[{key!r}]', value)}")
        elif key == "planConstraints" or (key, value) == ("disableSRForAMPVertices", "true"):
            raise UnsupportedError(f'{name}["{key}"] is not supported: leave it out')
        elif key != "partialsType":
            warnings.warn(f'{name}["{key}"] has no counterpart in the cycle model', stacklevel=2)
    return (f"{operator}:{setting}" for operator in operators for setting in settings)


def with_numerics(options: Options, given: SessionOptions) -> Options:
    def is_set(key: str) -> bool:
        return given.engineOptions.get(key) == "true"

    checks = given.enableFloatingPointChecks or is_set("debug.floatPointOpException")
    if is_set("debug.nanOverflowMode") and given.numerics == "ipu" and not checks:
        raise UnsupportedError(
            'engineOptions["debug.nanOverflowMode"] is not supported: enableFloatingPointChecks '
            "finds an overflow"
        )
    has_half_partials("partialsTypeMatMuls", given.partialsTypeMatMuls)
    matmuls = {"partialsType": given.partialsTypeMatMuls, **given.matmulOptions}
    is_half = has_half_partials('matmulOptions["partialsType"]', matmuls["partialsType"])
    return replace(
        options,
        half_partials=is_half,
        tuning=[
            *_tuning("matmulOptions", matmuls, _MATMULS, is_half),
            *_tuning("convolutionOptions", given.convolutionOptions, _CONVOLUTIONS, is_half),
            *_tuning("lstmOptions", given.lstmOptions, _RECURRENCES, is_half),
        ],
        numerics=given.numerics,
        stochastic_rounding=given.enableStochasticRounding
        or is_set("prng.enableStochasticRounding"),
        float_checks=checks,
        wrap_log2_scales=not given.throwIfLog2ScaleTensorNotInRange,
    )
