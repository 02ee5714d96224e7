"""`builder.aiOnnx`: a method for each ONNX operator, made from its schema as PopART's are.

The parameters are `args`; `num_outputs` if that can vary; the required attributes, then the others,
each in alphabetical order; and `debugContext`.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cache
from inspect import Parameter, Signature
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike
from onnx import defs, helper

from ipuemu import InvalidError, UnsupportedError
from ipuemu._library import c_dtype

from ._meanings import Request, write
from ._tensors import numpy_type

if TYPE_CHECKING:
    from ._builder import Builder

_KEYWORDS = ("And", "If", "Not", "Or", "Xor")
_ANY = Parameter.POSITIONAL_OR_KEYWORD
_MOST_SETTINGS = 12  # one for each axis
_Type = defs.OpSchema.AttrType
_NUMBERS = (_Type.INT, _Type.INTS, _Type.FLOATS)
_TYPES = ("to", "dtype")  # attributes that may be given as the name of a type


@cache
def _schemas(opset: int) -> dict[str, defs.OpSchema]:
    """By the names of their methods."""
    names = {schema.name for schema in defs.get_all_schemas_with_history() if not schema.domain}
    return {
        f"logical_{name.lower()}" if name in _KEYWORDS else name.lower(): defs.get_schema(
            name, opset
        )
        for name in names
        if defs.has(name, opset)
    }


def _attribute_parameter(attribute: defs.OpSchema.Attribute) -> Parameter:
    if attribute.required:
        return Parameter(attribute.name, _ANY)
    default = attribute.default_value
    value = helper.get_attribute_value(default) if default.type else None
    # PopART leaves auto_pad out, so it must not take a position.
    kind = Parameter.KEYWORD_ONLY if attribute.name == "auto_pad" else _ANY
    return Parameter(
        attribute.name, kind, default=value.decode() if isinstance(value, bytes) else value
    )


def _signature(schema: defs.OpSchema) -> Signature:
    attributes = sorted(schema.attributes.values(), key=lambda each: (not each.required, each.name))
    parameters = [Parameter("args", _ANY)] if schema.max_input > 0 else []
    if schema.min_output != schema.max_output:
        parameters.append(Parameter("num_outputs", _ANY))
    parameters += map(_attribute_parameter, attributes)
    parameters.append(Parameter("debugContext", _ANY, default=""))
    return Signature(sorted(parameters, key=lambda parameter: parameter.kind))


def _attribute_value(attribute: defs.OpSchema.Attribute, value: Any) -> object:
    """Under the schema's type. An empty list is left out, as PopART does but for reductions."""
    if value is None:
        return None
    if isinstance(value, str) and attribute.type in _NUMBERS and attribute.name not in _TYPES:
        raise TypeError(f"{attribute.name} takes numbers, not {value!r}")
    if attribute.type == _Type.GRAPH:
        return value._core
    if attribute.type == _Type.TENSOR:
        return np.asarray(value)
    if attribute.type == _Type.FLOAT:
        return float(value)
    if attribute.name in _TYPES and not isinstance(value, int):
        return c_dtype(numpy_type(value))
    if attribute.type in (_Type.INTS, _Type.FLOATS, _Type.STRINGS):
        items = [float(item) for item in value] if attribute.type == _Type.FLOATS else list(value)
        return items if items or attribute.required else None
    return value


def _method(builder: Builder, name: str, schema: defs.OpSchema) -> Callable[..., Any]:
    signature = _signature(schema)

    def method(*positional: Any, **named: Any) -> str | list[str]:
        for older in ("debugPrefix", "name"):
            if older in named:
                named["debugContext"] = named.pop(older)
        try:
            given = signature.bind(*positional, **named).arguments
        except TypeError as error:
            raise TypeError(f"{name}{signature}: {error}") from None
        inputs: Sequence[str] = given.pop("args", ())
        output_count = given.pop("num_outputs", schema.min_output)
        if output_count > schema.max_output:
            raise InvalidError(
                f"{schema.name} has at most {schema.max_output} outputs, not {output_count}"
            )
        context = given.pop("debugContext", "")
        known = schema.attributes
        attributes = {key: _attribute_value(known[key], value) for key, value in given.items()}
        if schema.name.startswith("Reduce") and given.get("axes") is not None:
            attributes["axes"] = attributes["axes"] or []
        outputs = write(builder, Request(schema.name, inputs, attributes, context, output_count))
        return outputs if schema.max_output > 1 else outputs[0]

    method.__name__ = method.__qualname__ = name
    method.__doc__ = schema.doc
    vars(method)["__signature__"] = signature
    return method


class AiOnnx:
    """The operators of one ONNX opset."""

    def __init__(self, builder: Builder, version: int) -> None:
        self._builder = builder
        self.version = version

    def __getattr__(self, name: str) -> Callable[..., Any]:
        schema = None if name.startswith("_") else _schemas(self.version).get(name)
        if schema is None:
            raise AttributeError(f"opset {self.version} of ai.onnx has no operator '{name}'")
        return _method(self._builder, name, schema)

    def __dir__(self) -> list[str]:
        return sorted(_schemas(self.version))

    def __str__(self) -> str:
        return f"AiOnnx{self.version}"

    def constant(
        self,
        value: ArrayLike,
        is_value_sparse: bool | str = False,
        debugContext: object = "",
        *,
        debugPrefix: str = "",
    ) -> str:
        """Before opset 11 there is no `is_value_sparse`, and the name comes second."""
        if is_value_sparse is True:
            raise UnsupportedError("sparse constants are not supported: pass the dense values")
        name = is_value_sparse or debugContext or debugPrefix
        array = np.asarray(value)
        (tensor,) = self._builder._node("ai.onnx.Constant", [], {"value": array}, name)
        if array.ndim == 1 and array.size <= _MOST_SETTINGS:
            self._builder._main._settings[tensor] = array.copy()
        return tensor
