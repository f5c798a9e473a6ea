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
    """Each loop works for a quarter of its period. A cell has the sampled time over the true, and the deviations."""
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


def failures(directory: Path, old: Sequence[str], new: Sequence[str]) -> str:
    """How often `diff --fail-above 5` fails for the two commands, recorded in turn."""
    count = 0
    for _ in range(PAIRS):
        for name, command in (("old.json", old), ("new.json", new)):
            subprocess.run([OCSAMPLED, "-o", name, "--", *command], cwd=directory, capture_output=True, check=True)
        words = [str(OCSAMPLED), "diff", "old.json", "new.json", "--fail-above", "5"]
        count += "grew by" in subprocess.run(words, cwd=directory, capture_output=True, text=True, check=False).stderr
    return f"{count} of {PAIRS}"


def comparisons(directory: Path) -> None:
    phases = str(compilers.find("4.13").build(directory / "phases", [PROGRAMS / "phases.ml"]))
    (directory / "unit.ml").write_text(projects.module_text(120))
    units = [shutil.copy(directory / "unit.ml", str(directory / f"unit{i}.ml")) for i in range(13)]
    compiler = [str(compilers.find("5.3").command), "-c"]
    coq = PREPARE["List.v"](directory)
    cases = {
        "Four loops, each 30% longer": ([phases, "100"], [phases, "130"]),
        "`ocamlopt` on 10 and on 13 equal files": ([*compiler, *units[:10]], [*compiler, *units]),
        "`ocamlopt`, unchanged": ([*compiler, *units[:10]],) * 2,
        "`coqc` on List.v, unchanged": (coq, coq),
    }
    measure.print_table([{"Pair": name, "Failed": failures(directory, *pair)} for name, pair in cases.items()])


def main() -> None:
    parts = {"loops": loops, "diff": comparisons}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    with tempfile.TemporaryDirectory() as scratch:
        parts[parser.parse_args().part](Path(scratch))


if __name__ == "__main__":
    main()
