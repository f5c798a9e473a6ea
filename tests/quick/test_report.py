import json
import os
import pty
import re
import subprocess

import pytest

from support import OCSAMPLED, ROOT
from support.commands import fails, folded, report, rows, run
from support.recording import validate

MINOR = "caml_call_gc;caml_empty_minor_heap"
MAJOR = "caml_call_gc;caml_major_collection_slice"
STACKS = {
    "_start;App.main;Lib.Tree.walk;Lib.Tree.walk;Lib.Tree.walk": 40,
    "_start;App.main;Lib.Tree.walk;App.(+!);Lib.Tree.walk;Stdlib.List.map": 20,
    f"_start;App.main;App.build;caml_apply2;{MINOR}": 10,
    f"_start;App.main;App.build;{MAJOR};mark_slice;caml_page_table_lookup": 8,
    f"_start;App.main;Lib.Tree.walk;{MAJOR};sweep_slice": 6,
    f"_start;App.main;App.build;{MAJOR};caml_compact_heap;invert_pointer_at": 4,
    f"_start;App.main;App.build;{MAJOR}": 2,
    f"_start;App.main;App.build;{MAJOR};caml_callback;App.finalise": 5,
    "[incomplete: unknown code];Lib.Tree.walk": 5,
}


@pytest.fixture
def known(tmp_path):
    return folded(tmp_path / "known.folded", STACKS)


def test_recursion_counts_once(known):
    assert rows(known)["Lib.Tree.walk"] == (45, 71)
    assert rows(known, "--by", "module")["App"] == (5, 95)
    assert rows(known, "--by", "category")["Major GC"] == (20, 25)
    assert (report(known)["total"], report(known)["incomplete"]) == (100, 5)
    assert list(rows(known, "--sort", "total", "-n", "2")) == ["App.main", "_start"]


def test_callers_and_callees(known):
    assert {name: total for name, (_, total) in rows(known, "--callers", "walk").items()} == {
        "App.main": 66,
        "Lib.Tree.walk": 40,
        "App.(+!)": 20,
        "[incomplete: unknown code]": 5,
    }
    assert rows(known, "--callees", "App.(+!)") == {"Lib.Tree.walk": (0, 20)}
    fails(known.parent, ["report", known, "--callers", "App"], "4 functions match")
    fails(known.parent, ["report", known, "--callees", "absent"], "no function")


def test_focus_and_ignore(known):
    assert report(known, "--focus", "(+!)")["total"] == 20
    assert report(folded(known.with_name("pipe"), {"M.(|>)": 1, "M.f": 2}), "--focus", "M.(|>)")["total"] == 1
    assert report(known, "--focus", "mark_|sweep_")["total"] == 14
    assert report(known, "--focus", "walk", "--ignore", "map", "--ignore", "^caml_")["total"] == 45
    assert "no function in" in run("report", known, "--focus", "absent").stderr


def test_a_pattern_in_brackets_is_a_name(known):
    for pattern in ("[Idle]", "[Idle]|[Sleep]", "absent|[Idle]|^none", "App.(|>)"):
        result = run("report", known, "--json", "--ignore", pattern)
        assert json.loads(result.stdout)["total"] == 100 and f"matches '{pattern}'" in result.stderr
    assert report(known, "--focus", "[Idle]|[incomplete: unknown code]")["total"] == 5
    assert report(known, "--focus", "^[^_A-Z]")["total"] == 35 + 5
    assert report(known, "--focus", "[ms].*_[s]")["total"] == 25
    assert report(known, "--focus", "[incomplete: unknown code]|(absent|[ms]|none).*_[s]")["total"] == 25 + 5


def test_the_standard_library_counts_for_its_callers_component(tmp_path):
    stacks = {"App.main;Render.go;Stdlib.List.mem;compare": 7, "Std_exit.entry;CamlinternalFormat.flush": 2}
    assert rows(folded(tmp_path / "in", stacks), "--by", "component") == {
        "Render": (7, 7),
        "Stdlib": (2, 2),
        "App": (0, 7),
    }


def test_hiding_the_frames_of_a_folded_stack(replayed):
    path = replayed("deep_sum").path
    found = rows(path, "--focus", "fold_right", "--hide", "Stdlib|fun|^[a-z_]")
    assert [name for name, (own, _) in found.items() if own] == ["Sum.odd"]


