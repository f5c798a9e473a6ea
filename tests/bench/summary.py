"""Prints the table of current measurements for docs/performance.md."""

import json
import os
import shutil
import subprocess
import tempfile
import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from statistics import median

from support import OCSAMPLED, PROGRAMS, compilers, recording

from . import floor, measure, overhead
from .measure import Measurement, spread

ROUNDS = 5
COQ_STACK_BYTES = 2048  # coqc's stacks have 57 frames on average.

Row = tuple[str, str, str]


def own_cpu(runs: Sequence[Measurement]) -> str:
    return spread([100 * run.stats["cpu_ns"] / (run.stats["weight"] * run.stats["interval_ns"]) for run in runs], "%")


def interleave(tools: Sequence[Callable[[], Measurement]], rounds: int) -> list[list[Measurement]]:
    return [list(runs) for runs in zip(*([tool() for tool in tools] for _ in range(rounds)), strict=True)]


def coq(directory: Path) -> list[Row]:
    command = overhead.PREPARE["List.v"](directory)

    def cold() -> Measurement:
        shutil.rmtree(directory / "ocsampled", ignore_errors=True)
        return measure.ocsampled(directory, command)

    bare, first, ours = interleave(
        [lambda: measure.bare(directory, command), cold, lambda: measure.ocsampled(directory, command)], ROUNDS
    )
    perf = [measure.perf(directory, command) for _ in range(2)]
    empty, copying = (floor.tick_ns(directory, command, size) / 1000 for size in (0, COQ_STACK_BYTES))

    def outside(runs: Sequence[Measurement]) -> str:
        return spread([run.before + run.after for run in runs], " s", 2)

    def in_all(runs: Sequence[Measurement]) -> str:
        return spread([run.total / alone.total for run, alone in zip(runs, bare, strict=False)], " times", 2)

    return [
        ("`coqc` on List.v, unprofiled", spread([run.run for run in bare], " s", 2), ""),
        ("The profiler's CPU time, over the program's", own_cpu(ours), ""),
        ("The same with an empty cache", own_cpu(first), ""),
        ("Time before the start and after the end", outside(ours), outside(perf)),
        ("Wall time to a written profile, over the bare run", in_all(ours), in_all(perf)),
        ("The file", f"{ours[0].file_bytes / 1e3:.0f} kB", f"{perf[0].file_bytes / 1e6:.0f} MB"),
        ("Memory, with the BPF maps", f"{median(measure.memory_mib(run.stats) for run in ours):.0f} MiB", ""),
        ("BPF time for a sample", spread([run.stats["bpf_ns"] / run.stats["weight"] / 1e3 for run in ours], " µs"), ""),
        ("The same for an empty program, and one that only copies the stack", f"{empty:.1f} and {copying:.1f} µs", ""),
    ]


def nothing(directory: Path) -> list[Row]:
    def cpu_seconds() -> float:
        subprocess.run(recording.command(directory, "--", "true"), capture_output=True, check=True)
        return float(json.loads((directory / "stats.json").read_text())["cpu_ns"]) / 1e9

    return [("CPU time to record `true`", spread([cpu_seconds() for _ in range(15)], " s", 3), "")]


def build(directory: Path) -> list[Row]:
    command = overhead.build(directory)
    measure.ocsampled(directory, command)
    bare, timer, perf, ours = interleave([partial(tool, directory, command) for tool in overhead.TOOLS], ROUNDS)
    return [
        ("`make -j2` of 150 files, unprofiled", spread([run.run for run in bare], " s", 2), ""),
        ("Its slowdown, over the timer alone", overhead.slowdown(ours, timer), overhead.slowdown(perf, timer)),
    ]


def many_stacks(directory: Path) -> list[Row]:
    program = compilers.find("4.13").build(directory / "many", [PROGRAMS / "many_stacks.ml"])
    stats = measure.ocsampled(directory, [str(program), "15"], "-F", "20000", "--max-overhead", "50").stats
    start = time.time()
    report = subprocess.Popen([OCSAMPLED, "report", directory / "profile.json.gz"], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(report.pid, 0)
    assert status == 0
    return [
        ("Memory to record 300,000 stacks of 48 frames, with the maps", f"{measure.memory_mib(stats):.0f} MiB", ""),
        ("To report them", f"{usage.ru_maxrss / 1024:.0f} MiB, {time.time() - start:.1f} s", ""),
    ]


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["XDG_CACHE_HOME"] = scratch
        rows = [row for part in (coq, nothing, build, many_stacks) for row in part(Path(scratch))]
    measure.print_table([dict(zip(("Measure", "ocsampled", "perf"), row, strict=True)) for row in rows])


if __name__ == "__main__":
    main()
