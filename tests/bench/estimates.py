#!/usr/bin/env python3
"""How long the questions of a scaling study take to answer, as whole commands.

tests/models/pretrained.py export bert-dynamo      # once
tests/bench/estimates.py [MODEL.onnx]
"""

import argparse
import json
import sys
import time
from pathlib import Path
from statistics import median

from turns import output_of

# A command, and the seconds that it may take for BERT-base.
QUESTIONS = [
    ("estimate --ipus 1024 --replicas 256 --pipeline --batches 32", 2),
    ("estimate --ipus 1024 --replicas 16 --pipeline --batches 256", 2),
    ("estimate --ipus 1024 --pipeline --batches 1024", 2),
    ("sweep --ipus 16,32,64,128,256 --replicas 1,2,4,8,16 --pipeline --batches 256,512", 10),
]


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    default = "default: %(default)s"
    bert = "build/models/bert-dynamo/model.onnx"
    parser.add_argument("model", nargs="?", type=Path, default=bert, help=default)
    parser.add_argument("--build", type=Path, default="build", help=default)
    parser.add_argument("--rounds", type=int, default=3, help=default)
    args = parser.parse_args()
    if not args.model.exists():
        parser.error(f"{args.model} is missing: export it, or name another model")

    print("| Command | Points | Median seconds | Target |\n|---|---|---|---|")
    for question, limit in QUESTIONS:
        line = [args.build / "bin/ipuemu", *question.split(), args.model, "--json"]
        seconds = []
        for _ in range(args.rounds):
            start = time.perf_counter()
            answer = output_of(*line)
            seconds.append(time.perf_counter() - start)
        points = json.loads(answer).get("points", [{}])
        possible = sum(not point.get("reason") for point in points)
        print(f"| `{question}` | {possible} | {median(seconds):.2f} | < {limit} |", flush=True)
    return 0


if __name__ == "__main__":
    sys.exit(main())
