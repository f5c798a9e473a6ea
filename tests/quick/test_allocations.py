"""Allocation at the default settings, on a capture of a program that keeps one block in twenty."""

import re

import pytest

from support import (
    profiler_cli,
)
from support.allocations import estimated_words, printed_words, shares, totals
from support.commands import report, run
from support.recording import (
    validate,
)


def test_survivors(tmp_path, replayed):
    recording = replayed("survivors")
    assert estimated_words(recording) == pytest.approx(printed_words(recording.stdout), rel=0.2)
    assert shares(totals(recording), "churn", "keep") == pytest.approx([0.95, 0.05], abs=0.015)
    promoted = totals(recording, "promoted")
    assert promoted["keep"] >= 0.95 * promoted["_start"]
    survival = {row["name"]: row.get("survival") for row in report(recording.path, "--weight", "alloc")["rows"]}
    assert (survival["Survivors.keep"], survival["Survivors.churn"]) == pytest.approx((1, 0), abs=0.03)
    assert re.search(r"allocated .*\(coverage \d+%\) minor", recording.stderr)

    validate(recording.profile.json, "profile.schema.json")
    counters = {counter["name"]: sum(counter["samples"]["count"]) for counter in recording.profile.json["counters"]}
    assert counters["Allocation"] == recording.stats["minor_bytes_counted"]
    assert counters["Allocation"] / 8 == pytest.approx(printed_words(recording.stdout), rel=0.05)
    assert (
        counters["Heap size"] > 200_000 * 30 * 8 and counters["Minor collections"] > counters["Major collections"] > 0
    )
    with profiler_cli.loaded(recording.path) as query:
        assert len(query("counter", "list")["counters"]) == 6
        functions = query("thread", "functions", "--thread", "t-0", "--strategy", "native-allocations")["functions"]
    seen = {row["name"]: row["totalSamples"] for row in functions}
    assert seen["Survivors.keep"] / 8 == pytest.approx(totals(recording)["keep"], rel=0.02)

    run("convert", recording.path, "--weight", "promoted", "-o", tmp_path / "promoted.folded")
    assert report(tmp_path / "promoted.folded")["total"] == report(recording.path, "--weight", "promoted")["total"]
    diff = run("diff", recording.path, recording.path, "--weight", "alloc", "--fail-above", "0").stdout
    ((amount, unit),) = re.findall(r"^ *([\d.]+) ([MG]B) .* total$", diff, re.M)
    total = report(recording.path, "--weight", "alloc")["total"]
    assert float(amount) * {"MB": 1e6, "GB": 1e9}[unit] == pytest.approx(total, rel=0.01)
