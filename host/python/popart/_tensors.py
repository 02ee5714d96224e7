"""Descriptions of tensors, and of which ones a step returns."""

from __future__ import annotations

import math
import operator
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from ipuemu import Anchor, InvalidError
from ipuemu._library import Array, DType, dtype_named

from ._enums import (
    AnchorReturnTypeId,
    CommGroupType,
    DataType,
    ExchangeStrategy,
    ReplicatedStreamMode,
    TileSet,
)

_SYNONYMS = {
    "FLOAT32": "FLOAT",
    "FLOAT64": "DOUBLE",
    "HALF": "FLOAT16",
    "FLOAT8_E4M3FNUZ": "FLOAT8_143",
    "FLOAT8_E5M2FNUZ": "FLOAT8_152",
}


def data_type(given: Any) -> DataType:
    """From a `DataType`, from PopART's name for one, or from a NumPy type."""
    if isinstance(given, DataType):
        return given
    name = (given if isinstance(given, str) else np.dtype(given).name).upper()
    try:
        return DataType[_SYNONYMS.get(name, name)]
    except KeyError:
        raise InvalidError(
            f"Unrecognised data type {given!r}: it is one of {', '.join(DataType.__members__)}"
        ) from None


def numpy_type(given: Any) -> DType:
    return dtype_named(data_type(given).value)


class TensorInfo:
    """A type and a shape: `TensorInfo("FLOAT", [2, 3])`, or those of an array."""

    def __init__(self, dataType: Any, shape: Iterable[int] | None = None) -> None:
        if shape is None:
            array: Array = np.asarray(dataType)
            dataType, shape = array.dtype, array.shape
        self._type = data_type(dataType)
        self._shape = [operator.index(size) for size in shape]

    def dataType(self) -> DataType:
        return self._type

    def data_type(self) -> str:
        return self._type.name

    def data_type_lcase(self) -> str:
        return self._type.value

    def shape(self) -> list[int]:
        return list(self._shape)

    def rank(self) -> int:
        return len(self._shape)

    def dim(self, i: int) -> int:
        return self._shape[i]

    def nelms(self) -> int:
        return math.prod(self._shape)

    def nbytes(self) -> int:
        return self.nelms() * numpy_type(self._type).itemsize

    def __eq__(self, other: object) -> bool:
        return isinstance(other, TensorInfo) and vars(self) == vars(other)

    def __repr__(self) -> str:
        return f"TensorInfo({self._type.name!r}, {self._shape})"


class InputShapeInfo:
    """The shapes that a model file leaves open."""

    def __init__(self) -> None:
        self._infos: dict[str, TensorInfo] = {}

    def add(self, name: str, info: TensorInfo) -> None:
        self._infos[name] = info

    def get(self, name: str) -> TensorInfo:
        if name not in self._infos:
            raise InvalidError(f"the InputShapeInfo has no tensor named '{name}'")
        return self._infos[name]

    def has(self, name: str) -> bool:
        return name in self._infos

    def getAllTensorIds(self) -> list[str]:
        return list(self._infos)


class InputSettings:
    """Each setting is recognised by its type, since PopART takes them in several orders."""

    def __init__(self, *settings: object, **named: object) -> None:
        self._settings = {type(each): each for each in (*settings, *named.values())}

    def tileSet(self) -> Any:
        return self._settings.get(TileSet, TileSet.Compute)

    def exchangeStrategy(self) -> Any:
        return self._settings.get(ExchangeStrategy, ExchangeStrategy.JustInTime)

    def replicatedStreamMode(self) -> object:
        return self._settings.get(ReplicatedStreamMode, ReplicatedStreamMode.Replicate)


@dataclass
class CommGroup:
    type: CommGroupType = CommGroupType.All
    replicaGroupSize: int = 0


