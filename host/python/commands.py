"""Starts the programs that the wheel carries.

It is installed in `_ipuemu_native`, since importing `ipuemu` would join MPI before they do.
"""

import os
import signal
import sys
from pathlib import Path
from typing import NoReturn


def _become(name: str) -> NoReturn:
    for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored_by_python, signal.SIG_DFL)
    program = str(Path(__file__).parent / "bin" / name)
    os.execv(program, [program, *sys.argv[1:]])


def ipuemu() -> NoReturn:
    _become("ipuemu")


def node() -> NoReturn:
    _become("ipuemu-node")
