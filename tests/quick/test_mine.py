"""--mine, and diff --sort total."""

import json

from support.commands import folded, report, rows, run

OUTSIDE = "[outside the program's code]"
STACKS = {
    "_start;caml_program;Main.entry;Main.emit": 10,
    "_start;caml_program;Main.entry;Main.emit;Stdlib.(@)": 40,
    "_start;caml_program;Main.entry;Main.emit;Stdlib.(@);caml_call_gc;caml_empty_minor_heap;page_fault_[k]": 20,
    "_start;caml_program;Main.entry;Lwt_list.iter_s;caml_apply2;Parse.item;Yojson.Safe.read;memcpy": 15,
    "[incomplete: unknown code];Stdlib.compare": 9,
    "clone3;worker_loop": 6,
}


def test_other_code_counts_for_its_caller(tmp_path):
    mine = report(source := folded(tmp_path / "in", STACKS), "--mine")
    assert {row["name"]: (row["self"], row["total"], row["gc"], row["other"]) for row in mine["rows"]} == {
        "Main.emit": (70, 70, 20, 40),
        "Parse.item": (15, 15, 0, 15),
        "[incomplete: unknown code]": (9, 9, 0, 9),
        OUTSIDE: (6, 6, 0, 6),
        "Main.entry": (0, 85, 0, 0),
    }
    assert mine["mine"] == {
        "modules": ["Main", "Parse"],
        "libraries": ["Lwt_list", "Stdlib", "Yojson"],
        "guessed": True,
    }
    assert (mine["total"], mine["gc"]) == (100, report(source)["gc"])
    assert "no sources were found" in run("report", source, "--mine").stdout
    assert rows(source, "--mine", "--callers", "Parse.item") == {"Main.entry": (15, 15)}
    assert run("convert", source, "--mine", "-o", "-", "--format", "folded").stdout.splitlines() == [
        "Main.entry;Main.emit 70",
        "Main.entry;Parse.item 15",
        "[incomplete: unknown code] 9",
        f"{OUTSIDE} 6",
    ]


def test_the_totals_stay(tmp_path, replayed):
    for name, weight in [("coq_list", "time"), ("survivors", "alloc"), ("survivors", "live"), ("waits", "wall")]:
        words = [replayed(name).path, "--weight", weight]
        whole, mine = report(*words), report(*words, "--mine")
        assert whole["total"] == mine["total"] == sum(row["self"] for row in mine["rows"])
        totals = {row["name"]: row["total"] for row in whole["rows"]}
        assert all(row["total"] == totals[row["name"]] for row in mine["rows"] if row["name"] != OUTSIDE)
        assert sum(row["self"] for row in report(*words, "--mine", "--by", "line")["rows"]) == whole["total"]
    path = replayed("coq_list").path
    assert sum(row["gc"] for row in report(path, "--mine")["rows"]) == report(path)["gc"]["total"]
    run("convert", path, "--mine", "-o", tmp_path / "mine.json")
    assert rows(tmp_path / "mine.json") == rows(path, "--mine")


def test_coqs_summary_has_coqs_functions(coq_list):
    listed = coq_list.stderr.partition("self time")[2].partition("report --mine")[0]
    assert report(coq_list.path, "--mine")["rows"][0]["name"] in listed.splitlines()[0]
    assert "caml_" not in listed and "Stdlib" not in listed


def test_a_change_shows_under_the_caller_that_made_it(tmp_path):
    stacks = {"_start;Main.entry;Main.parse;Util.find": 1000, "_start;Main.entry;Main.check;Util.find": 1000}
    old = folded(tmp_path / "old", stacks)
    new = folded(tmp_path / "new", {**stacks, "_start;Main.entry;Main.check;Util.find": 3000})

    def changed(*options):
        found = json.loads(run("diff", old, new, "--json", *options).stdout)["rows"]
        return [(row["name"], round((row["new"] - row["old"]) / 1001)) for row in found if row["significant"]]

    assert changed() == [("Util.find", 2)]
    assert changed("--sort", "total") == [("Main.check", 2), ("Main.entry", 2), ("Util.find", 2)]


def test_work_that_only_moves_fails_no_check(tmp_path):
    old = folded(tmp_path / "old", {"Main.a;Util.find": 3000, "Main.b;Util.find": 1000})
    new = folded(tmp_path / "new", {"Main.a;Util.find": 1000, "Main.b;Util.find": 3000})
    assert "*  Main.b" in run("diff", old, new, "--sort", "total", "--fail-above", 5).stdout


def test_a_diff_of_own_code(tmp_path):
    old = folded(tmp_path / "old", STACKS)
    new = folded(tmp_path / "new", {**STACKS, "_start;caml_program;Main.entry;Main.emit;Stdlib.(@)": 1040})
    found = json.loads(run("diff", old, new, "--mine", "--json").stdout)
    assert [row["name"] for row in found["rows"] if row["significant"]] == ["Main.emit"]
    assert found["total"] == json.loads(run("diff", old, new, "--json").stdout)["total"]


def test_which_of_the_programs_functions_call_a_librarys(tmp_path):
    source = folded(tmp_path / "in", STACKS)
    assert rows(source, "--mine", "--callers", "memcpy") == {"Parse.item": (15, 15)}
    assert report(source, "--mine", "--callers", "Stdlib.(@)")["function"]["total"] == 60


def test_components_keep_their_sums(coq_list):
    whole, mine = (report(coq_list.path, "--by", "component", *options) for options in ([], ["--mine"]))
    assert whole["inferred"] == mine["inferred"] > 0
    assert sum(row["outermost"] for row in mine["rows"]) == mine["total"]
    assert all(row["outermost"] <= row["total"] for row in mine["rows"])
    focus = [coq_list.path, "--focus", "infer"]
    assert report(*focus, "--by", "component")["total"] == report(*focus)["total"]


def test_bytes_that_a_root_holds_keep_their_row(replayed):
    words = [replayed("keepers").path, "--weight", "live"]
    held = {name: weights for name, weights in rows(*words).items() if name.startswith("[held by")}
    assert held and held.items() <= rows(*words, "--mine").items()


def test_the_drift_is_that_of_the_whole_profiles(replayed):
    words = ["diff", replayed("coq_list").path, replayed("coq_components").path, "--json", "--max-drift", 900]
    whole, mine = (json.loads(run(*words, *options).stdout) for options in ([], ["--mine"]))
    assert (whole["total"], whole["gc"]) == (mine["total"], mine["gc"])
