"""`aiGraphcore.multiconv`. Each convolution becomes a node, and so has its own plan."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from ipuemu import InvalidError

if TYPE_CHECKING:
    from ._builder import Builder


def _check(groups: Sequence[Sequence[str]], settings: dict[str, Sequence[Any]]) -> None:
    for number, inputs in enumerate(groups):
        if len(inputs) not in (2, 3):
            raise InvalidError(
                f"convolution {number} has {len(inputs)} inputs: give its data, its weights and "
                "perhaps a bias"
            )
    for name, values in settings.items():
        if len(values) not in (0, len(groups)):
            raise InvalidError(
                f"{name} has {len(values)} entries: give one for each of the {len(groups)} "
                "convolutions, or none"
            )


def write(
    builder: Builder,
    groups: Sequence[Sequence[str]],
    context: object,
    **settings: Sequence[Any],
) -> list[str]:
    """Each of the settings has an entry for every group of inputs, or is empty."""
    _check(groups, settings)
    outputs = []
    for number, inputs in enumerate(groups):
        own = {name: values[number] for name, values in settings.items() if len(values)}
        window = {
            name: list(own.get(name, ())) or None for name in ("dilations", "pads", "strides")
        }
        channels = builder.getTensorShape(inputs[0])[1:2] + builder.getTensorShape(inputs[1])[1:2]
        group = channels[0] // channels[1] if len(channels) == 2 and channels[1] else 1
        spread = {name: list(own.get(name, ())) or None for name in ("inDilations", "outPads")}
        if set(spread["inDilations"] or ()) <= {1} and not any(spread["outPads"] or ()):
            y = builder.aiOnnx.conv(inputs, group=group, debugContext=context, **window)
        else:
            y = builder.aiGraphcore._op(
                "SpreadConv", inputs, context, group=group, **window, **spread
            )
        builder.getTensorShape(y)  # which refuses settings that do not fit
        if "partialsTypes" in own:
            builder.setPartialsType(y, own["partialsTypes"])
        if "availableMemoryProportions" in own:
            builder.setAvailableMemoryProportion(y, own["availableMemoryProportions"])
        outputs.append(y)
    return outputs
