"""Programs whose stacks are known, through real BPF, from every compiler and linked in every way."""

import subprocess

import pytest

from support import PROGRAMS, WORKLOADS, compilers, matrix, projects, workloads
from support.recording import record


def cases(*versions):
    return [
        (compiler, name)
        for compiler in versions
        for name, program in workloads.EXPECTED.items()
        if compiler >= program["min_ocaml"]
    ]


ON_OLD_COMPILERS = [
    (compiler, name)
    for compiler in ("4.06", "4.10", "4.11")
    for name in ("gc_heavy", "exceptions", "callbacks", "plugin")
]
LINKS = {
    "no -g": [],
    "no PIE": ["-g", "-ccopt", "-no-pie"],
    "static": ["-g", "-ccopt", "-static"],
    "lld": ["-g", "-ccopt", "-fuse-ld=lld"],
    "RELR": ["-g", "-ccopt", "-Wl,-z,pack-relative-relocs"],
}


def check(directory, program, name, args=None, options=workloads.OPTIONS):
    expected = workloads.EXPECTED[name]
    recording = record(directory, *options, "--", program, *(args or expected["args"]), env=expected.get("env"))
    assert workloads.problems(recording.profile, name) == [], recording.stats["incomplete"]
    return recording


@pytest.mark.parametrize(("compiler", "name"), cases(*matrix.USUAL))
def test_stacks_are_right_at_the_default_rate(tmp_path, workload, compiler, name):
    assert "warning" not in check(tmp_path, workload(name, compiler), name).stderr


@pytest.mark.full
@pytest.mark.parametrize(
    ("compiler", "name"), cases(*matrix.USUAL, "4.14", "5.3fp", *compilers.others()) + ON_OLD_COMPILERS
)
def test_stacks_are_right_in_many_samples(tmp_path, workload, compiler, name):
    assert "warning" not in check(tmp_path, workload(name, compiler), name, options=workloads.DENSE_OPTIONS).stderr


@pytest.mark.parametrize("compiler", ["4.13", "5.3"])
@pytest.mark.parametrize("link", LINKS)
def test_any_link(tmp_path, compiler, link):
    program = workloads.build("callbacks", compilers.find(compiler), tmp_path, LINKS[link])
    assert "warning" not in check(tmp_path, program, "callbacks", ["0.7"]).stderr


@pytest.mark.parametrize("compiler", ["4.13", "5.3"])
@pytest.mark.parametrize("link", ["-static", "-Wl,--no-export-dynamic"])
def test_no_symbols_at_all(tmp_path, compiler, link):
    program = workloads.build("gc_heavy", compilers.find(compiler), tmp_path, ["-g", "-ccopt", link])
    subprocess.run(["strip", program], check=True)
    assert b"caml" not in subprocess.run(["nm", "-D", program], capture_output=True, check=False).stdout
    profile = record(tmp_path, "--", program, "0.7").profile
    assert 1 - profile.complete_share() <= workloads.most_incomplete(profile)
    for name in ("Gc_heavy.root", "Gc_heavy.mutator", "Gc_heavy.allocator"):
        inside = profile.fold(False, lambda seen, frame, name=name: seen or frame == name)
        assert profile.share(inside) > workloads.least_share(profile, 0.97)
    assert any(name.startswith("gc_heavy+0x") for name in profile.names)


@pytest.mark.parametrize("compiler", ["4.13", "5.3"])
def test_runtime_in_a_library_that_c_loads(tmp_path, compiler):
    flags = ["-g", "-output-complete-obj", "-runtime-variant", "_pic"]
    library = compilers.find(compiler).build(tmp_path / "libgc.so", [WORKLOADS / "gc_heavy.ml"], flags)
    subprocess.run(["gcc", "-O2", PROGRAMS / "host.c", "-o", tmp_path / "host"], check=True)
    recording = check(tmp_path, tmp_path / "host", "gc_heavy", ["1", library])
    assert workloads.share(recording.profile, "run_library") > workloads.least_share(recording.profile, 0.985)


@pytest.mark.parametrize("compiler", ["4.13", "5.3"])
def test_unknown_frame_tables_fall_back_to_cfi(tmp_path, compiler):
    sources = [PROGRAMS / "foreign_table.c", WORKLOADS / "exceptions.ml"]
    program = compilers.find(compiler).build(tmp_path / "foreign", sources)
    recording = check(tmp_path, program, "exceptions", ["1"])
    assert recording.stderr.count("warning:") == 1
    assert "CFI alone" in recording.stderr


@pytest.mark.parametrize(("version", "warning"), [("5.2.0+ox", "built by OxCaml"), ("5.19.0", "does not know")])
def test_an_unknown_compiler(tmp_path, version, warning):
    """Another unit's data takes the place of that of Sys, which has the version."""
    (tmp_path / "other.ml").write_text(f'let version = "{version}"')
    program = compilers.find("5.3").build(tmp_path / "new", [tmp_path / "other.ml", WORKLOADS / "exceptions.ml"])
    for label in ("data_begin", "data_end"):
        renames = [f"--redefine-sym=camlOther.{label}=camlStdlib__Sys.{label}", f"-NcamlStdlib__Sys.{label}"]
        for rename in reversed(renames):
            subprocess.run(["objcopy", rename, program], check=True)
    recording = check(tmp_path, program, "exceptions", ["1"])
    assert recording.stderr.count("warning:") == 1 and warning in recording.stderr
    assert "only time is sampled" in record(tmp_path, "--alloc", "--", program, 0.3).stderr


def test_the_ocaml_5_compiler(tmp_path):
    recording = record(tmp_path, "--", compilers.find("5.3").command, "-c", projects.large_file(tmp_path))
    assert workloads.share(recording.profile, "caml_program") > 0.5
    assert 1 - recording.profile.complete_share() <= workloads.most_incomplete(recording.profile), recording.stats[
        "incomplete"
    ]


def test_each_domain_has_a_track(tmp_path, workload):
    """The time is more than the program needs to start, and less than its first round takes."""
    threads = record(tmp_path, "--", workload("domains5", "5.3"), "0.04").profile.json["threads"]
    assert len([thread for thread in threads if thread["name"].startswith("domain ")]) == 2
