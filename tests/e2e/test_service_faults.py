import contextlib
import gzip
import json
import os
import random
import shutil
import signal
import socket
import sqlite3
import subprocess
import sys
import threading
import time
from pathlib import Path

import pytest

from support import ROOT, workloads
from support.commands import rows, run
from support.recording import running, wait_until
from support.service import ALICE, replies

EXPORT = b'{"version": 1, "type": "export"}\n'


def weight(profile, function):
    return round(workloads.share(profile, function) * profile.weights().total())


@pytest.mark.parametrize("call", ["pwrite64:when=3", "fdatasync"])
def test_a_kill_during_a_write(service, workload, call):
    service.start()
    service.run(workload("split"), 0.3)
    stored = weight(service.export(), "root")
    collector = service.processes()["ocsampled-hist"]
    name, _, when = call.partition(":")
    injection = ["-e", f"trace={name}", "-e", f"inject={name}:signal=KILL:{when or 'when=1'}"]
    with subprocess.Popen(["strace", "-p", str(collector), *injection], stderr=subprocess.PIPE, text=True) as tracer:
        assert "attached" in tracer.stderr.readline()
        service.run(workload("gc_heavy"), 0.1)
        service.client("export", status=1)
        assert "killed by SIGKILL" in tracer.stderr.read()
    service.stop(signal.SIGKILL)

    service.start()
    assert weight(service.export("--exe", "split"), "root") == stored > 0
    assert "damaged" not in service.log.read_text()


def test_a_sigkill_loses_one_bucket_at_most(service, workload):
    service.start()
    service.run(workload("split"), 0.3)
    time.sleep(10.5)
    service.stop(signal.SIGKILL)
    service.start()
    assert weight(service.export(), "burn_50") > 0


def test_a_full_disk_pauses_the_history(service, workload):
    service.run("sh", "-c", f"mkdir state; mount -t tmpfs -o size=1m none {service.state}")
    service.start()
    service.run(workload("split"), 0.3)
    service.export()
    service.run("sh", "-c", f"cat /dev/zero >{service.state}/filler; {workload('gc_heavy')} 0.2")
    assert weight(service.export(), "burn_50") > 0
    assert "paused" in service.warnings and "disk is full" in service.client("status").stdout
    assert "remedy" in service.client("doctor", status=1).stdout

    service.run("sh", "-c", f"rm {service.state}/filler; {workload('deep')} 0.3 10")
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
        service.run(workload("split"), 0.3)
        service.export()
        service.stop(signal.SIGKILL if left_by == "a kill" else signal.SIGTERM)
    service.run("sh", "-c", f"cat /dev/zero >{service.state}/filler; true")
    service.start(max_age="36500d")
    stored = weight(service.export("--since", "9000d"), "burn_50")
    assert "the history is paused" in service.warnings
    service.run("rm", service.state / "filler")
    assert weight(service.export("--since", "9000d"), "burn_50") == stored > 0
    assert service.status()["history"]["paused"] is None


@pytest.mark.parametrize("offset", [0, 8192])
def test_a_damaged_database_is_set_aside(service, workload, offset):
    service.start()
    service.run(workload("split"), 0.2)
    service.stop()
    damaged = bytearray(service.database.read_bytes())
    damaged[offset : offset + 20_000] = random.Random(1).randbytes(20_000)
    service.database.write_bytes(damaged)

    service.start()
    assert [path.read_bytes() for path in service.state.glob("*.damaged-*[0-9]")] == [damaged]
    service.run(workload("gc_heavy"), 0.2)
    assert weight(service.export(), "allocator") > 0
    assert "was set aside" in service.warnings


def buckets_in_a_copy(service, directory):
    with contextlib.closing(sqlite3.connect(shutil.copy(service.database, directory))) as database:
        return database.execute("SELECT count(*) FROM buckets").fetchone()[0]


