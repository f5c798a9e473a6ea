"""Profiles that perf, samply and the Firefox Profiler's web site have written."""

import json

import pytest

from support import ROOT, fxprofile
from support.commands import fails, folded, report, rows, run

PROFILES = ROOT / "tests/profiles"


def own_weights(*words):
    return {name: own for name, (own, _) in rows(*words).items() if own}


def load(name):
    return json.loads((PROFILES / f"{name}.json").read_text())


def save(directory, document):
    (directory / "in.json").write_text(json.dumps(document))
    return directory / "in.json"


def test_fractional_counts_keep_their_shares(tmp_path):
    source = folded(tmp_path / "in", {"main;M.a": 3.75, "main;M.b": 1, "main;M.c": "2.5e-1"})
    assert own_weights(source) == {"M.a": 375, "M.b": 100, "M.c": 25}
    assert "multiplied by 100" in run("report", source).stderr
    whole = folded(tmp_path / "whole", {"M.a": "3.0", "M.b": 2**52 + 1})
    assert own_weights(whole) == {"M.a": 3, "M.b": 2**52 + 1}
    assert run("report", whole).stderr == ""


def test_scaled_counts_are_no_more_significant(tmp_path):
    old = folded(tmp_path / "old", {"M.a": 10.001, "M.b": 10})
    new = folded(tmp_path / "new", {"M.a": 12, "M.b": 8.001})
    changes = json.loads(run("diff", old, new, "--json").stdout)["rows"]
    assert {row["significant"] for row in changes} == {False}


@pytest.mark.parametrize(
    ("count", "cause"), [("nan", "line 1"), ("inf", "line 1"), ("-1", "line 1"), ("1,5", "line 1"), ("1e-9", "small")]
)
def test_a_bad_count(tmp_path, count, cause):
    fails(tmp_path, ["report", folded(tmp_path / "in", {"main;M.a": count})], cause)


def test_a_differential_file_is_refused(tmp_path):
    source = folded(tmp_path / "in", {"main;parse 40": 10, "main;check 25": 60})
    fails(tmp_path, ["report", source], "two counts")


@pytest.mark.parametrize(
    ("stacks", "expected"),
    [
        ({"main;pass 2": 5, "main;check": 6}, {"pass 2": 5, "check": 6}),
        ({"Domain 1": 5, "Domain 2": 6}, {"Domain 1": 5, "Domain 2": 6}),
        ({"pass 1": 5, "pass 1;step 2": 6}, {"pass 1": 5, "step 2": 6}),
        ({"main;pass 2;": 5}, {"pass 2": 5}),
    ],
)
def test_a_name_may_end_in_a_number(tmp_path, stacks, expected):
    assert own_weights(folded(tmp_path / "in", stacks)) == expected


def test_annotations_are_not_part_of_a_name(tmp_path):
    stacks = {"main;M.a_[i]": 1, "main;M.a": 2, "main;f_[j]": 4, "main;g_[w]": 8, "main;vfs_read_[k]": 16}
    source = folded(tmp_path / "in", stacks | {"main;coqc+0x10": 32})
    assert own_weights(source) == {"M.a": 3, "f": 4, "g": 8, "vfs_read": 16, "coqc+0x10": 32}
    assert own_weights(source, "--by", "category")["Kernel"] == 16


def test_perfs_stacks_become_ours(tmp_path):
    stacks = {
        "main;_start+0x21;camlMain__entry+0x8;camlStdlib__List__map_123+0x1f": 1,
        "main;_start+0x21;camlMain__entry+0x9;camlStdlib__List__map_123+0x40": 2,
        "main;_start+0x21;camlDune__exe__Main.f_42+0x4;vfs_read+0x9_[k]": 4,
        "main;_start+0x21;camlMain__fun_7+0x4": 8,
        "main;_start+0x21;camlMain__fun_9+0x4": 16,
        "other;_start+0x21;camlStdlib__list__iter_5+0x4;camlMain__$2b$21_3+0x4": 32,
        "other;camlMain.loop_1+0x4;camlMain.loop_2+0x4": 64,
        "other": 128,
    }
    source = folded(tmp_path / "in", stacks)
    run("convert", source, "-o", tmp_path / "out.folded")
    assert set((tmp_path / "out.folded").read_text().splitlines()) == {
        "_start;Main.entry;Stdlib.List.map 3",
        "_start;Main.f;vfs_read 4",
        "_start;Main.(fun@7) 8",
        "_start;Main.(fun@9) 16",
        "_start;Stdlib.List.iter;Main.(+!) 32",
        "Main.loop@1;Main.loop@2 64",
        "[incomplete: no stack] 128",
    }
    run("convert", source, "-o", tmp_path / "out.json")
    assert [thread["name"] for thread in fxprofile.Profile(tmp_path / "out.json").json["threads"]] == ["main", "other"]


