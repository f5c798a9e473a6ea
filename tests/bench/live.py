"""The accuracy of live bytes and of their intervals, the holds that they cost, and the advice on the collector."""

import argparse
import os
import shutil
import statistics
import subprocess
import tempfile
from pathlib import Path
from typing import Any

from support import PROGRAMS, compilers, matrix, recording
from support.commands import report, run

from . import measure
from .overhead import PREPARE

LEAK_RUNS = 20
VARIED_RUNS = 200


def build(directory: Path, name: str, compiler: str) -> Path:
    return compilers.find(compiler).build(directory / f"{name}-{compiler}", [PROGRAMS / f"{name}.ml"], libs=["unix"])


def rows_of(path: Path, weight: str) -> dict[str, dict[str, Any]]:
    return {row["name"]: row for row in report(path, "--weight", weight)["rows"] if row["self"]}


def leak(directory: Path) -> None:
    rows = []
    for compiler in matrix.USUAL:
        program, errors, totals = build(directory, "leak", compiler), [], []
        for _ in range(LEAK_RUNS):
            recorded = recording.record(directory, "--alloc", "--", program, 4)
            truth = {f"Leak.{name}": int(size) for _, name, size in map(str.split, recorded.stdout.splitlines())}
            found = {name: row["self"] for name, row in rows_of(recorded.path, "live").items()}
            whole, true_whole = sum(found.values()), sum(truth.values())
            errors.append(max(abs(found.get(name, 0) / whole - size / true_whole) for name, size in truth.items()))
            totals.append(abs(whole / true_whole - 1))
        rows.append(
            {
                "OCaml": compiler,
                "Every share within 5 points": f"{sum(error <= 0.05 for error in errors)} of {LEAK_RUNS}",
                "Largest error of the total": f"{100 * max(totals):.2f}%",
            }
        )
    measure.print_table(rows)


def intervals(directory: Path) -> None:
    programs = [build(directory, "sites", compiler) for compiler in matrix.USUAL]
    held: dict[str, list[bool]] = {"alloc": [], "live": []}
    for seed in range(VARIED_RUNS):
        recorded = recording.record(directory, "--alloc", "--", programs[seed % len(programs)], seed)
        for column, weight in enumerate(held, 1):
            found = rows_of(recorded.path, weight)
            for line in map(str.split, recorded.stdout.splitlines()):
                if row := found.get(f"Sites.{line[0]}"):
                    held[weight].append(abs(row["self"] - int(line[column])) <= row["uncertainty"])
                    if not held[weight][-1]:
                        print(f"seed {seed}, {weight}: {line[0]} has {line[column]}, not {row}", flush=True)
    measure.print_table(
        [
            {"Weight": weight, "Intervals": str(len(each)), "Hold the truth": f"{100 * statistics.mean(each):.1f}%"}
            for weight, each in held.items()
        ]
    )


def real_programs(directory: Path) -> None:
    requires = ["coqc", "-q", str(shutil.copy(PROGRAMS / "Requires.v", directory))]
    run("heap", "-o", directory / "heap.json.gz", "--", *requires)
    exact = report(directory / "heap.json.gz")["total"]
    peak = report(recording.record(directory, "--alloc", "--", *requires).path, "--weight", "peak", "--by", "component")
    first = peak["rows"][0]
    print(f"Requires.v: {peak['total'] / exact:.1%} of a snapshot's peak; {first['self'] / exact:.0%} {first['name']}")

    compiler = PREPARE["ocamlopt"](directory)
    old, new = (rows_of(recording.record(directory, "--alloc", "--", *compiler).path, "peak") for _ in range(2))
    margin = max(row["uncertainty"] for row in [*old.values(), *new.values()])
    absent = {"self": 0, "uncertainty": margin}
    top = {*list(old)[:4], *list(new)[:4]}
    pairs = [(old.get(name, absent), new.get(name, absent)) for name in top]
    agreeing = sum(abs(a["self"] - b["self"]) <= a["uncertainty"] + b["uncertainty"] for a, b in pairs)
    print(f"ocamlopt: {agreeing} of the {len(top)} rows in either run's top four agree within their intervals\n")


def holds(directory: Path) -> None:
    commands: dict[str, list[Any]] = {
        **{f"`leak.ml`, {each}": [build(directory, "leak", each), 4] for each in matrix.USUAL},
        "Requires.v": ["coqc", "-q", shutil.copy(PROGRAMS / "Requires.v", directory)],
        **{name: PREPARE[name](directory) for name in ("List.v", "ocamlopt")},
    }
    rows = []
    for name, command in commands.items():
        costs, counts, peak = [], [], 0
        for _ in range(5):
            recorded = recording.record(directory, "--alloc", "--", *command)
            peak = report(recorded.path)["memory"]["peak_bytes"]
            costs.append(recorded.stats["held_ns"] / peak)
            counts.append(recorded.stats["snapshots"])
        rows.append(
            {
                "Workload": name,
                "Resident": f"{peak / 1e6:.0f} MB",
                "Snapshots": f"{statistics.median(counts):.0f}",
                "Holds": measure.spread(costs, " s/GB"),
            }
        )
    measure.print_table(rows)


def advice(directory: Path) -> None:
    def percent_saved(command: list[str], settings: str) -> float:
        """Runs the program with and without `settings` at once on one CPU, as the machine's speed varies."""
        pinned = ["taskset", "-c", str(max(os.sched_getaffinity(0))), *command]
        copies = [
            subprocess.Popen(pinned, cwd=directory, env=env, stdout=subprocess.DEVNULL)
            for env in (None, os.environ | {"OCAMLRUNPARAM": settings})
        ]
        plain, advised = (sum(os.wait4(copy.pid, 0)[2][:2]) for copy in copies)
        return float(100 * (1 - advised / plain))

    large = PREPARE["ocamlopt"](directory)
    commands = {
        "`ocamlc`": ["ocamlc.opt", *large[1:]],
        **{f"`ocamldep`, {count} files": ["ocamldep.opt", *[large[-1]] * count] for count in (10, 100)},
    }
    rows = []
    for name, command in commands.items():
        gc = report(recording.record(directory, "--", *command).path)["gc"]
        for settings in gc.get("collector", {}).get("try", []):
            saved = [percent_saved(command, settings) for _ in range(5)]
            rows.append({"Program": name, "Advice": f"`{settings}`", "Time saved": measure.spread(saved, "%", 0)})
    measure.print_table(rows)


def main() -> None:
    parts = {"leak": leak, "intervals": intervals, "real": real_programs, "holds": holds, "advice": advice}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    with tempfile.TemporaryDirectory() as scratch:
        parts[parser.parse_args().part](Path(scratch))


if __name__ == "__main__":
    main()
