#!/usr/bin/env python3
"""Check that the given C files include only what their layer may see.

launch -> host -> compiler -> runtime -> proto, and host -> ipu_node -> runtime.
"""

import re
import sys
from pathlib import Path

LIBRARY = ["runtime", "compiler", "ipu_node", "host"]

MAY_INCLUDE = {
    "runtime": {"proto", "runtime"},
    "compiler": {"proto", "runtime", "compiler"},
    "ipu_node": {"proto", "runtime", "ipu_node"},
    "host": {"proto", *LIBRARY},
    "launch": {"launch"},
    "examples": {"examples"},
}
CLIENTS = {"launch", "examples"}  # which also see every public header

INCLUDE = re.compile(r'\s*#\s*include\s*(?:"(?P<private>[^"]+)"|<(?P<public>ipuemu/[^>]+)>)')


def layer_of(include: re.Match[str], source: Path) -> str:
    if header := include["public"]:
        return next(layer for layer in LIBRARY if Path(layer, "include", header).exists())
    beside = source.parent / include["private"]
    path = beside.resolve().relative_to(Path.cwd()) if beside.exists() else Path(include["private"])
    return path.parts[0]


def offences(source: Path) -> list[str]:
    own = source.parts[0]
    found = []
    for number, line in enumerate(source.read_text().splitlines(), 1):
        include = INCLUDE.match(line)
        if not include or (include["public"] and own in CLIENTS):
            continue
        if (layer := layer_of(include, source)) not in MAY_INCLUDE[own]:
            found.append(f"{source}:{number}: {own} may not include from {layer}")
        elif include["private"] and source.parts[1] == "include":
            found.append(f"{source}:{number}: a public header may not include a private one")
    return found


def main() -> int:
    sources = [path for path in map(Path, sys.argv[1:]) if path.parts[0] in MAY_INCLUDE]
    found = [offence for source in sources for offence in offences(source)]
    for offence in found:
        print(offence, file=sys.stderr)
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main())
