"""Random graphs, each a function of its seed, compared with ONNX Runtime and shrunk if they differ.

python tests/differential/random_graphs.py FIRST_SEED COUNT
"""

import sys
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cache

import numpy as np
import onnx
import onnxruntime
from drawing import Array, Draw, Unsuitable, Value, is_float
from onnx import defs, helper, numpy_helper
from recipes import RECIPES
from wrappers import WRAPPERS, Block, Wrapper, declare, imports, on_a_selection

import ipuemu

onnxruntime.set_default_logger_severity(4)
OPERATORS = sorted(RECIPES)
OPSETS = range(7, 28)  # ONNX Runtime has no older ones

# These never round, so their results may feed an operator that jumps, such as Floor.
EXACT = """Abs Ceil CenterCropPad Clip Compress Concat Constant ConstantOfShape DepthToSpace Expand
EyeLike Flatten Floor Gather GatherElements GatherND GlobalMaxPool Hardmax Identity Max MaxPool Min
Neg OneHot Pad Relu Reshape ReverseSequence Round Sign Slice SpaceToDepth Split Squeeze Tile TopK
Transpose Trilu Unsqueeze Where"""
# These magnify no rounding much, so they may take what earlier nodes have rounded.
SMOOTH = """Abs Add AveragePool BatchNormalization Clip Concat Conv ConvTranspose Erf Expand Flatten
Gather GatherElements GatherND Gelu Gemm GlobalAveragePool GlobalMaxPool HardSigmoid Identity
LeakyRelu MatMul Max Mean Min Mul Neg Pad ReduceMax ReduceMean ReduceSum Relu Reshape Sigmoid Slice
Softmax Split Squeeze Sub Sum Tanh Tile Transpose Unsqueeze"""

# Of the largest value that a graph has on its way. Sums differ in their order, ONNX Runtime rounds
# float16 at other points, and it computes some float64 operators with float32 constants.
TOLERANCES = {np.float16: 1e-2, np.float32: 1e-4, np.float64: 1e-5}


@dataclass(frozen=True)
class Step:
    node: onnx.NodeProto
    inputs: list[Value]
    outputs: list[Value]
    compared: bool = True


@dataclass(frozen=True)
class Program:
    seed: int
    opset: int
    steps: list[Step]
    wrappings: list[tuple[Wrapper, int]]  # each with the step from which it reaches to the end
    device: tuple[int, int, str]
    batch_slices: int


def make_model(opset: int, block: Block) -> tuple[onnx.ModelProto, dict[str, Array]]:
    reads = list(dict.fromkeys(block.reads))
    graph = helper.make_graph(
        block.nodes,
        "graph",
        [declare(v.name, v.array) for v in reads if not v.is_constant],
        [onnx.ValueInfoProto(name=value.name) for value in block.makes],
        [numpy_helper.from_array(v.array, v.name) for v in reads if v.is_constant],
    )
    model = helper.make_model(
        graph, opset_imports=imports(opset), ir_version=10, functions=block.functions
    )
    return model, {v.name: v.array for v in reads if not v.is_constant}


def reference(model: onnx.ModelProto, feeds: dict[str, Array]) -> list[Array]:
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    try:
        session = onnxruntime.InferenceSession(model.SerializeToString(), options)
        return list(session.run(None, feeds))
    except Exception as error:  # its errors have no base class of their own
        raise Unsuitable(str(error)) from None


def draw_step(d: Draw, op: str) -> Step:
    d.begin(op, op in SMOOTH.split())
    drawn = RECIPES[op](d)
    node = d.node(drawn)
    inputs = [value for value in drawn if value]
    names = [Value(name, np.empty(0)) for name in node.output]
    arrays = reference(*make_model(d.opset, Block([node], inputs, names)))
    if any(array.size > 20000 for array in arrays):
        raise Unsuitable
    keeps_bits = op in EXACT.split() and all(value.is_exact for value in inputs)
    outputs = [
        Value(name, array, is_exact=keeps_bits or not is_float(array.dtype))
        for name, array in zip(node.output, arrays, strict=True)
    ]
    return Step(node, inputs, outputs, d.compared)


def is_tame(array: Array) -> bool:
    return array.size > 0 and bool((abs(array.astype(np.float64)) < 100).all())


@cache
def opsets_of(op: str) -> list[int]:
    return [n for n in OPSETS if defs.has(op, n) and not defs.get_schema(op, n).deprecated]


def draw_program(seed: int) -> Program | None:
    """Seeds take the operators in turn, for one of the nodes. None if ONNX Runtime lacks that."""
    d = Draw(seed)
    chosen = OPERATORS[seed % len(OPERATORS)]
    for _ in range(30):
        d.opset, d.results, steps = d.choice(opsets_of(chosen)), [], []
        others = [op for op in OPERATORS + 2 * SMOOTH.split() if d.opset in opsets_of(op)]
        ops = [*d.choices(others, k=d.randint(0, 2)), chosen, *d.choices(others, k=d.randint(0, 3))]
        for op in ops:
            try:
                steps.append(draw_step(d, op))
            except Unsuitable:
                if op == chosen:
                    break
                continue
            if d.compared:
                d.results += [value for value in steps[-1].outputs if is_tame(value.array)]
        else:
            wrappers = d.choices(WRAPPERS, k=d.choice([0, 0, 1, 1, 2, 3]))
            starts = sorted((d.randrange(len(steps)) for _ in wrappers), reverse=True)
            device = d.choice([1, 1, 1, 2, 3]), d.choice([4, 16]), d.choice(["fused", "tiles"])
            wrappings: list[tuple[Wrapper, int]] = list(zip(wrappers, starts, strict=True))
            return Program(seed, d.opset, steps, wrappings, device, d.choice([1, 1, 2, 3]))
    return None


