"""The service: idle, under coqc, exporting a long history, pushing, and over a soak of builds."""

import argparse
import contextlib
import gzip
import re
import shutil
import sqlite3
import subprocess
import time
from pathlib import Path

from support import compilers, projects
from support.pyroscope import Pyroscope, serving
from support.service import Service, prepared

from . import measure

SECONDS = 300
MIB = 2**20
COMPILE_LIBRARY = "while :; do for file in v/*/*.v; do coqc -q $file; done; done"


def total(service: Service, pattern: str, files: str) -> int:
    """Sums the numbers that `pattern` matches in the /proc `files` of all the service's processes."""
    texts = []
    for pid in service.processes().values():
        for path in Path(f"/proc/{pid}").glob(files):
            with contextlib.suppress(OSError):
                texts.append(path.read_text())
    return sum(int(number) for text in texts for number in re.findall(pattern, text, re.M))


def memory(service: Service) -> str:
    """Returns the service's memory, with its BPF maps. Pages that its processes share count once."""
    own = 1024 * total(service, r"^Pss_(?:Anon|File):\s+(\d+)", "smaps_rollup")
    sampler = service.processes()["ocsampled-hist"]
    maps = {
        int(found[2]): int(found[1])
        for path in Path(f"/proc/{sampler}/fdinfo").iterdir()
        if (found := re.search(r"memlock:\s+(\d+)\nmap_id:\s+(\d+)", path.read_text()))
    }
    return f"{(own + sum(maps.values())) / MIB:.0f} MiB"


def cost(service: Service, name: str, seconds: int) -> dict[str, str]:
    def used() -> tuple[int, int]:
        return total(service, r"\A(\d+)", "task/*/schedstat"), total(service, r"^run_time_ns:\s+(\d+)", "fdinfo/*")

    with measure.kernel_statistics():
        before, start = used(), time.monotonic_ns()
        time.sleep(seconds)
        own, bpf = ((now - then) / (time.monotonic_ns() - start) for now, then in zip(used(), before, strict=True))
    figures = {"Processes": f"{own:.3%}", "BPF": f"{bpf:.3%}", "In all": f"{own + bpf:.3%}"}
    return {"Service": name, **figures, "Memory": memory(service)}


def loop(service: Service, script: str, seconds: int) -> None:
    service.run("timeout", seconds, "sh", "-c", f"while :; do {script}; done >/dev/null 2>&1", status=124, timeout=None)


def copy_library(service: Service) -> None:
    theories = Path(subprocess.check_output(["coqc", "-where"], text=True).strip(), "theories")
    for folder in ("Lists", "Sorting", "FSets", "MSets", "ZArith", "Reals"):
        shutil.copytree(theories / folder, service.directory / "v" / folder, ignore=shutil.ignore_patterns("*.vo*"))


def fill_cache(service: Service) -> None:
    service.run("coqc", "-q", "v/Lists/List.v")
    service.stop()
    service.start()


def stretch_history(service: Service, first: int, last: int) -> None:
    """Lengthens the service's history with copies of the recorded samples, each shifted SECONDS further back."""
    with contextlib.closing(sqlite3.connect(service.database)) as database, database:
        for copy in range(first, last):
            values = {"ids": copy * 1_000_000, "ns": copy * SECONDS * 10**9}
            database.execute(
                "INSERT INTO processes SELECT id + :ids, owner, pid, program, executable, command, start - :ns,"
                " end - :ns, cpu_ns, wait_status, last_used - :ns, heap_bytes, collector, launchers"
                " FROM processes WHERE id < 1000000",
                values,
            )
            database.execute(
                "INSERT INTO buckets SELECT NULL, process + :ids, tid, thread_name, start - :ns, end - :ns,"
                " interval_ns, stacks, series, labels FROM buckets WHERE process < 1000000",
                values,
            )
            database.execute("UPDATE extent SET start = start - ?", [SECONDS * 10**9])


def export(service: Service, hours: int) -> dict[str, str]:
    seconds = []
    for _ in range(3):
        start = time.monotonic()
        summary = service.client("export", "--since", f"{hours}h").stderr
        seconds.append(time.monotonic() - start)
    return {
        "History": f"{hours} h",
        "Database": f"{service.database.stat().st_size / 1e6:.0f} MB",
        "Export": measure.spread(seconds, " s", 2),
        "Result": summary.splitlines()[-1].partition(".gz ")[2],
    }


def traffic(service: Service) -> dict[str, str]:
    """Measures what `push --follow` sends for a minute of coqc."""
    with serving(Pyroscope(0)) as server:
        push = ["push", "--socket", str(service.socket), "--to", server.url, "--follow", "--since", "1s"]
        service.spawn("env", f"XDG_STATE_HOME={service.directory}/push", "timeout", 85, service.ocsampled, *push)
        loop(service, COMPILE_LIBRARY, 60)
        time.sleep(25)
    return {
        "Samples pushed": str(sum(profile.samples for profile in server.accepted)),
        "Requests": str(len(server.accepted)),
        "Sent": f"{sum(len(profile.body) for profile in server.accepted) / 1e3:.0f} kB",
        "Unpacked": f"{sum(len(gzip.decompress(profile.body)) for profile in server.accepted) / 1e3:.0f} kB",
    }


def soak(service: Service, minutes: int) -> None:
    projects.makefile(service.directory, compilers.find("4.13"), 30)
    (service.directory / "main.ml").write_text("let () = while Sys.time () < 0.1 do () done")
    rows = []
    for part in range(1, 6):
        loop(service, "make -B; ocamlopt main.ml -o main; ./main; rm main", 12 * minutes)
        descriptors = len(list(Path(f"/proc/{service.processes()['ocsampled-hist']}/fd").iterdir()))
        rows.append({"Minutes": f"{part * minutes / 5:g}", "Memory": memory(service), "Descriptors": str(descriptors)})
    measure.print_table(rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--soak", type=int, metavar="MINUTES", help="only the soak, for this long")
    minutes = parser.parse_args().soak
    with prepared() as service:
        service.start()
        if minutes:
            soak(service, minutes)
            return
        copy_library(service)
        fill_cache(service)
        time.sleep(10)
        idle = cost(service, "No OCaml running", 30)
        service.spawn("timeout", SECONDS, "sh", "-c", COMPILE_LIBRARY)
        first = cost(service, "`coqc`, the first minute", 60)
        then = cost(service, "`coqc`, the next four", SECONDS - 60)
        measure.print_table([idle, first, then])
        service.export()
        rows, copies = [], 1
        for hours in (1, 10):
            stretch_history(service, copies, copies := hours * 3600 // SECONDS)
            rows.append(export(service, hours))
        measure.print_table(rows)
        measure.print_table([traffic(service)])


if __name__ == "__main__":
    main()
