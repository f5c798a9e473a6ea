"""ocsampled --all, always in a PID namespace of the test's own."""

import gzip
import shlex
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from support import PROGRAMS, WORKLOADS, chance, compilers, projects, workloads
from support.recording import OWN_PID_NAMESPACE, command, read, running


def record_all(directory, during, *options, before=":"):
    script = f"""{before}
      {shlex.join(command(directory, "--all", *options))} 2>log & profiler=$!
      until grep -qs -e sampling -e error log; do sleep 0.05; done
      {during}
      kill $profiler; wait $profiler"""
    result = subprocess.run([*OWN_PID_NAMESPACE, "sh", "-c", script], cwd=directory, timeout=120, check=False)
    assert result.returncode == 0, (directory / "log").read_text()
    return read(directory, stderr=(directory / "log").read_text())


def programs(recording):
    return {thread["processName"] for thread in recording.profile.json["threads"]}


def test_a_later_process_that_is_deleted_while_it_runs(tmp_path, workload):
    shutil.copy(workload("split"), tmp_path)
    recording = record_all(
        tmp_path, "./split 1.5 & until grep -qs split /proc/$!/maps; do sleep 0.05; done; rm split; wait $!"
    )
    assert workloads.problems(recording.profile, "split") == []
    assert recording.sampled_seconds == chance.seconds(1.5)


def test_a_worker_is_selected_by_its_own_name_or_its_launchers(tmp_path, workload):
    shutil.copy(workload("split"), tmp_path)
    compilers.find("4.13").build(tmp_path / "front", [PROGRAMS / "captured/front.ml"], libs=["unix"])
    during = f"./front 0.5; env {workload('gc_heavy')} 0.3"
    for names in (["front", "env", "sh"], ["split"]):
        recording = record_all(tmp_path, during, *(f"--exe={name}" for name in names))
        assert "split" in programs(recording) and "gc_heavy" not in programs(recording)


def test_every_ocaml_process_and_nothing_else(tmp_path, workload):
    secret = "sh -c 'while :; do :; done' secret-argument"
    before = f"{workload('split')} 60 & {secret} &"
    count = "i=0; while [ $i -lt 50000 ]; do i=$((i+1)); done"
    during = f"timeout 0.3 {secret}; sh -c '{count}; exec {workload('effects5', '5.3')} 0.4'"
    with running(workload("gc_heavy"), 60):  # Outside the namespace.
        recording = record_all(tmp_path, during, before=before)
    assert programs(recording) == {"split", "effects5"}
    assert 1 - recording.profile.complete_share() <= workloads.most_incomplete(recording.profile)
    text = gzip.decompress(recording.path.read_bytes())
    assert [word for word in (b"secret", b"dash", b"timeout", b"Gc_heavy") if word in text] == []


def test_a_build_shows_its_compilers_only(tmp_path):
    projects.makefile(tmp_path, compilers.find("4.13"), 30)
    recording = record_all(tmp_path, "make -j2")
    assert {name[:8] for name in programs(recording)} == {"ocamlopt"}
    assert {run["command"].split()[-1] for run in recording.runs} == {f"unit{i}.ml" for i in range(30)}
    assert 1 - recording.profile.complete_share() <= workloads.most_incomplete(recording.profile, 0.003)


@pytest.mark.sanitized
def test_a_c_program_from_when_it_loads_ocaml(tmp_path):
    flags = ["-g", "-output-complete-obj", "-runtime-variant", "_pic"]
    library = compilers.find("4.13").build(tmp_path / "libsplit.so", [WORKLOADS / "split.ml"], flags)
    subprocess.run(["gcc", "-O2", PROGRAMS / "host.c", "-o", tmp_path / "host"], check=True)
    recording = record_all(tmp_path, f"./host 0.5 {library}")
    assert workloads.share(recording.profile, "root") > 0.9


def test_by_program(tmp_path, workload):
    recording = record_all(tmp_path, f"{workload('split')} 0.2; {workload('gc_heavy')} 0.2", "--exe", "gc_heavy")
    assert programs(recording) == {"gc_heavy"}
    assert workloads.share(recording.profile, "allocator") > 0.5


def test_by_user(tmp_path, workload):
    with tempfile.TemporaryDirectory() as public:
        Path(public).chmod(0o755)
        program = shutil.copy(workload("gc_heavy"), public)
        during = f"{workload('split')} 0.2; setpriv --reuid=nobody {program} 0.2"
        assert programs(record_all(tmp_path, during, "--user", "nobody")) == {"gc_heavy"}


def test_nothing_to_sample(tmp_path):
    recording = record_all(tmp_path, "sleep 0.2")
    assert recording.stats["samples"] == 0
    assert "no samples" in recording.stderr


def test_a_program_that_cannot_be_read_is_reported(tmp_path, workload):
    shutil.copy(workload("split"), tmp_path)
    recording = record_all(tmp_path, "kill -STOP $profiler; ./split 0.1; rm split; kill -CONT $profiler")
    assert recording.stats["unexamined_processes"] == 1
    assert "1 processes were left out" in recording.stderr


def test_a_link_is_known_by_its_own_name(tmp_path, workload):
    shutil.copy(workload("split"), tmp_path / "alpha")
    during = "ln alpha beta; ln alpha longer_than_a_process_name; ./alpha 0.1; ./beta 0.1; ./longer* 0.1"
    recording = record_all(tmp_path, during, "--exe", "alpha", "--exe", "longer_than_a_process_name")
    assert programs(recording) == {"alpha", "longer_than_a_process_name"}
