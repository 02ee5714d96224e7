"""PopXL's transforms. Scripts import this module even where they do not train."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NoReturn

from ipuemu import UnsupportedError


def autodiff(*arguments: object, **named: object) -> NoReturn:
    raise UnsupportedError("ipuemu does not train, so it has no autodiff")


@contextmanager
def merge_exchange() -> Iterator[None]:
    """Has no effect."""
    yield


@contextmanager
def io_tile_exchange(verify_overlap: bool = True) -> Iterator[None]:
    """Has no effect."""
    yield
