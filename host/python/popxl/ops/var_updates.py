"""Ops that overwrite a variable. Those of the optimisers belong to training, and are left out."""

from __future__ import annotations

from ..tensor import Tensor
from ._elementwise import as_type, scaled_add_
from ._emit import overwrite
from ._views import init


def copy_var_update_(t: Tensor, X: Tensor) -> Tensor:
    return overwrite(t, X)


def accumulate_(t: Tensor, X: Tensor, f: float | Tensor | None = None) -> Tensor:
    """t += fX"""
    return scaled_add_(t, X, 1.0, 1.0 if f is None else f)


def accumulate_square_(t: Tensor, X: Tensor, f: float | Tensor = 1.0) -> Tensor:
    """t += fX²"""
    X = as_type(X, t.dtype)
    return scaled_add_(t, X * X, 1.0, f)


def accumulate_moving_average_(t: Tensor, X: Tensor, f: float | Tensor) -> Tensor:
    """t = ft + (1 - f)X"""
    return scaled_add_(t, X, f, 1.0 - f)


def accumulator_scale_(t: Tensor, f: float | Tensor) -> Tensor:
    return overwrite(t, t * (as_type(f, t.dtype) if isinstance(f, Tensor) else f))


def accumulator_zero_(t: Tensor) -> Tensor:
    return overwrite(t, init(t.shape, t.dtype))