def test_what_was_not_measured_is_not_zero(replayed):
    recording = replayed("bytecode")
    result, found = report(recording.path), rows(recording.path)
    named = sum(found.get(name, (0, 0))[1] for name in ("caml_empty_minor_heap", "caml_empty_minor_heaps_once"))
    assert result["gc"]["total"] >= named > 0
    assert f"GC        {100 * result['gc']['total'] / result['total']:.1f}%" in recording.stderr
    assert "allocated not measured" in recording.stderr and "coverage" not in json.dumps(recording.profile.json)
    shell = replayed("shell")
    assert "GC        not measured" in shell.stderr and not report(shell.path)["gc"]["measured"]


def test_gc_by_phase_and_trigger(known):
    gc = report(known)["gc"]
    triggers = {row["name"]: row["total"] for row in gc.pop("triggered_by")}
    assert gc == {
        "total": 30,
        "minor": 10,
        "marking": 8,
        "sweeping": 6,
        "compaction": 4,
        "other_major": 2,
        "domain_sync": 0,
    }
    assert triggers == {"App.build": 24, "Lib.Tree.walk": 6}
    assert "triggered by" in run("report", known).stdout


def test_lines_processes_and_a_time_range(tmp_path, replayed):
    path = replayed("two_programs").path
    assert re.fullmatch(r"split\.ml:\d+ in Split\.burn_50", next(iter(rows(path, "--by", "line", "--focus", "burn"))))
    assert [name.split()[0] for name in rows(path, "--by", "process")][:2] == ["split", "gc_heavy"]
    assert report(path, "--to", "400ms")["total"] + report(path, "--from", "0.4")["total"] == report(path)["total"]
    assert "Split.root" in rows(path, "--to", "0.4") and "Gc_heavy.root" not in rows(path, "--to", "0.4")
    fails(tmp_path, ["report", path, "--from", "2", "--to", "1"], "later than", status=2)
    fails(tmp_path, ["report", path, "--weight", "alloc"], "no allocation samples")


def test_colour_only_on_a_terminal_that_wants_it(known):
    def on_terminal(no_color):
        ours, theirs = pty.openpty()
        subprocess.run([OCSAMPLED, "report", known], stdout=theirs, env={"NO_COLOR": no_color}, check=True)
        os.close(theirs)
        with open(ours, "rb", buffering=0) as terminal:
            return terminal.read(4096)

    assert b"\033[" in on_terminal("")
    plain = on_terminal("1")
    assert plain.strip() and b"\033" not in plain
    table = run("report", known).stdout.split("\n\n")[1].splitlines()
    assert len(table) > 10 and len({line.rindex("  ") for line in table}) == 1


def shares(path, *options):
    result = report(path, "--by", "component", *options)
    for key in ("self", "outermost"):
        assert sum(row[key] for row in result["rows"]) == result["total"]
    return {row["name"]: (row["self"] / result["total"], row["outermost"] / result["total"]) for row in result["rows"]}


def test_rocqs_components(coq_list, tmp_path):
    found = shares(coq_list.path)
    for attribution in (0, 1):
        assert sum(share[attribution] > 0.02 for share in found.values()) >= 5
        assert found["[other]"][attribution] < 0.1
    assert {"kernel", "reduction", "unification", "universes", "Ltac", "parsing", "library loading"} <= set(found)

    run("convert", coq_list.path, "--by", "component", "-o", tmp_path / "parts.json")
    assert {name: own for name, (own, _) in rows(tmp_path / "parts.json").items()} == {
        name: own for name, (own, _) in rows(coq_list.path, "--by", "component").items()
    }


def test_other_programs_go_by_library(known):
    found = shares(known)
    assert (found["Lib"], found["App"]) == ((0.65, 0), (0.05, 0.95)) and "Stdlib" not in found


RULES = """{"components": [  // The first that matches wins.
  {"name": "trees", "modules": ["L?b"]},
  {"name": "lists", "modules": ["Stdlib.List"]},
  {"name": "main", "modules": ["*"], "fallback": true}]}"""


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_own_rules(known, encoding):
    rules = known.with_name("rules.json")
    rules.write_text(RULES, encoding, newline="\r\n")
    found = shares(known, "--rules", rules)
    assert (found["trees"], found["lists"], found["main"]) == ((0.45, 0.66), (0.2, 0), (0, 0))


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("fallback", "fall_back", 'line 4: "fall_back" is not one'),
        ('["L?b"]', '"Lib"', "line 2"),
        ("]},", "]}", "line 3"),
    ],
)
def test_bad_rules(known, old, new, cause):
    known.with_name("rules.json").write_text(RULES.replace(old, new))
    fails(known.parent, ["report", known, "--rules", "rules.json"], f"rules.json: {cause}")


@pytest.mark.parametrize("name", ["rocq", "ocaml-compiler"])
def test_the_built_in_rules_follow_the_schema(name):
    validate(json.loads((ROOT / f"schemas/components/{name}.json").read_text()), "components.schema.json")
