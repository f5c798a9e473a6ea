"""Measures the time, memory and hold of snapshots of large heaps, and what it costs to find a command's peak."""

import gzip
import json
import subprocess
import tempfile
import time
from pathlib import Path
from statistics import median
from typing import Any

from support import OCSAMPLED, PROGRAMS, compilers, heaps
from support.recording import Word, running

from . import measure

# Each program takes its size in megabytes, and then stays busy.
BUSY = 'let () = print_endline "ready"; while true do ignore (Sys.opaque_identity (ref 0)) done'
SHAPES = {
    # A list element takes 48 bytes: three words for the cons cell, and three for the pair.
    "lists": """let lists = Array.init 1000 (fun _ ->
      List.init (int_of_string Sys.argv.(1) * 1000 / 48) (fun i -> (i, i)))""",
    # Every node is shared, and its edges lead anywhere.
    "graph": """type node = { mutable a : node; mutable b : node; id : int }
      let n = int_of_string Sys.argv.(1) * 1_000_000 / 40
      let rec none = { a = none; b = none; id = 0 }
      let nodes = Array.init n (fun id -> { a = none; b = none; id })
      let () = Array.iter (fun x -> x.a <- nodes.(Random.int n); x.b <- nodes.(Random.int n)) nodes""",
}
SIZES = [("lists", "4.13", 400), ("lists", "4.13", 4000), ("lists", "5.3", 400), ("lists", "5.3", 4000)]
SIZES += [("graph", "4.13", 40), ("graph", "4.13", 400)]
RUNS = 3


def peak_bytes_of_children(process: subprocess.Popen[str]) -> int:
    """Waits for `process`, and returns the highest peak resident size (VmHWM) among its children."""
    peak = 0
    while process.poll() is None:
        try:
            for child in Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split():
                status = Path(f"/proc/{child}/status").read_text()
                peak = max(peak, 1024 * int(status.partition("VmHWM:")[2].split()[0]))
        except (OSError, IndexError):
            pass
        time.sleep(0.02)
    return peak


def figures_of(directory: Path) -> dict[str, Any]:
    (extra,) = json.loads(gzip.decompress((directory / "heap.json.gz").read_bytes()))["meta"]["extra"]
    return {entry["label"]: entry["value"] for entry in extra["entries"]}


def run_snapshot(directory: Path, pid: int) -> tuple[float, int, dict[str, Any]]:
    """Returns a snapshot's time in seconds, its analyser's memory in bytes, and its figures."""
    start = time.monotonic()
    with running(OCSAMPLED, "heap", "--pid", pid, cwd=directory, stderr=subprocess.DEVNULL) as profiler:
        peak = peak_bytes_of_children(profiler)
    assert profiler.returncode == 0
    return time.monotonic() - start, peak, figures_of(directory)


def measure_snapshot(directory: Path, pid: int) -> dict[str, str]:
    seconds, memory, holds = [], [], []
    for _ in range(RUNS):
        taken, peak, figures = run_snapshot(directory, pid)
        seconds.append(taken)
        memory.append(peak / figures["Reached"])
        holds.append(figures["Pause"] / 1000 / (figures["Reached"] / 1e9))
    return {
        "Time": f"{median(seconds):.1f} s",
        "Memory ÷ heap": f"{median(memory):.2f}",
        "Hold": f"{median(holds):.2f} s/GB",
    }


def seconds_of(directory: Path, *words: Word) -> float:
    start = time.monotonic()
    subprocess.run([str(word) for word in words], cwd=directory, capture_output=True, check=True)
    return time.monotonic() - start


def measure_peak(directory: Path, *words: Word) -> dict[str, str]:
    alone, added, holds = [], [], []
    for _ in range(RUNS):
        alone.append(seconds_of(directory, *words))
        seconds = seconds_of(directory, OCSAMPLED, "heap", "--", *words)
        figures = figures_of(directory)
        gigabytes = figures["Resident"] / 1e9
        added.append((seconds - alone[-1]) / gigabytes)
        holds.append(figures["Pause"] / 1000 / gigabytes)
    return {
        "Resident": f"{gigabytes:.1f} GB",
        "Alone": f"{median(alone):.1f} s",
        "Holds": f"{median(holds):.1f} s/GB",
        "Added, with the analysis": f"{median(added):.1f} s/GB",
    }


def measure_types(directory: Path) -> dict[str, str]:
    with running("coqtop", "-q", stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as coq:
        assert coq.stdout is not None
        print("Require Import Reals Lia. Check PI.", file=coq.stdin, flush=True)
        next(line for line in coq.stdout if "PI" in line)
        seconds, peak, _ = zip(*(run_snapshot(directory, coq.pid) for _ in range(RUNS)), strict=True)
    figures = figures_of(directory)
    return {
        "Heap": f"`coqtop` with Reals and Lia, {figures['Reached'] / 1e6:.0f} MB",
        "With a type": f"{figures['With a type'] / figures['Reached']:.1%}",
        "Time": f"{median(seconds):.1f} s",
        "Memory": f"{median(peak) / 1e6:.0f} MB",
    }


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        directory = Path(scratch)
        measure.print_table([measure_types(directory)])
        rows = []
        for shape, version, megabytes in SIZES:
            source = directory / f"{shape}.ml"
            source.write_text(f"{SHAPES[shape]}\n{BUSY}")
            with heaps.ready(compilers.find(version).build(directory / shape, [source]), megabytes) as (process, _):
                row = {"Heap": f"{shape}, {megabytes} MB", "OCaml": version}
                rows.append(row | measure_snapshot(directory, process.pid))
        measure.print_table(rows)

        text = (PROGRAMS / "Peak.v").read_text()
        (directory / "Peak.v").write_text(text.replace("DEPTH", "26").replace("TURNS", "1"))
        commands: dict[str, list[Word]] = {
            "`peak.ml`": [heaps.build(directory, "peak", "4.13"), 1000],
            "`coqc Peak.v`": ["coqc", "Peak.v"],
        }
        measure.print_table([{"Command": name} | measure_peak(directory, *words) for name, words in commands.items()])


if __name__ == "__main__":
    main()
