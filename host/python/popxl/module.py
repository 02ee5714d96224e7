"""Graphs as classes."""

from typing import Any


class Module:
    """`Ir.create_graph` traces `build`, which may keep its `graph_input`s as attributes."""

    def build(self, *args: Any, **kwargs: Any) -> Any:
        raise NotImplementedError("Your popxl.Module must implement a `build` method.")

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self.build(*args, **kwargs)
