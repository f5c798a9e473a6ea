"""Measures the least that a tick can cost, with BPF programs on a cpu-clock timer that walk no stack."""

import ctypes
import os
import struct
import subprocess
import sysconfig
from collections.abc import Sequence
from pathlib import Path

PERF_EVENT_OPEN = 298
# TIMER is a perf_event_attr for cpu-clock at 999 Hz, with disabled, inherit, exclude_kernel and enable_on_exec.
TIMER = struct.pack("IIQQQQQ", 1, 64, 0, 10**9 // 999, 0, 0, 1 | 2 | 32 | 1 << 12).ljust(64, b"\0")
PERF_EVENT_IOC_SET_BPF = 0x40042408


def tick_ns(directory: Path, command: Sequence[str], stack_bytes: int) -> float:
    """Returns the time per tick of a BPF program that copies `stack_bytes` of stack.

    The program sends a quarter as many bytes to the ring buffer, which is about a word for each frame.
    """
    program = directory / "floor.o"
    headers = f"/usr/include/{sysconfig.get_config_var('MULTIARCH')}"
    flags = ["-target", "bpf", "-O2", "-g", f"-DBYTES={stack_bytes}", "-idirafter", headers]
    subprocess.run(["clang", *flags, "-c", Path(__file__).with_name("floor.bpf.c"), "-o", program], check=True)
    bpf, libc = ctypes.CDLL("libbpf.so.1"), ctypes.CDLL(None)
    bpf.bpf_object__open.restype = bpf.bpf_object__next_program.restype = ctypes.c_void_p
    loaded = ctypes.c_void_p(bpf.bpf_object__open(bytes(program)))
    assert bpf.bpf_object__load(loaded) == 0
    timer = libc.syscall(PERF_EVENT_OPEN, TIMER, 0, -1, -1, 0)
    on_timer = bpf.bpf_program__fd(ctypes.c_void_p(bpf.bpf_object__next_program(loaded, None)))
    assert libc.ioctl(timer, PERF_EVENT_IOC_SET_BPF, on_timer) == 0
    subprocess.run(command, cwd=directory, stdout=subprocess.DEVNULL, check=True)
    variables = ctypes.create_string_buffer(stack_bytes + 64)
    assert bpf.bpf_map_lookup_elem(bpf.bpf_object__find_map_fd_by_name(loaded, b".bss"), bytes(4), variables) == 0
    os.close(timer)
    bpf.bpf_object__close(loaded)
    ticks, nanoseconds = struct.unpack_from("QQ", variables)
    return float(nanoseconds / ticks)
