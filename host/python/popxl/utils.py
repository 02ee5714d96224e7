"""Host values as arrays."""

from typing import Any

import numpy as np

from ipuemu._library import Array

from . import dtypes

_DOWNCAST = {"float64": np.float32, "int64": np.int32, "uint64": np.uint32}


def to_numpy(
    x: Any, dtype: dtypes.dtype | None = None, downcast: bool = True, *, copy: bool = True
) -> Array:
    """Without a `dtype`, `downcast` narrows 64-bit values to 32 bits."""
    array = np.asarray(x.detach() if hasattr(x, "requires_grad") else x)
    if dtype is not None:
        return array.astype(dtypes.dtype.as_dtype(dtype).as_numpy(), copy=copy)
    narrow = _DOWNCAST.get(array.dtype.name) if downcast else None
    return array.astype(narrow or array.dtype, copy=copy)
