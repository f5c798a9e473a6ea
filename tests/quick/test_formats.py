"""Each format, in the hands of its real readers."""

import gzip
import json
import re
import subprocess
from xml.etree import ElementTree

import pytest
from selenium.webdriver.common.by import By

from support import CAPTURE, captures, fxprofile, profiler_cli
from support.commands import folded, report, rows, run
from support.pictures import boxes
from support.pyroscope import Fields
from support.recording import validate

ODD_NAMES = ["M.(<&>)", "a\"b'c;d", "]]></script><script>document.title=1</script>", r"bad\xff\x1b[2J\xef\xbf\xbf"]


def pprof(path, *options):
    command = ["go", "tool", "pprof", "-symbolize=none", "-sample_index=samples", "-nodefraction=0", "-top"]
    text = subprocess.check_output([*command, *options, path], text=True)
    lines = re.findall(r"^ *(\d+)B? +\S+% +\S+% +(\d+)B? +\S+% +(.*)$", text, re.M)
    return {name: (int(own), int(total)) for own, total, name in lines}


def test_every_format_carries_the_same_weight(coq_list, tmp_path, browser):
    total, expected = coq_list.stats["weight"], rows(coq_list.path)
    paths = {ending: tmp_path / f"coq.{ending}" for ending in ("json", "folded", "svg", "pb.gz")}
    for path in paths.values():
        run("convert", coq_list.path, "-o", path)

    assert fxprofile.Profile(paths["json"]).json["shared"] == coq_list.profile.json["shared"]
    assert fxprofile.Profile(paths["json"]).json["threads"] == coq_list.profile.json["threads"]
    assert sum(int(line.rpartition(" ")[2]) for line in paths["folded"].read_text().splitlines()) == total
    assert rows(paths["folded"]) == expected
    assert pprof(paths["pb.gz"]) == expected
    browser.get(paths["svg"].as_uri())
    assert (
        browser.find_element(By.CSS_SELECTOR, "#boxes title").get_attribute("textContent")
        == f"all ({total} samples, 100.00%)"
    )

    run("convert", paths["folded"], "-o", paths["json"])
    validate(fxprofile.Profile(paths["json"]).json, "profile.schema.json")
    with profiler_cli.loaded(paths["json"]) as query:
        functions = query("thread", "functions", "--thread", "t-0", "--limit", "0")["functions"]
    assert {row["nameWithLibrary"]: (row["selfSamples"], row["totalSamples"]) for row in functions} == expected


@pytest.mark.parametrize("ending", ["folded", "svg", "pb.gz"])
def test_recording_straight_to_a_format(tmp_path, ending):
    path = tmp_path / f"split.{ending}"
    subprocess.run([CAPTURE, "replay", captures.unpack("split", tmp_path), "-o", path], check=True)
    assert "Split.burn_50" in (pprof(path) if ending == "pb.gz" else path.read_text())


def test_pprof_gives_an_allocation_to_the_runtimes_caller(tmp_path):
    run("convert", folded(tmp_path / "in", {"M.f;caml_make_vect;caml_alloc_shr": 1}), "-o", tmp_path / "in.json")
    document = json.loads((tmp_path / "in.json").read_text())
    thread = document["threads"][0]
    thread["nativeAllocations"] = {"length": 1, "time": [0], "weight": [800], "stack": thread["samples"]["stack"]}
    (tmp_path / "in.json").write_text(json.dumps(document))
    run("convert", tmp_path / "in.json", "-o", tmp_path / "out.pb.gz")
    allocated = pprof(tmp_path / "out.pb.gz", "-sample_index=alloc_space")
    assert allocated == rows(tmp_path / "in.json", "--weight", "alloc") == {"M.f": (800, 800)}


