"""A model, with what PopART's files hold beside the graph: settings of inputs and variables in
`metadata_props`, and weights in files of their own, which sessions write back to."""

from __future__ import annotations

import os
import shutil
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import onnx
from google.protobuf.message import DecodeError  # type: ignore[import-untyped]
from onnx import TensorProto, helper, numpy_helper
from onnx.external_data_helper import ExternalDataInfo, set_external_data, uses_external_data

from ipuemu import InvalidError
from ipuemu._builder import Builder as Core
from ipuemu._builder import Model
from ipuemu._library import Array, FilePath

from ._enums import CommGroupType, ExchangeStrategy, ReplicatedStreamMode
from ._names import weight_of
from ._tensors import CommGroup
from ._variables import VariableRetrievalMode, VariableSettings

REPLICATION = "__replication_factor"
STREAM_MODE = "__replicated_stream_mode/"
EXCHANGE_STRATEGY = "__exchange_strategy/"
_VARIABLE_KEYS = ("__comm_group_type/", "__comm_group_size/", "__variable_settings/")
_LARGEST_MESSAGE = 2**31 - 2**24  # of weights, which leaves room for the graph
_FLOAT_DATA_TAG = b"\x22"

_written_here: set[Path] = set()


def _replace_file(path: FilePath, parts: Iterable[bytes]) -> None:
    """Whole, or not at all."""
    target = Path(path).resolve()
    if not target.parent.is_dir():
        raise InvalidError(f"cannot write {path}: its parent directory does not exist")
    partial = target.with_name(f"{target.name}.{os.getpid()}.partial")
    try:
        with partial.open("xb") as file:
            file.writelines(parts)
        partial.replace(target)
    except OSError as error:
        raise InvalidError(f"cannot write {path}: {error.strerror}") from None
    finally:
        partial.unlink(missing_ok=True)


def _as_float_data(tensor: TensorProto) -> None:
    """Scripts read `float_data`. Packed floats are raw data under another tag."""
    if tensor.data_type == TensorProto.FLOAT and tensor.raw_data:
        encoded = TensorProto(raw_data=tensor.raw_data).SerializeToString()
        tensor.ClearField("raw_data")
        tensor.MergeFromString(_FLOAT_DATA_TAG + encoded[1:])


def _read_external(tensor: TensorProto, folder: Path) -> str:
    """A model may be a stranger's, so it gets no say over files outside its folder."""
    info = ExternalDataInfo(tensor)
    path = Path(info.location).resolve()
    if path not in _written_here and not path.is_relative_to(folder.resolve()):
        raise InvalidError(
            f"weight '{tensor.name}' is in {info.location}, outside {folder}: move it there"
        )
    try:
        values = np.fromfile(path, np.uint8, info.length or -1, offset=info.offset or 0)
    except OSError as error:
        raise InvalidError(f"weight '{tensor.name}' is in {path}: {error.strerror}") from None
    tensor.raw_data = values.tobytes()
    tensor.ClearField("external_data")
    tensor.ClearField("data_location")
    return str(info.location)


def set_initializer(graph: onnx.GraphProto, name: str, values: Array) -> None:
    present = next((tensor for tensor in graph.initializer if tensor.name == name), None)
    (present or graph.initializer.add()).CopyFrom(numpy_helper.from_array(values, name))
    for declared in graph.input:
        if declared.name == name:
            code = helper.np_dtype_to_tensor_dtype(values.dtype)
            declared.type.CopyFrom(helper.make_tensor_type_proto(code, values.shape))


