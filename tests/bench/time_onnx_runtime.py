"""Times ONNX Runtime on a folder in ONNX's test layout: FOLDER THREADS STEPS. Prints JSON."""

import json
import sys
import time
from pathlib import Path

import onnxruntime
from graphs import read_inputs


def main(folder: Path, threads: int, steps: int) -> None:
    inputs = read_inputs(folder)
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_ALL
    options.intra_op_num_threads = threads
    options.log_severity_level = 3
    start = time.perf_counter()
    session = onnxruntime.InferenceSession(folder / "model.onnx", options, ["CPUExecutionProvider"])
    times = [time.perf_counter()]
    feed = dict(zip((arg.name for arg in session.get_inputs()), inputs, strict=True))
    for _ in range(steps):
        session.run(None, feed)
        times.append(time.perf_counter())
    step_seconds = [times[i + 1] - times[i] for i in range(steps)]
    json.dump({"start_seconds": times[0] - start, "step_seconds": step_seconds}, sys.stdout)


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]), int(sys.argv[3]))
