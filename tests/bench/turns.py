"""One turn of ipuemu or ONNX Runtime: a process of its own that loads a model and repeats a step.

A turn's threads end with it, so they cannot spin through the next."""

import json
import os
import subprocess
import sys
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any

import graphs
import numpy as np

MPIRUN = ["mpirun", "--allow-run-as-root", "--oversubscribe", "--bind-to", "none", "-n"]
DOES_NOT_FIT = 4
TURN_SECONDS = 0.6
MIN_STEPS = 3
MAX_STEPS = 5000


@dataclass(frozen=True)
class Timing:
    start_seconds: float
    step_seconds: float


@dataclass(frozen=True)
class OnnxRuntime:
    threads: int = 1


@dataclass(frozen=True)
class Ipuemu:
    threads: int = 1
    ranks: int = 0  # 0: one IPU, without MPI
    pipelined_batches: int = 0
    executor: str = "fused"
    isa: str = ""


def output_of(*command: object, isa: str = "") -> str:
    environment = os.environ | ({"IPUEMU_ISA": isa} if isa else {})
    words = [str(word) for word in command]
    return subprocess.run(words, env=environment, check=True, capture_output=True, text=True).stdout


def peak_memory_bytes(*command: object) -> int:
    """A child's peak starts from its parent's, so a fresh interpreter stands in between."""
    script = (
        "import resource, subprocess, sys;"
        "subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL);"
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    return 1024 * int(output_of(sys.executable, "-c", script, *command))


def warm_median(samples: list[float]) -> float:
    """Leaves out the first fifth, and the first in any case."""
    return median(samples[max(len(samples) // 5, 1) :])


class Bench:
    def __init__(self, build: Path, rounds: int) -> None:
        self.build = build
        self.ipuemu = build / "bin" / "ipuemu"
        self.rounds = rounds
        self._scratch = TemporaryDirectory(prefix="ipuemu-bench-")
        self.scratch = Path(self._scratch.name)
        self.input_options = cache(self._input_options)
        self.alternate = cache(self._alternate)

    def _input_options(self, folder: Path, batches: int) -> list[str]:
        options = []
        names = graphs.input_names(graphs.read_graph(folder))
        for index, (name, array) in enumerate(zip(names, graphs.read_inputs(folder), strict=True)):
            path = self.scratch / f"{folder.name}-{batches}-{index}.npy"
            np.save(path, np.stack([array] * batches) if batches else array)
            options += ["--input", f"{name}={path}"]
        return options

    def command(self, folder: Path, how: Ipuemu) -> list[object]:
        batches = how.pipelined_batches
        return [
            *([*MPIRUN, how.ranks] if how.ranks else []),
            *[self.ipuemu, "run", folder / "model.onnx", "--json"],
            *self.input_options(folder, batches),
            *["--threads", how.threads, "--exec", how.executor],
            *(["--allow-oom"] if how.executor == "fused" else []),
            *(["--pipeline", "--batches", batches] if batches else []),
        ]

    def run(self, folder: Path, how: Ipuemu, *options: object) -> Any:
        return json.loads(output_of(*self.command(folder, how), *options, isa=how.isa))

    def turn(self, folder: Path, who: Ipuemu | OnnxRuntime, steps: int) -> Timing:
        if isinstance(who, OnnxRuntime):
            script = Path(__file__).with_name("time_onnx_runtime.py")
            times = json.loads(output_of(sys.executable, script, folder, who.threads, steps))
            return Timing(times["start_seconds"], warm_median(times["step_seconds"]))
        wall = self.run(folder, who, "--repeat", steps)["wall"]
        return Timing(
            wall["compile_seconds"] + wall["load_seconds"], warm_median(wall["step_seconds"])
        )

    def _alternate(self, *sides: tuple[Path, Ipuemu | OnnxRuntime]) -> list[Timing]:
        """Each side's medians over turns taken in rotation. A short turn first sizes the others,
        and brings the files into memory."""
        seconds = [self.turn(*side, steps=2).step_seconds for side in sides]
        steps = [min(max(round(TURN_SECONDS / s), MIN_STEPS), MAX_STEPS) for s in seconds]
        rounds = [
            [self.turn(*side, steps=count) for side, count in zip(sides, steps, strict=True)]
            for _ in range(self.rounds)
        ]
        return [
            Timing(median(t.start_seconds for t in turns), median(t.step_seconds for t in turns))
            for turns in zip(*rounds, strict=True)
        ]

    def samples(self, program: str, *arguments: object, ranks: int = 0) -> list[list[float]]:
        """The columns that one of the C programs prints."""
        launcher = [*MPIRUN, ranks] if ranks else []
        lines = output_of(*launcher, self.build / "tests" / program, *arguments).splitlines()
        return [list(map(float, column)) for column in zip(*map(str.split, lines), strict=True)]
