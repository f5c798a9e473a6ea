"""Sampled CPU time is the program's own, at the default settings, or the profile says that it is not."""

import ctypes
import fcntl
import itertools
import os
import re
import sys
from pathlib import Path

import pytest

from support import chance, polling
from support.commands import run
from support.recording import cpu_seconds, read, record, running, sampling, wait_until
from support.service import ALICE, BOB

PERF_EVENT_IOC_DISABLE = 0x2401
SYS_PIDFD_GETFD = 438


@pytest.fixture(scope="module")
def loop(tmp_path_factory):
    return polling.build(tmp_path_factory.mktemp("polling"))


@pytest.mark.parametrize("words", [("sleep", 890, 80), ("select", 50, 50), ("absolute", 901, 100)])
def test_a_loop_that_sleeps(tmp_path, loop, words):
    recording = record(tmp_path, "--", loop, *words, 1.5)
    found, expected = polling.work_samples(recording.profile, recording.stdout)
    assert found == chance.total(expected)


def test_a_loop_that_sleeps_in_the_history(service, loop):
    service.start()
    # Its period is the interval at 99 Hz.
    output = service.run(loop, "absolute", 6101, 4000, 3).stdout
    found, expected = polling.work_samples(service.export(), output)
    assert found == chance.total(expected)


# It exits while its other threads, which have used nearly all of its time, are still running.
THREADS = """import hashlib, os, threading, time
for _ in range(4):
    threading.Thread(target=hashlib.pbkdf2_hmac, args=("sha256", b"", b"", 10**9)).start()
time.sleep(0.3)
os._exit(0)"""


def test_threads_that_die_together_are_no_mismatch(tmp_path):
    recording = record(tmp_path, "--", "sh", "-c", 'for i in 1 2 3 4; do "$0" -c "$1"; done', sys.executable, THREADS)
    assert recording.sampled_seconds > 0.3 and recording.stats["cpu_time_mismatches"] == 0


def stop_timers(profiler):
    """Leaves one timer in five running, which the profiler cannot know."""
    handle = os.pidfd_open(profiler)
    numbers = sorted(int(fd.name) for fd in Path(f"/proc/{profiler}/fd").iterdir() if "perf_event" in str(fd.resolve()))
    copies = [ctypes.CDLL(None).syscall(SYS_PIDFD_GETFD, handle, number, 0) for number in numbers]
    # The side-band's events, one for each CPU, are the last that were opened.
    for copy, stays in zip(copies[: -os.cpu_count()], itertools.cycle([True, *[False] * 4])):
        if not stays:
            fcntl.ioctl(copy, PERF_EVENT_IOC_DISABLE)
    for descriptor in [handle, *copies]:
        os.close(descriptor)


@pytest.mark.parametrize("exits", [True, False])
def test_ticks_that_are_missing_are_reported(tmp_path, workload, exits):
    with running(workload("split"), 60) as target:
        wait_until(lambda: cpu_seconds(target.pid) > 0.01)
        with sampling(tmp_path, "--pid", target.pid) as profiler:
            stop_timers(profiler.pid)
            enough = 2 * cpu_seconds(target.pid) + 0.5
            wait_until(lambda: cpu_seconds(target.pid) > enough)
            (target if exits else profiler).terminate()
            summary = profiler.stderr.read()
    recording = read(tmp_path)
    assert recording.stats["cpu_time_mismatches"] == 1
    for text in (summary, run("report", recording.path).stderr):
        sampled, counted = re.search(r"\(split\) has samples for (\S+) s .* kernel counted (\S+) s", text).groups()
        assert float(sampled) == pytest.approx(recording.sampled_seconds, abs=0.03) and float(counted) > 0.45


def test_ticks_that_are_missing_are_a_gap_for_their_owner(service, workload):
    service.start(frequency=999)
    stop_timers(service.processes()["ocsampled-hist"])
    service.run(service.share(workload("split")), 0.6, user=ALICE)
    service.export(user=ALICE)
    assert re.search(r"samples are missing .*\(split\) has samples for about [0-5]0%", service.warnings)
    service.export(user=BOB)
    assert "split" not in service.warnings
