"""Measures the time, memory and pause of snapshots of large heaps, and takes many snapshots of busy programs."""

import gzip
import json
import subprocess
import tempfile
import time
from pathlib import Path

from support import OCSAMPLED, PROGRAMS, compilers
from support.recording import running

from . import measure

# A list element takes 48 bytes: three words for the cons cell, and three for the pair.
LISTS = """let lists = Array.init 1000 (fun _ ->
  List.init (int_of_string Sys.argv.(1) * 1000 / 48) (fun i -> (i, i)))
let () = print_endline "ready"; ignore (read_line ())"""
SNAPSHOTS = 100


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


def measure_snapshot(directory: Path, pid: int) -> dict[str, str]:
    start = time.monotonic()
    with running(OCSAMPLED, "heap", "--pause", "--pid", pid, cwd=directory, stderr=subprocess.DEVNULL) as profiler:
        peak = peak_bytes_of_children(profiler)
    seconds = time.monotonic() - start
    (extra,) = json.loads(gzip.decompress((directory / "heap.json.gz").read_bytes()))["meta"]["extra"]
    figures = {entry["label"]: entry["value"] for entry in extra["entries"]}
    return {
        "Reached": f"{figures['Reached'] / 1e9:.2f} GB",
        "Time": f"{seconds:.1f} s",
        "Memory ÷ heap": f"{peak / figures['Major heap']:.2f}",
        "Pause": f"{figures['Pause'] / 1000:.2f} s",
    }


def main() -> None:
    rows = []
    with tempfile.TemporaryDirectory() as scratch:
        directory = Path(scratch)
        (directory / "lists.ml").write_text(LISTS)
        for version in ("4.13", "5.3"):
            compiler = compilers.find(version)
            lists = compiler.build(directory / "lists", [directory / "lists.ml"])
            for megabytes in (400, 4000):
                with running(lists, megabytes, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
                    assert process.stdout is not None and process.stdout.readline()
                    rows.append({"OCaml": version} | measure_snapshot(directory, process.pid))
            busy = compiler.build(directory / "busy", [PROGRAMS / "checksums.ml"], libs=["unix", "threads"])
            with running(busy, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
                assert process.stdout is not None and process.stdout.readline()
                for index in range(SNAPSHOTS):
                    command = [str(OCSAMPLED), "heap", "--pid", str(process.pid)] + ["--pause"] * (index % 2)
                    subprocess.run(command, cwd=directory, stderr=subprocess.DEVNULL, check=True)
                process.communicate()
                print(f"On {version}, a busy program exits with {process.returncode} after {SNAPSHOTS} snapshots.")
    measure.print_table(rows)


if __name__ == "__main__":
    main()
