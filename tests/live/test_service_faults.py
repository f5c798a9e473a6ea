import contextlib
import os
import shutil
import signal
import sqlite3
import subprocess
import sys
import time
from pathlib import Path

import pytest

from support import ROOT
from support.history import weight
from support.recording import running, wait_until
from support.service import ALICE, replies

CHECKPOINT = "import sqlite3, sys; sqlite3.connect(sys.argv[1]).execute('PRAGMA wal_checkpoint(TRUNCATE)')"
EXPORT = b'{"version": 1, "type": "export"}\n'


@pytest.mark.parametrize("call", ["pwrite64:when=3", "fdatasync"])
def test_a_kill_during_a_write(service, workload, call):
    service.start()
    service.run(workload("split"), 0.5)
    stored = weight(service.export(), "root")
    sampler = service.processes()["ocsampled-hist"]
    name, _, when = call.partition(":")
    injection = ["-e", f"trace={name}", "-e", f"inject={name}:signal=KILL:{when or 'when=1'}"]
    with subprocess.Popen(["strace", "-p", str(sampler), *injection], stderr=subprocess.PIPE, text=True) as tracer:
        assert "attached" in tracer.stderr.readline()
        service.run(workload("gc_heavy"), 0.1)
        # The last batch is written and synced.
        service.stop()
        assert "killed by SIGKILL" in tracer.stderr.read()

    service.start()
    assert weight(service.export("--exe", "split"), "root") == stored > 0
    assert "damaged" not in service.log.read_text()


def test_exports_do_not_sync_the_disk(service, workload, tmp_path):
    service.start()
    service.spawn(workload("split"), 60)
    service.export()
    words = ["strace", "-p", service.processes()["ocsampled-hist"], "-e", "trace=fsync,fdatasync,pwrite64"]
    with running(*words, "-o", tmp_path / "calls", stderr=subprocess.PIPE) as tracer:
        assert "attached" in tracer.stderr.readline()
        start = time.monotonic()
        for _ in range(12):
            service.export()
        routine_writes = 1 + (time.monotonic() - start) // 9.5
        tracer.terminate()
        tracer.wait()
    calls = (tmp_path / "calls").read_text()
    # A routine write syncs the log, then the log and the database for the checkpoint, and then the next log's header.
    assert calls.count("sync(") <= 5 * routine_writes and calls.count("pwrite64(") >= 12


def test_the_database_file_alone_has_all_but_the_last_batch(service, workload, tmp_path):
    def stored_buckets():
        with contextlib.closing(sqlite3.connect(shutil.copy(service.database, tmp_path))) as database:
            return database.execute("SELECT count(*) FROM buckets").fetchone()[0]

    service.start()
    service.run(workload("split"), 0.5)
    # The batch is stored within ten seconds, with no client to ask for it.
    wait_until(lambda: service.database.stat().st_mtime > service.log.stat().st_mtime + 1)
    service.status()
    assert stored_buckets() > 0
    assert service.database.stat().st_mtime - service.log.stat().st_mtime < 15
    service.stop(signal.SIGKILL)
    service.start()
    assert weight(service.export(), "burn_50") > 0


def test_a_full_disk_pauses_the_history(service, workload):
    service.run("sh", "-c", f"mkdir state; mount -t tmpfs -o size=1m none {service.state}")
    service.start()
    service.run(workload("split"), 0.5)
    service.export()
    service.run("sh", "-c", f"cat /dev/zero >{service.state}/filler; {workload('gc_heavy')} 0.2")
    assert weight(service.export(), "burn_50") > 0
    assert "paused" in service.warnings and "disk is full" in service.client("status").stdout
    assert "remedy" in service.client("doctor", status=1).stdout

    service.run("sh", "-c", f"rm {service.state}/filler; {workload('deep')} 0.5 10")
    assert weight(service.export(), "bottom") > 0
    assert "samples are missing" in service.warnings and service.status()["history"]["paused"] is None


@pytest.mark.sanitized
@pytest.mark.parametrize("left_by", ["a stop", "a kill", "the first release"])
def test_a_start_on_a_full_disk_still_exports(service, workload, left_by):
    service.run("sh", "-c", f"mkdir state; mount -t tmpfs -o size=1m none {service.state}")
    if left_by == "the first release":
        service.run("sh", "-c", f"zcat {ROOT}/tests/profiles/history-1.sqlite.gz >{service.database}")
    else:
        service.start()
        service.run(workload("split"), 0.5)
        service.export()
        if left_by == "a kill":
            # Otherwise the next start would find room in the log that the export has left.
            service.run(sys.executable, "-c", CHECKPOINT, service.database)
        service.stop(signal.SIGKILL if left_by == "a kill" else signal.SIGTERM)
    service.run("sh", "-c", f"cat /dev/zero >{service.state}/filler; true")
    service.start(max_age="36500d")
    stored = weight(service.export("--since", "9000d"), "burn_50")
    assert "the history is paused" in service.warnings
    service.run("rm", service.state / "filler")
    assert weight(service.export("--since", "9000d"), "burn_50") == stored > 0
    assert service.status()["history"]["paused"] is None


