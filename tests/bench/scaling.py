"""Measures the cost of recording ten times the duration, the number of processes or the stack depth."""

import tempfile
from pathlib import Path

from support import compilers, profiler_cli, workloads

from . import measure


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        directory = Path(scratch)
        split, deep, acyclic = (
            str(workloads.build(name, compilers.find("4.13"), directory)) for name in ("split", "deep", "acyclic")
        )
        source = workloads.coq_file("List.v", directory)

        def loop(count: int, body: str) -> list[str]:
            return ["sh", "-c", f"for i in $(seq {count}); do {body}; done"]

        cases = {f"`split` for {seconds} s": [split, str(seconds)] for seconds in (1, 10)}
        cases |= {f"List.v {count} times": loop(count, f"coqc -q {source}") for count in (1, 3, 10)}
        for name, program in (("deep", deep), ("acyclic", acyclic)):
            cases |= {f"`{name}` at {depth:,} frames": [program, "2", str(depth)] for depth in (10_000, 100_000)}
        cases |= {f"{count:,} processes": loop(count, f"{split} 0") for count in (500, 5000)}
        fresh = f"cp {split} copy; ./copy 0; rm copy"
        cases |= {f"{count:,} new programs": loop(count, fresh + "; sleep 0.01") for count in (200, 2000)}

        rows = []
        for name, command in cases.items():
            result = measure.ocsampled(directory, command)
            stats = result.stats
            with profiler_cli.loaded(directory / "profile.json.gz") as query:
                tracks = len(query("thread", "list", "--limit", "0")["threads"])
            rows.append(
                {
                    "Recording": name,
                    "Run": f"{result.run:.1f} s",
                    "Own CPU": f"{stats['cpu_ns'] / 1e6:.0f} ms",
                    "To finish": f"{1000 * result.after:.0f} ms",
                    "File": f"{result.file_bytes / 1e3:.0f} kB",
                    "Memory": f"{measure.memory_mib(stats):.0f} MiB",
                    "Open files": str(stats["peak_open_files"]),
                    "Tables": f"{stats['peak_table_bytes'] / 2**20:.1f} MiB",
                    "Marked": f"{sum(stats['incomplete'].values()) / stats['weight']:.2%}",
                    "Tracks": str(tracks),
                }
            )
        measure.print_table(rows)


if __name__ == "__main__":
    main()
