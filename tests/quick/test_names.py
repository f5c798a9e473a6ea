"""Names, files, lines and inlined frames, at every call site of freshly built programs."""

import re
import subprocess

import pytest

from support import (
    CAPTURE,
    PROGRAMS,
    compilers,
    fxprofile,
    matrix,
    profiler_cli,
    workloads,
)
from support.names import frames
from support.recording import (
    validate,
)

NAMES = PROGRAMS / "names.ml"


def line_of(text):
    return next(number for number, line in enumerate(NAMES.read_text().splitlines(), 1) if text in line)


def named(program):
    subprocess.run([CAPTURE, "name", program, program.with_suffix(".json")], check=True)
    return fxprofile.Profile(program.with_suffix(".json"))


@pytest.mark.parametrize(
    ("compiler", "strip"),
    [("4.13", True), ("5.3", False), ("5.3", True), *matrix.full(("4.11", False), ("4.14", False))],
)
def test_source_names(tmp_path, compiler, strip):
    program = compilers.find(compiler).build(tmp_path / "names", [NAMES])
    if strip:
        subprocess.run(["strip", program], check=True)
    profile = named(program)
    found = frames(profile)
    assert ("Names.Sub.go", "names.ml", line_of("let[@inline never] go"), 0, "OCaml") in found
    assert ("Names.Sub.(+!)", "names.ml", line_of("( +! )"), 0, "OCaml") in found
    assert ("Names.outer.inner'", "names.ml", line_of("inner' m ="), 0, "OCaml") in found
    assert ("Names.a__b", "names.ml", line_of("a__b n ="), 0, "OCaml") in found
    assert ("Names.inlined", "names.ml", line_of("inlined n ="), 1, "OCaml") in found
    assert ("Names.optional", "names.ml", line_of("optional ?"), 0, "OCaml") in found
    anonymous = line_of("(fun m ->")
    assert (f"Names.mapper.(fun:{anonymous})", "names.ml", anonymous, 0, "OCaml") in found
    assert {"Stdlib.List.map", "Names.entry", "Names.spin"} <= set(profile.names)
    if not strip:
        assert ("Names.spin", "names.ml", line_of("for _ = 1"), 0, "OCaml") in found


@pytest.mark.parametrize("compiler", ["4.13", "5.3"])
def test_names_without_debug_information(tmp_path, compiler):
    names = set(named(compilers.find(compiler).build(tmp_path / "names", [NAMES], [])).names)
    assert {"Names.host", "Names.a__b", "Names.spin", "Names.mapper", "Stdlib.List.map"} <= names
    assert {"go", "+!", "inner'"} <= {workloads.bare(name) for name in names if name.startswith("Names.")}


@pytest.mark.full
def test_oldest_format_has_lines(tmp_path):
    program = compilers.find("4.06").build(tmp_path / "names", [NAMES])
    assert ("Names.go", "names.ml", line_of("let[@inline never] go"), 0, "OCaml") in frames(named(program))


# It links no Sys, and most of its calls are on line 0, as those of a preprocessor's code can be.
BARE = (
    "let[@inline never] make n = Stdlib.ref (Stdlib.abs n)\n"
    + "\n" * 300
    + "let[@inline never] go () = for i = 1 to 100_000_000 do ignore (make i) done\n"
    + "let () = go ()\n"
    + "".join(f'# 0 "made.ml"\nlet f{i} g = g (g {i}) + 1\n' for i in range(3000))
)


@pytest.mark.parametrize("compiler", matrix.of_compilers("4.11", "4.14"))
@pytest.mark.parametrize("symbols", [True, False])
def test_lines_without_sys_or_symbols(tmp_path, compiler, symbols):
    (tmp_path / "bare.ml").write_text(BARE)
    flags = ["-g"] if symbols else ["-g", "-ccopt", "-Wl,--no-export-dynamic,-s"]
    program = compilers.find(compiler).build(tmp_path / "bare", [tmp_path / "bare.ml"], flags)
    lines = {line for name, _, line, _, _ in frames(named(program)) if name == "Bare.go"}
    assert lines - {None} == {302}


def test_coqs_names_and_categories(coq_list):
    recording, profile = coq_list, coq_list.profile
    assert profile.share([root == "_start" for root in profile.roots()]) >= 0.999
    assert profile.complete_share() + profile.share(workloads.marked(profile)) > 0.999999
    assert recording.path.stat().st_size < 2_000_000

    names = set(profile.names)
    assert [name for name in names if re.search(r"^caml[A-Z]|\bfun_\d|^[A-Z].*_\d{3,}$|\$[0-9a-f]{2}", name)] == []
    assert {"Stdlib.List.map", "Flags.with_modified_ref", "Stm.State.define"} <= names
    assert "Flags.with_modified_ref_inner" not in names
    assert any(name.startswith("Ltac_plugin.Tacinterp.") for name in names)
    assert any(re.fullmatch(r"Proofview\..+\.\(fun:\d+\)", name) for name in names)
    assert "kernel/constr.ml" in profile.json["shared"]["stringArray"]
    assert max(profile.json["shared"]["frameTable"]["inlineDepth"]) > 0

    validate(profile.json, "profile.schema.json")
    with profiler_cli.loaded(recording.path) as query:
        categories = query("thread", "samples", "--thread", "t-0")["categoryBreakdown"]["categories"]
        assert {"OCaml", "Minor GC", "Major GC", "Runtime", "Kernel"} <= {row["name"] for row in categories}
