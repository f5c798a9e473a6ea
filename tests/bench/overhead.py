"""ocsampled beside the bare program, perf's timer alone, and perf's DWARF mode."""

import argparse
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from statistics import median

from support import WORKLOADS, compilers, projects, workloads

from . import measure
from .measure import Measurement, spread

TOOLS: list[Callable[[Path, list[str]], Measurement]] = [measure.bare, measure.floor, measure.perf, measure.ocsampled]


def fixed_work(source: Path, directory: Path) -> str:
    """Builds a workload to run for a number of rounds instead of a fixed time, so that a slowdown shows."""
    endless = "while Sys.time () < seconds do"
    assert endless in source.read_text()
    (directory / "fixed.ml").write_text(source.read_text().replace(endless, "for _ = 1 to truncate seconds do"))
    return str(compilers.find("4.13").build(directory / source.stem, [directory / "fixed.ml"]))


def recursion(name: str, depth: int) -> Callable[[Path], list[str]]:
    return lambda directory: [fixed_work(WORKLOADS / f"{name}.ml", directory), "1000", str(depth)]


def build(directory: Path) -> list[str]:
    projects.makefile(directory, compilers.find("4.13"))
    return ["make", "-B", "-j2"]


PREPARE: dict[str, Callable[[Path], list[str]]] = {
    "List.v": lambda directory: ["coqc", "-q", str(workloads.coq_file("List.v", directory))],
    "deep.v": lambda directory: ["coqc", "-q", str(workloads.coq_file("deep.v", directory))],
    "ocamlopt": lambda directory: [str(compilers.find("5.3").command), "-c", str(projects.large_file(directory))],
    **{f"deep-{depth}": recursion("deep", depth) for depth in (100, 1000, 10_000, 100_000)},
    "acyclic-100000": recursion("acyclic", 100_000),
    "build": build,
}


def slowdown(runs: list[Measurement], baselines: list[Measurement]) -> str:
    """Formats the slowdown in percent, comparing each run with the baseline of the same round."""
    return spread([100 * (run.run / base.run - 1) for run, base in zip(runs, baselines, strict=False)], "%")


def benchmark(name: str, repeat: int, perf_repeat: int) -> tuple[dict[str, str], ...]:
    with tempfile.TemporaryDirectory() as scratch:
        directory = Path(scratch)
        command = PREPARE[name](directory)
        measure.bare(directory, command)
        results: dict[object, list[Measurement]] = {tool: [] for tool in TOOLS}
        for turn in range(repeat):
            for tool in TOOLS[:: 1 if turn % 2 else -1]:
                if tool is not measure.perf or turn < perf_repeat:
                    results[tool].append(tool(directory, command))
        counted = measure.with_kernel_statistics(directory, command)

    bare, floor, perf, ours = results.values()
    bare_seconds = median(run.run for run in bare)
    extra, perf_extra = (median(run.total for run in runs) - bare_seconds for runs in (ours, perf))
    stats = [run.stats for run in ours]
    return (
        {
            "Workload": name,
            "Bare": spread([run.run for run in bare], " s", 2),
            "Timer over bare": slowdown(floor, bare),
            "perf over bare": slowdown(perf, bare),
            "ocsampled over timer": slowdown(ours, floor),
            "BPF share": spread([100 * s["bpf_ns"] / (s["weight"] * s["interval_ns"]) for s in stats], "%", 2),
        },
        {
            "Workload": name,
            "BPF a tick": spread([s["bpf_ns"] / s["weight"] / 1000 for s in stats], " µs"),
            "BPF a frame": spread([s["bpf_ns"] / s["frames"] for s in stats], " ns"),
            "Kernel's count a tick": f"{counted.kernel_bpf_ns / counted.stats['weight'] / 1000:.1f} µs",
            "Over `--stats`": f"{counted.kernel_bpf_ns / counted.stats['bpf_ns']:.2f}",
            "Own CPU": spread([s["cpu_ns"] / 1e6 for s in stats], " ms", 0),
            "Memory": f"{max(map(measure.memory_mib, stats)):.0f} MiB",
        },
        {
            "Workload": name,
            "To start": spread([1000 * run.before for run in ours], " ms", 0),
            "To finish": spread([1000 * run.after for run in ours], " ms", 0),
            "Added in all": f"{extra:.2f} s",
            "perf's": f"{perf_extra:.2f} s",
            "Ratio": f"{extra / perf_extra:.2f}",
            "File": f"{median(run.file_bytes for run in ours) / 1e3:.0f} kB",
            "perf.data": f"{median(run.file_bytes for run in perf) / 1e6:.0f} MB",
        },
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeat", type=int, default=9, help="rounds (default: %(default)s)")
    parser.add_argument(
        "--perf-repeat", type=int, default=3, help="of those, with perf's DWARF mode (default: %(default)s)"
    )
    parser.add_argument("workloads", nargs="*", metavar="WORKLOAD", help=", ".join(PREPARE))
    options = parser.parse_args()
    if unknown := set(options.workloads) - set(PREPARE):
        parser.error(f"no such workload: {', '.join(unknown)}")
    rows = []
    for name in options.workloads or PREPARE:
        print(name, file=sys.stderr, flush=True)
        rows.append(benchmark(name, options.repeat, options.perf_repeat))
    for table in zip(*rows, strict=True):
        measure.print_table(table)


if __name__ == "__main__":
    main()
