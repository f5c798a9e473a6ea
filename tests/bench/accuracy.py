"""Sampled CPU time against the clock of loops that sleep, and the hits and false alarms of diff."""

import argparse
import itertools
import shutil
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path

from support import OCSAMPLED, PROGRAMS, compilers, polling, projects, recording, workloads

from . import measure
from .overhead import PREPARE

PERIODS_US = [50, 100, 250, 1001, 2002, 5000, 10_101, 20_000]
SECONDS = {999: 4, 99: 10}
PAIRS = 40


def loops(directory: Path) -> None:
    """Measures loops that work for a quarter of their period, and sleep for the rest.

    A cell has the sampled CPU time over the true time, and the error in standard deviations.
    """
    loop = polling.build(directory)
    rows = []
    for period in PERIODS_US:
        row = {"Period": f"{period} µs"}
        for frequency, kind in itertools.product(SECONDS, ("sleep", "select", "absolute")):
            words: list[recording.Word] = [kind, period - period // 4, period // 4, SECONDS[frequency]]
            run = recording.record(directory, "-F", frequency, "--", loop, *words)
            ratio = workloads.share(run.profile, "work") * run.sampled_seconds / float(run.stdout.split()[0])
            row[f"{kind}, {frequency} Hz"] = f"{ratio:.2f} ({polling.deviations(run.profile, run.stdout):+.1f})"
        rows.append(row)
    measure.print_table(rows)


def failures(directory: Path, old: Sequence[str], slower: Sequence[str] | None) -> dict[str, str]:
    """Counts how often `diff --fail-above 5` fails from a run of `old` to the next run of `old`, and of `slower`."""

    def record(name: str, command: Sequence[str]) -> None:
        subprocess.run([OCSAMPLED, "-o", name, "--", *command], cwd=directory, capture_output=True, check=True)

    def fails(command: Sequence[str]) -> bool:
        record("new.json", command)
        words = [str(OCSAMPLED), "diff", "old.json", "new.json", "--fail-above", "5"]
        return "grew by" in subprocess.run(words, cwd=directory, capture_output=True, text=True, check=False).stderr

    caught = false_alarms = 0
    record("old.json", old)
    for _ in range(PAIRS):
        caught += slower is not None and fails(slower)
        false_alarms += fails(old)
        (directory / "new.json").replace(directory / "old.json")
    return {"Unchanged": f"{false_alarms} of {PAIRS}", "30% more work": f"{caught} of {PAIRS}" if slower else ""}


def comparisons(directory: Path) -> None:
    phases = str(compilers.find("4.13").build(directory / "phases", [PROGRAMS / "phases.ml"]))
    (directory / "unit.ml").write_text(projects.module_text(120))
    units = [shutil.copy(directory / "unit.ml", str(directory / f"unit{i}.ml")) for i in range(13)]
    compiler = [str(compilers.find("5.3").command), "-c"]
    coq = PREPARE["List.v"](directory)
    cases = {
        "Four tight loops": ([phases, "100"], [phases, "130"]),
        "`ocamlopt` on 10 equal files, or on 13": ([*compiler, *units[:10]], [*compiler, *units]),
        "`coqc` on List.v": (coq, None),
    }
    measure.print_table([{"Program": name, **failures(directory, *pair)} for name, pair in cases.items()])


def main() -> None:
    parts = {"loops": loops, "diff": comparisons}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    with tempfile.TemporaryDirectory() as scratch:
        parts[parser.parse_args().part](Path(scratch))


if __name__ == "__main__":
    main()