def test_a_root_that_is_a_function_stays(tmp_path):
    assert "main" in rows(folded(tmp_path / "in", {"main;caml_main;camlMain__f_1": 1}))


def test_our_own_profile_back_from_the_web_site(tmp_path):
    for version in (70, 75):
        run("convert", PROFILES / f"own-{version}.json", "-o", tmp_path / f"{version}.json")
    assert (
        load("own-70")["shared"]["frameTable"] == fxprofile.Profile(tmp_path / "75.json").json["shared"]["frameTable"]
    )
    assert (tmp_path / "75.json").read_text() == (tmp_path / "70.json").read_text()


@pytest.mark.parametrize("version", [49, 66, 71, 75])
def test_each_layout_of_the_tables(version):
    path = PROFILES / f"threads-{version}.json"
    expected = {}
    for thread in load("threads-49")["threads"]:
        for stack, weight in zip(thread["samples"]["stack"], thread["samples"]["weight"], strict=True):
            function = thread["frameTable"]["func"][thread["stackTable"]["frame"][stack]]
            name = thread["stringArray"][thread["funcTable"]["name"][function]]
            expected[name] = expected.get(name, 0) + weight
    assert own_weights(path) == expected
    assert rows(path, "--by", "line") == rows(PROFILES / "threads-49.json", "--by", "line")
    assert any("worker.ml:11" in name for name in rows(path, "--by", "line"))
    assert own_weights(path, "--by", "category") == {"OCaml": sum(expected.values())}
    assert "[prog]" in rows(path, "--by", "module")


def test_flags_say_which_cells_count(tmp_path):
    document = load("threads-75")
    frames = document["shared"]["frameTable"]
    # The root is the kernel's, with no line. The others are inlined, and have no category.
    document["meta"]["categories"][1]["name"] = "Kernel"
    frames["flags"] = [4] + [1] * (frames["length"] - 1)
    run("convert", save(tmp_path, document), "-o", tmp_path / "out.json")
    profile = fxprofile.Profile(tmp_path / "out.json").json
    frames, stacks = profile["shared"]["frameTable"], profile["shared"]["stackTable"]["frame"][:3]
    assert [frames["inlineDepth"][frame] for frame in stacks] == [0, 1, 2]
    assert {profile["meta"]["categories"][frames["category"][frame]]["name"] for frame in stacks} == {"Kernel"}
    assert set(frames["line"]) == {None}


def test_what_samply_leaves_out(tmp_path):
    document = load("threads-49")
    worker = document["threads"][1]
    document["threads"] = [worker]
    worker["stringArray"][2] = "0x1040"
    worker["samples"] |= {"stack": [1, None, 1], "weight": None, "time": [9e6, 9e6 + 1, 9e6 + 2000]}
    worker["samples"]["threadCPUDelta"] = [0, 1000, 0]
    samples = {"length": 1, "time": [9e6], "count": [5]}
    document["counters"] = [{"name": "malloc", "category": "Memory", "mainThreadIndex": 0, "samples": samples}]
    path = save(tmp_path, document)
    assert own_weights(path) == {"prog+0x1040": 2, "[incomplete: no stack]": 1}
    assert report(path, "--from", "1")["total"] == 1
    warnings = run("convert", path, "-o", tmp_path / "out.json").stderr
    assert "samply load" in warnings and "not using the CPU" in warnings
    assert fxprofile.Profile(tmp_path / "out.json").json["counters"][0]["display"]["unit"] == "bytes"


def test_weights_in_milliseconds(tmp_path):
    document = load("threads-75")
    del document["threads"][0]
    document["threads"][0]["samples"] |= {"weightType": "tracing-ms", "weight": [0.25, 0.25, 2]}
    run("convert", save(tmp_path, document), "-o", tmp_path / "out.json")
    profile = fxprofile.Profile(tmp_path / "out.json")
    assert profile.weights().total() * profile.json["meta"]["interval"] == pytest.approx(2.5)


def test_a_newer_version(tmp_path):
    document = load("own-75")
    for version, warned in ((77, False), (90, True)):
        document["meta"]["preprocessedProfileVersion"] = version
        assert ("version 90" in run("report", save(tmp_path, document)).stderr) == warned
        assert rows(tmp_path / "in.json") == rows(PROFILES / "own-70.json")
    del document["shared"]["stackTable"]["prefixOffset"]
    fails(tmp_path, ["report", save(tmp_path, document)], "version 90")
