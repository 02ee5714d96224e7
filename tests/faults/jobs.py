"""Starting a job, doing it harm, and checking how it ends."""

import contextlib
import ctypes
import os
import re
import signal
import subprocess
import time
from collections.abc import Callable
from pathlib import Path

from harness import IPUEMU

TIMEOUT = 2
DEADLINE = TIMEOUT + 5
PATIENCE = 60  # for what has no promised time, such as starting
FAULT = 5

LAUNCH = [IPUEMU, "launch", "--ipus", "3", "--"]
MPIRUN = ["mpirun", "--allow-run-as-root", "--oversubscribe", "--bind-to", "none"]


def adopt_orphans() -> None:
    """So that every process of a job stays a descendant, and none can be left unseen."""
    set_child_subreaper = 36
    assert ctypes.CDLL(None).prctl(set_child_subreaper, 1, 0, 0, 0) == 0


def descendants() -> list[int]:
    """Those that still run."""
    children: dict[int, list[int]] = {}
    for path in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            state, parent = (path / "stat").read_bytes().rpartition(b")")[2].split()[:2]
            if state not in b"ZX":
                children.setdefault(int(parent), []).append(int(path.name))
    family = [os.getpid()]
    for pid in family:
        family += children.get(pid, [])
    return family[1:]


def kill_descendants() -> None:
    for pid in descendants():
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)


def wait_until(condition: Callable[[], object], seconds: float) -> bool:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            return False
        time.sleep(0.02)
    return True


class Job:
    def __init__(self, *line: object) -> None:
        with open("stderr", "wb") as stderr:
            self.process = subprocess.Popen(
                ["env", "--default-signal", *map(str, line)],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=stderr,
                start_new_session=True,
            )

    @property
    def stderr(self) -> str:
        return Path("stderr").read_text()

    def wait_for(self, pattern: str) -> "Job":
        """Until a file appears."""

        def is_there() -> bool:
            return any(Path().glob(pattern))

        wait_until(lambda: is_there() or self.process.poll() is not None, PATIENCE)
        assert is_there(), self.stderr
        return self

    def signal_rank(self, rank: int, number: int) -> None:
        mark = f"OMPI_COMM_WORLD_RANK={rank}".encode()
        pids = [
            pid
            for pid in descendants()
            if mark in Path(f"/proc/{pid}/environ").read_bytes().split(b"\0")
        ]
        os.kill(pids[-1], number)  # the last is the host itself, if it has a keeper

    def end(self, seconds: float = DEADLINE) -> int:
        """The exit code, once no process is left."""
        has_ended = wait_until(
            lambda: self.process.poll() is not None and not descendants(), seconds
        )
        assert has_ended, f"{descendants()} still run\n{self.stderr}"
        return self.process.returncode

    def assert_fails(
        self, fragment: str, code: int | None = FAULT, seconds: float = DEADLINE
    ) -> None:
        """With one message. Without a `code`, any that mpirun chooses will do."""
        actual = self.end(seconds)
        messages = re.findall(r"(?:ipuemu|ipuemu-node|client): .*", self.stderr)
        assert len(messages) == 1, self.stderr
        assert fragment in messages[0], self.stderr
        assert actual != 0 if code is None else actual == code, self.stderr
