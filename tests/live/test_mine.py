"""--mine on real programs, and the callers that their tail calls hide."""

import re
import shutil
import subprocess

import pytest

from support import PROGRAMS, compilers
from support.commands import fails, report, rows, run
from support.recording import record

COMPILERS = ["4.13", "5.3"]


@pytest.mark.parametrize("compiler", COMPILERS)
@pytest.mark.parametrize("name", ["append", "compare", "boxing", "concatenation", "hashing"])
def test_the_first_row_is_the_line_to_change(tmp_path, ocaml, name, compiler):
    text = (PROGRAMS / f"inefficient/{name}.ml").read_text()
    (hot,) = (number for number, line in enumerate(text.splitlines(), 1) if "(* hot *)" in line)
    recording = record(tmp_path, "--", ocaml(name, text, compiler))
    mine = report(recording.path, "--mine", "--by", "line")
    assert mine["total"] == report(recording.path)["total"] == sum(row["self"] for row in mine["rows"])
    assert mine["mine"] == {"modules": [name.title()], "libraries": mine["mine"]["libraries"], "guessed": False}
    first = mine["rows"][0]
    if name != "concatenation":
        assert first["name"].startswith(f"{name}.ml:{hot} ")
        assert re.search(rf"self time +\S+% +{re.escape(first['name'].split()[-1])} \(", recording.stderr)
        return
    through, closure = (next(each for each in first["tail_calls"] if key in each) for key in ("through", "closure_in"))
    assert (through["through"], through["line"]) == ("Concatenation.render", hot - 1)
    assert (closure["closure_in"], closure["callee"]) == ("Stdlib.List.fold_left", "Stdlib.(^)")
    remark = f"through Concatenation.render (concatenation.ml:{hot - 1}), which left the stack by a tail call"
    assert remark in recording.stderr and remark in run("report", recording.path, "--mine").stdout
    assert remark in run("report", recording.path, "--annotate", "render").stdout


@pytest.mark.parametrize("compiler", [*COMPILERS, "flambda"])
def test_a_tail_caller_is_named_and_is_no_frame(tmp_path, compiler):
    program = compilers.find(compiler).build(tmp_path / "tail_calls", [PROGRAMS / "tail_calls.ml"])
    path = record(tmp_path, "--", program).path
    callers = {row["name"]: row for row in report(path, "--callers", "Tail_calls.spin")["rows"]}
    assert set(callers) == {"Tail_calls.entry", "Tail_calls.stays"} and "tail_calls" not in callers["Tail_calls.stays"]
    missing = callers["Tail_calls.entry"]["tail_calls"]
    assert {(each["through"], each["line"]) for each in missing} == {
        ("Tail_calls.forwards", 7),
        ("Tail_calls.forwards_twice", 8),
    }
    assert sum(each["weight"] for each in missing) == callers["Tail_calls.entry"]["total"]
    # A tick can fall in the few instructions of a function that forwards, which is then a leaf.
    stacks = run("convert", path, "-o", "-", "--format", "folded").stdout
    assert not re.search("forwards[^ ]*;Tail_calls", stacks)


def test_a_remark_names_the_innermost_indirect_call(tmp_path, ocaml):
    text = """let[@inline never] phase f x = Sys.opaque_identity (f x)
let render rows = List.fold_left (fun text row -> text ^ row) "" rows
let () = print_int (String.length (phase render (List.init 14_000 (fun _ -> "twelve bytes"))))
"""
    recording = record(tmp_path, "--", ocaml("wrapped", text))
    assert "in Stdlib.(^), after an indirect call in Stdlib.List.fold_left" in recording.stderr


def test_an_installed_library_is_told_by_its_sources(tmp_path):
    """Both projects have a `lib` folder, and the program's own library has a popular name."""
    files = {
        "installed/lib/dune": "(library (name sorting) (public_name sorting))",
        "installed/sorting.opam": "",
        "installed/lib/sorting.ml": "let[@inline never] count l = 1 + List.length (List.sort compare l)",
        "project/lib/dune": "(library (name core) (libraries sorting))",
        "project/lib/core.ml": "let[@inline never] work l = 1 + Sorting.count l",
        "project/bin/dune": "(executable (name main) (libraries core))",
        "project/bin/main.ml": "let () = print_int (Core.work (List.init 500_000 (fun _ -> Random.int 99999)))",
        **{f"{tree}/dune-project": "(lang dune 2.0)" for tree in ("installed", "project")},
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    build = (
        f"cd installed; dune build --root .; cd ../project; OCAMLPATH={tmp_path}/installed/_build/install/default/lib"
    )
    subprocess.run(["sh", "-ec", f"{build} dune build --root ."], cwd=tmp_path, check=True)
    path = record(tmp_path, "--", tmp_path / "project/_build/default/bin/main.exe").path
    # The profile keeps the decision.
    shutil.rmtree(tmp_path / "project")
    mine = report(path, "--mine", "--by", "line")
    assert mine["rows"][0]["name"] == "lib/core.ml:1 in Core.work"
    assert set(mine["mine"]["modules"]) == {"Main", "Core"} and "Sorting" in mine["mine"]["libraries"]
    assert next(iter(rows(path, "--mine", "--source-dir", tmp_path / "installed"))) == "Sorting.count"


def test_a_snapshot_has_no_calls(tmp_path, workload):
    run("heap", "--at", "exit", "--", workload("split"), 0.1, cwd=tmp_path)
    fails(tmp_path, ["report", "heap.json.gz", "--mine"], "has no calls")