@dataclass
class ModelFile:
    core: Core
    metadata: dict[str, str] = field(default_factory=dict)
    locations: dict[str, str] = field(default_factory=dict)  # of weights, in the files' order
    grouped: dict[str, Array] = field(default_factory=dict)  # the core has just one group's values

    @staticmethod
    def load(model: Model, replicas: int | None = None) -> ModelFile:
        is_path = isinstance(model, str | os.PathLike)
        proto = onnx.ModelProto()
        with suppress(OSError, DecodeError):  # the library says what is wrong
            if isinstance(model, str | os.PathLike):
                proto.ParseFromString(Path(model).read_bytes())
            else:
                model = model if isinstance(model, bytes) else model.SerializeToString()
                proto.ParseFromString(model)
        folder = Path(model).parent if isinstance(model, str | os.PathLike) else Path.cwd()
        external = [tensor for tensor in proto.graph.initializer if uses_external_data(tensor)]
        # Beside a model's file, a relative location has ONNX's meaning, and the library maps it.
        locations = {
            tensor.name: _read_external(tensor, folder)
            for tensor in external
            if not is_path or Path(ExternalDataInfo(tensor).location).is_absolute()
        }
        metadata = {entry.key: entry.value for entry in proto.metadata_props}
        file = ModelFile(Core.load(proto if locations else model), metadata, locations)
        file._split_groups(replicas or int(metadata.get(REPLICATION, 1)))
        return file

    def _split_groups(self, replicas: int) -> None:
        if replicas == 1 or not any(key.startswith(_VARIABLE_KEYS) for key in self.metadata):
            return
        proto = onnx.load_from_string(self.core.to_bytes())
        for name in [tensor.name for tensor in proto.graph.initializer]:
            if self.variable_settings(name).getGroupCount(replicas) > 1:
                values = self.core.initializer(name)
                self.variable_settings(name).shapeOnReplica(values.shape, replicas, name)
                self.grouped[name] = values
                set_initializer(proto.graph, name, np.array(values[0]))
        self.core = Core.load(proto)

    def initializer(self, name: str) -> Array:
        return self.grouped[name] if name in self.grouped else self.core.initializer(name)

    # Settings.

    def is_broadcast(self, name: str) -> bool:
        return self.metadata.get(STREAM_MODE + name) == str(int(ReplicatedStreamMode.Broadcast))

    def exchange_strategies(self) -> set[ExchangeStrategy]:
        given = {value for key, value in self.metadata.items() if key.startswith(EXCHANGE_STRATEGY)}
        return {each for each in ExchangeStrategy if str(int(each)) in given}

    def variable_settings(self, name: str) -> VariableSettings:
        kind, size, mode = (int(self.metadata.get(k + weight_of(name), 0)) for k in _VARIABLE_KEYS)
        return VariableSettings(CommGroup(CommGroupType(kind), size), VariableRetrievalMode(mode))

    def set_variable_settings(self, name: str, settings: VariableSettings) -> None:
        group = settings.sharedVariableDomain
        numbers = (group.type, group.replicaGroupSize, settings.retrievalMode)
        if any(numbers):
            for key, number in zip(_VARIABLE_KEYS, numbers, strict=True):
                self.metadata[key + name] = str(int(number))

    # Weights in files of their own.

    def store_externally(self, names: Iterable[str], path: FilePath) -> None:
        added = dict.fromkeys(names, os.fspath(path))
        for name in added:
            value = self.core.find(name)
            if value is None or not value.has_initializer:
                raise InvalidError(f"'{name}' is not an initializer, so it cannot go to a file")
            if name in self.locations:
                raise InvalidError(f"'{name}' is in the file {self.locations[name]} already")
        self._write_external(self.locations | added, os.fspath(path), {})
        self.locations |= added

    def move_external(self, old: FilePath, new: FilePath) -> None:
        moved = [name for name, path in self.locations.items() if Path(path) == Path(old)]
        if not moved or not Path(old).is_file():
            raise InvalidError(f"{old} is not a file that holds weights of this model")
        Path(new).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(old, new)
        _written_here.add(Path(new).resolve())
        self.locations |= dict.fromkeys(moved, os.fspath(new))

    def _write_external(
        self, locations: Mapping[str, str], path: str, values: Mapping[str, Array]
    ) -> None:
        names = [name for name in locations if locations[name] == path]
        arrays = (values[name] if name in values else self.initializer(name) for name in names)
        _replace_file(path, (array.tobytes() for array in arrays))
        _written_here.add(Path(path).resolve())

    def _with_state(self, values: Mapping[str, Array]) -> dict[str, str]:
        """An optimiser's state lies in the file of its weight, kind after kind."""
        kinds = sorted({name.removesuffix(weight_of(name)) for name in values})
        return self.locations | {
            kind + weight: path
            for kind in kinds
            for weight, path in self.locations.items()
            if kind + weight in values
        }

    # The model itself.

    def proto(self, values: Mapping[str, Array] | None = None) -> onnx.ModelProto:
        """`values` replace initializers, or are further ones."""
        values = self.grouped | dict(values or {})
        proto = onnx.load_from_string(self.core.to_bytes())
        helper.set_model_props(proto, self.metadata)
        for name, array in values.items():
            set_initializer(proto.graph, name, array)
        tensors = {tensor.name: tensor for tensor in proto.graph.initializer}
        ends: dict[str, int] = {}
        for name, path in self._with_state(values).items():
            tensor = tensors[name]
            length = len(tensor.raw_data)
            set_external_data(tensor, path, ends.get(path, 0), length)
            tensor.ClearField("raw_data")
            ends[path] = ends.get(path, 0) + length
        for tensor in tensors.values():
            _as_float_data(tensor)
        return proto

    def to_bytes(self) -> bytes:
        return bytes(self.proto().SerializeToString())

    def save(self, path: FilePath, values: Mapping[str, Array] | None = None) -> None:
        weights = [each for each in self.core.tensors() if each.has_initializer and each.dtype]
        size = sum(np.prod(each.shape or ()) * np.dtype(each.dtype).itemsize for each in weights)
        if size > _LARGEST_MESSAGE and not values and not self.grouped:
            self.core.save(path)  # which puts the weights beside it
            return
        locations = self._with_state(values or {})
        for location in set(locations.values()) if values is not None else ():
            if not Path(location).is_file():
                raise InvalidError(
                    f"the model's weights are in {location}, which is not there: call "
                    "updateExternallySavedTensorLocations, or return to its folder"
                )
            self._write_external(locations, location, values or {})
        _replace_file(path, [self.proto(values).SerializeToString()])
