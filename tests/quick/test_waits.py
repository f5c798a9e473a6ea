"""Waits and pauses on captures, held to the clocks of the programs themselves."""

import json
import re

import pytest

from support import profiler_cli
from support.commands import report, run
from support.recording import validate
from support.waits import kinds, seconds, truths


def test_each_function_has_its_wall_time(replayed):
    recording = replayed("waits")
    truth, found = truths(recording.stdout), seconds(recording.path)
    assert {name: found[f"Waits.{name}"] for name in truth} == pytest.approx(truth, rel=0.05)


def test_the_runtime_lock(replayed):
    recording = replayed("contention")
    truth, found = truths(recording.stdout), kinds(recording.path, "Contention.request")
    assert found["Sleep"] == pytest.approx(truth["sleep"], rel=0.1)
    contended = found["Runtime lock"] + found.get("No free CPU", 0)
    assert contended == pytest.approx(truth["request"] - truth["sleep"], rel=0.05)


@pytest.mark.sanitized
def test_waits_in_every_format(tmp_path, replayed):
    path = replayed("contention").path
    for ending in ("json", "pb.gz", "svg", "folded"):
        run("convert", path, "--weight", "wall", "-o", tmp_path / f"copy.{ending}")
    assert seconds(tmp_path / "copy.json")["Contention.request"] == seconds(path)["Contention.request"]
    validate(json.loads((tmp_path / "copy.json").read_text()), "profile.schema.json")
    with profiler_cli.loaded(path) as query:
        seen = {
            row["name"]: row["totalSamples"] for row in query("thread", "functions", "--thread", "t-0")["functions"]
        }
    assert seen["[Sleep]"] / 999 == pytest.approx(kinds(path, "Contention.request")["Sleep"], rel=0.01)


def test_a_compaction_is_the_longest_pause(replayed):
    recording = replayed("compaction")
    cpu_ms, wall_ms = (1000 * float(word) for word in recording.stdout.split())
    pauses = report(recording.path, "--pauses")["pauses"]
    assert (pauses[0]["kind"], pauses[0]["function"]) == ("compaction", "Pause.tidy")
    # A pause is split where its thread has no sample for 25 ms, which takes over 12 ms off the CPU.
    parts = [pause["duration_ms"] for pause in pauses if pause["kind"] == "compaction"]
    assert len(parts) <= 1 + max(wall_ms - cpu_ms, 0) / 12
    # Each end of a part is short by the gap to a tick, which is 1 ms on average.
    assert cpu_ms - 10 - 4 * len(parts) < sum(parts) < wall_ms + 2
    assert re.search(r"pauses .*compaction, in Pause.tidy", recording.stderr)
    assert "Pause.tidy" in run("report", recording.path, "--pauses").stdout
    validate(recording.profile.json, "profile.schema.json")
    with profiler_cli.loaded(recording.path) as query:
        assert "GC pause" in json.dumps(query("thread", "markers", "--thread", "t-0"))
