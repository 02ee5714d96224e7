"""Writes a folder of seeds for each fuzz target: seeds.py FOLDER.

The models are those of tests/onnx, which must be on PYTHONPATH. IPUEMU names the command.
"""

import shutil
import subprocess
import sys
from collections.abc import Callable, Iterable, Iterator
from itertools import count, product
from pathlib import Path
from typing import Any

import gradient_cases
import numpy as np
import onnx
import test_differential
import test_graphs
import test_onnxruntime_operators
import test_patterns
from command import IPUEMU
from onnx import helper, numpy_helper

LARGEST_BYTES = 16384
TRAINS, RECOMPUTES, IN_HALF, IN_PHASES = 256, 512, 1024, 2048  # among the bits of fuzz_model.c
HEADER = '<ir_version: 9, opset_import: ["" : 17, "ai.graphcore" : 1, "local" : 1]>'

# What the models of tests/onnx lack.
MORE_GRAPHS = [
    """g (float[4, 6] x) => (float[?, ?] y) <float[6] w = {1, 2, 3, 4, 5, 6}> {
        a = Mul <__ipu_number = 0, __pipeline_stage = 0> (x, w)
        b = Softmax <__ipu_number = 1, __pipeline_stage = 1> (a)
        y = Add <__ipu_number = 0, __pipeline_stage = 2> (a, b)
    }""",
    """g (float[6] x) => (float[?] y) {
        a = ai.graphcore.ReplicatedAllReduce(x)
        b = ai.graphcore.ReplicatedReduceScatter(a)
        y = ai.graphcore.ReplicatedAllGather(b)
    }""",
    """g (float[3] x) => (float[?] y) {
        a = ai.graphcore.Call <callee = f (float[3] u) => (float[3] v) { v = Add(u, x) }> (x)
        b = local.Twice <slope = 0.5> (a)
        y = local.Twice <slope = 2.0> (b)
    }
    <domain: "local", opset_import: ["" : 17]> Twice <slope> (p) => (r) {
        q = LeakyRelu <alpha: float = @slope> (p)
        r = Add(q, q)
    }""",
]


OPTIONS = [
    "optimizer sgd,lr=0.1,momentum=0.9,dampening=0.1,weight_decay=1e-2\npopart on",
    "optimizer sgd,momentum=0.5,nesterov,maximize,running_mean\nreplicas 2\nfreeze a.*",
    "optimizer adamw,clip_norm=1,loss_scale=auto,scale_interval=2\nreplicas 2\nshard on",
    "optimizer adam,beta1=0.5,beta2=0.9,eps=1e-3,amsgrad\nweights *.bias\ngroup lr=0,clip_norm=2",
    "optimizer lamb,max_weight_norm=9,bias_correction=false\noff-chip optimizer,weights:8,-b.bias",
    "optimizer adamax,loss_scale=8,master_weights,gradient_type=float16,state1_type=weight",
    "optimizer adagrad,lr_decay=0.1,initial_accumulator_value=1,decoupled_weight_decay",
    "optimizer adadelta,rho=0.5,replica_group_size=1,replica_group_stride=2\nreplicas 2",
    "optimizer rmsprop,alpha=0.9,centered,tf_variant\npatterns minimal,InPlace,-PostNRepl",
    "output Add:0\ninput past\noff-chip state,activations,+a.weight",
    "output Add:0*\ninput past*\nreplicas 2\npatterns all",
]


def operator_models() -> Iterator[onnx.ModelProto]:
    """One case of each operator, opset and set of attribute names."""
    seen = set()
    families = [family() for family in test_differential.FAMILIES]
    for cases in [*families, test_onnxruntime_operators.CASES]:
        for case in cases:
            if (kind := (case.op, case.opset, *case.attributes)) not in seen:
                seen.add(kind)
                yield case.model()


def trainable_models() -> Iterator[onnx.ModelProto]:
    """One case of each operator or graph, with its floats as weights."""
    families: list[Any] = gradient_cases.FAMILIES
    cases = (case for family in families for case in family())
    for case in {getattr(case, "op", case): case for case in cases}.values():
        model, feeds = case.model(), case.feeds()
        for value in list(model.graph.input):
            if feeds[value.name].dtype.kind == "f":
                model.graph.input.remove(value)
                model.graph.initializer.append(
                    numpy_helper.from_array(feeds[value.name], value.name)
                )
        yield model


def is_contrib(model: onnx.ModelProto) -> bool:
    """Whether it has ONNX Runtime's own operators, or 4-bit types."""
    types = [each.data_type for each in model.graph.initializer]
    types += [each.type.tensor_type.elem_type for each in model.graph.input]
    is_narrow = bool({onnx.TensorProto.INT4, onnx.TensorProto.UINT4} & set(types))
    return is_narrow or any(node.domain == "com.microsoft" for node in model.graph.node)