def test_pprof_ids_run_from_1_in_order(tmp_path, coq_list):
    """Parca requires that. The loader has the first samples, and yet the program must be the first mapping."""
    run("convert", coq_list.path, "-o", tmp_path / "out.pb.gz")
    profile = Fields(gzip.decompress((tmp_path / "out.pb.gz").read_bytes()))
    mappings, locations, functions = tables = [profile.messages(field) for field in (3, 4, 5)]
    assert all([row.numbers[1] for row in table] == list(range(1, len(table) + 1)) for table in tables)
    files = {
        profile.strings[6][functions[location.messages(4)[0].numbers[1] - 1].numbers[2]]: location.numbers[2]
        for location in locations
    }
    assert files[b"caml_program"] == 1
    assert profile.strings[6][mappings[files[b"__libc_start_main"] - 1].numbers[5]].endswith(b"libc.so.6")


def test_odd_names_stay_text(tmp_path, browser):
    raw = [*(name.replace(";", r"\x3b").encode() for name in ODD_NAMES[:3]), b"bad\xff\x1b[2J\xef\xbf\xbf"]
    source = tmp_path / "<odd>&.folded"
    source.write_bytes(b"".join(name + b" 5\n" for name in raw))
    for ending in ("json", "folded", "svg", "pb.gz"):
        run("convert", source, "-o", tmp_path / f"out.{ending}")
    names = set(ODD_NAMES)
    assert set(fxprofile.Profile(tmp_path / "out.json").names) == names
    assert set(rows(tmp_path / "out.folded")) == set(pprof(tmp_path / "out.pb.gz")) == names
    assert all(name in run("report", source).stdout for name in names)
    picture = ElementTree.parse(tmp_path / "out.svg")
    assert len(picture.findall(".//{*}script")) == 1
    assert {title.text.rpartition(" (")[0] for title in picture.findall(".//{*}title")} == {"all", *names}
    browser.get((tmp_path / "out.svg").as_uri())
    assert set(boxes(browser)) == {"all", *names}


def test_a_very_deep_stack(tmp_path):
    source = folded(tmp_path / "deep", {";".join(["M.even", "M.odd"] * 150_000): 3})
    for ending in ("json", "folded", "svg", "pb.gz"):
        run("convert", source, "-o", tmp_path / f"out.{ending}")
    assert rows(tmp_path / "out.json") == {"M.odd": (3, 3), "M.even": (0, 3)}
    assert report(tmp_path / "out.json", "--by", "component")["total"] == 3
    assert {row["significant"] for row in json.loads(run("diff", source, source, "--json").stdout)["rows"]} == {False}


def test_mozillas_reader_reports_the_split(replayed):
    recording = replayed("split_doubled")
    with profiler_cli.loaded(recording.path) as query:
        rows = query("thread", "functions", "--thread", "t-0", "--limit", "0")["functions"]
        figures = query("profile", "meta")["extra"][0]["entries"]
    weights = {row["name"]: row["selfSamples"] for row in rows}
    assert sum(weights.values()) == recording.stats["weight"]
    for percent in (50, 30, 20):
        assert 100 * weights[f"Split.burn_{percent}"] / recording.stats["weight"] == pytest.approx(percent, abs=2)
    assert {"Samples", "Complete stacks", "Lost samples", "Sampling overhead", "OCaml version"} <= {
        f["label"] for f in figures
    }


def test_a_busy_thread_is_drawn_as_busy(replayed):
    """The viewer draws each sample's CPU time over the gap before it, up to 100%."""
    recording = replayed("split")
    samples = recording.profile.json["threads"][0]["samples"]
    drawn = sum(min(cpu / 1000, gap) for cpu, gap in zip(samples["threadCPUDelta"], samples["timeDeltas"], strict=True))
    assert drawn / 1000 > 0.9 * recording.sampled_seconds
    assert sum(samples["threadCPUDelta"]) / 1e6 == pytest.approx(recording.sampled_seconds, rel=0.002)
    assert recording.stats["cpu_time_mismatches"] == 0


def test_a_sleeping_domain_is_drawn_as_idle(replayed):
    with profiler_cli.loaded(replayed("join").path) as query:
        (process,) = query("profile", "info")["processes"]
    cpu = {thread["name"].partition(",")[0]: thread["cpuMs"] for thread in process["threads"]}
    life = process["endTime"] - process["startTime"]
    assert cpu["join"] < 0.05 * life and cpu["domain 1"] > 0.9 * life
    assert rows(replayed("join").path, "--weight", "wait")["[Other domains]"][0] > 0.9e6 * life
