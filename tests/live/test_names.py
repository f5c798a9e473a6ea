"""Names, files, lines, inlined frames and categories."""

import re
import shutil
import subprocess

import pytest

from support import PROGRAMS, compilers, matrix, workloads
from support.commands import rows, run
from support.names import frames
from support.recording import record, validate


def test_cxx_and_separate_debug_files(tmp_path):
    subprocess.run(["g++", "-O2", "-g", "-c", PROGRAMS / "cxx_stub.cc", "-o", tmp_path / "stub.o"], check=True)
    (tmp_path / "main.ml").write_text(
        'external work : unit -> unit = "cxx_work"\nlet () = while Sys.time () < 0.3 do work () done'
    )
    program = compilers.find("4.13").build(tmp_path / "main", [tmp_path / "stub.o", tmp_path / "main.ml"])
    build_id = re.search(r"Build ID: (\w+)", subprocess.check_output(["readelf", "-n", program], text=True))[1]
    debug_file = tmp_path / "debug/.build-id" / build_id[:2] / f"{build_id[2:]}.debug"
    debug_file.parent.mkdir(parents=True)
    subprocess.run(["objcopy", "--only-keep-debug", program, debug_file], check=True)
    symbols = subprocess.check_output(["nm", program], text=True)
    start = int(re.search(r"(\w+) t _ZN.*hidden", symbols)[1], 16)
    subprocess.run(["strip", program], check=True)

    without = record(tmp_path, "--", program).profile
    assert workloads.share(without, f"main+{start:#x}") > 0.9
    found = frames(record(tmp_path, "--debug-dir", tmp_path / "debug", "--", program).profile)
    assert any(
        name == "maths::hidden(unsigned long, int)" and file.endswith("cxx_stub.cc") and line and category == "C"
        for name, file, line, _, category in found
    )


def test_kernel_frames_are_under_the_user_stack(tmp_path, workload):
    profile = record(tmp_path, "--", workload("syscalls"), 0.5).profile
    stacks = profile.fold((), lambda names, name: (*names, name))
    in_call = [
        stacks[row] for row in profile.weights() if "do_syscall_64" in stacks[row] and "Syscalls.root" in stacks[row]
    ]
    assert in_call
    assert all(stack.index("Syscalls.root") < stack.index("do_syscall_64") for stack in in_call)
    assert ("do_syscall_64", None, None, 0, "Kernel") in frames(profile)


@pytest.mark.parametrize("compiler", ["4.13", "5.3"])
def test_collections_have_their_categories(tmp_path, workload, compiler):
    recording = record(tmp_path, "--", workload("gc_heavy", compiler), 0.5)
    categories = {(name, category) for name, _, _, _, category in frames(recording.profile)}
    assert {("caml_call_gc", "Runtime"), ("caml_major_collection_slice", "Major GC")} <= categories
    assert any("oldify" in name and category == "Minor GC" for name, category in categories)
    assert float(re.search(r"GC +([\d.]+)%", recording.stderr)[1]) > 60


def test_hostile_names_stay_text(tmp_path, workload):
    program = tmp_path / 'a"b\x1b[31m\udcff\n;<&>'
    shutil.copy(workload("split"), program)
    recording = record(tmp_path, "--", program, 0.2, "\udcfe'\\")
    assert "\x1b" not in recording.stderr
    assert recording.profile.json["meta"]["product"] == 'a"b\\x1b[31m\\xff\\x0a;<&>'
    assert workloads.share(recording.profile, "root") > 0.9
    validate(recording.profile.json, "profile.schema.json")


def test_the_kernels_function_is_not_the_librarys(tmp_path, ocaml):
    path = record(tmp_path, "--", ocaml("clock", "let () = while Sys.time () < 0.5 do () done")).path
    run("convert", path, "-o", tmp_path / "clock.folded")
    for table in (rows(path), rows(tmp_path / "clock.folded")):
        assert 0 < table["getrusage_[k]"][1] < table["getrusage"][1]


def test_functions_of_two_programs(tmp_path):
    text = "let[@inline never] run () = while Sys.time () < 0.2 do flush stdout done\nlet () = run ()"
    for name in ("bin", "test"):
        (tmp_path / name).mkdir()
        (tmp_path / name / "main.ml").write_text(text)
        subprocess.run(
            [compilers.find("4.13").command, "-g", f"{name}/main.ml", "-o", f"{name}/main"], cwd=tmp_path, check=True
        )
    subprocess.run(["strip", "bin/main", "test/main"], cwd=tmp_path, check=True)
    names = rows(record(tmp_path, "--", "sh", "-c", f"{tmp_path}/bin/main; {tmp_path}/test/main").path)
    assert {"Main.run[bin/main.ml]", "Main.run[test/main.ml]", "caml_sys_time_unboxed"} <= set(names)


def test_the_twin_of_a_function_without_calls(tmp_path, ocaml):
    text = """let[@inline never] spin ?(by = 1) n = let x = ref 0 in for _ = 1 to n do x := !x * 3 + by done; !x
      let () = List.iter (fun n -> while Sys.time () < 0.3 do ignore (spin n) done) [1_000_000]"""
    subprocess.run(["strip", program := ocaml("twin", text, "5.3")], check=True)
    assert next(iter(rows(record(tmp_path, "--", program).path))) == "Twin.spin"


@pytest.mark.parametrize("compiler", matrix.of_compilers("4.11", "4.14"))
def test_sampled_frames_have_their_names(tmp_path, compiler):
    program = compilers.find(compiler).build(tmp_path / "names", [PROGRAMS / "names.ml"])
    names = set(record(tmp_path, "--", program).profile.names)
    assert {"Names.Sub.go", "Names.Sub.(+!)", "Names.inlined", "Names.spin", "Stdlib.List.map"} <= names


@pytest.mark.parametrize("compiler", matrix.of_compilers("4.11", "4.14"))
def test_allocation_in_a_program_without_sys(tmp_path, ocaml, compiler):
    """The module Sys holds the version of OCaml, and so the layout of the runtime."""
    text = """let[@inline never] make n = Stdlib.ref (Stdlib.abs n)
      let () = for i = 1 to 200_000_000 do ignore (make i) done"""
    recording = record(tmp_path, "--alloc", "--", ocaml("bare", text, compiler))
    assert next(iter(rows(recording.path, "--weight", "alloc"))) == "Bare.make"
