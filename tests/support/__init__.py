"""Helpers that the tests and the benchmarks share."""

import contextlib
import fcntl
import os
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = ROOT / "build"
# OCSAMPLED_BINARY lets CI run the tests on a build with sanitizers.
OCSAMPLED = Path(os.environ.get("OCSAMPLED_BINARY", BUILD / "ocsampled"))
CAPTURE = OCSAMPLED.with_name("capture")
TOOLS = BUILD / "tools"
WORKLOADS = ROOT / "tests/workloads"
PROGRAMS = ROOT / "tests/programs"


class Missing(Exception):
    """A tool that a test needs is not installed, and cannot be installed here."""


@contextlib.contextmanager
def installing() -> Iterator[None]:
    """Locks the TOOLS directory, as the tests run in two processes that may both install tools there."""
    with (BUILD / "tools.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield
