"""The history and its exports, on captures of the service's sampler."""

import contextlib
import gzip
import random
import re
import shutil
import sqlite3
import subprocess
import sys
from datetime import UTC, datetime

import pytest

from support import (
    ROOT,
    profiler_cli,
    workloads,
)
from support.commands import report, rows, run
from support.history import edit, programs, seconds, weight
from support.recording import (
    running,
    validate,
)
from support.service import ALICE, BOB


@pytest.mark.sanitized
def test_the_history_outlives_the_daemon(service):
    service.fill("split")
    service.start()
    profile = service.export("--since", "10m")
    validate(profile.json, "profile.schema.json")
    assert seconds(profile) == pytest.approx(2, rel=0.1)
    assert [workloads.share(profile, f"burn_{n}") for n in (50, 30, 20)] == pytest.approx([0.5, 0.3, 0.2], abs=0.08)
    assert workloads.problems(profile, "split", shares=False) == []
    (run,) = (data for data in profile.json["threads"][0]["markers"]["data"] if data["type"] == "OcsampledRun")
    assert (run["command"], run["outcome"]) == ("./split 2", "exit 0")
    assert "goes back only to" in service.warnings and "the service was not running" in service.warnings
    with profiler_cli.loaded(service.directory / "export0.json.gz") as query:
        assert "Split.burn_50" in str(query("thread", "functions", "--thread", "t-0"))
    service.client("export", "-o", "a.folded")
    assert "Split.root;Split.caller_a;Split.burn_50 " in (service.directory / "a.folded").read_text()