def test_a_database_that_is_deleted(service, workload):
    service.start()
    service.database.unlink()
    service.run(workload("split"), 0.5)
    assert weight(service.export(), "burn_50") > 0


def test_a_newer_database_is_left_untouched(service, workload):
    service.state.mkdir()
    with contextlib.closing(sqlite3.connect(service.database)) as database:
        database.executescript("PRAGMA user_version = 99; CREATE TABLE future (x)")
    before = service.database.read_bytes()
    service.start()
    service.run(service.ocsampled, "--socket", service.socket, "--", service.share(workload("split")), 0.1, user=ALICE)
    assert "newer ocsampled" in service.client("export", status=1).stderr
    service.stop()
    assert [path.read_bytes() for path in service.state.iterdir()] == [before]


def test_a_flood_is_limited_to_its_user(service):
    service.start()
    silent = [service.connect() for _ in range(150)]
    answers = [replies(service.connect(b'{"version": 1, "type": "status"}\n'))[-1] for _ in range(400)]
    assert answers[0]["type"] == "end"
    assert any("too many requests" in answer.get("message", "") for answer in answers)
    assert "is running" in service.client("status", user=ALICE).stdout
    assert all(replies(connection)[0]["type"] == "error" for connection in silent)


@pytest.mark.sanitized
def test_a_client_that_never_reads(service, workload):
    service.start()
    # More than a socket's buffer holds.
    service.run("sh", "-c", f"for i in $(seq 200); do {workload('gc_heavy')} 0 {'x' * 2000}; done")
    # Requests that arrive together are served in order, so the last is the one over the quota.
    *stalled, last = [service.connect(EXPORT) for _ in range(9)]
    assert "busy" in replies(last)[0]["message"]
    assert "busy" in service.client("export", status=1).stderr
    service.run(service.share(workload("split")), 0.5, user=ALICE)
    assert weight(service.export(user=ALICE), "root") > 0
    wait_until(lambda: "ocsampled-serve" not in service.processes())
    assert len(service.export().json["threads"]) == 2
    # Each was cut off, so none was given the whole history.
    for connection in stalled:
        with connection.makefile("rb") as stream:
            received = stream.read()
        assert received and not received.endswith(b'{"type":"end"}\n')


@pytest.mark.parametrize("number", [signal.SIGSEGV, signal.SIGSTOP])
def test_a_parser_that_crashes_or_hangs(service, workload, number):
    service.start(parse_timeout="1s")
    service.run(workload("split"), 0.5)
    os.kill(service.processes()["ocsampled-parse"], number)
    service.run(workload("gc_heavy"), 0.5)
    profile = service.export()
    assert weight(profile, "burn_50") > 0 and weight(profile, "allocator") > 0


def test_a_slow_file_delays_only_the_samples_that_need_the_parser(service, workload):
    known, unnamed, unread = (workload(name) for name in ("split", "gc_heavy", "deep"))
    service.start()
    service.run(known, 0.5)
    before = weight(service.export(), "root")
    service.run(unnamed, 0.5)
    parser = service.processes()["ocsampled-parse"]
    os.kill(parser, signal.SIGSTOP)
    service.run("sh", "-c", f"{unread} 0.3 10; {known} 0.5")
    assert weight(service.export("--exe", "split"), "root") > before
    assert "still reading a program" in service.warnings
    assert service.processes()["ocsampled-parse"] == parser

    os.kill(parser, signal.SIGCONT)
    profile = service.export()
    assert weight(profile, "allocator") > 0 and weight(profile, "bottom") > 0
    assert not {"split", "gc_heavy", "deep"} & set(profile.names)
    assert "still reading" not in service.warnings


def test_a_file_on_which_every_parser_dies(service, workload):
    service.start(parse_timeout="1s")
    sampler = service.processes()["ocsampled-hist"]
    program = service.share(workload("split"))
    injection = ["-P", program, "-e", "trace=pread64", "-e", "inject=pread64:signal=SEGV"]
    parser = service.processes()["ocsampled-parse"]
    command = ["strace", "-f", "-p", str(sampler), "-p", str(parser), *injection]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as tracer:
        wait_until(lambda: "TracerPid:\t0\n" not in Path(f"/proc/{parser}/status").read_text())
        service.run("sh", "-c", f"{program} 0.5; {workload('gc_heavy')} 0.5")
        profile = service.export()
        tracer.terminate()
    assert weight(profile, "allocator") > 0 and weight(profile, "burn_50") == 0
    assert "could not be read" in service.warnings
    assert service.processes()["ocsampled-hist"] == sampler
