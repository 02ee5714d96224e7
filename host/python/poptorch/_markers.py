"""Operators of our own, which carry what `torch.export` would lose through to the translation.

An argument called `note` is an index into `Tracing.notes`, for what a schema cannot express.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import torch

_library = torch.library.Library("poptorch", "DEF")


def _define(schema: str, stand_in: Callable[..., object]) -> Any:
    name = _library.define(schema)
    _library.impl(name, stand_in, "CompositeExplicitAutograd")
    return getattr(torch.ops.poptorch, name).default


def _identity(schema: str) -> Any:
    return _define(f"{schema} -> Tensor", lambda x, *_: x.clone())


def _landmark(schema: str) -> Any:
    """It stays where it is, though nothing reads it."""
    return torch.fx.node.has_side_effect(_define(f"{schema} -> ()", lambda *_: None))


def _like(tensors: Sequence[torch.Tensor], *_: object) -> list[torch.Tensor]:
    return [each.new_empty(each.shape) for each in tensors]


def _boundary(schema: str) -> Any:
    """A landmark whose results are like its first argument."""
    return torch.fx.node.has_side_effect(_define(f"{schema} -> Tensor[]", _like))


LOSS = _identity("loss(Tensor x)")
DETACH = _identity("detach(Tensor x)")
REGRAFT = _identity("regraft(Tensor x, Tensor old)")  # its gradient goes to `old`
CHECKPOINT = _identity("checkpoint(Tensor x)")
MEMORY = _identity("memory(Tensor x, float proportion)")
SERIAL = _identity("serial(Tensor x, str mode, int factor, bool keep_precision)")

# A negative number ends the current block.
BLOCK = _landmark("block(int number)")
SCOPE = _landmark("scope(int note)")
END_SCOPE = _landmark("end_scope()")

# What lies between these is traced once, and becomes a subgraph.
LOOP = _boundary("loop(Tensor[] x)")
END_LOOP = _boundary("end_loop(Tensor[] x, int count)")
THEN = _landmark("then(Tensor x)")
OTHERWISE = _landmark("otherwise(Tensor[] x)")
END_COND = _boundary("end_cond(Tensor[] x)")

# One of the library's operators, by name, with results like `examples`.
NATIVE = _define("native(Tensor[] examples, Tensor[] inputs, int note) -> Tensor[]", _like)


class Tracing:
    """The export that is under way, if there is one."""

    current: "Tracing | None" = None

    def __init__(self) -> None:
        self.blocks: list[tuple[str, int | None]] = []  # as they are entered: name and IPU
        self.unnamed_blocks = 0
        self.notes: list[Any] = []

    def note(self, what: object) -> int:
        self.notes.append(what)
        return len(self.notes) - 1

    @contextmanager
    def under_way(self) -> Iterator[None]:
        Tracing.current = self
        try:
            yield
        finally:
            Tracing.current = None
