"""Says what each capture is of, and records it.

A capture holds copies of stacks, so its program runs with an empty environment. It runs in a PID namespace, in /mnt
of a mount namespace, so that the capture has nothing of the machine's other processes and folders.
"""

import lzma
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from support import CAPTURE, PROGRAMS, WORKLOADS, compilers, workloads
from support.captures import CAPTURES
from support.recording import OWN_PID_NAMESPACE

SMALL = PROGRAMS / "captured"
THREADS = ("unix", "threads")


def program(
    source: Path, compiler: str = "4.13", *, libs: tuple[str, ...] = (), prefix: str = ""
) -> Callable[[Path], None]:
    """Builds the source, with `prefix` before its text, into a program of the same name."""

    def build(directory: Path) -> None:
        (copy := directory / source.name).write_text(prefix + source.read_text())
        compilers.find(compiler).build(copy.with_suffix(""), [copy], libs=libs)

    return build


def list_v(directory: Path) -> None:
    workloads.coq_file("List.v", directory)


def components_v(directory: Path) -> None:
    shutil.copy(PROGRAMS / "Components.v", directory)


def bytecode(directory: Path) -> None:
    subprocess.run(["ocamlc", shutil.copy(SMALL / "ring.ml", directory), "-o", directory / "ring"], check=True)


def recording(words: str) -> str:
    return f"./capture save tape -o /dev/null --format json {words} >printed"


def service(script: str) -> str:
    return f"""./capture save tape daemon --socket socket --state-dir state --config /dev/null 2>log & daemon=$!
      until grep -qs sampling log; do sleep 0.05; done
      {script}
      kill $daemon; wait $daemon"""


SPLIT, HEAVY = program(WORKLOADS / "split.ml"), program(WORKLOADS / "gc_heavy.ml")
COUNT = "i=0; while [ $i -lt 50000 ]; do i=$((i+1)); done"
# Each capture has the shell commands that record it, and what they need built.
CATALOGUE: dict[str, tuple[str, list[Callable[[Path], None]]]] = {
    "coq_list": (recording("--mark-output -- coqc -q -time List.v"), [list_v]),
    "coq_components": (recording("-F 499 --mark-output -- coqc -q -time Components.v"), [components_v]),
    "split": (recording("-- ./split 1.5 --password=hunter2"), [SPLIT]),
    "split_moved": (
        recording("-F 1999 -- ./split 1.5"),
        [program(WORKLOADS / "split.ml", "5.3", prefix="\n" * 7 + "let added () = ()\n")],
    ),
    "split_doubled": (recording("-- ./split 3"), [program(WORKLOADS / "split.ml", "5.3")]),
    "anon": (recording("-- ./anon"), [program(SMALL / "anon.ml")]),
    "anon_moved": (recording("-- ./anon"), [program(SMALL / "anon.ml", "5.3", prefix="\n")]),
    "deep_sum": (recording("-- ./sum"), [program(SMALL / "sum.ml")]),
    "lines": (recording("-- ./lines"), [program(SMALL / "lines.ml")]),
    "bytecode": (recording("--alloc -- ./ring"), [bytecode]),
    "shell": (recording("--mark-output -- sh -c 'echo /home/carol/log hunter$((1 + 1)); . ./count'"), []),
    "two_programs": (recording("-- sh -c './split 0.5; sleep 0.5; ./gc_heavy 0.3'"), [SPLIT, HEAVY]),
    "survivors": (
        recording("--alloc -- env OCAMLRUNPARAM=v=0x400 ./survivors 2") + " 2>&1",
        [program(WORKLOADS / "survivors.ml")],
    ),
    "keepers": (recording("--alloc -- ./keepers 0.5"), [program(PROGRAMS / "keepers.ml", libs=("unix",))]),
    # At 999 Hz, the 0.24 s of computing would have too few samples for a bound of 5%.
    "waits": (recording("--wall -F 4999 -- ./waits 3"), [program(PROGRAMS / "waits.ml", libs=THREADS)]),
    "contention": (recording("--wall -- ./contention 2 1"), [program(PROGRAMS / "contention.ml", "5.3", libs=THREADS)]),
    "join": (recording("--wall -- ./join"), [program(SMALL / "join.ml", "5.3")]),
    "compaction": (recording("-- ./pause"), [program(SMALL / "pause.ml", libs=("unix",))]),
    "service_idle": (service("sleep 0.1"), []),
    "service_split": (service("./split 2"), [SPLIT]),
    "service_launched": (
        service("./front 0.5; env ./gc_heavy 0.3"),
        [SPLIT, HEAVY, program(SMALL / "front.ml", libs=("unix",))],
    ),
    "service_heavy": (service("./gc_heavy 0.5"), [HEAVY]),
    "service_jump": (service("./jump"), [program(SMALL / "jump.ml")]),
    "service_mixed": (service("./split 0.5; sleep 2.2; ./gc_heavy 0.5; sh count"), [SPLIT, HEAVY]),
    "service_odd_names": (
        service(
            "mkdir -p home/carol; for name in a,b a_b 'a_b ' 'odd,{name}' home/carol/prog; do "
            'cp split "$name"; "./$name" 0.3; done'
        ),
        [SPLIT],
    ),
}


def record(name: str) -> None:
    script, builders = CATALOGUE[name]
    with tempfile.TemporaryDirectory(prefix="capture") as temporary:
        directory = Path(temporary)
        for build in builders:
            build(directory)
        shutil.copy(CAPTURE, directory)
        (directory / "count").write_text(COUNT)
        (directory / "script").write_text(script)
        inside = f"mount --bind {directory} /mnt && cd /mnt && exec env -i PATH=/usr/bin:/bin sh -e script"
        subprocess.run([*OWN_PID_NAMESPACE, "sh", "-c", inside], check=True)
        for source, ending in (("tape", "xz"), ("printed", "txt.xz")):
            data = (directory / source).read_bytes() if (directory / source).exists() else b""
            if data:
                (CAPTURES / f"{name}.{ending}").write_bytes(lzma.compress(data, preset=9 | lzma.PRESET_EXTREME))


if __name__ == "__main__":
    for each in sys.argv[1:] or CATALOGUE:
        record(each)
