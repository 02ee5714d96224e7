"""One side of a comparison: player.py SIDE, where SIDE is the JSON of a `turns.Side`.

It loads the model and prints the seconds that took. Then, for each number on standard input, it
runs so many steps and prints their seconds on one line."""

import json
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import graphs
import numpy as np
import onnxruntime
from numpy.typing import NDArray
from turns import DOES_NOT_FIT, Side

import ipuemu

Inputs = dict[str, NDArray[Any]]
Step = Callable[[], object]


def load_onnx_runtime(side: Side, inputs: Inputs) -> Step:
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_ALL
    options.intra_op_num_threads = side.threads
    options.log_severity_level = 3
    model = Path(side.folder, "model.onnx")
    session = onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])
    return partial(session.run, None, inputs)


def load_ipuemu(side: Side, inputs: Inputs) -> Step:
    device = ipuemu.Device(threads=side.threads, executor=side.executor)
    options = ipuemu.Options(
        batches=side.batches, pipeline=side.batches > 1, allow_oom=side.executor == "fused"
    )
    session = ipuemu.Session(Path(side.folder, "model.onnx"), device, options, examples=inputs)
    try:
        session.prepare()
    except ipuemu.DoesNotFitError:
        sys.exit(DOES_NOT_FIT)
    return partial(session.run_into, inputs, session.new_outputs())


def seconds_of(step: Step) -> float:
    start = time.perf_counter()
    step()
    return time.perf_counter() - start


def main(side: Side) -> None:
    inputs = graphs.read_inputs(Path(side.folder))
    if side.batches > 1:
        inputs = {name: np.stack([array] * side.batches) for name, array in inputs.items()}
    start = time.perf_counter()
    step = (load_onnx_runtime if side.is_onnx_runtime else load_ipuemu)(side, inputs)
    print(time.perf_counter() - start, flush=True)
    for line in sys.stdin:
        print(*[seconds_of(step) for _ in range(int(line))], flush=True)


if __name__ == "__main__":
    main(Side(**json.loads(sys.argv[1])))