def test_the_database_file_alone_has_everything(service, workload, tmp_path):
    service.start()
    service.run(workload("split"), 0.2)
    service.export()
    while_running = buckets_in_a_copy(service, tmp_path)
    service.run(workload("gc_heavy"), 0.2)
    service.stop()
    assert buckets_in_a_copy(service, tmp_path) > while_running > 0
    assert list(service.state.iterdir()) == [service.database]


@pytest.mark.parametrize("offset", [None, 0, 5000])
def test_damage_to_the_log_is_reported(service, workload, offset):
    service.start()
    service.export()
    # A reader keeps later samples in the log. It is killed, as closing would make a checkpoint.
    script = "import sqlite3, sys; d = sqlite3.connect(sys.argv[1]); d.execute('BEGIN'); "
    script += "print(d.execute('SELECT * FROM extent').fetchall(), flush=True); input()"
    with running(
        sys.executable, "-c", script, service.database, stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as reader:
        assert reader.stdout.readline()
        service.run(workload("split"), 0.2)
        service.stop()
    assert "keep the two files together" in service.log.read_text()
    if offset is not None:
        with open(f"{service.database}-wal", "r+b") as log:
            log.seek(offset)
            log.write(random.Random(1).randbytes(300))

    service.start()
    lost = "Split.root" not in service.export().names
    assert lost == (offset is not None)
    assert ("wal is damaged" in service.log.read_text()) == ("log was damaged" in service.warnings) == lost


def edit(service, sql):
    with contextlib.closing(sqlite3.connect(service.database)) as database:
        database.executescript(sql)


@pytest.mark.sanitized
def test_a_damaged_bucket_and_a_clock_that_was_ahead(service, workload):
    service.start()
    service.run(workload("split"), 0.2)
    service.export()
    edit(service, "UPDATE buckets SET stacks = x'00'; UPDATE extent SET start = start + 3600e9")
    service.run(workload("gc_heavy"), 0.2)
    assert weight(service.export(), "allocator") > 0
    assert "damaged in the database" in service.warnings


def test_a_plain_sql_error_only_pauses_the_history(service, workload):
    service.start()
    service.run(workload("split"), 0.2)
    service.export()
    edit(service, "CREATE TRIGGER mistake AFTER UPDATE ON extent BEGIN DELETE FROM absent; END")
    assert weight(service.export(), "burn_50") > 0
    assert "paused: no such table" in service.warnings
    edit(service, "DROP TRIGGER mistake")
    assert weight(service.export(), "burn_50") > 0
    assert service.status()["history"]["paused"] is None and not list(service.state.glob("*damaged*"))


def test_a_database_that_is_deleted(service, workload):
    service.start()
    service.database.unlink()
    service.run(workload("split"), 0.2)
    assert weight(service.export(), "burn_50") > 0


def test_a_far_lower_limit_takes_the_oldest_only(service, workload):
    service.start()
    service.run(workload("split"), 0.2)
    service.stop()
    edit(
        service,
        """WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 30000)
      INSERT INTO buckets SELECT NULL, process, tid, thread_name, start - i * 1e9, end - i * 1e9, interval_ns, stacks,
        series, labels FROM n, buckets WHERE id = 1""",
    )
    service.start(max_size="1MB")
    assert 500_000 < service.status()["history"]["bytes"] <= 1_000_000
    assert weight(service.export("--since", "1m"), "burn_50") > 0


@pytest.mark.sanitized
def test_a_history_of_the_first_release_opens_and_goes_on(service, workload):
    service.state.mkdir()
    service.database.write_bytes(gzip.decompress((ROOT / "tests/profiles/history-1.sqlite.gz").read_bytes()))
    service.start(max_age="36500d")
    service.run(workload("gc_heavy"), 0.3)
    service.stop()
    service.start()
    assert weight(service.export("--since", "1m"), "root") > 0
    service.client("export", "--since", "9000d", "--exe", "split", "--exe", "deep", "-o", "old.json")
    found = rows(service.directory / "old.json")
    # That release's own report has these.
    assert (found["Split.burn_50"], found["Deep.bottom"], found["Split.burn_20"]) == ((165, 167), (97, 102), (63, 63))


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


def test_a_second_daemon_is_refused(service):
    service.start()
    assert "already listening" in service.client("daemon", "--state-dir", "other", status=1).stderr
    assert service.status()["history"]["paused"] is None


@pytest.mark.sanitized
def test_bad_requests(service):
    service.start()
    for request, cause in {
        random.Random(1).randbytes(500) + b"\n": "not valid JSON",
        b"x" * 1_000_000: "over 4096 bytes",
        b"[" * 4000 + b"\n": "nesting",
        b"7\n": "expected an object",
        b'{"version": 3, "type": "status"}\n': "version 2",
        b'{"version": 1, "type": "delete"}\n': "must be one of",
        b'{"version": 1, "type": "export", "output": "a.json"}\n': '"output" is not one of',
        b'{"version": 1, "type": "export", "pids": [-1]}\n': "process ids",
        b'{"version": 1, "type": "record", "client": 1, "all": true, "frequency": 50000}\n': "from 1 to 2000",
    }.items():
        (reply,) = replies(service.connect(request))
        assert cause in reply["message"]
    assert service.status()["history"]["paused"] is None


@pytest.mark.parametrize("words", [["status"], ["export"], ["--", "true"]])
def test_an_older_service_says_to_restart_it(tmp_path, words):
    """Both releases that spoke version 1 refuse any other, in these words."""
    refusal = {"type": "error", "message": "it speaks version 1 of the protocol", "hint": "restart the service"}

    def serve():
        with listener.accept()[0] as connection, connection.makefile("rw") as stream:
            print(
                json.dumps({"type": "end"} if json.loads(stream.readline())["version"] == 1 else refusal), file=stream
            )

    with socket.create_server(str(tmp_path / "old"), family=socket.AF_UNIX) as listener:
        threading.Thread(target=serve).start()
        words.insert(int(words[0] != "--"), "--socket=old")
        assert "hint: restart the service" in run(*words, status=1, cwd=tmp_path).stderr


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
    stalled = [service.connect(EXPORT) for _ in range(9)]
    assert "busy" in service.client("export", status=1).stderr
    service.run(service.share(workload("split")), 0.2, user=ALICE)
    assert weight(service.export(user=ALICE), "root") > 0
    wait_until(lambda: "ocsampled-serve" not in service.processes())
    assert len(service.export().json["threads"]) == 2
    # Each was refused or cut off, so none was given the whole history.
    for connection in stalled:
        with connection.makefile("rb") as stream:
            received = stream.read()
        assert received and not received.endswith(b'{"type":"end"}\n')


@pytest.mark.parametrize("number", [signal.SIGSEGV, signal.SIGSTOP])
def test_a_parser_that_crashes_or_hangs(service, workload, number):
    service.start(parse_timeout="1s")
    service.run(workload("split"), 0.3)
    os.kill(service.processes()["ocsampled-parse"], number)
    service.run(workload("gc_heavy"), 0.3)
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
    collector = service.processes()["ocsampled-hist"]
    program = service.share(workload("split"))
    injection = ["-P", program, "-e", "trace=pread64", "-e", "inject=pread64:signal=SEGV"]
    parser = service.processes()["ocsampled-parse"]
    command = ["strace", "-f", "-p", str(collector), "-p", str(parser), *injection]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as tracer:
        wait_until(lambda: "TracerPid:\t0\n" not in Path(f"/proc/{parser}/status").read_text())
        service.run("sh", "-c", f"{program} 0.3; {workload('gc_heavy')} 0.3")
        profile = service.export()
        tracer.terminate()
    assert weight(profile, "allocator") > 0 and weight(profile, "burn_50") == 0
    assert "could not be read" in service.warnings
    assert service.processes()["ocsampled-hist"] == collector
