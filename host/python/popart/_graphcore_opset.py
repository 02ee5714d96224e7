"""`builder.aiGraphcore`. ONNX has no schemas for these operators."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Protocol

from ipuemu import InvalidError
from ipuemu._library import c_dtype

from . import _multiconv
from ._enums import CollectiveOperator, CommGroupType, InitType, ReductionType, ScatterReduction
from ._limits import warn
from ._tensors import CommGroup, numpy_type

if TYPE_CHECKING:
    from ._builder import Builder

Names = Sequence[str]
Ints = Sequence[int]


class _Method(Protocol):
    def __call__(self, args: Names, debugContext: object = "") -> str: ...


class _Plain:
    """An operator without attributes."""

    def __init__(self, op: str) -> None:
        self._op = op

    def __get__(self, opset: AiGraphcore, owner: object = None) -> _Method:
        def method(args: Names, debugContext: object = "") -> str:
            return opset._op(self._op, args, debugContext)

        return method


def _reduction(reduction: ReductionType | ScatterReduction) -> str:
    return "None" if reduction.name == "NoReduction" else reduction.name


def _collective(operator: object, group: object) -> dict[str, object]:
    if isinstance(group, CommGroup):
        group = [group.type, group.replicaGroupSize]
    return {"__collectiveOperator": operator, "__collectiveCommGroup": group}


class AiGraphcore:
    version = 1

    def __init__(self, builder: Builder) -> None:
        self._builder = builder

    def _op(self, op: str, args: Names, context: object, **attributes: object) -> str:
        return self._ops(op, 1, args, context, **attributes)[0]

    def _ops(
        self, op: str, count: int, args: Names, context: object, **attributes: object
    ) -> list[str]:
        return self._builder._node(f"ai.graphcore.{op}", args, attributes, context, count)

    atan2 = _Plain("Atan2")
    bitwiseand = _Plain("BitwiseAnd")
    bitwisenot = _Plain("BitwiseNot")
    bitwiseor = _Plain("BitwiseOr")
    bitwisexor = _Plain("BitwiseXor")
    copyvarupdate = _Plain("CopyVarUpdate")
    detach = _Plain("Detach")
    expm1 = _Plain("Expm1")
    fmod = _Plain("Fmod")
    gelu = _Plain("Gelu")
    geluerf = _Plain("GeluErf")
    log1p = _Plain("Log1p")
    matmulpow2scaled = _Plain("MatMulPow2Scaled")
    nearbyint = _Plain("NearbyInt")
    nop = _Plain("Nop")
    remainder = _Plain("Remainder")
    round = _Plain("Round")
    splineweighting = _Plain("SplineWeighting")
    swish = _Plain("Swish")

    def bitwisexnor(self, args: Names, debugContext: object = "") -> str:
        return self.bitwisenot([self.bitwisexor(args)], debugContext)

    def tensorremap(self, args: Names, remap_type: int = 0, debugContext: object = "") -> str:
        """Has no effect: layouts follow the plans of a tensor's readers."""
        return self.nop(args, debugContext)

    def scale(self, args: Names, scale: float, debugContext: object = "") -> str:
        return self._op("Scale", args, debugContext, scale=float(scale))

    def scaledadd(
        self, args: Names, scale0: float = 1.0, scale1: float = 1.0, debugContext: object = ""
    ) -> str:
        return self._op("ScaledAdd", args, debugContext, scale0=float(scale0), scale1=float(scale1))

    def batchnormalization(
        self,
        args: Names,
        num_outputs: int,
        epsilon: float = 1e-5,
        momentum: float = 0.9,
        debugContext: object = "",
    ) -> list[str]:
        """As ONNX's, but the variance that it tracks is unbiased."""
        attributes = {"epsilon": float(epsilon), "momentum": float(momentum)}
        return self._ops("BatchNormalization", num_outputs, args, debugContext, **attributes)

    def groupnormalization(
        self, args: Names, num_groups: int, epsilon: float = 1e-5, debugContext: object = ""
    ) -> list[str]:
        attributes = {"num_groups": num_groups, "epsilon": float(epsilon)}
        return self._ops("GroupNormalization", 3, args, debugContext, **attributes)

    def pow2scalethencast(self, args: Names, to: Any, debugContext: object = "") -> str:
        return self._op("Pow2ScaleThenCast", args, debugContext, to=c_dtype(numpy_type(to)))

    def castthenpow2scale(self, args: Names, to: Any, debugContext: object = "") -> str:
        return self._op("CastThenPow2Scale", args, debugContext, to=c_dtype(numpy_type(to)))

    def convpow2scaled(self, args: Names, debugContext: object = "", **attributes: object) -> str:
        return self._op("ConvPow2Scaled", args, debugContext, **attributes)

    def convtransposepow2scaled(
        self, args: Names, debugContext: object = "", **attributes: object
    ) -> str:
        return self._op("ConvTransposePow2Scaled", args, debugContext, **attributes)

    def subsample(self, args: Names, strides: Ints, debugContext: object = "") -> str:
        return self._op("Subsample", args, debugContext, strides=strides)

    def reshape(self, args: str | Names, shape: Ints, debugContext: object = "") -> str:
        inputs = [args] if isinstance(args, str) else args
        return self._op("Reshape", inputs, debugContext, shape=list(shape))

    def reverse(self, args: Names, dimensions: Ints, debugContext: object = "") -> str:
        if min(dimensions, default=0) < 0 or len(set(dimensions)) < len(dimensions):
            warn(f"reverse takes distinct dimensions from 0 up, not {list(dimensions)}")
        return self._op("Reverse", args, debugContext, dimensions=list(dimensions))

    def slice(
        self, args: Names, ends: Ints, starts: Ints, axes: Ints = (), debugContext: object = ""
    ) -> str:
        box = {"ends": list(ends), "starts": list(starts), "axes": list(axes) or None}
        return self._op("Slice", args, debugContext, **box)

    def depthtospace(
        self, args: Names, blocksize: int, mode: str = "DCR", debugContext: object = ""
    ) -> str:
        return self._op("DepthToSpace", args, debugContext, blocksize=blocksize, mode=mode)

    def init(
        self,
        shape: Ints,
        data_type: Any,
        init_type: InitType = InitType.Zero,
        batch_axis: int | str | None = None,
        debugContext: object = "",
    ) -> str:
        if isinstance(batch_axis, str):
            batch_axis, debugContext = None, batch_axis
        return self._op(
            "Init",
            [],
            debugContext,
            shape=list(shape),
            data_type=c_dtype(numpy_type(data_type)),
            init_type=init_type,
            batch_axis=batch_axis,
        )

    def dynamicslice(
        self, args: Names, axes: Ints, sizes: Ints, noOverlap: int = 0, debugContext: object = ""
    ) -> str:
        return self._op(
            "DynamicSlice", args, debugContext, axes=axes, sizes=sizes, noOverlap=noOverlap
        )

    def dynamicupdate(
        self, args: Names, axes: Ints, sizes: Ints, noOverlap: int = 0, debugContext: object = ""
    ) -> str:
        return self._op(
            "DynamicUpdate", args, debugContext, axes=axes, sizes=sizes, noOverlap=noOverlap
        )

    def dynamicadd(self, args: Names, axes: Ints, sizes: Ints, debugContext: object = "") -> str:
        return self._op("DynamicAdd", args, debugContext, axes=axes, sizes=sizes)

    def dynamiczero(self, args: Names, axes: Ints, sizes: Ints, debugContext: object = "") -> str:
        return self._op("DynamicZero", args, debugContext, axes=axes, sizes=sizes)

    def l1loss(
        self,
        args: Names,
        scale: float | None = None,
        reduction: ReductionType = ReductionType.Mean,
        debugContext: object = "",
        **named: float,
    ) -> str:
        """PopART calls the second parameter `lambda`, which only a dict can pass by name."""
        scale = named.pop("lambda", scale)
        if scale is None or named:
            raise TypeError("expected l1loss(args, lambda, reduction, debugContext)")
        attributes = {"lambda": float(scale), "reduction": _reduction(reduction)}
        return self._op("L1", args, debugContext, **attributes)

    def nllloss(
        self,
        args: Names,
        reduction: ReductionType = ReductionType.Mean,
        ignoreIndex: int | None = None,
        inputIsLogProbability: bool = False,
        debugContext: object = "",
    ) -> str:
        return self._op(
            "Nll",
            args,
            debugContext,
            reduction=_reduction(reduction),
            ignoreIndex=ignoreIndex,
            inputIsLogProbability=inputIsLogProbability,
        )

    def ctcloss(
        self,
        args: Names,
        reduction: ReductionType = ReductionType.Mean,
        blank: int = 0,
        outDataType: str = "UNDEFINED",
        zeroInfinity: bool = False,
        debugContext: object = "",
    ) -> str:
        is_given = outDataType != "UNDEFINED"
        return self._op(
            "Ctc",
            args,
            debugContext,
            reduction=_reduction(reduction),
            blank=blank,
            outDataType=c_dtype(numpy_type(outDataType)) if is_given else None,
            zeroInfinity=zeroInfinity,
        )

    def identityloss(
        self, args: Names, reduction: ReductionType = ReductionType.Mean, debugContext: object = ""
    ) -> str:
        return self._op("IdentityLoss", args, debugContext, reduction=_reduction(reduction))

    def replicatedallreduce(
        self,
        args: Names,
        collectiveOperator: CollectiveOperator | None = None,
        commGroup: CommGroup | tuple[CommGroupType, int] | None = None,
        debugContext: object = "",
    ) -> str:
        attributes = _collective(collectiveOperator, commGroup)
        return self._op("ReplicatedAllReduce", args, debugContext, **attributes)

    def replicatedreducescatter(
        self,
        args: Names,
        collectiveOperator: CollectiveOperator | None = None,
        commGroup: CommGroup | tuple[CommGroupType, int] | None = None,
        debugContext: object = "",
    ) -> str:
        attributes = _collective(collectiveOperator, commGroup)
        return self._op("ReplicatedReduceScatter", args, debugContext, **attributes)

    def call(
        self,
        args: Names,
        num_outputs: int,
        callee: Builder,
        debugContext: object = "",
        *,
        debugName: str = "",
    ) -> list[str]:
        own_count = len(callee._core.inputs())
        if len(args) > own_count + len(callee._from_parent):
            raise InvalidError(f"{len(args)} inputs are given, but the subgraph takes {own_count}")
        if num_outputs != (actual := len(callee.getOutputTensorIds())):
            raise InvalidError(f"num_outputs is {num_outputs}, but the subgraph has {actual}")
        attributes: dict[str, object] = {"callee": callee._core, "num_outputs": num_outputs}
        if len(args) > own_count and callee._from_parent:
            places = {own + i for i, own in enumerate(callee._from_parent.values())}
            args = [args[i] for i in sorted(range(len(args)), key=places.__contains__)]
            attributes["replaces"] = list(callee._from_parent)
        name = debugContext or debugName
        return self._builder._node("ai.graphcore.Call", args, attributes, name, num_outputs)

    def packedDataBlock(
        self,
        args: Names,
        maxSequenceLengths: Ints,
        resultSize: int,
        callbackBatchSize: int,
        callback: Builder,
        debugContext: object = "",
    ) -> str:
        return self._op(
            "PackedDataBlock",
            args,
            debugContext,
            maxSequenceLengths=maxSequenceLengths,
            resultSize=resultSize,
            callbackBatchSize=callbackBatchSize,
            callback=callback._core,
        )

    def sequenceslice(self, args: Names, zeroUnused: int = 0, debugContext: object = "") -> str:
        return self._op("SequenceSlice", args, debugContext, zeroUnused=zeroUnused)

    def incrementmod(
        self, args: Names, increment: float, modulus: float, debugContext: object = ""
    ) -> str:
        numbers = {"increment": float(increment), "modulus": float(modulus)}
        return self._op("IncrementMod", args, debugContext, **numbers)

    def normalize_image(self, args: Names, scale: float = 1.0, debugContext: object = "") -> str:
        return self._op("NormalizeImage", args, debugContext, scale=float(scale))

    def shapeddropout(
        self, args: Names, shape: Ints, ratio: float = 0.5, debugContext: object = ""
    ) -> str:
        return self._op("ShapedDropout", args, debugContext, shape=list(shape), ratio=float(ratio))

    def lstm(
        self, args: Names, outputFullSequence: int = 1, debugContext: object = ""
    ) -> list[str]:
        return self._ops("LSTM", 2, args, debugContext, output_full_sequence=outputFullSequence)

    def multiconv(
        self,
        args: Sequence[Names],
        dilations: Sequence[Ints] = (),
        inDilations: Sequence[Ints] = (),
        pads: Sequence[Ints] = (),
        outPads: Sequence[Ints] = (),
        strides: Sequence[Ints] = (),
        availableMemoryProportions: Sequence[float] = (),
        partialsTypes: Names = (),
        planType: str | None = None,
        perConvReservedTiles: int | None = None,
        cycleBackOff: float | None = None,
        enableConvDithering: Ints = (),
        debugContext: object = "",
    ) -> list[str]:
        """The convolutions run one after another, whatever the hints about sharing tiles say."""
        return _multiconv.write(
            self._builder,
            args,
            debugContext,
            dilations=dilations,
            inDilations=inDilations,
            pads=pads,
            outPads=outPads,
            strides=strides,
            availableMemoryProportions=availableMemoryProportions,
            partialsTypes=partialsTypes,
            enableConvDithering=enableConvDithering,
        )

    def ctcbeamsearchdecoder(
        self,
        args: Names,
        blank: int = 0,
        beam_width: int = 100,
        top_paths: int = 1,
        debugContext: object = "",
    ) -> list[str]:
        search = {"blank": blank, "beam_width": beam_width, "top_paths": top_paths}
        return self._ops("CtcBeamSearchDecoder", 3, args, debugContext, **search)

    # Order.

    def sort(
        self,
        args: Names,
        axis: int = -1,
        descending: int = 0,
        stable: int = 0,
        debugContext: object = "",
    ) -> list[str]:
        return self._ops(
            "Sort", 2, args, debugContext, axis=axis, descending=descending, stable=stable
        )

    def reducemedian(
        self, args: Names, axes: Ints | None = None, keepdims: int = 1, debugContext: object = ""
    ) -> list[str]:
        return self._ops("ReduceMedian", 2, args, debugContext, axes=axes, keepdims=keepdims)

    def bucketize(self, args: Names, right: int = 0, debugContext: object = "") -> str:
        return self._op("Bucketize", args, debugContext, right=right)

    # Graph networks.

    def groupedgather(
        self, args: Names, axis: int = 0, group_size: int = 1, debugContext: object = ""
    ) -> str:
        return self._op("GroupedGather", args, debugContext, axis=axis, group_size=group_size)

    def groupedscatterreduce(
        self,
        args: Names,
        axis_size: int,
        axis: int = -1,
        reduction: ScatterReduction = ScatterReduction.Sum,
        group_size: int = 1,
        enable_index_broadcast: int = 1,
        debugContext: object = "",
    ) -> str:
        return self._op(
            "ScatterReduce",
            args,
            debugContext,
            axis_size=axis_size,
            axis=axis,
            reduction=_reduction(reduction).lower(),
            group_size=group_size,
            enable_index_broadcast=enable_index_broadcast,
        )

    def scatterreduce(
        self,
        args: Names,
        axis_size: int,
        axis: int = -1,
        reduction: ScatterReduction = ScatterReduction.Sum,
        enable_index_broadcast: int = 1,
        debugContext: object = "",
    ) -> str:
        return self.groupedscatterreduce(
            args, axis_size, axis, reduction, 1, enable_index_broadcast, debugContext
        )

    def splinebasis(self, args: Names, degree: int = 1, debugContext: object = "") -> list[str]:
        return self._ops("SplineBasis", 2, args, debugContext, degree=degree)

    # Debugging.

    def abort(self, args: Names = (), debugContext: object = "") -> None:
        self._op("Abort", args, debugContext)

    def printtensor(
        self,
        args: Names,
        print_gradient: int = 1,
        debugContext: object = "",
        title: str = "",
        summariseThreshold: int = 1000,
        edgeItems: int = 3,
        maxLineWidth: int = 75,
        digits: int = 8,
        floatFormat: int = 0,
        separator: str = " ",
        openBracket: str = "[",
        closeBracket: str = "]",
    ) -> str:
        return self._op(
            "PrintTensor",
            args,
            debugContext,
            print_gradient=print_gradient,
            title=title,
            summariseThreshold=summariseThreshold,
            edgeItems=edgeItems,
            maxLineWidth=maxLineWidth,
            digits=digits,
            floatFormat=floatFormat,
            separator=ord(separator),
            openBracket=ord(openBracket),
            closeBracket=ord(closeBracket),
        )
