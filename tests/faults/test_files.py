"""A failure to write leaves earlier files as they were, and nothing else."""

import os
import signal
import subprocess
from pathlib import Path

import numpy as np
import pytest
from harness import IPUEMU, ipuemu, save_layers
from jobs import LAUNCH, PATIENCE, Job

EARLIER = {"h0.npy": b"first", "y.npy": b"second"}
PRIVATE_MOUNTS = ["unshare", "--user", "--map-root-user", "--mount"]


def lay_out(folder, files):
    Path(folder).mkdir()
    for name, content in files.items():
        Path(folder, name).write_bytes(content)


def contents(folder):
    return {path.name: path.read_bytes() for path in Path(folder).iterdir()}


def run_line():
    """Writes h0.npy, of 16 KiB, and then y.npy, of 128 KiB."""
    line = [IPUEMU, "run", save_layers(), "--random-inputs", "--dim", "batch=64", "--batches", 8]
    return [*line, "--anchor", "h0=final", "--anchor", "y", "-o", "out"]


@pytest.mark.parametrize("options", [[], ["--pipeline"]])
def test_a_full_disk(options):
    lay_out("earlier", EARLIER)
    Path("out").mkdir()
    mount = "mount -t tmpfs -o size=64k tmpfs out"
    if subprocess.run([*PRIVATE_MOUNTS, *mount.split()], check=False).returncode != 0:
        pytest.skip("this user cannot mount a small disk")
    script = f'{mount}; cp earlier/* out; "$@"; code=$?; cp -r out later; exit $code'
    job = Job(*PRIVATE_MOUNTS, "sh", "-c", script, "sh", *LAUNCH, *run_line(), *options)
    job.assert_fails("cannot write out/y.npy: No space left on device", seconds=PATIENCE)
    assert contents("later") == EARLIER


@pytest.mark.parametrize(("limit", "name"), [(1000, "h0.npy"), (64000, "y.npy")])
def test_outputs_past_the_size_limit(limit, name):
    lay_out("out", EARLIER)
    job = Job("prlimit", f"--fsize={limit}", *run_line())
    job.assert_fails(f"cannot write out/{name}: File too large", seconds=PATIENCE)
    assert contents("out") == EARLIER


@pytest.mark.parametrize(
    "words",
    [
        "compile -o",
        "estimate --save-placement",
        "estimate --report",
        "estimate --trace",
        "sweep --csv",
    ],
)
def test_other_files_past_the_size_limit(words):
    lay_out("out", {"file": b"earlier"})
    command, option = words.split()
    line = [IPUEMU, command, save_layers(), "--dim", "batch=1", "--ipus", 3, option, "out/file"]
    result = subprocess.run(
        ["prlimit", "--fsize=16", *map(str, line)], capture_output=True, text=True, check=False
    )
    assert result.stderr == "ipuemu: error: cannot write out/file: File too large\n"
    assert result.returncode == 5
    assert contents("out") == {"file": b"earlier"}


def test_an_interruption_between_two_outputs():
    lay_out("out", {"h0.npy": b"first"})
    os.mkfifo("out/y.npy")  # nobody reads it, so the host stops there
    job = Job(*LAUNCH, *run_line()).wait_for("out/h0.npy.*")
    job.process.send_signal(signal.SIGTERM)
    job.assert_fails("the job was ended by SIGTERM")
    Path("out/y.npy").unlink()
    assert contents("out") == {"h0.npy": b"first"}


def test_success_replaces_all_and_leaves_nothing_else():
    lay_out("out", EARLIER)
    ipuemu(*run_line()[1:])
    shapes = {name: np.load(Path("out", name)).shape for name in contents("out")}
    assert shapes == {"h0.npy": (64, 64), "y.npy": (8, 64, 64)}
