"""Each fault gets one message, with its cause and its remedy."""

import re
import shutil
import struct
import subprocess
from pathlib import Path

import pytest

from support import OCSAMPLED, fxprofile, workloads
from support.commands import fails
from support.recording import record, running, wait_until


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("", "say what to profile"),
        ("--", "say what to profile"),
        ("coqc", "coqc"),
        ("--pid 1 -- true", "one of"),
        ("--pid one", "--pid"),
        ("--pid 0", "--pid"),
        ("-F 0 -- true", "from 1 to"),
        ("-d nan -- true", "--duration"),
        ("-d -1 -- true", "--duration"),
        ("--max-overhead 0 -- true", "--max-overhead"),
        ("--recursion some -- true", "--recursion"),
        ("-o profile.txt -- true", "cannot tell the format"),
        ("-o a.json --stats a.json -- true", "same file"),
        ("--exe coqc -- true", "--all"),
    ],
)
def test_usage(tmp_path, words, cause):
    fails(tmp_path, words.split(), cause, status=2)


def test_no_such_process(tmp_path):
    fails(tmp_path, ["--pid", 2**22 + 1], "no such process")


def test_not_ocaml(tmp_path):
    with running("sleep", 60) as target:
        fails(tmp_path, ["--pid", target.pid], "sleep is not a native OCaml program")


@pytest.mark.parametrize("flags", [[], ["-custom"], ["-output-complete-exe"]])
def test_bytecode(tmp_path, flags):
    (tmp_path / "wait.ml").write_text('let () = print_endline "ready"; ignore (read_line ())')
    subprocess.run(["ocamlc", *flags, "wait.ml", "-o", "wait"], cwd=tmp_path, check=True)
    with running(tmp_path / "wait", stdin=subprocess.PIPE, stdout=subprocess.PIPE) as target:
        target.stdout.readline()
        fails(tmp_path, ["--pid", target.pid], "runs OCaml bytecode")


def test_a_threads_id(tmp_path, ocaml):
    program = ocaml("two", "let () = Thread.join (Thread.create Unix.sleep 60)", libs=["unix", "threads"])
    with running(program) as target:
        tasks = Path(f"/proc/{target.pid}/task")
        wait_until(lambda: len(list(tasks.iterdir())) > 1)
        thread = next(task.name for task in tasks.iterdir() if task.name != str(target.pid))
        fails(tmp_path, ["--pid", thread], "id of a thread")


def test_too_little_privilege(tmp_path):
    no_service = ["unshare", "--mount", "sh", "-c", 'mount -t tmpfs none /run; exec "$0" "$@"']
    without = [*no_service, "setpriv", "--bounding-set=-all", "--inh-caps=-all"]
    fails(tmp_path, ["--", "touch", "ran"], "too little privilege", prefix=without)


def test_a_kernel_is_judged_by_its_features_and_not_its_version(tmp_path):
    assert record(tmp_path, "--", "uname", "-r", prefix=["setarch", "--uname-2.6"]).stdout.startswith("2.6.")


def test_no_btf(tmp_path):
    hide = ["unshare", "--mount", "sh", "-c", 'mount -t tmpfs none /sys/kernel/btf; exec "$0" "$@"']
    fails(tmp_path, ["--", "touch", "ran"], "no BTF", prefix=hide)


@pytest.mark.parametrize("name", ["no-such-command", "./no-such-file"])
def test_command_not_found(tmp_path, name):
    fails(tmp_path, ["--", name], "command not found")


def test_command_not_executable(tmp_path):
    (tmp_path / "text").write_text("")
    fails(tmp_path, ["--", "./text"], "Permission denied")


@pytest.mark.parametrize("option", ["-o", "--stats"])
@pytest.mark.parametrize("path", ["missing/a.json", "/proc/a.json", "directory.json"])
def test_an_unwritable_output_is_found_before_the_command_runs(tmp_path, option, path):
    (tmp_path / "directory.json").mkdir()
    fails(tmp_path, [option, path, "--", "touch", "ran"], f"cannot write {path}")


def test_a_disk_that_fills_up_loses_nothing(tmp_path, workload):
    (tmp_path / "small").mkdir()
    script = f"""mount -t tmpfs -o size=64k none small; echo old >small/p.json
      TMPDIR=. {OCSAMPLED} -o small/p.json -- sh -c '{workload("split")} 0.2; cat /dev/zero >small/filler'
      echo $?; cat small/p.json; ls -A small"""
    result = subprocess.run(
        ["unshare", "--mount", "sh", "-c", script], cwd=tmp_path, capture_output=True, text=True, check=True
    )
    assert result.stdout.split() == ["1", "old", "filler", "p.json"]
    spare = re.search(
        "error: cannot write small/p.json: No space.*\nhint: the profile is in (.*) instead", result.stderr
    )[1]
    assert workloads.share(fxprofile.Profile(tmp_path / spare), "root") > 0.5


def truncate(data, _):
    del data[struct.unpack_from("<Q", data, 0x28)[0] + 100 :]


def scramble_cfi(data, sections):
    offset = int(re.search(r"\.eh_frame +\w+ +\w+ (\w+)", sections)[1], 16)
    data[offset + 200 : offset + 1200] = bytes(range(250)) * 4


@pytest.mark.parametrize("damage", [truncate, scramble_cfi])
def test_a_damaged_file_is_marked_and_the_run_goes_on(tmp_path, workload, damage):
    program = Path(shutil.copy(workload("split"), tmp_path / "damaged"))
    data = bytearray(program.read_bytes())
    damage(data, subprocess.check_output(["readelf", "-SW", program], text=True))
    program.write_bytes(data)
    recording = record(tmp_path, "--", "sh", "-c", f"{program} 0.3; {workload('gc_heavy')} 0.3")
    assert re.findall(r"warning: cannot use (\S+): .*(?:truncated|corrupt).*\nhint: ", recording.stderr) == [
        str(program)
    ]
    damaged = recording.stats["incomplete"]["bad ELF file"] / recording.stats["weight"]
    assert damaged == workloads.likely_share(recording.profile, 0.5, slack=0.04)
    assert workloads.share(recording.profile, "allocator") > workloads.least_share(recording.profile, 0.45)
