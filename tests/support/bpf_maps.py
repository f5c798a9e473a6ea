"""Inspects a running profiler's BPF maps with bpftool."""

import json
import re
import subprocess
from typing import Any


def bpftool(*words: str) -> Any:
    return json.loads(subprocess.check_output(["bpftool", "-j", "map", *words]))


def find(profiler: int, name: str) -> str:
    """Returns the id of the BPF map `name` that the process `profiler` holds."""
    # grep's errors are ignored, as the profiler may close a descriptor while fdinfo is being read.
    command = ["grep", "-rhs", "map_id", f"/proc/{profiler}/fdinfo"]
    descriptors = subprocess.run(command, capture_output=True, text=True, check=False).stdout
    for number in re.findall(r"map_id:\s*(\d+)", descriptors):
        if bpftool("show", "id", number)["name"] == name:
            return str(number)
    raise AssertionError(f"the profiler has no map called {name}")