def test_choosing_by_time_process_and_program(service):
    service.start("mixed")
    assert programs(service.export()) == {"split", "gc_heavy"}
    with contextlib.closing(sqlite3.connect(service.database)) as database:
        ((pid, start),) = database.execute("SELECT pid, start FROM processes WHERE program = 'gc_heavy'")
    # The two programs are over two seconds apart.
    between = datetime.fromtimestamp(start // 10**9 - 1, UTC)
    local = between.astimezone()
    moments = [between.isoformat(), f"{between:%FT%T}Z", f"{local:%F %T}", f"{local:%T}"]
    for moment in moments:
        assert programs(service.export("--since", moment)) == {"gc_heavy"}
        assert programs(service.export("--since", "1h30m", "--until", moment)) == {"split"}
    assert programs(service.export("--pid", pid)) == {"gc_heavy"}
    assert programs(service.export("--exe", "split")) == {"split"}
    assert "expected a time" in service.client("export", "--since", "tuesday", status=2).stderr


@pytest.mark.parametrize("offset", [0, 8192])
def test_a_damaged_database_is_set_aside(service, offset):
    service.start("split", ago=30)
    service.stop()
    damaged = bytearray(service.database.read_bytes())
    damaged[offset : offset + 20_000] = random.Random(1).randbytes(20_000)
    service.database.write_bytes(damaged)

    service.start("heavy")
    assert [path.read_bytes() for path in service.state.glob("*.damaged-*[0-9]")] == [damaged]
    assert weight(service.export(), "allocator") > 0
    assert "was set aside" in service.warnings


def buckets_in_a_copy(service, directory):
    with contextlib.closing(sqlite3.connect(shutil.copy(service.database, directory))) as database:
        return database.execute("SELECT count(*) FROM buckets").fetchone()[0]


def test_the_database_file_alone_has_everything_after_a_stop(service, tmp_path):
    service.fill("split", ago=60)
    before = buckets_in_a_copy(service, tmp_path)
    service.fill("heavy")
    assert buckets_in_a_copy(service, tmp_path) > before > 0
    assert list(service.state.iterdir()) == [service.database]


@pytest.mark.parametrize("offset", [None, 0, 5000])
def test_damage_to_the_log_is_reported(service, offset):
    service.fill("idle", ago=60)
    # A reader keeps later samples in the log. It is killed, as closing would make a checkpoint.
    script = "import sqlite3, sys; d = sqlite3.connect(sys.argv[1]); d.execute('BEGIN'); "
    script += "print(d.execute('SELECT * FROM extent').fetchall(), flush=True); input()"
    with running(
        sys.executable, "-c", script, service.database, stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as reader:
        assert reader.stdout.readline()
        service.fill("split")
    assert "keep the two files together" in service.log.read_text()
    if offset is not None:
        with open(f"{service.database}-wal", "r+b") as log:
            log.seek(offset)
            log.write(random.Random(1).randbytes(300))

    service.start()
    lost = "Split.root" not in service.export().names
    assert lost == (offset is not None)
    assert ("wal is damaged" in service.log.read_text()) == ("log was damaged" in service.warnings) == lost


@pytest.mark.sanitized
def test_a_damaged_bucket_and_a_clock_that_was_ahead(service):
    service.fill("split")
    edit(service, "UPDATE buckets SET stacks = x'00'; UPDATE extent SET start = start + 3600e9")
    service.start("heavy", ago=25)
    assert weight(service.export(), "allocator") > 0
    assert "damaged in the database" in service.warnings


def test_a_plain_sql_error_only_pauses_the_history(service):
    service.start("split", ago=30)
    service.export()
    edit(service, "CREATE TRIGGER mistake AFTER UPDATE ON extent BEGIN DELETE FROM absent; END")
    assert weight(service.export(), "burn_50") > 0
    assert "paused: no such table" in service.warnings
    edit(service, "DROP TRIGGER mistake")
    assert weight(service.export(), "burn_50") > 0
    assert service.status()["history"]["paused"] is None and not list(service.state.glob("*damaged*"))


def repeat_buckets(service, program, count, first=1):
    """Copies a program's bucket to each of `count` seconds, from `first` seconds before it."""
    edit(
        service,
        f"""WITH RECURSIVE n(i) AS (SELECT {first} UNION ALL SELECT i + 1 FROM n WHERE i < {first + count})
        INSERT INTO buckets SELECT NULL, process, tid, thread_name, start - i * 1e9, end - i * 1e9, interval_ns, stacks,
          series, labels FROM n, buckets WHERE id = (SELECT min(buckets.id) FROM buckets JOIN processes
            ON processes.id = process WHERE program = '{program}');
        UPDATE extent SET start = (SELECT min(start) FROM buckets)""",
    )


def test_a_far_lower_limit_takes_the_oldest_only(service):
    service.fill("split")
    repeat_buckets(service, "split", 30_000)
    service.start(max_size="1MB")
    assert 500_000 < service.status()["history"]["bytes"] <= 1_000_000
    assert weight(service.export("--since", "2m"), "burn_50") > 0
    service.export("--since", "1d")
    assert "goes back only to" in service.warnings and "the history was full" not in service.warnings


def test_one_user_cannot_push_out_the_samples_of_another(service):
    service.fill("heavy", ago=50_000)
    service.fill("split")
    edit(service, f"UPDATE processes SET owner = iif(program = 'split', {ALICE}, {BOB})")
    service.start()
    bobs = service.export("--since", "1d", "--exe", "gc_heavy").weights().total()
    service.stop()
    repeat_buckets(service, "split", 30_000)
    edit(service, "UPDATE extent SET start = (SELECT min(start) FROM processes)")

    service.start(max_size="1MB")
    assert 500_000 < service.status()["history"]["bytes"] <= 1_000_000
    assert service.export("--since", "1d", "--exe", "gc_heavy").weights().total() == bobs > 0
    assert weight(service.export("--since", "2m"), "burn_50") > 0
    with contextlib.closing(sqlite3.connect(service.database)) as database:
        assert database.execute("SELECT owner FROM gaps WHERE reason LIKE '%was full%'").fetchall() == [(ALICE,)]


@pytest.mark.sanitized
def test_a_history_of_the_first_release_opens_and_goes_on(service):
    service.state.mkdir()
    service.database.write_bytes(gzip.decompress((ROOT / "tests/profiles/history-1.sqlite.gz").read_bytes()))
    service.start("heavy", ago=10, max_age="36500d")
    service.stop()
    service.start(max_age="36500d")
    assert weight(service.export("--since", "1m"), "root") > 0
    service.client("export", "--since", "9000d", "--exe", "split", "--exe", "deep", "-o", "old.json")
    found = rows(service.directory / "old.json")
    # That release's own report has these.
    assert (found["Split.burn_50"], found["Deep.bottom"], found["Split.burn_20"]) == ((165, 167), (97, 102), (63, 63))


@pytest.mark.sanitized
def test_a_history_of_the_second_release_opens_and_goes_on(service):
    service.state.mkdir()
    service.database.write_bytes(gzip.decompress((ROOT / "tests/profiles/history-2.sqlite.gz").read_bytes()))
    service.start("jump", max_age="36500d")
    service.client("export", "--since", "9000d", "-o", "all.json")
    found = rows(service.directory / "all.json")
    # That release's own report has these.
    assert [found[f"Split.burn_{n}"][0] for n in (50, 30, 20)] == [147, 90, 58]
    assert report(service.directory / "all.json")["memory"]["process"] == "jump"


@pytest.mark.sanitized
def test_the_history_shows_when_memory_jumped(service):
    """The program works for 3 s, takes 200 MB in `jump`, and works for 3 s more."""
    service.fill("jump", ago=100)
    service.start()
    profile, path = service.export("--since", "10m"), service.directory / "export0.json.gz"
    validate(profile.json, "profile.schema.json")
    counters = {counter["name"]: sum(counter["samples"]["count"]) for counter in profile.json["counters"]}
    assert counters.keys() == {"Resident memory", "Heap size", "Allocation"}
    assert min(counters.values()) > 200e6
    memory = report(path)["memory"]
    assert [memory["peak_bytes"], memory["growth"]["bytes"]] == pytest.approx([200e6, 200e6], rel=0.05)

    (span,) = re.findall(
        r"it grew most, .* in the time (--from \d+:\d+:\d+ --to \d+:\d+:\d+)", run("report", path).stdout
    )
    whole, part = rows(path), rows(path, *span.split())
    assert part["Jump.jump"] == whole["Jump.jump"] and part["Jump.work"][1] < whole["Jump.work"][1] * 2 / 3


def test_a_worker_is_exported_by_its_own_name_or_its_launchers(service):
    service.fill("launched")
    service.start()
    by_launcher = service.export("--exe", "front")
    assert weight(by_launcher, "burn_50") == weight(service.export("--exe", "split"), "burn_50") > 0
    assert "gc_heavy" not in programs(by_launcher) and "gc_heavy" not in programs(service.export("--exe", "env"))
    service.export()
    assert "Split.burn_50" in rows(service.directory / "export0.json.gz", "--process", "^front 0.5$")