def prefixed(steps: list[Step], block: Block) -> Block:
    made = [value for step in steps for value in step.outputs]
    reads = [value for step in steps for value in step.inputs] + block.reads
    nodes = [step.node for step in steps] + block.nodes
    return Block(nodes, [v for v in reads if v not in made], made + block.makes, block.functions)


def assemble(program: Program) -> Block:
    """Half of the results that later nodes read are no outputs, so that those nodes can fuse."""
    d = Draw(program.seed)
    d.opset, d.name_count = program.opset, 10**6
    d.results = [value for step in program.steps for value in step.outputs]
    block, end = Block([], [], []), len(program.steps)
    for wrapper, start in program.wrappings:
        block = prefixed(program.steps[start:end], block)
        block, end = wrapper(d, block) if block.nodes else block, min(start, end)
    block = prefixed(program.steps[:end], block)
    read = [value for step in program.steps for value in step.inputs]
    return replace(block, makes=[v for v in block.makes if v not in read or d.chance()])


@cache
def device_of(ipus: int, tiles: int, executor: str) -> ipuemu.Device:
    return ipuemu.Device(ipus, tiles=tiles, executor=executor, threads=1)


def sources(program: Program, value: Value) -> list[Value]:
    """The value and all that it is computed from."""
    steps = [step for step in program.steps if value in step.outputs]
    return [value, *(each for s in steps for x in s.inputs for each in sources(program, x))]


def mismatch(program: Program, value: Value, actual: Array, expected: Array) -> str | None:
    if (actual.dtype, actual.shape) != (expected.dtype, expected.shape):
        return f"is {actual.dtype}{list(actual.shape)}, not {expected.dtype}{list(expected.shape)}"
    if any(value in step.outputs and not step.compared for step in program.steps):
        return None
    is_close = (actual == expected) | ((actual != actual) & (expected != expected))
    if not value.is_exact:
        floats = [v.array for v in sources(program, value) if is_float(v.dtype)]
        tolerance = max(TOLERANCES[array.dtype.type] for array in floats)
        scale = max(float(abs(a[abs(a) < 1000]).max(initial=1)) for a in floats)
        is_close |= np.isclose(actual.astype(float), expected, tolerance, tolerance * scale)
    if is_close.all():
        return None
    return f"has {actual[~is_close][:4]} for {expected[~is_close][:4]}"


def difference(program: Program) -> str | None:
    """What is wrong, or None."""
    block = assemble(program)
    model, feeds = make_model(program.opset, block)
    expected = reference(model, feeds)
    try:
        options = ipuemu.Options(batch_slices=program.batch_slices)
        session = ipuemu.Session(model, device_of(*program.device), options, examples=feeds)
        outputs = session.run(feeds)
    except ipuemu.Error as error:
        has_mask = any(wrapper is on_a_selection for wrapper, _ in program.wrappings)
        if has_mask and isinstance(error, ipuemu.UnsupportedError):
            raise Unsuitable from None  # not every operator takes a selection
        return str(error)
    for value, wanted in zip(block.makes, expected, strict=True):
        if wrong := mismatch(program, value, outputs[value.name], wanted):
            return f"{value.name} {wrong}"
    return None


def simpler(program: Program) -> Iterator[Program]:
    """A step that goes leaves its results behind as inputs."""
    steps, wrappings = program.steps, program.wrappings
    for i in range(len(wrappings)):
        yield replace(program, wrappings=wrappings[:i] + wrappings[i + 1 :])
    for i in range(len(steps) if len(steps) > 1 else 0):
        moved = [(wrapper, start - (start > i)) for wrapper, start in wrappings]
        yield replace(program, steps=steps[:i] + steps[i + 1 :], wrappings=moved)
    if program.device != (1, 4, "fused"):
        yield replace(program, device=(1, 4, "fused"))
    if program.batch_slices > 1:
        yield replace(program, batch_slices=1)
    if len(steps) == 1 and not wrappings:
        for i in range(len(steps[0].node.attribute)):
            node = onnx.NodeProto.FromString(steps[0].node.SerializeToString())
            del node.attribute[i]
            yield replace(program, steps=[replace(steps[0], node=node)])


def still_differs(program: Program) -> bool:
    try:
        return difference(program) is not None
    except Unsuitable:
        return False


def shrink(program: Program) -> Program:
    while smaller := next(filter(still_differs, simpler(program)), None):
        program = smaller
    return program


def describe(program: Program) -> str:
    model, feeds = make_model(program.opset, assemble(program))
    lines = [f"seed {program.seed}, opset {program.opset}, on {program.device}:"]
    lines += [f"in {program.batch_slices} slices"] * (program.batch_slices > 1)
    lines += [str(difference(program)), *map(onnx.printer.to_text, [model.graph, *model.functions])]
    lines += [f"{name} = {array.tolist()}" for name, array in feeds.items() if array.size <= 24]
    return "\n".join(lines)


def compare(seeds: Iterable[int]) -> Iterator[str | Counter[str]]:
    """Yields a description of each graph that differs, and at last what has been compared."""
    counts: Counter[str] = Counter()
    for seed in seeds:
        program = draw_program(seed)
        try:
            if program and difference(program):
                yield describe(shrink(program))
        except Unsuitable:
            program = None
        counts["graphs" if program else "not compared"] += 1
        counts.update(step.node.op_type for step in (program.steps if program else []))
    yield counts


if __name__ == "__main__":
    first, count = map(int, sys.argv[1:])
    with np.errstate(all="ignore"):
        for finding in compare(range(first, first + count)):
            print(finding, end="\n\n", flush=True)
