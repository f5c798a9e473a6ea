"""A running profiler's own BPF maps, as bpftool sees them."""

import json
import re
import subprocess
from typing import Any


def bpftool(*words: str) -> Any:
    return json.loads(subprocess.check_output(["bpftool", "-j", "map", *words]))


def find(profiler: int, name: str) -> str:
    """The map's id."""
    # A descriptor may be closed meanwhile.
    command = ["grep", "-rhs", "map_id", f"/proc/{profiler}/fdinfo"]
    descriptors = subprocess.run(command, capture_output=True, text=True, check=False).stdout
    for number in re.findall(r"map_id:\s*(\d+)", descriptors):
        if bpftool("show", "id", number)["name"] == name:
            return str(number)
    raise AssertionError(f"the profiler has no map called {name}")
