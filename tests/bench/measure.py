"""Times one command under each way of profiling it."""

import ctypes
import json
import os
import re
import statistics
import subprocess
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from support import recording

# The command times itself, so that a profiler's start-up and shutdown do not count as slowdown.
SELF_TIMED = 'start=$EPOCHREALTIME; "$@" >/dev/null; echo $start $EPOCHREALTIME >clock'
PERF = ["perf", "record", "-q", "-e", "cpu-clock", "-F", "999", "-o", "perf.data"]


@dataclass
class Measurement:
    """The cost of one run of a command under a profiler. Times are in seconds."""

    run: float
    total: float  # `total` runs from the profiler's launch to a finished profile.
    before: float  # `before` runs from the profiler's launch to the command's start.
    after: float  # `after` runs from the command's end to a finished profile.
    file_bytes: int = 0
    stats: dict[str, Any] = field(default_factory=dict)
    kernel_bpf_ns: int = 0


def _timed(directory: Path, wrapper: Sequence[str], command: Sequence[str], then: Sequence[str] = ()) -> Measurement:
    quiet: dict[str, Any] = {"cwd": directory, "stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    launch = time.time()
    subprocess.run([*wrapper, "bash", "-c", SELF_TIMED, "timed", *command], check=True, **quiet)
    if then:
        subprocess.run(then, check=True, **quiet)
    finish = time.time()
    start, end = map(float, (directory / "clock").read_text().split())
    return Measurement(end - start, finish - launch, start - launch, finish - end)


def bare(directory: Path, command: Sequence[str]) -> Measurement:
    return _timed(directory, [], command)


def floor(directory: Path, command: Sequence[str]) -> Measurement:
    return _timed(directory, [*PERF, "--"], command)


def perf(directory: Path, command: Sequence[str]) -> Measurement:
    result = _timed(directory, [*PERF, "--call-graph", "dwarf,65528", "--"], command, ["perf", "script", "--no-inline"])
    result.file_bytes = (directory / "perf.data").stat().st_size
    (directory / "perf.data").unlink()
    return result


def ocsampled(directory: Path, command: Sequence[str], *options: str) -> Measurement:
    result = _timed(directory, recording.command(directory, *options, "--"), command)
    result.stats = json.loads((directory / "stats.json").read_text())
    result.file_bytes = (directory / "profile.json.gz").stat().st_size
    return result


def side_by_side(directory: Path, command: Sequence[str], *options: str) -> Measurement:
    """Runs two copies of `command` at once on one CPU, and profiles one. `run` is its CPU time over the other's.

    Both copies suffer the timer's interrupts and the machine's changes of speed, which would hide a few percent.
    """

    def copy(name: str, gate: str) -> list[str]:
        script = f"{gate}; TIMEFORMAT='%U %S'; {{ time \"$@\" >/dev/null 2>&1; }} 2>{name}"
        return ["taskset", "-c", str(max(os.sched_getaffinity(0))), "bash", "-c", script, name, *command]

    os.mkfifo(directory / "gate")
    with subprocess.Popen(copy("plain", "read <gate"), cwd=directory):
        result = ocsampled(directory, copy("profiled", "echo >gate"), *options)
    (directory / "gate").unlink()
    profiled, plain = (sum(map(float, (directory / name).read_text().split())) for name in ("profiled", "plain"))
    result.run = profiled / plain
    return result


@contextmanager
def kernel_statistics() -> Iterator[None]:
    """Turns on the kernel's run-time statistics for BPF programs, which last while the descriptor is open."""
    fd = ctypes.CDLL("libbpf.so.1").bpf_enable_stats(0)
    try:
        yield
    finally:
        os.close(fd)


def with_kernel_statistics(directory: Path, command: Sequence[str]) -> Measurement:
    """Records `command` with the kernel's BPF statistics on. Those cost time, so the run itself is not timed."""
    script = '"$@"; grep -hA9 "^prog_type:.7$" /proc/$PPID/fdinfo/* >fdinfo 2>/dev/null; true'
    with kernel_statistics():
        subprocess.run(
            recording.command(directory, "--", "bash", "-c", script, "counted", *command),
            cwd=directory,
            capture_output=True,
            check=True,
        )
    (run_time,) = re.findall(r"run_time_ns:\s*(\d+)", (directory / "fdinfo").read_text())
    stats = json.loads((directory / "stats.json").read_text())
    return Measurement(0, 0, 0, 0, stats=stats, kernel_bpf_ns=int(run_time))


def spread(values: Sequence[float], unit: str = "", digits: int = 1) -> str:
    """Formats `values` as their median ± half their interquartile range."""
    low, median, high = statistics.quantiles([*values] * (2 if len(values) == 1 else 1), method="inclusive")
    return f"{median:.{digits}f} ± {(high - low) / 2:.{digits}f}{unit}"


def memory_mib(stats: dict[str, Any]) -> float:
    return float(stats["peak_rss_bytes"] + stats["map_bytes"]) / 2**20


def print_table(rows: Sequence[dict[str, str]]) -> None:
    print("| " + " | ".join(rows[0]) + " |\n" + "|---" * len(rows[0]) + "|")
    for row in rows:
        print("| " + " | ".join(row.values()) + " |")
    print(flush=True)
