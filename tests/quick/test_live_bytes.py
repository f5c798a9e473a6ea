"""Live bytes, the peak and the line on memory, on a capture of keepers.ml at the default settings."""

import json
import re

import pytest

from support import ROOT
from support.commands import report, run
from support.recording import validate


def own_bytes(*words):
    return {row["name"]: row["self"] for row in report(*words, "--hide", "Stdlib")["rows"] if row["self"] > 1e6}


@pytest.mark.sanitized
def test_live_bytes_outlast_a_compaction_and_include_what_no_breakpoint_sees(replayed):
    recording = replayed("keepers")
    validate(recording.profile.json, "profile.schema.json")
    assert own_bytes(recording.path, "--weight", "live") == pytest.approx(
        {"Keepers.leak": 48e6, "Keepers.load": 32e6, "Keepers.finish": 24e6, "[Bigarray data of Keepers.buffer]": 8e6},
        rel=0.02,
    )
    assert re.search(r"live +112\.\d MB, counted at the end", recording.stderr)
    assert re.search(r"--alloc +cost [\d.]+%.*; \d+ snapshots held it for \d+ ms", recording.stderr)


def test_the_peak_and_an_earlier_time(replayed):
    path = replayed("keepers").path
    peak = report(path, "--weight", "peak")
    assert 0.8 * 198e6 < peak["total"] < 1.01 * 198e6 and peak["uncertainty"] == 0
    (temporary,) = (row["total"] for row in peak["rows"] if row["name"] == "Keepers.temporary")
    assert temporary == pytest.approx(peak["total"] - 48e6, rel=0.01)
    assert own_bytes(path, "--weight", "live", "--to", "500ms").keys() == {"Keepers.leak"}
    early = report(path, "--weight", "peak", "--to", "500ms")
    assert early["at_ms"] <= 500 and early["total"] < 49e6


def test_every_summary_has_memory(replayed):
    assert report(replayed("keepers").path)["memory"]["peak_bytes"] > 198e6
    for name in ("keepers", "split", "coq_list"):
        assert re.search(
            r"memory +[\d.]+ MB resident at the peak, at [\d.]+s, with a major heap of", replayed(name).stderr
        )


def test_the_collectors_settings_are_given_only_where_it_takes_much_time(replayed):
    collector = report(replayed("two_programs").path, "--process", "gc_heavy")["gc"]["collector"]
    # These are the defaults of OCaml 4.13.
    assert (collector["minor_heap_words"], collector["space_overhead"]) == (256 * 1024, 120)
    assert collector["minor_collections"] > collector["major_collections"] > 0 and collector["try"]
    assert "collector" not in report(replayed("split").path)["gc"]


def test_a_report_prints_two_warnings_at_most(tmp_path, replayed):
    profile = json.loads(json.dumps(replayed("split").profile.json))
    warnings = [{"label": "Caveat", "format": "string", "value": f"warning {number}"} for number in range(3)]
    profile["meta"]["extra"][0]["entries"] += warnings
    (path := tmp_path / "warned.json").write_text(json.dumps(profile))
    assert re.findall(r"warning \d.*", run("report", path).stderr) == [
        "warning 0",
        "warning 1 (report --json has 1 more)",
    ]
    assert len(report(path)["warnings"]) == 3


def test_a_profile_without_snapshots_keeps_its_figures():
    # The release that wrote it reported these.
    assert own_bytes(ROOT / "tests/profiles/alloc-2.json.gz", "--weight", "live") == {
        "Leak.leak_a": 155549877,
        "Leak.leak_b": 58854431,
        "Leak.queue": 51857328,
    }
    first = report(ROOT / "tests/profiles/alloc-2.json.gz", "--weight", "live")["rows"][0]
    assert first["uncertainty"] == 97464866
