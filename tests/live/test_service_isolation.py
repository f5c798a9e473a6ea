"""Neither one user nor a hung mount can keep the service from sampling the others."""

import contextlib
import os
import signal
import subprocess
import sys
from pathlib import Path

from support import (
    PROGRAMS,
    workloads,
)
from support.history import weight
from support.recording import (
    running,
    wait_until,
)
from support.service import ALICE, BOB


def test_a_stuck_parser_delays_only_its_own_users_files(service, workload):
    def own_copy(name, user):
        os.chown(program := service.share(workload(name)), user, user)
        return program

    def parsers():
        children = Path(f"/proc/{service.processes()['ocsampled-hist']}/task").glob("*/children")
        return {int(pid) for path in children for pid in path.read_text().split()}

    service.start()
    service.run(workload("split"), 0.1)
    service.export()
    roots = parsers()
    service.run(own_copy("split", ALICE), 0.1, user=ALICE)
    service.export()
    (alices,) = parsers() - roots
    os.kill(alices, signal.SIGSTOP)
    service.run(own_copy("deep", ALICE), 0.1, 10, user=ALICE)
    service.run(own_copy("gc_heavy", BOB), 0.5, user=BOB)
    assert weight(service.export(user=BOB), "allocator") > 0
    assert alices in parsers() and "still reading a program" in service.warnings


@contextlib.contextmanager
def hung_for_others(service, path):
    """Every open of the file blocks, but for those of the first process that opens it, which is to run it."""
    words = service.inside(sys.executable, PROGRAMS / "hang_opens.py", path)
    with running(*words, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as server:
        assert server.stdout.readline() == "ready\n"
        yield server
        server.stdin.close()
        assert server.wait() == 0


def test_a_file_whose_open_hangs_stops_no_sampling(service, workload):
    slow = service.share(workload("split"))
    service.start()
    with hung_for_others(service, slow) as server:
        service.spawn(slow, 60)
        assert server.stdout.readline() == "blocked\n"
        service.run(workload("gc_heavy"), 0.5)
        assert weight(service.export("--exe", "gc_heavy"), "allocator") > 0
    # Once the open returns, the samples that waited for the file are unwound too.
    wait_until(lambda: weight(service.export("--exe", "split"), "burn_50") > 0)
    assert workloads.problems(service.export("--exe", "split"), "split", shares=False) == []