def graph_models() -> Iterator[onnx.ModelProto]:
    for text in [*test_graphs.GRAPHS.values(), *MORE_GRAPHS]:
        yield onnx.parser.parse_model(HEADER + text)


def save_models(folder: Path, models: Iterable[onnx.ModelProto], always: int = 0) -> None:
    for i, model in enumerate(models):
        rare = (0, 0, RECOMPUTES, 0, IN_HALF, 0, IN_PHASES)[i % 7]
        model.model_version = i * 37 % 128 | rare | always  # fuzz_model.c's options
        if model.ByteSize() <= LARGEST_BYTES:
            onnx.save(model, folder / f"{i}.onnx")


def write_models(folder: Path) -> None:
    patterns = [graph.model for graph in test_patterns.GRAPHS.values()]
    standard = [model for model in operator_models() if not is_contrib(model)]
    save_models(folder, [*standard, *graph_models(), *patterns])


def write_executables(folder: Path) -> None:
    # The first case of an operator is a small one.
    operators = {model.graph.node[0].op_type: model for model in reversed([*operator_models()])}
    # With the graphs, these hold every primitive.
    chosen = [
        "ArgMin",
        "AveragePool",
        "CumSum",
        "Gather",
        "LayerNormalization",
        "MatMulInteger",
        "MatMulNBits",
        "Mod",
        "ScatterElements",
        "TopK",
    ]
    options = [
        "--ipus 2 --tiles 8",
        "--ipus 4 --replicas 2 --tiles 3 --batches 4 --pipeline",
        "--tiles 6 --io-tiles 2 --phases 3 --off-chip activations:preload:direct",
    ]
    source = folder / "model.onnx"
    for i, model in enumerate([*graph_models(), *(operators[op] for op in chosen)]):
        onnx.save(model, source)
        line = [IPUEMU, "compile", str(source), "--allow-oom", "-o", str(folder / f"{i}.ipux")]
        subprocess.run(line + options[i % 3].split(), check=True, stdout=subprocess.DEVNULL)
    onnx.save(onnx.parser.parse_model(HEADER + MORE_GRAPHS[0]), source)
    for i, training in enumerate(["--optimizer adamw,clip_norm=1", "--ipus 4 --replicas 2"]):
        line = [IPUEMU, "compile", str(source), "-o", str(folder / f"training{i}.ipux")]
        line += f"--tiles 4 --placement auto --loss mse --accumulate 3 {training}".split()
        subprocess.run(line, check=True, stdout=subprocess.DEVNULL)
    source.unlink()


def write_arrays(folder: Path) -> None:
    names = (folder / str(i) for i in count())
    for dtype, shape in product(["<f2", ">f4", "<f8", ">i8", "u1", "?"], [(), (0, 2), (2, 3, 2)]):
        array = np.arange(np.prod(shape)).reshape(shape).astype(dtype)
        for version, order in (((1, 0), array), ((2, 0), array.T)):
            with next(names).open("wb") as file:
                np.lib.format.write_array(file, order, version)
        native = array.astype(array.dtype.newbyteorder("="))
        kind = helper.np_dtype_to_tensor_dtype(native.dtype)
        for tensor in numpy_helper.from_array(native), helper.make_tensor("t", kind, shape, native):
            next(names).write_bytes(tensor.SerializeToString())


def write_archives(folder: Path) -> None:
    arrays: dict[str, Any] = {
        "x": np.arange(6.0).reshape(2, 3),
        "a/é": np.array([True]),
        "n": np.int8(3),
    }
    for save, size in product((np.savez, np.savez_compressed), (1, 3)):
        save(folder / f"{save.__name__}{size}", **dict(list(arrays.items())[:size]))


def write_options(folder: Path) -> None:
    for i, text in enumerate(OPTIONS):
        (folder / str(i)).write_text(text)


def write_blank(folder: Path) -> None:
    """For the targets whose mutators make their own."""
    (folder / "blank").write_bytes(bytes(16))


WRITERS: dict[str, Callable[[Path], None]] = {
    "archive": write_archives,
    "array": write_arrays,
    "checkpoint": write_blank,
    "codec": write_blank,
    "contrib": lambda folder: save_models(folder, filter(is_contrib, operator_models())),
    "engine": write_blank,
    "executable": write_executables,
    "gradients": lambda folder: save_models(folder, trainable_models(), TRAINS),
    "model": write_models,
    "options": write_options,
}


def main(root: Path) -> None:
    for name, write in WRITERS.items():
        shutil.rmtree(root / name, ignore_errors=True)
        (root / name).mkdir(parents=True)
        write(root / name)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
