"""The userspace build of the walker, against a shadow stack, at every instruction."""

import json
import os
import shutil
import subprocess

import pytest

from support import BUILD, PROGRAMS, compilers, matrix

RAISE_AND_GC = {"caml_raise_exception", "caml_stash_backtrace", "caml_call_gc", "caml_c_call", "caml_curry3"}
FIBERS = {"caml_runstack", "caml_perform", "caml_reperform", "caml_resume", "caml_call_realloc_stack"}
# Where no rule can exist; docs/ocaml.md says why.
MAY_BE_MARKED = (
    "caml_raise_exn+",
    "caml_runstack+",
    "tour_odd_frames+",
    "camlTour__out_of_bounds",
    "camlTour.out_of_bounds",
)


@pytest.mark.parametrize(
    ("compiler", "variant"),
    [
        ("4.13", "no symbols"),
        ("5.3", "plain"),
        *matrix.full(
            *((compiler, "plain") for compiler in ("4.06", "4.10", "4.11", "4.14", "5.3fp", *compilers.others())),
            ("4.13", "whole"),
            ("4.13", "unknown tables"),
            ("4.14", "compact"),
            ("5.3", "no symbols"),
        ),
    ],
)
def test_every_instruction(tmp_path, record_property, compiler, variant):
    sources = ["tour_stubs.c", "tour.ml"] + ["tour_effects.ml"] * (compiler >= "5")
    sources += ["foreign_table.c"] * (variant == "unknown tables")
    flags = {"no symbols": ["-ccopt", "-Wl,--no-export-dynamic"], "compact": ["-compact"]}.get(variant, ["-g"])
    program = compilers.find(compiler).build(tmp_path / "tour", [PROGRAMS / name for name in sources], flags)
    tables = shutil.copy(program, tmp_path / "tables")
    if variant == "no symbols":
        subprocess.run(["strip", tables], check=True)

    command = [BUILD / "stepper", "all" if variant == "whole" else "quick", tables, program]
    report = json.loads(subprocess.check_output(command, env={**os.environ, "OCAMLRUNPARAM": "s=4k"}))
    marked = sum(report["marked"].values()) / report["steps"]
    record_property("figure", f"{report['steps']} instructions, {marked:.2%} marked")
    assert report["wrong"] == {}
    assert RAISE_AND_GC | (FIBERS if compiler >= "5" else set()) <= set(report["functions"])
    assert [place for place in report["marked"] if not place.startswith(MAY_BE_MARKED)] == []
    assert marked < 0.01


@pytest.mark.parametrize("link", ["stripped", *matrix.full("static", "dynamic")])
def test_code_without_cfi(tmp_path, record_property, link):
    """musl has none. Nor has the program, which jumps through tables and has frames of variable size."""
    program, tables = tmp_path / "program", tmp_path / "tables"
    flags = ["-O2", "-fno-asynchronous-unwind-tables", *["-static"] * (link != "dynamic")]
    subprocess.run(["musl-gcc", *flags, PROGRAMS / "no_cfi.c", "-o", program], check=True)
    subprocess.run(["objcopy", *["--strip-all"] * (link != "static"), program, tables], check=True)
    report = json.loads(subprocess.check_output([BUILD / "stepper", "all", tables, program]))
    marked = sum(report["marked"].values()) / report["steps"]
    record_property("figure", f"{report['steps']} instructions, {marked:.2%} marked")
    assert report["wrong"] == {}
    assert {"choose", "variable_frame", "by_pointer", "on_signal", "stop"} <= set(report["functions"])
    assert marked < 0.001, report["marked"]
