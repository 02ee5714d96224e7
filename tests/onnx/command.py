"""Runs the ipuemu command that the variable IPUEMU names, or else the one in build/."""

import json
import os
import subprocess
from collections.abc import Sequence
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
IPUEMU = os.environ.get("IPUEMU", str(ROOT / "build/bin/ipuemu"))
EXECUTORS = ["fused", "tiles"]


def ipuemu(*arguments: object) -> Any:
    """The JSON that a command prints. It must print some, and write no sanitizer's report."""
    command = [IPUEMU, *map(str, arguments), "--json"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=280, check=False)
    if done.returncode < 0 or not done.stdout or "Sanitizer" in done.stderr:
        raise RuntimeError(f"exit code {done.returncode}: {done.stderr[-2000:]}")
    return json.loads(done.stdout)


def verify(folders: Sequence[Path], *options: object) -> dict[Path, dict[str, Any]]:
    """Each folder's verdict, from one process. A crash is traced to the folders that cause it."""
    if not folders:
        return {}
    try:
        verdicts = ipuemu("verify", *folders, *options)["folders"]
    except RuntimeError as crash:
        if len(folders) == 1:
            return {folders[0]: {"status": "crashed", "message": str(crash)}}
        half = len(folders) // 2
        return verify(folders[:half], *options) | verify(folders[half:], *options)
    return dict(zip(folders, verdicts, strict=True))
