"""Ranks on two machines, of which only the first has the files. Runs inside two_hosts.sh."""

import json
import os
import subprocess
from pathlib import Path

import numpy as np
import pytest
from harness import IPUEMU, WIDTH, assert_close, ipuemu, layers, random, report, save_layers

LAUNCH = ["launch", "--ipus", 3, "--hostfile", os.environ["HOSTFILE"]]
MACHINES = ["first", "second", "second"]  # of the IPUs; the host has the first slot


@pytest.fixture(autouse=True)
def on_the_first_machine_only(monkeypatch):
    monkeypatch.chdir(os.environ["FIRST_ONLY"])
    save_layers()


def test_the_second_machine_cannot_see_the_model():
    probe = 'echo "$(hostname) $(ls . "$FIRST_ONLY" | grep -c model.onnx)"'
    seen = ipuemu(*LAUNCH, "--serve", "command", "--", "sh", "-c", probe).stdout
    assert sorted(seen.splitlines()) == ["first 2", "first 2", "second 0", "second 0"]


@pytest.mark.parametrize("serve", ["command", "node"])
def test_a_pipeline_across_machines_gives_the_bits_of_one_ipu(serve):
    np.save("x.npy", x := random(4, 2048, WIDTH))  # a batch is several chunks
    line = ["run", "model.onnx", "-i", "x.npy", "--batches", 4]
    ipuemu(*line, "-o", "whole", "--threads", 1)
    spread = [IPUEMU, *line, "--pipeline", "-o", serve, "--json"]
    result = json.loads(ipuemu(*LAUNCH, "--serve", serve, "--", *spread).stdout)
    assert [ipu["hostname"] for ipu in result["ipus"]] == MACHINES
    assert_close(f"{serve}/y.npy", layers(x))
    assert Path(serve, "y.npy").read_bytes() == Path("whole/y.npy").read_bytes()
    assert all(copy["wire_bytes"] < copy["raw_bytes"] for copy in result["copies"])


def test_a_sweep_runs_its_points_on_both():
    line = ["model.onnx", "--dim", "batch=8", "--ipus", 3, "--replicas", 3, "--run"]
    (point,) = report("sweep", *line, "--hostfile", os.environ["HOSTFILE"])["points"]
    assert [rank["hostname"] for rank in point["ranks"]] == MACHINES


def test_the_hosts_error_ends_every_rank():
    line = [IPUEMU, *LAUNCH, "--", IPUEMU, "run", "absent.onnx"]
    result = subprocess.run([*map(str, line)], capture_output=True, text=True, timeout=60)
    assert result.returncode == 2
    assert result.stderr.count("absent.onnx: No such file") == 1
