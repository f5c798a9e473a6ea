"""Builds and starts the programs whose heaps are read, and reads their snapshots."""

import contextlib
import re
import subprocess
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from . import PROGRAMS, compilers
from .commands import report, rows, run
from .recording import Word, running, wait_until

THREADS = ["unix", "threads"]
BUFFERS = ["[Bigarray data]", "[fiber stack]", "[channel buffer]", "[C memory]"]


def build(directory: Path, name: str, compiler: str, libs: Sequence[str] = ()) -> Path:
    """Builds one of tests/programs, with its C stubs if it has any."""
    sources = [PROGRAMS / f"{name}.ml", *PROGRAMS.glob(f"{name}_stubs.c")]
    return compilers.find(compiler).build(directory / name, sources, libs=libs)


def truths(text: str) -> dict[str, int]:
    """Reads the lines "truth NAME BYTES" that a program has printed."""
    return {words[1]: int(words[2]) for words in map(str.split, text.splitlines()) if words[:1] == ["truth"]}


@contextlib.contextmanager
def ready(*words: Word, **options: Any) -> Iterator[tuple[subprocess.Popen[str], dict[str, int]]]:
    """Yields a process once it has printed "ready", and the truths that it printed before."""
    with running(*words, stdin=subprocess.PIPE, stdout=subprocess.PIPE, **options) as process:
        assert process.stdout is not None
        text = ""
        while (line := process.stdout.readline()) != "ready\n":
            assert line, "the program has ended"
            text += line
        yield process, truths(text)


def wait_until_blocked(process: subprocess.Popen[str]) -> None:
    threads = Path(f"/proc/{process.pid}/task")
    wait_until(lambda: all(path.read_text()[0].isdigit() for path in threads.glob("*/syscall")))


def snapshot(directory: Path, process: subprocess.Popen[str], *options: Word, name: str = "heap") -> tuple[Path, str]:
    """Returns the file and the summary of a snapshot."""
    path = directory / f"{name}.json.gz"
    return path, run("heap", "--pid", process.pid, "-o", path, *options).stderr


def roots(path: Path, *options: Word) -> dict[str, int]:
    return {name: total for name, (own, total) in rows(path, *options).items() if own}


def stacks_of(path: Path) -> dict[str, int]:
    """Returns the bytes of each chain of retainers, with semicolons between its frames."""
    lines = run("convert", path, "--format", "folded", "-o", "-").stdout.splitlines()
    return {stack: int(size) for stack, _, size in (line.rpartition(" ") for line in lines)}


def typed_share(summary: str) -> float:
    found = re.search(r"types +([\d.]+)% of that has a type", summary)
    assert found, summary
    return float(found[1]) / 100


def heap_bytes(path: Path) -> int:
    """Returns the size of a snapshot's blocks, without the memory that they own outside the heap."""
    found = report(path)
    return int(found["total"] - sum(row["total"] for row in found["rows"] if row["name"] in BUFFERS))