class AnchorReturnType:
    """ "All", "Final", "Sum" or "EveryN", which alone takes a period."""

    def __init__(
        self,
        anchorReturnTypeString: str = "All",
        returnPeriod: int | TileSet | None = None,
        tileSet: TileSet | ExchangeStrategy = TileSet.Compute,
        exchangeStrategy: ExchangeStrategy = ExchangeStrategy.JustInTime,
    ) -> None:
        ids = {each.name.lower(): each for each in AnchorReturnTypeId}
        if anchorReturnTypeString.lower() not in ids:
            raise InvalidError(
                f"Invalid anchor return type ID supplied: {anchorReturnTypeString}. "
                "It is All, Final, EveryN or Sum"
            )
        self._id = ids[anchorReturnTypeString.lower()]
        self._period = None if isinstance(returnPeriod, TileSet) else returnPeriod
        self._route = InputSettings(
            exchangeStrategy, tileSet, returnPeriod
        )  # the last of a type counts
        if self._id != AnchorReturnTypeId.EveryN and self._period is not None:
            raise InvalidError("A return period should not be supplied for this anchor return type")
        if self._id == AnchorReturnTypeId.EveryN and self._period is None:
            raise InvalidError("Must specify return period with option 'EVERYN'")
        if self._period is not None and self._period <= 0:
            raise InvalidError("Anchor return period must be greater than zero")

    def id(self) -> AnchorReturnTypeId:
        return self._id

    def tileSet(self) -> Any:
        return self._route.tileSet()

    def exchangeStrategy(self) -> Any:
        return self._route.exchangeStrategy()

    def rp(self) -> int:
        if self._period is None:
            raise InvalidError("A return period should not be supplied for this anchor return type")
        return self._period

    def _anchor(self, tensor: str) -> Anchor:
        if self._period is not None:
            return Anchor(tensor, "every_n", self._period)
        if self._id == AnchorReturnTypeId.All:
            return Anchor(tensor)
        return Anchor(tensor, "sum" if self._id == AnchorReturnTypeId.Sum else "final")

    def _returns(self, batches: int) -> int:
        """How often a step of so many batches returns the tensor."""
        return (
            batches if self._id == AnchorReturnTypeId.All else batches // (self._period or batches)
        )


class DataFlow:
    """The batches of a step, and its anchors: a dict, or a list that shares one return type."""

    def __init__(
        self,
        batchesPerStep: int,
        anchorTensors: Mapping[str, AnchorReturnType] | Iterable[str] = (),
        anchorReturnType: AnchorReturnType | None = None,
        *,
        anchorIds: Iterable[str] = (),
    ) -> None:
        if isinstance(anchorTensors, str):
            raise TypeError(f"the anchors are a dict or a list, such as [{anchorTensors!r}]")
        if not isinstance(anchorTensors, Mapping):
            shared = anchorReturnType or AnchorReturnType("All")
            anchorTensors = dict.fromkeys([*anchorTensors, *anchorIds], shared)
        self._anchors = dict(anchorTensors)
        self.setBatchesPerStep(batchesPerStep)

    def setBatchesPerStep(self, batchesPerStep: int) -> None:
        if batchesPerStep <= 0:
            raise InvalidError("'Batches per step' must be greater than zero")
        for name, art in self._anchors.items():
            if not isinstance(art, AnchorReturnType):
                raise TypeError(f"anchor '{name}' needs an AnchorReturnType, not {art!r}")
            if art._period and batchesPerStep % art._period:
                raise InvalidError(
                    "Return period must be <= to the number of batches per step"
                    if art._period > batchesPerStep
                    else "Return period must be a factor of the number of batches per step"
                )
        self._batches = operator.index(batchesPerStep)

    def batchesPerStep(self) -> int:
        return self._batches

    def anchors(self) -> list[str]:
        return list(self._anchors)

    def nAnchors(self) -> int:
        return len(self._anchors)

    def isAnchored(self, id: str) -> bool:
        return id in self._anchors

    def art(self, anchorId: str) -> AnchorReturnType:
        if anchorId not in self._anchors:
            raise InvalidError(f"tensor '{anchorId}' is not an anchor")
        return self._anchors[anchorId]
