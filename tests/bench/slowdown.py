"""Measures ocsampled's slowdown beyond that of the timer alone, without and with --alloc, at the default budget."""

import tempfile
from pathlib import Path

from support import WORKLOADS, compilers

from . import measure
from .overhead import PREPARE, fixed_work

ROUNDS = 5
MODES: dict[str, list[str]] = {"Time only": [], "With `--alloc`": ["--alloc"]}
LARGE_HEAP = """let live = Array.init 4000 (fun _ -> Array.init 32_768 ref |> fun a -> (a, Bytes.make 262_144 'x'))
let () = ignore (Sys.opaque_identity live)"""
# COPIES blits 16 KiB at a time, a size for which memmove uses a string instruction (rep movsb).
COPIES = """let source = Bytes.make 16_384 'x' and target = Bytes.create 16_384
let () = for i = 1 to 5_000_000 do
  Bytes.blit source 0 target 0 16_384; ignore (Sys.opaque_identity (i, i)) done"""


def program(directory: Path, name: str, text: str) -> list[str]:
    (directory / f"{name}.ml").write_text(text)
    return [str(compilers.find("4.13").build(directory / name, [directory / f"{name}.ml"]))]


def main() -> None:
    rows = []
    with tempfile.TemporaryDirectory() as scratch:
        directory = Path(scratch)
        commands = {
            **{name: PREPARE[name](directory) for name in ("List.v", "deep.v", "ocamlopt", "acyclic-100000")},
            "alloc_split": [fixed_work(WORKLOADS / "alloc_split.ml", directory), "15000"],
            "survivors": [fixed_work(WORKLOADS / "survivors.ml", directory), "6"],
            "Bytes.blit": program(directory, "copies", COPIES),
        }
        for name, command in commands.items():
            row = {"Workload": name}
            for heading, options in MODES.items():
                runs = [measure.side_by_side(directory, command, *options) for _ in range(ROUNDS)]
                row[heading] = measure.spread([100 * (run.run - 1) for run in runs], "%")
            stats = runs[0].stats
            seconds = stats["weight"] * stats["interval_ns"] / 1e9
            row["Allocation samples a CPU second"] = f"{stats['allocation_samples'] / seconds:.0f}"
            rows.append(row | {"Memory": f"{measure.memory_mib(stats):.0f} MiB"})
        heap = measure.ocsampled(directory, program(directory, "heap", LARGE_HEAP), "--alloc")
    print(f"With a 4 GB heap: {measure.memory_mib(heap.stats):.0f} MiB\n")
    measure.print_table(rows)


if __name__ == "__main__":
    main()
