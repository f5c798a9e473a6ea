"""The memory for unwind tables grows and shrinks with the programs, and OCaml's come first."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest

from support import chance, workloads
from support.commands import report
from support.recording import read, record, sampling, wait_until

pytestmark = pytest.mark.sanitized
# Each function has 17 rows of 4 bytes. The last is a constructor that spins for as long as it is told.
LIBRARY = """
  .text
  .rept {functions}
  .cfi_startproc
  .rept 8
  push %rax
  .cfi_adjust_cfa_offset 8
  .endr
  .rept 8
  pop %rax
  .cfi_adjust_cfa_offset -8
  .endr
  ret
  .cfi_endproc
  .endr
  .type spin, @function
spin:
  .cfi_startproc
  sub $40, %rsp
  .cfi_adjust_cfa_offset 40
  mov ${rounds}, %ecx
1:loop 1b
  add $40, %rsp
  .cfi_adjust_cfa_offset -40
  ret
  .cfi_endproc
  .size spin, . - spin
  .section .init_array, "aw"
  .quad spin
  .section .note.GNU-stack, "", @progbits
"""


def libraries(directory, functions, copies, rounds=1):
    """A value for LD_PRELOAD."""
    (directory / "big.s").write_text(LIBRARY.format(functions=functions, rounds=rounds))
    subprocess.run(["cc", "-shared", "big.s", "-o", "big.so"], cwd=directory, check=True)
    return ":".join(str(shutil.copy(directory / "big.so", directory / f"{i}.so")) for i in range(copies))


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    """Their tables take 33 MiB, and eight lie across two segments.

    A sanitized build takes half a minute to parse 4 MiB of table, so the libraries are many and equal: it parses one.
    """
    return libraries(tmp_path_factory.mktemp("large"), 8_400, 64, 5_000_000)


def segments(pid):
    return len(re.findall(r" 4096 kB\nKernelPageSize", Path(f"/proc/{pid}/smaps").read_text()))


def test_segments_come_and_go(tmp_path, workload, large):
    script = f"LD_PRELOAD={large} sleep 60 & read _; {workload('gc_heavy')} 0.3; kill $!; read _"
    with sampling(tmp_path, "--", "sh", "-c", script, stdin=subprocess.PIPE) as profiler:
        before = segments(profiler.pid)
        wait_until(lambda: segments(profiler.pid) >= before + 8)
        print(file=profiler.stdin, flush=True)
        wait_until(lambda: segments(profiler.pid) < before + 8)
        profiler.communicate("\n")
    recording = read(tmp_path)
    assert recording.stats["peak_table_bytes"] > 32 << 20 and recording.stats["unusable_files"] == 0
    assert workloads.share(recording.profile, "spin") > 0
    assert 1 - recording.profile.complete_share() <= workloads.most_incomplete(recording.profile)
    small = record(tmp_path, "--", workload("split"), 0.01)
    assert small.stats["map_bytes"] <= recording.stats["map_bytes"] - (32 << 20)


def test_the_service_adds_segments_after_it_has_dropped_privileges(service, workload, large):
    service.start(frequency=999)
    sampler = service.processes()["ocsampled-hist"]
    before = segments(sampler)
    service.spawn("env", f"LD_PRELOAD={large}", workload("split"), 60)
    wait_until(lambda: segments(sampler) >= before + 8)
    service.run("env", f"LD_PRELOAD={large}", workload("gc_heavy"), 0.3)
    profile = service.export("--exe", "gc_heavy")
    assert workloads.share(profile, "spin") > 0
    assert 1 - profile.complete_share() <= workloads.most_incomplete(profile)


def test_other_programs_leave_room_for_ocaml(tmp_path, workload):
    preload = libraries(tmp_path, 200, 150)
    script = f"LD_PRELOAD={preload} sleep 60 & sleep 0.5; {workload('split')} 0.3; kill $!"
    recording = record(tmp_path, "--table-size", 2048, "--", "sh", "-c", script)
    assert "no room for the unwind table" in recording.stderr
    split = report(recording.path, "--process", "split 0.3$")
    assert split["incomplete"] <= chance.total(workloads.INCOMPLETE_SHARE * split["total"]).high
